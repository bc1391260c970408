"""When to stop, fitted by backward induction on held-out trials.

A case's *cell* is the number of features bought, a bin of the pooled risk, and a bin of the promise of the
best offer. A cell's *worth* is the most loss that going on from it saves per unit of
price, when later stops are well chosen. Going on wherever worth exceeds a *rate* then minimises loss plus
rate times price, for every rate at once. Priced errors set the rate to 1, and a mean budget raises it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pgfs._utils.arrays import Flags, Floats
from pgfs.acquisition.objective import Objective
from pgfs.costs.model import money_left
from pgfs.estimators.belief import StoppingTable
from pgfs.estimators.handover import Handover
from pgfs.estimators.purchases import bills, first_stop
from pgfs.estimators.trials import Paths, Trials
from pgfs.learning.sampling import row_weights

_RISK_BINS, _PROMISE_BINS = 32, 16
_BLUR = 1.1
"""In bins."""
_CARRIED_BACK = 0.1
"""The weight of later steps' trials, which speak for the cells that a step's own never reached."""
_RATES = np.geomspace(1e-7, 1, 56)
_LEAST_RATE = 1e-13
_PRECISION = 1.0001
_SPENT_ENOUGH = 0.97
_MOST_MISFITS = 5


class Plan(NamedTuple):
    table: StoppingTable
    rate: float
    cap: float
    """On each case's bill."""


class _Walks(NamedTuple):
    """Paths through the cells, by row and step."""

    cells: NDArray[np.intp]
    prices: Floats
    bills: Floats
    risks: Floats
    weights: Floats

    def stops(self, go: Flags, settled: Flags | bool = False) -> NDArray[np.intp]:
        return first_stop(~go[np.arange(len(go)), self.cells] | settled, self.prices)

    def at(self, by_step: Floats, stops: NDArray[np.intp]) -> Floats:
        return by_step[np.arange(len(stops)), stops]

    def spend(self, go: Flags) -> float:
        return float(self.weights @ self.at(self.bills, self.stops(go)))

    def risk(self, go: Flags) -> float:
        return float(self.weights @ self.at(self.risks, self.stops(go)))


