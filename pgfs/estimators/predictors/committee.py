"""The deciders that give their opinions of a case beside the network's."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgfs._utils.arrays import Codes, Points
from pgfs.estimators.predictors.gaussians import Gaussians, fit_linear, fit_mixtures
from pgfs.estimators.predictors.scales import Scales
from pgfs.estimators.predictors.trees import Trees, fit_trees
from pgfs.learning.sampling import rows_by_class

Decider = Gaussians | Trees

DECIDERS: dict[str, Callable[[Points, Codes, int, np.random.Generator], Decider]] = {
    "gaussians": fit_mixtures,
    "linear": fit_linear,
    "trees": fit_trees,
}


class Committee(NamedTuple):
    scales: Scales
    deciders: dict[str, Decider]


def fill_gaps(points: Points, classes: Codes, n_classes: int, rng: np.random.Generator) -> Points:
    """Each empty cell takes the value of a random row of its class, which keeps the column's spread."""
    gappy = np.flatnonzero(np.isnan(points).any(axis=0))
    for rows in rows_by_class(classes, n_classes, len(points), rng):
        for column in gappy:
            empty = np.isnan(own := points[rows, column])
            donors = own[~empty] if not empty.all() else rng.standard_normal(len(rows))
            points[rows[empty], column] = rng.choice(donors, empty.sum())
    return points
