// AVX2 with FMA: 16 registers of 256 bits.
#pragma once

#include <immintrin.h>

#include <cstdint>

#define FASTSR_HAS_INT16_PAIRS 1

namespace fastsr::cpu::FASTSR_ISA {

constexpr int kLanes = 8;
constexpr int kTileRows = 6, kTileVectors = 2;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

inline Ints add_pair_products(Ints sum, Ints a, Ints b) {
#ifdef __AVXVNNI__
  return Ints(_mm256_dpwssd_avx_epi32(__m256i(sum), __m256i(a), __m256i(b)));
#else
  return sum + Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#endif
}

// The low 16 bits of every lane of `a`, then of `b`.
inline Ints low_halves(Ints a, Ints b) {
  const __m256i packed = _mm256_packus_epi32(__m256i(a & 0xffff), __m256i(b & 0xffff));
  return Ints(_mm256_permute4x64_epi64(packed, 0b11'01'10'00));
}

inline Floats at_least(Floats x, Floats low) { return _mm256_max_ps(low, x); }
inline Floats at_most(Floats x, Floats high) { return _mm256_min_ps(high, x); }
inline Floats rough_inverse_root(Floats x) { return _mm256_rsqrt_ps(x); }

}  // namespace fastsr::cpu::FASTSR_ISA
