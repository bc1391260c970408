"""One operating point of what was learned from a table."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes, Flags, Floats
from pgfs._utils.names import Names
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.batches import code_features, code_known, run_batch
from pgfs.acquisition.instances import match_keys
from pgfs.acquisition.loop import POSTERIOR, REASON, SPENT
from pgfs.acquisition.objective import Objective
from pgfs.acquisition.policies.registry import AnyPolicy
from pgfs.acquisition.published.sfcs import BUILT_IN, Selection
from pgfs.acquisition.results import Answer, Batch, Outcome, StopReason
from pgfs.acquisition.session import Known, Session
from pgfs.acquisition.workspace import CONFIDENT
from pgfs.costs.costs import as_amount
from pgfs.costs.model import money_left
from pgfs.costs.shortlist import first_prices
from pgfs.errors import Hint, InputError, OutOfRangeWarning
from pgfs.estimators.belief import ERRORS, LOG_LOSS, SQUARED_ERROR, LearnedModel, Rows, StoppingRule
from pgfs.estimators.deferral import KEPT, Deferral, ExpertClassifier, Experts, Person
from pgfs.estimators.ensemble import NETWORK
from pgfs.estimators.model import NEGLIGIBLE, Learned, NetworkModel
from pgfs.estimators.recall import loss_for_recall
from pgfs.estimators.results import LearnedBatch, LearnedResult, RegressionBatch, RegressionResult
from pgfs.estimators.stopping import Loss, Stopping, StoppingPlan, plan
from pgfs.graphs import Network
from pgfs.learning.relevance import Relevance
from pgfs.tables.coders import EMPTY, MISSING, UNAVAILABLE, KeepsEmpty, as_value, as_values, is_missing


class TableAcquirer(Acquirer):
    """What the acquirers of all fitted models share."""

    learned: Learned | NetworkModel
    experts: Experts

    @property
    def usual_error_cost(self) -> float:
        return self.learned.usual_error_cost or super().usual_error_cost

    @property
    def stated_losses(self) -> Floats:
        """By truth and decision, at the stated error cost or else the usual one."""
        table = self._stated_objective().losses
        return table if self.error_cost is not None else table * self.usual_error_cost / table.max()

    def curve(self) -> tuple[Floats, Floats]:
        """Rising mean bills, and about the loss at each."""
        raise NotImplementedError


class NetworkAcquirer(TableAcquirer):
    """On a `NetworkModel`. Its results have the fields of any fitted model's."""

    learned: NetworkModel

    def __init__(self, learned: NetworkModel, policy: Any, **settings: Any) -> None:
        self.learned, self.experts = learned, {}
        if settings.pop("min_recall") is not None or settings.pop("objective") != "errors":
            raise InputError(
                "A published method, or a network of several targets, weighs only errors.",
                Hint("Leave out {min_recall} and {objective}."),
            )
        policy = learned.method or ("greedy" if policy == "auto" else policy)
        super().__init__(learned.network, learned.target, learned.costs, policy=policy, **settings)

    def start(self, known: Known = None, *, stake: float = 1.0) -> "NetworkSession":
        return NetworkSession(self, known, stake)

    def curve(self) -> tuple[Floats, Floats]:
        """The cheapest features first, each supposed to help less than the last."""
        bills = np.sort(first_prices(self.costs, self.features)).cumsum()
        return np.append(0, bills), -np.log1p(np.arange(len(bills) + 1))

    def decider(self, codes: Codes, posterior: Floats) -> str:
        return self.planner.decider(codes, posterior) if isinstance(self.planner, Selection) else BUILT_IN

    def _acquire_frame(self, frame: pd.DataFrame, known: pd.DataFrame, stakes: Floats) -> LearnedBatch:
        batch = super()._acquire_frame(frame, known, stakes)
        deciders = np.full(len(batch), BUILT_IN, object)
        if isinstance(self.planner, Selection):
            codes = np.where(batch.cases.turns > 0, batch.cases.codes, MISSING)
            for name, given in code_known(self.network, known).items():
                if (feature := self.problem.features.exact.get(name)) is not None:
                    codes[:, feature] = np.maximum(codes[:, feature], given)
            deciders[:] = [*map(self.decider, codes, batch.cases.endings[:, POSTERIOR:])]
        deferrals = np.zeros(len(batch), bool)
        return LearnedBatch(
            **vars(batch), columns=self.learned.columns, deciders=deciders, deferrals=deferrals
        )

    def _population(self) -> Network:
        tables = self.learned.population
        return self.network if tables is None else self.network.with_tables(tables.to_tables())


