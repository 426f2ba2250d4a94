// Stands in for csrc/cuda/primitives.cuh, so that a host compiler builds the same kernels.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdint>

#include "instructions.h"
#include "runtime.h"
#include "threads.h"

#define __launch_bounds__(...)
#undef __grid_constant__
#define __grid_constant__
#define __syncthreads emulation::barrier
#define threadIdx (uint3{static_cast<unsigned>(emulation::current_thread()), 0, 0})

namespace fastsr::cuda {

using emulation::blockIdx;
using emulation::gridDim;

template <class Arguments>
cudaError_t launch_kernel(void (*kernel)(Arguments), dim3 grid, int threads, int shared_bytes,
                          cudaStream_t stream, const Arguments& arguments) {
  return emulation::launch(reinterpret_cast<const void*>(kernel), grid, threads, shared_bytes,
                           stream, [=] { kernel(arguments); });
}

using emulation::commit_copies;
using emulation::copy_async;
using emulation::load_matrices;
using emulation::load_shared;
using emulation::mma;
using emulation::round_to_tf32;

inline uint32_t shared_memory() { return emulation::kSharedStart; }

template <int kPending>
void await_copies() {
  emulation::await_copies(kPending);
}

inline float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

}  // namespace fastsr::cuda
