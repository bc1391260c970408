"""J as a table over the beliefs that are multiples of 1 / resolution, to which all others are rounded."""

import math
from itertools import combinations

import numpy as np

from pgfs._compile.kernels import kernel
from pgfs._utils.arrays import Floats, Integers
from pgfs.acquisition.published.induction import Purchase
from pgfs.errors import TooLargeError

MOST_POINTS = 1_000_000
MOST_CELLS = 30_000_000
"""Grid points times stages: 240 MB."""


class Grid:
    """A point is `resolution` units shared among the classes, and is numbered by where its dividers fall."""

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
    costs, shares, units = (
        np.full((contexts, len(points)), price),
        np.empty(labels),
        np.empty(labels, np.int64),
    )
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
