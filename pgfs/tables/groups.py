"""Finding the rows of a table that are copies of each other, or visits of one case.

Such rows are not independent evidence. Split between training and held-out rows, they reward a model for
recognising them. Each search here links pairs of rows only where chance could not have made them so alike.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pgfs._utils.arrays import Flags, Floats, Integers, Points, Rows
from pgfs.tables.coders import is_mixed
from pgfs.tables.frames import as_frame
from pgfs.tables.identifiers import unevenness
from pgfs.tables.schema import find_identifiers

Links = tuple[Rows, Rows]

_LARGEST_SHARE = 0.25
"""Links that would put more of the rows in one group have found something other than copies."""
_TIMES_CHANCE = 5
_FEWEST_ROWS = 40
_UNEVEN = 0.38
"""Random draws have an `unevenness` of 0.5, and a grid on which most values repeat by chance under 0.3."""
_MOST_CELLS = 5_000_000
"""In a larger table, some of the columns show which rows are alike."""
_MOST_AXES = 64
_BLOCKS = 32
_AXES_A_CATEGORY = 4
_SAMPLED_ROWS = 2000
_LONGEST_RUN = 200
_QUERIES = 128
_NEIGHBOURS = 256
_LEAF = 64
_TREES = 6


def infer_groups(
    table: Any, classes: NDArray[np.integer] | None = None, compared: list[int] | None = None
) -> Integers | None:
    """Each row's group, counted from 0, or None if the rows seem independent.

    A group joins exact copies, rows with the same value of an identifier, and near copies, whether those
    follow one another or are shuffled. The result does not depend on any seed.

    Parameters
    ----------
    table : frame or array
        The features, with any identifier columns. Dates are allowed.
    classes : array of int, optional
        Each row's class. With it, tight clusters that are simply the classes are not taken for near copies.
    compared : list of int, optional
        The only columns in which to look for identifiers and near copies. Exact ones are sought in all.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(50, 4))
    >>> infer_groups(rows) is None, infer_groups(rows.repeat(2, axis=0))[:6].tolist()
    (True, [0, 0, 1, 1, 2, 2])
    """
    whole = as_frame(table)
    frame = whole if compared is None else whole.iloc[:, compared]
    if min(frame.shape) == 0:
        return None
    groups, identifiers = np.arange(len(frame)), find_identifiers(frame)
    for name in identifiers:
        groups = _joined(groups, _equal(pd.factorize(frame[name])[0]))
    others = np.flatnonzero(~frame.columns.isin(identifiers))
    most = max(_MOST_CELLS // len(frame), _MOST_AXES)
    if len(others) > most:
        others = np.sort(np.random.default_rng(0).choice(others, most, replace=False))
    columns, is_category = _as_numbers(frame.iloc[:, others])
    patterns = _Patterns(columns)
    if len(others) + len(identifiers) < whole.shape[1] and len(patterns.firsts) < len(frame):
        # Where most cells are zero, rows agree by chance in some of the columns, and that hides copies.
        groups = _joined(groups, _in_blocks(whole, ~whole.columns.isin(identifiers)).copies())
    if len(columns):
        groups = _joined(groups, patterns.copies())
        for links in _near_copies(columns, is_category, patterns) if len(frame) >= _FEWEST_ROWS else ():
            groups = _joined(groups, links, classes)
    return None if groups.max() + 1 == len(groups) else groups.astype(np.int64)


def shared_ids(ids: pd.DataFrame) -> Rows | None:
    """Groups that join the rows with the same value in any of some columns, or None if no two rows do."""
    groups = np.arange(len(ids))
    for _, column in ids.items():
        rows, others = _equal(pd.factorize(column)[0])
        groups = _components(len(ids), (groups[rows], groups[others]))[groups]
    return groups if len(np.unique(groups)) < len(ids) else None


def _no_links() -> Links:
    return np.empty(0, np.intp), np.empty(0, np.intp)


def _components(n_items: int, links: Links) -> Rows:
    graph = sparse.coo_array((np.ones(len(links[0]), bool), links), (n_items, n_items))
    return connected_components(graph, directed=False)[1]


def _joined(groups: Rows, links: Links, classes: NDArray[np.integer] | None = None) -> Rows:
    """The groups with the linked rows together, except where that makes one huge, or most of a class."""
    if not len(links[0]):
        return groups
    n_groups = groups.max() + 1
    merged = _components(n_groups, (groups[links[0]], groups[links[1]]))[groups]
    refused = np.bincount(merged) > max(_LARGEST_SHARE * len(groups), 2)
    if classes is not None:
        counts = sparse.csr_array((np.ones(len(merged)), (merged, classes))).tocoo()
        refused[counts.row[counts.data > np.bincount(classes)[counts.col] / 2]] = True
    return pd.factorize(np.where(refused[merged], n_groups + groups, merged))[0]


def _equal(codes: NDArray[np.integer]) -> Links:
    """Each row with the last that has its code. A negative code links nothing."""
    rows, last = np.flatnonzero(codes >= 0), np.zeros(codes.max() + 1, np.intp)
    last[codes[rows]] = rows
    return rows, last[codes[rows]]


def _as_numbers(frame: pd.DataFrame) -> tuple[Floats, Flags]:
    """The columns that vary, one a row, with codes for all but numbers and dates; and which have codes."""
    kinds = np.array([kind.kind for kind in frame.dtypes], "U1")
    is_number, columns = np.isin(kinds, list("biuf")), np.empty(frame.shape[::-1])
    columns[is_number] = frame.iloc[:, is_number].to_numpy(np.float64, na_value=np.nan).T
    for at in np.flatnonzero(~is_number).tolist():
        cells: Any = frame.iloc[:, at]
        if kinds[at] in "mM":
            columns[at] = (cells - cells.min()).dt.total_seconds()
        else:  # lists cannot be hashed
            columns[at] = pd.factorize(cells.astype(str) if is_mixed(cells) else cells)[0]
    # One value stands for all that are not finite, so that equal rows have equal bits.
    columns[~np.isfinite(columns)] = np.inf
    columns += 0.0
    varies = (columns != columns[:, :1]).any(1)
    return columns[varies], ~np.isin(kinds, list("biufmM"))[varies]


class _Patterns:
    """A table's distinct rows. A row's hash is the sum of its cells', so columns are quickly left out."""

    def __init__(self, columns: Floats) -> None:
        self._columns = columns
        odd = np.random.default_rng(0).integers(2**63, size=(len(columns), 1), dtype=np.uint64) * 2 + 1
        self._cells = columns.view(np.uint64) + odd
        for _ in range(2):
            self._cells ^= self._cells >> 32
            self._cells *= odd
        self._hashes = self._cells.sum(0)
        self.of_row = pd.factorize(self._hashes)[0]
        self.firsts = np.flatnonzero(np.diff(np.maximum.accumulate(self.of_row), prepend=-1))

    def copies(self) -> Links:
        """Equal rows, if they are far more than the commonness of their values would make them."""
        sizes, n_rows = np.bincount(self.of_row), len(self.of_row)
        if len(sizes) == n_rows:
            return _no_links()
        if sizes.max() > max(n_rows / 20, 20) and sizes[sizes > 20].sum() > n_rows / 2:
            return _no_links()  # a few patterns hold most rows, so they are categories and not cases
        if len(sizes) >= _FEWEST_ROWS and np.median(sizes) >= 2 and self._follow_one_measurement():
            return _equal(self.of_row)
        # Chance is the greater of two estimates: for independent columns, and for independent halves.
        shares = [self._rows_like(column) / n_rows for column in self._cells]
        halves = [self._rows_like(half.sum(0)) - sizes for half in np.array_split(self._cells, 2)]
        expected = np.maximum(n_rows * np.prod(shares, axis=0), halves[0] * halves[1] / n_rows)
        rarest = np.argsort(expected)
        surplus = np.cumsum(sizes[rarest] - 1 - _TIMES_CHANCE * expected[rarest])
        trusted = rarest[: np.flatnonzero(surplus > 0).max(initial=-1) + 1]
        is_copied = np.zeros(len(sizes), bool)
        is_copied[trusted] = sizes[trusted] - 1 > _TIMES_CHANCE * expected[trusted]
        if is_copied.any() and (sizes == 1).mean() > 0.1:
            # Columns that depend on each other make equal rows too, but then also rows one cell apart.
            is_crowded = self._one_cell_from_another()
            is_copied &= ~is_crowded & (is_crowded[is_copied].mean() < 0.5)
        return _equal(np.where(is_copied[self.of_row], self.of_row, -1))

    def _follow_one_measurement(self) -> bool:
        """Whether one column tells the patterns apart, by values too fine to have met through rounding.

        In a narrow table that is the only sign of copies, since too few other columns could agree by chance.
        """
        for column in self._columns[:, self.firsts]:
            values = np.unique(column[np.isfinite(column)]) / 4  # so that no difference overflows
            if len(values) > 0.9 * len(column) and unevenness(np.diff(values)) > _UNEVEN:
                return True
        return False

    def _rows_like(self, hashes: NDArray[np.uint64]) -> Integers:
        """For each pattern, the rows that agree with it in the hashed columns."""
        codes = pd.factorize(hashes)[0]
        return np.bincount(codes)[codes[self.firsts]]

    def _one_cell_from_another(self) -> Flags:
        found, hashes = np.zeros(len(self.firsts), bool), self._hashes[self.firsts]
        for column in self._cells:
            codes = pd.factorize(hashes - column[self.firsts])[0]
            found |= np.bincount(codes)[codes] > 1
        return found


