#pragma once

#include "cpu/kernel.h"

namespace fastsr::cpu {

// The best kernels that this CPU runs and FASTSR_ISA allows, chosen at the first call.
const Isa& isa();
const char* isa_name();

// The names of all that this CPU runs, from plainest to best.
std::vector<std::string> supported_isas();

// The same kernels in float16 throughout, or null where the CPU lacks that arithmetic.
const Isa* half_isa();

}  // namespace fastsr::cpu
