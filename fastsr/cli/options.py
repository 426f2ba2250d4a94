"""Options that several commands share, as decorators."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from _fastsr import MAX_THREADS
from fastsr.media.size import Size

Callback = Callable[..., Any]

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

model = click.option(
    "-m",
    "--model",
    metavar="SOURCE",
    help="A name from `fastsr models`, a checkpoint, a folder or a Hugging Face id."
    "  [default: the bundled model for the scale]",
)
threads = click.option(
    "--threads",
    type=click.IntRange(1, MAX_THREADS),
    metavar="N",
    help="CPU threads.  [default: all cores]",
)
ensemble = click.option(
    "--ensemble", is_flag=True, help="Average 8 flips and rotations: a little better, 8× slower."
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace results that already exist.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _check_device(context: click.Context, option: click.Parameter, name: str) -> str:
    from fastsr.runtime.upscaler import resolve_device

    try:
        resolve_device(name)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error
    return name  # Only "auto" may fall back to the CPU.


device = click.option(
    "--device",
    default="auto",
    show_default=True,
    metavar="auto|cpu|cuda[:N]",
    callback=_check_device,
    help="Where the network runs.",
)


def _parse_size(
    context: click.Context, option: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]{0,8})[x×]([1-9][0-9]{0,8})", text)):
        raise click.BadParameter(f"{text!r} is not a size such as 320x180")
    return int(match[1]), int(match[2])


def input_size(help: str, default: str | None = None) -> Callable[[Callback], Callback]:
    """Add --size, which reaches the command as (width, height)."""
    return click.option(
        "--size", default=default, show_default=True, metavar="WxH", callback=_parse_size, help=help
    )


def precision(default: str) -> Callable[[Callback], Callback]:
    return click.option(
        "--precision",
        type=click.Choice(["exact", "fast"]),
        default=default,
        show_default=True,
        help="float32, or 16-bit arithmetic where the hardware has it.",
    )


def size(command: Callback) -> Callback:
    """Add --scale, --width and --height, which reach `command` as one argument, `size`."""

    @click.option("-s", "--scale", type=float, metavar="S", help="Enlarge by any factor.")
    @click.option("--width", type=int, metavar="W", help="Enlarge to this width.")
    @click.option("--height", type=int, metavar="H", help="Enlarge to this height.")
    @functools.wraps(command)
    def with_size(scale: float | None, width: int | None, height: int | None, **others: Any) -> Any:
        try:
            wanted = Size(scale, width, height)
        except ValueError as error:
            raise click.UsageError(str(error)) from error
        return command(size=wanted, **others)

    return with_size
