// NEON: 32 registers of 128 bits. Built in float for every ARMv8 CPU, and again in float16 for
// those that have its arithmetic.
#pragma once

#include <arm_neon.h>

#include <cstddef>

#define FASTSR_NARROW_VECTORS 1

namespace fastsr::cpu::FASTSR_ISA {

// A register tile takes its sums, a register for each row's pixel, and one step's weights.
#ifdef FASTSR_HALF
constexpr int kLanes = 8;
constexpr int kTileRows = 7, kTileVectors = 3;
using Floats = __fp16 __attribute__((vector_size(16)));
using Ints = int16_t __attribute__((vector_size(16)));

#define FASTSR_TYPED(name, ...) name##_f16##__VA_ARGS__
#define FASTSR_BY_LANE " %0.8h, %1.8h, %2.h[%3]"
#define FASTSR_LANE_REGISTER "x"  // One of the first 16.

// GCC would convert lane by lane.
using Singles = float __attribute__((vector_size(16)));
using HalfRegister = __fp16 __attribute__((vector_size(8)));
inline Singles to_singles(HalfRegister x) { return vcvt_f32_f16(x); }
inline HalfRegister from_singles(Singles x) { return vcvt_f16_f32(x); }
#else
constexpr int kLanes = 4;
constexpr int kTileRows = 5, kTileVectors = 4;
using Floats = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(16)));

#define FASTSR_TYPED(name, ...) name##_f32##__VA_ARGS__
#define FASTSR_BY_LANE " %0.4s, %1.4s, %2.s[%3]"
#define FASTSR_LANE_REGISTER "w"
#endif

// These take the place of the kernels' general forms, which need more instructions.
inline Floats at_least(Floats x, Floats low) { return FASTSR_TYPED(vmaxq)(x, low); }
inline Floats at_most(Floats x, Floats high) { return FASTSR_TYPED(vminq)(x, high); }
inline Floats larger(Floats a, Floats b) { return at_least(a, b); }
inline Floats leaky(Floats x, Floats slope) { return x + (slope - 1) * at_most(x, Floats{}); }

inline Floats pinned(Floats value) {
  asm("" : "+w"(value));
  return value;
}

// Consecutive vectors by one instruction, as the array `val`.
template <int kCount>
[[gnu::always_inline]] inline auto load_together(const auto* from) {
  struct One {
    Floats val[1];
  };
  if constexpr (kCount == 1) return One{{FASTSR_TYPED(vld1q)(from)}};
  if constexpr (kCount == 2) return FASTSR_TYPED(vld1q, _x2)(from);
  if constexpr (kCount == 3) return FASTSR_TYPED(vld1q, _x3)(from);
  if constexpr (kCount == 4) return FASTSR_TYPED(vld1q, _x4)(from);
}

// Four vectors, and then `from` moves on by `bytes`. GCC would spend an instruction on that.
[[gnu::always_inline]] inline void load_four_and_step(const auto*& from, ptrdiff_t bytes,
                                                      Floats* vectors) {
  register Floats a asm("v0"), b asm("v1"), c asm("v2"), d asm("v3");
  asm("ld1 {v0.16b, v1.16b, v2.16b, v3.16b}, [%4], %5"
      : "=w"(a), "=w"(b), "=w"(c), "=w"(d), "+r"(from)
      : "r"(bytes), "m"(*reinterpret_cast<const char (*)[64]>(from)));
  vectors[0] = a, vectors[1] = b, vectors[2] = c, vectors[3] = d;
}

// Adds weights * pixel[kLane] to `sum`, or starts it with that. In assembly, because GCC would
// spend an instruction on spreading the lane.
template <int kLane, bool kStart>
[[gnu::always_inline]] inline void add_lane_product(Floats& sum, Floats pixel, Floats weights) {
  if constexpr (kStart) {
    asm("fmul" FASTSR_BY_LANE : "=w"(sum) : "w"(weights), FASTSR_LANE_REGISTER(pixel), "i"(kLane));
  } else {
    asm("fmla" FASTSR_BY_LANE : "+w"(sum) : "w"(weights), FASTSR_LANE_REGISTER(pixel), "i"(kLane));
  }
}

}  // namespace fastsr::cpu::FASTSR_ISA
