// The threads of a block, as coroutines on one host thread.
#pragma once

#include <functional>

namespace emulation {

constexpr int kLanes = 32, kMaxThreads = 256;

// Ends the process, as the hardware would end the kernel or go wrong in silence.
void require(bool condition, const char* rule);

// Runs `body` once for each thread. Warps go in a random order, and each runs as far as the next
// barrier before another starts, so that a missing barrier shows.
void run_block(int threads, const std::function<void()>& body);

int current_thread();
void barrier();

// Waits until all the warp's lanes are here, and then runs `instruction` once on their operands.
using WarpInstruction = void (*)(void* const (&operands)[kLanes]);
void converge(WarpInstruction instruction, void* operands);

}  // namespace emulation
