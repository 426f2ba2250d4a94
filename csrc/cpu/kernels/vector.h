// What the kernels need of vectors, on top of the compiler's own operators.
//
// The instruction set's header gives Floats and Ints of kLanes lanes, and the shape of the register
// tile: kTileRows pixels by kTileVectors vectors of output channels.
#pragma once

#include <cstring>
#include <utility>
#include <vector>

#include FASTSR_SIMD_HEADER
#include "cpu/kernel.h"

#define FASTSR_INLINE __attribute__((always_inline))

namespace fastsr::cpu::FASTSR_ISA {

// What the kernels compute in and the rows hold: float, or float16 where the CPU has its
// arithmetic.
using Real = std::remove_reference_t<decltype(Floats{}[0])>;
constexpr bool kIsHalf = sizeof(Real) == 2;

// With several vectors to a cache line, the kernels are bound by instructions and not by memory.
// So they unroll further and leave prefetching to the hardware.
#ifdef FASTSR_NARROW_VECTORS
constexpr bool kNarrowVectors = true;
#else
constexpr bool kNarrowVectors = false;
#endif

// A slice is the channels of one Winograd tile that lie together between the phases. A cache line
// that two tiles share is fetched by each, so an instruction set may ask for more than one vector.
#ifdef FASTSR_PAIRS_VECTORS
constexpr int kSliceVectors = 2;
#else
constexpr int kSliceVectors = 1;
#endif
constexpr int kSlice = kSliceVectors * kLanes;

template <class T, int kCount = kLanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * kCount)));
};
template <class T, int kCount = kLanes>
using Vector = typename VectorOf<T, kCount>::Type;

// Through memcpy, GCC would move vectors as integers, with fewer ways to address them.
template <class V>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  V vector;
};

template <class V = Floats>
FASTSR_INLINE inline V load(const void* from) {
  return static_cast<const Unaligned<V>*>(from)->vector;
}

template <class V>
FASTSR_INLINE inline void store(void* to, V vector) {
  static_cast<Unaligned<V>*>(to)->vector = vector;
}

template <class T>
FASTSR_INLINE inline Vector<T> splat(T value) {
  return [=]<int... kLane>(std::integer_sequence<int, kLane...>) FASTSR_INLINE {
    return Vector<T>{(void(kLane), value)...};
  }(std::make_integer_sequence<int, kLanes>{});
}

template <class To, class From>
FASTSR_INLINE inline auto convert(From vector) {
  return __builtin_convertvector(vector, Vector<To, sizeof vector / sizeof vector[0]>);
}

// Hides where a pointer came from. Otherwise the compiler keeps every address of an unrolled tile
// as a variable of its own, and spills them all.
template <class T>
FASTSR_INLINE inline T opaque(T pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// Two adjacent 32-bit numbers, in turn across the lanes.
template <class V>
FASTSR_INLINE inline V splat_pair(const void* from) {
  return V(Vector<uint64_t, sizeof(V) / 8>{} + load<uint64_t>(from));
}

// An instruction set may overload these five. The first four keep a NaN in `x`.
template <class V>
V at_least(V x, V low) {
  return low > x ? low : x;
}
template <class V>
V at_most(V x, V high) {
  return high < x ? high : x;
}

// As in torch's max-pool, a NaN in `other` wins too.
template <class V>
V larger(V x, V other) {
  return other == other ? at_least(x, other) : other;
}

template <class V>
V leaky(V x, V slope) {
  return x < 0 ? x * slope : x;
}

// Where instructions are scarce: keeps a value in a register, neither reloaded nor recomputed.
template <class V>
V pinned(V value) {
  return value;
}

template <int kValue>
using Constant = std::integral_constant<int, kValue>;

// Calls body(i) for each i below kCount as a constant, so that arrays indexed by it stay in
// registers.
template <int kCount, class Body>
FASTSR_INLINE inline void unrolled(Body&& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>)
      FASTSR_INLINE { (body(Constant<kIndex>{}), ...); }(std::make_integer_sequence<int, kCount>{});
}

