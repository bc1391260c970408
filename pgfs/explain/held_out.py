"""Figures on rows that a model was not trained on: its stability, and its frontier beside other models."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from pgfs._utils.arrays import Floats, Rows
from pgfs._utils.folds import make_folds
from pgfs._utils.names import Names
from pgfs._utils.options import whole_number
from pgfs._utils.progress import progress_bar
from pgfs.costs.costs import Costs
from pgfs.costs.shortlist import table_costs
from pgfs.errors import Hint, InputError
from pgfs.explain.analysis import Analysis
from pgfs.explain.study import Study, scores
from pgfs.render import plots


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
    splits = _splits(study, cv)
    models = [study.model] * len(splits)
    if study.is_learned:
        frame = training_columns(study)
        jobs = (delayed(_refit)(study.model, frame.iloc[rows], study.labels.iloc[rows]) for rows, _ in splits)
        fitted = Parallel(n_jobs, return_as="generator")(jobs)
        models = list(progress_bar(fitted, "Refitting", progress, total=len(splits), unit="fold"))
    return [Fold(model, *split) for model, split in zip(models, splits, strict=True)]


def _splits(study: Study, cv: Any) -> list[tuple[Rows, Rows]]:
    """Those given, or this many with the classes spread evenly, however rare some are."""
    is_given = hasattr(cv, "get_n_splits") or (isinstance(cv, Iterable) and not isinstance(cv, str))
    cv = cv if is_given else whole_number(cv, "cv", 2, len(study.frame))
    return make_folds(cv, study.truths, seed=study.seed)


def _refit(model: Any, frame: pd.DataFrame, labels: Any) -> Any:
    from sklearn.base import clone

    return clone(model).set_params(progress=False).fit(frame, labels)


def stability(study: Study, folds: list[Fold], measure: str) -> Analysis:
    rows = [
        scores(model.acquire_many(study.frame.iloc[held_out]), study.truths[held_out])
        for model, _, held_out in folds
    ]
    frame = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="fold"))
    is_accuracy, values = measure == "accuracy", frame[measure]
    spread = (
        f"Accuracy is {values.mean():.1%} ± {values.std():.1%}"
        if is_accuracy
        else f"A case buys {values.mean():.2f} ± {values.std():.2f} features"
    )
    method = (
        "The model was refitted without each fold and tried on it."
        if study.is_learned
        else "A given network is not trained, so only the cases differ."
    )
    return Analysis(
        "Accuracy stability" if is_accuracy else "Sparsity stability",
        f"{spread} (standard deviation over {len(folds)} folds). {method}",
        frame[["accuracy"] if is_accuracy else ["mean_features", "mean_cost"]],
        partial(plots.plot_stability, measure=measure),
    )


_ENOUGH_HELD_OUT = 1000
_ERROR_PRICES = 10
_UNPLANNED = ("auto", "greedy", "lookahead")


def frontier(study: Study, folds: list[Fold]) -> Analysis:
    from pgfs.explain.peers import Peers  # it loads scikit-learn

    folds = folds[: -(-_ENOUGH_HELD_OUT // len(folds[0].held_out))]
    frame, costs = _priced_columns(study)
    rows, budgets = [], None
    for model, training, held_out in folds:
        cases, truths = study.frame.iloc[held_out], study.truths[held_out]
        own = scores(model.acquire_many(cases), truths)
        if _takes_any_mean_budget(study):
            unlimited = model.with_budget(None, error_cost=None, confidence=None)
            curve = unlimited.frontier(cases, study.labels.iloc[held_out], budgets)
            budgets = curve["mean_budget"].tolist()  # the same in every fold
            points = {f"mean budget {row['mean_budget']:g}": row[[*own]] for _, row in curve.iterrows()}
        else:
            points = {
                f"error cost {price:,.4g}": scores(
                    model.with_budget(None, error_cost=price, confidence=None).acquire_many(cases), truths
                )
                for price in _error_costs(study.acquirer.costs)
            }
        rows.append({"method": plots.OWN_SETTINGS, "setting": "its own settings", **own})
        rows += [{"method": plots.OWN_CURVE, "setting": name, **point} for name, point in points.items()]
        rows += Peers(frame, study.truths, costs, training, held_out, study.seed).results()
    count = sum(len(fold.held_out) for fold in folds)
    trained = "Every method was fitted" if study.is_learned else "The other methods were fitted"
    return Analysis(
        "Accuracy against spend",
        f"On {count:,} held-out cases. {trained} on the remaining cases. A tree pays for the features on "
        "each case's path; the regression and boosting pay for all that they use.",
        pd.DataFrame(rows).groupby(["method", "setting"], sort=False).mean(),
        plots.plot_frontier,
    )


def _priced_columns(study: Study) -> tuple[pd.DataFrame, Costs]:
    """All that the model was allowed to buy, including what it screened out."""
    frame = training_columns(study)
    if not study.is_learned:
        return frame, study.acquirer.costs
    names, allowed = Names(frame.columns), study.model.features
    if allowed is not None:
        frame = frame.iloc[:, sorted({*map(names.index, [allowed] if isinstance(allowed, str) else allowed)})]
    return frame, table_costs(Costs.of(study.model.costs), names, list(frame.columns))


def _takes_any_mean_budget(study: Study) -> bool:
    """Whether a mean budget is met at once. Other models search for an error cost, and plan at every try."""
    return study.is_learned and len(study.targets) == 1 and study.acquirer.policy in _UNPLANNED


def _error_costs(costs: Costs) -> Floats:
    """Raising the price of an error, from that of the cheapest test, traces the whole curve."""
    prices = [price for name in costs.features if (price := costs.total([name]))] or [1.0]
    return np.geomspace(min(prices), 100 * sum(prices), _ERROR_PRICES)
