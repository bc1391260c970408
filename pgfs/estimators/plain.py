"""A model of a table that is a network and nothing more: a published method's, or one of many targets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes, Floats
from pgfs.acquisition.batches import code_known
from pgfs.acquisition.loop import POSTERIOR
from pgfs.acquisition.published.method import Method
from pgfs.acquisition.published.sfcs import BUILT_IN, Selection, Sfcs
from pgfs.acquisition.session import Known, Session
from pgfs.costs.costs import Costs
from pgfs.costs.shortlist import first_prices
from pgfs.errors import Hint, InputError
from pgfs.estimators.base import TableAcquirer
from pgfs.estimators.handover import Hired, Takers
from pgfs.estimators.model import Plain
from pgfs.estimators.results import LearnedBatch, LearnedResult
from pgfs.graphs import Network
from pgfs.learning.coded_frame import CodedFrame
from pgfs.learning.edits import accepting, with_tables
from pgfs.tables.coders import MISSING

_MIMICKED_COLUMNS = 60


def with_classifiers(method: Method, takers: Takers) -> Method:
    """A published method with the model's `classifiers`, which only SFCS can use."""
    if not takers:
        return method
    free = {
        name: taker.estimator
        for name, taker in takers.items()
        if isinstance(taker, Hired) and not taker.price
    }
    if not isinstance(method, Sfcs) or len(free) < len(takers):
        raise InputError(
            f"policy={method.name!r} cannot use these classifiers: of such methods only 'sfcs' hands "
            "cases over, and to no person or priced classifier.",
            Hint("Use {policy}.", policy="auto"),
        )
    return replace(method, classifiers={**(method.classifiers or {}), **free})


def learn_method(
    method: Method, table: CodedFrame, costs: Costs, columns: Sequence[str], prior: Floats | None
) -> Plain:
    """A published method's own model. `prior` replaces the shares of a single target's classes."""
    network, trained = method.learn(table, costs)
    strongest = np.argsort(-table.strengths().max(axis=0), kind="stable")[:_MIMICKED_COLUMNS]
    mimic, first = table.keep(strongest).network("tree-augmented"), table.targets[0]
    if prior is not None:
        root = {first: (network.states(first), (), prior)}
        network, mimic = with_tables(network, root), with_tables(mimic, root)
    target = table.targets if table.n_targets > 1 else first
    return Plain(accepting(network, columns), target, costs, tuple(columns), trained, mimic)


class PlainAcquirer(TableAcquirer):
    """Its results have the fields of any learned model's."""

    learned: Plain

    def __init__(self, learned: Plain, policy: Any, **settings: Any) -> None:
        self.learned, self.takers = learned, {}
        policy = learned.method or ("greedy" if policy == "auto" else policy)
        super().__init__(learned.network, learned.target, learned.costs, policy=policy, **settings)

    def start(self, known: Known = None, *, stake: float = 1.0) -> "PlainSession":
        return PlainSession(self, known, stake)

    def _acquire_frame(self, frame: pd.DataFrame, known: pd.DataFrame, stakes: Floats) -> LearnedBatch:
        batch = super()._acquire_frame(frame, known, stakes)
        deciders = np.full(len(batch), BUILT_IN, object)
        if isinstance(self.planner, Selection):
            codes = np.where(batch.cases.turns > 0, batch.cases.codes, MISSING)
            for name, given in code_known(self.network, known).items():
                if (feature := self.problem.features.exact.get(name)) is not None:
                    codes[:, feature] = np.maximum(codes[:, feature], given)
            deciders[:] = [*map(self.decider, codes, batch.cases.endings[:, POSTERIOR:])]
        parts = batch.terms, batch.index, batch.cases, batch.states
        return LearnedBatch(
            *parts, columns=self.learned.columns, deciders=deciders, deferrals=np.zeros(len(batch), bool)
        )

    def spends(self) -> Floats:
        """The bills for ever more features, the cheapest first."""
        return np.sort(first_prices(self.costs, self.features)).cumsum()

    def decider(self, codes: Codes, posterior: Floats) -> str:
        return self.planner.decider(codes, posterior) if isinstance(self.planner, Selection) else BUILT_IN

    def _population(self) -> Network:
        mimic = self.learned.mimic
        return self.network if mimic is None else with_tables(self.network, mimic.to_tables())


class PlainSession(Session):
    _acquirer: PlainAcquirer

    def result(self) -> LearnedResult:
        result = super().result()
        decider = self._acquirer.decider(self._run.codes, self._run.posterior)
        return LearnedResult(**vars(result), decided_by=decider, deferred=False, handover_price=0.0)
