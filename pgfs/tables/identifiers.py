"""Serial numbers, which name rows and measure nothing. In a table sorted by class they would tell all.

Integers are taken for one if none repeats, though they lie so closely that measurements would have.
"""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgfs._utils.arrays import Columns, Floats
from pgfs._utils.names import listing
from pgfs.tables.matrix import Matrix

_REPEATS_EXPECTED = 12
_FIRST_ROWS = 10
_LONGER_LOOKS = (32, 512)
_LEAST_KEPT = 4096


def is_serial_number(values: Floats) -> bool:
    """Whether a column's finite values, which are not of a floating type, identify its rows.

    >>> is_serial_number(np.arange(100.0)), is_serial_number(np.arange(100.0) ** 3)
    (True, False)
    """
    if not len(values) or not _are_packed(len(values), values.max() - values.min()):
        return False
    return not (values % 1).any() and bool(_all_differ(np.sort(values)))


def without_identifiers(matrix: Matrix) -> Matrix:
    """The table with zeros in place of its serial numbers, and a warning if it has any."""
    likely = _known(matrix, _unrepeated(matrix))
    serials = [column for column, values in likely.items() if is_serial_number(values)]
    warn_of_identifiers(map(matrix.name, serials))
    return matrix.without(serials)


def warn_of_identifiers(names: Iterable[str]) -> None:
    if names := list(names):
        message = f"Ignoring {listing(names)}: every row has its own value, as with an identifier."
        warnings.warn(message, stacklevel=4)


class RunningIdentifiers:
    """The serial numbers among columns that arrive in batches, judged by each one's least 4,096 values."""

    def __init__(self, settled: Iterable[int] | None = None) -> None:
        """`settled` are the identifiers of an earlier, whole table, which no batch overrules."""
        self.settled = set(settled or ())
        self._least: dict[int, Floats] | None = None if settled is None else {}
        """For the columns in which no value has been seen twice."""

    def add(self, matrix: Matrix) -> None:
        if self._least is None:
            self._extend(_known(matrix, _unrepeated(matrix)))
        elif self._least:
            self._extend(_known(matrix, np.intersect1d(_unrepeated(matrix), list(self._least))))

    def merge(self, other: "RunningIdentifiers") -> None:
        if other._least is not None:
            self._extend(other._least)

    def read(self) -> list[int]:
        found = {column for column, values in (self._least or {}).items() if is_serial_number(values)}
        return sorted(found | self.settled)

    def _extend(self, more: dict[int, Floats]) -> None:
        earlier = dict.fromkeys(more, np.empty(0)) if self._least is None else self._least
        self._least = {}
        for column in earlier.keys() & more:
            if _all_differ(both := np.sort(np.append(earlier[column], more[column]))):
                self._least[column] = both[:_LEAST_KEPT].copy()


def _are_packed(n_values: int, span: float) -> bool:
    return n_values - 1 <= span and n_values**2 / (2 * (span + 1)) > _REPEATS_EXPECTED


def _unrepeated(matrix: Matrix) -> Columns:
    """The columns of integers whose first rows hold no repeat. A glance rules out most of a wide table."""
    if matrix.integers is False:
        return np.empty(0, np.intp)
    if matrix.is_sparse:
        return np.flatnonzero(matrix.integers & (np.diff(matrix.values.indptr) >= matrix.shape[0] - 1))
    head = matrix.values[:_FIRST_ROWS]
    columns = np.flatnonzero(
        matrix.integers & (head[2:] != head[1:-1]).all(0) & (head[2:] != head[:-2]).all(0)
    )
    for n_rows in _LONGER_LOOKS:
        if len(columns):
            columns = columns[_all_differ(np.sort(matrix.values[:n_rows, columns], axis=0))]
    return columns


def _known(matrix: Matrix, columns: Columns) -> dict[int, Floats]:
    """Each column's finite values."""
    rows = matrix.dense(columns).T if len(columns) else ()
    return {column: row[np.isfinite(row)] for column, row in zip(columns.tolist(), rows, strict=True)}


def _all_differ(ordered: NDArray[Any]) -> Any:
    return (ordered[1:] != ordered[:-1]).all(0)
