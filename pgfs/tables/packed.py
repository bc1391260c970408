"""The packed form of a wide table, a byte a cell, and every column's joint table with the target.

Whole numbers are packed in one pass, by keeping each value's last byte. Less the last byte of its column's
least value, that is the value's state, provided that the column spans fewer than 256 numbers.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Columns, Flags, Floats, Integers, read_only
from pgfs._utils.threads import in_shares
from pgfs.tables.binning import MAX_BINS, Binning, BinRule, BinsOption, Distinct, whole_weights
from pgfs.tables.matrix import Matrix
from pgfs.tables.targets import CodedTarget

Counts = NDArray[Any]
"""Of 32-bit integers, or of floats if the rows have weights."""

_SORTING = 64  # times the work of packing a cell
_CELLS_AT_ONCE = 2**17
_HUGE = 2**30
_ROWS_PACKED = 128  # rows, so that a column's share of them fills several cache lines
_FEW_CELLS = 32
_BLOCK = 64
_CHUNK = 32 * _BLOCK
_NONE = np.uint8(255)


@by_reference
class PackedTable(NamedTuple):
    """The states of a table, column after column."""

    cells: NDArray[np.uint8]
    starts: Integers
    sizes: Integers
    rows: NDArray[np.int32]
    """The row of each cell of a sparse table."""
    zeros: NDArray[np.uint8]
    """The state of the cells that each sparse column leaves out. Empty for a dense table."""
    n_rows: int
    weights: Floats
    """Each row's, or empty if all are 1."""

    @property
    def count_type(self) -> type:
        return np.float64 if len(self.weights) else np.int32

    def totals(self, groups: NDArray[np.integer], n_groups: int = 0) -> Counts:
        """The weight of the rows in each group."""
        weights = self.weights if len(self.weights) else None
        return np.bincount(groups, weights, n_groups).astype(self.count_type)

    def columns(self, columns: Any) -> NDArray[np.uint8]:
        """Some columns in full, as rows by columns."""
        dense = np.empty((len(columns), self.n_rows), np.uint8)
        for position, column in enumerate(columns):
            read_column(self, column, dense[position])
        return dense.T


