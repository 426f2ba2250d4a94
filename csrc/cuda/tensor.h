// How pictures lie in device memory, and how kernels divide them. Device code shares
// whatever is constexpr.
#pragma once

#include <bit>
#include <optional>

#include "engine/geometry.h"

namespace fastsr::cuda {

enum class Arithmetic { kFloat16, kBfloat16, kTf32, kFloat32 };

constexpr Dtype storage_of(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kFloat16) return Dtype::kFloat16;
  return arithmetic == Arithmetic::kBfloat16 ? Dtype::kBfloat16 : Dtype::kFloat32;
}

// A slice is the channels that one `mma` sums over, and one sector of memory.
constexpr int kSliceBytes = 32;
// A bundle is the output channels whose weights a warp fetches in one load.
constexpr int kBundle = 16;
// A quad is the neighbouring channels that a thread holds of each of its pixels.
constexpr int kQuad = 4;
// What one asynchronous copy moves, and the alignment that it needs.
constexpr int kCopyBytes = 16;
// Of everything that we place in device memory.
constexpr int kAlignment = 256;

constexpr int slice_channels(Dtype dtype) { return kSliceBytes / size_of(dtype); }

struct Pixel {
  int image, row, column;
};

// In the coordinates of the whole picture.
struct Region {
  Range rows, columns;

  constexpr bool empty() const { return rows.empty() || columns.empty(); }
  constexpr int64_t area() const { return empty() ? 0 : int64_t{rows.size()} * columns.size(); }
};

constexpr bool holds(Range range, int index) { return range.begin <= index && index < range.end; }

// A region of each picture in a batch. Strides are in bytes.
//
// In a *sliced* tensor the channels of a slice are adjacent and aligned, and there are whole
// bundles of them. NHWC is one such layout. The workspace keeps an NHWC plane for each slice, so
// that a warp's accesses are consecutive. Any other layout has "slices" of one channel.
struct Tensor {
  char* data;  // The region's first element.
  int64_t image_stride, slice_stride, row_stride, column_stride;
  Region region;
  int channels;
  int slice_shift;
  Dtype dtype;
  int quad_gap = 0;  // Between the quads of a slice. Only a result may have one.

  constexpr bool sliced() const { return slice_shift > 0; }
  constexpr int stored_channels() const {
    return sliced() ? round_up(channels, kBundle) : channels;
  }
  constexpr int64_t pixel_offset(Pixel pixel) const {
    return pixel.image * image_stride + (pixel.row - region.rows.begin) * row_stride +
           (pixel.column - region.columns.begin) * column_stride;
  }
  constexpr int64_t channel_offset(int channel) const {
    const int slice = channel >> slice_shift;
    const uint32_t within = channel - (slice << slice_shift);
    return slice * slice_stride + (within * size_of(dtype) + within / kQuad * quad_gap);
  }
  constexpr char* at(Pixel pixel, int channel) const {
    return data + (pixel_offset(pixel) + channel_offset(channel));
  }
};

// Divides non-negative ints by multiplying, since the GPU has no integer division.
struct Divisor {
  int value, shift;
  uint32_t factor;

  constexpr Divisor(int divisor = 1)
      : value(divisor),
        shift(31 + std::bit_width(divisor - 1u)),
        factor(ceil_div(uint64_t{1} << shift, divisor)) {}
  constexpr int quotient(uint32_t dividend) const { return uint64_t{dividend} * factor >> shift; }
};

constexpr int kTileColumns = 16;

// Numbers the tiles that cover a region of each picture in a batch.
struct Tiling {
  Region region;
  int tile_rows, count;
  Divisor down, across;

  constexpr Pixel corner(int tile) const {
    const int band = across.quotient(tile), image = down.quotient(band);
    return {image, region.rows.begin + (band - image * down.value) * tile_rows,
            region.columns.begin + (tile - band * across.value) * kTileColumns};
  }
  constexpr bool covers(Pixel pixel) const {
    return pixel.row < region.rows.end && pixel.column < region.columns.end;
  }
};

// Throws if there are more tiles than a grid has blocks.
Tiling make_tiling(Region region, int batch, int tile_rows);

// A caller's memory, taken to hold `region`.
Tensor unsliced_tensor(const View& view, Region region);

// A caller's whole pictures. Aligned NHWC of type `storage`, in whole bundles, comes out sliced,
// and convolutions then use it in place.
Tensor tensor_of(const View& view, Dtype storage);

// The sliced tensor, if there is one, whose pixel shuffle by `scale` is a caller's `result`. A
// kernel that stores to it has shuffled at no cost.
std::optional<Tensor> before_shuffle(const View& result, int scale, Dtype storage);

// A sliced tensor with a plane for each slice.
Tensor planar_tensor(char* data, Region region, int channels, Dtype dtype);

}  // namespace fastsr::cuda
