// Compiles only if the emulation lays out its fragments as CuTe does.
#include "fragments.h"

#include <cute/tensor.hpp>

namespace emulation {

// CuTe maps (lane, element) to an index in a column-major M × K, N × K or M × N matrix.
template <class Layout, class Index>
constexpr bool agrees(Index index) {
  for (int lane = 0; lane < 32; ++lane)
    for (int element = 0; element < cute::size<1>(Layout{}); ++element)
      if (Layout{}(lane, element) != index(lane, element)) return false;
  return cute::size<0>(Layout{}) == 32;
}

template <class Instruction>
constexpr bool mma_agrees() {
  using Traits = cute::MMA_Traits<Instruction>;
  constexpr int kBits = cute::sizeof_bits_v<typename Traits::ValTypeA>;
  const auto a = [](int lane, int element) {
    const auto [m, k] = position_in_a(kBits, lane, element);
    return m + 16 * k;
  };
  const auto b = [](int lane, int element) {
    const auto [k, n] = position_in_b(kBits, lane, element);
    return n + 8 * k;
  };
  const auto sums = [](int lane, int element) {
    const auto [m, n] = position_in_sums(lane, element);
    return m + 16 * n;
  };
  return agrees<typename Traits::ALayout>(a) && agrees<typename Traits::BLayout>(b) &&
         agrees<typename Traits::CLayout>(sums);
}

static_assert(mma_agrees<cute::SM80_16x8x16_F32F16F16F32_TN>());
static_assert(mma_agrees<cute::SM80_16x8x16_F32BF16BF16F32_TN>());
static_assert(mma_agrees<cute::SM80_16x8x8_F32TF32TF32F32_TN>());

// For copies CuTe maps (lane, bit) to a bit of the data, on each side.
using Ldmatrix = cute::Copy_Traits<cute::SM75_U32x4_LDSM_N>;
static_assert(agrees<Ldmatrix::DstLayout>([](int lane, int bit) {
  const auto [source_lane, word] = ldmatrix_source(lane, bit / 32);
  return Ldmatrix::SrcLayout{}(source_lane, word * 32 + bit % 32);
}));

}  // namespace emulation
