"""Which files of a folder are targets, and which are their ready-made inputs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from fastsr.evaluation.benchmark import match_inputs
from fastsr.media.formats import is_picture
from fastsr.training.recipes import Recipe

_HOLD_OUT_ONE_IN = 40
_MOST_HELD_OUT = 100


@dataclass(frozen=True)
class Files:
    target: Path
    input: Path | None = None


def split(
    data: Sequence[Path], validation: Path | None, recipe: Recipe
) -> tuple[list[Files], list[Files]]:
    """The files to train on and to validate on.

    Validation uses its own folder, or else DIV2K's, or else pictures held out from training. A set
    too small to spare any validates on a picture that it trains on.
    """
    training: list[Files] = []
    held_out: list[Files] = []
    for root in data:
        for folder in _target_folders(root):
            is_validation = re.search(r"(^|_)val(id)?_HR$", folder.name, re.IGNORECASE)
            (held_out if is_validation else training).extend(_files(folder, recipe))
    if not training:
        raise ValueError(f"{data[0]} holds only validation pictures")
    if validation is not None:
        held_out = [files for part in _target_folders(validation) for files in _files(part, recipe)]
    if not held_out:
        every = max(_HOLD_OUT_ONE_IN, len(training) // _MOST_HELD_OUT)
        held_out = training[every - 1 :: every]
        del training[every - 1 :: every]
    return training, held_out or training[:1]


def _target_folders(root: Path) -> list[Path]:
    if not root.is_dir():
        raise FileNotFoundError(f"there is no folder {root}")
    named = [path for path in sorted(root.iterdir()) if _prefix(path) is not None and path.is_dir()]
    return named or [root]


def _prefix(folder: Path) -> str | None:
    match = re.fullmatch(r"(|.*_)HR", folder.name, re.IGNORECASE)
    return match[1] if match else None


def _files(folder: Path, recipe: Recipe) -> list[Files]:
    targets, inputs = _pictures(folder), _input_folder(folder, recipe)
    if inputs is None:
        return [Files(target) for target in targets]
    matches: dict[Path, Path] = {}
    for parent, siblings in groupby(targets, lambda path: path.parent):
        matches |= match_inputs(list(siblings), inputs / parent.relative_to(folder), recipe.scale)
    return [Files(*pair) for pair in matches.items()]


def _input_folder(targets: Path, recipe: Recipe) -> Path | None:
    if (prefix := _prefix(targets)) is None:
        return None
    siblings = {path.name.lower(): path for path in targets.parent.iterdir()}
    if own := siblings.get(f"{prefix}lr".lower()):
        return own / f"X{recipe.scale}" if (own / f"X{recipe.scale}").is_dir() else own
    reduced = siblings.get(f"{prefix}lr_bicubic".lower())
    if reduced and recipe.degradation == "bicubic" and (reduced / f"X{recipe.scale}").is_dir():
        return reduced / f"X{recipe.scale}"
    return None


def _pictures(folder: Path) -> list[Path]:
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
        and is_picture(path)
    ]
    if not found:
        raise ValueError(f"there are no pictures in {folder}")
    return found
