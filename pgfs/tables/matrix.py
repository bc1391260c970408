"""Any table as one matrix of numbers, dense or sparse, and as the design matrix of a linear model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pgfs._utils.arrays import Flags, Floats, Integers, Rows, ratio
from pgfs.errors import InputError
from pgfs.tables.coders import Coder, Ignored, as_numbers
from pgfs.tables.frames import as_array, as_frame, has_names, refuse_empty
from pgfs.tables.schema import code_text

MAX_CATEGORIES = 64
"""A selector sees a column's commonest categories, so many at most. The others count as missing."""


@dataclass(frozen=True)
class Matrix:
    """Rows by columns. A text column holds the positions of its categories; a missing cell is NaN."""

    values: Any
    """An array, or a CSC array without repeated entries."""
    coders: Mapping[int, Coder] = field(default_factory=dict)
    """The coder of each text column."""
    header: pd.Index | None = None
    integers: Flags | bool = False
    """Which columns of numbers came in no floating type, which identifiers seldom do."""
    blanked: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def name(self, column: int) -> str:
        return f"x{column}" if self.header is None else str(self.header[column])

    def holds_integers(self, column: int) -> bool:
        return bool(self.integers if isinstance(self.integers, bool) else self.integers[column])

    def names(self) -> list[str]:
        if self.header is None:
            return [self.name(column) for column in range(self.shape[1])]
        return self.header.tolist()

    def between(self, start: int, stop: int) -> "Matrix":
        """A run of columns."""
        coders = {column - start: coder for column, coder in self.coders.items() if start <= column < stop}
        return Matrix(
            self.values[:, start:stop], coders, None if self.header is None else self.header[start:stop]
        )

    def rows(self, rows: Rows) -> "Matrix":
        return replace(self, values=self.values[rows])

    def without(self, columns: list[int]) -> "Matrix":
        """The same table with zeros in some columns, which then tell nothing."""
        if not columns:
            return self
        values = self.values.copy() if self.is_sparse else self.values.copy("K")
        if self.is_sparse:
            for column in columns:
                values.data[values.indptr[column] : values.indptr[column + 1]] = 0
        else:
            values[:, columns] = 0
        return replace(self, values=values, blanked=tuple(columns))

    def stored(self, columns: Any) -> tuple[Floats, Integers]:
        """A copy of some columns' cells, less the zeros that a sparse matrix leaves out, and their starts."""
        part = self.values[:, columns]
        if self.is_sparse:
            return part.data, part.indptr.astype(np.int64)
        return part.astype(np.float64, copy=False).ravel("F"), np.arange(len(columns) + 1) * len(part)

    def dense(self, columns: Any) -> Floats:
        """A few columns in full."""
        if self.is_sparse and isinstance(columns, list) and len(columns) == 1:  # indexing takes far longer
            stored = slice(*self.values.indptr[columns[0] :][:2])
            column = np.zeros((self.shape[0], 1))
            column[self.values.indices[stored], 0] = self.values.data[stored]
            return column
        part = self.values[:, columns]
        return np.asarray(part.toarray() if self.is_sparse else part, np.float64)

    def refuse_infinity(self) -> None:
        cells = self.values.data if self.is_sparse else self.values
        if cells.dtype.kind == "f" and (infinite := np.isinf(cells)).any():
            if self.is_sparse:
                column = self.values.indptr.searchsorted(infinite.argmax(), "right") - 1
            else:
                column = infinite.any(0).argmax()
            raise InputError(
                f"Column {self.name(column)!r} holds infinity. Use a number, or NaN for a missing cell."
            )


def as_matrix(table: Any, coders: Mapping[int, Coder] | None = None) -> Matrix:
    """Read a frame, an array or a sparse matrix. `coders` are those of an earlier table with these columns.

    >>> as_matrix({"dose": [1.5, None], "colour": ["red", "blue"]}).values.tolist()
    [[1.5, 1.0], [nan, 0.0]]
    """
    if isinstance(table, np.ndarray) and table.ndim == 2 and table.dtype.kind in "biuf" and not coders:
        matrix = Matrix(as_array(_native(table)), integers=table.dtype.kind in "iu")
    elif sparse.issparse(table) and not coders:
        matrix = Matrix(_by_column(table), integers=table.dtype.kind in "iu")
    else:
        frame = as_frame(table)
        header = frame.columns if has_names(table) or isinstance(table, dict) else None
        matrix = replace(_from_frame(frame, coders), header=header)
    refuse_empty(matrix.shape)
    return matrix


def _from_frame(frame: pd.DataFrame, known: Mapping[int, Coder] | None) -> Matrix:
    types = frame.dtypes.tolist()
    kinds = np.array([kind.kind for kind in types], "U1")
    is_number = np.isin(kinds, list("biuf"))
    is_number[list(known or ())] = False
    if is_number.all():
        return Matrix(_numbers(frame, types), integers=np.isin(kinds, list("iu")))
    coders, text, spelt = {}, [], {}
    others = frame.iloc[:, ~is_number] if is_number.any() else frame
    for position, (name, column) in zip(np.flatnonzero(~is_number).tolist(), others.items(), strict=True):
        if coded := _code_text(str(name), column, position, known):
            coders[position] = coded[0]
            text.append(np.zeros(len(frame), np.int8) if isinstance(coded[0], Ignored) else coded[1])
        else:
            spelt[position] = as_numbers(str(name), column)
    codes = np.array(text, np.int8).reshape(len(text), len(frame)).T
    has_gaps = codes.min(initial=0) < 0
    if len(coders) == len(types) and not has_gaps:
        return Matrix(codes.view(np.uint8), coders)
    values = np.empty(frame.shape, order="F")
    values[:, is_number] = frame.iloc[:, is_number].to_numpy(np.float64, na_value=np.nan)
    values[:, list(coders)] = np.where(codes < 0, np.float32("nan"), codes) if has_gaps else codes
    for position, numbers in spelt.items():
        values[:, position] = numbers
    integers = ~np.isin(kinds, list("bf"))
    integers[list(coders)] = False
    return Matrix(values, coders, integers=integers)


