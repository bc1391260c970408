"""Selection among columns that arrive one after another."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from pgfs._utils.arrays import Columns
from pgfs._utils.names import Names, OneOrMore, as_list
from pgfs._utils.options import Seed, as_seed, as_weights, one_of, positive
from pgfs._utils.progress import progress_bar
from pgfs.errors import InputError
from pgfs.selection.base import Selector
from pgfs.selection.stream_rules import (
    AlphaInvesting,
    ColumnBlock,
    Grafting,
    KeptColumn,
    OnlineFdr,
    Osfs,
    Rule,
    Saola,
)
from pgfs.tables.binning import repeated_rows
from pgfs.tables.frames import as_frame, has_names
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import Matrix, as_matrix
from pgfs.tables.targets import as_labels, is_numeric, read_target

_TESTING_RULES: dict[str, Callable[..., Rule]] = {
    "online-fdr": OnlineFdr,
    "alpha-investing": AlphaInvesting,
    "osfs": Osfs,
    "fast-osfs": partial(Osfs, fast=True),
    "saola": Saola,
}
METHODS = (*_TESTING_RULES, "grafting")
_CELLS_IN_A_BLOCK = 2**17
_SPARSE_BLOCK = 2048


class StreamingSelector(Selector):
    """Judge each column as it arrives, and hold only those kept. One that is turned down never returns.

    Parameters
    ----------
    method : str, default "online-fdr"
        "online-fdr", "alpha-investing", "osfs", "fast-osfs", "saola" or "grafting". Only the first two
        allow for the number of columns tried.
    keep : str or list of str, optional
        Columns that must stay. They are taken before the others of their block, which must add to them.
    alpha : float, optional
        For "online-fdr", the false discovery rate (0.2). For "alpha-investing", the first wealth and the
        reward (0.5). For OSFS and SAOLA, the level of each test (0.01).
    strength : float, optional
        Grafting's penalty. By default a quarter of the rows is held out to choose it.
    task : {"auto", "classification", "regression"}, default "auto"
        Whether y holds classes or measurements.
    random_state : int, Generator or None, default 0
        Seeds the draw of those rows.
    progress : bool, default True
        Show a bar during a slow fit.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> y = random.normal(size=100)
    >>> selector = StreamingSelector().offer(random.normal(size=(100, 500)), y)
    >>> selector.offer({"clue": y + random.normal(size=100) / 2}).selected_
    ['clue']
    """

    def __init__(
        self,
        method: str = "online-fdr",
        *,
        keep: OneOrMore = None,
        alpha: float | None = None,
        strength: float | None = None,
        task: str = "auto",
        random_state: Seed = 0,
        progress: bool = True,
    ) -> None:
        self.method = method
        self.keep = keep
        self.alpha = alpha
        self.strength = strength
        self.task = task
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and offer a table's columns in order.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Numbers, text, categories and booleans, with or without gaps.
        y : array-like
            Each row's class or number.
        sample_weight : array-like, optional
            Each row's weight. A whole number counts the row that many times.

        Returns
        -------
        StreamingSelector
            Itself, fitted.

        Raises
        ------
        InputError
            If an option, the table or the labels cannot be used.
        """
        matrix = self._read(X)
        kept = self._kept()
        self._start(y, matrix.shape[0], sample_weight)
        self._offer(matrix, kept)
        if not self._members():
            warnings.warn(f"{self.method!r} kept none of the {matrix.shape[1]} features.", stacklevel=2)
        return self

    def offer(self, columns: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Offer one more column, or a table of them.

        Parameters
        ----------
        columns : Series, array, DataFrame or sparse matrix
            The new columns, over the same rows as the earlier ones.
        y : array-like, optional
            Each row's class or number. The first offer must bring it.
        sample_weight : array-like, optional
            Each row's weight. Only the first offer may bring it.

        Returns
        -------
        StreamingSelector
            Itself, fitted.

        Raises
        ------
        InputError
            If the columns cannot be read, or the rows, labels or weights differ from the first offer's.
        """
        if np.ndim(columns) == 1 and not isinstance(columns, dict):
            columns = _as_table(columns)
        matrix = as_matrix(columns)
        if not hasattr(self, "_rule"):
            self._start(y, matrix.shape[0], sample_weight)
        elif y is not None and not np.array_equal(as_labels(y), self._labels):
            raise InputError(
                "y differs from that of the first offer. Every column must describe the same rows."
            )
        elif sample_weight is not None and not np.array_equal(sample_weight, self._sample_weight):
            raise InputError("sample_weight differs from that of the first offer.")
        self._offer(matrix, self._kept_among(matrix))
        self.__dict__.pop("feature_names_in_", None)  # a stream's names are not held
        return self

    @property
    def indices_(self) -> Columns:
        """The kept columns' positions in the stream."""
        return np.array([member.position for member in self._members()], np.intp)

    @property
    def selected_(self) -> list[str]:
        """The kept columns' names."""
        return [member.name for member in self._members()]

    @property
    def columns_(self) -> pd.DataFrame:
        """The kept columns' values."""
        values = {member.position: member.values for member in self._members()}
        return pd.DataFrame(values, range(len(self._labels))).set_axis(self.selected_, axis=1)

    def transform(self, X: Any) -> Any:
        """Reduce a table to the kept columns. After `offer`, a frame need hold only those, by name.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Rows with the columns of the training table.

        Returns
        -------
        array, or what `set_output` asks for
            The kept columns.

        Raises
        ------
        InputError
            If the columns differ from those of the training table, or a cell cannot be read.
        """
        check_is_fitted(self)
        if hasattr(self, "feature_names_in_") or not has_names(X):
            return super().transform(X)
        frame = as_frame(X)
        return frame.iloc[:, [*map(Names(frame.columns, "column").index, self.selected_)]].to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the columns that `transform` gives.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of all the columns of the stream.

        Returns
        -------
        ndarray
            The kept columns' names.
        """
        if input_features is None:
            return np.array(self.selected_, object)
        return super().get_feature_names_out(input_features)

    def _members(self) -> list[KeptColumn]:
        check_is_fitted(self)
        members = {member.position: member for member in [*self._rule.members, *self._pinned]}
        return [members[position] for position in sorted(members)]

    def _start(self, y: Any, n_rows: int, sample_weight: Any) -> None:
        method, labels = one_of(self.method, METHODS, "method"), as_labels(y, n_rows)
        weights = as_weights(sample_weight, n_rows)
        self._sample_weight = np.asarray(sample_weight).copy()
        self._rows = None if weights is None else repeated_rows(weights)
        task = "regression" if is_numeric(y, self.task) else "classification"
        target = read_target(labels if self._rows is None else labels[self._rows], task=task)
        level = [] if self.alpha is None else [positive(self.alpha, "alpha", below=1)]
        self._rule: Rule
        if method == "grafting":
            strength = None if self.strength is None else positive(self.strength, "strength")
            self._rule = Grafting(target, strength, np.random.RandomState(as_seed(self.random_state)))
        else:
            self._rule = _TESTING_RULES[method](target, *level)
        self._labels, self.n_features_in_ = labels.copy(), 0
        self._pinned: list[KeptColumn] = []

    def _kept_among(self, matrix: Matrix) -> list[int]:
        """Those of `keep` that are in a block. The others may be still to come."""
        if self.keep is None:
            return []
        places = range(self.n_features_in_, self.n_features_in_ + matrix.shape[1])
        names = Names([f"x{at}" for at in places] if matrix.header is None else matrix.names(), "column")
        found = (
            places.index(int(name)) if isinstance(name, Integral) and name in places else names.find(name)
            for name in as_list(self.keep)
        )
        return [column for column in found if column is not None]

    def _offer(self, source: Matrix, kept: list[int]) -> None:
        as_labels(self._labels, source.shape[0])
        source.refuse_infinity()
        matrix, first = without_identifiers(source, kept), self.n_features_in_

        def block(start: int, stop: int) -> ColumnBlock:
            own = matrix.between(start, stop)
            given = source.between(start, stop) if matrix.blanked else own
            return ColumnBlock(own if self._rows is None else own.rows(self._rows), first + start, given)

        for column in kept:
            self._rule.keep(alone := block(column, column + 1))
            self._pinned.append(alone.member(0))
        n_rows = len(self._labels if self._rows is None else self._rows)
        n_columns = matrix.shape[1]
        step = _SPARSE_BLOCK if matrix.is_sparse else max(_CELLS_IN_A_BLOCK // n_rows, 16)
        starts = range(0, n_columns, step)
        for start in progress_bar(starts, "Streaming", self.progress) if len(starts) > 1 else starts:
            self._rule.offer(block(start, start + step))
            self.n_features_in_ = first + min(start + step, n_columns)


def _as_table(column: Any) -> Any:
    if isinstance(name := getattr(column, "name", None), str) and name:
        return pd.DataFrame({name: column})
    if isinstance(column, np.ndarray) or hasattr(column, "tocsr"):
        return column[:, None]
    return pd.DataFrame(pd.Series(column, name=0))