def _in_blocks(frame: pd.DataFrame, is_used: Flags) -> _Patterns:
    """The patterns of a wide table, in which each block of columns counts as one."""
    blocks = np.array_split(np.flatnonzero(is_used), min(is_used.sum(), _BLOCKS))
    codes = [_Patterns(_as_numbers(frame.iloc[:, block])[0]).of_row for block in blocks]
    return _Patterns(np.array(codes, np.float64))


def _near_copies(columns: Floats, is_category: Flags, patterns: _Patterns) -> Iterator[Links]:
    rng, distinct = np.random.default_rng(0), patterns.firsts
    points, owners = _embed(columns, is_category, rng)
    if len(distinct) >= _FEWEST_ROWS:
        near = _Neighbours(points[distinct], columns, distinct, rng)
        if len((links := _same_but_for_a_few(columns, near.steady_columns()))[0]) > len(points) / 2:
            yield links
            return
        yield _equal(near.clumps()[patterns.of_row])
    yield _runs(points, owners, rng)


def _same_but_for_a_few(columns: Floats, steady: Flags) -> Links:
    """Copies in the `steady` columns, if those are most of them and one has many values, such as a height."""
    if not 0.5 < steady.mean() < 1:
        return _no_links()
    patterns = _Patterns(columns[steady])
    n_values = max(len(pd.unique(column)) for column in columns[steady][:, patterns.firsts])
    return patterns.copies() if n_values > max(len(patterns.firsts) / 4, 20) else _no_links()