def _code_text(
    name: str, column: pd.Series, position: int, known: Mapping[int, Coder] | None
) -> tuple[Coder, NDArray[np.integer]] | None:
    if known is None:
        coded = code_text(name, column, MAX_CATEGORIES)
        is_blank = coded and isinstance(coded[0], Ignored) and coded[0].reason == "empty"
        return None if is_blank and column.dtype == object else coded  # it may yet be for numbers
    return (known[position], known[position].code_column(column)) if position in known else None


def _numbers(frame: pd.DataFrame, types: list[Any]) -> Any:
    """A frame of numbers and booleans, in their own type if they share one."""
    distinct = set(types)
    if distinct and all(isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in distinct):
        return _by_column(frame.sparse.to_coo())  # type: ignore[attr-defined]
    if distinct and all(isinstance(kind, np.dtype) for kind in distinct):
        return _native(frame.to_numpy(np.result_type(*distinct)))
    return frame.to_numpy(np.float64, na_value=np.nan)


def _native(values: NDArray[Any]) -> NDArray[Any]:
    """The values in a type that kernels can read."""
    if values.dtype.kind == "b":
        return values.view(np.uint8)
    return values if values.dtype.isnative and values.dtype.char not in "eg" else values.astype(np.float64)


def _by_column(table: Any) -> sparse.csc_array:
    if table.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if table.ndim != 2:
        raise InputError(f"A table needs rows and columns, but this one has shape {table.shape}.")
    columns = sparse.csc_array(table, dtype=np.float64)
    if not columns.has_canonical_format:
        columns = columns.copy()  # it may share its memory with the caller's
        columns.sum_duplicates()
    return columns


class Design:
    """Learns to turn a table into numbers only. A missing number becomes its column's mean, if it `fills`.

    >>> table = {"dose": [1, None, 3], "colour": ["red", "blue", "green"]}
    >>> design = Design(as_matrix(table))
    >>> design.read(table)[1].tolist(), design.owners.tolist()
    ([2.0, 1.0, 0.0, 0.0], [0, 1, 1, 1])
    """

    def __init__(self, matrix: Matrix, fills: bool = True, weights: Floats | None = None) -> None:
        self.coders = matrix.coders
        self.n_features = matrix.shape[1]
        widths = np.ones(self.n_features, np.int64)
        for column, coder in self.coders.items():
            widths[column] = len(coder.states) if len(coder.states) > 2 else 1
        self.owners = np.repeat(np.arange(self.n_features), widths)
        """The table's column behind each of the design's."""
        self._starts = np.cumsum(widths) - widths
        self._means = _known_means(matrix.values, weights) if fills else None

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


def _known_means(values: Any, weights: Floats | None) -> Floats:
    weights = np.ones(values.shape[0]) if weights is None else weights
    if sparse.issparse(values):
        owners = np.repeat(np.arange(values.shape[1]), np.diff(values.indptr))
        known, own = np.isfinite(values.data), weights[values.indices]
        sums: Any = np.bincount(owners[known], (values.data * own)[known], values.shape[1])
        return ratio(sums, weights.sum() - np.bincount(owners[~known], own[~known], values.shape[1]))
    with np.errstate(invalid="ignore"):
        means = np.einsum("i,ij->j", weights, values) / weights.sum()  # which copies no integers to floats
    with_gaps = values[:, ~np.isfinite(means)]
    known = np.isfinite(with_gaps)
    means[~np.isfinite(means)] = ratio(weights @ np.where(known, with_gaps, 0), weights @ known)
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
    origins = np.zeros(values.shape[1])
    is_full = np.diff(values.indptr) == values.shape[0]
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


def standardise(values: Any, weights: Floats | None = None) -> Any:
    """Columns of unit variance, and constant ones of zeros. Dense columns are centred too."""
    varied = varies(values if weights is None or weights.all() else values[weights > 0])
    shares = np.full(values.shape[0], 1 / values.shape[0]) if weights is None else weights / weights.sum()
    if sparse.issparse(values):
        values = without_offsets(sparse.csc_array(values))
        means, own = shares @ values, shares[values.indices]
        owners = np.repeat(np.arange(values.shape[1]), np.diff(values.indptr))
        squares = np.bincount(owners, own * (values.data - means[owners]) ** 2, values.shape[1])
        left_out = np.maximum(1 - np.bincount(owners, own, values.shape[1]), 0)
        return sparse.csc_array(values / np.where(varied, np.sqrt(squares + left_out * means**2), np.inf))
    centred = values - shares @ values
    centred /= np.where(varied, np.sqrt(np.einsum("i,ij,ij->j", shares, centred, centred)), np.inf)
    return centred
