"""Gradient-boosted trees that predict from any subset of the columns.

At a split on a column that has not been seen, a case goes the way that training rows without it went. If
there were none, it goes both ways, in the proportions in which the rows did. So trees fitted on whole rows
average over what is unseen, and trees fitted on masked rows learn what to do without it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Codes, Floats, Integers, Points
from pgfs.estimators.predictors.base import Masked, Normal, Observed, TrainingRows, predict, stop_early
from pgfs.estimators.predictors.scales import Scales

MOST_LEAVES = 31
"""A tree's leaves are the bits of one word."""
_LEAST_SHARE = 1e-5
_MOST_TREES = 300
_TREES_A_CHECK = 10
_MOST_ROWS, _MOST_COLUMNS = 100_000, 100
_UNSEEN = 255

_NODE = np.dtype(
    [
        ("start", np.int64),
        ("stop", np.int64),
        ("depth", np.int64),
        ("column", np.int64),  # of the best split, whether or not it is made
        ("bin", np.int64),
        ("left", np.int64),  # 0 at a leaf; the right child is next
        ("gain", np.float64),
        ("share", np.float64),  # of the cases without the column that go left
        ("value", np.float64),
    ]
)


class Trees(NamedTuple):
    baseline: Floats
    classes: Codes
    """By node, as are the rest: the output to which its tree adds. A node comes before its children."""
    columns: Codes
    """-1 at a leaf."""
    places: Codes
    """Within the tree: the node's own, and its left and right child's."""
    thresholds: Points
    amounts: Points
    """A leaf's value, or the share of the cases without the split's column that go left."""
    gains: Floats
    """By column: how much its splits lowered the loss."""

    @classmethod
    def none(cls) -> Self:
        nodes, amounts = np.empty(0, np.int32), np.empty(0, np.float32)
        return cls(np.empty(0), nodes, nodes, nodes.reshape(0, 3), amounts, amounts, np.empty(0))

    def state(self, scales: Scales) -> "TreeState":
        return TreeState.of(self, scales.n_columns)


class _Settings(NamedTuple):
    leaves: int
    depth: int
    least_rows: float
    penalty: float
    rate: float
    bins: int
    row_share: float
    column_share: float


