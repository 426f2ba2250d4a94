# One build of the CPU kernels for each instruction set, as listed in csrc/cpu/builds.inc.
#
# Keep them from plainest to best. Where builds share an inline function of the standard library,
# the linker keeps the first copy, which every later build's CPU can run too.

function(fastsr_add_isa name header)
  add_library(fastsr_${name} OBJECT csrc/cpu/kernels.cpp)
  target_link_libraries(fastsr_${name} PRIVATE fastsr_options)
  target_compile_definitions(fastsr_${name} PRIVATE
    FASTSR_ISA=${name} FASTSR_SIMD_HEADER="cpu/simd/${header}.h")
  target_compile_options(fastsr_${name} PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
  target_sources(fastsr_cpu PRIVATE $<TARGET_OBJECTS:fastsr_${name}>)
endfunction()

fastsr_add_isa(portable portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mtune=haswell)
  set(avx512 -mfma -mavx512bw -mavx512dq -mavx512vl -mtune=skylake-avx512 -mprefer-vector-width=512)
  fastsr_add_isa(avx2 avx2 ${avx2})
  fastsr_add_isa(avx2vnni avx2 ${avx2} -mavxvnni)
  fastsr_add_isa(avx512bw avx512 ${avx512})
  fastsr_add_isa(avx512 avx512 ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's early scheduling and strength reduction each spill the registers of an unrolled tile.
  # The last two flags keep jumps and copies out of one.
  set(neon "$<$<CXX_COMPILER_ID:GNU>:-mtune=cortex-a76.cortex-a55;-fno-schedule-insns;-fno-tree-slsr;-fno-crossjumping;-frename-registers>")
  fastsr_add_isa(neon neon "${neon}")
  fastsr_add_isa(neon_half neon "${neon}" -march=armv8.2-a+fp16 -DFASTSR_HALF)
endif()
