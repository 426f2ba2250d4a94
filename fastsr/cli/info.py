import json
import re
from dataclasses import asdict

import click


def _parse_size(context: click.Context, option: click.Parameter, text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9][0-9]{0,8})[x×]([1-9][0-9]{0,8})", text)):
        raise click.BadParameter(f"{text!r} is not a size such as 320x180")
    return int(match[1]), int(match[2])


@click.command()
@click.argument("source")
@click.option(
    "--size",
    default="256x256",
    show_default=True,
    metavar="WxH",
    callback=_parse_size,
    help="The input to count for.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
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
