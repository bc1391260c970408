"""J as the least of some linear functions of the belief, each found at a belief point.

This is point-based value iteration (Pineau, Gordon and Thrun 2003). Every vector is the cost of a plan that
can really be followed, so J is concave, never promises too much, and needs no rounding of beliefs.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from pgfs._compile.kernels import kernel
from pgfs._utils.arrays import Floats, Integers
from pgfs.acquisition.published.induction import Purchase

_SAMPLED_STAGES = 12
_SLACK = 1e-3
"""A vector is kept only if it gains this share of the stage's price."""


class Vectors:
    def __init__(self, points: Floats) -> None:
        self.points = points

    def last(self, stop: Floats) -> Floats:
        return stop[None]

    def back_up(self, stop: Floats, purchase: Purchase) -> Floats:
        return _back_up(self.points, stop, *purchase)

    def saving(self, belief: Floats, stop: Floats, purchase: Purchase, context: int) -> float:
        likelihoods, price, later, follow = purchase
        onward = later[follow[context]] @ (likelihoods[context] * belief)[:, :, None]
        return float((stop @ belief).min() - price - onward.min(axis=1).sum())


def simulate(likelihoods: Sequence[Floats], starts: Floats, generator: np.random.Generator) -> Floats:
    """The beliefs of cases that start from `starts` and read independent features, by case and stage."""
    beliefs = [starts]
    for table in likelihoods:
        bounds = (beliefs[-1] @ table.T).cumsum(axis=1)
        values = (bounds < generator.random((len(starts), 1)) * bounds[:, -1:]).sum(axis=1)
        weights = beliefs[-1] * table[values]
        beliefs.append(weights / weights.sum(axis=1, keepdims=True))
    return np.stack(beliefs, axis=1)


def belief_points(likelihoods: Sequence[Floats], prior: Floats, losses: Floats, count: int) -> Floats:
    """Half are beliefs that cases reach; half are scattered around the one where the classes weigh alike."""
    generator, half = np.random.default_rng(0), count // 2
    stakes = losses.max(axis=0)
    balance = -np.log(stakes + 1e-9 * (stakes.max() or 1.0))
    spreads = generator.uniform(0.2, 4, (half, 1)) * generator.standard_normal((half, len(prior)))
    paths = simulate(likelihoods[:_SAMPLED_STAGES], np.tile(prior, (count - half, 1)), generator)
    reached = paths[np.arange(len(paths)), np.arange(len(paths)) % paths.shape[1]]
    return np.vstack([reached, softmax(balance + spreads, axis=1)])


@kernel
def _least(vectors: Floats, weights: Floats) -> tuple[int, float]:
    best, least = 0, np.inf
    for index in range(len(vectors)):
        value = 0.0
        for label in range(len(weights)):
            value += vectors[index, label] * weights[label]
        if value < least:
            best, least = index, value
    return best, least


@kernel
def _back_up(
    points: Floats, stop: Floats, likelihoods: Floats, price: float, later: Floats, follow: Integers
) -> Floats:
    """By context, the rows of `stop` and then the ways of going on that beat them at some point."""
    contexts, values, labels = likelihoods.shape
    vectors, weights = np.empty((contexts, len(stop) + len(points), labels)), np.empty(labels)
    longest = 0
    for context in range(contexts):
        own, count = vectors[context], len(stop)
        for row in range(len(own)):
            for label in range(labels):
                own[row, label] = stop[row % len(stop), label]  # the repeats pad the shorter contexts
        for point in points:
            to_beat = _least(own[:count], point)[1] - price * _SLACK
            if to_beat <= price:
                continue
            going, cost = np.full(labels, price), price
            for value in range(values):
                for label in range(labels):
                    weights[label] = point[label] * likelihoods[context, value, label]
                onward = later[follow[context, value]]
                best, least = _least(onward, weights)
                cost += least
                for label in range(labels):
                    going[label] += likelihoods[context, value, label] * onward[best, label]
            if cost < to_beat:
                for label in range(labels):
                    own[count, label] = going[label]
                count += 1
        longest = max(longest, count)
    return vectors[:, :longest].copy()
