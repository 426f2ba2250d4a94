// Callers' number formats, to and from float. Written on integer vectors, since not every target
// has instructions or even types for them.
#pragma once

#include "cpu/kernels/vector.h"

namespace fastsr::cpu::FASTSR_ISA {

// As many lanes as one register has floats.
template <class T>
using Narrow = Vector<T, sizeof(Floats) / sizeof(float)>;
using Singles = Narrow<float>;
using Bits = Narrow<uint32_t>;

// An instruction set that computes in float16 overloads these.
auto to_singles(auto x) { return x; }
auto from_singles(auto x) { return x; }

struct SingleFormat {
  using Stored = float;
  static Singles decode(Singles x) { return x; }
  static Singles encode(Singles x) { return x; }
};

template <class T>
struct IntegerFormat {
  using Stored = T;
  static constexpr float kWhite = T(-1);

  static Singles decode(Narrow<T> x) {
    return convert<float>(convert<int32_t>(convert<uint16_t>(x))) / kWhite;
  }

  // Rounds to even by adding 2^23, which leaves the integer in the low bits. A NaN becomes 0.
  static Narrow<T> encode(Singles x) {
    const Singles clamped = at_most(x > 0 ? x : Singles{}, Singles{} + 1.0f);
    return convert<T>(convert<uint16_t>(Bits(clamped * kWhite + 0x1p23f)));
  }
};

struct BrainFormat {
  using Stored = uint16_t;

  static Singles decode(Narrow<uint16_t> x) { return Singles(convert<uint32_t>(x) << 16); }

  static Narrow<uint16_t> encode(Singles x) {
    const Bits bits = Bits(x), rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return convert<uint16_t>(x == x ? rounded : Bits{} + 0x7fc0u);
  }
};

struct HalfFormat {
  using Stored = uint16_t;
  static constexpr uint32_t kRebias = (127 - 15) << 23, kInfinity = 0x7c00;

  static Singles decode(Narrow<uint16_t> x) {
    const Bits bits = convert<uint32_t>(x), magnitude = bits & 0x7fff;
    const Bits normal = (magnitude << 13) + kRebias;
    const Bits subnormal = Bits(convert<float>(Narrow<int32_t>(magnitude)) * 0x1p-24f);
    const Bits value = magnitude < 0x400       ? subnormal
                       : magnitude < kInfinity ? normal
                                               : normal + kRebias;
    return Singles(value | (bits & 0x8000) << 16);
  }

  static Narrow<uint16_t> encode(Singles x) {
    const Bits bits = Bits(x) & 0x7fffffff;
    const Singles magnitude = Singles(bits);
    const Bits normal = (bits - kRebias + 0xfff + (bits >> 13 & 1)) >> 13;
    // Floats from 0.5 to 1 are 2^-24 apart, as subnormal halves are.
    const Bits subnormal = Bits(magnitude + 0.5f) - Bits(Singles{} + 0.5f);
    const Bits overflow = x == x ? Bits{} + kInfinity : Bits{} + 0x7e00u;
    const Bits value = magnitude < 0x1p-14f ? subnormal : magnitude < 0x1p16f ? normal : overflow;
    return convert<uint16_t>(value | (Bits(x) >> 16 & 0x8000));
  }
};

// The numbers at `from`, which are in a format, as one vector of Real.
template <class Format, class T = typename Format::Stored>
FASTSR_INLINE inline Floats load_as(const T* from) {
  Narrow<Real> parts[sizeof(float) / sizeof(Real)];
  unrolled<std::size(parts)>([&](int i) FASTSR_INLINE {
    parts[i] = from_singles(Format::decode(load<Narrow<T>>(from + i * kLanes / 2)));
  });
  return load(parts);
}

template <class Format, class T = typename Format::Stored>
FASTSR_INLINE inline void store_as(T* to, Floats vector) {
  Narrow<Real> parts[sizeof(float) / sizeof(Real)];
  store(parts, vector);
  unrolled<std::size(parts)>([&](int i) FASTSR_INLINE {
    store(to + i * kLanes / 2, Format::encode(to_singles(parts[i])));
  });
}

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
