"""The state that the loop and the searches work on, beside a belief.

A *node* is what has been asked and answered so far. A workspace holds a stack of nodes, level for level with
the belief's: the loop adds one where cases part ways, and a search adds those that it only imagines.
"""

from typing import NamedTuple

import numpy as np

from pgfs._compile.kernels import copy, lean_kernel, specialised, subroutine
from pgfs._compile.linking import by_reference
from pgfs._utils.arrays import Codes, Flags, Floats, Integers
from pgfs.acquisition.objective import Objective, payoff, worst_loss
from pgfs.costs.model import CostModel, money_left, quote
from pgfs.inference.belief import Stack, copy_level, measure_offers
from pgfs.tables.coders import UNREAD

# An *action* is an offer to take, or one of these. The second line has the reasons to stop.
UNDECIDED, ASK_POLICY, ASK_GREEDY, BY_CASE = range(-1, -5, -1)
CONFIDENT, NOT_WORTH, BUDGET, UNINFORMATIVE, EXHAUSTED, POLICY = range(-5, -11, -1)

TIE = 1 + 1e-9

NODE = np.dtype(
    [
        ("spent", np.float64),
        ("chance", np.float64),
        ("stake", np.float64),  # of the case in focus
        ("asked", np.int64),
        ("bought", np.int64),
        ("paid", np.int64),  # the purchases that had a price
        ("action", np.int64),
        ("planned", np.int64),  # the policy's action, or ASK_POLICY until it is asked
        ("outright", np.int64),  # whether to take the offer as it is, and not its prerequisites first
        ("free", np.int64),  # the free offer last found since anything was paid, or -1
        # The loop's cases that share the node, and the place up to which their own actions are settled.
        ("first", np.int64),
        ("last", np.int64),
        ("settled", np.int64),
        # A search's progress through the offer's outcomes.
        ("outcome", np.int64),
        ("onward", np.float64),
        ("best", np.float64),
        ("lot", np.float64),
    ]
)


@by_reference
class Workspace(NamedTuple):
    costs: CostModel
    objective: Objective
    nodes: np.ndarray
    codes: Codes
    """By level and feature. UNREAD unless it is known or has been asked for."""
    unpaid: Floats
    """By level and charge."""
    prices: Floats
    """By level and offer; infinite where the offer cannot be taken."""
    scores: Floats
    """By level and offer: information per price."""
    # Scratch space by feature, by charge and by case.
    information: Floats
    counted: Flags
    spare_rows: Integers


def open_workspace(
    costs: CostModel, objective: Objective, features: int, cases: int, levels: int, chance: float
) -> Workspace:
    """A workspace whose level 0 holds all the cases, with nothing read and every charge unpaid."""
    offers, charges = len(costs.offers), len(costs.charges)
    nodes, codes = np.empty(levels, NODE), np.empty((levels, features), np.int32)
    unpaid = np.empty((levels, charges))
    prices = np.empty((levels, offers))
    scores = np.empty((levels, offers))
    nodes[0] = 0.0, chance, 1.0, 0, 0, 0, UNDECIDED, ASK_POLICY, False, -1, 0, cases, -1, 0, 0.0, 0.0, 0.0
    codes[0], unpaid[0] = UNREAD, costs.charges
    scratch = np.empty(features), np.zeros(charges, bool), np.empty(cases, np.int64)
    return Workspace(costs, objective, nodes, codes, unpaid, prices, scores, *scratch)


@subroutine
def branch(belief: Stack, space: Workspace, level: int) -> None:
    """Copy a node to the next level."""
    copy_level(belief, level, level + 1)
    copy(space.codes[level], space.codes[level + 1])
    copy(space.unpaid[level], space.unpaid[level + 1])
    space.nodes[level + 1] = space.nodes[level]


@subroutine
def payoff_at(space: Workspace, level: int, posterior: Floats) -> float:
    return space.nodes[level].stake * payoff(space.objective, posterior)


@subroutine
def worst_loss_at(space: Workspace, level: int, posterior: Floats) -> float:
    return space.nodes[level].stake * worst_loss(space.objective, posterior)


@subroutine
def risk_at(space: Workspace, level: int, posterior: Floats) -> float:
    """The expected loss of deciding now, at the stake of the case in focus."""
    return worst_loss_at(space, level, posterior) - payoff_at(space, level, posterior)


@lean_kernel
def price_offers(space: Workspace, level: int) -> tuple[int, bool]:
    """Fill a level's prices. Returns the cheapest offer, or -1, and whether the budget ruled any out."""
    prices, codes, unpaid = space.prices[level], space.codes[level], space.unpaid[level]
    left = money_left(space.objective.budget, space.nodes[level].spent)
    cheapest, least, over_budget = -1, np.inf, False
    for offer in range(len(prices)):
        price = quote(space.costs, codes, unpaid, space.counted, offer)
        if left < price < np.inf:
            price, over_budget = np.inf, True
        if price < least:
            cheapest, least = offer, price
        prices[offer] = price
    return cheapest, over_budget


@specialised
def score_offers(belief: Stack, space: Workspace, level: int) -> int:
    """Fill the scores of a priced level. Returns the first of the best offers, or -1 if none informs."""
    codes, prices, weights = space.codes[level], space.prices[level], space.objective.weights
    measure_offers(belief, level, space.costs, codes, prices, weights, space.information, space.scores[level])
    return divide_by_prices(space, level)


@subroutine
def divide_by_prices(space: Workspace, level: int) -> int:
    """Divide the information that stands in a level's scores by the prices. Returns the best offer."""
    prices, scores = space.prices[level], space.scores[level]
    best, best_score = -1, 0.0
    for offer in range(len(prices)):
        scores[offer] = scores[offer] / prices[offer] if prices[offer] < np.inf and scores[offer] > 0 else 0.0
        if scores[offer] > best_score * TIE:
            best, best_score = offer, scores[offer]
    return best
