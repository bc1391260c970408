"""What each column would tell about a case's class, according to a Gaussian predictor.

Where columns are strongly correlated, it knows better than the network which ones merely repeat what has been
seen, and which would reveal a contrast. A sample of its components is conditioned on the case, and each
column's forecast is laid on a grid.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from pgfs._compile.kernels import fill, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Floats, Integers, Points
from pgfs.estimators.predictors.gaussians import LEAST_VARIANCE, GaussianState
from pgfs.measures.information import add_mutual_information, entropy

_SAMPLE = 32
_CELLS = 16
_CELLS_A_DEVIATION = 8 / 3
_FINENESS = 4
"""Means and deviations are rounded to this fraction of a cell."""
_NEGLIGIBLE = 1e-7


@cache
def _bells() -> Points:
    """A normal distribution's share of each cell of the grid, by its deviation and its mean."""
    steps = (np.arange(_FINENESS * _CELLS) + 0.5) / _FINENESS
    edges = np.array([-np.inf, *range(1, _CELLS), np.inf])
    below = ndtr((edges - steps[:, None]) / steps[: len(steps) // 2, None, None])
    return np.diff(below).astype(np.float32)


@by_reference
class Forecasts(NamedTuple):
    """Scratch space. The first five are by sampled component."""

    components: Integers
    labels: Integers
    weights: Floats
    means: Points
    variances: Points
    solved: Points
    """By place and column: covariance with the part of that value which the earlier ones did not predict."""
    bells: Points
    classes: Floats
    joints: Floats
    edges: Integers
    spare: Floats
    information: Floats

    @classmethod
    def empty(cls, n_columns: int, n_classes: int) -> Self:
        most, width = _SAMPLE + 1, n_columns * _CELLS
        return cls(
            np.empty(most, np.int64),
            np.empty(most, np.int64),
            np.empty(most),
            np.empty((most, n_columns), np.float32),
            np.empty((most, n_columns), np.float32),
            np.empty((n_columns, n_columns), np.float32),
            _bells(),
            np.empty(n_classes),
            np.empty((n_classes, width)),
            np.arange(0, width + 1, _CELLS, dtype=np.int64),
            np.empty(2 * width),
            np.empty(n_columns),
        )


@subroutine
def _sample(forecasts: Forecasts, bounds: Integers, weights: Floats, posterior: Floats) -> int:
    """A systematic sample. Classes count by the root of their chance, so that rare ones are in it."""
    roots = total = 0.0
    for label in range(len(posterior)):
        roots += np.sqrt(posterior[label])
    unit, count = roots / _SAMPLE, 0
    due = unit / 2
    for label in range(len(posterior)):
        forecasts.classes[label], root, mass = 0.0, np.sqrt(posterior[label]), 0.0
        own = span(weights, bounds[label], bounds[label + 1] if root > _NEGLIGIBLE else bounds[label])
        for k in range(len(own)):
            mass += own[k]
        for k in range(len(own)):
            size = own[k] * (root / mass)
            due -= min(size, unit)
            if due < 0 and count <= _SAMPLE:
                forecasts.components[count], forecasts.labels[count] = bounds[label] + k, label
                forecasts.weights[count] = weight = max(size, unit) * root
                forecasts.classes[label] += weight
                due, total, count = due + unit, total + weight, count + 1
    for label in range(len(posterior)):
        forecasts.classes[label] /= total
    for pick in range(count):
        forecasts.weights[pick] /= total
    return count


@subroutine
def _predict(forecasts: Forecasts, state: GaussianState, columns: Integers, pick: int) -> None:
    """Every column's mean and variance within one component, given the values of `columns`."""
    k, means, variances = forecasts.components[pick], forecasts.means[pick], forecasts.variances[pick]
    covariances = state.by_component[k]
    for column in range(len(means)):
        means[column], variances[column] = state.means[column, k], covariances[column, column]
    for place in range(len(columns)):
        solved, given = forecasts.solved[place], covariances[columns[place]]
        for column in range(len(means)):
            solved[column] = given[column]
        for earlier in range(place):
            other = forecasts.solved[earlier]
            entry = other[columns[place]]
            for column in range(len(means)):
                solved[column] -= entry * other[column]
        pivot, residual = state.pivots[place, k], state.residuals[place, k]
        for column in range(len(means)):
            solved[column] *= pivot
            means[column] += solved[column] * residual
            variances[column] -= solved[column] * solved[column]


@subroutine
def _within(position: float, size: int) -> int:
    return int(min(position, size - 1.0)) if position > 0 else 0


@subroutine
def _tabulate(forecasts: Forecasts, count: int, column: int) -> None:
    """One column's table against the class, on a grid that spans three deviations either way."""
    centre = square = 0.0
    for pick in range(count):
        mean = np.float64(forecasts.means[pick, column])
        centre += forecasts.weights[pick] * mean
        square += forecasts.weights[pick] * (mean * mean + forecasts.variances[pick, column])
    scale = _FINENESS * _CELLS_A_DEVIATION / np.sqrt(max(square - centre * centre, float(LEAST_VARIANCE)))
    for pick in range(count):
        peak = (forecasts.means[pick, column] - centre) * scale + _FINENESS * _CELLS / 2
        deviation = np.sqrt(max(forecasts.variances[pick, column], np.float32(0))) * scale
        bell = forecasts.bells[_within(deviation, len(forecasts.bells)), _within(peak, _FINENESS * _CELLS)]
        row = span(forecasts.joints[forecasts.labels[pick]], column * _CELLS, (column + 1) * _CELLS)
        weight = forecasts.weights[pick]
        for cell in range(len(bell)):
            row[cell] += weight * bell[cell]


@subroutine
def forecast(forecasts: Forecasts, state: GaussianState, n_seen: int, posterior: Floats) -> float:
    """Fill `forecasts.information`, by dimension, for the case just predicted. Returns its uncertainty."""
    count = _sample(forecasts, state.bounds, state.weights, posterior)
    for pick in range(count):
        _predict(forecasts, state, span(state.dimensions, 0, state.levels[n_seen]), pick)
    for label in range(len(posterior)):
        if forecasts.classes[label] > 0:
            fill(forecasts.joints[label], 0.0)
    width = len(forecasts.information)
    for column in range(width):
        _tabulate(forecasts, count, column)
    fill(forecasts.information, 0.0)
    starts = span(forecasts.edges, 0, width)
    stops = span(forecasts.edges, 1, width + 1)
    add_mutual_information(
        forecasts.joints, forecasts.classes, starts, stops, forecasts.spare, forecasts.information
    )
    return entropy(forecasts.classes)
