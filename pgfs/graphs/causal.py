"""A causal graph: which variable acts on which, with no tables.

A path is *open* given some variables if each collider on it (→ v ←) is given or has a given descendant,
and nothing else on it is given. Two variables with no open path between them are *d-separated*, and so
independent in every distribution that the graph could produce (Pearl, Causality, 2009).
"""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, Any, Self

import networkx as nx
import numpy as np
import pandas as pd

from pgfs._utils.names import Names, OneOrMore, as_list, listing
from pgfs.errors import InputError, NetworkError
from pgfs.io.networks.nodes import parents_first

if TYPE_CHECKING:
    from matplotlib.axes import Axes
Edge = tuple[str, str]


class CausalDAG:
    """An immutable directed acyclic graph of causes and effects.

    Parameters
    ----------
    edges : iterable of pairs, or DataFrame of two columns
        Each is a cause and its effect.
    variables : iterable of str
        Variables to include even if no edge names them. They come first in `variables`.
    unobserved : str or list of str
        Variables that are in no table, and so cannot be conditioned on.
    undirected : iterable of pairs
        Edges that point one way or the other, making no cycle and no new collider. Nothing here guesses
        which.

    Raises
    ------
    NetworkError
        If an edge is not a pair, is given both with and without a direction, or closes a cycle.

    Examples
    --------
    >>> dag = CausalDAG([("S", "A"), ("A", "X"), ("S", "Z")])
    >>> dag.d_separated("X", "S", given=["A"]), dag.do(["A"]).descendants("S")
    (True, ('Z',))
    >>> dag.describe(dag.open_path("X", "Z"))
    'X ← A ← S → Z'
    """

    def __init__(
        self,
        edges: Iterable[Sequence[Any]] = (),
        *,
        variables: Iterable[Any] = (),
        unobserved: OneOrMore = (),
        undirected: Iterable[Sequence[Any]] = (),
    ) -> None:
        self._arrows, self._lines = nx.DiGraph(), nx.Graph()
        directed, unknown = _as_edges(edges), _as_edges(undirected)
        ends = [end for edge in directed + unknown for end in edge]
        self._names = Names(dict.fromkeys([*map(str, as_list(variables)), *ends]))
        for graph, pairs in ((self._arrows, directed), (self._lines, unknown)):
            graph.add_nodes_from(self.variables)
            graph.add_edges_from(pairs)
        parents_first({name: tuple(self._arrows.pred[name]) for name in self.variables})
        if twice := [edge for edge in directed if self._lines.has_edge(*edge)]:
            raise NetworkError(f"The edge {twice[0]} is given both with and without a direction.")
        self._unobserved = self._find(unobserved)

    @classmethod
    def from_networkx(cls, graph: nx.DiGraph) -> Self:
        """Read a networkx graph.

        Parameters
        ----------
        graph : networkx.DiGraph
            The attributes that `to_networkx` writes are read if it has them.

        Returns
        -------
        CausalDAG
            The same graph.

        Raises
        ------
        NetworkError
            If the graph is not directed, or has a cycle.

        Examples
        --------
        >>> CausalDAG.from_networkx(nx.DiGraph([("S", "A")])).edges
        (('S', 'A'),)
        """
        if not isinstance(graph, nx.DiGraph):
            raise NetworkError(f"Expected a directed networkx graph, not a {type(graph).__name__}.")
        flagged = list(graph.edges(data="undirected"))
        return cls(
            [(tail, head) for tail, head, undirected in flagged if not undirected],
            variables=list(graph),
            unobserved=[name for name, hidden in graph.nodes(data="unobserved") if hidden],
            undirected=[(tail, head) for tail, head, undirected in flagged if undirected],
        )

    @classmethod
    def from_pgmpy(cls, model: Any) -> Self:
        """Read a graph of pgmpy's.

        Parameters
        ----------
        model : pgmpy DAG, PDAG or Bayesian network
            Its latent variables become unobserved.

        Returns
        -------
        CausalDAG
            The same graph.

        Raises
        ------
        NetworkError
            If `model` is none of these.
        """
        if not isinstance(model, nx.DiGraph) or not hasattr(model, "latents"):
            raise NetworkError(f"Expected pgmpy's DAG, PDAG or network, not a {type(model).__name__}.")
        return cls(
            [edge for edge in model.edges if not model.has_edge(*edge[::-1])],
            variables=list(model),
            unobserved=model.latents,
            undirected=[edge for edge in model.edges if model.has_edge(*edge[::-1])],
        )

    @classmethod
    def discover(cls, frame: Any, *, method: str = "pc", alpha: float = 0.01) -> Self:
        """Learn a graph from a table, assuming that no common cause is missing from it.

        Parameters
        ----------
        frame : DataFrame
            A column for each variable. A complete table of measurements is taken as linear and Gaussian,
            and any other is binned.
        method : {"pc", "ges"}, default="pc"
            The search, which is causal-learn's.
        alpha : float, default=0.01
            The level of PC's independence tests.

        Returns
        -------
        CausalDAG
            Edges that the data cannot orient are undirected.

        Raises
        ------
        InputError
            If an option is invalid, or GES has too few complete rows.
        """
        from pgfs.graphs.causal_discovery import discover

        variables, edges, undirected = discover(frame, method, alpha)
        return cls(edges, variables=variables, undirected=undirected)

    @property
    def names(self) -> Names:
        """The variables, as a set of names to look things up in."""
        return self._names

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables' names."""
        return self._names.names

    @property
    def unobserved(self) -> tuple[str, ...]:
        """The variables that are in no table."""
        return self._unobserved

    @property
    def edges(self) -> tuple[Edge, ...]:
        """The pairs of a cause and its effect."""
        return tuple(self._arrows.edges)

    @property
    def undirected(self) -> tuple[Edge, ...]:
        """The edges whose direction is not known."""
        return tuple(self._lines.edges)

    def parents(self, variable: Any) -> tuple[str, ...]:
        """List a variable's known direct causes.

        Parameters
        ----------
        variable : str
            The effect.

        Returns
        -------
        tuple of str
            Its parents by directed edges.

        Raises
        ------
        InputError
            If a name is not a variable.
        """
        return tuple(self._arrows.pred[self._names.name(variable)])

    def descendants(self, variables: OneOrMore) -> tuple[str, ...]:
        """List what some variables are known to act on, directly or not.

        Parameters
        ----------
        variables : str or list of str
            The causes.

        Returns
        -------
        tuple of str
            Their descendants by directed edges, without themselves.

        Raises
        ------
        InputError
            If a name is not a variable.
        """
        paths = self.causal_paths(variables)
        return tuple(name for name in self.variables if name in paths)

    def causal_paths(
        self, causes: OneOrMore, *, avoiding: OneOrMore = (), possible: bool = False
    ) -> dict[str, tuple[str, ...]]:
        """Find a shortest directed path to each descendant.

        Parameters
        ----------
        causes : str or list of str
            Where the paths start.
        avoiding : str or list of str
            Variables that no path may enter.
        possible : bool, default=False
            Whether a path may use undirected edges.

        Returns
        -------
        dict of str to tuple of str
            The variables on the path to each descendant.

        Raises
        ------
        InputError
            If a name is not a variable.
        """
        graph = nx.compose(self._arrows, self._lines.to_directed()) if possible else self._arrows
        sources = self._find(causes)
        view = nx.restricted_view(graph, set(self._find(avoiding)).difference(sources), [])
        paths = nx.multi_source_dijkstra_path(view, sources) if sources else {}
        return {name: tuple(path) for name, path in paths.items() if name not in sources}

    def d_separated(self, first: OneOrMore, second: OneOrMore, given: OneOrMore = ()) -> bool:
        """Say whether the graph makes `first` independent of `second`, once `given` is known.

        Parameters
        ----------
        first : str or list of str
            One side of the question.
        second : str or list of str
            The other side.
        given : str or list of str
            The variables that are known.

        Returns
        -------
        bool
            True if no open path joins them.

        Raises
        ------
        InputError
            If a side is empty, a variable is unknown or named twice, an unobserved one is given, or the
            undirected edges fit no DAG.
        """
        return self.open_path(first, second, given) is None

    def open_path(self, first: OneOrMore, second: OneOrMore, given: OneOrMore = ()) -> tuple[str, ...] | None:
        """Find a shortest path by which `first` may depend on `second`.

        Parameters
        ----------
        first : str or list of str
            One side of the question.
        second : str or list of str
            The other side.
        given : str or list of str
            The variables that are known.

        Returns
        -------
        tuple of str or None
            The variables on the path, or None if the two sides are d-separated.

        Raises
        ------
        InputError
            If a side is empty, a variable is unknown or named twice, an unobserved one is given, or the
            undirected edges fit no DAG.
        """
        starts = self._find(first)
        ends = set(self._find(second))
        known = set(self._find(given))
        if not starts or not ends:
            raise InputError("Name at least one variable on each side of the question.")
        if shared := (known | ends).intersection(starts) | (known & ends):
            raise InputError(f"{listing(sorted(shared))} cannot be on two sides of one question.")
        if hidden := known.intersection(self._unobserved):
            raise InputError(f"{listing(sorted(hidden))} is unobserved, so it cannot be given.")
        return _shortest_open_path(self._orientation, starts, ends, known)

    def describe(self, path: Sequence[str]) -> str:
        """Write a path with its arrows.

        Parameters
        ----------
        path : sequence of str
            Variables, each joined to the next by an edge.

        Returns
        -------
        str
            Such as `X ← A → Y`.

        Raises
        ------
        InputError
            If the path is empty, or no edge joins two of its neighbours.
        """

        def link(tail: str, head: str) -> str:
            if not (self._lines.has_edge(tail, head) or head in nx.all_neighbors(self._arrows, tail)):
                raise InputError(f"No edge joins {tail!r} and {head!r}, so they are on no path.")
            return "→" if head in self._arrows[tail] else "←" if tail in self._arrows[head] else "—"

        if not (names := [self._names.name(each) for each in as_list(path)]):
            raise InputError(f"A path needs at least one variable, and {path!r} has none.")
        return " ".join([names[0], *(f"{link(tail, head)} {head}" for tail, head in pairwise(names))])

    def do(self, variables: OneOrMore) -> Self:
        """Set variables from outside, which cuts the edges into them.

        Parameters
        ----------
        variables : str or list of str
            The variables that are set.

        Returns
        -------
        CausalDAG
            The graph after the intervention.

        Raises
        ------
        InputError
            If the result depends on the direction of an undirected edge.
        """
        fixed = self._find(variables)
        for name in fixed:
            around = self._lines.subgraph([name, *self._lines[name], *nx.all_neighbors(self._arrows, name)])
            for edge in around.edges:
                if name in edge or sum(self._arrows.has_edge(end, name) for end in edge) == 1:
                    raise InputError(
                        f"Setting {name!r} needs the direction of the edge {edge}. Give it with .orient()."
                    )
        return self._with([edge for edge in self.edges if edge[1] not in fixed], self.undirected)

    def orient(self, edges: Iterable[Sequence[Any]]) -> Self:
        """Give some undirected edges a direction.

        Parameters
        ----------
        edges : iterable of pairs
            Each is a cause and its effect.

        Returns
        -------
        CausalDAG
            The graph with those edges directed.

        Raises
        ------
        InputError
            If an edge is not among the undirected ones.
        NetworkError
            If an edge is not a pair, or closes a cycle.

        Examples
        --------
        >>> CausalDAG(undirected=[("A", "S")]).orient([("S", "A")]).edges
        (('S', 'A'),)
        """
        directed = [self._find(edge) for edge in _as_edges(edges)]
        if strangers := [edge for edge in directed if len(edge) != 2 or not self._lines.has_edge(*edge)]:
            raise InputError(f"{strangers[0]} is not among the undirected edges: {listing(self.undirected)}.")
        settled = set(map(frozenset, directed))
        return self._with(
            [*self.edges, *directed], [e for e in self.undirected if frozenset(e) not in settled]
        )

    def to_networkx(self) -> nx.DiGraph:
        """Convert to a networkx graph.

        Returns
        -------
        networkx.DiGraph
            Nodes have the attribute `unobserved`. An `undirected` edge appears both ways.
        """
        graph = self._arrows.copy()
        graph.add_edges_from(self._lines.to_directed().edges, undirected=True)
        nx.set_node_attributes(graph, {name: name in self._unobserved for name in graph}, "unobserved")
        return graph

    def to_pgmpy(self) -> Any:
        """Convert to a graph of pgmpy's.

        Returns
        -------
        pgmpy.base.DAG or pgmpy.base.PDAG
            A PDAG if an edge is undirected. Unobserved variables are latent.
        """
        from pgmpy.base import DAG, PDAG

        model = PDAG(list(self.edges), list(self.undirected)) if self.undirected else DAG(self.edges)
        model.add_nodes_from(self.variables)
        model.latents = set(self._unobserved)
        return model

    def plot(self, path: Sequence[Any] = (), *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw the graph in layers.

        Parameters
        ----------
        path : sequence of str
            A path to mark.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.
        **options
            Passed to `pgfs.render.dag.draw_dag`, such as `colors` and `labels`.

        Returns
        -------
        matplotlib.axes.Axes
            The drawing.
        """
        from pgfs.render.dag import draw_dag

        options.setdefault("marked", list(pairwise(self._find(path or ()))))
        return draw_dag(
            self.variables, self.edges, undirected=self.undirected, dashed=self._unobserved, ax=ax, **options
        )

    def __eq__(self, other: object) -> bool:
        return self._content == other._content if isinstance(other, CausalDAG) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._content)

    def __repr__(self) -> str:
        unknown = f", {len(self.undirected)} of them undirected" if self.undirected else ""
        n_edges = len(self.edges) + len(self.undirected)
        return f"<CausalDAG with {n_edges} edge{'s' * (n_edges != 1)}{unknown}: {listing(self.variables)}>"

    @property
    def _content(self) -> tuple[frozenset[Any], ...]:
        lines = map(frozenset, self.undirected)
        return tuple(map(frozenset, (self.variables, self.edges, self._unobserved, lines)))

    @cached_property
    def _orientation(self) -> nx.DiGraph:
        """Orientations with the same colliders agree on every d-separation, so any one will do."""
        return _any_orientation(self._arrows, self._lines)

    def _with(self, edges: Iterable[Sequence[str]], undirected: Iterable[Edge]) -> Self:
        return type(self)(edges, variables=self.variables, unobserved=self._unobserved, undirected=undirected)

    def _find(self, variables: OneOrMore) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._names.name, as_list(variables))))


def _as_edges(edges: Any) -> list[Edge]:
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


def _shortest_open_path(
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


def _any_orientation(arrows: nx.DiGraph, lines: nx.Graph) -> nx.DiGraph:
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
