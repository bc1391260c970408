"""Sparse tables of log probabilities: a junction tree's marginals, from a network's own tables."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats
from pgfs.graphs import Network
from pgfs.inference.cliques import Clique, Scope, Sizes, hosts, n_cells
from pgfs.inference.messages import CLIQUE, JunctionTree, Links, calibrate_logs, log_marginal, run_of

_EXPANDED_CELLS = 128
"""A noisy node with a table no larger than this is quicker as that table."""


class Factor(NamedTuple):
    """A dense table with one axis for each of `variables`."""

    variables: tuple[int, ...]
    table: Floats


class SparseTable(NamedTuple):
    """The non-zero cells of a table over `variables`, by their flat positions."""

    variables: tuple[int, ...]
    cells: NDArray[np.intp]
    logs: Floats

    @classmethod
    def from_dense(cls, variables: tuple[int, ...], logs: Floats) -> "SparseTable":
        cells = np.flatnonzero(logs > -np.inf)
        return cls(variables, cells, logs.ravel()[cells])

    def project(self, onto: Sequence[int], sizes: Sizes) -> Links:
        """Each cell's flat position in a dense table over some of the variables."""
        positions = np.zeros(1, np.uint32)
        for variable in reversed(self.variables):
            stride = n_cells(onto[onto.index(variable) + 1 :], sizes) if variable in onto else 0
            positions = (np.arange(sizes[variable], dtype=np.uint32)[:, None] * stride + positions).ravel()
        return positions[self.cells]

    def links(self, separator: "SparseTable", sizes: Sizes) -> Links:
        """For each cell, the place among the separator's cells that it sums into."""
        places = np.zeros(n_cells(separator.variables, sizes), np.uint32)
        places[separator.cells] = np.arange(len(separator.cells))
        return places[self.project(separator.variables, sizes)]

    def marginal(self, scope: Scope, sizes: Sizes) -> "SparseTable":
        if len(scope) == len(self.variables):
            return self
        variables, logs = tuple(sorted(scope)), np.empty(n_cells(scope, sizes))
        log_marginal(self.logs, self.project(variables, sizes), logs, np.empty_like(logs))
        return SparseTable.from_dense(variables, logs)


def state_counts(network: Network) -> list[int]:
    return [len(network.states(name)) for name in network.variables]


def ancestry(network: Network, names: Iterable[str]) -> list[str]:
    """These variables and all that they depend on. The rest of a network sums to one."""
    found, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending.extend(network.parents(name))
    return [name for name in network.variables if name in found]


def family_factor(network: Network, name: str, fixed: Mapping[str, int]) -> Factor:
    """A variable's table, cut at the `fixed` states, and without the axes of one-state variables."""
    family = (*network.parents(name), name)
    cut = [fixed.get(member, 0 if len(network.states(member)) == 1 else None) for member in family]
    free = [network.names.exact[member] for member, state in zip(family, cut, strict=True) if state is None]
    index = tuple(slice(None) if state is None else state for state in cut)
    return Factor(tuple(free), np.asarray(network.table(name)[index]))


def is_decomposed(network: Network, name: str) -> bool:
    noisy = network.noisy(name)
    return noisy is not None and len(noisy.shape) > 3 and math.prod(noisy.shape) > _EXPANDED_CELLS


def factors_of(
    network: Network, names: Iterable[str], fixed: Mapping[str, int], sizes: list[int]
) -> list[Factor]:
    """Some variables' tables, cut at the `fixed` states. Large noisy ones add helper variables to `sizes`."""
    factors: list[Factor] = []
    for name in names:
        if is_decomposed(network, name):
            factors += _noisy_factors(network, name, fixed, sizes)
        else:
            factors.append(family_factor(network, name, fixed))
    return factors


def _noisy_factors(
    network: Network, name: str, fixed: Mapping[str, int], sizes: list[int]
) -> Iterator[Factor]:
    """A chain in which each helper is the stronger of the one before it and what one parent proposes.

    At its weakest state the variable needs no chain, since then every parent has proposed that state.
    """
    noisy, index = network.noisy(name), network.names.exact
    assert noisy is not None
    cuts = {index[member]: fixed[member] for member in (name, *network.parents(name)) if member in fixed}

    def cut(variables: tuple[int, ...], table: Floats) -> Factor:
        states = [cuts.get(variable, 0 if sizes[variable] == 1 else None) for variable in variables]
        free = tuple(variable for variable, state in zip(variables, states, strict=True) if state is None)
        return Factor(
            free, np.asarray(table[tuple(slice(None) if state is None else state for state in states)])
        )

    # Chains that take their parents in the same order run side by side, which keeps cliques small.
    effects = sorted(
        zip(map(index.__getitem__, network.parents(name)), noisy.effects, strict=True), key=itemgetter(0)
    )
    if fixed.get(name) == noisy.absent:
        yield Factor((), np.asarray(noisy.leak[noisy.absent]))
        yield from (cut((parent,), effect[:, noisy.absent]) for parent, effect in effects)
        return
    states = np.arange(noisy.shape[-1])
    stronger = np.eye(len(states))[(np.minimum if noisy.descending else np.maximum).outer(states, states)]
    helpers = [*range(len(sizes), len(sizes) + len(effects)), index[name]]
    sizes += [len(states)] * len(effects)
    yield cut((helpers[0],), noisy.leak)
    for (parent, effect), (before, after) in zip(effects, pairwise(helpers), strict=True):
        yield cut((parent, before, after), np.tensordot(effect, stronger, 1))


