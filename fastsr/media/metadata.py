"""What passes from a picture to its result besides the pixels."""

import re
from dataclasses import dataclass
from typing import Any

import pyvips

PROFILE = "icc-profile-data"
_XMP = "xmp-data"
# The rest describes the old pixels (palette, bit depth) and would mislead the saver.
_KEPT = (
    PROFILE,
    _XMP,
    "exif-data",
    "iptc-data",
    "png-comment-",
    "image-description",
    "resolution-unit",
    "delay",
    "loop",
)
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

    @classmethod
    def of(cls, image: pyvips.Image, png_colour_tags: bytes) -> "Metadata":
        names = (name for name in image.get_fields() if name.startswith(_KEPT))
        fields = {name: (image.get_typeof(name), image.get(name)) for name in names}
        turned = field(image, "orientation", 1) >= 5
        resolution = (image.yres, image.xres) if turned else (image.xres, image.yres)
        return cls(fields, resolution, png_colour_tags)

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
