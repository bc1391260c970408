"""Counting rows that arrive in batches or lie in Dask partitions. Bins are chosen when the counts are read.

Each numeric column keeps a count for every distinct value. Once there are too many, it drops the fewest
trailing bits of each float that bring their number back down. What is left depends only on the rows seen,
not on their order or batches.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._utils.arrays import Columns, Floats, Integers
from pgfs._utils.names import composed
from pgfs._utils.options import WEIGHT_PARTS
from pgfs._utils.threads import STEPS_A_CALL
from pgfs.errors import InputError, TooLargeError
from pgfs.tables.binning import Binning, BinRule, BinsOption, Distinct, counted_quantile_cuts, default_bins
from pgfs.tables.coders import Coder, Ignored, as_numbers, factorise
from pgfs.tables.coding import count
from pgfs.tables.frames import as_frame, refuse_empty
from pgfs.tables.identifiers import RunningIdentifiers, numbers_identify
from pgfs.tables.matrix import MAX_CATEGORIES, Matrix, as_matrix
from pgfs.tables.packed import Joints
from pgfs.tables.schema import code_text, learn_categories, spells_numbers
from pgfs.tables.targets import CodedTarget, as_labels, read_target

_FREE = np.iinfo(np.int64).max
_MAGNITUDE = np.int64(2**63 - 1)
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
_FIRST_SLOTS = 2**19
_EDGES = [np.finfo(np.float64).min, 0, np.nextafter(0, 1), 1]
"""Beside any given cuts, so that a column of counts stays recognisable."""
_WIDE = 4096
_MOST_ROWS = 2**62 // WEIGHT_PARTS
_ADDED_AT_ONCE = 8


class Histograms:
    """A hash table for each column. A slot holds a value's key, and then its rows in each class.

    Rows are counted in whole `WEIGHT_PARTS`, since a slot holds integers.

    >>> histograms = Histograms(n_columns=1, capacity=2, n_classes=1, cuts={})
    >>> histograms.add_rows(np.array([[1.0], [1.25], [8.0]]), np.zeros(3))
    >>> [part.tolist() for part in histograms.read(np.arange(1))]
    [[1.0, 8.0], [[2.0], [1.0]], [0, 2]]
    """

    def __init__(self, n_columns: int, capacity: int, n_classes: int, cuts: Mapping[int, Floats]) -> None:
        self.capacity = capacity
        self._edges = {column: np.union1d(own, _EDGES) for column, own in cuts.items()}
        """A column with given cuts keeps each value as the edge below it, and so never needs merging."""
        self._slots: Integers
        self.used = np.zeros(n_columns, np.int64)
        self.dropped_bits = np.zeros(n_columns, np.int64)
        self._clear(1 << (min(2 * capacity, max(_FIRST_SLOTS // n_columns, 8)) - 1).bit_length(), n_classes)

    def make_room(self, places: NDArray[np.integer], n_classes: int) -> None:
        """Move the classes so far to their places among more."""
        old = self._slots
        self._slots = np.zeros((*self._slots.shape[:2], 1 + n_classes), np.int64)
        for source, place in enumerate([0, *(places + 1)]):
            self._slots[:, :, place] = old[:, :, source]

    def add_rows(self, table: Any, classes: NDArray[Any], weights: Floats | None = None) -> None:
        """Count a batch, dense or CSC. NaN is never counted."""
        columns = np.arange(table.shape[1])
        if isinstance(table, np.ndarray):
            step = max(STEPS_A_CALL // 8 // len(columns), 1)
            for rows in (slice(top, top + step) for top in range(0, len(table), step)):
                own = None if weights is None else weights[None, rows]
                self._add(columns, table[rows].T.astype(np.float64, order="C"), classes[None, rows], own)
            return
        owners = columns.repeat(np.diff(table.indptr))
        stored = classes[table.indices]
        own = None if weights is None else weights[table.indices, None]
        self._add(owners, table.data[:, None].copy(), stored[:, None], own)
        class_rows = np.bincount(classes, weights)
        cells = np.column_stack([owners, stored])
        shape = [len(columns), len(class_rows)]
        left_out = class_rows - count(cells, shape, None if own is None else own[:, 0])
        self.add_counts(columns, np.zeros(len(columns)), left_out)

    def add_counts(self, columns: NDArray[Any], values: Floats, counts: NDArray[Any]) -> None:
        """`columns` ascends. `counts` has a row for each value, and a column for each class."""
        n_classes = counts.shape[1]
        self._add(columns, values[:, None].repeat(n_classes, 1), np.arange(n_classes)[None], counts)

    def merge(self, other: "Histograms", places: NDArray[np.integer]) -> None:
        """Add the counts of another, whose classes have these places here."""
        if (other.dropped_bits > self.dropped_bits).any():
            np.maximum(self.dropped_bits, other.dropped_bits, out=self.dropped_bits)
            self._refill(self._slots.shape[1])
        columns, values, counts = other._entries()
        self._add(columns, values[:, None].repeat(len(places), 1), places[None], counts)

    def read(self, columns: Columns) -> tuple[Floats, Floats, Integers]:
        """Columns' ascending values, each the least of its cell; their counts by class; and the starts."""
        starts = np.append(0, self.used[columns].cumsum())
        keys, places = np.empty((2, starts[-1] + 1), np.int64)
        _gather(self._slots, columns, keys, places)
        for start, stop in pairwise(starts.tolist()):
            places[start:stop] = places[start:stop][keys[start:stop].argsort()]
        slots = self._slots.reshape(-1, self._slots.shape[2]).take(places[:-1], axis=0)
        return _flip(slots[:, 0]).view(np.float64), slots[:, 1:] / WEIGHT_PARTS, starts

    def _clear(self, n_slots: int, n_classes: int) -> None:
        self._slots = np.zeros((len(self.used), n_slots, 1 + n_classes), np.int64)
        self._slots[:, :, 0], self.used[:] = _FREE, 0

    def _add(self, columns: Any, values: Any, classes: Any, rows: Any = None) -> None:
        """`values` is contiguous floats, and is overwritten."""
        for column, edges in self._edges.items() if len(values) else ():
            own = values[slice(*columns.searchsorted([column, column + 1]))]
            own[:] = np.where(np.isnan(own), np.nan, edges[edges.searchsorted(own, "right") - 1])
        rows = np.ones((1, values.shape[1])) if rows is None else rows
        rows = (rows * WEIGHT_PARTS).astype(np.int64, order="C")
        entries = columns.astype(np.int64, copy=False), values, classes.astype(np.int64), rows
        run, spare = 0, np.empty((4, values.shape[1]), np.int64)
        while True:
            most = min(self.capacity, self._slots.shape[1] // 2)
            run = _insert(*entries, run, self._slots, self.used, self.dropped_bits, most, spare)
            if run == len(values):
                return
            if most < self.capacity:
                self._refill(2 * self._slots.shape[1])
            else:
                self._coarsen(columns[run], values[run])

    def _entries(self) -> tuple[NDArray[np.intp], Floats, Floats]:
        """All that is held, as `add_counts` takes it."""
        columns = np.arange(len(self.used))
        return columns.repeat(self.used), *self.read(columns)[:2]

    def _refill(self, n_slots: int) -> None:
        entries = self._entries()
        self._clear(n_slots, self._slots.shape[2] - 1)
        self.add_counts(*entries)

    def _coarsen(self, column: int, newcomers: Floats) -> None:
        """Drop as many bits as leaves room for the newcomers."""
        values, counts, _ = self.read(np.array([column]))
        keys = _flip(np.sort(np.concatenate([values, newcomers[~np.isnan(newcomers)] + 0.0])).view(np.int64))
        differences = np.sort((keys[1:] ^ keys[:-1]).view(np.uint64))
        needed = int(differences[-self.capacity]).bit_length()
        self.dropped_bits[column] = min(needed + needed % 2, 63)  # in pairs, so that this is seldom done
        self._slots[column] = 0
        self._slots[column, :, 0], self.used[column] = _FREE, 0
        self.add_counts(np.full(len(values), column), values, counts)


@subroutine
def _flip(bits: Any) -> Any:
    """Between the bits of floats and integers that sort as those floats do, either way."""
    return bits ^ (bits >> 63 & _MAGNITUDE)


@lean_kernel
def _gather(slots: Integers, columns: Columns, keys: Integers, places: Integers) -> None:
    """Write the key and flat place of each slot that is taken. Both have one entry to spare."""
    n_taken = 0
    for column in columns:
        for slot in range(slots.shape[1]):
            keys[n_taken], places[n_taken] = slots[column, slot, 0], column * slots.shape[1] + slot
            n_taken += slots[column, slot, 0] != _FREE


@lean_kernel
def _insert(
    columns: Integers,
    values: Floats,
    classes: Integers,
    rows: Integers,
    start: int,
    slots: Integers,
    used: Integers,
    dropped_bits: Integers,
    most: int,
    spare: Integers,
) -> int:
    """Count runs of values from `start`, until one needs a slot in a column that has its `most`.

    Returns that run, in which the values already counted have become NaN, so that it can be taken again.
    Each run of values is in one column. One row of `classes`, or of `rows`, may serve all runs.
    """
    width, n_slots = values.shape[1], slots.shape[1]
    keys, places, weights, waiting = spare[0], spare[1], spare[2], spare[3]
    for run in range(start, len(values)):
        labels = classes[min(run, len(classes) - 1)]
        counts = rows[min(run, len(rows) - 1)]
        column, cells = columns[run], values[run]
        table, mask, n_waiting = slots[column], -1 << dropped_bits[column], 0
        for cell in range(width):  # a loop of its own, which vectorises
            bits = np.float64(cells[cell]).view(np.int64)
            key = _flip(bits if bits & _MAGNITUDE else 0) & mask  # minus zero is zero
            scattered = np.uint64(key >> 32 ^ key << 32) * _SCATTER >> np.uint64(32)
            keys[cell], places[cell] = key, scattered * np.uint64(n_slots) >> np.uint64(32)
            weights[cell] = counts[cell] * (cells[cell] == cells[cell])
        # Most values sit in the first slot tried. Counting those without a branch lets the reads overlap.
        for cell in range(width):
            slot, weight = np.uint64(places[cell]), weights[cell]
            is_found = table[slot, 0] == keys[cell]
            table[slot, np.uint64(1 + labels[cell])] += weight * is_found
            waiting[np.uint64(n_waiting)] = cell
            n_waiting += (weight > 0) & ~is_found
        for turn in range(n_waiting):
            cell = waiting[turn]
            key, place = keys[cell], places[cell]
            while table[place, 0] != key and table[place, 0] != _FREE:
                place = place + 1 & n_slots - 1
            if table[place, 0] == _FREE:
                if used[column] == most:
                    _blank_all_but(cells, waiting[turn:n_waiting])
                    return run
                table[place, 0] = key
                used[column] += 1
            table[place, 1 + labels[cell]] += weights[cell]
    return len(values)


@subroutine
def _blank_all_but(cells: Floats, kept: Integers) -> None:
    place = 0
    for cell in range(len(cells)):
        if place < len(kept) and kept[place] == cell:
            place += 1
        else:
            cells[cell] = np.nan


class Tally:
    """Each column's counts by class so far. No order or batching of the rows changes the counts.

    >>> tally = Tally()
    >>> tally.add({"colour": ["red"]}, CodedTarget.of_codes(np.array([1])))
    >>> tally.add({"colour": ["blue", "red"]}, CodedTarget.of_codes(np.array([0, 1])))
    >>> tally.read()[0].counts.tolist()
    [[1.0, 0.0], [0.0, 2.0]]
    """

    def __init__(
        self, bins: BinsOption = None, identifiers: RunningIdentifiers | None = None, for_model: bool = False
    ) -> None:
        """With `for_model`, columns are read as `code_table` reads them, and otherwise as a selector does."""
        self.bins, self.for_model = bins, for_model
        self.labels: tuple[Any, ...] = ()
        self.names: list[str] = []
        self._class_rows = np.zeros(0)
        self.identifiers = identifiers or RunningIdentifiers()
        self._text: dict[int, Counter[Any]] = {}
        """For each text column, the rows by category and label."""
        self._categorical: set[int] = set()
        """The text columns that stay so, even if they spell numbers."""

    @classmethod
    def of_part(
        cls, part: pd.DataFrame, target: CodedTarget, bins: BinsOption = None, for_model: bool = False
    ) -> Self:
        """The counts of a part of a table. Whether its text spells numbers is left until they are read."""
        tally = cls(bins, for_model=for_model)
        tally._text = {column: Counter() for column, kind in enumerate(part.dtypes) if kind.kind in "OU"}
        tally.add(part, target)
        return tally

    @classmethod
    def merged(cls, parts: Sequence["Tally"]) -> Self:
        """The sum of some tallies of the same columns, which stay as they were."""
        tally = cls(parts[0].bins, for_model=parts[0].for_model)
        tally._begin(parts[0].names, parts[0].labels, parts[0]._cuts)
        for part in parts:
            one_of_each = CodedTarget(np.arange(len(part.labels), dtype=np.uint16), part.labels)
            places = tally._admit(one_of_each).classes
            tally._class_rows[places] += part._class_rows
            tally._categorical |= part._categorical
            tally._numbers.merge(part._numbers, places)
            tally.identifiers.merge(part.identifiers)
            for column, counts in part._text.items():
                tally._text.setdefault(column, Counter()).update(counts)
        return tally

    def resume(
        self, names: list[str], joints: Joints, coders: Mapping[int, Coder], labels: tuple[Any, ...]
    ) -> None:
        """Start from a table that was counted whole. Where its values were merged, its cut points stay."""
        binning = joints.binning
        self._begin(names, labels, {at: cuts for at, cuts in binning.cuts.items() if binning.merged[at]})
        self._class_rows += joints.class_rows.ravel()
        self._categorical = set(coders)
        values = np.full(len(joints.owners), np.nan)
        for column, start in enumerate(joints.starts):
            if (coder := coders.get(column)) is None:
                least = binning.least_values(column)
                values[start : start + len(least)] = least
            elif not isinstance(coder, Ignored):
                self._add_text(column, coder.states, joints.of(column).T[: len(coder.states)])
            elif coder.reason == "identifier":
                self.identifiers.settled.add(column)
        self._numbers.add_counts(joints.owners, values, joints.counts.T)

    def add(self, table: Any, target: CodedTarget) -> None:
        """Count a batch. One that is refused leaves the counts as they were."""
        matrix, text = self._split(table)
        matrix.refuse_infinity()
        if target.weights is not None and target.weights.sum() + self._class_rows.sum() >= _MOST_ROWS:
            raise TooLargeError(f"The weights add up to over {_MOST_ROWS:,} rows. Scale them down.")
        if not self.names:
            self._begin(matrix.names(), target.labels, BinRule(self.bins, matrix.names).fixed)
        target = self._admit(target)
        self._class_rows += np.bincount(target.classes, target.weights, target.n_classes)
        self._numbers.add_rows(matrix.values, target.classes, target.weights)
        self.identifiers.add(matrix)
        for column, cells in text.items():
            if isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype.kind == "b":
                self._categorical.add(column)
            codes, categories = factorise(cells)
            shape = len(categories), target.n_classes
            counts = count(np.column_stack([codes, target.classes]), shape, target.weights)
            self._add_text(column, [composed(str(category)) for category in categories], counts)

    def cut_points(self, column: int) -> Floats:
        """A model's cut points for a numeric column, from its values so far."""
        values, counts, _ = self._numbers.read(np.array([column]))
        rows, classes = counts.nonzero()
        return self._rule.cuts(column, values[rows], classes.astype(np.int32), counts[rows, classes])

    def read(self) -> tuple[Joints, dict[int, Coder]]:
        """The joint tables, and the coders of the columns that are text or identifiers."""
        coders, tables = self._read_text()
        binning = Binning.of_whole_numbers(*np.zeros((2, len(self.names)), np.int64))
        binning.set_nominal(list(coders))
        for column, table in tables.items():
            binning.missing[column] = table.sum() < self._class_rows.sum()
            binning.sizes[column] = len(table) + binning.missing[column]
        owners, states, rows = self._read_numbers(binning)
        joints = Joints(np.zeros((len(self.labels), binning.sizes.sum())), binning)
        places = joints.starts[owners] + states
        firsts = np.flatnonzero(np.diff(places, prepend=-1))
        joints.counts[:, places[firsts]] = np.add.reduceat(rows, firsts).T
        for column, table in tables.items():
            joints.of(column)[:, : len(table)] = table.T
        joints.counts[:, joints.stops - 1] += self._class_rows[:, None] - joints.total(joints.counts)
        return joints, coders

    def text_coders(self) -> dict[int, Coder]:
        """The coders of the columns that are text or identifiers."""
        return self._read_text()[0]

    def _read_text(self) -> tuple[dict[int, Coder], dict[int, Floats]]:
        """The coders, and the counts by state and class."""
        coders: dict[int, Coder] = {
            column: Ignored(self.names[column], "identifier") for column in self.identifiers.read()
        }
        tables = dict.fromkeys(coders, self._class_rows[None])
        place = {label: position for position, label in enumerate(self.labels)}
        for column in sorted(self._text.keys() - coders):
            row: dict[str, int] = {}
            cells = [(row.setdefault(text, len(row)), place[label]) for text, label in self._text[column]]
            shape = (len(row), len(place))
            weights = list(self._text[column].values())
            counts = count(np.array(cells, np.intp).reshape(-1, 2), shape, weights)
            if coder := self._text_coder(column, list(row), counts):
                coders[column] = coder
                if isinstance(coder, Ignored):
                    tables[column] = self._class_rows[None]
                else:
                    tables[column] = counts[[row[state] for state in coder.states]]
        return coders, tables

    def _text_coder(self, column: int, categories: list[str], counts: Floats) -> Coder | None:
        """Text that spells numbers, which too few rows at a time may not have shown, moves to the numbers."""
        name, rows = self.names[column], counts.sum(1)
        if column in self._categorical or not spells_numbers(categories, rows):
            return learn_categories(name, categories, rows, None if self.for_model else MAX_CATEGORIES)
        values = as_numbers(name, pd.Series(categories, categories))
        Matrix(values[:, None], header=pd.Index([name])).refuse_infinity()
        if numbers_identify(name, values.repeat(np.clip(rows, 1, 100).astype(int))):
            return Ignored(name, "identifier")
        self._numbers.add_counts(np.full(len(values), column), values, counts)
        del self._text[column]
        return None

    def _read_numbers(self, binning: Binning) -> tuple[Integers, Any, Floats]:
        """Cut the numeric columns. Returns each of their values' column, state and counts by class."""
        columns = np.flatnonzero(~binning.nominal)
        values, rows, starts = self._numbers.read(columns)
        n_rows = self._class_rows.sum()
        parts = (rows @ np.full(len(self.labels), float(WEIGHT_PARTS))).astype(np.int64)
        distinct = Distinct(values, parts, starts, int(n_rows * WEIGHT_PARTS * (1 - 1e-13)))
        fixed = dict(self._cuts)
        if self._rule.function or (self.for_model and not self._rule.n_bins):
            for column, own in zip(columns.tolist(), np.split(values, starts[1:-1]), strict=False):
                cuts = fixed[column] = self.cut_points(column)
                if self._numbers.dropped_bits[column] and column not in self._cuts:
                    fixed[column] = np.unique(own[own.searchsorted(cuts[cuts <= own[-1]])])
        binning.cut(columns, distinct, n_rows, self._rule, fixed)
        for column in columns[self._numbers.dropped_bits[columns] > 0].tolist():
            if column not in self._cuts:  # only a cell's edge divides its rows exactly
                binning.cuts[column] = binning.levels[column][1:]
        return columns.repeat(np.diff(starts)), binning.code(columns, values, starts), rows

    def _begin(self, names: list[str], labels: tuple[Any, ...], cuts: dict[int, Floats]) -> None:
        self.names = names
        self.labels = labels
        self._cuts = cuts
        self._class_rows = np.zeros(len(labels))
        self._rule = BinRule(self.bins, lambda: names)
        needed = max([self._rule.most_values_kept(2**62), *map(len, cuts.values())]) + 4
        capacity = max(512 if len(names) <= _WIDE else 64, needed)
        self._numbers = Histograms(len(names), capacity, len(labels), cuts)

    def _admit(self, target: CodedTarget) -> CodedTarget:
        """Make room for a batch's new classes, and code it by all those so far."""
        target, places = target.after(self.labels)
        if target.labels != self.labels:
            class_rows = np.zeros(target.n_classes)
            class_rows[places] = self._class_rows
            self.labels, self._class_rows = target.labels, class_rows
            self._numbers.make_room(places, target.n_classes)
        return target

    def _add_text(self, column: int, categories: Sequence[str], counts: Floats) -> None:
        so_far = self._text.setdefault(column, Counter())
        for category, label in np.argwhere(counts).tolist():
            so_far[categories[category], self.labels[label]] += counts[category, label]

    def _split(self, table: Any) -> tuple[Matrix, dict[int, pd.Series]]:
        """The numbers, with NaN in place of text, and the text. Numbers once are numbers always."""
        is_matrix = sparse.issparse(table) or (isinstance(table, np.ndarray) and table.dtype.kind in "biuf")
        if is_matrix and not self._text and not (self.for_model and table.dtype == bool):
            return as_matrix(table), {}
        frame = as_frame(table.toarray() if sparse.issparse(table) else table)
        text = {column: frame.iloc[:, column] for column in self._text}
        numeric = "iuf" if self.for_model else "biuf"
        for column, kind in enumerate(frame.dtypes):
            is_settled = column in text or (self.names and self._numbers.used[column])
            if kind.kind not in numeric and not is_settled:
                cells = frame.iloc[:, column]
                if cells.notna().any() and code_text(frame.columns[column], cells, most=0):
                    text[column] = cells
        if not text:
            return as_matrix(frame, {}), {}
        numbers = np.full(frame.shape, np.nan, order="F")
        integers = np.zeros(frame.shape[1], bool)
        if others := [column for column in range(frame.shape[1]) if column not in text]:
            part = as_matrix(frame.iloc[:, others], {})
            numbers[:, others], integers[others] = part.dense(slice(None)), part.integers
        refuse_empty(frame.shape)
        return Matrix(numbers, header=frame.columns, integers=integers), text


class Partitions:
    """A Dask frame and its labels, which are a Dask series with the same partitions, or lie in memory."""

    def __init__(self, table: Any, y: Any, task: str = "classification") -> None:
        import dask.dataframe

        if not len(table.columns):
            raise InputError("The Dask frame has no columns to learn from.")
        # Optimised apart, the table and its labels could be read twice, and be divided differently.
        self._tables = table.to_delayed(optimize_graph=False)
        if isinstance(y, dask.dataframe.Series) and y.npartitions == table.npartitions:
            self._labels = y.to_delayed(optimize_graph=False)
        else:
            ends = np.cumsum(dask.compute(*map(dask.delayed(len), self._tables)))
            self._labels = np.split(as_labels(y, int(ends[-1])), ends[:-1])
        counts = _add_up(map(dask.delayed(_count_labels), self._labels), _add_label_counts)
        # Whether a value occurs once or more is all that `read_target` asks of its count.
        labels = counts.index.repeat(np.minimum(counts, 2))
        self.target = read_target(labels, task=task, whole=task != "classification")
        """The target's classes and kind. Its rows are not the table's."""
        self._cuts = None
        if self.target.numbers is not None:
            counts = counts.groupby(pd.to_numeric(counts.index)).sum()
            values = counts.index.to_numpy(np.float64)
            n_bins = default_bins(counts.sum())
            self._cuts = counted_quantile_cuts(values, counts.to_numpy(), n_bins)

    def add_up(
        self, count: Callable[[pd.DataFrame, CodedTarget], Any], add: Callable[[list[Any]], Any]
    ) -> Any:
        """`count` every partition that has rows, and `add` the results, in order."""
        import dask

        one = dask.delayed(partial(_count_partition, count, self.target.labels, self._cuts))
        return _add_up(map(one, self._tables, self._labels), add)

    def tally(self, bins: BinsOption = None, for_model: bool = False) -> Tally:
        """Every column's counts by class, as `Tally.add` of the whole table would leave them."""
        total = self.add_up(partial(Tally.of_part, bins=bins, for_model=for_model), Tally.merged)
        return Tally.merged([total])  # a copy, since what a worker sends may be read-only


def _count_labels(labels: Any) -> pd.Series | None:
    return pd.Series(as_labels(labels)).value_counts(dropna=False) if len(labels) else None


def _add_label_counts(parts: list[pd.Series]) -> pd.Series:
    return pd.concat(parts).groupby(level=0, sort=False, dropna=False).sum()


def _count_partition(
    count: Callable[[pd.DataFrame, CodedTarget], Any],
    classes: tuple[Any, ...],
    cuts: Floats | None,
    table: pd.DataFrame,
    y: Any,
) -> Any:
    labels = as_labels(y, len(table))
    if not len(table):
        return None
    if cuts is None:
        target = read_target(labels, task="classification", whole=False).after(classes)[0]
    else:
        target = CodedTarget.of_codes(np.searchsorted(cuts, pd.to_numeric(labels), "right"))
    return count(as_frame(table), target)


def _add_up(parts: Iterable[Any], add: Callable[[list[Any]], Any]) -> Any:
    """Add delayed results a few at a time, so that no worker holds them all."""
    import dask

    level, step = list(parts), dask.delayed(partial(_add_some, add))
    while len(level) > 1:
        level = [step(level[at : at + _ADDED_AT_ONCE]) for at in range(0, len(level), _ADDED_AT_ONCE)]
    if (total := level[0].compute()) is None:
        raise InputError("The Dask frame has no rows.")
    return total


def _add_some(add: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    return add(present) if (present := [part for part in parts if part is not None]) else None
