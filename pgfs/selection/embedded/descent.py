"""Coordinate descent on a quadratic plus the lengths of the rows of its weights.

With one column of weights that is the lasso, and with several the l2,1 norm. Embedded, hierarchical and
grafting selection all solve it, on the few features that have a weight or are pulled hard enough to get one.
"""

from typing import Any

import numpy as np
from sklearn.utils import gen_batches
from sklearn.utils.extmath import safe_sparse_dot

from pgfs._compile.kernels import kernel, lean_kernel, subroutine
from pgfs._utils.arrays import Columns, Floats

_FIRST_NEWCOMERS = 16
_ROWS_AT_ONCE = 2048
_MOST_SWEEPS = 1000
_BEYOND_ROUNDING = 1 + 1e-7
"""A copy of a feature with weight is pulled exactly as hard as the threshold."""


def lengths(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def products(columns: Any, row_weights: Floats | None = None, centre: bool = True) -> tuple[Floats, Floats]:
    """The weighted sums of products of some columns, dense or sparse, and the means that they are about."""
    weights = np.ones(columns.shape[0]) if row_weights is None else row_weights
    means = weights @ columns / weights.sum() * centre
    if row_weights is None:
        gram = safe_sparse_dot(columns.T, columns, dense_output=True)
    else:
        roots = np.sqrt(weights)[:, None]
        blocks = (columns[rows] * roots[rows] for rows in gen_batches(len(roots), _ROWS_AT_ONCE))
        gram = sum(block.T @ block for block in blocks)
    return gram - weights.sum() * np.outer(means, means), means


def newcomers(pulls: Floats, active: Columns, threshold: float) -> Columns:
    """The features outside `active` whose pull beats the threshold: the strongest, enough to double it."""
    strengths = lengths(pulls)
    strengths[active] = 0
    wanting = np.flatnonzero(strengths > threshold * _BEYOND_ROUNDING)
    return wanting[np.argsort(-strengths[wanting], kind="stable")[: max(len(active), _FIRST_NEWCOMERS)]]


def descend(
    gram: Floats,
    pulls: Floats,
    weights: Floats,
    threshold: float,
    tolerance: float,
    sweeps: int = _MOST_SWEEPS,
) -> Floats:
    """Weights that lower tr(W'AW) / 2 - tr(W'R) + threshold * sum of row lengths, where `pulls` is R - AW.

    It stops once a sweep gains less than about `tolerance`.
    """
    by_output = np.array(weights.T, order="C")
    _descend(
        np.ascontiguousarray(gram), np.array(pulls.T, order="C"), by_output, threshold, tolerance, sweeps
    )
    return by_output.T


class DenseQuadratic:
    """A is the weighted sums of products of some columns about their means, and is written out."""

    def __init__(self, columns: Floats, row_weights: Floats) -> None:
        self.total = row_weights.sum()
        self._gram, self.means = products(columns, row_weights)

    def times(self, weights: Floats) -> Floats:
        return self._gram @ weights

    def descend(self, pulls: Floats, weights: Floats, threshold: float, tolerance: float) -> Floats:
        return descend(self._gram, pulls, weights, threshold, tolerance)


class SparseQuadratic:
    """The same for sparse columns, whose A would be far larger than they are."""

    def __init__(self, columns: Any, row_weights: Floats) -> None:
        self._columns, self._row_weights, self.total = columns, row_weights, row_weights.sum()
        self.means = row_weights @ columns / self.total

    def times(self, weights: Floats) -> Floats:
        outputs = self._columns @ weights - self.means @ weights
        return self._columns.T @ (outputs * self._row_weights[:, None])

    def descend(self, pulls: Floats, weights: Floats, threshold: float, tolerance: float) -> Floats:
        columns, weights = self._columns, np.array(weights, order="C")
        cells = columns.indptr.astype(np.uint64), columns.indices.astype(np.uint32), columns.data
        _descend_sparse(
            cells, self._row_weights, self.means, np.ascontiguousarray(pulls), weights, threshold, tolerance
        )
        return weights


@subroutine
def _shrinkage(square: float, curvature: float, threshold: float) -> float:
    """What takes a feature's pull at zero, whose length squared is `square`, to its best weights."""
    pull = np.sqrt(square)
    return (
        (1 - threshold / pull) / curvature if pull > threshold * _BEYOND_ROUNDING and curvature > 0 else 0.0
    )


@lean_kernel
def _descend(
    gram: Floats, pulls: Floats, weights: Floats, threshold: float, tolerance: float, sweeps: int
) -> None:
    n_outputs, n_features = weights.shape
    for _ in range(sweeps):
        gained = 0.0
        for feature in range(n_features):
            couplings, curvature, square = gram[feature], gram[feature, feature], 0.0
            for output in range(n_outputs):
                square += (pulls[output, feature] + curvature * weights[output, feature]) ** 2
            shrink = _shrinkage(square, curvature, threshold)
            for output in range(n_outputs):
                pull, old = pulls[output], weights[output, feature]
                weights[output, feature] = shrink * (pull[feature] + curvature * old)
                change = weights[output, feature] - old
                if change:
                    gained += curvature * change * change
                    for other in range(n_features):
                        pull[other] -= change * couplings[other]
        if gained <= tolerance:
            return


@kernel
def _descend_sparse(
    cells: Any,
    row_weights: Floats,
    means: Floats,
    pulls: Floats,
    weights: Floats,
    threshold: float,
    tolerance: float,
) -> None:
    """A pull is not kept up to date, but worked out from how far each row's outputs have moved."""
    starts, rows, values = cells
    n_features, n_outputs = weights.shape
    moved, mean_moved = np.zeros((n_outputs, len(row_weights))), np.zeros(n_outputs)
    curvatures, at_zero, total = np.zeros(n_features), np.zeros(n_outputs), 0.0
    for weight in row_weights:
        total += weight
    for feature in range(n_features):
        for cell in range(starts[feature], starts[feature + 1]):
            curvatures[feature] += row_weights[rows[cell]] * values[cell] ** 2
        curvatures[feature] -= total * means[feature] ** 2
    for _ in range(_MOST_SWEEPS):
        gained = 0.0
        for feature in range(n_features):
            own, curvature, square = range(starts[feature], starts[feature + 1]), curvatures[feature], 0.0
            for output in range(n_outputs):
                pull = pulls[feature, output] + total * means[feature] * mean_moved[output]
                for cell in own:
                    pull -= values[cell] * moved[output, rows[cell]]
                at_zero[output] = pull + curvature * weights[feature, output]
                square += at_zero[output] ** 2
            shrink = _shrinkage(square, curvature, threshold)
            for output in range(n_outputs):
                change = shrink * at_zero[output] - weights[feature, output]
                if change:
                    weights[feature, output] = shrink * at_zero[output]
                    gained += curvature * change * change
                    mean_moved[output] += change * means[feature]
                    for cell in own:
                        moved[output, rows[cell]] += change * values[cell] * row_weights[rows[cell]]
        if gained <= tolerance:
            return
