"""pgfs audit"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import pgfs
from pgfs.cli.options import (
    INPUT,
    OUTPUT,
    Command,
    drop_option,
    jobs_option,
    output_options,
    seed_option,
    table_options,
)
from pgfs.cli.terminal import say

_PARTS = {"verdicts": "table", "groups": "by_group", "repairs": "repairs", "tradeoff": "tradeoff"}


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
@click.option(
    "--groups", multiple=True, metavar="NAME", help="A column of IDs, if a person has several rows."
)
@drop_option
@click.option("--graph", type=INPUT, help="A causal graph: a network file, or a table of cause and effect.")
@click.option("--tolerance", type=float, help="The most that a clear feature may tell, in nats.")
@click.option("--confidence", type=float, help="How sure each verdict must be.")
@click.option("--min-group-share", type=float, help="Smaller groups are not bounded at their own tolerance.")
@click.option("--no-repair", is_flag=True, help="Do not search for coarser forms that are clear.")
@click.option(
    "--part",
    type=click.Choice(list(_PARTS)),
    help="One table of the report. By default, CSV and JSON hold the verdicts.",
)
@click.option(
    "--transformed", type=OUTPUT, help="A file for the usable and repaired columns, and the target."
)
@seed_option
@jobs_option
@output_options
@table_options
def audit(
    table: Path,
    drop: tuple[str, ...],
    graph: Path | None,
    no_repair: bool,
    part: str | None,
    transformed: Path | None,
    output: Path | None,
    format: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Say of each column whether it leaks a sensitive attribute.

    TABLE may be a network file instead, whose arcs are then taken as causal. An --output that ends in .html
    gets the whole report with its plots: what may be used, repairs for what may not, and the trade-off.

    \b
    Example:
      pgfs audit adult.csv --target income --sensitive sex --admissible occupation --output audit.html
    """
    from pgfs.cli.inputs import dense, exact_names, open_pairs, open_table, with_checked_labels
    from pgfs.cli.models import is_network_file
    from pgfs.cli.outputs import choose_format, emit, emit_text

    is_page = output is not None and output.suffix.lower() == ".html"
    format = "html" if is_page else choose_format(format, output)
    if part and is_page:
        raise click.UsageError("A page holds the whole report. Leave out --part, or write CSV or JSON.")
    if part == "tradeoff" and options["target"] is None:
        raise click.UsageError("The trade-off needs --target.")
    if part == "repairs" and no_repair:
        raise click.UsageError("--part repairs and --no-repair contradict each other.")
    if is_network_file(table) and (transformed or part not in (None, "verdicts")):
        raise click.UsageError(f"{table} is a network, which has verdicts but no rows. Give a table.")
    if transformed and output and transformed.resolve() == output.resolve():
        raise click.UsageError("--transformed and --output name the same file.")
    transformed_format = choose_format(None, transformed)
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
    report = replace(pgfs.audit(subject, repair=not no_repair, **given), for_commands=True)
    if transformed:
        labels = {name: subject[name] for name in [report.roles.target] if name}
        emit(report.transform(subject).assign(**labels), transformed_format, transformed)
    if is_page:
        report.to_html(output)
        say(f"Wrote {output}: {report!r}", err=True)
    elif format == "table" and not part:
        emit_text([report.to_text(), "\n"], output)
    else:
        emit(getattr(report, _PARTS[part or "verdicts"]), format, output)
    if part or format != "table":  # what is written would not show them
        for warning in report.warnings:
            warnings.warn(warning, stacklevel=1)
