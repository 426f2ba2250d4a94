// The matrix product at the heart of every convolution: pixels by input channels, times input
// channels by output channels.
#pragma once

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

// An arithmetic names the Word that holds one step of a row, and how to add up products.
struct Plain {
  using Word = Real;
  using Sum = Floats;
  static constexpr int kChannelsPerWord = 1;
  static constexpr double kCost = 1;  // Of a product.

  FASTSR_INLINE static Sum add_product(Sum sum, Floats pixel, Floats weights) {
    return sum + pixel * weights;
  }
};

// The output channels go in nearly equal panels that fit the register tile. Calls
// visit(first channel, vectors as a constant). A panel's weights lie together, step after step.
template <class Visit>
FASTSR_INLINE inline void for_each_panel(int pitch, Visit visit) {
  for (int left = pitch / kLanes; left > 0;) {
    int vectors = left <= kTileVectors      ? left
                  : left < 2 * kTileVectors ? (left + 1) / 2
                                            : kTileVectors;
    if (kTileVectors == 4 && left == 9) vectors = 3;  // Not 4 + 3 + 2.
    with_constant<kTileVectors>(
        vectors, [&](auto constant) FASTSR_INLINE { visit(pitch - left * kLanes, constant); });
    left -= vectors;
  }
}

// Where, in a matrix of `depth` steps, each vector of output channels starts and how far apart its
// steps are. Calls visit(first channel, offset, stride).
template <class Visit>
void for_each_packed_vector(int pitch, int depth, Visit visit) {
  for_each_panel(pitch, [&](int first, int vectors) {
    for (int v = 0; v < vectors; ++v) {
      visit(first + v * kLanes, size_t{1} * first * depth + v * kLanes, vectors * kLanes);
    }
  });
}

// In words. On a small picture most weights come from far away, and this covers the wait for them.
constexpr int kWeightsAhead = 1536;

template <class Arithmetic, int kRows, int kVectors>
struct RegisterTile {
  using Word = typename Arithmetic::Word;

  typename Arithmetic::Sum sums[kRows][kVectors];

  template <class Visit>
  FASTSR_INLINE void for_each(Visit visit) {
    unrolled<kRows>([&](auto row) FASTSR_INLINE {
      unrolled<kVectors>([&](auto v) FASTSR_INLINE { visit(sums[row][v], row, v * kLanes); });
    });
  }

#ifdef FASTSR_NARROW_VECTORS
  // As add(), with one load for kLanes steps of a row.
  FASTSR_INLINE void add_by_lane(const Real* pixels, ptrdiff_t stride, const Real*& weights,
                                 unsigned depth) {
    for (const Real* end = pixels + depth / kLanes * kLanes; pixels != end;) {
      Floats rows[kRows];
      unrolled<kRows>([&](int row) FASTSR_INLINE { rows[row] = load(pixels + row * stride); });
      pixels = opaque(pixels + kLanes);
      add_lanes</*kStart=*/false>(rows, weights);
    }
    if (depth % kLanes) add(pixels, stride, weights, depth % kLanes, [] {});
  }

  // The whole product, for rows that alternate vector by vector. The sums must be zero.
  FASTSR_INLINE void multiply_interleaved(const Real* pixels, const Real* weights, unsigned depth) {
    const auto take_vectors = [&](auto start) FASTSR_INLINE {
      Floats rows[kRows];
      load_next(pixels, rows);
      add_lanes<start>(rows, weights);
    };
    const Real* const end = pixels + depth / kLanes * kLanes * kRows;
    if (pixels != end) [[likely]]
      take_vectors(std::true_type{});
    while (pixels != end) take_vectors(std::false_type{});
    if (depth % kLanes) [[unlikely]]
      add(pixels, kLanes, weights, depth % kLanes, [] {});
  }

  template <bool kStart>
  FASTSR_INLINE void add_lanes(const Floats (&rows)[kRows], const Real*& weights) {
    unrolled<kLanes>([&](auto lane) FASTSR_INLINE {
      Floats step[kVectors];
      load_next(weights, step);
      for_each([&](Floats& sum, int row, int c) FASTSR_INLINE {
        add_lane_product<lane, kStart && lane == 0>(sum, rows[row], step[c / kLanes]);
      });
    });
  }

