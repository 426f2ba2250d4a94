"""Recipes: everything that decides a run's result, apart from its pictures."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args, get_origin, get_type_hints

Architecture = Literal["RepRFN", "RFN", "PRCN", "Compact"]
Loss = Literal["l1", "mse", "charbonnier", "charbonnier+fft", "patch-rmse"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Sizes are in pixels of the target. An epoch draws `repeats` patches from every picture."""

    architecture: Architecture
    scale: int
    arguments: dict[str, Any] = field(default_factory=dict)
    """For the architecture's constructor, beside `scale`."""
    start: Literal["random", "interpolation"] = "random"

    steps: int | None = None
    """Without it, the run lasts `epochs`."""
    epochs: int = 1001
    repeats: int = 1
    batch: int
    patch: int
    final_patch: int | None = None
    """Larger patches for the last 15% of the run: ESA then pools as it will in use."""

    centred: bool = False
    """Take each picture's middle, not a random place."""
    jitter: int = 0
    """How far a centred patch may stray, so that a small set is not learnt by heart."""
    flips: Literal["mirror", "all"] = "all"
    views: int = 1
    """How often a batch is used, each time flipped another way. A GPU takes patches faster than a
    dozen cores can make them."""
    degradation: Literal["bicubic", "realistic"] = "bicubic"
    candidates: int = 1
    """Of this many places, the one with the most detail is taken."""
    zoomed: float = 0.0
    """The share of patches cut from a reduced copy of their picture."""
    largest_zoom: float = 1.7
    """By how much, at most. Reduced photographs have the sharp edges that cameras' pixels lack."""
    tilted: float = 0.0
    """The share cut at a random angle. To a network these are pictures that it has not seen."""
    recoloured: float = 0.0
    """The share with shuffled colour channels."""
    contrasted: float = 0.0
    """The share whose target gets more contrast before it is degraded."""
    drawings: float = 0.0
    """The share replaced by generated shapes and lettering."""
    patterns: float = 0.0
    """The share replaced by dither, aliased text, checkerboards, noise and flat colours. With any,
    the result is also levelled on flat colours."""

    loss: Loss
    optimiser: Literal["adam", "soap"] = "adam"
    learning_rate: float
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    clip: float | None = None
    """The largest norm of the gradient."""
    schedule: Literal["halving", "plateau", "linear"]
    """Halve every `halve_after` epochs; halve after that many without progress in validation; or
    warm up, hold, and fall to zero."""
    halve_after: int = 100
    min_learning_rate: float = 0.0
    """The run stops when halving takes the rate under this."""
    ema: float = 0.0
    """The decay of the moving average that is validated and saved; 0 keeps the last weights."""
    precision: Literal["float32", "bfloat16"] = "float32"
    compiled: bool = False
    """On a GPU, use `torch.compile`: half a minute at the start saves a quarter of every step."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Recipe).items():
            if get_origin(kind) is Literal and getattr(self, name) not in get_args(kind):
                raise ValueError(
                    f"{name} must be one of {get_args(kind)}, not {getattr(self, name)!r}"
                )
        counts = "scale steps epochs repeats batch patch final_patch candidates halve_after"
        for name in counts.split():
            if (count := getattr(self, name)) is not None and count < 1:
                raise ValueError(f"{name} must be at least 1, not {count}")
        for name in ("zoomed", "tilted", "recoloured", "contrasted", "drawings", "patterns", "ema"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be from 0 to 1, not {getattr(self, name)}")
        if not 1 <= self.views <= (most := 8 if self.flips == "all" else 2):
            raise ValueError(f"views must be from 1 to {most} with these flips, not {self.views}")
        if self.jitter < 0:
            raise ValueError(f"jitter must be at least 0, not {self.jitter}")
        if not self.largest_zoom >= 1:
            raise ValueError(f"largest_zoom must be at least 1, not {self.largest_zoom}")
        if not self.learning_rate > 0:
            raise ValueError(f"learning_rate must be positive, not {self.learning_rate}")
        if self.learning_rate < self.min_learning_rate:
            raise ValueError(
                f"learning_rate must be at least {self.min_learning_rate}, where this recipe stops"
            )
        for patch in self.patches:
            if patch % self.scale:
                raise ValueError(
                    f"the patch, {patch}, is not a multiple of the scale, {self.scale}"
                )

    @property
    def patches(self) -> tuple[int, int]:
        """The side of a patch at the start of the run and at its end."""
        return self.patch, self.final_patch or self.patch

    def at_scale(self, scale: int) -> Recipe:
        """The same recipe at another scale, with inputs of the same size."""
        first, final = (patch // self.scale * scale for patch in self.patches)
        return replace(self, scale=scale, patch=first, final_patch=self.final_patch and final)


_REPRFN_PAPER = Recipe(
    architecture="RepRFN",
    scale=4,
    batch=64,
    patch=192,
    loss="charbonnier+fft",
    learning_rate=5e-4,
    schedule="halving",
)
_PRCN_PAPER = Recipe(
    architecture="PRCN",
    scale=4,
    arguments={"dropout": 0.2},
    repeats=8,
    batch=40,
    patch=128,
    centred=True,
    loss="mse",
    learning_rate=2e-3,
    weight_decay=1e-4,
    schedule="plateau",
    halve_after=5,
    min_learning_rate=2e-5,
)
_FAST = Recipe(
    architecture="RepRFN",
    scale=4,
    arguments={"plain": True},
    start="interpolation",
    steps=36_000,
    batch=8,
    patch=128,
    final_patch=192,
    candidates=3,
    zoomed=0.3,
    recoloured=0.2,
    drawings=0.04,
    patterns=0.05,
    loss="patch-rmse",
    optimiser="soap",
    learning_rate=1.5e-3,
    betas=(0.95, 0.99),
    weight_decay=0.03,
    clip=0.2,
    schedule="linear",
    ema=0.99,
)
# A long run learns a few hundred photographs by heart, so these vary them more.
_TUNING = replace(
    _FAST, steps=7_000, learning_rate=6e-4, zoomed=0.85, largest_zoom=3.5, contrasted=0.35
)
_TILTED = replace(_TUNING, steps=52_000, learning_rate=1e-3, tilted=0.8, largest_zoom=2.6)
_REAL = replace(
    _FAST, steps=10_000, learning_rate=8e-4, zoomed=0.5, tilted=0.6, degradation="realistic"
)
_TINY = replace(
    _FAST.at_scale(2),
    architecture="Compact",
    arguments={"channels": 16, "depth": 6},
    steps=8_000,
    final_patch=None,
    learning_rate=3e-3,
)
_FACES = Recipe(
    architecture="PRCN",
    scale=4,
    start="interpolation",
    steps=14_000,
    batch=8,
    patch=128,
    centred=True,
    jitter=12,
    flips="mirror",
    loss="patch-rmse",
    optimiser="soap",
    learning_rate=1e-3,
    betas=(0.95, 0.99),
    weight_decay=0.02,
    schedule="linear",
    ema=0.99,
)
_GPU = replace(
    _TILTED,
    steps=50_000,
    batch=64,
    patch=192,
    final_patch=None,
    views=4,
    zoomed=0.7,
    tilted=0.5,
    recoloured=0.1,
    contrasted=0.15,
    drawings=0.02,
    patterns=0.03,
    learning_rate=1.2e-3,
    precision="bfloat16",
    compiled=True,
)
_GPU_X2 = replace(
    _GPU, scale=2, steps=16_000, batch=32, patch=128, zoomed=0.4, tilted=0.25, learning_rate=8e-4
)

RECIPES = {
    "reprfn-x4": _FAST,
    "reprfn-x4-tuning": replace(_TUNING, steps=25_000),
    "reprfn-x4-tilted": _TILTED,
    # Back to photographs as they mostly are, in larger batches.
    "reprfn-x4-settling": replace(
        _TILTED,
        steps=12_000,
        batch=16,
        learning_rate=4e-4,
        weight_decay=0.01,
        tilted=0.3,
        recoloured=0,
        contrasted=0,
        drawings=0.01,
        patterns=0.03,
    ),
    "reprfn-x3": _TUNING.at_scale(3),
    # At this scale a camera's own pixels matter, so most patches stay as they are.
    "reprfn-x2": replace(_FAST, steps=8_000, learning_rate=5e-4).at_scale(2),
    "real-x4": replace(_REAL, steps=6_000),
    "real-x2": _REAL.at_scale(2),
    "tiny-x2": _TINY,
    "prcn-x4": _FACES,
    "gpu-reprfn-x4": _GPU,
    "gpu-reprfn-x3": replace(_GPU, steps=13_000, learning_rate=8e-4).at_scale(3),
    "gpu-reprfn-x2": _GPU_X2,
    "gpu-real-x4": replace(_GPU, steps=11_000, learning_rate=8e-4, degradation="realistic"),
    "gpu-real-x2": replace(_GPU_X2, steps=14_000, degradation="realistic"),
    "gpu-tiny-x2": replace(_TINY, steps=22_000, batch=64, patch=96, views=4, patterns=0.03),
    "gpu-prcn-x4": replace(_FACES, steps=11_000, batch=64, views=2, precision="bfloat16"),
    "paper-reprfn-x4": _REPRFN_PAPER,
    "paper-reprfn-x3": replace(_REPRFN_PAPER, scale=3),
    "paper-reprfn-x2": replace(_REPRFN_PAPER, scale=2),
    "paper-reprfn-l1": replace(_REPRFN_PAPER, loss="l1"),
    "paper-reprfn-charbonnier": replace(_REPRFN_PAPER, loss="charbonnier"),
    "paper-reprfn-p": replace(_REPRFN_PAPER, arguments={"plain": True}),
    "paper-rfn": replace(_REPRFN_PAPER, architecture="RFN"),
    "paper-prcn": _PRCN_PAPER,
}
