"""Which columns bear on the class, and in which cases.

A learned network gives every column some weight, if only by chance. Tests on the training rows tell the two
apart. A column may also matter in one context alone, such as one side of a threshold on another column, so
the rows are split wherever that silences a column, and tested again on each side.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes, Flags, Floats
from pgfs.measures.independence import Strata, g_statistic
from pgfs.tables.coders import Bins
from pgfs.tables.coding import CodedTable, count_by_class

_MOST_ROWS = 20_000
_MOST_DEPTH = 3
_MOST_PARTNERS = 48
"""Only so many of the strongest columns are tried as one of a pair, or as a switch."""
_FALSE_ALARMS = 0.002
"""The chance that any useless column passes, in one context."""
_SILENT = 0.1
"""A column is silent where it surely has less than this share of the information that it has elsewhere."""


class Relevance(NamedTuple):
    """Contexts, which between them cover every case."""

    states: Flags
    """By context, column and state: whether a case in the context can have that state."""
    columns: Flags
    """By context and column: whether it was shown to bear on the class there."""

    @classmethod
    def fit(cls, coarse: CodedTable, fine: CodedTable, columns: list[int]) -> Self:
        """The same rows twice: in few bins, for the tests, and in the bins in which cases will come.

        Only `columns` are tested, and the others count as bearing on the class.
        """
        rows = np.unique(np.linspace(0, len(fine.classes) - 1, _MOST_ROWS).astype(int))
        everywhere = np.ones((len(fine.names), fine.sizes.max()), bool)
        coarse, fine = (table.columns(columns or [0]).rows(rows) for table in (coarse, fine))
        contexts = [*_contexts(coarse, fine, everywhere[columns], _MOST_DEPTH)] if columns else []
        states = np.tile(everywhere, (len(contexts) or 1, 1, 1))
        relevant = np.ones((len(contexts) or 1, len(everywhere)), bool)
        for at, context in enumerate(contexts):
            states[at, columns], relevant[at, columns] = context
        return cls(states, relevant)

    def of(self, codes: Codes) -> Flags:
        """The columns that bear on one case. Where an empty cell leaves its context open, those of any."""
        seen = np.flatnonzero(codes >= 0)
        return np.logical_or.reduce(self.columns[self.states[:, seen, codes[seen]].all(axis=1)])


def _contexts(
    coarse: CodedTable, fine: CodedTable, states: Flags, depth: int
) -> Iterator[tuple[Flags, Flags]]:
    dependent, strongest = _test_columns(coarse)
    relevant = dependent | ~states.all(axis=1)
    switch = _best_switch(coarse, fine, strongest[relevant[strongest]]) if depth else None
    if switch is None:
        yield states, relevant
        return
    column, left = switch
    for side in (left, ~left):
        narrowed = states.copy()
        narrowed[column, : len(side)] &= side
        rows = np.isin(fine.codes[:, column], np.flatnonzero(side))
        yield from _contexts(coarse.rows(rows), fine.rows(rows), narrowed, depth - 1)


def _test_columns(table: CodedTable) -> tuple[Flags, NDArray[np.intp]]:
    """The columns on which the class depends, alone or given one other; and the strongest alone."""
    codes, width = np.asfortranarray(table.codes), len(table.names)
    alone = Strata(codes[:, :0]).test(codes, table.classes)
    found = alone.dependent(_FALSE_ALARMS / 2 / width)
    strongest = np.argsort(-alone.strength)[:_MOST_PARTNERS]
    for partner in strongest:
        if len(left := np.flatnonzero(~found)):
            given = Strata(codes[:, [partner]]).test(codes[:, left], table.classes)
            found[left] = given.dependent(_FALSE_ALARMS / 2 / width / len(strongest))
    return found, strongest


def _best_switch(
    coarse: CodedTable, fine: CodedTable, relevant: NDArray[np.intp]
) -> tuple[int, Flags] | None:
    """The split that silences the most, as a column and the states on one side; None if none does."""
    best, most_silenced, n_classes = None, 0.0, fine.n_classes
    for column in relevant.tolist() if len(relevant) > 1 else ():
        size, rows = fine.sizes[column], fine.codes[:, column] >= 0
        if size < 2 or not rows.any():
            continue
        others = coarse.codes[np.ix_(rows, relevant[relevant != column])]
        counts = count_by_class(others, fine.codes[rows, column] * n_classes + fine.classes[rows])
        counts = np.pad(counts, [(0, 0), (0, 0), (0, size * n_classes - counts.shape[2])])
        counts = counts.reshape(*counts.shape[:2], size, n_classes)
        lefts = (
            np.tri(size - 1, size, dtype=bool) if isinstance(fine.coders[column], Bins) else np.eye(size) > 0
        )
        tables = np.moveaxis(np.tensordot(np.stack([lefts, ~lefts]), counts, (2, 2)), 0, 1)
        statistics, freedom = g_statistic(tables)
        split = statistics.sum(axis=(1, 2)).argmax()
        silenced = _silenced(statistics[split], freedom[split], tables[split].sum(axis=(2, 3)))
        if silenced > most_silenced:
            best, most_silenced = (column, lefts[split]), silenced
    return best


def _silenced(statistics: Floats, freedom: Floats, rows: Floats) -> float:
    """The evidence, on the side where they speak, of the columns that are silent on the other side."""
    freedom = np.maximum(freedom, 1)
    excess, doubt = np.maximum(statistics - freedom, 0), 2 * np.sqrt(2 * freedom)
    is_silent = (excess + doubt) * rows[::-1] < _SILENT * (excess - doubt)[::-1] * rows
    return float(excess[::-1][is_silent].sum())
