"""Meeting a mean budget, by finding the price of an error at which the policy spends that much.

Spending rises in steps with that price, and one step may leap over the budget, as when a dear test becomes
worth buying first for everyone. A higher price with a cap on each bill may then do more with the money.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pgfs._utils.arrays import Codes, Floats
from pgfs._utils.options import Seed
from pgfs.acquisition.base import BaseAcquirer, with_objective
from pgfs.acquisition.batches import run_batch
from pgfs.acquisition.loop import POSTERIOR
from pgfs.acquisition.objective import Objective
from pgfs.errors import InputError
from pgfs.graphs import Network

_SAMPLING_WORK = 1e8
_ROUNDS = (100, 1000, 10_000)
_MOST_HISTORIES = 300
"""Each that ends differently costs a search before the policy agrees to stop."""
_HALVINGS = 12
_CLOSE_ENOUGH, _UNDERSPENT = 0.99, 0.95
_CAPS = (1, 1.5, 2, 3)
"""In mean budgets."""


class _Trial(NamedTuple):
    scale: float
    objective: Objective
    bills: Floats
    loss: float
    """The expected error cost, plus the bill if errors have a price of their own."""

    @property
    def spend(self) -> float:
        """Two standard errors over the mean bill, so that other cases keep to the budget as well."""
        return float(self.bills.mean() + 2 * _standard_error(self.bills)) * (1 - 1e-12)


def meet_mean_budget(
    acquirer: BaseAcquirer, mean_budget: float, population: Network, random_state: Seed
) -> Objective:
    """The objective of least loss, of those tried, that keep to the budget on cases from `population`."""
    objective, charges = acquirer.objective, acquirer.problem.cost_model.charges
    sample = _sample(acquirer, population, random_state)

    def fit(cap: float, least: float) -> _Trial:
        return _fit_scale(partial(_try, acquirer, sample, mean_budget, cap), mean_budget, least)

    buys_nothing = charges.min(where=charges > 0, initial=np.inf) / max(objective.worst.sum(), 1e-300)
    first = fit(objective.budget, min(buys_nothing, 1.0))
    if first.bills.mean() > mean_budget * (1 + 1e-12):
        raise InputError(
            f"The {acquirer.policy} policy ignores error costs, so it cannot keep a mean_budget."
        )
    if first.scale == 1 or first.spend >= _UNDERSPENT * mean_budget:
        return first.objective
    capped = [
        fit(times * mean_budget, first.scale) for times in _CAPS if times * mean_budget < objective.budget
    ]
    trials = [first, *(trial for trial in capped if trial.spend <= mean_budget)]
    return min(trials, key=lambda trial: np.float32(trial.loss)).objective


def _sample(acquirer: BaseAcquirer, population: Network, random_state: Seed) -> Codes:
    """As many cases as can be run quickly. Each target needs purchases of its own."""
    step_work = (
        len(acquirer.problem.target.groups) * acquirer.problem.model.step_work + acquirer.planner.step_work
    )
    count = int(np.clip(_SAMPLING_WORK / step_work, _ROUNDS[0], _ROUNDS[-1]))
    columns = [population.names.exact[name] for name in acquirer.features]
    return np.ascontiguousarray(population.sample_codes(count, random_state)[:, columns])


def _fit_scale(attempt: Callable[[float], _Trial], mean_budget: float, least: float) -> _Trial:
    """The trial with the largest factor on the error cost, from `least` to 1, that keeps to the budget."""
    if (trial := attempt(1.0)).spend <= mean_budget:
        return trial
    low, high, within = least, 1.0, None
    for _ in range(_HALVINGS):
        if (trial := attempt(math.sqrt(low * high))).spend > mean_budget:
            high = trial.scale
        elif trial.spend >= _CLOSE_ENOUGH * mean_budget:
            return trial
        else:
            low, within = trial.scale, trial
    return within or attempt(low)


def _try(acquirer: BaseAcquirer, sample: Codes, mean_budget: float, cap: float, scale: float) -> _Trial:
    """Run ever more of the sample, unless it is plainly over the budget or too few cases share their work."""
    twin = with_objective(acquirer, acquirer.objective.scaled(scale)._replace(budget=cap))
    for count in _ROUNDS:
        batch = run_batch(twin, sample[:count], decide=False)
        bills, histories = batch.costs.to_numpy(), np.where(batch.cases.turns, batch.cases.codes, -1)
        is_over = bills.mean() - 3 * _standard_error(bills) > mean_budget * (1 + 1e-12)
        if is_over or count >= len(sample) or len({*map(bytes, histories)}) > _MOST_HISTORIES:
            break
    risks = acquirer.objective.decide(batch.cases.endings[:, POSTERIOR:])[1]
    loss = risks.mean() + (bills.mean() if acquirer._errors_are_priced else 0.0)
    return _Trial(scale, twin.objective, bills, float(loss))


def _standard_error(bills: Floats) -> float:
    return float(bills.std() / math.sqrt(len(bills)))
