"""What a person sees of a run: a progress bar, and curves and pictures in TensorBoard."""

from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

_LOG_EVERY = 10
_SAMPLES = 4


class Monitor:
    def __init__(self, folder: Path, step: int, steps: int) -> None:
        # Points past the checkpoint, from a run that was killed, would draw the curves twice.
        self.board = SummaryWriter(str(folder / "tensorboard"), purge_step=step + bool(step))
        self.bar = tqdm(desc="Training", total=steps, initial=step, unit="step", disable=None)
        self.losses: list[float] = []

    def stepped(self, step: int, loss: float, learning_rate: float) -> None:
        self.bar.update()
        self.losses.append(loss)
        if step % _LOG_EVERY == 0:
            self.board.add_scalar("loss", fmean(self.losses), step)
            self.board.add_scalar("learning_rate", learning_rate, step)
            self.bar.set_postfix(loss=fmean(self.losses), refresh=False)
            self.losses.clear()

    def validated(self, step: int, score: float, samples: list[tuple[Tensor, Tensor]]) -> None:
        self.bar.write(f"step {step} of {self.bar.total}: {score:.3f} dB in validation")
        self.board.add_scalar("validation_psnr", score, step)
        for index, result_and_target in enumerate(samples[:_SAMPLES]):
            self.board.add_image(
                f"result_and_target/{index}", torch.cat(result_and_target, 2), step
            )
        self.board.flush()

    def close(self) -> None:
        self.bar.close()
        self.board.close()
