"""Sparse linear classifiers that never weigh more than k features, learned in one pass over the rows."""

import heapq
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pgfs._compile.kernels import kernel, subroutine
from pgfs._compile.linking import check_interrupt, span
from pgfs._utils.arrays import Columns, Flags, Floats, Integers, Rows
from pgfs._utils.names import OneOrMore
from pgfs._utils.options import Seed, as_seed, as_weights, one_of, positive
from pgfs._utils.threads import paced
from pgfs.errors import InputError
from pgfs.selection.base import Selector, best_first, how_many, topped_up
from pgfs.selection.solvers import lengths
from pgfs.tables.binning import repeated_rows
from pgfs.tables.identifiers import RunningIdentifiers, warn_of_identifiers
from pgfs.tables.matrix import Matrix, as_matrix
from pgfs.tables.targets import as_labels, flat_target, read_target

METHODS = ("sofs", "ofs")


class _Stream(NamedTuple):
    """A CSR matrix's row starts, columns and values; and the rows to learn in turn, with their classes."""

    starts: Integers
    columns: Integers
    values: Floats
    rows: Rows
    classes: NDArray[np.uint16]


class _Model(NamedTuple):
    weights: Floats
    """A column for each class, and a spare one for a class to come."""
    variances: Floats
    is_chosen: Flags
    is_pinned: Flags
    k: int


