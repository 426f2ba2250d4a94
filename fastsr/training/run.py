"""A run's folder: its plan, its checkpoint and its result."""

import json
import os
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from fastsr.runtime.staging import staged
from fastsr.training.recipes import Recipe

FORMAT_VERSION = 1
PLAN_NAME = "run.json"
CHECKPOINT_NAME = "checkpoint.pt"


@dataclass(frozen=True)
class Plan:
    """What stays the same through every resume."""

    recipe: Recipe
    data: list[str]
    validation: str | None
    architecture: str
    config: dict[str, Any]
    """The network's, which is that of the starting checkpoint where there is one."""
    origin: str
    licence: str
    checksum: int | None = None
    """Of the decoded pictures, once the run has begun."""

    def write(self, folder: Path) -> None:
        with staged(folder / PLAN_NAME) as path:
            fields = {"format_version": FORMAT_VERSION, **asdict(self)}
            path.write_text(json.dumps(fields, indent=2) + "\n")

    @classmethod
    def read(cls, folder: Path) -> "Plan":
        path = folder / PLAN_NAME
        if not path.is_file():
            raise FileNotFoundError(f"{folder} is not a training run: it has no {PLAN_NAME}")
        try:
            fields = json.loads(path.read_bytes())
            if (version := fields.pop("format_version")) != FORMAT_VERSION:
                raise ValueError(f"it has format version {version!r}; upgrade fastsr")
            recipe = fields.pop("recipe")
            return cls(Recipe(**recipe | {"betas": tuple(recipe["betas"])}), **fields)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ValueError(f"cannot read {path}: {error}") from error


def write_checkpoint(folder: Path, state: dict[str, Any]) -> None:
    with staged(folder / CHECKPOINT_NAME) as path, path.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())  # or a power cut could keep the new name and lose its content


def read_checkpoint(folder: Path) -> dict[str, Any]:
    path = folder / CHECKPOINT_NAME
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise ValueError(f"{path} is damaged") from error
