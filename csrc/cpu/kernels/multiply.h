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

  FASTSR_INLINE static Sum add_product(Sum sum, Word pixel, Floats weights) {
    return sum + splat(pixel) * weights;
  }
};

// The output channels go in nearly equal panels that fit the register tile. Calls
// visit(first channel, vectors as a constant). A panel's weights lie together, step after step.
template <class Visit>
FASTSR_INLINE inline void for_each_panel(int pitch, Visit visit) {
  for (int left = pitch / kLanes; left > 0;) {
    const int vectors = left <= kTileVectors      ? left
                        : left < 2 * kTileVectors ? (left + 1) / 2
                                                  : kTileVectors;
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
  // As add(), with one load for kLanes steps of a row. A row's vectors are `advance` words apart.
  template <bool kFromZero>
  FASTSR_INLINE void add_by_lane(const Real* pixels, ptrdiff_t stride, int advance,
                                 const Real*& weights, unsigned depth) {
    const auto take_vector = [&](auto first) FASTSR_INLINE {
      Floats rows[kRows];
      unrolled<kRows>([&](int row) FASTSR_INLINE { rows[row] = load(pixels + row * stride); });
      pixels = opaque(pixels + advance);
      unrolled<kLanes>([&](auto lane) FASTSR_INLINE {
        const auto step = load_together<kVectors>(weights);
        weights = opaque(weights + kVectors * kLanes);
        for_each([&](Floats& sum, int row, int c) FASTSR_INLINE {
          add_lane_product<lane, first && lane == 0>(sum, rows[row], step.val[c / kLanes]);
        });
      });
    };
    const Real* const end = pixels + depth / kLanes * advance;
    if (kFromZero && pixels != end) [[likely]]
      take_vector(std::true_type{});
    while (pixels != end) take_vector(std::false_type{});
    if (depth % kLanes) [[unlikely]]
      add(pixels, stride, weights, depth % kLanes, [] {});
  }
#endif

  // Takes `depth` steps along rows of pixels `stride` words apart, and moves `weights` past them.
  // Calls meanwhile() once for each input channel.
  FASTSR_INLINE void add(const Word* pixels, ptrdiff_t stride, const Word*& weights, int depth,
                         auto meanwhile) {
    const Word* const end = pixels + depth;
    do {
      Vector<Word> step[kVectors];
      unrolled<kVectors>([&](auto v) FASTSR_INLINE {
        step[v] = load<Vector<Word>>(weights + v * kLanes);
        if constexpr (kVectors > 1 && !kNarrowVectors)
          __builtin_prefetch(weights + v * kLanes + 512);
      });
      for_each([&](auto& sum, int row, int channel) FASTSR_INLINE {
        sum = Arithmetic::add_product(sum, pixels[row * stride], step[channel / kLanes]);
      });
      weights += kVectors * kLanes;
      unrolled<Arithmetic::kChannelsPerWord>([&](int) FASTSR_INLINE { meanwhile(); });
    } while (++pixels != end);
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
