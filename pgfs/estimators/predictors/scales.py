"""Every column on one standard scale, and the knots on which predictors tabulate their functions of it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._compile.linking import by_reference
from pgfs._utils.arrays import Codes, Flags, Floats, Integers, Points
from pgfs.tables.coders import EMPTY

EMPTY_SCORE = -9.0

_QUANTILES = np.array([0.001, 0.005, *np.linspace(0.02, 0.98, 25), 0.995, 0.999])
MOST_KNOTS = len(_QUANTILES) + 1
"""Of a numeric column."""
_LEAST_MAGNITUDE = 1e-280
"""Smaller numbers count as 0, or the slope between two of them could overflow."""
_PRIOR_ROWS = 10
_FEW_CATEGORIES = 12
_ENCODING_FOLDS = 5


@by_reference
class Scales(NamedTuple):
    """A piecewise linear function for each column, flat beyond its ends so that an outlier does no harm.

    A number's knots are its quantiles, after EMPTY if it has that. A category's knots are its codes.
    """

    bounds: Integers
    """Where each column's knots start, and where the last one's end."""
    values: Floats
    scores: Floats
    """At the knots. Over the training rows, a column's scores have mean 0 and spread 1."""

    @classmethod
    def of(cls, lines: Sequence[tuple[Floats, Floats]]) -> Self:
        """From each column's `number_line` or `category_line`."""
        bounds = np.cumsum([0, *(len(knots) for knots, _ in lines)])
        return cls(bounds, *map(np.concatenate, zip(*lines, strict=True)))

    @property
    def n_columns(self) -> int:
        return len(self.bounds) - 1

    @property
    def owners(self) -> Integers:
        """The column of each knot."""
        return np.repeat(np.arange(self.n_columns), np.diff(self.bounds))

    def interpolation(self, values: Floats) -> sparse.csr_array:
        """Rows by knots. Its product with a function's values at the knots is the function at the rows."""
        knots = np.empty(values.shape, np.int32)
        fractions = np.empty(values.shape, np.float32)
        _locate_all(self, np.ascontiguousarray(values), knots, fractions)
        weights = np.stack([1 - fractions, fractions], axis=2) * ~np.isnan(values)[..., None]
        cells = np.stack([knots, knots + (fractions > 0)], axis=2)
        starts = np.arange(len(values) + 1) * 2 * values.shape[1]
        matrix = sparse.csr_array((weights.ravel(), cells.ravel(), starts), (len(values), len(self.values)))
        matrix.eliminate_zeros()
        return matrix

    def by_column(self, function: np.ndarray) -> sparse.csr_array:
        """Knots by columns, for interpolating each column's part of a function on its own."""
        cells = function.astype(np.float32), self.owners, np.arange(len(function) + 1)
        return sparse.csr_array(cells, (len(function), self.n_columns))

    def apply(self, values: Floats) -> Points:
        """The scores of some rows. NaN stays NaN."""
        scores = (self.interpolation(values) @ self.by_column(self.scores)).toarray()
        return np.where(np.isnan(values), np.float32(np.nan), scores)


@subroutine
def locate(scales: Scales, column: int, value: float) -> tuple[int, float]:
    """The last knot at or below a value, and how far the value lies towards the next."""
    knots = scales.values
    knot = scales.bounds[column]
    last = scales.bounds[column + 1] - 1
    if knots[knot] == EMPTY and value > EMPTY and knot < last:
        knot += 1
    if not value > knots[knot]:
        return knot, 0.0
    remaining = last + 1 - knot
    while remaining > 1:  # without branches, which a processor could not predict
        half = remaining // 2
        knot += half * (knots[knot + half] <= value)
        remaining -= half
    if knot == last:
        return knot, 0.0
    return knot, (value / 2 - knots[knot] / 2) / (knots[knot + 1] / 2 - knots[knot] / 2)


@lean_kernel
def _locate_all(scales: Scales, values: Floats, knots: Codes, fractions: Points) -> None:
    for row in range(len(values)):
        for column in range(values.shape[1]):
            knots[row, column], fractions[row, column] = locate(scales, column, values[row, column])


def out_of_fold_scores(
    scores: Points, values: Floats, n_categories: Integers, classes: Codes, rng: np.random.Generator
) -> Points:
    """Training rows' scores, with many-valued categories scored by other rows' labels.

    A rare category's own score gives its label away, and a model would trust it too much.
    """
    folds = rng.permutation(len(values)) % _ENCODING_FOLDS
    for column in np.flatnonzero(n_categories > _FEW_CATEGORIES) if len(values) > _ENCODING_FOLDS else ():
        codes = values[:, column].astype(np.intp)
        size = n_categories[column]
        whole = scores[:, column].copy()
        for fold in range(_ENCODING_FOLDS):
            others = folds != fold
            line = category_line(values[others, column], classes[others], size)[1]
            sign = np.sign(line[codes[others]] @ whole[others])
            scores[~others, column] = sign * line[codes[~others]]
    return scores


def number_line(column: Floats) -> tuple[Floats, Floats]:
    """Straight for a symmetric column, which keeps linear relations; nearer its ranks if it is skewed."""
    ordered = np.sort(column[column > EMPTY])
    ordered[np.abs(ordered) < _LEAST_MAGNITUDE] = 0.0
    knots, scores = np.zeros(1), np.zeros(1)
    if len(ordered):
        knots = np.unique(ordered[np.rint(_QUANTILES * (len(ordered) - 1)).astype(int)])
        if len(knots) == 1:
            knots = np.unique(ordered[[0, -1]])
        span = np.abs(knots).max() or 1.0
        clipped = ordered.clip(knots[0], knots[-1]) / span
        centre, spread = clipped.mean(), clipped.std() or 1.0
        standard = (clipped - centre) / spread
        ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / (2 * len(ordered))
        skew = min(abs(standard**2 @ standard / len(standard)) / 3, 1)
        scores = (1 - skew) * (knots / span - centre) / spread + skew * ndtri(ranks)
        scores = _standardised(scores, np.interp(clipped, knots / span, scores))
    if (column == EMPTY).any():
        return np.append(EMPTY, knots), np.append(EMPTY_SCORE, scores)
    return knots, scores


def category_line(column: Floats, classes: Codes, n_states: int) -> tuple[Floats, Floats]:
    """Categories in order along the axis on which their classes differ most."""
    seen: Flags = column >= 0
    codes = column[seen].astype(np.intp)
    knots = np.arange(float(n_states))
    n_classes = classes.max() + 1
    if not len(codes):
        return knots, np.zeros(n_states)
    counts = np.bincount(codes * n_classes + classes[seen], minlength=n_states * n_classes)
    counts = counts.reshape(n_states, n_classes)
    shares = counts.sum(axis=0) / counts.sum()
    sizes = counts.sum(axis=1, keepdims=True)
    departures = (counts - sizes * shares) / (sizes + _PRIOR_ROWS) / np.sqrt(shares + 1e-9)
    axis = np.linalg.svd(departures * np.sqrt(sizes), full_matrices=False)[2][0]
    axis *= np.copysign(1, axis @ np.arange(n_classes))  # the same way round in every fold
    # Categories that tie alone may differ in combination.
    scores = departures @ axis + 1e-3 * knots / n_states
    return knots, _standardised(scores, scores[codes])


def _standardised(scores: Floats, sample: Floats) -> Floats:
    return (scores - sample.mean()) / max(sample.std(), 1e-6)
