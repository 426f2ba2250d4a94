"""What every network shares: the choice between engine and layers, fusing, saving and loading."""

import json
import warnings
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx import Proxy
from torch.nn import functional as F

from fastsr.models.branches import Branches
from fastsr.models.computed_weights import copy_of, make_plain
from fastsr.models.dispatch import Dispatcher
from fastsr.models.lowering import lower
from fastsr.models.tracing import label
from fastsr.ops.hooks import has_forward_hook
from fastsr.runtime.model_file import CHANNELS, LIMITS, WEIGHTS_NAME, Colour, SavedModel, listed
from fastsr.runtime.sources import Source, open_model

LARGEST_SIZE = 1024
"""No width or depth is larger. Files choose them, and each layer takes time to build."""


class Model(nn.Module):
    """A subclass passes its constructor's arguments on, and defines `layers`."""

    colour: ClassVar[Colour] = "rgb"
    min_size: ClassVar[int] = 1

    def __init__(self, **config: Any) -> None:
        super().__init__()
        for name, value in config.items():
            _check_sizes(name, value)
        self.config = config
        self.scale: int = config["scale"]
        self.origin = self.licence = "unknown"
        self._dispatcher = Dispatcher()

    def layers(self, x: Tensor) -> Tensor:
        """The network in plain torch, on an input of at least `min_size`."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        if isinstance(x, Proxy):
            return self.layers(x)
        if not isinstance(x, Tensor):
            raise TypeError(
                f"{type(self).__name__} takes a torch tensor, not {type(x).__name__}; "
                "fastsr.Upscaler takes numpy pictures"
            )
        channels = CHANNELS[self.colour]
        if x.ndim != 4 or x.shape[1] != channels or 0 in x.shape[2:] or not x.is_floating_point():
            raise ValueError(
                f"{type(self).__name__} takes floats of shape (N, {channels}, H, W), "
                f"not {x.dtype} of shape {tuple(x.shape)}"
            )
        height, width = x.shape[2:]
        if height >= self.min_size and width >= self.min_size:
            return self._run(x)
        padding = (0, max(self.min_size - width, 0), 0, max(self.min_size - height, 0))
        result = self._run(F.pad(x, padding, mode="replicate"))
        return result[:, :, : height * self.scale, : width * self.scale].contiguous()

    def _run(self, x: Tensor) -> Tensor:
        result = None if self.training else self._dispatcher(self, x, "layers")
        return self.layers(x) if result is None else result

    def fuse(self) -> Self:
        """A copy in the deployed form: each set of branches merged into one convolution."""
        return copy_of(self)._merge_branches()

    def _merge_branches(self) -> Self:
        for name, module in list(self.named_modules()):
            if isinstance(module, Branches):
                self.set_submodule(name, module.fuse())
                self.config["plain"] = True
        return self

    def to_saved(self, origin: str | None = None, licence: str | None = None) -> SavedModel:
        """The deployed form, with a float32 copy of the weights, as it runs without torch."""
        deployed = copy_of(self).to("cpu", torch.float32).eval()
        make_plain(deployed)
        _warn_of_hooks(deployed)
        deployed._merge_branches()
        graph, weights = lower(deployed, CHANNELS[self.colour])
        try:  # loading builds a model from its config, which would silently undo later edits
            built, outlines = lower(self._outline(deployed.config).eval(), graph.channels)
            as_built = built == graph and all(
                w.shape == outlines[n].shape for n, w in weights.items()
            )
        except ValueError:  # a subclass whose constructor takes other arguments
            as_built = False
        return SavedModel(
            graph,
            {name: weight.detach().contiguous().numpy() for name, weight in weights.items()},
            architecture=type(self).__name__ if as_built else f"modified {type(self).__name__}",
            config=deployed.config,
            scale=self.scale,
            min_size=self.min_size,
            colour=self.colour,
            origin=origin or self.origin,
            licence=licence or self.licence,
        )

    def save_pretrained(self, folder: str | PathLike[str]) -> None:
        """Write the deployed form as model.safetensors, with config.json and a model card."""
        saved, folder = self.to_saved(), Path(folder)
        saved.save(folder / WEIGHTS_NAME)
        (folder / "config.json").write_text(json.dumps(saved.config, indent=2) + "\n")
        if not (card := folder / "README.md").exists():  # its author may have added to it
            card.write_text(_CARD.format(model=saved), encoding="utf-8")

    @classmethod
    def from_pretrained(cls, source: Source) -> Self:
        """The model at `source`: fused, in eval mode, on the CPU."""
        saved = open_model(source)
        if saved.architecture not in [base.__name__ for base in cls.__mro__]:
            raise ValueError(f"{source} holds a {saved.architecture}, not a {cls.__name__}")
        return cls.from_saved(saved)

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        state = {name: torch.from_numpy(weight) for name, weight in saved.weights.items()}
        model = cls.from_state(saved.config, state)
        model.origin, model.licence = saved.origin, saved.licence
        return model

    @classmethod
    def from_state(cls, config: dict[str, Any], state: dict[str, Tensor]) -> Self:
        """Build `cls(**config)` in eval mode round a float32 copy of `state`, which must fit."""
        model = cls._outline(config)
        state = {name: value.to(torch.float32, copy=True) for name, value in state.items()}
        _check_state(state, model.state_dict())
        model.load_state_dict(state, assign=True)
        return model.eval()

    @classmethod
    def _outline(cls, config: dict[str, Any]) -> Self:
        """The layers without values, which costs no memory and no random numbers."""
        try:
            with torch.device("meta"):
                return cls(**config)
        except TypeError as error:
            raise ValueError(f"{config} does not describe a {cls.__name__}: {error}") from error


def _warn_of_hooks(model: Model) -> None:
    """Most only watch, so they are no reason to refuse a trained model."""
    hooked = [
        label(layer, name) for name, layer in model.named_modules() if has_forward_hook(layer)
    ]
    if hooked:
        warnings.warn(f"the deployed form lacks the hooks of {listed(hooked)}", stacklevel=3)


def _check_sizes(name: str, value: Any) -> None:
    """Refuse now what could not be saved after training."""
    largest = LIMITS.get(name, LARGEST_SIZE)
    for size in [len(value), *value] if isinstance(value, list) else [value]:
        if isinstance(size, np.integer) or (name == "scale" and type(size) is not int):
            raise ValueError(f"{name} must be a plain int, not {value!r}")
        if type(size) is int and not 1 <= size <= largest:
            raise ValueError(f"{name} must be from 1 to {largest}, not {value}")


def _check_state(state: dict[str, Tensor], expected: dict[str, Tensor]) -> None:
    faults = {
        "missing weights": [name for name in expected if name not in state],
        "surplus weights": [name for name in state if name not in expected],
        "misshapen weights": [
            f"{name} is {tuple(state[name].shape)}, not {tuple(wanted.shape)}"
            for name, wanted in expected.items()
            if name in state and state[name].shape != wanted.shape
        ],
        "weights that are not finite": [n for n, v in state.items() if not v.isfinite().all()],
    }
    if found := [f"{fault}: {listed(names)}" for fault, names in faults.items() if names]:
        raise ValueError("; ".join(found))


_CARD = """\
---
library_name: fastsr
pipeline_tag: image-to-image
tags:
- super-resolution
---

# {model.architecture} ×{model.scale}

- Origin: {model.origin}
- Licence: {model.licence}

Pass this folder, or its Hugging Face id, to `fastsr.load` or to `fastsr upscale -m`.
"""
