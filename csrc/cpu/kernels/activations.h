// Smooth activations, to within a few units in the last place.
#pragma once

#include <numbers>

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

// The coefficients go from the highest power down.
FASTSR_INLINE inline Floats polynomial(Floats x, double first, auto... rest) {
  Floats sum = splat<Real>(first);
  ((sum = sum * x + splat<Real>(rest)), ...);
  return sum;
}

// 2^x. Past the ends of Real's normal numbers it is 0 or infinite.
FASTSR_INLINE inline Floats exp2(Floats x) {
  constexpr int kFractionBits = kIsHalf ? 10 : 23, kBias = kIsHalf ? 15 : 127;
  // Adding this rounds to a whole number n and leaves the exponent field of 2^n in the low bits.
  constexpr Real kRounder = (3 << (kFractionBits - 1)) + kBias;
  const Floats power = at_most(at_least(x, splat<Real>(-kBias)), splat<Real>(kBias + 1));
  const Floats rounded = power + kRounder;
  const Floats f = power - (rounded - kRounder);
  // 2^f on [-0.5, 0.5], fitted for relative error.
  const Floats p = kIsHalf ? polynomial(f, 0.0550089, 0.242211, 0.693283, 1)
                           : polynomial(f, 0.00132647273, 0.00967151305, 0.0555073375, 0.240222421,
                                        0.693146978, 1);
  return p * Floats(Ints(rounded) << kFractionBits);
}

FASTSR_INLINE inline Floats exp_of_minus(Floats x) { return exp2(x * Real(-std::numbers::log2e)); }

FASTSR_INLINE inline Floats sigmoid(Floats x) { return 1.0f / (1.0f + exp_of_minus(x)); }
FASTSR_INLINE inline Floats silu(Floats x) { return x / (1.0f + exp_of_minus(x)); }
FASTSR_INLINE inline Floats tanh(Floats x) { return 2.0f * sigmoid(2.0f * x) - 1.0f; }

// The normal distribution's tail by Abramowitz and Stegun's 7.1.26.
FASTSR_INLINE inline Floats gelu(Floats x) {
  const Floats size = at_least(x, -x), z = size * Real(0.70710678);
  const Floats t = 1.0f / (1.0f + Real(0.3275911) * z);
  const Floats p =
      t * polynomial(t, 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592);
  const Floats tail = 0.5f * p * exp_of_minus(z * z);
  return at_least(x, Floats{}) - size * tail;
}

}  // namespace fastsr::cpu::FASTSR_ISA
