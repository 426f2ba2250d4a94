// The matrix product at the heart of every convolution: pixels by input channels, times input
// channels by output channels.
//
// The instruction set decides which RegisterTile there is. Both have:
//   add(pixels, stride, weights, depth)
//     Takes `depth` steps along rows `stride` words apart, and moves `weights` past them.
//   multiply(pixels, stride, weights, depth, lookahead)
//     The whole product of rows that alternate slice by slice, with `stride` words from one
//     slice of channels to the next. Sums of floats must start at zero.
#pragma once

#include "cpu/kernels/vector.h"

#ifdef FASTSR_NARROW_VECTORS
#include "cpu/kernels/lane_tile.h"
#else
#include "cpu/kernels/broadcast_tile.h"
#endif

namespace fastsr::cpu::FASTSR_ISA {

// The output channels go in nearly equal panels that fit the register tile. Calls
// visit(first channel, vectors as a constant). A panel's weights lie together, step after step.
template <class Visit>
FASTSR_INLINE inline void for_each_panel(int pitch, const Visit& visit) {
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

}  // namespace fastsr::cpu::FASTSR_ISA
