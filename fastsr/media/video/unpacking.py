"""From decoded frames to the upright, progressive 16-bit RGB that the network gets."""

import math
import struct
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from av import VideoFrame

from fastsr.media.video.colour import Colour, Mastering
from fastsr.media.video.filters import DEEP_RGB, EXACT_SCALING, Chain, Filter, planes
from fastsr.media.video.frames import Look, Notify, Picture

_UPSIDE_DOWN = [("vflip", ""), ("copy", "")]  # alone, vflip may only negate the stride
# By the signs of the display matrix's a, b, c and d.
_TURNS: dict[tuple[int, ...], list[Filter]] = {
    (1, 0, 0, 1): [],
    (-1, 0, 0, 1): [("hflip", "")],
    (1, 0, 0, -1): _UPSIDE_DOWN,
    (-1, 0, 0, -1): [("hflip", ""), *_UPSIDE_DOWN],
    (0, 1, -1, 0): [("transpose", "clock")],
    (0, -1, 1, 0): [("transpose", "cclock")],
    (0, 1, 1, 0): [("transpose", "cclock_flip")],
    (0, -1, -1, 0): [("transpose", "clock_flip")],
}
_LOST_SIDE_DATA = {
    "DOVI_METADATA": "Dolby Vision data is left out; the static HDR tags are kept",
    "DYNAMIC_HDR_PLUS": "HDR10+ data is left out; the static HDR tags are kept",
    "A53_CC": "closed captions inside the video stream are left out",
    "SPHERICAL": "the 360° projection tag is left out",
}


class Unpacker:
    """Turns decoded frames into pictures of one size."""

    def __init__(
        self,
        first: VideoFrame,
        aspect: Fraction,
        rate: Fraction,
        time_base: Fraction,
        every_field: bool,
        constant_rate: bool,
        notify: Notify,
    ) -> None:
        self._every_field, self._constant_rate, self._notify = every_field, constant_rate, notify
        self._size = first.width, first.height
        self._turn = _turn(first)
        width, height = self._size
        if any(name == "transpose" for name, _ in self._turn):
            width, height, aspect = height, width, 1 / aspect
        if first.interlaced_frame and every_field:
            rate *= 2
        depth = max(component.bits for component in first.format.components)
        colour, mastering = Colour.of(first), Mastering.of(first)
        self.look = Look(width, height, aspect, rate, time_base, depth, colour, mastering)
        self._interlaced = False
        self._kind: object = None
        self._chain: Chain | None = None
        if any(component.is_alpha for component in first.format.components):
            notify("transparency is left out")
        for kind, notice in _LOST_SIDE_DATA.items():
            if first.side_data.get(kind):
                notify(notice)

    def unpack(self, frame: VideoFrame) -> Iterator[Picture]:
        if frame.interlaced_frame and not self._interlaced:
            self._interlaced = True
            each = ", a frame from each field" if self._every_field else ""
            self._notify(f"the video is interlaced: deinterlacing it first{each}")
        size = frame.width, frame.height
        kind = size, frame.format.name, frame.colorspace, frame.color_range, self._interlaced
        if self._chain is None or kind != self._kind:
            if size != self._size:
                self._notify("the frame size changes: later frames are scaled to match the first")
            yield from self.flush()
            self._kind, self._chain = kind, Chain(frame, self._filters(Colour.of(frame)))
        if self._interlaced or self._constant_rate:
            yield from map(_picture, self._chain.run(frame))
        else:
            yield _picture(self._chain.convert(frame))

    def flush(self) -> Iterator[Picture]:
        if self._chain:
            yield from map(_picture, self._chain.run(None))

    def _filters(self, colour: Colour) -> Iterator[Filter]:
        if self._interlaced:
            yield "bwdif", f"mode=send_{'field' if self._every_field else 'frame'}:deint=interlaced"
        width, height = self._size
        tags = f"in_color_matrix={colour.matrix}:in_range={colour.range}"
        yield "scale", f"{width}:{height}:{tags}:flags=bicubic+{EXACT_SCALING}"
        yield "format", DEEP_RGB
        yield from self._turn
        if self._constant_rate:
            yield "fps", str(self.look.rate)


def _turn(frame: VideoFrame) -> list[Filter]:
    """The filters that set a frame upright. Not every container could pass its rotation on."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if not matrix:
        return []
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    signs = tuple(int(np.sign(round(entry / 65536, 2))) for entry in (a, b, c, d))
    # rotate cannot work on 16-bit RGB, and would hand on the format that it chose instead.
    return _TURNS.get(signs, [("rotate", str(math.atan2(b, a))), ("format", DEEP_RGB)])


def _picture(frame: VideoFrame) -> Picture:
    green, blue, red = planes(frame)
    pixels = np.array([red, green, blue]).transpose(1, 2, 0)
    tick = float(frame.time_base)
    return Picture(pixels, (frame.pts or 0) * tick, frame.duration * tick)
