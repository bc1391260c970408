"""Where numeric columns are cut into bins: the one meaning of `bins=`, and the rules behind it.

Left to themselves, cut points are quantiles. A model moves them to where the classes change. A score of a
feature does not, since it would then reward noise, and its p-values would mean nothing.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from pgfs._compile.kernels import lean_kernel
from pgfs._utils.arrays import Codes, Columns, Flags, Floats, Integers, Rows
from pgfs._utils.names import Names, as_list
from pgfs.errors import InputError, TooLargeError

Cutter = Callable[[Floats, Codes], Floats]
"""From a column's finite values and those rows' classes to ascending cut points."""
MAX_BINS = 255
"""With a state for missing cells, this many fit a byte."""
BinsOption = int | Mapping[str, Any] | Cutter | None
_MOST_CELLS = 2**19
_MOST_REPEATED_ROWS = 2**20


def equal_width_cuts(values: Floats, n_bins: int) -> Floats:
    """Bins of one width between the floor of the least value and the ceiling of the greatest."""
    low, high = float(math.floor(values.min())), float(math.ceil(values.max()))
    width = (high / 2 - low / 2) / n_bins * 2  # halves cannot overflow
    return np.array(sorted({low + step * width for step in range(1, n_bins)}))


def quantile_cuts(values: Floats, n_bins: int, weights: Floats | None = None) -> Floats:
    """Bins of about equal counts. A value that many rows share gets a bin of its own.

    >>> quantile_cuts(np.array([0, 0, 0, 0, 0, 0, 1, 2, 3, 4.0]), 3).tolist()
    [0.5, 2.5]
    """
    return counted_quantile_cuts(*_tallied(values, weights), n_bins)


def _tallied(values: Floats, weights: Floats | None) -> tuple[Floats, NDArray[Any]]:
    if weights is None:
        return np.unique(values, return_counts=True)
    distinct, ranks = np.unique(values, return_inverse=True)
    return distinct, np.bincount(ranks, weights)


def whole_weights(weights: NDArray[Any]) -> Integers:
    """Whole numbers in proportion to some positive weights: the weights themselves, if they are whole."""
    if weights.dtype.kind == "f" and (weights % 1).any():
        weights = np.ceil(weights / weights.sum() * 2**40)
    return weights.astype(np.int64)


def repeated_rows(weights: Floats, most: int | None = None) -> Rows:
    """Each row as often as its weight, for methods that take no weights. Fractions carry to the next row.

    Past `most` rows, by default ten for each weight, all are scaled down.

    >>> repeated_rows(np.array([2, 0, 0.5, 0.5])).tolist()
    [0, 0, 2]
    """
    scale = min((most or max(10 * len(weights), 10_000)) / weights.sum(), 1)
    ends = (weights.cumsum() * scale + 0.5).astype(np.intp)
    return np.arange(len(weights)).repeat(np.diff(ends, prepend=0))


def counted_quantile_cuts(distinct: Floats, counts: NDArray[Any], n_bins: int) -> Floats:
    """`quantile_cuts` from the ascending distinct values and the number of rows that hold each."""
    opens = np.zeros(len(distinct), bool)
    open_bins(whole_weights(counts), np.array([0, len(distinct)]), np.array([n_bins]), opens)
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


def entropy_cuts(values: Floats, classes: Codes, weights: Floats | None = None, depth: int = 3) -> Floats:
    """The thresholds at which the classes change, while each pays for its description.

    This is Fayyad and Irani's rule (IJCAI 1993), halving at most `depth` times.

    >>> entropy_cuts(np.arange(40.0), np.repeat([0, 1], [13, 27])).tolist()
    [12.5]
    """
    distinct, ranks = np.unique(values, return_inverse=True)
    n_classes = int(classes.max()) + 1
    pooled = -(-len(distinct) // max(_MOST_CELLS // n_classes, 256))  # values a cell, with many classes
    n_cells = -(-len(distinct) // pooled)
    counts = np.bincount(classes * np.int64(n_cells) + ranks // pooled, weights, n_classes * n_cells)
    every_count = np.arange(len(values) + 1)
    n_log_n = xlogy(every_count, every_count).take if weights is None else lambda n: xlogy(n, np.abs(n))
    splits = _splits(counts.reshape(n_classes, -1), n_log_n, depth)
    return between(distinct, (np.array(splits, int) + 1) * pooled - 1)


def _splits(counts: NDArray[Any], n_log_n: Callable[[Any], Floats], depth: int) -> list[int]:
    """`counts` are by class and value."""

    def code_length(counts: NDArray[Any]) -> Floats:
        """Rows times the entropy of their classes, in nats."""
        return n_log_n(counts.sum(0)) - n_log_n(counts).sum(0)

    if depth == 0 or counts.shape[1] < 2 or counts.sum() < 2:
        return []
    whole, left = counts.sum(1), counts.cumsum(1)[:, :-1]
    remaining = code_length(left) + code_length(whole[:, None] - left)
    best = int(remaining.argmin())
    parts = np.column_stack([whole, left[:, best], whole - left[:, best]])
    present, sizes = (parts > 1e-9).sum(0), parts.sum(0)
    of_whole, of_left, of_right = present * code_length(parts) / sizes
    description = np.log(sizes[0] - 1) + present[0] * np.log(3) - (of_whole - of_left - of_right)
    if code_length(whole) - remaining[best] <= description:
        return []
    below, above = (_splits(side, n_log_n, depth - 1) for side in np.hsplit(counts, [best + 1]))
    return [*below, best, *(best + 1 + split for split in above)]


def between(distinct: Floats, positions: NDArray[np.intp]) -> Floats:
    """The cut points just above some of the ascending values."""
    low, high = distinct[positions], distinct[positions + 1]
    middle = low / 2 + high / 2
    return np.where(middle > low, middle, high)  # neighbouring floats have no middle


def default_cuts(values: Floats, classes: Codes, weights: Floats | None = None) -> Floats:
    """A model's cut points: 4 to 20 quantiles, moved or added to where the classes change."""
    distinct, counts = _tallied(values, weights)
    n_bins = int(min(max(np.cbrt(n_rows := counts.sum()), 4), 20))
    even = counted_quantile_cuts(distinct, counts, n_bins)
    if len(distinct) <= n_bins or not len(sharp := entropy_cuts(values, classes, weights)):
        return even
    below_even, below_sharp = (counts.cumsum()[distinct.searchsorted(cuts) - 1] for cuts in (even, sharp))
    rows_apart = np.abs(below_even[:, None] - below_sharp).min(1)
    return np.union1d(even[rows_apart > n_rows / n_bins / 3], sharp)


