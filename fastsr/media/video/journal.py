"""The video encoded so far, from which an interrupted job carries on.

A line that names the format and the job, then each packet as a checksum, a header and its bytes.
Whatever precedes a keyframe decodes without what follows, so a new encoder can take over there.
"""

import fcntl
import math
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

from av import Packet

from fastsr.media.video.frames import Notify
from fastsr.runtime.staging import partial_path

FORMAT_VERSION = 1
_FRAMING = struct.Struct("<II")  # the size and the checksum of what follows
_TIMES = struct.Struct("<qqq?")  # pts, dts, duration, and whether it is a keyframe


class Journal:
    def __init__(self, file: BinaryIO, job: str, time_base: Fraction, notify: Notify) -> None:
        self._file, self._time_base = file, time_base
        heading = f"fastsr video journal {FORMAT_VERSION} {job}\n".encode()
        found = file.read(len(heading))
        if found != heading:
            if found:
                notify("starting afresh: the interrupted run had another source or other settings")
            file.seek(0)
            file.truncate()
            file.write(heading)

        self.frames, self.finished = 0, -math.inf
        """How many frames an earlier run finished, and a time just after the last of them."""
        latest, end = -math.inf, len(heading)
        position = end
        for count, packet in enumerate(self.replay()):
            if packet.is_keyframe:
                self.frames, self.finished, end = count, (latest + 0.5) * time_base, position
            latest, position = max(latest, packet.pts or 0), file.tell()
        file.truncate(end)
        file.seek(len(heading))
        if self.frames:
            notify(f"carrying on after {self.frames} frames")
        self.is_worth_keeping = self.frames > 0
        self._is_empty = True

    def replay(self) -> Iterator[Packet]:
        """Read to the end, where recording goes on. A crash may have left a broken record."""
        size_on_disk = os.fstat(self._file.fileno()).st_size
        while len(framing := self._file.read(_FRAMING.size)) == _FRAMING.size:
            size, checksum = _FRAMING.unpack(framing)
            record = self._file.read(min(size, size_on_disk))
            if len(record) < _TIMES.size or zlib.crc32(record) != checksum:
                return
            packet = Packet(len(record) - _TIMES.size)
            packet.update(record[_TIMES.size :])
            packet.pts, packet.dts, packet.duration, packet.is_keyframe = _TIMES.unpack_from(record)
            packet.time_base = self._time_base
            yield packet

    def record(self, packet: Packet) -> None:
        times = _TIMES.pack(packet.pts, packet.dts, packet.duration or 0, packet.is_keyframe)
        checksum = zlib.crc32(packet, zlib.crc32(times))
        self._file.write(_FRAMING.pack(len(times) + packet.size, checksum) + times)
        self._file.write(packet)
        if packet.is_keyframe:
            self._file.flush()
            self.is_worth_keeping |= not self._is_empty
        self._is_empty = False


@contextmanager
def journal_for(target: Path, job: str, time_base: Fraction, notify: Notify) -> Iterator[Journal]:
    """A hidden file beside `target`, which outlasts the block only if that fails midway."""
    path = partial_path(target.with_name(f"{target.name}.journal"))
    path.touch()
    with path.open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(f"another process is writing {target}") from None
        journal = Journal(file, job, time_base, notify)
        try:
            yield journal
            journal.is_worth_keeping = False
        finally:
            if not journal.is_worth_keeping:
                path.unlink()
