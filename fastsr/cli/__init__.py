"""The command line. Each command lives in the module of its name, which loads when it is used."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Any

import click

COMMANDS = ["upscale", "video", "compare", "models", "info", "eval", "bench", "train", "export"]
_EXTRA_TORCH = "torch", "PIL", "tensorboard", "filelock"  # which boards do not get by default


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"fastsr.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (ValueError, OSError, ImportError, MemoryError) as error:
            message = str(error) or type(error).__name__
            if isinstance(error, ModuleNotFoundError) and error.name in _EXTRA_TORCH:
                message += "; install fastsr with its extra, as fastsr[torch]"
            raise click.ClickException(message) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fastsr")
def main() -> None:
    """Enlarge pictures and video with small, fast neural networks."""
    atexit.register(_skip_collecting)


def _skip_collecting() -> None:
    """Collecting the libraries' objects at exit only takes time, but Triton lists any left over."""
    if "triton" not in sys.modules:
        gc.freeze()