def default_bins(n_rows: float) -> int:
    """A score's number of quantiles: the cube root of the number of rows, from 4 to 10."""
    return min(max(round(n_rows ** (1 / 3)), 4), 10)


class BinRule:
    """A `bins` argument, checked: a number of quantiles, {column: cut points}, a function, or None.

    >>> values, classes = np.arange(8.0), np.zeros(8, np.int32)
    >>> [BinRule(bins, lambda: ["dose"]).cuts(0, values, classes).tolist() for bins in (2, {"Dose": [6]})]
    [[3.5], [6.0]]
    """

    def __init__(self, bins: BinsOption, names: Callable[[], list[str]]) -> None:
        self.n_bins = int(bins) if isinstance(bins, Integral) and int(bins) >= 2 else None
        self.function = bins if callable(bins) else None
        self.fixed: dict[int, Floats] = {}
        """The cut points that were given, by column."""
        if isinstance(bins, Mapping):
            columns = Names(names(), "column")
            self.fixed = {columns.index(name): _checked(cuts, f"of {name!r}") for name, cuts in bins.items()}
        elif not (bins is None or self.n_bins or self.function):
            raise InputError(
                "bins must be a whole number, 2 or more, {column: cut points}, a function of a column's "
                f"values and classes, or None, not {bins!r}."
            )

    def cuts(self, column: int, values: Floats, classes: Codes, weights: Floats | None = None) -> Floats:
        """A model's cut points for a column, from its values and those rows' classes and weights."""
        if column in self.fixed:
            return self.fixed[column]
        known = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
        if not known.all():
            values, classes = values[known], classes[known]
            weights = None if weights is None else weights[known]
        if not len(values):
            return values
        if self.n_bins:
            return quantile_cuts(values, self.n_bins, weights)
        if self.function is None:
            return default_cuts(values, classes, weights)
        if weights is not None:  # a function takes none, so rows are repeated in proportion
            rows = repeated_rows(weights, _MOST_REPEATED_ROWS)
            values, classes = values[rows], classes[rows]
        return _checked(self.function(values, classes), "from the function") if len(values) else values

    def most_values_kept(self, n_rows: float) -> int:
        """For a score, a column with no more distinct values than this has a state for each."""
        return self.n_bins or min(max(int(2 * n_rows**0.5), 4), 32)


def _checked(points: Any, whose: str) -> Floats:
    are_numbers = isinstance(points, np.ndarray) or all(isinstance(point, Real) for point in as_list(points))
    cuts = np.array(points if are_numbers else None)
    if cuts.ndim != 1 or cuts.dtype.kind not in "iuf" or np.isnan(cuts).any():
        raise InputError(f"The cut points {whose} must be a list of numbers, not {points!r}.")
    cuts = cuts.astype(np.float64)
    return cuts if (cuts[1:] > cuts[:-1]).all() else np.unique(cuts)


class Distinct(NamedTuple):
    """Some columns' known values, ascending, one column after another, and the rows that hold each."""

    values: Floats
    counts: Integers
    starts: Integers
    """Where each column's values start, and where the last one's stop."""
    total: int
    """What a column's counts add up to if it has no missing cell."""


