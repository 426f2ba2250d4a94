// A card, behind the few calls of the CUDA runtime that fastsr makes.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>

namespace emulation {

inline uint3 blockIdx;
inline dim3 gridDim;

cudaError_t launch(const void* kernel, dim3 grid, int threads, int shared_bytes,
                   cudaStream_t stream, std::function<void()> body);

}  // namespace emulation
