"""A price list as arrays, and what each purchase would cost a case now.

An *offer* is one way to get a feature: alone, or in a panel. It incurs *charges* (its own price or its
panel's, and any fees), and a case pays each charge once. So paying for a panel makes the rest of it free.
"""

from collections.abc import Container
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs._utils.names import listing
from pgfs.costs.costs import Costs
from pgfs.errors import InputError
from pgfs.tables.coders import MISSING, UNREAD

OFFER = np.dtype([(name, np.int64) for name in ("feature", "charges", "needs", "reveals", "end")])
"""A feature, and the starts of three lists: charges, offers to take in order, and what those reveal."""


@by_reference
class Market(NamedTuple):
    offers: np.ndarray
    lists: Integers
    charges: Floats


class Offer(NamedTuple):
    name: str
    """The feature's name, or its panel's."""
    feature: str
    members: tuple[str, ...]
    charges: list[int]


def list_offers(costs: Costs) -> tuple[list[Offer], Floats]:
    """The offers of a price list that names its features, and the amount of each charge."""
    assert isinstance(costs.prices, dict)
    if clash := costs.panels.keys() & set(costs.features):
        raise InputError(f"{clash.pop()!r} is the name of both a panel and a feature.")
    products = {name: (price, (name,)) for name, price in costs.prices.items()} | costs.panels
    offers, fees = [], dict[str, list[int]]()
    for fee, (_, group) in enumerate(costs.fees.values(), start=len(products)):
        for feature in group:
            fees.setdefault(feature, []).append(fee)
    for charge, (name, (_, members)) in enumerate(products.items()):
        charges = [charge, *sorted({fee for member in members for fee in fees.get(member, ())})]
        offers += [Offer(name, feature, members, charges) for feature in members]
    return offers, np.array([price for price, _ in [*products.values(), *costs.fees.values()]], float)


def compile_market(costs: Costs, offers: list[Offer], charges: Floats, known: Container[str] = ()) -> Market:
    """A `known` prerequisite is met, whatever it would itself have required."""
    position = {name: index for index, name in enumerate(costs.features)}
    records, lists = [], list[int]()
    for offer, needs in zip(offers, _chains(costs, offers, charges, known), strict=True):
        reveals = sorted({position[name] for need in needs for name in offers[need].members})
        starts = accumulate(map(len, [offer.charges, needs, reveals]), initial=len(lists))
        records.append((position[offer.feature], *starts))
        lists += offer.charges + needs + reveals
    return Market(np.array(records, OFFER), np.array(lists, np.int64), charges)


def first_bills(offers: list[Offer], charges: Floats) -> list[float]:
    """What each offer costs as a case's first purchase, prerequisites apart."""
    amounts = charges.tolist()
    return [sum(amounts[charge] for charge in offer.charges) for offer in offers]


def _chains(costs: Costs, offers: list[Offer], charges: Floats, known: Container[str]) -> list[list[int]]:
    """For each offer, those to take for its prerequisites, in order, and then itself."""
    if not costs.requires:
        return [[index] for index in range(len(offers))]
    number = {(offer.name, offer.feature): index for index, offer in enumerate(offers)}
    dearest_first = sorted(range(len(offers)), key=first_bills(offers, charges).__getitem__, reverse=True)
    cheapest = {offers[index].feature: index for index in dearest_first}
    # A panel is bought whole, so what any member requires from outside comes before all of them.
    direct = {
        index: [
            number.get((offer.name, name), cheapest[name])
            for member in offer.members
            for name in costs.requires.get(member, ())
            if name not in known and (member == offer.feature or name not in offer.members)
        ]
        for index, offer in enumerate(offers)
    }
    chains: dict[int, list[int]] = {}
    try:
        for index in TopologicalSorter(direct).static_order():
            chains[index] = [
                *dict.fromkeys(need for earlier in direct[index] for need in chains[earlier]),
                index,
            ]
    except CycleError as error:
        circle = listing(offers[index].name for index in error.args[1])
        raise InputError(
            f"With panels bought whole, the prerequisites go round in a circle: {circle}."
        ) from None
    return [chains[index] for index in range(len(offers))]


def prerequisites(market: Market, offer: int) -> Integers:
    """The offers to take before this one."""
    return market.lists[market.offers[offer]["needs"] : market.offers[offer]["reveals"] - 1]


@subroutine
def quote(market: Market, codes: Codes, dues: Floats, counted: Integers, prices: Floats) -> None:
    """Each offer's price with its unmet prerequisites; infinite if it is read already or cannot be had."""
    for charge in range(len(counted)):
        counted[charge] = -1
    for offer in range(len(market.offers)):
        prices[offer] = quote_one(market, codes, dues, counted, offer)


@subroutine
def quote_one(market: Market, codes: Codes, dues: Floats, counted: Integers, offer: int) -> float:
    """One offer's price. `counted` is scratch space, in which `offer` must not stand yet."""
    record, price = market.offers[offer], 0.0
    if codes[record.feature] != UNREAD:
        return np.inf
    for item in range(record.needs, record.reveals):
        need = market.offers[market.lists[item]]
        if codes[need.feature] == MISSING:
            price = np.inf
        elif codes[need.feature] == UNREAD:
            for charge in span(market.lists, need.charges, need.needs):
                if counted[charge] != offer:
                    price += dues[charge]
                    counted[charge] = offer
    return price


@subroutine
def first_step(market: Market, codes: Codes, offer: int) -> int:
    """An offer's first unmet prerequisite, or the offer itself."""
    for need in span(market.lists, market.offers[offer].needs, market.offers[offer].reveals):
        if codes[market.offers[need].feature] == UNREAD:
            return need
    return offer


@subroutine
def pay(market: Market, dues: Floats, offer: int, settle: bool) -> float:
    """What an offer itself costs now. Once settled, its charges are not due again."""
    price = 0.0
    for charge in span(market.lists, market.offers[offer].charges, market.offers[offer].needs):
        price += dues[charge]
        dues[charge] = 0.0 if settle else dues[charge]
    return price
