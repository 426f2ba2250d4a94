// All that the kernels ask of the hardware. The tests replace this one file by a host emulation.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <numbers>

namespace fastsr::cuda {

// An `early` kernel may start before the one ahead of it in the stream has ended.
template <class Arguments>
cudaError_t launch_kernel(void (*kernel)(Arguments), dim3 grid, int threads, size_t shared_bytes,
                          cudaStream_t stream, bool early, const Arguments& arguments) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid, dim3(threads), shared_bytes, stream, &attribute, early};
  return cudaLaunchKernelEx(&config, kernel, arguments);
}

// Whether this is the code for sm_90a, which alone has early starts and the warpgroup's product.
__device__ constexpr bool on_hopper() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  return true;
#else
  return false;
#endif
}

// Before this, an early kernel may touch nothing that the one ahead of it writes or reads.
__device__ inline void await_earlier_kernel() {
  if constexpr (on_hopper()) asm volatile("griddepcontrol.wait;" ::: "memory");
}

// Shared memory is named by 32-bit addresses; this is the block's first.
__device__ inline uint32_t shared_memory() {
  extern __shared__ __align__(128) char memory[];
  return static_cast<uint32_t>(__cvta_generic_to_shared(memory));
}

// Starts to copy 16 bytes or, without reading `from`, to write as many zeros.
__device__ inline void copy_async(uint32_t to, const void* from, bool read) {
  asm volatile(
      "{.reg .pred ignore; setp.eq.b32 ignore, %2, 0;"
      " cp.async.cg.shared.global [%0], [%1], 16, ignore;}" ::"r"(to),
      "l"(__cvta_generic_to_global(from)), "r"(int{read})
      : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for this thread's committed groups of copies, all but the newest `kPending`.
template <int kPending>
__device__ inline void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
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

// Lets the warpgroup's product see what this thread has copied to shared memory.
__device__ inline void publish_copies() {
  if constexpr (on_hopper()) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// `mma` for `kCount` operands b at once, which the four warps of a block read together from shared
// memory. They lie `stride` bytes apart, each as two matrices. Call it within `in_warpgroup`.
template <class Element, int kCount>
__device__ void warpgroup_mma(float (*sums)[4], uint4 a, uint32_t b, uint32_t stride);

#define FASTSR_SUMS(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define FASTSR_DEFINE_WGMMA(Element, count, shape, type, options, operands, ...)              \
  template <>                                                                                 \
  __device__ inline void warpgroup_mma<Element, count>(float (*sums)[4], uint4 a, uint32_t b, \
                                                       uint32_t stride) {                     \
    const uint64_t descriptor =                                                               \
        uint64_t{stride / 16} << 32 | (128 / 16 << 16 | b % (1 << 18) / 16);                  \
    if constexpr (on_hopper()) {                                                              \
      asm volatile("wgmma.mma_async.sync.aligned." shape ".f32." type "." type " " operands   \
                   ", 1, 1, 1" options ";"                                                    \
                   : __VA_ARGS__                                                              \
                   : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(descriptor));                \
    }                                                                                         \
  }
#define FASTSR_DEFINE_WGMMAS(Element, depth, type, options)                                        \
  FASTSR_DEFINE_WGMMA(Element, 2, "m64n16" depth, type, options,                                   \
                      "{%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9, %10, %11}, %12", FASTSR_SUMS(0), \
                      FASTSR_SUMS(1))                                                              \
  FASTSR_DEFINE_WGMMA(Element, 4, "m64n32" depth, type, options,                                   \
                      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, "   \
                      "{%16, %17, %18, %19}, %20",                                                 \
                      FASTSR_SUMS(0), FASTSR_SUMS(1), FASTSR_SUMS(2), FASTSR_SUMS(3))              \
  FASTSR_DEFINE_WGMMA(Element, 6, "m64n48" depth, type, options,                                   \
                      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "    \
                      "%16, %17, %18, %19, %20, %21, %22, %23}, {%24, %25, %26, %27}, %28",        \
                      FASTSR_SUMS(0), FASTSR_SUMS(1), FASTSR_SUMS(2), FASTSR_SUMS(3),              \
                      FASTSR_SUMS(4), FASTSR_SUMS(5))
FASTSR_DEFINE_WGMMAS(__half, "k16", "f16", ", 0")
FASTSR_DEFINE_WGMMAS(__nv_bfloat16, "k16", "bf16", ", 0")
FASTSR_DEFINE_WGMMAS(float, "k8", "tf32", "")
#undef FASTSR_DEFINE_WGMMAS
#undef FASTSR_DEFINE_WGMMA
#undef FASTSR_SUMS

// Runs `products`, which add to `sums`, and waits for them.
template <class Sums, class Function>
__device__ void in_warpgroup(Sums& sums, Function products) {
  // Keeps the compiler from moving other uses of the sums in among the products.
  const auto pin = [&] {
#pragma unroll
    for (int i = 0; i < sizeof sums / sizeof(float); ++i) {
      asm volatile("" : "+f"(reinterpret_cast<float*>(&sums)[i])::"memory");
    }
  };
  if constexpr (on_hopper()) {
    pin();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    products();
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin();
  }
}

// The bits of a float, rounded to the nearest TF32.
__device__ inline uint32_t round_to_tf32(uint32_t bits) {
  uint32_t rounded;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(__uint_as_float(bits)));
  return rounded;
}

// __expf and __fdividef would spend as long again on subnormal numbers.
__device__ inline float sigmoid(float x) {
  float power, inverse;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * -std::numbers::log2e_v<float>));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(1 + power));
  return inverse;
}

}  // namespace fastsr::cuda
