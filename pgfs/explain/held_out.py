"""Figures on rows that a model was not trained on: its stability, and its frontier beside other models."""

from collections.abc import Iterable, Iterator
from functools import partial
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from pgfs._utils.arrays import Rows
from pgfs._utils.folds import make_folds
from pgfs._utils.names import Names, as_list
from pgfs._utils.options import whole_number
from pgfs._utils.progress import progress_bar
from pgfs.costs.costs import Costs
from pgfs.costs.shortlist import table_costs
from pgfs.errors import Hint, InputError
from pgfs.explain.analysis import Analysis
from pgfs.explain.study import Study, ignoring_far_values
from pgfs.render import plots

_ENOUGH_HELD_OUT = 1000
_ERROR_PRICES = 10
_UNPLANNED = ("auto", "greedy", "lookahead")


class Fold(NamedTuple):
    model: Any
    """Refitted on the training rows, if it is one that learns."""
    training: Rows
    held_out: Rows


def training_columns(study: Study) -> pd.DataFrame:
    """The cases without labels, IDs or anything else that the model was not fitted on."""
    names = getattr(study.model, "feature_names_in_", None)
    if names is None:
        names = (
            [f"x{at}" for at in range(study.model.n_features_in_)]
            if study.is_learned
            else study.acquirer.features
        )
    return pd.DataFrame({name: study.column(name) for name in names})


def refit_on_folds(study: Study, cv: Any, n_jobs: int | None, progress: bool) -> list[Fold]:
    if study.is_learned and study.is_sampled:
        raise InputError(
            "This refits the model, so it needs real rows.",
            Hint("Give X and y.", command="Give a TABLE with labels."),
        )
    splits = make_splits(study, cv)
    models = [study.model] * len(splits)
    if study.is_learned:
        frame = training_columns(study)
        parts = frame, study.labels, study.groups, study.weights
        jobs = (delayed(_refit)(study.model, rows, *parts) for rows, _ in splits)
        fitted = Parallel(n_jobs, return_as="generator")(jobs)
        models = list(progress_bar(fitted, "Refitting", progress, total=len(splits), unit="fold"))
    return [Fold(model, *split) for model, split in zip(models, splits, strict=True)]


def make_splits(study: Study, cv: Any) -> list[tuple[Rows, Rows]]:
    """Those given, or this many with the classes spread evenly, however rare, and no group split."""
    is_given = hasattr(cv, "get_n_splits") or (isinstance(cv, Iterable) and not isinstance(cv, str))
    cv = cv if is_given else whole_number(cv, "cv", 2, len(study.frame))
    if study.is_numeric:
        return make_folds(cv, study.labels.to_numpy(), study.groups, classify=False, seed=study.seed)
    classes = study.truths if study.measure.needs_labels else np.zeros(len(study.frame))
    return make_folds(cv, classes, study.groups, seed=study.seed)


def _refit(model: Any, rows: Rows, *parts: Any) -> Any:
    """`parts` are the arguments of `fit`, for all rows."""
    from sklearn.base import clone

    twin = clone(model).set_params(progress=False)
    if isinstance(twin.cv, Iterable):  # its splits are positions in the whole table
        twin.set_params(cv=None)
    return twin.fit(*(None if part is None else part.take(rows, axis=0) for part in parts))


@ignoring_far_values()
def stability(study: Study, folds: list[Fold], *, of_spend: bool) -> Analysis:
    rows = [study.scores(model.acquire_many(study.frame.iloc[own]), own) for model, _, own in folds]
    frame = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="fold"))
    measure = study.measure
    frame = frame[["mean_features", "mean_cost"] if of_spend else [measure.name]]
    mean, deviation = frame.iloc[:, 0].agg(["mean", "std"])
    spread = (
        f"A case buys {mean:.2f} ± {deviation:.2f} features"
        if of_spend
        else f"The {measure.words} is {measure.format.format(mean)} ± {measure.format.format(deviation)}"
    )
    method = (
        "The model was refitted without each fold and tried on it."
        if study.is_learned
        else "A given network is not trained, so only the cases differ."
    )
    return Analysis(
        "Sparsity stability" if of_spend else f"{measure.words.capitalize()} stability",
        f"{spread} (standard deviation over {len(folds)} folds). {method}",
        "Each dot is one fold: a part of the cases, set aside. The dotted line is their mean, and the band "
        "one standard deviation.",
        frame,
        partial(plots.plot_stability, words="features bought" if of_spend else measure.words),
    )


