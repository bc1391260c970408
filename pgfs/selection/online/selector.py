"""Sparse linear classifiers that never weigh more than k features, learned in one pass over the rows."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from pgfs._utils.arrays import Columns, Floats
from pgfs._utils.options import Seed, as_seed, one_of, positive
from pgfs.errors import InputError
from pgfs.selection.base import Selector, best_first, topped_up
from pgfs.selection.embedded.descent import lengths
from pgfs.selection.online.updates import ofs, sofs
from pgfs.selection.sizes import how_many
from pgfs.tables.identifiers import RunningIdentifiers, warn_of_identifiers
from pgfs.tables.matrix import Matrix, as_matrix
from pgfs.tables.targets import read_target

METHODS = ("sofs", "ofs")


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
