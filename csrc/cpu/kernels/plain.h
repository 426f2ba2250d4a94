// Winograd's products in the rows' own numbers.
#pragma once

#include <span>

#include "cpu/kernels/multiply.h"
#include "cpu/kernels/tiles.h"

namespace fastsr::cpu::FASTSR_ISA {

// Estimated cycles at one position of a tile.
struct Costs {
  double product;        // For an input channel times a vector of outputs.
  double input, output;  // For a vector to go into its slot, or into it and out again.
};

// An arithmetic packs the weights of each position, and multiplies batches of tiles by them.
struct Plain {
  using Word = Real;
  static constexpr int kChannelsPerWord = 1;
  static constexpr int kExtraRows = 0;  // In a matrix, after its weights.
  static constexpr Costs kCosts{0.5, 5, 6};

  // `filter` has a vector of output channels for each input. Calls put(step, words).
  static void pack(std::span<Floats> filter, auto put, Word* /*extra*/) {
    for (size_t step = 0; step < filter.size(); ++step) put(step, filter[step]);
  }

  template <int kTile>
  class Batch;
};

// The tiles that a task has in hand.
template <int kTile>
class Plain::Batch {
 public:
  static size_t scratch_size(int /*tiles*/, int /*pitch*/) { return 0; }

  Batch(Slots<kTile> slots, int /*pitch*/, Real* /*scratch*/) : slots_(slots) {}

  // Calls write(first position, distance between positions, between vectors) for a tile's inputs.
  FASTSR_INLINE void take(int tile, auto write) const { write(slots_.inputs(tile), kSlot, kPlane); }

  // Turns inputs into products, in the first `groups` and at the first `positions` at least.
  void multiply(int groups, int positions, const auto& weights, Lookahead& lookahead) const {
    with_depth(weights.depth(), [&](auto depth) {
      multiply(slots_, groups, positions, weights.matrix(0), depth, weights.pitch(), lookahead);
    });
  }

 private:
  static constexpr ptrdiff_t kSlot = Slots<kTile>::kSlot, kPlane = Slots<kTile>::kPlane;

  [[gnu::noinline]] static void multiply(const Slots<kTile> slots, int groups, int positions,
                                         const Word* panel, auto depth, int pitch,
                                         Lookahead& lookahead) {
    const ptrdiff_t all = groups * slots.group_size;
    for (Real* slot = slots.inputs(0); positions; --positions, slot += kSlot) {
      ptrdiff_t to_products = -kSlot;
      for_each_panel(pitch, [&](int, auto vectors) FASTSR_INLINE {
        Real* inputs = slot;
        do {
          RegisterTile<Word, kTileRows, vectors> tile{};
          tile.multiply(opaque(inputs), kPlane, panel, depth, lookahead);
          tile.store_alternating(inputs + to_products, kPlane,
                                 [](Floats sum, int, int) FASTSR_INLINE { return sum; });
        } while ((inputs += slots.group_size) != slot + all);
        panel += ptrdiff_t{vectors * kLanes} * depth, to_products += vectors * kPlane;
      });
    }
  }

  Slots<kTile> slots_;
};

}  // namespace fastsr::cpu::FASTSR_ISA
