"""pgfs convert"""

from pathlib import Path
from typing import Any

import click

import pgfs
from pgfs.cli.options import INPUT, OUTPUT, Command, table_order_option
from pgfs.cli.terminal import say


@click.command(cls=Command)
@click.argument("source", type=INPUT)
@click.argument("destination", type=OUTPUT)
@click.option(
    "--from", "source_format", metavar="SUFFIX", help="The source's format, if its name does not say."
)
@click.option("--to", "format", metavar="SUFFIX", help="The destination's format, if its name does not say.")
@table_order_option
def convert(
    source: Path, destination: Path, source_format: str | None, format: str | None, table_order: Any
) -> None:
    """Write a network in another file format, and say what that loses.

    The formats are .bif, .xml (XMLBIF), .net (Hugin), .xdsl (GeNIe), .dne (Netica) and .uai, and for reading
    .dsc, each with or without .gz. Colours, fonts and notes on the drawing are never kept.

    \b
    Example:
      pgfs convert child.bif.gz child.xdsl
    """
    network = pgfs.load_network(source, format=source_format, table_order=table_order)
    network.save(destination, format=format)
    say(f"Wrote {len(network.variables):,} variables to {destination}.", err=True)
    if lost := network.lost_in(format or destination.name):
        say(f"Lost, since this format has no place for them: {', '.join(lost)}.", err=True)
