// The card, and the CUDA runtime's errors.
#pragma once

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

// Makes a card the thread's current one, for a while.
class DeviceScope {
 public:
  explicit DeviceScope(int index);
  DeviceScope(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int index_, previous_ = 0;
};

}  // namespace fastsr::cuda
