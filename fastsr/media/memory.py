"""How much more memory this process may take."""

import resource
from contextlib import suppress
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_memory() -> int:
    import psutil  # a tenth of the start-up, which one small picture does without

    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available]
    if (address_limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        room.append(address_limit - used.vms)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or "max"
            room.append(int(Path(path).read_text()) - used.rss)
    return max(min(room), 0)
