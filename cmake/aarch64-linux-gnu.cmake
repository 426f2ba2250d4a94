# Cross-compiles for 64-bit ARM Linux: RK3588, Snapdragon, Raspberry Pi. It names no CPU, because
# the kernels are chosen at run time.
#
# The environment's CROSS_COMPILE is the tools' prefix; the default is Debian's.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

if(DEFINED ENV{CROSS_COMPILE})
  set(CMAKE_CXX_COMPILER $ENV{CROSS_COMPILE}g++)
else()
  set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
endif()

# A board's C++ library may be much older than the compiler's.
set(CMAKE_MODULE_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL")
