"""Encodes frames and interleaves them with the source's other tracks."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import av
from av import Packet, VideoFrame
from av.container import OutputContainer

from fastsr.media.video.containers import Container
from fastsr.media.video.contents import carry_contents, tags
from fastsr.media.video.encoders import Encoder
from fastsr.media.video.frames import Notify
from fastsr.media.video.journal import Journal
from fastsr.media.video.reader import Reader


@contextmanager
def open_output(address: str, container: Container, streaming: bool) -> Iterator[OutputContainer]:
    """A streamed result is playable however it ends, and is never sought in."""
    options = {"flush_packets": "1"} if streaming else {}
    if container.is_quicktime:
        options["movflags"] = "frag_keyframe+delay_moov" if streaming else "faststart"
        options["movie_timescale"] = "90000"  # the unit of a track's offset
    if container.muxer == "yuv4mpegpipe":
        options["strict"] = "unofficial"  # more than 8 bits
    output = av.open(address, "w", container.muxer, container_options=options)
    try:
        yield output
    except BaseException:
        with suppress(av.FFmpegError):  # the first error is the one to report
            output.close()
        raise
    output.close()


class Writer:
    def __init__(
        self,
        output: OutputContainer,
        container: Container,
        encoder: Encoder,
        reader: Reader,
        journal: Journal | None,
        notify: Notify,
    ) -> None:
        self._output, self._journal = output, journal
        self._video = encoder.add_to(output, container)
        self._video.metadata.update(tags(reader.stream.metadata))
        self._video.disposition = reader.stream.disposition
        self._tracks = carry_contents(reader, output, container, notify)
        output.start_encoding()
        if container.muxer == "rawvideo":  # nothing else tells the next program
            look = encoder.look
            notify(f"writing {encoder.pixel_format}, {look.width}x{look.height}, {look.rate} fps")
        self._earlier = journal.replay() if journal else iter(())
        self._tick = float(encoder.look.time_base)
        self._last_dts = -math.inf
        self.frames = 0

    def write(self, packets: list[Packet], frame: VideoFrame | None) -> None:
        for packet in packets:
            if track := self._tracks.get(packet.stream_index):
                self._write_others(track.carry(packet))
        if frame:
            self._encode(frame)
            self.frames += 1

    def finish(self) -> None:
        self._encode(None)
        for track in self._tracks.values():
            self._write_others(track.carry(None))

    def _write_others(self, packets: Iterable[Packet]) -> None:
        for packet in packets:
            self._catch_up((packet.dts or 0) * float(packet.time_base))
            self._output.mux(packet)

    def _catch_up(self, time: float) -> None:
        """Write what an earlier run encoded, in step with the sound."""
        while self._last_dts * self._tick < time and (packet := next(self._earlier, None)):
            self._write_video(packet)

    def _encode(self, frame: VideoFrame | None) -> None:
        self._catch_up(math.inf)
        for packet in self._video.encode(frame):
            pts, dts = packet.pts or 0, packet.dts or 0
            if not 0 <= pts - dts < 2**31:  # x265 may leave it unset under three frames
                dts = pts
            # Where a new encoder takes over, its first decoding times can overlap the old one's.
            packet.dts = int(max(dts, self._last_dts + 1))
            packet.pts = max(pts, packet.dts)
            if self._journal:
                self._journal.record(packet)
            self._write_video(packet)

    def _write_video(self, packet: Packet) -> None:
        self._last_dts = packet.dts or 0
        packet.stream = self._video
        self._output.mux(packet)
