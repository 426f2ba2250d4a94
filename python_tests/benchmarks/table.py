"""The rows that a run ends with."""

import operator
from dataclasses import dataclass, field

_COMPARISONS = {"≥": operator.ge, "≤": operator.le}


@dataclass
class Row:
    label: str
    value: float
    unit: str
    comparison: str
    target: float | None
    seconds: float | None = None
    others: dict[str, float | str] = field(default_factory=dict)
    """The time of each peer, or why it has none."""

    @property
    def timed(self):
        """The peers that ran, fastest first."""
        times = {name: t for name, t in self.others.items() if not isinstance(t, str)}
        return dict(sorted(times.items(), key=lambda item: item[1]))

    @property
    def verdict(self):
        if self.target is None:
            return ""
        return "met" if _COMPARISONS[self.comparison](self.value, self.target) else "MISSED"

    def cells(self):
        peers = [f"{name} {_milliseconds(t)}" for name, t in self.timed.items()]
        space = "" if self.unit == "×" else " "
        unit = space + self.unit
        return [
            self.label,
            "" if self.seconds is None else _milliseconds(self.seconds),
            f"{self.value:.{2 if abs(self.value) < 100 else 0}f}{unit}",
            "" if self.target is None else f"{self.comparison} {self.target:g}{unit}",
            self.verdict,
            ", ".join(peers),
        ]


class Table:
    def __init__(self):
        self.rows = []

    def speedup(self, label, seconds, others, at_least=None):
        """How many times as fast as the fastest of `others`."""
        row = Row(label, float("nan"), "×", "≥", None, seconds, others)
        if row.timed:
            row.value, row.target = min(row.timed.values()) / seconds, at_least
        self.rows.append(row)

    def slowdown(self, label, seconds, others, at_most=None):
        """How many times as long as the fastest of `others`."""
        ratio = seconds / min(others.values())
        self.rows.append(Row(label, ratio, "×", "≤", at_most, seconds, others))

    def limit(self, label, value, unit, at_most=None):
        self.rows.append(Row(label, value, unit, "≤", at_most))

    def floor(self, label, value, unit, at_least):
        self.rows.append(Row(label, value, unit, "≥", at_least))


def markdown(rows):
    """A table that reads well in a terminal too, and under it the peers that have no time."""
    grid = [["", "fastsr, ms", "result", "target", "", "against, ms"]]
    grid += [row.cells() for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*grid, strict=True)]
    widths[-1] = 3
    grid.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, cells, widths, strict=True))} |" for cells in grid]
    absent = {}
    for row in rows:
        for name, reason in row.others.items():
            if name not in row.timed:
                absent.setdefault(f"{name}: {reason}", []).append(row.label)
    notes = [
        f"- {note} ({labels[0] if len(labels) == 1 else f'{len(labels)} rows'})"
        for note, labels in absent.items()
    ]
    return "\n".join([*lines, "", *notes]).strip()


def _milliseconds(seconds):
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:.0f}"
