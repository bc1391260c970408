"""Running a model's policy on some rows with nothing to stop it, and asking its members along the way."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes, Floats, Points
from pgfs._utils.threads import in_shares
from pgfs.acquisition.base import BaseAcquirer, with_objective
from pgfs.acquisition.batches import run_batch
from pgfs.acquisition.loop import SPENT
from pgfs.acquisition.objective import is_one_number
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.target import make_target
from pgfs.estimators.belief import LearnedModel, StoppingRule
from pgfs.estimators.ensemble import PERCEPTRON, Stacking
from pgfs.estimators.model import NEGLIGIBLE, Model, Paths, Scoring, Spread, TargetScale, moments
from pgfs.estimators.predictors.perceptron import Perceptron
from pgfs.estimators.predictors.scales import MOST_KNOTS
from pgfs.inference.limits import MEMORY_LIMIT
from pgfs.tables.coders import EMPTY, Bins, BinsWithEmpty
from pgfs.tables.coding import CodedTable

_BLOCK_CELLS = 2**24
_CELLS_A_STEP = 2**12
"""About the work of asking the members once about one row."""


class Masks(NamedTuple):
    """Sets of columns: for each of some rows, the first `ends` of an order of all the columns."""

    rows: np.ndarray
    orders: Codes
    ends: Codes
    """By row and step, rising."""

    def of(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(part[rows] for part in self))

    def at(self, steps: Any) -> Self:
        return self._replace(ends=np.ascontiguousarray(self.ends[:, steps]))


class Purchases(NamedTuple):
    """By row and number of purchases. After its last one a row stands still, at no cost."""

    masks: Masks
    prices: Floats
    gains: Points


class Strategy(NamedTuple):
    scoring: Scoring
    name: Any = "greedy"
    cheap_purchases: int = 0
    cheap_price: float = 0.0


class Simulator:
    """One model, compiled once."""

    def __init__(self, model: Model, scale: TargetScale, error_cost: Any, n_jobs: int = 1) -> None:
        self.model, self.scale, self._error_cost, self._n_jobs = model, scale, error_cost, n_jobs
        target = make_target(
            model.network, model.target, None, together=is_one_number(error_cost), all_right=True
        )
        self._problem = Problem(model.network, target, model.costs, MEMORY_LIMIT, NEGLIGIBLE)
        self._acquirers: dict[int, BaseAcquirer] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in the predictors that have been added to the model."""
        self.belief = self._belief(self.model)

    def acquirer(self, policy: Any) -> BaseAcquirer:
        if id(policy) not in self._acquirers:
            limits = {"error_cost": self._error_cost, "budget": None, "mean_budget": None, "confidence": None}
            acquirer = BaseAcquirer(self._problem, policy, **limits)
            self._acquirers[id(policy)] = with_objective(
                acquirer, acquirer.objective._replace(fitted_stopping=True)
            )
        return self._acquirers[id(policy)]

    def purchases(self, table: CodedTable, rows: np.ndarray, policy: Strategy, steps: int) -> Purchases:
        """Each row's first `steps` purchases. What is chosen does not depend on the stacking weights."""
        worth = np.append(np.full(steps, np.inf), -np.inf)[:, None, None]
        rule = StoppingRule(
            worth=worth, cheap_purchases=policy.cheap_purchases, cheap_price=float(policy.cheap_price)
        )
        belief = self.belief.with_parts(self.belief.fitted.stacking, policy.scoring, rule)
        acquirer = self.acquirer(policy.name)

        def run(part: slice) -> tuple[np.ndarray, ...]:
            cases = belief.new_rows(table.values[rows[part]], steps + 1, by_purchase=True)
            batch = run_batch(acquirer, table.codes[rows[part]], decide=False, model=belief.on(cases))
            return batch.cases.turns, batch.cases.endings[:, SPENT, None], cases.notes

        turns, total, notes = self._by_rows(run, len(rows), steps)
        orders = np.argsort(np.where(turns > 0, turns, turns.shape[1] + 1), axis=1, kind="stable").astype(
            np.int32
        )
        is_reached = (np.arange(steps + 1) == 0) | (notes["spent"] > 0)
        is_reached &= notes["spent"] < total
        ends = np.where(is_reached, notes["asked"], turns.max(axis=1, keepdims=True)).astype(np.int32)
        prices = np.diff(np.where(is_reached, notes["spent"], total), append=total)
        return Purchases(Masks(rows, orders, ends), prices, (notes["gain"] * is_reached).astype(np.float32))

    def evidence(self, table: CodedTable, masks: Masks, slots: Iterable[int]) -> tuple[Points, Floats]:
        """By row and step: the members' evidence, and the coverage."""
        values, wanted = np.ascontiguousarray(table.values), [*slots]

        def ask(part: slice) -> tuple[Points, Floats]:
            return self.belief.evidence(values, table.codes, *masks.of(part), wanted)

        evidence, coverage = self._by_rows(ask, *masks.ends.shape)
        return evidence, coverage

    def member_evidence(self, table: CodedTable, masks: Masks, slot: int) -> Points:
        """By row and step, one member's. A call holds every slot's, so many classes go in blocks of rows."""
        size = max(_BLOCK_CELLS // (masks.ends.shape[1] * self.belief.ensemble.evidence.size), 1)
        own = np.empty((*masks.ends.shape, self.belief.ensemble.evidence.shape[1]), np.float32)
        for start in range(0, len(own), size):
            block = slice(start, start + size)
            own[block] = self.evidence(table, masks.of(block), [slot])[0][:, :, slot]
        return own

    def margins(self, table: CodedTable, masks: Masks, stacking: Stacking) -> tuple[Floats, Floats]:
        """By row and step: the stacked evidence, and the coverage."""
        evidence, coverage = self.evidence(table, masks, np.flatnonzero(stacking.used).tolist())
        return stacked(stacking, evidence, coverage), coverage

    def posteriors(
        self, table: CodedTable, masks: Masks, margins: Floats, coverage: Floats, spread: Spread
    ) -> Points:
        """As `Paths` holds them."""
        if not len(self.scale.centres):
            return class_posteriors(margins, self.model.prior)
        logs = np.interp(coverage, spread.knots, spread.log_variances)
        if len(spread.log_variance.weights):
            logs += self.outputs(spread.log_variance, table, masks)
        variances = np.exp(logs.clip(max=2.0))
        means, variances = moments(self.scale, margins[..., 0], variances)
        return np.stack([(means - self.scale.centre) / self.scale.spread, variances], axis=-1).astype(
            np.float32
        )

    def outputs(self, perceptron: Perceptron, table: CodedTable, masks: Masks) -> Points:
        """By row and step, those of a perceptron with one output."""
        alone = self._belief(self.model._replace(predictors={"perceptron": perceptron}))
        evidence = alone.evidence(np.ascontiguousarray(table.values), table.codes, *masks, [PERCEPTRON])[0]
        return evidence[..., PERCEPTRON, 0]

    def paths(self, table: CodedTable, purchases: Purchases, stacking: Stacking, spread: Spread) -> Paths:
        masks = purchases.masks
        posteriors = self.posteriors(table, masks, *self.margins(table, masks, stacking), spread)
        return Paths(table.classes[masks.rows], purchases.prices, purchases.gains, posteriors)

    def _by_rows(
        self, work: Callable[[slice], Sequence[np.ndarray]], n_rows: int, steps: int
    ) -> Sequence[np.ndarray]:
        """The arrays of `work` on all the rows. A user's estimator might round differently on a share."""
        if self._n_jobs < 2 or self.belief.externals:
            return work(slice(None))
        cells = n_rows * steps * _CELLS_A_STEP
        shares = in_shares(lambda *ends: work(slice(*ends)), n_rows, cells, self._n_jobs)
        return [np.concatenate(parts) for parts in zip(*shares, strict=True)]

    def _belief(self, model: Model) -> LearnedModel:
        n_slots = max(*model.slots.values(), PERCEPTRON) + 1
        stacking = Stacking.network_alone(n_slots, 1 if len(self.scale.centres) else len(model.prior))
        return LearnedModel(self._problem, model, stacking, Scoring(), self.scale, Spread.none())


def stacked(stacking: Stacking, evidence: Points, coverage: Floats) -> Floats:
    """`Stacking.margins` by row and step. With nothing seen there is only the prior."""
    flat = stacking.margins(evidence.reshape(-1, *evidence.shape[2:]), coverage.ravel())
    return flat.reshape(*coverage.shape, -1) * (coverage > 0)[..., None]


def class_posteriors(margins: Floats, prior: Floats) -> Points:
    odds = np.exp(margins - margins.max(axis=-1, keepdims=True), dtype=np.float32) * prior.astype(np.float32)
    return odds / odds.sum(axis=-1, keepdims=True)


def joined(paths: Sequence[Paths]) -> Paths:
    return Paths._make(map(np.concatenate, zip(*paths, strict=True)))


def sample_table(model: Model, count: int) -> CodedTable:
    """Rows drawn from a model's network. Within its bin, a number follows the training rows' quantiles."""
    network = model.network
    scales = model.scales
    names = model.costs.features
    rng = np.random.default_rng(0)
    frame = network.sample(count, random_state=0)
    coders = [network.coder(name) for name in names]
    codes = np.column_stack(
        [
            pd.Index(coder.states).get_indexer(pd.Index(frame[name]))
            for name, coder in zip(names, coders, strict=True)
        ]
    )
    values = codes.astype(np.float64, "F")
    for at, coder in enumerate(coders):
        if isinstance(coder, Bins):
            knots = scales.values[scales.bounds[at] : scales.bounds[at + 1]]
            places = np.arange(len(knots := knots[knots > EMPTY]), dtype=np.float64)
            bounds = np.interp([-np.inf, *coder.cuts, np.inf], knots, places)
            low, high = bounds[codes[:, at]], bounds[codes[:, at] + 1]
            drawn = low + (high - low) * rng.random(count)
            # With few knots, they are all the values that there are.
            values[:, at] = np.interp(drawn.round() if len(knots) < MOST_KNOTS / 2 else drawn, places, knots)
            if isinstance(coder, BinsWithEmpty) and coder.is_evidence:
                values[codes[:, at] == 0, at] = EMPTY
    target: Any = network.coder(model.target)
    classes = pd.Index(target.states).get_indexer(pd.Index(frame[model.target])).astype(np.int32)
    return CodedTable(names, tuple(coders), codes.astype(np.int32), target, classes, values)
