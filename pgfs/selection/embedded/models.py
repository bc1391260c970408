"""Linear and logistic models whose penalty sets whole features to zero."""

from typing import Any

import numpy as np
from scipy.special import logit

from pgfs._utils.arrays import Columns, Floats, Rows
from pgfs.selection.embedded.descent import DenseQuadratic, SparseQuadratic, lengths, newcomers
from pgfs.tables.matrix import standardise
from pgfs.tables.targets import CodedTarget

_TOLERANCE = 1e-9
"""The gain, as a share of the responses' variance, below which a step is the last."""
_MOST_ROUNDS = 200
_STEPS = 0.5 ** np.arange(20)


def scaled_responses(target: CodedTarget) -> Floats:
    """Indicators of the classes, or the numbers in units of their spread."""
    return target.responses() if target.numbers is None else standardise(target.responses())


class SparseModel:
    """Minimises the mean loss plus `strength` times the sum of the lengths of the features' weights.

    Rows count by their `shares`, so that folds need no copy of the table. Only the features that are active
    may have weight. Each `solve` starts from the last, so a path of strengths costs little.
    """

    _ALL_ACTIVE_UP_TO: int
    """With so few dense columns, working on all is cheaper than checking those left out."""

    def __init__(self, values: Any, responses: Floats, shares: Floats) -> None:
        self._responses, self._shares, self._means = responses, shares, shares @ responses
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
            pulls = self._values.T @ self._residuals(columns @ self.weights[self._active] + self.intercept)
            if not len(newcomers(pulls, self._active, strength)):
                break
            # Those that are nearly pulled hard enough come too, so that the next strengths need no more.
            weighted = np.flatnonzero(self.weights.any(1))
            self._activate(np.union1d(weighted, newcomers(pulls, weighted, strength / 2)))
        self._solved = [*self._solved[-1:], (strength, self.weights.copy(), self.intercept)]

    def pulls(self, columns: Any) -> Floats:
        """The loss's downward slope along a weight for each of `columns`."""
        return columns.T @ self._residuals(self._values @ self.weights + self.intercept)

    def _extrapolate(self, strength: float) -> None:
        """Go on along the path, which is nearly straight. A weight that would change its sign stops at 0."""
        if len(self._solved) == 2:
            (first, weights, intercept), (last, _, _) = self._solved
            ahead, now = (strength - last) / (last - first), self.weights[self._active]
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
            self._pulls_at_zero = columns.T @ self._residuals(self._means)
        weights = self.weights[self._active]
        pulls = self._pulls_at_zero - self._quadratic.times(weights)
        weights = self._quadratic.descend(pulls, weights, strength, self._tolerance / 10)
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
                self._quadratic = self._quadratic_of(
                    columns, np.maximum(wrong / (1 + odds), 1e-6)[:, 0] * shares
                )
            quadratic, slopes = self._quadratic, wrong * signed_shares
            drift = -slopes.sum()
            pulls = -(columns.T @ slopes) - drift * quadratic.means[:, None]
            change = quadratic.descend(pulls, weights, strength, self._tolerance / 10) - weights
            shift = drift / quadratic.total - quadratic.means @ change
            gain = (
                np.vdot(pulls, change)
                + drift**2 / quadratic.total
                - strength * (abs(weights + change) - abs(weights)).sum()
            )
            if gain < self._tolerance:
                weights, intercept = weights + change, intercept + shift
                break
            for step in _STEPS:  # a full one can overshoot where the classes are nearly separable
                reached, odds = evaluate(weights + step * change, intercept + step * shift)
                if reached <= objective + self._tolerance:
                    break
            weights, intercept, objective = weights + step * change, intercept + step * shift, reached
            if step < 1 or gain > last_gain / 30:
                self._quadratic = None
            last_gain = gain
        self.weights[self._active], self.intercept = weights, intercept


def _odds_against(outputs: Floats, signs: Floats | float) -> Floats:
    """The odds against each row's class, whose sign is -1 for ones and 1 for zeros."""
    return np.exp(np.minimum(outputs * signs, 700))


class Fit:
    """Sparse models for several responses: one for all if they are to share their features, else one each."""

    def __init__(
        self, values: Any, responses: Floats, logistic: bool, shared: bool, rows: Rows | None = None
    ) -> None:
        counts = np.ones(len(responses)) if rows is None else np.bincount(rows, minlength=len(responses))
        self._kind, shares = Logistic if logistic else LeastSquares, counts / counts.sum()
        parts = np.hsplit(responses, 1 if shared else responses.shape[1])
        self._models = [self._kind(values, part, shares) for part in parts]

    @property
    def weights(self) -> Floats:
        return np.hstack([model.weights for model in self._models])

    def solve(self, strength: float) -> Floats:
        for model in self._models:
            model.solve(strength)
        return self.weights

    def pulls(self, columns: Any) -> Floats:
        """For columns without a weight, the strength below which each would now get one."""
        return np.maximum.reduce([lengths(model.pulls(columns)) for model in self._models])

    def change_columns(self, values: Floats, carried: Columns) -> None:
        """Go on with other columns. The first are the old ones that are `carried`, with their weights."""
        for model in self._models:
            added = np.zeros((values.shape[1] - len(carried), model.weights.shape[1]))
            model.start_from(values, np.vstack([model.weights[carried], added]))

    def loss(self, values: Any, responses: Floats) -> float:
        """The mean loss on some rows."""
        outputs = values @ self.weights + np.concatenate([model.intercept for model in self._models])
        return float(self._kind.losses(outputs, responses).sum() / len(outputs))