@ignoring_far_values()
def frontier(study: Study, folds: list[Fold]) -> Analysis:
    from pgfs.explain.peers import Peers  # it loads scikit-learn

    folds = folds[: -(-_ENOUGH_HELD_OUT // len(folds[0].held_out))]
    (frame, costs), measure = priced_columns(study), study.measure
    has_peers, rows, budgets = study.has_classes or study.is_numeric, [], None
    for model, training, held_out in folds:
        cases = study.frame.iloc[held_out]
        own = study.scores(model.acquire_many(cases), held_out)
        if _takes_any_mean_budget(study):
            curve = without_limits(model).frontier(cases, study.labels.iloc[held_out], budgets)
            budgets = curve["mean_budget"].tolist()  # the same in every fold
            points = {f"mean budget {row['mean_budget']:g}": dict(row[[*own]]) for _, row in curve.iterrows()}
        else:
            points = dict(_by_price_of_errors(study, model, held_out))
        rows.append({"method": plots.OWN_SETTINGS, "setting": "its own settings", **own})
        rows += [{"method": plots.OWN_CURVE, "setting": name, **point} for name, point in points.items()]
        if has_peers:
            truths = study.labels.to_numpy(float) if study.is_numeric else study.truths
            rows += Peers(frame, truths, costs, training, held_out, study.seed).results()
    count = sum(len(fold.held_out) for fold in folds)
    caption = f"What spending more or less would bring, on {count:,} held-out cases."
    key = (
        f"{'Higher' if measure.is_higher_better else 'Lower'} and further left is better. The star is this "
        "model, and the thick line is pgfs at other budgets."
    )
    if has_peers:
        caption += " Beside it are ordinary models at the same prices, fitted on the remaining cases."
        key += " A tree pays for the tests on each case's path; the others pay for all that they use."
    return Analysis(
        f"{measure.words.capitalize()} against spend",
        caption,
        key,
        pd.DataFrame(rows).groupby(["method", "setting"], sort=False).mean(),
        partial(plots.plot_frontier, words=measure.words),
    )


def without_limits(model: Any, **limits: Any) -> Any:
    """A copy in which only its `budget` and these limits hold."""
    lifted = dict.fromkeys(signature(model.with_budget).parameters.keys() - {"budget"})
    return model.with_budget(**lifted | limits)


def priced_columns(study: Study) -> tuple[pd.DataFrame, Costs]:
    """All that the model was allowed to buy, including what it screened out."""
    frame = training_columns(study)
    if not study.is_learned:
        return frame, study.acquirer.costs
    names, allowed = Names(frame.columns), study.model.features
    if allowed is not None:
        frame = frame.iloc[:, sorted({*map(names.index, as_list(allowed))})]
    return frame, table_costs(Costs.of(study.model.costs), names, list(frame.columns))


def _takes_any_mean_budget(study: Study) -> bool:
    """Whether a mean budget is met at once. Other models search for an error cost, and plan at every try."""
    return study.is_learned and len(study.targets) == 1 and study.acquirer.policy in _UNPLANNED


def _by_price_of_errors(study: Study, model: Any, rows: Rows) -> Iterator[tuple[str, dict[str, float]]]:
    """Raising the price of an error, from that of the cheapest test, traces the whole curve."""
    costs, cases, name = study.acquirer.costs, study.frame.iloc[rows], study.measure.name
    if name == "expected_utility":  # utilities have no one price, but a stake scales them all
        unlimited = without_limits(model)
        for stake in np.geomspace(0.01, 100, _ERROR_PRICES):
            point = study.scores(unlimited.acquire_many(cases, stake=stake), rows)
            yield f"stake {stake:.3g}", point | {name: point[name] / stake}
        return
    prices = [price for feature in costs.features if (price := costs.total([feature]))] or [1.0]
    unit = study.labels.var() if study.is_numeric else 1.0
    for price in np.geomspace(min(prices), 100 * sum(prices), _ERROR_PRICES) / unit:
        batch = without_limits(model, error_cost=price).acquire_many(cases)
        yield f"error cost {price:,.4g}", study.scores(batch, rows)
