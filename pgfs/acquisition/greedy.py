"""The one chooser: buy the most information per price, for as long as going on is expected to pay.

Whether it pays is found by a *rollout*: what an offer is worth if greedy takes over after it and stops at the
best moment. Each node's value is its payoff plus a gain from going on. The gain of the next test is known
exactly from its joint table, so only the gains of later tests need a walk through the tree of outcomes.
Unlikely branches are either cut, which gives a value that some real policy achieves, or sampled, which
favours no offer for finishing sooner.
"""

import numpy as np

from pgfs._compile.kernels import generic, on_demand, specialised, subroutine
from pgfs._utils.arrays import Floats
from pgfs.acquisition.objective import ROUNDING, Objective, is_confident, tabulate_payoffs
from pgfs.acquisition.workspace import (
    ASK_GREEDY,
    BUDGET,
    CONFIDENT,
    EXHAUSTED,
    NOT_WORTH,
    TIE,
    UNINFORMATIVE,
    Workspace,
    branch,
    divide_by_prices,
    payoff_at,
    price_offers,
    risk_at,
    score_offers,
    worst_loss_at,
)
from pgfs.costs.model import first_step, pay
from pgfs.inference.belief import (
    BeliefModel,
    Stack,
    add_up_offers,
    chance_of,
    combination_chance,
    joint_tables,
    least_certain,
    measure_features,
    posterior_at,
    searchable,
    suppose,
)
from pgfs.measures.information import entropy
from pgfs.tables.coders import UNREAD

_LEAST_CHANCE = 1 / 32
_NO_DEEPER = 2.0
_PLENTY = 0.5
_GOLDEN = 0.6180339887498949
_FEW_PATHS = 4
_DEPTH = 20
SEARCH_LEVELS = _DEPTH + 2
"""The levels that a search needs beyond those of the loop."""


@subroutine
def choose(belief: Stack, space: Workspace, level: int, cheapest: int, over_budget: bool) -> int:
    """The action for the case in focus, at a priced level where nothing is free."""
    objective, node = space.objective, space.nodes[level]
    if reaches_confidence(belief, objective, level):
        return CONFIDENT
    if cheapest < 0 or node.bought >= objective.most_features:
        return BUDGET if over_budget or cheapest >= 0 else EXHAUSTED
    is_planned = node.chance >= objective.planned_chance and node.planned != ASK_GREEDY
    if is_planned and not objective.fitted_stopping:
        return node.planned
    if not may_go_on(belief, space, level):
        return NOT_WORTH
    best = weigh_stopping(belief, space, level, score_offers(belief, space, level), cheapest)
    if best == NOT_WORTH:
        return best
    return node.planned if is_planned else best if best >= 0 else BUDGET if over_budget else UNINFORMATIVE


@generic
def reaches_confidence(belief: Stack, objective: Objective, level: int) -> bool:
    posterior, enough = posterior_at(belief, level), objective.confidence - ROUNDING
    if is_confident(objective, posterior):
        return True
    if not objective.jointly or least_certain(posterior, objective.groups)[1] < enough:
        return False
    return combination_chance(belief, level, objective.groups, enough) >= enough


@specialised
def _is_met_jointly(belief: Stack, objective: Objective) -> bool:
    return reaches_confidence(belief, objective, 0)


def is_met_by_prior(model: BeliefModel, objective: Objective) -> bool:
    """Whether the objective's confidence holds before any evidence."""
    if np.maximum.reduceat(model.prior, objective.groups[:-1]).min() < objective.confidence - ROUNDING:
        return False
    return not objective.jointly or _is_met_jointly(model.open({}, 2)[0], objective)


@generic
def may_go_on(belief: Stack, space: Workspace, level: int) -> bool:
    """False stops the case in focus at once, and spares scoring its offers."""
    return True


@generic
def weigh_stopping(belief: Stack, space: Workspace, level: int, best: int, cheapest: int) -> int:
    """For a scored level: NOT_WORTH, or the offer to take, which is negative if none informs.

    A belief with a fitted rule for stopping registers its own version.
    """
    objective, posterior = space.objective, posterior_at(belief, level)
    if not (objective.weighs_errors or (best < 0 and objective.confidence > 1)):
        return best
    least_price = space.prices[level, cheapest]
    if risk_at(space, level, posterior) <= least_price:
        return NOT_WORTH
    return _look_ahead(searchable(belief), space, level, best, least_price, posterior)


