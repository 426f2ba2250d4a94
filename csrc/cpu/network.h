// A plan on the CPU.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <span>

#include "cpu/kernel.h"
#include "engine/team.h"

namespace fastsr::cpu {

struct RunOptions {
  int threads = 1;
  bool fast = false;
  // Called often, on the caller's thread, with the finished share. It may throw to end the run.
  std::function<void(double)> progress;
  ThreadLender lender = nullptr;
};

// Any number of threads may run one network at once.
class Network {
 public:
  explicit Network(Graph graph);

  const Plan& plan() const { return plan_; }
  void run(const View& source, const View& target, const RunOptions& options) const;

  // Whether the floats at these addresses equal the first of its weights.
  bool holds(std::span<const uintptr_t> addresses, int threads, ThreadLender lender) const;

 private:
  // Weights are packed for a method when a picture first calls for it.
  struct Kernels {
    std::unique_ptr<Kernel> load, store;
    std::map<std::pair<int, Method>, std::unique_ptr<Kernel>> stages;
    PackedWeights packed;
  };

  std::vector<const Kernel*> kernels_for(const Isa& isa, const std::vector<Size>& sizes,
                                         bool fast) const;
  void run_on(const Isa& isa, const View& source, const View& target,
              const RunOptions& options) const;

  const Plan plan_;

  mutable std::mutex mutex_;
  mutable std::map<const Isa*, Kernels> kernels_;
};

}  // namespace fastsr::cpu
