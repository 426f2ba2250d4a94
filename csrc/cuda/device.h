// The card, and the CUDA runtime's errors.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <stdexcept>

namespace fastsr::cuda {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void check(cudaError_t status);

// Throws std::invalid_argument, saying why, unless the kernels can run on this card. It leaves the
// card alone: no context is made.
void require_usable(int index);

struct Device {
  int index, multiprocessors;
  int shared_bytes, reserved_shared_bytes;  // For each multiprocessor, and for each block.

  // Readies the card at the first call. The result lasts as long as the process.
  static const Device& open(int index);

  // How many blocks with that much shared memory one multiprocessor holds.
  int blocks_that_fit(int64_t bytes) const {
    return shared_bytes / (bytes + reserved_shared_bytes);
  }
};

// Makes a card the thread's current one, for a while. Every call that needs a context goes inside
// one: outside, the runtime would make a context on the first card, which may be someone else's.
class DeviceScope {
 public:
  explicit DeviceScope(int index);
  DeviceScope(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  CUcontext previous_ = nullptr;
  // Lets this thread allocate and wait while another captures a CUDA graph.
  cudaStreamCaptureMode capture_mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace fastsr::cuda
