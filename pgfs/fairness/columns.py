"""A column as an audit sees it. Nothing is left out: a rare level or an empty cell may be the leak."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pgfs._utils.arrays import Floats, Rows
from pgfs.errors import CellError, InputError
from pgfs.measures.independence import combine
from pgfs.tables.binning import counted_quantile_cuts
from pgfs.tables.coders import Bins, as_numbers
from pgfs.tables.schema import NUMBER_TYPES

Levels = NDArray[np.integer[Any]]

MISSING_LEVEL = "(missing)"
FEW_VALUES = 64
_SAMPLED = 10_000
_MOST_UNCUT = 12
_MOST_CLASSES = 50


@dataclass(frozen=True)
class Column:
    """Each row's level: a category, or a quantile bin of `numbers`. Missing is a level."""

    name: str
    levels: Levels
    labels: tuple[str, ...]
    numbers: Floats | None = None
    values: Floats | None = None
    """The distinct finite numbers, if they are few."""

    @classmethod
    def read(cls, name: str, cells: pd.Series, *, few: int = 6, n_bins: int = 4) -> Self:
        """Numbers with no more than `few` distinct values count as categories."""
        bins = quantile_bins(name, cells, n_bins, few)
        if bins is None:
            return cls._of(name, *read_categories(name, cells))
        coder, numbers, values = bins
        listed = values if len(values) <= FEW_VALUES else None
        return cls._of(name, coder.code_numbers(numbers), coder.states, numbers, listed)

    @classmethod
    def _of(cls, name: str, codes: Levels, labels: tuple[str, ...], *quantity: Floats | None) -> Self:
        if (codes < 0).any():
            codes = np.where(codes < 0, len(labels), codes)
            labels = (*labels, MISSING_LEVEL)
        return cls(name, codes.astype(np.min_scalar_type(-len(labels) - 1)), labels, *quantity)

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.levels, minlength=len(self.labels))

    @property
    def n_values(self) -> float:
        """How many categories or distinct numbers there are. Numbers that are not few count as infinite."""
        return (
            len(self.labels) if self.numbers is None else np.inf if self.values is None else len(self.values)
        )

    def take(self, rows: Rows) -> Self:
        """Some of the rows, with the same levels."""
        numbers = None if self.numbers is None else self.numbers[rows]
        varies = numbers is not None and len(np.unique(numbers[np.isfinite(numbers)])) > 1
        return replace(self, levels=self.levels[rows], numbers=numbers if varies else None)

    def commonest_first(self, most: int) -> Levels:
        """The levels, numbered by their counts. Past `most`, the rarest share a number."""
        places = np.argsort(np.argsort(-self.counts, kind="stable"))
        return np.minimum(places, most - 1)[self.levels]

    def indicators(self, most: int, least_rows: int = 1) -> Floats:
        """A row of zeros and ones for each of the commonest levels."""
        counts = self.counts
        common = np.argsort(-counts, kind="stable")[:most]
        return (self.levels == common[counts[common] >= least_rows, None]).astype(float)

    def standardised(self) -> Floats:
        """The numbers on a common scale, NaN where missing. Wild ones are pulled in, or they would set it."""
        assert self.numbers is not None
        finite = self.numbers[np.isfinite(self.numbers)] / 16  # so that no difference overflows
        low, high = rough_quantiles(finite, [0.005, 0.995])
        if low == high:
            low, high = finite.min(), finite.max()
        span = high - low
        scaled = (np.clip(self.numbers / 16, low - 3 * span, high + 3 * span) - low) / span
        present = scaled[~np.isnan(scaled)]
        return (scaled - present.mean()) / present.std()

    def ranks(self) -> Floats:
        """The numbers' ranks, from -1 to 1, and 0 where missing."""
        return np.nan_to_num(2 * np.asarray(pd.Series(self.numbers).rank(pct=True), np.float64) - 1)


class _DateBins(Bins):
    """Bins of days since 1970, named by their dates."""

    @cached_property
    def states(self) -> tuple[str, ...]:
        shown = pd.to_datetime(self.cuts, unit="D").round("s").astype(str).tolist()
        return (f"<{shown[0]}", *map("..".join, pairwise(shown)), f">={shown[-1]}")


