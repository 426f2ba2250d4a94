"""Models from files: fastsr's own, and the checkpoints that other programs write."""

import io
import math
import pickle
import re
from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from fastsr.models.base import Model
from fastsr.models.compact import Compact
from fastsr.models.locks import lock_across_forks
from fastsr.models.prcn import PRCN
from fastsr.models.reprfn import RepRFN
from fastsr.models.rfn import RFN
from fastsr.models.span import NO_NORM, SPAN
from fastsr.runtime.model_file import is_safetensors, listed
from fastsr.runtime.sources import Source, open_model

State = dict[str, Tensor]

_SIGNATURES: dict[type[Model], str] = {
    RepRFN: r"reprfb1\.",
    RFN: r"rfb1\.convs\.",
    PRCN: r"pieces\.0\.entry\.",
    Compact: r"body\.1\.weight$",
    SPAN: r"block_1\.c1_r\.",
}
ARCHITECTURES = {architecture.__name__: architecture for architecture in _SIGNATURES}
_WRAPPERS = ("params_ema", "params-ema", "params", "net", "state_dict", "model_state_dict", "model")
_PREFIX = re.compile(r"^(module\.|_orig_mod\.)+")  # left by DataParallel and torch.compile
_NUMPY_NUMBERS = "numpy.dtype", "numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar"
_ONE_AT_A_TIME = lock_across_forks()  # torch has one set of safe globals for all threads
_OLD_FORMAT = torch.serialization.MAGIC_NUMBER.to_bytes(10, "little")


def load(source: Source) -> Model:
    """The model at `source`, whatever its architecture: fused, in eval mode, on the CPU."""
    saved = open_model(source)
    if saved.architecture not in ARCHITECTURES:
        raise ValueError(
            f"{source} holds a {saved.architecture!r}, which fastsr has no torch module for; "
            "fastsr.Upscaler can still run it"
        )
    return ARCHITECTURES[saved.architecture].from_saved(saved)


def import_checkpoint(content: bytes) -> Model:
    """The model in the bytes of a .pth, .pt or .safetensors file, in the form it was saved in."""
    return from_state(_unwrap(_deserialise(content)))


def detect(state: State) -> type[Model] | None:
    for architecture, signature in _SIGNATURES.items():
        if any(re.match(signature, key) for key in state):
            return architecture
    return None


def from_state(state: State) -> Model:
    """Keys tell the architecture, and shapes its sizes. Every key must then fit."""
    architecture = detect(state)
    if architecture is None:
        raise ValueError(f"its keys are not RepRFN's, Compact's or SPAN's: {listed([*state], 4)}")
    readers: dict[type[Model], Any] = {RepRFN: _reprfn, Compact: _compact, SPAN: _span}
    if architecture not in readers:
        raise ValueError(
            f"weights alone do not tell all of a {architecture.__name__}'s options; build the "
            "model, call load_state_dict, then write it with save_pretrained"
        )
    return readers[architecture](state)


def _reprfn(state: State) -> Model:
    config = {
        "scale": _scale(state, "upsampler.conv.weight"),
        "channels": _outputs(state, "fea_conv.weight"),
        "blocks": _last_index(state, r"reprfb(\d+)\."),
        "plain": not any("_branch" in key for key in state),
    }
    return RepRFN.from_state(config, state)


def _compact(state: State) -> Model:
    depth = (_last_index(state, r"body\.(\d+)\.") - 1) // 2
    config = {
        "scale": _scale(state, f"body.{2 * depth + 2}.weight"),
        "channels": _outputs(state, "body.0.weight"),
        "depth": depth,
    }
    return Compact.from_state(config, state)


def _span(state: State) -> Model:
    config = {
        "scale": _scale(state, "upsampler.0.weight"),
        "channels": _outputs(state, "conv_cat.weight"),
        "normalise": NO_NORM not in state,
        "plain": not any(".sk." in key for key in state),
    }
    # Beside its chain, a merged convolution may be stale.
    ignored = () if config["plain"] else ("eval_conv.weight", "eval_conv.bias")
    return SPAN.from_state(config, {k: v for k, v in state.items() if not k.endswith(ignored)})


def _outputs(state: State, key: str) -> int:
    if key not in state:
        raise ValueError(f"missing weights: {key}")
    if state[key].ndim != 4:
        raise ValueError(f"misshapen weights: {key} is {tuple(state[key].shape)}, not a kernel")
    return len(state[key])


def _scale(state: State, key: str) -> int:
    outputs = _outputs(state, key)
    scale = math.isqrt(outputs // 3)
    if outputs != 3 * scale**2:
        raise ValueError(f"misshapen weights: {key} has {outputs} outputs; RGB needs 3 × scale²")
    return scale


def _last_index(state: State, pattern: str) -> int:
    return max(int(match[1]) for key in state if (match := re.match(pattern, key)))


class _Unread:
    """Stands in for a numpy number beside the weights, such as the best PSNR."""

    def __init__(self, *arguments: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


def _deserialise(content: bytes) -> Any:
    if _OLD_FORMAT in content[:32]:
        raise ValueError(
            "it is in torch's format from before 1.6, which cannot be read without running its "
            "code; if you trust it, torch.load it with weights_only=False and torch.save it again"
        )
    try:
        if is_safetensors(content):
            return safetensors.torch.load(content)
        stand_ins: list[Any] = [(_Unread, name) for name in _NUMPY_NUMBERS]
        with _ONE_AT_A_TIME, torch.serialization.safe_globals(stand_ins):
            return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file can fail in any way
        # torch's own message goes on to advise turning the safety off.
        refused = isinstance(error, pickle.UnpicklingError) and re.search(
            r"GLOBAL (\S+)", str(error)
        )
        if refused:
            raise ValueError(
                f"it holds a pickled {refused[1]}, and fastsr never runs a checkpoint's code; "
                "save the model's state_dict() alone"
            ) from None
        raise ValueError("it is damaged, or not a checkpoint of weights") from error


def _unwrap(checkpoint: Any) -> State:
    if not isinstance(checkpoint, Mapping):
        raise ValueError(f"it holds a {type(checkpoint).__name__}, not named weights")
    for wrapper in checkpoint if len(checkpoint) == 1 else _WRAPPERS:
        if isinstance(checkpoint.get(wrapper), Mapping):
            checkpoint = checkpoint[wrapper]
            break
    checkpoint = {k: v for k, v in checkpoint.items() if k != "n_averaged"}  # AveragedModel's count
    if others := [str(key) for key, value in checkpoint.items() if not _is_weight(value)]:
        raise ValueError(f"entries that are not dense floating-point tensors: {listed(others)}")
    state = {_PREFIX.sub("", str(key)): value for key, value in checkpoint.items()}
    if len(state) != len(checkpoint):
        raise ValueError("it holds some weights twice, with and without the prefix 'module.'")
    return state


def _is_weight(value: Any) -> bool:
    dense = isinstance(value, Tensor) and value.layout == torch.strided and value.is_cpu
    return dense and value.is_floating_point()
