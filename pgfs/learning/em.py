"""Expectation maximisation (Lauritzen 1995): the tables of a given graph, from rows with gaps.

Each round shares every row out among the ways to fill its gaps, in proportion to their probability under
the current tables, and estimates new tables from those expected counts. The shares come from a junction
tree whose cliques keep, in each row, only the variables that the row lacks. So a row with few gaps is cheap
even where exact inference on the whole network is not.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgfs._compile.kernels import fill, lean_kernel, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.errors import InputWarning, TooLargeError
from pgfs.inference.cliques import hosts, triangulate
from pgfs.tables.coding import count

Tables = list[Floats]
"""For each variable, an array with an axis for each parent and a last for itself."""

MOST_ROW_CELLS = 2**25
"""The cells of the junction tree for one row."""
MOST_ROUND_CELLS = 2**32
"""The same for all the rows together."""
_CELLS_AT_ONCE = 2**22
_MOST_ROUNDS = 1000
_TRIAL_ROUNDS = 15
_TOLERANCE = 1e-5
"""The rounds stop when no expected count moves by more than this share of the rows."""
_TINY = 1e-100


@by_reference
class _Lists(NamedTuple):
    """Lists of integers, end to end."""

    starts: Integers
    items: Integers

    @classmethod
    def of(cls, lists: Sequence[Iterable[int]]) -> "_Lists":
        own = [list(items) for items in lists]
        items = [item for items in own for item in items]
        return cls(np.cumsum([0, *map(len, own)], dtype=np.int64), np.array(items, np.int64))


@by_reference
class _FlatTree(NamedTuple):
    """A junction tree whose cliques come after their parents. A table goes by its variable's number."""

    sizes: Integers
    families: _Lists
    table_starts: Integers
    members: _Lists
    separators: _Lists
    tables: _Lists
    parents: Integers


@by_reference
class _Scratch(NamedTuple):
    potentials: Floats
    messages: Floats
    """Each clique's message to its parent, at the offset of its potential."""
    marginal: Floats
    positions: Integers
    strides: Integers
    starts: Integers


