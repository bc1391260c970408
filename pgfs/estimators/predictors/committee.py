"""The deciders that give their opinions of a case beside the network's."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pgfs._utils.arrays import Codes, Points
from pgfs.estimators.predictors.gaussians import Gaussians, fit_linear, fit_mixtures
from pgfs.estimators.predictors.scales import Scales
from pgfs.estimators.predictors.trees import Trees, fit_trees

Decider = Gaussians | Trees

DECIDERS: dict[str, Callable[[Points, Codes, int, np.random.Generator], Decider]] = {
    "gaussians": fit_mixtures,
    "linear": fit_linear,
    "trees": fit_trees,
}


class Committee(NamedTuple):
    scales: Scales
    deciders: dict[str, Decider]
