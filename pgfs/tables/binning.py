"""Which states the columns of a table get when features are to be scored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel
from pgfs._utils.arrays import Columns, Flags, Floats, Integers
from pgfs._utils.names import Names, as_list
from pgfs.errors import InputError
from pgfs.tables.cuts import between, open_bins
from pgfs.tables.targets import default_bins

MAX_BINS = 255
"""With a state for missing cells, this many fit a byte."""
BinsOption = int | Mapping[str, Any] | None


def given_cuts(bins: BinsOption, names: Callable[[], list[str]]) -> dict[int, Floats]:
    """Check a `bins` argument, and return the cut points that it fixes, by column."""
    if bins is None or (isinstance(bins, Integral) and 2 <= int(bins) <= MAX_BINS):
        return {}
    if not isinstance(bins, Mapping):
        raise InputError(f"bins must be None, from 2 to {MAX_BINS}, or {{column: cut points}}, not {bins!r}.")
    columns, fixed = Names(names(), "column"), {}
    for name, points in bins.items():
        cuts = np.array(points if all(isinstance(point, Real) for point in as_list(points)) else None)
        if cuts.ndim != 1 or cuts.dtype.kind not in "iuf" or len(cuts) >= MAX_BINS or np.isnan(cuts).any():
            raise InputError(f"The cut points of {name!r} must be under {MAX_BINS} numbers, not {points!r}.")
        fixed[columns.index(name)] = np.unique(cuts.astype(np.float64))
    return fixed


def most_values_kept(bins: BinsOption, n_rows: int) -> int:
    """A column with no more distinct values than this has a state for each."""
    return int(bins) if isinstance(bins, Integral) else min(max(int(2 * n_rows**0.5), 4), 32)


class Distinct(NamedTuple):
    """Some columns' known values, ascending, one column after another, and the rows that hold each."""

    values: Floats
    counts: Integers
    starts: Integers
    """Where each column's values start, and where the last one's stop."""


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
        self, columns: Columns, distinct: Distinct, n_rows: int, bins: BinsOption, fixed: Mapping[int, Floats]
    ) -> None:
        """Give some columns their states: a value each if they are few, quantiles, or the `fixed` cuts."""
        values, counts, starts = distinct
        n_values, is_number = np.diff(starts), ~self.nominal[columns]
        merged = is_number & (n_values > most_values_kept(bins, n_rows))
        n_bins = int(bins) if isinstance(bins, Integral) else default_bins(n_rows)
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
        self.missing[columns] = _sums(counts, starts) < n_rows
        self.sizes[columns] = self.missing[columns] + [len(self.cuts[at]) + 1 for at in columns.tolist()]
        self.counted[columns] = False
        varied = np.flatnonzero(is_number & (n_values > 1))
        for at in varied[(values[starts[varied]] == 0) & (values[starts[varied] + 1] >= 1)].tolist():
            own = self.cuts[columns[at]]
            self.counted[columns[at]] = len(own) and 0 < own[0] <= values[starts[at] + 1]

    def code(self, columns: Columns, values: Floats, starts: Integers) -> NDArray[np.uint8]:
        """The states of some values of columns that were `cut`, given one column after another."""
        cuts = [self.cuts[column] for column in columns.tolist()]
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
        own, coded = values[starts[column] : starts[column + 1]], states[starts[column] :]
        for row in range(len(own)):
            coded[row] = (stop - first + 1) * (own[row] != own[row])
        for position in range(first, stop):
            cut = cuts[position]
            for row in range(len(own)):
                coded[row] += own[row] >= cut
