"""The ways in which a candidate is looked at.

The main view has few degrees of freedom, so that few rows can bound it. The others look for what it
cannot express, in place of a boosted model for each candidate.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs.fairness.columns import MISSING_LEVEL, Column, Levels, rough_quantiles
from pgfs.fairness.evidence.conditioning import Conditioning
from pgfs.tables.bins import Bins

_FINE_QUANTILES = np.array([0.005, 0.02, *np.linspace(0.05, 0.95, 19), 0.98, 0.995])
_VALUE_ROWS = 5
_MANY_RARE_VALUES = 50
_COUNTED_VALUES = 100
"""Ages and counts seldom take more values than this, and codes often do."""
_ROUNDING = 1e-10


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
