// The register tile for CPUs whose loads can spread one word over a vector.
#pragma once

#include "cpu/kernels/lookahead.h"
#include "cpu/kernels/sums.h"

namespace fastsr::cpu::FASTSR_ISA {

// In words. On a small picture most weights come from far away, and this covers the wait for them.
constexpr int kWeightsAhead = 1536;

FASTSR_INLINE inline void with_depth(int depth, auto body) { body(depth); }

// A Word holds one step of a row: a number, or two channels of 16 bits.
template <class Word, int kRows, int kVectors>
struct RegisterTile : Sums<Vector<Word>, kRows, kVectors> {
  using Sum = Vector<Word>;

  FASTSR_INLINE void add(const Word* pixels, ptrdiff_t stride, const Word*& weights, int depth) {
    if constexpr (kPairsSteps) {
      if (depth % 2 == 0 && depth >= kLanes) {
        return add_in_pairs(pixels, stride, weights, depth / 2);
      }
      // Three RGB pixels: with constants, each load serves the three windows that hold it.
      if (depth == 9 && stride == 3) return add_steps(pixels, 3, weights, Constant<9>{}, [] {});
    }
    add_steps(pixels, stride, weights, depth, [] {});
  }

  FASTSR_INLINE void multiply(const Word* pixels, ptrdiff_t stride, const Word* weights, int depth,
                              Lookahead& lookahead) {
    constexpr int kSteps = kSlice / kChannels;
    // So short a product would be held up by its prefetches.
    if (kVectors == 1 && depth == kSteps) {
      if constexpr (kPairsSteps) {
        return add_in_pairs(pixels, kSteps, weights, Constant<kSteps / 2>{});
      }
      return add_steps(pixels, kSteps, weights, Constant<kSteps>{}, [] {});
    }
    if constexpr (kSliceVectors > 1) {
      // These steps are short, and a loop's own instructions would be a fifth of them.
      for (; depth >= kSteps; depth -= kSteps, pixels += stride) {
        constexpr int kLines = Lookahead::kPieceBytes / kCacheLine, kEach = kSteps / kLines;
        auto piece = lookahead.next();
        unrolled<kLines>([&](int line) FASTSR_INLINE {
          piece(kCacheLine);
          add_steps(pixels + line * kEach, kSteps, weights, Constant<kEach>{}, [] {});
          weights = opaque(weights);
        });
      }
    }
    for (; depth > 0; depth -= kSteps, pixels += stride) {
      add_steps(pixels, kSteps, weights, std::min(depth, kSteps), lookahead.next());
    }
  }

 private:
  static constexpr int kChannels = std::is_integral_v<Word> ? 2 : 1;

  // Integer products are too quick to repay its shuffles.
  static constexpr bool kPairsSteps = kVectors == 1 && kLanes == 16 && kChannels == 1;

  // Calls meanwhile() once for each input channel. A constant depth is unrolled.
  template <class Depth>
  FASTSR_INLINE void add_steps(const Word* pixels, ptrdiff_t stride, const Word*& weights,
                               Depth depth, auto meanwhile) {
    const auto add_step = [&](int) FASTSR_INLINE {
      Sum step[kVectors];
      unrolled<kVectors>([&](auto v) FASTSR_INLINE {
        step[v] = load<Sum>(weights + v * kLanes);
        if constexpr (kVectors > 1 && v * sizeof(Sum) % kCacheLine == 0)
          __builtin_prefetch(weights + v * kLanes + kWeightsAhead);
      });
      this->for_each([&](Sum& sum, int row, int c) FASTSR_INLINE {
        const Sum pixel = splat(load<Word>(pixels + row * stride));
        if constexpr (kChannels == 1) {
          sum += pixel * step[c / kLanes];
        } else {
          sum = add_pair_products(sum, step[c / kLanes], pixel);
        }
      });
      ++pixels, weights += kVectors * kLanes;
      unrolled<kChannels>([&](int) FASTSR_INLINE { meanwhile(); });
    };
    if constexpr (std::is_class_v<Depth>) {
      unrolled<Depth::value>(add_step);
    } else {
      const Word* const end = pixels + depth;
      do add_step(0);
      while (pixels != end);
    }
  }

  // With one vector of outputs, a load for each product would be the limit. Here a load spreads two
  // steps of a row over alternate lanes, and meets both steps' weights for half the channels,
  // twice. A constant count of pairs is unrolled, and replaces the sums.
  template <class Count>
  FASTSR_INLINE void add_in_pairs(const Word* pixels, ptrdiff_t stride, const Word*& weights,
                                  Count pairs) {
    constexpr Sum kNothing = -Sum{};  // Adding a negative zero costs no instruction.
    Sum halves[kRows][2];
    unrolled<2 * kRows>([&](int i) FASTSR_INLINE { halves[i / 2][i % 2] = kNothing; });
    const auto add_pair = [&](int) FASTSR_INLINE {
      const Sum a = load<Sum>(weights), b = load<Sum>(weights + kLanes);
      const Sum low = shuffle<[](int i) { return i / 4 * 4 + i / 2 % 2 + i % 2 * kLanes; }>(a, b);
      const Sum high =
          shuffle<[](int i) { return i / 4 * 4 + i / 2 % 2 + i % 2 * kLanes + 2; }>(a, b);
      unrolled<kRows>([&](int row) FASTSR_INLINE {
        const Sum pair = splat_pair<Sum>(pixels + row * stride);
        halves[row][0] += pair * low, halves[row][1] += pair * high;
      });
      pixels += 2, weights += 2 * kLanes;
    };
    if constexpr (std::is_class_v<Count>) {
      unrolled<Count::value>(add_pair);
    } else {
      for (int pair = 0; pair < pairs; ++pair) add_pair(pair);
    }
    unrolled<kRows>([&](int row) FASTSR_INLINE {
      const Sum sum = pair_sums(halves[row][0], halves[row][1]);
      this->sums[row][0] = std::is_class_v<Count> ? sum : this->sums[row][0] + sum;
    });
  }
};

}  // namespace fastsr::cpu::FASTSR_ISA
