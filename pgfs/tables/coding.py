"""The dense form of a table: a coder for each column, a matrix of states, and counts of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.errors import InputError
from pgfs.tables.binning import BinRule, BinsOption, default_bins, quantile_cuts
from pgfs.tables.coders import MISSING, Bins, Categories, Coder, Ignored, as_numbers
from pgfs.tables.frames import as_frame, refuse_empty
from pgfs.tables.identifiers import numbers_identify
from pgfs.tables.schema import code_text
from pgfs.tables.targets import code_labels, is_numeric, target_numbers


@dataclass(frozen=True)
class CodedTable:
    """Labelled rows as states and as floats. A negative code is a cell that carries no evidence."""

    names: tuple[str, ...]
    coders: tuple[Coder, ...]
    codes: Codes
    """Rows by columns."""
    target: Categories
    classes: Codes
    """Each row's state of the target. The states of a numeric target are its quantile bins."""
    values: Floats
    """Rows by columns, in column order: a number as it is, a category as its code, NaN for no evidence."""
    numbers: Floats | None = None
    """The target, if it is numeric."""
    weights: Floats | None = None

    @property
    def sizes(self) -> Integers:
        """Each column's number of states."""
        sizes = [
            len(coder.cuts) + 1 if isinstance(coder, Bins) else len(coder.states) for coder in self.coders
        ]
        return np.array(sizes, np.int64)

    @property
    def n_classes(self) -> int:
        return len(self.target.states)

    def rows(self, rows: NDArray[Any]) -> Self:
        """The same columns for some of the rows."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(
            self,
            codes=self.codes[rows],
            classes=self.classes[rows],
            values=self.values.T.take(rows, 1).T,
            numbers=None if self.numbers is None else self.numbers[rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def columns(self, columns: Sequence[int]) -> Self:
        """The same rows for some of the columns."""
        return replace(
            self,
            names=tuple(self.names[column] for column in columns),
            coders=tuple(self.coders[column] for column in columns),
            codes=np.ascontiguousarray(self.codes[:, columns]),
            values=self.values.T.take(columns, 0).T,
        )

    def recut(self, bins: BinsOption = None) -> Self:
        """The table with cut points learned afresh from its own rows, such as a fold's."""
        rule, coders = BinRule(bins, lambda: list(self.names)), list(self.coders)
        for at, column in enumerate(self.values.T):
            if isinstance(coders[at], Bins):
                coders[at] = Bins(self.names[at], rule.cuts(at, column, self.classes, self.weights))
        return self.coded_by(coders)

    def coded_by(self, coders: Sequence[Coder]) -> Self:
        """The table in the bins of another with the same columns: a fold's held-out rows, say."""
        codes = self.codes.copy()
        for at, coder in enumerate(coders):
            if isinstance(coder, Bins):
                codes[:, at] = coder.code_numbers(self.values[:, at])
        return replace(self, coders=tuple(coders), codes=codes)


def code_table(
    table: Any,
    labels: Any,
    *,
    target: str = "class",
    bins: BinsOption = None,
    task: str = "classification",
    weights: Floats | None = None,
) -> CodedTable:
    """Learn a coder for each column, and apply it.

    Numbers are cut as `bins` says; text, categories and booleans are matched by name. A column that is
    constant, empty or an identifier gets a single state, and so tells nothing. `task` may also be
    "regression" or "auto". `weights` are as `as_weights` gives them.

    >>> coded = code_table({"dose": [1, 5, None], "smoker": [True, False, True]}, ["ill", "well", "ill"])
    >>> coded.codes.tolist(), coded.coders[0].states, coded.values[1].tolist()
    ([[0, 1], [1, 0], [-1, 1]], ('<3', '>=3'), [5.0, 0.0])
    """
    frame, numbers = as_frame(table), None
    if is_numeric(labels, task):
        numbers = target_numbers(labels, target)
        ranges = Bins(target, quantile_cuts(numbers, default_bins(len(numbers))))
        target_coder = Categories(target, ranges.states)
        classes = ranges.code_numbers(numbers)
    else:
        target_coder, classes = code_labels(labels, target)
    if len(frame) != len(classes):
        raise InputError(f"The table has {len(frame)} rows, but there are {len(classes)} labels.")
    refuse_empty(frame.shape)
    names, kinds = frame.columns.tolist(), [kind.kind for kind in frame.dtypes]
    rule, coders = BinRule(bins, lambda: names), []
    values = np.empty(frame.shape, order="F")
    codes = np.empty(frame.shape, np.int32, order="F")
    is_number = np.isin(kinds, list("iuf"))  # read together, since a wide table is slow to take apart
    values[:, is_number] = frame.iloc[:, is_number].to_numpy(np.float64, na_value=np.nan)
    for at, name in enumerate(names):
        if not is_number[at] and (text := code_text(name, frame.iloc[:, at])):
            coder, codes[:, at] = text
            values[:, at] = np.where(text[1] >= 0, text[1], np.nan)
        else:
            if not is_number[at]:
                values[:, at] = as_numbers(name, frame.iloc[:, at])
            column = values[:, at]
            known = column[np.isfinite(column)]
            if len(known) and not numbers_identify(name, known, kinds[at] != "f"):
                coder = Bins(name, rule.cuts(at, column, classes, weights))
                codes[:, at] = coder.code_numbers(column)
            else:
                coder = Ignored(name, "identifier" if len(known) else "empty")
                codes[:, at] = np.where(np.isnan(column), MISSING, 0)
                column[~np.isnan(column)] = 0
        coders.append(coder)
    codes = np.ascontiguousarray(codes)
    return CodedTable(tuple(names), tuple(coders), codes, target_coder, classes, values, numbers, weights)


def count(codes: NDArray[np.integer], sizes: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The joint table of some coded columns, one axis each. A row with a negative code is left out.

    >>> count(np.array([[0, 1], [0, 1], [1, 0], [1, -1]]), [2, 2]).tolist()
    [[0.0, 2.0], [1.0, 0.0]]
    """
    shape = tuple(np.asarray(sizes).tolist())
    complete = (codes >= 0).all(1)
    cells = np.ravel_multi_index(tuple(codes[complete].T), shape)
    kept = None if weights is None else np.asarray(weights)[complete]
    return np.bincount(cells, kept, int(np.prod(shape))).reshape(shape).astype(np.float64)


def count_by_class(codes: NDArray[np.integer], classes: NDArray[np.integer]) -> Floats:
    """Every column's joint table with the class, as columns by states by classes, padded with zeros.

    >>> count_by_class(np.array([[0], [1], [1], [-1]]), np.array([0, 0, 1, 1])).tolist()
    [[[1.0, 0.0], [1.0, 1.0]]]
    """
    shape = (codes.shape[1], max(int(codes.max()), 0) + 1, int(classes.max()) + 1)
    cells = (np.arange(shape[0]) * shape[1] + codes) * shape[2] + classes[:, None]
    return np.bincount(cells[codes >= 0], minlength=int(np.prod(shape))).reshape(shape).astype(np.float64)
