"""Ridge regression on any subset of the columns, from their covariance with each other and with the target.

The other predictors bend and clip each column. This one keeps numbers straight, in double precision, so it
can use the small differences between nearly equal columns, such as a spectrum's. It also knows exactly how
much variance each unseen column would explain.
"""

from typing import NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import by_reference
from pgfs._utils.arrays import Floats, Integers
from pgfs.estimators.predictors.base import Observed, TrainingRows, predict
from pgfs.estimators.predictors.scales import Scales, locate
from pgfs.tables.coders import EMPTY

_MOST_COLUMNS = 64
_PENALTIES = np.geomspace(1e-10, 3, 22)
_REACH = 0.25
"""How far a number's line goes on past its training values, as a share of their range."""


@by_reference
class Ridge(NamedTuple):
    columns: Integers
    """The table's column for each dimension."""
    scales: Scales
    """By dimension."""
    moments: Floats
    """The dimensions' covariance, with the penalty on its diagonal. A last column is that with the target."""
    bounds: Floats
    """The least and the greatest margin, since one wild value would upset a fine difference."""

    @classmethod
    def none(cls) -> Self:
        scales = Scales(np.zeros(1, np.int64), np.empty(0), np.empty(0))
        return cls(np.empty(0, np.int64), scales, np.empty((0, 1)), np.zeros(2))

    def state(self, scales: Scales) -> "RidgeState":
        slots = np.full(scales.n_columns, -1, np.int64)
        slots[self.columns] = np.arange(len(self.columns))
        square = np.empty((0, 0))
        return RidgeState(self, slots, np.empty(0, np.int64), square, square, square, square)


def fit_ridge(sample: TrainingRows) -> Ridge:
    best_first = np.arange(len(sample.n_categories)) if sample.best_first is None else sample.best_first
    columns = np.sort(best_first[:_MOST_COLUMNS]).astype(np.int64)
    scales = Scales.of([_line(sample, column) for column in columns])
    points = scales.apply(sample.values[:, columns]).astype(np.float64)
    is_category = sample.n_categories[columns] > 0
    points[:, is_category] = sample.training_scores[:, columns[is_category]]
    targets = sample.targets[:, 0].astype(np.float64) - sample.prior_margins[0]
    moments = points.T @ np.column_stack([points, targets]) / len(points)
    moments[:, :-1] += _best_penalty(moments, targets, sample.design_effect) * np.eye(len(columns))
    margin = _REACH * np.ptp(targets)
    return Ridge(columns, scales, moments, np.array([targets.min() - margin, targets.max() + margin]))


def _line(sample: TrainingRows, column: int) -> tuple[Floats, Floats]:
    """A number standardised, with EMPTY at its mean. A category keeps its usual scores."""
    own = slice(*sample.scales.bounds[column : column + 2])
    knots, values = sample.scales.values[own], sample.values[:, column]
    if sample.n_categories[column] or np.sum(knots > EMPTY) < 2:
        return knots, sample.scales.scores[own] * bool(sample.n_categories[column])
    size = np.abs(knots[knots > EMPTY]).max()  # so that huge numbers do not overflow
    low, high = knots[knots > EMPTY][[0, -1]] / size
    largest = np.finfo(float).max / max(size, 1)
    ends = np.array([low - _REACH * (high - low), high + _REACH * (high - low)]).clip(-largest, largest)
    numbers = values[values > EMPTY].clip(*ends * size) / size
    scores = (ends - numbers.mean()) / max(numbers.std(), 1e-3 * (high - low)) if len(numbers) else 0 * ends
    if knots[0] == EMPTY:
        return np.append(EMPTY, ends * size), np.append(0, scores)
    return ends * size, scores


