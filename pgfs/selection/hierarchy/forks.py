"""The training rows under each inner node of a class tree."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._utils.arrays import Rows
from pgfs.errors import InputError
from pgfs.graphs.hierarchy import COMMON_ROOT, Hierarchy
from pgfs.tables.targets import CodedTarget, read_target


class Fork(NamedTuple):
    """The training rows under an inner node, and where each goes next."""

    rows: Rows
    outcomes: tuple[Any, ...]
    """The children that have rows, and then the node itself if some rows are labelled with it."""
    taken: NDArray[np.intp]


def read_tree(
    hierarchy: Hierarchy | None, y: Any, n_rows: int
) -> tuple[Hierarchy, CodedTarget, dict[Any, Fork]]:
    """The tree (flat if none is given), the labels, and the inner nodes that have rows, root first."""
    target = read_target(y, n_rows, "classification")
    if hierarchy is None:
        hierarchy = Hierarchy((label, COMMON_ROOT) for label in target.labels)
    if not isinstance(hierarchy, Hierarchy):
        raise InputError(f"hierarchy must be a pgfs.Hierarchy, not a {type(hierarchy).__name__}.")
    onward: dict[Any, dict[int, Any]] = {node: {} for node in hierarchy.inner_nodes}
    for label, path in enumerate(map(hierarchy.path, target.labels)):
        for node, following in zip(path, [*path[1:], path[-1]], strict=True):
            onward.get(node, {})[label] = following
    forks = {}
    for node, steps in onward.items():
        if steps:
            reached = set(steps.values())
            outcomes = [end for end in (*hierarchy.children(node), node) if end in reached]
            places = {end: place for place, end in enumerate(outcomes)}
            by_label = np.full(target.n_classes, -1)
            by_label[list(steps)] = [places[following] for following in steps.values()]
            rows = np.flatnonzero(by_label[target.classes] >= 0)
            forks[node] = Fork(rows, tuple(places), by_label[target.classes[rows]])
    return hierarchy, target, forks
