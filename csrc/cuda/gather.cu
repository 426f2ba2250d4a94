// Copy, concatenation, pixel shuffle, max-pool and resize: a thread makes one quad of one pixel.
#include "cuda/steps.cuh"

namespace fastsr::cuda {
namespace {

constexpr int kThreads = 256;

struct Arguments {
  Gather gather;
  Tiling tiling;
  int quad_shift;  // Neighbouring threads take 2 to this power quads of one pixel.
};

// Channels `first`, `first + step` and so on; zero for those that the source lacks.
template <class Element>
__device__ void pick(const Tensor& source, Pixel pixel, int first, int step, Quad& quad) {
  if (source.sliced() && step == 1 && first % kQuad == 0 && first < source.stored_channels()) {
    return load_quad<Element>(source.at(pixel, first), quad);
  }
  const char* address = source.data + source.pixel_offset(pixel);
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    const int channel = first + i * step;
    const bool held = holds({0, source.channels}, channel);
    quad[i] = held ? load_element(address + source.channel_offset(channel), source.dtype) : 0;
  }
}

// A pool has few results, and waits for memory. So it asks for a whole piece of its window at once.
template <class Element>
__device__ void pool(const Gather& gather, Pixel pixel, int channel, Quad& quad) {
  using Stored = StoredQuad<Element>;
  constexpr int kColumns = 8, kRows = 4 / sizeof(Element);
  const Tensor& source = gather.source.tensor;
  const int size = gather.window.size, stride = gather.window.stride;
  const char* corner = source.at({pixel.image, pixel.row * stride, pixel.column * stride}, channel);
  const auto at = [&](int row, int column) {
    return *reinterpret_cast<const typename Stored::Bits*>(
        corner + std::min(row, size - 1) * source.row_stride +
        std::min(column, size - 1) * source.column_stride);
  };
  auto largest = at(0, 0);
#pragma unroll 1
  for (int left = 0; left < size; left += kColumns) {
#pragma unroll 1
    for (int top = 0; top < size; top += kRows) {
#pragma unroll
      for (int i = 0; i < kRows * kColumns; ++i) {
        largest = Stored::larger(largest, at(top + i / kColumns, left + i % kColumns));
      }
    }
  }
  Stored::decode(largest, quad);
}

template <class Element>
__device__ void read(const Gather& gather, Results<Element, 1, 1, 1>& results) {
  const Source& source = gather.source;
  const Pixel pixel = results.first;
  const int channel = results.channel - gather.channels.begin;
  Quad& quad = results.quads[0][0][0];
  if (gather.head == Stage::kMaxPool) return pool<Element>(gather, pixel, channel, quad);
  if (gather.head == Stage::kResize) {
    switch (gather.resampling) {
      case Resampling::kNearest:
        return results.template add_resized<Resampling::kNearest>(source);
      case Resampling::kBilinear:
        return results.template add_resized<Resampling::kBilinear>(source);
      case Resampling::kBicubic:
        return results.template add_resized<Resampling::kBicubic>(source);
    }
  }
  // A copy is a shuffle by 1.
  const int scale = gather.scale.value;
  const int y = mirror_index(pixel.row, source.rows.size * scale);
  const int x = mirror_index(pixel.column, source.columns.size * scale);
  const int row = gather.scale.quotient(y), column = gather.scale.quotient(x);
  const int first = (channel * scale + y - row * scale) * scale + x - column * scale;
  pick<Element>(source.tensor, {pixel.image, row, column}, first, scale * scale, quad);
}

// Asking for four blocks allows 64 registers. Left to choose, the assembler spills to fit in more.
template <class Element>
__global__ void __launch_bounds__(kThreads, 4)
    gather_quads(const __grid_constant__ Arguments arguments) {
  const Gather& gather = arguments.gather;
  const Tensor& target = gather.epilogue.target;
  const int place = threadIdx.x >> arguments.quad_shift;
  const int nth_quad =
      (blockIdx.y << arguments.quad_shift) + threadIdx.x - (place << arguments.quad_shift);
  const int channel = (gather.channels.begin / kQuad + nth_quad) * kQuad;
  Pixel pixel = arguments.tiling.corner(blockIdx.x);
  pixel.row += place / kTileColumns, pixel.column += place % kTileColumns;
  await_earlier_kernel();
  if (!arguments.tiling.covers(pixel) || channel >= gather.channels.end) return;

  Results<Element, 1, 1, 1> results(arguments.tiling, pixel, channel, 1);
  const Quad& quad = results.quads[0][0][0];
  read(gather, results);
  results.apply(gather.epilogue);
  if (target.sliced() && gather.channels.covers({channel, channel + kQuad})) {
    return results.store(gather.epilogue);
  }
  char* address = target.data + target.pixel_offset(pixel);
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    if (!holds(gather.channels, channel + i)) continue;
    const float finite = fminf(fmaxf(quad[i], -kLargestHalf), kLargestHalf);
    store_element(address + target.channel_offset(channel + i), target.dtype,
                  gather.epilogue.saturate ? finite : quad[i]);
  }
}

}  // namespace

void launch(const Context& context, const Gather& gather, int batch) {
  const Tensor& target = gather.epilogue.target;
  // A warp writes consecutive bytes: whole slices of a sliced tensor, or else along a row.
  const int quad_shift = target.sliced() ? target.slice_shift - 2 : 0;
  const int quads = ceil_div(gather.channels.end, kQuad) - gather.channels.begin / kQuad;
  const Tiling tiling = make_tiling(target.region, batch, kThreads / kTileColumns >> quad_shift);
  const auto kernel = with_element(context.arithmetic,
                                   [](auto element) { return &gather_quads<decltype(element)>; });
  check(launch_kernel(kernel, dim3(tiling.count, ceil_div(quads, 1 << quad_shift)), kThreads, 0,
                      context.stream, context.early, Arguments{gather, tiling, quad_shift}));
}

}  // namespace fastsr::cuda
