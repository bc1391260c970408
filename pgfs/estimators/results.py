"""The results of learned models, which also say who decided, and how sure an estimate is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Flags, Floats
from pgfs.acquisition.results import Batch, Result
from pgfs.costs.costs import as_amount
from pgfs.errors import InputError
from pgfs.estimators.model import Spread, TargetScale
from pgfs.render.trail import money, to_spread
from pgfs.tables.coders import MISSING


@dataclass(eq=False, repr=False, kw_only=True)
class LearnedResult(Result):
    """The `Result` of a fitted model.

    Attributes
    ----------
    decided_by : str
        The members of the model that had a weight, or whoever the case was deferred to.
    deferred : bool
        Whether the case went to a person, so that `decision` is only the model's advice.
    handover_price : float
        What deferring added to `cost`.
    """

    decided_by: str
    deferred: bool = False
    handover_price: float = 0.0

    def summary(self) -> list[str]:
        """Say how the case ended.

        Returns
        -------
        list of str
            The lines under the trail: why it stopped, the decision and who made it, and the bill.
        """
        stopped, decision, bill = super().summary()
        price = f", for {money(self.handover_price)}" if self.handover_price else ""
        who = f"advice only: deferred to {self.decided_by}" if self.deferred else f"by {self.decided_by}"
        return [stopped, f"{decision} ({who}{price})", bill]

    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain values, which JSON can hold.

        Returns
        -------
        dict
            What `Result.to_dict` gives, with `decided_by` and `deferred`.
        """
        return super().to_dict() | {"decided_by": self.decided_by, "deferred": self.deferred}


@dataclass(eq=False, repr=False, kw_only=True)
class LearnedBatch(Batch):
    """The `Batch` of a fitted model. `order` and `acquired` cover all the training table's columns.

    Attributes
    ----------
    columns : tuple of str
        Those columns, whether the model kept them or not.
    deciders, deferrals : object
        The raw records from which the other members are built. Their form may change.
    """

    columns: tuple[str, ...]
    deciders: NDArray[np.object_]
    deferrals: Flags

    @cached_property
    def decided_by(self) -> pd.Series:
        """For each case, the members of the model that had a weight, or whoever it was deferred to."""
        return pd.Series(self.deciders, self.index, name="decided_by", dtype=str)

    @cached_property
    def deferred(self) -> pd.Series:
        """Whether each case went to a person, so that its decision is only advice."""
        return pd.Series(self.deferrals, self.index, name="deferred")

    @cached_property
    def order(self) -> pd.DataFrame:
        """When each column was asked for, counting from 1; 0 if it never was."""
        return self._widened(self.cases.turns)

    @cached_property
    def acquired(self) -> pd.DataFrame:
        """Whether each column was bought."""
        return self._widened((self.cases.turns > 0) & (self.cases.codes != MISSING))

    def _widened(self, cells: np.ndarray) -> pd.DataFrame:
        columns = pd.Index(self.columns)
        wide = np.zeros((len(cells), len(columns)), cells.dtype)
        wide[:, columns.get_indexer(pd.Index(self.terms.features))] = cells
        return pd.DataFrame(wide, self.index, columns)


def _intervals(notes: np.ndarray, scale: TargetScale, spread: Spread, level: float) -> Floats:
    """From the quantiles of the held-out errors at each case's coverage, and not from a normal curve."""
    if not 0 < as_amount(level, "level") < 1:
        raise InputError(f"level is a probability between 0 and 1, such as 0.9, not {level!r}.")
    levels, ends = np.linspace(0, 1, spread.quantiles.shape[1]), []
    for tail in ((1 - level) / 2, (1 + level) / 2):
        by_knot = [np.interp(tail, levels, own) for own in spread.quantiles]
        ends.append(
            notes["margin"] + notes["deviation"] * np.interp(notes["coverage"], spread.knots, by_knot)
        )
    return scale.invert(np.column_stack(ends))


@dataclass(eq=False, repr=False, kw_only=True)
class RegressionResult(LearnedResult):
    """One case's purchases and estimate. Its posteriors are over ranges of the target.

    Attributes
    ----------
    decided_by : str
        The members of the model that had a weight.
    estimates, scale, errors : object
        The raw records from which the other members are built. Their form may change.
    """

    estimates: np.ndarray
    scale: TargetScale
    errors: Spread

    @property
    def decision(self) -> float:
        """The estimate: the target's mean, given what was bought."""
        return float(self.estimates["estimate"][-1])

    @property
    def spread(self) -> float:
        """The target's standard deviation, given what was bought."""
        return float(self._spreads[-1])

    def interval(self, level: float = 0.9) -> tuple[float, float]:
        """Give a range in which the target lies.

        Parameters
        ----------
        level : float, default 0.9
            The share of cases whose target it holds.

        Returns
        -------
        tuple of float
            Its ends. For a skewed target they are not equally far from the estimate.

        Raises
        ------
        InputError
            If `level` is not between 0 and 1.
        """
        low, high = _intervals(self.estimates[-1:], self.scale, self.errors, level)[0].tolist()
        return low, high

    def summary(self) -> list[str]:
        """Say how the case ended.

        Returns
        -------
        list of str
            The lines under the trail: why it stopped, the estimate with its interval, and the bill.
        """
        stopped, _, bill = super().summary()
        value, low, high = (to_spread(number, self.spread) for number in (self.decision, *self.interval()))
        estimate = f"Estimate: {self.terms.target.names[0]} = {value} (90% interval {low} to {high})"
        return [stopped.replace("an error costs", "a squared unit of error costs"), estimate, bill]

    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain values, which JSON can hold.

        Returns
        -------
        dict
            What `Result.to_dict` gives, with `spread` and the 90% `interval`.
        """
        return super().to_dict() | {"spread": self.spread, "interval": [*self.interval()]}

    @property
    def _spreads(self) -> Floats:
        return self.scale.spread * np.sqrt(self.estimates["variance"])

    def _beliefs(self) -> list[str]:
        pairs = zip(self.estimates["estimate"], self._spreads, strict=True)
        return [f"{to_spread(estimate, spread)} ± {to_spread(spread, spread)}" for estimate, spread in pairs]


@dataclass(eq=False, repr=False, kw_only=True)
class RegressionBatch(LearnedBatch):
    """Many cases' purchases and estimates. Its posteriors are over ranges of the target.

    Attributes
    ----------
    columns : tuple of str
        All the training table's columns.
    estimates, scale, errors : object
        The raw records from which the other members are built. Their form may change.
    """

    estimates: np.ndarray
    scale: TargetScale
    errors: Spread

    @cached_property
    def decisions(self) -> pd.Series:
        """Each case's estimate."""
        return pd.Series(self.estimates["estimate"], self.index, name=self.terms.target.names[0], copy=True)

    @cached_property
    def spreads(self) -> pd.Series:
        """The target's standard deviation in each case."""
        return pd.Series(self.scale.spread * np.sqrt(self.estimates["variance"]), self.index, name="spread")

    def intervals(self, level: float = 0.9) -> pd.DataFrame:
        """Give each case a range in which its target lies.

        Parameters
        ----------
        level : float, default 0.9
            The share of cases whose target it holds.

        Returns
        -------
        DataFrame
            The ends, `low` and `high`.

        Raises
        ------
        InputError
            If `level` is not between 0 and 1.
        """
        return pd.DataFrame(
            _intervals(self.estimates, self.scale, self.errors, level), self.index, ["low", "high"]
        )
