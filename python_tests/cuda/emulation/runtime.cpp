#include "runtime.h"

#include <cuda.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "instructions.h"
#include "threads.h"

// Tests change this through ctypes.
struct Card {
  int64_t major = 9, multiprocessors = 1, shared_bytes = 228 << 10, free_bytes = 1 << 30;
  int64_t lost_launch = 0;  // The launch with this number does nothing.
  int64_t taken = 0;        // Whether another process has the card to itself.
  int64_t launches = 0;
  int64_t contexts = 0;  // A bit for each device whose context has been used.
};
[[gnu::visibility("default")]] Card emulated_card;

// Work waits until its stream is synchronised, so that a missing wait shows. The default stream
// alone runs at once: torch's CPU tensors stand for device memory there.
struct CUstream_st {
  std::vector<std::function<void()>> queue;
};

struct CUctx_st {};

namespace {

constexpr int kDevices = 8, kReservedShared = 1024, kDefaultShared = 48 << 10;

CUctx_st contexts[kDevices];
thread_local CUcontext current_context = nullptr;
std::map<std::pair<int, const void*>, int> shared_limits;  // By device and kernel.
std::map<void*, size_t> allocations;
std::set<cudaStream_t> streams;

// As in the real runtime, a thread without a context gets the first card's.
int use_context() {
  if (!current_context) current_context = contexts;
  const int device = current_context - contexts;
  return emulated_card.contexts |= 1 << device, device;
}

CUresult get_context(CUcontext* context) { return *context = current_context, CUDA_SUCCESS; }
CUresult set_context(CUcontext context) { return current_context = context, CUDA_SUCCESS; }

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  stream ? stream->queue.push_back(std::move(work)) : work();
  return cudaSuccess;
}

}  // namespace

cudaError_t emulation::launch(const void* kernel, dim3 grid, int threads, int shared_bytes,
                              cudaStream_t stream, std::function<void()> body) {
  const int limit =
      shared_limits.try_emplace({use_context(), kernel}, kDefaultShared).first->second;
  if (!grid.x || grid.x >> 31 || !grid.y || grid.y >> 16) return cudaErrorInvalidConfiguration;
  if (shared_bytes > limit) return cudaErrorInvalidValue;
  if (++emulated_card.launches == emulated_card.lost_launch) return cudaSuccess;
  return enqueue(stream, [=] {
    gridDim = grid;
    for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) {
        begin_block(shared_bytes);
        run_block(threads, body);
      }
    }
  });
}

const char* cudaGetErrorString(cudaError_t status) {
  if (status == cudaErrorDevicesUnavailable) return "busy or unavailable";
  return status == cudaErrorMemoryAllocation ? "out of memory" : "invalid argument";
}

cudaError_t cudaGetDeviceCount(int* count) { return *count = kDevices, cudaSuccess; }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }

cudaError_t cudaSetDevice(int device) {
  if (emulated_card.taken) return cudaErrorDevicesUnavailable;
  return set_context(contexts + device), use_context(), cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** address, unsigned,
                                             unsigned long long, cudaDriverEntryPointQueryResult*) {
  const std::map<std::string_view, void*> functions{
      {"cuCtxGetCurrent", reinterpret_cast<void*>(get_context)},
      {"cuCtxSetCurrent", reinterpret_cast<void*>(set_context)}};
  return *address = functions.at(name), cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int) {
  const std::map<cudaDeviceAttr, int> attributes{
      {cudaDevAttrComputeCapabilityMajor, emulated_card.major},
      {cudaDevAttrComputeCapabilityMinor, 0},
      {cudaDevAttrMultiProcessorCount, emulated_card.multiprocessors},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, emulated_card.shared_bytes},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, emulated_card.shared_bytes - kReservedShared},
      {cudaDevAttrReservedSharedMemoryPerBlock, kReservedShared}};
  return *value = attributes.at(name), cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute name, int value) {
  if (name != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaErrorInvalidValue;
  return shared_limits[{use_context(), kernel}] = value, cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return streams.insert(*stream = new CUstream_st), cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  for (const auto& work : std::exchange(stream->queue, {})) work();
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  cudaStreamSynchronize(stream);
  streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return *free_bytes = *total_bytes = emulated_card.free_bytes, cudaSuccess;
}

cudaError_t cudaMallocHost(void** data, size_t bytes) {
  if (posix_memalign(data, 256, bytes)) return cudaErrorMemoryAllocation;
  std::memset(*data, 0xff, bytes);  // NaN in every float type.
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* data) {
  use_context();
  for (cudaStream_t stream : streams) cudaStreamSynchronize(stream);
  std::free(data);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  if (std::cmp_greater(bytes, emulated_card.free_bytes) || cudaMallocHost(data, bytes)) {
    return cudaErrorMemoryAllocation;
  }
  emulated_card.free_bytes -= allocations[*data] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* data) {
  emulated_card.free_bytes += allocations.extract(data).mapped();
  return cudaFreeHost(data);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}
