import statistics
import time

THREADS = 2


def samples(call, seconds):
    """The times of as many calls as fit in `seconds`, and of at least one."""
    times = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def median_seconds(call, rounds=3):
    call()
    return statistics.median(samples(call, 0)[0] for _ in range(rounds))


def wait_until_idle():
    """Thread pools spin for a while after their work, which would slow whoever is timed next."""
    pause = 0.005
    for _ in range(1000):
        used = time.process_time()
        time.sleep(pause)
        if time.process_time() - used < pause / 10:
            return
    raise RuntimeError("its threads keep spinning")
