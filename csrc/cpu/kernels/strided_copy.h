#pragma once

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

template <class T>
struct Strided {
  T* start;
  ptrdiff_t outer, inner;
};

// Copies `count` runs of `length` elements. Short runs, as in a pixel shuffle, are unrolled.
template <class T>
void strided_copy(Strided<const T> from, Strided<T> to, int count, int length) {
  const auto copy = [=](auto length) FASTSR_INLINE {
    const T* __restrict source = from.start;
    T* __restrict target = to.start;
    if (from.inner == 1 && to.inner == 1) {
#pragma GCC unroll 4
      for (int run = 0; run < count; ++run, source += from.outer, target += to.outer) {
        std::memcpy(target, source, length * sizeof(T));
      }
      return;
    }
#pragma GCC unroll 4
    for (int run = 0; run < count; ++run, source += from.outer, target += to.outer) {
      for (int i = 0; i < length; ++i) target[i * to.inner] = source[i * from.inner];
    }
  };
  constexpr int kShort = 4;
  length <= kShort ? with_constant<kShort>(length, copy) : copy(length);
}

}  // namespace fastsr::cpu::FASTSR_ISA
