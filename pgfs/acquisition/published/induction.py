"""Backward induction along a queue of purchases: the core of the published policies.

With belief b over the classes, and J the least expected cost from a stage on,

    J_k(b) = min(risk of deciding now, price_k + sum over v of P(v | b) J_k+1(b updated by v))

A *solver* holds J in some form and carries it back one stage. J depends only on the rest of the queue, so a
case whose queue is changed by a missing value or a tight budget needs just the changed stages solved again.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import softmax

from pgfs._compile.kernels import kernel
from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.acquisition.published.queue import Queue
from pgfs.errors import TooLargeError

_REMEMBERED_BYTES = 400_000_000
NO_ANCHOR = -1
_SAMPLED_STAGES = 12
_SLACK = 1e-3
"""A vector is kept only if it gains this share of the stage's price."""
MOST_POINTS = 1_000_000
MOST_CELLS = 30_000_000
"""Grid points times stages: 240 MB."""


class Stage(NamedTuple):
    """A feature, as the recursion sees it."""

    likelihoods: Floats
    """P(value | class), by context, value and class. The last context is for an anchor of unknown value."""
    stop: Floats
    """The loss of each way to decide once the feature is bought, by way and class."""
    anchor: int = NO_ANCHOR
    """The earlier feature whose values are the contexts."""


class Purchase(NamedTuple):
    """One stage, and all that comes after it."""

    likelihoods: Floats
    price: float
    later: Floats
    """J after the purchase, in a solver's form, for each context of the next stage."""
    follow: Integers
    """By context and value, the context of the next stage."""


class Solver(Protocol):
    def last(self, stop: Floats) -> Floats:
        """J where nothing is left to buy."""

    def back_up(self, stop: Floats, purchase: Purchase) -> Floats:
        """J before a purchase, for each of its contexts."""

    def saving(self, belief: Floats, stop: Floats, purchase: Purchase, context: int) -> float:
        """How much less going on is expected to cost than deciding now."""


class Induction:
    """Solves queues of the features that `stages` describes, and remembers the stages it has solved."""

    def __init__(self, stages: Sequence[Stage], solver: Solver) -> None:
        self.stages, self.solver = stages, solver
        self._solved: dict[int, Floats] = {}
        self._bytes = 0

    def saving(self, queue: Queue, belief: Floats, stop: Floats, codes: Codes) -> float:
        """What a case saves by taking the queue's first offer, and stopping at the best time after that."""
        anchor = self.stages[queue.features[0]].anchor
        context = -1 if anchor == NO_ANCHOR else max(int(codes[anchor]), -1)
        saved = self.solver.saving(belief, stop, self.purchase(queue), context)
        return saved if saved > 1e-9 * queue.prices[0] else 0.0

    def purchase(self, queue: Queue, place: int = 0) -> Purchase:
        """One purchase of a queue, with those after it solved."""
        if self._bytes > _REMEMBERED_BYTES:
            self._solved, self._bytes = {}, 0
        solved, last = self._solved, len(queue.keys) - 1  # another thread may replace the dictionary
        known = place
        while known <= last and int(queue.keys[known]) not in solved:
            known += 1
        for unknown in range(known - 1, place - 1, -1):
            stop = self.stages[queue.features[unknown]].stop
            if unknown == last:
                values = self.solver.last(stop)
            else:
                values = self.solver.back_up(stop, self._purchase(queue, unknown + 1, solved))
            solved[int(queue.keys[unknown])] = values
            self._bytes += values.nbytes + 200
        return self._purchase(queue, place, solved)

    def _purchase(self, queue: Queue, place: int, solved: dict[int, Floats]) -> Purchase:
        feature, *following = queue.features[place : place + 2].tolist()
        stage, later = self.stages[feature], solved[int(queue.keys[place])]
        contexts, values, _ = stage.likelihoods.shape
        next_anchor = self.stages[following[0]].anchor if following else NO_ANCHOR
        by_value = next_anchor == feature
        by_context = next_anchor == stage.anchor != NO_ANCHOR
        follow = _next_contexts(contexts, values, len(later) - 1, by_value, by_context)
        return Purchase(stage.likelihoods, float(queue.prices[place]), later, follow)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_solved": {}, "_bytes": 0}


