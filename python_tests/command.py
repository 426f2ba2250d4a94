"""Running the `fastsr` command."""

import subprocess
import sys

from click.testing import CliRunner

from fastsr.cli import main


def run(*arguments, **options):
    """In this process. A crash is raised, as click would give it the status of a refusal."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def run_without_torch(*arguments):
    """In a process that cannot import torch. It must succeed."""
    program = "import sys; sys.modules['torch'] = None; from fastsr.cli import main; main()"
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
