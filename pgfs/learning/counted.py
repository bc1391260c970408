"""Naive Bayes from counts alone, for tables whose rows are never all at hand."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats
from pgfs.graphs import Network
from pgfs.learning.parameters import estimate_table
from pgfs.tables.binning import Cutter
from pgfs.tables.coders import Bins, Categories, Coder, Ignored
from pgfs.tables.coding import count
from pgfs.tables.streamed import Partitions, Tally
from pgfs.tables.targets import CodedTarget

_MOST_STAND_INS = 2**20


def naive_network(
    target: Categories,
    class_rows: Floats,
    coders: Mapping[str, Coder],
    joints: Iterable[Floats],
    smoothing: float | None,
) -> Network:
    """The network of some columns' joint tables, each classes by states."""

    def estimate(counts: Floats) -> Floats:
        cells = np.indices(counts.shape, np.int32).reshape(counts.ndim, -1).T
        return estimate_table(cells, counts.shape, smoothing, counts.ravel())

    tables: dict[str, Any] = {target.variable: (target.states, [], estimate(class_rows))}
    for (name, coder), joint in zip(coders.items(), joints, strict=True):
        tables[name] = (coder.states, [target.variable], estimate(joint))
    return Network(tables, {target.variable: target, **coders})


def learn_from_partitions(frame: Any, target: str, cutter: Cutter, smoothing: float | None) -> Network:
    """Naive Bayes from a Dask frame. One pass finds each column's states, and another counts them."""
    table = frame.drop(columns=target)
    partitions = Partitions(table, frame[target])
    tally = Tally.merged([partitions.add_up(_tally_finite, Tally.merged)])
    text = tally.read()[1]
    coders: dict[str, Coder] = {}
    for column, name in enumerate(tally.names):
        values, counts = tally.numbers(column)
        if column in text:
            coders[name] = text[column]
        elif not len(values):
            coders[name] = Ignored(name, "empty")
        else:
            rows, classes = np.divmod(_stand_ins(counts.ravel()), counts.shape[1])
            coders[name] = Bins(name, cutter(values[rows], classes.astype(np.int32)))
    class_rows, *joints = partitions.add_up(partial(_count_states, coders), _add_tables)
    return naive_network(Categories(target, tally.labels), class_rows, coders, joints, smoothing)


def _tally_finite(part: pd.DataFrame, target: CodedTarget) -> Tally:
    """As in memory, infinity has no say in the cut points, and booleans are matched by name."""
    flags = {name: "category" for name, kind in part.dtypes.items() if kind.kind == "b"}
    finite = {name: cells.mask(np.isinf(cells)) for name, cells in part.items() if cells.dtype.kind == "f"}
    return Tally.of_part(pd.DataFrame({**part.astype(flags), **finite}), target)


def _stand_ins(counts: NDArray[Any]) -> NDArray[np.intp]:
    """Each position as often as it was counted, or in proportion if that makes over a million."""
    share = min(_MOST_STAND_INS / counts.sum(), 1)
    return np.repeat(np.arange(len(counts)), np.ceil(counts * share).astype(np.intp))


def _count_states(coders: Mapping[str, Coder], part: pd.DataFrame, target: CodedTarget) -> list[Floats]:
    classes, n_classes = target.classes.astype(np.int32), target.n_classes
    joints = [
        count(np.column_stack([classes, coder.code_column(part[name])]), [n_classes, len(coder.states)])
        for name, coder in coders.items()
    ]
    return [count(classes[:, None], [n_classes]), *joints]


def _add_tables(parts: list[list[Floats]]) -> list[Floats]:
    return [np.sum(tables, axis=0) for tables in zip(*parts, strict=True)]
