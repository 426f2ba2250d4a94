// AVX2 with FMA: 16 registers of 256 bits.
#pragma once

#include <immintrin.h>

#include <cstdint>

#define FASTSR_HAS_INT16_PAIRS 1
#define FASTSR_PAIRS_VECTORS 1

namespace fastsr::cpu::FASTSR_ISA {

constexpr int kLanes = 8;
constexpr int kTileRows = 6, kTileVectors = 2;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

inline Ints add_pair_products(Ints sum, Ints a, Ints b) {
#ifdef __AVXVNNI__
  sum = Ints(_mm256_dpwssd_avx_epi32(__m256i(sum), __m256i(a), __m256i(b)));
#else
  sum += Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#endif
  asm volatile("" : "+x"(sum));  // Or GCC puts off the additions, and spills the products.
  return sum;
}

// These two take every lane of `a`, then of `b`.
inline __m256i low_halves(Ints a, Ints b) {
  const __m256i order = _mm256_set1_epi64x(0x0d0c'0908'0504'0100);
  const __m256i both = _mm256_blend_epi32(_mm256_shuffle_epi8(__m256i(a), order),
                                          _mm256_shuffle_epi8(__m256i(b), order), 0b1100'1100);
  return _mm256_permute4x64_epi64(both, 0b11'01'10'00);
}

inline Ints high_halves(Ints a, Ints b) {
  const __m256i packed = _mm256_packs_epi32(__m256i(a >> 16), __m256i(b >> 16));
  return Ints(_mm256_permute4x64_epi64(packed, 0b11'01'10'00));
}

inline Ints load_widened(const int16_t* from) {
  return Ints(_mm256_cvtepi16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}

inline Floats at_least(Floats x, Floats low) { return _mm256_max_ps(low, x); }
inline Floats at_most(Floats x, Floats high) { return _mm256_min_ps(high, x); }
inline Floats leaky(Floats x, Floats slope) { return _mm256_blendv_ps(x, x * slope, x); }
inline Floats rough_inverse_root(Floats x) { return _mm256_rsqrt_ps(x); }

}  // namespace fastsr::cpu::FASTSR_ISA
