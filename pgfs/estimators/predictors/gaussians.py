"""Gaussians with full covariances for each class, which give any subset of the columns an exact density.

Each value that comes in adds a row to every component's Cholesky factor. Components are the last axis, so
that work on all of them vectorises.
"""

from typing import NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Codes, Floats, Integers, Points
from pgfs.estimators.predictors.base import Normal, Observed, TrainingRows, predict
from pgfs.estimators.predictors.scales import EMPTY_SCORE, Scales
from pgfs.learning.sampling import memberships, rough_clusters, rows_by_class
from pgfs.measures.information import plogp
from pgfs.tables.coders import EMPTY

LEAST_VARIANCE = np.float32(1e-4)
_MOST_ROWS_A_CLASS = 10_000
_MOST_COMPONENTS = 400
_RESTARTS = 3
_EM_ROUNDS = 5
_SHRINKAGE = 8.0
"""Imaginary rows, with the class's average covariance, that each component gets."""
_RIDGE = 0.005
_LOG_TWO = np.log(2.0)


class Gaussians(NamedTuple):
    """A mixture for each class."""

    classes: Integers
    """By component, ascending."""
    shares: Floats
    """Within the component's class."""
    means: Points
    covariances: Points
    columns: Integers
    """The table's column for each dimension. A numeric target is a last dimension, in a single class."""

    @classmethod
    def none(cls) -> Self:
        covariances, none = np.empty((0, 0, 0), np.float32), np.empty(0, np.int64)
        return cls(none, np.empty(0), covariances.reshape(0, 0), covariances, none)

    def state(self, scales: Scales) -> "GaussianState":
        slots = np.full(scales.n_columns, -1, np.int64)
        slots[self.columns] = np.arange(len(self.columns))
        bounds = self.classes.searchsorted(range(self.classes.max(initial=-1) + 2)).astype(np.int64)
        means = self.means.copy()
        covariances = self.covariances.copy()
        none = np.empty(0, np.int64)
        model = bounds, slots, -2 * np.log(self.shares), means, covariances, covariances.T.copy()
        nothing = np.empty(0)
        scratch = none, none, covariances, means, means, means, means, np.empty((0, 0)), nothing, nothing
        is_number = len(means) > len(self.columns)
        return GaussianState._make([*model, is_number, *scratch])


def fit_linear(sample: TrainingRows) -> Gaussians:
    """Linear discriminant analysis: Gaussians with one covariance give a linear rule on any subset."""
    from sklearn.covariance import ledoit_wolf

    points, classes, n_classes = _points(sample)
    means = np.zeros((n_classes, points.shape[1]))
    np.add.at(means, classes, points)
    means /= np.bincount(classes, minlength=n_classes)[:, None] + 1
    covariance = (_RIDGE + n_classes / len(points) / 4) * np.eye(points.shape[1])
    if len(points) > 1:
        covariance += ledoit_wolf(points - means[classes], assume_centered=True)[0]
    return _gather([(np.ones(1), mean[None], covariance[None]) for mean in means], sample)


def fit_mixtures(sample: TrainingRows) -> Gaussians:
    """Many small Gaussians a class, from several runs of EM laid side by side."""
    (points, classes, n_classes), rng = _points(sample), sample.rng
    by_class = rows_by_class(classes, n_classes, _MOST_ROWS_A_CLASS, rng)
    width = points.shape[1]
    rows_each = max(20 * sample.design_effect, 1.5 * width, sum(map(len, by_class)) / _MOST_COMPONENTS)
    mixtures = []
    for rows in by_class:
        if len(rows) < 2:  # too few to show a spread
            mixtures.append((np.ones(1), points[rows].sum(axis=0)[None] / 2, np.eye(width)[None]))
            continue
        moments = _Moments(points[rows])
        n_components = max(int(len(rows) / rows_each), 1)
        runs = [moments.fit(n_components, rng) for _ in range(_RESTARTS if n_components > 1 else 1)]
        sizes, means, covariances = map(np.concatenate, zip(*runs, strict=True))
        mixtures.append((sizes / sizes.sum(), means, covariances))
    return _gather(mixtures, sample)


def _points(sample: TrainingRows) -> tuple[Points, Codes, int]:
    """With their classes, and how many those are. Other rows' scores stand in for EMPTY."""
    points = sample.training_scores[:, sample.joint_columns]
    for column in np.flatnonzero((is_empty := points == EMPTY_SCORE).any(axis=0)):
        gaps = is_empty[:, column]
        points[gaps, column] = sample.rng.choice(np.append(points[~gaps, column], 0), gaps.sum())
    if isinstance(sample.family, Normal):
        return np.hstack([points, sample.targets - sample.prior_margins]), 0 * sample.classes, 1
    return points, sample.classes, sample.n_classes


