"""Histograms of numeric columns whose range is not known in advance.

Each column keeps a count for every distinct value. Once there are too many, it drops the fewest trailing
bits of each float that bring their number back down. What is left depends only on the rows seen, not on
their order or batches.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._utils.arrays import Columns, Floats, Integers
from pgfs.tables.counts import count

_FREE = np.iinfo(np.int64).max
_MAGNITUDE = np.int64(2**63 - 1)
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
_FIRST_SLOTS = 2**19
_EDGES = [np.finfo(np.float64).min, 0, np.nextafter(0, 1), 1]
"""Beside any given cuts, so that a column of counts stays recognisable."""


class Histograms:
    """A hash table for each column. A slot holds a value's key, and then its rows in each class.

    >>> histograms = Histograms(n_columns=1, capacity=2, n_classes=1, cuts={})
    >>> histograms.add_rows(np.array([[1.0], [1.25], [8.0]]), np.zeros(3))
    >>> [part.tolist() for part in histograms.read(np.arange(1))]
    [[1.0, 8.0], [[2], [1]], [0, 2]]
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
        old, self._slots = self._slots, np.zeros((*self._slots.shape[:2], 1 + n_classes), np.int64)
        for source, place in enumerate([0, *(places + 1)]):
            self._slots[:, :, place] = old[:, :, source]

    def add_rows(self, table: Any, classes: NDArray[Any]) -> None:
        """Count a batch, dense or CSC. NaN is never counted."""
        columns = np.arange(table.shape[1])
        if isinstance(table, np.ndarray):
            self._add(columns, table.T.astype(np.float64, order="C"), classes[None])
            return
        owners, stored = columns.repeat(np.diff(table.indptr)), classes[table.indices]
        self._add(owners, table.data[:, None].copy(), stored[:, None])
        class_rows = np.bincount(classes)
        left_out = class_rows - count(np.column_stack([owners, stored]), [len(columns), len(class_rows)])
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

    def read(self, columns: Columns) -> tuple[Floats, Integers, Integers]:
        """Columns' ascending values, each the least of its cell; their counts by class; and the starts."""
        starts = np.append(0, self.used[columns].cumsum())
        keys, places = np.empty((2, starts[-1] + 1), np.int64)
        _gather(self._slots, columns, keys, places)
        for start, stop in pairwise(starts.tolist()):
            places[start:stop] = places[start:stop][keys[start:stop].argsort()]
        slots = self._slots.reshape(-1, self._slots.shape[2]).take(places[:-1], axis=0)
        return _flip(slots[:, 0]).view(np.float64), slots[:, 1:], starts

    def _clear(self, n_slots: int, n_classes: int) -> None:
        self._slots = np.zeros((len(self.used), n_slots, 1 + n_classes), np.int64)
        self._slots[:, :, 0], self.used[:] = _FREE, 0

    def _add(self, columns: Any, values: Any, classes: Any, rows: Any = None) -> None:
        """`values` is contiguous floats, and is overwritten."""
        for column, edges in self._edges.items() if len(values) else ():
            own = values[slice(*columns.searchsorted([column, column + 1]))]
            own[:] = np.where(np.isnan(own), np.nan, edges[edges.searchsorted(own, "right") - 1])
        rows = np.ones((1, values.shape[1]), np.int64) if rows is None else rows.astype(np.int64, order="C")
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

    def _entries(self) -> tuple[NDArray[np.intp], Floats, Integers]:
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
        labels, counts = classes[min(run, len(classes) - 1)], rows[min(run, len(rows) - 1)]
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
