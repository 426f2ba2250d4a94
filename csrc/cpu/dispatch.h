#pragma once

#include "cpu/kernel.h"

namespace fastsr::cpu {

// The best kernels that this CPU runs and FASTSR_ISA allows, chosen at the first call.
const Isa& isa();
const char* isa_name();

}  // namespace fastsr::cpu
