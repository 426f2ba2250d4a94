"""Colour, depth, geometry and interlacing."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from python_tests.media.video.clips import (
    displayed,
    frames_of,
    numbered,
    numbers,
    opened,
    planes_of,
    times_of,
    write_clip,
    yuv_frame,
    yuv_of,
)

COLOURS = np.array(
    [(0, 0, 0), (255, 255, 255), (200, 30, 40), (20, 180, 60), (30, 60, 220), (224, 172, 150)]
)
LOSSLESS = "--encoder", "ffv1"


def flat_clip(path, matrix, tagged, full, size):
    frames = [yuv_frame(yuv_of(rgb, matrix, full), size=size) for rgb in COLOURS]
    tags = {"colorspace": matrix} if tagged else {}
    return write_clip(path, frames, **tags, color_range=2 if full else 0)


def assert_same_colours(source, result):
    for before, after in zip(frames_of(source), frames_of(result), strict=True):
        assert abs(displayed(after) - displayed(before)).max() <= 2


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("matrix", "tagged", "size"),
    [(6, True, (32, 24)), (1, True, (32, 24)), (6, False, (640, 16)), (1, False, (1280, 16))],
)
def test_flat_colours_display_as_in_the_source_and_are_tagged(video, matrix, tagged, size, full):
    video(flat_clip("in.mkv", matrix, tagged, full, size), "out.mp4", "--quality", 95)
    assert_same_colours("in.mkv", "out.mp4")
    frame = frames_of("out.mp4")[0]
    assert (frame.colorspace, frame.color_range) == (matrix, 2 if full else 1)
    assert 2 not in (frame.color_primaries, frame.color_trc)


@pytest.mark.parametrize(
    ("target", "encoder"),
    [
        ("out.y4m", "wrapped_avframe"),
        ("out.nut", "rawvideo"),
        ("out.avi", "mpeg4"),
        ("out.mkv", "mjpeg"),
        ("out.webm", "libvpx"),
    ],
)
@pytest.mark.parametrize(("matrix", "size"), [(6, (640, 16)), (1, (32, 24))])
def test_colours_hold_where_no_tag_reaches_the_player(video, target, encoder, matrix, size):
    source = flat_clip("in.mkv", matrix, True, False, size)
    video(source, target, "--encoder", encoder, "--quality", 100, "--encoder-option", "g=1")
    assert_same_colours(source, target)


def test_rgb_video_keeps_its_colours(video):
    frames = [av.VideoFrame.from_ndarray(np.full((24, 32, 3), rgb, np.uint8)) for rgb in COLOURS]
    write_clip("in.mov", frames, codec="png")
    video("in.mov", "yuv.mkv", *LOSSLESS)
    video("in.mov", "rgb.mov", "--encoder", "png")
    assert abs([displayed(frame) for frame in frames_of("yuv.mkv")] - COLOURS).max() <= 2
    assert abs([frame.to_ndarray()[9, 9] for frame in frames_of("rgb.mov")] - COLOURS).max() <= 1


@pytest.mark.parametrize(("matrix", "name"), [(8, "YCgCo"), (14, "ICtCp")])
def test_colours_that_cannot_be_converted_are_named(video, matrix, name):
    write_clip("in.mkv", numbered(1), codec="ffv1", colorspace=matrix)
    assert name in video("in.mkv", "out.mp4", status=1)


def test_ten_bits_keep_every_level(video):
    ramp = np.arange(64, 941)[None]
    frame = yuv_frame((ramp, 512, 512), "yuv420p10le", (ramp.size, 4))
    video(write_clip("in.mkv", [frame], codec="ffv1"), "out.mkv", *LOSSLESS)
    (result,) = frames_of("out.mkv")
    assert result.format.name == "yuv420p10le"
    assert (planes_of(result)[0] == ramp.repeat(2)).all()


@pytest.mark.parametrize("encoder", [(), ("--encoder", "libx264"), ("--encoder", "libsvtav1")])
def test_hdr_keeps_its_tags_and_mastering_data(video, encoder):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    write_clip(
        "in.mp4",
        [yuv_frame(yuv_of(COLOURS[2], 9, bits=10), "yuv420p10le", (64, 64))],
        codec="libx265",
        options={
            "x265-params": f"log-level=error:bframes=0:master-display={display}:max-cll=1000,400"
        },
        colorspace=9,
        color_primaries=9,
        color_trc=16,
    )
    video("in.mp4", "out.mp4", *encoder)

    def mastering(frame):
        display = struct.unpack_from("20i", bytes(frame.side_data["MASTERING_DISPLAY_METADATA"]))
        light = struct.unpack("2I", bytes(frame.side_data["CONTENT_LIGHT_LEVEL"]))
        return [*np.divide(display[::2], display[1::2]), *light]

    (before,), (after,) = frames_of("in.mp4"), frames_of("out.mp4")
    assert after.format.name == "yuv420p10le"
    assert (after.colorspace, after.color_primaries, after.color_trc) == (9, 9, 16)
    assert mastering(after) == pytest.approx(mastering(before), abs=1e-4)
    assert_same_colours("in.mp4", "out.mp4")


@pytest.mark.parametrize("target", ["out.mov", "out.mkv", "out.webm", "out.ts", "out.y4m"])
def test_the_default_encoders_keep_ten_bits(video, target):
    frame = yuv_frame((500, 512, 512), "yuv420p10le", (64, 64))
    video(write_clip("in.mkv", [frame], codec="ffv1"), target)
    assert frames_of(target)[0].format.name == "yuv420p10le"


def test_losing_bits_is_said(video):
    write_clip("in.mkv", [yuv_frame((500, 512, 512), "yuv420p10le")], codec="ffv1")
    assert "reduced to 8 bits" in video("in.mkv", "out.mkv", "--encoder", "mpeg4")


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_rotation_is_applied_once(video, quarters, mirrored):
    luma = np.random.default_rng(0).integers(16, 236, (24, 32))
    write_clip(
        "in.mp4",
        [yuv_frame((luma, 128, 128))],
        prepare=lambda _, stream: stream.set_display_rotation(90 * quarters, hflip=mirrored),
    )
    video("in.mp4", "out.mkv", *LOSSLESS)
    shown = np.rot90(luma, quarters)[:, :: -1 if mirrored else 1]
    (result,) = frames_of("out.mkv")
    assert result.rotation == 0
    np.testing.assert_array_equal(planes_of(result)[0], shown.repeat(2, 0).repeat(2, 1))


def test_a_slanted_picture_keeps_its_colours(video):
    frames = [yuv_frame(yuv_of(rgb, 6)) for rgb in COLOURS]
    write_clip("in.mp4", frames, prepare=lambda _, stream: stream.set_display_rotation(30))
    video("in.mp4", "out.mkv", *LOSSLESS)
    assert_same_colours("in.mp4", "out.mkv")


@pytest.mark.parametrize("target", ["out.mp4", "out.mkv", "out.webm", "out.ts", "out.y4m"])
@pytest.mark.parametrize(("degrees", "shape"), [(0, Fraction(16, 9)), (90, Fraction(9, 16))])
def test_non_square_pixels_keep_the_shape(video, target, degrees, shape):
    write_clip(
        "in.mp4",
        numbered(5),
        sample_aspect_ratio=Fraction(4, 3),
        prepare=lambda _, stream: stream.set_display_rotation(degrees),
    )
    video("in.mp4", target)
    with opened(target) as result:
        assert float(result.streams.video[0].display_aspect_ratio) == pytest.approx(shape, rel=0.01)


@pytest.mark.parametrize("order", ["tff", "bff"])
def test_interlaced_video_becomes_a_frame_for_each_field(video, order):
    def woven(index):
        luma = np.empty((32, 32))
        first = order == "bff"
        luma[first::2], luma[1 - first :: 2] = 20 + 40 * index, 40 + 40 * index
        return yuv_frame((luma, 128, 128), size=(32, 32))

    fields = av.filter.Graph()
    source = fields.add_buffer(width=32, height=32, format="yuv420p", time_base=Fraction(1, 25))
    fields.link_nodes(source, fields.add("setfield", order), fields.add("buffersink")).configure()
    frames = [fields.push(woven(index)) or fields.pull() for index in range(5)]
    write_clip("in.mkv", frames, options={"crf": "1", "flags": "+ildct"})

    assert "interlaced" in video("in.mkv", "out.mkv", *LOSSLESS)
    assert numbers("out.mkv")[1:-1] == list(range(5, 45, 5))
    assert times_of("out.mkv") == pytest.approx(np.arange(10) / 50)
    for frame in frames_of("out.mkv")[1:-1]:
        assert not frame.interlaced_frame
        assert planes_of(frame)[0][8:-8].std() < 2


@pytest.mark.parametrize(
    ("size", "arguments", "expected"),
    [
        ((33, 25), (), (66, 50)),
        ((1, 1), (), (2, 2)),
        ((33, 25), ("--scale", 3), (100, 76)),
        ((33, 25), ("--scale", 3, "--pixel-format", "yuv444p"), (99, 75)),
        ((32, 24), ("--width", 40), (40, 30)),
        ((32, 24), ("--height", 45), (60, 46)),
    ],
)
def test_any_size_is_encoded(video, size, arguments, expected):
    video(write_clip("in.mkv", numbered(3, size), codec="ffv1"), "out.mp4", *arguments)
    assert {(frame.width, frame.height) for frame in frames_of("out.mp4")} == {expected}
    assert numbers("out.mp4") == [0, 1, 2]


def test_an_odd_result_is_padded_with_its_edge_and_not_resampled(video, repeater):
    luma = np.random.default_rng(0).integers(16, 236, (5, 7))
    write_clip("in.mkv", [yuv_frame((luma, 128, 128), size=(7, 5))], codec="ffv1")
    video("in.mkv", "out.mkv", *LOSSLESS, "-m", repeater(3))
    expected = np.pad(luma.repeat(3, 0).repeat(3, 1), (0, 1), "edge")
    np.testing.assert_array_equal(planes_of(frames_of("out.mkv")[0])[0], expected)
