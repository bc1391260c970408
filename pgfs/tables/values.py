"""Columns as floats, for models that want more than a bin: a number as it is, a category as its code.

NaN stands for a cell that carries no evidence.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats
from pgfs.tables.bins import Bins
from pgfs.tables.coders import Coder
from pgfs.tables.coding import CodedTable
from pgfs.tables.cuts import default_cuts


def as_value(coder: Coder, cell: Any) -> float:
    if isinstance(coder, Bins):
        return coder.number(cell)
    return code if (code := coder.code(cell)) >= 0 else np.nan


def as_values(coder: Coder, column: pd.Series) -> Floats:
    if isinstance(coder, Bins):
        return coder.numbers(column)
    return np.where((codes := coder.code_column(column)) >= 0, codes, np.nan)


def code_values(coders: Sequence[Coder], values: Floats) -> NDArray[np.int32]:
    """The states of some rows of values."""
    codes = [
        coder.code_numbers(column) if isinstance(coder, Bins) else np.nan_to_num(column, nan=-1)
        for coder, column in zip(coders, values.T, strict=True)
    ]
    return np.stack(codes, axis=1).astype(np.int32)


def rebin(table: CodedTable, values: Floats) -> CodedTable:
    """The table with cut points learned afresh from its own rows, whose values these are."""
    coders = list(table.coders)
    for position, column in enumerate(values.T):
        if isinstance(coders[position], Bins) and (finite := np.isfinite(column)).any():
            cuts = default_cuts(column[finite], table.classes[finite])
            coders[position] = Bins(table.names[position], cuts)
    return replace(table, coders=tuple(coders), codes=code_values(coders, values))
