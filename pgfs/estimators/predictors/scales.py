"""Every column on one scale, with mean 0 and spread 1, for the deciders that work on numbers."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from pgfs._utils.arrays import Codes, Floats, Integers, Points
from pgfs.tables.coders import Bins
from pgfs.tables.coding import CodedTable, count

_QUANTILES = np.array([0.001, 0.005, *np.linspace(0.02, 0.98, 25), 0.995, 0.999])
_LEAST_MAGNITUDE = 1e-280
"""Smaller numbers count as 0, or the slope between two of them could overflow."""


class Scales(NamedTuple):
    """A broken line for each column, flat beyond its ends so that an outlier does no harm."""

    bounds: Integers
    values: Floats
    scores: Floats

    @classmethod
    def fit(cls, table: CodedTable, values: Floats) -> Self:
        lines = []
        for coder, column in zip(table.coders, values.T, strict=True):
            seen = np.isfinite(column)
            if not seen.any():
                lines.append((np.zeros(1), np.zeros(1)))
                continue
            if isinstance(coder, Bins):
                knots, scores = _number_line(column[seen])
            else:
                knots, scores = _category_line(column[seen], table.classes[seen], len(coder.states))
            sample = np.interp(column[seen], knots, scores)
            lines.append((knots, (scores - sample.mean()) / max(sample.std(), 1e-6)))
        bounds = np.cumsum([0, *(len(knots) for knots, _ in lines)])
        return cls(bounds, *map(np.concatenate, zip(*lines, strict=True)))

    def apply(self, values: Floats) -> Points:
        """The scores of some rows. NaN stays NaN."""
        return np.column_stack([*map(self.score, range(values.shape[1]), values.T)])

    def score(self, column: int, values: Floats | float) -> Points:
        line = slice(self.bounds[column], self.bounds[column + 1])
        scores = np.interp(values, self.values[line], self.scores[line])
        return np.where(np.isnan(values), np.nan, scores).astype(np.float32)  # a line of one point loses NaN


def _number_line(column: Floats) -> tuple[Floats, Floats]:
    """Straight for a symmetric column, which keeps linear relations; nearer its ranks if it is skewed."""
    ordered = np.sort(np.where(np.abs(column) < _LEAST_MAGNITUDE, 0.0, column))
    knots = np.unique(ordered[np.rint(_QUANTILES * (len(ordered) - 1)).astype(int)])
    if len(knots) == 1:
        knots = np.unique(ordered[[0, -1]])
    span = np.abs(knots).max() or 1.0
    clipped = np.clip(ordered, knots[0], knots[-1]) / span
    centre, spread = clipped.mean(), clipped.std() or 1.0
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")) / (2 * len(ordered))
    skew = min(abs((((clipped - centre) / spread) ** 3).mean()) / 3, 1)
    return knots, (1 - skew) * (knots / span - centre) / spread + skew * ndtri(ranks)


def _category_line(column: Floats, classes: Codes, n_states: int) -> tuple[Floats, Floats]:
    """Categories in order along the axis on which their classes differ most."""
    counts = count(np.column_stack([column.astype(int), classes]), [n_states, int(classes.max()) + 1])
    shares, sizes = counts.sum(axis=0) / counts.sum(), counts.sum(axis=1, keepdims=True)
    departures = (counts - sizes * shares) / (sizes + 10) / np.sqrt(shares + 1e-9)
    axis = np.linalg.svd(departures * np.sqrt(sizes), full_matrices=False)[2][0]
    knots = np.arange(n_states, dtype=np.float64)
    return knots, departures @ axis + 1e-4 * knots  # categories that tie alone may differ in combination
