import click

from fastsr.runtime.catalogue import CATALOGUE


@click.command()
def command() -> None:
    """List the models that have names."""
    rows = [("name", "scale", "weights", "licence", "for")]
    for name, entry in CATALOGUE.items():
        weights = "download" if entry.download else "bundled"
        rows.append((name, f"×{entry.scale}", weights, entry.licence, entry.purpose))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