def calibrate(root: Clique, factors: Sequence[Factor], sizes: Sizes) -> dict[Clique, SparseTable] | None:
    """Each clique's marginal under the normalised product of the factors, or None if that is all zero."""
    host = hosts(root, (frozenset(factor.variables) for factor in factors), sizes)
    hosted = defaultdict(list)
    for factor in factors:
        hosted[host[frozenset(factor.variables)]].append(factor)
    tables = {clique: _product(clique.scope, hosted[clique], sizes) for clique in root.descend()}
    separators = {
        child: _product(clique.scope & child.scope, [], sizes)
        for clique in tables
        for child in clique.children
    }
    tree, logs = lay_out(tables, separators, sizes)
    if not calibrate_logs(tree, logs, np.empty(spare_size(tree)), True):
        return None
    for (clique, table), place in zip(tables.items(), tree.cliques, strict=True):
        marginal = logs[place["start"] : place["stop"]]
        possible = marginal > -np.inf
        tables[clique] = SparseTable(table.variables, table.cells[possible], marginal[possible])
    return tables


def log_product(variables: tuple[int, ...], factors: Iterable[Factor], sizes: Sizes) -> Floats:
    """The dense product of some factors whose tables are logarithms."""
    logs = np.zeros([sizes[variable] for variable in variables])
    for factor in factors:
        shape = [sizes[variable] if variable in factor.variables else 1 for variable in variables]
        logs += np.transpose(factor.table, np.argsort([*map(variables.index, factor.variables)])).reshape(
            shape
        )
    return logs


def _product(scope: Scope, factors: Sequence[Factor], sizes: Sizes) -> SparseTable:
    with np.errstate(divide="ignore"):
        logs = [Factor(factor.variables, np.log(factor.table)) for factor in factors]
    variables = tuple(sorted(scope))
    return SparseTable.from_dense(variables, log_product(variables, logs, sizes))


def lay_out(
    tables: Mapping[Clique, SparseTable], separators: Mapping[Clique, SparseTable], sizes: Sizes
) -> tuple[JunctionTree, Floats]:
    """Flatten a tree. `tables` is in the order of `descend`; `separators` are those above each clique."""
    number = {clique: index for index, clique in enumerate(tables)}
    parent = {child: clique for clique in tables for child in clique.children}
    below = list(tables)[1:]
    logs = [table.logs for table in tables.values()] + [separators[clique].logs for clique in below]
    links = [
        tables[end].links(separators[clique], sizes) for clique in below for end in (clique, parent[clique])
    ]
    bounds = np.cumsum([0, *map(len, logs)])
    link_starts = np.cumsum([0, *map(len, links)])

    cliques = np.zeros(count := len(tables), CLIQUE)
    cliques["start"], cliques["stop"] = bounds[:count], bounds[1 : count + 1]
    cliques["separator_start"][1:], cliques["separator_stop"][1:] = bounds[count:-1], bounds[count + 1 :]
    cliques["own_links"][1:], cliques["parent_links"][1:] = link_starts[:-1:2], link_starts[1::2]
    runs = [run_of(own) for own in links]
    cliques["own_run"][1:], cliques["parent_run"][1:] = runs[::2], runs[1::2]
    cliques["parent"][1:] = [number[parent[clique]] for clique in below]
    cliques["is_marginal"][1:] = [tables[clique] is separators[clique] for clique in below]
    last = list(range(count))
    for clique in reversed(below):
        last[number[parent[clique]]] = max(last[number[parent[clique]]], last[number[clique]])
    cliques["last_descendant"] = last
    return JunctionTree(cliques, np.concatenate([np.empty(0, np.uint32), *links])), np.concatenate(logs)


def spare_size(tree: JunctionTree) -> int:
    """The scratch space that messages need."""
    return 2 * int((tree.cliques["separator_stop"] - tree.cliques["separator_start"]).max())
