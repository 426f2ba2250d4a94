// The register tile for CPUs that multiply by one lane of a register, so that a load serves kLanes
// steps of a row.
#pragma once

#include "cpu/kernels/lookahead.h"
#include "cpu/kernels/sums.h"

namespace fastsr::cpu::FASTSR_ISA {

// A depth of so many times 16 channels, which most layers have. It needs no remainders.
struct WholeTurns {
  static constexpr int kChannels = 16, kVectors = kChannels / kLanes;
  int count;

  operator int() const { return count * kChannels; }
};

// Calls body(depth), in the form that multiply() does best with.
FASTSR_INLINE inline void with_depth(int depth, auto body) {
  depth % WholeTurns::kChannels ? body(unsigned(depth))
                                : body(WholeTurns{depth / WholeTurns::kChannels});
}

template <class Word, int kRows, int kVectors>
struct RegisterTile : Sums<Floats, kRows, kVectors> {
  FASTSR_INLINE void add(const Word* pixels, ptrdiff_t stride, const Word*& weights,
                         unsigned depth) {
    const auto take_vectors = [&](int) FASTSR_INLINE {
      Floats rows[kRows];
      unrolled<kRows>([&](int row) FASTSR_INLINE { rows[row] = load(pixels + row * stride); });
      pixels = opaque(pixels + kLanes);
      add_lanes</*kStart=*/false>(rows, weights);
    };
    for (unsigned turns = depth / WholeTurns::kChannels; turns; --turns)
      unrolled<WholeTurns::kVectors>(take_vectors);
    if (depth % WholeTurns::kChannels == 0) return;
    for (unsigned count = depth % WholeTurns::kChannels / kLanes; count; --count) take_vectors(0);
    add_steps(pixels, stride, weights, depth % kLanes);
  }

  FASTSR_INLINE void multiply(const Word* pixels, ptrdiff_t stride, const Word* weights, auto depth,
                              Lookahead&) {
    const auto take_vectors = [&](auto start) FASTSR_INLINE {
      Floats rows[kRows];
      unrolled<kRows - 4>([&](int i)
                              FASTSR_INLINE { rows[4 + i] = load(pixels + (4 + i) * kLanes); });
      load_four_and_step(pixels, stride * sizeof(Word), rows);
      add_lanes<start>(rows, weights);
    };
    const auto sum_turns = [&](int turns) FASTSR_INLINE {
      unrolled<WholeTurns::kVectors>(
          [&](auto i) FASTSR_INLINE { take_vectors(std::bool_constant<i == 0>{}); });
      while (--turns) {
        unrolled<WholeTurns::kVectors>([&](int) FASTSR_INLINE { take_vectors(std::false_type{}); });
      }
    };
    if constexpr (std::is_same_v<decltype(depth), WholeTurns>) {
      if (!kIsHalf || depth.count == 1) return sum_turns(depth.count);
      // Most of float16's error is in its long sums. Two short ones have about half as much.
      Floats earlier[kRows * kVectors];
      Real* const parked = opaque(reinterpret_cast<Real*>(earlier));
      sum_turns(depth.count / 2);
      this->walk(parked, kVectors * kLanes,
                 [](Floats sum, Real* to) FASTSR_INLINE { store(to, sum); });
      sum_turns(depth.count - depth.count / 2);
      this->walk(parked, kVectors * kLanes,
                 [](Floats& sum, Real* from) FASTSR_INLINE { sum += load(from); });
    } else {
      for (unsigned count = depth / kLanes; count; --count) take_vectors(std::false_type{});
      add_steps(pixels, kLanes, weights, depth % kLanes);
    }
  }

 private:
  template <bool kStart>
  FASTSR_INLINE void add_lanes(const Floats (&rows)[kRows], const Word*& weights) {
    unrolled<kLanes>([&](auto lane) FASTSR_INLINE {
      Floats step[kVectors];
      load_next(weights, step);
      this->for_each([&](Floats& sum, int row, int c) FASTSR_INLINE {
        add_lane_product<lane, kStart && lane == 0>(sum, rows[row], step[c / kLanes]);
      });
    });
  }

  // For the last few channels.
  FASTSR_INLINE void add_steps(const Word* pixels, ptrdiff_t stride, const Word*& weights,
                               unsigned depth) {
    for (; depth; --depth, ++pixels, weights += kVectors * kLanes) {
      this->for_each([&](Floats& sum, int row, int c)
                         FASTSR_INLINE { sum += splat(pixels[row * stride]) * load(weights + c); });
    }
  }
};

}  // namespace fastsr::cpu::FASTSR_ISA
