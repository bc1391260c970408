"""Where a numeric column is cut into bins."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from pgfs._compile.kernels import lean_kernel
from pgfs._utils.arrays import Codes, Flags, Floats, Integers

Cutter = Callable[[Floats, Codes], Floats]
"""From a column's finite values and those rows' classes to ascending cut points."""


def equal_width_cuts(values: Floats, n_bins: int) -> Floats:
    """Bins of one width between the floor of the least value and the ceiling of the greatest."""
    low, high = float(math.floor(values.min())), float(math.ceil(values.max()))
    width = (high / 2 - low / 2) / n_bins * 2  # halves cannot overflow
    return np.array(sorted({low + step * width for step in range(1, n_bins)}))


def quantile_cuts(values: Floats, n_bins: int) -> Floats:
    """Bins of about equal counts. A value that many rows share gets a bin of its own.

    >>> quantile_cuts(np.array([0, 0, 0, 0, 0, 0, 1, 2, 3, 4.0]), 3).tolist()
    [0.5, 2.5]
    """
    return counted_quantile_cuts(*np.unique(values, return_counts=True), n_bins)


def counted_quantile_cuts(distinct: Floats, counts: NDArray[Any], n_bins: int) -> Floats:
    """`quantile_cuts` from the ascending distinct values and the number of rows that hold each."""
    opens = np.zeros(len(distinct), bool)
    open_bins(counts.astype(np.int64), np.array([0, len(distinct)]), np.array([n_bins]), opens)
    return between(distinct, np.flatnonzero(opens[1:]))


@lean_kernel
def open_bins(counts: Integers, starts: Integers, n_bins: Integers, opens: Flags) -> None:
    """For each column, given the rows that hold each of its ascending values, flag those that begin a bin."""
    for column in range(len(n_bins)):
        start, stop, bins = starts[column], starts[column + 1], n_bins[column]
        rows = counts[start:stop]
        if len(rows) <= bins:
            for value in range(start, stop):
                opens[value] = True
            continue
        # A spike counts as one full bin, which leaves the other bins to the other values.
        cap, total = np.inf, 0.0
        for step in range(bins + 1):
            earlier, total = total, 0.0
            for value in range(len(rows)):
                total += rows[value] if rows[value] < cap else cap
            if total == earlier or step == bins:
                break
            cap = total / bins
        opens[start] = True
        value, below = 1, min(rows[0], cap)
        for edge in range(1, bins):
            wanted = total * edge / bins
            while value < len(rows) - 1 and below + min(rows[value], cap) / 2 < wanted:
                below += min(rows[value], cap)
                value += 1
            opens[start + value] = True


def entropy_cuts(values: Floats, classes: Codes, depth: int = 3) -> Floats:
    """The thresholds at which the classes change, while each pays for its description.

    This is Fayyad and Irani's rule (IJCAI 1993), halving at most `depth` times.

    >>> entropy_cuts(np.arange(40.0), np.repeat([0, 1], [13, 27])).tolist()
    [12.5]
    """
    distinct, ranks = np.unique(values, return_inverse=True)
    n_classes = classes.max() + 1
    counts = np.bincount(classes * np.int64(len(distinct)) + ranks, minlength=n_classes * len(distinct))
    every_count = np.arange(len(values) + 1)
    splits = _splits(counts.reshape(n_classes, -1), xlogy(every_count, every_count), depth)
    return between(distinct, np.array(splits, int))


def _splits(counts: Integers, n_log_n: Floats, depth: int) -> list[int]:
    """`counts` are by class and value."""

    def code_length(counts: Integers) -> Floats:
        """Rows times the entropy of their classes, in nats."""
        return n_log_n[counts.sum(0)] - n_log_n[counts].sum(0)

    if depth == 0 or counts.shape[1] < 2:
        return []
    whole, left = counts.sum(1), counts.cumsum(1)[:, :-1]
    remaining = code_length(left) + code_length(whole[:, None] - left)
    best = int(remaining.argmin())
    parts = np.column_stack([whole, left[:, best], whole - left[:, best]])
    present, sizes = (parts > 0).sum(0), parts.sum(0)
    description = (
        np.log(sizes[0] - 1) + present[0] * np.log(3) - (present * code_length(parts) / sizes) @ [1, -1, -1]
    )
    if code_length(whole) - remaining[best] <= description:
        return []
    below, above = (_splits(side, n_log_n, depth - 1) for side in np.hsplit(counts, [best + 1]))
    return [*below, best, *(best + 1 + split for split in above)]


def between(distinct: Floats, positions: NDArray[np.intp]) -> Floats:
    """The cut points just above some of the ascending values."""
    low, high = distinct[positions], distinct[positions + 1]
    middle = low / 2 + high / 2
    return np.where(middle > low, middle, high)  # neighbouring floats have no middle


def default_cuts(values: Floats, classes: Codes) -> Floats:
    """Quantiles, more of them for more rows, moved or added to where the classes change."""
    n_bins = int(min(max(np.cbrt(len(values)), 4), 20))
    distinct, counts = np.unique(values, return_counts=True)
    even = counted_quantile_cuts(distinct, counts, n_bins)
    if len(distinct) <= n_bins or not len(sharp := entropy_cuts(values, classes)):
        return even
    below_even, below_sharp = (counts.cumsum()[distinct.searchsorted(cuts) - 1] for cuts in (even, sharp))
    rows_apart = np.abs(below_even[:, None] - below_sharp).min(1)
    return np.union1d(even[rows_apart > len(values) / n_bins / 3], sharp)
