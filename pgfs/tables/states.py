"""A wide table as a byte a cell, or a byte for each cell that a sparse one stores."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel
from pgfs._compile.linking import by_reference
from pgfs._utils.arrays import Floats, Integers
from pgfs._utils.threads import in_shares
from pgfs.tables.binning import MAX_BINS, Binning, BinsOption, Distinct, given_cuts, most_values_kept
from pgfs.tables.matrix import Matrix
from pgfs.tables.packing import pack

_SORTING = 64  # times the work of packing a cell
_CELLS_AT_ONCE = 2**17


@by_reference
class States(NamedTuple):
    """The states of a table, column after column."""

    cells: NDArray[np.uint8]
    starts: Integers
    sizes: Integers
    rows: NDArray[np.int32]
    """The row of each cell of a sparse table."""
    zeros: NDArray[np.uint8]
    """The state of the cells that each sparse column leaves out. Empty for a dense table."""
    n_rows: int

    def columns(self, columns: Any) -> NDArray[np.uint8]:
        """Some columns in full, as rows by columns."""
        dense = np.empty((len(columns), self.n_rows), np.uint8)
        for position, column in enumerate(columns):
            read_column(self, column, dense[position])
        return dense.T


def code_states(matrix: Matrix, bins: BinsOption = None, n_jobs: int | None = None) -> tuple[States, Binning]:
    """Give every cell a state. Columns of a few whole numbers, the bulk of wide tables, need no sorting.

    >>> states, _ = code_states(Matrix(np.array([[7, 0.5], [8, np.nan], [7, 2.5]])))
    >>> states.columns([0, 1]).tolist()
    [[0, 0], [1, 2], [0, 1]]
    """
    n_rows = matrix.shape[0]
    fixed = given_cuts(bins, matrix.names)
    cells, starts, lows, spans = pack(matrix.values, n_jobs)
    binning = Binning.of_whole_numbers(lows, spans + 1)
    zeros = (-lows).astype(np.uint8)
    needs_cuts = spans >= most_values_kept(bins, n_rows)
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
            distinct = _distinct(values, edges, n_rows)
            if np.isinf(distinct.values).any():
                matrix.refuse_infinity()
            binning.cut(columns, distinct, n_rows, bins, fixed)
            states = binning.code(columns, values, edges)
            for start, (low, high) in zip(starts[columns].tolist(), pairwise(edges.tolist()), strict=True):
                cells[start : start + high - low] = states[low:high]
            if matrix.is_sparse:
                zeros[columns] = binning.code(columns, np.zeros(len(columns)), np.arange(len(edges)))

    in_shares(recode, len(others), _SORTING * len(cells) * len(others) // len(lows), n_jobs)
    if not matrix.is_sparse:
        return States(cells, starts, binning.sizes, np.empty(0, np.int32), zeros[:0], n_rows), binning
    zeros[np.diff(starts) == n_rows] = 0  # such a column has no state for zero
    rows = matrix.values.indices.astype(np.int32)
    return States(cells, starts, binning.sizes, rows, zeros, n_rows), binning


def _distinct(values: Floats, edges: Integers, n_rows: int) -> Distinct:
    """Tally some columns' stored cells. One zero stands for all that a sparse column leaves out."""
    left_out = n_rows - np.diff(edges)
    ordered = np.insert(values, edges[:-1][left_out > 0], 0) if left_out.any() else values.copy()
    starts = edges + np.append(0, np.cumsum(left_out > 0))
    for start, stop in pairwise(starts.tolist()):
        ordered[start:stop].sort()
    counts = np.empty(len(ordered), np.int64)
    _collapse(ordered, starts, left_out, counts)
    return Distinct(ordered[: starts[-1]], counts[: starts[-1]], starts)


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
def read_column(table: States, column: int, states: NDArray[np.integer]) -> None:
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
