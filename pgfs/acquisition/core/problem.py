"""A network, a target and a price list, compiled once for any number of cases."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from pgfs._utils.arrays import Floats
from pgfs._utils.names import Names, as_list
from pgfs.acquisition.core.target import Target
from pgfs.costs.costs import Costs
from pgfs.costs.model import Market, compile_market, list_offers
from pgfs.costs.shortlist import table_costs
from pgfs.errors import InputError
from pgfs.graphs import Network
from pgfs.inference.beliefs import Beliefs, prior_beliefs, stack_on
from pgfs.inference.engine import Engine, compile_engine, step_work
from pgfs.inference.limits import check_size
from pgfs.inference.plan import plan_inference
from pgfs.inference.scoring import tabulate
from pgfs.tables.coders import Hidden

_KEPT_COMPILATIONS = 8


class Compiled(NamedTuple):
    engine: Engine
    prior: Beliefs
    sensors: dict[str, int]
    """The features, in order, and then any other variables that may be known."""
    summary: str


def for_sale(network: Network, target: Target, costs: Costs, features: Iterable[str] | None) -> Costs:
    """The costs under the network's own names, of just the variables that may be bought."""
    if features is not None:
        names = [network.variable(name) for name in as_list(features)]
        return table_costs(costs, network.names, names)
    observable = (name for name in network.variables if not isinstance(network.coder(name), Hidden))
    return costs.among(network.names, (name for name in observable if name not in target.names))


class Problem:
    """What is for sale and what is to be decided. A policy's `prepare` gets one, inside an `Acquirer`."""

    def __init__(
        self, network: Network, target: Target, costs: Costs, memory_limit: float, negligible: float = 0.0
    ) -> None:
        self.network, self.target, self.costs = network, target, costs
        self.memory_limit, self.negligible = memory_limit, negligible
        # Losses are tabulated for every pair of truth and decision.
        check_size(target.n_labels**2, memory_limit, "Decide among fewer states")
        self.features = Names(self.costs.features, "feature that can be bought")
        for name in target.names:
            if name in self.features.exact:
                raise InputError(f"{name!r} is the target, so it cannot be bought. Take it out of costs.")
        self.coders = [network.coder(name) for name in self.features.names]
        self.offers, charges = list_offers(self.costs)
        self.market = compile_market(self.costs, self.offers, charges)
        self._compiled: dict[frozenset[str], Compiled] = {}
        self.step_work = step_work(self.compiled().engine)

    @property
    def prior(self) -> Floats:
        return self.compiled().prior.posterior[0]

    def prior_tables(self) -> tuple[Floats, list[Floats]]:
        """Each feature's information and its joint table with the labels, before any evidence."""
        engine, prior = self.compiled()[:2]
        information, joints = tabulate(engine, stack_on(prior, 0, 2), 0, len(self.coders))
        spans = engine.sensors[1:, : len(self.coders)].T.tolist()
        return information, [joints[:, start:stop] for start, stop in spans]

    def market_given(self, known: Collection[str]) -> Market:
        """The same offers, for a case that starts with these variables known."""
        if self.costs.requires.keys().isdisjoint(known):
            return self.market
        return compile_market(self.costs, self.offers, self.market.charges, known)

    def compiled(self, known: Iterable[str] = ()) -> Compiled:
        """The engine that can also take evidence on these variables."""
        extra = frozenset(name for name in known if name not in self.features.exact)
        if (compiled := self._compiled.get(extra)) is None:
            observables = [*self.features.names, *sorted(extra)]
            plan = plan_inference(self.network, self.target.groups, observables, self.memory_limit)
            engine = compile_engine(plan, self.negligible)
            sensors = {name: index for index, name in enumerate(observables)}
            compiled = Compiled(engine, prior_beliefs(engine), sensors, str(plan))
            # Replacing the dictionary, rather than changing it, is safe among threads.
            self._compiled = dict([*self._compiled.items()][-_KEPT_COMPILATIONS:]) | {extra: compiled}
        return compiled

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_compiled"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _compiled={})
