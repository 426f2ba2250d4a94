"""Encoders, names, and what is refused or damaged."""

import gc
import os
import resource
import subprocess
import sys
import wave
from pathlib import Path

import av
import numpy as np
import pytest

from python_tests.command import run_without_torch
from python_tests.media.video.clips import (
    codecs_of,
    files,
    frames_of,
    numbered,
    numbers,
    planes_of,
    write_clip,
    yuv_frame,
)


def noise(count, size=(32, 32)):
    lumas = np.random.default_rng(0).integers(40, 200, (count, *size))
    return [yuv_frame((luma, 128, 128), size=size) for luma in lumas]


@pytest.mark.parametrize(
    ("encoder", "codec"),
    [
        ("libx264", "h264"),
        ("libx265", "hevc"),
        ("libvpx-vp9", "vp9"),
        ("libvpx", "vp8"),
        ("libsvtav1", "av1"),
        ("mpeg4", "mpeg4"),
        ("mpeg2video", "mpeg2video"),
        ("mjpeg", "mjpeg"),
        ("prores_ks", "prores"),
    ],
)
def test_each_encoder_follows_the_quality(video, capfd, encoder, codec):
    write_clip("in.mkv", noise(3))
    errors = []
    for quality in 20, 90:
        video("in.mkv", "out.mkv", "--encoder", encoder, "--quality", quality, "--overwrite")
        assert codecs_of("out.mkv") == [codec]
        before, after = (
            planes_of(frames_of(name)[2].reformat(format="gray"))[0]
            for name in ("in.mkv", "out.mkv")
        )
        errors.append(abs(after[::2, ::2] - before.astype(float)).mean())
    assert errors[1] < errors[0] / 1.5
    assert capfd.readouterr() == ("", "")


def test_an_encoders_own_options_win(video):
    (source,) = frames_of(write_clip("in.mkv", noise(1)))
    video("in.mkv", "out.mkv", "--quality", 1, "--encoder-option", "crf=0")
    assert (planes_of(frames_of("out.mkv")[0])[0][::2, ::2] == planes_of(source)[0]).all()


@pytest.mark.parametrize("name", ["a:b.mp4", "100%d [1] 日本.MP4", "concat:x.mp4"])
def test_names_are_never_interpreted(video, name):
    write_clip("in.mkv", numbered(2))
    Path("in.mkv").rename(name)
    video(name, f"md5:{name}")
    assert numbers(f"md5:{name}") == [0, 1]
    assert files() == sorted([name, f"md5:{name}"])


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("missing.mp4", "out.mp4"), 1, "missing.mp4"),
        (("empty.mp4", "out.mp4"), 1, "cannot read empty.mp4"),
        (("notes.txt", "out.mp4"), 1, "notes.txt"),
        (("sound.wav", "out.mp4"), 1, "sound.wav holds no video"),
        (("in.mkv", "in.mkv", "--overwrite"), 1, "is the input"),
        (("in.mkv", "empty.mp4"), 1, "--overwrite"),
        (("in.mkv", "file://out.ts"), 1, "cannot go to a URL"),
        (("in.mkv", "out.gif"), 1, "the formats are"),
        (("in.mkv", "out"), 1, "needs an extension or --format"),
        (("in.mkv", "out.mp4", "--start", 9), 1, "before the start"),
        (("in.mkv", "out.mp4", "--start", "soon"), 2, "neither seconds"),
        (("in.mkv", "out.mp4", "--encoder", "x266"), 2, "no encoder 'x266'"),
        (("in.mkv", "out.mp4", "--encoder", "aac"), 2, "not video"),
        (("in.mkv", "out.mp4", "--encoder", "ffv1"), 1, "mp4 cannot hold ffv1"),
        (("in.mkv", "out.webm", "--encoder", "libx264"), 1, "libx264"),
        (("in.mkv", "out.nut", "--encoder", "h261"), 1, "h261 cannot encode 64×48"),
        (("in.mkv", "out.mp4", "--encoder-option", "crff=9"), 1, "no option crff"),
        (("in.mkv", "out.mp4", "--scale", 1000), 1, "32000×24000"),
    ],
)
def test_refusals_name_the_cause_and_leave_nothing(video, arguments, status, cause):
    write_clip("in.mkv", numbered(2))
    Path("empty.mp4").touch()
    Path("notes.txt").write_text("Not a video.\n" * 500)
    with wave.open("sound.wav", "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(800))
    before = {name: Path(name).read_bytes() for name in files()}
    assert cause in video(*arguments, status=status)
    assert {name: Path(name).read_bytes() for name in files()} == before


@pytest.mark.parametrize("share", [0.5, 0.93])
@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("in.mp4", {"container_options": {"movflags": "faststart"}, "sounds": ["aac"]}),
        ("in.mkv", {"sounds": ["aac"]}),
        ("in.webm", {"codec": "libvpx"}),
        ("in.avi", {"codec": "ffv1"}),
    ],
)
def test_a_file_that_ends_early_is_converted_as_far_as_it_goes(video, source, settings, share):
    whole = Path(write_clip(source, noise(60), **settings)).read_bytes()
    Path(source).write_bytes(whole[: int(len(whole) * share)])
    assert "ends early" in video(source, "out.mp4", status=1)
    assert 60 * share - 8 < len(frames_of("out.mp4")) < 60
    assert files() == [source, "out.mp4"]
    video(source, "early.mp4", "--duration", 0.2)


