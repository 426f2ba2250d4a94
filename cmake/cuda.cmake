# The module _fastsr_cuda. It stands apart from _fastsr and links the CUDA runtime statically, so
# it needs nothing but a driver, and that only once a card is asked for.
set(FASTSR_CUDA "$ENV{FASTSR_CUDA}" CACHE STRING
  "ON, OFF, EMULATED (for tests), or empty to build the kernels where nvcc is found")
set(FASTSR_CUDA_TARGETS 80 86 87 89 90 CACHE STRING "Compute capabilities to make machine code for")

file(GLOB cuda_kernels CONFIGURE_DEPENDS csrc/cuda/*.cu)
file(GLOB cuda_host_sources CONFIGURE_DEPENDS csrc/cuda/*.cpp)

if(FASTSR_CUDA STREQUAL "EMULATED")
  include(python_tests/cuda/emulation/emulation.cmake)
  return()
elseif(FASTSR_CUDA STREQUAL "" AND NOT CMAKE_CROSSCOMPILING)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    find_package(CUDAToolkit 12.5)
  endif()
  if(NOT CUDAToolkit_FOUND)
    message(STATUS "No working nvcc 12.5 or newer: building fastsr without CUDA")
    return()
  endif()
elseif(NOT FASTSR_CUDA)
  return()
endif()

enable_language(CUDA)
find_package(CUDAToolkit 12.5 REQUIRED)

# One PTX serves all the targets, which saves most of the build's time, and is kept for later cards.
list(TRANSFORM FASTSR_CUDA_TARGETS PREPEND "-gencode=arch=compute_80,code=sm_" OUTPUT_VARIABLE flags)
list(APPEND flags -gencode=arch=compute_80,code=compute_80 --expt-relaxed-constexpr)

pybind11_add_module(_fastsr_cuda NO_EXTRAS ${cuda_kernels} ${cuda_host_sources})
set_target_properties(_fastsr_cuda PROPERTIES
  CUDA_ARCHITECTURES OFF CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static)
target_compile_options(_fastsr_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
target_link_libraries(_fastsr_cuda PRIVATE fastsr_engine CUDA::cudart_static)
install(TARGETS _fastsr_cuda DESTINATION .)
