// Winograd's products in the rows' own numbers.
#pragma once

#include <span>

#include "cpu/kernels/tiles.h"

namespace fastsr::cpu::FASTSR_ISA {

// An arithmetic says in what form weights are packed, and inputs and products wait in their slots.
// An instance serves one batch of tiles.
template <int kTileSide>
struct Plain {
  static constexpr int kTile = kTileSide;
  using Element = Real;  // Of a slot.
  using Word = Real;     // What one step of a product takes from a tile, or from a filter.
  static constexpr bool kIsScaled = false;  // Whether its weights come with WeightScales.
  static constexpr Word kEmptySum = 0;
  static constexpr Costs kCosts{0.5, 5, 6};

  // `filter` has a vector of output channels for each input. Calls put(step, words).
  static void pack(std::span<Floats> filter, auto put, Real* /*units*/) {
    for (size_t step = 0; step < filter.size(); ++step) put(step, filter[step]);
  }

  static size_t scratch_size(int /*tiles*/, int /*pitch*/) { return 0; }
  Plain(WeightScales, int /*pitch*/, Real* /*scratch*/) {}

  // Applied to pixels before their transform.
  FASTSR_INLINE Floats balance(Floats pixel, int /*channel*/) const { return pixel; }

  // Calls write(first position, distance between positions, a function like Slots::past).
  FASTSR_INLINE void store_inputs(Slots<Plain> slots, int tile, auto write) const {
    write(slots.inputs(tile), slots.kSlot, slots.past);
  }

  // Stores a slice for each tile of a group, from vectors in the order that they lie.
  FASTSR_INLINE static void store_products(Element* to, auto sum_of) {
    unrolled<kTileRows * kSliceVectors>([&](int i)
                                            FASTSR_INLINE { store(to + i * kLanes, sum_of(i)); });
  }

  FASTSR_INLINE Floats load_products(const Element* from, int /*tile*/, ptrdiff_t /*position*/,
                                     int /*channel*/) const {
    return load(from);
  }
};

}  // namespace fastsr::cpu::FASTSR_ISA
