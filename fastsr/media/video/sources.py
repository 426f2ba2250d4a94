"""What a name stands for: a file, a pipe, a camera or a URL."""

import os
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import av
from av.container import InputContainer

from fastsr.media.records import file_digest

NETWORK_TIMEOUT = 20
"""Seconds of silence after which a server counts as gone."""

_URL = re.compile(
    r"(?P<scheme>[A-Za-z][\w+.-]+):/+(?:[^/?#]*@)?(?P<host>[\w.-]*)(?P<rest>.*)", re.S
)
_RECORDING_SCHEMES = ("http:", "https:", "ftp:")


@dataclass(frozen=True)
class Source:
    address: str = field(repr=False)
    """What FFmpeg opens. It may hold a password."""
    name: str
    """What messages call it."""
    format: str | None
    options: Mapping[str, str] = field(repr=False)
    file: os.stat_result | None = None
    remote: bool = False

    @classmethod
    def named(cls, name: str, format: str | None, options: Mapping[str, str]) -> Source:
        if name.startswith("file://"):
            name = unquote(urlsplit(name).path)
        if url := _URL.fullmatch(name):
            # Cameras take passwords in paths and queries too, so only the host is shown. A later @
            # means that what looks like the host may be part of a password.
            host = "…" if "@" in url["rest"] else url["host"]
            return cls(name, f"{url['scheme']}://{host}", format, options, remote=True)
        if name == "-":
            return cls("fd:", "standard input", format, options, _if_regular(os.fstat(0)))
        path = Path(name)
        if path.is_char_device():
            return cls(name, name, format or "v4l2", options)
        if format and not os.path.lexists(name):  # a device that only its driver knows
            return cls(name, name, format, options)
        # Without the prefix, FFmpeg reads the start of "a:b.mp4" as a protocol.
        return cls(f"file:{name}", name, format, options, _if_regular(path.stat()))

    def open(self) -> InputContainer:
        timeout = NETWORK_TIMEOUT if self.remote else None
        container = av.open(self.address, "r", self.format, dict(self.options), timeout=timeout)
        if container.format.name == "tty":  # FFmpeg would play a text file as a terminal does
            raise ValueError(f"cannot read {self.name}: it is text, not a video")
        return container

    def is_recording(self, container: InputContainer) -> bool:
        """Whether it waits for its reader, and gives the same frames when it is opened again."""
        on_the_web = self.address.lower().startswith(_RECORDING_SCHEMES)
        return bool(self.file or (on_the_web and (container.duration or _size(container))))

    def identity(self, container: InputContainer) -> object:
        """Changes when the recording does."""
        if self.file:
            path = "/dev/stdin" if self.address == "fd:" else self.address.removeprefix("file:")
            return file_digest(Path(path)), self.format, self.options
        return self.address, _size(container), container.duration, self.format, self.options


def _if_regular(status: os.stat_result) -> os.stat_result | None:
    return status if stat.S_ISREG(status.st_mode) else None


def _size(container: InputContainer) -> int:
    return max(container.size or 0, 0)
