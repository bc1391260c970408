"""What an offer is worth if greedy takes over after it and stops at the best moment.

Each history's value is its payoff plus a gain from going on. The gain of the next test is known exactly
from its joint table, so only the gains of later tests need a walk through the tree of outcomes. Unlikely
branches are either cut, which gives a value that some real policy achieves, or sampled, which favours no
offer for finishing sooner.
"""

import numpy as np

from pgfs._compile.kernels import subroutine
from pgfs.acquisition.core.desk import Desk, branch, price_offers, score_offers
from pgfs.acquisition.core.rules import is_confident, payoff, stake, tabulate_payoffs
from pgfs.costs.model import first_step, pay
from pgfs.inference.beliefs import chance_of, suppose
from pgfs.measures.information import entropy
from pgfs.tables.coders import UNREAD

_GOLDEN = 0.6180339887498949
_FEW_PATHS = 4
_DEPTH = 20
SEARCH_LEVELS = _DEPTH + 2
"""The levels of a desk that a search needs beyond those of the loop."""


@subroutine
def stopping_value(desk: Desk, level: int) -> tuple[float, bool]:
    """The payoff of stopping, and whether confidence requires it. As the aim, it wins the stake."""
    rules, bounds, posterior = desk.rules, desk.engine.label_bounds, desk.beliefs.posterior[level]
    confident = is_confident(rules, bounds, posterior)
    if confident and not rules.weighs_errors:
        return stake(rules, posterior), True
    return payoff(rules, bounds, posterior), confident


@subroutine
def best_single_test(desk: Desk, level: int) -> float:
    """For a scored level, the best payoff, net of its price, of taking one offer and stopping.

    Leaves each feature's expected payoff in `desk.information`.
    """
    tabulate_payoffs(desk.rules, desk.engine.label_bounds, desk.beliefs, level)
    for feature in range(len(desk.information)):
        desk.information[feature] = 0.0
        for column in range(desk.engine.sensors[1, feature], desk.engine.sensors[2, feature]):
            desk.information[feature] += desk.beliefs.spare[column]
    best = -np.inf
    for offer in range(len(desk.market.offers)):
        best = max(best, desk.information[desk.market.offers[offer].feature] - desk.prices[level, offer])
    return best


@subroutine
def _size_up(desk: Desk, level: int, unfinished: int) -> int:
    """Value an imagined history as a leaf. Returns the offer to go on with, or -1 if none could pay."""
    history, market = desk.histories[level], desk.market
    history.best, confident = stopping_value(desk, level)
    cheapest, _ = price_offers(desk, level)
    least_price = desk.prices[level, cheapest]
    risk = stake(desk.rules, desk.beliefs.posterior[level]) - history.best
    if cheapest < 0 or risk <= least_price or (confident and least_price > 0):
        return -1
    offer = score_offers(desk, level)
    history.best = max(history.best, best_single_test(desk, level))
    offer = unfinished if unfinished >= 0 else cheapest if least_price == 0 else offer
    history.onward = desk.information[
        market.offers[first_step(market, desk.beliefs.codes[level], offer)].feature
    ]
    return offer


@subroutine
def _looks_worthwhile(desk: Desk, level: int, stopping: float) -> bool:
    """Whether the chosen offer would pay if risk fell in proportion to entropy."""
    posterior, offer = desk.beliefs.posterior[level], desk.histories[level].offer
    risk = stake(desk.rules, posterior) - stopping
    return bool(desk.prices[level, offer] == 0 or desk.scores[level, offer] * risk > entropy(posterior))


@subroutine
def roll_out(
    desk: Desk, root: int, offer: int, least_chance: float, seed: int, steps: int
) -> tuple[float, int, bool]:
    """An offer's expected payoff net of prices, the steps taken, and whether every branch was followed.

    A branch less likely than `least_chance` is sampled if there is a `seed`, and cut if that is 0.
    All are cut once `steps` are used up.
    """
    engine, market, beliefs, histories = desk.engine, desk.market, desk.beliefs, desk.histories
    chosen, start = histories[root].offer, histories[root].chance
    level, taken, whole = root, 0, True
    histories[root].offer, histories[root].chance, histories[root].lot = offer, 1.0, seed * _GOLDEN % 1
    histories[root].outcome, histories[root].onward, histories[root].best = 0, 0.0, -np.inf
    while True:
        here, below = histories[level], histories[level + 1]
        step = first_step(market, beliefs.codes[level], here.offer)
        feature, outcome = market.offers[step].feature, here.outcome
        if outcome == engine.sensors[2, feature] - engine.sensors[1, feature]:
            value = max(here.best, here.onward - pay(market, desk.dues[level], step, False))
            if level == root:
                here.offer, here.chance = chosen, start
                return value, taken, whole
            gain = value - payoff(desk.rules, engine.label_bounds, beliefs.posterior[level])
            level -= 1
            histories[level].onward += here.chance / histories[level].chance * gain
            continue
        here.outcome += 1
        chance = here.chance * chance_of(engine, beliefs, level, feature, outcome)
        weight = chance
        if seed and 0 < chance < least_chance:
            # Systematic sampling: a branch that is drawn stands in for those passed over.
            here.lot += chance / least_chance
            weight, here.lot, whole = np.floor(here.lot) * least_chance, here.lot % 1, False
        if weight == 0 and level > root:
            continue
        branch(desk, level)
        if suppose(engine, beliefs, level + 1, feature, outcome) == 0:
            continue
        stopping = payoff(desk.rules, engine.label_bounds, beliefs.posterior[level + 1])
        here.onward += chance * stopping if level == root else 0.0
        taken += 1
        if weight == 0:
            continue
        below.spent += pay(market, desk.dues[level + 1], step, True)
        below.chance, below.outcome, below.lot = weight, 0, (taken * taken + seed * seed * 7) * _GOLDEN % 1
        unread = beliefs.codes[level + 1, market.offers[here.offer].feature] == UNREAD
        below.offer = _size_up(desk, level + 1, here.offer if unread else -1)
        room = below.offer >= 0 and weight >= least_chance and taken < steps and level + 1 - root < _DEPTH
        if room and seed and weight < _FEW_PATHS * least_chance:
            # The better of stopping and so few sampled paths would be hindsight, so decide beforehand.
            room, whole = below.best > stopping or _looks_worthwhile(desk, level + 1, stopping), False
            below.best = -np.inf if room else below.best
        if room:
            level += 1
        else:
            whole &= below.offer < 0
            here.onward += weight / here.chance * (below.best - stopping)
