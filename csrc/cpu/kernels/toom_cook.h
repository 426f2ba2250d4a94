// The one-dimensional transforms of Winograd's F(m, 3), derived from their interpolation points:
// 0, pairs +p and -p, and infinity. A pair's two rows share their even and odd parts.
#pragma once

#include <numbers>

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

template <int kOutputs>
class ToomCook {
 public:
  static constexpr int kInputs = kOutputs + 2;

  // Here and below, `in(i)` gives the i-th operand and `out(i, value)` takes the i-th result.
  FASTSR_INLINE static void transform_input(auto in, auto out) {
    decltype(in(0)) d[kInputs];
    unrolled<kInputs>([&](int i) FASTSR_INLINE { d[i] = in(i); });
    out(0, polynomial<kPairs>(d));
    unrolled<kPairs>([&](auto pair) FASTSR_INLINE {
      // NEON's multiply-add overwrites its sum, so there the point is better folded into `odd`.
      constexpr Real kPoint = kNarrowVectors ? 1 : point(pair);
      const auto even = polynomial<pair>(d + 2), odd = polynomial<pair, kNarrowVectors>(d + 1);
      out(1 + 2 * pair, even + kPoint * odd);
      out(2 + 2 * pair, even - kPoint * odd);
    });
    out(kInputs - 1, polynomial<kPairs>(d + 1));
  }

  FASTSR_INLINE static void transform_kernel(auto in, auto out) {
    const auto g0 = in(0), g1 = in(1), g2 = in(2);
    constexpr float kAtZero = 1 / vanishing(kPairs)[0];
    out(0, g0 * kAtZero);
    unrolled<kPairs>([&](auto pair) FASTSR_INLINE {
      constexpr double kPoint = point(pair), kScale = absorbed(pair) / derivative(pair);
      const auto even = g0 * float(kScale) + g2 * float(kScale * kPoint * kPoint);
      const auto odd = g1 * float(kScale * kPoint);
      out(1 + 2 * pair, even + odd);
      out(2 + 2 * pair, even - odd);
    });
    out(kInputs - 1, g2);
  }

  FASTSR_INLINE static void transform_output(auto in, auto out) {
    decltype(in(0)) parts[2][kPairs];
    unrolled<kPairs>([&](int pair) FASTSR_INLINE {
      const auto plus = in(1 + 2 * pair), minus = in(2 + 2 * pair);
      parts[0][pair] = plus + minus, parts[1][pair] = plus - minus;
    });
    unrolled<kOutputs>([&](auto i) FASTSR_INLINE {
      constexpr Real kFirst = power(point(0), i) / absorbed(0);
      auto sum = parts[i % 2][0] * kFirst;
      if constexpr (i == 0) sum += in(0);
      if constexpr (i == kOutputs - 1) sum += in(kInputs - 1);
      unrolled<kPairs - 1>([&](auto k) FASTSR_INLINE {
        constexpr Real kFactor = power(point(k + 1), i) / absorbed(k + 1);
        sum += parts[i % 2][k + 1] * kFactor;
      });
      out(i, sum);
    });
  }

 private:
  static constexpr int kPairs = kOutputs / 2;

  // Points in reciprocal pairs keep the rounding errors smallest.
  static constexpr double point(int pair) {
    static_assert(kOutputs == 4 || kOutputs == 6);
    if (kOutputs == 4) return pair == 0 ? std::numbers::sqrt2 : std::numbers::sqrt2 / 2;
    return pair == 0 ? 1 : pair == 1 ? 2 : 0.5;
  }

  // A factor that moves from a pair's outputs into its weights. It turns the second output into a
  // plain sum, which saves NEON an instruction.
  static constexpr double absorbed(int pair) { return kNarrowVectors ? point(pair) : 1; }

  static constexpr double power(double base, int exponent) {
    return exponent ? base * power(base, exponent - 1) : 1;
  }

  // The coefficients of the product of (t - p^2) over every pair but `skipped`, lowest first.
  static constexpr std::array<double, kPairs + 1> vanishing(int skipped) {
    std::array<double, kPairs + 1> product{1};
    for (int pair = 0; pair < kPairs; ++pair) {
      for (int i = kPairs; i >= 0 && pair != skipped; --i) {
        product[i] = (i ? product[i - 1] : 0) - power(point(pair), 2) * product[i];
      }
    }
    return product;
  }

  // Of the polynomial that vanishes at every finite point, at either point of a pair.
  static constexpr double derivative(int pair) {
    double value = 0;
    for (int i = 0; i < kPairs; ++i) value += vanishing(pair)[i] * power(point(pair), 2 * i);
    return 2 * power(point(pair), 2) * value;
  }

  // Every other sample, weighted by vanishing(kSkipped), whose last coefficient is 1, and
  // perhaps by that pair's point.
  template <int kSkipped, bool kTimesPoint = false, class V>
  FASTSR_INLINE static V polynomial(const V* samples) {
    constexpr int kDegree = kSkipped < kPairs ? kPairs - 1 : kPairs;
    constexpr auto kFactors = vanishing(kSkipped);
    const auto sample = [&](int i) FASTSR_INLINE { return samples[2 * i]; };
    if constexpr (kDegree == 3 && kFactors[1] == -kFactors[2]) {
      // Some CPUs have adders beside their multipliers.
      return sample(3) + sample(0) * splat<Real>(kFactors[0]) +
             (sample(1) - sample(2)) * splat<Real>(kFactors[1]);
    } else {
      constexpr double kScale = kTimesPoint ? point(kSkipped) : 1;
      auto sum = sample(kDegree) * Real(kScale);
      unrolled<kDegree>(
          [&](int i) FASTSR_INLINE { sum += sample(i) * splat<Real>(kScale * kFactors[i]); });
      return sum;
    }
  }
};

}  // namespace fastsr::cpu::FASTSR_ISA
