"""Numbers far from those that a model learned from. They are often in other units, or stand for a gap."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from pgfs._utils.names import Names


class Range(NamedTuple):
    low: float
    high: float

    def is_far(self, numbers: Any) -> Any:
        """Outside by more than the width, or under a fifth of a positive range's start.

        >>> [*map(Range(126, 564).is_far, [5.7, 90, 700, 2100])]
        [True, False, False, True]
        """
        width = self.high - self.low
        least = max(self.low - width, self.low / 5) if self.low > 0 else self.low - width
        return (numbers < least) | (numbers > self.high + width)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


def usual_ranges(model: Any) -> dict[str, Range]:
    return {name: Range(*ends) for name, ends in getattr(model, "ranges_", {}).items()}


def far_numbers(ranges: Mapping[str, Range], frame: pd.DataFrame) -> dict[str, str]:
    """For each feature that has one, the first such number."""
    columns, found = Names(frame.columns), {}
    for name, usual in ranges.items():
        if (column := columns.find(name)) is not None:
            numbers = pd.to_numeric(frame.iloc[:, column], errors="coerce").astype(float)
            if len(far := numbers[usual.is_far(numbers)]):
                found[name] = f"{far.iloc[0]:g} under {name!r} in row {far.index[0]} (usually {usual})"
    return found


def warn_of_far_numbers(found: Mapping[str, str]) -> None:
    if found:
        warnings.warn(
            "Some numbers are far outside what the model learned from. Check their units, and whether they "
            f"stand for a gap. The first in each column: {'; '.join(found.values())}.",
            stacklevel=1,
        )
