"""fastsr's model file: safetensors weights, with the graph and its description as metadata."""

import json
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open

from fastsr.runtime.engine import build_network
from fastsr.runtime.graph import Graph
from fastsr.runtime.staging import staged

FORMAT_VERSION = 1
WEIGHTS_NAME = "model.safetensors"
"""The model file's name in a folder or a Hugging Face repository."""

Colour = Literal["rgb", "luma"]
CHANNELS = {"rgb": 3, "luma": 1}
_METADATA_KEY = "fastsr"
_DESCRIPTION = {
    "architecture": str,
    "config": dict,
    "scale": int,
    "min_size": int,
    "colour": str,
    "origin": str,
    "licence": str,
}
# Callers pad by one and multiply by the other, so a file must not choose them freely.
LIMITS = {"scale": 16, "min_size": 256}


@dataclass(frozen=True, eq=False)
class SavedModel:
    graph: Graph = field(repr=False)
    weights: dict[str, np.ndarray] = field(repr=False)
    architecture: str
    config: dict[str, Any]
    """The arguments of the architecture's constructor."""
    scale: int
    min_size: int = 1
    """The shortest side that the graph takes. Callers pad smaller inputs."""
    colour: Colour = "rgb"
    origin: str = "unknown"
    licence: str = "unknown"

    def description(self) -> dict[str, Any]:
        """Every field but the graph and the weights."""
        return {name: getattr(self, name) for name in _DESCRIPTION}

    def save(self, path: str | PathLike[str]) -> None:
        from safetensors.numpy import save

        self.validate()
        header = {"format_version": FORMAT_VERSION, **self.description(), "graph": self.graph.json}
        weights = {name: np.ascontiguousarray(weight) for name, weight in self.weights.items()}
        with staged(Path(path), rivals=True) as partial:  # as every rank under torchrun is
            partial.write_bytes(save(weights, {_METADATA_KEY: json.dumps(header)}))

    @classmethod
    def read(cls, path: str | PathLike[str]) -> SavedModel:
        """Read and validate a file that `save` wrote. Nothing in it is trusted."""
        try:
            with safe_open(path, "numpy") as file:
                header = _parse_header(file.metadata() or {})
                names = file.keys()
                # Before they are read, as numpy lacks some of the format's types.
                _refuse("not float32", [n for n in names if file.get_slice(n).get_dtype() != "F32"])
                weights = {name: file.get_tensor(name) for name in names}
            description: dict[str, Any] = {name: header.get(name) for name in _DESCRIPTION}
            model = cls(Graph.from_json(header.get("graph", "")), weights, **description)
            model.validate()
        except (SafetensorError, ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not a valid model file: {error}") from error
        return model

    def validate(self) -> None:
        """Refuse a model whose description, weights and graph do not agree."""
        for name, kind in _DESCRIPTION.items():
            if type(getattr(self, name)) is not kind:
                raise ValueError(f"its {name} must be of type {kind.__name__}")
        for name, limit in LIMITS.items():
            if not 1 <= getattr(self, name) <= limit:
                raise ValueError(f"its {name} must be from 1 to {limit}, not {getattr(self, name)}")
        if self.colour not in CHANNELS or CHANNELS[self.colour] != self.graph.channels:
            raise ValueError(
                f"its colour is {self.colour!r}, but its graph takes {self.graph.channels} channels"
            )
        weights = self.weights.items()
        _refuse("not in its graph", sorted(self.weights.keys() - self.graph.weight_names))
        _refuse("not float32", [name for name, value in weights if value.dtype != np.float32])
        _refuse("not finite", [name for name, value in weights if not np.isfinite(value).all()])
        self._validate_sizes()

    def _validate_sizes(self) -> None:
        network = build_network(self.graph, self.weights)

        def result(height: int, width: int) -> tuple[int, ...] | None:
            try:
                return tuple(network.output_shape(height, width))
            except ValueError:
                return None

        side = self.min_size
        if not result(side, side) or (side > 1 and result(side - 1, side - 1)):
            raise ValueError(f"its min_size is {side}, but that is not its graph's smallest input")
        for height, width in (side, side), (side + 1, side + 2), (side + 1009, side + 601):
            if result(height, width) != (
                self.graph.channels,
                height * self.scale,
                width * self.scale,
            ):
                raise ValueError(
                    f"its scale is {self.scale} and its colour {self.colour!r}, but from "
                    f"{width}×{height} its graph gives the shape {result(height, width)}"
                )


def _refuse(fault: str, names: list[str]) -> None:
    if names:
        raise ValueError(f"weights that are {fault}: {listed(names)}")


def _parse_header(metadata: dict[str, str]) -> dict[str, Any]:
    header = json.loads(metadata.get(_METADATA_KEY, "null"))
    if not isinstance(header, dict):
        raise ValueError("fastsr did not write it")
    if (version := header.get("format_version")) != FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version!r} and this fastsr reads {FORMAT_VERSION}; "
            "upgrade fastsr"
        )
    return header


def is_safetensors(content: bytes) -> bool:
    """The format starts with eight bytes of length, then JSON."""
    return content[8:9] == b"{"


def is_model_file(path: Path) -> bool:
    """Whether fastsr wrote this file, whatever its name."""
    with path.open("rb") as start:
        if not is_safetensors(start.read(9)):
            return False
    try:
        with safe_open(path, "numpy") as file:
            return _METADATA_KEY in (file.metadata() or {})
    except SafetensorError as error:
        raise ValueError(f"{path} is a damaged safetensors file: {error}") from error


def listed(names: list[str], most: int = 8) -> str:
    """Enough names to find the fault, in a message that stays readable."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
