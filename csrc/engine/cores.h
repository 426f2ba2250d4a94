#pragma once

#include <cstddef>

namespace fastsr {

// The cores that affinity and cgroup limits leave to this process.
int available_threads();

// The second-level cache of one core.
size_t private_cache_bytes();

// The speed of the core that this thread is on at the moment, where the machine's fastest has 1.
float core_speed();

}  // namespace fastsr
