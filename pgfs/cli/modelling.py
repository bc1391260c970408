"""The commands that make and examine a model: fit, evaluate and explain."""

from pathlib import Path
from typing import Any

import click

import pgfs
from pgfs.cli.options import (
    INPUT,
    OUTPUT,
    Command,
    decision_options,
    format_option,
    group_option,
    jobs_option,
    model_options,
    output_options,
    row_options,
    seed_option,
    table_options,
    wording_option,
)
from pgfs.cli.terminal import say


@click.command(cls=Command)
@click.argument("table", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, required=True, help="Where to save the model.")
@decision_options
@click.option(
    "--feature", "features", multiple=True, metavar="NAME", help="Use only these columns. Repeat for each."
)
@click.option("--drop", multiple=True, metavar="NAME", help="A column to leave out. Repeat for more.")
@row_options
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Whether a target of numbers holds classes or amounts. By default its values decide.",
)
@click.option(
    "--objective",
    type=click.Choice(["errors", "log_loss"]),
    help="Spend on right decisions (the default), or on good probabilities.",
)
@click.option(
    "--informative-missing",
    multiple=True,
    metavar="NAME|all",
    help="A column in which an empty cell is a paid result: looked, and found nothing. Repeat for more.",
)
@click.option(
    "--prevalence", multiple=True, metavar="CLASS=SHARE", help="A class's share where the model will be used."
)
@click.option("--max-features", type=int, metavar="N", help="Screen a wider table down to this many columns.")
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
    ids: tuple[str, ...],
    weight: str | None,
    task: str | None,
    informative_missing: tuple[str, ...],
    prevalence: tuple[str, ...],
    format: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Learn from a table which values to buy, and save the model.

    The target is by default the last column. It prints each feature's price and the share of the table's
    rows that would buy it, and the classes with their rows. A target of amounts gets a regressor.

    \b
    Example:
      pgfs fit heart.csv --target disease --costs prices.csv --mean-budget 60 --output heart.pgfs
    """
    import pandas as pd

    from pgfs._utils.names import Names, listing
    from pgfs.cli import inputs, models
    from pgfs.cli.outputs import emit
    from pgfs.tables.groups import shared_ids
    from pgfs.tables.targets import is_numeric

    if models.is_network_file(output):
        raise click.UsageError(f"{output} is named like a network file. End a model's name in .pgfs.")
    frame = inputs.dense(inputs.open_table(table, reading, drop=drop, ids=ids))
    frame, groups, weights = inputs.take_groups_and_weights(frame, ids, weight)
    X, y = inputs.split_target(frame, target)
    means_all = informative_missing == ("all",) and not Names(X.columns).matches("all")
    settings = models.decision_settings(
        features=list(features) or None,
        prevalence=models.amounts(prevalence, "--prevalence") or None,
        informative_missing=means_all or list(informative_missing) or None,
        **options,
    )
    if not features:
        priced = inputs.without_unpriced_ids(X, settings.get("costs"))
        X, groups = priced, shared_ids(X.drop(columns=priced.columns)) if groups is None else groups
    has_amounts = task == "regression" or (y.ndim == 1 and is_numeric(y, task or "auto"))
    kind = pgfs.AcquisitionRegressor if has_amounts else pgfs.AcquisitionClassifier
    models.check_options(
        settings, kind, f"a target of {'amounts' if has_amounts else 'classes'} (see --task)"
    )
    model = kind(**settings).fit(X, y, groups=groups, sample_weight=weights)
    model.save(output)
    batch, kept = model.acquire_many(X), pd.Index(model.features_, name="feature")
    prices = [model.acquirer_.costs.total([name]) for name in kept]
    shares = pd.DataFrame({"price": prices, "bought": batch.acquired[kept].mean().to_numpy()}, kept)
    emit(shares.sort_values("bought", ascending=False, kind="stable"), format or "table", None)
    for name, labels in pd.DataFrame(y).items():
        if has_amounts:
            span = f"from {labels.min():g} to {labels.max():g}"
            say(f"{name!r} is taken as an amount, {span}. --task classification changes that.", err=True)
        else:
            counts = ", ".join(f"{label!r} ({rows:,})" for label, rows in labels.value_counts().items())
            say(f"The classes of {name!r}, with their rows: {counts}.", err=True)
    if model.error_cost is None and model.acquirer_.error_cost is not None:
        models.say_usual_error_cost(model)
    say(
        f"Saved {output}. It decides {listing(pd.DataFrame(y).columns)}, and its mean bill on these "
        f"{len(X):,} rows is {batch.costs.mean():.4g}. "
        "For its accuracy, run pgfs evaluate on new rows, or on these with --folds 5"
        f"{' and the same --id' if ids else ''}.",
        err=True,
    )


@click.command(cls=Command)
@click.argument("model", type=INPUT)
@click.argument("table", type=INPUT, required=False)
@model_options
@click.option(
    "--folds", type=click.IntRange(2), metavar="N", help="Refit without each fold of TABLE, and score on it."
)
@click.option("--frontier", is_flag=True, help="Score a saved model over a range of mean budgets.")
@row_options
@seed_option
@jobs_option
@output_options
@table_options
def evaluate(
    model: Path,
    table: Path | None,
    folds: int | None,
    frontier: bool,
    ids: tuple[str, ...],
    weight: str | None,
    random_state: int,
    n_jobs: int | None,
    output: Path | None,
    format: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Measure accuracy and spend on labelled rows.

    MODEL is a network file or a saved model. TABLE has the target's column, and should be new to the model;
    if it is not, use --folds. A network needs none: it can draw its own cases.

    \b
    Example:
      pgfs evaluate heart.pgfs new_patients.csv
      pgfs evaluate heart.pgfs heart.csv --folds 5
      pgfs evaluate asia.bif --target lung --error-cost 500
    """
    import pandas as pd

    from pgfs.cli.models import is_network_file, open_model, say_usual_error_cost
    from pgfs.cli.outputs import choose_format, emit
    from pgfs.explain.study import Study
    from pgfs.render.page import show

    format = choose_format(format, output)
    if table is None and not is_network_file(model):
        raise click.UsageError("A saved model needs a TABLE of labelled rows to be evaluated on.")
    if frontier and (folds or weight or is_network_file(model)):
        raise click.UsageError(
            "--frontier takes a saved model and no --folds or --weight. See pgfs explain --view frontier."
        )
    opened = open_model(model, **options)
    cases, groups, weights = _open_cases(table, reading, opened, ids, weight)
    study = Study(opened, cases, None, random_state, groups, weights)
    labels = study.labels if study.measure.needs_labels else None
    if frontier:
        scores = opened.frontier(cases, labels)
    elif folds:
        scores = _by_fold(study, folds, n_jobs)
    elif format == "table":
        scores = study.summary().map(show).rename_axis("measure").to_frame("value")
    else:
        scores = pd.DataFrame([study.summary().to_dict()])
    emit(scores, format, output)
    if frontier and opened.error_cost is None:
        say_usual_error_cost(opened)


