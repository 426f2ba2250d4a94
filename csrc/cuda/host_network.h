// Runs a network on pictures in host memory, in as many tiles as the card's memory calls for.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "cuda/pass.h"

namespace fastsr::cuda {

// Memory that grows on demand and forgets its contents when it does.
class Buffer {
 public:
  enum Place { kDevice, kPinned };

  explicit Buffer(Place place)
      : place_(place), data_(nullptr, place == kDevice ? cudaFree : cudaFreeHost) {}

  char* reserve(int64_t bytes);
  char* data() const { return static_cast<char*>(data_.get()); }
  int64_t bytes() const { return bytes_; }

 private:
  Place place_;
  std::unique_ptr<void, cudaError_t (*)(void*)> data_;
  int64_t bytes_ = 0;
};

class HostNetwork {
 public:
  // The plan's weights have their values.
  HostNetwork(Plan plan, Arithmetic arithmetic, int device);

  // Calls `progress` with the finished share after each tile. Safe across threads.
  void run(const View& source, const View& target, const std::function<void(double)>& progress);

 private:
  // Tiles take turns on two lanes, so that one is copied while the other is computed.
  struct Lane {
    std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> stream{nullptr, cudaStreamDestroy};
    Buffer pinned{Buffer::kPinned}, memory{Buffer::kDevice};
  };

  const Device& device_;
  Program program_;
  std::mutex mutex_;
  Buffer parameters_{Buffer::kDevice};
  std::array<Lane, 2> lanes_;
};

}  // namespace fastsr::cuda
