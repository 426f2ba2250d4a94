// Whatever the compiler makes of 128-bit vectors.
#pragma once

#include <cstdint>

namespace fastsr::cpu::FASTSR_ISA {

constexpr int kLanes = 4;
constexpr int kTileRows = 4, kTileVectors = 3;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

}  // namespace fastsr::cpu::FASTSR_ISA
