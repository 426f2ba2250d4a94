"""What a command shows while it works: a progress bar, and lines of text above it."""

import sys
from contextlib import nullcontext
from typing import Any

import click


def say(message: str, err: bool = False) -> None:
    click.echo(click.format_filename(message), err=err)  # a name need not be valid text


class Bar:
    """Shown only on a terminal. Scripts are spared the time that tqdm takes to load."""

    def __init__(self, **tqdm_options: Any) -> None:
        self._bar = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(leave=False, **tqdm_options)

    def show(self, done: float, total: float | None) -> None:
        if self._bar is not None:
            self._bar.total = total
            self._bar.update(done - self._bar.n)

    def say(self, message: str, err: bool = False) -> None:
        with nullcontext() if self._bar is None else self._bar.external_write_mode():
            say(message, err)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
