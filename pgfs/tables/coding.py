"""The dense form of a table: a coder for each column, a matrix of states, and counts of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.errors import InputError
from pgfs.tables.binning import Cutter, default_cuts
from pgfs.tables.coders import MISSING, Bins, Categories, Coder, Ignored, as_numbers, code_values
from pgfs.tables.frames import as_frame, refuse_empty
from pgfs.tables.identifiers import is_serial_number
from pgfs.tables.schema import code_text
from pgfs.tables.targets import code_labels

_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class CodedTable:
    """Labelled rows as states. A negative code is a cell that carries no evidence."""

    names: tuple[str, ...]
    coders: tuple[Coder, ...]
    codes: Codes
    """Rows by columns."""
    target: Categories
    classes: Codes
    """Each row's state of the target."""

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
        return replace(self, codes=self.codes[rows], classes=self.classes[rows])

    def columns(self, columns: Sequence[int]) -> Self:
        """The same rows for some of the columns."""
        return replace(
            self,
            names=tuple(self.names[column] for column in columns),
            coders=tuple(self.coders[column] for column in columns),
            codes=np.ascontiguousarray(self.codes[:, columns]),
        )


def code_table(
    table: Any, labels: Any, *, target: str = "class", cutter: Cutter = default_cuts
) -> CodedTable:
    """Learn a coder for each column, and apply it.

    Numbers are binned by `cutter`; text, categories and booleans are matched by name. A column that is
    constant, empty or an identifier gets a single state, and so tells nothing.

    >>> coded = code_table({"dose": [1, 5, None], "smoker": [True, False, True]}, ["ill", "well", "ill"])
    >>> coded.codes.tolist(), coded.coders[0].states
    ([[0, 1], [1, 0], [-1, 1]], ('<3', '>=3'))
    """
    frame = as_frame(table)
    target_coder, classes = code_labels(labels, target)
    if len(frame) != len(classes):
        raise InputError(f"The table has {len(frame)} rows, but there are {len(classes)} labels.")
    refuse_empty(frame.shape)
    names, kinds = frame.columns.tolist(), [kind.kind for kind in frame.dtypes]
    codes, coders = np.empty(frame.shape, np.int32), []
    step = max(_CELLS_AT_ONCE // len(frame), 1)
    for start in range(0, len(names), step):
        part = frame.iloc[:, start : start + step] if step < len(names) else frame
        if set(kinds[start : start + step]) <= set("iuf"):  # a wide table is slow to take apart
            columns = np.ascontiguousarray(part.to_numpy(np.float64, na_value=np.nan).T)
            coded = [
                _code_numbers(names[at], numbers, kinds[at], classes, cutter)
                for at, numbers in enumerate(columns, start)
            ]
        else:
            coded = [code_column(str(name), column, classes, cutter) for name, column in part.items()]
        coders += [coder for coder, _ in coded]
        codes[:, start : start + step] = np.array([column for _, column in coded]).T
    return CodedTable(tuple(names), tuple(coders), codes, target_coder, classes)


def code_column(
    name: str, column: pd.Series, classes: Codes, cutter: Cutter = default_cuts
) -> tuple[Coder, NDArray[np.integer]]:
    """The coder that suits a column's values, and their codes."""
    return code_text(name, column) or _code_numbers(
        name, as_numbers(name, column), column.dtype.kind, classes, cutter
    )


def _code_numbers(
    name: str, numbers: Floats, kind: str, classes: Codes, cutter: Cutter
) -> tuple[Coder, NDArray[np.integer]]:
    finite = np.isfinite(numbers)
    known = numbers[finite]
    if not len(known) or (kind != "f" and is_serial_number(known)):
        return Ignored(name, "identifier" if len(known) else "empty"), np.where(np.isnan(numbers), MISSING, 0)
    bins = Bins(name, cutter(known, classes[finite]))
    return bins, bins.code_numbers(numbers)


def rebin(table: CodedTable, values: Floats) -> CodedTable:
    """The table with cut points learned afresh from its own rows, whose values these are."""
    coders = list(table.coders)
    for position, column in enumerate(values.T):
        if isinstance(coders[position], Bins) and (finite := np.isfinite(column)).any():
            cuts = default_cuts(column[finite], table.classes[finite])
            coders[position] = Bins(table.names[position], cuts)
    return replace(table, coders=tuple(coders), codes=code_values(coders, values))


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
