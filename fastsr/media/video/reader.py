"""One pass over a source: its pictures, and the packets of its other tracks."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from fractions import Fraction

import av
from av import Packet, VideoFrame, VideoStream
from av.format import Flags
from av.stream import Disposition

from fastsr.media.video.frames import Look, Notify, Picture, Step
from fastsr.media.video.sources import Source
from fastsr.media.video.timeline import (
    Shown,
    Span,
    Splicer,
    cut,
    ending,
    fraction,
    seconds,
    shift,
    time_base_for,
)
from fastsr.media.video.unpacking import Unpacker

_SEEK_MARGIN = 15  # seconds: a subtitle may have begun
_INTERLEAVING = 2  # seconds by which a file's sound may trail its pictures
_RUN_UP = 1  # seconds that sound decoders and the deinterlacer get to see before they count
_MISSING_TIME = 0.06  # seconds: a stated length may include the padding of a sound encoder
_AVI_PLACEHOLDER = 2**30  # the frame count of a file that FFmpeg wrote to a pipe
_MOST_PACKETS = 256
_SEGMENTED = ("hls", "dash")


class Reader:
    """Opens a source and reads as far as its first picture."""

    look: Look

    def __init__(
        self,
        source: Source,
        start: float,
        duration: float | None,
        live: bool | None,
        constant_rate: bool,
        notify: Notify,
    ) -> None:
        self.source, self._notify = source, notify
        self.container = source.open()
        self.stream = self._main_stream()
        self.is_recording = source.is_recording(self.container)
        self.live = not self.is_recording if live is None else live
        self.faults: list[str] = []
        self._constant_rate = constant_rate and not self.live
        self._may_jump = bool(self.container.format.flags & Flags.ts_discont.value)
        # These have no presentation times; those that FFmpeg makes up are in decoding order.
        self._by_dts = self.container.format.name in ("avi", "mpegvideo")
        self._rate = _frame_rate(self.stream)
        self._time_base = time_base_for(self._rate)
        self._resume_at = self._latest_frame = self._latest_packet = -math.inf

        beginning = max(self.container.start_time or 0, 0) / av.time_base
        self.span = self._span(beginning, start, duration)
        self._first_time = self.span.origin - start
        whole = self._stated_length() or math.inf
        self.length = min(whole - start, duration or math.inf)
        """Seconds to convert; infinite where that is unknown."""
        if self.length <= 0:
            raise ValueError(f"{source.name} ends at {whole:.2f} s, before the start")
        # Where the clock may jump, only reading up to a time shows where it is.
        can_seek = self.is_recording and not self._may_jump and self.stream.start_time is not None
        if can_seek and start > _SEEK_MARGIN:
            self.container.seek(round((self.span.start - _SEEK_MARGIN) * av.time_base))
        self._skip_until = self.span.start

        self._steps = self._read()
        self.opening: list[Step] = []
        """The steps up to the first picture."""
        for step in self._steps:
            self.opening.append(step)
            if step.picture:
                return
        if "mp4" in self.container.format.name and self.faults and not source.file:
            self.faults = ["an mp4 or mov whose index comes last must be saved to a file first"]
        raise ValueError("; ".join([f"{source.name} has no frames to convert", *self.faults]))

    def skip_to(self, time: float) -> None:
        """Leave out the pictures before this time of the result, but not the packets."""
        self._resume_at = time
        self._skip_until = max(self._skip_until, self.span.origin + time)

    def steps(self) -> Iterator[Step]:
        for steps in self.opening, self._steps:
            for step in steps:
                is_new = step.picture and step.picture.time >= self._resume_at
                yield step if is_new else Step(step.packets, None)

    def close(self) -> None:
        """Free the file or the camera, unless another thread is still waiting for it."""
        with suppress(ValueError):  # which a running generator raises
            self._steps.close()
            self.container.close()

    def _main_stream(self) -> VideoStream:
        for stream in self.container.streams.best("video"), *self.container.streams.video:
            if isinstance(stream, VideoStream) and not is_cover(stream):
                if stream.codec_context is None:
                    raise ValueError(f"PyAV has no decoder for the video in {self.source.name}")
                return stream
        raise ValueError(f"{self.source.name} holds no video")

    def _span(self, beginning: float, start: float, duration: float | None) -> Span:
        end = beginning + start + (duration or math.inf)
        if start:
            return Span(beginning + start, beginning + start, end)
        # A broadcast's or a camera's clock began long ago. A file's own times are kept.
        keeps_times = self.is_recording and not (self._may_jump or self._constant_rate)
        return Span(0 if keeps_times else beginning, end=end)

    def _stated_length(self) -> float | None:
        if self.container.format.name == "avi":  # its duration shrinks with the file
            frames = self.stream.frames
            return None if frames == _AVI_PLACEHOLDER else frames * float(self.stream.time_base)
        is_estimate = self.container.format.flags & Flags.no_timestamps.value or self._may_jump
        return None if is_estimate else (self.container.duration or 0) / av.time_base

    def _read(self) -> Generator[Step]:
        packets: list[Packet] = []
        decoded = self._timed(self._decode(self._demux()))
        wanted = cut(decoded, self.span, self._rate, lambda: self._latest_packet)
        for item in self._unpack(self._retime(wanted)):
            if isinstance(item, Picture):
                yield Step(packets, item)
                packets = []
                continue
            packets.append(item)
            if len(packets) == _MOST_PACKETS:
                yield Step(packets, None)
                packets = []
        yield Step(packets, None)

    def _demux(self) -> Iterator[Packet]:
        splicer = Splicer()
        last = self.span.end + (0 if self.live else _INTERLEAVING)
        earliest, reached, reason, frame_time = 0.0, 0.0, "", float(1 / self._rate)
        try:
            for packet in self.container.demux():
                if not packet.size:  # PyAV ends each stream with an empty packet
                    continue
                if self._may_jump:
                    splicer.splice(packet)
                due = seconds(packet)
                if packet.stream_index != self.stream.index:  # these may be far ahead
                    earliest = min(earliest, due or 0)
                else:
                    self._latest_packet = due or self._latest_frame
                    if self._latest_packet > last:
                        return
                reached = max(reached, ending(packet) + (0 if packet.duration else frame_time))
                reason = "its last packet is cut" if packet.is_corrupt else ""
                yield packet
        except av.FFmpegError as error:
            reason = str(error.strerror)
        stated = self._stated_length() or 0
        if "matroska" in self.container.format.name:  # it counts the sound that precedes time 0
            stated += earliest
        if reached < stated - _MISSING_TIME:
            reason = f"it should last {stated:.2f} s"
        if reason and reached <= self.span.end:
            self.faults.append(f"{self.source.name} ends early, at {reached:.2f} s: {reason}")

    def _decode(self, packets: Iterator[Packet]) -> Iterator[Packet | VideoFrame]:
        decoder = self.stream.codec_context
        waiting: list[Packet | None] = []
        covers = {stream.index for stream in self.container.streams if is_cover(stream)}
        started, damaged = False, 0
        # The times that FFmpeg makes up are late by the frames that the decoder holds back.
        late_frames = decoder.reorder_depth if self._by_dts else 0
        lateness = round(late_frames / self._rate / fraction(self.stream.time_base))

        def frames() -> Iterator[VideoFrame]:
            nonlocal started, damaged
            for packet in waiting:
                try:
                    for frame in decoder.decode(packet):
                        started, damaged = True, damaged + frame.is_corrupt
                        yield frame
                except av.FFmpegError:
                    damaged += started  # the first frames may refer to ones that were not read
            waiting.clear()

        for packet in packets:
            if packet.stream_index != self.stream.index:
                if ending(packet) >= self.span.start - _RUN_UP or packet.stream_index in covers:
                    yield packet
                continue
            shift(packet, -lateness)
            if (seconds(packet) or 0) > self.span.end:
                continue
            # Of what is skipped, only the part after the last keyframe need go further.
            is_early = packet.pts is not None and ending(packet) < self._skip_until - _RUN_UP
            if is_early and packet.is_keyframe:
                if ending(packet) < self.span.start - _RUN_UP:
                    waiting.clear()
                    decoder.flush_buffers()
                    started = False
                for _ in frames():  # an earlier run converted these, but its damage still counts
                    pass
            waiting.append(packet)
            if not is_early or len(waiting) == _MOST_PACKETS:
                yield from frames()
        waiting.append(None)
        yield from frames()
        if damaged and not self.faults:
            self.faults.append(f"{self.source.name} is damaged: {damaged} frames did not decode")

    def _timed(self, items: Iterator[Packet | VideoFrame]) -> Iterator[Packet | Shown]:
        """Give frames rising times on the source's clock."""
        tick = float(self.stream.time_base)
        following = self._first_time
        for frame in items:
            if isinstance(frame, Packet):
                yield frame
                continue
            # Where frames differ in length, the lateness that was taken off may be too much.
            stamp = (frame.dts and max(frame.dts, 0)) if self._by_dts else frame.pts
            now = following if stamp is None else max(stamp * tick, self._latest_frame + 1e-3)
            length = frame.duration * tick or float(1 / self._rate)
            self._latest_frame, following = now, now + length
            yield Shown(frame, now, length)

    def _retime(self, items: Iterator[Packet | Shown]) -> Iterator[Packet | VideoFrame]:
        """Put frames on the result's clock."""
        # A camera or a pipe delivers in real time by itself; these would come in bursts.
        paced = self.live and (self.is_recording or self.container.format.name in _SEGMENTED)
        clock = None
        for item in items:
            if isinstance(item, Packet):
                yield item
                continue
            frame, now, length = item
            if paced:
                clock = clock or time.monotonic() - now
                time.sleep(max(clock + now - time.monotonic(), 0))
            frame.time_base = self._time_base
            frame.pts = round((now - self.span.origin) * self._time_base.denominator)
            frame.duration = round(length * self._time_base.denominator)
            yield frame

    def _unpack(self, items: Iterator[Packet | VideoFrame]) -> Iterator[Packet | Picture]:
        unpacker = None
        for frame in items:
            if isinstance(frame, Packet):
                yield frame
                continue
            if unpacker is None:
                stream = self.stream
                aspect = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio
                unpacker = Unpacker(
                    frame,
                    fraction(aspect or Fraction(1)),
                    self._rate,
                    self._time_base,
                    every_field=not self.live,
                    constant_rate=self._constant_rate,
                    notify=self._notify,
                )
                self.look = unpacker.look
            yield from unpacker.unpack(frame)
        if unpacker:
            yield from unpacker.flush()


def _frame_rate(stream: VideoStream) -> Fraction:
    """Browsers record with no rate at all, and FFmpeg then guesses one frame a millisecond."""
    rate = stream.guessed_rate
    return fraction(rate).limit_denominator(1001) if rate and rate < 1000 else Fraction(30)


def is_cover(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)
