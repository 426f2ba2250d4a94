# _fastsr_cuda from the same sources, on the emulation instead of a card. It is never installed.
find_package(CUDAToolkit REQUIRED)  # For its headers alone.

set(here ${CMAKE_CURRENT_LIST_DIR})
set(machine ${here}/instructions.cpp ${here}/threads.cpp)
pybind11_add_module(_fastsr_cuda NO_EXTRAS
  ${cuda_kernels} ${cuda_host_sources} ${machine} ${here}/runtime.cpp)
set_source_files_properties(${cuda_kernels} PROPERTIES LANGUAGE CXX)
# These two check their own accesses, and switch stacks in a way that hardening forbids.
set_source_files_properties(${machine} PROPERTIES COMPILE_OPTIONS
  "-O3;-march=native;-fno-sanitize=all;-fcf-protection=none")
# The bindings would take as long to build as all the rest.
set_source_files_properties(csrc/cuda/module.cpp PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=all")
target_include_directories(_fastsr_cuda BEFORE PRIVATE ${here})
target_include_directories(_fastsr_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_options(_fastsr_cuda PRIVATE
  -O1 -Wno-unknown-pragmas -fno-strict-aliasing -fno-sanitize-recover=all)
target_link_libraries(_fastsr_cuda PRIVATE fastsr_engine)
