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

// Kept apart, so that an activation divides only once.
struct Fraction {
  Floats above, below;
};

// e^-x. Past the ends of Real's normal numbers it is 0 or infinite.
FASTSR_INLINE inline Fraction exp_of_minus(Floats x) {
  constexpr int kFractionBits = kIsHalf ? 10 : 23, kBias = kIsHalf ? 15 : 127;
  constexpr double kLn2 = std::numbers::ln2;
  const auto constant = [](Real value) FASTSR_INLINE { return pinned(splat(value)); };
  // Adding this rounds to a whole number n and leaves the exponent field of 2^n in the low bits.
  const Floats rounder = constant((3 << (kFractionBits - 1)) + kBias);
  x = at_most(at_least(x, constant(-(kBias + 1) * kLn2)), constant(kBias * kLn2));
  const Floats rounded = rounder - x * constant(1 / kLn2);
  const Floats r = x + (rounded - rounder) * constant(kLn2);
  // Their difference over their sum is e^-r within 4.4e-7, for |r| up to ln(2) / 2.
  const Floats even = r * r + constant(12.030114), odd = pinned(r * constant(6.0150195));
  return {(even - odd) * Floats(Ints(rounded) << kFractionBits), even + odd};
}

FASTSR_INLINE inline Floats times_sigmoid(Floats factor, Floats x) {
  const auto [above, below] = exp_of_minus(x);
  return factor * below / (below + above);
}

FASTSR_INLINE inline Floats sigmoid(Floats x) { return times_sigmoid(splat<Real>(1), x); }
FASTSR_INLINE inline Floats silu(Floats x) { return times_sigmoid(x, x); }
FASTSR_INLINE inline Floats tanh(Floats x) { return 2.0f * sigmoid(2.0f * x) - 1.0f; }

// The normal distribution's tail by Abramowitz and Stegun's 7.1.26.
FASTSR_INLINE inline Floats gelu(Floats x) {
  const Floats size = at_least(x, -x), z = size * Real(0.70710678);
  const Floats t = 1.0f / (1.0f + Real(0.3275911) * z);
  const Floats p =
      t * polynomial(t, 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592);
  const auto [above, below] = exp_of_minus(z * z);
  const Floats tail = 0.5f * p * above / below;
  return at_least(x, Floats{}) - size * tail;
}

}  // namespace fastsr::cpu::FASTSR_ISA