class OnlineSelector(ClassifierMixin, Selector):
    """Select k features, and learn a linear classifier on them, a row at a time.

    Both methods are meant for sparse rows, such as documents. A missing cell counts as absent.

    Parameters
    ----------
    method : {"sofs", "ofs"}, default "sofs"
        SOFS keeps the features of whose weights it is surest (Wu et al. 2017), and OFS those with the
        largest weights (Wang et al. 2013). Several classes share their features, each against the rest.
    k : int or float, default 0.1
        A count, or a share of the columns.
    keep : str or list of str, optional
        Columns that must stay. They count toward `k`, and the others are chosen to add to them.
    unit_rows : bool, default True
        Scale each row to length 1, which the other defaults suit.
    remember : bool, default True
        A feature outside SOFS's k goes on learning a weight, and gets in once that is surely not zero.
        As published, weights start again from zero and only their variances count, which ignores the labels.
    caution : float, default 1.0
        SOFS's r: the greater, the smaller its steps.
    learning_rate : float, default 0.2
        OFS's step, eta.
    decay : float, default 0.01
        OFS's penalty on the weights, lambda.
    shuffle : bool, default True
        Whether `fit` shuffles the rows, since rows sorted by class ruin a single pass.
    random_state : int, Generator or None, default 0
        Seeds that shuffle.

    Attributes
    ----------
    classes_ : ndarray
        The classes seen so far, sorted.

    Examples
    --------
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
        keep: OneOrMore = None,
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
        self.keep = keep
        self.unit_rows = unit_rows
        self.remember = remember
        self.caution = caution
        self.learning_rate = learning_rate
        self.decay = decay
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and make one pass over the rows.

        Parameters
        ----------
        X : sparse matrix, array or DataFrame
            Numbers only.
        y : array-like
            Each row's class.
        sample_weight : array-like, optional
            How many times to learn from each row.

        Returns
        -------
        OnlineSelector
            Itself, fitted.

        Raises
        ------
        InputError
            If an option, the table or the labels cannot be used.
        """
        self.__dict__.pop("classes_", None)
        return self._learn(X, y, sample_weight, whole=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows, in their order.

        Parameters
        ----------
        X : sparse matrix, array or DataFrame
            Numbers only.
        y : array-like
            Each row's class.
        classes : array-like, optional
            Not needed, since new classes may appear in any batch.
        sample_weight : array-like, optional
            How many times to learn from each row.

        Returns
        -------
        OnlineSelector
            Itself, fitted.

        Raises
        ------
        InputError
            If an option, the table or the labels cannot be used.
        """
        return self._learn(X, y, sample_weight, whole=False)

    @property
    def coef_(self) -> Floats:
        """A row of weights for each class, or for the second of two."""
        check_is_fitted(self)
        return self._weights[:, int(len(self.classes_) == 2) : -1].T * self._is_chosen

    @property
    def indices_(self) -> Columns:
        """The chosen columns' positions: those in `keep`, and then by the length of their weights."""
        weights, identifiers = lengths(self.coef_.T), self._identifiers.settled
        ranking = best_first(weights, self._is_chosen, self._k + len(identifiers))
        return topped_up(self._pinned, ranking, self._k, identifiers)

    def decision_function(self, X: Any) -> Floats:
        """Score each row.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Rows with the columns of the training table.

        Returns
        -------
        ndarray
            A column for each class, or for two classes one score that favours the second.

        Raises
        ------
        InputError
            If the columns differ from those of the training table, or a cell cannot be read.
        """
        weights = self.coef_
        scores = self._rows(self._numbers(X, reset=False)) @ weights.T
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row's class.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Rows with the columns of the training table.

        Returns
        -------
        ndarray
            One of `classes_` for each row.

        Raises
        ------
        InputError
            If the columns differ from those of the training table, or a cell cannot be read.
        """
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
        rows = sparse.csr_array(matrix.without(list(self._identifiers.settled)).values, dtype=np.float64)
        rows.data[np.isnan(rows.data)] = 0
        rows.eliminate_zeros()
        return normalize(rows, copy=False) if self.unit_rows else rows

    def _learn(self, X: Any, y: Any, sample_weight: Any, whole: bool) -> Self:
        one_of(self.method, METHODS, "method")
        is_first = not hasattr(self, "classes_")
        matrix = self._numbers(X, reset=is_first)
        y = flat_target(y)
        weights = as_weights(sample_weight, matrix.shape[0], None if whole else 1)
        if is_first:
            self._pinned = self._kept()
            self._identifiers = RunningIdentifiers()
            self._labels = ()
            self._k = how_many(self.k, matrix.shape[1], len(self._pinned))
            self._weights = np.zeros((matrix.shape[1], 1))
            self._variances = np.ones(matrix.shape[1])
            self._is_chosen = np.zeros(matrix.shape[1], bool)
        taken = np.arange(matrix.shape[0]) if weights is None else repeated_rows(weights)
        if not len(taken):
            return self
        target = read_target(as_labels(y, matrix.shape[0])[taken], task="classification", whole=whole)
        self._drop_identifiers(matrix)
        rows = self._rows(matrix)
        target, places = target.after(self._labels)
        if target.labels != self._labels:
            # The last column has learned that every row is of another class: just where a new class stands.
            sources = np.full(target.n_classes + 1, -1)
            sources[places] = np.arange(len(places))
            self._weights = np.ascontiguousarray(self._weights[:, sources])
            self._labels = target.labels
        order = np.arange(len(taken))
        if whole and self.shuffle:  # from an order of the rows' own, so that the table's does not matter
            random = np.random.default_rng(as_seed(self.random_state))
            keys = (rows @ random.random(rows.shape[1]))[taken] + np.sqrt(2) * target.classes
            order = random.permutation(keys.argsort())
        starts = rows.indptr.astype(np.int64)
        columns = rows.indices.astype(np.int64, copy=False)
        stream = _Stream(starts, columns, rows.data, taken[order], target.classes[order])
        is_pinned = np.zeros(matrix.shape[1], bool)
        is_pinned[self._pinned] = self._is_chosen[self._pinned] = True
        model = _Model(self._weights, self._variances, self._is_chosen, is_pinned, self._k)
        if self.method == "sofs":
            _sofs(stream, model, positive(self.caution, "caution"), bool(self.remember))
        else:
            _ofs(stream, model, positive(self.learning_rate, "learning_rate"), positive(self.decay, "decay"))
        self.classes_: NDArray[Any] = np.array(self._labels)
        return self

    def _drop_identifiers(self, matrix: Matrix) -> None:
        """Once found they stay out, though a second pass over the rows repeats them."""
        if matrix.shape[0] > 1 or not matrix.is_sparse:  # one sparse row would leave every column to watch
            self._identifiers.add(matrix)
        if found := sorted(set(self._identifiers.read()) - self._identifiers.settled):
            warn_of_identifiers(self._names(found))
            self._identifiers.settled.update(found)
            self._weights[found], self._is_chosen[found] = 0, False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's small dense tables, with no intercept
        return tags


@subroutine
def _take(stream: _Stream, turn: int, model: _Model, margins: Floats) -> tuple[Integers, Floats, float]:
    """A row's columns, its values and its least margin. Writes y w.x for each class against the rest."""
    start = stream.starts[stream.rows[turn]]
    stop = stream.starts[stream.rows[turn] + 1]
    columns = span(stream.columns, start, stop)
    values = span(stream.values, start, stop)
    least = np.inf
    for output in range(len(margins)):
        score = 0.0
        for cell in range(len(columns)):
            score += model.weights[columns[cell], output] * values[cell] * model.is_chosen[columns[cell]]
        margins[output] = score if output == stream.classes[turn] else -score
        least = min(least, margins[output]) if output < len(margins) - 1 else least
    if turn % 1024 == 1023:
        check_interrupt()
    return columns, values, least


@subroutine
def _merit(model: _Model, column: int | np.intp, remember: bool) -> float:
    """As published, how sure a weight is, which ignores the labels. If it is remembered, how surely not 0."""
    if model.is_pinned[column]:
        return np.inf
    largest = 0.0
    for weight in model.weights[column, :-1]:
        largest = max(largest, abs(weight))
    return (largest * largest if remember else 1.0) / model.variances[column]


@kernel
def _sofs(stream: _Stream, model: _Model, caution: float, remember: bool) -> None:
    weights, variances, is_chosen, _, k = model
    margins = np.empty(weights.shape[1])
    # A member is filed in the heap under a merit no greater than its own. Any other entry is out of date.
    filed = np.empty(len(is_chosen))
    heap = [(_merit(model, at, remember), at) for at in np.flatnonzero(is_chosen)]
    heapq.heapify(heap)
    for merit, column in heap:
        filed[column] = merit
    n_chosen = len(heap)
    for turn, label in enumerate(stream.classes):
        columns, values, least = _take(stream, turn, model, margins)
        if least >= 1:
            continue
        spread = caution
        for cell, column in enumerate(columns):
            spread += variances[column] * values[cell] ** 2
        for cell, column in enumerate(columns):
            for output, margin in enumerate(margins):
                step = max(1 - margin, 0.0) * variances[column] * values[cell] / spread
                weights[column, output] += step if output == label else -step
            variances[column] /= 1 + variances[column] * values[cell] ** 2 / caution
            merit = _merit(model, column, remember)
            if is_chosen[column] and merit < filed[column]:
                filed[column] = merit
                heapq.heappush(heap, (merit, column))
        for column in columns:
            if not is_chosen[column]:
                filed[column] = _merit(model, column, remember)
                if n_chosen < k or filed[column] >= heap[0][0]:
                    n_chosen, is_chosen[column] = n_chosen + 1, True
                    heapq.heappush(heap, (filed[column], column))
                elif not remember:
                    weights[column] = 0.0
        while n_chosen > k:
            merit, column = heapq.heappop(heap)
            if is_chosen[column] and merit == filed[column]:
                filed[column] = _merit(model, column, remember)
                if filed[column] > merit:
                    heapq.heappush(heap, (filed[column], column))
                else:
                    n_chosen, is_chosen[column] = n_chosen - 1, False
                    if not remember:
                        weights[column] = 0.0


@kernel
def _ofs(stream: _Stream, model: _Model, learning_rate: float, decay: float) -> None:
    weights, _, is_chosen, is_pinned, k = model
    heap = [(0.0, column) for column in range(len(is_chosen)) if is_chosen[column]]
    margins, steps = np.empty(weights.shape[1]), 0
    for turn, label in enumerate(stream.classes):
        columns, values, least = _take(stream, turn, model, margins)
        if least > 1:
            continue
        steps = paced(steps + 8 * k * len(margins))
        for column in columns:
            if not is_chosen[column]:
                is_chosen[column] = True
                heap.append((0.0, column))
        for output, margin in enumerate(margins):
            if margin <= 1:
                step = learning_rate if output == label else -learning_rate
                squares = 0.0
                for _, column in heap:
                    weights[column, output] *= 1 - decay * learning_rate
                for cell, column in enumerate(columns):
                    weights[column, output] += step * values[cell]
                for _, column in heap:
                    squares += weights[column, output] ** 2
                for _, column in heap:
                    weights[column, output] /= max(1.0, np.sqrt(decay * squares))
        for place, (_, column) in enumerate(heap):
            squares = np.inf if is_pinned[column] else 0.0
            for weight in weights[column, :-1]:
                squares += weight * weight
            heap[place] = squares, column
        heapq.heapify(heap)
        while len(heap) > k:
            column = heapq.heappop(heap)[1]
            is_chosen[column], weights[column] = False, 0.0
