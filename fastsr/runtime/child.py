"""One call in a new interpreter, which takes its memory and threads with it when it ends.

Unlike multiprocessing, this does not run the caller's main script again.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"


def in_child[T](function: Callable[..., T], *arguments: Any) -> T:
    """A ValueError or ImportError is raised here too; any other failure is a ChildProcessError."""
    call = pickle.dumps((function, arguments))
    command = [sys.executable, "-c", _PROGRAM, *sys.path]
    child = subprocess.run(command, input=call, capture_output=True)
    if child.returncode:
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ChildProcessError(f"{ending(child.returncode)}. {last_words}".strip())
    outcome = pickle.loads(child.stdout)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def ending(status: int) -> str:
    """What became of a process that failed."""
    if status > 0:
        return f"it ended with status {status}"
    return f"it was killed by signal {-status}{', perhaps for want of memory' * (status == -9)}"


def _serve() -> None:
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # native libraries print too
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
            outcome = function(*arguments)
        except (ValueError, ImportError) as error:
            outcome = error
        pickle.dump(outcome, answer)
