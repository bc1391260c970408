"""The policy of least expected loss, by backward recursion over every belief that a case can reach.

    value(history) = max(payoff of stopping, max over features of E[value(history + outcome)] - price)

A history gives each open feature one of its states or leaves it unread, so histories are the cells of a
lattice with one more place on each axis than the feature has states. One sweep fills it, each cell once.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pgfs._compile.kernels import lean_kernel
from pgfs._compile.linking import by_reference
from pgfs._utils.arrays import Floats, Integers
from pgfs.acquisition.core.desk import NOT_WORTH, money_left
from pgfs.acquisition.core.problem import Problem
from pgfs.acquisition.core.rules import Rules, is_confident, payoff, stake
from pgfs.acquisition.core.run import Run
from pgfs.acquisition.policies.search import Search
from pgfs.costs.model import prerequisites
from pgfs.errors import Hint, InputError, TooLargeError
from pgfs.inference.beliefs import Beliefs, copy_belief, stack_on, suppose
from pgfs.inference.engine import Engine

MOST_CELLS = 60_000_000
"""Histories times labels: 480 MB."""
MOST_WORK = 3e10


def optimal_work(problem: Problem, offers: Iterable[int] | None = None) -> float:
    """The work of one decision among some offers, in the units of `step_work`; infinite if too large."""
    features = problem.market.offers["feature"][slice(None) if offers is None else list(offers)].tolist()
    sizes = [len(problem.coders[feature].states) for feature in features]
    histories, labels = math.prod(size + 1 for size in sizes), problem.target.n_labels
    if (
        len(set(features)) < len(features)
        or histories * (labels + 1) + 2 ** len(sizes) * len(sizes) > MOST_CELLS
    ):
        return math.inf
    return math.prod(sizes) * problem.step_work + histories * (sum(sizes) + labels * (4 + labels // 8))


class Optimal(Search):
    name = "optimal"

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        if len(problem.offers) > len(problem.coders):
            raise InputError(
                "policy='optimal' cannot weigh a feature that is sold in two ways. Use 'lookahead'."
            )
        if optimal_work(problem) > MOST_WORK:
            digits = sum(math.log10(len(coder.states) + 1) for coder in problem.coders)
            raise TooLargeError(
                f"policy='optimal' would visit about 10^{digits:.0f} histories, which is past its limit.",
                Hint("Put fewer features in {costs}, or use {policy}.", policy="lookahead"),
            )

    def search(self, run: Run, steps: int) -> int:
        return solve(run)


@by_reference
class Lattice(NamedTuple):
    """By axis, the number of states, the stride and a cursor; by history, P(history, label) and a value."""

    sizes: Integers
    strides: Integers
    places: Integers
    masses: Floats
    values: Floats


def solve(run: Run) -> int:
    """The best offer at the run's level, or NOT_WORTH."""
    desk, level = run.desk, run.level
    offers = np.flatnonzero(desk.prices[level] < np.inf)
    features = desk.market.offers["feature"][offers]
    sizes = desk.engine.sensors[2, features] - desk.engine.sensors[1, features]
    strides = np.cumprod([1, *(sizes + 1)])
    masses = np.zeros((strides[-1], run.problem.target.n_labels))
    lattice = Lattice(sizes, strides, np.zeros(len(sizes), np.int64), masses, np.zeros(len(masses)))
    stack, chances = stack_on(desk.beliefs, level, len(offers) + 1), np.ones(len(offers) + 1)
    _fill_outcomes(desk.engine, stack, features, chances, lattice)
    lattice.places[:] = 0
    prices = _step_prices(run, offers)
    best = _sweep(desk.rules, desk.engine.label_bounds, lattice, prices, stack.posterior[0])
    return NOT_WORTH if best < 0 else int(offers[best])


def _step_prices(run: Run, offers: Integers) -> Floats:
    """By the set of offers taken, as bits, the price of each further one; infinite where it is barred."""
    desk, market = run.desk, run.desk.market
    sets, bits = np.arange(2 ** len(offers)), 1 << np.arange(len(offers))
    bit_of = dict(zip(offers.tolist(), bits.tolist(), strict=True))
    incurred_by, needs = np.zeros(len(market.charges), np.int64), np.zeros(len(offers), np.int64)
    for place, (offer, bit) in enumerate(zip(market.offers[offers], bits, strict=True)):
        incurred_by[market.lists[offer["charges"] : offer["needs"]]] |= bit
        needs[place] = sum(bit_of.get(need, 0) for need in prerequisites(market, offers[place]))
    bills = (sets[:, None] & incurred_by > 0) @ desk.dues[run.level]
    after = bills[sets[:, None] | bits]
    allowed = (sets[:, None] & needs == needs) & (
        after <= money_left(desk.rules.budget, desk.histories["spent"][run.level])
    )
    return np.where(allowed, after - bills[:, None], np.inf)


@lean_kernel
def _fill_outcomes(
    engine: Engine, beliefs: Beliefs, features: Integers, chances: Floats, lattice: Lattice
) -> None:
    """P(outcomes, label) for the histories in which every feature is read."""
    sizes, strides, states, masses = lattice.sizes, lattice.strides, lattice.places, lattice.masses
    depth = 0
    while depth >= 0:
        if states[depth] == sizes[depth]:
            states[depth] = 0
            depth -= 1
            states[depth] += 1
            continue
        copy_belief(beliefs, depth, depth + 1)
        chance = chances[depth] * suppose(engine, beliefs, depth + 1, features[depth], states[depth])
        if chance > 0 and depth + 1 < len(features):
            depth += 1
            chances[depth] = chance
            continue
        history = 0
        for axis in range(len(features)):
            history += states[axis] * strides[axis]
        for label in range(masses.shape[1] if chance > 0 else 0):
            masses[history, label] = chance * beliefs.posterior[depth + 1, label]
        states[depth] += 1


@lean_kernel
def _sweep(rules: Rules, bounds: Integers, lattice: Lattice, prices: Floats, posterior: Floats) -> int:
    """The best first feature, or -1 to stop. Values are weighted by their history's chance."""
    sizes, strides, places = lattice.sizes, lattice.strides, lattice.places
    masses, values, read, choice = lattice.masses, lattice.values, len(prices) - 1, -1
    for history in range(len(masses)):
        for axis in range(len(sizes)):
            if places[axis] == sizes[axis]:
                for back in range(1, sizes[axis] + 1):
                    for label in range(len(posterior)):
                        masses[history, label] += masses[history - back * strides[axis], label]
                break
        chance, choice = 0.0, -1
        for label in range(bounds[1]):
            chance += masses[history, label]
        if chance > 0:
            for label in range(len(posterior)):
                posterior[label] = masses[history, label] / chance
            confident, most = is_confident(rules, bounds, posterior), chance * stake(rules, posterior)
            best = (
                most if confident and not rules.weighs_errors else chance * payoff(rules, bounds, posterior)
            )
            for axis in range(len(sizes)):
                price = chance * prices[read, axis]
                # No purchase can win more than the whole stake.
                if places[axis] == sizes[axis] and best + price < most and not (confident and price > 0):
                    value = -price
                    for back in range(1, sizes[axis] + 1):
                        value += values[history - back * strides[axis]]
                    if value > best + most * 1e-14:
                        best, choice = value, axis
            values[history] = best
        for axis in range(len(sizes)):
            places[axis] = 0 if places[axis] == sizes[axis] else places[axis] + 1
            read = read & ~(1 << axis) if places[axis] == sizes[axis] else read | 1 << axis
            if places[axis]:
                break
    return choice
