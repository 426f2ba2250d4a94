"""Between FFmpeg's frames and the upright, progressive 16-bit RGB that the network gets."""

import itertools
import math
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av import VideoFrame
from av.filter import Graph

from fastsr.media.video.colour import Colour, Mastering

Notify = Callable[[str], object]
Filter = tuple[str, str]

LONGEST_SIDE = 16384

# Through 8-bit RGB a flat colour moves by almost 3 levels; through this, by none.
_RGB = "gbrp16le"
_EXACT = "accurate_rnd+full_chroma_int+full_chroma_inp"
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


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray
    time: float
    duration: float
    """Both in seconds."""


@dataclass(frozen=True)
class Look:
    """How a video's pictures are to be shown. Its first frame decides."""

    width: int
    height: int
    aspect: Fraction
    """Of one pixel."""
    rate: Fraction
    time_base: Fraction
    depth: int
    colour: Colour
    mastering: Mastering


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
        yield from map(_picture, self._chain.run(frame))

    def flush(self) -> Iterator[Picture]:
        if self._chain:
            yield from map(_picture, self._chain.run(None))

    def _filters(self, colour: Colour) -> Iterator[Filter]:
        if self._interlaced:
            yield "bwdif", f"mode=send_{'field' if self._every_field else 'frame'}:deint=interlaced"
        width, height = self._size
        tags = f"in_color_matrix={colour.matrix}:in_range={colour.range}"
        yield "scale", f"{width}:{height}:{tags}:flags=bicubic+{_EXACT}"
        yield "format", _RGB
        yield from self._turn
        if self._constant_rate:
            yield "fps", str(self.look.rate)


class Packer:
    """Lends the network RGB frames to fill, and converts them for the encoder."""

    def __init__(
        self, enlarged: tuple[int, int], wanted: tuple[int, int], look: Look, pixel_format: str
    ) -> None:
        """`look` is the result's: its size is `wanted`, rounded up to whole chroma blocks."""
        for width, height in wanted, enlarged:
            if max(width, height) > LONGEST_SIDE:
                raise ValueError(
                    f"frames of {width}×{height} are past the limit, {LONGEST_SIDE} a side"
                )
        self._enlarged = enlarged
        stored, colour = (look.width, look.height), look.colour
        # Padding keeps the network's pixels as they are. Those that get resampled need none.
        canvas = stored if wanted == enlarged else enlarged
        frames = [VideoFrame(*canvas, _RGB) for _ in range(2)]
        for frame in frames:
            frame.time_base = look.time_base
        self._frames = itertools.cycle(frames)
        tags = f"out_color_matrix={colour.matrix}:out_range={colour.range}:out_chroma_loc=left"
        kernel = "bilinear" if canvas == stored else "lanczos"
        filters = [
            ("shuffleplanes", "1:2:0"),  # the network writes R, G, B; FFmpeg stores G, B, R
            ("scale", f"{stored[0]}:{stored[1]}:{tags}:flags={kernel}+{_EXACT}"),
            *_rounding(pixel_format),
            ("format", pixel_format),
        ]
        self._chain = Chain(frames[0], filters)
        self._colour, self._tick = colour, float(look.time_base)
        self._last_pts = -(2**62)

    def fill(
        self, picture: Picture, enlarge: Callable[[np.ndarray, np.ndarray], object]
    ) -> VideoFrame:
        """The frame is lent: the next call but one fills it again."""
        frame = next(self._frames)
        frame.make_writable()
        # On a coarse clock, live frames can fall on one tick.
        frame.pts = self._last_pts = max(round(picture.time / self._tick), self._last_pts + 1)
        frame.duration = round(picture.duration / self._tick)
        pixels = _pixels_in_place(frame)
        width, height = self._enlarged
        enlarge(picture.pixels, pixels[:height, :width])
        pixels[:, width:] = pixels[:, width - 1 : width]
        pixels[height:] = pixels[height - 1]
        return frame

    def convert(self, frame: VideoFrame) -> VideoFrame:
        converted = next(self._chain.run(frame))
        converted.color_primaries = self._colour.primaries
        converted.color_trc = self._colour.transfer
        return converted


class Chain:
    """FFmpeg's filters, one after another."""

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
        self._sink = graph.add("buffersink")
        between = (graph.add(name, arguments) for name, arguments in filters)
        graph.link_nodes(self._source, *between, self._sink).configure()

    def run(self, frame: VideoFrame | None) -> Iterator[VideoFrame]:
        """None ends the stream."""
        self._source.push(frame)
        while True:
            try:
                yield self._graph.vpull()
            except (BlockingIOError, EOFError):
                return


def fraction(rational: "av.AVRational | Fraction") -> Fraction:
    return Fraction(rational.numerator, rational.denominator)


def _turn(frame: VideoFrame) -> list[Filter]:
    """The filters that set a frame upright. Not every container could pass its rotation on."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if not matrix:
        return []
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    signs = tuple(int(np.sign(round(entry / 65536, 2))) for entry in (a, b, c, d))
    # rotate cannot work on 16-bit RGB, and would hand on the format that it chose instead.
    return _TURNS.get(signs, [("rotate", str(math.atan2(b, a))), ("format", _RGB)])


def _rounding(pixel_format: str) -> list[Filter]:
    """Dither speckles flat colours. swscale leaves it out only where depth alone changes."""
    match = re.fullmatch(r"yuvj?(420|422|444)p|nv12", pixel_format)
    if not match:
        return []
    planar = f"yuv{match[1] or 420}p"
    return [("format", f"{planar}16le"), ("scale", "sws_dither=none"), ("format", planar)]


def _planes(frame: VideoFrame) -> list[np.ndarray]:
    planes = (np.frombuffer(memoryview(plane), "<u2") for plane in frame.planes)
    return [plane.reshape(frame.height, -1)[:, : frame.width] for plane in planes]


def _picture(frame: VideoFrame) -> Picture:
    green, blue, red = _planes(frame)
    pixels = np.stack([red, green, blue]).transpose(1, 2, 0)
    return Picture(pixels, frame.time or 0, frame.duration * float(frame.time_base))


def _pixels_in_place(frame: VideoFrame) -> np.ndarray:
    """One HWC view of the planes, which av_frame_get_buffer spaces evenly in one allocation."""
    first, second, third = (plane.buffer_ptr for plane in frame.planes)
    if third - second != second - first:
        raise ValueError("this FFmpeg lays frames out in a way that fastsr does not know")
    plane = _planes(frame)[0]
    return np.lib.stride_tricks.as_strided(
        plane, (*plane.shape, 3), (*plane.strides, second - first)
    )
