"""Sound, subtitles, chapters, attachments and tags, and the times of everything."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition

from fastsr.media.video import upscale_video
from python_tests.media.video.clips import (
    MILLISECOND,
    codecs_of,
    frames_of,
    numbered,
    numbers,
    onset_of,
    opened,
    packets_of,
    times_of,
    write_clip,
)

B_FRAMES = {"crf": "5", "g": "25", "bf": "3", "b_strategy": "0", "sc_threshold": "0"}


def film(path="in.mkv"):
    def prepare(output, _):
        output.metadata.update(title="Grüße; 100% 'real'", camera="Super 8")
        output.streams.audio[1].metadata["language"] = "deu"
        output.streams.audio[1].disposition = Disposition.default
        output.add_attachment("font.ttf", "font/ttf", b"glyphs")
        chapters = enumerate([(0, 500, "One"), (500, 800, "Two")], 1)
        output.set_chapters(
            [
                {
                    "id": id,
                    "start": start,
                    "end": end,
                    "time_base": MILLISECOND,
                    "metadata": {"title": title},
                }
                for id, (start, end, title) in chapters
            ]
        )

    sounds = "flac", "pcm_s16le"
    return write_clip(path, numbered(20), sounds=sounds, subtitles=True, prepare=prepare)


def chapters_of(path):
    with opened(path) as container:
        return [
            (float(chapter["start"] * chapter["time_base"]), chapter["metadata"]["title"])
            for chapter in container.chapters()
        ]


def captions_of(path):
    with opened(path) as container:
        return [
            (
                float(packet.pts * packet.time_base),
                float(packet.duration * packet.time_base),
                caption.dialogue.decode(),
            )
            for packet in container.demux(subtitles=0)
            if packet.size
            for caption in packet.decode()
        ]


def tags_of(path):
    with opened(path) as container:
        return {key.lower(): value for key, value in container.metadata.items()}


def test_matroska_gets_a_copy_of_everything(video):
    assert video(film(), "out.mkv") == "20 frames written\n"
    for stream in {"audio": 0}, {"audio": 1}, {"subtitles": 0}:
        assert packets_of("out.mkv", **stream) == packets_of("in.mkv", **stream)
    assert chapters_of("out.mkv") == [(0, "One"), (0.5, "Two")]
    assert tags_of("out.mkv") == tags_of("in.mkv")
    with opened("out.mkv") as result:
        (font,) = result.streams.attachments
        assert (font.name, font.mimetype, font.data) == ("font.ttf", "font/ttf", b"glyphs")
        german = result.streams.audio[1]
        assert (german.language, german.disposition) == ("deu", Disposition.default)


@pytest.mark.parametrize(
    ("target", "codecs"),
    [
        ("out.mp4", ["h264", "flac", "aac", "mov_text"]),
        ("out.mov", ["h264", "aac", "pcm_s16le", "mov_text"]),
        ("out.webm", ["vp9", "opus", "opus", "webvtt"]),
    ],
)
def test_what_a_container_cannot_hold_is_converted_or_named(video, target, codecs):
    said = video(film(), target)
    assert codecs_of(target) == codecs
    assert "converting audio" in said
    assert "converting subtitle" in said
    assert "font.ttf" in said
    assert onset_of(target) - times_of(target)[0] == pytest.approx(0.4, abs=1e-3)
    assert captions_of(target) == [(0.1, 0.2, "Hello"), (0.4, 0.3, "Wörld")]
    assert chapters_of(target) == [(0, "One"), (0.5, "Two")]
    assert tags_of(target).items() >= {"title": "Grüße; 100% 'real'", "camera": "Super 8"}.items()


def test_quicktime_subtitles_and_chapters_reach_matroska(video):
    video(film(), "between.mp4")
    assert "left out" not in video("between.mp4", "out.mkv")
    assert captions_of("out.mkv") == captions_of("in.mkv")
    assert chapters_of("out.mkv") == chapters_of("in.mkv")


@pytest.mark.parametrize("target", ["out.ts", "out.avi", "out.y4m"])
def test_losses_are_named_before_the_work_starts(repeater, target):
    events = []
    upscale_video(
        film(), target, repeater(2), notify=events.append, progress=lambda *_: events.append(None)
    )
    said = " ".join(events[: events.index(None)]).lower()
    assert all(loss in said for loss in ("subtitle stream 3", "font.ttf", "chapters", "camera"))
    assert numbers(target) == list(range(20))


@pytest.mark.parametrize("target", ["out.mp4", "out.mkv"])
def test_a_cover_is_kept_and_not_taken_for_the_video(video, target):
    def add_cover(output, _):
        cover = output.add_stream("png", width=8, height=8, pix_fmt="rgb24")
        cover.disposition = Disposition.attached_pic
        picture = av.VideoFrame.from_ndarray(np.zeros((8, 8, 3), np.uint8))
        return cover.encode(picture) + cover.encode(None)

    video(write_clip("in.mp4", numbered(3), prepare=add_cover), target)
    assert numbers(target) == [0, 1, 2]
    assert packets_of(target, video=1) == packets_of("in.mp4", video=1) != []


@pytest.mark.parametrize("target", ["out.mp4", "out.mkv", "out.webm"])
@pytest.mark.parametrize("source", ["in.mp4", "in.mkv"])
@pytest.mark.parametrize(("first", "sound_start"), [(0, 0), (0, 0.25), (130, 0)])
def test_variable_rates_and_offsets_keep_their_times(video, source, target, first, sound_start):
    times = (first + np.cumsum([0, 33, 7, 100, 41, 12, 500, 16, 17, 250])).tolist()
    write_clip(
        source, numbered(10), options=B_FRAMES, times=times, sounds=["aac"], sound_start=sound_start
    )
    video(source, target)
    assert numbers(target) == list(range(10))
    assert times_of(target) == pytest.approx(times_of(source), abs=1e-3)
    assert onset_of(target) == pytest.approx(onset_of(source), abs=1e-3)


def test_a_delay_that_avi_cannot_hold_is_named(video):
    write_clip("in.mkv", numbered(9), sounds=["pcm_s16le"], sound_start=0.2)
    assert "the delay of audio stream 1" in video("in.mkv", "out.avi")


def test_a_format_without_timestamps_gets_a_constant_rate(video):
    write_clip("in.mkv", numbered(4), times=[0, 40, 160, 200])
    video("in.mkv", "out.y4m")
    assert numbers("out.y4m") == [0, 1, 1, 1, 2, 3]


@pytest.mark.parametrize("source", ["in.avi", "in.h264", "in.ts", "in.flv"])
def test_sources_with_poor_timestamps_play_evenly(video, source):
    video(write_clip(source, numbered(30), options=B_FRAMES), "out.mp4")
    assert numbers("out.mp4") == list(range(30))
    assert np.diff(times_of("out.mp4")) == pytest.approx(0.04, abs=1e-3)
    assert times_of("out.mp4")[0] < 0.1


def test_a_browser_recording_has_neither_rate_nor_length(video):
    times = np.cumsum(np.random.default_rng(0).integers(28, 39, 40)).tolist()
    write_clip(
        "in.webm",
        numbered(40),
        codec="libvpx",
        times=times,
        container_options={"live": "1"},
        framerate=Fraction(1000),
    )
    video("in.webm", "out.mp4")
    video("in.webm", "out.y4m")
    assert times_of("out.mp4") == pytest.approx(times_of("in.webm"), abs=1e-3)
    assert len(frames_of("out.y4m")) == pytest.approx(40, abs=2)


def test_joined_transport_streams_play_one_after_another(video):
    for name, size in ("a.ts", (32, 24)), ("b.ts", (64, 48)):
        write_clip(name, numbered(48, size), sounds=["aac"])
    Path("in.ts").write_bytes(Path("a.ts").read_bytes() + Path("b.ts").read_bytes())
    assert "size changes" in video("in.ts", "out.mp4")
    assert numbers("out.mp4") == 2 * list(range(48))
    assert np.diff(times_of("out.mp4")) == pytest.approx(0.04, abs=0.07)
    assert len(packets_of("out.mp4", audio=0)) == 2 * len(packets_of("a.ts", audio=0))


@pytest.mark.parametrize("source", ["in.mp4", "in.mkv", "in.ts"])
def test_start_and_duration_cut_on_the_frame(video, source):
    write_clip(source, numbered(850, (16, 16)), options=B_FRAMES, sounds=["mp2"])
    video(source, "out.mp4", "--start", "0:16.5", "--duration", 1)
    before, after = times_of(source), times_of("out.mp4")
    with opened(source) as container:
        start = 16.5 + max(container.start_time, 0) / 1e6
    kept = [index for index, time in enumerate(before) if start <= time + 1e-6 < start + 1]
    assert numbers("out.mp4") == [index % 50 for index in kept]
    assert after == pytest.approx([before[index] - start for index in kept], abs=1e-3)
    assert onset_of("out.mp4") == pytest.approx(onset_of(source) - start, abs=1e-3)
    with opened("out.mp4") as result:
        assert result.duration / 1e6 == pytest.approx(1, abs=0.05)


def test_a_cut_trims_subtitles_and_chapters(video):
    video(film(), "out.mkv", "--start", 0.2, "--duration", 0.4)
    assert captions_of("out.mkv") == [(0, 0.1, "Hello"), (0.2, 0.2, "Wörld")]
    assert chapters_of("out.mkv") == [(0, "One"), (0.3, "Two")]


def test_a_film_rate_stays_exact(video):
    rate = Fraction(24000, 1001)
    header = b"YUV4MPEG2 W8 H8 F24000:1001 Ip C420\n"
    Path("in.y4m").write_bytes(header + 9 * (b"FRAME\n" + bytes(96)))
    video("in.y4m", "out.mp4")
    with opened("out.mp4") as result:
        assert result.streams.video[0].average_rate == rate


@pytest.mark.parametrize("name", ["rabbit320.mp4", "rabbit320.webm"])
def test_real_footage(video, data, name):
    source = data / "inputs/video" / name
    video(source, name, "--scale", 0.25)
    assert times_of(name) == pytest.approx(times_of(source), abs=1e-3)
    assert packets_of(name, audio=0) == packets_of(source, audio=0)
    before, after = frames_of(source)[100], frames_of(name)[100]
    small = before.to_ndarray(width=80, height=60, format="gray", interpolation="LANCZOS")
    assert abs(after.to_ndarray(format="gray") - small.astype(float)).mean() < 3
