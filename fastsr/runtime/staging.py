"""Files appear under their name whole, or not at all."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".fastsr-partial"


def partial_path(target: Path) -> Path:
    """Always the same for one target, so that the next run clears what a killed one left."""
    name = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    return target.with_name(f".{name}{PARTIAL_SUFFIX}")


@contextmanager
def staged(target: Path, rivals: bool = False) -> Iterator[Path]:
    """Yield an empty file to write, which becomes `target` unless the block raises.

    With `rivals`, several may write `target` at once and the last wins, but no later run clears
    what a kill leaves.
    """
    partial = partial_path(target.with_name(os.urandom(8).hex()) if rivals else target)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial.unlink(missing_ok=True)
    with partial.open("xb") as claim:

        def is_ours() -> bool:
            return partial.exists() and os.path.samestat(os.fstat(claim.fileno()), partial.stat())

        try:
            yield partial
            if not is_ours():
                raise OSError(f"another process is writing {target}")
            partial.replace(target)
        finally:
            if is_ours():
                partial.unlink()


class Drafts:
    """Stages files for other threads, and can take them away without waiting for those."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._targets: set[Path] = set()
        self._withdrawn = False

    @contextmanager
    def staged(self, target: Path) -> Iterator[Path]:
        with ExitStack() as stack:
            stack.callback(self._targets.discard, target)
            with self._lock:
                if self._withdrawn:
                    raise InterruptedError(f"{target} is no longer wanted")
                self._targets.add(target)
                partial = stack.enter_context(staged(target))
            yield partial

    def withdraw(self) -> None:
        """Remove those that are not whole yet, and allow no more."""
        with self._lock:
            self._withdrawn = True
        for target in self._targets.copy():
            partial_path(target).unlink(missing_ok=True)
