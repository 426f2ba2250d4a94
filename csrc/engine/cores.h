#pragma once

namespace fastsr {

// The cores that affinity and cgroup limits leave to this process.
int available_threads();

}  // namespace fastsr
