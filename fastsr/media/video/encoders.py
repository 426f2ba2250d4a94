"""Choosing and setting up the video encoder."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import av
from av import VideoFormat, VideoStream
from av.codec.context import Flags, ThreadType
from av.container import OutputContainer

from fastsr.media.video.colour import BT601_525, FULL, LIMITED, RGB, Colour
from fastsr.media.video.containers import Container
from fastsr.media.video.frames import Look, Notify

KEYFRAME_SECONDS = 2
"""An interrupted job carries on from its last keyframe."""

_SPEED = {  # for files, and for live video
    "libx264": ({"preset": "fast"}, {"preset": "veryfast", "tune": "zerolatency"}),
    "libx265": ({"preset": "fast"}, {"preset": "ultrafast", "tune": "zerolatency"}),
    "libvpx-vp9": (
        {"cpu-used": "4", "row-mt": "1"},
        {"cpu-used": "8", "row-mt": "1", "deadline": "realtime", "lag-in-frames": "0"},
    ),
}
_HDR_KEYS = {
    "libx264": ("x264-params", "mastering-display", "cll"),
    "libx265": ("x265-params", "master-display", "max-cll"),
    "libsvtav1": ("svtav1-params", "mastering-display", "content-light"),
}
_TAGGED_CODECS = ("h264", "hevc", "av1", "vp9", "prores", "mpeg2video")
_CONSTANT_RATE_ENCODERS = ("mpeg1video", "mpeg2video", "dvvideo")
_RANGE_OF_BT601_CODECS = {"mjpeg": FULL, "vp8": LIMITED}
_LAMBDA_PER_QP = 118
_X265_BLOCK_SIDE = 64
_RAW_FORMATS = ("yuv420p", "yuv420p10le")


@dataclass(frozen=True)
class Encoding:
    """The user's choices.

    Attributes:
        encoder: any video encoder that PyAV has. By default, what suits the container.
        quality: 1 to 100, mapped onto the encoder's own scale.
        pixel_format: by default 4:2:0, with 10 bits if the source has more than 8.
        options: the encoder's own, as FFmpeg names them. They override the rest.
    """

    encoder: str | None = None
    quality: int = 65
    pixel_format: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 1 <= self.quality <= 100:
            raise ValueError(f"quality must be from 1 to 100, not {self.quality}")
        if self.encoder:
            _codec(self.encoder)
        if self.pixel_format:
            VideoFormat(self.pixel_format)

    def needs_constant_rate(self, container: Container) -> bool:
        return not container.timestamps or self.encoder in _CONSTANT_RATE_ENCODERS


@dataclass(frozen=True)
class Encoder:
    """Those choices, completed for one video."""

    name: str
    pixel_format: str
    look: Look
    options: dict[str, str]
    live: bool

    @classmethod
    def choose(
        cls,
        encoding: Encoding,
        container: Container,
        look: Look,
        size: tuple[int, int],
        live: bool,
        notify: Notify,
    ) -> Encoder:
        """`look` is the source's, and `size` the one that is wanted."""
        default = (look.depth > 8 and container.deep_video) or container.video
        codec = _codec(encoding.encoder or default)
        if container.codecs and codec.canonical_name not in container.codecs:
            raise ValueError(f"{container.muxer} cannot hold {codec.canonical_name}; mkv may")
        pixels = VideoFormat(encoding.pixel_format or _pixel_format(codec, look.depth))
        if _depth(pixels) < min(look.depth, 10):
            notify(f"{look.depth}-bit video is reduced to {_depth(pixels)} bits ({pixels.name})")
        # Subsampled chroma needs whole blocks.
        across, down = 16 // pixels.chroma_width(16), 16 // pixels.chroma_height(16)
        width, height = size
        look = replace(look, width=width + -width % across, height=height + -height % down)
        look = replace(look, colour=_colour(codec, pixels, container, look))
        if encoding.needs_constant_rate(container):
            look = replace(look, time_base=1 / look.rate)

        options = {"g": str(_keyframe_interval(codec, look))}
        options |= _SPEED.get(codec.name, ({}, {}))[live]
        if not container.timestamps:
            options["bf"] = "0"
        if "b" not in encoding.options:
            options |= _quality_options(codec, encoding.quality, look)
        options |= encoding.options
        options |= _library_parameters(codec.name, look, options, notify)
        return cls(codec.name, pixels.name, look, options, live)

    @property
    def is_raw(self) -> bool:
        return self.name in ("rawvideo", "wrapped_avframe")

    def add_to(self, output: OutputContainer, container: Container) -> VideoStream:
        look = self.look
        stream = output.add_stream(self.name, look.rate)
        assert isinstance(stream, VideoStream)
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = look.width, look.height, self.pixel_format
        stream.time_base = context.time_base = look.time_base
        context.sample_aspect_ratio = look.aspect
        context.colorspace, context.color_range = look.colour.matrix, look.colour.range
        context.color_primaries, context.color_trc = look.colour.primaries, look.colour.transfer
        context.flags |= Flags.frame_duration
        # A thread for each frame is faster than one for each slice, but holds frames back.
        context.thread_type = ThreadType.SLICE if self.live else ThreadType.AUTO
        if container.is_quicktime and context.codec.canonical_name == "hevc":
            context.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default
        context.options = dict(self.options)
        os.environ.setdefault("SVT_LOG", "1")  # or SVT-AV1 prints its settings
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # unknown options get an error below
                context.open()
        except av.FFmpegError as error:
            raise ValueError(
                f"{self.name} cannot encode {look.width}×{look.height} {self.pixel_format} "
                f"with {self.options} on this machine: {error.strerror}"
            ) from error
        if context.options:
            raise ValueError(f"{self.name} has no option {', '.join(context.options)}")
        return stream


