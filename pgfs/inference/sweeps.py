"""Every feature's joint table with the targets, on a tree whose cliques do not all hold the target.

Take one outcome of one sensor, such as a state of a target. Its chance given each cell of a separator follows
from that given the cells of the separator before it, by one pass over the clique between them, which is only
read. A *sweep* carries several such outcomes through the tree side by side, in the *lanes* of each message,
and ends in their joint tables with the other sensors. Sweeps start from the targets or from the features,
whichever have fewer outcomes. Their steps are listed once, when the network is compiled.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pgfs._compile.kernels import fill, subroutine
from pgfs._compile.linking import by_reference, check_interrupt, span
from pgfs._compile.vectors import LANES, add_scaled_lanes
from pgfs._utils.arrays import Floats, Integers
from pgfs.inference.messages import LARGE, JunctionTree, Links

_WIDEST = 4 * LANES

# What a step does to a message. Carrying adds to it, from another message and across a clique.
_CLEAR, _START, _CARRY, _DIVIDE, _READ = range(5)
_STEP = np.dtype(
    [
        ("action", np.int64),
        ("message", np.int64),
        ("start", np.int64),  # of the cells that it reads
        ("stop", np.int64),
        (
            "subject",
            np.int64,
        ),  # the lane that is started, the message that is carried, or the family that is read
        ("from_links", np.int64),
        ("to_links", np.int64),
    ]
)


@by_reference
class Sweeps(NamedTuple):
    outcomes: Integers
    """By sweep and lane: the outcome's family and its column, or -1 twice."""
    steps: np.ndarray
    bounds: Integers
    """Where each sweep's steps start."""
    from_features: bool
    omitted: Integers
    """The columns that no lane carries, since they are what the rest of their sensor's leave."""
    scratch: int


NO_SWEEPS = Sweeps(
    np.empty((0, 0, 2), np.int64), np.empty(0, _STEP), np.zeros(1, np.int64), False, np.empty(0, np.int64), 0
)


class _Port(NamedTuple):
    """A message, and the links to it from the cells of a clique."""

    message: int
    links: int


