#include "cuda/device.h"

#include <map>
#include <mutex>
#include <string>

#include "cuda/kernels.h"
#include "engine/errors.h"

namespace fastsr::cuda {
namespace {

int attribute(cudaDeviceAttr name, int index) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, index));
  return value;
}

}  // namespace

void check(cudaError_t status) {
  if (status != cudaSuccess) throw Error(std::string("CUDA: ") + cudaGetErrorString(status));
}

void require_usable(int index) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  require(status != cudaErrorInsufficientDriver, "there is no NVIDIA driver for CUDA ",
          CUDART_VERSION / 1000, " or newer");
  require(status == cudaSuccess, "CUDA is unavailable: ", cudaGetErrorString(status));
  require(0 <= index && index < count, "there is no CUDA device ", index, "; found ", count);
  const int major = attribute(cudaDevAttrComputeCapabilityMajor, index);
  require(major >= 8, "CUDA device ", index, " has compute capability ", major, ".",
          attribute(cudaDevAttrComputeCapabilityMinor, index),
          ", but fastsr's kernels need 8.0 (Ampere) or newer");
}

const Device& Device::open(int index) {
  static std::mutex mutex;
  static std::map<int, Device> devices;
  const std::lock_guard lock(mutex);
  if (!devices.contains(index)) {
    require_usable(index);
    const DeviceScope scope(index);
    allow_shared_memory(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, index));
    devices[index] = {index, attribute(cudaDevAttrMultiProcessorCount, index),
                      attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor, index),
                      attribute(cudaDevAttrReservedSharedMemoryPerBlock, index)};
  }
  return devices[index];
}

DeviceScope::DeviceScope(int index) : index_(index) {
  check(cudaGetDevice(&previous_));
  if (previous_ != index_) check(cudaSetDevice(index_));
}

DeviceScope::~DeviceScope() {
  if (previous_ != index_) cudaSetDevice(previous_);
}

}  // namespace fastsr::cuda
