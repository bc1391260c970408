"""The arcs of a learned network: those of a classifier, those that a library finds, or the user's own.

With several labels, a classifier is multi-dimensional (van der Gaag and de Waal 2006): a graph among the
labels, arcs from labels to features, and perhaps a tree among the features. Variables are positions of
columns, the labels first.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes
from pgfs._utils.names import Names
from pgfs.errors import InputError, TooLargeError
from pgfs.graphs import Network
from pgfs.measures.independence import Strata

Parents = dict[int, list[int]]
Arcs = Iterable[tuple[Any, Any]]
Search = Callable[[pd.DataFrame], Arcs]

MOST_LABEL_PARENTS = 3
TREE_FEATURES = 200
"""A tree joins this many of the most relevant features. Any others depend on the labels alone."""
_MOST_TREE_STATES = 256
"""A column with more stays out of the tree, where its table would have far more cells than rows."""
MOST_COLUMNS = 100
"""Past this many columns, the libraries' searches take hours."""
_MOST_PARENTS = 4
_FEW_COMBINATIONS = 256
_SIGNIFICANCE = 0.01


def label_graph(labels: Codes) -> Parents:
    """Each label's parents among the labels. Those most tied to the labels already placed come next."""
    ties = np.array([Strata(labels[:, :0]).test(labels, label).strength for label in labels.T])
    np.fill_diagonal(ties, 0)
    parents: Parents = {int(ties.sum(axis=1).argmax()): []}
    while waiting := [label for label in range(labels.shape[1]) if label not in parents]:
        label = waiting[ties[np.ix_(waiting, list(parents))].max(axis=1).argmax()]
        parents[label] = _telling_labels(labels, labels[:, label], parents, _joinable(labels, parents))
    return parents


def bridge(codes: Codes, among_labels: Parents, n_labels: int) -> Parents:
    """Each feature's parents among the labels: the one it says most about, and any that add to that."""
    features, labels = range(n_labels, codes.shape[1]), codes[:, :n_labels]
    if n_labels == 1:
        return {feature: [0] for feature in features}
    joinable = _joinable(labels, among_labels)
    return {
        feature: _telling_labels(labels, codes[:, feature], range(n_labels), joinable, at_least=1)
        for feature in features
    }


def most_relevant(codes: Codes, label: NDArray[np.integer]) -> NDArray[np.intp]:
    """The columns that a tree may join, the strongest first."""
    return np.argsort(-Strata(codes[:, :0]).test(codes, label).strength, kind="stable")[:TREE_FEATURES]


def feature_tree(codes: Codes, label: NDArray[np.integer], root: int | None = None) -> dict[int, int]:
    """Each column's parent in the maximum spanning tree on information given the label.

    A parent comes before its children. The root has no entry, and is by default the most relevant column.
    """
    ranked = most_relevant(codes, label)
    newest = int(ranked[0]) if root is None else root
    outside = np.array([column for column in ranked if column != newest], np.intp)
    strata, tree = Strata(label[:, None]), {}
    weights = np.full(codes.shape[1], -1.0)
    nearest = np.zeros(codes.shape[1], np.intp)
    while len(outside):
        information = strata.test(codes[:, outside], codes[:, newest]).information
        closer = information > weights[outside]
        weights[outside[closer]], nearest[outside[closer]] = information[closer], newest
        newest = int(outside[weights[outside].argmax()])
        tree[newest], outside = int(nearest[newest]), outside[outside != newest]
    return tree


def augment(codes: Codes, bridges: Parents) -> Parents:
    """Add a tree among the features that share a first label, which keeps inference as cheap as it was."""
    augmented = dict(bridges)
    for label in sorted({parents[0] for parents in bridges.values()}):
        own = [
            feature
            for feature, parents in bridges.items()
            if parents[0] == label and 0 < codes[:, feature].max() < _MOST_TREE_STATES
        ]
        for child, parent in feature_tree(codes[:, own], codes[:, label]).items() if own else ():
            augmented[own[child]] = [*bridges[own[child]], own[parent]]
    return augmented


def _joinable(labels: Codes, parents: Parents) -> Callable[[list[int]], bool]:
    """Which labels may share a child. Among many, only those of one family may, so no clique grows."""
    if math.prod((labels.max(axis=0) + 1).tolist()) <= _FEW_COMBINATIONS:
        return lambda chosen: True
    families = [{label, *own} for label, own in parents.items()]
    return lambda chosen: len(chosen) == 1 or any(family.issuperset(chosen) for family in families)


def _telling_labels(
    labels: Codes,
    child: Codes,
    candidates: Iterable[int],
    joinable: Callable[[list[int]], bool],
    at_least: int = 0,
) -> list[int]:
    """Forward selection of the labels on which a column depends, given those already chosen."""
    chosen: list[int] = []
    while len(chosen) < MOST_LABEL_PARENTS:
        candidates = [label for label in candidates if label not in chosen]
        if not (allowed := [label for label in candidates if joinable([*chosen, label])]):
            break
        evidence = Strata(labels[:, chosen]).test(labels[:, allowed], child)
        best = int(evidence.strength.argmax())
        if len(chosen) >= at_least and not evidence.dependent(_SIGNIFICANCE / len(allowed))[best]:
            break
        chosen.append(allowed[best])
    return chosen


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
