"""Message passing on a junction tree that is laid out in flat arrays.

All cliques and separators lie in one vector of cells, without those that are zero from the start.
`links` gives, for each cell of a clique, the separator cell that it sums into.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import fill, lean_kernel, subroutine
from pgfs._compile.linking import by_reference, check_interrupt, span
from pgfs._compile.vectors import LANES, add_scaled_lanes, multiply_lanes
from pgfs._utils.arrays import Floats

Links = NDArray[np.uint32]

LARGE = 100_000
"""A pass over this many cells is long enough to be worth a check for Ctrl-C."""
_SHORTEST_RUN = 8

CLIQUE = np.dtype(
    [
        ("start", np.int64),
        ("stop", np.int64),
        ("parent", np.int64),
        ("last_descendant", np.int64),
        ("separator_start", np.int64),
        ("separator_stop", np.int64),
        ("own_links", np.int64),
        ("parent_links", np.int64),
        ("own_run", np.int64),  # see `run_of`
        ("parent_run", np.int64),
        ("is_marginal", np.int64),  # of its parent, and so the same table as the separator
    ]
)


@by_reference
class JunctionTree(NamedTuple):
    """Cliques, each followed by its descendants, and their links to the separator above."""

    cliques: np.ndarray
    links: Links


def run_of(links: Links) -> int:
    """n if the links come in blocks of n consecutive places, -n if in blocks of one place, and otherwise 0.

    Such blocks are added and multiplied as vectors.
    """
    if len(links) < _SHORTEST_RUN**3 or (step := int(links[1]) - int(links[0])) not in (0, 1):
        return 0
    length = int(np.gcd.reduce(np.flatnonzero(np.diff(links) != step) + 1, initial=len(links)))
    return 0 if length < _SHORTEST_RUN else length if step else -length


@subroutine
def _edge(
    tree: JunctionTree, cells: Floats, child: int, upward: bool
) -> tuple[Floats, Links, Floats, Floats, Links]:
    """The sender's cells and links, the separator, and the receiver's cells and links."""
    lower = tree.cliques[child]
    upper = tree.cliques[lower.parent]
    separator = span(cells, lower.separator_start, lower.separator_stop)
    below = span(cells, lower.start, lower.stop)
    above = span(cells, upper.start, upper.stop)
    below_links = span(tree.links, lower.own_links, lower.own_links + len(below))
    above_links = span(tree.links, lower.parent_links, lower.parent_links + len(above))
    if upward:
        return below, below_links, separator, above, above_links
    return above, above_links, separator, below, below_links


@subroutine
def _marginal(cells: Floats, links: Links, run: int, sums: Floats) -> None:
    fill(sums, 0.0)
    if run:
        _add_runs(cells, links, run, sums)
        return
    # Neighbours often add to one sum, and would wait for each other, so two halves go side by side.
    half = np.uint64(len(cells) // 2)
    for cell in range(half):
        sums[links[cell]] += cells[cell]
        sums[links[cell + half]] += cells[cell + half]
    if len(cells) % 2:
        sums[links[-1]] += cells[-1]


@subroutine
def _add_runs(cells: Floats, links: Links, run: int, sums: Floats) -> None:
    for start in range(0, len(cells), abs(run)):
        block, place = span(cells, start, start + abs(run)), int(links[start])
        if run > 0:
            for at in range(0, run - LANES + 1, LANES):
                add_scaled_lanes(sums, place + at, 1.0, block, at)
            for at in range(run - run % LANES, run):
                sums[place + at] += block[at]
        else:
            total = 0.0
            for at in range(len(block)):
                total += block[at]
            sums[place] += total


@subroutine
def _multiply(cells: Floats, links: Links, run: int, factors: Floats) -> None:
    if not run:
        for cell in range(len(cells)):
            cells[cell] *= factors[links[cell]]
        return
    for start in range(0, len(cells), abs(run)):
        block, place = span(cells, start, start + abs(run)), int(links[start])
        if run > 0:
            for at in range(0, run - LANES + 1, LANES):
                multiply_lanes(block, at, factors, place + at)
            for at in range(run - run % LANES, run):
                block[at] *= factors[place + at]
        else:
            factor = factors[place]
            for at in range(len(block)):
                block[at] *= factor


@subroutine
def _send(tree: JunctionTree, cells: Floats, child: int, upward: bool, spare: Floats) -> None:
    sender, sender_links, separator, receiver, receiver_links = _edge(tree, cells, child, upward)
    edge = tree.cliques[child]
    sender_run, receiver_run = (edge.own_run, edge.parent_run) if upward else (edge.parent_run, edge.own_run)
    if edge.is_marginal:  # its separator is worked out only when it is needed
        if not upward:
            _marginal(sender, sender_links, sender_run, receiver)
            return
        _marginal(receiver, receiver_links, receiver_run, separator)
    _marginal(sender, sender_links, sender_run, span(spare, 0, len(separator)))
    for cell in range(len(separator)):
        old, new = separator[cell], spare[cell]
        separator[cell], spare[cell] = new, (new / old if old > 0 else 0.0)
    _multiply(receiver, receiver_links, receiver_run, spare)


@subroutine
def spread(tree: JunctionTree, cells: Floats, source: int, spare: Floats) -> None:
    """Recalibrate a tree in which only the clique `source` has changed."""
    clique = source
    while clique > 0:
        _send(tree, cells, clique, True, spare)
        clique = tree.cliques[clique].parent
    for clique in range(1, len(tree.cliques)):
        if not clique <= source <= tree.cliques[clique].last_descendant:
            _send(tree, cells, clique, False, spare)


@lean_kernel
def log_marginal(logs: Floats, links: Links, marginal: Floats, spare: Floats) -> None:
    """Sum cells into `marginal`, both as logarithms, each sum scaled by its own largest term."""
    for cell in range(len(marginal)):
        marginal[cell], spare[cell] = -np.inf, 0.0
    for cell in range(len(logs)):
        marginal[links[cell]] = max(marginal[links[cell]], logs[cell])
    for cell in range(len(logs)):
        if logs[cell] > -np.inf:
            spare[links[cell]] += np.exp(logs[cell] - marginal[links[cell]])
    for cell in range(len(marginal)):
        marginal[cell] += np.log(spare[cell])


@subroutine
def _send_logs(tree: JunctionTree, logs: Floats, child: int, upward: bool, spare: Floats) -> None:
    sender, sender_links, separator, receiver, receiver_links = _edge(tree, logs, child, upward)
    size = len(separator)
    log_marginal(sender, sender_links, span(spare, 0, size), span(spare, size, 2 * size))
    for cell in range(len(separator)):
        old, new = separator[cell], spare[cell]
        separator[cell], spare[cell] = new, (new - old if old > -np.inf else old)
    for cell in range(len(receiver)):
        receiver[cell] += spare[receiver_links[cell]]


@lean_kernel
def calibrate_logs(tree: JunctionTree, logs: Floats, spare: Floats, may_interrupt: bool) -> bool:
    """Turn log potentials into log marginals, with no underflow. False if they have no mass.

    `spare` has room for the largest separator twice.
    """
    last = len(tree.cliques) - 1
    for step in range(2 * last):
        upward = step < last
        if may_interrupt and len(logs) > LARGE:
            check_interrupt()
        _send_logs(tree, logs, last - step if upward else step - last + 1, upward, spare)
    root = span(logs, 0, tree.cliques[0].stop)
    top, total = -np.inf, 0.0
    for cell in range(len(root)):
        top = max(top, root[cell])
    for cell in range(len(root)):
        total += np.exp(root[cell] - top)
    total = top + np.log(total)
    for cell in range(len(logs)):
        logs[cell] -= total
    return top > -np.inf
