"""The policies that search: the exact optimum, and lookahead."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgfs._compile.kernels import lean_kernel, specialised, with_fixed_types
from pgfs._compile.linking import by_reference
from pgfs._utils.arrays import Floats, Integers
from pgfs.acquisition.belief import Node, Planner
from pgfs.acquisition.greedy import roll_out, stopping_value
from pgfs.acquisition.objective import Objective, is_confident, payoff, worst_loss
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.workspace import ASK_GREEDY, NOT_WORTH, TIE, Workspace, score_offers
from pgfs.costs.model import money_left, prerequisites
from pgfs.errors import Hint, InputError, TooLargeError
from pgfs.inference.belief import Stack, copy_level, posterior_at, suppose

_REMEMBERED_BYTES = 50_000_000

MOST_CELLS = 60_000_000
"""Histories times labels: 480 MB."""
MOST_WORK = 3e10

_GROWTH = 4
"""Each round of the race walks this many times more paths for each offer than the round before."""
_MOST_PATHS = 256
_FINAL_HEATS = 6
_STANDARD_ERRORS = 2.0
_LEAST_STEPS_AN_OFFER = 32


def check_searchable(policy: str, problem: Problem) -> None:
    if not problem.model.can_search:
        raise InputError(
            f"policy={policy!r} plans over many outcomes, which would take too long on this network.",
            Hint("Use {policy}.", policy="greedy"),
        )


class Search(Planner):
    """A policy that imagines outcomes, and whose choices are worth remembering."""

    planned_chance = 0.0

    def __init__(self, problem: Problem) -> None:
        check_searchable(self.name, problem)
        self._choices: dict[tuple[Any, ...], int] = {}

    def search(self, node: Node, steps: int) -> int:
        """The best offer; NOT_WORTH if stopping is as good; or ASK_GREEDY if nothing clearly beats greedy."""
        raise NotImplementedError

    def steps(self, node: Node) -> int:
        """How many beliefs the search may imagine, if it counts them."""
        return 0

    def choose(self, node: Node) -> int:
        if node.objective.must_go_on:  # whether to stop is settled, so all stakes share the choice of test
            node.space.nodes["stake"][node.level] = 1.0
        state = node.codes.tobytes() + node.space.unpaid[node.level].tobytes()
        steps = self.steps(node)
        known = frozenset((name, np.asarray(evidence).tobytes()) for name, evidence in node.known.items())
        if (choice := self._choices.get(key := (state, known, steps, node.stake))) is None:
            if len(self._choices) * (len(state) + 500) > _REMEMBERED_BYTES:
                self._choices = {}
            choice = self.search(node, steps)
            if choice == NOT_WORTH and node.objective.must_go_on:
                choice = ASK_GREEDY
            self._choices[key] = choice
        return choice

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_choices": {}}


def optimal_work(problem: Problem, offers: Iterable[int] | None = None) -> float:
    """The work of one decision among some offers, in the units of `step_work`; infinite if too large."""
    features = problem.cost_model.offers["feature"][slice(None) if offers is None else list(offers)].tolist()
    sizes = [len(problem.coders[feature].states) for feature in features]
    histories = math.prod(size + 1 for size in sizes)
    labels = problem.target.n_labels
    if (
        len(set(features)) < len(features)
        or histories * (labels + 1) + 2 ** len(sizes) * len(sizes) > MOST_CELLS
    ):
        return math.inf
    return math.prod(sizes) * problem.model.step_work + histories * (sum(sizes) + labels * (4 + labels // 8))


class Optimal(Search):
    """The policy of least expected loss, by backward recursion over every belief that a case can reach.

        value(history) = max(payoff of stopping, max over features of E[value(history + outcome)] - price)

    A history gives each open feature one of its states or leaves it unread, so histories are the cells of a
    lattice with one more place on each axis than the feature has states. One sweep fills it, each cell once.
    """

    name = "optimal"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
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

    def search(self, node: Node, steps: int) -> int:
        return solve(node)


@by_reference
class Lattice(NamedTuple):
    """By axis, the number of states, the stride and a cursor; by history, P(history, label) and a value."""

    sizes: Integers
    strides: Integers
    places: Integers
    masses: Floats
    values: Floats


def solve(node: Node) -> int:
    """The best offer at a node, or NOT_WORTH."""
    offers = np.flatnonzero(node.prices < np.inf)
    objective = node.objective.scaled(node.stake)
    features = node.space.costs.offers["feature"][offers]
    sizes = np.array([len(node.problem.coders[feature].states) for feature in features], np.int64)
    strides = np.cumprod([1, *(sizes + 1)])
    masses = np.zeros((strides[-1], node.problem.target.n_labels))
    lattice = Lattice(sizes, strides, np.zeros(len(sizes), np.int64), masses, np.zeros(len(masses)))
    stack = node.problem.model.copy(node.shared(), node.level, len(offers) + 1)
    _fill_outcomes(stack, features, np.ones(len(offers) + 1), lattice)
    lattice.places[:] = 0
    best = _sweep(objective, lattice, _step_prices(node, offers), np.empty(masses.shape[1]))
    return NOT_WORTH if best < 0 else int(offers[best])


def _step_prices(node: Node, offers: Integers) -> Floats:
    """By the set of offers taken, as bits, the price of each further one; infinite where it is barred."""
    costs = node.space.costs
    sets, bits = np.arange(2 ** len(offers)), 1 << np.arange(len(offers))
    bit_of = dict(zip(offers.tolist(), bits.tolist(), strict=True))
    incurred_by = np.zeros(len(costs.charges), np.int64)
    needs = np.zeros(len(offers), np.int64)
    for place, (offer, bit) in enumerate(bit_of.items()):
        incurred_by[node.problem.offers[offer].charges] |= bit
        needs[place] = sum(bit_of.get(need, 0) for need in prerequisites(costs, offer))
    incurred = np.flatnonzero(incurred_by)
    bills = (sets[:, None] & incurred_by[incurred] > 0) @ node.space.unpaid[node.level, incurred]
    after = bills[sets[:, None] | bits]
    allowed = (sets[:, None] & needs == needs) & (after <= money_left(node.objective.budget, node.spent))
    return np.where(allowed, after - bills[:, None], np.inf)


@specialised
def _fill_outcomes(belief: Stack, features: Integers, chances: Floats, lattice: Lattice) -> None:
    """P(outcomes, label) for the histories in which every feature is read."""
    sizes, strides, states, masses = lattice.sizes, lattice.strides, lattice.places, lattice.masses
    depth = 0
    while depth >= 0:
        if states[depth] == sizes[depth]:
            states[depth] = 0
            depth -= 1
            states[depth] += 1
            continue
        copy_level(belief, depth, depth + 1)
        chance = chances[depth] * suppose(belief, depth + 1, features[depth], states[depth])
        if chance > 0 and depth + 1 < len(features):
            depth += 1
            chances[depth] = chance
            continue
        history = 0
        for axis in range(len(features)):
            history += states[axis] * strides[axis]
        posterior = posterior_at(belief, depth + 1)
        for label in range(len(posterior) if chance > 0 else 0):
            masses[history, label] = chance * posterior[label]
        states[depth] += 1


@with_fixed_types
@lean_kernel
def _sweep(objective: Objective, lattice: Lattice, prices: Floats, posterior: Floats) -> int:
    """The best first feature, or -1 to stop. Values are weighted by their history's chance."""
    sizes, strides, places = lattice.sizes, lattice.strides, lattice.places
    masses = lattice.masses
    values = lattice.values
    read = len(prices) - 1
    choice = -1
    for history in range(len(masses)):
        for axis in range(len(sizes)):
            if places[axis] == sizes[axis]:
                for back in range(1, sizes[axis] + 1):
                    for label in range(len(posterior)):
                        masses[history, label] += masses[history - back * strides[axis], label]
                break
        chance, choice = 0.0, -1
        for label in range(objective.groups[1]):
            chance += masses[history, label]
        if chance > 0:
            for label in range(len(posterior)):
                posterior[label] = masses[history, label] / chance
            confident = not objective.fitted_stopping and is_confident(objective, posterior)
            most = chance * worst_loss(objective, posterior)
            best = (
                most if confident and not objective.weighs_errors else chance * payoff(objective, posterior)
            )
            for axis in range(len(sizes)):
                price = chance * prices[read, axis]
                # No purchase can win more than the worst loss.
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