def in_days(cells: pd.Series) -> pd.Series:
    """Dates as days since 1970, durations as days, and anything else as it is."""
    if _holds_dates(cells):
        cells = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    return cells.dt.total_seconds() / 86400 if cells.dtype.kind == "m" else cells


def _holds_dates(cells: pd.Series) -> bool:
    return cells.dtype.kind == "M" or (
        cells.dtype == object and pd.api.types.infer_dtype(cells) in ("date", "datetime")
    )


def quantile_bins(name: str, cells: pd.Series, n_bins: int, few: int) -> tuple[Bins, Floats, Floats] | None:
    """A quantity's bins, numbers and distinct values. None for categories, and for `few` values or fewer."""
    if cells.dtype.kind == "c":
        raise InputError(f"Complex data not supported, as in column {name!r}.")
    kind, cells = _DateBins if _holds_dates(cells) else Bins, in_days(cells)
    if cells.dtype.kind not in "iuf" and pd.api.types.infer_dtype(cells) not in NUMBER_TYPES:
        return None
    numbers = as_numbers(name, cells)
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    if len(values) <= few:
        return None
    return kind(name, counted_quantile_cuts(values, counts, n_bins)), numbers, values


def rough_quantiles(numbers: Floats, shares: ArrayLike) -> Floats:
    """Quantiles of the finite values, from an even sample of a long column."""
    finite = numbers[np.isfinite(numbers)]
    ordered = np.sort(finite[:: len(finite) // _SAMPLED + 1])
    return ordered[(np.asarray(shares) * (len(ordered) - 1)).astype(int)]


def read_categories(name: str, cells: pd.Series) -> tuple[Levels, tuple[str, ...]]:
    """Each row's position among the sorted labels, or -1 if it is missing, and those labels."""
    try:
        codes, values = pd.factorize(cells)
    except TypeError:
        raise CellError(
            f"Column {name!r} holds a list or the like, but each cell of the argument must be a string, "
            "a number or a boolean."
        ) from None
    positions, labels = pd.factorize(np.array([str(value) for value in values], object), sort=True)
    return np.append(positions, -1)[codes], tuple(labels)


def read_sensitive(frame: pd.DataFrame) -> list[Column]:
    """Every column of `frame`, each with at least two groups. Quantities are cut at quantiles."""
    n_bins = 4 if frame.shape[1] == 1 else 3  # intersections multiply
    columns = [Column.read(str(name), cells, few=_MOST_UNCUT, n_bins=n_bins) for name, cells in frame.items()]
    for column in columns:
        if len(column.labels) < 2:
            raise InputError(
                f"The sensitive column {column.name!r} has only one value, {column.labels[0]!r}, "
                "so there are no groups to compare."
            )
    return columns


def check_labelled(name: str, cells: pd.Series) -> None:
    if n_missing := cells.isna().sum():
        raise InputError(
            f"The target {name!r} is missing in {n_missing} rows. Drop those rows or label them."
        )


def read_target(name: str, cells: pd.Series) -> Column:
    """The classes. A quantity is cut at its quartiles."""
    target = Column.read(name, cells, few=_MOST_CLASSES)
    if not 1 < len(target.labels) <= _MOST_CLASSES:
        raise InputError(
            f"The target {name!r} needs 2 to {_MOST_CLASSES} classes, but has {len(target.labels)}. "
            "Leave it out to get the verdicts alone."
        )
    return target


def intersect(columns: list[Column]) -> Column:
    """A level for each combination of levels that occurs, named as in `sex=f, race=b`."""
    levels = combine(np.column_stack([column.levels for column in columns]))
    first_rows = np.unique(levels, return_index=True)[1]
    order = np.lexsort([column.levels[first_rows] for column in reversed(columns)])
    labels = tuple(
        ", ".join(_describe(column, column.labels[column.levels[row]]) for column in columns)
        for row in first_rows[order]
    )
    return Column(", ".join(column.name for column in columns), np.argsort(order)[levels], labels)


def _describe(column: Column, label: str) -> str:
    is_range = column.numbers is not None and label[0] in "<>"
    return f"{column.name}{'' if is_range else '='}{label}"
