#pragma once

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

// A block of a matrix product that lives in registers: rows of pixels by vectors of channels.
template <class Sum, int kRows, int kVectors>
struct Sums {
  Sum sums[kRows][kVectors];

  // Calls visit(sum, row, first channel).
  FASTSR_INLINE void for_each(const auto& visit) {
    unrolled<kRows>([&](auto row) FASTSR_INLINE {
      unrolled<kVectors>([&](auto v) FASTSR_INLINE { visit(sums[row][v], row, v * kLanes); });
    });
  }

  // Calls visit(sum, its place among pixels that are `stride` apart).
  FASTSR_INLINE void walk(auto* pixel, ptrdiff_t stride, const auto& visit) {
    for_each([&](Sum& sum, int row, int c) FASTSR_INLINE {
      if (c == 0) pixel = opaque(row ? pixel + stride : pixel);
      visit(sum, pixel + c);
    });
  }
};

}  // namespace fastsr::cpu::FASTSR_ISA
