"""pgfs select"""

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
    "-k", "--k", type=float, metavar="NUMBER", help="How many features to keep, or below 1, what share."
)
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
    help="Compare each --method with keeping everything, selecting anew without each fold.",
)
@click.option("--plot", type=OUTPUT, help="Also draw the choice, as .png, .svg or .pdf.")
@drop_option
@seed_option
@jobs_option
@output_options
@table_options
def select(
    table: Path,
    target: str | None,
    methods: tuple[str, ...],
    k: float | None,
    costs: Path | None,
    hierarchy: Path | None,
    folds: int | None,
    plot: Path | None,
    drop: tuple[str, ...],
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
    """
    from pgfs.cli.inputs import open_pairs, open_table, split_target, without_unpriced_ids
    from pgfs.cli.outputs import choose_format, emit
    from pgfs.cli.selectors import choices, make_selector

    format = choose_format(format, output)
    if len(methods) > 1 and folds is None:
        raise click.UsageError("Several methods are compared with --folds. Without it, give one --method.")
    if folds is not None and (hierarchy or plot):
        raise click.UsageError("--folds goes with neither --hierarchy nor --plot.")
    options |= {
        "hierarchy": hierarchy and pgfs.Hierarchy.from_parents(open_pairs(hierarchy, "child", "parent")),
        "k": int(k) if k is not None and k.is_integer() else k,
        "costs": costs and pgfs.read_costs(costs),
    }
    selectors = {
        method or "mutual_information": make_selector(method, **options) for method in methods or [None]
    }
    selector = next(iter(selectors.values()))
    if plot is not None and not hasattr(selector, "plot"):
        raise click.UsageError("--plot does not go with this method.")
    X, y = split_target(open_table(table, reading, drop=drop), [target] if target else [])
    X = without_unpriced_ids(X, options["costs"])
    if folds is None:
        outcome = choices(selector.fit(X, y))
    else:
        settings = {name: options[name] for name in ("random_state", "n_jobs")}
        outcome = pgfs.assess_selection(selectors | {"everything": None}, X, y, cv=folds, **settings).summary
    if plot is not None:
        from pgfs.render.style import save_picture

        save_picture(lambda ax: selector.plot(ax=ax), plot)
    emit(outcome, format, output)
    if target is None:
        say(f"The target was the last column, {y.name!r}.", err=True)
