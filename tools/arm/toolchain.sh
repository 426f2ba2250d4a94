# Sourced by the ARM scripts. Installs what they ask for from conda-forge into FASTSR_ARM_TOOLS, once.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export FASTSR_ARM_TOOLS=${FASTSR_ARM_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/fastsr-arm}
TOOLS=$FASTSR_ARM_TOOLS
EMULATED=$(<"$ROOT/.python-version") # the version of Python that runs under QEMU

# provide NAME MICROMAMBA-ARGUMENT...
provide() {
  local folder=$TOOLS/$1
  shift
  [[ -f $folder/.holds && $(<"$folder/.holds") == "$*" ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed: https://mamba.readthedocs.io" >&2
    exit 1
  fi
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
  echo "$*" >"$folder/.holds"
}

provide_arm_python() { provide "aarch64-$1" --platform linux-aarch64 "python=$1" libstdcxx; }

# The old C library is what makes the wheels manylinux_2_28.
provide_compiler() {
  provide cross gxx_impl_linux-aarch64=14 sysroot_linux-aarch64=2.28 auditwheel patchelf wheel
  export CROSS_COMPILE=$TOOLS/cross/bin/aarch64-conda-linux-gnu-
}