@specialised
def _appraise(
    belief: Stack, space: Workspace, level: int, offer: int, paths: int, seed: int, steps: int
) -> tuple[float, int, bool]:
    """`roll_out`; or for NOT_WORTH, score the offers and value stopping. One kernel compiles sooner."""
    if offer != NOT_WORTH:
        return roll_out(belief, space, level, offer, 1 / paths, seed, steps)
    score_offers(belief, space, level)
    return stopping_value(belief, space, level)[0], 0, True


class Lookahead(Search):
    """Tries every offer as the next purchase, with greedy's purchases after it, as deep as the work allows.

    This is a rollout policy (Bertsekas, Tsitsiklis and Wu 1997). It sees what greedy cannot: a feature that
    informs only with another, one that tells which others matter, and a fee that later purchases share.
    Once few enough features are left, the same work solves the rest exactly.

    A decision takes about `work`, in the units of `step_work`.
    If the work is `shared`, a node gets the part of it that matches its chance, and greedy takes over
    where that is too little to try every offer. All cases together then cost a bounded amount.
    """

    name = "lookahead"

    def __init__(self, problem: Problem, work: float, *, shared: bool) -> None:
        super().__init__(problem)
        self.most_steps = max(int(work / problem.model.step_work), 8)
        self.shared = shared
        if shared:
            self.planned_chance = _LEAST_STEPS_AN_OFFER * len(problem.offers) / self.most_steps

    def steps(self, node: Node) -> int:
        if not self.shared:
            return self.most_steps
        return int(self.most_steps * 2.0 ** round(math.log2(node.space.nodes["chance"][node.level])))

    def search(self, node: Node, steps: int) -> int:
        if (
            optimal_work(node.problem, np.flatnonzero(node.prices < np.inf))
            <= steps * node.problem.model.step_work
        ):
            return solve(node)
        stopping = _appraise(node.shared(), node.space, node.level, NOT_WORTH, 1, 0, 0)[0]
        scores = node.space.scores[node.level].astype(
            np.float32
        )  # so that rounding errors do not order tied offers
        offers = sorted(node.open_offers().values(), key=lambda offer: -scores[offer])
        margin = node.prices.min() * (TIE - 1) + stopping * 1e-14
        finalists, exact = _race(node, offers, steps)
        best, to_beat = NOT_WORTH if exact else ASK_GREEDY, np.array([stopping])
        for offer, values in finalists.items():
            # Greedy's choice comes first, and gives way only to one that is clearly better.
            lead = values - to_beat
            doubt = (
                0.0
                if offer == offers[0]
                else _STANDARD_ERRORS * lead.std() / math.sqrt(max(len(lead) - 1, 1))
            )
            if lead.mean() > doubt + margin:
                best = offer if exact or offer != offers[0] else ASK_GREEDY
                to_beat = values
        return best


