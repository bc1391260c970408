"""Named states that stand for intervals or point values, so that a number finds its state."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes
from pgfs._utils.names import listing
from pgfs.errors import InputError, NetworkError
from pgfs.tables.coders import MISSING, Bins, Categories, Coder, is_missing

Range = tuple[float, float]
"""The least and the greatest number that a state holds."""
_TOLERANCE = 1e-7
"""How near a number must be to a point value: files hold those in single precision."""
_NUMBER = r"[-+]?(?:inf(?:inity)?|(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?)"
# As R, pandas, Weka and pyAgrum name intervals. bnlearn turns their parentheses and commas into underscores.
_BRACKETED = re.compile(rf"'?([(\[\]_])({_NUMBER})[-,;_] ?({_NUMBER})([)\[\]_])'?", re.IGNORECASE)


class NumericStates(Categories):
    """States matched by a number that they hold, or else by name.

    >>> stage = state_coder("stage", ["early", "late"], edges=[0, 5, 20])
    >>> stage.code(5), stage.code("Early")
    (1, 0)
    """

    def __init__(self, variable: str, states: Sequence[str], ranges: Sequence[Range]) -> None:
        super().__init__(variable, states)
        self.ranges = tuple(ranges)
        ranked = sorted((low, high, state) for state, (low, high) in enumerate(ranges) if low <= high)
        shared = {
            end[2] for first, second in pairwise(ranked) if second[0] <= first[1] for end in (first, second)
        }
        ranked = [(-math.inf, math.nan, 0), *(own for own in ranked if own[2] not in shared)]
        self._lows, self._highs, self._positions = zip(*ranked, strict=True)

    def code(self, value: Any) -> int:
        if is_missing(self.variable, value) or (type(value) is str and value in self._names.exact):
            return super().code(value)
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            return super().code(value)
        if number <= self._highs[found := bisect_right(self._lows, number) - 1]:
            return self._positions[found]
        if self._names.matches(value):
            return super().code(value)
        held = (
            f"{low:.6g}" if math.isclose(low, high, rel_tol=1e-6) else f"{low:.6g} to {high:.6g}"
            for low, high in self.ranges
        )
        shown = listing(f"{state} ({own})" for state, own in zip(self.states, held, strict=True))
        raise InputError(
            f"{value!r} does not belong to one state of {self.variable!r}. Its states are {shown}."
        )

    def code_column(self, column: pd.Series) -> Codes:
        if column.dtype.kind in "iuf":
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            found = np.searchsorted(self._lows, numbers, "right") - 1
            is_empty = np.isnan(numbers)
            if (is_empty | (numbers <= np.take(self._highs, found))).all():
                return np.where(is_empty, MISSING, np.take(self._positions, found)).astype(np.int32)
        return super().code_column(column)


def state_coder(
    variable: str, states: Sequence[str], edges: Sequence[float] = (), values: Sequence[float] = ()
) -> Coder:
    """The coder of a network's variable. Without edges or values, names such as "(0, 5]" are intervals."""
    check_counts(variable, len(states), edges, values)
    if edges:
        bins = Bins(variable, edges[1:-1])
        if (edges[0], edges[-1]) == (-math.inf, math.inf) and bins.states == tuple(states):
            return bins
        return NumericStates(variable, states, _between(edges))
    if values:
        margins = [abs(value) * _TOLERANCE for value in values]
        return NumericStates(variable, states, [(v - m, v + m) for v, m in zip(values, margins, strict=True)])
    if _BRACKETED.fullmatch(states[0]) and all(matches := [*map(_BRACKETED.fullmatch, states)]):
        return NumericStates(variable, states, [_bracketed(*match.groups()) for match in matches if match])
    return Categories(variable, states)


def check_counts(variable: str, n_states: int, edges: Sequence[float], values: Sequence[float]) -> None:
    """Refuse edges or values that do not fit the states."""
    for name, numbers, needed in (("edges", edges, n_states + 1), ("values", values, n_states)):
        if numbers and len(numbers) != needed:
            raise NetworkError(
                f"{variable!r} has {n_states} states, so it needs {needed} {name}, not {len(numbers)}."
            )


def _between(edges: Sequence[float]) -> list[Range]:
    """An interval holds its lower bound, unless that is a point with an interval of its own."""
    pairs = [(min(pair), max(pair)) for pair in pairwise(edges)]
    points, highest = {low for low, high in pairs if low == high}, max(edges)
    return [
        (low, high)
        if low == high
        else _bracketed(
            "(" if low in points else "[", low, high, "]" if high == highest and high not in points else ")"
        )
        for low, high in pairs
    ]


def _bracketed(opening: str, low: Any, high: Any, closing: str) -> Range:
    low, high = float(low), float(high)
    return (
        low if opening == "[" or low == -math.inf else math.nextafter(low, math.inf),
        high if closing == "]" or high == math.inf else math.nextafter(high, -math.inf),
    )