@dataclass
class Binning:
    """The states of every column. Its missing cells, if it has any, are one more state, the last."""

    sizes: Integers
    lows: Integers
    """Unless it is in `cuts` or `nominal`, a column has a state for each whole number from this one up."""
    counted: Flags
    """Columns like word counts: the first state is zero alone, and the other values are 1 or more."""
    nominal: Flags
    missing: Flags
    merged: Flags
    """Columns in which different values may share a state."""
    cuts: dict[int, Floats] = field(default_factory=dict)
    levels: dict[int, Floats] = field(default_factory=dict)
    """For the columns in `cuts`, the least value seen in each state."""

    @classmethod
    def of_whole_numbers(cls, lows: Integers, sizes: Integers) -> "Binning":
        return cls(sizes, lows, lows == 0, *np.zeros((3, len(sizes)), bool))

    def set_nominal(self, columns: list[int]) -> None:
        self.nominal[columns], self.counted[columns] = True, False

    def cut(
        self, columns: Columns, distinct: Distinct, n_rows: float, rule: BinRule, fixed: Mapping[int, Floats]
    ) -> None:
        """Give some columns their states: a value each if they are few, quantiles, or the `fixed` cuts."""
        values, counts, starts, total = distinct
        n_values, is_number = np.diff(starts), ~self.nominal[columns]
        merged = is_number & (n_values > rule.most_values_kept(n_rows))
        n_bins = rule.n_bins or default_bins(n_rows)
        opens = np.zeros(len(values), bool)
        open_bins(counts, starts, np.where(merged, n_bins, n_values), opens)
        firsts = np.flatnonzero(opens)
        levels, cuts = values[firsts], between(values, firsts - 1)
        spans = pairwise(firsts.searchsorted(starts).tolist())
        for at, (column, (first, stop)) in enumerate(zip(columns.tolist(), spans, strict=True)):
            if column in fixed and is_number[at]:
                own, merged[at] = values[starts[at] : starts[at + 1]], True
                self.cuts[column] = fixed[column]
                self.levels[column] = np.append(own, np.nan)[[0, *own.searchsorted(fixed[column])]]
            else:
                self.cuts[column], self.levels[column] = cuts[first + 1 : stop], levels[first:stop]
        self.merged[columns] = merged
        self.missing[columns] = _sums(counts, starts) < total
        self.sizes[columns] = self.missing[columns] + [len(self.cuts[at]) + 1 for at in columns.tolist()]
        self.counted[columns] = False
        varied = np.flatnonzero(is_number & (n_values > 1))
        for at in varied[(values[starts[varied]] == 0) & (values[starts[varied] + 1] >= 1)].tolist():
            own = self.cuts[columns[at]]
            self.counted[columns[at]] = len(own) and 0 < own[0] <= values[starts[at] + 1]

    def code(self, columns: Columns, values: Floats, starts: Integers) -> NDArray[np.uint8]:
        """The states of some values of columns that were `cut`, given one column after another."""
        cuts = [self.cuts[column] for column in columns.tolist()]
        if (most := max(map(len, cuts), default=0) + 1) > MAX_BINS:
            raise TooLargeError(
                f"bins gives a column {most} bins, and at most {MAX_BINS} can be counted here."
            )
        states = np.empty(len(values), np.uint8)
        _code(values, starts, np.concatenate([[], *cuts]), np.cumsum([0, *map(len, cuts)]), states)
        return states

    def cut_points(self, column: int) -> Floats:
        """Where a numeric column's states meet."""
        return self.cuts[column] if column in self.cuts else self.least_values(column)[1:] - 0.5

    def least_values(self, column: int) -> Floats:
        """A value in each of a numeric column's states, the missing one aside."""
        if column in self.levels:
            return self.levels[column]
        return self.lows[column] + np.arange(self.sizes[column], dtype=np.float64)


def _sums(counts: Integers, starts: Integers) -> Integers:
    """Each column's total, which `reduceat` alone gets wrong for one without values."""
    sums, has_values = np.zeros(len(starts) - 1, np.int64), starts[:-1] < starts[1:]
    sums[has_values] = np.add.reduceat(counts, starts[:-1][has_values])
    return sums


@lean_kernel
def _code(
    values: Floats, starts: Integers, cuts: Floats, cut_starts: Integers, states: NDArray[np.uint8]
) -> None:
    """A pass for each cut vectorises, and so beats a search for each value."""
    for column in range(len(starts) - 1):
        first, stop = cut_starts[column], cut_starts[column + 1]
        own = values[starts[column] : starts[column + 1]]
        coded = states[starts[column] :]
        for row in range(len(own)):
            coded[row] = (stop - first + 1) * (own[row] != own[row])
        for position in range(first, stop):
            cut = cuts[position]
            for row in range(len(own)):
                coded[row] += own[row] >= cut
