"""Sparse linear classifiers that never weigh more than k features, learned in one pass over the rows."""

import heapq
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from pgfs._compile.kernels import kernel, subroutine
from pgfs._utils.arrays import Columns, Flags, Floats, Integers, Rows
from pgfs._utils.options import Seed, as_seed, one_of, positive
from pgfs.errors import InputError
from pgfs.selection.base import Selector, best_first, how_many, topped_up
from pgfs.selection.solvers import lengths
from pgfs.tables.identifiers import RunningIdentifiers, warn_of_identifiers
from pgfs.tables.matrix import Matrix, as_matrix
from pgfs.tables.targets import read_target

METHODS = ("sofs", "ofs")
SparseRows = tuple[Integers, Integers, Floats]
"""A CSR matrix's row starts, columns and values."""


class OnlineSelector(ClassifierMixin, Selector):
    """Select k features, and learn a linear classifier on them, a row at a time.

    Both methods are meant for sparse rows, such as documents. A missing cell counts as absent.

    Parameters
    ----------
    method : "sofs" or "ofs"
        SOFS keeps the features of whose weights it is surest (Wu et al. 2017), and OFS those with the
        largest weights (Wang et al. 2013). Several classes share their features, each against the rest.
    k : int or float
        A count, or a share of the columns.
    unit_rows : bool
        Scale each row to length 1, which the other defaults suit.
    remember : bool
        A feature outside SOFS's k goes on learning a weight, and gets in once that is surely not zero.
        As published, weights start again from zero and only their variances count, which ignores the labels.
    caution, learning_rate, decay
        SOFS's r, and OFS's eta and lambda.
    shuffle, random_state
        Whether and how `fit` shuffles the rows, since rows sorted by class ruin a single pass.

    >>> X = sparse.csr_array([[1, 0, 0], [0, 0, 1]] * 10)
    >>> model = OnlineSelector(k=2).partial_fit(X, ["ham", "spam"] * 10)
    >>> model.selected_, model.predict(X[:2]).tolist()
    (['x0', 'x2'], ['ham', 'spam'])
    """

    def __init__(
        self,
        method: str = "sofs",
        k: float = 0.1,
        *,
        unit_rows: bool = True,
        remember: bool = True,
        caution: float = 1.0,
        learning_rate: float = 0.2,
        decay: float = 0.01,
        shuffle: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.method = method
        self.k = k
        self.unit_rows = unit_rows
        self.remember = remember
        self.caution = caution
        self.learning_rate = learning_rate
        self.decay = decay
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and make one pass."""
        self.__dict__.pop("classes_", None)
        return self._learn(X, y, whole=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from more rows, in their order. New classes may appear, so `classes` is not needed."""
        return self._learn(X, y, whole=False)

    @property
    def coef_(self) -> Floats:
        """A row of weights for each class, or for the second of two."""
        check_is_fitted(self)
        return self._weights[:, int(len(self.classes_) == 2) : -1].T * self._is_kept

    @property
    def indices_(self) -> Columns:
        weights, identifiers = lengths(self.coef_.T), self._serials.settled
        return topped_up(
            (), best_first(weights, self._is_kept, self._k + len(identifiers)), self._k, identifiers
        )

    def decision_function(self, X: Any) -> Floats:
        weights = self.coef_
        scores = self._rows(self._numbers(X, reset=False)) @ weights.T
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _numbers(self, X: Any, reset: bool) -> Matrix:
        matrix = as_matrix(X)
        if matrix.coders:
            raise InputError(
                f"Column {matrix.name(min(matrix.coders))!r} holds text. Hash or one-hot encode it."
            )
        matrix.refuse_infinity()
        self._check_columns(X, reset)
        return matrix

    def _rows(self, matrix: Matrix) -> Any:
        rows = sparse.csr_array(matrix.without(list(self._serials.settled)).values, dtype=np.float64)
        rows.data[np.isnan(rows.data)] = 0
        rows.eliminate_zeros()
        return normalize(rows, copy=False) if self.unit_rows else rows

    def _learn(self, X: Any, y: Any, whole: bool) -> Self:
        one_of(self.method, METHODS, "method")
        is_first = not hasattr(self, "classes_")
        matrix = self._numbers(X, reset=is_first)
        y = column_or_1d(y, warn=True) if np.asarray(y).ndim == 2 else y
        target = read_target(y, matrix.shape[0], "classification", whole=whole)
        if is_first:
            self._k, self._labels = how_many(self.k, matrix.shape[1]), target.labels[:0]
            self._weights, self._variances = np.zeros((matrix.shape[1], 1)), np.ones(matrix.shape[1])
            self._is_kept, self._serials = np.zeros(matrix.shape[1], bool), RunningIdentifiers()
        self._drop_serial_numbers(matrix)
        rows = self._rows(matrix)
        target, places = target.after(self._labels)
        if target.labels != self._labels:
            # The last column has learned that every row is of another class: just where a new class stands.
            sources = np.full(target.n_classes + 1, -1)
            sources[places] = np.arange(len(places))
            self._weights, self._labels = np.ascontiguousarray(self._weights[:, sources]), target.labels
        random = np.random.RandomState(as_seed(self.random_state))
        order = random.permutation if whole and self.shuffle else np.arange
        parts = rows.indptr.astype(np.int64), rows.indices.astype(np.int64, copy=False), rows.data
        common = parts, target.classes, order(rows.shape[0]), self._weights, self._is_kept, self._k
        if self.method == "sofs":
            sofs(*common, self._variances, positive(self.caution, "caution"), bool(self.remember))
        else:
            ofs(*common, positive(self.learning_rate, "learning_rate"), positive(self.decay, "decay"))
        self.classes_ = np.array(self._labels)
        return self

    def _drop_serial_numbers(self, matrix: Matrix) -> None:
        """Once found they stay out, though a second pass over the rows repeats them."""
        if matrix.shape[0] > 1 or not matrix.is_sparse:  # one sparse row would leave every column to watch
            self._serials.add(matrix)
        if found := sorted(set(self._serials.read()) - self._serials.settled):
            warn_of_identifiers(self._names(found))
            self._serials.settled.update(found)
            self._weights[found], self._is_kept[found] = 0, False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's small dense tables, with no intercept
        return tags


@subroutine
def _margins(
    columns: Columns, values: Floats, label: int, weights: Floats, is_kept: Flags, margins: Floats
) -> float:
    """Write y w.x for each class against the rest, and return the least."""
    least = np.inf
    for output in range(len(margins)):
        score = 0.0
        for cell in range(len(columns)):
            score += weights[columns[cell], output] * values[cell] * is_kept[columns[cell]]
        margins[output] = score if output == label else -score
        least = min(least, margins[output]) if output < len(margins) - 1 else least
    return least


@subroutine
def _merit(weights: Floats, variances: Floats, column: int | np.intp, remember: bool) -> float:
    """As published, how sure a weight is, which ignores the labels. If it is remembered, how surely not 0."""
    largest = 0.0
    for weight in weights[column, :-1]:
        largest = max(largest, abs(weight))
    return (largest * largest if remember else 1.0) / variances[column]


@kernel
def sofs(
    rows: SparseRows,
    classes: NDArray[np.uint16],
    order: Rows,
    weights: Floats,
    is_kept: Flags,
    k: int,
    variances: Floats,
    caution: float,
    remember: bool,
) -> None:
    starts, all_columns, all_values = rows
    margins = np.empty(weights.shape[1])
    # A member is filed in the heap under a merit no greater than its own. Any other entry is out of date.
    filed = np.empty(len(is_kept))
    heap = [(_merit(weights, variances, at, remember), at) for at in np.flatnonzero(is_kept)]
    heapq.heapify(heap)
    for merit, column in heap:
        filed[column] = merit
    n_kept = len(heap)
    for row in order:
        start, stop = starts[row], starts[row + 1]
        columns, values = all_columns[start:stop], all_values[start:stop]
        if _margins(columns, values, classes[row], weights, is_kept, margins) >= 1:
            continue
        spread = caution
        for cell, column in enumerate(columns):
            spread += variances[column] * values[cell] ** 2
        for cell, column in enumerate(columns):
            for output, margin in enumerate(margins):
                step = max(1 - margin, 0.0) * variances[column] * values[cell] / spread
                weights[column, output] += step if output == classes[row] else -step
            variances[column] /= 1 + variances[column] * values[cell] ** 2 / caution
            merit = _merit(weights, variances, column, remember)
            if is_kept[column] and merit < filed[column]:
                filed[column] = merit
                heapq.heappush(heap, (merit, column))
        for column in columns:
            if not is_kept[column]:
                filed[column] = _merit(weights, variances, column, remember)
                if n_kept < k or filed[column] >= heap[0][0]:
                    n_kept, is_kept[column] = n_kept + 1, True
                    heapq.heappush(heap, (filed[column], column))
                elif not remember:
                    weights[column] = 0.0
        while n_kept > k:
            merit, column = heapq.heappop(heap)
            if is_kept[column] and merit == filed[column]:
                filed[column] = _merit(weights, variances, column, remember)
                if filed[column] > merit:
                    heapq.heappush(heap, (filed[column], column))
                else:
                    n_kept, is_kept[column] = n_kept - 1, False
                    if not remember:
                        weights[column] = 0.0


@kernel
def ofs(
    rows: SparseRows,
    classes: NDArray[np.uint16],
    order: Rows,
    weights: Floats,
    is_kept: Flags,
    k: int,
    learning_rate: float,
    decay: float,
) -> None:
    starts, all_columns, all_values = rows
    margins = np.empty(weights.shape[1])
    heap = [(0.0, column) for column in range(len(is_kept)) if is_kept[column]]
    for row in order:
        start, stop = starts[row], starts[row + 1]
        columns, values = all_columns[start:stop], all_values[start:stop]
        if _margins(columns, values, classes[row], weights, is_kept, margins) > 1:
            continue
        for column in columns:
            if not is_kept[column]:
                is_kept[column] = True
                heap.append((0.0, column))
        for output, margin in enumerate(margins):
            if margin <= 1:
                step, squares = learning_rate if output == classes[row] else -learning_rate, 0.0
                for _, column in heap:
                    weights[column, output] *= 1 - decay * learning_rate
                for cell, column in enumerate(columns):
                    weights[column, output] += step * values[cell]
                for _, column in heap:
                    squares += weights[column, output] ** 2
                for _, column in heap:
                    weights[column, output] /= max(1.0, np.sqrt(decay * squares))
        for place, (_, column) in enumerate(heap):
            squares = 0.0
            for weight in weights[column, :-1]:
                squares += weight * weight
            heap[place] = squares, column
        heapq.heapify(heap)
        while len(heap) > k:
            column = heapq.heappop(heap)[1]
            is_kept[column], weights[column] = False, 0.0