def test_long_priming_is_not_taken_for_a_missing_end(video):
    write_clip("in.mkv", numbered(9), sounds=["aac"], sound_rate=8000)
    assert video("in.mkv", "out.mp4") == "9 frames written\n"


def test_an_avi_from_a_pipe_states_no_length(video, capfdbinary):
    with av.open("pipe:1", "w", "avi") as output:
        stream = output.add_stream("ffv1", 25, width=32, height=24)
        for frame in *numbered(3), None:
            output.mux(stream.encode(frame))
    Path("in.avi").write_bytes(capfdbinary.readouterr().out)
    assert video("in.avi", "out.mp4") == "3 frames written\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("arguments", "status"), [((), 0), (("--encoder", "ffv1"), 1)])
def test_the_source_is_closed_without_the_garbage_collector(video, arguments, status):
    write_clip("in.mkv", numbered(2))
    gc.disable()
    try:
        video("in.mkv", "out.mp4", *arguments, status=status)
        still_open = [link.resolve() for link in Path("/proc/self/fd").iterdir()]
    finally:
        gc.enable()
    assert Path("in.mkv").resolve() not in still_open


def test_damage_in_the_middle_is_passed_and_said(video):
    content = bytearray(Path(write_clip("in.mp4", noise(30), options={"g": "5"})).read_bytes())
    content[len(content) // 3 : len(content) // 3 + 1500] = bytes(1500)
    Path("in.mp4").write_bytes(content)
    assert "damaged" in video("in.mp4", "out.mp4", status=1)
    assert frames_of("out.mp4")[-1].time == pytest.approx(29 / 25)


def test_a_link_is_written_through_and_never_onto_the_input(video):
    Path("link.mkv").symlink_to(write_clip("in.mkv", numbered(2)))
    assert "is the input" in video("in.mkv", "link.mkv", "--overwrite", status=1)
    video(write_clip("other.mkv", numbered(3)), "link.mkv", "--overwrite")
    assert numbers("in.mkv") == [0, 1, 2]


def test_a_write_that_fails_is_an_error_and_leaves_no_result(video):
    write_clip("in.mkv", noise(30))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        said = video("in.mkv", "out.y4m", status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "out.y4m: File too large" in said
    assert files() == ["in.mkv"]


def test_x265_with_two_frames_reads_no_unset_time(repeater):
    write_clip("in.mkv", numbered(2, (48, 24)))
    command = [sys.executable, "-m", "fastsr", "video", "in.mkv", "-o", "out.mp4"]
    dirty_heap = os.environ | {"MALLOC_PERTURB_": "165"}
    subprocess.run([*command, "-m", repeater(2), "--encoder=libx265"], env=dirty_heap, check=True)
    assert [frame.time for frame in frames_of("out.mp4")] == pytest.approx([0, 0.04])


@pytest.mark.parametrize("width", [8, 16, 24, 32, 34])
def test_narrow_x265_video_decodes_as_it_was_encoded(video, width):
    scene = np.random.default_rng(0).integers(40, 200, (32, 200))
    pan = [yuv_frame((scene[:, x : x + width], 128, 128), size=(width, 32)) for x in range(60)]
    write_clip("in.mkv", pan)
    video("in.mkv", "out.mkv", "--encoder=libx265", "--encoder-option=x265-params=hash=1")
    with av.open("out.mkv") as result:
        result.streams.video[0].codec_context.options = {"err_detect": "crccheck+explode"}
        assert len(list(result.decode(video=0))) == len(pan)


def test_the_bundled_model_doubles_without_torch():
    write_clip("in.mkv", numbered(2))
    run_without_torch("video", "in.mkv", "-o", "out.mp4")
    assert [(frame.width, frame.height) for frame in frames_of("out.mp4")] == [(64, 48)] * 2
    assert numbers("out.mp4") == [0, 1]
