"""Conversion between a network's tables and the objects of pgmpy and networkx."""

from typing import Any

import numpy as np

from pgfs._utils.names import listing
from pgfs.errors import NetworkError
from pgfs.io.networks.nodes import Nodes, parents_first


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


def pgmpy_model(nodes: Nodes) -> Any:
    """A `DiscreteBayesianNetwork` with copies of these tables."""
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork()
    model.add_nodes_from(nodes)
    # In this order pgmpy's search for a cycle, which it makes for every arc, ends at once.
    order = parents_first({variable: parents for variable, (_, parents, _) in nodes.items()})
    model.add_edges_from([(parent, child) for child in order for parent in nodes[child][1]])
    for variable, (states, parents, table) in nodes.items():
        cpd = TabularCPD(
            variable,
            len(states),
            table.reshape(-1, len(states)).T,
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
