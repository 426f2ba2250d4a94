"""Write the figures of saved benchmark runs into docs/performance.md, and draw its chart.

pytest --benchmark-only --sweep --benchmark-json run.json
python -m tools.performance_page run.json
"""

import json
import re
from pathlib import Path
from typing import Any

import click
from matplotlib.figure import Figure

from python_tests.benchmarks.table import Row, markdown

FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)
CHARTED = re.compile(
    r"reprfn-x4 (64×64|960×540(, fast)?)|prcn-x4 32×32|span-x4 320×180|tiny-x2 640×360, Upscaler"
)


@click.command()
@click.argument("runs", nargs=-1, required=True, type=click.File())
@click.option("--page", type=click.Path(exists=True, path_type=Path), default="docs/performance.md")
def main(runs: tuple[Any, ...], page: Path) -> None:
    """A row in a later one of RUNS replaces the same row in an earlier one."""
    saved = [json.load(run) for run in runs]
    rows = {row["label"]: Row(**row) for run in saved for row in run["fastsr"]["rows"]}.values()
    targets = [row for row in rows if row.target is not None]
    chart = page.with_suffix(".svg")
    draw([row for row in rows if CHARTED.fullmatch(row.label)], chart)
    parts = [
        hardware(saved[-1]),
        f"![Milliseconds a call for fastsr and its peers]({chart.name})",
        f"### Rows with a target\n\n{markdown(targets)}",
        f"### Other rows\n\n{markdown([row for row in rows if row.target is None])}\n",
    ]
    text = page.read_text(encoding="utf-8")
    page.write_text(FIGURES.sub(lambda _: "\n\n".join(parts), text), encoding="utf-8")


def hardware(run: dict[str, Any]) -> str:
    cpu, ours = run["machine_info"]["cpu"], run["fastsr"]
    versions = ", ".join(f"{name} {version}" for name, version in ours["versions"].items())
    return (
        f"Measured on {cpu['count']} cores of an {cpu['brand_raw']} (family {cpu.get('family')}), "
        f"with the {ours['isa']} kernels. Peers: {versions}."
    )


def draw(rows: list[Row], path: Path) -> None:
    """One panel for each row, with a bar for each engine."""
    heights = [len(row.timed) + 3 for row in rows]
    figure = Figure(figsize=(7, 0.2 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(rows), squeeze=False, height_ratios=heights)[:, 0]
    for row, panel in zip(rows, panels, strict=True):
        times = {"fastsr": row.seconds, **row.timed}
        colours = ["tab:blue"] + ["silver"] * len(row.timed)
        bars = panel.barh(list(times), [1e3 * t for t in times.values()], color=colours)
        panel.bar_label(bars, fmt="{:.1f} ms", padding=3, fontsize=8)
        panel.set_title(f"{row.label}: {row.value:.1f}× the fastest peer", loc="left", fontsize=10)
        panel.set(xticks=[], frame_on=False, xmargin=0.15)
        panel.tick_params(length=0, labelsize=8)
        panel.invert_yaxis()
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    main()
