"""What a video's numbers mean, in FFmpeg's codes."""

import struct
from dataclasses import dataclass, replace

from av import VideoFrame

BT709, UNSPECIFIED, BT601_625, BT601_525, BT2020 = 1, 2, 5, 6, 9
"""Codes for matrices and for primaries."""
RGB = 0
LIMITED, FULL = 1, 2

_UNTAGGED = (0, UNSPECIFIED, 3)  # 0 and 3 are reserved; as a matrix, 0 is RGB
_UNCONVERTIBLE = {  # by swscale
    8: "YCgCo",
    10: "constant-luminance BT.2020",
    11: "SMPTE ST 2085",
    12: "chromaticity-derived YCbCr",
    13: "chromaticity-derived YCbCr",
    14: "ICtCp",
    15: "IPT-C2",
    16: "YCgCo-R",
    17: "YCgCo-R",
}
_PRIMARIES_BY_HEIGHT = {576: BT601_625, 480: BT601_525, 486: BT601_525}


@dataclass(frozen=True)
class Colour:
    matrix: int
    range: int
    primaries: int
    transfer: int

    @classmethod
    def of(cls, frame: VideoFrame) -> Colour:
        """The frame's tags, completed with what players assume where one is missing."""
        is_rgb = frame.format.is_rgb or frame.format.has_palette
        matrix = frame.colorspace
        if is_rgb or matrix in _UNTAGGED:
            matrix = BT709 if is_rgb else guessed_matrix(frame.width, frame.height)
        if name := _UNCONVERTIBLE.get(matrix):
            raise ValueError(
                f"video with {name} colours is not supported; convert it to BT.709 or BT.2020"
            )
        primaries = frame.color_primaries
        if primaries in _UNTAGGED:
            by_height = _PRIMARIES_BY_HEIGHT.get(frame.height, BT709)
            primaries = matrix if matrix in (BT709, BT2020) else by_height
        is_full = frame.color_range == FULL or frame.format.name.startswith("yuvj")
        transfer = BT709 if frame.color_trc in _UNTAGGED else frame.color_trc
        return cls(matrix, FULL if is_full and not is_rgb else LIMITED, primaries, transfer)

    def as_guessed(self, width: int, height: int) -> Colour:
        """What to convert to where no tag will reach the player."""
        matrix = BT2020 if self.matrix == BT2020 else guessed_matrix(width, height)
        return replace(self, matrix=matrix, range=LIMITED)


def guessed_matrix(width: int, height: int) -> int:
    return BT709 if width >= 1280 or height > 576 else BT601_525


@dataclass(frozen=True)
class Mastering:
    """HDR's static metadata."""

    display: tuple[float, ...] | None
    """x and y of red, green, blue and white; then the least and the greatest luminance."""
    light: tuple[int, int] | None
    """The brightest pixel and the brightest frame."""

    @classmethod
    def of(cls, frame: VideoFrame) -> Mastering:
        display = light = None
        if data := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
            *rationals, has_primaries, has_luminance = struct.unpack_from("22i", bytes(data))
            if has_primaries and has_luminance:
                pairs = zip(rationals[::2], rationals[1::2], strict=True)
                display = tuple(numerator / denominator for numerator, denominator in pairs)
        if data := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
            light = struct.unpack_from("2I", bytes(data))
        return cls(display, light)

    def parameters(self, display_key: str, light_key: str, integers: bool) -> list[str]:
        """As x264, x265 and SVT-AV1 take it. H.26x counts in steps of 0.00002 and 0.0001."""
        parameters = []
        if self.display:
            units = [50000] * 8 + [10000] * 2
            values = [
                round(value * unit) if integers else f"{value:f}"
                for value, unit in zip(self.display, units, strict=True)
            ]
            layout = "G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})"
            parameters.append(f"{display_key}={layout.format(*values)}")
        if self.light:
            parameters.append(f"{light_key}={self.light[0]},{self.light[1]}")
        return parameters
