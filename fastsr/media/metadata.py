"""What passes from a picture to its result besides the pixels."""

import re
from dataclasses import dataclass
from typing import Any, BinaryIO

import pyvips

from fastsr.media.structure import png_chunks

PROFILE = "icc-profile-data"
_XMP = "xmp-data"
# The rest describes the old pixels (palette, bit depth) and would mislead the saver.
_KEPT = (
    PROFILE,
    _XMP,
    "exif-data",
    "iptc-data",
    "image-description",
    "resolution-unit",
    "delay",
    "loop",
)
_PNG_COLOUR_TAGS = b"gAMA", b"cHRM", b"sRGB", b"cICP"
_PNG_TEXTS = b"tEXt", b"zTXt", b"iTXt"
_PNG_XMP = b"XML:com.adobe.xmp\0"
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation\s*(?:=\s*["']|>)\s*)[2-8]""")


def field(image: pyvips.Image, name: str, default: Any = None) -> Any:
    return image.get(name) if image.get_typeof(name) else default


@dataclass(frozen=True)
class Metadata:
    fields: dict[str, tuple[int, Any]]
    """libvips's type and the value, by name."""
    resolution: tuple[float, float]
    png_colour_tags: bytes
    """Chunks that say how a PNG displays, and that libvips neither applies nor keeps."""
    png_texts: bytes
    """Chunks of comments, which libvips would label as Latin-1 whatever their script."""

    @classmethod
    def of(cls, image: pyvips.Image, png: BinaryIO | None) -> Metadata:
        names = (name for name in image.get_fields() if name.startswith(_KEPT))
        fields = {name: (image.get_typeof(name), image.get(name)) for name in names}
        turned = field(image, "orientation", 1) >= 5
        resolution = (image.yres, image.xres) if turned else (image.xres, image.yres)
        if png is None:
            return cls(fields, resolution, b"", b"")
        tags = b"".join(png_chunks(png, *_PNG_COLOUR_TAGS))
        texts = png_chunks(png, *_PNG_TEXTS, until=b"IEND")
        comments = b"".join(chunk for chunk in texts if not chunk.startswith(_PNG_XMP, 8))
        return cls(fields, resolution, tags, comments)

    def attached_to(self, upright: pyvips.Image) -> pyvips.Image:
        image = upright.copy(xres=self.resolution[0], yres=self.resolution[1])
        for name, (kind, value) in self.fields.items():
            if name == _XMP:
                value = _XMP_ORIENTATION.sub(rb"\g<1>1", value)
            image.set_type(kind, name, value)
        # libvips has just read these two from the old EXIF, and the saver writes them back there.
        image.set_type(pyvips.GValue.gint_type, "orientation", 1)
        image.remove("jpeg-thumbnail-data")
        return image
