"""The commands that decide cases: demo, acquire, ask and serve."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import pgfs
from pgfs.cli.options import (
    INPUT,
    Command,
    jobs_option,
    model_options,
    output_options,
    table_options,
    wording_option,
)
from pgfs.cli.terminal import say, say_warnings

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
    from pgfs.explain.questions import questions
    from pgfs.render.trail import money

    network, costs = pgfs.example_network(), pgfs.example_costs()
    full_price = costs.total(costs.features)
    say(f"A fictional clinic tells three invented illnesses apart: {', '.join(network.states(_TARGET))}.")
    say(f"All its tests together cost {money(full_price)}, and an error costs {money(_ERROR_COST)}.\n")
    acquirer = pgfs.Acquirer(network, _TARGET, costs, error_cost=_ERROR_COST)
    if ask:
        interview(acquirer.start(), questions(acquirer))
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
@model_options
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
@click.option(
    "--stake", metavar="NUMBER|NAME", help="What error costs are multiplied by: a number or a column."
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
    stake: str | None,
    posteriors: bool,
    n_jobs: int | None,
    output: Path | None,
    format: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Decide every row of a table, paying only for the values worth their price.

    MODEL is a network file or a saved model. Rows come out in their order, each with
    its decision, its bill and what it bought. An empty cell is a value that cannot be had. CSV and Parquet
    files may be larger than memory.

    \b
    Example:
      pgfs acquire heart.pgfs patients.csv --id patient --output decisions.csv
    """
    from pgfs.cli.decisions import Columns, decide_rows
    from pgfs.cli.models import open_model
    from pgfs.cli.outputs import choose_format, emit

    format = choose_format(format, output)
    opened = open_model(model, **options)
    columns = Columns(ids, posteriors, is_brief=format == "table")
    emit(decide_rows(opened, table, reading, known, stake, columns, n_jobs), format, output)


@click.command(cls=Command)
@click.argument("model", type=INPUT)
@model_options
@click.option("-k", "--known", multiple=True, metavar="NAME=VALUE", help="Free evidence. Repeat for more.")
@click.option("--stake", type=float, default=1.0, help="What this case's error costs are multiplied by.")
@wording_option
def ask(model: Path, known: tuple[str, ...], stake: float, wording: Path | None, **options: Any) -> None:
    """Decide one case by asking you for one value at a time.

    MODEL is a network file or a saved model. Answer with a state or its number, or
    with skip, undo, why (to see the other tests on offer) or decide.

    \b
    Example:
      pgfs ask asia.bif --target lung --costs prices.csv --error-cost 500 --known smoke=yes
    """
    from pgfs.cli.interview import interview
    from pgfs.cli.models import known_value, open_model
    from pgfs.explain.questions import questions

    opened = open_model(model, **options)
    session = opened.start(dict(known_value(pair, opened) for pair in known), stake=stake)
    interview(session, questions(opened, wording or options["costs"]))


@click.command(cls=Command)
@click.argument("model", type=INPUT)
@model_options
@wording_option
@click.option("--title", metavar="TEXT", help="The questionnaire's heading.")
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to listen. By default, on this computer alone.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="N",
    help="By default 8000; 0 is any free one.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A name under which it is reached, as through a proxy. Repeat for more.",
)
def serve(
    model: Path,
    wording: Path | None,
    title: str | None,
    host: str,
    port: int,
    allowed_hosts: tuple[str, ...],
    **options: Any,
) -> None:
    """Serve a policy as a questionnaire and a JSON API.

    MODEL is a network file or a saved model. The server keeps no answers and has no log-in. It runs until
    you press Ctrl+C.

    \b
    Example:
      pgfs serve heart.pgfs --wording prices.csv --port 8000
    """
    from pgfs.cli.models import open_model
    from pgfs.server.app import check_installed

    try:
        check_installed()
    except ImportError as error:
        raise click.ClickException(str(error)) from None
    from pgfs.server.routes import is_loopback, listen, make_server

    is_local = is_loopback(host)
    app = pgfs.create_app(
        open_model(model, **options),
        wording=wording or options["costs"],
        title=title,
        allowed_hosts=allowed_hosts or (None if is_local else "*"),
    )
    with listen(host, port) as listener:
        say_warnings()
        if not is_local:
            say(
                "Warning: There is no log-in. Anyone who can reach this computer can use the model.", err=True
            )
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        say(f"Ready at {address}/ (the API is described at /openapi.json). Press Ctrl+C to stop.")
        # A warning may hold an answer.
        with warnings.catch_warnings(action="ignore"), suppress(KeyboardInterrupt):
            make_server(app).run([listener])
