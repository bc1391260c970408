"""Numbers become states by falling between cut points."""

from bisect import bisect_right
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pgfs._utils.arrays import Codes, Floats
from pgfs.errors import InputError
from pgfs.tables.coders import MISSING, is_missing

_FEW_CUTS = 64
_MANY_ROWS = 1000


def as_number(variable: str, value: Any) -> float:
    """A numeric column's value, NaN if it is missing. Text that spells no number is an error."""
    if type(value) is float:
        return value
    if is_missing(variable, value):
        return np.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{variable!r} holds numbers, but {value!r} is not one.") from None


def as_numbers(variable: str, column: pd.Series) -> Floats:
    """`as_number` of every cell."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    numbers = np.empty(len(column))
    for position, value in enumerate(column.tolist()):
        try:
            numbers[position] = as_number(variable, value)
        except InputError as error:
            raise error.within(f"Row {column.index[position]}") from None
    return numbers


class Bins:
    """Intervals that include their lower cut point. The first and the last are unbounded.

    >>> age = Bins("age", [18, 65])
    >>> age.states, age.code(18)
    (('<18', '18..65', '>=65'), 1)
    """

    def __init__(self, variable: str, cuts: ArrayLike) -> None:
        self.variable = variable
        self.cuts: list[float] = np.asarray(cuts, np.float64).tolist()

    @cached_property
    def states(self) -> tuple[str, ...]:
        if not self.cuts:
            return ("any",)
        for digits in range(6, 18):
            shown = [f"{cut:.{digits}g}" for cut in self.cuts]
            if len(set(shown)) == len(shown):
                break
        return (f"<{shown[0]}", *(f"{low}..{high}" for low, high in pairwise(shown)), f">={shown[-1]}")

    @property
    def labels(self) -> tuple[str, ...]:
        return self.states

    def code(self, value: object) -> int:
        number = self.number(value)
        return MISSING if number != number else bisect_right(self.cuts, number)

    def code_column(self, column: pd.Series) -> Codes:
        return self.code_numbers(self.numbers(column))

    def number(self, value: Any) -> float:
        """A value as a float. A state's name, as in a network's own samples, stands for a value inside it."""
        if type(value) is str and value in self.states:
            return self._inner_values[self.states.index(value)]
        return as_number(self.variable, value)

    def numbers(self, column: pd.Series) -> Floats:
        """`number` of every cell."""
        if column.dtype.kind == "O":
            inner = dict(zip(self.states, self._inner_values, strict=True))
            cells = [inner.get(cell, cell) if isinstance(cell, str) else cell for cell in column.tolist()]
            column = pd.Series(cells, column.index, object)
        return as_numbers(self.variable, column)

    @cached_property
    def _inner_values(self) -> list[float]:
        cuts = np.array(self.cuts or [0.0])
        inner = [np.nextafter(cuts[0], -np.inf), *(cuts[:-1] / 2 + cuts[1:] / 2), cuts[-1]]
        return np.array(inner[: len(self.states)]).tolist()

    def code_numbers(self, numbers: Floats) -> Codes:
        """`code_column` for values that are floats already."""
        if len(self.cuts) > _FEW_CUTS or len(numbers) < _MANY_ROWS:
            codes = np.array(self.cuts).searchsorted(numbers, "right").astype(np.int32)
        else:  # comparisons vectorise, and searches do not
            passed = np.zeros(len(numbers), np.int8)
            for cut in self.cuts:
                passed += numbers >= cut
            codes = passed.astype(np.int32)
        codes[np.isnan(numbers)] = MISSING
        return codes
