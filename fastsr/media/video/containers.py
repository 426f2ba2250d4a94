"""The formats that results are written in, and what each can hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Container:
    muxer: str
    video: str
    """The default encoder."""
    deep_video: str | None = None
    """The default encoder past 8 bits, where that is another."""
    audio: str | None = None
    """The encoder for sound that cannot be copied. Without one, there is no sound."""
    subtitles: str | None = None
    """The same for text subtitles."""
    codecs: tuple[str, ...] | None = None
    """What players expect here, where the muxer would take more than that."""
    chapters: bool = False
    metadata: bool = True
    timestamps: bool = True
    colour_tags: bool = False
    channels: int = 8
    """The most that converted sound can have."""

    @property
    def is_quicktime(self) -> bool:
        return self.muxer in ("mp4", "mov")


_BROADCAST = ("h264", "hevc", "mpeg2video", "mpeg4", "aac", "ac3", "eac3", "mp2", "mp3", "dts")
_MP4 = (*_BROADCAST, "av1", "vp9", "mjpeg", "alac", "flac", "opus", "mov_text")
_PCM = tuple(
    f"pcm_{kind}{order}" for kind in ("s16", "s24", "s32", "f32") for order in ("le", "be")
)
_EDITING = ("prores", "dnxhd", "cfhd", "mjpeg", "png", "qtrle", "v210", "rawvideo")
_MOV = (*_BROADCAST, *_EDITING, *_PCM, "alac", "mov_text")
_TS = (*_BROADCAST, "aac_latm", "opus", "dvb_subtitle")
_LOSSLESS = ("ffv1", "huffyuv", "utvideo", "rawvideo", "pcm_s16le", "pcm_s24le", "pcm_u8")
_AVI = ("h264", "mpeg4", "mjpeg", "dvvideo", "mp2", "mp3", "ac3", *_LOSSLESS)
_FULL: dict[str, Any] = {"chapters": True, "colour_tags": True}

CONTAINERS = {
    "mp4": Container("mp4", "libx264", "libx265", "aac", "mov_text", _MP4, **_FULL),
    "mov": Container("mov", "libx264", "libx265", "aac", "mov_text", _MOV, **_FULL),
    "mkv": Container("matroska", "libx264", "libx265", "aac", "ass", **_FULL),
    "webm": Container("webm", "libvpx-vp9", "libsvtav1", "libopus", "webvtt", **_FULL),
    "ts": Container("mpegts", "libx264", "libx265", "aac", codecs=_TS, metadata=False, channels=6),
    "avi": Container("avi", "libx264", audio="ac3", codecs=_AVI, timestamps=False, channels=6),
    "nut": Container("nut", "rawvideo", audio="pcm_s16le", chapters=True),
    "y4m": Container("yuv4mpegpipe", "wrapped_avframe", metadata=False, timestamps=False),
    "raw": Container("rawvideo", "rawvideo", metadata=False, timestamps=False),
}
_SYNONYMS = {"m4v": "mp4", "yuv": "raw"}


def container_for(target: str, format: str | None) -> Container:
    name = (format or ("y4m" if target == "-" else Path(target).suffix[1:])).lower()
    if container := CONTAINERS.get(_SYNONYMS.get(name, name)):
        return container
    cause = (
        f"cannot write video as {name!r}" if name else f"{target} needs an extension or --format"
    )
    raise ValueError(f"{cause}; the formats are {', '.join(CONTAINERS)}")
