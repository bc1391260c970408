"""The shape of a junction tree, worked out before any table is allocated.

Variables are integers, and `sizes` gives their numbers of states. Eliminating the variables one at a
time, and joining each one's neighbours as it goes, yields cliques that form a tree in which a variable's
cliques are connected (Lauritzen and Spiegelhalter 1988). The order decides how large they are.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

Scope = frozenset[int]
Sizes = Sequence[int]
Graph = dict[int, set[int]]

HOPELESS = 2**50
"""The number of cells at which planning gives up."""
_HOPELESS_DEGREE = 50
_SMALL_TREE = 2_000
_SMALL_CLIQUE = 64
_LARGE_CLIQUE = 20_000
_RUN = 16
_MESSAGE_OVERHEAD = 20


@dataclass(eq=False)
class Clique:
    """A node of a junction tree. `source` is a clique of a larger tree whose marginal it holds."""

    scope: Scope
    children: list["Clique"] = field(default_factory=list)
    source: "Clique | None" = None

    def descend(self) -> Iterator["Clique"]:
        """This clique and all below it, each followed by its descendants."""
        pending = [self]
        while pending:
            clique = pending.pop()
            yield clique
            pending.extend(clique.children)


def n_cells(scope: Iterable[int], sizes: Sizes) -> int:
    return math.prod(sizes[variable] for variable in scope)


def tree_cells(root: Clique, sizes: Sizes) -> int:
    return sum(n_cells(clique.scope, sizes) for clique in root.descend())


def pass_cells(root: Clique, sizes: Sizes) -> int:
    """The cells that one pass of messages visits."""
    return sum(
        n_cells(clique.scope, sizes) + n_cells(child.scope, sizes) + _MESSAGE_OVERHEAD
        for clique in root.descend()
        for child in clique.children
    )


def triangulate(scopes: Sequence[Scope], sizes: Sizes) -> Clique:
    """A small junction tree with a clique that holds each of `scopes`."""
    trees = []
    for penalty in (_weighted_fill, _fill, _no_penalty):
        trees.append(_connect(list(_eliminate(scopes, sizes, penalty))))
        if not _SMALL_TREE < tree_cells(trees[-1], sizes) < HOPELESS:
            break
    return min(trees, key=lambda root: tree_cells(root, sizes))


def elimination_order(scopes: Sequence[Scope], sizes: Sizes, last: Scope) -> list[tuple[int, Scope]]:
    """Each variable and its clique, in an order with few cells in which some variables come `last`."""
    orders = (list(_eliminate(scopes, sizes, penalty, last)) for penalty in (_weighted_fill, _fill))
    return min(orders, key=lambda order: sum(n_cells(scope, sizes) for _, scope in order))


def _weighted_fill(graph: Graph, near: set[int], sizes: Sizes) -> int:
    return sum(sizes[a] * sizes[b] for a in near for b in near - graph[a] if a < b)


def _fill(graph: Graph, near: set[int], sizes: Sizes) -> int:
    return sum(len(near - graph[a]) - 1 for a in near)


def _no_penalty(graph: Graph, near: set[int], sizes: Sizes) -> int:
    return 0


def _eliminate(
    scopes: Sequence[Scope],
    sizes: Sizes,
    penalty: Callable[[Graph, set[int], Sizes], int],
    last: Scope = frozenset(),
) -> Iterator[tuple[int, Scope]]:
    """Each variable and its clique, taking next the one with the least penalty, then the fewest cells."""
    graph: Graph = defaultdict(set)
    for scope in scopes:
        for variable in scope:
            graph[variable] |= scope - {variable}

    def rank(variable: int) -> tuple[bool, float, float, int]:
        near = graph[variable]
        if len(near) >= _HOPELESS_DEGREE:  # a hub's fill is quadratic to count, and it must wait anyway
            return variable in last, math.inf, math.inf, variable
        return variable in last, penalty(graph, near, sizes), sizes[variable] * n_cells(near, sizes), variable

    ranks = {variable: rank(variable) for variable in graph}
    heap = sorted(ranks.values())
    while heap:
        *_, cells, variable = entry = heapq.heappop(heap)
        if ranks.get(variable) != entry:
            continue
        if cells >= HOPELESS:
            yield variable, frozenset(graph)
            return
        del ranks[variable]
        near = graph.pop(variable)
        yield variable, frozenset({variable, *near})
        affected = set(near)
        for a in near:
            graph[a].discard(variable)
        for a in near:
            for b in near - graph[a] - {a}:
                affected |= graph[a] & graph[b]
                graph[a].add(b)
                graph[b].add(a)
        for a in affected:
            ranks[a] = rank(a)
            heapq.heappush(heap, ranks[a])


def _connect(eliminated: list[tuple[int, Scope]]) -> Clique:
    """Hang each clique below that of its next variable to go, or let it replace one that it contains."""
    root = Clique(frozenset())
    turn = {variable: index for index, (variable, _) in enumerate(eliminated)}
    home: dict[int, Clique] = {}
    for variable, scope in reversed(eliminated):
        later = [other for other in scope if other in home]
        parent = home[min(later, key=turn.__getitem__)] if later else root
        if parent is not root and parent.scope <= scope:
            parent.scope, home[variable] = scope, parent
        else:
            home[variable] = Clique(scope)
            parent.children.append(home[variable])
    return root


def hosts(root: Clique, scopes: Iterable[Scope], sizes: Sizes) -> dict[Scope, Clique]:
    """The smallest clique that holds each scope."""
    holding = defaultdict(list)
    for clique in sorted(root.descend(), key=lambda clique: n_cells(clique.scope, sizes)):
        for variable in clique.scope:
            holding[variable].append(clique)
    found = {}
    for scope in scopes:
        candidates = min((holding[variable] for variable in scope), key=len, default=[root])
        found[scope] = next(clique for clique in candidates if scope <= clique.scope)
    return found


def working_tree(
    root: Clique, host: Mapping[Scope, Clique], sizes: Sizes
) -> tuple[Clique, dict[Scope, Clique]]:
    """The part of a tree that evidence on some scopes has to cross, and a clique of just each scope.

    Whatever no evidence can reach is summed out once, when the tables are filled from `root`'s.
    """
    own = {scope: Clique(scope, source=clique) for scope, clique in host.items()}
    below = defaultdict(list)
    for scope, clique in host.items():
        below[clique].append(own[scope])

    kept: dict[Clique, Clique] = {}
    for clique in reversed(list(root.descend())):
        if children := below[clique] + [kept[child] for child in clique.children if child in kept]:
            kept[clique] = Clique(clique.scope, children, source=clique)
    top = kept[root]
    while len(top.children) == 1:
        top = top.children[0]

    read = set(own.values())
    above: dict[Clique, Scope] = {top: frozenset()}
    for clique in top.descend():
        if clique not in read:
            clique.scope &= above[clique].union(*(child.scope for child in clique.children))
        above.update(dict.fromkeys(clique.children, clique.scope))
    for clique in top.descend():
        _share_marginals(clique, sizes)
    twins = _merge_twins(top)
    return top, {scope: twins.get(clique, clique) for scope, clique in own.items()}


def _merge_twins(top: Clique) -> dict[Clique, Clique]:
    """Let each clique stand in for those just below it that have its scope, and say which it replaced."""
    twins = {}
    for clique in top.descend():
        pending, clique.children = clique.children, []
        for child in pending:
            if child.scope == clique.scope:
                twins[child] = clique
                pending += child.children
            else:
                clique.children.append(child)
    return twins


def _share_marginals(clique: Clique, sizes: Sizes) -> None:
    """Put small cliques between a large one and its children, so that it is summed over fewer times."""
    cells = n_cells(clique.scope, sizes)
    if cells < _SMALL_CLIQUE:
        return
    groups: list[Clique] = []
    for child in sorted(clique.children, key=lambda child: -n_cells(child.scope & clique.scope, sizes)):
        shared = child.scope & clique.scope
        group = min(groups, key=lambda group: n_cells(group.scope | shared, sizes), default=None)
        if group is None or n_cells(group.scope | shared, sizes) > cells / 4:
            groups.append(group := Clique(shared, source=clique.source))
        group.scope |= shared
        group.children.append(child)
    # A marginal that keeps the variables which vary fastest is summed in runs, several times as quickly.
    fastest: Scope = frozenset()
    for variable in sorted(clique.scope, reverse=True) if cells >= _LARGE_CLIQUE else ():
        fastest |= {variable} if n_cells(fastest, sizes) < _RUN else set()
    clique.children = []
    for group in groups:
        is_widened = not fastest <= group.scope and n_cells(group.scope | fastest, sizes) <= cells / 8
        group.scope |= fastest if is_widened else set()
        clique.children.append(group if is_widened or len(group.children) > 1 else group.children[0])
