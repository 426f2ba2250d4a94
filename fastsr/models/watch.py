"""Tells quickly whether any of some Python values has been changed in place."""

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

_MOST_NUMBERS = 8192  # a graph's constants have one for each channel


class Watch:
    """Sees what dicts and lists hold, and the values of small tensors and arrays."""

    def __init__(self, watched: list[Any]) -> None:
        self._tables = [table for table in watched if isinstance(table, dict)]
        self._items = [item for t in self._tables for item in (t, *chain(*t.items()))]
        self._lists = [(live, [*live]) for live in watched if isinstance(live, list)]
        self._tensors = [(t, t.clone()) for t in watched if _is_cheap_tensor(t)]
        arrays = (a for a in watched if isinstance(a, np.ndarray) and a.size <= _MOST_NUMBERS)
        self._arrays = [(array, array.tobytes()) for array in arrays]

    def sees_no_change(self) -> bool:
        return (
            _fastsr.tables_hold(self._tables, self._items)
            and all(
                len(a) == len(b) and all(map(operator.is_, a, b, strict=True))
                for a, b in self._lists
            )
            and all(_are_equal(*pair) for pair in self._tensors)
            and all(array.tobytes() == before for array, before in self._arrays)
        )


def _is_cheap_tensor(value: Any) -> bool:
    """Reading a GPU's memory at each call would wait for it."""
    is_plain = isinstance(value, Tensor) and value.is_cpu and value.layout is torch.strided
    return is_plain and value.numel() <= _MOST_NUMBERS


def _are_equal(a: Tensor, b: Tensor) -> bool:
    return a.equal(b) or (a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all()))


def with_contents(values: Iterable[Any]) -> list[Any]:
    """Those, and all that lies in dicts, lists, tuples, namespaces and dataclasses among them."""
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