class Stopping:
    """The worth of every cell, under the losses of `rules`. `least_rate` is 0 if errors have no price."""

    def __init__(
        self, trials: Trials, rules: Objective, prior: Floats, handover: Handover, least_rate: float
    ) -> None:
        self._rules, self._prior, self._handover = rules, prior, handover
        self._losses = losses = rules.losses
        paths, pooled = trials.held_out, trials.held_out.posteriors
        self._cuts = (
            self._quantiles(paths, self._risks(paths), _RISK_BINS),
            self._quantiles(paths, paths.promises, _PROMISE_BINS),
        )
        self._shape = len(self._cuts[0]) + 1, len(self._cuts[1]) + 1
        self._held_out, self._in_folds, self._in_final = map(
            self._walks, (paths, trials.in_folds, trials.in_final)
        )

        count, steps = paths.prices.shape
        self._confident = pooled.max(axis=2) >= rules.confidence
        savings = handover.savings(pooled.reshape(count * steps, -1), np.tile(np.arange(steps), count))
        affordable = self._held_out.bills[..., None] + handover.prices <= money_left(rules.budget, 0.0)
        self._savings = savings.reshape(count, steps, -1) * (affordable & ~self._confident[..., None])

        prices = np.append(paths.prices, handover.prices)
        self._most_rate = (
            2 * (losses.max() or 1.0) / prices.min(where=prices > 0, initial=prices.max() or 1.0)
        )
        self._least_rate = max(least_rate, _LEAST_RATE * self._most_rate)
        # Judging each step's decision by the last posterior has the labels' mean and far less noise.
        decisions = (pooled @ losses).argmin(axis=2)
        self._worth = self._induce(np.take_along_axis(pooled[:, -1] @ losses, decisions, axis=1))

    def plan(self, mean_budget: float | None) -> Plan:
        cap, go, rate = self._rules.budget, self._worth > self._least_rate, self._least_rate
        if mean_budget is not None:
            first_only = np.zeros_like(go)
            first_only[0] = True
            if self._in_final.spend(first_only) < mean_budget * (1 - 1e-9):
                go, rate = self._meet(mean_budget * (1 + 1e-9))
            else:  # the usual first feature takes it all, and under a cap a better buy may be found
                cap = min(cap, mean_budget)
        return Plan(StoppingTable(*self._cuts, go.reshape(-1, *self._shape)), rate, cap)

    def _risks(self, paths: Paths) -> Floats:
        return (paths.posteriors @ self._losses).min(axis=2)

    def _quantiles(self, paths: Paths, values: np.ndarray, n_bins: int) -> Floats:
        """Cuts that favour the early steps, where most cases stop."""
        if not (paying := paths.prices > 0).any():
            return np.empty(0)
        weights = row_weights(paths.classes, self._prior)[:, None] / (1 + np.arange(values.shape[1]))
        shares = np.arange(1, n_bins) / n_bins
        cuts = np.quantile(values[paying], shares, weights=weights[paying], method="inverted_cdf")
        return np.unique(cuts).astype(np.float64) * (1 - 1e-5)  # clear of the values, which are rounded

    def _walks(self, paths: Paths) -> _Walks:
        risks, paid = self._risks(paths), np.minimum(bills(paths.prices), self._rules.budget)
        risk_bins = np.searchsorted(self._cuts[0], risks, "right")
        cells = risk_bins * self._shape[1] + np.searchsorted(self._cuts[1], paths.promises, "right")
        return _Walks(cells, paths.prices, paid, risks, row_weights(paths.classes, self._prior) / len(cells))

    def _induce(self, losses: Floats) -> Floats:
        """Worth by step and cell, from the last step back, for a whole range of rates side by side."""
        walks, (count, steps), n_cells = self._held_out, losses.shape, math.prod(self._shape)
        rates = self._most_rate * _RATES
        next_rates = np.append(rates[1:], np.inf)

        def on_stopping(step: int) -> Floats:
            gains = self._savings[:, step, :, None] - self._handover.prices[:, None] * rates
            return losses[:, step, None] - gains.max(axis=1, initial=0)

        worth, sums = np.zeros((steps, n_cells)), np.zeros((n_cells, 2 * len(rates)))
        final_loss, to_pay = on_stopping(-1), np.zeros((count, len(rates)))
        for step in reversed(range(steps - 1)):
            stopping, cells, paying = on_stopping(step), walks.cells[:, step], walks.prices[:, step] > 0
            to_pay += walks.prices[:, step, None]
            by_cell = sparse.csc_array(
                (walks.weights * paying, cells, np.arange(count + 1)), (n_cells, count)
            )
            sums = _CARRIED_BACK * sums + np.hstack([by_cell @ (stopping - final_loss), by_cell @ to_pay])
            saved, paid = np.hsplit(_blurred(sums, *self._shape), 2)
            worth[step] = np.minimum(saved / np.maximum(paid, 1e-300), next_rates).max(axis=1)
            stops = (worth[step, cells, None] <= rates) & paying[:, None]
            np.copyto(final_loss, stopping, where=stops)
            to_pay[stops] = 0
        # Money left over where nothing was seen to help goes to the riskiest cases first.
        leftover = np.arange(1, n_cells + 1) / n_cells / np.arange(1, steps + 1)[:, None]
        return np.maximum(worth, 1e-8 * self._most_rate * leftover)

    def _spend(self, worth: Floats, rate: float) -> float:
        """The final model's expected bill on new rows."""
        go, walks = worth > rate, self._held_out
        paid = walks.at(walks.bills, stops := walks.stops(go, self._confident))
        takers = self._handover.choose(walks.at(self._savings, stops), rate, self._rules.budget - paid)
        held_out = float(walks.weights @ (paid + self._handover.charges(takers)))
        return held_out + self._in_final.spend(go) - self._in_folds.spend(go)

    def _meet(self, allowed: float) -> tuple[Flags, float]:
        """Spending jumps as the rate falls, most of all at the first purchase, which all cases share.

        Where that leaves money over, the cell that would not fit is either opened, and later steps make
        room, or passed over for cells of less worth: whichever leaves the less risk.
        """
        worth, rate = self._worth, self._least_rate_within(allowed, self._worth)
        for _ in range(_MOST_MISFITS):
            if rate == self._least_rate or self._spend(worth, rate) >= _SPENT_ENOUGH * allowed:
                break
            misfits = (rate / _PRECISION <= worth) & (worth <= rate)
            step, opened = misfits.any(axis=1).argmax(), np.where(misfits, np.inf, worth)
            opened[:step][worth[:step] > rate] = np.inf
            if misfits[0].any():  # and so for a case that starts elsewhere, with a value known or unavailable
                opened[0] = np.inf
            choices = [np.where(misfits, 0, worth)]
            choices += [opened] if self._spend(opened, self._most_rate) <= allowed else []
            rated = [(choice, self._least_rate_within(allowed, choice)) for choice in choices]
            worth, rate = min(rated, key=lambda pair: self._in_final.risk(pair[0] > pair[1]))
        return worth > rate, rate

    def _least_rate_within(self, allowed: float, worth: Floats) -> float:
        low, high = self._least_rate, max(self._most_rate, self._least_rate)
        if self._spend(worth, low) <= allowed:
            return low
        while high > low * _PRECISION and low < (rate := math.sqrt(low) * math.sqrt(high)) < high:
            low, high = (low, rate) if self._spend(worth, rate) <= allowed else (rate, high)
        return high


def _blurred(sums: Floats, risk_bins: int, promise_bins: int) -> Floats:
    """By a Gaussian kernel with faint, long tails, so that a cell far from all trials follows the nearest."""

    def kernel(n_bins: int) -> Floats:
        apart = np.abs(np.subtract.outer(np.arange(n_bins), np.arange(n_bins)))
        return np.exp(-((apart / _BLUR) ** 2) / 2) + 1e-9 * np.exp(-apart)

    across_risks = kernel(risk_bins) @ sums.reshape(risk_bins, -1)
    return (kernel(promise_bins) @ across_risks.reshape(risk_bins, promise_bins, -1)).reshape(sums.shape)
