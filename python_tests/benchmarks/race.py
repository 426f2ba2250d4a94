"""Time several ways of computing one result, taking turns.

Each library has a process of its own, so that they share no thread pool, allocator or OpenMP
runtime, and so that the environment can hold one to an instruction set before it loads.
"""

import contextlib
import ctypes
import multiprocessing
import os
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from unittest import mock

import numpy as np

from fastsr.export.trial import agreement
from python_tests.benchmarks.timing import samples, wait_until_idle

ROUNDS = 12
SURE_ROUNDS = 2  # so that one slow spell of the machine puts no peer out
TURN_SECONDS = 0.03
ENOUGH_SECONDS = 1.5  # a contender timed this long, in three calls or more, takes no more turns
OUT_OF_REACH = 1.4  # times the best of its kind; such a peer takes no more turns either

# glibc hands large blocks back and faults them in again, by the luck of the heap's layout. That
# would be most of torch's time, so every library gets an allocator that keeps its memory.
KEEP_MEMORY = {"GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0xffffffffff"}
AVX2 = {
    "FASTSR_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@dataclass(frozen=True)
class Contender:
    """Contenders with one name are the settings of one peer, and the best of them counts."""

    name: str
    library: str
    prepare: Callable
    """In the library's process: from a job to the call to time, which returns the result."""
    sixteen_bit: bool = False

    @property
    def is_ours(self):
        return self.library == "fastsr"

    @property
    def least_agreement(self):
        """In dB, with the first contender's result."""
        if not self.sixteen_bit:
            return 65
        return 50 if self.is_ours else 30


class Track:
    """The processes, which last from race to race."""

    def __init__(self):
        self._processes = {}

    def close(self):
        for process in self._processes.values():
            process.shutdown(wait=False)

    def race(self, job, contenders, avx2=False, turn=TURN_SECONDS):
        """Each contender's median seconds, or why it has none. The first is the reference."""
        times, absent, expected = {}, {}, None

        def ask(contender, function, *arguments):
            try:
                return self.ask((contender.library, avx2), function, *arguments)
            except BrokenProcessPool:
                for lost in [c for c in times if c.library == contender.library]:
                    del times[lost]
                    absent[lost] = "its process was killed, perhaps for want of memory"
                raise

        for lane, contender in enumerate(contenders):
            try:
                result = ask(contender, _prepare, lane, contender.prepare, job)
                expected = result if lane == 0 else expected
                if (decibels := agreement(result, expected)) < contender.least_agreement:
                    raise WrongResult(f"agrees with fastsr to only {decibels:.0f} dB")
                times[contender] = []
            except Exception as error:
                if contender.is_ours:
                    raise
                absent[contender] = _reason(error)
        disputed = any(reason.startswith("WrongResult") for reason in absent.values())
        assert not disputed or not all(c.is_ours for c in times), absent

        for number in range(ROUNDS):
            for contender in [c for c in times if number < SURE_ROUNDS or _needs_a_turn(c, times)]:
                lane = contenders.index(contender)
                try:
                    if contender in times:
                        times[contender] += ask(contender, _take_turn, lane, turn)
                except BrokenProcessPool:
                    if contender.is_ours:
                        raise
        for key in list(self._processes):
            with contextlib.suppress(BrokenProcessPool):
                self.ask(key, _release)
        return absent | {contender: statistics.median(t) for contender, t in times.items()}

    def ask(self, key, function, *arguments):
        """Run `function` in the process for `key`: a library, and whether it is held to AVX2."""
        if key not in self._processes:
            self._processes[key] = new_process(KEEP_MEMORY | (AVX2 if key[1] else {}))
        try:
            return self._processes[key].submit(function, *arguments).result()
        except BrokenProcessPool:
            del self._processes[key]
            raise


class WrongResult(Exception):
    pass


def new_process(environment=()):
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with mock.patch.dict(os.environ, environment):
        process.submit(int).result()  # it starts with its first task
    return process


def best_by_name(results):
    """Each name's best time, or else the reason that it has none."""
    worst_first = sorted(results.items(), key=lambda r: -np.inf if isinstance(r[1], str) else -r[1])
    return {contender.name: result for contender, result in worst_first}


def _needs_a_turn(contender, times):
    own = times[contender]
    if len(own) > 2 and sum(own) > ENOUGH_SECONDS:
        return False
    rivals = [c for c in times if not c.is_ours and c.sixteen_bit <= contender.sixteen_bit]
    return contender.is_ours or min(own) < OUT_OF_REACH * min(min(times[c]) for c in rivals)


def _reason(error):
    if isinstance(error, ModuleNotFoundError):
        return f"{error.name} is not installed"
    return f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"


# The rest runs in the libraries' processes.

_calls = {}


def _prepare(lane, prepare, job):
    """Warm up, and return an even sample of the result, with bytes scaled to [0, 1]."""
    try:
        _calls[lane] = prepare(job)
        result = _calls[lane]()
    finally:
        wait_until_idle()
    if not isinstance(result, np.ndarray):
        result = result.detach().float().numpy()
    # Aligned results fragment the heap, which would otherwise grow during the first timed calls.
    np.ones(min(5 * result.nbytes, 1 << 30), np.uint8)
    positions = np.linspace(0, result.size - 1, min(result.size, 100_003)).astype(np.intp)
    return result.flat[positions] / (255 if result.dtype == np.uint8 else 1)


def _take_turn(lane, seconds):
    times = samples(_calls[lane], seconds)
    wait_until_idle()
    return times[1:] or times  # the first call wakes the threads and fills the caches


def _release():
    _calls.clear()
    # Or the heaps that every library keeps would add up to more than the machine has.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
