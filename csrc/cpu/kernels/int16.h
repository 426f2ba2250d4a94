// Winograd's products in 16-bit integers, two channels to a word.
//
// Each position of each tile has its own scale, so a huge activation costs accuracy in its own tile
// alone. Scales bound the Euclidean norms of inputs and filters, which by Cauchy-Schwarz keeps
// every sum within 32 bits. Only a sum's high half is kept: the low one is about the size of the
// inputs' rounding error, and without it the slots are half as large.
#pragma once

#include <cmath>
#include <span>

#include "cpu/kernels/dtypes.h"
#include "cpu/kernels/tiles.h"

namespace fastsr::cpu::FASTSR_ISA {

// The members are as in Plain.
template <int kTileSide>
class Int16 {
 public:
  static constexpr int kTile = kTileSide;
  using Element = int16_t;
  using Word = int32_t;
  static constexpr bool kIsScaled = true;
  static constexpr Word kEmptySum = 0x8000;  // Rounds the high half.
#if defined(__AVXVNNI__) || defined(__AVX512VNNI__)
  static constexpr Costs kCosts{0.25, 7, 7.25};
#else
  static constexpr Costs kCosts{0.32, 7, 7.25};  // A product takes two instructions.
#endif

  static void pack(std::span<Floats> filter, auto put, Real* units) {
    const Floats unit = unit_of(filter);
    store(units, unit * 0x1p16f);
    for (size_t i = 0; i < filter.size(); i += 2) {
      put(i / 2, (rounded(filter[i] / unit) & 0xffff) | rounded(filter[i + 1] / unit) << 16);
    }
  }

  static size_t scratch_size(int tiles, int pitch) {
    return kPositions * pitch + tiles * kUnitsPitch;
  }
  Int16(WeightScales weights, int pitch, Real* scratch)
      : weights_(weights), floats_(scratch), units_(scratch + kPositions * pitch) {}

  FASTSR_INLINE Floats balance(Floats pixel, int channel) const {
    return pixel * load(weights_.balance + channel);
  }

  FASTSR_INLINE void store_inputs(Slots<Int16> slots, int tile, auto write) const {
    write(floats_, kLanes, [](size_t) { return kPositions * kLanes; });
    float scales[kUnitsPitch];
    for (int first = 0; first < kPositions; first += kAtOnce) {
      const Floats scale = kInputNorm * rough_inverse_root(squared_norms(first) + 1e-30f);
      store(scales + first, scale);
      store(units_ + tile * kUnitsPitch + first, 1.0f / scale);
    }
    for (int first = 0; first < kPositions; first += kAtOnce) {
      encode(first, scales + first, slots.inputs(tile) + first * slots.kSlot);
    }
  }

  FASTSR_INLINE static void store_products(Element* to, auto sum_of) {
    static_assert(kTileRows % 2 == 0);
    unrolled<kTileRows * kSliceVectors / 2>([&](int i) FASTSR_INLINE {
      store(to + 2 * i * kLanes, high_halves(sum_of(2 * i), sum_of(2 * i + 1)));
    });
  }

  FASTSR_INLINE Floats load_products(const Element* from, int tile, ptrdiff_t position,
                                     int channel) const {
    const Floats unit = load(weights_.units + channel * kPositions + position * kLanes);
    return convert<float>(load_widened(from)) * unit * units_[tile * kUnitsPitch + position];
  }

 private:
  // Both leave room for the rough root and for rounding.
  static constexpr float kInputNorm = 32'600, kFilterNorm = 65'000, kLargestWeight = 32'767;

  static constexpr int kSide = kTile + 2, kPositions = kSide * kSide;
  static constexpr int kAtOnce = kLanes / kSide * kSide;  // Whole rows, whose norms fit one vector.
  static constexpr int kUnitsPitch = round_up(kPositions - kAtOnce + kLanes, kLanes);

  // Leaves the nearest integer in the low 16 bits.
  FASTSR_INLINE static Bits rounded(Floats x) { return Bits(x + 0x1.8p23f); }

  static Floats unit_of(std::span<const Floats> filter) {
    Floats squares = {}, largest = splat<Real>(1e-30f);
    for (Floats weight : filter) largest = at_least(largest, at_least(weight, -weight));
    for (Floats weight : filter) squares += (weight / largest) * (weight / largest);
    for (int lane = 0; lane < kLanes; ++lane) squares[lane] = std::sqrt(squares[lane]);
    return largest * at_least(squares / kFilterNorm, splat(1 / kLargestWeight));
  }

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

  FASTSR_INLINE void encode(int first, const float* scales, Element* to) const {
    constexpr int kApart = kPositions * kLanes;
    for (const Real* from = floats_ + first * kLanes; from < units_;
         from += kSliceVectors * kApart, to += Slots<Int16>::kPlane) {
      // Half a slice is filled out with itself. No product reads that.
      const Real* last = from + (kSliceVectors > 1 && from + kApart < units_) * kApart;
      unrolled<kAtOnce>([&](int p) FASTSR_INLINE {
        const auto scaled = [&](const Real* vector) FASTSR_INLINE {
          return Ints(rounded(load(vector + p * kLanes) * scales[p]));
        };
        [&]<int... kVector>(std::integer_sequence<int, kVector...>) FASTSR_INLINE {
          store(to + p * Slots<Int16>::kSlot, low_halves(scaled(kVector ? last : from)...));
        }(std::make_integer_sequence<int, kSliceVectors>{});
      });
    }
  }

  WeightScales weights_;
  Real* floats_;  // One tile before it is scaled, as [vector][position].
  Real* units_;   // What a step of an input is worth, as [tile][position].
};

}  // namespace fastsr::cpu::FASTSR_ISA
