"""Arcs that come from outside: found by pgmpy or causal-learn, or given by the user."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes
from pgfs._utils.names import Names
from pgfs.errors import InputError, TooLargeError
from pgfs.graphs import Network
from pgfs.learning.structures import Parents

MOST_COLUMNS = 100
"""Past this many columns, the libraries' searches take hours."""
_MOST_PARENTS = 4

Arcs = Iterable[tuple[Any, Any]]
Search = Callable[[pd.DataFrame], Arcs]


def with_pgmpy(search: Any) -> Search:
    """The search of a `pgmpy.causal_discovery` estimator, which is left unfitted."""

    def arcs(frame: pd.DataFrame) -> Arcs:
        from sklearn.base import clone

        graph = clone(search).fit(frame.astype("category")).causal_graph_
        return (graph.to_dag() if hasattr(graph, "to_dag") else graph).edges()

    return arcs


def _hill_climb(frame: pd.DataFrame) -> Arcs:
    from pgmpy.causal_discovery import HillClimbSearch

    search = HillClimbSearch("bic-d", max_indegree=_MOST_PARENTS, return_type="dag", show_progress=False)
    # Ties fall in the order of a set, which for names differs from one process to the next.
    arcs = with_pgmpy(search)(frame.set_axis(range(frame.shape[1]), axis=1))
    return [(frame.columns[parent], frame.columns[child]) for parent, child in arcs]


def _pc(frame: pd.DataFrame) -> Arcs:
    from causallearn.search.ConstraintBased.PC import pc

    return _oriented(pc(frame.to_numpy(), 0.01, "chisq", show_progress=False).G.graph, frame.columns)


def _ges(frame: pd.DataFrame) -> Arcs:
    from pgfs.graphs.causal_discovery import discrete_ges

    return _oriented(discrete_ges(frame.to_numpy(), _MOST_PARENTS), frame.columns)


def _oriented(marks: np.ndarray, names: pd.Index) -> Arcs:
    """A DAG with the links of a partly directed graph, by peeling off sinks (Dor and Tarsi 1992).

    Where tests disagree and no DAG fits, the variable that breaks the fewest constraints goes next.
    """
    linked = marks != 0
    points = (marks == -1) & (marks.T == 1)
    left = list(range(len(marks)))

    def broken(node: int) -> tuple[int, int]:
        near = [other for other in left if linked[node, other]]
        loose = [other for other in near if not points[other, node]]
        return int(points[node, near].sum()), sum(a != b and not linked[a, b] for a in loose for b in near)

    while left:
        left.remove(sink := min(reversed(left), key=broken))
        yield from ((names[other], names[sink]) for other in left if linked[other, sink])


SEARCHES: dict[str, Search] = {"hill-climb": _hill_climb, "pc": _pc, "ges": _ges}


def discover(search: Search, codes: Codes, names: Names) -> Parents:
    """Run a search on the columns that vary. No cell may be missing."""
    frame = pd.DataFrame(codes, columns=pd.Index(names.names)).loc[:, np.ptp(codes, axis=0) > 0]
    if frame.shape[1] > MOST_COLUMNS:
        raise TooLargeError(
            f"A structure search takes at most {MOST_COLUMNS} columns, not {frame.shape[1]}. "
            "Select columns first, or use structure='tree-augmented' or 'latent-class'."
        )
    return given_parents(sorted(search(frame)) if frame.shape[1] > 1 else [], names)


def given_parents(graph: Any, names: Names) -> Parents:
    """From (parent, child) pairs, {child: parents}, a `Network`, or any graph that has `edges`."""
    if isinstance(graph, Network):
        graph = {variable: graph.parents(variable) for variable in graph.variables}
    if isinstance(graph, Mapping):
        graph = [
            (parent, child)
            for child, own in graph.items()
            for parent in ([own] if isinstance(own, str) else own)
        ]
    arcs = getattr(graph, "edges", graph)
    if isinstance(arcs, str) or not isinstance(arcs, Iterable):
        raise InputError(f"A graph is (parent, child) pairs, {{child: parents}} or a DAG, not {graph!r}.")
    parents: Parents = {}
    for arc in arcs:
        if not isinstance(arc, tuple | list) or len(arc) != 2:
            raise InputError(f"An arc is a pair (parent, child), not {arc!r}.")
        parent, child = map(names.index, arc)
        if parent not in parents.setdefault(child, []):
            parents[child].append(parent)
    return parents
