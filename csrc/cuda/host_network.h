// Runs a network on pictures in host memory, in as many tiles as the card's memory calls for.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "cuda/pass.h"

namespace fastsr::cuda {

class HostNetwork {
 public:
  // The plan's weights have their values.
  HostNetwork(Plan plan, Arithmetic arithmetic, int device);
  ~HostNetwork();

  // Up to `threads` copy pixels to and from pinned memory. Calls `progress` with the finished share
  // after each tile. Safe across threads.
  void run(const View& source, const View& target, int threads,
           const std::function<void(double)>& progress);

 private:
  struct Resources;

  const Device& device_;
  Program program_;
  std::recursive_mutex mutex_;  // So that a call from within a run is refused, and does not hang.
  bool running_ = false;
  std::unique_ptr<Resources> resources_;
};

}  // namespace fastsr::cuda
