"""Gaussian mixtures at work on one case, whose values come in one at a time.

Each value adds a row to every component's Cholesky factor. Components are the last axis, so that work on all
of them vectorises.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Floats, Integers, Points
from pgfs.estimators.predictors.gaussians import Gaussians
from pgfs.measures.information import plogp

LEAST_VARIANCE = np.float32(1e-4)
_LOG_TWO = np.log(2.0)


@by_reference
class Mixtures(NamedTuple):
    """Several deciders' components side by side."""

    bounds: Integers
    """By decider: where each class's components start, and where the last one's end."""
    rarities: Floats
    """Minus twice the log of each component's share of its class."""
    means: Points
    covariances: Points
    by_component: Points
    """The covariances again, for work on a few components."""

    @classmethod
    def of(cls, deciders: Sequence[Gaussians | None], n_columns: int, n_classes: int) -> Self:
        """None stands for a decider of another kind, which has no components."""
        classes, *parts = zip(*(decider or Gaussians.none(n_columns) for decider in deciders), strict=True)
        starts = np.cumsum([0, *map(len, classes)])[:-1, None]
        bounds = starts + [np.searchsorted(own, range(n_classes + 1)) for own in classes]
        shares, means, covariances = (np.concatenate(part, axis=-1).copy() for part in parts)
        return cls(bounds, -2 * np.log(shares, dtype=float), means, covariances, covariances.T.copy())


@by_reference
class Factors(NamedTuple):
    """The work so far, by the place of each value in the order seen."""

    lower: Points
    pivots: Points
    residuals: Points
    distances: Floats
    """Minus twice each component's log density, up to a constant that keeps it positive."""
    weights: Floats
    """The densities themselves when last weighed, on each decider's own scale."""

    @classmethod
    def empty(cls, mixtures: Mixtures) -> Self:
        lower, pivots, residuals = map(np.empty_like, [mixtures.covariances, mixtures.means, mixtures.means])
        return cls(lower, pivots, residuals, np.empty(pivots.shape), np.empty_like(mixtures.rarities))


@subroutine
def _less_product(result: Points, left: Points, right: Points) -> None:
    for k in range(len(result)):
        result[k] -= left[k] * right[k]


@subroutine
def condition(mixtures: Mixtures, factors: Factors, columns: Integers, place: int, value: np.float32) -> None:
    """Take in the value of `columns[place]`, after those before it."""
    lower, residual, pivot = factors.lower, factors.residuals[place], factors.pivots[place]
    means = mixtures.means[columns[place]]
    for k in range(len(means)):
        residual[k] = value - means[k]
    for earlier in range(place + 1):
        entry, covariance = lower[place, earlier], mixtures.covariances[columns[place], columns[earlier]]
        for k in range(len(entry)):
            entry[k] = covariance[k]
        for inner in range(earlier):
            _less_product(entry, lower[place, inner], lower[earlier, inner])
        if earlier < place:
            pivots = factors.pivots[earlier]
            for k in range(len(entry)):
                entry[k] *= pivots[k]
            _less_product(residual, entry, factors.residuals[earlier])
    variances, distances = lower[place, place], factors.distances[place]
    for k in range(len(pivot)):
        pivot[k] = np.float32(1) / np.sqrt(max(variances[k], LEAST_VARIANCE))
        residual[k] *= pivot[k]
    before = factors.distances[place - 1] if place else mixtures.rarities
    for k in range(len(pivot)):
        spread = np.float64(max(variances[k] / LEAST_VARIANCE, np.float32(1)))
        distances[k] = before[k] + residual[k] * residual[k] + plogp(spread) / spread


@subroutine
def _exp(x: float) -> float:
    """For x at most 0, to eight digits. A call to `exp` would keep the loop around it from vectorising."""
    x = max(x, -700.0)
    halvings = np.int32(0.5 - x / _LOG_TWO)
    r = x + halvings * _LOG_TWO
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r / 5040))))))
    return series * np.int64((1023 - halvings) << 52).view(np.float64)


@subroutine
def weigh_components(bounds: Integers, factors: Factors, place: int, likelihoods: Floats) -> None:
    """Each class's likelihood under the decider with these bounds, from the values up to `place`."""
    distances = span(factors.distances[place], bounds[0], bounds[-1])
    weights = span(factors.weights, bounds[0], bounds[-1])
    bits = np.float64(np.inf).view(np.int64)  # positive floats sort as their bits do, and those vectorise
    for k in range(len(distances)):
        bits = min(bits, np.float64(distances[k]).view(np.int64))
    nearest = np.int64(bits).view(np.float64)
    for k in range(len(distances)):
        weights[k] = _exp((nearest - distances[k]) / 2)
    for label in range(len(likelihoods)):
        total, own = 0.0, span(factors.weights, bounds[label], bounds[label + 1])
        for k in range(len(own)):
            total += own[k]
        likelihoods[label] = total
