"""From the network's 16-bit RGB to the frames that the encoder takes."""

import re

import numpy as np
from av import VideoFrame

from fastsr.media.video.filters import DEEP_RGB, EXACT_SCALING, Chain, Filter, planes
from fastsr.media.video.frames import Look, Picture

LONGEST_SIDE = 16384


class Canvas:
    """A frame for the network to fill, again and again. It may be larger than the `pixels`."""

    def __init__(self, size: tuple[int, int], filled: tuple[int, int]) -> None:
        self.frame = VideoFrame(*size, DEEP_RGB)
        self._whole = _pixels_in_place(self.frame)
        self.pixels = self._whole[: filled[1], : filled[0]]

    def pad(self) -> None:
        """Repeat the last column and row over the rest."""
        height, width, _ = self.pixels.shape
        if self._whole.shape != self.pixels.shape:
            self._whole[:, width:] = self._whole[:, width - 1 : width]
            self._whole[height:] = self._whole[height - 1]


class Packer:
    """Makes canvases, and converts them for the encoder."""

    def __init__(
        self, enlarged: tuple[int, int], wanted: tuple[int, int], look: Look, pixel_format: str
    ) -> None:
        """`look` is the result's: its size is `wanted`, rounded up to whole chroma blocks."""
        for width, height in wanted, enlarged:
            if max(width, height) > LONGEST_SIDE:
                raise ValueError(
                    f"frames of {width}×{height} are past the limit, {LONGEST_SIDE} a side"
                )
        self.enlarged, self._look = enlarged, look
        stored, colour = (look.width, look.height), look.colour
        # Padding keeps the network's pixels as they are. Those that get resampled need none.
        self._canvas_size = stored if wanted == enlarged else enlarged
        tags = f"out_color_matrix={colour.matrix}:out_range={colour.range}:out_chroma_loc=left"
        kernel = "bilinear" if self._canvas_size == stored else "lanczos"
        filters = [
            # The network writes R, G, B; FFmpeg stores G, B, R. Left at its default, the fourth
            # number would have every frame converted to a format with a fourth plane.
            ("shuffleplanes", "1:2:0:0"),
            ("scale", f"{stored[0]}:{stored[1]}:{tags}:flags={kernel}+{EXACT_SCALING}"),
            *_rounding(pixel_format),
            ("format", pixel_format),
        ]
        if pixel_format == DEEP_RGB:  # or the encoder would hold on to the canvas itself
            filters.append(("copy", ""))
        self._chain = Chain(self.canvas().frame, filters)
        self._tick, self._last_pts = float(look.time_base), -(2**62)

    def canvas(self) -> Canvas:
        canvas = Canvas(self._canvas_size, self.enlarged)
        canvas.frame.time_base = self._look.time_base
        return canvas

    def pack(self, canvas: Canvas, picture: Picture) -> VideoFrame:
        """A frame of its own, with the pixels of `canvas` and the times of `picture`."""
        canvas.pad()
        frame = self._chain.convert(canvas.frame)
        # On a coarse clock, live frames can fall on one tick.
        frame.pts = self._last_pts = max(round(picture.time / self._tick), self._last_pts + 1)
        frame.duration = round(picture.duration / self._tick)
        frame.color_primaries = self._look.colour.primaries
        frame.color_trc = self._look.colour.transfer
        return frame


def _rounding(pixel_format: str) -> list[Filter]:
    """Dither speckles flat colours. swscale leaves it out only where depth alone changes."""
    match = re.fullmatch(r"yuvj?(420|422|444)p|nv12", pixel_format)
    if not match:
        return []
    planar = f"yuv{match[1] or 420}p"
    return [("format", f"{planar}16le"), ("scale", "sws_dither=none"), ("format", planar)]


def _pixels_in_place(frame: VideoFrame) -> np.ndarray:
    """One HWC view of the planes, which av_frame_get_buffer spaces evenly in one allocation."""
    first, second, third = (plane.buffer_ptr for plane in frame.planes)
    if third - second != second - first:
        raise ValueError("this FFmpeg lays frames out in a way that fastsr does not know")
    plane = planes(frame)[0]
    return np.lib.stride_tricks.as_strided(
        plane, (*plane.shape, 3), (*plane.strides, second - first)
    )
