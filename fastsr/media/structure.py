"""What libvips overlooks in a file's structure, or is too strict about."""

import os
import re
from typing import BinaryIO

_JPEG_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_SEQUENTIAL_FRAMES = (b"\xc0", b"\xc1")
_START_OF_SCAN = b"\xda"
_END_OF_IMAGE = b"\xff\xd9"
_ALL_COEFFICIENTS = b"\x00\x3f\x00"


def is_animated_png(file: BinaryIO) -> bool:
    """libvips would read the first frame alone."""
    file.seek(8)
    while len(chunk := file.read(8)) == 8 and chunk[4:] != b"IDAT":
        if chunk[4:] == b"acTL":
            return int.from_bytes(file.read(4), "big") > 1
        file.seek(int.from_bytes(chunk[:4], "big") + 4, os.SEEK_CUR)
    return False


def is_animated_avif(file: BinaryIO) -> bool:
    """libvips would read the first frame alone."""
    file.seek(8)
    return file.read(4) == b"avis"


def whole_gif(content: bytes) -> bytes:
    """Refuse a GIF that is cut short, which libvips reads as a shorter animation."""

    def palette_length(flags: int) -> int:
        return 3 * 2 ** ((flags & 7) + 1) if flags & 0x80 else 0

    try:
        at = 13 + palette_length(content[10])
        while (kind := content[at : at + 1]) != b";":
            at += 11 + palette_length(content[at + 9]) if kind == b"," else 2
            while length := content[at]:
                at += 1 + length
            at += 1
    except IndexError:
        raise ValueError("the GIF is truncated") from None
    return content


def tidy_jpeg(content: bytes) -> bytes:
    """Mend two harmless habits of cameras, and refuse a file whose end is missing or zeroed.

    Decoding has to stop at libjpeg's first warning, as that is all it says of a grey-filled
    picture. But it also warns of padding between segments, and of the coefficient range that some
    phones leave blank in a sequential scan.
    """
    segments, at, sequential = [content[:2]], 2, False
    while found := _JPEG_SEGMENT.search(content, at):
        at = found.start(2) + max(int.from_bytes(found[2], "big"), 2)
        segment = content[found.start() : at]
        sequential |= found[1] in _SEQUENTIAL_FRAMES
        if found[1] != _START_OF_SCAN:
            segments.append(segment)
        elif content.find(_END_OF_IMAGE, at) >= 0:
            scan = segment[:-3] + _ALL_COEFFICIENTS if sequential else segment
            return b"".join([*segments, scan, content[at:]])
    raise ValueError("the JPEG is truncated")
