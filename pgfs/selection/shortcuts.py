"""What naive Bayes and least squares would predict with one column more or less, without refitting.

A model here stands for one fold. Its `outputs` yields, for a few moves at a time, an array of moves by
classes (or targets) by test rows. NaN marks a move that is too close to call, and must be refitted.
"""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._utils.arrays import Columns, Floats, Integers, Rows
from pgfs.selection.estimators import scored, scorer_of, some

_CELLS_AT_ONCE = 2**16
_WORST_CONDITION = 1e6


class FoldModel(Protocol):
    def outputs(self, subset: Columns, moves: Columns, sign: int) -> Iterator[Floats]:
        """`sign` is 1 if the moves add columns, and -1 if they remove them."""


def fold_model(
    estimator: Any, values: NDArray[Any], y: NDArray[Any], weights: Floats | None, train: Rows, test: Rows
) -> FoldModel | None:
    """The shortcut for an estimator, if it has one. Classes are coded from 0, and all are in `train`."""
    kind, options = type(estimator), estimator.get_params()  # a subclass may fit in another way
    if np.ndim(options.get("alpha", 0)):
        return None
    if kind is GaussianNB and estimator.var_smoothing > 0:
        return GaussianFold(estimator, np.ascontiguousarray(values, np.float64), y, weights, train, test)
    if kind in (BernoulliNB, CategoricalNB, MultinomialNB) and estimator.alpha > 0:
        model = clone(estimator).fit(values[train], y[train], some(weights, train))
        unseen = kind is CategoricalNB and (values[test].max(0) >= model.n_categories_).any()
        return None if unseen else CountedFold(model, values[test].astype(np.float64))
    if kind not in (LinearRegression, Ridge, RidgeClassifier):
        return None
    is_exact = options.get("solver", "auto") in ("auto", "cholesky", "svd")
    if not is_exact or estimator.positive or options.get("class_weight"):
        return None
    responses = y[train, None]
    if kind is RidgeClassifier:
        responses = np.where(responses == np.arange(y.max() + 1), 1.0, -1.0)
    rows = values[train].astype(np.float64)
    return LeastSquaresFold(estimator, rows, responses, some(weights, train), values[test])


