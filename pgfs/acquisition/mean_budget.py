"""Meeting a mean budget, by finding the factor on the error costs at which the policy spends that much.

Spending rises in steps with that factor, and one step may leap over the budget, as when a dear test becomes
worth buying first for everyone. A higher factor with a cap on each bill may then do more with the money.
"""

import math
from typing import NamedTuple

import numpy as np

from pgfs._utils.arrays import Codes, Floats, Rows
from pgfs._utils.options import Seed
from pgfs.acquisition.base import BaseAcquirer, with_objective
from pgfs.acquisition.batches import run_batch
from pgfs.acquisition.loop import POSTERIOR, SPENT
from pgfs.acquisition.objective import Objective
from pgfs.costs.model import money_left
from pgfs.costs.shortlist import first_prices
from pgfs.errors import InputError
from pgfs.graphs import Network

_SAMPLING_WORK = 3e9
_ROUNDS = (100, 1000, 10_000)
"""The cases in each round. A round finds where the next should look."""
_MOST_ENDINGS = 300
"""A round with more distinct endings is the last, since each costs a search before the policy stops."""
_FIRST_STRIDE, _LATER_STRIDE = 8.0, 1.1
_PRECISION = 1.002
_CLOSE_ENOUGH, _UNDERSPENT = 0.99, 0.95
_CAPS = (1, 1.5, 2, 3)
"""In mean budgets."""


class _Trial(NamedTuple):
    scale: float
    cap: float
    bills: Floats
    risks: Floats

    @property
    def spend(self) -> float:
        """Two standard errors over the mean bill, so that other cases keep to the budget as well."""
        return float(self.bills.mean() + 2 * self.bills.std() / math.sqrt(len(self.bills)))


def meet_mean_budget(
    acquirer: BaseAcquirer, mean_budget: float, population: Network, seed: Seed
) -> Objective:
    """The objective of least loss, of those tried, that keeps to the budget on cases from `population`."""
    objective, charges = acquirer.objective, acquirer.problem.cost_model.charges
    sample = _sample(acquirer, mean_budget, population, seed)
    buys_nothing = charges.min(where=charges > 0, initial=np.inf) / max(objective.worst.sum(), 1e-300)
    trials = [first := _Search(acquirer, sample, mean_budget, objective.budget).fit(min(buys_nothing, 1.0))]
    if money_left(mean_budget, first.bills.mean()) < 0:
        raise InputError(
            f"The {acquirer.policy} policy ignores error costs, so it cannot keep a mean_budget."
        )
    shared = min(len(first.bills), _ROUNDS[1])
    if first.scale < 1 and first.spend < _UNDERSPENT * mean_budget:
        for cap in (times * mean_budget for times in _CAPS if times * mean_budget < objective.budget):
            trial = _Search(acquirer, sample[:shared], mean_budget, cap).fit(first.scale)
            trials += [trial] if money_left(mean_budget, trial.spend) >= 0 else []
    counts_bills = acquirer._errors_are_priced
    best = min(
        trials, key=lambda trial: np.float32((trial.risks + counts_bills * trial.bills)[:shared].mean())
    )
    return objective.scaled(best.scale)._replace(budget=best.cap)


def _sample(acquirer: BaseAcquirer, mean_budget: float, population: Network, seed: Seed) -> Codes:
    """As many cases as can be run quickly, if each spends the budget on the cheapest features."""
    bills = np.sort(first_prices(acquirer.costs, acquirer.features)).cumsum()
    step_work = acquirer.problem.model.step_work + acquirer.planner.step_work
    work = (1 + np.count_nonzero(bills <= mean_budget)) * step_work
    count = int(np.clip(_SAMPLING_WORK / work, _ROUNDS[0], _ROUNDS[-1]))
    columns = [population.names.exact[name] for name in acquirer.features]
    return np.ascontiguousarray(population.sample_codes(count, seed)[:, columns])


class _Search:
    """For the largest factor, up to 1, that keeps to the budget under one cap on each bill."""

    def __init__(self, acquirer: BaseAcquirer, sample: Codes, mean_budget: float, cap: float) -> None:
        self._acquirer, self._sample, self._mean_budget, self._cap = acquirer, sample, mean_budget, cap

    def fit(self, least: float) -> _Trial:
        """The best trial with a factor of `least` or more; that of `least` if none keeps to the budget."""
        scale, stride = least, _FIRST_STRIDE
        for count in _ROUNDS:
            start = self._run(scale, np.arange(min(count, len(self._sample))))
            is_last = count >= len(self._sample)
            low, high = self._bracket(start, least, stride, is_last)
            if is_last or len(np.unique(high.risks)) > _MOST_ENDINGS:
                break
            scale = self._bisect(low, high, _LATER_STRIDE, False)[0].scale
            stride = _LATER_STRIDE
        if not self._fits(low, True):
            low, high = self._bracket(low, least, _LATER_STRIDE, True)
        found = self._bisect(low, high, _PRECISION, True)[0]
        # A policy that plans may change course between two factors at which it acts alike.
        if found is not low and self._acquirer.objective.planned_chance <= 1:
            found = self._run(found.scale, np.arange(len(found.bills)))
            if not self._fits(found, True):
                return self._bisect(low, found, _PRECISION, True, reuse=False)[0]
        return found

    def _fits(self, trial: _Trial, is_last: bool) -> bool:
        return money_left(self._mean_budget, trial.spend if is_last else trial.bills.mean()) >= 0

    def _bracket(self, start: _Trial, least: float, stride: float, is_last: bool) -> tuple[_Trial, _Trial]:
        """A trial within the budget and one over it; or twice the same, at an end of the range."""
        rises, previous, trial = self._fits(start, is_last), start, start
        while self._fits(trial, is_last) == rises:
            scale = min(trial.scale * stride, 1.0) if rises else max(trial.scale / stride, least)
            if scale == trial.scale:
                return trial, trial
            previous = trial
            trial = self._run(scale, np.arange(len(start.bills)))
            stride = min(stride**2, _FIRST_STRIDE)
        return (previous, trial) if rises else (trial, previous)

    def _bisect(
        self, low: _Trial, high: _Trial, precision: float, is_last: bool, reuse: bool = True
    ) -> tuple[_Trial, _Trial]:
        """A case that ends alike at both factors does so between them, so ever fewer are run again."""
        while high.scale > precision * low.scale and not (
            is_last and low.spend >= _CLOSE_ENOUGH * self._mean_budget
        ):
            differ = (low.bills != high.bills) | (low.risks != high.risks) | (not reuse)
            trial = low._replace(
                scale=math.sqrt(low.scale * high.scale), bills=low.bills.copy(), risks=low.risks.copy()
            )
            trial.bills[differ], trial.risks[differ] = self._run(trial.scale, np.flatnonzero(differ))[2:]
            low, high = (trial, high) if self._fits(trial, is_last) else (low, trial)
        return low, high

    def _run(self, scale: float, rows: Rows) -> _Trial:
        objective = self._acquirer.objective
        twin = with_objective(self._acquirer, objective.scaled(scale)._replace(budget=self._cap))
        endings = run_batch(twin, self._sample[rows], decide=False).cases.endings
        return _Trial(scale, self._cap, endings[:, SPENT].copy(), objective.decide(endings[:, POSTERIOR:])[1])
