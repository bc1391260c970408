"""Linear and logistic models whose penalty sets whole features to zero, and their coordinate descent.

The penalty is the sum of the lengths of the rows of the weights. With one column of weights that is the
lasso, and with several the l2,1 norm. Embedded, hierarchical and grafting selection all solve it on an
active set: the few features that have a weight, or whose gradient is steep enough to get one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.utils import gen_batches
from sklearn.utils.extmath import safe_sparse_dot

from pgfs._compile.kernels import kernel, lean_kernel, subroutine
from pgfs._utils.arrays import Columns, Floats, Rows
from pgfs._utils.threads import paced
from pgfs.tables.matrix import Design, standardise
from pgfs.tables.targets import CodedTarget

_FIRST_VIOLATORS = 16
_ROWS_AT_ONCE = 2048
_MOST_SWEEPS = 1000
_BEYOND_ROUNDING = 1 + 1e-7
"""A copy of a feature with weight has a gradient exactly as steep as the threshold."""
_TOLERANCE = 1e-9
"""The gain, as a share of the responses' variance, below which a step is the last."""
_MOST_ROUNDS = 200
UNPENALISED = 1000.0
"""A column that is scaled up so much needs tiny weights, and so all but escapes the penalty."""
_STEPS = 0.5 ** np.arange(20)


def unpenalised(values: Any, design: Design, kept: Sequence[int]) -> Any:
    """A design's values, with those of the `kept` columns scaled up by `UNPENALISED`."""
    if not kept:
        return values
    scaled = values * np.where(np.isin(design.owners, kept), UNPENALISED, 1.0)
    return scaled if isinstance(scaled, np.ndarray) else scaled.tocsc()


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
        gram = sum(safe_sparse_dot(block.T, block, dense_output=True) for block in blocks)
    return gram - weights.sum() * np.outer(means, means), means


def violators(neg_grads: Floats, active: Columns, threshold: float) -> Columns:
    """The features outside `active` whose gradient beats the threshold: the steepest, enough to double it."""
    strengths = lengths(neg_grads)
    strengths[active] = 0
    wanting = np.flatnonzero(strengths > threshold * _BEYOND_ROUNDING)
    return wanting[np.argsort(-strengths[wanting], kind="stable")[: max(len(active), _FIRST_VIOLATORS)]]


def descend(
    gram: Floats,
    neg_grads: Floats,
    weights: Floats,
    threshold: float,
    tolerance: float,
    sweeps: int = _MOST_SWEEPS,
) -> Floats:
    """Weights that lower tr(W'AW) / 2 - tr(W'R) + threshold * sum of row lengths. `neg_grads` is R - AW.

    It stops once a sweep gains less than about `tolerance`.
    """
    by_output = np.array(weights.T, order="C")
    _descend(
        np.ascontiguousarray(gram), np.array(neg_grads.T, order="C"), by_output, threshold, tolerance, sweeps
    )
    return by_output.T


class DenseQuadratic:
    """A is the weighted sums of products of some columns about their means, and is written out."""

    def __init__(self, columns: Floats, row_weights: Floats) -> None:
        self.total = row_weights.sum()
        self._gram, self.means = products(columns, row_weights)

    def times(self, weights: Floats) -> Floats:
        return self._gram @ weights

    def descend(self, neg_grads: Floats, weights: Floats, threshold: float, tolerance: float) -> Floats:
        return descend(self._gram, neg_grads, weights, threshold, tolerance)


class SparseQuadratic:
    """The same for sparse columns, whose A would be far larger than they are."""

    def __init__(self, columns: Any, row_weights: Floats) -> None:
        self._columns = columns
        self._row_weights = row_weights
        self.total = row_weights.sum()
        self.means = row_weights @ columns / self.total

    def times(self, weights: Floats) -> Floats:
        outputs = self._columns @ weights - self.means @ weights
        return self._columns.T @ (outputs * self._row_weights[:, None])

    def descend(self, neg_grads: Floats, weights: Floats, threshold: float, tolerance: float) -> Floats:
        columns, weights = self._columns, np.array(weights, order="C")
        cells = columns.indptr.astype(np.uint64), columns.indices.astype(np.uint32), columns.data
        neg_grads = np.ascontiguousarray(neg_grads)
        _descend_sparse(cells, self._row_weights, self.means, neg_grads, weights, threshold, tolerance)
        return weights


