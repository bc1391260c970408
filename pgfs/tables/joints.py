"""Every column's joint table with the target, side by side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._compile.linking import span
from pgfs._utils.arrays import Flags, Floats, Integers
from pgfs._utils.threads import in_shares
from pgfs.tables.binning import Binning
from pgfs.tables.states import States
from pgfs.tables.targets import Target

_FEW_CELLS = 32
_BLOCK = 64
_CHUNK = 32 * _BLOCK
_NONE = np.uint8(255)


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
        varies[self.stops.searchsorted((self.state_rows == self.n_rows).nonzero()[0], "right")] = False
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


def count_joints(table: States, binning: Binning, target: Target, n_jobs: int | None = None) -> Joints:
    """Count a table once, for any number of criteria."""
    totals = np.bincount(target.classes, minlength=target.n_classes).astype(np.int32)
    starts = (table.sizes.cumsum() - table.sizes) * target.n_classes
    counts = np.empty((table.sizes.sum(), target.n_classes), np.int32)

    def work(first: int, stop: int) -> None:
        _count_columns(table, target.classes, totals, counts.ravel(), starts, counting_spare(), first, stop)

    in_shares(work, len(table.sizes), len(table.cells), n_jobs)
    return Joints(counts.T.astype(np.float64, order="C"), binning)


def counting_spare() -> NDArray[np.uint8]:
    """The `spare` that `count_column` needs."""
    return np.empty(_CHUNK, np.uint8)


@lean_kernel
def _count_columns(
    table: States,
    classes: NDArray[np.uint16],
    totals: NDArray[np.int32],
    counts: NDArray[np.int32],
    starts: Integers,
    spare: NDArray[np.uint8],
    first: int,
    stop: int,
) -> None:
    for column in range(first, stop):
        count_column(table, column, classes, totals, span(counts, starts[column], len(counts)), spare)


@subroutine
def count_column(
    table: States,
    column: int,
    groups: NDArray[np.uint16],
    totals: NDArray[np.int32],
    counts: NDArray[np.int32],
    spare: NDArray[np.uint8],
) -> None:
    """Write a column's joint table with some groups of rows, whose sizes are `totals`, flat and by state."""
    width, start = len(totals), table.starts[column]
    n_cells = table.sizes[column] * width
    for cell in range(n_cells):
        counts[cell] = 0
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
