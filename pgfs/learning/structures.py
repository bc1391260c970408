"""The arcs of Bayesian network classifiers, for one label or several.

With several labels these are multi-dimensional classifiers (van der Gaag and de Waal 2006): a graph among
the labels, arcs from labels to features, and perhaps a tree among the features. Variables are positions of
columns, the labels first.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes
from pgfs.measures.independence import Strata

Parents = dict[int, list[int]]

MOST_LABEL_PARENTS = 3
TREE_FEATURES = 200
"""A tree joins this many of the most relevant features. Any others depend on the labels alone."""
_MOST_TREE_STATES = 256
"""A column with more stays out of the tree, where its table would have far more cells than rows."""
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
    weights, nearest = np.full(codes.shape[1], -1.0), np.zeros(codes.shape[1], np.intp)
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
