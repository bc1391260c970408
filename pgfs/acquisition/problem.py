"""A network, a target and a price list, compiled once for any number of cases."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.names import Names, as_list
from pgfs.acquisition.target import Target
from pgfs.costs.costs import Costs
from pgfs.costs.model import CostModel, compile_costs, list_offers
from pgfs.costs.shortlist import table_costs
from pgfs.graphs import Network
from pgfs.inference.belief import BeliefModel
from pgfs.inference.limits import check_size
from pgfs.inference.models import belief_model


def for_sale(network: Network, target: Target, costs: Any, features: Iterable[str] | None) -> Costs:
    """Any `costs` argument under the network's own names, for just the variables that may be bought."""
    free = dict.fromkeys(network.known_at_decision if target.is_diagram else (), 0.0)
    if features is not None:
        names = [network.variable(name) for name in as_list(features)]
    elif costs is None:
        names = _marked_for_sale(network, target)
    else:
        kept_back = {*target.names, *free}
        names = [name for name in network.observable if name not in kept_back]
    if costs is None:
        stated = free | network.prices
        costs = {name: stated.get(name, 1.0) for name in names}
    if features is not None:
        costs = table_costs(Costs.of(costs), network.names, names)
    else:
        costs = Costs.of(costs).among(network.names, names)
        if unnamed := {name: 0.0 for name in free if name not in costs.features}:
            costs = Costs(unnamed | costs.to_dict()["prices"], costs.fees, costs.panels, costs.requires)
    target.check_observable(costs.features)
    return costs


def _marked_for_sale(network: Network, target: Target) -> list[str]:
    """What the network itself offers. A diagram says what is seen, so anything more must be marked."""
    stated = network.prices
    seen = network.known_at_decision
    targets = set(target.names)
    if target.is_diagram:
        names = [
            name for name in network.observable if name in seen or name in stated or network.info(name).role
        ]
    else:
        names = [name for name in network.observable if name not in targets]
    return names + [name for name in network.targets if stated.get(name) and name not in target.barred]


class Problem:
    """What is for sale and what is to be decided."""

    def __init__(
        self, network: Network, target: Target, costs: Costs, memory_limit: float, negligible: float = 0.0
    ) -> None:
        self.network, self.target, self.costs, self.memory_limit = network, target, costs, memory_limit
        # A group's losses are tabulated for every pair of truth and decision.
        check_size(int(np.diff(target.bounds).max()) ** 2, memory_limit, "Decide among fewer states")
        self.features = Names(self.costs.features, "feature that can be bought")
        self.coders = [network.coder(name) for name in self.features.names]
        self.offers, charges = list_offers(self.costs)
        self.cost_model = compile_costs(self.costs, self.offers, charges)
        self.model: BeliefModel = belief_model(
            network, target.groups, self.features.names, memory_limit, negligible, target.members
        )

    @property
    def prior(self) -> Floats:
        return self.model.prior

    def prior_tables(self) -> tuple[Floats, list[Floats]]:
        """Each feature's information and its joint table with the labels, before any evidence."""
        stack = self.model.open({}, 2)[0]
        sizes = np.array([len(coder.states) for coder in self.coders], int)
        information = self.model.information(stack, 0)
        features = np.repeat(np.arange(len(sizes)), sizes)
        ends = np.cumsum(sizes)
        joints = self.model.joints(stack, 0, features, np.arange(len(features)) - (ends - sizes)[features])
        return information, [joints[:, end - size : end] for end, size in zip(ends, sizes, strict=True)]

    def cost_model_given(self, known: Collection[str]) -> CostModel:
        """The same offers, for a case that starts with these variables known."""
        if self.costs.requires.keys().isdisjoint(known):
            return self.cost_model
        return compile_costs(self.costs, self.offers, self.cost_model.charges, set(known))