def _race(node: Node, offers: list[int], steps: int) -> tuple[dict[int, Floats], bool]:
    """Independent estimates of the values of the first offer and its rivals, and whether they are exact.

    Rounds with ever more paths for ever fewer offers pick a rival, and the final then judges it afresh.
    """
    appraise = partial(_appraise, node.shared(), node.space, node.level)
    paths, final_steps, steps = 1, steps // 3, steps - steps // 3
    while True:
        values, spent, exact = {}, 0, True
        for offer in offers:
            values[offer], taken, whole = appraise(offer, paths, paths, steps)
            spent, exact = spent + taken, exact and whole
            if spent > steps:
                break
        if exact:
            return {offer: np.array([value]) for offer, value in values.items()}, len(values) == len(offers)
        steps -= spent
        affordable = len(values) * steps / (_GROWTH * max(spent, 1))
        ahead = sorted([*values][1:], key=lambda offer: -values[offer])[: max(int(affordable / 3), 1)]
        offers = [offer for offer in values if offer in ahead or offer == offers[0]]
        if affordable < 2 or paths >= _MOST_PATHS:
            break
        paths *= _GROWTH
    steps_a_path = max(spent, 1) / len(values) / paths
    paths = int(np.clip(final_steps / (2 * _FINAL_HEATS * steps_a_path), 1, _MOST_PATHS))
    seeds = range(1, _FINAL_HEATS + 1)
    return {
        offer: np.array([appraise(offer, paths, seed, final_steps)[0] for seed in seeds])
        for offer in [offers[0], *ahead[:1]]
    }, False
