// How a block of the convolution kernel divides its tile and its shared memory.
#pragma once

#include "cuda/kernels.h"
#include "cuda/primitives.cuh"

namespace fastsr::cuda {

constexpr int kLanes = 32, kWarps = 4, kThreads = kWarps * kLanes;
constexpr int kWarpRows = 4, kTileRows = kWarps * kWarpRows;
static_assert(kTileRows == kTileColumns);

constexpr int input_side(int patch) { return kTileColumns + patch - 1; }
constexpr int input_bytes(int patch) { return input_side(patch) * input_side(patch) * kSliceBytes; }
// A chunk of one tap is soon multiplied, so more of those must be on their way.
constexpr int ring_slots(int patch) { return patch == 1 ? 6 : 3; }

struct Work {
  Convolution convolution;
  Tiling tiling;
  int bundles, block_bundles;
  bool resident;  // Whether shared memory has a place for the weights of every chunk.

  constexpr Pixel corner(int tile) const {
    return tiling.corner(convolution.backwards ? tiling.count - 1 - tile : tile);
  }
};

// Swapping the halves of every other four pixels puts any eight in a row in different banks.
__device__ inline int swizzled(int column, int half) {
  return column * kSliceBytes + (half ^ (column >> 2 & 1)) * kCopyBytes;
}

// The ring of inputs, then the weights.
template <int kPatch>
struct Shared {
  static constexpr int kRing = ring_slots(kPatch);
  static constexpr int kRowBytes = input_side(kPatch) * kSliceBytes;
  static constexpr int kBundleBytes = Chunks{kPatch, 0, 0, 0}.bytes();

  const Work& work;

  __device__ uint32_t input(int slot) const { return shared_memory() + slot * input_bytes(kPatch); }
  __device__ uint32_t weights(int slot, int chunk) const {
    return input(kRing) + (work.resident ? chunk : slot) * work.block_bundles * kBundleBytes;
  }
};

}  // namespace fastsr::cuda