def _gather(mixtures: list[tuple[np.ndarray, np.ndarray, np.ndarray]], sample: TrainingRows) -> Gaussians:
    classes = np.repeat(np.arange(len(mixtures), dtype=np.int64), [len(shares) for shares, _, _ in mixtures])
    shares, means, covariances = map(np.concatenate, zip(*mixtures, strict=True))
    means, covariances = (np.ascontiguousarray(part.T, np.float32) for part in (means, covariances))
    return Gaussians(classes, shares, means, covariances, sample.joint_columns.astype(np.int64))


class _Moments:
    """Each row's products of pairs of columns, which make both steps of EM one matrix product."""

    def __init__(self, points: Points) -> None:
        self.points = points
        self.pairs = first, second = np.triu_indices(points.shape[1] + 1)
        with_one = np.column_stack([points, np.ones(len(points), np.float32)])
        self.products = with_one[:, first] * with_one[:, second]

    def fit(self, n_components: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        components = self._maximise(rough_clusters(self.points, n_components, rng))
        for _ in range(_EM_ROUNDS if n_components > 1 else 0):
            components = self._maximise(self._expect(*components))
        return components

    def _maximise(self, members: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        (first, second), (n_rows, width) = self.pairs, self.points.shape
        sums = np.empty((members.shape[1], width + 1, width + 1))
        sums[:, first, second] = sums[:, second, first] = members.T @ self.products
        sums = sums[sums[:, -1, -1] > 0.5]
        sizes = sums[:, -1:, -1:]
        means = sums[:, -1:, :-1] / sizes
        scatters = sums[:, :-1, :-1] - sums[:, :-1, -1:] * means
        usual = (scatters.sum(axis=0) + np.eye(width)) / n_rows
        covariances = (scatters + _SHRINKAGE * usual) / (sizes + _SHRINKAGE) + _RIDGE * np.eye(width)
        return sizes.ravel(), means[:, 0], covariances

    def _expect(self, sizes: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> Points:
        first, second = self.pairs
        # The inverse of the second moments of (x, 1) is the quadratic form of the density, plus one.
        with_one = np.column_stack([means, np.ones(len(means))])
        moments = with_one[:, :, None] * with_one[:, None]
        moments[:, :-1, :-1] += covariances
        forms = np.linalg.inv(moments)[:, first, second] * np.where(first == second, -0.5, -1.0)
        forms[:, -1] += np.log(sizes) - np.linalg.slogdet(covariances)[1] / 2
        return memberships(self.products @ forms.T.astype(np.float32))


@by_reference
class GaussianState(NamedTuple):
    """The scratch space is by *level*, the place of a value among those that the Gaussians model."""

    bounds: Integers
    """Where each class's components start, and where the last one's end."""
    slots: Integers
    """By column: its dimension, or -1."""
    priors: Floats
    """Minus twice the log of each component's share of its class."""
    means: Points
    covariances: Points
    by_component: Points
    """The covariances again, for work on a few components."""
    is_number: bool
    levels: Integers
    """By place in the order seen: how many levels come before it."""
    dimensions: Integers
    lower: Points
    pivots: Points
    residuals: Points
    loadings: Points
    """A numeric target's covariance with the residuals."""
    estimates: Points
    """Its mean."""
    distances: Floats
    """Minus twice each component's log density, up to a constant that keeps it positive."""
    weights: Floats
    """The densities themselves at the last prediction, up to a factor."""
    likelihoods: Floats
    """Their sums by class."""

    def fresh(self, n_columns: int) -> Self:
        (width, size), like = self.means.shape, np.empty_like
        return self._replace(
            levels=np.zeros(n_columns + 1, np.int64), dimensions=np.empty(width, np.int64),
            lower=like(self.covariances), pivots=like(self.means), residuals=like(self.means),
            loadings=like(self.means), estimates=like(self.means),
            distances=np.empty((width, size)), weights=np.empty(size),
            likelihoods=np.empty(len(self.bounds) - 1),
        )  # fmt: skip


@subroutine
def _less_product(result: Points, left: Points, right: Points) -> None:
    for k in range(len(result)):
        result[k] -= left[k] * right[k]


@subroutine
def _factor(state: GaussianState, level: int) -> None:
    """Extend the Cholesky factors to a level, which takes its dimension but not its value."""
    lower, dimensions, pivot = state.lower, state.dimensions, state.pivots[level]
    for earlier in range(level + 1):
        entry, covariance = lower[level, earlier], state.covariances[dimensions[level], dimensions[earlier]]
        for k in range(len(entry)):
            entry[k] = covariance[k]
        for inner in range(earlier):
            _less_product(entry, lower[level, inner], lower[earlier, inner])
        if earlier < level:
            pivots = state.pivots[earlier]
            for k in range(len(entry)):
                entry[k] *= pivots[k]
    variances = lower[level, level]
    for k in range(len(pivot)):
        pivot[k] = np.float32(1) / np.sqrt(max(variances[k], LEAST_VARIANCE))
    for k in range(len(pivot)):  # the diagonal keeps the log variance
        spread = np.float64(max(variances[k] / LEAST_VARIANCE, np.float32(1)))
        variances[k] = plogp(spread) / spread
    if state.is_number:
        loading, covariance = state.loadings[level], state.covariances[dimensions[level], -1]
        for k in range(len(loading)):
            loading[k] = covariance[k]
        for earlier in range(level):
            _less_product(loading, lower[level, earlier], state.loadings[earlier])
        for k in range(len(loading)):
            loading[k] *= pivot[k]


@subroutine
def _condition(state: GaussianState, level: int, score: np.float32) -> None:
    residual, means = state.residuals[level], state.means[state.dimensions[level]]
    for k in range(len(means)):
        residual[k] = score - means[k]
    for earlier in range(level):
        _less_product(residual, state.lower[level, earlier], state.residuals[earlier])
    pivot, log_variances, distances = state.pivots[level], state.lower[level, level], state.distances[level]
    before = state.distances[level - 1] if level else state.priors
    for k in range(len(pivot)):
        residual[k] *= pivot[k]
        distances[k] = before[k] + residual[k] * residual[k] + log_variances[k]
    estimates, loading = state.estimates[level], state.loadings[level]
    earlier_estimates = state.estimates[level - 1] if level else state.means[-1]
    for k in range(len(pivot) * state.is_number):
        estimates[k] = earlier_estimates[k] + loading[k] * residual[k]


@subroutine
def _exp(x: float) -> float:
    """For x at most 0, to eight digits. A call to `exp` would keep the loop around it from vectorising."""
    x = max(x, -700.0)
    halvings = np.int32(0.5 - x / _LOG_TWO)
    r = x + halvings * _LOG_TWO
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r / 5040))))))
    return series * np.int64(np.int64(1023 - halvings) << 52).view(np.float64)


