#include "cpu/dispatch.h"

#if defined(__aarch64__) && defined(__linux__)
#define FASTSR_HAS_NEON_HALF
#include <sys/auxv.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

#include <cstdlib>
#include <string>

#include "engine/errors.h"

namespace fastsr::cpu {

// One build of kernels.cpp for each, from cmake/isas.cmake.
#define FASTSR_BUILD(name, supported) \
  namespace name {                    \
  extern const Isa kIsa;              \
  }
#include "cpu/builds.inc"
#undef FASTSR_BUILD

namespace {

struct Build {
  const char* name;
  const Isa* isa;
  bool supported;
};

#ifdef __x86_64__
// Clang 18's __builtin_cpu_supports has no name for it.
bool has_avx_vnni() {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax & bit_AVXVNNI;
}
#endif

std::vector<Build> builds() {
  return {
#define FASTSR_BUILD(name, supported) {#name, &name::kIsa, static_cast<bool>(supported)},
#include "cpu/builds.inc"
#undef FASTSR_BUILD
  };
}

Build choose() {
  const char* variable = std::getenv("FASTSR_ISA");
  const std::string cap = variable ? variable : "";
  std::string names;
  Build best = builds()[0];
  for (const Build& build : builds()) {
    if (build.supported) best = build;
    if (build.name == cap) return best;
    names += std::string(" ") + build.name;
  }
  require(cap.empty(), "FASTSR_ISA is '", cap, "', but this build has only:", names);
  return best;
}

const Build& chosen() {
  static const Build build = choose();
  return build;
}

}  // namespace

const Isa& isa() { return *chosen().isa; }
const char* isa_name() { return chosen().name; }

std::vector<std::string> supported_isas() {
  std::vector<std::string> names;
  for (const Build& build : builds()) {
    if (build.supported) names.push_back(build.name);
  }
  return names;
}

#ifdef FASTSR_HAS_NEON_HALF
namespace neon_half {
extern const Isa kIsa;
}

const Isa* half_isa() {
  const bool usable = &isa() == &neon::kIsa && getauxval(AT_HWCAP) & HWCAP_ASIMDHP;
  return usable ? &neon_half::kIsa : nullptr;
}
#else
const Isa* half_isa() { return nullptr; }
#endif

}  // namespace fastsr::cpu