@subroutine
def _shrinkage(square: float, curvature: float, threshold: float) -> float:
    """What takes a feature's negative gradient at zero, of squared length `square`, to its best weights."""
    neg_grad = np.sqrt(square)
    if neg_grad > threshold * _BEYOND_ROUNDING and curvature > 0:
        return (1 - threshold / neg_grad) / curvature
    return 0.0


@lean_kernel
def _descend(
    gram: Floats, neg_grads: Floats, weights: Floats, threshold: float, tolerance: float, sweeps: int
) -> None:
    (n_outputs, n_features), steps = weights.shape, 0
    for _ in range(sweeps):
        gained, steps = 0.0, paced(steps + weights.size * n_features)
        for feature in range(n_features):
            couplings, curvature, square = gram[feature], gram[feature, feature], 0.0
            for output in range(n_outputs):
                square += (neg_grads[output, feature] + curvature * weights[output, feature]) ** 2
            shrink = _shrinkage(square, curvature, threshold)
            for output in range(n_outputs):
                neg_grad, old = neg_grads[output], weights[output, feature]
                weights[output, feature] = shrink * (neg_grad[feature] + curvature * old)
                change = weights[output, feature] - old
                if change:
                    gained += curvature * change * change
                    for other in range(n_features):
                        neg_grad[other] -= change * couplings[other]
        if gained <= tolerance:
            return


@kernel
def _descend_sparse(
    cells: Any,
    row_weights: Floats,
    means: Floats,
    neg_grads: Floats,
    weights: Floats,
    threshold: float,
    tolerance: float,
) -> None:
    """A gradient is not kept up to date, but worked out from how far each row's outputs have moved."""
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
    steps = 0
    for _ in range(_MOST_SWEEPS):
        gained, steps = 0.0, paced(steps + len(values) * n_outputs)
        for feature in range(n_features):
            own = range(starts[feature], starts[feature + 1])
            curvature = curvatures[feature]
            square = 0.0
            for output in range(n_outputs):
                neg_grad = neg_grads[feature, output] + total * means[feature] * mean_moved[output]
                for cell in own:
                    neg_grad -= values[cell] * moved[output, rows[cell]]
                at_zero[output] = neg_grad + curvature * weights[feature, output]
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


def scaled_responses(target: CodedTarget) -> Floats:
    """Indicators of the classes, or the numbers in units of their spread."""
    return target.responses() if target.numbers is None else standardise(target.responses(), target.weights)


