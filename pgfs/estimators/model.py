"""What a fit learns. These records are saved as they stand, under their fields' names."""

from typing import NamedTuple

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs.acquisition.published.method import Method
from pgfs.costs.costs import Costs
from pgfs.estimators.handover import Hired, Takers
from pgfs.estimators.predictors.committee import Committee
from pgfs.estimators.trials import Trials
from pgfs.graphs import Network
from pgfs.learning.relevance import Relevance

NO_VIEWS = np.empty((0, 0, 0))
NEGLIGIBLE = 1e-6
"""Components less likely than this are skipped in scoring features."""


class Model(NamedTuple):
    """What was learned from some rows. Its columns are `costs.features`, in that order."""

    network: Network
    target: str
    costs: Costs
    committee: Committee
    takers: Takers

    @property
    def prior(self) -> Floats:
        return self.network.table(self.target)

    @property
    def hired(self) -> dict[str, Hired]:
        return {name: taker for name, taker in self.takers.items() if isinstance(taker, Hired)}


class Learned(NamedTuple):
    model: Model
    says: Floats
    """Each committee member's weight, by the number of values seen."""
    trials: Trials
    columns: tuple[str, ...]
    """All of the table's, modelled or not."""
    searches: bool
    """Whether looking ahead beat greedy on the held-out rows."""
    relevance: Relevance | None = None
    leanings: Floats | None = None
    """The members' weights in choosing, if the deciders' help beat the network alone on the held-out rows."""
    usual_error_cost: float | None = None
    """By the prices of all the usable columns, kept or not."""
    views: Floats = NO_VIEWS
    """The largest number in each slice is a target's weight in the trials."""


class Plain(NamedTuple):
    """A network and nothing more: a published method's, or one of many targets."""

    network: Network
    target: str | list[str]
    costs: Costs
    columns: tuple[str, ...]
    """All of the table's, modelled or not."""
    method: Method | None = None
    mimic: Network | None = None
    """Tables that know how the main columns depend on each other, for drawing cases like the real ones."""
    usual_error_cost: float | None = None
