"""Buy the most information per price, for as long as going on is expected to pay."""

import numpy as np

from pgfs._compile.kernels import subroutine
from pgfs.acquisition.core.desk import NOT_WORTH, TIE, UNINFORMATIVE, Desk
from pgfs.acquisition.core.rules import payoff, stake
from pgfs.acquisition.policies.rollout import best_single_test, roll_out
from pgfs.inference.scoring import likeliest
from pgfs.measures.information import entropy

_LEAST_CHANCE = 1 / 32
_NO_DEEPER = 2.0
_PLENTY = 0.5


@subroutine
def _many_weak_tests_would_pay(desk: Desk, level: int, risk: float) -> bool:
    """Whether a run of tests too long to search is likely to pay.

    In a sequential test of many weak observations, going on pays about while a test's information, in nats,
    times the cost of an error exceeds its price. Such tests must also hold much of what is left to know.
    """
    bounds, posterior = desk.engine.label_bounds, desk.beliefs.posterior[level]
    errors = 0.0
    for target in range(len(bounds) - 1):
        errors += 1 - posterior[likeliest(posterior, bounds, target)]
    information = 0.0
    for offer in range(len(desk.market.offers)):
        if desk.scores[level, offer] * risk > errors:
            information += desk.scores[level, offer] * desk.prices[level, offer]
    return information > _PLENTY * entropy(posterior)


@subroutine
def weigh_errors(desk: Desk, level: int, best: int, least_price: float) -> int:
    """For a scored level, the offer to take when errors have a price, or the reason to stop.

    That no single test can change the decision is no reason. Greedy first follows its own choice some way
    ahead, and then tries the other offers as the first of a pair, the most informative first.
    """
    posterior = desk.beliefs.posterior[level]
    stopping = payoff(desk.rules, desk.engine.label_bounds, posterior)
    risk = stake(desk.rules, posterior) - stopping
    if risk <= least_price:
        return NOT_WORTH
    if best >= 0 and best_single_test(desk, level) > stopping + least_price * (TIE - 1):
        return best
    promising = best >= 0 and _many_weak_tests_would_pay(desk, level, risk)
    prices, scores, steps = desk.prices[level], desk.scores[level], desk.rules.search_steps
    while steps > 0:
        offer, offer_score = -1, -np.inf
        for other in range(len(prices)):
            if prices[other] < risk and scores[other] > offer_score * TIE:
                offer, offer_score = other, scores[other]
        if offer < 0:
            break
        value, taken, whole = roll_out(
            desk, level, offer, _LEAST_CHANCE if offer == best else _NO_DEEPER, 0, steps // 2
        )
        if value > stopping + least_price * (TIE - 1) or (offer == best and promising and not whole):
            return offer
        scores[offer], steps = -np.inf, steps - taken
    return NOT_WORTH if best >= 0 else UNINFORMATIVE
