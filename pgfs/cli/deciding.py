"""The commands that decide cases: demo, acquire and ask."""

from pathlib import Path
from typing import Any

import click

import pgfs
from pgfs.cli.options import INPUT, Command, decision_options, jobs_option, output_options, table_options
from pgfs.cli.terminal import say

_TARGET = "illness"
_ERROR_COST = 1000
_SAMPLED_CASES = 10_000
# The values of marsh visit, fever, cough, rash, blood count, antigen test and chest scan.
_PATIENTS = {
    "A clear case: three questions settle it.": "no no plain no normal negative clear",
    "A fever after a marsh visit: a blood test pays.": "yes yes plain no raised positive clear",
    "A ringing cough: only now does the scan pay.": "no no ringing no raised negative cloudy",
}


@click.command()
@click.option("--ask", is_flag=True, help="Answer for a patient of your own.")
def demo(ask: bool) -> None:
    """Watch a made-up diagnosis buy only the tests worth their price.

    \b
    Example:
      pgfs demo
      pgfs demo --ask
    """
    from pgfs.cli.interview import interview
    from pgfs.render.trail import money

    network, costs = pgfs.example_network(), pgfs.example_costs()
    full_price = costs.total(costs.features)
    say(f"A fictional clinic tells three invented illnesses apart: {', '.join(network.states(_TARGET))}.")
    say(f"All its tests together cost {money(full_price)}, and an error costs {money(_ERROR_COST)}.\n")
    acquirer = pgfs.Acquirer(network, _TARGET, costs, error_cost=_ERROR_COST)
    if ask:
        interview(acquirer.start(), network, ranges={})
        return
    for story, values in _PATIENTS.items():
        say(f"{story}\n{acquirer.acquire(dict(zip(costs.features, values.split(), strict=True)))}\n")

    cases = network.sample(_SAMPLED_CASES, random_state=0)
    batch = acquirer.acquire_many(cases)
    fully_tested = acquirer.acquire_many(cases, known=list(costs.features))
    say(f"{f'On {_SAMPLED_CASES:,} sampled patients':<28}{'mean bill':>10}{'accuracy':>10}")
    for name, bill, decisions in [
        ("buying what is worth it", batch.costs.mean(), batch.decisions),
        ("buying every test", full_price, fully_tested.decisions),
    ]:
        say(f"{name:<28}{bill:>10.2f}{(decisions == cases[_TARGET].astype(str)).mean():>10.1%}")


@click.command(cls=Command)
@click.argument("model", type=INPUT)
@click.argument("table", type=INPUT)
@decision_options
@click.option(
    "-k",
    "--known",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="Free evidence: a column, or one value for all rows.",
)
@click.option(
    "--id",
    "ids",
    multiple=True,
    metavar="NAME",
    help="A column to copy out. By default, any that looks like an ID.",
)
@click.option("--posteriors", is_flag=True, help="Add each class's probability.")
@jobs_option
@output_options
@table_options
def acquire(
    model: Path,
    table: Path,
    known: tuple[str, ...],
    ids: tuple[str, ...],
    posteriors: bool,
    n_jobs: int | None,
    output: Path | None,
    format: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Decide every row of a table, paying only for the values worth their price.

    MODEL is a network file, which needs --target, or a saved model. Rows come out in their order, each with
    its decision, its bill and what it bought. An empty cell is a value that cannot be had. CSV and Parquet
    files may be larger than memory.

    \b
    Example:
      pgfs acquire heart.pgfs patients.csv --id patient --output decisions.csv
    """
    from pgfs.cli.decisions import decide_rows
    from pgfs.cli.models import open_model
    from pgfs.cli.outputs import choose_format, emit

    format = choose_format(format, output)
    opened = open_model(model, **options)
    emit(decide_rows(opened, table, reading, known, ids, posteriors, n_jobs), format, output)


@click.command(cls=Command)
@click.argument("model", type=INPUT)
@decision_options
@click.option("-k", "--known", multiple=True, metavar="NAME=VALUE", help="Free evidence. Repeat for more.")
def ask(model: Path, known: tuple[str, ...], **options: Any) -> None:
    """Decide one case by asking you for one value at a time.

    MODEL is a network file, which needs --target, or a saved model. Answer with a state or its number, or
    with skip, undo, why (to see the other tests on offer) or decide.

    \b
    Example:
      pgfs ask asia.bif --target lung --costs prices.csv --error-cost 500 --known smoke=yes
    """
    from pgfs.cli.interview import caution, interview
    from pgfs.cli.models import known_value, open_model
    from pgfs.cli.ranges import usual_ranges
    from pgfs.explain.study import acquirer_of

    opened = open_model(model, **options)
    network = acquirer_of(opened).network
    evidence, ranges = dict(known_value(pair, network) for pair in known), usual_ranges(opened)
    session = opened.start(evidence)
    for name, value in evidence.items():
        caution(name, value, ranges.get(network.names.name(name)))
    interview(session, network, ranges)
