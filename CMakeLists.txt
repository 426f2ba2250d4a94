cmake_minimum_required(VERSION 3.26) # Earlier ones cannot ask nvcc for C++20.
project(fastsr LANGUAGES CXX)

set(FASTSR_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The kernels are unrolled and vectorised by hand; -O3 only slows the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_package(Threads REQUIRED)
find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

add_library(fastsr_options INTERFACE)
target_include_directories(fastsr_options INTERFACE csrc)
target_compile_options(fastsr_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-psabi>")
if(FASTSR_SANITIZE)
  target_compile_options(fastsr_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${FASTSR_SANITIZE};-g1>")
  target_link_options(fastsr_options INTERFACE -fsanitize=${FASTSR_SANITIZE})
endif()

file(GLOB engine_sources CONFIGURE_DEPENDS csrc/engine/*.cpp)
add_library(fastsr_engine STATIC ${engine_sources})
target_link_libraries(fastsr_engine PUBLIC fastsr_options Threads::Threads)

file(GLOB cpu_sources CONFIGURE_DEPENDS csrc/cpu/*.cpp)
list(FILTER cpu_sources EXCLUDE REGEX "kernels\\.cpp$")
add_library(fastsr_cpu STATIC ${cpu_sources})
target_link_libraries(fastsr_cpu PUBLIC fastsr_engine)
include(cmake/isas.cmake)

pybind11_add_module(_fastsr NO_EXTRAS csrc/bindings/module.cpp)
target_link_libraries(_fastsr PRIVATE fastsr_cpu)
install(TARGETS _fastsr DESTINATION .)

include(cmake/cuda.cmake OPTIONAL)
