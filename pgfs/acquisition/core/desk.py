"""The state that compiled policies and the loop work on, and the steps that they share.

A *history* is what has been asked and answered so far. A desk holds a stack of them: the loop stacks
one where cases part ways, and a search stacks those that it merely imagines.
"""

from typing import NamedTuple

import numpy as np

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Floats, Integers
from pgfs.acquisition.core.rules import Rules
from pgfs.costs.model import Market, quote
from pgfs.inference.beliefs import Beliefs, copy_belief, copy_row, stack_on
from pgfs.inference.engine import Engine
from pgfs.inference.messages import fill
from pgfs.inference.scoring import add_scaled, measure_information
from pgfs.measures.information import add_mutual_information, entropy
from pgfs.tables.coders import UNREAD

# What a history may do in place of taking an offer. The second line has the reasons to stop.
UNDECIDED, ASK_POLICY, ASK_GREEDY = range(-1, -4, -1)
CONFIDENT, NOT_WORTH, BUDGET, UNINFORMATIVE, EXHAUSTED, POLICY = range(-4, -10, -1)

LEAST_INFORMATION = 1e-9
"""In nats. A test that tells less does not inform."""
TIE = 1 + 1e-9

HISTORY = np.dtype(
    [
        ("spent", np.float64),
        ("chance", np.float64),
        ("asked", np.int64),
        ("bought", np.int64),
        ("offer", np.int64),
        ("outright", np.int64),  # whether to take the offer as it is, and not its prerequisites first
        # The loop's cases that share the history.
        ("first", np.int64),
        ("last", np.int64),
        # A search's progress through the offer's outcomes.
        ("outcome", np.int64),
        ("onward", np.float64),
        ("best", np.float64),
        ("lot", np.float64),
    ]
)


@by_reference
class Desk(NamedTuple):
    engine: Engine
    market: Market
    rules: Rules
    beliefs: Beliefs
    histories: np.ndarray
    dues: Floats
    """By level and charge: what is still to pay."""
    prices: Floats
    """By level and offer; infinite where the offer cannot be taken."""
    scores: Floats
    """By level and offer: information per price."""
    information: Floats
    """By feature, for the level last scored."""
    counted: Integers
    viewed: Floats
    """Scratch space for one target's joint tables."""


def open_desk(
    engine: Engine, market: Market, rules: Rules, prior: Beliefs, features: int, levels: int
) -> Desk:
    """A desk with the prior, and every charge due, at level 0."""
    histories, dues = np.zeros(levels, HISTORY), np.empty((levels, len(market.charges)))
    dues[0] = market.charges
    prices, scores = np.empty((levels, len(market.offers))), np.empty((levels, len(market.offers)))
    beliefs, counted = stack_on(prior, 0, levels), np.empty(len(market.charges), np.int64)
    scratch = np.empty(features), counted, np.empty((rules.views.shape[1], prior.joints.shape[1]))
    return Desk(engine, market, rules, beliefs, histories, dues, prices, scores, *scratch)


def new_history(chance: float, cases: int) -> tuple[float, ...]:
    return 0.0, chance, 0, 0, UNDECIDED, False, 0, cases, 0, 0.0, 0.0, 0.0


@subroutine
def money_left(budget: float, spent: float) -> float:
    return budget * (1 + 1e-12) - spent  # so that 0.1 + 0.2 fits a budget of 0.3


@subroutine
def branch(desk: Desk, level: int) -> None:
    """Copy a history to the next level."""
    copy_belief(desk.beliefs, level, level + 1)
    copy_row(desk.dues, level, level + 1)
    desk.histories[level + 1] = desk.histories[level]


@lean_kernel
def price_offers(desk: Desk, level: int) -> tuple[int, bool]:
    """Fill a level's prices. Returns the cheapest offer, or -1, and whether the budget ruled any out."""
    prices = desk.prices[level]
    quote(desk.market, desk.beliefs.codes[level], desk.dues[level], desk.counted, prices)
    left = money_left(desk.rules.budget, desk.histories[level].spent)
    cheapest, over_budget = -1, False
    for offer in range(len(prices)):
        if left < prices[offer] < np.inf:
            prices[offer], over_budget = np.inf, True
        if prices[offer] < (np.inf if cheapest < 0 else prices[cheapest]):
            cheapest = offer
    return cheapest, over_budget


@subroutine
def forced_choice(desk: Desk, level: int, cheapest: int, over_budget: bool, confident: bool) -> int:
    """What a priced level must do under any policy, or else UNDECIDED."""
    if cheapest >= 0 and desk.prices[level, cheapest] == 0:
        return cheapest
    if confident:
        return CONFIDENT
    if cheapest < 0 or desk.histories[level].bought >= desk.rules.most_features:
        return BUDGET if over_budget or cheapest >= 0 else EXHAUSTED
    return UNDECIDED


@subroutine
def offer_or_reason(best: int, over_budget: bool) -> int:
    """The best offer if there is one, and otherwise why not."""
    return best if best >= 0 else BUDGET if over_budget else UNINFORMATIVE


@subroutine
def _weigh_targets(desk: Desk, level: int) -> None:
    """Measure a tabulated level's information afresh, each target counting as much as its errors cost."""
    views, beliefs, sensors = desk.rules.views, desk.beliefs, desk.engine.sensors
    posterior, shares = beliefs.posterior[level], span(beliefs.posterior[level + 1], 0, views.shape[1])
    fill(desk.information, 0.0)
    for target in range(len(views)):
        for state in range(len(shares)):
            fill(desk.viewed[state], 0.0)
            shares[state] = 0.0
            for label in range(len(posterior)):
                weight = views[target, state, label]
                if weight * posterior[label] > 0:
                    add_scaled(desk.viewed[state], weight, beliefs.joints[label])
                    shares[state] += posterior[label]
        add_mutual_information(desk.viewed, shares, sensors[1], sensors[2], beliefs.spare, desk.information)


@subroutine
def measure_features(desk: Desk, level: int) -> None:
    measure_information(desk.engine, desk.beliefs, level, desk.information)
    if len(desk.rules.views):
        _weigh_targets(desk, level)


@lean_kernel
def score_offers(desk: Desk, level: int) -> int:
    """Fill the scores of a priced level. Returns the first of the best offers, or -1 if none informs."""
    measure_features(desk, level)
    return rate_offers(desk, level, entropy(desk.beliefs.posterior[level]))


@subroutine
def rate_offers(desk: Desk, level: int, uncertainty: float) -> int:
    """`score_offers`, once the features' information is on the desk."""
    market, codes = desk.market, desk.beliefs.codes[level]
    prices, scores = desk.prices[level], desk.scores[level]
    best, best_score = -1, 0.0
    for offer in range(len(prices)):
        # Features that come together count as telling their sum, up to all there is to know.
        information = 0.0
        for feature in span(market.lists, market.offers[offer].reveals, market.offers[offer].end):
            information += desk.information[feature] if codes[feature] == UNREAD else 0.0
        scores[offer] = (
            min(information, uncertainty) / prices[offer] if information > LEAST_INFORMATION else 0.0
        )
        if scores[offer] > best_score * TIE:
            best, best_score = offer, scores[offer]
    return best
