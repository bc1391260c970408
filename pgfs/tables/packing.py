"""Whole numbers become a byte a cell, column by column, in one pass over the table.

Only a value's last byte is kept. Less the last byte of its column's least value, that is the value's
state, provided that the column spans fewer than 256 numbers.
"""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._utils.arrays import Integers, read_only
from pgfs._utils.threads import in_shares

_HUGE = 2**30
_BLOCK = 128  # rows, so that a column's share of them fills several cache lines


def pack(values: Any, n_jobs: int | None = None) -> tuple[NDArray[np.uint8], Integers, Integers, Integers]:
    """The states, where each column's start, and each column's least value and span.

    A column with a fraction or NaN gets a span of over 255. The states of any such column mean nothing.
    """
    n_rows, n_columns = values.shape
    lows, highs = np.full(n_columns, _HUGE), np.full(n_columns, -_HUGE)
    if not isinstance(values, np.ndarray):
        starts = values.indptr.astype(np.int64)
        has_zeros = np.diff(starts) < n_rows
        lows[has_zeros] = highs[has_zeros] = 0
        cells = _pack_by_column(values.data, starts, lows, highs, n_jobs)
    elif values.flags.f_contiguous:
        starts = np.arange(n_columns + 1) * n_rows
        cells = _pack_by_column(values.ravel("F"), starts, lows, highs, n_jobs)
    else:
        words, lows, highs = _pack_by_row(np.ascontiguousarray(values), lows, highs, n_jobs)
        starts, cells = np.arange(0, 8 * words.size + 1, 8 * words.shape[1]), words.view(np.uint8).ravel()
    return cells, starts, lows, np.minimum(highs, 2**40) - np.maximum(lows, -(2**40))


def _pack_by_column(
    values: NDArray[Any],
    starts: Integers,
    lows: Integers,
    highs: Integers,
    n_jobs: int | None,
) -> NDArray[np.uint8]:
    values, cells = read_only(values), np.empty(starts[-1], np.uint8)

    def work(first: int, stop: int) -> None:
        _pack_columns(values, starts[first : stop + 1], cells, lows[first:stop], highs[first:stop])

    in_shares(work, len(lows), len(cells), n_jobs)
    return cells


def _pack_by_row(
    values: NDArray[Any], lows: Integers, highs: Integers, n_jobs: int | None
) -> tuple[NDArray[np.uint64], Integers, Integers]:
    n_rows, n_columns = values.shape
    words = np.empty((n_columns, -(-n_rows // 8)), np.uint64)
    values, tail = read_only(values), read_only(values.take(np.arange(8) + n_rows // 8 * 8, 0, mode="clip"))

    def work(first: int, stop: int) -> tuple[Integers, Integers]:
        ends = lows.copy(), highs.copy()
        block = np.empty((min(_BLOCK // 8, words.shape[1]), n_columns), np.uint64)
        _pack_rows(values, tail, first * _BLOCK, stop * _BLOCK, block, words, *ends)
        return ends

    least, greatest = zip(*in_shares(work, -(-n_rows // _BLOCK), values.size, n_jobs), strict=True)
    lows, highs = reduce(np.minimum, least), reduce(np.maximum, greatest)
    _subtract(words.view(np.uint8), lows)
    return words, lows, highs


@subroutine
def _whole(value: Any) -> tuple[int, int]:
    """The value as an integer, twice. If it is none, they lie far apart."""
    if isinstance(value, np.int64):  # the usual type, and so large that any more work would show
        return value, value  # type: ignore[return-value]
    number = np.int64(value if -_HUGE < value < _HUGE else -_HUGE)
    return number, number if number == value else 2 * _HUGE  # type: ignore[return-value]


@lean_kernel
def _pack_columns(
    values: NDArray[Any],
    starts: Integers,
    cells: NDArray[np.uint8],
    lows: Integers,
    highs: Integers,
) -> None:
    for column in range(len(lows)):
        source, packed = values[starts[column] : starts[column + 1]], cells[starts[column] :]
        low, high = lows[column], highs[column]
        for row in range(len(source)):
            number, upper = _whole(source[row])
            packed[row] = np.uint8(number)
            low, high = min(low, number), max(high, upper)
        lows[column], highs[column] = low, high
        for row in range(len(source) if low else 0):
            packed[row] -= np.uint8(low)


@subroutine
def _pack_eight(rows: NDArray[Any], words: NDArray[np.uint64], lows: Integers, highs: Integers) -> None:
    for column in range(len(words)):
        word, low, high = 0, lows[column], highs[column]
        for row in range(8):
            number, upper = _whole(rows[row, column])
            word |= (number & 255) << 8 * row
            low, high = min(low, number), max(high, upper)
        words[column], lows[column], highs[column] = word, low, high


@lean_kernel
def _pack_rows(
    values: NDArray[Any],
    tail: NDArray[Any],
    start: int,
    stop: int,
    block: NDArray[np.uint64],
    words: NDArray[np.uint64],
    lows: Integers,
    highs: Integers,
) -> None:
    """Eight rows go into a word along all columns at once, which leaves an eighth as much to transpose."""
    n_rows, n_columns = values.shape
    for top in range(start, stop, _BLOCK):
        n_words = min(_BLOCK // 8, words.shape[1] - top // 8)
        for word in range(n_words):
            first = top + 8 * word
            _pack_eight(values[first : first + 8] if first + 8 <= n_rows else tail, block[word], lows, highs)
        for column in range(n_columns):
            for word in range(n_words):
                words[column, top // 8 + word] = block[word, column]


@lean_kernel
def _subtract(cells: NDArray[np.uint8], lows: Integers) -> None:
    for column in range(len(lows)):
        low = np.uint8(lows[column])
        for row in range(cells.shape[1] if low else 0):
            cells[column, row] -= low
