"""Small super-resolution networks on fast CPU, ARM and CUDA kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastsr import nn, ops
    from fastsr.media.files import upscale_file
    from fastsr.media.video import upscale_video
    from fastsr.models.accelerate import accelerate
    from fastsr.models.checkpoints import load
    from fastsr.models.compact import Compact
    from fastsr.models.prcn import PRCN
    from fastsr.models.reprfn import RepRFN
    from fastsr.models.rfn import RFN
    from fastsr.models.span import SPAN
    from fastsr.runtime.upscaler import Upscaler
    from fastsr.training.api import train

__all__ = [
    "PRCN",
    "RFN",
    "SPAN",
    "Compact",
    "RepRFN",
    "Upscaler",
    "accelerate",
    "load",
    "nn",
    "ops",
    "train",
    "upscale_file",
    "upscale_video",
]

# Names load on first use, so that running a saved model never imports torch.
_HOMES = {
    "Compact": "models.compact",
    "PRCN": "models.prcn",
    "RFN": "models.rfn",
    "RepRFN": "models.reprfn",
    "SPAN": "models.span",
    "Upscaler": "runtime.upscaler",
    "accelerate": "models.accelerate",
    "load": "models.checkpoints",
    "train": "training.api",
    "upscale_file": "media.files",
    "upscale_video": "media.video",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"fastsr.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"fastsr.{name}")
    raise AttributeError(f"module 'fastsr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
