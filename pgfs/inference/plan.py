"""Choosing, from sizes alone, how to compile a network for one target and one set of observables.

Everything that can be observed is a *sensor*: a table from some variables of the tree to an outcome.
A leaf's sensor is its own table, which keeps leaves out of the cliques; any other variable's is an
identity. Sensors of the same variables form a family, and are scored together by one matrix product.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs.graphs import Network
from pgfs.inference.cliques import (
    Clique,
    Scope,
    hosts,
    n_cells,
    pass_cells,
    tree_cells,
    triangulate,
    working_tree,
)
from pgfs.inference.limits import BYTES_PER_CELL, check_size, fits
from pgfs.inference.marginals import Factor, ancestry, factors_of, is_decomposed, state_counts

_JOINED_CELLS = 4_000_000
_ONE_TABLE_CELLS = 20_000


class Sensor(NamedTuple):
    """P(outcome | variables), with a row for each of their configurations. No table means an identity."""

    variables: tuple[int, ...]
    table: Floats | None = None

    def emissions(self, sizes: Sequence[int]) -> Floats:
        return np.eye(n_cells(self.variables, sizes)) if self.table is None else self.table


@dataclass
class Plan:
    """A junction tree's shape. When `joined`, the target shares a clique with every sensor."""

    sizes: list[int]
    factors: list[Factor]
    observables: list[Sensor]
    targets: list[Sensor]
    joined: bool
    full_tree: Clique
    hub: Scope
    """If not empty, the variables of one clique that hosts every sensor."""

    def scope(self, sensor: Sensor) -> Scope:
        return _scopes([sensor], self.targets, self.joined)[0]

    @cached_property
    def cells(self) -> int:
        """The size of the tables, before zeros are dropped."""
        identities = (sensor for sensor in self.observables + self.targets if sensor.table is None)
        squares = sum(n_cells(sensor.variables, self.sizes) ** 2 for sensor in identities)
        return tree_cells(self.full_tree, self.sizes) + squares // 4

    def working_tree(self) -> tuple[Clique, dict[Scope, Clique]]:
        scopes = _scopes(self.observables + self.targets, self.targets, self.joined)
        host = hosts(self.full_tree, (scope | self.hub for scope in scopes), self.sizes)
        return working_tree(self.full_tree, {scope: host[scope | self.hub] for scope in scopes}, self.sizes)

    def __str__(self) -> str:
        method = "one pass a step" if self.joined else "one pass for each state of the target"
        cliques = sum(1 for _ in self.full_tree.descend()) - 1
        return (
            f"{cliques:,} cliques, {self.cells:,} cells, {self.cells * BYTES_PER_CELL / 1e6:.3g} MB, {method}"
        )


def plan_inference(
    network: Network, targets: Sequence[Sequence[str]], observables: Sequence[str], memory_limit: float
) -> Plan:
    """The fastest plan that fits. Each of `targets` is a group of variables whose joint states are wanted."""
    sizes = state_counts(network)
    wanted = [name for group in targets for name in group]
    relevant = ancestry(network, [*wanted, *observables])
    inner = {parent for name in relevant for parent in network.parents(name)}.union(wanted)
    inner.update(name for name in relevant if is_decomposed(network, name))

    @cache
    def identity(names: tuple[str, ...]) -> Sensor:
        return Sensor(tuple(index for name in names if sizes[index := network.names.exact[name]] > 1))

    @cache
    def factors_for(name: str) -> list[Factor]:
        return factors_of(network, [name], {}, sizes)

    def leaf(name: str) -> Sensor:
        table = network.table(name)
        return Sensor(identity(network.parents(name)).variables, table.reshape(-1, table.shape[-1]))

    def shape(*, joined: bool, one_table: bool = False) -> Plan:
        core = set(relevant) if one_table else inner
        factors = [factor for name in relevant if name in core for factor in factors_for(name)]
        sensors = [identity((name,)) if name in core else leaf(name) for name in observables]
        groups = [identity(tuple(group)) for group in targets]
        scopes = _scopes(sensors + groups, groups, joined)
        hub = frozenset[int]().union(*scopes if one_table else ())
        scopes += [hub, *(frozenset(factor.variables) for factor in factors)]
        return Plan(
            sizes, factors, sensors, groups, joined, triangulate([*dict.fromkeys(scopes)], sizes), hub
        )

    def is_light(plan: Plan) -> bool:
        return plan.cells <= _JOINED_CELLS and fits(plan.cells, memory_limit)

    plans = [shape(joined=True)] if len(targets) == 1 else []
    if not (plans and is_light(plans[0])):
        smallest = min([*plans, shape(joined=False)], key=lambda plan: plan.cells)
        check_size(smallest.cells, memory_limit, "Put fewer features in {costs} or {known}")
        return smallest
    # With few observables, summing out everything hidden ahead of time can beat any tree.
    one_table_cells = n_cells(identity((*wanted, *observables)).variables, sizes)
    if one_table_cells <= min(_ONE_TABLE_CELLS, plans[0].cells):
        plans.append(shape(joined=True, one_table=True))
        return min(filter(is_light, plans), key=lambda plan: pass_cells(plan.working_tree()[0], sizes))
    return plans[0]


def _scopes(sensors: Sequence[Sensor], targets: Sequence[Sensor], joined: bool) -> list[Scope]:
    """The scope of each family among the sensors."""
    families = dict.fromkeys(sensor.variables for sensor in sensors)
    return [frozenset(variables + (targets[0].variables if joined else ())) for variables in families]