class SparseModel:
    """Minimises the mean loss plus `strength` times the sum of the lengths of the features' weights.

    Rows count by their `shares`, so that folds need no copy of the table. Only the features that are active
    may have weight. Each `solve` starts from the last, so a path of strengths costs little.
    """

    _ALL_ACTIVE_UP_TO: int
    """With so few dense columns, working on all is cheaper than checking those left out."""

    def __init__(self, values: Any, responses: Floats, shares: Floats) -> None:
        self._responses = responses
        self._shares = shares
        self._means = shares @ responses
        self._tolerance = _TOLERANCE * max((shares @ (responses - self._means) ** 2).sum(), 0.01)
        self.intercept = self._link(self._means)
        self.start_from(values, np.zeros((values.shape[1], responses.shape[1])))

    def start_from(self, values: Any, weights: Floats) -> None:
        self._values, self.weights = values, weights
        self._solved: list[tuple[float, Floats, Floats]] = []
        """The last two strengths, with their weights and intercepts."""
        self._is_dense = isinstance(values, np.ndarray)
        is_narrow = self._is_dense and values.shape[1] <= min(len(values), self._ALL_ACTIVE_UP_TO)
        self._activate(np.flatnonzero(weights.any(1) | is_narrow))

    def solve(self, strength: float) -> None:
        self._extrapolate(strength)
        for _ in range(_MOST_ROUNDS):
            columns = self._columns()
            self._settle(columns, strength)
            if columns is self._values:
                break
            outputs = columns @ self.weights[self._active] + self.intercept
            neg_grads = self._values.T @ self._residuals(outputs)
            if not len(violators(neg_grads, self._active, strength)):
                break
            # Those that are nearly steep enough come too, so that the next strengths need no more.
            weighted = np.flatnonzero(self.weights.any(1))
            self._activate(np.union1d(weighted, violators(neg_grads, weighted, strength / 2)))
        self._solved = [*self._solved[-1:], (strength, self.weights.copy(), self.intercept)]

    def neg_grads(self, columns: Any) -> Floats:
        """The loss's downward slope along a weight for each of `columns`."""
        return columns.T @ self._residuals(self._values @ self.weights + self.intercept)

    def _extrapolate(self, strength: float) -> None:
        """Go on along the path, which is nearly straight. A weight that would change its sign stops at 0."""
        if len(self._solved) == 2:
            (first, weights, intercept), (last, _, _) = self._solved
            ahead = (strength - last) / (last - first)
            now = self.weights[self._active]
            guess = now + ahead * (now - weights[self._active])
            self.weights[self._active] = guess * ((guess * now).sum(1, keepdims=True) > 0)
            self.intercept = self.intercept + ahead * (self.intercept - intercept)

    def _activate(self, features: Columns) -> None:
        self._active = features
        self._quadratic: DenseQuadratic | SparseQuadratic | None = None

    def _columns(self) -> Any:
        return self._values if len(self._active) == len(self.weights) else self._values[:, self._active]

    def _quadratic_of(self, columns: Any, row_weights: Floats) -> DenseQuadratic | SparseQuadratic:
        return (DenseQuadratic if self._is_dense else SparseQuadratic)(columns, row_weights)

    @staticmethod
    def losses(outputs: Floats, responses: Floats) -> Floats:
        raise NotImplementedError

    def _link(self, means: Floats) -> Floats:
        raise NotImplementedError

    def _residuals(self, outputs: Floats) -> Floats:
        """The responses less the predictions, times the rows' shares."""
        raise NotImplementedError

    def _settle(self, columns: Any, strength: float) -> None:
        """Find the best weights for the active columns."""
        raise NotImplementedError


class LeastSquares(SparseModel):
    """The loss is half the squared error."""

    _ALL_ACTIVE_UP_TO = 500

    @staticmethod
    def losses(outputs: Floats, responses: Floats) -> Floats:
        return (outputs - responses) ** 2 / 2

    def _link(self, means: Floats) -> Floats:
        return means

    def _residuals(self, outputs: Floats) -> Floats:
        return (self._responses - outputs) * self._shares[:, None]

    def _settle(self, columns: Any, strength: float) -> None:
        if self._quadratic is None:
            self._quadratic = self._quadratic_of(columns, self._shares)
            self._neg_grads_at_zero = columns.T @ self._residuals(self._means)
        weights = self.weights[self._active]
        neg_grads = self._neg_grads_at_zero - self._quadratic.times(weights)
        weights = self._quadratic.descend(neg_grads, weights, strength, self._tolerance / 10)
        self.weights[self._active], self.intercept = weights, self._means - self._quadratic.means @ weights


