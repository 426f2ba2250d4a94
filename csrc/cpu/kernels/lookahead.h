// Prefetching from inside the multiply loops.
//
// Transforms and steps wait for memory while the multiply leaves it idle. So each step of the
// multiply asks for a little of what comes next.
#pragma once

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

// `count` elements, from `ahead` of `start`. They need not exist.
template <class T>
FASTSR_INLINE inline void prefetch(const T* start, ptrdiff_t ahead, ptrdiff_t count) {
  if constexpr (kNarrowVectors) return;
  const uintptr_t address = reinterpret_cast<uintptr_t>(start) + ahead * sizeof(T);
#pragma GCC unroll 4
  for (size_t offset = 0; offset < count * sizeof(T); offset += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + offset));
  }
}

// Stretches of memory, handed out piece by piece.
class Lookahead {
 public:
  // Whatever is outside `value`, or beyond the capacity, is left to the hardware.
  void add(const Rows& value, Range rows, Range columns) {
    columns.end = std::min(columns.end, value.columns.end);
    if (!value.columns.covers(columns) || columns.empty()) return;
    const size_t bytes = sizeof(Real) * columns.size() * value.pitch;
    for (int y = rows.begin; y < rows.end && count_ < kCapacity; ++y) {
      const auto begin = reinterpret_cast<uintptr_t>(value.at<Real>(y, columns.begin));
      stretches_[count_++] = {begin, begin + bytes};
    }
  }

  void add(Bytes bytes) {
    const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
    if (count_ < kCapacity && !bytes.empty()) stretches_[count_++] = {begin, begin + bytes.size()};
  }

  static constexpr int kPieceBytes = kLanes * sizeof(Floats);

  // Each call prefetches its next few bytes.
  struct Piece {
    uintptr_t address;

    // Unless this is inlined first, GCC takes a prefetch for no effect and drops the call.
    FASTSR_INLINE void operator()(int bytes = sizeof(Floats)) {
      __builtin_prefetch(reinterpret_cast<const void*>(address));
      address += bytes;
    }
  };

  FASTSR_INLINE Piece next() {
    if (present_.begin >= present_.end) {
      present_ = taken_ < count_ ? stretches_[taken_++] : Stretch{uintptr_t(this), 0};
    }
    return {std::exchange(present_.begin, present_.begin + kPieceBytes)};
  }

 private:
  static constexpr int kCapacity = 64;

  struct Stretch {
    uintptr_t begin, end;
  };

  Stretch stretches_[kCapacity], present_{};
  int count_ = 0, taken_ = 0;
};

}  // namespace fastsr::cpu::FASTSR_ISA
