// NEON: 32 registers of 128 bits.
#pragma once

#include <cstdint>

namespace fastsr::cpu::FASTSR_ISA {

constexpr int kLanes = 4;
constexpr int kTileRows = 6, kTileVectors = 4;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));

}  // namespace fastsr::cpu::FASTSR_ISA
