#include "cuda/device.h"

#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "cuda/kernels.h"
#include "engine/errors.h"

namespace fastsr::cuda {
namespace {

std::atomic<pid_t> process_that_started_cuda{0};

void refuse_after_fork() {
  if (const pid_t process = process_that_started_cuda; process && process != getpid()) {
    throw Error("CUDA does not survive a fork; start worker processes with the 'spawn' method");
  }
}

// Linking the driver would stop the module from loading where there is none.
template <class Function>
Function* driver_function(const char* name) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr));
  if (!address) throw Error(std::string("the NVIDIA driver lacks ") + name);
  return reinterpret_cast<Function*>(address);
}

struct Contexts {
  decltype(&cuCtxGetCurrent) get = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  decltype(&cuCtxSetCurrent) set = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
};

const Contexts& contexts() {
  static const Contexts functions;
  return functions;
}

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
  refuse_after_fork();
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  require(status != cudaErrorInsufficientDriver, "there is no NVIDIA driver for CUDA ",
          CUDART_VERSION / 1000, " or newer");
  require(status == cudaSuccess, "CUDA is unavailable: ", cudaGetErrorString(status));
  process_that_started_cuda = getpid();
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

DeviceScope::DeviceScope(int index) {
  refuse_after_fork();
  contexts().get(&previous_);
  check(cudaSetDevice(index));
  cudaThreadExchangeStreamCaptureMode(&capture_mode_);
}

// cudaSetDevice cannot go back to having no context: it would make one on the first card.
DeviceScope::~DeviceScope() {
  cudaThreadExchangeStreamCaptureMode(&capture_mode_);
  contexts().set(previous_);
}

}  // namespace fastsr::cuda
