"""The processes of a run: one, or those that torchrun starts."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1
    local_rank: int = 0
    """The rank among the processes of this machine."""

    def mean(self, value: Tensor | float) -> float:
        if self.count == 1:
            return torch.as_tensor(value).item()
        total = torch.as_tensor(value, dtype=torch.float32, device=self.device).detach().clone()
        distributed.all_reduce(total)
        return total.item() / self.count

    def gather[T](self, job: Callable[[], T]) -> list[T]:
        """Every process's result. A failure in one raises in all, so none is left waiting."""
        if self.count == 1:
            return [job()]
        outcome: Any
        try:
            outcome = job()
        except (ValueError, OSError) as error:
            outcome = error
        outcomes: list[Any] = [None] * self.count
        distributed.all_gather_object(outcomes, outcome)
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    def from_first[T](self, job: Callable[[], T]) -> T:
        """Run `job` in the first process alone, and give all its result."""
        first: Any = self.gather(job if self.rank == 0 else lambda: None)[0]
        return first


@contextmanager
def join(device: str) -> Iterator[Processes]:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if device not in ("cpu", "cuda"):
        raise ValueError(f"device must be auto, cpu or cuda, not {device!r}")
    if device == "cuda" and not torch.cuda.is_available():
        raise ValueError("torch finds no CUDA device")
    if not distributed.is_torchelastic_launched():
        yield Processes(torch.device(device))
        return
    local_rank = int(os.environ["LOCAL_RANK"])
    if device == "cuda":
        torch.cuda.set_device(local_rank)
    # The others wait while one process decodes the pictures, which can take hours.
    backend = "nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=timedelta(hours=12))
    try:
        rank, count = distributed.get_rank(), distributed.get_world_size()
        yield Processes(torch.device(device), rank, count, local_rank)
    finally:
        distributed.destroy_process_group()
