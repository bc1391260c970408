"""A causal graph: which variable acts on which, with no tables."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import networkx as nx

from pgfs._utils.names import Names, OneOrMore, as_list, listing
from pgfs.errors import InputError, NetworkError
from pgfs.graphs.causal_paths import Edge, as_edges, one_orientation, shortest_open_path
from pgfs.io.networks.nodes import parents_first

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CausalDAG:
    """An immutable directed acyclic graph of causes and effects.

    `unobserved` variables are in no table, and cannot be conditioned on. An `undirected` edge points one
    way or the other, making no cycle and no new collider; nothing here guesses which.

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
        directed, unknown = as_edges(edges), as_edges(undirected)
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
        """Read a directed graph, with the attributes that `to_networkx` writes if it has them.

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
        """Read pgmpy's DAG, PDAG or Bayesian network. Its latent variables become unobserved."""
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
        """Learn a graph with causal-learn's `"pc"` or `"ges"`. What data cannot orient stays undirected.

        Both assume that no common cause is missing from the table.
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
        return self._names.names

    @property
    def unobserved(self) -> tuple[str, ...]:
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
        """The known direct causes."""
        return tuple(self._arrows.pred[self._names.name(variable)])

    def descendants(self, variables: OneOrMore) -> tuple[str, ...]:
        """What the variables are known to act on, directly or not."""
        paths = self.causal_paths(variables)
        return tuple(name for name in self.variables if name in paths)

    def causal_paths(
        self, causes: OneOrMore, *, avoiding: OneOrMore = (), possible: bool = False
    ) -> dict[str, tuple[str, ...]]:
        """A shortest directed path to each descendant. A `possible` one may use undirected edges."""
        graph = nx.compose(self._arrows, self._lines.to_directed()) if possible else self._arrows
        sources = self._find(causes)
        view = nx.restricted_view(graph, set(self._find(avoiding)).difference(sources), [])
        paths = nx.multi_source_dijkstra_path(view, sources) if sources else {}
        return {name: tuple(path) for name, path in paths.items() if name not in sources}

    def d_separated(self, first: OneOrMore, second: OneOrMore, given: OneOrMore = ()) -> bool:
        """Whether the graph makes `first` independent of `second`, once `given` is known."""
        return self.open_path(first, second, given) is None

    def open_path(self, first: OneOrMore, second: OneOrMore, given: OneOrMore = ()) -> tuple[str, ...] | None:
        """A shortest path by which `first` may depend on `second`, or None if they are d-separated."""
        starts, ends, known = self._find(first), set(self._find(second)), set(self._find(given))
        if not starts or not ends:
            raise InputError("Name at least one variable on each side of the question.")
        if shared := (known | ends).intersection(starts) | (known & ends):
            raise InputError(f"{listing(sorted(shared))} cannot be on two sides of one question.")
        if hidden := known.intersection(self._unobserved):
            raise InputError(f"{listing(sorted(hidden))} is unobserved, so it cannot be given.")
        return shortest_open_path(self._one_orientation, starts, ends, known)

    def describe(self, path: Sequence[str]) -> str:
        """A path with its arrows."""

        def link(tail: str, head: str) -> str:
            if not (self._lines.has_edge(tail, head) or head in nx.all_neighbors(self._arrows, tail)):
                raise InputError(f"No edge joins {tail!r} and {head!r}, so they are on no path.")
            return "→" if head in self._arrows[tail] else "←" if tail in self._arrows[head] else "—"

        if not (names := [self._names.name(each) for each in as_list(path)]):
            raise InputError(f"A path needs at least one variable, and {path!r} has none.")
        return " ".join([names[0], *(f"{link(tail, head)} {head}" for tail, head in pairwise(names))])

    def do(self, variables: OneOrMore) -> Self:
        """The graph after the variables are set from outside: the edges into them are cut."""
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
        """The graph with some undirected edges given a direction, as (cause, effect).

        >>> CausalDAG(undirected=[("A", "S")]).orient([("S", "A")]).edges
        (('S', 'A'),)
        """
        directed = [self._find(edge) for edge in as_edges(edges)]
        if strangers := [edge for edge in directed if len(edge) != 2 or not self._lines.has_edge(*edge)]:
            raise InputError(f"{strangers[0]} is not among the undirected edges: {listing(self.undirected)}.")
        settled = set(map(frozenset, directed))
        return self._with(
            [*self.edges, *directed], [e for e in self.undirected if frozenset(e) not in settled]
        )

    def to_networkx(self) -> nx.DiGraph:
        """A new graph. Nodes have the attribute `unobserved`; an `undirected` edge appears both ways."""
        graph = self._arrows.copy()
        graph.add_edges_from(self._lines.to_directed().edges, undirected=True)
        nx.set_node_attributes(graph, {name: name in self._unobserved for name in graph}, "unobserved")
        return graph

    def to_pgmpy(self) -> Any:
        """pgmpy's DAG, or its PDAG if an edge is undirected."""
        from pgmpy.base import DAG, PDAG

        model = PDAG(list(self.edges), list(self.undirected)) if self.undirected else DAG(self.edges)
        model.add_nodes_from(self.variables)
        model.latents = set(self._unobserved)
        return model

    def plot(self, path: Sequence[Any] = (), *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw the graph with `path` marked. `options` go to `pgfs.render.dag.draw_dag`."""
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
    def _one_orientation(self) -> nx.DiGraph:
        """Orientations with the same colliders agree on every d-separation, so any one will do."""
        return one_orientation(self._arrows, self._lines)

    def _with(self, edges: Iterable[Sequence[str]], undirected: Iterable[Edge]) -> Self:
        return type(self)(edges, variables=self.variables, unobserved=self._unobserved, undirected=undirected)

    def _find(self, variables: OneOrMore) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._names.name, as_list(variables))))
