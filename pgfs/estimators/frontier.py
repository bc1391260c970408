"""What a fitted model's quality costs, on labelled rows."""

from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from pgfs._utils.arrays import Floats, ratio
from pgfs.acquisition.metrics import mean_features, measure_several, recall_by_class
from pgfs.errors import InputError
from pgfs.estimators.acquirer import TableAcquirer
from pgfs.estimators.deferral import Person, confusion
from pgfs.estimators.results import LearnedBatch, RegressionBatch
from pgfs.tables.targets import flat_target, target_numbers

_POINTS = 10
_Z = 1.96


def usual_budgets(bills: Floats, losses: Floats) -> list[float]:
    """Mean budgets evenly spaced along a curve, so that most of them lie where the loss falls."""
    if not bills.max():
        return [0.0]
    bills = np.append(0, bills)
    losses = np.minimum.accumulate(np.append(losses[0], losses))
    lengths = np.cumsum(
        np.abs(np.diff(losses, prepend=losses[0])) / (np.ptp(losses) or 1.0)
        + np.diff(bills, prepend=0) / bills[-1] / 3
    )
    steps = np.interp(np.linspace(0, lengths[-1], _POINTS + 1)[1:], lengths, bills)
    steps = np.append(steps[steps > 0], bills[bills > 0][0])
    rounding = 10 ** (np.floor(np.log10(steps)) - 1)
    return [0.0, *np.unique((np.ceil(steps / rounding - 1e-6) * rounding).round(12)).tolist()]


def measure_classes(acquirer: TableAcquirer, frame: pd.DataFrame, labels: Any) -> dict[str, float]:
    """One operating point. A person counts as right at their own rate."""
    from sklearn.metrics import roc_auc_score

    if acquirer.problem.target.is_list:
        return measure_several(acquirer, acquirer.acquire_many(frame), labels)
    target = acquirer.problem.target.coders[0]
    truths = target.code_column(pd.Series(np.asarray(labels).ravel()))
    _check_count(len(frame), int((truths >= 0).sum()) if len(truths) == len(frame) else len(truths))
    batch = cast(LearnedBatch, acquirer.acquire_many(frame))
    n_classes = len(target.states)
    rows = np.arange(len(frame))
    chances = np.eye(n_classes)[batch.states[:, 0]]
    posteriors = batch.posteriors.to_numpy()
    people = {name: expert for name, expert in acquirer.experts.items() if isinstance(expert, Person)}
    for name, person in people.items():
        theirs = batch.deferrals & (batch.deciders == name)
        chances[theirs] = confusion(person, n_classes)[truths[theirs]]
    right = chances[rows, truths]
    recalls, present = recall_by_class(truths, right), np.unique(truths)
    aucs = (
        [roc_auc_score(truths == own, posteriors[:, own]) for own in present]
        if len(present) > 1
        else [np.nan]
    )
    low, high = binomtest(round(right.sum()), len(right)).proportion_ci(method="wilson")
    return {
        "mean_cost": batch.costs.mean(),
        "mean_features": mean_features(batch),
        "accuracy": right.mean(),
        **{f"recall_{state}": recalls.get(position, np.nan) for position, state in enumerate(target.states)},
        **({"deferred": batch.deferred.mean()} if people else {}),
        **_with_interval(
            "loss", batch.costs.to_numpy() + (chances * acquirer.stated_losses[truths]).sum(axis=1)
        ),
        "auc": float(np.mean(aucs)),
        "log_loss": -np.log(posteriors[rows, truths].clip(1e-15)).mean(),
        "accuracy_low": low,
        "accuracy_high": high,
    }


def measure_numbers(acquirer: TableAcquirer, frame: pd.DataFrame, y: Any) -> dict[str, float]:
    """One operating point."""
    truths = target_numbers(flat_target(y), str(acquirer.target))
    _check_count(len(frame), len(truths))
    batch = cast(RegressionBatch, acquirer.acquire_many(frame))
    squares = (batch.decisions.to_numpy() - truths) ** 2
    (low, high) = batch.intervals().to_numpy().T
    error_cost: Any = acquirer.usual_error_cost if acquirer.error_cost is None else acquirer.error_cost
    return {
        "mean_cost": batch.costs.mean(),
        "mean_features": mean_features(batch),
        **_with_interval("r2", 1 - ratio(squares, truths.var())),
        "rmse": np.sqrt(squares.mean()),
        "coverage": np.mean((low <= truths) & (truths <= high)),
        "width": np.mean(high - low),
        **_with_interval("loss", batch.costs.to_numpy() + error_cost * squares),
    }


def _with_interval(name: str, by_row: Floats) -> dict[str, float]:
    mean, error = by_row.mean(), _Z * by_row.std() / np.sqrt(len(by_row))
    return {name: mean, f"{name}_low": mean - error, f"{name}_high": mean + error}


def _check_count(n_rows: int, n_labels: int) -> None:
    if n_labels != n_rows or not n_rows:
        raise InputError(f"Each row needs a label, but there are {n_rows} rows and {n_labels} labels.")
