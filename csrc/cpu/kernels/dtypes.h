// Callers' number formats, to and from float. Written on integer vectors, since not every target
// has instructions or even types for them.
#pragma once

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

using Bits = Vector<uint32_t>;

template <class To, class From>
FASTSR_INLINE inline Vector<To> convert(From vector) {
  return __builtin_convertvector(vector, Vector<To>);
}

struct SingleFormat {
  using Stored = float;
  static Floats decode(Floats x) { return x; }
  static Floats encode(Floats x) { return x; }
};

template <class T>
struct IntegerFormat {
  using Stored = T;
  static constexpr float kWhite = T(-1);

  static Floats decode(Vector<T> x) {
    return convert<float>(convert<int32_t>(convert<uint16_t>(x))) / kWhite;
  }

  // Rounds to even by adding 2^23, which leaves the integer in the low bits. A NaN becomes 0.
  static Vector<T> encode(Floats x) {
    const Floats clamped = at_most(x > 0 ? x : Floats{}, splat(1.0f));
    return convert<T>(convert<uint16_t>(Bits(clamped * kWhite + 0x1p23f)));
  }
};

struct BrainFormat {
  using Stored = uint16_t;

  static Floats decode(Vector<uint16_t> x) { return Floats(convert<uint32_t>(x) << 16); }

  static Vector<uint16_t> encode(Floats x) {
    const Bits bits = Bits(x), rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return convert<uint16_t>(x == x ? rounded : splat(0x7fc0u));
  }
};

struct HalfFormat {
  using Stored = uint16_t;
  static constexpr uint32_t kRebias = (127 - 15) << 23, kInfinity = 0x7c00;

  static Floats decode(Vector<uint16_t> x) {
    const Bits bits = convert<uint32_t>(x), magnitude = bits & 0x7fff;
    const Bits normal = (magnitude << 13) + kRebias;
    const Bits subnormal = Bits(convert<float>(Ints(magnitude)) * 0x1p-24f);
    const Bits value = magnitude < 0x400       ? subnormal
                       : magnitude < kInfinity ? normal
                                               : normal + kRebias;
    return Floats(value | (bits & 0x8000) << 16);
  }

  static Vector<uint16_t> encode(Floats x) {
    const Bits bits = Bits(x) & 0x7fffffff;
    const Floats magnitude = Floats(bits);
    const Bits normal = (bits - kRebias + 0xfff + (bits >> 13 & 1)) >> 13;
    // Floats from 0.5 to 1 are 2^-24 apart, as subnormal halves are.
    const Bits subnormal = Bits(magnitude + 0.5f) - Bits(splat(0.5f));
    const Bits overflow = x == x ? splat(kInfinity) : splat(0x7e00u);
    const Bits value = magnitude < 0x1p-14f ? subnormal : magnitude < 0x1p16f ? normal : overflow;
    return convert<uint16_t>(value | (Bits(x) >> 16 & 0x8000));
  }
};

template <class Visit>
void with_format(Dtype dtype, Visit visit) {
  switch (dtype) {
    case Dtype::kUint8:
      return visit(IntegerFormat<uint8_t>{});
    case Dtype::kUint16:
      return visit(IntegerFormat<uint16_t>{});
    case Dtype::kFloat16:
      return visit(HalfFormat{});
    case Dtype::kBfloat16:
      return visit(BrainFormat{});
    case Dtype::kFloat32:
      return visit(SingleFormat{});
  }
}

}  // namespace fastsr::cpu::FASTSR_ISA
