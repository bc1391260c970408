"""pgfs audit"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import pgfs
from pgfs.cli.options import (
    INPUT,
    Command,
    drop_option,
    jobs_option,
    output_options,
    seed_option,
    table_options,
)
from pgfs.cli.terminal import say


@click.command(cls=Command)
@click.argument("table", type=INPUT)
@click.option("-t", "--target", metavar="NAME", help="The label. With it, models are compared too.")
@click.option(
    "-s",
    "--sensitive",
    multiple=True,
    required=True,
    metavar="NAME",
    help="A protected column. Repeat for more.",
)
@click.option(
    "-a",
    "--admissible",
    multiple=True,
    metavar="NAME",
    help="A column through which it may act. Repeat for more.",
)
@click.option("--candidate", "candidates", multiple=True, metavar="NAME", help="Audit only these columns.")
@drop_option
@click.option("--graph", type=INPUT, help="A causal graph: a network file, or a table of cause and effect.")
@click.option("--tolerance", type=float, help="The most that a clear feature may tell, in nats.")
@click.option("--confidence", type=float, help="How sure each verdict must be.")
@click.option("--min-group-share", type=float, help="Smaller groups are not bounded at their own tolerance.")
@seed_option
@jobs_option
@output_options
@table_options
def audit(
    table: Path,
    drop: tuple[str, ...],
    graph: Path | None,
    output: Path | None,
    format: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Say of each column whether it leaks a sensitive attribute.

    TABLE may be a network file instead, whose arcs are then taken as causal. An --output that ends in .html
    gets the report with its plots; CSV and JSON hold the verdicts.

    \b
    Example:
      pgfs audit adult.csv --target income --sensitive sex --admissible occupation --output audit.html
    """
    from pgfs.cli.inputs import dense, exact_names, open_pairs, open_table, with_checked_labels
    from pgfs.cli.models import is_network_file
    from pgfs.cli.outputs import choose_format, emit, emit_text

    is_page = output is not None and output.suffix.lower() == ".html"
    format = "html" if is_page else choose_format(format, output)
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if graph is not None:
        given["graph"] = (
            pgfs.load_network(graph)
            if is_network_file(graph)
            else pgfs.CausalDAG(open_pairs(graph, "cause", "effect"))
        )
    subject: Any
    if is_network_file(table):
        subject = pgfs.load_network(table)
    else:
        subject = dense(open_table(table, reading, drop=drop))
        if "target" in given:
            subject = with_checked_labels(subject, exact_names(subject, [given["target"]]))
    report = replace(pgfs.audit(subject, **given), for_commands=True)
    if is_page:
        report.to_html(output)
        say(f"Wrote {output}: {report!r}", err=True)
    elif format == "table":
        emit_text([report.to_text(), "\n"], output)
    else:
        emit(report.table, format, output)
