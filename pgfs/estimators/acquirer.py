"""An acquirer on a learned model: a fitted rule stops it, and a committee decides."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes, Flags, Floats, Points
from pgfs.acquisition.batches import code_features, code_known, run_batch
from pgfs.acquisition.instances import match_keys
from pgfs.acquisition.loop import POSTERIOR, REASON, SPENT
from pgfs.acquisition.policies.registry import AnyPolicy
from pgfs.acquisition.results import StopReason
from pgfs.acquisition.session import Known, Session
from pgfs.acquisition.workspace import CONFIDENT
from pgfs.costs.costs import as_amount
from pgfs.costs.model import money_left
from pgfs.costs.shortlist import first_prices
from pgfs.estimators.base import TableAcquirer
from pgfs.estimators.belief import NEVER_STOP, LearnedModel
from pgfs.estimators.handover import KEPT, Handover, Hired, Person
from pgfs.estimators.model import NEGLIGIBLE, Learned
from pgfs.estimators.predictors.jury import Jury
from pgfs.estimators.purchases import bills
from pgfs.estimators.results import LearnedBatch, LearnedResult
from pgfs.estimators.stopping import Plan, Stopping
from pgfs.learning.relevance import Relevance
from pgfs.tables.coders import MISSING, as_values


class Stopped(NamedTuple):
    """Some cases as they stand."""

    points: Points
    """NaN where a value is neither known nor paid for."""
    posteriors: Floats
    n_seen: Codes
    spent: Floats
    confident: Flags
    by_policy: NDArray[np.intp]
    """The decisions of a policy that makes its own."""


class Verdicts(NamedTuple):
    states: NDArray[np.intp]
    deciders: NDArray[np.object_]
    deferrals: Flags
    charges: Floats


class LearnedAcquirer(TableAcquirer):
    """`limits` are those of `Acquirer`."""

    learned: Learned
    model: LearnedModel

    def __init__(
        self, learned: Learned, *, mean_budget: float | None, policy: AnyPolicy, **limits: Any
    ) -> None:
        model, first = learned.model, "greedy" if policy == "auto" else policy
        self.learned, self.takers = learned, model.takers
        super().__init__(
            model.network, model.target, model.costs, policy=first, negligible=NEGLIGIBLE, **limits
        )
        rules = self.objective
        if mean_budget is not None:
            mean_budget, self.error_cost = as_amount(mean_budget, "mean_budget"), limits["error_cost"]
            # The trials tell the bill only of choices like theirs.
            rules = rules._replace(weights=learned.views.max(axis=(1, 2), initial=0))
            if self.error_cost is None:  # a search must weigh errors as it did in the trials
                rules = rules.scaled(self.usual_error_cost / rules.worst.max())._replace(weighs_errors=True)
        self._handover = Handover(model.takers, learned.trials, rules.losses, model.prior)
        self._plan = Plan(NEVER_STOP, float(self.error_cost is not None), rules.budget)
        if rules.weighs_errors:
            stopping = Stopping(learned.trials, rules, model.prior, self._handover, self._plan.rate)
            self._plan = stopping.plan(mean_budget)
        # With money for one purchase alone, the most informative is often not the one that decides best.
        one_purchase = self._plan.cap < 2 * first_prices(model.costs, self.features).min()
        if policy == "auto" and (learned.searches or one_purchase):
            self._policy = "lookahead" if one_purchase else "auto"
        self._adopt(rules._replace(budget=self._plan.cap, fitted_stopping=True))
        self.mean_budget = mean_budget  # only now, or "auto" would search less than it did in the trials
        jury = Jury.of(model.committee, model.prior, learned.says, learned.leanings)
        self.model = LearnedModel(self.problem, model.committee.scales, jury, self._plan.table)
        members = np.array(["network", *model.committee.deciders])
        self._voices = np.array(["+".join(members[says > 0]) or "network" for says in learned.says], object)

    def start(self, known: Known = None, *, stake: float = 1.0) -> "LearnedSession":
        return LearnedSession(self, known, stake)

    def spends(self) -> Floats:
        """The mean bill of the training rows, for ever more features."""
        return bills(self.learned.trials.in_final.prices).mean(axis=0)

    def decide(self, cases: Stopped) -> Verdicts:
        """Who decides each case, and how. A confident one is never handed over."""
        states = self.terms.best_states(cases.posteriors)[:, 0]
        deciders = self._voices[cases.n_seen]
        if self.objective.policy_decides:
            states, deciders[:] = cases.by_policy, self.policy
        verdicts = Verdicts(states, deciders, np.zeros(len(states), bool), np.zeros(len(states)))
        if not self.takers:
            return verdicts
        savings = self._handover.savings(cases.posteriors, cases.n_seen)
        left = money_left(self.objective.budget, 0.0) - cases.spent
        chosen = np.where(cases.confident, KEPT, self._handover.choose(savings, self._plan.rate, left))
        for position, (name, taker) in enumerate(self.takers.items()):
            rows = np.flatnonzero(chosen == position)
            deciders[rows], verdicts.charges[rows] = name, taker.price
            verdicts.deferrals[rows] = isinstance(taker, Person)
            if isinstance(taker, Hired) and len(rows):
                states[rows] = taker.decide(cases.points[rows])
        return verdicts

    def _acquire_frame(self, frame: pd.DataFrame, known: pd.DataFrame, stakes: Floats) -> LearnedBatch:
        evidence = code_known(self.network, known)
        codes, (points, is_known) = code_features(self.problem, frame, evidence), self._points(frame, known)
        model = self.model.on(points)
        batch = run_batch(self, codes, evidence, frame.index, stakes=stakes, model=model)
        cases, endings = batch.cases, batch.cases.endings
        posteriors = endings[:, POSTERIOR:]
        points[(cases.turns == 0) & ~is_known] = np.nan
        ending = endings[:, SPENT], endings[:, REASON] == CONFIDENT, batch.states[:, 0]
        verdicts = self.decide(Stopped(points, posteriors, model.records.n_seen[:, 0], *ending))
        endings[:, SPENT] = np.minimum(endings[:, SPENT] + verdicts.charges, self.objective.budget)
        return LearnedBatch(
            self.terms, frame.index, cases, verdicts.states[:, None],
            columns=self.learned.columns, deciders=verdicts.deciders, deferrals=verdicts.deferrals,
        )  # fmt: skip

    def _points(self, frame: pd.DataFrame, known: pd.DataFrame) -> tuple[Points, Flags]:
        """Every cell as the deciders would see it, and which are known. Coding them has checked them."""
        coders, scales = self.problem.coders, self.learned.model.committee.scales
        values = np.full((len(coders), len(frame)), np.nan)
        is_known = np.zeros(values.shape, bool)
        columns = match_keys(self.problem, frame.columns.tolist()) if frame.shape[1] else {}
        for feature, name in columns.items():
            values[feature] = as_values(coders[feature], frame[name])
        for name, column in known.items():
            if (given := self.problem.features.find(name)) is not None:
                is_known[given] = rows = coders[given].code_column(column) != MISSING
                values[given, rows] = as_values(coders[given], column)[rows]
        return scales.apply(values.T), is_known.T

    def _relevance(self) -> Relevance | None:
        return self.learned.relevance


class LearnedSession(Session):
    _acquirer: LearnedAcquirer

    def result(self) -> LearnedResult:
        result, belief = super().result(), self._run.stack
        ending = [result.cost], [result.stop_reason is StopReason.CONFIDENT], result.states
        stopped = Stopped(
            belief.points, belief.posterior[None], belief.notes.n_seen[0], *map(np.array, ending)
        )
        state, decider, deferred, charge = (
            np.ravel(part).tolist()[0] for part in self._acquirer.decide(stopped)
        )
        parts: dict[str, Any] = vars(result) | {
            "cost": min(result.cost + charge, self._budget),
            "states": [state],
        }
        return LearnedResult(**parts, decided_by=decider, deferred=deferred, handover_price=charge)
