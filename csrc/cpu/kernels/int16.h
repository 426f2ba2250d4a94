// 16-bit integer products for Winograd, two channels to a word.
//
// Each position of each tile has its own scale, so a huge activation costs accuracy in its own tile
// alone. Scales bound the Euclidean norms of pixels and filters, which by Cauchy-Schwarz keeps
// every sum within 32 bits.
#pragma once

#include <cmath>

#include "cpu/kernels/dtypes.h"

namespace fastsr::cpu::FASTSR_ISA {

struct Int16 {
  using Word = int32_t;
  using Sum = Ints;
  static constexpr int kChannelsPerWord = 2;
  static constexpr double kCost = 0.5;

  // Both leave room for the rough root and for rounding.
  static constexpr float kPixelNorm = 32'600, kFilterNorm = 65'000, kLargestWeight = 32'767;

  FASTSR_INLINE static Sum add_product(Sum sum, Ints pixel, Ints weights) {
    return add_pair_products(sum, weights, pixel);
  }

  // Leaves the nearest integer in the low 16 bits.
  FASTSR_INLINE static Bits rounded(Floats x) { return Bits(x + 0x1.8p23f); }

  // The word of weights for two input channels, already scaled.
  static Ints encode_weights(const Floats* channels) {
    return Ints((rounded(channels[0]) & 0xffff) | rounded(channels[1]) << 16);
  }

  // For pixels with these squared norms.
  FASTSR_INLINE static Floats scale_for(Floats squares) {
    return kPixelNorm * rough_inverse_root(squares + 1e-30f);
  }

  FASTSR_INLINE static Vector<int16_t> encode(Floats x, float scale) {
    return convert<int16_t>(rounded(x * scale));
  }

  FASTSR_INLINE static Floats decode(Sum sum) { return convert<float>(sum); }
};

}  // namespace fastsr::cpu::FASTSR_ISA
