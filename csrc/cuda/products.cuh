// Multiplies a chunk in shared memory into a warp's sums.
#pragma once

#include "cuda/block.cuh"
#include "cuda/elements.cuh"

namespace fastsr::cuda {

// [row][half of a bundle][as `mma` gives them]
using Sums = float[kWarpRows][2 * kMaxBundles][4];

// An operand of `mma`. Exact float32 splits it into a TF32 and a remainder.
template <Arithmetic kArithmetic>
struct Fragment {
  uint4 high, low;

  __device__ void set(uint4 bits) {
    high = bits;
    if constexpr (storage_of(kArithmetic) == Dtype::kFloat32) {
      split(high.x, low.x), split(high.y, low.y), split(high.z, low.z), split(high.w, low.w);
    }
  }

 private:
  __device__ static void split(uint32_t& high, uint32_t& low) {
    const float whole = cast<float>(high);
    high = round_to_tf32(high);
    low = cast<uint32_t>(whole - cast<float>(high));
  }
};

// The weights of a bundle are two operands of eight outputs each.
__device__ inline uint2 half_of(uint4 weights, int half) {
  return half ? uint2{weights.z, weights.w} : uint2{weights.x, weights.y};
}

// sums += the products down one column of a patch.
template <class Element, Arithmetic kArithmetic, int kPatch>
__device__ void accumulate(float (&sums)[4], const Fragment<kArithmetic>* pixels,
                           const Fragment<kArithmetic> (&weights)[kPatch], int half) {
  const auto add = [&](float (&to)[4], bool low_pixels, bool low_weights) {
#pragma unroll
    for (int tap = 0; tap < kPatch; ++tap) {
      mma<Element>(to, low_pixels ? pixels[tap].low : pixels[tap].high,
                   half_of(low_weights ? weights[tap].low : weights[tap].high, half));
    }
  };
  if constexpr (kArithmetic == Arithmetic::kFloat32) {
    // Tensor cores round their sums toward zero. Keeping those short, with the small terms first,
    // stops that bias from building up.
    float partial[4]{};
    add(partial, true, false), add(partial, false, true), add(partial, false, false);
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] += partial[i];
  } else {
    add(sums, false, false);
  }
}

// Every warp reads the weights for itself, once for its four rows.
template <class Element, Arithmetic kArithmetic, int kPatch>
__device__ void multiply_in_warps(Sums& sums, int bundles, const Fragment<kArithmetic>* pixels,
                                  uint32_t packed) {
  constexpr int kBundleBytes = Shared<kPatch>::kBundleBytes;
  const int lane = threadIdx.x % kLanes;
  packed += lane / 16 * (kBundleBytes / 2) + lane % 16 * kCopyBytes;
#pragma unroll
  for (int bundle = 0; bundle < kMaxBundles; ++bundle, packed += kBundleBytes) {
    if (bundle > 0 && bundle >= bundles) break;
    Fragment<kArithmetic> weights[kPatch];
#pragma unroll
    for (int tap = 0; tap < kPatch; ++tap) {
      weights[tap].set(load_matrices(packed + tap * Chunks::kTapBytes));
    }
#pragma unroll
    for (int i = 0; i < 2 * kWarpRows; ++i) {
      accumulate<Element>(sums[i / 2][2 * bundle + i % 2], pixels + i / 2, weights, i % 2);
    }
  }
}

// Hopper's tensor cores read the weights themselves, and only so do they reach their full rate.
template <class Element, Arithmetic kArithmetic, int kPatch, int kBundles = kMaxBundles>
__device__ void multiply_in_warpgroup(Sums& sums, int bundles, const Fragment<kArithmetic>* pixels,
                                      uint32_t packed) {
  if constexpr (kBundles > 1) {
    if (bundles < kBundles) {
      return multiply_in_warpgroup<Element, kArithmetic, kPatch, kBundles - 1>(sums, bundles,
                                                                               pixels, packed);
    }
  }
  in_warpgroup(sums, [&] {
#pragma unroll
    for (int i = 0; i < kPatch * kWarpRows; ++i) {
      const int tap = i / kWarpRows, row = i % kWarpRows;
      warpgroup_mma<Element, 2 * kBundles>(sums[row], pixels[row + tap].high,
                                           packed + tap * Chunks::kTapBytes,
                                           Shared<kPatch>::kBundleBytes / 2);
    }
  });
}

// Each row of pixels is read once for the three taps above and below it.
template <class Element, Arithmetic kArithmetic, int kPatch>
__device__ void multiply_chunk(Sums& sums, int bundles, uint32_t input, uint32_t packed) {
  const int lane = threadIdx.x % kLanes, warp = threadIdx.x / kLanes;
  input += warp * kWarpRows * Shared<kPatch>::kRowBytes;
#pragma unroll 1
  for (int column = 0; column < kPatch; ++column, packed += kPatch * Chunks::kTapBytes) {
    const uint32_t top = input + swizzled(column + lane % 16, lane / 16);
    Fragment<kArithmetic> pixels[kWarpRows + kPatch - 1];
#pragma unroll
    for (int row = 0; row < kWarpRows + kPatch - 1; ++row) {
      pixels[row].set(load_matrices(top + row * Shared<kPatch>::kRowBytes));
    }
    // Exact float32 splits the weights too, which must therefore pass through registers.
    if (on_hopper() && kArithmetic != Arithmetic::kFloat32) {
      multiply_in_warpgroup<Element, kArithmetic, kPatch>(sums, bundles, pixels, packed);
    } else {
      multiply_in_warps<Element, kArithmetic, kPatch>(sums, bundles, pixels, packed);
    }
  }
}

}  // namespace fastsr::cuda
