"""Naive Bayes with one column more or less: a term added to the log-likelihood, or taken from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._utils.arrays import Columns, Floats, Integers, Rows
from pgfs.selection.wrappers.shortcuts.batches import batches


class GaussianFold:
    """Log-likelihoods add over columns. But the smoothing follows the subset's widest column."""

    def __init__(
        self, estimator: GaussianNB, values: Floats, y: NDArray[Any], train: Rows, test: Rows
    ) -> None:
        sizes = np.bincount(y[train])
        means, variances = np.zeros((2, len(sizes), values.shape[1]))
        _class_moments(values, y, train, sizes, means, variances)
        shares = sizes / len(train)
        self._floors = estimator.var_smoothing * (shares @ (variances + (means - shares @ means) ** 2))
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
    values: Floats, y: NDArray[Any], rows: Rows, sizes: Integers, means: Floats, variances: Floats
) -> None:
    for row in rows:
        cells, sums = values[row], means[y[row]]
        for column in range(len(cells)):
            sums[column] += cells[column]
    for label in range(len(sizes)):
        for column in range(values.shape[1]):
            means[label, column] /= sizes[label]
    for row in rows:
        cells, centre, sums, share = values[row], means[y[row]], variances[y[row]], 1 / sizes[y[row]]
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
            return np.array(
                [
                    model.feature_log_prob_[at][:, row.astype(int)]
                    for at, row in zip(columns, cells, strict=True)
                ]
            )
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
