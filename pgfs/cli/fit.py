"""pgfs fit"""

from pathlib import Path
from typing import Any

import click

import pgfs
from pgfs.cli.options import (
    INPUT,
    OUTPUT,
    Command,
    decision_options,
    drop_option,
    format_option,
    jobs_option,
    seed_option,
    table_options,
)
from pgfs.cli.terminal import say


@click.command(cls=Command)
@click.argument("table", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, required=True, help="Where to save the model.")
@decision_options
@click.option(
    "--feature", "features", multiple=True, metavar="NAME", help="Use only these columns. Repeat for each."
)
@drop_option
@click.option(
    "--prevalence", multiple=True, metavar="CLASS=SHARE", help="A class's share where the model will be used."
)
@click.option("--max-features", type=int, metavar="N", help="Screen a wider table down to this many columns.")
@click.option("--aim", type=click.Choice(["all", "most"]), help="How many of several targets to get right.")
@seed_option
@jobs_option
@format_option
@table_options
def fit(
    table: Path,
    output: Path,
    target: tuple[str, ...],
    features: tuple[str, ...],
    drop: tuple[str, ...],
    prevalence: tuple[str, ...],
    format: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Learn from a table which values to buy, and save the model.

    The target is by default the last column. It prints each feature's price and the share of the table's
    rows that would buy it, and the classes with their rows.

    \b
    Example:
      pgfs fit heart.csv --target disease --costs prices.csv --mean-budget 60 --output heart.pgfs
    """
    import pandas as pd

    from pgfs._utils.names import listing
    from pgfs.cli.inputs import dense, open_table, split_target, without_unpriced_ids
    from pgfs.cli.models import amounts, decision_settings, is_network_file, say_usual_error_cost
    from pgfs.cli.outputs import emit

    if is_network_file(output):
        raise click.UsageError(f"{output} is named like a network file. End a model's name in .pgfs.")
    settings = decision_settings(**options)
    X, y = split_target(dense(open_table(table, reading, drop=drop)), target)
    if not features:
        X = without_unpriced_ids(X, settings.get("costs"))
    model = pgfs.AcquisitionClassifier(
        features=list(features) or None, prevalence=amounts(prevalence, "--prevalence") or None, **settings
    )
    model.fit(X, y).save(output)
    batch, kept = model.acquire_many(X), pd.Index(model.features_, name="feature")
    prices = [model.acquirer_.costs.total([name]) for name in kept]
    shares = pd.DataFrame({"price": prices, "bought": batch.acquired[kept].mean().to_numpy()}, kept)
    emit(shares.sort_values("bought", ascending=False, kind="stable"), format or "table", None)
    for name, labels in pd.DataFrame(y).items():
        counts = ", ".join(f"{label!r} ({rows:,})" for label, rows in labels.value_counts().items())
        say(f"The classes of {name!r}, with their rows: {counts}.", err=True)
    if model.error_cost is None and model.acquirer_.error_cost is not None:
        say_usual_error_cost(model)
    say(
        f"Saved {output}. It decides {listing(pd.DataFrame(y).columns)}, and its mean bill on these "
        f"{len(X):,} rows is {batch.costs.mean():.4g}. "
        "For its accuracy, run pgfs evaluate on new rows, or on these with --folds 5.",
        err=True,
    )
