"""Tells in microseconds whether any of some Python values has been changed in place."""

import operator
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import is_dataclass
from itertools import chain
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

import _fastsr


class Watch:
    """Sees what dicts and lists hold, and the values of tensors and arrays."""

    def __init__(self, watched: list[Any]) -> None:
        self._tables = [table for table in watched if isinstance(table, dict)]
        self._items = [item for t in self._tables for item in (t, *chain(*t.items()))]
        self._lists = [(live, [*live]) for live in watched if isinstance(live, list)]
        # Reading a GPU's memory at each call would wait for it.
        self._tensors = [(t, t.clone()) for t in watched if isinstance(t, Tensor) and t.is_cpu]
        self._arrays = [(a, a.tobytes()) for a in watched if isinstance(a, np.ndarray)]

    def sees_no_change(self) -> bool:
        return (
            _fastsr.tables_hold(self._tables, self._items)
            and all(
                len(a) == len(b) and all(map(operator.is_, a, b, strict=True))
                for a, b in self._lists
            )
            and all(torch.equal(*pair) for pair in self._tensors)
            and all(array.tobytes() == before for array, before in self._arrays)
        )


def with_contents(values: Iterable[Any]) -> list[Any]:
    """Those, and all that lies in containers, namespaces and dataclasses among them."""
    found: dict[int, Any] = {}
    waiting = list(values)
    while waiting:
        if id(value := waiting.pop()) in found:
            continue
        found[id(value)] = value
        if isinstance(value, (dict, list, tuple)):
            waiting += value.values() if isinstance(value, dict) else value
        elif isinstance(value, (Namespace, SimpleNamespace)) or is_dataclass(value):
            waiting.append(getattr(value, "__dict__", None))
    return list(found.values())
