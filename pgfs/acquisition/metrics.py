"""How well several targets were decided, and with how many features."""

from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.names import Names, listing, spelling
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.objective import each_loss
from pgfs.acquisition.results import Batch
from pgfs.errors import InputError
from pgfs.tables.frames import as_frame, has_names


def global_accuracy(y_true: Any, y_pred: Any) -> float:
    """Measure how often every target is right at once.

    Parameters
    ----------
    y_true : DataFrame or array
        The labels, a column for each target.
    y_pred : Batch, DataFrame or array
        The decisions. Rows match by position, and targets by name.

    Returns
    -------
    float
        That share of the rows.

    Raises
    ------
    InputError
        If the two do not match, or a label is missing.

    Examples
    --------
    >>> global_accuracy([["a", 1], ["b", 2]], [["a", 1], ["b", 1]])
    0.5
    """
    return float(hits(y_true, y_pred).all(axis=1).mean())


def mean_accuracy(y_true: Any, y_pred: Any) -> float:
    """Measure how often a target is right.

    Parameters
    ----------
    y_true : DataFrame or array
        The labels, a column for each target.
    y_pred : Batch, DataFrame or array
        The decisions. Rows match by position, and targets by name.

    Returns
    -------
    float
        The mean of the targets' accuracies.

    Raises
    ------
    InputError
        If the two do not match, or a label is missing.

    Examples
    --------
    >>> mean_accuracy([["a", 1], ["b", 2]], [["a", 1], ["b", 1]])
    0.75
    """
    return float(hits(y_true, y_pred).mean())


def mean_features(batch: Batch) -> float:
    """Count the features bought for a case. One that serves several targets counts once.

    Parameters
    ----------
    batch : Batch
        What `acquire_many` gave.

    Returns
    -------
    float
        The mean over the cases.

    Examples
    --------
    >>> from pgfs import Acquirer, Network
    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.7, 0.3]),
    ...     "fever": (["no", "yes"], ["flu"], [[0.9, 0.1], [0.05, 0.95]]),
    ... })
    >>> mean_features(Acquirer(network, "flu").acquire_many({"fever": ["no", None]}))
    0.5
    """
    return float(batch.acquired.sum(axis=1).mean())


def measure_several(acquirer: Acquirer, batch: Batch, labels: Any) -> dict[str, float]:
    """One row of a frontier. Where errors have no price, the loss counts them at the usual one."""
    problem = acquirer.problem
    target = acquirer.problem.target
    right = hits(labels, batch)
    error_cost: Any = acquirer.usual_error_cost if acquirer.error_cost is None else acquirer.error_cost
    if target.together:
        errors = error_cost * (1 - right.all(axis=1).mean())
    else:
        prior = target.marginals(problem.prior)
        losses = each_loss(error_cost, target, prior, lambda: acquirer.usual_error_cost)
        errors = 0.0
        for index, (coder, loss) in enumerate(zip(target.coders, losses, strict=True)):
            truths, decided = (coder.code_column(own.iloc[:, index]) for own in _paired(labels, batch))
            errors += loss[truths, decided].mean()
    return {
        "mean_cost": batch.costs.mean(),
        "mean_features": mean_features(batch),
        "global_accuracy": right.all(axis=1).mean(),
        "mean_accuracy": right.mean(),
        **{f"accuracy_{name}": own for name, own in zip(target.names, right.mean(axis=0), strict=True)},
        "loss": batch.costs.mean() + errors,
    }


def hits(y_true: Any, y_pred: Any) -> np.ndarray:
    """By row and target, whether the decision is right."""
    truths, decisions = _paired(y_true, y_pred)
    return np.column_stack(
        [_same(truths.iloc[:, at], decisions.iloc[:, at]) for at in range(truths.shape[1])]
    )


def _paired(y_true: Any, y_pred: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Frames of one shape. Rows match by position, and targets by name if `y_true` has the names."""
    y_pred = y_pred.decisions if isinstance(y_pred, Batch) else y_pred
    truths, decisions = (
        as_frame(y) if np.ndim(y) == 2 else pd.DataFrame({"": list(y)}) for y in (y_true, y_pred)
    )
    columns = Names(truths.columns, "target")
    if absent := [name for name in decisions.columns if columns.find(name) is None]:
        if has_names(y_true) and has_names(y_pred) and len(absent) < decisions.shape[1]:
            raise InputError(f"The labels have no column for {listing(absent)}.")
    else:
        truths = truths.iloc[:, [columns.index(name) for name in decisions.columns]]
    if truths.shape != decisions.shape or truths.empty:
        raise InputError(
            f"There are {truths.shape} labels and {decisions.shape} decisions, by row and target."
        )
    if truths.isna().to_numpy().any():
        raise InputError(f"The target {truths.columns[truths.isna().any()][0]!r} has missing labels.")
    return truths, decisions


def _same(first: pd.Series, second: pd.Series) -> np.ndarray:
    """Equal values, or spellings of one state, as a network's "True" and a table's True are."""
    codes, values = pd.factorize(np.concatenate([first.to_numpy(object), second.to_numpy(object)]))
    own = set(codes[: len(first)].tolist())
    spelt = {spelling(values[code]): code for code in own}
    meant = np.array(
        [code if code in own else spelt.get(spelling(value), code) for code, value in enumerate(values)]
    )
    return codes[: len(first)] == np.append(meant, -1)[codes[len(first) :]]


def recall_by_class(truths: Any, right: Any, weights: Any = None) -> pd.Series:
    """For each true class, the share of its rows that were decided rightly. `right` may hold chances.

    >>> recall_by_class(["ill", "ill", "well"], [True, False, True]).to_dict()
    {'ill': 0.5, 'well': 1.0}
    """
    weights = np.ones(len(truths)) if weights is None else np.asarray(weights)
    sums = (
        pd.DataFrame({"right": np.asarray(right) * weights, "all": weights}).groupby(np.asarray(truths)).sum()
    )
    return sums["right"] / sums["all"]
