#include "threads.h"

#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

namespace emulation {
namespace {

enum class Stop { kInstruction, kBarrier, kEnd };

using Registers = void* [5];

struct Thread {
  Registers registers;
  bool started;
  Stop stop;
  WarpInstruction instruction;
  void* operands;
  alignas(64) char stack[128 << 10];
};

Thread threads[kMaxThreads];
Registers scheduler;
int current;
const std::function<void()>* kernel;

// swapcontext would make a system call at each of many millions of switches.
[[gnu::noinline]] void jump(Registers to) { __builtin_longjmp(to, 1); }

[[gnu::noinline]] void yield(Stop stop) {
  threads[current].stop = stop;
  if (!__builtin_setjmp(threads[current].registers)) jump(scheduler);
}

[[gnu::noinline]] void start(Thread& thread) {
  thread.started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {thread.stack, 0, sizeof thread.stack};
  const auto serve = [] {
    for (;; yield(Stop::kEnd)) (*kernel)();
  };
  makecontext(&context, serve, 0);
  setcontext(&context);
}

[[gnu::noinline]] void resume(int index) {
  current = index;
  if (__builtin_setjmp(scheduler)) return;
  if (!threads[index].started) start(threads[index]);
  jump(threads[index].registers);
}

Stop run_warp(int warp) {
  const Thread* lanes = threads + warp * kLanes;
  for (;;) {
    void* operands[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      resume(warp * kLanes + lane);
      require(lanes[lane].stop == lanes->stop && lanes[lane].instruction == lanes->instruction,
              "the lanes of a warp reach each barrier and warp instruction together");
      operands[lane] = lanes[lane].operands;
    }
    if (lanes->stop != Stop::kInstruction) return lanes->stop;
    lanes->instruction(operands);
  }
}

}  // namespace

void require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "CUDA emulation: broken rule: %s\n", rule);
  std::abort();
}

void run_block(int count, const std::function<void()>& body) {
  require(count > 0 && count <= kMaxThreads && count % kLanes == 0, "a block is 1 to 8 warps");
  static std::mt19937 random;
  kernel = &body;
  std::vector<int> warps(count / kLanes);
  std::iota(warps.begin(), warps.end(), 0);
  for (size_t ended = 0; !ended;) {
    std::shuffle(warps.begin(), warps.end(), random);
    for (int warp : warps) ended += run_warp(warp) == Stop::kEnd;
    require(!ended || ended == warps.size(), "all the warps of a block reach each barrier");
  }
}

int current_thread() { return current; }

void barrier() { yield(Stop::kBarrier); }

void converge(WarpInstruction instruction, void* operands) {
  threads[current].instruction = instruction;
  threads[current].operands = operands;
  yield(Stop::kInstruction);
}

}  // namespace emulation
