"""Counting rows that arrive in batches, with the bins chosen only when the counts are read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pgfs._utils.arrays import Floats, Integers
from pgfs.tables.binning import Binning, BinsOption, Distinct, given_cuts, most_values_kept
from pgfs.tables.bins import as_numbers
from pgfs.tables.coders import Coder, Ignored, factorise
from pgfs.tables.counts import count
from pgfs.tables.frames import as_frame, refuse_empty
from pgfs.tables.histograms import Histograms
from pgfs.tables.identifiers import RunningSerials, is_serial_number
from pgfs.tables.joints import Joints
from pgfs.tables.matrix import Matrix, as_matrix
from pgfs.tables.targets import Target
from pgfs.tables.text import code_text, learn_categories, spells_numbers

_WIDE = 4096


class Tally:
    """Each column's counts by class so far. No order or batching of the rows changes what is read.

    >>> tally = Tally()
    >>> tally.add({"colour": ["red"]}, Target.of_codes(np.array([1])))
    >>> tally.add({"colour": ["blue", "red"]}, Target.of_codes(np.array([0, 1])))
    >>> tally.read()[0].counts.tolist()
    [[1.0, 0.0], [0.0, 2.0]]
    """

    def __init__(self, bins: BinsOption = None, serials: RunningSerials | None = None) -> None:
        self.bins = bins
        self.labels: tuple[Any, ...] = ()
        self.names: list[str] = []
        self.serials = serials or RunningSerials()
        self._text: dict[int, Counter[tuple[str, Any]]] = {}
        """For each text column, the rows by category and label."""
        self._categorical: set[int] = set()
        """The text columns that stay so, even if they spell numbers."""

    @classmethod
    def of_part(cls, part: pd.DataFrame, target: Target, bins: BinsOption = None) -> Self:
        """The counts of a part of a table. Whether its text spells numbers is left until they are read."""
        tally = cls(bins)
        tally._text = {column: Counter() for column, kind in enumerate(part.dtypes) if kind.kind in "OU"}
        tally.add(part, target)
        return tally

    @classmethod
    def merged(cls, parts: Sequence["Tally"]) -> Self:
        """The sum of some tallies of the same columns, which stay as they were."""
        tally = cls(parts[0].bins)
        tally._begin(parts[0].names, parts[0].labels, parts[0]._cuts)
        for part in parts:
            places = tally._admit(Target(np.arange(len(part.labels), dtype=np.uint16), part.labels)).classes
            tally._class_rows[places] += part._class_rows
            tally._categorical |= part._categorical
            tally._numbers.merge(part._numbers, places)
            tally.serials.merge(part.serials)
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
                self.serials.settled.add(column)
        self._numbers.add_counts(joints.owners, values, joints.counts.T)

    def add(self, table: Any, target: Target) -> None:
        """Count a batch. One that is refused leaves the counts as they were."""
        matrix, text = self._split(table)
        matrix.refuse_infinity()
        if not self.names:
            self._begin(matrix.names(), target.labels, given_cuts(self.bins, matrix.names))
        target = self._admit(target)
        self._class_rows += np.bincount(target.classes, minlength=target.n_classes)
        self._numbers.add_rows(matrix.values, target.classes)
        self.serials.add(matrix)
        for column, cells in text.items():
            if isinstance(cells.dtype, pd.CategoricalDtype):
                self._categorical.add(column)
            codes, categories = factorise(cells)
            counts = count(np.column_stack([codes, target.classes]), [len(categories), target.n_classes])
            self._add_text(column, [str(category) for category in categories], counts)

    def numbers(self, column: int) -> tuple[Floats, Integers]:
        """A numeric column's ascending values, merged if they were many, and their counts by class."""
        return self._numbers.read(np.array([column]))[:2]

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

    def _read_text(self) -> tuple[dict[int, Coder], dict[int, Floats]]:
        """The coders, and the counts by state and class."""
        coders: dict[int, Coder] = {
            column: Ignored(self.names[column], "identifier") for column in self.serials.read()
        }
        tables = dict.fromkeys(coders, self._class_rows[None])
        place = {label: position for position, label in enumerate(self.labels)}
        for column in sorted(self._text.keys() - coders):
            row: dict[str, int] = {}
            cells = [(row.setdefault(text, len(row)), place[label]) for text, label in self._text[column]]
            shape, weights = (len(row), len(place)), list(self._text[column].values())
            counts = count(np.array(cells, np.intp).reshape(-1, 2), shape, weights)
            if column in self._categorical or not self._move_to_numbers(column, list(row), counts):
                coder = coders[column] = learn_categories(self.names[column], list(row), counts.sum(1))
                is_ignored = isinstance(coder, Ignored)
                tables[column] = (
                    self._class_rows[None] if is_ignored else counts[[row[state] for state in coder.states]]
                )
        return coders, tables

    def _move_to_numbers(self, column: int, categories: list[str], counts: Floats) -> bool:
        """Count as numbers the text that spells them, which too few rows at a time may not have shown."""
        if not spells_numbers(categories, counts.sum(1)):
            return False
        values = as_numbers(self.names[column], pd.Series(categories, categories))
        Matrix(values[:, None], header=pd.Index([self.names[column]])).refuse_infinity()
        if counts.sum() == len(values) and is_serial_number(values):
            return False
        self._numbers.add_counts(np.full(len(values), column), values, counts)
        del self._text[column]
        return True

    def _read_numbers(self, binning: Binning) -> tuple[Integers, Any, Integers]:
        """Cut the numeric columns. Returns each of their values' column, state and counts by class."""
        columns = np.flatnonzero(~binning.nominal)
        values, rows, starts = self._numbers.read(columns)
        distinct = Distinct(values, rows @ np.ones(len(self.labels), np.int64), starts)
        binning.cut(columns, distinct, int(self._class_rows.sum()), self.bins, self._cuts)
        for column in columns[self._numbers.dropped_bits[columns] > 0].tolist():
            if column not in self._cuts:  # only a cell's edge divides its rows exactly
                binning.cuts[column] = binning.levels[column][1:]
        return columns.repeat(np.diff(starts)), binning.code(columns, values, starts), rows

    def _begin(self, names: list[str], labels: tuple[Any, ...], cuts: dict[int, Floats]) -> None:
        self.names, self.labels, self._cuts, self._class_rows = names, labels, cuts, np.zeros(len(labels))
        needed = max([most_values_kept(self.bins, 2**62), *map(len, cuts.values())]) + 4
        capacity = max(512 if len(names) <= _WIDE else 64, needed)
        self._numbers = Histograms(len(names), capacity, len(labels), cuts)

    def _admit(self, target: Target) -> Target:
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
            so_far[categories[category], self.labels[label]] += int(counts[category, label])

    def _split(self, table: Any) -> tuple[Matrix, dict[int, pd.Series]]:
        """The numbers, with NaN in place of text, and the text. Numbers once are numbers always."""
        is_matrix = sparse.issparse(table) or (isinstance(table, np.ndarray) and table.dtype.kind in "biuf")
        if is_matrix and not self._text:
            return as_matrix(table), {}
        frame = as_frame(table.toarray() if sparse.issparse(table) else table)
        text = {column: frame.iloc[:, column] for column in self._text}
        for column, kind in enumerate(frame.dtypes):
            if (
                kind.kind not in "biuf"
                and column not in text
                and not (self.names and self._numbers.used[column])
            ):
                cells = frame.iloc[:, column]
                if cells.notna().any() and code_text(frame.columns[column], cells):
                    text[column] = cells
        if not text:
            return as_matrix(frame, {}), {}
        numbers, integers = np.full(frame.shape, np.nan, order="F"), np.zeros(frame.shape[1], bool)
        if others := [column for column in range(frame.shape[1]) if column not in text]:
            part = as_matrix(frame.iloc[:, others], {})
            numbers[:, others], integers[others] = part.dense(slice(None)), part.integers
        refuse_empty(frame.shape)
        return Matrix(numbers, header=frame.columns, integers=integers), text
