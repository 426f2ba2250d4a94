"""Sound, subtitles and covers: copied where the container holds them, and converted where not."""

from collections.abc import Iterator
from fractions import Fraction

import av
from av import AudioResampler, AudioStream, Packet
from av.container import OutputContainer
from av.format import Flags
from av.stream import Stream
from av.subtitles.stream import SubtitleStream

from fastsr.media.video.timeline import Span, ending, seconds

_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")
_BITS_PER_CHANNEL = 96_000


class Track:
    """Copies a stream's packets onto the result's clock."""

    def __init__(self, stream: Stream, span: Span) -> None:
        self.stream, self._span = stream, span
        self._last_dts: int | None = None
        # TrueHD has several packets in some of Matroska's milliseconds, and they must share them.
        may_share = stream.container.format.flags & Flags.ts_nonstrict.value
        self._least_step = int(stream.type == "audio" and not may_share)

    def carry(self, packet: Packet | None) -> Iterator[Packet]:
        """What to write for one packet of the source. None ends the track."""
        for result in self._convert(packet):
            if self._place(result):
                yield result

    def _convert(self, packet: Packet | None) -> Iterator[Packet]:
        if packet:
            yield packet

    def _place(self, packet: Packet) -> bool:
        span = self._span
        start, end = seconds(packet), ending(packet)
        if start is None:
            return False
        if self.stream.type == "subtitle" and start < end:
            start, end = max(start, span.start), min(end, span.end)
            if start >= end:
                return False
        if not span.start <= start < span.end:
            return False
        tick = self.stream.time_base
        pts = round((start - span.origin) / float(tick))
        if self._last_dts is not None:  # muxers refuse times that go back
            pts = max(pts, self._last_dts + self._least_step)
        packet.stream, packet.time_base = self.stream, tick
        packet.pts = packet.dts = self._last_dts = pts
        packet.duration = round((end - start) / float(tick))
        return True


class Cover(Track):
    def _place(self, packet: Packet) -> bool:
        packet.stream = self.stream
        packet.pts = packet.dts = 0
        return True


class ConvertedSound(Track):
    stream: AudioStream

    def __init__(
        self, output: OutputContainer, source: AudioStream, encoder: str, channels: int, span: Span
    ):
        self._decoder = source.codec_context
        rate = self._decoder.sample_rate
        if rate not in (av.Codec(encoder, "w").audio_rates or [rate]):
            rate = 48000
        super().__init__(output.add_stream(encoder, rate), span)
        self._encoder = self.stream.codec_context
        self._encoder.layout = _LAYOUTS[channels - 1]
        self._encoder.bit_rate = _BITS_PER_CHANNEL * channels
        self._encoder.time_base = Fraction(1, rate)
        self._kind: object = None

    def _convert(self, packet: Packet | None) -> Iterator[Packet]:
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:  # players skip such a packet, as they would in a copy
            frames = []
        encoder = self._encoder
        for frame in frames:
            # Broadcasts change their layout between programmes; the encoder cannot.
            if (kind := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._kind:
                self._kind = kind
                self._resampler = AudioResampler(encoder.format, encoder.layout, encoder.rate)
            for resampled in self._resampler.resample(frame):
                yield from encoder.encode(resampled)
        if packet is None:
            yield from encoder.encode(None)


class ConvertedSubtitles(Track):
    stream: SubtitleStream

    def __init__(self, output: OutputContainer, source: SubtitleStream, encoder: str, span: Span):
        super().__init__(output.add_stream(encoder), span)
        self._decoder = source.codec_context
        # Text that is not UTF-8 passes as it is, as it would in a copy.
        self._decoder.options = {"sub_charenc_mode": "ignore"}
        self._decoder.open(strict=False)
        self._encoder = self.stream.codec_context
        self._encoder.subtitle_header = self._decoder.subtitle_header
        self._encoder.time_base = Fraction(1, 1000)

    def _convert(self, packet: Packet | None) -> Iterator[Packet]:
        try:
            subtitle = self._decoder.decode2(packet) if packet else None
        except av.FFmpegError:  # players skip such a packet too
            return
        if packet and subtitle:
            result = self._encoder.encode_subtitle(subtitle)
            result.time_base = packet.time_base
            result.pts, result.dts, result.duration = packet.pts, packet.pts, packet.duration
            yield result