def _best_penalty(moments: Floats, targets: Floats, design_effect: float) -> float:
    """The one of least generalised cross-validation error."""
    variances, axes = np.linalg.eigh(moments[:, :-1])
    variances, squares = variances.clip(0), (moments[:, -1] @ axes) ** 2
    shrunk = variances + _PENALTIES[:, None]
    errors = np.mean(targets**2) - np.sum(squares * (2 * shrunk - variances) / shrunk**2, axis=1)
    freedom = 1 + np.sum(variances / shrunk, axis=1)
    # Counting each degree of freedom 1.4 times is the usual guard against a penalty that is far too small.
    left = 1 - 1.4 * freedom * design_effect / len(targets)
    scores = np.where(left > 0, errors.clip(1e-12) / left**2, np.inf)
    return float(_PENALTIES[::-1][scores[::-1].argmin()])


@by_reference
class RidgeState(NamedTuple):
    """The scratch space is by *level*, the number of dimensions seen, and then by dimension and target."""

    model: Ridge
    slots: Integers
    """By column: its dimension, or -1."""
    levels: Integers
    """By place in the order seen: how many levels come before it."""
    loadings: Floats
    """Covariance with the part of the level's value that the earlier ones did not predict, standardised."""
    means: Floats
    variances: Floats
    with_target: Floats
    """Covariance with the target. These three are given the values seen."""

    def fresh(self, n_columns: int) -> Self:
        moments = self.model.moments
        loadings, means, variances, with_target = np.zeros((4, len(moments) + 1, len(moments) + 1))
        variances[0, :-1], with_target[0, :-1] = moments.diagonal(), moments[:, -1]
        levels = np.zeros(n_columns + 1, np.int64)
        return type(self)(self.model, self.slots, levels, loadings, means, variances, with_target)


@subroutine
def _factor(state: RidgeState, level: int, dimension: int) -> None:
    """Extend the Cholesky factor by one dimension, which does not take its value."""
    loadings, moments = state.loadings[level], state.model.moments[dimension]
    for other in range(len(loadings)):
        loadings[other] = moments[other]
    for earlier in range(level):
        row, entry = state.loadings[earlier], state.loadings[earlier, dimension]
        for other in range(len(loadings)):
            loadings[other] -= entry * row[other]
    deviation = np.sqrt(max(loadings[dimension], _PENALTIES[0]))
    on_target = loadings[-1] / deviation
    for other in range(len(loadings)):
        loadings[other] /= deviation
        state.variances[level + 1, other] = state.variances[level, other] - loadings[other] ** 2
        state.with_target[level + 1, other] = state.with_target[level, other] - loadings[other] * on_target
    loadings[dimension] = deviation


@predict.register(RidgeState)
def _predict(
    state: RidgeState, observed: Observed, n_seen: int, same_columns: int, same_values: int, margins: Floats
) -> None:
    model = state.model
    for place in range(same_values, n_seen):
        level, dimension = state.levels[place], state.slots[observed.columns[place]]
        state.levels[place + 1] = level + (dimension >= 0)
        if dimension < 0:
            continue
        if place >= same_columns:
            _factor(state, level, dimension)
        knot, fraction = locate(model.scales, dimension, observed.values[place])
        low = model.scales.scores[knot]
        high = model.scales.scores[knot + (fraction > 0)]
        before = state.means[level]
        after = state.means[level + 1]
        loadings = state.loadings[level]
        residual = (low + fraction * (high - low) - before[dimension]) / loadings[dimension]
        for other in range(len(after)):
            after[other] = before[other] + loadings[other] * residual
    margins[0] = min(max(state.means[state.levels[n_seen], -1], model.bounds[0]), model.bounds[1])


@subroutine
def explained_variances(state: RidgeState, n_seen: int, explained: Floats) -> None:
    """Fill in, by column, how much of the target's variance it would explain in the case just predicted."""
    level = state.levels[n_seen]
    for column in range(len(explained)):
        dimension, explained[column] = state.slots[column], 0.0
        if dimension >= 0:
            variance = max(state.variances[level, dimension], _PENALTIES[0])
            explained[column] = state.with_target[level, dimension] ** 2 / variance