def fit_trees(samples: Sequence[TrainingRows], n_jobs: int | None) -> list[Trees] | None:
    """On whole rows."""
    n_rows, n_outputs = samples[0].targets.shape
    if (rounds := _MOST_TREES // n_outputs) < 5:
        return None
    is_large = n_rows > 1500
    settings = _Settings(
        leaves=MOST_LEAVES if is_large else 8,
        depth=MOST_LEAVES,
        least_rows=float(np.clip(n_rows / 30, 2, 20)),
        penalty=1.0,
        rate=min((10 if is_large else 7) / min(rounds, 100), 0.3),
        bins=_UNSEEN if is_large else 64,
        row_share=min(0.8, _MOST_ROWS / n_rows),
        column_share=0.7,
    )
    boosters = [_Booster(_whole(sample), settings) for sample in samples]
    checks = rounds // boosters[0].rounds_a_check
    return stop_early(boosters, range(min(checks, 8), checks), 3, n_jobs)


def fit_masked_trees(copies: Sequence[Masked], n_jobs: int | None) -> list[Trees] | None:
    """On masked copies of the rows, adding to their offsets."""
    n_copies, n_outputs = copies[0].targets.shape
    each = n_copies / len(copies[0].sample.values)
    if (rounds := _MOST_TREES // n_outputs) < 50:
        return None
    is_number = isinstance(copies[0].sample.family, Normal)  # which has less noise, and bears finer trees
    settings = _Settings(
        leaves=24, depth=6, least_rows=10.0, penalty=5.0 if is_number else 15.0, rate=0.12,
        bins=200 if is_number else 64, row_share=min(2 / each, 0.5), column_share=0.8 if is_number else 0.6,
    )  # fmt: skip
    # The final model has more rows than the folds on which the rounds are counted, so it can go further.
    boosters = [_Booster(own, settings if own.held_out else settings._replace(rate=0.15)) for own in copies]
    return stop_early(boosters, range(1, rounds // boosters[0].rounds_a_check), 2 + is_number, n_jobs)


def _whole(sample: TrainingRows) -> Masked:
    offsets = np.broadcast_to(sample.prior_margins, sample.targets.shape)
    held_out = None if sample.held_out is None else _whole(sample.held_out)
    if held_out is not None:
        held_out = held_out._replace(offsets=np.broadcast_to(sample.prior_margins, held_out.targets.shape))
    everything = np.broadcast_to(True, sample.values.shape)
    return Masked(sample, np.arange(len(offsets)), everything, offsets, sample.targets, held_out)


class _Booster:
    def __init__(self, copies: Masked, settings: _Settings) -> None:
        self.copies, self.settings, sample = copies, settings, copies.sample
        self.rng, self.family = sample.rng, sample.family
        self.cuts = [_cuts(column, settings.bins) for column in sample.training_scores.T]
        self.n_bins = np.array([len(cuts) + 1 for cuts in self.cuts], np.int64)
        self.parts = [(self._binned(copies, sample.training_scores), copies.offsets.astype(np.float32, "C"))]
        if (held_out := copies.held_out) is not None:
            bins = self._binned(held_out, held_out.sample.scores)
            self.parts.append((bins, held_out.offsets.astype(np.float32, "C")))
        best_first = np.arange(len(self.cuts)) if sample.best_first is None else sample.best_first
        self.columns = best_first[:_MOST_COLUMNS]
        self.rounds_a_check = max(_TREES_A_CHECK // copies.targets.shape[1], 1)
        self.trees: list[tuple[int, np.ndarray]] = []

    def advance(self) -> None:
        settings, (bins, margins) = self.settings, self.parts[0]
        n_columns = max(round(settings.column_share * len(self.columns)), min(len(self.columns), 5))
        histograms = np.empty((2 * settings.leaves, n_columns, _UNSEEN + 1, 4), np.float32)
        steps = np.empty((2 * settings.leaves, _UNSEEN + 1), np.uint8)
        # With squared error the curvature is 1, and for classes about a fifth.
        penalty = settings.penalty * (3 if isinstance(self.family, Normal) else 1)
        for _ in range(self.rounds_a_check):
            rows = np.flatnonzero(self.rng.random(len(bins), np.float32) < settings.row_share)
            means = self.family.mean(margins[rows])
            slopes = means - self.copies.targets[rows]
            curvatures = self.family.curvature(means)
            derivatives = np.zeros((len(bins), 4), np.float32)
            spare = np.empty_like(rows)
            derivatives[:, 2] = 1
            for output in range(margins.shape[1]):
                derivatives[rows, 0], derivatives[rows, 1] = slopes[:, output], curvatures[:, output]
                columns = np.sort(self.rng.permutation(np.sort(self.columns))[:n_columns])
                nodes = np.zeros(2 * settings.leaves - 1, _NODE)
                limits = settings.depth, settings.least_rows, penalty, settings.rate
                growth = _Growth(
                    bins, self.n_bins, columns, derivatives, rows.copy(), spare, histograms, *limits
                )
                nodes = nodes[: _grow(growth, nodes)]
                self.trees.append((output, nodes))
                for own_bins, own_margins in self.parts:
                    _add_tree(nodes, own_bins, output, own_margins, steps)

    def held_out_loss(self) -> float:
        held_out = self.copies.held_out
        return 0.0 if held_out is None else self.family.loss(self.parts[1][1], held_out.targets)

    def snapshot(self) -> Trees:
        outputs, trees = zip(*self.trees, strict=True)
        lengths = [len(tree) for tree in trees]
        nodes = np.frombuffer(b"".join(tree.tobytes() for tree in trees), _NODE)
        is_leaf = nodes["left"] == 0
        own = np.arange(len(nodes)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        starts = np.cumsum(self.n_bins) - self.n_bins
        thresholds = np.concatenate([np.append(cuts, np.float32(np.inf)) for cuts in self.cuts])
        return Trees(
            np.zeros(self.copies.targets.shape[1]),
            np.repeat(outputs, lengths).astype(np.int32),
            np.where(is_leaf, -1, nodes["column"]).astype(np.int32),
            np.column_stack([own, nodes["left"], nodes["left"] + ~is_leaf]).astype(np.int32),
            thresholds[starts[nodes["column"]] + nodes["bin"]],
            np.where(is_leaf, nodes["value"], nodes["share"]).astype(np.float32),
            np.bincount(nodes["column"], nodes["gain"] * ~is_leaf, len(self.cuts)).astype(np.float64),
        )

    def _binned(self, copies: Masked, scores: Points) -> NDArray[np.uint8]:
        bins = np.column_stack(
            [cuts.searchsorted(own) for cuts, own in zip(self.cuts, scores.T, strict=True)]
        )
        return np.ascontiguousarray(np.where(copies.seen, bins.astype(np.uint8)[copies.rows], _UNSEEN))


def _cuts(scores: Points, n_bins: int) -> Points:
    """Midway between neighbouring values, and at quantiles if there are too many."""
    ordered = np.sort(scores)
    steps = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(steps) >= n_bins:
        quantiles = np.arange(1, n_bins) * len(scores) // n_bins
        steps = steps[np.unique(steps.searchsorted(quantiles).clip(max=len(steps) - 1))]
    return (ordered[steps] + ordered[steps + 1]) / 2


@by_reference
class _Growth(NamedTuple):
    bins: NDArray[np.uint8]
    """By row and column."""
    n_bins: Integers
    columns: Integers
    derivatives: Points
    """By row: the loss's slope, its curvature, and 1. A fourth number pads them to one vector."""
    rows: Integers
    spare: Integers
    histograms: Points
    """By node, column and bin: sums of `derivatives`."""
    depth: int
    least_rows: float
    penalty: float
    rate: float


@subroutine
def _count(growth: _Growth, node: np.record, histograms: Points) -> None:
    for place, column in enumerate(growth.columns):
        for bin in range(growth.n_bins[column]):
            for part in range(4):
                histograms[place, bin, part] = 0
        for part in range(4):
            histograms[place, _UNSEEN, part] = 0
    columns = growth.columns
    for row in span(growth.rows, node.start, node.stop):
        bins, slope, curvature = growth.bins[row], growth.derivatives[row, 0], growth.derivatives[row, 1]
        for place in range(len(columns)):
            bin = bins[np.uint64(columns[place])]
            histograms[place, bin, 0] += slope
            histograms[place, bin, 1] += curvature
            histograms[place, bin, 2] += np.float32(1)


@subroutine
def _subtract(growth: _Growth, parent: Points, sibling: Points, histograms: Points) -> None:
    for place, column in enumerate(growth.columns):
        whole, other, own = parent[place], sibling[place], histograms[place]
        for bin in range(growth.n_bins[column]):
            for part in range(4):
                own[bin, part] = whole[bin, part] - other[bin, part]
        for part in range(4):
            own[_UNSEEN, part] = whole[_UNSEEN, part] - other[_UNSEEN, part]


@subroutine
def _find_split(growth: _Growth, node: np.record, histograms: Points) -> None:
    """Set a node's value and its best split."""
    slope = curvature = 0.0
    for row in span(growth.rows, node.start, node.stop):
        slope = slope + growth.derivatives[row, 0]
        curvature = curvature + growth.derivatives[row, 1]
    size, penalty, least = node.stop - node.start, growth.penalty, growth.least_rows
    node.value = -growth.rate * slope / (curvature + penalty)
    best = unsplit = slope * slope / (curvature + penalty)
    for place in range(len(histograms) if node.depth < growth.depth and size >= 2 * least else 0):
        column, sums = growth.columns[place], histograms[place]
        has_unseen = sums[_UNSEEN, 2] > 0.5
        for unseen_left in range(1 + has_unseen):
            g = np.float64(sums[_UNSEEN, 0] * unseen_left)
            h = np.float64(sums[_UNSEEN, 1] * unseen_left)
            count = np.float64(sums[_UNSEEN, 2] * unseen_left)
            for bin in range(growth.n_bins[column]):
                g = g + sums[bin, 0]
                h = h + sums[bin, 1]
                count = count + sums[bin, 2]
                left, right = h + penalty, curvature - h + penalty
                score = g * g * right + (slope - g) * (slope - g) * left
                if (score > best * left * right) & (count >= least) & (size - count >= least):
                    best, node.column, node.bin = score / (left * right) * (1 + 1e-7), column, bin
                    node.share = unseen_left if has_unseen else count / size
    node.gain = best - unsplit


@subroutine
def _goes_left(node: np.record, bin: Any) -> bool:
    return (bin <= node.bin) | ((bin == _UNSEEN) & (node.share > 0.5))


@subroutine
def _partition(growth: _Growth, node: np.record) -> int:
    middle, n_right = node.start, 0
    for row in span(growth.rows, node.start, node.stop):
        is_left = _goes_left(node, np.int64(growth.bins[row, node.column]))
        growth.rows[middle] = growth.spare[n_right] = row
        middle, n_right = middle + is_left, n_right + 1 - is_left
    for place in range(n_right):
        growth.rows[middle + place] = growth.spare[place]
    return middle


@lean_kernel
def _grow(growth: _Growth, nodes: np.ndarray) -> int:
    """Split the leaf that gains most, while there is room. Returns the number of nodes."""
    histograms, size = growth.histograms, 1
    nodes[0].stop = len(growth.rows)
    _count(growth, nodes[0], histograms[0])
    _find_split(growth, nodes[0], histograms[0])
    while size < len(nodes):
        best, most = -1, 1e-9
        for place in range(size):
            if nodes[place].left == 0 and nodes[place].gain > most:
                best, most = place, nodes[place].gain
        if best < 0:
            break
        parent, left, right = nodes[best], nodes[size], nodes[size + 1]
        parent.left, left.start, right.stop = size, parent.start, parent.stop
        left.stop = right.start = _partition(growth, parent)
        left.depth = right.depth = parent.depth + 1
        smaller = size + (left.stop - left.start > right.stop - right.start)
        _count(growth, nodes[smaller], histograms[smaller])
        _subtract(growth, histograms[best], histograms[smaller], histograms[2 * size + 1 - smaller])
        for child in range(size, size + 2):
            _find_split(growth, nodes[child], histograms[child])
        size += 2
    return size


@lean_kernel
def _add_tree(nodes: np.ndarray, bins: NDArray[np.uint8], output: int, margins: Points, steps: Any) -> None:
    """Rows go down in blocks, a level at a time, so that no row waits for the one before it."""
    depth, places = 0, steps[-1]
    for place in range(len(nodes)):
        node, depth = nodes[place], max(depth, nodes[place].depth)
        for bin in range(_UNSEEN + 1):
            steps[place, bin] = node.left + 1 - _goes_left(node, bin) if node.left else place
    for start in range(0, len(bins), len(places)):
        size = min(len(places), len(bins) - start)
        for row in range(size):
            places[row] = 0
        for _ in range(depth):
            for row in range(size):
                place = places[row]
                places[row] = steps[place, bins[np.uint64(start + row), np.uint64(nodes[place].column)]]
        for row in range(size):
            margins[start + row, output] += nodes[places[row]].value


@by_reference
class TreeState(NamedTuple):
    """Trees laid out by column, so that each value that comes in rules leaves out (as in QuickScorer).

    A leaf starts with its value times the share of the cases that reach it when nothing is seen. Seeing a
    column undoes that column's part of the share, whatever its value.
    """

    baseline: Floats
    outputs: Codes
    """By tree."""
    bounds: Integers
    """Where each column's splits start, and where the last one's end."""
    trees: NDArray[np.uint32]
    """By split."""
    thresholds: Points
    kept: NDArray[np.uint32]
    """By split and side: the leaves of its tree that a case on that side can still reach."""
    slots: Integers
    """By column: its row in `gains`, or -1 if no tree uses it."""
    gains: Points
    """By slot, and by leaf and tree flattened."""
    first_amounts: Points
    levels: Integers
    """By place: how many of the columns before it the trees use."""
    amounts: Points
    """By level."""
    reachable: NDArray[np.uint32]
    """By level and tree."""
    sums: Points

    @classmethod
    def of(cls, trees: Trees, n_columns: int) -> Self:
        own, left, right = trees.places.T
        tree, is_leaf = np.cumsum(own == 0) - 1, trees.columns < 0
        splits = np.flatnonzero(~is_leaf)
        leaves = np.flatnonzero(is_leaf)
        n_trees = np.sum(own == 0)
        parents, is_right = np.full(len(own), -1), np.zeros(len(own), np.intp)
        for side, children in enumerate([left, right]):
            nodes = splits - own[splits] + children[splits]
            parents[nodes], is_right[nodes] = splits, side
        lanes = np.arange(len(leaves)) - tree[leaves].searchsorted(tree[leaves])
        used = np.unique(trees.columns[splits])
        slots = np.full(n_columns, -1, np.int64)
        slots[used] = np.arange(len(used))

        cells = lanes * n_trees + tree[leaves]
        width = (lanes.max(initial=0) + 1) * n_trees
        shares = np.ones((len(used), width), np.float32)
        below = np.zeros((len(own), 2), np.uint32)
        climbing, nodes = np.arange(len(leaves)), leaves
        for _ in range(MOST_LEAVES):  # all leaves climb to their roots together
            climbing = climbing[parents[nodes] >= 0]
            nodes = nodes[parents[nodes] >= 0]
            sides, nodes = is_right[nodes], parents[nodes]
            np.bitwise_or.at(below, (nodes, sides), np.uint32(1) << lanes[climbing].astype(np.uint32))
            shares[slots[trees.columns[nodes]], cells[climbing]] *= np.abs(sides - trees.amounts[nodes])
        shares[shares == 0] = _LEAST_SHARE
        amounts = np.zeros(width, np.float32)
        amounts[cells] = trees.amounts[leaves]

        splits = splits[np.argsort(trees.columns[splits], kind="stable")]
        return cls(
            trees.baseline.copy(),
            trees.classes[own == 0],
            trees.columns[splits].searchsorted(np.arange(n_columns + 1)).astype(np.int64),
            tree[splits].astype(np.uint32),
            trees.thresholds[splits],
            np.ascontiguousarray(~below[splits, ::-1]),
            slots,
            1 / shares.clip(1e-9),
            amounts * shares.clip(1e-9).prod(axis=0),
            np.empty(0, np.int64),
            np.empty((0, 0), np.float32),
            np.empty((0, 0), np.uint32),
            np.empty(0, np.float32),
        )

    def fresh(self, n_columns: int) -> Self:
        n_levels, n_trees = len(self.gains) + 1, len(self.outputs)
        amounts = np.empty((n_levels, len(self.first_amounts)), np.float32)
        reachable = np.empty((n_levels, n_trees), np.uint32)
        amounts[0], reachable[0] = self.first_amounts, 2**32 - 1
        levels = np.zeros(n_columns + 1, np.int64)
        sums = np.empty(n_trees, np.float32)
        return self._replace(levels=levels, amounts=amounts, reachable=reachable, sums=sums)


@subroutine
def _rule_out(state: TreeState, level: int, column: int, score: np.float32) -> None:
    before, after = state.reachable[level], state.reachable[level + 1]
    for tree in range(len(after)):
        after[tree] = before[tree]
    start, stop = state.bounds[column], state.bounds[column + 1]
    trees = span(state.trees, start, stop)
    thresholds = span(state.thresholds, start, stop)
    for split in range(len(trees)):
        after[trees[split]] &= state.kept[np.uint64(start + split), np.uint64(score > thresholds[split])]


@predict.register(TreeState)
def _predict(
    state: TreeState, observed: Observed, n_seen: int, same_columns: int, same_values: int, margins: Floats
) -> None:
    for place in range(same_values, n_seen):
        column, level = observed.columns[place], state.levels[place]
        state.levels[place + 1] = level + (state.slots[column] >= 0)
        if state.slots[column] < 0:
            continue
        _rule_out(state, level, column, observed.scores[place])
        if place >= same_columns:
            before = state.amounts[level]
            after = state.amounts[level + 1]
            gains = state.gains[state.slots[column]]
            for leaf in range(len(after)):
                after[leaf] = before[leaf] * gains[leaf]
    level, sums = state.levels[n_seen], state.sums
    reachable, n_trees = state.reachable[level], len(sums)
    for tree in range(n_trees):
        sums[tree] = 0
    for lane in range(state.amounts.shape[1] // max(n_trees, 1)):
        amounts = span(state.amounts[level], lane * n_trees, (lane + 1) * n_trees)
        bit = np.uint32(1 << lane)
        for tree in range(n_trees):
            sums[tree] += amounts[tree] * np.float32(np.uint32(reachable[tree] & bit) != 0)
    for output in range(len(margins)):
        margins[output] = state.baseline[output]
    for tree in range(n_trees):
        margins[state.outputs[tree]] += sums[tree]
