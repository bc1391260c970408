"""A price list as arrays, and what each purchase would cost a case now.

An *offer* is one way to get a feature: alone, or in a panel. It incurs *charges* (its own price or its
panel's, and any fees), and a case pays each charge once. So paying for a panel makes the rest of it free.
"""

from collections.abc import Container, Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Codes, Flags, Floats, Integers
from pgfs._utils.names import listing
from pgfs.costs.costs import Costs
from pgfs.errors import InputError
from pgfs.tables.coders import MISSING, UNREAD

OFFER = np.dtype(
    [
        (name, np.int64)
        for name in ("feature", "charges", "charges_end", "needs", "needs_end", "reveals", "reveals_end")
    ]
)
"""A feature, and the bounds of three lists: its charges, the offers to take, and what those reveal."""


@by_reference
class CostModel(NamedTuple):
    offers: np.ndarray
    lists: Integers
    """The offers of a panel share theirs, so that a large one takes little room."""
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
    # A panel of one feature may bear its name, unless the feature has a price of its own too.
    alone = {name for name, (_, members) in costs.panels.items() if members == (name,)} - costs.prices.keys()
    if clash := (costs.panels.keys() & set(costs.features)) - alone:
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


def compile_costs(
    costs: Costs, offers: list[Offer], charges: Floats, known: Container[str] = ()
) -> CostModel:
    """A `known` prerequisite is met, whatever it would itself have required."""
    position = {name: index for index, name in enumerate(costs.features)}
    records, lists = [], list[int]()
    charges_of: dict[str, tuple[int, int]] = {}
    revealed_by: dict[frozenset[str], tuple[int, int]] = {}

    def store(items: list[int]) -> tuple[int, int]:
        lists.extend(items)
        return len(lists) - len(items), len(lists)

    for offer, needs in zip(offers, _chains(costs, offers, charges, known), strict=True):
        if offer.name not in charges_of:
            charges_of[offer.name] = store(offer.charges)
        members = {offers[need].name: offers[need].members for need in needs}
        if (products := frozenset(members)) not in revealed_by:
            revealed_by[products] = store(
                sorted({position[name] for own in members.values() for name in own})
            )
        records.append(
            (position[offer.feature], *charges_of[offer.name], *store(needs), *revealed_by[products])
        )
    return CostModel(np.array(records, OFFER), np.array(lists, np.int64), charges)


def bill(offers: Iterable[Offer], unpaid: Any) -> float:
    """What some offers cost together, given what is unpaid of each charge. A shared charge counts once."""
    return float(sum(unpaid[charge] for charge in {charge for offer in offers for charge in offer.charges}))


def first_bills(offers: list[Offer], charges: Floats, requiring: Costs | None = None) -> list[float]:
    """What each offer costs as a case's first purchase: alone, or with the prerequisites of `requiring`."""
    amounts = charges.tolist()
    chains = (
        [[at] for at in range(len(offers))] if requiring is None else _chains(requiring, offers, charges, ())
    )
    return [bill(map(offers.__getitem__, needs), amounts) for needs in chains]


def _chains(costs: Costs, offers: list[Offer], charges: Floats, known: Container[str]) -> list[list[int]]:
    """For each offer, those to take for its prerequisites, in order, and then itself."""
    if not costs.requires:
        return [[index] for index in range(len(offers))]
    number = {(offer.name, offer.feature): index for index, offer in enumerate(offers)}
    dearest_first = sorted(range(len(offers)), key=first_bills(offers, charges).__getitem__, reverse=True)
    cheapest = {offers[index].feature: index for index in dearest_first}
    # A panel is bought whole, so what any member requires from outside comes before all of them.
    outside: dict[str, list[str]] = {}
    for product, members in {offer.name: offer.members for offer in offers}.items():
        needed = (name for member in members for name in costs.requires.get(member, ()))
        outside[product] = [name for name in dict.fromkeys(needed) if (product, name) not in number]
    direct = {
        index: [
            number.get((offer.name, name), cheapest[name])
            for name in (*outside[offer.name], *costs.requires.get(offer.feature, ()))
            if name not in known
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


def prerequisites(costs: CostModel, offer: int) -> Integers:
    """The offers to take before this one."""
    return costs.lists[costs.offers[offer]["needs"] : costs.offers[offer]["needs_end"] - 1]


@subroutine
def money_left(budget: float, spent: Any) -> Any:
    """What may still be spent, with an allowance for rounding, so that 0.1 + 0.2 fits a budget of 0.3."""
    return budget * (1 + 1e-12) - spent


@subroutine
def chain(costs: CostModel, offer: int) -> Integers:
    """The offers to take for an offer's prerequisites, in order, and then itself."""
    return span(costs.lists, costs.offers[offer]["needs"], costs.offers[offer]["needs_end"])


@subroutine
def charges_of(costs: CostModel, offer: int) -> Integers:
    return span(costs.lists, costs.offers[offer]["charges"], costs.offers[offer]["charges_end"])


@subroutine
def revealed(costs: CostModel, offer: int) -> Integers:
    """The features that come with an offer: its panel's, and those of its prerequisites."""
    return span(costs.lists, costs.offers[offer]["reveals"], costs.offers[offer]["reveals_end"])


@subroutine
def quote(costs: CostModel, codes: Codes, unpaid: Floats, counted: Flags, offer: int) -> float:
    """An offer's price with its unmet prerequisites; infinite if it is read already or cannot be had.

    `counted` is scratch space, a flag for each charge, which must be all false and is left so.
    """
    if codes[costs.offers[offer].feature] != UNREAD:
        return np.inf
    needs, price = chain(costs, offer), 0.0
    if len(needs) == 1:
        return pay(costs, unpaid, offer, False)
    for need in needs:
        if codes[costs.offers[need].feature] == MISSING:
            price = np.inf
        elif codes[costs.offers[need].feature] == UNREAD:
            for charge in charges_of(costs, need):
                price += 0.0 if counted[charge] else unpaid[charge]
                counted[charge] = True
    for need in needs:
        for charge in charges_of(costs, need):
            counted[charge] = False
    return price


@subroutine
def first_free(costs: CostModel, codes: Codes, unpaid: Floats, counted: Flags, start: int) -> int:
    """The first offer from `start` on that costs nothing now, or -1."""
    for offer in range(start, len(costs.offers)):
        if quote(costs, codes, unpaid, counted, offer) == 0:
            return offer
    return -1


@subroutine
def first_step(costs: CostModel, codes: Codes, offer: int) -> int:
    """An offer's first unmet prerequisite, or the offer itself."""
    for need in chain(costs, offer):
        if codes[costs.offers[need].feature] == UNREAD:
            return need
    return offer


@subroutine
def pay(costs: CostModel, unpaid: Floats, offer: int, settle: bool) -> float:
    """What an offer itself costs now. Once settled, its charges are not due again."""
    price = 0.0
    for charge in charges_of(costs, offer):
        price += unpaid[charge]
        if settle:
            unpaid[charge] = 0.0
    return price
