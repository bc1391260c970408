"""Deciders made of Gaussians with full covariances, which give any subset of the columns an exact density."""

from typing import NamedTuple, Self

import numpy as np

from pgfs._utils.arrays import Codes, Floats, Integers, Points
from pgfs.learning.sampling import memberships, rough_clusters, rows_by_class

_MOST_ROWS_A_CLASS = 10_000
_MOST_COMPONENTS = 400
_RESTARTS = 3
_EM_ROUNDS = 5
_SHRINKAGE = 8.0
"""Imaginary rows, with the class's average covariance, that each component gets."""
_RIDGE = 0.005


class Gaussians(NamedTuple):
    """A mixture for each class. Components are the last axis, so that work on all of them vectorises."""

    classes: Integers
    """Ascending."""
    shares: Floats
    """Within the component's class."""
    means: Points
    covariances: Points

    @classmethod
    def none(cls, n_columns: int) -> Self:
        covariances = np.empty((n_columns, n_columns, 0), np.float32)
        return cls(np.empty(0, np.int64), np.empty(0), covariances[0], covariances)


def fit_linear(points: Points, classes: Codes, n_classes: int, rng: np.random.Generator) -> Gaussians:
    """Linear discriminant analysis: Gaussians with one covariance give a linear rule on any subset."""
    from sklearn.covariance import ledoit_wolf

    members = np.eye(n_classes)[classes]
    means = members.T @ points / (members.sum(axis=0)[:, None] + 1)
    covariance = (_RIDGE + n_classes / len(points) / 4) * np.eye(points.shape[1])
    if len(points) > 1:
        covariance += ledoit_wolf(points - means[classes], assume_centered=True)[0]
    return _gather([(np.ones(1), mean[None], covariance[None]) for mean in means])


def fit_mixtures(points: Points, classes: Codes, n_classes: int, rng: np.random.Generator) -> Gaussians:
    """Many small Gaussians a class, from several runs of EM laid side by side."""
    by_class = rows_by_class(classes, n_classes, _MOST_ROWS_A_CLASS, rng)
    width = points.shape[1]
    rows_each = max(20, 1.5 * width, sum(map(len, by_class)) / _MOST_COMPONENTS)
    mixtures = []
    for rows in by_class:
        if len(rows) < 2:  # too few to show a spread
            mixtures.append((np.ones(1), points[rows].sum(axis=0)[None] / 2, np.eye(width)[None]))
            continue
        moments, n_components = _Moments(points[rows]), max(int(len(rows) / rows_each), 1)
        runs = [moments.fit(n_components, rng) for _ in range(_RESTARTS if n_components > 1 else 1)]
        sizes, means, covariances = map(np.concatenate, zip(*runs, strict=True))
        mixtures.append((sizes / sizes.sum(), means, covariances))
    return _gather(mixtures)


def _gather(mixtures: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> Gaussians:
    classes = np.repeat(np.arange(len(mixtures), dtype=np.int64), [len(shares) for shares, _, _ in mixtures])
    shares, means, covariances = map(np.concatenate, zip(*mixtures, strict=True))
    return Gaussians(
        classes, shares, *(np.ascontiguousarray(part.T, np.float32) for part in (means, covariances))
    )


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