def code_states(
    matrix: Matrix, bins: BinsOption = None, n_jobs: int | None = None, target: CodedTarget | None = None
) -> tuple[PackedTable, Binning]:
    """Give every cell a state. Columns of a few whole numbers, the bulk of wide tables, need no sorting.

    >>> states, _ = code_states(Matrix(np.array([[7, 0.5], [8, np.nan], [7, 2.5]])))
    >>> states.columns([0, 1]).tolist()
    [[0, 0], [1, 2], [0, 1]]
    """
    n_rows, weights = matrix.shape[0], target.weights if target else None
    total = n_rows if weights is None else weights.sum()
    rule = BinRule(bins, matrix.names)
    fixed = rule.fixed
    if rule.function and target:
        classes = target.classes.astype(np.int32)
        numeric = set(range(matrix.shape[1])) - {*matrix.coders}
        fixed = {
            column: rule.cuts(column, matrix.dense([column])[:, 0], classes, weights) for column in numeric
        }
    cells, starts, lows, spans = pack(matrix.values, n_jobs)
    binning = Binning.of_whole_numbers(lows, spans + 1)
    zeros = (-lows).astype(np.uint8)
    needs_cuts = spans >= min(rule.most_values_kept(total), MAX_BINS)
    if fixed:
        needs_cuts[list(fixed)] = True
    if text := list(matrix.coders):
        binning.set_nominal(text)
        needs_cuts[text] = spans[text] >= MAX_BINS  # text without gaps is its own states
    others = np.flatnonzero(needs_cuts)
    step = max(_CELLS_AT_ONCE * len(lows) // max(len(cells), 1), 1)

    def recode(first: int, stop: int) -> None:
        for at in range(first, stop, step):
            columns = others[at : min(at + step, stop)]
            values, edges = matrix.stored(columns)
            if weights is None:
                distinct = _distinct(values, edges, n_rows)
            else:
                distinct = _weighed(matrix, columns, weights)
            if np.isinf(distinct.values).any():
                matrix.refuse_infinity()
            binning.cut(columns, distinct, total, rule, fixed)
            states = binning.code(columns, values, edges)
            for start, (low, high) in zip(starts[columns].tolist(), pairwise(edges.tolist()), strict=True):
                cells[start : start + high - low] = states[low:high]
            if matrix.is_sparse:
                zeros[columns] = binning.code(columns, np.zeros(len(columns)), np.arange(len(edges)))

    in_shares(recode, len(others), _SORTING * len(cells) * len(others) // len(lows), n_jobs)
    weights = np.empty(0) if weights is None else weights
    if matrix.is_sparse:
        zeros[np.diff(starts) == n_rows] = 0  # such a column has no state for zero
        rows = matrix.values.indices.astype(np.int32)
    else:
        rows, zeros = np.empty(0, np.int32), zeros[:0]
    return PackedTable(cells, starts, binning.sizes, rows, zeros, n_rows, weights), binning


def _distinct(values: Floats, edges: Integers, n_rows: int) -> Distinct:
    """Tally some columns' stored cells. One zero stands for all that a sparse column leaves out."""
    left_out = n_rows - np.diff(edges)
    ordered = np.insert(values, edges[:-1][left_out > 0], 0) if left_out.any() else values.copy()
    starts = edges + np.append(0, np.cumsum(left_out > 0))
    for start, stop in pairwise(starts.tolist()):
        ordered[start:stop].sort()
    counts = np.empty(len(ordered), np.int64)
    _collapse(ordered, starts, left_out, counts)
    return Distinct(ordered[: starts[-1]], counts[: starts[-1]], starts, n_rows)


def _weighed(matrix: Matrix, columns: Columns, weights: Floats) -> Distinct:
    """`_distinct` for rows with weights, none of them zero."""
    whole = whole_weights(weights)
    part = matrix.values[:, columns]
    values = []
    counts = []
    for at in range(len(columns)):
        if matrix.is_sparse:
            stored = slice(*part.indptr[at : at + 2])
            own = whole[part.indices[stored]]
            cells = np.append(part.data[stored], 0)
            own = np.append(own, whole.sum() - own.sum())
        else:
            cells, own = part[:, at].astype(np.float64), whole
        known = ~np.isnan(cells) & (own > 0)
        distinct, ranks = np.unique(cells[known], return_inverse=True)
        values.append(distinct)
        counts.append(np.bincount(ranks, own[known]).astype(np.int64))
    starts = np.cumsum([0, *map(len, values)])
    return Distinct(np.concatenate(values), np.concatenate(counts), starts, int(whole.sum()))


@lean_kernel
def _collapse(ordered: Floats, starts: Integers, left_out: Integers, counts: Integers) -> None:
    """Leave each run of equal values once, in place, and NaN not at all."""
    n_runs = stop = 0
    for column in range(len(left_out)):
        start, stop, last, rows = stop, starts[column + 1], np.nan, 0
        for value in ordered[start:stop]:
            if value != value:
                break
            is_new = value != last
            n_runs += is_new
            rows = 1 if is_new else rows + 1
            ordered[n_runs - 1], last = value, value
            counts[n_runs - 1] = rows + (value == 0) * max(left_out[column] - 1, 0)
        starts[column + 1] = n_runs


@lean_kernel
def read_column(table: PackedTable, column: int, states: NDArray[np.integer]) -> None:
    """Write every row's state."""
    start = table.starts[column]
    if len(table.zeros):
        for row in range(table.n_rows):
            states[row] = table.zeros[column]
        for cell in range(start, table.starts[column + 1]):
            states[table.rows[cell]] = table.cells[cell]
    else:
        for row in range(table.n_rows):
            states[row] = table.cells[start + row]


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
        starts = np.arange(0, 8 * words.size + 1, 8 * words.shape[1])
        cells = words.view(np.uint8).ravel()
    return cells, starts, lows, np.minimum(highs, 2**40) - np.maximum(lows, -(2**40))


def _pack_by_column(
    values: NDArray[Any], starts: Integers, lows: Integers, highs: Integers, n_jobs: int | None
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
        block = np.empty((min(_ROWS_PACKED // 8, words.shape[1]), n_columns), np.uint64)
        _pack_rows(values, tail, first * _ROWS_PACKED, stop * _ROWS_PACKED, block, words, *ends)
        return ends

    least, greatest = zip(*in_shares(work, -(-n_rows // _ROWS_PACKED), values.size, n_jobs), strict=True)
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
    values: NDArray[Any], starts: Integers, cells: NDArray[np.uint8], lows: Integers, highs: Integers
) -> None:
    for column in range(len(lows)):
        source = values[starts[column] : starts[column + 1]]
        packed = cells[starts[column] :]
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
    for top in range(start, stop, _ROWS_PACKED):
        n_words = min(_ROWS_PACKED // 8, words.shape[1] - top // 8)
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


@dataclass(frozen=True)
class Joints:
    """`counts` has a row a class and a column for each state of each feature. A state may be empty."""

    counts: Floats
    binning: Binning

    @cached_property
    def stops(self) -> Integers:
        return np.cumsum(self.binning.sizes)

    @cached_property
    def starts(self) -> Integers:
        return self.stops - self.binning.sizes

    @cached_property
    def owners(self) -> Integers:
        """Each state's feature."""
        return np.repeat(np.arange(len(self.stops)), self.binning.sizes)

    @cached_property
    def class_rows(self) -> Floats:
        """The rows in each class, as a column."""
        return self.counts[:, : self.stops[0]].sum(1, keepdims=True)

    @cached_property
    def state_rows(self) -> Floats:
        return np.ones(len(self.counts)) @ self.counts

    @cached_property
    def n_rows(self) -> float:
        return float(self.class_rows.sum())

    @cached_property
    def n_states(self) -> Integers:
        """How many of each feature's states have rows."""
        return self.total(self.state_rows > 0)

    @cached_property
    def varies(self) -> Flags:
        """Whether a feature has rows in more than one state."""
        varies = np.ones(len(self.stops), bool)
        has_all = self.state_rows >= self.n_rows * (1 - 1e-13)
        varies[self.stops.searchsorted(has_all.nonzero()[0], "right")] = False
        return varies

    def total(self, by_state: NDArray[Any]) -> NDArray[Any]:
        """Sum over each feature's states."""
        return np.add.reduceat(by_state, self.starts, axis=-1)

    def greatest(self, by_state: Floats) -> Floats:
        """The greatest among each feature's states."""
        return np.maximum.reduceat(by_state, self.starts)

    def of(self, feature: int) -> Floats:
        """One feature's table, classes by states."""
        return self.counts[:, self.starts[feature] : self.stops[feature]]


def count_joints(
    table: PackedTable, binning: Binning, target: CodedTarget, n_jobs: int | None = None
) -> Joints:
    """Count a table once, for any number of criteria."""
    totals = table.totals(target.classes, target.n_classes)
    starts = (table.sizes.cumsum() - table.sizes) * target.n_classes
    counts = np.empty((table.sizes.sum(), target.n_classes), table.count_type)

    def work(first: int, stop: int) -> None:
        _count_columns(table, target.classes, totals, counts.ravel(), starts, counting_spare(), first, stop)

    in_shares(work, len(table.sizes), len(table.cells), n_jobs)
    return Joints(counts.T.astype(np.float64, order="C"), binning)


def counting_spare() -> NDArray[np.uint8]:
    """The `spare` that `count_column` needs."""
    return np.empty(_CHUNK, np.uint8)


@lean_kernel
def _count_columns(
    table: PackedTable,
    classes: NDArray[np.uint16],
    totals: Counts,
    counts: Counts,
    starts: Integers,
    spare: NDArray[np.uint8],
    first: int,
    stop: int,
) -> None:
    for column in range(first, stop):
        count_column(table, column, classes, totals, span(counts, starts[column], len(counts)), spare)


@subroutine
def count_column(
    table: PackedTable,
    column: int,
    groups: NDArray[np.uint16],
    totals: Counts,
    counts: Counts,
    spare: NDArray[np.uint8],
) -> None:
    """Write a column's joint table with some groups of rows, whose sizes are `totals`, flat and by state."""
    width, start = len(totals), table.starts[column]
    n_cells = table.sizes[column] * width
    for cell in range(n_cells):
        counts[cell] = 0
    if len(table.weights):
        _add_weights(table, column, groups, totals, counts)
        return
    if len(table.zeros):
        left_out = table.zeros[column] * width
        for group in range(width):
            counts[left_out + group] = totals[group]
        for cell in range(start, table.starts[column + 1]):
            group = groups[table.rows[cell]]
            counts[table.cells[cell] * width + group] += 1
            counts[left_out + group] -= 1
        return
    states = span(table.cells, start, start + table.n_rows)
    if n_cells > min(_FEW_CELLS, len(states) // 4):
        for row in range(len(states)):
            counts[np.uint64(states[row] * width + groups[row])] += 1  # unsigned, so never wrapped round
        return
    # Comparisons vectorise and increments do not, so a pass for each of a few cells is the quicker way.
    last = n_cells - width  # the last state has the rest
    for group in range(width):
        counts[last + group] = totals[group]
    for top in range(0, len(states), _CHUNK):
        stop = min(top + _CHUNK, len(states))
        n_blocks = _combine(span(states, top, stop), span(groups, top, stop), width, spare)
        cell = group = 0
        while cell < last:
            found = _occurrences(spare, n_blocks, cell)
            counts[np.uint64(cell)] += found
            counts[np.uint64(last + group)] -= found
            cell, group = cell + 1, group + 1 if group + 1 < width else 0


@subroutine
def _add_weights(
    table: PackedTable, column: int, groups: NDArray[np.uint16], totals: Counts, counts: Counts
) -> None:
    """Every row starts in the state of the cells left out, or the first. Each stored cell then moves one."""
    width, start, is_sparse = len(totals), table.starts[column], len(table.zeros) > 0
    rest = int(table.zeros[column]) * width if is_sparse else 0
    for group in range(width):
        counts[rest + group] = totals[group]
    for cell in range(start, table.starts[column + 1] if is_sparse else start + table.n_rows):
        row = int(table.rows[cell]) if is_sparse else cell - start
        counts[int(table.cells[cell]) * width + int(groups[row])] += table.weights[row]
        counts[rest + int(groups[row])] -= table.weights[row]


@subroutine
def _combine(
    states: NDArray[np.uint8], groups: NDArray[np.uint16], width: int, cells: NDArray[np.uint8]
) -> int:
    """Write each row's cell, and pad the last block with a value that is none. Returns the blocks."""
    whole = len(states) // _BLOCK * _BLOCK
    for row in range(np.uint64(whole)):
        cells[row] = np.uint8(states[row] * np.uint8(width)) + np.uint8(groups[row])
    if whole == len(states):
        return whole // _BLOCK
    for place in range(_BLOCK):
        last = np.uint64(whole + place)
        cells[last] = (
            np.uint8(np.uint8(states[last] * np.uint8(width)) + np.uint8(groups[last]))
            if place < len(states) - whole
            else _NONE
        )
    return whole // _BLOCK + 1


@subroutine
def _occurrences(cells: NDArray[np.uint8], n_blocks: int, cell: int) -> int:
    """A loop of a fixed length that counts in a byte compiles to a few instructions."""
    total = start = 0
    while start < n_blocks * _BLOCK:  # a `range` would leave a chain of comparisons in the unrolled loop
        found = np.uint8(0)
        for place in range(_BLOCK):
            found = np.uint8(found + np.uint8(cells[np.uint64(start + place)] == np.uint8(cell)))
        total += np.int64(found)  # type: ignore[assignment]
        start += _BLOCK
    return total
