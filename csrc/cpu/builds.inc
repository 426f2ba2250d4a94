// The builds of the kernels, from plainest to best, each with the test that a CPU can run it.
FASTSR_BUILD(portable, true)
#if defined(__x86_64__)
#define FASTSR_HAS __builtin_cpu_supports
FASTSR_BUILD(avx2, FASTSR_HAS("avx2") && FASTSR_HAS("fma"))
FASTSR_BUILD(avx2vnni, FASTSR_HAS("avx2") && FASTSR_HAS("fma") && has_avx_vnni())
FASTSR_BUILD(avx512bw, FASTSR_HAS("avx512bw") && FASTSR_HAS("avx512dq") && FASTSR_HAS("avx512vl"))
FASTSR_BUILD(avx512, FASTSR_HAS("avx512bw") && FASTSR_HAS("avx512dq") && FASTSR_HAS("avx512vl") &&
                         FASTSR_HAS("avx512vnni"))
#elif defined(__aarch64__)
FASTSR_BUILD(neon, true)
#endif