def _open_cases(
    table: Path | None, reading: dict[str, Any], model: Any, ids: tuple[str, ...], weight: str | None = None
) -> tuple[Any, Any, Any]:
    """The cases, their groups and their weights."""
    from pgfs.cli.inputs import dense, open_table, take_groups_and_weights

    if table is None:
        if ids or weight:
            raise click.UsageError("--id and --weight name columns, so they need a TABLE.")
        return None, None, None
    frame = dense(open_table(table, reading, model, ids=ids, numbers=[weight] if weight else []))
    return frame, *take_groups_and_weights(frame, ids, weight)[1:]


def _by_fold(study: Any, folds: int, n_jobs: int | None) -> Any:
    """The figures on each fold's held-out rows, and then their mean and spread."""
    import pandas as pd

    from pgfs.explain.held_out import refit_on_folds

    rows = [
        study.details(model.acquire_many(study.frame.iloc[held_out]), held_out)
        for model, _, held_out in refit_on_folds(study, folds, n_jobs, progress=True)
    ]
    frame = pd.DataFrame(rows, [str(fold + 1) for fold in range(len(rows))])
    return pd.concat([frame, frame.agg(["mean", "std"])]).rename_axis("fold")


_POLICY_VIEWS = [
    "flowchart",
    "sparsity",
    "importance",
    "partial-dependence",
    "deciders",
    "gini-reduction",
    "sparsity-stability",
    "accuracy-stability",
    "frontier",
    "network",
]
_CASE_VIEWS = ["path", "factors", "passed-over", "counterfactuals"]


