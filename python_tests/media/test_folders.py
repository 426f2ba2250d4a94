import errno
import fcntl
import os
import pty
import queue
import select
import signal
import struct
import subprocess
import sys
import termios
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fastsr.media import jobs
from python_tests.media.pictures import enlarged, load, names_in, save, scene, sharpener

PICTURES = ["a.png", "b.jpg", "trip/day 1/c.WEBP"]


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(PICTURES):
        save(Path("photos", name), scene(seed=seed))
    return Path("photos")


def assert_result(path, seed):
    np.testing.assert_array_equal(load(path), enlarged(scene(seed=seed)))


def test_subfolders_are_mirrored_and_other_files_counted(upscale, photos):
    (photos / "notes.txt").write_text("not a picture")
    (photos / "._b.jpg").write_bytes(b"\0\5\x16\7")
    (photos / "loop").symlink_to(photos.absolute())
    os.mkfifo(photos / "pipe")
    assert "3 written, 4 left alone" in upscale(photos, "-o", "out").stdout
    assert names_in(Path("out")) == PICTURES
    assert_result("out/a.png", 0)
    with Image.open(f"out/{PICTURES[2]}") as image:
        assert image.format == "WEBP"


def test_without_output_results_go_beside_the_folder(upscale, photos, monkeypatch):
    monkeypatch.chdir(photos)
    upscale(".")
    assert names_in(Path("../photos_x2")) == names_in(Path()) == PICTURES


def test_several_inputs_keep_their_names(upscale):
    upscale("photos/trip", "photos/a.png", "-o", "out")
    assert names_in(Path("out")) == ["a.png", PICTURES[2]]


def test_dry_run_writes_nothing(upscale, photos):
    assert "photos/a.png -> out/a.png (56×40)" in upscale(photos, "-o", "out", "--dry-run").stdout
    assert not Path("out").exists()


