"""Pipes, cameras and URLs."""

import base64
import http.server
import os
import re
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastsr.media.video import upscale_video
from fastsr.media.video.handover import Handover
from fastsr.media.video.sources import Source
from python_tests.media.video.clips import (
    frames_of,
    numbered,
    numbers,
    packets_of,
    times_of,
    write_clip,
    yuv_frame,
)

Y4M_HEADER = b"YUV4MPEG2 W32 H24 F25:1 Ip C420\n"
Y4M_FRAMES = [b"FRAME\n" + bytes([20 + 4 * index]) * 768 + b"\x80" * 384 for index in range(50)]


def feed(content):
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[content], daemon=True).start()
    return "pipe"


@pytest.fixture
def launch(repeater):
    def start(*arguments):
        command = [sys.executable, "-m", "fastsr", "video", "-", "-m", repeater(2), *arguments]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(command, **pipes)

    return start


@pytest.fixture
def server():
    """Serves the folder on loopback to user:secret. With ?live, it gives no length."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path = Path(self.path[1:].partition("?")[0])
            if (
                self.headers["Authorization"]
                != "Basic " + base64.b64encode(b"user:secret").decode()
            ):
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="clips"')
                self.end_headers()
            elif not path.exists():
                self.send_error(404)
            else:
                self.send_response(200)
                if not self.path.endswith("?live"):
                    self.send_header("Content-Length", path.stat().st_size)
                self.end_headers()
                self.wfile.write(path.read_bytes())

        def log_message(self, *_):
            pass

    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.delenv("http_proxy", raising=False)
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_a_slow_network_gets_the_newest_frame_and_all_the_sound(repeater, monkeypatch):
    source = write_clip("in.nut", numbered(50), sounds=["aac"])
    all_read = threading.Event()
    close = Handover.close
    monkeypatch.setattr(Handover, "close", lambda self: (close(self), all_read.set()))
    pipe = feed(Path(source).read_bytes())

    outcome = upscale_video(pipe, "out.mkv", repeater(2), progress=lambda *_: all_read.wait(30))
    assert outcome.frames <= 2
    assert outcome.dropped == 50 - outcome.frames
    assert numbers("out.mkv")[-1] == 49
    assert times_of("out.mkv")[-1] == pytest.approx(49 / 25, abs=0.03)
    assert packets_of("out.mkv", audio=0) == packets_of(source, audio=0)


def test_no_live_keeps_every_frame_of_a_pipe(video):
    video(feed(Y4M_HEADER + b"".join(Y4M_FRAMES)), "out.mp4", "--no-live")
    assert numbers("out.mp4") == list(range(50))


def test_an_mp4_that_a_pipe_cannot_deliver_is_explained(launch):
    lumas = np.random.default_rng(0).integers(16, 236, (9, 240, 320))
    write_clip("in.mp4", [yuv_frame((luma, 128, 128), size=(320, 240)) for luma in lumas])
    with launch("-o", "out.mkv") as process:
        _, said = process.communicate(Path("in.mp4").read_bytes())
    assert process.returncode == 1
    assert b"index comes last" in said


def test_each_frame_leaves_before_the_next_comes_and_stdout_holds_nothing_else(launch):
    with launch("-o", "-", "--format", "raw", "--input-format", "yuv4mpegpipe") as process:
        process.stdin.write(Y4M_HEADER)
        for index, frame in enumerate(Y4M_FRAMES[:5]):
            process.stdin.write(frame)
            process.stdin.flush()
            assert process.stdout.read(4608) == bytes([20 + 4 * index]) * 3072 + b"\x80" * 1536
        assert process.communicate() == (b"", b"writing yuv420p, 64x48, 25 fps\n5 frames written\n")
    assert process.returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_stalled_stream_with_a_playable_result(launch, stop):
    with launch("-o", "-", "--format", "mp4", "--encoder-option", "g=1") as process:
        sent = 0
        process.stdin.write(Y4M_HEADER)
        while not select.select([process.stdout], [], [], 0.05)[0]:
            process.stdin.write(Y4M_FRAMES[sent % 50])
            process.stdin.flush()
            sent += 1
        process.send_signal(stop)
        assert process.wait(30) == 0  # with its input still open
        result, said = process.communicate()
    assert said.startswith(f"{len(frames_of(result))} frames written".encode())


def test_signals_end_a_job_whose_reader_has_stalled(launch):
    with launch("-o", "-", "--scale", "32") as process:  # a frame is more than a pipe holds
        process.stdin.write(Y4M_HEADER + b"".join(Y4M_FRAMES[:9]))
        process.stdin.close()
        process.stdout.read(200)  # past the header
        for _ in range(300):
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
        process.kill()
    assert process.returncode == -signal.SIGTERM


@pytest.mark.parametrize("format", ["y4m", "nut", "mkv", "mp4", "ts"])
def test_a_file_goes_whole_to_standard_output(video, capfdbinary, format):
    video(write_clip("in.mkv", numbered(9), sounds=["aac"]), "-", "--format", format)
    assert numbers(capfdbinary.readouterr().out) == list(range(9))


def test_raw_frames_come_in_the_pixel_format_asked_for(video, capfdbinary):
    video(write_clip("in.mkv", numbered(3)), "-", "--format", "raw", "--pixel-format", "rgb24")
    pixels = np.frombuffer(capfdbinary.readouterr().out, np.uint8).reshape(3, 48 * 64 * 3)
    assert abs(pixels - np.array([[4], [8], [12]]) * 255 / 219).max() <= 1


def test_a_device_is_live_and_stops_after_the_duration(video):
    camera = "testsrc=size=32x24:rate=100,realtime"
    said = video(camera, "out.mp4", "--input-format", "lavfi", "--duration", 0.3)
    counts = [int(count) for count in re.findall(r"(\d+) (?:stale )?frames", said)]
    assert sum(counts) == 30
    assert len(frames_of("out.mp4")) == counts[0]


def test_a_live_file_is_not_rushed_through(video, monkeypatch):
    pauses = []
    monkeypatch.setattr("fastsr.media.video.reader.time.sleep", pauses.append)
    video(write_clip("in.mkv", numbered(2), times=[0, 60_000]), "out.mkv", "--live")
    assert 50 < max(pauses) <= 60


def test_a_file_behind_a_url_keeps_every_frame(video, server):
    write_clip("in.mkv", numbered(50))
    assert video(f"http://user:secret@{server}/in.mkv", "out.mp4") == "50 frames written\n"
    assert numbers("out.mp4") == list(range(50))


def test_a_stream_behind_a_url_is_live(server, repeater):
    Path("in.y4m").write_bytes(Y4M_HEADER + b"".join(Y4M_FRAMES))
    written_in_place = []
    outcome = upscale_video(
        f"http://user:secret@{server}/in.y4m?live",
        "out.mkv",
        repeater(2),
        progress=lambda *_: written_in_place.append(Path("out.mkv").exists()),
    )
    assert set(written_in_place) == {True}
    assert outcome.frames + outcome.dropped == 50
    assert numbers("out.mkv")[-1] == 49


@pytest.mark.parametrize(
    "rest",
    ["user:secret@{}/missing", "user:wrongsecret@{}/cut.mkv", "user:secret@{}/cut.mkv?key=secret"],
)
def test_messages_hold_no_passwords(video, server, capfd, rest):
    whole = Path(write_clip("in.mkv", numbered(50))).read_bytes()
    Path("cut.mkv").write_bytes(whole[:-400])
    said = video("http://" + rest.format(server), "out.mp4", status=1)
    assert "http://127.0.0.1" in said
    assert "secret" not in said + "".join(capfd.readouterr())


@given(st.text("ab:/?#@[]%", max_size=4), st.text("ab:/?#@[]%", max_size=4))
def test_a_name_hides_a_password_of_any_characters(before, after):
    for url in (
        "rtsp://me:{}@camera/main",
        "rtsp://camera/user=me_password={}",
        "rtsp:/me:{}@camera",
    ):
        source = Source.named(url.format(f"{before}secret{after}"), None, {})
        assert "secret" not in repr(source)
