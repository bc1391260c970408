"""Selection among columns that arrive one after another."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from pgfs._utils.arrays import Columns
from pgfs._utils.names import Names
from pgfs._utils.options import Seed, as_seed, one_of, positive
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
from pgfs.tables.frames import as_frame, has_names
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import Matrix, as_matrix
from pgfs.tables.targets import as_labels, read_target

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
    method : str
        "online-fdr", "alpha-investing", "osfs", "fast-osfs", "saola" or "grafting". Only the first two
        allow for the number of columns tried.
    alpha : float
        For "online-fdr", the false discovery rate (0.2). For "alpha-investing", the
        first wealth and the reward (0.5). For OSFS and SAOLA, the level of each test (0.01).
    strength, random_state
        Grafting's penalty, and the draw of the rows that choose it if it is not given.

    Attributes
    ----------
    selected_, indices_, columns_
        The kept columns' names, their positions in the stream, and their values as a frame.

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
        alpha: float | None = None,
        strength: float | None = None,
        task: str = "auto",
        random_state: Seed = 0,
        progress: bool = True,
    ) -> None:
        self.method = method
        self.alpha = alpha
        self.strength = strength
        self.task = task
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and offer X's columns in order."""
        matrix = self._read(X)
        self._start(y, matrix.shape[0])
        self._offer(matrix)
        if not self._rule.members:
            warnings.warn(f"{self.method!r} kept none of the {matrix.shape[1]} features.", stacklevel=2)
        return self

    def offer(self, columns: Any, y: Any = None) -> Self:
        """Offer one more column, or a table of them. The first offer brings y, which stays the same."""
        if np.ndim(columns) == 1 and not isinstance(columns, dict):
            columns = _as_table(columns)
        matrix = as_matrix(columns)
        if not hasattr(self, "_rule"):
            self._start(y, matrix.shape[0])
        elif y is not None and not np.array_equal(as_labels(y), self._labels):
            raise InputError(
                "y differs from that of the first offer. Every column must describe the same rows."
            )
        self._offer(matrix)
        self.__dict__.pop("feature_names_in_", None)  # a stream's names are not held
        return self

    @property
    def indices_(self) -> Columns:
        return np.array([member.position for member in self._members()], np.intp)

    @property
    def selected_(self) -> list[str]:
        return [member.name for member in self._members()]

    @property
    def columns_(self) -> pd.DataFrame:
        values = {member.position: member.values for member in self._members()}
        return pd.DataFrame(values, range(len(self._labels))).set_axis(self.selected_, axis=1)

    def transform(self, X: Any) -> Any:
        """The kept columns. After `offer`, a frame need hold only those, under their names."""
        check_is_fitted(self)
        if hasattr(self, "feature_names_in_") or not has_names(X):
            return super().transform(X)
        frame = as_frame(X)
        return frame.iloc[:, [*map(Names(frame.columns, "column").index, self.selected_)]].to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        if input_features is None:
            return np.array(self.selected_, object)
        return super().get_feature_names_out(input_features)

    def _members(self) -> list[KeptColumn]:
        check_is_fitted(self)
        return list({member.position: member for member in self._rule.members}.values())

    def _start(self, y: Any, n_rows: int) -> None:
        method, target = one_of(self.method, METHODS, "method"), read_target(y, n_rows, self.task)
        level = [] if self.alpha is None else [positive(self.alpha, "alpha", below=1)]
        self._rule: Rule
        if method == "grafting":
            strength = None if self.strength is None else positive(self.strength, "strength")
            self._rule = Grafting(target, strength, np.random.RandomState(as_seed(self.random_state)))
        else:
            self._rule = _TESTING_RULES[method](target, *level)
        self._labels, self.n_features_in_ = as_labels(y).copy(), 0

    def _offer(self, matrix: Matrix) -> None:
        n_rows, n_columns = matrix.shape
        as_labels(self._labels, n_rows)
        matrix.refuse_infinity()
        matrix = without_identifiers(matrix)
        step = _SPARSE_BLOCK if matrix.is_sparse else max(_CELLS_IN_A_BLOCK // n_rows, 16)
        starts = range(0, n_columns, step)
        for start in progress_bar(starts, "Streaming", self.progress) if len(starts) > 1 else starts:
            block = matrix.between(start, start + step)
            self._rule.offer(ColumnBlock(block, self.n_features_in_))
            self.n_features_in_ += block.shape[1]


def _as_table(column: Any) -> Any:
    if isinstance(name := getattr(column, "name", None), str) and name:
        return pd.DataFrame({name: column})
    if isinstance(column, np.ndarray) or hasattr(column, "tocsr"):
        return column[:, None]
    return pd.DataFrame(pd.Series(column, name=0))