@generic
@on_demand
def _look_ahead(
    belief: Stack, space: Workspace, level: int, best: int, least_price: float, posterior: Floats
) -> int:
    """That no single test can change the decision is no reason to stop.

    Greedy first follows its own choice some way ahead, and then tries the other offers as the first of a
    pair, the most informative first.
    """
    to_beat = payoff_at(space, level, posterior) + least_price * (TIE - 1)
    risk = risk_at(space, level, posterior)
    if best >= 0 and _best_single_test(belief, space, level) > to_beat:
        return best
    promising = best >= 0 and _many_weak_tests_would_pay(space, level, posterior, risk)
    prices, scores, steps = space.prices[level], space.scores[level], space.objective.search_steps
    while steps > 0:
        offer, offer_score = -1, -np.inf
        for other in range(len(prices)):
            if prices[other] < risk and scores[other] > offer_score * TIE:
                offer, offer_score = other, scores[other]
        if offer < 0:
            break
        least_chance = _LEAST_CHANCE if offer == best else _NO_DEEPER
        value, taken, whole = roll_out(belief, space, level, offer, least_chance, 0, steps // 2)
        if value > to_beat or (offer == best and promising and not whole):
            return offer
        scores[offer], steps = -np.inf, steps - taken
    return NOT_WORTH if best >= 0 else UNINFORMATIVE


@_look_ahead.register(type(None))
def _without_search(
    nothing: None, space: Workspace, level: int, best: int, least_price: float, posterior: Floats
) -> int:
    return best if best < 0 or _looks_worthwhile(space, level, best, posterior) else NOT_WORTH


@subroutine
def _looks_worthwhile(space: Workspace, level: int, offer: int, posterior: Floats) -> bool:
    """Whether an offer would pay if risk fell in proportion to entropy."""
    saved = space.scores[level, offer] * risk_at(space, level, posterior)
    return bool(space.prices[level, offer] == 0 or saved > entropy(posterior))


@subroutine
def _many_weak_tests_would_pay(space: Workspace, level: int, posterior: Floats, risk: float) -> bool:
    """Whether a run of tests too long to search is likely to pay.

    In a sequential test of many weak observations, going on pays about while a test's information, in nats,
    times the cost of an error exceeds its price. Such tests must also hold much of what is left to know.
    """
    errors = least_certain(posterior, space.objective.groups)[2]
    information = 0.0
    last = -1
    for offer in range(len(space.costs.offers)):
        if space.scores[level, offer] * risk > errors and space.costs.offers[offer].reveals != last:
            information += space.scores[level, offer] * space.prices[level, offer]
            last = space.costs.offers[offer].reveals  # a panel counts once
    return information > _PLENTY * entropy(posterior)


@subroutine
def stopping_value(belief: Stack, space: Workspace, level: int) -> tuple[float, bool]:
    """The payoff of stopping, and whether confidence requires it. As the only aim, it saves all loss."""
    objective, posterior = space.objective, posterior_at(belief, level)
    # Under a fitted rule it is the case's own posterior that must be confident, and not an imagined one.
    confident = not objective.fitted_stopping and is_confident(objective, posterior)
    if confident and not objective.weighs_errors:
        return worst_loss_at(space, level, posterior), True
    return payoff_at(space, level, posterior), confident


@subroutine
def _best_single_test(belief: Stack, space: Workspace, level: int) -> float:
    """For a scored level, the best payoff, net of its price, of reading one feature and stopping.

    Leaves each feature's expected payoff in `space.information`.
    """
    joints, starts, stops, spare = joint_tables(belief)
    tabulate_payoffs(space.objective, posterior_at(belief, level), joints, spare)
    for feature in range(len(space.information)):
        total = 0.0
        for column in range(starts[feature], stops[feature]):
            total += spare[column]
        space.information[feature] = space.nodes[level].stake * total
    best = -np.inf
    for offer in range(len(space.costs.offers)):
        best = max(best, space.information[space.costs.offers[offer].feature] - space.prices[level, offer])
    return best


@subroutine
def _value_leaf(belief: Stack, space: Workspace, level: int, unfinished: int) -> int:
    """Value an imagined node as a leaf. Returns the offer to go on with, or -1 if none could pay."""
    node, costs, codes = space.nodes[level], space.costs, space.codes[level]
    posterior = posterior_at(belief, level)
    node.best, confident = stopping_value(belief, space, level)
    cheapest, _ = price_offers(space, level)
    if cheapest < 0:
        return -1
    least_price = space.prices[level, cheapest]
    if worst_loss_at(space, level, posterior) - node.best <= least_price or (confident and least_price > 0):
        return -1
    # Scoring each panel as a whole would take too long here.
    measure_features(belief, level, space.objective.weights, space.information)
    add_up_offers(costs, codes, space.information, entropy(posterior), space.scores[level])
    offer = divide_by_prices(space, level)
    node.best = max(node.best, _best_single_test(belief, space, level))
    offer = unfinished if unfinished >= 0 else cheapest if least_price == 0 else offer
    if offer >= 0:
        node.onward = space.information[costs.offers[first_step(costs, codes, offer)].feature]
    return offer


@subroutine
def roll_out(
    belief: Stack, space: Workspace, root: int, offer: int, least_chance: float, seed: int, steps: int
) -> tuple[float, int, bool]:
    """An offer's expected payoff net of prices, the steps taken, and whether every branch was followed.

    A branch less likely than `least_chance` is sampled if there is a `seed`, and cut if that is 0.
    All are cut once `steps` are used up.
    """
    costs = space.costs
    nodes = space.nodes
    _, starts, stops, _ = joint_tables(belief)
    chosen, start = nodes[root].action, nodes[root].chance
    level, taken, whole = root, 0, True
    nodes[root].action, nodes[root].chance, nodes[root].lot = offer, 1.0, seed * _GOLDEN % 1
    nodes[root].outcome, nodes[root].onward, nodes[root].best = 0, 0.0, -np.inf
    while True:
        here, below = nodes[level], nodes[level + 1]
        step = first_step(costs, space.codes[level], here.action)
        feature, outcome = costs.offers[step].feature, here.outcome
        if outcome == stops[feature] - starts[feature]:
            value = max(here.best, here.onward - pay(costs, space.unpaid[level], step, False))
            if level == root:
                here.action, here.chance = chosen, start
                return value, taken, whole
            gain = value - payoff_at(space, level, posterior_at(belief, level))
            level -= 1
            nodes[level].onward += here.chance / nodes[level].chance * gain
            continue
        here.outcome += 1
        chance = here.chance * chance_of(belief, level, feature, outcome)
        weight = chance
        if seed and 0 < chance < least_chance:
            # Systematic sampling: a branch that is drawn stands in for those passed over.
            here.lot += chance / least_chance
            weight, here.lot, whole = np.floor(here.lot) * least_chance, here.lot % 1, False
        if weight == 0 and level > root:
            continue
        branch(belief, space, level)
        space.codes[level + 1, feature] = outcome
        if suppose(belief, level + 1, feature, outcome) == 0:
            continue
        posterior = posterior_at(belief, level + 1)
        stopping = payoff_at(space, level + 1, posterior)
        here.onward += chance * stopping if level == root else 0.0
        taken += 1
        if weight == 0:
            continue
        below.spent += pay(costs, space.unpaid[level + 1], step, True)
        below.chance, below.outcome, below.lot = weight, 0, (taken * taken + seed * seed * 7) * _GOLDEN % 1
        unread = space.codes[level + 1, costs.offers[here.action].feature] == UNREAD
        below.action = _value_leaf(belief, space, level + 1, here.action if unread else -1)
        room = below.action >= 0 and weight >= least_chance and taken < steps and level + 1 - root < _DEPTH
        if room and seed and weight < _FEW_PATHS * least_chance:
            # The better of stopping and so few sampled paths would be hindsight, so decide beforehand.
            room = below.best > stopping or _looks_worthwhile(space, level + 1, below.action, posterior)
            below.best, whole = -np.inf if room else below.best, False
        if room:
            level += 1
        else:
            whole &= below.action < 0
            here.onward += weight / here.chance * (below.best - stopping)
