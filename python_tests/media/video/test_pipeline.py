"""Several frames at once."""

import time

import pytest

from fastsr import Upscaler
from fastsr.media.video import upscale_video
from python_tests.media.video.clips import files, frames_of, numbered, numbers, write_clip


@pytest.mark.parametrize("threads", [1, 3, 4, 6])
@pytest.mark.parametrize(("size", "count"), [((32, 24), 300), ((512, 288), 15)])
def test_frames_keep_their_order_whichever_is_done_first(video, monkeypatch, threads, size, count):
    enlarge = Upscaler.__call__

    def uneven(self, pixels, *others):
        time.sleep(0.01 * (pixels[0, 0, 0] < 3000))
        return enlarge(self, pixels, *others)

    monkeypatch.setattr(Upscaler, "__call__", uneven)
    video(write_clip("in.mkv", numbered(count, size)), "out.nut", "--threads", threads)
    assert numbers("out.nut") == [index % 50 for index in range(count)]


def test_an_encoder_that_holds_frames_back_gets_copies(video):
    write_clip("in.mkv", numbered(12, (512, 288)))
    deep = "--encoder", "ffvhuff", "--pixel-format", "gbrp16le", "--encoder-option", "threads=8"
    video("in.mkv", "out.nut", *deep)
    greys = [frame.to_ndarray()[0, 0, 0] / 256 for frame in frames_of("out.nut")]
    assert greys == pytest.approx([4 * (index + 1) * 255 / 219 for index in range(12)], abs=1)


def test_an_interruption_stops_the_frames_that_are_under_way(repeater, monkeypatch):
    enlarge, finished = Upscaler.__call__, []

    def slow_after_the_first(self, pixels, out, progress):
        if pixels[0, 0, 0] > 2000:
            for _ in range(500):
                progress(0.5)
                time.sleep(0.01)
        finished.append(enlarge(self, pixels, out))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Upscaler, "__call__", slow_after_the_first)
    write_clip("in.mkv", numbered(5, (512, 288)))
    with pytest.raises(KeyboardInterrupt):
        upscale_video("in.mkv", "out.mkv", repeater(2), threads=2, progress=interrupt)
    assert len(finished) == 1
    assert files() == ["in.mkv"]
