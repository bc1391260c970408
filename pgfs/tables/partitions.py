"""Counting a Dask frame where its partitions lie. Only counts travel."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs.errors import InputError
from pgfs.tables.binning import BinsOption
from pgfs.tables.cuts import counted_quantile_cuts
from pgfs.tables.frames import as_frame
from pgfs.tables.tally import Tally
from pgfs.tables.targets import Target, as_labels, default_bins, read_target

_ADDED_AT_ONCE = 8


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
            values, n_bins = counts.index.to_numpy(np.float64), default_bins(counts.sum())
            self._cuts = counted_quantile_cuts(values, counts.to_numpy(), n_bins)

    def add_up(self, count: Callable[[pd.DataFrame, Target], Any], add: Callable[[list[Any]], Any]) -> Any:
        """`count` every partition that has rows, and `add` the results, in order."""
        import dask

        one = dask.delayed(partial(_count_partition, count, self.target.labels, self._cuts))
        return _add_up(map(one, self._tables, self._labels), add)

    def tally(self, bins: BinsOption = None) -> Tally:
        """Every column's counts by class, as `Tally.add` of the whole table would leave them."""
        total = self.add_up(partial(Tally.of_part, bins=bins), Tally.merged)
        return Tally.merged([total])  # a copy, since what a worker sends may be read-only


def _count_labels(labels: Any) -> pd.Series | None:
    return pd.Series(as_labels(labels)).value_counts(dropna=False) if len(labels) else None


def _add_label_counts(parts: list[pd.Series]) -> pd.Series:
    return pd.concat(parts).groupby(level=0, sort=False, dropna=False).sum()


def _count_partition(
    count: Callable[[pd.DataFrame, Target], Any],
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
        target = Target.of_codes(np.searchsorted(cuts, pd.to_numeric(labels), "right"))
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
