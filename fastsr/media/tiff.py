"""TIFF directories: what libvips would misread in them, or take for damage.

Decoding has to stop at libtiff's first warning, as that is all it says of a missing tile. But it
also warns of harmless habits of scanners and libraries, so such a file gets new directories.
"""

import operator
import os
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

_SUBFILE_TYPE, _COMPRESSION, _PHOTOMETRIC, _SAMPLES, _EXTRA_SAMPLES = 254, 259, 262, 277, 338
_PIXEL_TAGS = (273, 279), (324, 325)  # the places and lengths of strips, and of tiles
_TEXT, _SHORT, _LONG, _LONG8 = 2, 3, 4, 16
_LAYOUTS = {_TEXT: "B", _SHORT: "H", _LONG: "I", _LONG8: "Q"}
_COLOUR_SAMPLES = {0: 1, 1: 1, 2: 3, 5: 4}  # by photometric interpretation
_YCBCR, _JPEG_COMPRESSIONS = 6, (6, 7)
_UNSPECIFIED, _STRAIGHT_ALPHA = 0, 2


class _Entry(NamedTuple):
    tag: int
    kind: int
    length: int
    field: bytes
    """The values if they fit, or else their place in the file."""


_Page = list[_Entry]


def tidy_tiff(file: BinaryIO) -> bytes | None:
    """The mended content, or None where the file needs no mending or is past it."""
    try:
        tiff = _Tiff(file)
        pages = list(tiff.pages())
        pictures = [page for page in pages if not tiff.number(page, _SUBFILE_TYPE, 0) & 1]
        tidy = [tiff.tidied(page) for page in pictures or pages]
        return None if tidy == pages or not tiff.is_whole(tidy) else tiff.content_with(tidy)
    except struct.error:
        return None  # libtiff names the damage


class _Tiff:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size = file, file.seek(0, os.SEEK_END)
        file.seek(0)
        self.order = "<" if file.read(2) == b"II" else ">"
        big = self.read("H", 2) == (43,)
        self.count, self.place, self.width = ("Q", "Q", 8) if big else ("H", "I", 4)
        self.entry = struct.Struct(f"{self.order}HH{self.place}{self.width}s")

    def read(self, layout: str, at: int) -> tuple:
        fields = struct.Struct(self.order + layout)
        if at + fields.size > self.size:
            raise struct.error("past the end")
        self.file.seek(at)
        return fields.unpack(self.file.read(fields.size))

    def pages(self) -> Iterator[_Page]:
        [at], room = self.read(self.place, self.width), self.size
        seen = {at}
        while at:
            [count] = self.read(self.count, at)
            layout = f"{self.count}{count * self.entry.size}s{self.place}"
            _, entries, at = self.read(layout, at)
            if (room := room - len(entries) - self.width) < 0 or at in seen:
                raise struct.error("the directories overlap or form a loop")
            seen.add(at)
            yield [_Entry(*fields) for fields in self.entry.iter_unpack(entries)]

    def values(self, entry: _Entry) -> tuple[int, ...]:
        layout = f"{entry.length}{_LAYOUTS[entry.kind]}"
        if struct.calcsize(self.order + layout) <= self.width:
            return struct.unpack_from(self.order + layout, entry.field)
        return self.read(layout, *struct.unpack(self.order + self.place, entry.field))

    def numbers(self, page: _Page, tag: int) -> tuple[int, ...]:
        return next((self.values(e) for e in page if e.tag == tag and e.kind in _LAYOUTS), ())

    def number(self, page: _Page, tag: int, default: int) -> int:
        return next(iter(self.numbers(page, tag)), default)

    def tidied(self, page: _Page) -> _Page:
        photometric = self.number(page, _PHOTOMETRIC, 1)
        if photometric == _YCBCR and self.number(page, _COMPRESSION, 1) not in _JPEG_COMPRESSIONS:
            raise ValueError("YCbCr TIFF is supported only with JPEG compression; save it as RGB")
        if self.number(page, _EXTRA_SAMPLES, _STRAIGHT_ALPHA) == _UNSPECIFIED:
            raise ValueError(
                "it has an extra channel that is not marked as transparency, such as a saved "
                "selection; save it without that channel, or as a PNG"
            )
        entries = {entry.tag: entry for entry in reversed(page) if not self.is_unended_text(entry)}
        if self.number(page, _SAMPLES, 1) - 1 == _COLOUR_SAMPLES.get(photometric):
            alpha = struct.pack(f"{self.order}H", _STRAIGHT_ALPHA)  # OpenCV leaves it unsaid
            entries.setdefault(_EXTRA_SAMPLES, _Entry(_EXTRA_SAMPLES, _SHORT, 1, alpha))
        return sorted(entries.values())

    def is_unended_text(self, entry: _Entry) -> bool:
        return entry.kind == _TEXT and any(self.values(entry)[-1:])

    def is_whole(self, pages: list[_Page]) -> bool:
        """Whether every strip and tile is there, or new directories would pass for pixels."""
        for page in pages:
            for places, lengths in _PIXEL_TAGS:
                ends = map(
                    operator.add,
                    self.numbers(page, places),
                    self.numbers(page, lengths),
                    strict=False,
                )
                if max(ends, default=0) > self.size:
                    return False
        return True

    def content_with(self, pages: list[_Page]) -> bytes:
        """The new directories go at the end, so everything that they point to stays in place."""
        ending, first = bytearray(self.size % 2), 0
        for page in reversed(pages):
            following, first = first, self.size + len(ending)
            ending += struct.pack(self.order + self.count, len(page))
            ending += b"".join(self.entry.pack(*entry) for entry in page)
            ending += struct.pack(self.order + self.place, following)
        signature, _, rest = self.read(f"{self.width}s{self.place}{self.size - 2 * self.width}s", 0)
        return b"".join([signature, struct.pack(self.order + self.place, first), rest, ending])
