"""What one column of a wide table tells about a variable, alone or given another."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._utils.arrays import Columns, Floats
from pgfs._utils.threads import in_shares
from pgfs.measures.information import entropy, plogp
from pgfs.tables.packed import Counts, PackedTable, count_column, counting_spare


class CountingSpace(NamedTuple):
    """What `remaining` would otherwise allocate or compute at every call."""

    terms: Floats
    """n log n for every count n, or empty if the rows have weights."""
    counts: Counts
    spare: NDArray[np.uint8]


def counting_space(table: PackedTable, n_groups: int) -> CountingSpace:
    rows = np.arange(0.0 if len(table.weights) else table.n_rows + 1.0)
    counts = np.empty(table.sizes.max() * n_groups, table.count_type)
    return CountingSpace(rows * np.log(np.maximum(rows, 1)), counts, counting_spare())


@subroutine
def uncertainty(counts: Counts, n_cells: int, width: int, terms: Floats) -> float:
    """Rows times the entropy within each run of `width` cells, summed over the runs."""
    total, start = 0.0, 0
    if not len(terms):
        for start in range(0, n_cells, width):
            weight = 0.0
            for cell in range(start, start + width):
                weight += counts[cell]
                total -= plogp(max(np.float64(counts[cell]), 0.0))
            total += plogp(max(weight, 0.0))
        return total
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
    totals: Counts,
    width: int,
    space: CountingSpace,
) -> float:
    """Rows times H(A | column, B), where a row's group is B * width + A.

    Taken from the `uncertainty` of the `totals`, that leaves rows times I(column; A | B).
    """
    count_column(table, column, groups, totals, space.counts, space.spare)
    return uncertainty(space.counts, table.sizes[column] * len(totals), width, space.terms)


def information_with(table: PackedTable, column: int, others: Columns) -> Floats:
    """The mutual information of one column with each of some others."""
    groups = table.columns([column])[:, 0].astype(np.uint16)
    totals, left = table.totals(groups), np.empty(len(others))
    space, n_rows = counting_space(table, len(totals)), totals.sum()

    def work(first: int, stop: int) -> None:
        _remaining_of(table, others[first:stop], groups, totals, space, left[first:stop])

    in_shares(work, len(others), len(others) * (len(table.cells) // len(table.sizes) + len(space.counts)), 1)
    return np.maximum(entropy(totals / n_rows) - left / n_rows, 0)


@lean_kernel
def _remaining_of(
    table: PackedTable,
    columns: Columns,
    groups: NDArray[np.uint16],
    totals: Counts,
    space: CountingSpace,
    left: Floats,
) -> None:
    for position in range(len(columns)):
        left[position] = remaining(table, columns[position], groups, totals, len(totals), space)
