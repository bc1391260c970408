"""Choosing, from sizes alone, how to compile a network for one target and one set of observables.

Everything that can be observed is a *sensor*: a table from some variables of the tree to an outcome.
A leaf's sensor is its own table, which keeps leaves out of the cliques; any other variable's is an
identity. Sensors of the same variables form a family, and are scored together by one matrix product.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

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
from pgfs.inference.sweeps import sweep_count

_JOINED_CELLS = 4_000_000
_QUICK_STEP = 200_000
"""In nanoseconds. A plan this quick is taken without a look at the others."""
_SMALL = 20_000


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

    @cached_property
    def work(self) -> float:
        """Roughly the nanoseconds that a step takes, for one group of targets and were no cell zero."""
        messages, products = pass_cells(self.working_tree()[0], self.sizes), 0
        for sensor in self.observables:
            outcomes = (
                n_cells(sensor.variables, self.sizes) if sensor.table is None else sensor.table.shape[1]
            )
            products += n_cells(self.scope(sensor), self.sizes) * outcomes
        if self.joined:
            return messages / 2 + products / 4
        sweeps, width = sweep_count(n_cells(self.targets[0].variables, self.sizes), 1)
        return messages / 2 + sweeps * (messages + products) * (2 + width) / 10

    def in_vector_order(self) -> "Plan":
        """Renumbered so that the variables which large cliques pass on vary fastest, and come in runs."""
        scores = [0] * len(self.sizes)
        edges = [(parent, child) for parent in self.working_tree()[0].descend() for child in parent.children]
        for clique, other in [*edges, *(edge[::-1] for edge in edges)]:
            cells = n_cells(clique.scope, self.sizes)
            for variable in clique.scope:
                scores[variable] += cells if variable in other.scope else -3 * cells
        order = sorted(range(len(scores)), key=scores.__getitem__)
        new = {variable: number for number, variable in enumerate(order)}.__getitem__

        def renumbered(parts: list[Any]) -> list[Any]:
            return [part._replace(variables=tuple(map(new, part.variables))) for part in parts]

        cliques = {clique: Clique(frozenset(map(new, clique.scope))) for clique in self.full_tree.descend()}
        for old, clique in cliques.items():
            clique.children = [cliques[child] for child in old.children]
        return Plan(
            [self.sizes[variable] for variable in order],
            renumbered(self.factors),
            renumbered(self.observables),
            renumbered(self.targets),
            self.joined,
            cliques[self.full_tree],
            frozenset(map(new, self.hub)),
        )

    def __str__(self) -> str:
        method = "one pass a step" if self.joined else "one pass a step, and sweeps to score"
        cliques = sum(1 for _ in self.full_tree.descend()) - 1
        return (
            f"{cliques:,} cliques, {self.cells:,} cells, {self.cells * BYTES_PER_CELL / 1e6:.3g} MB, {method}"
        )


def plan_inference(
    network: Network,
    targets: Sequence[Sequence[str]],
    observables: Sequence[str],
    memory_limit: float,
    is_rough: bool = False,
) -> Plan:
    """The fastest plan that fits. Each of `targets` is a group of variables whose joint states are wanted.

    Scoring that `is_rough` skips unlikely cells, which only a joined plan can.
    """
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

    def is_quick(plan: Plan) -> bool:
        return is_light(plan) and (is_rough or plan.cells < _SMALL or plan.work < _QUICK_STEP)

    plans = [shape(joined=True)] if len(targets) == 1 else []
    if not (plans and is_quick(plans[0])):
        plans.append(shape(joined=False))
        check_size(
            min(plan.cells for plan in plans), memory_limit, "Put fewer features in {costs} or {known}"
        )
        plans = [plan for plan in plans if fits(plan.cells, memory_limit)]
    # With few observables, summing out everything hidden ahead of time can beat any tree.
    one_table_cells = n_cells(identity((*wanted, *observables)).variables, sizes)
    if len(targets) == 1 and one_table_cells <= min(_SMALL, plans[0].cells):
        plans += filter(is_light, [shape(joined=True, one_table=True)])
    best = min(plans, key=lambda plan: plan.work) if len(plans) > 1 else plans[0]
    return best if is_rough or best.cells < _SMALL else best.in_vector_order()


def _scopes(sensors: Sequence[Sensor], targets: Sequence[Sensor], joined: bool) -> list[Scope]:
    """The scope of each family among the sensors."""
    families = dict.fromkeys(sensor.variables for sensor in sensors)
    return [frozenset(variables + (targets[0].variables if joined else ())) for variables in families]
