// The pixel shuffle that yields a picture. Gathering would find every address afresh, and spend
// longer on that than on memory; here a thread walks down one column of one channel.
#include "cuda/elements.cuh"
#include "cuda/kernels.h"

namespace fastsr::cuda {
namespace {

constexpr int kThreads = 256, kTileRows = 16;

// A tile's columns and channels are numbered in the target's order, so that a warp writes
// consecutive bytes: `inner` changes fastest, then `outer`, then the row within an enlarged pixel.
struct Arguments {
  Shuffle shuffle;
  Tiling tiling;
  bool interleaved;
  Divisor inner, outer;
};

__device__ inline void store_column(char* address, int64_t stride, Dtype dtype,
                                    const float (&values)[kTileRows], int count) {
  // Choosing the type outside the rows' loop keeps that to a conversion and a store.
#pragma unroll
  for (int type = 0; type <= static_cast<int>(Dtype::kFloat32); ++type) {
    if (static_cast<Dtype>(type) != dtype) continue;
#pragma unroll
    for (int row = 0; row < kTileRows; ++row, address += stride) {
      if (row < count) store_element(address, static_cast<Dtype>(type), values[row]);
    }
  }
}

template <class Element>
__global__ void __launch_bounds__(kThreads)
    shuffle_tiles(const __grid_constant__ Arguments arguments) {
  const Tensor &source = arguments.shuffle.source, &target = arguments.shuffle.target;
  const int scale = arguments.shuffle.scale.value;
  const Pixel corner = arguments.tiling.corner(blockIdx.x);
  const int count = source.region.rows.end - corner.row;
#pragma unroll 1
  for (int index = threadIdx.x; index < kTileColumns * source.channels; index += kThreads) {
    const int rest = arguments.inner.quotient(index), down = arguments.outer.quotient(rest);
    const int inner = index - rest * arguments.inner.value;
    const int outer = rest - down * arguments.outer.value;
    const int channel = arguments.interleaved ? inner : outer;
    const int x = corner.column * scale + (arguments.interleaved ? outer : inner);
    if (x >= target.region.columns.end) continue;

    const int column = arguments.shuffle.scale.quotient(x), across = x - column * scale;
    const char* from =
        source.at({corner.image, corner.row, column}, (channel * scale + down) * scale + across);
    float values[kTileRows]{};
#pragma unroll
    for (int row = 0; row < kTileRows; ++row, from += source.row_stride) {
      if (row < count) values[row] = *reinterpret_cast<const Element*>(from);
    }
    store_column(target.at({corner.image, corner.row * scale + down, x}, channel),
                 scale * target.row_stride, target.dtype, values, count);
  }
}

}  // namespace

void launch(const Context& context, const Shuffle& shuffle, int batch) {
  const Tensor& target = shuffle.target;
  const bool interleaved = target.slice_stride < target.column_stride;
  const int columns = kTileColumns * shuffle.scale.value;
  const Tiling tiling = make_tiling(shuffle.source.region, batch, kTileRows);
  const auto kernel = with_element(context.arithmetic,
                                   [](auto element) { return &shuffle_tiles<decltype(element)>; });
  check(
      launch_kernel(kernel, dim3(tiling.count), kThreads, 0, context.stream,
                    Arguments{shuffle, tiling, interleaved, interleaved ? target.channels : columns,
                              interleaved ? columns : target.channels}));
}

}  // namespace fastsr::cuda