// Loads adjacent vectors and moves `from` past them, which on NEON is an instruction for every
// four.
template <int kCount, int kDone = 0>
FASTSR_INLINE inline void load_next(const Real*& from, Floats (&vectors)[kCount]) {
#ifdef FASTSR_NARROW_VECTORS
  constexpr int kNow = std::min(kCount - kDone, 4);
  const auto loaded = load_together<kNow>(from);
  unrolled<kNow>([&](int i) FASTSR_INLINE { vectors[kDone + i] = loaded.val[i]; });
  from = opaque(from + kNow * kLanes);
  if constexpr (kDone + kNow < kCount) load_next<kCount, kDone + kNow>(from, vectors);
#else
  unrolled<kCount>([&](int i) FASTSR_INLINE { vectors[i] = load(from + i * kLanes); });
  from += kCount * kLanes;
#endif
}

// As unrolled(), or a plain loop.
template <int kCount, bool kUnrolled, class Body>
FASTSR_INLINE inline void repeated(Body&& body) {
  if constexpr (kUnrolled) {
    unrolled<kCount>(body);
  } else {
    for (int i = 0; i < kCount; ++i) body(i);
  }
}

// Calls body(value) with a value from 1 to kMost as a constant.
template <int kMost, class Body>
FASTSR_INLINE inline void with_constant(int value, Body&& body) {
  if constexpr (kMost > 1) {
    if (value < kMost) return with_constant<kMost - 1>(value, body);
  }
  body(Constant<kMost>{});
}

// Lane i of the result is lane kPick(i) of `a` followed by `b`.
template <auto kPick, class V>
FASTSR_INLINE inline V shuffle(V a, V b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) FASTSR_INLINE {
#ifdef __clang__
    return __builtin_shufflevector(a, b, kPick(kLane)...);
#else
    return __builtin_shuffle(a, b, Ints{kPick(kLane)...});
#endif
  }(std::make_integer_sequence<int, kLanes>{});
}

// Transposes every 2x2 block of kSpan-lane runs between two vectors.
template <int kSpan, class V>
FASTSR_INLINE inline void exchange(V& a, V& b) {
  const V low = shuffle<[](int i) { return i & kSpan ? kLanes + i - kSpan : i; }>(a, b);
  b = shuffle<[](int i) { return i & kSpan ? kLanes + i : i + kSpan; }>(a, b);
  a = low;
}

// Within every four lanes: the sums of the two adjacent pairs of `a`, then those of `b`.
template <class V>
FASTSR_INLINE inline V pair_sums(V a, V b) {
  return shuffle<[](int i) { return i / 4 * 4 + i % 2 * 2 + i / 2 % 2 * kLanes; }>(a, b) +
         shuffle<[](int i) { return i / 4 * 4 + i % 2 * 2 + i / 2 % 2 * kLanes + 1; }>(a, b);
}

template <int kSpan = 1>
FASTSR_INLINE inline void transpose(Floats (&square)[kLanes]) {
  unrolled<kLanes>([&](auto i) FASTSR_INLINE {
    if constexpr (!(i & kSpan)) exchange<kSpan>(square[i], square[i + kSpan]);
  });
  if constexpr (2 * kSpan < kLanes) transpose<2 * kSpan>(square);
}

// Lane i of the result is the sum of the lanes of vectors[i], which are used up.
template <int kCount, int kSpan = 1>
FASTSR_INLINE inline Floats lane_sums(Floats (&vectors)[kCount]) {
  static_assert(kCount <= kLanes);
  unrolled<kCount>([&](auto i) FASTSR_INLINE {
    if constexpr (i % (2 * kSpan) == 0) {
      Floats partner = vectors[i + kSpan < kCount ? i + kSpan : i];
      if constexpr (kSpan < 4) {
        vectors[i] = pair_sums(vectors[i], partner);
      } else {
        exchange<kSpan>(vectors[i], partner);
        vectors[i] += partner;
      }
    }
  });
  if constexpr (2 * kSpan < kLanes) return lane_sums<kCount, 2 * kSpan>(vectors);
  return vectors[0];
}

}  // namespace fastsr::cpu::FASTSR_ISA
