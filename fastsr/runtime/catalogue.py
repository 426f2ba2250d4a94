"""The models that have names."""

from dataclasses import dataclass
from pathlib import Path

BUNDLED_FOLDER = Path(__file__).parents[1] / "pretrained"


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    origin: str


@dataclass(frozen=True)
class Entry:
    scale: int
    purpose: str
    licence: str = "MIT"
    download: Download | None = None
    """Where to get a model that is not bundled."""


CATALOGUE = {
    "real-x2": Entry(2, "everyday pictures: compressed, noisy or soft (the default)"),
    "real-x4": Entry(4, "everyday pictures: compressed, noisy or soft (the default)"),
    "reprfn-x2": Entry(2, "clean pictures"),
    "reprfn-x3": Entry(3, "clean pictures"),
    "reprfn-x4": Entry(4, "clean pictures"),
    "tiny-x2": Entry(2, "live video on small boards"),
    "prcn-x4": Entry(4, "aligned faces of about 32×32", "non-commercial (CelebA)"),
    "reprfn-ntire-x4": Entry(
        4,
        "clean photographs only; the RepRFN authors' weights",
        download=Download(
            "https://raw.githubusercontent.com/laonafahaodange/RepRFN/"
            "82fe2253198ca248f28e1fa745fb8f97f033b9fd/model_zoo/reprfn_ntire_x4.pth",
            "eae6c2e8a7c94048bc392b1333b5a3c1c11c9d84a3bbec9ea7a4e8927436acac",
            "Deng, Yuan, Deng and Lu, https://github.com/laonafahaodange/RepRFN",
        ),
    ),
}


def default_model(scale: float) -> str:
    """The bundled model to enlarge `scale` times with."""
    return "real-x2" if scale <= 2 else "real-x4"


def bundled_path(name: str) -> Path:
    return BUNDLED_FOLDER / f"{name}.safetensors"


def bundled_models() -> list[str]:
    """The names that work without a network."""
    return [name for name in CATALOGUE if bundled_path(name).is_file()]
