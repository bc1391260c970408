"""The purchases that lie ahead of a case, if it follows a fixed order as far as its money goes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import kernel
from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.acquisition.belief import Node
from pgfs.acquisition.problem import Problem
from pgfs.costs.model import CostModel, chain, first_bills, first_free, money_left, pay, quote
from pgfs.tables.coders import MISSING, UNREAD

_NO_MERIT = 1e-12
_STAKE_BITS = 5
"""Each stake needs stages of its own, so stakes are rounded to this many binary digits."""


class Queue(NamedTuple):
    offers: Integers
    features: Integers
    prices: Floats
    """Each one's price once those before it are paid for, over the case's stake."""
    keys: NDArray[np.uint64]
    """A hash of the queue from each place on."""
    over_budget: bool


class Spending(NamedTuple):
    """What a case has read, what is still unpaid, the money that it has left, and its stake."""

    codes: Codes
    unpaid: Floats
    money: float
    stake: float

    @classmethod
    def at(cls, node: Node) -> "Spending":
        money = money_left(node.objective.budget, node.spent)
        mantissa, exponent = math.frexp(node.stake)
        stake = math.ldexp(round(mantissa * 2**_STAKE_BITS), exponent - _STAKE_BITS)
        return cls(node.codes, node.space.unpaid[node.level], money, max(stake, 1e-100))

    @classmethod
    def fresh(cls, problem: Problem, budget: float = np.inf, stake: float = 1.0) -> "Spending":
        codes = np.full(len(problem.coders), UNREAD, np.int32)
        return cls(codes, problem.cost_model.charges.copy(), money_left(budget, 0.0), stake)

    def queue(self, costs: CostModel, order: Integers) -> Queue:
        """The offers of `order` that can be had, each after its prerequisites."""
        return Queue(*_line_up(costs, order, self.codes.copy(), self.unpaid.copy(), self.money, self.stake))

    def after(self, costs: CostModel, feature: int, code: int) -> "Spending":
        """Once a feature that is sold in one way has been asked for."""
        codes, unpaid = self.codes.copy(), self.unpaid.copy()
        codes[feature], offer = code, (costs.offers["feature"] == feature).argmax()
        price = 0.0 if code == MISSING else _settle(costs, unpaid, offer)
        return Spending(codes, unpaid, self.money - price, self.stake)

    def free_offer(self, costs: CostModel) -> int | None:
        """The first offer that costs nothing now, which the loop takes without asking a policy."""
        offer = _first_free(costs, self.codes, self.unpaid)
        return None if offer < 0 else offer


def first_queue(problem: Problem, order: Integers, budget: float = np.inf) -> Queue:
    """The queue of a case that has bought nothing."""
    return Spending.fresh(problem, budget).queue(problem.cost_model, order)


def rank_offers(problem: Problem, merits: Floats) -> Integers:
    """The offers with any merit, by merit per price. A panel counts as its members, and stays together."""
    merit = dict(zip(problem.features.names, merits.tolist(), strict=True))
    products = {offer.name: offer.members for offer in problem.offers}
    total = {name: sum(map(merit.__getitem__, members)) for name, members in products.items()}
    totals = np.array([total[offer.name] for offer in problem.offers])
    prices = np.array(first_bills(problem.offers, problem.cost_model.charges))
    useful = np.flatnonzero(totals > _NO_MERIT)
    with np.errstate(divide="ignore"):
        scores = (totals[useful] / prices[useful]).astype(np.float32)  # so that rounding orders no ties
    return useful[np.argsort(-scores, kind="stable")]


@kernel
def _settle(costs: CostModel, unpaid: Floats, offer: int) -> float:
    return pay(costs, unpaid, offer, True)


@kernel
def _first_free(costs: CostModel, codes: Codes, unpaid: Floats) -> int:
    return first_free(costs, codes, unpaid, np.zeros(len(unpaid), np.bool_), 0)


@kernel
def _line_up(
    costs: CostModel, order: Integers, codes: Codes, unpaid: Floats, money: float, stake: float
) -> tuple[Integers, Integers, Floats, NDArray[np.uint64], bool]:
    offers, features = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    prices, counted = np.empty(len(codes)), np.zeros(len(unpaid), np.bool_)
    length, over_budget = 0, False
    for offer in order:
        price = quote(costs, codes, unpaid, counted, offer)
        over_budget |= money < price < np.inf
        if price > money or price == np.inf:
            continue
        money -= price
        for need in chain(costs, offer):
            feature = costs.offers[need].feature
            if codes[feature] == UNREAD:
                offers[length], features[length] = need, feature
                prices[length] = pay(costs, unpaid, need, True) / stake
                codes[feature], length = 0, length + 1
    keys, key = np.empty(length, np.uint64), np.uint64(0)
    for place in range(length - 1, -1, -1):
        for word in (np.uint64(features[place] + 1), np.float64(prices[place]).view(np.uint64)):
            key = (key ^ word) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(29)
        keys[place] = key
    return offers[:length], features[:length], prices[:length], keys, over_budget
