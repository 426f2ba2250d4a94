#include "cuda/tensor.h"

#include <climits>

#include "engine/errors.h"

namespace fastsr::cuda {
namespace {

constexpr int slice_shift_of(Dtype dtype) {
  return std::countr_zero<unsigned>(slice_channels(dtype));
}

bool pixels_aligned(const Tensor& tensor, int bytes) {
  const uintptr_t addresses = reinterpret_cast<uintptr_t>(tensor.data) | tensor.image_stride |
                              tensor.row_stride | tensor.column_stride;
  return addresses % bytes == 0;
}

}  // namespace

Tiling make_tiling(Region region, int batch, int tile_rows) {
  const int down = ceil_div(region.rows.size(), tile_rows);
  const int across = ceil_div(region.columns.size(), kTileColumns);
  // Half the range leaves room to step past the last tile.
  require(int64_t{down} * across <= INT_MAX / 2 / batch, "the batch is too large for one launch");
  return {region, tile_rows, batch * down * across, down, across};
}

Tensor unsliced_tensor(const View& view, Region region) {
  const int size = size_of(view.dtype);
  return {static_cast<char*>(view.data),
          view.batch_stride * size,
          view.channel_stride * size,
          view.row_stride * size,
          view.column_stride * size,
          region,
          static_cast<int>(view.channels),
          0,
          view.dtype};
}

Tensor tensor_of(const View& view, Dtype storage) {
  const int height = view.height, width = view.width;
  Tensor tensor = unsliced_tensor(view, {{0, height}, {0, width}});
  if (view.dtype == storage && view.channel_stride == 1 && view.channels % kBundle == 0 &&
      pixels_aligned(tensor, kCopyBytes)) {
    tensor.slice_stride = kSliceBytes, tensor.slice_shift = slice_shift_of(storage);
  }
  return tensor;
}

std::optional<Tensor> before_shuffle(const View& result, int scale, Dtype storage) {
  Tensor tensor = tensor_of(result, storage);
  if (scale == 1 && tensor.sliced()) return tensor;

  // In planar pictures enlarged four times, a bundle is 4 × 4 pixels and its quads are their rows.
  const int quad_bytes = kQuad * size_of(storage);
  const int64_t gap = tensor.row_stride - quad_bytes;
  if (scale != kQuad || result.dtype != storage || result.column_stride != 1 || tensor.sliced() ||
      gap < 0 || gap > INT_MAX / kQuad || (tensor.slice_stride | gap) % quad_bytes) {
    return {};
  }
  tensor.region.rows.end /= scale, tensor.region.columns.end /= scale;
  tensor.row_stride *= scale, tensor.column_stride *= scale;
  tensor.channels *= kBundle, tensor.slice_shift = std::countr_zero<unsigned>(kBundle);
  tensor.quad_gap = gap;
  return pixels_aligned(tensor, quad_bytes) ? std::optional(tensor) : std::nullopt;
}

Tensor planar_tensor(char* data, Region region, int channels, Dtype dtype) {
  const int64_t plane = region.area() * kSliceBytes;
  return {data,        round_up(channels, kBundle) / slice_channels(dtype) * plane,
          plane,       int64_t{region.columns.size()} * kSliceBytes,
          kSliceBytes, region,
          channels,    slice_shift_of(dtype),
          dtype};
}

}  // namespace fastsr::cuda
