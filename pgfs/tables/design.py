"""Tables for linear models: an indicator for each category, and no missing cells."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pgfs._utils.arrays import Flags, Floats
from pgfs.tables.matrix import Matrix, as_matrix


class Design:
    """Learns to turn a table into numbers only. A missing number becomes its column's mean, if it `fills`.

    >>> table = {"dose": [1, None, 3], "colour": ["red", "blue", "green"]}
    >>> design = Design(as_matrix(table))
    >>> design.read(table)[1].tolist(), design.owners.tolist()
    ([2.0, 1.0, 0.0, 0.0], [0, 1, 1, 1])
    """

    def __init__(self, matrix: Matrix, fills: bool = True) -> None:
        self.coders = matrix.coders
        self.n_features = matrix.shape[1]
        widths = np.ones(self.n_features, np.int64)
        for column, coder in self.coders.items():
            widths[column] = len(coder.states) if len(coder.states) > 2 else 1
        self.owners = np.repeat(np.arange(self.n_features), widths)
        """The table's column behind each of the design's."""
        self._starts = np.cumsum(widths) - widths
        self._means = _known_means(matrix.values) if fills else None

    def read(self, table: Any) -> Any:
        """`expand` for a raw table with the same columns."""
        return self.expand(as_matrix(table, self.coders))

    def expand(self, matrix: Matrix) -> Any:
        """A float array, or a sparse one if the matrix is. It may share the matrix's memory.

        Unless the design fills, the numbers are passed on unread, in their own type.
        """
        values = matrix.values
        if self._means is not None:
            matrix.refuse_infinity()
            values = _filled(values.astype(np.float64, copy=False), self._means)
        if len(self.owners) > self.n_features:
            values = values[:, self.owners]
            for column, coder in self.coders.items():
                if (width := len(coder.states)) > 2:
                    start = self._starts[column]
                    values[:, start : start + width] = matrix.values[:, [column]] == np.arange(width)
        return values

    def lengths(self, weights: Floats) -> Floats:
        """The length of each table column's weights, given a row of them for each column of the design."""
        squares = (weights**2).reshape(len(weights), -1).sum(1)
        return np.sqrt(np.add.reduceat(squares, self._starts))

    def any(self, flags: Flags) -> Flags:
        """For each table column, whether any of its columns of the design is flagged."""
        return np.logical_or.reduceat(flags, self._starts)

    def strongest(self, scores: Floats) -> NDArray[np.intp]:
        """For each table column, its column of the design whose score is of the greatest magnitude."""
        return np.lexsort((-np.abs(scores), self.owners))[self._starts]


def _filled(values: Any, means: Floats) -> Any:
    if not sparse.issparse(values):
        return np.where(gaps, means, values) if (gaps := np.isnan(values)).any() else values
    if (gaps := np.isnan(values.data)).any():
        values = values.copy()
        values.data[gaps] = np.repeat(means, np.diff(values.indptr))[gaps]
    return values


def _known_means(values: Any) -> Floats:
    if sparse.issparse(values):
        owners = np.repeat(np.arange(values.shape[1]), np.diff(values.indptr))
        known = np.isfinite(values.data)
        sums = np.bincount(owners[known], values.data[known], values.shape[1])
        return sums / np.maximum(values.shape[0] - np.bincount(owners[~known], minlength=values.shape[1]), 1)
    with np.errstate(invalid="ignore"):
        means = values.mean(0, np.float64)
    with_gaps = values[:, ~np.isfinite(means)]
    known = np.isfinite(with_gaps)
    means[~np.isfinite(means)] = with_gaps.sum(0, np.float64, where=known) / np.maximum(known.sum(0), 1)
    return means


def extremes(values: Any) -> tuple[Floats, Floats]:
    """Each column's least and greatest value."""
    low, high = values.min(axis=0), values.max(axis=0)
    return (low.toarray().ravel(), high.toarray().ravel()) if sparse.issparse(values) else (low, high)


def differ(low: Floats, high: Floats) -> Flags:
    return high - low > 1e-13 * np.abs(high)


def varies(values: Any) -> Flags:
    """Which columns of a design hold more than one value, beyond rounding."""
    return differ(*extremes(values))


def sparse_origins(values: sparse.csc_array) -> Floats:
    """The first value of each column that stores every cell, and zero for those that leave zeros out."""
    origins, is_full = np.zeros(values.shape[1]), np.diff(values.indptr) == values.shape[0]
    origins[is_full] = np.nan_to_num(values.data[values.indptr[:-1][is_full]])
    return origins


def without_offsets(values: Any) -> Any:
    """Columns moved toward zero, so that their sums of squares keep their precision."""
    if not sparse.issparse(values):
        return values - values[0]
    if (origins := sparse_origins(values)).any():
        values = values.copy()
        values.data -= origins.repeat(np.diff(values.indptr))
    return values


def standardise(values: Any) -> Any:
    """Columns of unit variance, and constant ones of zeros. Dense columns are centred too."""
    if sparse.issparse(values):
        varied, values = varies(values), without_offsets(sparse.csc_array(values))
        means, stored = np.ravel(values.mean(axis=0)), np.diff(values.indptr)
        owners = np.repeat(np.arange(values.shape[1]), stored)
        squares = np.bincount(owners, (values.data - means[owners]) ** 2, values.shape[1])
        spreads = np.sqrt((squares + (values.shape[0] - stored) * means**2) / values.shape[0])
        return sparse.csc_array(values / np.where(varied, spreads, np.inf))
    return (values - values.mean(0)) / np.where(varies(values), values.std(0), np.inf)
