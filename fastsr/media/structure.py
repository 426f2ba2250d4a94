"""What libvips overlooks in a file's structure, or is too strict about."""

import os
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO

_PNG_HEADER_BYTES = 33
# ITU-T H.273's codes for BT.2020, XYZ and P3, and for PQ and HLG.
_WIDE_PRIMARIES = (9, 10, 11, 12)
_HDR_TRANSFERS = (16, 18)
_IDENTITY_MATRIX = 0  # also H.273's
_JPEG_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_JFIF_VERSION = re.compile(rb"^(\xff\xe0..JFIF\0).", re.DOTALL)
_SEQUENTIAL_FRAMES = (b"\xc0", b"\xc1")
_START_OF_SCAN = b"\xda"
_END_OF_IMAGE = b"\xff\xd9"
_ALL_COEFFICIENTS = b"\x00\x3f\x00"


def png_chunks(file: BinaryIO, *kinds: bytes, until: bytes = b"IDAT") -> Iterator[bytes]:
    """The whole, sound chunks of those kinds; by default, only from before the pixels."""
    size = file.seek(0, os.SEEK_END)
    file.seek(8)
    while len(start := file.read(8)) == 8 and start[4:] != until:
        rest = int.from_bytes(start[:4], "big") + 4
        if start[4:] not in kinds:
            file.seek(rest, os.SEEK_CUR)
            continue
        chunk = start + file.read(min(rest, size))
        if zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:], "big"):
            yield chunk


def insert_png_chunks(file: BinaryIO, chunks: bytes) -> None:
    """Into a PNG that was written after a gap of their length, so that only its header moves."""
    file.seek(len(chunks))
    header = file.read(_PNG_HEADER_BYTES)
    file.seek(0)
    file.write(header + chunks)


def check_png(file: BinaryIO) -> None:
    """libvips would read the first frame alone."""
    if any(int.from_bytes(chunk[8:12], "big") > 1 for chunk in png_chunks(file, b"acTL")):
        raise ValueError("animated PNG is not supported; convert it to WebP or GIF")


def check_avif(file: BinaryIO) -> None:
    """libvips would read the first frame alone, and take any colours without a profile for sRGB."""
    start = file.read(1 << 14)
    if start[8:12] == b"avis":
        raise ValueError("animated AVIF is not supported; convert it to WebP or GIF")
    tags = re.search(rb"colrnclx\0(.)\0(.)", start, re.DOTALL)
    unusual = tags and (ord(tags[1]) in _WIDE_PRIMARIES or ord(tags[2]) in _HDR_TRANSFERS)
    if unusual and b"colrprof" not in start:
        raise ValueError("HDR or wide-gamut AVIF without an ICC profile is not supported")


def is_lossless_webp(file: BinaryIO) -> bool:
    """Whether no frame is lossy."""
    file.seek(12)
    while len(start := file.read(8)) == 8 and start[:4] != b"VP8 ":
        length = int.from_bytes(start[4:], "little")
        # An animation's frame holds chunks of its own, after its place and time.
        file.seek(16 if start[:4] == b"ANMF" else length + length % 2, os.SEEK_CUR)
    return len(start) < 8


def may_be_lossless_avif(file: BinaryIO) -> bool:
    """Lossless colour is stored as RGB, and lossy as YCbCr. The container need not say which."""
    import av

    def is_rgb(packet: av.Packet) -> bool:
        headers = av.CodecContext.create("av1", "r")
        headers.parse(bytes(packet))
        return headers.colorspace == _IDENTITY_MATRIX

    try:
        # Allowed a decoder, FFmpeg would run it on the whole picture to learn the format.
        with av.open(file, "r", "mov", container_options={"codec_whitelist": "none"}) as avif:
            return any(is_rgb(packet) for packet in avif.demux(avif.streams.video) if packet.size)
    except av.FFmpegError:  # libvips may still read it, and this way nothing is lost.
        return True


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
    """Mend harmless habits of cameras, and refuse a file whose end is missing or zeroed.

    Decoding has to stop at libjpeg's first warning, as that is all it says of a grey-filled
    picture. But it also warns of padding between segments, of JFIF's version, and of the
    coefficient range that some phones leave blank in a sequential scan.
    """
    segments, at, sequential = [content[:2]], 2, False
    while found := _JPEG_SEGMENT.search(content, at):
        at = found.start(2) + max(int.from_bytes(found[2], "big"), 2)
        segment = content[found.start() : at]
        sequential |= found[1] in _SEQUENTIAL_FRAMES
        if found[1] != _START_OF_SCAN:
            segments.append(_JFIF_VERSION.sub(b"\\1\1", segment))
        elif content.find(_END_OF_IMAGE, at) >= 0:
            scan = segment[:-3] + _ALL_COEFFICIENTS if sequential else segment
            return b"".join([*segments, scan, content[at:]])
    raise ValueError("the JPEG is truncated")
