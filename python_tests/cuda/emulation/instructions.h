// Shared memory and the instructions that use it, written from the PTX manual.
#pragma once

#include <vector_types.h>

#include <cstdint>

namespace emulation {

constexpr uint32_t kSharedStart = 1024;

// Gives the next block its shared memory, full of NaNs.
void begin_block(int shared_bytes);

// The bytes turn to NaN at once and arrive only at the wait. So both a read that comes too early
// and a copy over bytes still in use spoil the result.
void copy_async(uint32_t to, const void* from, bool read);
void commit_copies();
void await_copies(int pending_groups);

uint4 load_shared(uint32_t address);
uint4 load_matrices(uint32_t row);  // Also refuses bank conflicts.

// Rounds its sums toward zero, as tensor cores do.
template <class Element>
void mma(float (&sums)[4], uint4 a, uint2 b);

uint32_t round_to_tf32(uint32_t bits);

}  // namespace emulation
