// AVX-512: 32 registers of 512 bits.
#pragma once

#include <immintrin.h>

#include <cstdint>

#define FASTSR_HAS_INT16_PAIRS 1

namespace fastsr::cpu::FASTSR_ISA {

constexpr int kLanes = 16;
constexpr int kTileRows = 8, kTileVectors = 3;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

inline Ints add_pair_products(Ints sum, Ints a, Ints b) {
#ifdef __AVX512VNNI__
  return Ints(_mm512_dpwssd_epi32(__m512i(sum), __m512i(a), __m512i(b)));
#else
  return sum + Ints(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#endif
}

// The masked forms compile to the plain ones, without GCC 12's false warning about those.
inline __m256i low_halves(Ints x) { return _mm512_maskz_cvtepi32_epi16(-1, __m512i(x)); }

// Of every lane of `a`, then of `b`.
inline Ints high_halves(Ints a, Ints b) {
  constexpr Ints kOdd =
      Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * 0x40004 + 0x30001;
  return Ints(_mm512_permutex2var_epi16(__m512i(a), __m512i(kOdd), __m512i(b)));
}

inline Ints load_widened(const int16_t* from) {
  return Ints(_mm512_maskz_cvtepi16_epi32(-1, _mm256_loadu_epi16(from)));
}

inline Floats at_least(Floats x, Floats low) { return _mm512_maskz_max_ps(-1, low, x); }
inline Floats at_most(Floats x, Floats high) { return _mm512_maskz_min_ps(-1, high, x); }
inline Floats rough_inverse_root(Floats x) { return _mm512_maskz_rsqrt14_ps(-1, x); }

}  // namespace fastsr::cpu::FASTSR_ISA
