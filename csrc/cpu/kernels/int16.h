// Winograd's products in 16-bit integers, two channels to a word.
//
// Each position of each tile has its own scale, so a huge activation costs accuracy in its own tile
// alone. Scales bound the Euclidean norms of pixels and filters, which by Cauchy-Schwarz keeps
// every sum within 32 bits.
#pragma once

#include <cmath>
#include <span>

#include "cpu/kernels/dtypes.h"
#include "cpu/kernels/plain.h"

namespace fastsr::cpu::FASTSR_ISA {

// The members are as in Plain.
class Int16 {
 public:
  using Word = int32_t;
  static constexpr int kChannelsPerWord = 2;
  static constexpr int kExtraRows = 1;  // What a step of each output channel's weights is worth.
  static constexpr Costs kCosts{0.25, 7.5, 7.5};

  static void pack(std::span<Floats> filter, auto put, Word* extra) {
    const Floats unit = unit_of(filter);
    store(extra, unit);
    for (size_t i = 0; i < filter.size(); i += 2) {
      put(i / 2, (rounded(filter[i] / unit) & 0xffff) | rounded(filter[i + 1] / unit) << 16);
    }
  }

  template <int kTile>
  class Batch;

 private:
  // Both leave room for the rough root and for rounding.
  static constexpr float kPixelNorm = 32'600, kFilterNorm = 65'000, kLargestWeight = 32'767;

  // Leaves the nearest integer in the low 16 bits.
  FASTSR_INLINE static Bits rounded(Floats x) { return Bits(x + 0x1.8p23f); }

  static Floats unit_of(std::span<const Floats> filter) {
    Floats squares = {}, largest = splat<Real>(1e-30f);
    for (Floats weight : filter) largest = at_least(largest, at_least(weight, -weight));
    for (Floats weight : filter) squares += (weight / largest) * (weight / largest);
    for (int lane = 0; lane < kLanes; ++lane) squares[lane] = std::sqrt(squares[lane]);
    return largest * at_least(squares / kFilterNorm, splat(1 / kLargestWeight));
  }
};

// Two positions share the slot of the later one's inputs, half a vector each.
template <int kTile>
class Int16::Batch {
 public:
  static size_t scratch_size(int tiles, int pitch) {
    return kPositions * pitch + tiles * kUnitsPitch;
  }

  Batch(Slots<kTile> slots, int pitch, Real* scratch)
      : slots_(slots), floats_(scratch), units_(scratch + kPositions * pitch) {}

  FASTSR_INLINE void take(int tile, auto write) const {
    write(floats_, kLanes, kPositions * kLanes);
    float scales[kUnitsPitch];
    for (int first = 0; first < kPositions; first += kAtOnce) {
      const Floats scale = kPixelNorm * rough_inverse_root(squared_norms(first) + 1e-30f);
      store(scales + first, scale);
      store(units_ + tile * kUnitsPitch + first, 1.0f / scale);
    }
    for (int first = 0; first < kPositions; first += kAtOnce) {
      encode(first, scales + first, slots_.inputs(tile) + (first + 1) * kSlot);
    }
  }

  // It leaves no position out: as floats, its words could be subnormal, which is slow.
  [[gnu::noinline]] void multiply(int groups, int /*positions*/, const auto& weights,
                                  Lookahead& lookahead) const {
    const Slots<kTile> slots = slots_;
    const int depth = weights.depth(), pitch = weights.pitch();
    for (int position = 0; position < kPositions; ++position) {
      const Word* const matrix = weights.matrix(position);
      const ptrdiff_t words = position % 2 ? kSlot + kLanes / 2 : 2 * kSlot;
      for_each_panel(pitch, [&](ptrdiff_t first, auto vectors) FASTSR_INLINE {
        Real* products = slots.start + position * kSlot;
        for (int group = 0; group < groups; ++group, products += slots.group_size) {
          RegisterTile<Word, kTileRows, vectors> tile{};
          tile.multiply(opaque(reinterpret_cast<const Word*>(products + words)), kPlane,
                        matrix + first * depth, depth, lookahead);
          const float* const units = opaque(units_ + group * kTileRows * kUnitsPitch + position);
          Floats weight_units[vectors];
          std::memcpy(weight_units, matrix + depth * pitch + first, sizeof weight_units);
          tile.store_alternating(products + first * (kPlane / kLanes), kPlane,
                                 [&](Ints sum, int row, int c) FASTSR_INLINE {
                                   return convert<float>(sum) * units[row * kUnitsPitch] *
                                          weight_units[c / kLanes];
                                 });
        }
      });
    }
  }

 private:
  static constexpr int kSide = Slots<kTile>::kSide, kPositions = Slots<kTile>::kPositions;
  static constexpr ptrdiff_t kSlot = Slots<kTile>::kSlot, kPlane = Slots<kTile>::kPlane;
  static constexpr int kAtOnce = kLanes / kSide * kSide;
  static constexpr int kUnitsPitch = round_up(kPositions - kAtOnce + kLanes, kLanes);

  // A lane for each position from `first`.
  FASTSR_INLINE Floats squared_norms(int first) const {
    Floats squares[kAtOnce] = {};
    for (const Real* from = floats_ + first * kLanes; from < units_; from += kPositions * kLanes) {
      unrolled<kAtOnce>([&](int p) FASTSR_INLINE {
        const Floats x = load(from + p * kLanes);
        squares[p] += x * x;
      });
    }
    return lane_sums(squares);
  }

  FASTSR_INLINE void encode(int first, const float* scales, Real* to) const {
    for (const Real* from = floats_ + first * kLanes; from < units_;
         from += kPositions * kLanes, to += kPlane) {
      const auto scaled = [&](int p) FASTSR_INLINE {
        return Ints(rounded(load(from + p * kLanes) * scales[p]));
      };
      unrolled<kAtOnce / 2>([&](int pair) FASTSR_INLINE {
        store(to + 2 * pair * kSlot, low_halves(scaled(2 * pair), scaled(2 * pair + 1)));
      });
    }
  }

  Slots<kTile> slots_;
  Real* floats_;  // One tile before it is scaled, as [vector][position].
  Real* units_;   // What a step of an input is worth, as [tile][position].
};

}  // namespace fastsr::cpu::FASTSR_ISA
