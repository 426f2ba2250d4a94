"""Write the weighted mean of models that were trained one from another.

Each run ends with noise of its own, and the mean has less of it. Unrelated runs do not mix.
"""

from dataclasses import replace
from pathlib import Path

import click

from fastsr.runtime.sources import open_model


@click.command(help=__doc__)
@click.option(
    "-m",
    "--model",
    "parts",
    type=(str, click.FloatRange(0, min_open=True)),
    metavar="SOURCE SHARE",
    multiple=True,
    required=True,
)
@click.option("-o", "--output", type=Path, required=True, help="A new .safetensors file.")
def main(parts: list[tuple[str, float]], output: Path) -> None:
    models = [(open_model(source), share) for source, share in parts]
    first, whole = models[0][0], sum(share for _, share in parts)
    if any((model.graph, model.config) != (first.graph, first.config) for model, _ in models):
        raise click.ClickException("the models are not all the same network")
    if output.exists():
        raise click.ClickException(f"{output} exists")
    mean = {
        name: sum(share / whole * model.weights[name] for model, share in models)
        for name in first.weights
    }
    replace(first, weights=mean).save(output)


if __name__ == "__main__":
    main()
