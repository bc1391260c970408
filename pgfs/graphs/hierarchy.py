"""A tree of classes."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, groupby, pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pgfs._utils.names import Names, listing, spelling
from pgfs.errors import InputError
from pgfs.tables.frames import as_frame

if TYPE_CHECKING:
    import networkx as nx

Node = Hashable
COMMON_ROOT = "(root)"
"""The node above the tops of a forest."""
_MOST_LEAVES_DRAWN = 6


class Hierarchy:
    """An immutable tree of classes, built from (child, parent) pairs. A forest gets the root "(root)".

    A label matches its node whatever its case or the type of its number, if just one node matches.

    Parameters
    ----------
    pairs : iterable of (child, parent)
        The arcs. A top may have None for its parent.
    separator : str, optional
        What divides the steps, if nodes are named by their paths.

    Raises
    ------
    InputError
        If a class has two parents, or the classes form a cycle.

    Examples
    --------
    >>> tree = Hierarchy.from_parents({"cat": "animal", "dog": "animal", "oak": "plant"})
    >>> tree.path("cat"), tree.children(tree.root)
    (('(root)', 'animal', 'cat'), ('animal', 'plant'))
    """

    def __init__(self, pairs: Iterable[tuple[Any, Any]], separator: str | None = None) -> None:
        self._parents = _single_parents(pairs)
        tops = [node for node, parent in self._parents.items() if parent is None]
        if len(tops) > 1 or len(self._parents) == 1:
            if COMMON_ROOT in self._parents:
                raise InputError(f"A forest needs the name {COMMON_ROOT!r} for its root, but a node has it.")
            self._parents |= {**dict.fromkeys(tops, COMMON_ROOT), COMMON_ROOT: None}
        below: dict[Node, list[Node]] = {node: [] for node in (None, *self._parents)}
        for node in sorted(
            self._parents, key=lambda node: (0, node) if isinstance(node, Real) else (1, str(node))
        ):
            below[self._parents[node]].append(node)
        self._children = {node: tuple(children) for node, children in below.items()}
        order = list(below[None])
        for node in order:
            order.extend(below[node])
        self._nodes, self._separator = tuple(order), separator
        self._names = Names(map(str, order), "class of the hierarchy")
        self._endings: dict[Hashable, list[Node]] = {}
        for node in order:
            self._endings.setdefault(spelling(self._short_name(node)), []).append(node)

    @classmethod
    def from_parents(
        cls, parents: Mapping[Any, Any] | pd.Series | pd.DataFrame | Iterable[tuple[Any, Any]]
    ) -> Self:
        """Build a tree from each class's parent.

        Parameters
        ----------
        parents : dict, Series, DataFrame or iterable
            `{child: parent}`, such pairs, or a frame of those two columns. A top may have None.

        Returns
        -------
        Hierarchy
            The tree.

        Raises
        ------
        InputError
            If a class has two parents, or the classes form a cycle.
        """
        if isinstance(parents, pd.DataFrame):
            frame = parents[["child", "parent"]] if {"child", "parent"} <= set(parents) else parents
            return cls(frame.convert_dtypes().itertuples(index=False, name=None))
        return cls(parents.items() if isinstance(parents, Mapping | pd.Series) else parents)

    @classmethod
    def from_paths(cls, paths: Iterable[str], separator: str = "/") -> Self:
        """Build a tree from paths such as "animal/cat".

        A node is named by its whole path, so two may end alike. A label may be a whole path, or an ending
        that no other node has.

        Parameters
        ----------
        paths : iterable of str
            The paths, which may repeat.
        separator : str, default "/"
            What divides their steps.

        Returns
        -------
        Hierarchy
            The tree.

        Raises
        ------
        InputError
            If a path is not text, or has an empty step.

        Examples
        --------
        >>> Hierarchy.from_paths(["animal/cat", "animal/other", "plant/other"]).node("cat")
        'animal/cat'
        """
        if isinstance(paths, str):
            raise InputError(f"paths must be a list of paths, not the one text {paths!r}.")
        lines = []
        for path in dict.fromkeys(paths):
            steps = (
                [step.strip() for step in path.strip(separator).split(separator)]
                if isinstance(path, str)
                else [""]
            )
            if not all(steps):
                raise InputError(f"{path!r} is not a path such as 'animal{separator}cat'.")
            lines.append(accumulate(steps, lambda above, step: above + separator + step))
        return cls(_pairs_along(lines), separator)

    @classmethod
    def from_levels(cls, levels: Any) -> Self:
        """Build a tree from a table with a column for each level.

        Parameters
        ----------
        levels : DataFrame or array
            The broadest level comes first. A short branch leaves cells empty, or repeats its end.

        Returns
        -------
        Hierarchy
            The tree.

        Raises
        ------
        InputError
            If a class has two parents, or the classes form a cycle.

        Examples
        --------
        >>> Hierarchy.from_levels([["animal", "cat"], ["animal", "dog"], ["stone", None]]).leaves
        ('stone', 'cat', 'dog')
        """
        rows = as_frame(levels).drop_duplicates().convert_dtypes().itertuples(index=False)
        named = ([cell for cell in row if not pd.isna(cell) and cell != ""] for row in rows)
        return cls(_pairs_along([node for node, _ in groupby(row)] for row in named))

    @classmethod
    def from_networkx(cls, graph: "nx.DiGraph") -> Self:
        """Build a tree from a networkx graph.

        Parameters
        ----------
        graph : networkx.DiGraph
            Its arcs run from parent to child.

        Returns
        -------
        Hierarchy
            The tree.

        Raises
        ------
        InputError
            If the graph is undirected, or is not a tree or forest.
        """
        if not graph.is_directed():
            raise InputError("A hierarchy needs a directed graph, with arcs from parent to child.")
        tops = [(node, None) for node, n_parents in graph.in_degree() if not n_parents]
        return cls([*tops, *((child, parent) for parent, child in graph.edges())])

    @property
    def root(self) -> Any:
        """The node above all others."""
        return self._nodes[0]

    @property
    def nodes(self) -> tuple[Any, ...]:
        """Every node, level by level from the root."""
        return self._nodes

    @property
    def inner_nodes(self) -> tuple[Any, ...]:
        """The nodes that have children, level by level."""
        return tuple(node for node in self._nodes if self._children[node])

    @property
    def leaves(self) -> tuple[Any, ...]:
        """The nodes without children, level by level."""
        return tuple(node for node in self._nodes if not self._children[node])

    def node(self, label: Any) -> Any:
        """Find the node that a label means.

        Parameters
        ----------
        label : object
            A class, in any spelling that matches just one node.

        Returns
        -------
        object
            The node, as the tree spells it.

        Raises
        ------
        InputError
            If the label is not in the tree, or could mean several nodes.
        """
        if self._separator and not self._names.matches(label):
            label = self._separator.join(
                step.strip() for step in str(label).strip(self._separator).split(self._separator)
            )
            if not self._names.matches(label) and (ends := self._endings.get(spelling(label))):
                if len(ends) > 1:
                    raise InputError(f"{label!r} could mean {listing(ends)}.")
                return ends[0]
        return self._nodes[self._names.index(label)]

    def parent(self, label: Any) -> Any:
        """Give the node above a class.

        Parameters
        ----------
        label : object
            A class, in any spelling that matches just one node.

        Returns
        -------
        object
            Its parent, or None for the root.

        Raises
        ------
        InputError
            If the label is not in the tree, or could mean several nodes.
        """
        return self._parents[self.node(label)]

    def children(self, label: Any) -> tuple[Any, ...]:
        """Give the nodes just below a class.

        Parameters
        ----------
        label : object
            A class, in any spelling that matches just one node.

        Returns
        -------
        tuple
            Its children, sorted.

        Raises
        ------
        InputError
            If the label is not in the tree, or could mean several nodes.
        """
        return self._children[self.node(label)]

    def path(self, label: Any) -> tuple[Any, ...]:
        """Trace the way down to a class.

        Parameters
        ----------
        label : object
            A class, in any spelling that matches just one node.

        Returns
        -------
        tuple
            The nodes from the root to this one.

        Raises
        ------
        InputError
            If the label is not in the tree, or could mean several nodes.
        """
        upward = [self.node(label)]
        while (parent := self._parents[upward[-1]]) is not None:
            upward.append(parent)
        return tuple(reversed(upward))

    def to_networkx(self) -> "nx.DiGraph":
        """Convert the tree to a networkx graph.

        Returns
        -------
        networkx.DiGraph
            A new graph with an arc from each parent to each of its children.
        """
        import networkx as nx

        return nx.DiGraph((self._parents[node], node) for node in self._nodes[1:])

    def plot(self, features: Mapping[Any, Sequence[str]] | None = None, top: int = 4, ax: Any = None) -> Any:
        """Draw the tree. Where a node has many leaves, they share one box.

        Parameters
        ----------
        features : dict, optional
            For some nodes, the features to list under them.
        top : int, default 4
            How many to list at a node.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
            Those drawn on.
        """
        from pgfs.render.dag import draw_dag
        from pgfs.render.style import BLUE, shorten

        labels, edges, features = {}, [], features or {}
        for node in self.inner_nodes:
            names = [f"· {shorten(name, 16)}" for name in features.get(node, ())]
            rest = [f"and {len(names) - top} more"] * (len(names) > top)
            labels[node] = "\n".join([self._short_name(node), *names[:top], *rest])
            leaves = {
                child: self._short_name(child) for child in self._children[node] if not self._children[child]
            }
            if len(leaves) > _MOST_LEAVES_DRAWN:
                leaves = {next(iter(leaves)): f"{len(leaves)} classes"}
            labels |= leaves
            edges += [
                (node, child) for child in self._children[node] if self._children[child] or child in leaves
            ]
        return draw_dag(labels, edges, labels=labels, colors=dict.fromkeys(features, BLUE), ax=ax)

    def _short_name(self, node: Node) -> str:
        return str(node).rpartition(self._separator)[2] if self._separator else str(node)

    def __eq__(self, other: object) -> bool:
        return self._parents == other._parents if isinstance(other, Hierarchy) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._nodes)

    def __repr__(self) -> str:
        return (
            f"<Hierarchy of {len(self._nodes)} nodes, {len(self.leaves)} of them leaves, under {self.root!r}>"
        )


def _pairs_along(lines: Iterable[Iterable[Node]]) -> list[tuple[Node, Node]]:
    return [(child, parent) for line in lines for parent, child in pairwise([None, *line])]


def _single_parents(pairs: Iterable[tuple[Any, Any]]) -> dict[Node, Node]:
    """Each node's parent, or None. Nodes that print alike, such as 1 and "1", are one."""
    spellings: dict[str, Node] = {}

    def as_node(name: Any) -> Node:
        if not isinstance(name, Hashable):
            raise InputError(f"A class has one name and one parent, so {name!r} can be neither.")
        name = name.item() if isinstance(name, np.generic) else name
        return None if pd.isna(name) is True else spellings.setdefault(str(name), name)

    parents: dict[Node, Node] = {}
    for pair in pairs:
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2 or as_node(pair[0]) is None:
            raise InputError(f"Expected a class and its parent, not {pair!r}.")
        child, parent = map(as_node, pair)
        if parent is not None and parents.get(child) not in (None, parent):
            raise InputError(
                f"{child!r} has two parents, {parents[child]!r} and {parent!r}. If these are two classes "
                "with one name, use Hierarchy.from_paths."
            )
        parents[child] = parents.get(child) if parent is None else parent
    if not parents:
        raise InputError("A hierarchy needs at least one class.")
    try:
        order = TopologicalSorter({child: [parent] for child, parent in parents.items()}).static_order()
        return {node: parents.get(node) for node in order if node is not None}
    except CycleError as error:
        raise InputError(f"The classes form a cycle: {listing(error.args[1])}.") from None
