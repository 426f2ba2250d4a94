"""Interrupted jobs."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from fastsr.media.video import Encoding, upscale_video
from python_tests.media.video.clips import (
    files,
    numbered,
    numbers,
    packets_of,
    times_of,
    write_clip,
)

COUNT = 260
EXPECTED = [index % 50 for index in range(COUNT)]


@pytest.fixture
def source():
    times = np.cumsum(np.random.default_rng(0).choice([20, 40, 60], COUNT)).tolist()
    options = {"crf": "5", "g": "30", "x264-params": "open-gop=1:b-adapt=0:scenecut=0"}
    frames = numbered(COUNT, (48, 32))  # wide enough for x265 to predict frames
    return write_clip("in.mkv", frames, options=options, times=times, sounds=["aac"])


@pytest.fixture
def interrupt(source, repeater):
    def run(target, at, **settings):
        def progress(done, _):
            if done > at:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            upscale_video(source, target, repeater(2), progress=progress, **settings)
        assert not Path(target).exists()

    return run


def assert_whole(target):
    assert numbers(target) == EXPECTED
    assert times_of(target) == pytest.approx(times_of("in.mkv"), abs=1e-3)
    assert files() == ["in.mkv", target]


@pytest.mark.parametrize(
    ("target", "encoder"), [("out.mp4", None), ("out.mkv", "libx265"), ("out.webm", None)]
)
def test_a_job_carries_on_after_each_interruption(source, interrupt, repeater, target, encoder):
    encoding = Encoding(encoder, 90)
    interrupt(target, 6, encoding=encoding)
    interrupt(target, 9.8, encoding=encoding)
    outcome = upscale_video(source, target, repeater(2), encoding=encoding)
    assert outcome.resumed >= COUNT / 2
    assert outcome.resumed + outcome.frames == COUNT
    assert_whole(target)
    if target != "out.webm":
        assert packets_of(target, audio=0) == packets_of(source, audio=0)


def test_the_same_command_carries_on_after_a_kill(source, video, repeater):
    program = f"""
import os
from fastsr.media.video import upscale_video
kill = lambda done, _: done > 8 and os.kill(os.getpid(), 9)
upscale_video("in.mkv", "out.mp4", {str(repeater(2))!r}, progress=kill)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert "carrying on after" in video(source, "out.mp4")
    assert_whole("out.mp4")


@pytest.mark.parametrize(
    "damage", [lambda tail: b"", lambda tail: bytes(len(tail)), lambda tail: tail[::-1]]
)
def test_a_broken_journal_is_used_as_far_as_it_is_sound(source, interrupt, video, damage):
    interrupt("out.mp4", 10)
    (journal,) = Path().glob(".*")
    content = journal.read_bytes()
    middle = len(content) * 3 // 4
    journal.write_bytes(content[:middle] + damage(content[middle:]))
    assert "carrying on after" in video(source, "out.mp4")
    assert_whole("out.mp4")


@pytest.mark.parametrize("change", ["quality", "model", "size", "span", "source"])
def test_work_done_with_other_settings_is_not_used(source, interrupt, video, repeater, change):
    interrupt("out.mp4", 6)
    if change == "source":
        os.utime(source, (0, 0))
    arguments = {
        "quality": ("--quality", 80),
        "model": ("-m", repeater(3), "--scale", 2),
        "size": ("--width", 63),
        "span": ("--duration", 60),
    }
    said = video(source, "out.mp4", *arguments.get(change, ()))
    assert "starting afresh" in said
    assert "carrying on" not in said
    assert_whole("out.mp4")


def test_another_source_of_the_same_size_and_time_starts_afresh(source, interrupt, video):
    with Path(source).open("ab") as file:
        file.write(bytes(2))
    os.utime(source, (0, 0))
    interrupt("out.mp4", 6)
    Path(source).write_bytes(Path(source).read_bytes()[:-1] + b"\1")
    os.utime(source, (0, 0))
    assert "starting afresh" in video(source, "out.mp4")


def test_a_second_run_leaves_a_running_job_alone(source, video, repeater):
    refusals = []

    def progress(*_):
        if not refusals:
            refusals.append(video(source, "out.mp4", status=1))

    upscale_video(source, "out.mp4", repeater(2), progress=progress)
    assert "another process" in refusals[0]
    assert_whole("out.mp4")


def test_damage_in_the_finished_part_is_still_said(source, interrupt, repeater):
    write_clip(source, numbered(400), options={"g": "5"})
    with av.open(source) as clip:
        spoilt = bytes(list(clip.demux())[100])
    content = Path(source).read_bytes()
    Path(source).write_bytes(content.replace(spoilt, spoilt[:4] + bytes(len(spoilt) - 4), 1))
    unbroken = upscale_video(source, "whole.mp4", repeater(2))
    interrupt("out.mp4", 15)
    resumed = upscale_video(source, "out.mp4", repeater(2))
    assert resumed.resumed > 200
    assert resumed.faults == unbroken.faults != []
    assert numbers("out.mp4") == numbers("whole.mp4")


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_work(source, video, repeater):
    target = Path("out.mp4")
    with pytest.raises(FileExistsError, match="--overwrite"):
        upscale_video(source, target, repeater(2), progress=lambda *_: target.write_text("mine"))
    assert target.read_text() == "mine"
    assert "carrying on after" in video(source, "out.mp4", "--overwrite")
    assert_whole("out.mp4")