def batches(moves: Columns, cells_each: int) -> Iterator[Columns]:
    step = max(_CELLS_AT_ONCE // cells_each, 1)
    return (moves[start : start + step] for start in range(0, len(moves), step))


class GaussianFold:
    """Log-likelihoods add over columns. But the smoothing follows the subset's widest column."""

    def __init__(
        self, estimator: Any, values: Floats, y: NDArray[Any], weights: Floats | None, train: Rows, test: Rows
    ) -> None:
        counts = np.ones(len(y)) if weights is None else weights
        sizes = np.bincount(y[train], counts[train]).astype(np.float64)
        means, variances = np.zeros((2, len(sizes), values.shape[1]))
        _class_moments(values, y, counts, train, sizes, means, variances)
        shares = sizes / sizes.sum()
        if weights is None:
            overall = shares @ (variances + (means - shares @ means) ** 2)
        else:  # scikit-learn's smoothing ignores them
            overall = values[train].var(0)
        self._floors = estimator.var_smoothing * overall
        with np.errstate(divide="ignore"):
            log_prior = np.log(shares if estimator.priors is None else np.asarray(estimator.priors, float))
        self._model = np.ascontiguousarray(values[test].T), means, variances, log_prior

    def outputs(self, subset: Columns, moves: Columns, sign: int) -> Iterator[Floats]:
        shape = len(self._model[1]), self._model[0].shape[1]
        base, spare = np.empty((2, *shape))
        _gaussian_sum(self._model, subset, self._floors[subset].max(initial=0), base, spare)
        for batch in batches(moves, base.size):
            outputs = np.empty((len(batch), *shape))
            _gaussian_moves(self._model, self._floors, subset, base, batch, sign, outputs, spare)
            yield outputs


@lean_kernel
def _class_moments(
    values: Floats,
    y: NDArray[Any],
    weights: Floats,
    rows: Rows,
    sizes: Floats,
    means: Floats,
    spreads: Floats,
) -> None:
    for row in rows:
        cells, sums, weight = values[row], means[y[row]], weights[row]
        for column in range(len(cells)):
            sums[column] += weight * cells[column]
    for label in range(len(sizes)):
        for column in range(values.shape[1]):
            means[label, column] /= sizes[label]
    for row in rows:
        cells, centre, sums = values[row], means[y[row]], spreads[y[row]]
        share = weights[row] / sizes[y[row]]
        for column in range(len(cells)):
            sums[column] += share * (cells[column] - centre[column]) ** 2


@subroutine
def _add_gaussian(model: Any, column: int, floor: float, sign: int, before: Floats, after: Floats) -> None:
    columns, means, variances, _ = model
    cells = columns[column]
    for label in range(len(means)):
        mean, variance = means[label, column], variances[label, column] + floor
        offset, slope = -sign * np.log(variance) / 2, -sign / (2 * variance)
        for row in range(len(cells)):
            after[label, row] = before[label, row] + (offset + slope * (cells[row] - mean) ** 2)


@lean_kernel
def _gaussian_sum(model: Any, subset: Columns, floor: float, total: Floats, spare: Floats) -> None:
    """The sums go back and forth between the two arrays, and end in `total`."""
    log_prior = model[3]
    if len(subset) % 2:
        total, spare = spare, total
    for label in range(len(log_prior)):
        for row in range(total.shape[1]):
            total[label, row] = log_prior[label]
    for column in subset:
        _add_gaussian(model, column, floor, 1, total, spare)
        total, spare = spare, total


@lean_kernel
def _gaussian_moves(
    model: Any,
    floors: Floats,
    subset: Columns,
    base: Floats,
    moves: Columns,
    sign: int,
    outputs: Floats,
    spare: Floats,
) -> None:
    base_floor = 0.0
    for column in subset:
        base_floor = max(base_floor, floors[column])
    for position in range(len(moves)):
        move, before = moves[position], base
        floor = floors[move] if sign > 0 else 0.0
        for column in subset:
            floor = max(floor, floors[column]) if column != move else floor
        if floor != base_floor:
            _gaussian_sum(model, subset, floor, spare, outputs[position])
            before = spare
        _add_gaussian(model, move, floor, sign, before, outputs[position])


class CountedFold:
    """Bernoulli, categorical or multinomial naive Bayes, fitted once on all the columns."""

    def __init__(self, model: Any, test: Floats) -> None:
        self._model, self._columns = model, np.ascontiguousarray(test.T)
        if isinstance(model, BernoulliNB) and model.binarize is not None:
            self._columns = (self._columns > model.binarize).astype(np.float64)

    def _terms(self, columns: Columns) -> Floats:
        model, cells = self._model, self._columns[columns]
        if isinstance(model, CategoricalNB):
            pairs = zip(columns, cells.astype(int), strict=True)
            return np.array([model.feature_log_prob_[column][:, states] for column, states in pairs])
        present = model.feature_log_prob_.T[columns, :, None]
        absent = np.log1p(-np.exp(present)) if isinstance(model, BernoulliNB) else 0
        return absent + cells[:, None] * (present - absent)

    def outputs(self, subset: Columns, moves: Columns, sign: int) -> Iterator[Floats]:
        prior = self._model.class_log_prior_[:, None]
        size = len(prior) * self._columns.shape[1]
        base = sum((self._terms(batch).sum(0) for batch in batches(subset, size)), prior)
        for batch in batches(moves, size):
            outputs = base + sign * self._terms(batch)
            if isinstance(self._model, MultinomialNB):  # the chosen words share all of the probability
                shares = np.exp(self._model.feature_log_prob_[:, np.concatenate([subset, batch])].T)
                mass = shares[: len(subset)].sum(0) + sign * shares[len(subset) :]
                lengths = self._columns[subset].sum(0) + sign * self._columns[batch]
                outputs -= np.log(mass)[:, :, None] * lengths[:, None]
            behind = outputs.max(1, keepdims=True) - outputs
            outputs[((behind > 0) & (behind < 1e-9)).any((1, 2))] = np.nan  # rounding would decide a tie
            yield outputs


class LeastSquaresFold:
    """A move shifts the predictions along one direction, which the subset's QR factors give."""

    def __init__(
        self, estimator: Any, train: Floats, responses: Floats, weights: Floats | None, test: Floats
    ) -> None:
        self._alpha = getattr(estimator, "alpha", 0.0)
        # LinearRegression drops the directions that are weaker than `tol` times the strongest.
        self._limit = 1 / max(0 if self._alpha else getattr(estimator, "tol", 0), 1 / _WORST_CONDITION) ** 2
        means = np.average(train, 0, weights) * estimator.fit_intercept
        self._offset = np.average(responses, 0, weights) * estimator.fit_intercept
        both = np.hstack([train - means, responses - self._offset])
        if weights is not None:
            both *= np.sqrt(weights)[:, None]
        if len(both) > 2 * both.shape[1]:  # the same sums of products, from fewer rows
            both = np.asarray(np.linalg.qr(both, mode="r"))
        self._train, self._responses = np.hsplit(both, [train.shape[1]])
        self._test = test - means
        self._squares = (self._train**2).sum(0) + self._alpha

    def outputs(self, subset: Columns, moves: Columns, sign: int) -> Iterator[Floats]:
        inside, test = self._train[:, subset], self._test[:, subset]
        q, r = np.linalg.qr(np.vstack([inside, np.sqrt(self._alpha) * np.eye(len(subset))]))
        if not r.diagonal().all():
            yield np.broadcast_to(np.nan, (len(moves), len(self._offset), len(test)))
            return
        inverse = solve_triangular(r, np.eye(len(subset))) if len(subset) else r
        solver = inverse @ q[: len(inside)].T
        weights = solver @ self._responses
        base = (test @ weights + self._offset).T
        residuals = self._responses - inside @ weights
        for batch in batches(moves, base.size):
            # The two traces bound the squared condition number from above.
            trace = self._squares[subset].sum()
            inverse_trace = np.full(len(batch), (inverse**2).sum())
            if sign > 0:
                explained = solver @ self._train[:, batch]
                left = self._train[:, batch] - inside @ explained
                lengths = 1 + (explained**2).sum(0)
                curvature = np.maximum((left**2).sum(0) + self._alpha * lengths, 1e-100)
                directions = self._test[:, batch] - test @ explained
                neg_grads = self._train[:, batch].T @ residuals
                trace = trace + self._squares[batch]
                inverse_trace = inverse_trace + lengths / curvature
                inverse_trace[self._squares[batch] == 0] = np.nan
            else:
                places = np.searchsorted(subset, batch)
                curvature = (inverse[places] ** 2).sum(1)
                directions = test @ (inverse @ inverse[places].T)
                neg_grads = -weights[places]
            curvature[~(trace * inverse_trace < self._limit)] = np.nan
            yield base + (neg_grads / curvature[:, None])[:, :, None] * directions.T[:, None]


class OutputScorer:
    """The default scores are taken for all moves at once, and any other move by move."""

    def __init__(self, estimator: Any, scoring: Any, y: NDArray[Any], weights: Floats | None) -> None:
        self._weights = weights
        self._scorer = scorer_of(estimator, scoring)
        self._y = y
        self._classify = is_classifier(estimator)
        self._scoring = scoring or ("accuracy" if self._classify else "r2")
        self._stand_in: Any = _Regressor()
        self.truth = y
        """The numbers, or the classes coded from 0."""
        if self._classify:
            classes, self.truth = np.unique(y, return_inverse=True)
            self._stand_in = (_Bayes if hasattr(estimator, "predict_proba") else _Linear)(classes)

    def __call__(self, outputs: Floats, test: Rows) -> Floats:
        truth, weights = self.truth[test], some(self._weights, test)
        if self._scoring == "accuracy" and self._classify:
            scores = np.empty(len(outputs))
            room = (np.empty(len(truth)), np.empty_like(truth))
            counts = np.empty(0) if weights is None else weights / weights.sum()
            _accuracies(np.ascontiguousarray(outputs), truth, counts, *room, scores)
            return scores
        if self._scoring in ("r2", "neg_mean_squared_error") and not self._classify and truth.var() > 0:
            errors = np.average((outputs[:, 0] - truth) ** 2, 1, weights)
            variance = np.average((truth - np.average(truth, 0, weights)) ** 2, 0, weights)
            return 1 - errors / variance if self._scoring == "r2" else -errors
        scores = np.full(len(outputs), np.nan)
        for move in np.flatnonzero(~np.isnan(outputs).any((1, 2))):
            scores[move] = scored(self._scorer, self._stand_in, outputs[move].T, self._y[test], weights)
        return scores


@lean_kernel
def _accuracies(
    outputs: Floats, truth: Integers, shares: Floats, own: Floats, wrong: Integers, accuracies: Floats
) -> None:
    """Of tied classes the first is predicted, as `argmax` has it. `own` and `wrong` are room to work in.

    The rows' `shares` of the weight are empty if they are equal.
    """
    for move in range(len(outputs)):
        output, n_wrong, share_wrong = outputs[move], 0, 0.0
        for row in range(len(truth)):
            own[row], wrong[row] = output[np.uint64(truth[row]), row], 0
        for label in range(len(output)):
            rival = output[label]
            for row in range(len(truth)):
                wrong[row] |= (rival[row] > own[row]) | ((rival[row] == own[row]) & (label < truth[row]))
        for row in range(len(truth)):
            n_wrong += wrong[row]
        for row in range(len(shares)):
            share_wrong += shares[row] * wrong[row]
        accuracy = 1 - share_wrong if len(shares) else (len(truth) - n_wrong) / len(truth)
        accuracies[move] = np.nan if np.isnan(own[0]) else accuracy


class _Regressor(RegressorMixin, BaseEstimator):
    """The stand-ins take a shortcut's outputs for X, so that any of scikit-learn's scorers can judge them."""

    def predict(self, outputs: Floats) -> Floats:
        return outputs[:, 0]


class _Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, classes_: NDArray[Any]) -> None:
        self.classes_ = classes_

    def predict(self, outputs: Floats) -> NDArray[Any]:
        return self.classes_[outputs.argmax(1)]


class _Bayes(_Classifier):
    def predict_proba(self, outputs: Floats) -> Floats:
        return softmax(outputs, axis=1)


class _Linear(_Classifier):
    def decision_function(self, outputs: Floats) -> Floats:
        return outputs[:, 1] if len(self.classes_) == 2 else outputs