@click.command(cls=Command)
@click.argument("model", type=INPUT)
@click.argument("table", type=INPUT, required=False)
@model_options
@click.option(
    "--view",
    type=click.Choice(_POLICY_VIEWS + _CASE_VIEWS),
    metavar="NAME",
    help=f"One of {', '.join(_POLICY_VIEWS)}; or with --row, {', '.join(_CASE_VIEWS)}.",
)
@click.option("--feature", metavar="NAME", help="The feature of partial-dependence.")
@click.option("--row", type=int, metavar="N", help="Explain one row of TABLE, as a spreadsheet numbers it.")
@click.option("--questionnaire", type=OUTPUT, help="Write the policy as a page that asks its questions.")
@wording_option
@group_option
@seed_option
@jobs_option
@output_options
@table_options
def explain(
    model: Path,
    table: Path | None,
    view: str | None,
    feature: str | None,
    row: int | None,
    questionnaire: Path | None,
    wording: Path | None,
    ids: tuple[str, ...],
    random_state: int,
    n_jobs: int | None,
    output: Path | None,
    format: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Show what a policy buys and why, or why one case went as it did.

    MODEL is a network file or a saved model. Without a TABLE, cases are drawn from the
    model's network. By default it prints the flowchart. An --output that ends in .html gets the whole
    report, and one that ends in .png, .svg or .pdf gets the view's plot.

    \b
    Example:
      pgfs explain heart.pgfs heart.csv --output report.html
      pgfs explain heart.pgfs heart.csv --row 12
      pgfs explain asia.bif --target lung --questionnaire lung.html
    """
    from pgfs.cli.models import open_model

    _check_view(view, feature, row, table)
    wording = wording or options["costs"]
    opened = open_model(model, **options)
    cases, groups, _ = _open_cases(table, reading, opened, ids)
    if questionnaire is not None:
        page = pgfs.questionnaire(opened, questionnaire, X=cases, wording=wording, random_state=random_state)
        say(f"Wrote {questionnaire}. {page}", err=True)
        if not (view or row or output):
            return
    if output is not None and output.suffix.lower() == ".html" and view is None and row is None:
        pgfs.report(
            opened,
            cases,
            path=output,
            groups=groups,
            wording=wording,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        say(f"Wrote {output}.", err=True)
        return
    explainer = pgfs.Explainer(opened, cases, groups=groups, n_jobs=n_jobs, random_state=random_state)
    subject: list[Any] = [] if feature is None else [feature]
    if row is not None and cases is not None:
        if row not in cases.index:
            raise click.UsageError(
                f"Row {row} is no case. They run from row {cases.index[0]} to {cases.index[-1]}."
            )
        subject = [cases.loc[[row]].to_dict("records")[0]]
    views = [view] if view else ["flowchart"] if row is None else _CASE_VIEWS
    _write([getattr(explainer, name.replace("-", "_"))(*subject) for name in views], format, output)


def _check_view(view: str | None, feature: str | None, row: int | None, table: Path | None) -> None:
    if (view == "partial-dependence") != (feature is not None):
        raise click.UsageError("--view partial-dependence and --feature go together.")
    if view is not None and (view in _CASE_VIEWS) != (row is not None):
        raise click.UsageError(f"--row goes with these views and no others: {', '.join(_CASE_VIEWS)}.")
    if row is not None and table is None:
        raise click.UsageError("--row needs a TABLE.")


def _write(analyses: list["pgfs.Analysis"], format: str | None, output: Path | None) -> None:
    """A page or the terminal gets every analysis; a picture, CSV or JSON holds just the first."""
    from pgfs.cli.outputs import choose_format, emit, emit_text
    from pgfs.render.page import Block, Page
    from pgfs.render.style import PICTURES

    suffix = "" if output is None else output.suffix.lower()
    if output is not None and suffix in PICTURES:
        analyses[0].save(output)
    elif suffix == ".html":
        sections: dict[str, list[Block]] = {
            analysis.title: [analysis.picture(), analysis.table()] for analysis in analyses
        }
        Page(analyses[0].title, sections=sections).to_html(output)
    elif (format := choose_format(format, output)) == "table":
        emit_text(["\n\n".join(map(str, analyses)), "\n"], output)
    else:
        emit(analyses[0].frame, format, output)
