// Winograd's middle phase: at each position, the tiles' inputs times that position's weights.
#pragma once

#include "cpu/kernels/multiply.h"
#include "cpu/kernels/tiles.h"

namespace fastsr::cpu::FASTSR_ISA {

// Turns inputs into products, in the first `groups` and at the first `positions`.
template <class Arithmetic, class Word = typename Arithmetic::Word>
[[gnu::noinline]] void multiply_tiles(const Slots<Arithmetic> slots, int groups, int positions,
                                      const Word* panel, auto depth, int pitch,
                                      Lookahead& lookahead) {
  constexpr ptrdiff_t kSlot = Slots<Arithmetic>::kSlot, kPlane = Slots<Arithmetic>::kPlane;
  static_assert(kTileVectors == kSliceVectors || kSliceVectors == 1);
  const ptrdiff_t all = groups * slots.group_size;
  for (auto* slot = slots.inputs(0); positions; --positions, slot += kSlot) {
    ptrdiff_t to_products = -kSlot;
    for_each_panel(pitch, [&](int, auto vectors) FASTSR_INLINE {
      auto* inputs = slot;
      do {
        RegisterTile<Word, kTileRows, vectors> tile;
        tile.for_each([](auto& sum, int, int)
                          FASTSR_INLINE { sum = splat(Arithmetic::kEmptySum); });
        tile.multiply(opaque(reinterpret_cast<const Word*>(inputs)),
                      kPlane / kChannelsPerWord<Arithmetic>, panel, depth, lookahead);
        auto* to = inputs + to_products;
        unrolled<ceil_div(vectors(), kSliceVectors)>([&](int slice) FASTSR_INLINE {
          to = opaque(slice ? to + kPlane : to);
          Arithmetic::store_products(to, [&](int i) FASTSR_INLINE {
            // Half a slice, which only the last panel can have, is filled out with itself.
            const int v = std::min(slice * kSliceVectors + i % kSliceVectors, vectors() - 1);
            return tile.sums[i / kSliceVectors][v];
          });
        });
      } while ((inputs += slots.group_size) != slot + all);
      panel += ptrdiff_t{vectors * kLanes} * depth, to_products += vectors / kSliceVectors * kPlane;
    });
  }
}

}  // namespace fastsr::cpu::FASTSR_ISA
