"""Drawing any directed acyclic graph, be it a network, a causal graph, a class tree or a flowchart.

Nodes are placed in layers, after Sugiyama: rank, order, then straighten.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from scipy.optimize import isotonic_regression

from pgfs.errors import TooLargeError
from pgfs.render.style import INK, LITERAL, MUTED, RED, TINTS, axes, wrap

Edge = tuple[Hashable, Hashable]

MOST_NODES = 2000
_SWEEPS = 8
# Lengths are in points, at the drawing's natural size.
_FONT, _PADDING, _GAP, _LAYER_GAP, _HEAD = 9.0, 6.0, 12.0, 36.0, 6.0
_MOST_INCHES = 40


class _Label(Text):
    """Text that is sized in data units, so that it fits its box in axes of any size."""

    def draw(self, renderer: Any) -> None:
        assert self.axes is not None
        pixels = self.axes.transData.get_matrix()[0, 0]
        self.set_fontsize(max(_FONT * pixels / renderer.points_to_pixels(1), 1))
        super().draw(renderer)


def draw_dag(
    nodes: Iterable[Hashable],
    edges: Iterable[Edge],
    *,
    labels: Mapping[Any, str] | None = None,
    edge_labels: Mapping[Edge, str] | None = None,
    colors: Mapping[Any, str] | None = None,
    marked: Iterable[Edge] = (),
    undirected: Iterable[Edge] = (),
    dashed: Collection[Hashable] = (),
    horizontal: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw boxes in layers, with each edge leading down, or to the right if `horizontal`.

    By default the direction is the one that fits a page better. `colors` outline nodes, `dashed` nodes
    have a broken outline, and `marked` edges, named either way round, are red.

    >>> from matplotlib.figure import Figure
    >>> ax = draw_dag("ab", [("a", "b")], labels={"a": "$5 < x"}, ax=Figure().subplots())
    >>> [text.get_text() for text in ax.texts]
    ['$5 < x', 'b']
    """
    texts = {node: wrap((labels or {}).get(node, node)) for node in nodes}
    if len(texts) > MOST_NODES:
        raise TooLargeError(f"A drawing can hold {MOST_NODES:,} nodes, not {len(texts):,}. Draw a part.")
    arrows = list(edges)
    lines = _along_the_arrows(list(texts), arrows, undirected)
    captions = {edge: wrap(caption, 14, 2) for edge, caption in (edge_labels or {}).items()}
    sizes = {node: _extent(text) + 2 * _PADDING for node, text in texts.items()}
    options = [
        _Drawing(sizes, arrows + lines, captions, sideways)
        for sideways in ([False, True] if horizontal is None else [horizontal])
    ]
    drawing = min(options, key=lambda option: max(option.size / [760, 900]).clip(1))
    width, height = drawing.size / 72 / max(1, drawing.size.max() / 72 / _MOST_INCHES)
    ax = axes(ax, max(width, 2), max(height, 1))

    highlighted, headless = set(map(frozenset, marked)), set(lines)
    for edge in arrows + lines:
        points = drawing.route(edge, aside=_HEAD * (edge in headless))
        _draw_edge(ax, points, drawing.forward, frozenset(edge) in highlighted, edge not in headless)
        if edge in captions:
            back = _HEAD + 4 + abs(_extent(captions[edge]) @ drawing.forward) / 2
            place = points[-1] - drawing.forward * back
            _write(ax, place, captions[edge], MUTED).set_bbox({"color": "white", "pad": 0.5})
    for node, text in texts.items():
        color, centre = (colors or {}).get(node, MUTED), drawing.centre(node)
        fill, outline = TINTS.get(color, "white"), "--" if node in dashed else "-"
        box = FancyBboxPatch(
            tuple(centre - sizes[node] / 2),
            sizes[node][0],
            sizes[node][1],
            boxstyle="round,pad=0,rounding_size=4",
        )
        ax.add_artist(box).set(facecolor=fill, edgecolor=color, linestyle=outline, linewidth=0.9, zorder=3)
        _write(ax, centre, text, INK)
    left, bottom = drawing.corner
    ax.set(xlim=(left, left + drawing.size[0]), ylim=(bottom, bottom + drawing.size[1]), aspect="equal")
    ax.set_axis_off()
    return ax


