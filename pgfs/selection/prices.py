"""Choosing a set of columns within a budget."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from pgfs._utils.arrays import Columns, Floats
from pgfs._utils.names import Names
from pgfs.costs.costs import Costs, as_amount
from pgfs.costs.model import money_left
from pgfs.costs.shortlist import table_costs
from pgfs.errors import Hint, InputError

_NEARLY_FREE = 1e-100


class Budget:
    """A price list over a table's columns, and what may be spent. The `kept` ones are on every bill."""

    def __init__(self, costs: Any, budget: float | None, names: list[str], kept: Sequence[int] = ()) -> None:
        self._names, self._kept = names, list(kept)
        self._costs = table_costs(Costs.of(costs), Names(names, "column"), names)
        self.limit = np.inf if budget is None else as_amount(budget, "budget")
        groups = [*self._costs.fees.values(), *self._costs.panels.values()]
        groups += [(0, (name, *needs)) for name, needs in self._costs.requires.items()]
        linked = {name for _, members in groups for name in members}
        self._linked = [column for column, name in enumerate(names) if name in linked]
        self._alone = np.array([self._costs.prices.get(name, 0.0) for name in names])  # type: ignore[union-attr]
        self.within_reach = np.isfinite(self.extra([]))
        """The columns that the budget could buy alone. No other may crowd them out of a model."""
        self.within_reach[self._kept] = True
        if not self.affords(self.total([])):
            raise InputError(
                f"The columns that must stay cost {self.total([]):g}, over the budget of {self.limit:g}.",
                Hint("Raise {budget}, or shorten {keep}."),
            )
        if not self.within_reach.any():
            cheapest = min(self.total([column]) for column in range(len(names)))
            raise InputError(
                f"A budget of {self.limit:g} buys nothing: the cheapest column costs {cheapest:g}."
            )

    def total(self, columns: Iterable[int]) -> float:
        return self._costs.total(self._names[column] for column in {*self._kept, *columns})

    def affords(self, total: Any) -> Any:
        return money_left(self.limit, total) >= 0

    def extra(self, chosen: Sequence[int]) -> Floats:
        """What each column would add to the bill: above zero, and infinite if it is chosen or too dear."""
        spent, extra = self.total(chosen), self._alone.copy()
        extra[self._linked] = [self.total([*chosen, column]) - spent for column in self._linked]
        extra[[*self._kept, *chosen]] = np.inf
        return np.where(self.affords(spent + extra), np.maximum(extra, _NEARLY_FREE), np.inf)

    def spend(
        self, choose: Callable[[Callable[[Sequence[int]], Floats]], tuple[list[int], float]]
    ) -> Columns:
        """The better of two greedy choices: by worth for the price, and by worth alone.

        Either can do very badly, but not both. `choose` takes a function like `extra`, and returns the
        columns and their worth.
        """
        runs = choose(self.extra), choose(lambda chosen: np.where(np.isinf(self.extra(chosen)), np.inf, 1.0))
        return np.array(max(runs, key=lambda run: run[1])[0], np.intp)

    def fill(self, worth: Floats, most: int) -> Columns:
        """Up to `most` columns of positive worth, where the worth of a set is the sum of its members'."""

        def choose(extra: Callable[[Sequence[int]], Floats]) -> tuple[list[int], float]:
            chosen: list[int] = []
            while len(chosen) < most and (value := worth / extra(chosen)).max() > 0:
                chosen.append(int(value.argmax()))
            return chosen, worth[chosen].sum()

        return self.spend(choose)


def budget_of(
    costs: Any, budget: float | None, names: Callable[[], list[str]], kept: Sequence[int]
) -> Budget | None:
    """The `Budget` for a selector's options, or None if they say nothing of money."""
    return None if costs is None and budget is None else Budget(costs, budget, names(), kept)
