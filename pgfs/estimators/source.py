"""The training table, from which each fold takes its own columns and bins."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes, Floats, Points, Rows
from pgfs.estimators.model import Model
from pgfs.tables.coders import as_values, code_values
from pgfs.tables.coding import CodedTable


class Source:
    def __init__(self, frame: pd.DataFrame, table: CodedTable) -> None:
        """`table` has the usable columns, in bins fit for screening."""
        self.frame, self.table = frame, table
        self._positions = {name: position for position, name in enumerate(table.names)}
        self._values: dict[str, Floats] = {}

    def cut(self, features: Sequence[str], rows: Rows) -> tuple[CodedTable, Floats]:
        """Some columns of some rows, in the coarse bins and as values."""
        table = self.table.columns([self._positions[name] for name in features]).rows(rows)
        for name, coder in zip(features, table.coders, strict=True):
            if name not in self._values:
                self._values[name] = as_values(coder, self.frame[name])
        return table, np.column_stack([self._values[name][rows] for name in features])

    def read(self, model: Model, rows: Rows) -> tuple[Codes, Points]:
        """Some rows as a model's network sees them, and as its deciders do."""
        coarse, values = self.cut(model.costs.features, rows)
        codes = code_values([*map(model.network.coder, model.costs.features)], values)
        return np.where(np.isnan(values), coarse.codes, codes), model.committee.scales.apply(values)