class _Drawing:
    """A layout, turned to run down or to the right."""

    def __init__(
        self,
        sizes: Mapping[Hashable, np.ndarray],
        edges: list[Edge],
        captions: Mapping[Edge, str],
        sideways: bool,
    ) -> None:
        self.forward, self._across = np.array([[1.0, 0], [0, -1]] if sideways else [[0, -1.0], [1, 0]])
        self._depths = {node: abs(size @ self.forward) for node, size in sizes.items()}
        breadths = {node: abs(size @ self._across) for node, size in sizes.items()}
        caption_depth = max((abs(_extent(text) @ self.forward) for text in captions.values()), default=0)
        for (_, head), caption in captions.items():
            breadths[head] = max(breadths[head], abs(_extent(caption) @ self._across))
        self._layout = lay_out(breadths, edges, _GAP)
        self._thickness = np.zeros(max(self._layout.layers.values(), default=0) + 1)
        for node, depth in self._depths.items():
            layer = self._layout.layers[node]
            self._thickness[layer] = max(self._thickness[layer], depth)
        breadth = np.ptp([*self._layout.offsets.values(), 0])
        self._run_in = caption_depth + _HEAD + 4 * bool(captions)
        gap = self._run_in + _LAYER_GAP + min(breadth / 25, 90)  # long edges need room to turn
        self._middles = (self._thickness + gap).cumsum() - self._thickness / 2
        spans = {node: self._across * breadths[node] + self.forward * self._depths[node] for node in sizes}
        corners = [
            self.centre(node) + side * spans.get(node, 0)
            for node in self._layout.layers
            for side in (-0.5, 0.5)
        ] or [np.zeros(2)]
        self.corner = np.min(corners, 0) - _GAP
        self.size = np.ptp(corners, axis=0) + 2 * _GAP

    def centre(self, node: Hashable) -> np.ndarray:
        return (
            self.forward * self._middles[self._layout.layers[node]]
            + self._across * self._layout.offsets[node]
        )

    def route(self, edge: Edge, aside: float) -> list[np.ndarray]:
        """Points in pairs. An edge runs straight within a pair, through a layer, and curves between pairs.

        An undirected edge ends a little `aside`, or it would seem to share another's arrowhead.
        """
        points = []
        for node in self._layout.routes[edge]:
            layer = self._thickness[self._layout.layers[node]] / 2
            own = self._depths.get(node, 0) / 2
            centre, reach = self.centre(node), (-layer, layer)
            if node == edge[0]:
                reach = (own, layer)
            elif node == edge[1]:
                centre = centre + self._across * aside
                reach = (-layer - self._run_in, -own)
            points += [centre + self.forward * distance for distance in reach]
        return points


def _along_the_arrows(nodes: Sequence[Hashable], arrows: list[Edge], lines: Iterable[Edge]) -> list[Edge]:
    """Undirected edges, each turned so that it makes no cycle in the layout."""
    sorter: TopologicalSorter[Hashable] = TopologicalSorter(dict.fromkeys(nodes, ()))
    for tail, head in arrows:
        sorter.add(head, tail)
    places = {node: place for place, node in enumerate(sorter.static_order())}
    return [(one, other) if places[one] < places[other] else (other, one) for one, other in lines]


def _extent(text: str) -> np.ndarray:
    font, lines = FontProperties(size=_FONT), text.split("\n")
    widths = [
        text_to_path.get_text_width_height_descent(line or " ", font, ismath=False)[0] for line in lines
    ]
    return np.array([max(widths), 1.2 * _FONT * len(lines)])


