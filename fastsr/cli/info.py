import json
from dataclasses import asdict

import click

from fastsr.cli import options


@click.command()
@click.argument("source")
@options.input_size("The input to count for.", "256x256")
@options.as_json
def command(source: str, size: tuple[int, int], as_json: bool) -> None:
    """Describe a model and count its work.

    SOURCE is a name from `fastsr models`, a checkpoint, a folder or a Hugging Face id.
    """
    from fastsr.evaluation.complexity import complexity
    from fastsr.runtime.sources import open_model

    model = open_model(source)
    width, height = size
    counts = complexity(model, height, width)
    if as_json:
        fields = {**model.description(), "width": width, "height": height, **asdict(counts)}
        click.echo(json.dumps(fields, indent=2))
        return
    arguments = ", ".join(f"{name}={value!r}" for name, value in model.config.items())
    rows = {
        "architecture": f"{model.architecture}({arguments})",
        "scale": model.scale,
        "colour": model.colour,
        "origin": model.origin,
        "licence": model.licence,
        "parameters": f"{counts.parameters:,}",
        "multiply-adds": f"{counts.multiply_adds / 1e9:.4g} G for {width}×{height} "
        f"({counts.multiply_adds / (width * height * 1e3):.1f} k a pixel)",
        "activations": f"{counts.activations / 1e6:.4g} M for {width}×{height}",
        "convolutions": counts.convolutions,
    }
    for label, value in rows.items():
        # The text comes from the file, and must not drive the terminal.
        click.echo("".join(c if c.isprintable() else " " for c in f"{label:<15}{value}"))