class ExpectedCounts:
    """Counts each family's states in some rows, given the probabilities with which to fill their gaps.

    `families` lists, for each column of `codes`, its parents and then itself. Some row must have a gap, and
    no variable with a single state may.
    """

    def __init__(self, codes: Codes, sizes: Sequence[int], families: Sequence[Sequence[int]]) -> None:
        has_gaps = (codes < 0).any(axis=1)
        complete = np.asfortranarray(codes[~has_gaps])
        self._shapes = [[sizes[member] for member in family] for family in families]
        pairs = zip(families, self._shapes, strict=True)
        self._fixed = _flat([count(complete[:, own], shape) for own, shape in pairs])
        self._table_starts = np.cumsum([0, *map(math.prod, self._shapes)], dtype=np.int64)
        self._rows, self._weights = _distinct_rows(codes[has_gaps])
        self._plan(sizes, families)
        self.n_rows = len(codes)

    def __call__(self, tables: Tables) -> tuple[Tables, float]:
        """The counts, and the log likelihood of the rows that have gaps."""
        flat, counts, log_likelihood = _flat(tables), self._fixed.copy(), 0.0
        for start, stop in pairwise(self._blocks):  # so that Ctrl-C is heard
            rows, weights = self._rows[start:stop], self._weights[start:stop]
            log_likelihood += _expect(self._tree, self._scratch, flat, rows, weights, counts)
        parts = zip(pairwise(self._table_starts.tolist()), self._shapes, strict=True)
        return [counts[start:stop].reshape(shape) for (start, stop), shape in parts], log_likelihood

    def _plan(self, sizes: Sequence[int], families: Sequence[Sequence[int]]) -> None:
        is_gap = self._rows < 0
        sometimes_missing = frozenset(np.flatnonzero(is_gap.any(axis=0)).tolist())
        scopes = [sometimes_missing.intersection(family) for family in families]
        root = triangulate([*dict.fromkeys(scopes)], sizes)
        cliques, host = list(root.descend()), hosts(root, scopes, sizes)
        number = {clique: at for at, clique in enumerate(cliques)}
        above = {child: clique for clique in cliques for child in clique.children} | {root: root}
        tables: list[list[int]] = [[] for _ in cliques]
        for variable, scope in enumerate(scopes):
            tables[number[host[scope]]].append(variable)
        self._tree = _FlatTree(
            np.array(sizes, np.int64),
            _Lists.of(families),
            self._table_starts,
            _Lists.of([sorted(clique.scope) for clique in cliques]),
            _Lists.of([sorted(clique.scope & above[clique].scope) for clique in cliques]),
            _Lists.of(tables),
            np.array([number[above[clique]] for clique in cliques], np.int64),
        )
        cells = np.zeros(len(is_gap))
        with np.errstate(over="ignore"):
            for members in (list(clique.scope) for clique in cliques):
                cells += np.where(is_gap[:, members], self._tree.sizes[members], 1.0).prod(axis=1)
        if cells.max() > MOST_ROW_CELLS or cells.sum() > MOST_ROUND_CELLS:
            raise TooLargeError(
                f"Filling the gaps would take {cells.max():.3g} cells for one row and {cells.sum():.3g} "
                f"for all, and the limits are {MOST_ROW_CELLS:,} and {MOST_ROUND_CELLS:,}. Leave out the "
                "rows with most gaps, or give variables fewer states or parents."
            )
        self._blocks = [0, *(np.flatnonzero(np.diff(cells.cumsum() // _CELLS_AT_ONCE)) + 1), len(cells)]
        floats = np.zeros((3, int(cells.max())))
        integers = (int(cells.max()), len(sizes), len(cliques) + 1)
        self._scratch = _Scratch(*floats, *(np.zeros(size, np.int64) for size in integers))


def maximise(
    expected: ExpectedCounts, starts: Sequence[Tables], estimate: Callable[[Tables], Tables]
) -> Tables:
    """Alternate expected counts and `estimate`, from the one of `starts` that does best in a few rounds."""

    def rounds(tables: Tables, most: int) -> tuple[float, bool, Tables]:
        earlier = np.array(np.inf)
        for _ in range(most):
            counts, log_likelihood = expected(tables)
            if log_likelihood == -np.inf:  # the start rules out a row
                tables = [*map(softened, tables)]
                continue
            tables, later = estimate(counts), _flat(counts)
            if np.abs(later - earlier).max() <= _TOLERANCE * expected.n_rows:
                return log_likelihood, True, tables
            earlier = later
        return log_likelihood, False, tables

    best = starts[0]
    if len(starts) > 1:
        best = max((rounds(start, _TRIAL_ROUNDS) for start in starts), key=lambda trial: trial[0])[2]
    _, has_settled, tables = rounds(best, _MOST_ROUNDS)
    if not has_settled:
        message = f"The tables still moved after {_MOST_ROUNDS:,} rounds of EM: the rows say little of some."
        warnings.warn(message, InputWarning, stacklevel=4)
    return tables


def softened(table: Floats) -> Floats:
    """Nearly the same table but without zeros, which EM could never leave."""
    return 0.999 * table + 0.001 / table.shape[-1]


def _flat(tables: Tables) -> Floats:
    return np.concatenate(tables, axis=None, dtype=np.float64)


def _distinct_rows(codes: Codes) -> tuple[Codes, Floats]:
    """Each distinct row, and how often it occurs."""
    codes = np.ascontiguousarray(codes, np.int32)
    _, first, copies = np.unique(codes.view(f"V{codes[0].nbytes}"), return_index=True, return_counts=True)
    return codes[first], copies.astype(np.float64)


@lean_kernel
def _expect(
    tree: _FlatTree, scratch: _Scratch, tables: Floats, rows: Codes, weights: Floats, counts: Floats
) -> float:
    """Add the rows' expected counts to `counts`, and return their log likelihood."""
    total = 0.0
    for at in range(len(rows)):
        log_likelihood = _collect(tree, scratch, tables, rows[at])
        if log_likelihood == -np.inf:
            return log_likelihood
        _distribute(tree, scratch, rows[at], weights[at], counts)
        total += weights[at] * log_likelihood
    return total


@subroutine
def _collect(tree: _FlatTree, scratch: _Scratch, tables: Floats, row: Codes) -> float:
    """Pass messages up to the root, and leave each clique's potential summing to 1."""
    starts, positions = scratch.starts, scratch.positions
    for clique in range(len(tree.parents)):
        cells = 1
        for at in range(tree.members.starts[clique], tree.members.starts[clique + 1]):
            if row[tree.members.items[at]] < 0:
                cells *= tree.sizes[tree.members.items[at]]
        starts[clique + 1] = starts[clique] + cells
    fill(span(scratch.potentials, 0, starts[len(tree.parents)]), 1.0)

    log_likelihood, likelihood = 0.0, 1.0
    for clique in range(len(tree.parents) - 1, -1, -1):
        potential = _potential(scratch, clique)
        for at in range(tree.tables.starts[clique], tree.tables.starts[clique + 1]):
            _locate_in_table(tree, scratch, row, clique, tree.tables.items[at])
            log_likelihood += _multiply(potential, tables, positions)
        total = 0.0
        for cell in range(len(potential)):
            total += potential[cell]
        if total == 0:
            return -np.inf
        for cell in range(len(potential)):
            potential[cell] /= total
        likelihood *= total
        if likelihood < _TINY or likelihood > 1 / _TINY:
            log_likelihood, likelihood = log_likelihood + np.log(likelihood), 1.0
        size = _locate_in_separator(tree, scratch, row, clique, clique)
        parent = tree.parents[clique]
        if size > 1:
            message = span(scratch.messages, starts[clique], starts[clique] + size)
            _sum_into(message, potential, positions)
            _locate_in_separator(tree, scratch, row, parent, clique)
            log_likelihood += _multiply(_potential(scratch, parent), message, positions)
    return log_likelihood + np.log(likelihood)


@subroutine
def _distribute(tree: _FlatTree, scratch: _Scratch, row: Codes, weight: float, counts: Floats) -> None:
    """Pass messages down from the root, and count each clique's posterior in its tables."""
    starts, positions = scratch.starts, scratch.positions
    for clique in range(len(tree.parents)):
        potential, parent = _potential(scratch, clique), tree.parents[clique]
        size = _locate_in_separator(tree, scratch, row, parent, clique)
        if size > 1:
            ratio = span(scratch.marginal, 0, size)
            _sum_into(ratio, _potential(scratch, parent), positions)
            for cell in range(size):
                if ratio[cell] > 0:
                    ratio[cell] /= scratch.messages[starts[clique] + cell]
            _locate_in_separator(tree, scratch, row, clique, clique)
            _multiply(potential, ratio, positions)
        for at in range(tree.tables.starts[clique], tree.tables.starts[clique + 1]):
            _locate_in_table(tree, scratch, row, clique, tree.tables.items[at])
            for cell in range(len(potential)):
                counts[positions[cell]] += weight * potential[cell]


@subroutine
def _potential(scratch: _Scratch, clique: int) -> Floats:
    return span(scratch.potentials, scratch.starts[clique], scratch.starts[clique + 1])


@subroutine
def _multiply(potential: Floats, factor: Floats, positions: Integers) -> float:
    """Multiply in place, and return the logarithm of any divisor that was needed against underflow."""
    total = 0.0
    for cell in range(len(potential)):
        potential[cell] *= factor[positions[cell]]
        total += potential[cell]
    if total > _TINY or total == 0:
        return 0.0
    for cell in range(len(potential)):
        potential[cell] /= total
    return np.log(total)


@subroutine
def _sum_into(marginal: Floats, potential: Floats, positions: Integers) -> None:
    fill(marginal, 0.0)
    for cell in range(len(potential)):
        marginal[positions[cell]] += potential[cell]


@subroutine
def _locate_in_table(tree: _FlatTree, scratch: _Scratch, row: Codes, clique: int, table: int) -> None:
    """Set `positions` to where each cell of a clique falls among all the tables' cells."""
    first, stride = tree.table_starts[table], 1
    for at in range(tree.families.starts[table + 1] - 1, tree.families.starts[table] - 1, -1):
        variable = tree.families.items[at]
        if row[variable] < 0:
            scratch.strides[variable] = stride
        else:
            first += int(row[variable]) * stride
        stride *= tree.sizes[variable]
    _locate(tree, scratch, row, clique, first)


@subroutine
def _locate_in_separator(tree: _FlatTree, scratch: _Scratch, row: Codes, clique: int, child: int) -> int:
    """The size of the separator above `child`. If above 1, set `positions` to where a clique's cells fall."""
    size = 1
    for at in range(tree.separators.starts[child], tree.separators.starts[child + 1]):
        variable = tree.separators.items[at]
        if row[variable] < 0:
            scratch.strides[variable] = size
            size *= tree.sizes[variable]
    if size > 1:
        _locate(tree, scratch, row, clique, 0)
    return size


@subroutine
def _locate(tree: _FlatTree, scratch: _Scratch, row: Codes, clique: int, first: int) -> None:
    """Turn `strides` into a position for each cell of a clique, and clear them."""
    positions, cells = scratch.positions, 1
    positions[0] = first
    for at in range(tree.members.starts[clique], tree.members.starts[clique + 1]):
        variable = tree.members.items[at]
        if row[variable] < 0:
            stride = scratch.strides[variable]
            scratch.strides[variable] = 0
            for cell in range(cells, cells * tree.sizes[variable]):
                positions[cell] = positions[cell - cells] + stride
            cells *= tree.sizes[variable]