class Logistic(SparseModel):
    """The responses are one column of zeros and ones."""

    _ALL_ACTIVE_UP_TO = 32

    @staticmethod
    def losses(outputs: Floats, responses: Floats) -> Floats:
        return np.log1p(_odds_against(outputs, 1 - 2 * responses))

    def _link(self, means: Floats) -> Floats:
        return logit(np.clip(means, 1e-9, 1 - 1e-9))

    def _residuals(self, outputs: Floats) -> Floats:
        return (self._responses - 1 / (1 + _odds_against(outputs, -1.0))) * self._shares[:, None]

    def _settle(self, columns: Any, strength: float) -> None:
        """Newton steps. The curvature is dear, so it is kept for as long as the steps shrink quickly."""
        signs, shares = 1 - 2 * self._responses, self._shares
        signed_shares = signs * shares[:, None]

        def evaluate(weights: Floats, intercept: Floats) -> tuple[float, Floats]:
            odds = _odds_against(columns @ weights + intercept, signs)
            return float(shares @ np.log1p(odds[:, 0]) + strength * abs(weights).sum()), odds

        weights, intercept, last_gain = self.weights[self._active], self.intercept, np.inf
        objective, odds = evaluate(weights, intercept)
        for _ in range(_MOST_ROUNDS):
            wrong = odds / (1 + odds)
            if self._quadratic is None:
                curvatures = np.maximum(wrong / (1 + odds), 1e-6)[:, 0]
                self._quadratic = self._quadratic_of(columns, curvatures * shares)
            quadratic, slopes = self._quadratic, wrong * signed_shares
            drift = -slopes.sum()
            neg_grads = -(columns.T @ slopes) - drift * quadratic.means[:, None]
            change = quadratic.descend(neg_grads, weights, strength, self._tolerance / 10) - weights
            shift = drift / quadratic.total - quadratic.means @ change
            added_penalty = strength * (abs(weights + change) - abs(weights)).sum()
            gain = np.vdot(neg_grads, change) + drift**2 / quadratic.total - added_penalty
            if gain < self._tolerance:
                weights, intercept = weights + change, intercept + shift
                break
            for step in _STEPS:  # a full one can overshoot where the classes are nearly separable
                reached, odds = evaluate(weights + step * change, intercept + step * shift)
                if reached <= objective + self._tolerance:
                    break
            weights = weights + step * change
            intercept = intercept + step * shift
            objective = reached
            if step < 1 or gain > last_gain / 30:
                self._quadratic = None
            last_gain = gain
        self.weights[self._active], self.intercept = weights, intercept


def _odds_against(outputs: Floats, signs: Floats | float) -> Floats:
    """The odds against each row's class, whose sign is -1 for ones and 1 for zeros."""
    return np.exp(np.minimum(outputs * signs, 700))


class PenalisedFit:
    """Sparse models for several responses: one for all if they are to share their features, else one each."""

    def __init__(
        self,
        values: Any,
        responses: Floats,
        logistic: bool,
        shared: bool,
        rows: Rows | None = None,
        weights: Floats | None = None,
    ) -> None:
        counts = np.ones(len(responses)) if rows is None else np.bincount(rows, minlength=len(responses))
        counts = counts if weights is None else counts * weights
        self._kind = Logistic if logistic else LeastSquares
        shares = counts / counts.sum()
        parts = np.hsplit(responses, 1 if shared else responses.shape[1])
        self._models = [self._kind(values, part, shares) for part in parts]

    @property
    def weights(self) -> Floats:
        return np.hstack([model.weights for model in self._models])

    def solve(self, strength: float) -> Floats:
        for model in self._models:
            model.solve(strength)
        return self.weights

    def neg_grads(self, columns: Any) -> Floats:
        """For columns without a weight, the strength below which each would now get one."""
        return np.maximum.reduce([lengths(model.neg_grads(columns)) for model in self._models])

    def change_columns(self, values: Floats, carried: Columns) -> None:
        """Go on with other columns. The first are the old ones that are `carried`, with their weights."""
        for model in self._models:
            added = np.zeros((values.shape[1] - len(carried), model.weights.shape[1]))
            model.start_from(values, np.vstack([model.weights[carried], added]))

    def loss(self, values: Any, responses: Floats, weights: Floats | None = None) -> float:
        """The mean loss on some rows."""
        outputs = values @ self.weights + np.concatenate([model.intercept for model in self._models])
        return float(np.average(self._kind.losses(outputs, responses).sum(1), weights=weights))
