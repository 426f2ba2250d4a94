"""`fastsr video` as a whole command, from the interpreter's start to its end."""

import statistics
import time
from functools import partial

import av
import pytest

import fastsr
from python_tests.benchmarks.commands import measure, photograph
from python_tests.benchmarks.timing import THREADS, samples
from python_tests.media.video.clips import write_clip

X264 = {"preset": "fast", "crf": "18", "g": "50"}  # what the command uses

video = partial(measure, "video")


def panning(path, width, height, count, **settings):
    scene = photograph(width + 200, height)
    views = (scene[:, number % 200 :][:, :width] for number in range(count))
    frames = [av.VideoFrame.from_ndarray(view).reformat(format="yuv420p") for view in views]
    return write_clip(path, frames, options={"preset": "ultrafast"}, **settings)


def pyav_seconds(source, enlarged, output):
    """Decoding, converting through 8-bit RGB, which is the cheapest, and encoding."""
    to_rgb, to_yuv = (av.video.reformatter.VideoReformatter() for _ in range(2))
    height, width, _ = enlarged[0].shape
    start = time.perf_counter()
    with av.open(source) as reading, av.open(output, "w") as writing:
        stream = writing.add_stream("libx264", 25, X264, width=width, height=height)
        stream.codec_context.thread_type = "AUTO"
        for frame, pixels in zip(reading.decode(video=0), enlarged, strict=True):
            to_rgb.reformat(frame, format="rgb24")
            result = to_yuv.reformat(av.VideoFrame.from_numpy_buffer(pixels), format="yuv420p")
            writing.mux(stream.encode(result))
        writing.mux(stream.encode(None))
    return time.perf_counter() - start


@pytest.mark.parametrize(
    ("name", "width", "height", "count"),
    [
        ("reprfn-x2", 320, 240, 120),
        pytest.param("tiny-x2", 640, 360, 150, marks=pytest.mark.sweep),
        pytest.param("tiny-x2", 1280, 720, 50, marks=pytest.mark.sweep),
        pytest.param("tiny-x2", 64, 48, 5000, marks=pytest.mark.sweep),
        pytest.param("reprfn-x4", 480, 270, 40, marks=pytest.mark.sweep),
    ],
)
def test_speed(table, model_file, tmp_path, name, width, height, count):
    source = panning(tmp_path / "in.mp4", width, height, count)
    up = fastsr.Upscaler(model_file(name), "cpu", "fast", THREADS)
    with av.open(source) as reading:
        inputs = [frame.to_ndarray(format="rgb24") for frame in reading.decode(video=0)]
    enlarged = [up(pixels) for pixels in inputs]
    network = count * statistics.median(samples(lambda: up(inputs[0], enlarged[0]), 0.5))
    parts = {"network + PyAV": network + pyav_seconds(source, enlarged, tmp_path / "pyav.mp4")}
    seconds, _ = video(source, model_file(name), tmp_path / "out.mp4")
    label = f"fastsr video, {name}, {count} frames of {width}×{height}"
    table.slowdown(label, seconds, parts, at_most=1.15)


def test_flat_memory(table, model_file, tmp_path):
    source = panning(tmp_path / "in.mkv", 32, 24, 10_000, sounds=["mp2"])
    _, early = video(source, model_file("tiny-x2"), tmp_path / "a.mkv", "--duration", "40")
    _, late = video(source, model_file("tiny-x2"), tmp_path / "b.mkv")
    label = "fastsr video: growth of peak memory from 1,000 to 10,000 frames"
    table.limit(label, (late - early) / 1e6, "MB", at_most=5)