@lru_cache(64)
def _next_contexts(contexts: int, values: int, unknown: int, by_value: bool, by_context: bool) -> Integers:
    """`Purchase.follow`: the value just read, the same context again, or that of an unknown anchor."""
    context, value = np.indices((contexts, values), np.int64)
    return value if by_value else context if by_context else np.full_like(value, unknown)


class Vectors:
    """J as the least of some linear functions of the belief, each found at a belief point.

    This is point-based value iteration (Pineau, Gordon and Thrun 2003). Every vector is the cost of a plan
    that can really be followed, so J is concave, never promises too much, and needs no rounding of beliefs.
    """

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
    vectors = np.empty((contexts, len(stop) + len(points), labels))
    weights = np.empty(labels)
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


class Grid:
    """J as a table over the beliefs that are multiples of 1 / resolution, to which all others are rounded.

    A point is `resolution` units shared among the classes, and is numbered by where its dividers fall.
    """

    def __init__(self, classes: int, resolution: int, stages: int) -> None:
        slots, dividers = resolution + classes - 1, classes - 1
        count = math.comb(slots, dividers)
        if count > MOST_POINTS or count * stages > MOST_CELLS:
            raise TooLargeError(
                f"A grid of resolution {resolution} over {classes} classes has {count:,} points, at each of "
                f"{stages:,} stages, which is past the limit. Lower the resolution, or leave it out."
            )
        self.resolution, self._risks = resolution, (np.empty(0), np.empty(0))
        self.ranks = np.array(
            [
                [math.comb(units + index, index + 1) for units in range(resolution + 1)]
                for index in range(dividers)
            ],
            np.int64,
        ).reshape(dividers, resolution + 1)
        places = np.array([*combinations(range(slots), dividers)], np.int64).reshape(count, dividers)
        numbers = self.ranks[np.arange(dividers), places - np.arange(dividers)].sum(axis=1)
        self.points = (np.diff(places, prepend=-1, append=slots)[np.argsort(numbers)] - 1) / resolution

    def last(self, stop: Floats) -> Floats:
        if (risks := self._risks)[0] is not stop:  # most stages have the same ways to stop
            self._risks = risks = stop, (self.points @ stop.T).min(axis=1)[None]
        return risks[1]

    def back_up(self, stop: Floats, purchase: Purchase) -> Floats:
        return np.minimum(self.last(stop), _going(self.points, self.ranks, *purchase))

    def saving(self, belief: Floats, stop: Floats, purchase: Purchase, context: int) -> float:
        point = self.points[_nearest(belief * self.resolution, self.ranks, np.empty(len(belief), np.int64))]
        return float((stop @ point).min() - _going(point[None], self.ranks, *purchase)[context, 0])


@kernel
def _nearest(shares: Floats, ranks: Integers, units: Integers) -> int:
    """The number of the point nearest to shares that sum to the resolution. It spoils the shares."""
    spare = ranks.shape[1] - 1
    for label in range(len(shares)):
        units[label] = int(shares[label])
        shares[label] -= units[label]
        spare -= units[label]
    for _ in range(spare):
        largest = 0
        for label in range(len(shares)):
            largest = label if shares[label] > shares[largest] + 1e-9 else largest
        units[largest], shares[largest] = units[largest] + 1, -1.0
    number = below = 0
    for divider in range(len(ranks)):
        below += units[divider]
        number += ranks[divider, below]
    return number


@kernel
def _going(
    points: Floats, ranks: Integers, likelihoods: Floats, price: float, later: Floats, follow: Integers
) -> Floats:
    """The cost of going on, by context and point."""
    contexts, values, labels = likelihoods.shape
    costs = np.full((contexts, len(points)), price)
    shares = np.empty(labels)
    units = np.empty(labels, np.int64)
    for context in range(contexts):
        for point in range(len(points)):
            for value in range(values):
                chance = 0.0
                for label in range(labels):
                    shares[label] = points[point, label] * likelihoods[context, value, label]
                    chance += shares[label]
                if chance > 0:
                    for label in range(labels):
                        shares[label] = shares[label] / chance * (ranks.shape[1] - 1)
                    costs[context, point] += (
                        chance * later[follow[context, value], _nearest(shares, ranks, units)]
                    )
    return costs
