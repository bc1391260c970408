"""The edges and open paths of a causal graph, some of whose edges may have no known direction.

A path is *open* given some variables if each collider on it (→ v ←) is given or has a given descendant,
and nothing else on it is given. Two variables with no open path between them are *d-separated*, and so
independent in every distribution that the graph could produce (Pearl, Causality, 2009).
"""

from collections import deque
from collections.abc import Hashable, Iterable
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from pgfs._utils.names import as_list, listing
from pgfs.errors import InputError, NetworkError

Edge = tuple[str, str]


def as_edges(edges: Any) -> list[Edge]:
    """Pairs of names, from any collection of pairs or a table of two columns."""
    pairs = []
    for edge in as_list(edges.to_numpy() if hasattr(edges, "columns") else edges):
        ends = list(edge) if isinstance(edge, tuple | list | np.ndarray) else []
        if len(ends) != 2 or not all(isinstance(end, Hashable) and pd.isna(end) is False for end in ends):
            raise NetworkError(f"An edge must be a pair such as ('cause', 'effect'), not {edge!r}.")
        if (pair := (str(ends[0]), str(ends[1])))[0] == pair[1]:
            raise NetworkError(f"The edge from {pair[0]!r} to itself is a cycle.")
        pairs.append(pair)
    return pairs


def shortest_open_path(
    graph: nx.DiGraph, starts: Iterable[str], ends: set[str], known: set[str]
) -> tuple[str, ...] | None:
    """A breadth-first search of a DAG, from any of `starts` to any of `ends`."""
    opens = {name for layer in nx.bfs_layers(graph.reverse(copy=False), list(known)) for name in layer}
    # A state is a variable, and whether the path came into it along an arrow.
    paths: dict[tuple[str, bool], tuple[str, ...]] = {(name, False): (name,) for name in starts}
    pending = deque(paths)
    while pending:
        name, along_arrow = state = pending.popleft()
        if name in ends:
            return paths[state]
        steps = [] if name in known else [(child, True) for child in graph.succ[name]]
        if name in opens if along_arrow else name not in known:
            steps += [(parent, False) for parent in graph.pred[name]]
        for step in steps:
            if step not in paths:
                paths[step] = (*paths[state], step[0])
                pending.append(step)
    return None


def one_orientation(arrows: nx.DiGraph, lines: nx.Graph) -> nx.DiGraph:
    """The arrows, and the undirected `lines` directed so that they make no cycle and no new collider."""
    graph, left = arrows.copy(), nx.compose(arrows, lines.to_directed())
    while unsettled := [name for name in left if any(other in left for other in lines[name])]:
        sink = next((name for name in left if _can_be_last(left, name)), None)
        if sink is None:
            raise InputError(
                f"The undirected edges at {listing(unsettled)} cannot be directed without making a cycle "
                "or a new collider. Give their directions with .orient()."
            )
        graph.add_edges_from((other, sink) for other in left.succ[sink])
        left.remove_node(sink)
    return graph


def _can_be_last(graph: nx.DiGraph, name: str) -> bool:
    """Whether every undirected edge at `name` can point into it (Dor and Tarsi's rule)."""
    undirected = graph.succ[name]
    return all(other in graph.pred[name] for other in undirected) and all(
        graph.has_edge(one, other) or graph.has_edge(other, one)
        for one, other in combinations(graph.pred[name], 2)
        if one in undirected or other in undirected
    )
