#include "engine/cores.h"

#include <sched.h>
#include <unistd.h>

#include <climits>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "engine/geometry.h"

namespace fastsr {
namespace {

// An absent file, "max" and -1 all mean no quota.
long quota_cores(std::istream& quota_text, std::istream& period_text) {
  long quota = 0, period = 0;
  quota_text >> quota, period_text >> period;
  return quota > 0 && period > 0 ? ceil_div(quota, period) : INT_MAX;
}

long cgroup_cores() {
  const std::string root = "/sys/fs/cgroup";
  std::ifstream quota(root + "/cpu/cpu.cfs_quota_us"), period(root + "/cpu/cpu.cfs_period_us");
  long cores = quota_cores(quota, period);
  // In version 2 the process's group is on the line "0::", and each of its ancestors limits it.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::string path = line.substr(3) + "/"; !path.empty();) {
      path.resize(path.rfind('/'));
      std::ifstream limit(root + path + "/cpu.max");
      cores = std::min(cores, quota_cores(limit, limit));
    }
  }
  return cores;
}

long affinity_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

// Linux rates each core out of 1024. Without ratings, they are all alike.
std::vector<float> rated_speeds() {
  std::vector<float> speeds;
  for (int rating;; speeds.push_back(rating / 1024.0f)) {
    const std::string core = "/sys/devices/system/cpu/cpu" + std::to_string(speeds.size());
    if (!(std::ifstream(core + "/cpu_capacity") >> rating)) return speeds;
  }
}

}  // namespace

float core_speed() {
#ifdef __linux__
  // Never destroyed: a worker may still ask while the process exits.
  static const auto& speeds = *new std::vector(rated_speeds());
  if (const size_t core = sched_getcpu(); core < speeds.size()) return speeds[core];
#endif
  return 1;
}

size_t private_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const long reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  if (reported > 0) return reported;
#endif
  return 512 << 10;  // A Cortex-A76's; ARM systems seldom report theirs.
}

int available_threads() {
  static const long quota = cgroup_cores();
  return std::min(quota, affinity_cores());
}

}  // namespace fastsr