class NetworkSession(Session):
    _acquirer: NetworkAcquirer

    def result(self) -> LearnedResult:
        result = super().result()
        return LearnedResult(
            **vars(result), decided_by=self._acquirer.decider(self._run.codes, self._run.posterior)
        )


class _Stopped(NamedTuple):
    """Some cases as they stand."""

    values: Floats
    seen: Flags
    posteriors: Floats
    coverage: Floats
    spent: Floats
    stakes: Floats
    confident: Flags
    states: NDArray[np.intp]


class _Decided(NamedTuple):
    states: NDArray[np.intp]
    deciders: NDArray[np.object_]
    deferrals: Flags
    charges: Floats


class LearnedAcquirer(TableAcquirer):
    """A fitted rule stops it, and the ensemble decides. `limits` are those of `Acquirer`."""

    learned: Learned
    model: LearnedModel

    def __init__(
        self,
        learned: Learned,
        *,
        mean_budget: float | None,
        policy: AnyPolicy,
        objective: str = "errors",
        min_recall: Any = None,
        precision: float | None = None,
        **limits: Any,
    ) -> None:
        model = learned.model
        self.learned = learned
        self.experts = model.experts
        self._is_number = bool(len(learned.scale.centres))
        self._aims: list[Any] = [objective, min_recall, precision]
        first = "greedy" if policy == "auto" else policy
        super().__init__(
            model.network, model.target, model.costs, policy=first, negligible=NEGLIGIBLE, **limits
        )
        if mean_budget is not None or precision is not None:
            self.error_cost = limits["error_cost"]  # and not the default
        if min_recall is not None and self.error_cost is None and mean_budget is None:
            self.error_cost = self.usual_error_cost
        mean_budget = None if mean_budget is None else as_amount(mean_budget, "mean_budget")
        rate = float(self.error_cost is not None)

        stated = self._stated_objective() if mean_budget is None else self._objective_of_trajectories()
        loss = self._stated_loss(stated, objective, precision)
        if min_recall is not None and (recalls := self._recalls(min_recall)):
            least = 1e-3 if limits["error_cost"] is None else 1.0
            loss = loss_for_recall(learned, loss, rate, mean_budget, recalls, least)
            stated = _with_losses(stated, loss.table)
        self._loss = loss

        made = StoppingPlan(StoppingRule(), stated.budget)
        if stated.weighs_errors:
            made = plan(learned, loss, rate, mean_budget)
        if made.stopping:
            self._deferral, self._rate = made.stopping.deferral, made.rule.rate
        else:
            self._deferral = Deferral(self.experts, learned.trajectories[0], loss.table, model.prior)
            self._rate = rate
        if policy == "auto":
            self._policy = self._best_policy(made)
        self._adopt(stated._replace(budget=made.cap, fitted_stopping=True))
        # Only now, or "auto" would search less than it did in the trajectories.
        self.mean_budget = mean_budget
        self.model = LearnedModel(
            self.problem, model, learned.stacking, learned.scoring, learned.scale, learned.spread
        )
        self.model.rule = made.rule._replace(
            loss=loss.kind, steps_by_feature=learned.steps_by_feature, least_variance=loss.least_variance
        )

    def _objective_of_trajectories(self) -> Objective:
        """They tell the bill only of choices like theirs, so a search must weigh errors as it did in them."""
        stated = self._stated_objective()._replace(weights=self.learned.target_weights)
        if self.error_cost is not None:
            return stated
        return stated.scaled(self.usual_error_cost / stated.worst.max())._replace(weighs_errors=True)

    def _stated_loss(self, stated: Objective, objective: str, precision: float | None) -> Loss:
        learned, spread = self.learned, self.learned.scale.spread
        kind = SQUARED_ERROR if self._is_number else LOG_LOSS if objective == "log_loss" else ERRORS
        unit = float(stated.worst @ learned.model.prior)
        if self._is_number and self.error_cost is not None:
            unit = as_amount(self.error_cost, "error_cost") * spread**2
        least_variance = -1.0 if precision is None else (as_amount(precision, "precision") / spread) ** 2
        limits = stated.budget, stated.confidence, float(least_variance)
        return Loss(kind, stated.losses, unit, *limits, learned.is_repriced)

    def _best_policy(self, made: StoppingPlan) -> str:
        """What "auto" comes to at this operating point."""
        if made.rule.cheap_purchases:
            return "greedy"
        # With money for one purchase alone, the most informative is often not the one that decides best.
        cheapest = first_prices(self.learned.model.costs, self.features).min()
        is_one_purchase = made.cap < 2 * cheapest and self._loss.kind == ERRORS
        if is_one_purchase and (self.learned.searches or not self.learned.scoring.value_weight):
            return "lookahead"
        return "auto" if self.learned.searches else "greedy"

    def start(self, known: Known = None, *, stake: float = 1.0) -> "LearnedSession":
        return LearnedSession(self, known, stake)

    @property
    def losses(self) -> pd.DataFrame | None:
        """The error costs in force, by truth and decision. A promised recall changes its class's."""
        if not self._aims[1]:
            return super().losses
        target = self.problem.target
        return pd.DataFrame(self._loss.table, target.index, list(target.choices))

    def curve(self) -> tuple[Floats, Floats]:
        loss, learned = self._loss, self.learned
        if loss.kind == ERRORS:
            loss = loss._replace(table=self.stated_losses)
        rate = float(self._limits["error_cost"] is not None)
        return Stopping(learned.trajectories[0], loss, learned.model.prior, self.experts, rate).curve()

    @property
    def _identity(self) -> Any:
        identity = self.learned if self.learned.identity is None else self.learned.identity
        objective, recalls, precision = self._aims
        aims = [objective, None if recalls is None else dict(recalls), precision]
        return identity if aims == ["errors", None, None] else [identity, aims]

    def _stated_objective(self) -> Objective:
        """For a number, the network's classes are ranges, and their squared distances are the losses."""
        objective = super()._stated_objective()
        if not self._is_number:
            return objective
        centres = self.learned.scale.invert(self.learned.scale.centres) / self.learned.scale.spread
        unit = objective.worst.max() * (1.0 if self.error_cost is None else self.learned.scale.spread**2)
        return _with_losses(objective, unit * np.subtract.outer(centres, centres) ** 2)

    def _recalls(self, min_recall: Any) -> dict[int, float]:
        if (
            self.problem.target.is_list
            or not isinstance(min_recall, Mapping | pd.Series)
            or not len(min_recall)
        ):
            raise InputError(
                f"min_recall must map some classes of a single target to recalls, not {min_recall!r}."
            )
        if self.learned.is_repriced:
            raise InputError(
                "A recall can be promised only at the prices of the fit. Fit again with the new ones."
            )
        classes, recalls = Names(self.problem.target.coders[0].states, "class"), {}
        for label, recall in min_recall.items():
            if as_amount(recall, f"The recall of {label!r}") >= 1:
                raise InputError(
                    f"The recall of {label!r} must be below 1, which no sample can promise, not {recall!r}."
                )
            recalls[classes.index(label)] = float(recall)
        return {label: recall for label, recall in recalls.items() if recall}

    @cached_property
    def _members(self) -> NDArray[np.object_]:
        """The names of those with a weight: with nothing seen, then at each knot and between the knots."""
        has_weight = self.learned.stacking.weights > 0
        slots = self.learned.model.slots
        rows = np.repeat(has_weight, 2, axis=0)
        rows[1:-1:2] |= has_weight[1:]
        names = ["+".join(name for name, slot in slots.items() if row[slot]) or "network" for row in rows]
        return np.array(["network", *names], object)

    @property
    def _needs_network(self) -> bool:
        """Whether a batch does. A session keeps it up to date for `ranking`."""
        return (
            self.learned.stacking.used[NETWORK]
            or (self.learned.scoring.value_weight < 1 and not self.learned.scoring.by_ridge)
            or self.policy != "greedy"
        )

    @cached_property
    def _usual(self) -> Floats:
        """By feature, the bounds outside which a number is far from the training values.

        They lie the range's width beyond its ends, or for a positive range at a fifth of its start. A long
        upper tail is given more room, since new cases often pass its end.
        """
        scales = self.learned.model.scales
        low, high = np.array([self.learned.ranges.get(name, (-np.inf, np.inf)) for name in self.features]).T
        middle = scales.values[(scales.bounds[:-1] + scales.bounds[1:]) // 2]
        with np.errstate(over="ignore", invalid="ignore"):
            width = np.where(high > low, high - low, np.inf)
            is_skewed = high - middle > 4 * (middle - low)
            least = np.where(low > 0, np.maximum(low - width, low / 5 * ~is_skewed), low - width)
            return np.column_stack([least, high + width * np.where(is_skewed, 4, 1)])

    def _warn_of_far(self, found: list[tuple[int, float, str]]) -> None:
        """Each is a feature, its value and where it stands."""
        ranges, names = self.learned.ranges, self.features
        cells = "; ".join(
            "{:g} under {!r}{} (training had {:g} to {:g})".format(
                value, names[at], where, *ranges[names[at]]
            )
            for at, value, where in found
        )
        message = (
            "Some numbers are far outside what the model learned from. Check their units, and whether they"
        )
        warnings.warn(OutOfRangeWarning(f"{message} stand for a gap: {cells}."), stacklevel=5)

    def _spare_offsets(self, known: Mapping[str, Floats], count: int) -> Floats:
        """What the known values of columns that were screened out add to each case's margins."""
        spare = self.learned.spare
        assert spare is not None
        values = np.full((count, len(spare.coders)), np.nan)
        values[:, pd.Index(spare.coders).get_indexer(pd.Index(known))] = np.column_stack([*known.values()])
        return (spare.scales.interpolation(values) @ spare.terms).astype(np.float64)

    def _decide(self, cases: _Stopped) -> _Decided:
        """Who decides each case, and how. A confident one is never deferred."""
        knots, coverage = self.learned.stacking.knots, cases.coverage
        knot = (knots.searchsorted(coverage + 1e-9, "right") - 1).clip(0)
        deciders = self._members[(1 + 2 * knot + (coverage > knots[knot] + 1e-9)) * (coverage > 0)]
        if self.objective.policy_decides:
            deciders[:] = self.policy
        decided = _Decided(cases.states, deciders, np.zeros(len(deciders), bool), np.zeros(len(deciders)))
        if not self.experts:
            return decided
        model = self.learned.model
        priced = first_prices(self.costs, self.features) > 0
        purchases = (cases.seen @ (model.groups[:, None] == np.unique(model.groups[priced]))).sum(axis=1)
        savings = self._deferral.savings(cases.posteriors, purchases) * cases.stakes[:, None]
        left = money_left(self.objective.budget, 0.0) - cases.spent
        chosen = np.where(cases.confident, KEPT, self._deferral.choose(savings, self._rate, left))
        for position, (name, expert) in enumerate(self.experts.items()):
            rows = np.flatnonzero(chosen == position)
            deciders[rows] = name
            decided.charges[rows] = expert.price
            decided.deferrals[rows] = isinstance(expert, Person)
            if isinstance(expert, ExpertClassifier) and len(rows):
                decided.states[rows] = expert.decide(
                    model.scales.apply(np.where(cases.seen, cases.values, np.nan)[rows])
                )
        return decided

    def _acquire_frame(self, frame: pd.DataFrame, known: pd.DataFrame, stakes: Floats) -> LearnedBatch:
        learned, evidence = self.learned, code_known(self.network, known)
        codes = code_features(self.problem, frame, evidence)
        (values, is_known, spare) = self._values(frame, known)
        # What the network does not take in must not keep cases apart.
        outside = np.flatnonzero(~learned.model.in_network | (not self._needs_network))
        np.minimum(
            codes, np.where(np.isin(np.arange(codes.shape[1]), outside), 0, np.int32(2**31 - 1)), out=codes
        )
        for name in evidence.keys() & {self.features[at] for at in outside}:
            evidence[name] = np.minimum(evidence[name], 0)
        evidence = {
            name: own
            for name, own in evidence.items()
            if name in self.problem.features.exact or len(self.network.states(name)) > 1
        }
        rows = self.model.new_rows(values)
        if spare:
            rows = rows._replace(offsets=self._spare_offsets(spare, len(frame)))
        batch = self._run(codes, evidence, frame.index, stakes, rows, is_known)

        endings = batch.cases.endings
        seen = (batch.cases.turns > 0) | is_known
        notes = rows.notes[:, 0]
        far = seen & ((values < self._usual[:, 0]) | (values > self._usual[:, 1]))
        if len(features := np.flatnonzero(far.any(axis=0))):
            far &= (values > EMPTY) | [not isinstance(coder, KeepsEmpty) for coder in self.problem.coders]
            firsts = [(at, int(far[:, at].argmax())) for at in features.tolist() if far[:, at].any()]
            if firsts:
                self._warn_of_far(
                    [(at, values[row, at], f" in row {frame.index[row]}") for at, row in firsts]
                )
        ending = (
            endings[:, POSTERIOR:],
            notes["coverage"],
            endings[:, SPENT],
            stakes,
            endings[:, REASON] == CONFIDENT,
        )
        decided = self._decide(_Stopped(values, seen, *ending, batch.states[:, 0]))
        endings[:, SPENT] = np.minimum(endings[:, SPENT] + decided.charges, self.objective.budget)
        parts: dict[str, Any] = vars(batch) | {
            "columns": learned.columns,
            "deciders": decided.deciders,
            "deferrals": decided.deferrals,
        }
        if self._is_number:
            return RegressionBatch(**parts, estimates=notes, scale=learned.scale, errors=learned.spread)
        return LearnedBatch(**parts)

    def _run(
        self,
        codes: Codes,
        known: dict[str, Codes],
        index: pd.Index,
        stakes: Floats,
        rows: Rows,
        is_known: Flags,
    ) -> Batch:
        """A user's estimator is slow for one row, so the cases that need it wait, and are run again."""
        batch = run_batch(
            self, codes, known, index, stakes=stakes, model=self.model.on(rows, self._needs_network)
        )
        cases, own = np.arange(len(codes)), rows
        while own.waiting.any():
            own, cases = own.subset(own.waiting), cases[own.waiting]
            values = np.where((batch.cases.turns[cases] > 0) | is_known[cases], own.values, np.nan)
            own = own._replace(
                served=np.column_stack([own.served, (~np.isnan(values)).sum(axis=1, dtype=np.int32)]),
                external=np.concatenate([own.external, self.model.external_margins(values)[:, None]], axis=1),
                waiting=np.zeros(len(cases), bool),
            )
            given = {name: column[cases] for name, column in known.items()}
            part = run_batch(
                self,
                codes[cases],
                given,
                index[cases],
                stakes=stakes[cases],
                model=self.model.on(own, self._needs_network),
            )
            batch.cases.turns[cases], batch.cases.endings[cases] = part.cases.turns, part.cases.endings
            batch.states[cases], rows.notes[cases] = part.states, own.notes
        return batch

    def _values(self, frame: pd.DataFrame, known: pd.DataFrame) -> tuple[Floats, Flags, dict[str, Floats]]:
        """Every feature's cells, which of them are known, and the known spare columns."""
        coders, spare = self.problem.coders, {}
        values = np.full((len(coders), len(frame)), np.nan)
        is_known = np.zeros(values.shape[::-1], bool)
        columns = match_keys(self.problem, frame.columns.tolist()) if frame.shape[1] else {}
        for feature, name in columns.items():
            values[feature] = as_values(coders[feature], frame[name])
        for key, column in known.items():
            name = self.network.variable(key)
            if (given := self.problem.features.exact.get(name)) is not None:
                is_known[:, given] = rows = coders[given].code_column(column) != MISSING
                values[given, rows] = as_values(coders[given], column)[rows]
            elif self.learned.spare and name in self.learned.spare.coders:
                spare[name] = as_values(self.learned.spare.coders[name], column)
        return np.ascontiguousarray(values.T), is_known, spare

    def _relevance(self) -> Relevance | None:
        return self.learned.relevance


def _with_losses(objective: Objective, table: Floats) -> Objective:
    own = Objective.of([table])
    return objective._replace(worst=own.worst, rewards=own.rewards, runs=own.runs)


class LearnedSession(Session):
    _acquirer: LearnedAcquirer

    def __init__(self, acquirer: LearnedAcquirer, known: Known = None, stake: float = 1.0) -> None:
        super().__init__(acquirer, known, stake)
        # The network knows nothing of a column that was screened out, so it took an empty one for unknown.
        spare = acquirer.learned.spare.coders if acquirer.learned.spare else {}
        for key, value in () if known is None else known.items():
            name = acquirer.network.variable(key)
            if (
                isinstance(spare.get(name), KeepsEmpty)
                and name not in self._known
                and value is not UNAVAILABLE
            ):
                self._known[name] = None
                self._replay([])
        for name in self._known:
            if (feature := self._problem.features.exact.get(name)) is not None:
                self._check_range(feature)

    def result(self) -> LearnedResult:
        result = super().result()
        acquirer = self._acquirer
        rows = self._run.stack.rows
        notes = rows.notes[0, : len(self._answers) + 1]
        posterior = result.trace[-1:, POSTERIOR:]
        states = np.array(result.states or acquirer.terms.best_states(posterior)[0])
        stopped = _Stopped(
            values=rows.values,
            seen=~np.isnan(rows.values),
            posteriors=posterior,
            coverage=notes["coverage"][-1:],
            spent=np.array([result.cost]),
            stakes=np.array([self._stake]),
            confident=np.array([result.stop_reason is StopReason.CONFIDENT]),
            states=states,
        )
        state, decider, deferred, charge = (part.item(0) for part in acquirer._decide(stopped))
        parts: dict[str, Any] = vars(result) | {
            "cost": min(result.cost + charge, self._budget),
            "states": [state],
            "decided_by": decider,
        }
        if acquirer._is_number:
            return RegressionResult(
                **parts, estimates=notes.copy(), scale=acquirer.learned.scale, errors=acquirer.learned.spread
            )
        return LearnedResult(**parts, deferred=bool(deferred), handover_price=charge)

    def describe(self) -> str:
        return self.result()._beliefs()[-1] if self._acquirer._is_number else super().describe()

    def _replay(self, answers: list[Answer]) -> None:
        super()._replay([])
        spare = self._acquirer.learned.spare
        if spare and (names := self._known.keys() & spare.coders.keys()):
            values = {name: np.array([as_value(spare.coders[name], self._known[name])]) for name in names}
            self._run.stack.rows.offsets[:] = self._acquirer._spare_offsets(values, 1)
        self._retake(answers)

    def _answer(self, feature: int, value: Any, looked_up: bool, offer: int | None = None) -> None:
        super()._answer(feature, value, looked_up, offer)
        answer = self._answers[-1]
        if answer.outcome is Outcome.UNAVAILABLE:
            return
        if isinstance(self._problem.coders[feature], KeepsEmpty) and is_missing(answer.feature, value):
            self._answers[-1] = answer._replace(value=None, outcome=Outcome.EMPTY)
        elif self._check_range(feature):
            self._answers[-1] = answer._replace(outcome=Outcome.FAR)

    def _check_range(self, feature: int) -> bool:
        """Whether a value is far from the training values. If so, it warns."""
        value = self._run.stack.rows.values.item(0, feature)
        usual = self._acquirer._usual
        is_empty = value == EMPTY and isinstance(self._problem.coders[feature], KeepsEmpty)
        is_far = not is_empty and (value < usual.item(feature, 0) or value > usual.item(feature, 1))
        if is_far:
            self._acquirer._warn_of_far([(feature, value, "")])
        return is_far
