"""pgfs select"""

import inspect
from pathlib import Path
from typing import Any

import click

import pgfs
from pgfs.cli.options import INPUT, OUTPUT, Command, jobs_option, output_options, seed_option, table_options
from pgfs.cli.terminal import say


def _size(text: str) -> float | str:
    if text.casefold() == "auto":
        return "auto"
    try:
        return int(number) if (number := float(text)).is_integer() else number
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a count, a share or auto.") from None


@click.command(cls=Command)
@click.argument("table", type=INPUT)
@click.option("-t", "--target", metavar="NAME", help="The label. By default, the last column.")
@click.option(
    "-m",
    "--method",
    "--criterion",
    "methods",
    multiple=True,
    metavar="NAME",
    help="A filter (mutual_information by default, mrmr, jmi, relieff, ...), a wrapper's search (forward, "
    "backward, beam, ...), a penalty (l1, l21, ridge) or a streaming method (alpha-investing, sofs, ...).",
)
@click.option(
    "-k",
    "--k",
    type=_size,
    metavar="NUMBER",
    help="How many features to keep, or below 1, what share. With --hierarchy or a wrapper, also auto.",
)
@click.option("--keep", multiple=True, metavar="NAME", help="A column that must stay. Repeat for several.")
@click.option("--weight", metavar="NAME", help="The column that holds each row's weight.")
@click.option("--threshold", type=float, help="Keep what a filter scores above this.")
@click.option("--fdr", type=float, help="Keep what passes a filter's test at this false discovery rate.")
@click.option("--alpha", type=float, help="The level of IAMB's or a streaming method's tests.")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Whether a target of numbers holds classes or amounts.",
)
@click.option("-c", "--costs", type=INPUT, help="A price list with the columns feature and cost.")
@click.option("--budget", type=float, help="The most that the chosen features may cost.")
@click.option(
    "--estimator",
    type=click.Choice(["naive-bayes", "logistic", "tree", "linear"]),
    help="What a wrapper scores subsets with. By default, naive-bayes; linear is for a numeric target.",
)
@click.option(
    "--hierarchy",
    type=INPUT,
    help="A table of child and parent: choose for each inner node of this class tree.",
)
@click.option(
    "--relation",
    type=click.Choice(["parent", "sibling", "family"]),
    help="Which nodes shape each other's choice.",
)
@click.option(
    "--folds",
    type=click.IntRange(2),
    metavar="N",
    help="Compare each --method with keeping everything, selecting anew without each fold. With "
    "--hierarchy, also with flat selection of as many features a row.",
)
@click.option("--plot", type=OUTPUT, help="Also draw the choice, as .png, .svg or .pdf.")
@click.option("--drop", multiple=True, metavar="NAME", help="A column to leave out.")
@click.option(
    "--id", "ids", multiple=True, metavar="NAME", help="An ID column. Rows that share one stay in one fold."
)
@seed_option
@jobs_option
@output_options
@table_options
def select(
    table: Path,
    target: str | None,
    methods: tuple[str, ...],
    keep: tuple[str, ...],
    weight: str | None,
    costs: Path | None,
    hierarchy: Path | None,
    folds: int | None,
    plot: Path | None,
    drop: tuple[str, ...],
    ids: tuple[str, ...],
    output: Path | None,
    format: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Choose one set of features for all cases, or one for each node of a class tree.

    \b
    Example:
      pgfs select genes.csv --target tumour --method mrmr -k 20
      pgfs select genes.csv -m mrmr -m relieff -m l1 -k 20 --folds 5
      pgfs select folds.csv --hierarchy tree.csv --relation family -k 0.1
      pgfs select folds.csv --hierarchy tree.csv -k auto --folds 5
    """
    from pgfs.cli.inputs import (
        open_pairs,
        open_table,
        split_target,
        take_groups_and_weights,
        without_unpriced_ids,
    )
    from pgfs.cli.outputs import choose_format, emit
    from pgfs.cli.selectors import choices, compare, make_selector

    format = choose_format(format, output)
    if len(methods) > 1 and folds is None:
        raise click.UsageError("Several methods are compared with --folds. Without it, give one --method.")
    if folds is not None and plot:
        raise click.UsageError("--folds does not go with --plot.")
    options |= {
        "hierarchy": hierarchy and pgfs.Hierarchy.from_parents(open_pairs(hierarchy, "child", "parent")),
        "keep": list(keep) or None,
        "costs": costs and pgfs.read_costs(costs),
    }
    selectors = {
        method or ("l21" if hierarchy else "mutual_information"): make_selector(method, **options)
        for method in methods or [None]
    }
    selector = next(iter(selectors.values()))
    if plot is not None and not hasattr(selector, "plot"):
        raise click.UsageError("--plot does not go with this method.")
    frame = open_table(table, reading, drop=drop, ids=ids)
    frame, groups, weights = take_groups_and_weights(frame, ids, weight)
    X, y = split_target(frame, [target] if target else [])
    X = without_unpriced_ids(X, options["costs"])
    if folds is None:
        grouping = {"groups": groups} if "groups" in inspect.signature(selector.fit).parameters else {}
        outcome = choices(selector.fit(X, y, sample_weight=weights, **grouping))
    else:
        settings = {name: options[name] for name in ("random_state", "n_jobs")}
        task = options["task"] or "auto"
        outcome = compare(
            selectors, X, y, cv=folds, groups=groups, sample_weight=weights, task=task, **settings
        )
    if plot is not None:
        from pgfs.render.style import save_picture

        save_picture(lambda ax: selector.plot(ax=ax), plot)
    emit(outcome, format, output)
    if target is None:
        say(f"The target was the last column, {y.name!r}.", err=True)
