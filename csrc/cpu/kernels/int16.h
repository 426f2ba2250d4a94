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

  FASTSR_INLINE static Sum add_product(Sum sum, Word pixel, Ints weights) {
    return add_pair_products(sum, weights, splat(pixel));
  }

  // The word of weights for two input channels, already scaled.
  static Ints encode_weights(const Floats* channels) {
    return Ints((Bits(round_to_ints(channels[0])) & 0xffff) | Bits(round_to_ints(channels[1]))
                                                                  << 16);
  }

  // Encodes kCount pixels of `pitch` floats as rows `stride` words apart, and notes their units.
  template <int kCount>
  FASTSR_INLINE static void encode_pixels(const float* pixels, int pitch, Word* out,
                                          ptrdiff_t stride, float* units) {
    Floats squares[kCount] = {};
    for (int c = 0; c < pitch; c += kLanes) {
      unrolled<kCount>([&](auto i) FASTSR_INLINE {
        const Floats x = load(pixels + i * pitch + c);
        squares[i] += x * x;
      });
    }
    const Floats scales = kPixelNorm * rough_inverse_root(lane_sums(squares) + 1e-30f);
    const Floats inverse = 1.0f / scales;
    std::memcpy(units, &inverse, kCount * sizeof(float));
    for (int c = 0; c < pitch; c += kLanes) {
      unrolled<kCount>([&](auto i) FASTSR_INLINE {
        const Ints rounded = round_to_ints(load(pixels + i * pitch + c) * scales[int{i}]);
        store(out + i * stride + c / 2, convert<int16_t>(rounded));
      });
    }
  }

  FASTSR_INLINE static Floats decode(Sum sum) { return convert<float>(sum); }
};

}  // namespace fastsr::cpu::FASTSR_ISA
