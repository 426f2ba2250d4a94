// Copies a convolution's inputs and weights to shared memory, ahead of the arithmetic.
#pragma once

#include "cuda/block.cuh"

namespace fastsr::cuda {

// Walks through the block's tiles and their chunks, starting the copies for each.
template <class Element, int kPatch>
class Loader {
 public:
  __device__ Loader(const Work& work, Range bundles) : work_(work), bundles_(bundles) {}

  __device__ void load_resident_weights() const {
    if (!work_.resident) return;
#pragma unroll 1
    for (int chunk = 0; chunk < work_.convolution.chunks.count; ++chunk) load_weights(0, chunk);
  }

  // Past the last chunk it commits empty groups, so that the count to wait for never changes.
  __device__ void load_next(int slot) {
    if (tile_ < work_.tiling.count) {
      if (slice_ == 0 || !single_patch()) locate();
      load_input(slot);
      if (!work_.resident) load_weights(slot, chunk_);
      advance();
    }
    commit_copies();
  }

 private:
  // A thread keeps to one half of one column, and copies it in every few rows.
  static constexpr int kSide = input_side(kPatch), kRowsAtOnce = kThreads / (2 * kSide);
  static constexpr int kCopies = kSide / kRowsAtOnce;
  static_assert(kSide % kRowsAtOnce == 0);
  __device__ static int row() { return threadIdx.x / (2 * kSide); }
  __device__ static int column() { return threadIdx.x / 2 % kSide; }
  __device__ static int half() { return threadIdx.x % 2; }

  __device__ const Tensor& source() const { return work_.convolution.sources[source_]; }
  __device__ int row_step() const { return kRowsAtOnce * work_.convolution.rows.stride; }
  __device__ bool single_patch() const {
    return work_.convolution.chunks.down * work_.convolution.chunks.across == 1;
  }

  __device__ void locate() {
    const auto under = [](const Window& window, int output, int patch) {
      return output * window.stride + patch * kPatch * window.dilation - window.padding;
    };
    const Pixel corner = work_.corner(tile_);
    const Pixel first{corner.image, under(work_.convolution.rows, corner.row + row(), patch_row_),
                      under(work_.convolution.columns, corner.column + column(), patch_column_)};
    from_ = source().data +
            (source().pixel_offset(first) + slice_ * source().slice_stride + half() * kCopyBytes);
    held_ = 0;
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      held_ |= holds(source().region.rows, first.row + i * row_step()) << i;
    }
    if (!holds(source().region.columns, first.column)) held_ = 0;
  }

  __device__ void load_input(int slot) const {
    constexpr int kRowBytes = Shared<kPatch>::kRowBytes;
    if (row() >= kRowsAtOnce) return;
    const uint32_t to =
        Shared<kPatch>{work_}.input(slot) + row() * kRowBytes + swizzled(column(), half());
    const int64_t step = row_step() * source().row_stride;
    const char* from = from_;
#pragma unroll
    for (int i = 0; i < kCopies; ++i, from += step) {
      copy_async(to + i * kRowsAtOnce * kRowBytes, from, held_ >> i & 1);
    }
  }

  __device__ void load_weights(int slot, int chunk) const {
    constexpr int kBytes = Shared<kPatch>::kBundleBytes;
    const int first = threadIdx.x * kCopyBytes, count = work_.convolution.chunks.count;
    uint32_t to = Shared<kPatch>{work_}.weights(slot, chunk) + first;
#pragma unroll 1
    for (int bundle = bundles_.begin; bundle < bundles_.end; ++bundle, to += kBytes) {
      const char* from = work_.convolution.weights + ((bundle * count + chunk) * kBytes + first);
#pragma unroll
      for (int at = 0; at < kBytes; at += kThreads * kCopyBytes) {
        if (first + at < kBytes) copy_async(to + at, from + at, true);
      }
    }
  }

  __device__ void advance() {
    const Convolution& convolution = work_.convolution;
    ++chunk_;
    if (++patch_column_ < convolution.chunks.across) return;
    patch_column_ = 0;
    if (++patch_row_ < convolution.chunks.down) return;
    patch_row_ = 0;
    from_ += source().slice_stride;
    if (++slice_ * int{kSliceBytes / sizeof(Element)} < source().channels) return;
    slice_ = 0;
    if (++source_ < convolution.source_count) return;
    source_ = chunk_ = 0;
    tile_ += gridDim.x;
  }

  const Work& work_;
  const Range bundles_;
  int tile_ = blockIdx.x, chunk_ = 0, source_ = 0, slice_ = 0, patch_row_ = 0, patch_column_ = 0;
  const char* from_ = nullptr;  // The first of the next chunk's copies,
  uint32_t held_ = 0;           // and a bit for each that lies within the source.
};

}  // namespace fastsr::cuda
