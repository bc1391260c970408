"""What one column of a wide table tells about a variable, alone or given another."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._utils.arrays import Columns, Floats
from pgfs.measures.information import entropy
from pgfs.tables.packed import PackedTable, count_column, counting_spare


class Workspace(NamedTuple):
    """What `remaining` would otherwise allocate or compute at every call."""

    terms: Floats
    """n log n for every count n."""
    counts: NDArray[np.int32]
    spare: NDArray[np.uint8]


def workspace(table: PackedTable, n_groups: int) -> Workspace:
    rows = np.arange(table.n_rows + 1.0)
    counts = np.empty(table.sizes.max() * n_groups, np.int32)
    return Workspace(rows * np.log(np.maximum(rows, 1)), counts, counting_spare())


@subroutine
def uncertainty(counts: NDArray[np.int32], n_cells: int, width: int, terms: Floats) -> float:
    """Rows times the entropy within each run of `width` cells, summed over the runs."""
    total, start = 0.0, 0
    while start < n_cells:
        rows = 0
        for cell in range(start, start + width):
            count = counts[np.uint64(cell)]
            rows += count
            total -= terms[np.uint64(count)]
        total += terms[np.uint64(rows)]
        start += width
    return total


@subroutine
def remaining(
    table: PackedTable,
    column: int,
    groups: NDArray[np.uint16],
    totals: NDArray[np.int32],
    width: int,
    space: Workspace,
) -> float:
    """Rows times H(A | column, B), where a row's group is B * width + A.

    Taken from the `uncertainty` of the `totals`, that leaves rows times I(column; A | B).
    """
    count_column(table, column, groups, totals, space.counts, space.spare)
    return uncertainty(space.counts, table.sizes[column] * len(totals), width, space.terms)


def information_with(table: PackedTable, column: int, others: Columns) -> Floats:
    """The mutual information of one column with each of some others."""
    groups = table.columns([column])[:, 0].astype(np.uint16)
    totals, left = np.bincount(groups).astype(np.int32), np.empty(len(others))
    _remaining_of(table, others, groups, totals, workspace(table, len(totals)), left)
    return np.maximum(entropy(totals / table.n_rows) - left / table.n_rows, 0)


@lean_kernel
def _remaining_of(
    table: PackedTable,
    columns: Columns,
    groups: NDArray[np.uint16],
    totals: NDArray[np.int32],
    space: Workspace,
    left: Floats,
) -> None:
    for position in range(len(columns)):
        left[position] = remaining(table, columns[position], groups, totals, len(totals), space)
