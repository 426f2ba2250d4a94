"""Reading on a thread of its own. A pipe or a server can block it where Ctrl-C does not reach."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from fastsr.media.video.reader import Step

T = TypeVar("T")

_MOST_WAITING_PACKETS = 4096


def in_background(work: Callable[[], T]) -> "Future[T]":
    """Unlike an executor's, this thread does not keep the process alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Handover:
    """Holds one step. When live, a newer picture replaces the one that waits; sound is kept."""

    def __init__(self, steps: Iterator[Step], live: bool) -> None:
        self.dropped = 0
        self._live = live
        self._waiting: Step | None = None
        self._closed = False
        self._changed = threading.Condition()
        self.reading = in_background(lambda: self._fill(steps))

    def __iter__(self) -> Iterator[Step]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                step, self._waiting = self._waiting, None
                self._changed.notify()
            if step is None:
                return self.reading.result()
            yield step

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _has_room(self) -> bool:
        waiting = self._waiting
        return waiting is None or (self._live and len(waiting.packets) < _MOST_WAITING_PACKETS)

    def _fill(self, steps: Iterator[Step]) -> None:
        try:
            for step in steps:
                with self._changed:
                    self._changed.wait_for(lambda: self._closed or self._has_room())
                    if self._closed:
                        return
                    if stale := self._waiting:
                        self.dropped += bool(stale.picture and step.picture)
                        step = Step(stale.packets + step.packets, step.picture or stale.picture)
                    self._waiting = step
                    self._changed.notify()
        finally:
            self.close()
