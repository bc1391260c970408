"""Boosted trees at work on one case, whose values come in one at a time.

At a split on a column that has not been seen, a case goes both ways, in the proportions in which the training
rows did. So each leaf starts with its share of the rows, and each value either rules it out or raises it.
"""

from typing import NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Floats, Integers, Points
from pgfs.estimators.predictors.trees import MOST_LEAVES, Trees


@by_reference
class Leaves(NamedTuple):
    baseline: Floats
    bounds: Integers
    """Where each class's leaves start, and where the last one's end."""
    amounts: Points
    """What each leaf adds to its class's margin before anything is seen."""
    lows: Points
    highs: Points
    gains: Points
    """By column and leaf: the amount is multiplied by this if low < value <= high, and otherwise by 0."""

    @classmethod
    def of(cls, trees: Trees, n_columns: int) -> Self:
        nodes, splits = np.flatnonzero(trees.columns < 0), np.flatnonzero(trees.columns >= 0)
        nodes = nodes[np.argsort(trees.classes[nodes], kind="stable")]
        own, left, right = trees.places[splits].T
        parents, is_left = np.full(len(trees.columns), -1), np.zeros(len(trees.columns), bool)
        parents[splits - own + left] = parents[splits - own + right] = splits
        is_left[splits - own + left] = True

        bounds = np.searchsorted(trees.classes[nodes], range(len(trees.baseline) + 1))
        values, leaves = trees.amounts[nodes], np.arange(len(nodes))
        lows, highs, shares = (np.full((n_columns, len(nodes)), x, np.float32) for x in (-np.inf, np.inf, 1))
        for _ in range(MOST_LEAVES):  # all leaves climb to their roots together
            leaves, nodes = leaves[parents[nodes] >= 0], nodes[parents[nodes] >= 0]
            on_left, nodes = is_left[nodes], parents[nodes]
            cells, thresholds = (trees.columns[nodes], leaves), trees.thresholds[nodes]
            lows[cells] = np.maximum(lows[cells], np.where(on_left, -np.inf, thresholds))
            highs[cells] = np.minimum(highs[cells], np.where(on_left, thresholds, np.inf))
            shares[cells] *= np.where(on_left, trees.amounts[nodes], 1 - trees.amounts[nodes])
        shares = shares.clip(1e-9)
        return cls(
            trees.baseline.copy(), bounds, values * shares.prod(axis=0), lows, highs, np.reciprocal(shares)
        )


@subroutine
def narrow(leaves: Leaves, amounts: Points, column: int, place: int, value: np.float32) -> None:
    """Take in a column's value. `amounts` is by the place of each value in the order seen, and by leaf."""
    before, after = amounts[place - 1] if place else leaves.amounts, amounts[place]
    lows, highs, gains = leaves.lows[column], leaves.highs[column], leaves.gains[column]
    for leaf in range(len(after)):
        after[leaf] = before[leaf] * gains[leaf] * np.float32((lows[leaf] < value) & (value <= highs[leaf]))


@subroutine
def weigh_leaves(leaves: Leaves, amounts: Points, likelihoods: Floats) -> None:
    highest = -np.inf
    for label in range(len(likelihoods)):
        margin, own = np.float32(0), span(amounts, leaves.bounds[label], leaves.bounds[label + 1])
        for leaf in range(len(own)):
            margin += own[leaf]
        likelihoods[label] = leaves.baseline[label] + margin
        highest = max(highest, likelihoods[label])
    for label in range(len(likelihoods)):
        likelihoods[label] = np.exp(likelihoods[label] - highest)
