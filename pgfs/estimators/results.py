"""The results of a learned model, which also say who decided."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Flags
from pgfs.acquisition.results import Batch, Result
from pgfs.render.trail import money
from pgfs.tables.coders import MISSING


@dataclass(eq=False, repr=False, kw_only=True)
class LearnedResult(Result):
    """For a `deferred` case, `decision` is only the model's advice to the person."""

    decided_by: str
    deferred: bool
    handover_price: float
    """Part of `cost`."""

    def summary(self) -> list[str]:
        stopped, decision, bill = super().summary()
        price = f", for {money(self.handover_price)}" if self.handover_price else ""
        who = f"advice only: deferred to {self.decided_by}" if self.deferred else f"by {self.decided_by}"
        return [stopped, f"{decision} ({who}{price})", bill]


@dataclass(eq=False, repr=False, kw_only=True)
class LearnedBatch(Batch):
    """`order` and `acquired` cover all the training table's columns, whether the model kept them or not."""

    columns: tuple[str, ...]
    deciders: NDArray[np.object_]
    deferrals: Flags

    @cached_property
    def decided_by(self) -> pd.Series:
        return pd.Series(self.deciders, self.index, name="decided_by", dtype=str)

    @cached_property
    def deferred(self) -> pd.Series:
        """Whether each case went to a person, so that its decision is only advice."""
        return pd.Series(self.deferrals, self.index, name="deferred")

    @cached_property
    def order(self) -> pd.DataFrame:
        return self._widened(self.cases.turns)

    @cached_property
    def acquired(self) -> pd.DataFrame:
        return self._widened((self.cases.turns > 0) & (self.cases.codes != MISSING))

    def _widened(self, cells: np.ndarray) -> pd.DataFrame:
        columns = pd.Index(self.columns)
        wide = np.zeros((len(cells), len(columns)), cells.dtype)
        wide[:, columns.get_indexer(pd.Index(self.terms.features))] = cells
        return pd.DataFrame(wide, self.index, columns)
