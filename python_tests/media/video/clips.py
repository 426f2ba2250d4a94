"""Makes tiny clips and reads them back, with colour arithmetic that owes nothing to FFmpeg."""

import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

MILLISECOND = Fraction(1, 1000)
LUMA_WEIGHTS = {1: (0.2126, 0.0722), 5: (0.299, 0.114), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}
SUBRIP = (
    b"1\n00:00:00,100 --> 00:00:00,300\nHello\n\n2\n00:00:00,400 --> 00:00:00,700\nW\xc3\xb6rld\n"
)
LOSSLESS = {"libx264": {"qp": "0", "preset": "ultrafast"}}


def yuv_frame(planes, pixel_format="yuv420p", size=(32, 24)):
    """Each plane is a number or an array."""
    frame = av.VideoFrame(*size, pixel_format)
    for target, values in zip(planes_of(frame), planes, strict=True):
        target[:] = values
    return frame


def planes_of(frame):
    dtype = np.dtype("u1" if frame.format.components[0].bits == 8 else "u2")
    return [
        np.ndarray(
            (plane.height, plane.width), dtype, plane, strides=(plane.line_size, dtype.itemsize)
        )
        for plane in frame.planes
    ]


def numbered(count, size=(32, 24)):
    """Flat frames whose luma tells which is which: see `numbers`."""
    return [yuv_frame((20 + index % 50 * 4, 128, 128), size=size) for index in range(count)]


def numbers(path):
    return [round((planes_of(frame)[0].mean() - 20) / 4) for frame in frames_of(path)]


def write_clip(
    path,
    frames,
    *,
    codec="libx264",
    options=None,
    times=None,
    sounds=(),
    sound_start=0,
    sound_rate=48000,
    layout="stereo",
    subtitles=None,
    prepare=lambda output, video: None,
    container=None,
    container_options=None,
    **tags,
):
    """25 frames a second unless `times` gives milliseconds. `tags` are the encoder's attributes."""
    with av.open(f"file:{path}", "w", container, container_options=container_options) as output:
        video = output.add_stream(codec, 25, LOSSLESS.get(codec) if options is None else options)
        tick = MILLISECOND if times else Fraction(1, 25)
        first = frames[0]
        tags |= {"width": first.width, "height": first.height, "pix_fmt": first.format.name}
        for name, value in (tags | {"time_base": tick}).items():
            setattr(video.codec_context, name, value)
        audio = [output.add_stream(name, sound_rate, layout=layout) for name in sounds]
        if subtitles:
            text = av.open(io.BytesIO(subtitles), format="srt")
            captions = output.add_stream_from_template(text.streams[0])
        covers = prepare(output, video) or []
        output.start_encoding()

        packets = []
        for frame, pts in zip(frames, times or range(len(frames)), strict=True):
            frame.pts, frame.time_base = pts, tick
            packets += video.encode(frame)
        packets += video.encode(None)
        for stream in audio:
            packets += stream.encode(tone(len(frames) / 25, sound_start)) + stream.encode(None)
        for packet in text.demux() if subtitles else ():
            if packet.size:
                packet.stream = captions
                packets.append(packet)
        output.mux(covers + sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def tone(seconds, start):
    """Silence for the first half, then 1 kHz."""
    time = np.arange(round(seconds * 48000)) / 48000
    wave = (0.5 * np.cos(2000 * np.pi * time) * (time >= seconds / 2)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(np.stack([wave, wave]), "fltp", "stereo")
    frame.sample_rate, frame.time_base, frame.pts = 48000, Fraction(1, 48000), round(start * 48000)
    return frame


def files():
    return sorted(path.name for path in Path().iterdir())


def opened(path):
    return av.open(io.BytesIO(path) if isinstance(path, bytes) else f"file:{path}")


def frames_of(path):
    with opened(path) as container:
        return list(container.decode(video=0))


def times_of(path):
    return [frame.time for frame in frames_of(path)]


def packets_of(path, **stream):
    with opened(path) as container:
        return [bytes(packet) for packet in container.demux(**stream) if packet.size]


def codecs_of(path):
    with opened(path) as container:
        contexts = [stream.codec_context for stream in container.streams]
        return [context.codec.canonical_name for context in contexts if context]


def onset_of(path):
    """When the tone begins."""
    with opened(path) as container:
        for frame in container.decode(audio=0):
            samples = frame.to_ndarray()[0][:: 1 if frame.format.is_planar else 2]
            full_scale = 1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max
            if len(loud := np.flatnonzero(abs(samples / full_scale) > 0.25)):
                return frame.time + loud[0] / frame.sample_rate


def _to_yuv(matrix, full, bits):
    red, blue = LUMA_WEIGHTS[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    rows = [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    step = 2 ** (bits - 8)
    gain = np.full(3, 2**bits - 1) if full else np.array([219, 224, 224]) * step
    return rows * gain[:, None] / 255, np.array([0 if full else 16, 128, 128]) * step


def yuv_of(rgb, matrix, full=False, bits=8):
    transform, offset = _to_yuv(matrix, full, bits)
    return np.rint(transform @ rgb + offset).clip(0, 2**bits - 1)


def displayed(frame):
    """The RGB of the middle pixel, out of 255, as a player shows it: by tags, or else by size."""
    guess = 1 if frame.width >= 1280 or frame.height > 576 else 6
    matrix = frame.colorspace if frame.colorspace in LUMA_WEIGHTS else guess
    transform, offset = _to_yuv(matrix, frame.color_range == 2, frame.format.components[0].bits)
    yuv = [plane[len(plane) // 2, plane.shape[1] // 2] for plane in planes_of(frame)]
    return np.linalg.solve(transform, yuv - offset).clip(0, 255)