def _codec(name: str) -> av.Codec:
    try:
        codec = av.Codec(name, "w")
    except ValueError:
        raise ValueError(f"PyAV has no encoder {name!r}; `pyav --codecs` lists them") from None
    if codec.type != "video":
        raise ValueError(f"{name} encodes {codec.type}, not video")
    return codec


def _depth(pixels: VideoFormat) -> int:
    return max((component.bits for component in pixels.components), default=0)


def _pixel_format(codec: av.Codec, depth: int) -> str:
    """The leanest colour format that has the source's bits, up to ten."""

    def cost(pixels: VideoFormat) -> tuple[int, ...]:
        missing_bits = max(min(depth, 10) - _depth(pixels), 0)
        lacks_colour = len(pixels.components) < 3 or pixels.chroma_width(4) < 2
        return lacks_colour, missing_bits, pixels.is_rgb, pixels.bits_per_pixel

    return min(codec.video_formats or map(VideoFormat, _RAW_FORMATS), key=cost).name


def _colour(codec: av.Codec, pixels: VideoFormat, container: Container, look: Look) -> Colour:
    colour = look.colour
    if pixels.is_rgb:
        return replace(colour, matrix=RGB, range=FULL)
    if fixed_range := _RANGE_OF_BT601_CODECS.get(codec.canonical_name):
        return replace(colour, matrix=BT601_525, range=fixed_range)
    if not (container.colour_tags or codec.canonical_name in _TAGGED_CODECS):
        colour = colour.as_guessed(look.width, look.height)
    return replace(colour, range=FULL) if pixels.name.startswith("yuvj") else colour


def _keyframe_interval(codec: av.Codec, look: Look) -> int:
    # In a single column of blocks, x265's predicted frames decode wrongly and it overruns its heap.
    if codec.name == "libx265" and look.width <= _X265_BLOCK_SIDE:
        return 1
    return max(round(KEYFRAME_SECONDS * look.rate), 1)


def _quality_options(codec: av.Codec, quality: int, look: Look) -> dict[str, str]:
    loss = 1 - quality / 100
    crf = round(51 * loss)
    coarseness = 2 ** ((crf - 18) / 6)  # H.264's quantiser doubles every six steps
    bit_rate = round(0.15 * look.width * look.height * look.rate / coarseness)
    if codec.name.startswith("libx26"):
        return {"crf": str(crf)}
    if codec.name in ("libvpx-vp9", "libsvtav1"):
        return {"crf": str(max(round(63 * loss), 1))}
    if codec.name.endswith("_nvenc"):
        return {"cq": str(max(crf, 1))}
    if codec.name.endswith("_qsv"):
        return {"global_quality": str(max(crf, 1))}
    if codec.name.endswith(("_v4l2m2m", "_amf", "_videotoolbox", "libvpx")):
        return {"b": str(bit_rate)}
    step = min(max(round(2 * coarseness), 1), 31)
    # MPEG-style encoders read a fixed quantiser from each frame, where PyAV cannot put one.
    limits = {"qmin": str(step), "qmax": str(step)}
    return {"flags": "+qscale", "global_quality": str(step * _LAMBDA_PER_QP), **limits}


def _library_parameters(
    name: str, look: Look, options: Mapping[str, str], notify: Notify
) -> dict[str, str]:
    """PyAV has no way to give an encoder HDR's static metadata but the library's own parameters."""
    if name not in _HDR_KEYS:
        if look.mastering.display or look.mastering.light:
            notify(f"HDR mastering data is left out: only {', '.join(_HDR_KEYS)} can store it")
        return {}
    option, display_key, light_key = _HDR_KEYS[name]
    parameters = look.mastering.parameters(display_key, light_key, integers=name != "libsvtav1")
    if name == "libx265":
        parameters.append("log-level=error")
    if option in options:
        parameters.append(options[option])
    return {option: ":".join(parameters)} if parameters else {}
