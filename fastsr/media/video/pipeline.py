"""Keeps the cores busy: reading, the network and writing each have threads of their own.

The network works on several frames at once, in lanes. A team on one frame waits for its slowest
member after every layer, and so stalls whenever the encoder takes a core from it. Small frames
travel in batches, as waking a thread costs about as much as enlarging one.
"""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

from fastsr.media.video.frames import Step
from fastsr.media.video.handover import Handover
from fastsr.media.video.packing import Canvas, Packer
from fastsr.media.video.reader import Reader
from fastsr.media.video.writer import Writer
from fastsr.runtime.upscaler import Upscaler

Progress = Callable[[float, float], object]
_Batch = list[tuple[Step, Canvas]]

_MOST_LANES = 4  # the engine keeps as many workspaces
_MOST_PIXELS_IN_LANES = 2**25
_BATCH_PIXELS, _LARGEST_BATCH = 2**19, 32


class Pipeline:
    """Takes over `upscaler`, whose threads it divides among the lanes."""

    def __init__(self, reader: Reader, upscaler: Upscaler, packer: Packer, writer: Writer) -> None:
        self._reader, self._upscaler, self._packer, self._writer = reader, upscaler, packer, writer
        if reader.live:  # every thread goes to the newest frame, and none is taken early
            self._lanes, self._ahead, self._batch_size = 1, 0, 1
        else:
            pixels = math.prod(packer.enlarged)
            self._lanes = self._ahead = _lane_count(upscaler.threads, pixels)
            self._batch_size = min(max(_BATCH_PIXELS // pixels, 1), _LARGEST_BATCH)
        upscaler.threads //= self._lanes
        self._ended = threading.Event()

    def run(self, progress: Progress | None) -> int:
        """Return how many frames were dropped."""
        reader = self._reader
        handover = Handover(reader.steps(), self._batch_size, reader.live)
        with ThreadPoolExecutor(self._lanes) as lanes, ThreadPoolExecutor(1) as writing:
            written = writing.submit(lambda: None)
            try:
                for batch in self._enlarged(handover, lanes):
                    written.result()
                    written = writing.submit(self._write, batch)
                    for step, _ in batch:
                        if step.picture and progress:
                            progress(step.picture.time + step.picture.duration, reader.length)
            except KeyboardInterrupt:
                if not reader.live:  # for live video, this is the usual end
                    raise
            finally:
                self._ended.set()
                handover.close()
                wait([handover.reading], timeout=0.5)
            written.result()
        self._writer.finish()
        return handover.dropped

    def _enlarged(
        self, batches: Iterable[list[Step]], lanes: ThreadPoolExecutor
    ) -> Iterator[_Batch]:
        """In order. A batch's canvases are filled again once the batch after it has been taken."""
        count = (self._ahead + 2) * self._batch_size
        canvases = itertools.cycle(self._packer.canvas() for _ in range(count))
        begun: deque[Future[_Batch]] = deque()
        for steps in batches:
            begun.append(lanes.submit(self._enlarge, [(step, next(canvases)) for step in steps]))
            if len(begun) > self._ahead:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()

    def _enlarge(self, batch: _Batch) -> _Batch:
        for step, canvas in batch:
            self._stop_if_ended()
            if step.picture:
                self._upscaler(step.picture.pixels, canvas.pixels, self._stop_if_ended)
        return batch

    def _stop_if_ended(self, share: float = 0) -> None:
        """Ctrl-C reaches only the main thread."""
        if self._ended.is_set():
            raise CancelledError

    def _write(self, batch: _Batch) -> None:
        for step, canvas in batch:
            frame = self._packer.pack(canvas, step.picture) if step.picture else None
            self._writer.write(step.packets, frame)


def _lane_count(threads: int, pixels: int) -> int:
    """As many as memory allows and as get equal shares of the threads."""
    most = min(max(_MOST_PIXELS_IN_LANES // pixels, 1), _MOST_LANES)
    return max(count for count in range(1, most + 1) if threads % count == 0)