def sweep_count(lanes: int, sensors: int) -> tuple[int, int]:
    """How many sweeps some outcomes take, and their width. Those of many sensors share fewer paths."""
    sweeps = max(-(-lanes // (_WIDEST if lanes > 2 * sensors else 2 * LANES)), 1)
    return sweeps, max(-(-lanes // (sweeps * LANES)), 1) * LANES


def plan_sweeps(
    tree: JunctionTree, families: np.ndarray, sensors: Integers, targets: int, row_links: Integers
) -> Sweeps:
    """`row_links` says where in the tree's links each family's cells map to the rows of its emissions."""
    features, wanted = sensors[:, :-targets], sensors[:, -targets:]
    # The first target is carried whole, which gives the totals that the other targets' last states need.
    from_features = np.sum(features[2] - features[1] - 1) < np.sum(wanted[2] - wanted[1] - 1) / 2
    sources, sinks = (features, wanted) if from_features else (wanted, features)
    omitted = sources[2, 0 if from_features else 1 :] - 1
    left_out = set(omitted.tolist())
    outcomes = [
        (family, column)
        for family, *ends in sources.T.tolist()
        for column in range(*ends)
        if column not in left_out
    ]
    outcomes.sort(key=lambda outcome: families["clique"][outcome[0]])
    count, width = sweep_count(len(outcomes), sources.shape[1])
    lanes = np.array(outcomes + [(-1, -1)] * (count * width - len(outcomes))).reshape(count, width, 2)
    planner = _Planner(tree, families, row_links, np.unique(sinks[0]).tolist(), width)
    steps = [list(planner.steps(own[:, 0].tolist())) for own in lanes]
    bounds = np.cumsum([0, *map(len, steps)])
    listed = np.array([step for own in steps for step in own], _STEP)
    return Sweeps(lanes, listed, bounds, bool(from_features), omitted, planner.scratch)


class _Planner:
    """Lists a sweep's steps, and gives each message its place in the scratch space."""

    def __init__(
        self, tree: JunctionTree, families: np.ndarray, row_links: Integers, sinks: list[int], width: int
    ) -> None:
        self.cliques = tree.cliques.view(np.recarray)
        self.families = families.view(np.recarray)
        self.ends = list(zip(self.cliques.start.tolist(), self.cliques.stop.tolist(), strict=True))
        self.row_links, self.width, self.scratch = row_links.tolist(), width, 0
        self.sinks = defaultdict(list)
        for family in sinks:
            self.sinks[int(self.families.clique[family])].append(family)
        self.sinks_below = [len(self.sinks[clique]) for clique in range(len(self.ends))]
        self.parents = self.cliques.parent.tolist()
        for clique in range(len(self.ends) - 1, 0, -1):
            self.sinks_below[self.parents[clique]] += self.sinks_below[clique]
        # A clique that is a marginal of its parent stands in for the separator.
        names = [
            "start",
            "stop",
            "separator_start",
            "separator_stop",
            "is_marginal",
            "own_links",
            "parent_links",
        ]
        self.edges = [(*(row[:2] if row[4] else row[2:4]), *row[5:]) for row in tree.cliques[names].tolist()]

    def steps(self, lanes: list[int]) -> Iterator[tuple[int, ...]]:
        """Start each lane at its family, carry them up to the root, and then down to all the sinks."""
        arrived: dict[int, dict[int, _Port]] = defaultdict(dict)
        end = 0
        for family in sorted(set(lanes) - {-1}):
            rows = int(self.families.rows[family])
            yield _CLEAR, end, 0, rows, 0, 0, 0
            yield from ((_START, end, 0, rows, lane, 0, 0) for lane, own in enumerate(lanes) if own == family)
            arrived[int(self.families.clique[family])][~family] = _Port(end, self.row_links[family])
            end = self._after(end, rows)
        for clique in range(len(self.ends) - 1, 0, -1):
            if arrived[clique] and self.sinks_below[clique] < self.sinks_below[0]:
                start, stop, own_links, parent_links = self.edges[clique]
                yield from self._message(clique, arrived[clique], _Port(end, own_links), stop - start)
                yield _DIVIDE, end, start, stop, 0, 0, 0
                arrived[self.parents[clique]][clique] = _Port(end, parent_links)
                end = self._after(end, stop - start)
        ends = {0: end}
        for clique, parent in enumerate(self.parents):
            end = ends[clique] = ends[parent]
            others = {side: port for side, port in arrived[parent].items() if side != clique}
            if clique and others and self.sinks_below[clique]:
                start, stop, own_links, parent_links = self.edges[clique]
                yield from self._message(parent, others, _Port(end, parent_links), stop - start)
                yield _DIVIDE, end, start, stop, 0, 0, 0
                arrived[clique][clique] = _Port(end, own_links)
                end = ends[clique] = self._after(end, stop - start)
            for family in self.sinks[clique]:
                rows = int(self.families.rows[family])
                yield from self._message(clique, arrived[clique], _Port(end, self.row_links[family]), rows)
                yield _READ, end, 0, rows, family, 0, 0
                self._after(end, rows + int(self.families.width[family]))

    def _message(
        self, clique: int, sources: dict[int, _Port], port: _Port, rows: int
    ) -> Iterator[tuple[int, ...]]:
        yield _CLEAR, port.message, 0, rows, 0, 0, 0
        for source in sources.values():
            yield _CARRY, port.message, *self.ends[clique], source.message, source.links, port.links

    def _after(self, start: int, rows: int) -> int:
        self.scratch = max(self.scratch, end := start + rows * self.width)
        return end


def sweep_work(sweeps: Sweeps, families: np.ndarray) -> int:
    """Roughly the nanoseconds that all the sweeps take."""
    steps = sweeps.steps
    is_read, repeats = steps["action"] == _READ, np.ones(len(steps), np.int64)
    repeats[is_read] = families["width"][steps["subject"][is_read]]
    return (
        8 * len(steps)
        + int((steps["stop"] - steps["start"]) @ repeats) * (2 + sweeps.outcomes.shape[1]) // 10
    )


@subroutine
def _carry(
    cells: Floats, from_links: Links, to_links: Links, source: Floats, message: Floats, width: int
) -> None:
    """Neighbours often add to one sum, and would wait for each other, so three far parts go side by side."""
    part = len(cells) * 21 // 64
    for cell in range(part):
        for at in (cell, cell + part, cell + 2 * part):
            _add_row(
                message,
                to_links[np.uint64(at)],
                cells[np.uint64(at)],
                source,
                from_links[np.uint64(at)],
                width,
            )
    for cell in range(3 * part, len(cells)):
        _add_row(message, to_links[cell], cells[cell], source, from_links[cell], width)


@subroutine
def _add_row(sums: Floats, row: int, weight: float, terms: Floats, other: int, width: int) -> None:
    at, start = int(row) * width, int(other) * width
    for lane in range(0, _WIDEST, LANES):
        if lane == 0 or lane < width:
            add_scaled_lanes(sums, at + lane, weight, terms, start + lane)


@subroutine
def _read(family: np.record, emissions: Floats, message: Floats, width: int) -> Floats:
    """A family's joint table with the lanes, by column, from that of the rows of its emissions."""
    rows, columns = family.rows, family.width
    table = span(message, rows * width, (rows + columns) * width)
    fill(table, 0.0)
    for row in range(rows):
        chances = span(emissions, family.emissions + row * columns, family.emissions + (row + 1) * columns)
        for column in range(columns):
            _add_row(table, column, chances[column], message, row, width)
    return table


@subroutine
def run_sweep(
    sweeps: Sweeps,
    sweep: int,
    tree: JunctionTree,
    families: np.ndarray,
    emissions: Floats,
    cells: Floats,
    joints: Floats,
    spare: Floats,
) -> None:
    """Fill the rows or the columns of `joints` that a sweep's lanes stand for."""
    lanes, width, features = sweeps.outcomes[sweep], sweeps.outcomes.shape[1], joints.shape[1]
    for step in span(sweeps.steps, sweeps.bounds[sweep], sweeps.bounds[sweep + 1]):
        message = span(spare, step.message, len(spare))
        count = step.stop - step.start
        if step.action == _CLEAR:
            fill(span(message, 0, count * width), 0.0)
        elif step.action == _START:
            family = families[lanes[step.subject, 0]]
            first = family.emissions + lanes[step.subject, 1] - family.column
            for row in range(count):
                message[row * width + step.subject] = emissions[first + row * family.width]
        elif step.action == _CARRY:
            if count > LARGE:
                check_interrupt()
            from_links = span(tree.links, step.from_links, step.from_links + count)
            to_links = span(tree.links, step.to_links, step.to_links + count)
            source = span(spare, step.subject, len(spare))
            _carry(span(cells, step.start, step.stop), from_links, to_links, source, message, width)
        elif step.action == _DIVIDE:
            masses = span(cells, step.start, step.stop)
            for row in range(count):
                # Adding a multiple of the row to itself divides it. No mass is above 1, so nothing cancels.
                _add_row(message, row, 1 / max(masses[row], 1e-300) - 1, message, row, width)
        else:
            family = families[step.subject]
            table = _read(family, emissions, message, width)
            for lane in range(width):
                for column in range(family.width if lanes[lane, 1] >= 0 else 0):
                    own, other = lanes[lane, 1], family.column + column
                    joints[max(own, other) - features, min(own, other)] = table[column * width + lane]
