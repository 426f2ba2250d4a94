// Smooth activations, to within a few 1e-7.
#pragma once

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

// Saturates near the ends of float's range.
FASTSR_INLINE inline Floats exp(Floats x) {
  // Adding this rounds to a whole number n and leaves n + 127, the exponent of 2^n, in the low
  // bits.
  constexpr float kRounder = 0x1.8p23f + 127;
  const Floats power = at_most(at_least(x * 1.44269504f, splat(-126.0f)), splat(126.0f));
  const Floats rounded = power + kRounder;
  const Floats f = power - (rounded - kRounder);
  // 2^f on [-0.5, 0.5], fitted for relative error.
  Floats p = f * 0.00132647273f + 0.00967151305f;
  p = ((p * f + 0.0555073375f) * f + 0.240222421f) * f + 0.693146978f;
  return (p * f + 1.0f) * Floats(Vector<uint32_t>(rounded) << 23);
}

FASTSR_INLINE inline Floats sigmoid(Floats x) { return 1.0f / (1.0f + exp(-x)); }
FASTSR_INLINE inline Floats silu(Floats x) { return x / (1.0f + exp(-x)); }
FASTSR_INLINE inline Floats tanh(Floats x) { return 2.0f * sigmoid(2.0f * x) - 1.0f; }

// The normal distribution's tail by Abramowitz and Stegun's 7.1.26.
FASTSR_INLINE inline Floats gelu(Floats x) {
  const Floats z = (x < 0 ? -x : x) * 0.70710678f, t = 1.0f / (1.0f + 0.3275911f * z);
  Floats p = (1.061405429f * t - 1.453152027f) * t + 1.421413741f;
  p = ((p * t - 0.284496736f) * t + 0.254829592f) * t;
  const Floats tail = 0.5f * p * exp(-z * z);
  return x * (x < 0 ? tail : 1.0f - tail);
}

FASTSR_INLINE inline Floats leaky(Floats x, Floats slope) { return x < 0 ? x * slope : x; }

}  // namespace fastsr::cpu::FASTSR_ISA
