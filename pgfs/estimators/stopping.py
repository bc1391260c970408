"""When to stop, fitted by backward induction on out-of-fold trajectories.

A case's *cell* is its number of purchases, a bin of its risk, and a bin of the best gain per cost on offer. A
cell's *worth* is the most loss that going on from it saves per unit of price, when later stops are well
chosen. Going on wherever worth exceeds a *rate* then minimises loss plus rate times price, for every rate at
once. Priced errors set the rate to 1, and a mean budget raises it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import entr

from pgfs._utils.arrays import Flags, Floats
from pgfs.costs.model import money_left
from pgfs.estimators.belief import ERRORS, LOG_LOSS, StoppingRule
from pgfs.estimators.deferral import Deferral, Experts
from pgfs.estimators.model import Learned, Paths, Trajectories
from pgfs.learning.sampling import row_weights

_RISK_BINS, _GAIN_BINS = 32, 16
_BLUR = 1.1
"""In bins."""
_CARRIED_BACK = 0.1
"""The weight of later steps' trajectories, which speak for the cells that a step's own never reached."""
_RATES = np.geomspace(1e-7, 1, 56)
_LEAST_RATE = 1e-13
_PRECISION = 1.0001
_SPENT_ENOUGH = 0.97
_MOST_MISFITS = 5
_CLEARLY_LESS = 0.97


class Loss(NamedTuple):
    """What a wrong answer costs, and the limits at which a case stops whatever its worth."""

    kind: int
    table: Floats
    """By truth and decision."""
    unit: float = 1.0
    """The price of a nat of log loss, or of the target's whole variance."""
    budget: float = np.inf
    confidence: float = np.inf
    least_variance: float = -1.0
    is_simulated: bool = False
    """Whether the trajectories are those of rows drawn from the network."""

    def risks(self, posteriors: np.ndarray) -> Floats:
        """As the belief works them out: in money for errors, and otherwise in `unit`s."""
        if self.kind == ERRORS:
            return (posteriors @ self.table).min(axis=-1)
        return (
            entr(posteriors).sum(axis=-1, dtype=float)
            if self.kind == LOG_LOSS
            else posteriors[..., 1].astype(float)
        )

    def hindsight(self, posteriors: np.ndarray) -> Floats:
        """Each step's loss, judged by the last posterior, which has the labels' mean and far less noise."""
        last = posteriors[:, -1:].astype(float)
        if self.kind == ERRORS:
            return np.take_along_axis(
                last[:, 0] @ self.table, (posteriors @ self.table).argmin(axis=2), axis=1
            )
        if self.kind == LOG_LOSS:
            return -self.unit * np.einsum("rk,rsk->rs", last[:, 0], np.log(posteriors + 1e-7))
        if self.is_simulated:  # such rows lack the fine correlations on which a last estimate rests
            return self.unit * self.risks(posteriors)
        return self.unit * ((posteriors[..., 0] - last[..., 0]) ** 2 + last[..., 1])

    def is_settled(self, posteriors: np.ndarray) -> Flags:
        if self.kind in (ERRORS, LOG_LOSS):
            return posteriors.max(axis=2) >= self.confidence
        return posteriors[..., 1] <= self.least_variance


class StoppingPlan(NamedTuple):
    rule: StoppingRule
    cap: float
    """On each case's bill."""
    stopping: "Stopping | None" = None


class _Cells(NamedTuple):
    """Paths through the cells, by row and step."""

    cells: NDArray[np.intp]
    prices: Floats
    bills: Floats
    risks: Floats
    weights: Floats

    def stops(self, go: Flags, settled: Flags | bool = False) -> NDArray[np.intp]:
        """Where each row first wants to stop and would have to pay to go on."""
        wants = (~go[np.arange(len(go)), self.cells] | settled) & (self.prices > 0)
        wants[:, -1] = True
        return wants.argmax(axis=1)

    def at(self, by_step: np.ndarray, stops: NDArray[np.intp]) -> Floats:
        return by_step[np.arange(len(stops)), stops]

    def mean(self, by_step: Floats, go: Flags) -> float:
        return float(self.weights @ self.at(by_step, self.stops(go)))


def plan(learned: Learned, loss: Loss, least_rate: float, mean_budget: float | None) -> StoppingPlan:
    """The rule for an operating point. `least_rate` is 0 if errors have no price."""
    usual, *openings = (
        Stopping(
            own, loss, learned.model.prior, learned.model.experts, least_rate, learned.identity is not None
        )
        for own in learned.trajectories[: 1 if mean_budget is None else None]
    )
    if mean_budget == 0 or (mean_budget is not None and not openings and usual.first_takes_all(mean_budget)):
        return StoppingPlan(
            usual.rule(None), min(loss.budget, mean_budget), usual
        )  # under a cap a better buy may be found
    if not openings:
        return StoppingPlan(usual.rule(mean_budget), loss.budget, usual)
    plans = [StoppingPlan(own.rule(mean_budget), loss.budget, own) for own in (usual, *openings)]
    totals = [own.total(made.rule) for own, made in zip((usual, *openings), plans, strict=True)]
    return plans[np.argmin([_CLEARLY_LESS * totals[0], *totals[1:]])]


