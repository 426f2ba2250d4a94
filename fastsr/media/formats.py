"""The picture formats: how to know each by content and by name, and what it can hold."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

DEFAULT_QUALITY = 90


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    signature: bytes
    """A regular expression for the start of a file."""
    codec: str
    """The prefix of libvips's loader and saver."""
    longest_side: int = 10_000_000
    alpha: bool = True
    deep: bool = False
    """Whether it holds more than 8 bits."""
    frames: bool = False
    encoder_bytes: int = 0
    """For each pixel of a frame, where the encoder cannot work row by row. A `deep` format needs
    more in proportion for alpha and for 16 bits."""


PNG = Format("PNG", (".png", ".apng"), rb"\x89PNG", "png", deep=True)
JPEG = Format(
    "JPEG", (".jpg", ".jpeg", ".jpe", ".jfif"), rb"\xff\xd8\xff", "jpeg", 65_500, alpha=False
)
WEBP = Format("WebP", (".webp",), rb"RIFF....WEBP", "webp", 16_383, frames=True, encoder_bytes=12)
LOSSLESS_WEBP = replace(WEBP, name="lossless WebP", encoder_bytes=32)
TIFF = Format("TIFF", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", "tiff", deep=True, frames=True)
GIF = Format("GIF", (".gif",), rb"GIF8[79]a", "gif", 23_170, frames=True, encoder_bytes=30)
AVIF = Format(
    "AVIF", (".avif",), rb"....ftyp(....)*?avi[fs]", "heif", 16_384, deep=True, encoder_bytes=40
)
LOSSLESS_AVIF = replace(AVIF, name="lossless AVIF", encoder_bytes=45)
LOSSLESS_FORMS = {WEBP: LOSSLESS_WEBP, AVIF: LOSSLESS_AVIF}
FORMATS = (PNG, JPEG, WEBP, TIFF, GIF, AVIF)
NAMES = ", ".join(format.name for format in FORMATS)

_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
_RAW_SUFFIX = re.compile(r"(?i)\.(3fr|arw|cr[23w]|dng|erf|iiq|nef|nrw|orf|pef|raf|rw[2l]|sr[2w])")
_UNREADABLE_SUFFIX = re.compile(rf"{_RAW_SUFFIX.pattern}|\.(heic|heif|hif|bmp|jxl)")
_UNREADABLE_SIGNATURES = {
    "HEIC": rb"....ftyp(....)*?he[iv][cxms]",
    "BMP": rb"BM....\0\0\0\0",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "camera RAW": rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|....ftypcrx ",
}


def format_named(path: Path) -> Format | None:
    return _BY_SUFFIX.get(path.suffix.lower())


def target_format(target: Path) -> Format:
    if format := format_named(target):
        return format
    raise ValueError(f"cannot write {target}: its extension must be that of one of {NAMES}")


def format_of(path: Path) -> Format:
    """By content, whatever the name. Choosing the loader here keeps libvips's others unused."""
    start = _start(path)
    format, unreadable = _readable(start), _unreadable(start)
    # Most RAW files are TIFFs, of which libvips would take the thumbnail for the picture.
    if format in (TIFF, None) and _RAW_SUFFIX.fullmatch(path.suffix):
        unreadable = "camera RAW"
    if unreadable:
        raise ValueError(f"{unreadable} is not supported; convert it to one of {NAMES}")
    if not format:
        raise ValueError(f"not a picture in any of {NAMES}" if start else "the file is empty")
    return format


def is_picture(path: Path) -> bool:
    """Whether a file in a folder is meant as a picture, even a broken or unreadable one."""
    # macOS leaves a ._name.jpg of its own beside each picture on a memory card.
    named = format_named(path) or _UNREADABLE_SUFFIX.fullmatch(path.suffix)
    if named and not path.name.startswith("._"):
        return True
    try:
        start = _start(path) if path.is_file() else b""
    except OSError:
        return False
    return bool(_readable(start) or _unreadable(start))


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


def _readable(start: bytes) -> Format | None:
    return next((f for f in FORMATS if re.match(f.signature, start, re.DOTALL)), None)


def _unreadable(start: bytes) -> str | None:
    signatures = _UNREADABLE_SIGNATURES.items()
    return next((name for name, sign in signatures if re.match(sign, start, re.DOTALL)), None)
