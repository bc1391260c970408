"""Any table as one matrix of numbers, dense or sparse."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pgfs._utils.arrays import Flags, Floats, Integers
from pgfs.errors import InputError
from pgfs.tables.bins import as_numbers
from pgfs.tables.coders import Coder, Ignored
from pgfs.tables.frames import as_array, as_frame, has_names, refuse_empty
from pgfs.tables.text import code_text


@dataclass(frozen=True)
class Matrix:
    """Rows by columns. A text column holds the positions of its categories; a missing cell is NaN."""

    values: Any
    """An array, or a CSC array without repeated entries."""
    coders: Mapping[int, Coder] = field(default_factory=dict)
    """The coder of each text column."""
    header: pd.Index | None = None
    integers: Flags | bool = False
    """Which columns of numbers came in no floating type, and so could be serial numbers."""
    blanked: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def name(self, column: int) -> str:
        return f"x{column}" if self.header is None else str(self.header[column])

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
        coded = code_text(name, column)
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
