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
    SUBRIP,
    codecs_of,
    frames_of,
    numbered,
    numbers,
    onset_of,
    opened,
    packets_of,
    times_of,
    tone,
    write_clip,
    yuv_frame,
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
    return write_clip(path, numbered(20), sounds=sounds, subtitles=SUBRIP, prepare=prepare)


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


def test_sound_packets_shorter_than_matroskas_tick_do_not_drift(video):
    def add_short_packets(output, _):  # TrueHD's last 1/1200 s
        sound, packets = output.add_stream("pcm_s16le", 48000), []
        for pts in range(0, 19200, 40):
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 80), np.int16), "s16", "stereo")
            frame.sample_rate, frame.time_base, frame.pts = 48000, Fraction(1, 48000), pts
            packets += sound.encode(frame)
        return packets

    video(write_clip("in.mkv", numbered(10), prepare=add_short_packets), "out.mkv")
    with opened("out.mkv") as result:
        assert list(result.decode(audio=0))[-1].time == pytest.approx(0.4, abs=2e-3)


@pytest.mark.parametrize(("target", "channels"), [("out.mov", 8), ("out.ts", 6), ("out.avi", 6)])
def test_surround_sound_is_mixed_down_only_where_it_must_be(video, target, channels):
    said = video(write_clip("in.mkv", numbered(9), sounds=["flac"], layout="7.1"), target)
    assert ("mixed down from 8 to 6" in said) == (channels == 6)
    with opened(target) as result:
        assert next(result.decode(audio=0)).layout.nb_channels == channels


def test_subtitles_that_are_not_utf8_keep_their_bytes(video):
    write_clip("in.mkv", numbered(20), subtitles=SUBRIP.decode().encode("latin-1"))
    video("in.mkv", "out.mp4")
    assert any(b"W\xf6rld" in packet for packet in packets_of("out.mp4", subtitles=0))


def test_closed_captions_are_named(video):
    stream = Path(write_clip("in.h264", numbered(3))).read_bytes()
    payload = b"\xb5\x00\x31GA94\x03\x41\xff\xfc\xc8\xe9\xff"
    caption = b"\0\0\1\x06\x04" + bytes([len(payload)]) + payload + b"\x80"
    Path("in.h264").write_bytes(stream.replace(b"\0\0\1\x65", caption + b"\0\0\1\x65", 1))
    assert "closed captions" in video("in.h264", "out.mp4")


def test_webms_transparency_is_named_and_not_claimed(video):
    frame = yuv_frame((100, 128, 128, 50), "yuva420p")
    assert "transparency" in video(write_clip("in.webm", [frame], codec="libvpx-vp9"), "out.webm")
    with opened("out.webm") as result:
        assert "alpha_mode" not in map(str.lower, result.streams.video[0].metadata)


def test_a_phones_date_outlasts_two_conversions(video):
    date = "2020-01-02T03:04:05.000000Z"
    write_clip(
        "in.mp4",
        numbered(2),
        prepare=lambda output, _: output.metadata.update(creation_time=date, make="Phone"),
        container_options={"movflags": "use_metadata_tags"},
    )
    video("in.mp4", "between.mp4")
    video("between.mp4", "out.mp4")
    with opened("out.mp4") as result:
        assert result.streams.video[0].metadata["creation_time"] == date


def test_a_late_start_keeps_its_sound_in_step_in_avi(video):
    times = list(range(5000, 5400, 40))
    write_clip("in.mkv", numbered(10), times=times, sounds=["pcm_s16le"], sound_start=5)
    assert "left out" not in video("in.mkv", "out.avi", "--encoder", "ffv1")
    assert onset_of("out.avi") - times_of("out.avi")[0] == pytest.approx(0.2, abs=1e-3)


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
    even = times_of("out.y4m")
    assert 30 < len(even) < 45
    assert even[-1] == pytest.approx((times[-1] - times[0]) / 1000, abs=0.05)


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


@pytest.mark.parametrize("start", [0, 7, 410])
@pytest.mark.parametrize(
    ("source", "codec"),
    [
        ("in.avi", "libx264"),
        ("in.avi", "mpeg4"),
        ("in.m2v", "mpeg2video"),
        ("in.m1v", "mpeg1video"),
        ("raw.mp4v", "mpeg4"),
    ],
)
def test_frames_that_the_decoder_holds_back_are_not_late(video, source, codec, start):
    options = {"bf": "2", "b_strategy": "0", "qmax": "2"}
    raw = "m4v" if source.endswith(".mp4v") else None
    write_clip(source, numbered(450, (16, 16)), codec=codec, options=options, container=raw)
    video(source, "out.mp4", "--start", start / 25, "--duration", 0.44)
    assert numbers("out.mp4") == [index % 50 for index in range(start, start + 11)]
    assert times_of("out.mp4") == pytest.approx(np.arange(11) / 25, abs=1e-3)


@pytest.mark.parametrize("source", ["joined.ts", "one keyframe.ts", "no times.h264"])
def test_start_is_found_where_seeking_would_miss_it(video, source):
    def clip(count):
        options = {"g": "1000" if source == "one keyframe.ts" else "25", "sc_threshold": "0"}
        return Path(write_clip(source, numbered(count, (16, 16)), options=options))

    before = clip(110).read_bytes() if source == "joined.ts" else b""
    Path(source).write_bytes(before + clip(600).read_bytes())
    video(source, "out.mp4", "--start", 20.79, "--duration", 0.4)
    video(source, "whole.mp4")
    first = np.searchsorted(np.subtract(times := times_of("whole.mp4"), times[0]), 20.79)
    assert numbers("out.mp4") == numbers("whole.mp4")[first : first + 10]


@pytest.mark.parametrize("source", ["in.mp4", "in.mkv"])
@pytest.mark.parametrize(("duration", "kept"), [(2, [4]), (9.06, [4, 5, 6])])
def test_a_picture_that_is_held_across_the_start_is_kept(video, source, duration, kept):
    write_clip(source, numbered(9), times=[0, 40, 80, 120, 160, 29000, 29040, 29080, 29120])
    video(source, "out.mkv", "--start", 20, "--duration", duration)
    assert numbers("out.mkv") == kept
    assert times_of("out.mkv") == pytest.approx([0, 9, 9.04][: len(kept)], abs=1e-3)
    with opened("out.mkv") as result:
        assert result.duration / 1e6 == pytest.approx(duration, abs=0.05)


def test_a_slide_show_starts_with_the_slide_that_is_up(video):
    header = b"YUV4MPEG2 W8 H8 F1:10 Ip C420\n"
    Path("in.y4m").write_bytes(header + 3 * (b"FRAME\n" + bytes(96)))
    video("in.y4m", "out.mp4", "--start", 3)
    assert times_of("out.mp4") == pytest.approx([0, 7, 17], abs=1e-3)


def test_a_duration_is_whole_when_the_sound_is_stored_far_ahead(video):
    def all_the_sound_first(output, _):
        sound = output.add_stream("mp2", 48000)
        return sound.encode(tone(5, 0))

    unsorted = {"max_interleave_delta": "1"}
    write_clip("in.mkv", numbered(25), prepare=all_the_sound_first, container_options=unsorted)
    video("in.mkv", "out.mkv", "--duration", 0.8)
    assert numbers("out.mkv") == list(range(20))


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
