"""A policy as a page that asks its questions. Python works out every step; the page only walks the tree."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.names import as_list
from pgfs._utils.options import whole_number
from pgfs._utils.progress import progress_bar
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.session import Known
from pgfs.explain.case import belief_in
from pgfs.explain.study import acquirer_of, as_text, class_names
from pgfs.io.files import FilePath, write_atomically
from pgfs.render.questionnaire import embedded_page, questionnaire_page
from pgfs.render.trail import money, percent
from pgfs.tables.coders import UNAVAILABLE, Bins

MOST_NODES = 1_000_000
_SHOWN_CLASSES = 6
_IMPOSSIBLE = -1
_SKIP_CHANCE = 0.05
"""How often a value is taken to be unavailable, in choosing which paths to keep."""

Node = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Questionnaire:
    """What `questionnaire` returns.

    `coverage` is the share of the network's cases that it decides, with no skips. Real cases may differ.
    """

    title: str
    tree: dict[str, Any]
    coverage: float

    def to_html(self, path: FilePath | None = None) -> str:
        """The whole document, which is also written to `path` if there is one."""
        html = questionnaire_page(self.title, self.tree, self.coverage)
        if path is not None:
            write_atomically(path, [html.encode(errors="replace")])
        return html

    def __repr__(self) -> str:
        return f"<Questionnaire of {len(self.tree['nodes']):,} nodes, for {percent(self.coverage)} of cases>"

    def _repr_html_(self) -> str:
        return embedded_page(self.to_html())


def questionnaire(
    model: Any,
    path: FilePath | None = None,
    *,
    known: Known = None,
    max_nodes: int = 10_000,
    title: str | None = None,
    progress: bool = True,
) -> Questionnaire:
    """Export a policy as one offline page that asks for a value at a time, with its price and the belief.

    The likeliest paths are kept, up to `max_nodes`. On any other, the page says that it is cut, and what the
    network favours so far. A number is asked for by its range, and decided as Python decides when given that
    range's name.

    >>> import pgfs
    >>> acquirer = pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs(), error_cost=1000)
    >>> questionnaire(acquirer).coverage
    1.0
    """
    whole_number(max_nodes, "max_nodes", 1, MOST_NODES)
    acquirer = acquirer_of(model)
    with progress_bar(range(max_nodes), "Exporting", progress, unit=" nodes") as room:
        nodes, cut = _grow(acquirer, known, room)
    coverage = max(1.0 - sum(branch.chance for branch in cut), 0.0)
    features = [
        {"name": name, "states": coder.states, "ranges": isinstance(coder, Bins)}
        for name, coder in zip(acquirer.features, map(acquirer.network.coder, acquirer.features), strict=True)
    ]
    tree = {"classes": class_names(acquirer.start().posterior.index), "features": features, "nodes": nodes}
    tree["endings"] = _close(acquirer, known, nodes, cut)
    page = Questionnaire(title or f"Deciding {', '.join(as_list(acquirer.target))}", tree, coverage)
    if path is not None:
        page.to_html(path)
    return page


class _Branch(NamedTuple):
    """An answer that has no node yet. The likeliest sorts first."""

    rank: float
    parent: int
    slot: int
    """A state's position, or one past the last for a skip."""
    chance: float
    """Of the path, if nothing is ever skipped."""
    answers: tuple[Any, ...]
    joint: Floats
    """The network's belief after it, in proportion."""


def _grow(acquirer: Acquirer, known: Known, room: Iterable[int]) -> tuple[list[Node], list[_Branch]]:
    """The nodes, and the answers that got none. A node's `next` has a node's position for each answer."""
    nodes: list[Node] = []
    waiting = [_Branch(-1.0, -1, 0, 1.0, (), np.empty(0))]
    for _ in room:
        if not waiting:
            break
        rank, parent, slot, chance, answers, _ = heapq.heappop(waiting)
        if nodes:
            nodes[parent]["next"][slot] = len(nodes)
        session = acquirer.start(known)
        for answer in answers:
            session.observe(str(session.next()), answer)
        feature, result = session.next(), session.result()
        beliefs = sorted(enumerate(result.posterior.tolist()), key=lambda pair: -pair[1])[:_SHOWN_CLASSES]
        node: Node = {
            "belief": [[at, percent(belief)] for at, belief in beliefs],
            "spent": money(result.cost),
        }
        if feature is None:
            node["summary"] = result.summary()
        else:
            states, joint = acquirer.network.states(feature), session.belief.joint(feature).T
            node["ask"] = acquirer.features.index(feature)
            node["price"] = money(session.price())
            node["next"] = [_IMPOSSIBLE] * (len(states) + 1)
            here = len(nodes)
            for at, odds in enumerate((joint.sum(axis=1) / joint.sum()).tolist()):
                if odds > 0:
                    path = (*answers, states[at])
                    heapq.heappush(waiting, _Branch(rank * odds, here, at, chance * odds, path, joint[at]))
            path, unmoved = (*answers, UNAVAILABLE), joint.sum(axis=0)
            heapq.heappush(waiting, _Branch(rank * _SKIP_CHANCE, here, len(states), 0.0, path, unmoved))
        nodes.append(node)
    return nodes, waiting


def _close(acquirer: Acquirer, known: Known, nodes: list[Node], cut: list[_Branch]) -> list[Node]:
    """Lead each answer that got no node to an ending, which says what the network favours there."""
    if not cut:
        return []
    pairs = []
    for branch in cut:
        session = acquirer.start(known)
        for answer in branch.answers:
            session.observe(str(session.next()), answer)
        result = session.result()
        belief = belief_in(result.posterior, result.decision)
        pairs.append((as_text(result.decision), min(max(round(100 * belief), 1), 99)))
    endings: dict[tuple[str, float], int] = {}
    for branch, pair in zip(cut, pairs, strict=True):
        nodes[branch.parent]["next"][branch.slot] = len(nodes) + endings.setdefault(pair, len(endings))
    return [{"favours": f"{decision} (belief about {belief:.0f}%)"} for decision, belief in endings]
