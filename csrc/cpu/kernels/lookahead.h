// Prefetching from inside the multiply loops.
//
// Transforms and steps wait for memory while the multiply leaves it idle. So each step of the
// multiply asks the second-level cache for a little of what they will touch next.
#pragma once

#include <span>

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

struct Prefetcher {
  uintptr_t address;
  size_t stride;

  FASTSR_INLINE void operator()() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    address += stride;
  }
};

// Stretches of rows, dealt out to a known number of loops.
class Lookahead {
 public:
  // Whatever is outside `value`, or beyond the capacity, is left to the hardware.
  void add(const Rows& value, Range rows, Range columns) {
    columns.end = std::min(columns.end, value.columns.end);
    if (!value.columns.covers(columns) || columns.empty()) return;
    const int bytes = sizeof(Real) * columns.size() * value.pitch;
    for (int y = rows.begin; y < rows.end && count_ < kCapacity; ++y) {
      stretches_[count_++] = {reinterpret_cast<uintptr_t>(value.at<Real>(y, columns.begin)), bytes};
      bytes_ += bytes;
    }
  }

  // Fills in a prefetcher for each loop, all of which take `steps`.
  void deal(std::span<Prefetcher> loops, int steps) const {
    const float loops_per_byte = float(loops.size()) / bytes_;
    size_t next = 0, dealt = 0;
    for (const auto& [address, bytes] : std::span(stretches_, count_)) {
      const size_t end = std::min<size_t>((dealt += bytes) * loops_per_byte + 0.5f, loops.size());
      if (end == next) continue;
      const size_t stride = std::min<size_t>(bytes / int((end - next) * steps) + 1, kCacheLine);
      for (size_t i = 0; next < end; ++i) loops[next++] = {address + i * steps * stride, stride};
    }
    for (; next < loops.size(); ++next) loops[next] = {reinterpret_cast<uintptr_t>(this), 0};
  }

 private:
  static constexpr int kCapacity = 64;

  struct Stretch {
    uintptr_t address;
    int bytes;
  };

  Stretch stretches_[kCapacity];
  int count_ = 0;
  size_t bytes_ = 1;
};

}  // namespace fastsr::cpu::FASTSR_ISA
