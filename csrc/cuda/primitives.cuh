// All that the kernels ask of the hardware. The tests replace this one file by a host emulation.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

namespace fastsr::cuda {

template <class Arguments>
cudaError_t launch_kernel(void (*kernel)(Arguments), dim3 grid, int threads, int shared_bytes,
                          cudaStream_t stream, const Arguments& arguments) {
  void* addresses[] = {const_cast<Arguments*>(&arguments)};
  return cudaLaunchKernel(kernel, grid, threads, addresses, shared_bytes, stream);
}

// Shared memory is named by 32-bit addresses; this is the block's first.
__device__ inline uint32_t shared_memory() {
  extern __shared__ __align__(128) char memory[];
  return static_cast<uint32_t>(__cvta_generic_to_shared(memory));
}

// Starts to copy 16 bytes or, without reading `from`, to write as many zeros.
__device__ inline void copy_async(uint32_t to, const void* from, bool read) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to),
               "l"(__cvta_generic_to_global(from)), "r"(read ? 16 : 0)
               : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for this thread's committed groups of copies, all but the newest `kPending`.
template <int kPending>
__device__ inline void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

__device__ inline uint4 load_shared(uint32_t address) {
  uint4 v;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "r"(address)
               : "memory");
  return v;
}

// Four matrices of eight 16-byte rows; each lane names one row.
__device__ inline uint4 load_matrices(uint32_t row) {
  uint4 v;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "r"(row)
               : "memory");
  return v;
}

// sums (16 × 8) += a (16 rows of 32 bytes) × b (8 columns of 32 bytes). `float` is read as TF32.
template <class Element>
__device__ void mma(float (&sums)[4], uint4 a, uint2 b);

#define FASTSR_DEFINE_MMA(Element, shape, type)                                    \
  template <>                                                                      \
  __device__ inline void mma<Element>(float (&sums)[4], uint4 a, uint2 b) {        \
    asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type           \
                 ".f32 "                                                           \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])      \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));    \
  }
FASTSR_DEFINE_MMA(__half, "m16n8k16", "f16")
FASTSR_DEFINE_MMA(__nv_bfloat16, "m16n8k16", "bf16")
FASTSR_DEFINE_MMA(float, "m16n8k8", "tf32")
#undef FASTSR_DEFINE_MMA

// The bits of a float, rounded to the nearest TF32.
__device__ inline uint32_t round_to_tf32(uint32_t bits) {
  uint32_t rounded;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(__uint_as_float(bits)));
  return rounded;
}

__device__ inline float sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }

}  // namespace fastsr::cuda
