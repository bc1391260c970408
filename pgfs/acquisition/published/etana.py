"""ETANA (Liyanage, Zois and Chelmis, IEEE TAI 2021): one order for all cases, and the best time to stop."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, ClassVar

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs.acquisition.policies.own import Settings
from pgfs.acquisition.published.induction import Grid, Induction, Stage
from pgfs.acquisition.published.method import FixedOrder, Method, likelihood
from pgfs.acquisition.published.queue import Queue, first_queue, rank_offers


@dataclass(frozen=True, kw_only=True)
class Etana(Method):
    """Reads features in one order, and stops when the rest are not worth their price.

    It plans as if the features were independent given the target. `Etana.published()` has three bins of
    equal width and a `resolution` of 10.

    >>> from pgfs import Acquirer, Network
    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.7, 0.3]),
    ...     "cough": (["no", "yes"], ["flu"], [[0.7, 0.3], [0.4, 0.6]]),
    ...     "fever": (["no", "yes"], ["flu"], [[0.9, 0.1], [0.3, 0.7]]),
    ... })
    >>> Acquirer(network, "flu", policy=Etana(resolution=20)).acquire({"cough": "no", "fever": "no"}).features
    ['fever']
    """

    name: ClassVar[str] = "etana"
    published_settings: ClassVar[dict[str, Any]] = Method.published_settings | {"resolution": 10}

    resolution: int | None = None
    """Round beliefs to multiples of one over this. By default they are not rounded."""

    def prepare(self, acquirer: Settings) -> FixedOrder:
        problem, losses = self.one_decision(acquirer)
        stages = independent_stages(problem.prior_tables()[1], losses)
        order = rank_offers(problem, variances(stages))
        induction = self.induction(stages, first_queue(problem, order), problem.prior, losses)
        return FixedOrder(self.name, order, induction, losses).solve(acquirer)

    def induction(self, stages: Sequence[Stage], queue: Queue, prior: Floats, losses: Floats) -> Induction:
        if self.resolution is None:
            return super().induction(stages, queue, prior, losses)
        return Induction(stages, Grid(len(prior), self.resolution, len(queue.offers)))


def independent_stages(joints: Iterable[Floats], losses: Floats) -> list[Stage]:
    """From each feature's joint table with the class. They share their row totals, so one pass does all."""
    if not (tables := list(joints)):
        return []
    side_by_side = likelihood(np.hstack(tables)) * len(tables)
    ends = accumulate(table.shape[1] for table in tables)
    return [Stage(side_by_side[None, start:stop], losses) for start, stop in pairwise([0, *ends])]


def variances(stages: Sequence[Stage]) -> Floats:
    """How much the classes differ in the chances of each feature's values."""
    tables = [stage.likelihoods[-1] for stage in stages]
    owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    return np.bincount(owners, np.vstack(tables).var(axis=1)).astype(float) if tables else np.empty(0)
