"""Other programs' checkpoints, which only torch reads.

Importing torch takes 250 MB or more for good, so a process that has no other use for it leaves the
work to a child.
"""

import pickle
import subprocess
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec

from fastsr.runtime.model_file import SavedModel

_CHILD = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"


def convert(content: bytes) -> SavedModel:
    """Raises ValueError for a wrong checkpoint, and ImportError without torch."""
    has_interpreter = sys.executable and not getattr(sys, "frozen", False)
    if "torch" in sys.modules or not has_interpreter or not find_spec("torch"):
        return _convert_here(content)
    command = [sys.executable, "-c", _CHILD, *sys.path]
    child = subprocess.run(command, input=content, capture_output=True)
    if child.returncode:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(f"its conversion ended with status {child.returncode} ({last_words})")
    outcome: SavedModel | Exception = pickle.loads(child.stdout)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _convert_here(content: bytes) -> SavedModel:
    from fastsr.models.checkpoints import import_checkpoint

    return import_checkpoint(content).to_saved()


def _serve() -> None:
    outcome: SavedModel | Exception
    try:
        with redirect_stdout(sys.stderr):
            outcome = _convert_here(sys.stdin.buffer.read())
    except (ValueError, ImportError) as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)