class Stopping:
    """The worth of every cell."""

    def __init__(
        self,
        trajectories: Trajectories,
        loss: Loss,
        prior: Floats,
        experts: Experts,
        least_rate: float,
        is_migrated: bool = False,
    ) -> None:
        self._trajectories, self._loss, self._prior = trajectories, loss, prior
        self._is_migrated = is_migrated
        self.deferral = deferral = Deferral(experts, trajectories, loss.table, prior)
        paths, posteriors = trajectories.held_out, trajectories.held_out.posteriors
        self._cuts = (
            self._quantiles(paths, loss.risks(posteriors), _RISK_BINS),
            self._quantiles(paths, paths.gains, _GAIN_BINS),
        )
        self._shape = len(self._cuts[0]) + 1, len(self._cuts[1]) + 1
        self._held_out = self._in_folds = self._in_final = self._cells(paths)
        if trajectories.in_folds is not None and trajectories.in_final is not None:
            self._in_folds = self._cells(trajectories.in_folds)
            self._in_final = self._cells(trajectories.in_final)

        # If nothing is free, the folds' first cells differ only by chance, and the final model has just one.
        self._start_alike = bool(np.ptp(posteriors[:, 0], axis=0).max() < 1e-6)
        for own in (self._held_out, self._in_folds) if self._start_alike else ():
            own.cells[:, 0] = self._in_final.cells[0, 0]

        count, steps = paths.prices.shape
        self._settled = loss.is_settled(posteriors)
        savings = deferral.savings(posteriors.reshape(count * steps, -1), np.tile(np.arange(steps), count))
        affordable = self._held_out.bills[..., None] + deferral.prices <= money_left(loss.budget, 0.0)
        self._savings = savings.reshape(count, steps, -1) * (affordable & ~self._settled[..., None])

        self._losses = loss.hindsight(posteriors)
        prices = np.append(paths.prices, deferral.prices)
        worst = loss.table.max() if loss.kind == ERRORS else self._losses.max()
        self._most_rate = 2 * (worst or 1.0) / prices.min(where=prices > 0, initial=prices.max() or 1.0)
        self._price_of_money, self._least_rate = least_rate, max(least_rate, _LEAST_RATE * self._most_rate)
        self._worth = self._induce(self._losses)

    def first_takes_all(self, mean_budget: float) -> bool:
        """Whether all cases start alike, with a purchase that leaves no money."""
        final = self._in_final
        return self._start_alike and float(final.weights @ final.prices[:, 0]) >= mean_budget * (1 - 1e-9)

    def rule(self, mean_budget: float | None) -> StoppingRule:
        worth, rate = self._worth, self._least_rate
        if mean_budget is not None:
            worth, rate = self._meet(mean_budget * (1 + 1e-9))
        own = self._trajectories
        rule = StoppingRule(*self._cuts, worth.reshape(-1, *self._shape), float(rate))
        return rule._replace(cheap_purchases=int(own.cheap_purchases), cheap_price=float(own.cheap_price))

    def total(self, rule: StoppingRule) -> float:
        """The final model's expected loss on new rows, with its bill if errors have a price."""
        own, go = self._trajectories, self._go(rule)

        def mean(rows: _Cells, paths: Paths | None) -> float:
            losses = self._loss.hindsight((paths or own.held_out).posteriors)
            return rows.mean(losses + self._price_of_money * rows.bills, go)

        return (
            mean(self._held_out, None)
            + mean(self._in_final, own.in_final)
            - mean(self._in_folds, own.in_folds)
        )

    def curve(self) -> tuple[Floats, Floats]:
        """The held-out rows' mean bill and loss at falling rates."""
        rates = np.maximum(self._most_rate * _RATES[::-1], self._least_rate)
        rows = self._held_out
        stops = [rows.stops(self._worth > rate, self._settled) for rate in rates]
        spent, lost = (
            [rows.weights @ rows.at(part, own) for own in stops] for part in (rows.bills, self._losses)
        )
        return np.array(spent), np.array(lost)

    def hits(self, rule: StoppingRule) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """By class, how many of its held-out rows are decided rightly, and how many there are."""
        rows, paths = self._held_out, self._trajectories.held_out
        stops = rows.stops(
            self._go(rule), self._settled | (money_left(self._loss.budget, paths.bills + paths.prices) < 0)
        )
        decisions = (rows.at(paths.posteriors, stops) @ self._loss.table).argmin(axis=1)
        right, size = paths.classes[decisions == paths.classes], len(self._prior)
        return np.bincount(right, minlength=size), np.bincount(paths.classes, minlength=size)

    def _go(self, rule: StoppingRule) -> Flags:
        return rule.worth.reshape(len(rule.worth), -1) > rule.rate

    def _quantiles(self, paths: Paths, values: np.ndarray, n_bins: int) -> Floats:
        """Cuts that favour the early steps, where most cases stop."""
        if not (paying := paths.prices > 0).any():
            return np.empty(0)
        weights = row_weights(paths.classes, self._prior)[:, None] / (1 + np.arange(values.shape[1]))
        shares = np.arange(1, n_bins) / n_bins
        cuts = np.quantile(values[paying], shares, weights=weights[paying], method="inverted_cdf")
        return np.unique(cuts).astype(np.float64) * (1 - 1e-5)  # clear of the values, which are rounded

    def _cells(self, paths: Paths) -> _Cells:
        risks = self._loss.risks(paths.posteriors)
        paid = np.minimum(paths.bills, self._loss.budget)
        risk_bins = np.searchsorted(self._cuts[0], risks, "right")
        cells = risk_bins * self._shape[1] + np.searchsorted(self._cuts[1], paths.gains, "right")
        return _Cells(cells, paths.prices, paid, risks, row_weights(paths.classes, self._prior) / len(cells))

    def _induce(self, losses: Floats) -> Floats:
        """Worth by step and cell, from the last step back, for a whole range of rates side by side."""
        rows = self._held_out
        count, steps = losses.shape
        n_cells = math.prod(self._shape)
        rates = self._most_rate * _RATES
        next_rates = np.append(rates[1:], np.inf)

        def on_stopping(step: int) -> Floats:
            gains = self._savings[:, step, :, None] - self.deferral.prices[:, None] * rates
            return losses[:, step, None] - gains.max(axis=1, initial=0)

        worth, sums = np.zeros((steps, n_cells)), np.zeros((n_cells, 2 * len(rates)))
        final_loss, to_pay = on_stopping(-1), np.zeros((count, len(rates)))
        for step in reversed(range(steps - 1)):
            stopping = on_stopping(step)
            cells = rows.cells[:, step]
            paying = rows.prices[:, step] > 0
            to_pay += rows.prices[:, step, None]
            by_cell = sparse.csc_array((rows.weights * paying, cells, np.arange(count + 1)), (n_cells, count))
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
        go = worth > rate
        rows = self._held_out
        final = self._in_final
        folds = self._in_folds
        paid = rows.at(rows.bills, stops := rows.stops(go, self._settled))
        experts = self.deferral.choose(rows.at(self._savings, stops), rate, self._loss.budget - paid)
        own, in_folds = final.mean(final.bills, go), folds.mean(folds.bills, go)
        # The folds show what new rows add to a bill. If the final model's is smaller, so is that amount.
        # A model of format 2 adds it whole, so that it stops where it did when it was saved.
        share = own / in_folds if own < in_folds and not self._is_migrated else 1.0
        added = (float(rows.weights @ paid) - in_folds) * share
        return own + added + float(rows.weights @ self.deferral.charges(experts))

    def _meet(self, allowed: float) -> tuple[Floats, float]:
        """Spending jumps as the rate falls, most of all at the first purchase, which all cases may share.

        Where that leaves money over, the cell that would not fit is either opened, and later steps make
        room, or passed over for cells of less worth: whichever leaves the less risk.
        """
        worth, final = self._worth.copy(), self._in_final
        worth[: self._trajectories.cheap_purchases] = np.inf  # they pay only through what follows
        if self._spend(worth, self._most_rate) > allowed:
            worth = self._worth
        rate = self._least_rate_within(allowed, worth)
        for _ in range(_MOST_MISFITS):
            if rate == self._least_rate or self._spend(worth, rate) >= _SPENT_ENOUGH * allowed:
                break
            misfits = (rate / _PRECISION <= worth) & (worth <= rate)
            step = misfits.any(axis=1).argmax()
            opened = np.where(misfits, np.inf, worth)
            opened[:step][worth[:step] > rate] = np.inf
            # And so for a case that starts elsewhere, with a value known or unavailable.
            if misfits[0].any() and self._start_alike:
                opened[0] = np.inf
            choices = [np.where(misfits, 0, worth)]
            choices += [opened] if self._spend(opened, self._most_rate) <= allowed else []
            rated = [(choice, self._least_rate_within(allowed, choice)) for choice in choices]
            worth, rate = min(rated, key=lambda pair: final.mean(final.risks, pair[0] > pair[1]))
        return worth, rate

    def _least_rate_within(self, allowed: float, worth: Floats) -> float:
        low, high = self._least_rate, max(self._most_rate, self._least_rate)
        if self._spend(worth, low) <= allowed:
            return low
        while high > low * _PRECISION and low < (rate := math.sqrt(low) * math.sqrt(high)) < high:
            low, high = (low, rate) if self._spend(worth, rate) <= allowed else (rate, high)
        return high


def _blurred(sums: Floats, risk_bins: int, gain_bins: int) -> Floats:
    """By a Gaussian kernel with faint, long tails, so that a cell far from all rows follows the nearest."""

    def kernel(n_bins: int) -> Floats:
        apart = np.abs(np.subtract.outer(np.arange(n_bins), np.arange(n_bins)))
        return np.exp(-((apart / _BLUR) ** 2) / 2) + 1e-9 * np.exp(-apart)

    across_risks = kernel(risk_bins) @ sums.reshape(risk_bins, -1)
    return (kernel(gain_bins) @ across_risks.reshape(risk_bins, gain_bins, -1)).reshape(sums.shape)
