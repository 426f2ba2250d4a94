import json
import math
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from fastsr.cli import options


@click.command()
@click.option(
    "-m",
    "--model",
    required=True,
    metavar="SOURCE",
    help="A name from `fastsr models`, a checkpoint, a folder, a Hugging Face id, or the "
    "baseline bicubic or lanczos.",
)
@click.option("-s", "--scale", type=click.IntRange(1, 16), help="A baseline's scale.")
@click.option("--hr", required=True, type=options.FOLDER, help="The true pictures.")
@click.option(
    "--lr", type=options.FOLDER, help="Their inputs.  [default: made by MATLAB's bicubic]"
)
@click.option("--crop", type=click.IntRange(min=16), metavar="N", help="Score the central N×N.")
@click.option("--jpeg", type=click.IntRange(1, 100), metavar="Q", help="Compress each input first.")
@click.option("--rgb", is_flag=True, help="Score RGB instead of luma.")
@options.ensemble
@options.precision("exact")
@options.device
@options.threads
@options.as_json
def command(
    model: str,
    scale: int | None,
    hr: Path,
    lr: Path | None,
    crop: int | None,
    jpeg: int | None,
    rgb: bool,
    as_json: bool,
    **engine: Any,
) -> None:
    """Score a model by PSNR and SSIM, as the papers do."""
    from fastsr.evaluation.protocol import Protocol

    enlarge, scale = _enlarger(model, scale, engine)
    protocol = Protocol(scale, hr, lr, crop, jpeg, rgb)
    say = (lambda line: None) if as_json else click.echo
    say(f"{model} ×{scale}{', self-ensemble of 8' * engine['ensemble']} on {hr}")
    say(f"Protocol: {protocol}.\n\n PSNR dB    SSIM")
    scores = []
    for score in protocol.scores(enlarge):
        scores.append(score)
        say(f"{score.psnr:8.3f}  {score.ssim:.4f}  {click.format_filename(score.name)}")
    psnr, ssim = fmean(s.psnr for s in scores), fmean(s.ssim for s in scores)
    say(f"{psnr:8.3f}  {ssim:.4f}  mean of {len(scores)}")
    if as_json:
        report = {
            "model": model,
            "scale": scale,
            "ensemble": engine["ensemble"],
            "protocol": str(protocol),
            "psnr": _finite(psnr),
            "ssim": ssim,
            "images": [asdict(score) | {"psnr": _finite(score.psnr)} for score in scores],
        }
        click.echo(json.dumps(report, indent=2))


def _enlarger(model: str, scale: int | None, engine: dict[str, Any]) -> tuple[Any, int]:
    from fastsr.runtime.resampling import enlarge
    from fastsr.runtime.upscaler import Upscaler

    if model == "bicubic" or model == "lanczos":
        if scale is None:
            raise click.UsageError(f"-m {model} needs --scale")
        if engine["ensemble"]:
            raise click.UsageError(f"--ensemble is for networks; {model} is symmetric already")
        kernel: Any = model
        return partial(enlarge, scale=scale, kernel=kernel), scale
    upscaler = Upscaler(model, **engine)
    if scale not in (None, upscaler.scale):
        raise click.UsageError(f"{model} enlarges ×{upscaler.scale}, not ×{scale}")
    return upscaler, upscaler.scale


def _finite(psnr: float) -> float | None:
    """JSON has no infinity, which a perfect result scores."""
    return psnr if math.isfinite(psnr) else None
