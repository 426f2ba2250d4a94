"""Reading on a thread of its own. A pipe or a server can block it where Ctrl-C does not reach."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from fastsr.media.video.frames import Step
from fastsr.media.waiting import SIGNAL_SECONDS

_MOST_WAITING_PACKETS = 4096


def in_background[T](work: Callable[[], T]) -> Future[T]:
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
    """Holds up to `room` steps, and hands over all that wait.

    When live, it holds one: a newer picture replaces the one that waits, and sound is kept.
    """

    def __init__(self, steps: Iterator[Step], room: int, live: bool) -> None:
        self.dropped = 0
        self._room, self._live = room, live
        self._waiting: list[Step] = []
        self._closed = False
        self._changed = threading.Condition()
        self.reading = in_background(lambda: self._fill(steps))

    def __iter__(self) -> Iterator[list[Step]]:
        while True:
            with self._changed:
                while not (self._waiting or self._closed):
                    self._changed.wait(SIGNAL_SECONDS)
                steps, self._waiting = self._waiting, []
                self._changed.notify()
            if not steps:
                return self.reading.result()
            yield steps

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _has_room(self) -> bool:
        if self._live and self._waiting:
            return len(self._waiting[0].packets) < _MOST_WAITING_PACKETS
        return len(self._waiting) < self._room

    def _fill(self, steps: Iterator[Step]) -> None:
        try:
            for step in steps:
                with self._changed:
                    self._changed.wait_for(lambda: self._closed or self._has_room())
                    if self._closed:
                        return
                    if self._live and self._waiting:
                        stale = self._waiting.pop()
                        self.dropped += bool(stale.picture and step.picture)
                        step = Step(stale.packets + step.packets, step.picture or stale.picture)
                    self._waiting.append(step)
                    self._changed.notify()
        finally:
            self.close()
