"""The purchases that lie ahead of a case, if it follows a fixed order as far as its money goes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import kernel
from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.acquisition.core.desk import money_left
from pgfs.acquisition.core.problem import Problem
from pgfs.acquisition.core.run import Run
from pgfs.costs.model import Market, first_bills, pay, quote_one
from pgfs.tables.coders import MISSING, UNREAD

_NO_MERIT = 1e-12


class Queue(NamedTuple):
    offers: Integers
    features: Integers
    prices: Floats
    """Each one's price once those before it are paid for."""
    keys: NDArray[np.uint64]
    """A hash of the queue from each place on."""
    over_budget: bool


class Wallet(NamedTuple):
    """What a case has read, what is still due, and the money that it has left."""

    codes: Codes
    dues: Floats
    money: float

    @classmethod
    def of(cls, run: Run) -> "Wallet":
        desk, level = run.desk, run.level
        money = money_left(desk.rules.budget, desk.histories["spent"][level])
        return cls(desk.beliefs.codes[level], desk.dues[level], float(money))

    @classmethod
    def fresh(cls, problem: Problem, budget: float = np.inf) -> "Wallet":
        codes = np.full(len(problem.coders), UNREAD, np.int32)
        return cls(codes, problem.market.charges.copy(), money_left(budget, 0.0))

    def queue(self, market: Market, order: Integers) -> Queue:
        """The offers of `order` that can be had, each after its prerequisites."""
        return Queue(*_line_up(market, order, self.codes.copy(), self.dues.copy(), self.money))

    def after(self, market: Market, feature: int, code: int) -> "Wallet":
        """Once a feature that is sold in one way has been asked for."""
        codes, dues = self.codes.copy(), self.dues.copy()
        codes[feature], offer = code, (market.offers["feature"] == feature).argmax()
        return Wallet(codes, dues, self.money - (0.0 if code == MISSING else _settle(market, dues, offer)))

    def free_offer(self, market: Market) -> int | None:
        """The first offer that costs nothing now, which the loop takes without asking a policy."""
        offer = _first_free(market, self.codes, self.dues)
        return None if offer < 0 else offer


def first_queue(problem: Problem, order: Integers, budget: float = np.inf) -> Queue:
    """The queue of a case that has bought nothing."""
    return Wallet.fresh(problem, budget).queue(problem.market, order)


def rank_offers(problem: Problem, merits: Floats) -> Integers:
    """The offers with any merit, by merit per price. A panel counts as its members, and stays together."""
    merit = dict(zip(problem.features.names, merits.tolist(), strict=True))
    totals = np.array([sum(map(merit.__getitem__, offer.members)) for offer in problem.offers])
    prices = np.array(first_bills(problem.offers, problem.market.charges))
    useful = np.flatnonzero(totals > _NO_MERIT)
    with np.errstate(divide="ignore"):
        scores = (totals[useful] / prices[useful]).astype(np.float32)  # so that rounding orders no ties
    return useful[np.argsort(-scores, kind="stable")]


@kernel
def _settle(market: Market, dues: Floats, offer: int) -> float:
    return pay(market, dues, offer, True)


@kernel
def _first_free(market: Market, codes: Codes, dues: Floats) -> int:
    counted = np.full(len(dues), -1)
    for offer in range(len(market.offers)):
        if quote_one(market, codes, dues, counted, offer) == 0:
            return offer
    return -1


@kernel
def _line_up(
    market: Market, order: Integers, codes: Codes, dues: Floats, money: float
) -> tuple[Integers, Integers, Floats, NDArray[np.uint64], bool]:
    offers, features = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    prices, counted = np.empty(len(codes)), np.full(len(dues), -1)
    length, over_budget = 0, False
    for offer in order:
        price = quote_one(market, codes, dues, counted, offer)
        over_budget |= money < price < np.inf
        if price > money or price == np.inf:
            continue
        money -= price
        for need in market.lists[market.offers[offer].needs : market.offers[offer].reveals]:
            feature = market.offers[need].feature
            if codes[feature] == UNREAD:
                offers[length], features[length] = need, feature
                prices[length] = pay(market, dues, need, True)
                codes[feature], length = 0, length + 1
    keys, key = np.empty(length, np.uint64), np.uint64(0)
    for place in range(length - 1, -1, -1):
        for word in (np.uint64(features[place] + 1), np.float64(prices[place]).view(np.uint64)):
            key = (key ^ word) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(29)
        keys[place] = key
    return offers[:length], features[:length], prices[:length], keys, over_budget
