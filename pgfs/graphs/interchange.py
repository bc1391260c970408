"""Conversion between a network's tables and the objects of pgmpy, networkx and pandas."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.names import Names, listing
from pgfs.errors import NetworkError
from pgfs.io.networks.nodes import Nodes, parents_first
from pgfs.io.networks.noisy import NoisyOr
from pgfs.tables.frames import as_frame


def tables_of_pgmpy(model: Any) -> dict[Any, tuple[Any, Any, Any]]:
    """The tables of a `DiscreteBayesianNetwork`, as `Network.from_tables` takes them."""
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    if not isinstance(model, DiscreteBayesianNetwork):
        raise NetworkError(f"Expected pgmpy's DiscreteBayesianNetwork, not a {type(model).__name__}.")
    cpds = {cpd.variable: cpd for cpd in model.get_cpds()}
    for variable in model.nodes:
        if not isinstance(cpds.get(variable), TabularCPD):
            raise NetworkError(f"{variable!r} has no table. Fit the model, or add a TabularCPD.")

    tables = {}
    for variable in model.nodes:
        cpd = cpds[variable]
        parents = cpd.variables[1:]  # the order of the axes; get_evidence() is reversed
        if set(parents) != set(model.predecessors(variable)):
            raise NetworkError(
                f"The table of {variable!r} is given {listing(parents) or 'nothing'}, "
                f"but its arcs come from {listing(model.predecessors(variable)) or 'nowhere'}."
            )
        table = np.moveaxis(np.asarray(cpd.values), 0, -1)
        for axis, parent in enumerate(parents):
            table = table.take(_positions(cpd, parent, cpds[parent].state_names[parent]), axis)
        tables[variable] = (cpd.state_names[variable], parents, table)
    return tables


def pgmpy_model(nodes: Nodes, hidden: Iterable[str]) -> Any:
    """A `DiscreteBayesianNetwork` with copies of these tables."""
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork()
    model.add_nodes_from(nodes)
    model.latents = set(hidden)
    # In this order pgmpy's search for a cycle, which it makes for every arc, ends at once.
    order = parents_first({variable: parents for variable, (_, parents, _) in nodes.items()})
    model.add_edges_from([(parent, child) for child in order for parent in nodes[child][1]])
    for variable, (states, parents, table) in nodes.items():
        cpd = TabularCPD(
            variable,
            len(states),
            np.asarray(table).reshape(-1, len(states)).T,
            evidence=list(parents),
            evidence_card=table.shape[:-1],
            state_names={name: list(nodes[name][0]) for name in (variable, *parents)},
        )
        model.cpds.append(cpd)  # add_cpds would search all the earlier ones
    return model


def networkx_graph(nodes: Nodes) -> Any:
    """A `DiGraph` whose nodes hold their states, parents and tables."""
    import networkx as nx

    graph = nx.DiGraph()
    for variable, (states, parents, table) in nodes.items():
        graph.add_node(variable, states=states, parents=parents, table=table)
    graph.add_edges_from((parent, child) for child, (_, parents, _) in nodes.items() for parent in parents)
    return graph


def tables_of_links(links: Any, priors: Any, leak: Any) -> Nodes:
    """The tables of a two-layer noisy-OR network, diseases first."""
    frame = as_frame(links)
    columns = Names(map(str, frame.columns), "column of the links")
    frame = frame.iloc[:, [columns.index(name) for name in ("disease", "finding", "strength")]]
    if len(empty := frame.index[frame.isna().any(axis=1)]):
        raise NetworkError(f"Row {empty[0]} of the links lacks a disease, a finding or a strength.")
    diseases: dict[str, None] = {}
    causes: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for disease, finding, strength in frame.to_numpy(object).tolist():
        disease, finding = str(disease), str(finding)
        if disease in causes[finding]:
            raise NetworkError(f"The link from {disease!r} to {finding!r} is given twice.")
        diseases[disease], causes[finding][disease] = None, strength
    priors = _by_name(priors, diseases, "prior")
    leaks = _by_name(leak, causes, "leak")
    if both := [name for name in leaks if name in priors]:
        raise NetworkError(f"A name is either a disease or a finding, but {listing(both)} is both.")
    states = ("no", "yes")
    nodes: Nodes = {name: (states, (), [1 - prior, prior]) for name, prior in priors.items()}
    for name, own in leaks.items():
        nodes[name] = states, tuple(causes[name]), NoisyOr(causes[name].values(), own)
    return nodes


def _by_name(given: Any, names: Iterable[str], what: str) -> dict[str, float]:
    """A probability for each name, and for any others that `given` has."""
    pairs = given.items() if isinstance(given, Mapping | pd.Series) else ((name, given) for name in names)
    chances = {str(name): chance for name, chance in pairs}
    if absent := [name for name in names if name not in chances]:
        raise NetworkError(f"There is no {what} for {listing(absent)}.")
    for name, chance in chances.items():
        if not (isinstance(chance, Real) and 0 <= float(chance) <= 1):
            raise NetworkError(f"The {what} of {name!r} must be a probability from 0 to 1, not {chance!r}.")
    return chances


def _positions(cpd: Any, parent: Any, states: list[Any]) -> list[int]:
    """Where a child's table has each of a parent's states: every pgmpy table keeps its own list of them."""
    listed = list(cpd.state_names[parent])
    if listed == list(range(len(states))) and set(listed) != set(states):  # it was given no names
        return listed
    if len(listed) != len(states) or set(listed) != set(states):
        raise NetworkError(
            f"The table of {cpd.variable!r} gives {parent!r} the states {listing(listed)}, "
            f"but its own has {listing(states)}."
        )
    return [listed.index(state) for state in states]