def test_bad_files_do_not_stop_the_rest(upscale, photos):
    (photos / "0.jpg").touch()
    (photos / "a2.png").write_bytes((photos / "a.png").read_bytes()[:-60])
    (photos / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    result = upscale(photos, "-o", "out", status=1)
    assert names_in(Path("out")) == PICTURES
    *failures, summary = result.output.splitlines()[-4:]
    assert sorted(line.split(": ")[1] for line in failures) == [
        f"photos/{name}" for name in ("0.jpg", "a2.png", "phone.HEIC")
    ]
    assert summary == "3 written, 3 failed"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_full_disk_stops_the_job_once(upscale, photos, monkeypatch):
    write, attempts = jobs.write_picture, []

    def write_to_full_disk(picture, path, *options):
        attempts.append(path)
        write(picture, Path("/dev/full"), *options)

    for number in range(20):
        save(photos / f"{number}.png")
    monkeypatch.setattr(jobs, "write_picture", write_to_full_disk)
    result = upscale(photos, "-o", "out", "--threads", 1, status=1)
    assert result.output.count(os.strerror(errno.ENOSPC)) == 1
    assert len(attempts) <= 2 and names_in(Path("out")) == []


@pytest.mark.parametrize("held_before", [(jobs.Job, "write"), (jobs, "write_picture")])
def test_writer_that_outlasts_the_job_leaves_no_file(upscale, photos, monkeypatch, held_before):
    step, stopped, held = getattr(*held_before), threading.Event(), queue.Queue()

    def hold(*arguments):
        held.put(threading.current_thread())
        assert stopped.wait(20)
        step(*arguments)

    def enlarge(job, *arguments, enlarge=jobs.Job.enlarge):
        if job.source.name == PICTURES[1]:
            writers.append(held.get(timeout=20))
            raise RuntimeError("stop")
        return enlarge(job, *arguments)

    writers = []
    monkeypatch.setattr(*held_before, hold)
    monkeypatch.setattr(jobs.Job, "enlarge", enlarge)
    with pytest.raises(RuntimeError, match="stop"):
        upscale(photos, "-o", "out")
    stopped.set()
    writers[0].join()
    assert names_in(Path("out")) == []


def test_damage_is_seen_while_other_pictures_are_written(upscale):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    whole = save(Path("many/000.jpg"), noise).read_bytes()
    for number in range(300):
        damaged = whole[:-60] + whole[-2:]
        Path(f"many/{number:03}.jpg").write_bytes(damaged if number % 3 == 2 else whole)
    assert "200 written, 100 failed" in upscale("many", "-o", "out", status=1).output


def test_inputs_that_want_one_name_all_get_a_result(upscale, photos):
    save(photos / "a.tif", scene(seed=5))
    save(photos / "a-2.tif", scene(seed=6))
    upscale(photos, "-o", "out", "--format", "png")
    for name, seed in ("a.png", 0), ("a-3.png", 5), ("a-2.png", 6):
        assert_result(f"out/{name}", seed)
    assert "0 written, 5 already done" in upscale(photos, "-o", "out", "--format", "png").stdout

    upscale("photos/a.png", save(Path("other/a.png"), scene(seed=7)), "-o", "both")
    assert_result("both/a.png", 0)
    assert_result("both/a-2.png", 7)


@pytest.mark.parametrize(
    "arguments",
    [
        ["photos", "-o", "photos"],
        ["photos/a.png", "-o", "photos/../photos/a.png"],
        ["photos/a.png", "-o", "link/a.png"],
        ["photos/b.jpg", "photos/b_x2.jpg"],
    ],
)
def test_inputs_are_never_overwritten(upscale, photos, arguments):
    Path("link").symlink_to(photos)
    save(photos / "b_x2.jpg")
    before = {name: (photos / name).read_bytes() for name in names_in(photos)}
    assert "is an input" in upscale(*arguments, "--overwrite", status=1).stderr
    assert before == {name: (photos / name).read_bytes() for name in before}


def test_other_files_are_replaced_only_when_asked(upscale, photos):
    precious = save(Path("out/a.png")).read_bytes()
    assert "--overwrite" in upscale(photos, "-o", "out", status=1).stderr
    assert Path("out/a.png").read_bytes() == precious
    assert "1 written, 2 already done" in upscale(photos, "-o", "out", "--overwrite").stdout
    assert_result("out/a.png", 0)


@pytest.mark.parametrize(
    "change",
    [["--scale", 3], ["--quality", 50], ["--strip"], ["--ensemble"], ["-m", "other.safetensors"]],
)
def test_results_of_other_settings_are_not_called_done(upscale, photos, change):
    sharpener(seed=1).save("other.safetensors")
    upscale(photos, "-o", "out")
    assert "0 written, 3 failed" in upscale(photos, "-o", "out", *change, status=1).stdout
    assert "3 written" in upscale(photos, "-o", "out", *change, "--overwrite").stdout


def test_changed_sources_and_results_are_not_called_done(upscale, photos):
    upscale(photos, "-o", "out")
    save(photos / "a.png", scene(seed=9))
    Path("out/b.jpg").write_bytes(b"")
    assert "1 already done, 2 failed" in upscale(photos, "-o", "out", status=1).stdout


def test_results_are_not_read_again(upscale, photos):
    for summary in "3 written", "0 written, 3 already done":
        assert upscale(photos, "-o", photos / "big").stdout.splitlines()[-1] == summary
    for summary in "1 written", "0 written, 1 already done":
        assert upscale(*photos.glob("*.png")).stdout.splitlines()[-1] == summary


def test_reading_computing_and_writing_overlap(upscale, photos, monkeypatch):
    meeting = threading.Barrier(3, timeout=10)

    def meet_in(step, name):
        original = getattr(jobs.Job, step)

        def wait_then_run(job, *arguments):
            if job.source == photos / name:
                meeting.wait()
            return original(job, *arguments)

        monkeypatch.setattr(jobs.Job, step, wait_then_run)

    for step, name in zip(["write", "enlarge", "read"], PICTURES, strict=True):
        meet_in(step, name)
    assert "3 written" in upscale(photos, "-o", "out").stdout


STUCK_ENCODER = """
import signal, sys, time
from fastsr.cli import main
from fastsr.media import jobs

def write(picture, path, format, *options, write=jobs.write_picture):
    write(picture, path, format, *options)
    if format.name == "JPEG":
        print("stuck", flush=True)
        time.sleep(100)

jobs.write_picture = write
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit it ignored
main()
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_same_command_carries_on(upscale, sharpener_file, photos, stop):
    command = [sys.executable, "-c", STUCK_ENCODER, "upscale", "-m", sharpener_file, photos]
    with subprocess.Popen([*command, "-o", "out"], stdout=subprocess.PIPE, text=True) as process:
        awaited = {"stuck", "out/a.png"}
        while awaited:
            line = next(process.stdout)
            awaited = {word for word in awaited if word not in line}
        process.send_signal(stop)
        assert process.wait(20) == -stop
        assert stop == signal.SIGKILL or "carries on" in process.stdout.read()
    assert not Path("out/b.jpg").exists()
    assert stop == signal.SIGKILL or set(names_in(Path("out"))) < set(PICTURES)

    assert "already done" in upscale(photos, "-o", "out").stdout
    assert names_in(Path("out")) == PICTURES


def test_terminal_gets_a_bar_with_the_time_left(sharpener_file, photos):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = [sys.executable, "-m", "fastsr", "upscale", "-m", sharpener_file, photos]
    subprocess.run(command, stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    assert select.select([screen], [], [], 0)[0]
    assert b"100% |" in (shown := os.read(screen, 1 << 16)) and b" left" in shown
    os.close(screen)
    os.close(terminal)
