// The one-dimensional transforms of Winograd's F(m, 3), derived from their interpolation points:
// 0, pairs +p and -p, and infinity. A pair's two rows share their even and odd parts.
#pragma once

#include <numbers>

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

template <int kOutputs>
class ToomCook {
 public:
  static constexpr int kInputs = kOutputs + 2, kPairs = kOutputs / 2;

  // Here and below, `in(i)` gives the i-th operand and `out(i, value)` takes the i-th result.
  FASTSR_INLINE static void transform_input(auto in, auto out) {
    decltype(in(0)) d[kInputs];
    unrolled<kInputs>([&](int i) FASTSR_INLINE { d[i] = in(i); });
    out(0, symmetric<vanishing()>(d));
    out(kInputs - 1, symmetric<vanishing()>(d + 1));
    decltype(in(0)) even[kPairs], odd[kPairs];
    unrolled<kPairs>([&](auto k) FASTSR_INLINE {
      constexpr int kPair = reciprocal(k);
      even[kPair] = all_but<kPair, false>(d + 2), odd[k] = all_but<k, true>(d + 1);
    });
    unrolled<kPairs>([&](int pair) FASTSR_INLINE {
      out(1 + 2 * pair, even[pair] + odd[pair]);
      out(2 + 2 * pair, even[pair] - odd[pair]);
    });
  }

  FASTSR_INLINE static void transform_kernel(auto in, auto out) {
    const auto g0 = in(0), g1 = in(1), g2 = in(2);
    constexpr float kAtZero = 1 / vanishing()[0];
    out(0, g0 * kAtZero);
    unrolled<kPairs>([&](auto pair) FASTSR_INLINE {
      constexpr double kPoint = point(pair),
                       kScale = point(pair) / input_scale(pair) / derivative(pair);
      const auto even = g0 * float(kScale) + g2 * float(kScale * kPoint * kPoint);
      const auto odd = g1 * float(kScale * kPoint);
      out(1 + 2 * pair, even + odd);
      out(2 + 2 * pair, even - odd);
    });
    out(kInputs - 1, g2);
  }

  // Whether operand 1 is for the point 1, so that what is added to it is added to every result.
  static constexpr bool kHasOne = kPairs % 2;

  FASTSR_INLINE static void transform_output(auto in, auto out) {
    decltype(in(0)) parts[2][kPairs];
    unrolled<kPairs>([&](int pair) FASTSR_INLINE {
      const auto plus = in(1 + 2 * pair), minus = in(2 + 2 * pair);
      parts[0][pair] = plus + minus, parts[1][pair] = plus - minus;
    });
    // The weights hold one power of each point, which makes the second result a plain sum.
    // The two at the ends come first, as they start from operands that nothing else needs.
    unrolled<kOutputs>([&](auto turn) FASTSR_INLINE {
      constexpr int i = (turn + kOutputs - 1) % kOutputs;
      auto sum = parts[i % 2][0] * splat(kOutputFactor<0, i>);
      if constexpr (i == 0) sum += in(0);
      if constexpr (i == kOutputs - 1) sum += in(kInputs - 1);
      unrolled<kPairs - 1>([&](auto k) FASTSR_INLINE {
        sum += parts[i % 2][k + 1] * splat(kOutputFactor<k + 1, i>);
      });
      out(i, sum);
    });
  }

 private:
  // Each point comes with its reciprocal, the last two pairs being each other's. That keeps the
  // rounding errors smallest, and makes the polynomials below symmetric.
  static constexpr double point(int pair) {
    static_assert(kOutputs == 4 || kOutputs == 6);
    if (kOutputs == 4) return pair == 0 ? std::numbers::sqrt2 : std::numbers::sqrt2 / 2;
    return pair == 0 ? 1 : pair == 1 ? 2 : 0.5;
  }

  static constexpr int reciprocal(int pair) {
    return point(pair) == 1 ? pair : 2 * kPairs - 3 - pair;
  }

  // A factor that moves from a pair's weights into its inputs. With it, one of two reciprocal pairs
  // has a plain multiply-add in its even part and the other in its odd part, so neither needs a
  // copy.
  static constexpr double input_scale(int pair) { return point(pair) < 1 ? 1 / point(pair) : 1; }

  static constexpr double power(double base, int exponent) {
    return exponent ? base * power(base, exponent - 1) : 1;
  }

  // Unless a constant is demanded, Clang calls power() at run time.
  template <int kPair, int kResult>
  static constexpr Real kOutputFactor = power(point(kPair), kResult) / point(kPair);

  // The coefficients of the product of (t - p^2) over all pairs but those given, lowest first.
  static constexpr auto vanishing(auto... skipped) {
    std::array<double, kPairs + 1 - sizeof...(skipped)> product{1};
    for (int pair = 0; pair < kPairs; ++pair) {
      for (int i = product.size() - 1; i >= 0 && ((pair != skipped) && ...); --i) {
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

  // Every other sample, weighted by factors that read the same from both ends but perhaps for their
  // sign, and end in 1. The compiler shares the sums and differences between the polynomials.
  template <std::array kFactors, class V>
  FASTSR_INLINE static V symmetric(const V* samples) {
    constexpr int kDegree = kFactors.size() - 1;
    const auto folded = [&](int i) FASTSR_INLINE {
      const V high = samples[2 * (kDegree - i)], low = samples[2 * i];
      return 2 * i == kDegree ? high : kFactors[0] > 0 ? high + low : high - low;
    };
    V sum = folded(0);
    unrolled<kDegree / 2>([&](int i) FASTSR_INLINE {
      sum += folded(i + 1) * splat<Real>(kFactors[kDegree - i - 1]);
    });
    return sum;
  }

  // Every other sample, weighted by vanishing(kPair) and perhaps by that pair's point.
  template <int kPair, bool kTimesPoint, class V>
  FASTSR_INLINE static V all_but(const V* samples) {
    if constexpr (point(kPair) == 1) {
      return symmetric<vanishing(kPair)>(samples);
    } else {
      constexpr auto kRest = vanishing(kPair, reciprocal(kPair));
      constexpr double kScale = input_scale(kPair) * (kTimesPoint ? point(kPair) : 1);
      constexpr Real kLower = -kScale / power(point(kPair), 2);
      return symmetric<kRest>(samples + 2) * splat<Real>(kScale) +
             symmetric<kRest>(samples) * splat(kLower);
    }
  }
};

}  // namespace fastsr::cpu::FASTSR_ISA
