"""For the moments when torch's settings for the whole process are changed."""

import os
import threading


def lock_across_forks() -> threading.Lock:
    """A fork waits for it, so that no child begins with it held by a thread that it lacks."""
    lock = threading.Lock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock
