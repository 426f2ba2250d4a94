from pathlib import Path

import click

from fastsr.cli import options

_ROW = "{:<{width}}  {:<12}  {:>9}  {:>8}  {:>7}  {:>10}  {:>9}"


@click.command("bench")
@click.option(
    "-m",
    "--model",
    "sources",
    multiple=True,
    metavar="SOURCE",
    help="A model to time; may be repeated.  [default: every bundled model]",
)
@options.input_size("The input to time.", "320x180")
@click.option(
    "--seconds",
    type=click.FloatRange(0, 3600),
    default=1.0,
    show_default=True,
    metavar="S",
    help="How long to repeat each row's frame.",
)
@options.threads
def command(
    sources: tuple[str, ...], size: tuple[int, int], seconds: float, threads: int | None
) -> None:
    """Time the models on this machine's CPU, beside ONNX Runtime if it is installed.

    Every row is the network alone, from float32 to float32, in a process of its own. The last two
    columns compare its time and its result with fastsr's exact ones.
    """
    import _fastsr
    from fastsr.evaluation import speed
    from fastsr.export.trial import agreement, trial_input
    from fastsr.runtime.catalogue import bundled_models
    from fastsr.runtime.sources import open_model

    models = {source: open_model(source) for source in sources or bundled_models()}
    inputs = {source: trial_input(model, *size) for source, model in models.items()}
    threads = threads or _fastsr.available_threads()
    runners = speed.runners()
    click.echo(f"CPU      {speed.describe_cpu(Path('/proc/cpuinfo').read_text())}")
    click.echo(f"kernels  {_fastsr.isa()}{'' if speed.FAST in runners else ', float32 only'}")
    click.echo(f"threads  {threads}\ninput    {size[0]}×{size[1]}\n")

    width = max(len(name) for name in ["model", *models])
    titles = "model", "runner", "ms", "frames/s", "peak MB", "time/exact", "agreement"
    click.echo(_ROW.format(*titles, width=width))
    for source, model in models.items():
        exact = None
        for runner in runners:
            row = speed.measure(model, runner, inputs[source], threads, seconds)
            cells = [f"{row.seconds * 1e3:.2f}", f"{1 / row.seconds:.2f}", row.peak_bytes // 10**6]
            if exact is None:
                exact = row
                cells += ["", ""]
            else:
                decibels = agreement(row.result, exact.result)
                cells += [f"{row.seconds / exact.seconds:.2f}", f"{decibels:.0f} dB"]
            click.echo(_ROW.format(source, runner, *cells, width=width).rstrip())
    if speed.ONNX_RUNTIME not in runners:
        click.echo("\nTo compare with ONNX Runtime: pip install onnx onnxruntime")
