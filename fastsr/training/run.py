"""A run's folder: its plan, its checkpoint and its result."""

import json
import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

import torch

from fastsr.runtime.staging import staged
from fastsr.training.recipes import Recipe

FORMAT_VERSION = 1
PLAN_NAME = "run.json"
CHECKPOINT_NAME = "checkpoint.pt"
_FIRST_CHECKPOINT_NAME = ".first-checkpoint.pt"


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
    """Of the decoded pictures and how many are trained on, once the run has begun."""

    def write(self, folder: Path) -> None:
        with _durable(folder / PLAN_NAME) as file:
            fields = {"format_version": FORMAT_VERSION, **asdict(self)}
            file.write(json.dumps(fields, indent=2).encode() + b"\n")

    @classmethod
    def read(cls, folder: Path) -> Plan:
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


def begin(folder: Path, plan: Plan, state: dict[str, Any]) -> None:
    """The plan makes the folder a run. A kill before that leaves only hidden files."""
    write_checkpoint(folder, state, _FIRST_CHECKPOINT_NAME)
    plan.write(folder)
    (folder / _FIRST_CHECKPOINT_NAME).replace(folder / CHECKPOINT_NAME)


def write_checkpoint(folder: Path, state: dict[str, Any], name: str = CHECKPOINT_NAME) -> None:
    with _durable(folder / name) as file:
        torch.save(state, file)


def read_checkpoint(folder: Path) -> dict[str, Any]:
    path, first = folder / CHECKPOINT_NAME, folder / _FIRST_CHECKPOINT_NAME
    if first.exists() and not path.exists():  # a kill cut `begin` short
        first.replace(path)
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise ValueError(f"{path} is damaged") from error


@contextmanager
def _durable(target: Path) -> Iterator[BinaryIO]:
    with staged(target) as path, path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())  # or a power cut could keep the new name and lose its content