  // Up to four vectors an instruction, each of which also moves `from` on.
  template <int kCount, int kDone = 0>
  FASTSR_INLINE static void load_next(const Real*& from, Floats (&vectors)[kCount]) {
    constexpr int kNow = std::min(kCount - kDone, 4);
    const auto loaded = load_together<kNow>(from);
    from = opaque(from + kNow * kLanes);
    unrolled<kNow>([&](int i) FASTSR_INLINE { vectors[kDone + i] = loaded.val[i]; });
    if constexpr (kDone + kNow < kCount) load_next<kCount, kDone + kNow>(from, vectors);
  }
#endif

  // Takes `depth` steps along rows of pixels `stride` words apart, and moves `weights` past them.
  // Calls meanwhile() once for each input channel.
  FASTSR_INLINE void add(const Word* pixels, ptrdiff_t stride, const Word*& weights, int depth,
                         auto meanwhile) {
    const Word* const end = pixels + depth;
    if constexpr (kVectors == 1 && kLanes == 16) {
      if (depth % 2 == 0 && depth * Arithmetic::kChannelsPerWord >= kLanes)
        return add_in_pairs(pixels, stride, weights, depth, meanwhile);
    }
    do {
      Vector<Word> step[kVectors];
      unrolled<kVectors>([&](auto v) FASTSR_INLINE {
        step[v] = load<Vector<Word>>(weights + v * kLanes);
        if constexpr (kVectors > 1 && !kNarrowVectors)
          __builtin_prefetch(weights + v * kLanes + kWeightsAhead);
      });
      for_each([&](auto& sum, int row, int channel) FASTSR_INLINE {
        sum = Arithmetic::add_product(sum, splat(pixels[row * stride]), step[channel / kLanes]);
      });
      weights += kVectors * kLanes;
      unrolled<Arithmetic::kChannelsPerWord>([&](int) FASTSR_INLINE { meanwhile(); });
    } while (++pixels != end);
  }

  // With one vector of outputs, add() is bound by a load for each product. Here a load spreads two
  // steps of a row over alternate lanes, and meets the even and the odd channels' weights for both.
  FASTSR_INLINE void add_in_pairs(const Word* pixels, ptrdiff_t stride, const Word*& weights,
                                  int depth, auto meanwhile) {
    using Sum = typename Arithmetic::Sum;
    Sum halves[kRows][2] = {};
    for (const Word* const end = pixels + depth; pixels != end;
         pixels += 2, weights += 2 * kLanes) {
      Sum even = load<Sum>(weights), odd = load<Sum>(weights + kLanes);
      exchange<1>(even, odd);
      unrolled<kRows>([&](int row) FASTSR_INLINE {
        const Sum pair = splat_pair<Sum>(pixels + row * stride);
        halves[row][0] = Arithmetic::add_product(halves[row][0], pair, even);
        halves[row][1] = Arithmetic::add_product(halves[row][1], pair, odd);
      });
      unrolled<2 * Arithmetic::kChannelsPerWord>([&](int) FASTSR_INLINE { meanwhile(); });
    }
    unrolled<kRows>([&](int row) FASTSR_INLINE {
      exchange<1>(halves[row][0], halves[row][1]);
      sums[row][0] += halves[row][0] + halves[row][1];
    });
  }

  FASTSR_INLINE void store_rows(Real* to, ptrdiff_t stride) {
    for_each([&](auto sum, int row, int c) FASTSR_INLINE {
      if (c == 0) to = opaque(row ? to + stride : to);
      store(to + c, sum);
    });
  }
};

// A convolution's weights for one vector of output channels: dense even if it has groups, and zero
// past the last channel.
class Filters {
 public:
  Filters(const Plan& plan, const Stage& stage)
      : values_(plan.weights[stage.weight].values.data()),
        outputs_(stage.channels),
        groups_(stage.groups),
        group_inputs_(plan.weights[stage.weight].shape[1]),
        taps_(stage.window[kRows].size * stage.window[kColumns].size) {}

  int inputs() const { return group_inputs_ * groups_; }
  int taps() const { return taps_; }

  // Element input * taps() + tap is for the output channels from `first`.
  std::vector<Vector<float>> gather(int first) const {
    std::vector<Vector<float>> vectors(size_t{1} * inputs() * taps_);
    const size_t count = size_t{1} * group_inputs_ * taps_;
    for (int output = first; output < std::min(first + kLanes, outputs_); ++output) {
      Vector<float>* own = &vectors[output / (outputs_ / groups_) * count];
      for (size_t i = 0; i < count; ++i) own[i][output - first] = values_[output * count + i];
    }
    return vectors;
  }

 private:
  const float* values_;
  int outputs_, groups_, group_inputs_, taps_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