def _embed(columns: Floats, is_category: Flags, rng: np.random.Generator) -> tuple[Points, Rows]:
    """Rows as points, to whose distances each column adds about equally; and the column behind each axis."""
    numbers = columns[~is_category]
    sampled = rng.integers(columns.shape[1], size=_SAMPLED_ROWS // 4)
    sample = np.sort(numbers[:, sampled] / 4, axis=1)  # so that no difference overflows
    n_known = np.isfinite(sample).sum(1, keepdims=True)
    places = (np.maximum(n_known - 1, 0) * [0, 0.01, 0.5, 0.99, 1]).astype(int)
    quantiles = np.nan_to_num(np.take_along_axis(sample, places, 1), posinf=0)
    least, low, middle, high, most = np.hsplit(quantiles, 5)
    low, high = np.where(low < high, low, least), np.where(low < high, high, most)
    numbers = np.where(np.isinf(numbers), middle, numbers / 4)
    spans = np.where(high > low, high - low, 1)
    clipped = np.clip(numbers, low, high)
    axes = [((clipped - middle) / spans).astype(np.float32)]
    # Outliers are pulled in but kept apart, or each tail would be a clump.
    outliers = np.divmod(np.flatnonzero(numbers != clipped), numbers.shape[1])
    excess = numbers[outliers] - clipped[outliers]
    axes[0][outliers] += excess / (2 * np.abs(excess) + spans[outliers[0], 0])
    for column in columns[is_category]:
        corners = rng.standard_normal((_AXES_A_CATEGORY, int(column.max()) + 2), np.float32)
        axes.append((corners / np.linalg.norm(corners, axis=0))[:, column.astype(int)])
    owners = np.arange(len(columns)).repeat(np.where(np.sort(is_category), _AXES_A_CATEGORY, 1))
    points = np.vstack(axes)
    points -= points[:, sampled].mean(1, keepdims=True)
    spreads = np.sqrt(np.bincount(owners, np.einsum("ij,ij->i", points, points)) / points.shape[1])
    points /= np.maximum(spreads, 1e-9).astype(np.float32)[owners, None]
    return np.ascontiguousarray(points.T), owners


def _squares(differences: Points) -> Points:
    return np.einsum("...j,...j->...", differences, differences)


def _runs(points: Points, owners: Rows, rng: np.random.Generator) -> Links:
    """Neighbouring rows that are far more alike than rows some way apart.

    Between two cases the table jumps as far as between any rows. A sorted table or a time series has no
    such jumps, and what it owes to sorting or to slow drift is shared by the rows some way apart.
    """
    n_rows = len(points)
    lag = min(n_rows // 20, _LONGEST_RUN)
    starts = rng.integers(n_rows, size=_SAMPLED_ROWS)
    apart = points[starts] - points[(starts + rng.integers(lag, 2 * lag + 1, _SAMPLED_ROWS)) % n_rows]
    steps = points[1:] - points[:-1]
    # The column that changes least is left out, since a table may merely be sorted by it.
    change = np.bincount(owners, (apart**2).mean(0) - (steps[starts - 1] ** 2).mean(0))
    counted = (owners != change.argmax()).astype(np.float32)
    usual = np.sort(apart**2 @ counted)

    def ranks(differences: Points) -> Floats:
        return usual.searchsorted(differences**2 @ counted * 1.0001, "right") / len(usual)

    rank = ranks(steps)
    n_far = np.count_nonzero(rank > 2 / 3)
    n_middling = np.count_nonzero((rank > 1 / 3) & (rank <= 2 / 3))
    if n_far < 3 or n_far < n_middling / 2 - np.sqrt(n_middling):
        return _no_links()
    # Jumps have uniform ranks. Steps are linked up to the rank at which they no longer outnumber the jumps.
    ordered = np.sort(rank[rank <= 0.25])
    excess = np.arange(1, len(ordered) + 1) - 2 * 1.5 * (n_far + n_middling) * ordered
    if excess.max(initial=0) < max(0.05 * n_rows, 2 * np.sqrt(n_rows)):
        return _no_links()
    is_linked = rank <= ordered[excess.argmax()]
    edges = np.flatnonzero(np.diff(is_linked, prepend=False, append=False))
    firsts, lasts = edges[::2], edges[1::2]
    drifts = ranks(points[firsts] - points[lasts]) > 0.25
    is_drifting = np.average(drifts, weights=lasts - firsts) > 0.25
    if is_drifting or is_linked.mean() < _TIMES_CHANCE * rank[is_linked].max():
        return _no_links()
    return (linked := np.flatnonzero(is_linked)), linked + 1


class _Neighbours:
    """The nearest neighbours of a sample of a table's distinct rows."""

    def __init__(self, points: Points, columns: Floats, distinct: Rows, rng: np.random.Generator) -> None:
        if points.shape[1] > _MOST_AXES:
            points = points @ rng.standard_normal((points.shape[1], _MOST_AXES), np.float32)
        queries = rng.permutation(len(points))[:_QUERIES]
        n_near = min(len(points) // 4, _NEIGHBOURS)
        nearest = np.empty((len(queries), n_near), np.intp)
        lengths = _squares(points)
        for part in np.array_split(np.arange(len(queries)), min(len(points) // 20_000 + 1, len(queries))):
            scores = lengths - 2 * points[queries[part]] @ points.T
            scores[np.arange(len(part)), queries[part]] = np.inf
            nearest[part] = scores.argpartition(n_near, axis=1)[:, :n_near]
        squares = _squares(points[nearest] - points[queries, None]) + 1e-9
        self._points, self._columns, self._rng = points, columns, rng
        self._rows = distinct[queries]
        self._nearest = distinct[np.take_along_axis(nearest, squares.argsort(1), 1)]
        self._squares = np.sort(squares, axis=1)
        self._usual = np.median(_squares(points[queries] - points[np.roll(queries, 1)]))

    def steady_columns(self) -> Flags:
        """The columns in which most rows equal their nearest neighbour."""
        equal = self._columns[:, self._rows] == self._columns[:, self._nearest[:, 0]]
        most_alike = equal.sum(0) >= np.median(equal.sum(0))
        return equal[:, most_alike].mean(1) > 0.95

    def clumps(self) -> Rows:
        """Each distinct row's tight clump, with empty space around it, or -1."""
        if (scale := self._scale()) is None:
            return np.full(len(self._points), -1)
        radius, largest = scale
        pairs = _close_pairs(self._points, radius, self._rng)
        one, other, squares = map(np.concatenate, zip(*pairs, strict=True))
        while True:  # where the rows are dense, clumps run together until the radius is narrower
            labels = _components(len(self._points), (one, other))
            sizes = np.bincount(labels)[labels]
            if not (is_chained := sizes[one] > 3 * largest).any():
                return np.where(sizes > 1, labels, -1)
            if (sizes > 3 * largest).mean() > 0.5:  # the rows lie along a path, as in a time series
                return np.full(len(labels), -1)
            kept = ~is_chained | (squares < 0.7 * squares[is_chained].max())
            one, other, squares = one[kept], other[kept], squares[kept]

    def _scale(self) -> tuple[float, float] | None:
        """The squared distance within which rows are near copies, and the size of a large clump, if any are.

        Among points spread in D dimensions, the distance to neighbour k + 1 is r times that to neighbour k
        with probability r ** -(k * D). The sample is searched for gaps far less likely than that.
        """
        squares, half = self._squares, self._squares.shape[1] // 2
        dimension = 2 * np.log(2) / max(np.median(np.log(squares[:, -1] / squares[:, half - 1])), 1e-3)
        gaps = np.log(squares[:, 1 : half + 1] / squares[:, :half]) / 2
        gaps[(gaps < np.log(1.4)) | (squares[:, :half] > self._usual / 4)] = 0
        each = np.arange(len(squares))
        last = (gaps * np.sqrt(np.arange(1, half + 1))).argmax(1)
        # Rows that share their categories are spread only in the few columns in which they differ.
        n_differing = (self._columns[:, self._rows] != self._columns[:, self._nearest[each, last + 1]]).sum(0)
        is_clumped = (last + 1) * np.minimum(dimension, n_differing) * gaps[each, last] > 6
        if is_clumped.mean() < 0.5:  # rare combinations of categories leave some gaps in any table
            is_clumped &= n_differing > len(self._columns) / 2
        # Along a line, one chance gap lies beside many rows.
        if is_clumped.sum() < max(len(squares) / (2 if dimension < 1.5 else 10), 8):
            return None
        inner = squares[each, last][is_clumped]
        outer = squares[each, last + 1][is_clumped]
        radius = np.sqrt(np.quantile(inner, 0.75) * np.quantile(outer, 0.1))
        return float(min(radius, 4 * inner.max())), float(np.quantile(last[is_clumped], 0.9) + 2)


def _close_pairs(
    points: Points, radius: float, rng: np.random.Generator
) -> Iterator[tuple[Rows, Rows, Points]]:
    """Most pairs within the squared radius, and their squared distances, from random projection trees."""
    depth = max(int(np.ceil(np.log2(len(points) / _LEAF))), 0)
    size = -(-len(points) // 2**depth)
    above = np.triu(np.ones((size, size), bool), 1)
    for _ in range(_TREES if depth else 1):
        order: Rows = np.arange(size << depth) % len(points)
        for level, heights in enumerate(rng.standard_normal((depth, points.shape[1]), np.float32) @ points.T):
            order = order.reshape(2**level, -1)
            order = np.take_along_axis(order, heights[order].argpartition(order.shape[1] // 2, axis=1), 1)
        for leaves in np.array_split(order.reshape(-1, size), len(points) // 20_000 + 1):
            members = points[leaves]
            members -= members[:, :1].copy()  # nearer the origin, less is lost to rounding
            squares = members @ (-2 * members).transpose(0, 2, 1)
            lengths = _squares(members)
            squares += lengths[:, None] + lengths[:, :, None]
            leaf, one, other = np.unravel_index(np.flatnonzero((squares <= radius) & above), squares.shape)
            yield leaves[leaf, one], leaves[leaf, other], np.maximum(squares[leaf, one, other], 0)
