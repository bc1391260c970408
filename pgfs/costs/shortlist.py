"""A table's price list, cut down to the columns that a model keeps."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.names import Names, closest, listing
from pgfs.costs.costs import Costs, Group
from pgfs.costs.model import first_bills, list_offers
from pgfs.errors import Hint, InputError


def table_costs(costs: Costs, columns: Names, usable: Sequence[str]) -> Costs:
    """The costs of the usable columns, each of which must have a price. Prices to spare are passed over."""
    surplus = [name for name in costs.features if not columns.matches(name)]
    if isinstance(costs.prices, dict):
        priced = {columns.names[at] for name in costs.features for at in columns.matches(name)}
        if unpriced := [name for name in usable if name not in priced]:
            raise _why_unpriced(unpriced, surplus, columns)
        costs = _without(costs, set(surplus), columns) if surplus else costs
    costs, wanted = costs.among(columns, usable), set(usable)
    _check_prerequisites(set(costs.with_prerequisites(usable)) - wanted)
    return _only(costs, wanted)


def _why_unpriced(unpriced: list[str], surplus: list[str], columns: Names) -> InputError:
    lack = f"There is no price for {listing(sorted(unpriced))}."
    if surplus and unpriced == list(columns.names) and all(re.fullmatch(r"x\d+", name) for name in unpriced):
        return InputError(
            f"The price list names {listing(surplus)}, but the table has no column names.",
            Hint(
                'In a pipeline, keep them with set_output(transform="pandas").',
                command="Give the table a header.",
            ),
        )
    if surplus:
        lack += f" The price list names {listing(surplus)}, which the table lacks: check the spelling."
    remedy = "Each column needs a price, not a blank: give one, 0 if it is free, or "
    return InputError(
        lack, Hint(remedy + "drop the column.", command=remedy + "leave the column out with {drop} or {id}.")
    )


def _without(costs: Costs, surplus: set[str], columns: Names) -> Costs:
    """The costs without some features that the table lacks, unless that would change another's bill."""
    assert isinstance(costs.prices, dict)
    for _, members in costs.panels.values():
        for name in surplus.intersection(members).difference(costs.prices):
            # Misspelt in a panel, a column would still have its own price, and so not be missed.
            if closest(name, set(columns.names).difference(members)):
                columns.index(name)
    kept = [name for name in costs.features if name not in surplus]
    _check_prerequisites(surplus.intersection(costs.with_prerequisites(kept)))
    in_fees = (name for _, members in costs.fees.values() for name in members)
    return _only(costs, {*kept, *in_fees, *costs.requires} - surplus)


def _check_prerequisites(absent: set[str]) -> None:
    if absent:
        raise InputError(
            f"{listing(sorted(absent))} must be bought before other features, but is not a column in use."
        )


def shortlist(costs: Costs, chosen: Iterable[str]) -> Costs:
    """The costs of some features, of what they require, and of what comes in a panel with any of those."""
    kept, grown = set[str](), set(chosen)
    while grown != kept:
        kept = grown
        mates = [
            name for _, members in costs.panels.values() if kept.intersection(members) for name in members
        ]
        grown = {*costs.with_prerequisites(kept), *mates}
    return _only(costs, kept)


def first_prices(costs: Costs, names: Sequence[str], *, prerequisites: bool = False) -> Floats:
    """The least that each feature costs as a case's first purchase, with its `prerequisites` or without."""
    offers, charges = list_offers(costs)
    least = dict.fromkeys(names, np.inf)
    for offer, price in zip(
        offers, first_bills(offers, charges, costs if prerequisites else None), strict=True
    ):
        least[offer.feature] = min(least[offer.feature], price)
    return np.array([*least.values()])


def _only(costs: Costs, kept: Collection[str]) -> Costs:
    assert isinstance(costs.prices, dict)

    def within(groups: dict[str, Group]) -> dict[str, Group]:
        cut = {
            name: (price, tuple(filter(kept.__contains__, members)))
            for name, (price, members) in groups.items()
        }
        return {name: group for name, group in cut.items() if group[1]}

    prices = {name: price for name, price in costs.prices.items() if name in kept}
    requires = {name: needs for name, needs in costs.requires.items() if name in kept}
    return Costs(prices, within(costs.fees), within(costs.panels), requires)
