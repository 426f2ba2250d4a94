"""Runs many jobs, reading the next picture and writing the last ones while the network works."""

import errno
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import pairwise

from fastsr.media.jobs import FAILURES, Job
from fastsr.media.memory import free_memory
from fastsr.media.reading import Picture
from fastsr.media.waiting import result_of
from fastsr.runtime.staging import Drafts

Outcome = tuple[Job, str | None]

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
# A fast network outruns one encoder, which has a single thread for most formats.
_THREADS_PER_WRITER = 3


class DiskFull(OSError):
    """Every later picture would fail in the same way."""


def run_jobs(jobs: Sequence[Job], progress: Callable[[Job, float], object]) -> Generator[Outcome]:
    """Yield each job when it has ended, with the cause if it failed."""
    if not jobs:
        return
    writers = 1 + jobs[0].upscaler.threads // _THREADS_PER_WRITER
    spare_memory = free_memory() // 2 if len(jobs) > 1 else 0
    pool, drafts = ThreadPoolExecutor(1 + writers), Drafts()
    writing: deque[tuple[Job, Future[None]]] = deque()

    def start_writing(job: Job, reading: Future[Picture]) -> Future[None]:
        enlarged = job.enlarge(result_of(reading), partial(progress, job))
        return pool.submit(job.write, enlarged, drafts)

    def finish_oldest() -> Outcome:
        job, future = writing[0]
        failure = _failure(job, future)
        writing.popleft()
        return job, failure

    try:
        for job, reading in _read_ahead(jobs, pool):
            while writing and (
                writing[0][1].done()
                or len(writing) > writers
                or job.memory + sum(other.memory for other, _ in writing) > spare_memory
            ):
                yield finish_oldest()
            try:
                writing.append((job, start_writing(job, reading)))
            except FAILURES as error:
                yield job, _cause(error)
        while writing:
            yield finish_oldest()
    finally:
        # An encoder cannot be interrupted, so leave it nothing to finish rather than wait.
        pool.shutdown(wait=False, cancel_futures=True)
        drafts.withdraw()


def _read_ahead(
    jobs: Sequence[Job], pool: ThreadPoolExecutor
) -> Iterator[tuple[Job, Future[Picture]]]:
    reading = pool.submit(jobs[0].read)
    for job, following in pairwise(jobs):
        current, reading = reading, pool.submit(following.read)
        yield job, current
    yield jobs[-1], reading


def _failure(job: Job, writing: Future[None]) -> str | None:
    try:
        result_of(writing)
    except FAILURES as error:
        if isinstance(error, OSError) and error.errno in _DISK_FULL:
            raise DiskFull(f"the disk is full, at {job.target} ({error.strerror})") from None
        return _cause(error)
    return None


def _cause(error: Exception) -> str:
    """Text, as the error itself would keep a picture alive through its traceback."""
    return str(error) or type(error).__name__