@predict.register(GaussianState)
def _predict(
    state: GaussianState,
    observed: Observed,
    n_seen: int,
    same_columns: int,
    same_values: int,
    margins: Floats,
) -> None:
    for place in range(same_values, n_seen):
        level, dimension = state.levels[place], state.slots[observed.columns[place]]
        is_modelled = dimension >= 0 and observed.values[place] > EMPTY
        state.levels[place + 1] = level + is_modelled
        if is_modelled:
            if place >= same_columns:
                state.dimensions[level] = dimension
                _factor(state, level)
            _condition(state, level, observed.scores[place])
    level, weights, likelihoods = state.levels[n_seen], state.weights, state.likelihoods
    distances = state.distances[level - 1] if level else state.priors
    bits = np.float64(np.inf).view(np.int64)  # positive floats sort as their bits do, and those vectorise
    for k in range(len(distances)):
        bits = min(bits, np.float64(abs(distances[k])).view(np.int64))
    nearest = np.int64(bits).view(np.float64)
    for k in range(len(distances)):
        weights[k] = _exp(min(nearest - distances[k], 0.0) / 2)
    for label in range(len(likelihoods)):
        total, own = 0.0, span(weights, state.bounds[label], state.bounds[label + 1])
        for k in range(len(own)):
            total += own[k]
        likelihoods[label] = total
    if state.is_number:
        total = 0.0
        estimates = state.estimates[level - 1] if level else state.means[-1]
        for k in range(len(weights)):
            total += weights[k] * estimates[k]
        margins[0] = total / likelihoods[0]
        return
    skipped = len(likelihoods) - len(margins)
    for output in range(len(margins)):
        margins[output] = np.log(likelihoods[skipped + output] / (likelihoods[0] if skipped else 1.0))
