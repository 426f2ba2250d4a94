"""Remembers how each result was made, so that a command can tell its own results from other files.

Records live in the cache folder, to keep users' folders clean. Losing one is safe: the result then
counts as a stranger's file, which is neither replaced nor called done.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from fastsr.runtime.model_file import SavedModel
from fastsr.runtime.sources import cache_folder

_TAIL_BYTES = 1 << 16


def digest(*values: object) -> str:
    """Of values whose `repr` says all about them."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def model_digest(model: SavedModel) -> str:
    total = hashlib.sha256(model.graph.json.encode())
    for name in model.graph.weight_names:
        total.update(model.weights[name].tobytes())
    return total.hexdigest()


def file_digest(path: Path) -> str:
    """Of a file's length, time and ending: enough to notice a change without reading it all."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        file.seek(max(status.st_size - _TAIL_BYTES, 0))
        return digest(status.st_size, status.st_mtime_ns, hashlib.sha256(file.read()).digest())


def remember(target: Path, recipe: str, written: Path) -> None:
    """Call before `written` is renamed to `target`, so that no kill leaves it without a record."""
    record = _record_path(target)
    with suppress(OSError):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(f"{recipe} {file_digest(written)}")


def recipe_of(target: Path) -> str | None:
    """What `remember` was told about `target`, if that is still the same file."""
    with suppress(OSError, ValueError):
        recipe, written = _record_path(target).read_text().split()
        if target.is_file() and written == file_digest(target):
            return recipe
    return None


def _record_path(target: Path) -> Path:
    return cache_folder() / "results-v1" / digest(str(target.parent.resolve()), target.name)
