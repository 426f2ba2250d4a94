"""Which files of a folder are targets, and which are their ready-made inputs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from fastsr.evaluation.benchmark import match_inputs
from fastsr.media.formats import is_picture
from fastsr.runtime.model_file import listed
from fastsr.training.recipes import Recipe

_TARGETS = re.compile(r"(|.*_)HR", re.IGNORECASE)
_INPUTS = re.compile(r"(|.*_)LR(_.*)?", re.IGNORECASE)
_VALIDATION = re.compile(r"val|valid|validation|(|.*_)val(id)?_HR", re.IGNORECASE)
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

    Validation uses its own folder, or else the data's, or else pictures held out from training. A
    set too small to spare any validates on a picture that it trains on.
    """
    training: list[Files] = []
    held_out: list[Files] = []
    for root in data:
        for files in _find(root, recipe):
            folders = files.target.parent.relative_to(root).parts
            (held_out if any(map(_VALIDATION.fullmatch, folders)) else training).append(files)
    if validation is not None:
        held_out = _find(validation, recipe)
    if not held_out:
        every = max(_HOLD_OUT_ONE_IN, len(training) // _MOST_HELD_OUT)
        held_out = training[every - 1 :: every]
    unseen = {files.target.resolve() for files in held_out}
    training = [files for files in training if files.target.resolve() not in unseen]
    if not training:
        raise ValueError(f"{data[0]} holds only validation pictures")
    return training, held_out or training[:1]


def _find(root: Path, recipe: Recipe) -> list[Files]:
    paired: list[Files] = []
    loose: list[Path] = []
    input_folder = cache(partial(_input_folder, recipe=recipe))  # it lists folders
    for folder, pictures in _pictures(root).items():
        if targets := _enclosing(folder, root, _TARGETS):
            inputs = input_folder(targets)
            if inputs is None:
                paired += map(Files, pictures)
            else:
                matches = match_inputs(pictures, inputs / folder.relative_to(targets), recipe.scale)
                paired += (Files(*match) for match in matches.items())
        else:
            loose += pictures
    if not paired:
        folders = dict.fromkeys(path.parent for path in loose)
        for inputs in dict.fromkeys(_enclosing(folder, root, _INPUTS) for folder in folders):
            _check_not_inputs(inputs, root)
        return [Files(path) for path in loose]
    if strays := [str(path) for path in loose if not _enclosing(path.parent, root, _INPUTS)]:
        raise ValueError(f"{root} has HR folders, but also pictures outside them: {listed(strays)}")
    return paired


def _check_not_inputs(inputs: Path | None, root: Path) -> None:
    """Only the folder that the user names may be called LR by chance."""
    if inputs and (inputs != root or any(map(_TARGETS.fullmatch, _named_in(root.parent)))):
        raise ValueError(
            f"{inputs} is named as if it held inputs, and would be learnt as targets; give the "
            "folder that holds both HR and LR, or rename it"
        )


def _named_in(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in folder.glob("*/")}


def _enclosing(folder: Path, root: Path, name: re.Pattern[str]) -> Path | None:
    within = (path for path in (folder, *folder.parents) if path.is_relative_to(root))
    return next((path for path in within if name.fullmatch(path.name)), None)


def _input_folder(targets: Path, recipe: Recipe) -> Path | None:
    prefix, for_scale = targets.name.lower().removesuffix("hr"), f"x{recipe.scale}"
    siblings = _named_in(targets.parent)
    if own := siblings.get(f"{prefix}lr_{for_scale}") or siblings.get(f"{prefix}lr"):
        return _named_in(own).get(for_scale, own)
    reduced = siblings.get(f"{prefix}lr_bicubic")
    if recipe.degradation != "bicubic" or recipe.zoomed or recipe.tilted or recipe.contrasted:
        return None  # The recipe makes inputs of its own.
    return _named_in(reduced).get(for_scale) if reduced else None


def _pictures(root: Path) -> dict[Path, list[Path]]:
    """By folder, in a fixed order, without hidden files."""
    if not root.is_dir():
        raise FileNotFoundError(f"there is no folder {root}")
    found = defaultdict(list)
    for folder, subfolders, names in root.walk(follow_symlinks=True):  # data sets are often links
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith(".") and is_picture(path := folder / name):
                found[folder].append(path)
    if not found:
        raise ValueError(f"there are no pictures in {root}")
    return found
