"""FFmpeg's filters, and the 16-bit RGB that passes between them and the network."""

from collections.abc import Iterable, Iterator

import numpy as np
from av import VideoFrame
from av.filter import Graph

from fastsr.media.video.timeline import fraction

Filter = tuple[str, str]

# Through 8-bit RGB a flat colour moves by almost 3 levels; through this, by none.
DEEP_RGB = "gbrp16le"
EXACT_SCALING = "accurate_rnd+full_chroma_int+full_chroma_inp"


class Chain:
    """Filters, one after another."""

    def __init__(self, like: VideoFrame, filters: Iterable[Filter]) -> None:
        self._graph = graph = Graph()
        graph.threads = 1 if like.width * like.height < 2**20 else 0  # as many as there are cores
        self._source = graph.add(
            "buffer",
            video_size=f"{like.width}x{like.height}",
            pix_fmt=like.format.name,
            time_base=str(fraction(like.time_base)),
            colorspace=str(like.colorspace),
            range=str(like.color_range),
        )
        between = (graph.add(name, arguments) for name, arguments in filters)
        graph.link_nodes(self._source, *between, graph.add("buffersink")).configure()

    def convert(self, frame: VideoFrame) -> VideoFrame:
        """For filters that give one frame for each. It spares the exception that ends `run`."""
        self._source.push(frame)
        return self._graph.vpull()

    def run(self, frame: VideoFrame | None) -> Iterator[VideoFrame]:
        """None ends the stream."""
        self._source.push(frame)
        while True:
            try:
                yield self._graph.vpull()
            except BlockingIOError, EOFError:
                return


def planes(frame: VideoFrame) -> list[np.ndarray]:
    """Views of a frame in `DEEP_RGB`."""
    shape = frame.height, frame.width
    return [
        np.ndarray(shape, "<u2", memoryview(plane), 0, (plane.line_size, 2))
        for plane in frame.planes
    ]
