"""Times: the part of a source that is wanted, and clocks that jump."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import av
from av import Packet, VideoFrame

_LONGEST_GAP, _LONGEST_OVERLAP = 10, 1
_HELD_FRAMES, _HELD_SECONDS = 1.5, 0.25  # a picture that outlasts either is being held


@dataclass(frozen=True)
class Span:
    """In seconds of the source's clock."""

    origin: float
    """What becomes time 0 of the result."""
    start: float = -math.inf
    end: float = math.inf


class Shown(NamedTuple):
    frame: VideoFrame
    time: float
    length: float


def cut(
    items: Iterator[Packet | Shown], span: Span, rate: Fraction, reached: Callable[[], float]
) -> Iterator[Packet | Shown]:
    """Keep the frames that begin within `span`, and one that is held across its start.

    `reached` tells how far the video has been read, which may be past its last item.
    """
    half_tick, earlier = float(time_base_for(rate) / 2), None

    def held(shown: Shown | None, until: float) -> Iterator[Shown]:
        if shown and until - span.start > min(_HELD_FRAMES / rate, _HELD_SECONDS):
            yield Shown(shown.frame, span.start, min(until, span.end) - span.start)

    for item in items:
        if isinstance(item, Packet):
            yield item
        elif item.time + half_tick < span.start:
            earlier = item
        else:
            yield from held(earlier, item.time)
            earlier = None
            if item.time + half_tick < span.end:
                yield item
    if earlier:
        yield from held(earlier, max(earlier.time + earlier.length, reached()))


def fraction(rational: av.AVRational | Fraction) -> Fraction:
    return Fraction(rational.numerator, rational.denominator)


def time_base_for(rate: Fraction) -> Fraction:
    """The finest tick that divides a field's time and fits in MPEG-4's 16 bits."""
    fields = (2 * rate).numerator
    return Fraction(1, fields * (65535 // fields) or 60000)


def seconds(packet: Packet) -> float | None:
    """When the packet is due to be decoded."""
    stamp = packet.pts if packet.dts is None else packet.dts
    return None if stamp is None else stamp * float(packet.time_base)


def ending(packet: Packet) -> float:
    """When the packet stops being shown."""
    stamp = packet.dts if packet.pts is None else packet.pts
    return (
        -math.inf if stamp is None else (stamp + (packet.duration or 0)) * float(packet.time_base)
    )


def shift(packet: Packet, ticks: int) -> None:
    packet.pts, packet.dts = (t if t is None else t + ticks for t in (packet.pts, packet.dts))


class Splicer:
    """Closes the jumps in time that joined or broadcast MPEG streams have."""

    def __init__(self) -> None:
        self._newest_offset = 0.0
        self._offsets: dict[int, float] = {}
        self._reached: dict[int, float] = {}

    def splice(self, packet: Packet) -> None:
        time, index = seconds(packet), packet.stream_index
        if time is None:
            return
        # Streams meet a jump one by one. All take the first one's offset, to stay in step.
        offset = self._offsets.get(index, self._newest_offset)
        if not self._follows(index, time + offset):
            if not self._follows(index, time + self._newest_offset):
                self._newest_offset = max(self._reached.values()) - time
            offset = self._newest_offset
        tick = float(packet.time_base)
        if packet.stream and packet.stream.type in ("video", "audio"):
            self._offsets[index] = offset
            self._reached[index] = time + offset + (packet.duration or 0) * tick
        shift(packet, round(offset / tick))

    def _follows(self, index: int, time: float) -> bool:
        if index not in self._reached:  # nor ever is a subtitle, whose times say little
            return True
        earliest = self._reached[index] - _LONGEST_OVERLAP
        return earliest < time < max(self._reached.values()) + _LONGEST_GAP
