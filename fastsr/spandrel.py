"""RepRFN for spandrel, and so for the tools that load their models through it."""

from spandrel import (
    MAIN_REGISTRY,
    Architecture,
    ArchSupport,
    ImageModelDescriptor,
    ModelTiling,
    StateDict,
)

from fastsr.models.base import Model
from fastsr.models.checkpoints import detect, from_state
from fastsr.models.reprfn import RepRFN


class RepRFNArchitecture(Architecture[Model]):
    def __init__(self) -> None:
        super().__init__(id="RepRFN", detect=lambda state: detect(state) is RepRFN)

    def load(self, state_dict: StateDict) -> ImageModelDescriptor[Model]:
        model = from_state(state_dict).fuse()
        return ImageModelDescriptor(
            model,
            model.state_dict(),
            architecture=self,
            purpose="Restoration" if model.scale == 1 else "SR",
            tags=[f"{model.config['channels']}nf", f"{model.config['blocks']}nb"],
            supports_half=False,  # the authors' weights pass float16's range on dither
            supports_bfloat16=True,
            scale=model.scale,
            input_channels=3,
            output_channels=3,
            tiling=ModelTiling.DISCOURAGED,  # attention depends on the whole picture's size
        )


def install() -> None:
    """Let ``spandrel.ModelLoader`` load RepRFN. Calling it again does nothing."""
    MAIN_REGISTRY.add(ArchSupport.from_architecture(RepRFNArchitecture()), ignore_duplicates=True)