def _draw_edge(ax: Axes, points: list[np.ndarray], forward: np.ndarray, marked: bool, directed: bool) -> None:
    tip, vertices, codes = points[-1], [points[0]], [Path.MOVETO]
    for step, (start, end) in enumerate(pairwise([*points[:-1], tip - forward * _HEAD * directed])):
        lead = forward * ((end - start) @ forward) / 2
        vertices += [start + lead, end - lead, end] if step % 2 else [end]
        codes += [Path.CURVE4] * 3 if step % 2 else [Path.LINETO]
    look: dict[str, Any] = {"color": RED if marked else MUTED, "zorder": 1 + marked}
    line = PathPatch(Path(vertices, codes), fill=False, linewidth=1.8 if marked else 0.7, **look)
    ax.add_artist(line).set(
        linestyle="-" if directed else ":", linewidth=line.get_linewidth() + 0.5 * (not directed)
    )
    if directed:
        base = tip - forward * _HEAD
        side = forward[::-1] * _HEAD * (0.6 if marked else 0.4)
        ax.add_artist(Polygon([tip, base + side, base - side], linewidth=0, **look))


def _write(ax: Axes, place: np.ndarray, text: str, color: str) -> Text:
    label = _Label(
        place[0], place[1], text, color=color, ha="center", va="center", zorder=4, in_layout=False, **LITERAL
    )
    ax.add_artist(label)
    return label


class _Bend(NamedTuple):
    """Where a long edge crosses a layer."""

    edge: Edge
    layer: int


class _Placement(NamedTuple):
    layers: dict[Hashable, int]
    offsets: dict[Hashable, float]
    """The centre of each node and bend, along its layer."""
    routes: dict[Edge, list[Hashable]]


def lay_out(breadths: Mapping[Hashable, float], edges: Sequence[Edge], gap: float) -> _Placement:
    """Every edge leads to a later layer, and neighbours in a layer are at least `gap` apart.

    >>> lay_out({"a": 1, "b": 1, "c": 1}, [("a", "b"), ("a", "c")], gap=1).layers
    {'a': 0, 'b': 1, 'c': 1}
    """
    layers = _rank(list(breadths), edges)
    routes: dict[Edge, list[Hashable]] = {}
    before, after = defaultdict(list), defaultdict(list)
    for edge in edges:
        bends = [_Bend(edge, layer) for layer in range(layers[edge[0]] + 1, layers[edge[1]])]
        layers.update({bend: bend.layer for bend in bends})
        routes[edge] = [edge[0], *bends, edge[1]]
        for tail, head in pairwise(routes[edge]):
            before[head].append(tail)
            after[tail].append(head)
    rows: list[list[Hashable]] = [[] for _ in range(max(layers.values(), default=0) + 1)]
    for node, layer in layers.items():
        rows[layer].append(node)

    offsets: dict[Hashable, float] = dict.fromkeys(layers, 0.0)
    for sweep in range(_SWEEPS):
        neighbours, ordered = (after, rows[::-1]) if sweep % 2 else (before, rows)
        for row in ordered:
            wanted = {node: fmean(offsets[other] for other in neighbours[node] or [node]) for node in row}
            row.sort(key=wanted.__getitem__)
            room = np.array([breadths[node] + gap if node in breadths else gap * 0.7 for node in row])
            packed = room.cumsum() - room / 2
            # The nearest places to those wanted that keep the order and leave the room.
            slack = (
                isotonic_regression(np.array([wanted[node] for node in row]) - packed).x if row else packed
            )
            offsets.update(zip(row, (packed + slack).tolist(), strict=True))
    return _Placement(layers, offsets, routes)


def _rank(nodes: Sequence[Hashable], edges: Sequence[Edge]) -> dict[Hashable, int]:
    parents: dict[Hashable, list[Hashable]] = {node: [] for node in nodes}
    children = defaultdict(list)
    for tail, head in edges:
        parents[head].append(tail)
        children[tail].append(head)
    layers = dict.fromkeys(nodes, 0)
    order = list(TopologicalSorter(parents).static_order())
    for node in order:
        layers[node] = max((layers[parent] + 1 for parent in parents[node]), default=0)
    for node in reversed(order):  # a node moves up to its children when that shortens its edges
        if len(children[node]) > len(parents[node]):
            layers[node] = min(layers[child] for child in children[node]) - 1
    return layers
