"""Other programs' checkpoints, which only torch reads.

Importing torch takes 250 MB or more for good, so a process that has no other use for it leaves the
work to a child.
"""

import sys
from importlib.util import find_spec

from fastsr.runtime.child import in_child
from fastsr.runtime.model_file import SavedModel


def convert(content: bytes) -> SavedModel:
    """Raises ValueError for a wrong checkpoint, and ImportError without torch."""
    has_interpreter = sys.executable and not getattr(sys, "frozen", False)
    if "torch" in sys.modules or not has_interpreter or not find_spec("torch"):
        return _convert_here(content)
    try:
        return in_child(_convert_here, content)
    except ChildProcessError as error:
        raise ValueError(f"its conversion failed: {error}") from error


def _convert_here(content: bytes) -> SavedModel:
    from fastsr.models.checkpoints import import_checkpoint

    return import_checkpoint(content).to_saved()
