"""Price lists."""

import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from pgfs._utils.names import Names, as_list, listing
from pgfs.errors import InputError

Group = tuple[float, tuple[str, ...]]
Groups = Mapping[str, tuple[float, Iterable[str]]]


def as_amount(value: Any, what: str) -> float:
    """A sum of money: a finite number, zero or more."""
    is_number = isinstance(value, float | Real | Decimal) and not isinstance(
        value, bool
    )  # float is quick to see
    if not is_number or not 0 <= float(value) < math.inf:
        raise InputError(f"{what} must be a finite number, zero or more, not {value!r}.")
    return float(value)


class Costs:
    """What features cost, alone and together.

    Parameters
    ----------
    prices : number or mapping, default 1
        One price for every feature, or a price for each that can be bought alone.
    fees : mapping, optional
        By name, `(fee, features)`: a set-up fee, paid once, with the first of its features to be bought.
    panels : mapping, optional
        By name, `(price, features)`: features sold whole. One that `prices` names can also be bought alone.
    requires : mapping, optional
        For a feature, those that must be bought, or known, before it can be.

    Raises
    ------
    InputError
        If a price is not a finite number from 0 up, or the prerequisites go round in a circle.

    Examples
    --------
    >>> costs = Costs({"TSH": 20, "T3": 9, "age": 0}, fees={"blood": (2, ["TSH", "T3"])})
    >>> costs.total(["TSH"]), costs.total(["TSH", "T3"])
    (22.0, 31.0)
    """

    def __init__(
        self,
        prices: float | Mapping[str, float] | pd.Series = 1.0,
        fees: Groups | None = None,
        panels: Groups | None = None,
        requires: Mapping[str, Iterable[str]] | None = None,
    ) -> None:
        self.prices: float | dict[str, float]
        if isinstance(prices, Mapping | pd.Series):
            self.prices = {
                str(name): as_amount(price, f"The price of {name!r}") for name, price in prices.items()
            }
            if len(self.prices) < len(prices):
                raise InputError(f"The price list names a feature twice, among {listing(prices.keys())}.")
        else:
            self.prices = as_amount(prices, "costs, if not a mapping or a Costs,")
        self.fees = _groups(fees, "fee")
        self.panels = _groups(panels, "panel")
        self.requires = {str(name): _names(needs) for name, needs in _mapping(requires, "requires").items()}
        try:
            self._order = list(TopologicalSorter(self.requires).static_order())
        except CycleError as error:
            raise InputError(f"The prerequisites go round in a circle: {listing(error.args[1])}.") from None

    @classmethod
    def of(cls, costs: "Costs | float | Mapping[str, float] | pd.Series | pd.DataFrame | None") -> "Costs":
        """Take whatever a `costs` argument may be.

        Parameters
        ----------
        costs : Costs, number, mapping, Series, DataFrame or None
            None is a price of 1 for every feature.

        Returns
        -------
        Costs
            The same prices.
        """
        if isinstance(costs, pd.DataFrame):
            return cls.from_frame(costs)
        return costs if isinstance(costs, Costs) else cls(1.0 if costs is None else costs)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Read a price list with the columns `feature` and `cost`.

        With `group` and `cost_in_group`, the first feature bought from a group costs `cost`, and each later
        one `cost_in_group`. The difference is the group's fee.

        Parameters
        ----------
        frame : DataFrame
            A feature whose cost is empty is left out.

        Returns
        -------
        Costs
            The prices, and the groups' fees.

        Raises
        ------
        InputError
            If a column is absent, a feature is named twice, or a group's fee is not one number.
        """
        columns = Names(map(str, frame.columns), "column of the price list")
        grouped = columns.find("group") is not None
        wanted = ["feature", "cost", *(["group", "cost_in_group"] if grouped else [])]
        rows = frame.iloc[:, [columns.index(name) for name in wanted]].to_numpy(object).tolist()
        prices: dict[str, float] = {}
        fees: dict[str, tuple[float, list[str]]] = {}
        for feature, cost, *grouping in (row for row in rows if not pd.isna(row[1])):
            if pd.isna(feature):
                raise InputError(f"The price list has a cost of {cost} with no feature beside it.")
            if (name := str(feature)) in prices:
                raise InputError(f"The price list names {name!r} twice.")
            prices[name] = as_amount(cost, f"The cost of {name!r}")
            if grouping and not pd.isna(group := grouping[0]):
                later = as_amount(grouping[1], f"The cost_in_group of {name!r}")
                fee, members = fees.setdefault(str(group), (round(prices[name] - later, 10), []))
                if not math.isclose(prices[name] - later, fee, abs_tol=1e-9):
                    raise InputError(
                        f"In group {group!r}, {members[0]!r} is {fee:g} cheaper when bought later, but "
                        f"{name!r} is {prices[name] - later:g} cheaper. A group has one fee."
                    )
                members.append(name)
                prices[name] = later
        return cls(prices, fees)

    def among(self, names: Names, default: Iterable[str]) -> "Costs":
        """Restate these costs under a model's exact names.

        Parameters
        ----------
        names : Names
            The model's variables.
        default : iterable of str
            The features for which one price for all is spelt out.

        Returns
        -------
        Costs
            Costs that name every feature.

        Raises
        ------
        InputError
            If a name is unknown or repeated, or a fee or a prerequisite names a feature that has no price.
        """
        exact, panels = names.name, _renamed(self.panels, names.name)
        if isinstance(self.prices, dict):
            prices = {exact(name): price for name, price in self.prices.items()}
            if len(prices) < len(self.prices):
                raise InputError(f"The price list names a feature twice, among {listing(self.prices)}.")
        else:
            in_panels = {name for _, members in panels.values() for name in members}
            prices = {name: self.prices for name in default if name not in in_panels}
        requires = {exact(name): [*map(exact, needs)] for name, needs in self.requires.items()}
        costs = Costs(prices, _renamed(self.fees, exact), panels, requires)
        mentioned = [*costs._order, *(name for _, members in costs.fees.values() for name in members)]
        if unpriced := sorted(set(mentioned) - set(costs.features)):
            raise InputError(
                f"A fee or a prerequisite names {listing(unpriced)}, which has no price. "
                "It needs one even if it is usually known."
            )
        return costs

    @property
    def features(self) -> tuple[str, ...]:
        """The features that are named as being for sale."""
        alone = self.prices if isinstance(self.prices, dict) else ()
        return tuple(
            dict.fromkeys([*alone, *(name for _, members in self.panels.values() for name in members)])
        )

    def with_prerequisites(self, features: Iterable[str]) -> list[str]:
        """Add to some features all that they require.

        Parameters
        ----------
        features : iterable of str
            Some features.

        Returns
        -------
        list of str
            All of them, in an order in which they can be bought.
        """
        needed = dict.fromkeys(features)
        for name in reversed(self._order):
            if name in needed:
                needed.update(dict.fromkeys(self.requires.get(name, ())))
        return list(dict.fromkeys([*(name for name in self._order if name in needed), *needed]))

    def total(self, features: Iterable[str]) -> float:
        """Price some features, with their prerequisites and fees.

        Parameters
        ----------
        features : iterable of str
            Some features.

        Returns
        -------
        float
            The least bill.

        Raises
        ------
        InputError
            If one of them has no price.
        """
        wanted = set(self.with_prerequisites(_names(features)))
        in_panels = {name for _, members in self.panels.values() for name in members}
        alone = self.prices
        if not isinstance(alone, dict):
            alone = dict.fromkeys(wanted.union(self._order) - in_panels, alone)
        if unpriced := sorted(wanted - in_panels - alone.keys()):
            raise InputError(f"There is no price for {listing(unpriced)}.")
        if wanted.isdisjoint(in_panels):
            fees = [fee for fee, members in self.fees.values() if wanted.intersection(members)]
            return math.fsum([*fees, *(alone[name] for name in wanted)])
        return self._least_cover(
            wanted, [*((price, (name,)) for name, price in alone.items()), *self.panels.values()]
        )

    def _least_cover(self, wanted: set[str], products: list[Group]) -> float:
        """Which products to buy, and so which fees to pay, is a small integer program."""
        from scipy.optimize import LinearConstraint, milp

        groups = [*products, *self.fees.values()]
        own = np.eye(len(groups))
        amounts = np.array([amount for amount, _ in groups])

        def sellers(name: str) -> np.ndarray:
            return own[[index for index, (_, members) in enumerate(products) if name in members]].sum(axis=0)

        implied = [np.zeros(len(groups))]
        for index, (_, members) in enumerate(products):
            implied += [
                sellers(need) - own[index] for name in members for need in self.requires.get(name, ())
            ]
            fees = range(len(products), len(groups))
            implied += [own[fee] - own[index] for fee in fees if set(members).intersection(groups[fee][1])]
        constraints = LinearConstraint([*map(sellers, wanted)], lb=1), LinearConstraint(implied, lb=0)
        scaled = amounts / (amounts.min(where=amounts > 0, initial=1.0))
        solution = milp(
            scaled, integrality=1, bounds=(0, 1), constraints=constraints, options={"mip_rel_gap": 0}
        )
        if not solution.success:
            raise InputError(
                f"A panel with one of {listing(sorted(wanted))} requires a feature that has no price."
            )
        return math.fsum(amounts[solution.x > 0.5])

    def to_dict(self) -> dict[str, Any]:
        """Give the arguments that build these costs again.

        Returns
        -------
        dict
            Plain values, which JSON can hold.
        """
        return {"prices": self.prices, "fees": self.fees, "panels": self.panels, "requires": self.requires}

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, Costs) else NotImplemented

    def __repr__(self) -> str:
        return (
            f"Costs({', '.join(f'{name}={part!r}' for name, part in self.to_dict().items() if part != {})})"
        )


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, as_list(names))))


def _mapping(given: Mapping[str, Any] | None, argument: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{argument} must be a mapping by name, not a {type(given).__name__}.")
    return given or {}


def _groups(groups: Groups | None, kind: str) -> dict[str, Group]:
    checked = {}
    for name, group in _mapping(groups, f"{kind}s").items():
        if not (isinstance(group, tuple | list) and len(group) == 2 and isinstance(group[1], Iterable)):
            raise InputError(f"The {kind} {name!r} must be given as (price, features), not {group!r}.")
        checked[str(name)] = as_amount(group[0], f"The price of the {kind} {name!r}"), _names(group[1])
    return checked


def _renamed(groups: dict[str, Group], exact: Callable[[str], str]) -> dict[str, Group]:
    return {name: (price, tuple(map(exact, members))) for name, (price, members) in groups.items()}
