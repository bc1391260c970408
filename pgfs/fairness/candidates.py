"""How a candidate is represented: as views for its own tests, and as a sketch for the tests of sets.

A view is one coding of the column. The main view has few degrees of freedom, so that few rows can bound
it. The others look for what it cannot express, in place of a boosted model for each candidate. A sketch is
a few uncorrelated terms of the main view.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.threads import in_parallel
from pgfs.fairness.columns import MISSING_LEVEL, Column, Levels, rough_quantiles
from pgfs.fairness.conditioning import Conditioning
from pgfs.tables.coders import Bins

_FINE_QUANTILES = np.array([0.005, 0.02, *np.linspace(0.05, 0.95, 19), 0.98, 0.995])
_VALUE_ROWS = 5
_MANY_RARE_VALUES = 50
_COUNTED_VALUES = 100
"""Ages and counts seldom take more values than this, and codes often do."""
_DIGITS = (*(f"digit {digit}" for digit in range(10)), MISSING_LEVEL)
_ROUNDING = 1e-10
_TERMS_EACH = 12
_MOST_TERMS = 2000
_RUN_CELLS = 4_000_000
_COLLINEAR = 1e-13


class View(NamedTuple):
    name: str
    levels: Levels
    label: Callable[[int], str]
    terms: Floats | None = None
    allowance: float = np.inf
    """The multiple of the tolerance that its upper bound must stay under."""
    margin: float = 1
    """What its statistic is divided by before it counts as evidence of a leak."""


class Candidate:
    """A column, and the part of it that the conditioning columns leave unexplained."""

    def __init__(self, column: Column, given: Conditioning) -> None:
        self.column, self.given = column, given
        self.main = View("values", column.levels, column.labels.__getitem__, allowance=1)
        self._unexplained = 1.0
        if column.numbers is None:
            return
        missing, values = np.isnan(column.numbers), column.standardised()
        overfits = (~missing).sum() < 3 * given.basis.shape[1]  # and would explain the values away
        shift = np.nan_to_num(values) if overfits else given.residual(values)
        self._unexplained = float(shift[~missing].std())
        if self._unexplained < _ROUNDING:  # the conditioning columns determine every value there is
            self.main = self.main._replace(
                levels=missing.astype(np.int8), label=("present", MISSING_LEVEL).__getitem__
            )
            return
        shift /= self._unexplained
        typical = max(rough_quantiles(np.abs(shift[~missing]), [0.9])[0], 1e-3)
        spread = np.minimum((shift / typical) ** 2, 4)
        self.main = self.main._replace(terms=np.array([shift, spread]))

    def views(self) -> Iterator[View]:
        yield self.main
        if (numbers := self.column.numbers) is None or self.main.terms is None:
            return
        values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        if len(values) > len(_FINE_QUANTILES) or counts.min() < _VALUE_ROWS:  # or each value is a level below
            yield _fine_bins("fine bins", numbers, "{}")
        if self._unexplained < 0.9:
            yield _fine_bins(
                "residuals",
                np.where(np.isnan(numbers), np.nan, self.main.terms[0]),
                "{} deviations from expected",
            )
        if len(repeated := values[counts >= _VALUE_ROWS]):
            # Whole numbers may be codes in no order, so it is not enough that nothing is seen in them.
            allowance = 2 if len(values) <= _COUNTED_VALUES else 1.5
            whole = (values == values.round()).all()
            yield _by_value("exact values", numbers, repeated)._replace(
                allowance=allowance if whole else np.inf
            )
        # Postcodes may have too few rows each to be bounded, and still show that their rows agree.
        if len(rare := values[(counts > 1) & (counts < _VALUE_ROWS)]) >= _MANY_RARE_VALUES:
            yield _by_value("rare values", numbers, rare)._replace(margin=1.5)
        if len(values) > _COUNTED_VALUES:
            yield from _last_digits(numbers, values[np.isfinite(values)])


def _last_digits(numbers: Floats, values: Floats) -> Iterator[View]:
    """A digit can be a code, as where it is odd for men, or show that one group's amounts are rounded."""
    sample = values[:: len(values) // _COUNTED_VALUES + 1].clip(-1e15, 1e15)
    decimals = next((places for places in range(4) if (sample.round(places) == sample).all()), None)
    if decimals is None:
        return
    whole = np.rint(np.abs(numbers).clip(max=1e15) * 10**decimals)
    for name, digits in (("last digits", whole % 10), ("next-to-last digits", whole // 10 % 10)):
        yield View(name, np.nan_to_num(digits, nan=10).astype(np.int8), _DIGITS.__getitem__)


def _by_value(name: str, numbers: Floats, values: Floats) -> View:
    return View(
        name,
        pd.Index(values).get_indexer(pd.Index(numbers)) + 1,
        lambda level: f"{values[level - 1]:.10g}" if level else "(other or missing)",
    )


def _fine_bins(name: str, numbers: Floats, wording: str) -> View:
    bins = Bins(name, np.unique(rough_quantiles(numbers, _FINE_QUANTILES)))
    return View(
        name,
        bins.code_numbers(numbers) + 1,
        lambda level: wording.format(bins.states[level - 1]) if level else MISSING_LEVEL,
    )


class Kind(IntEnum):
    """How a term can leak. Weak leaks tend to be of one kind, so each kind is summed apart."""

    SHIFT = 0
    SPREAD = 1
    MISSINGNESS = 2
    LEVELS = 3
    SHAPE = 4


class Sketch(NamedTuple):
    """`terms` are uncorrelated with each other and with the conditioning columns."""

    terms: np.ndarray
    kinds: np.ndarray
    mixing: np.ndarray
    """Turns the first terms, which are those worth multiplying in pairs, back into the original ones."""
    remainder: Kind
    """The kind of whatever the main view holds beyond these terms."""


def terms_each(n_candidates: int, n_rows: int) -> int:
    """Checking a set takes time in the square of its terms, and needs many more rows than terms."""
    return int(np.clip(min(_MOST_TERMS, n_rows // 4) / max(n_candidates, 1) + 0.5, 1, _TERMS_EACH))


def sketch(candidate: Candidate, most: int = _TERMS_EACH) -> Sketch:
    """At most `most` terms, all within the span of the candidate's main view."""
    column, levels, trends = candidate.column, candidate.main.levels, candidate.main.terms
    if column.numbers is None:
        kind = Kind.SHIFT if len(column.labels) == 2 else Kind.LEVELS
        listed = [(indicator, kind, True) for indicator in column.indicators(most)]
    else:
        missing = np.isnan(column.numbers)
        listed = [(missing, Kind.MISSINGNESS, True)] if missing.any() else []
        if trends is not None:
            listed = [(trends[0], Kind.SHIFT, True), *listed, (trends[1], Kind.SPREAD, True)]
            listed += [(levels < cut, Kind.SHAPE, cut == 2) for cut in (2, 1, 3)]
    originals = candidate.given.residuals(
        np.array([term for term, *_ in listed[:most]], float).reshape(-1, len(levels))
    )
    # Gram-Schmidt on the terms' weights, so that the rows are passed over only twice.
    gram = np.dot(originals, originals.T) / len(levels)
    weights, kept = np.eye(len(gram)), list[int]()
    for position, own in enumerate(weights):
        own -= (weights[kept] @ gram @ own) @ weights[kept]
        if (square := own @ gram @ own) > _COLLINEAR * (1 + own @ own):
            own /= np.sqrt(square)
            kept.append(position)
    paired = [position for position in kept if listed[position][2]]
    mixing = gram[paired] @ weights[paired].T
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    return Sketch(
        (weights[kept] @ originals).astype(np.float32),
        np.array([listed[position][1] for position in kept], int),
        mixing,
        Kind.LEVELS if column.numbers is None else Kind.SHAPE,
    )


def sum_over_rows(
    work: Callable[[slice, np.ndarray], list[np.ndarray]], blocks: Sequence[np.ndarray], n_jobs: int | None
) -> list[np.ndarray]:
    """Add up `work(rows, terms)` for runs of rows, so that the blocks of terms are never stacked whole."""
    n_rows = blocks[0].shape[1]
    n_runs = min(-(-n_rows * sum(map(len, blocks)) // _RUN_CELLS), n_rows) or 1
    runs = [slice(n_rows * run // n_runs, n_rows * (run + 1) // n_runs) for run in range(n_runs)]
    pieces = [(rows, [block[:, rows] for block in blocks]) for rows in runs]
    parts = in_parallel(lambda piece: work(piece[0], np.concatenate(piece[1])), pieces, n_jobs)
    totals = next(parts)
    for part in parts:
        for total, more in zip(totals, part, strict=True):
            total += more
    return totals
