"""Coders turn one variable's raw values into the positions of its states."""

import enum
import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes
from pgfs._utils.names import Names, listing
from pgfs.errors import InputError

MISSING = -1
"""The code of None, NaN and their kin."""
UNSEEN = -2
"""The code of a value that a learned model never met, and that carries no evidence."""
UNREAD = -3
"""The code of a value that nobody has looked at."""


class Unavailable(enum.Enum):
    """What a lookup returns for a value that cannot be had, and that therefore costs nothing."""

    UNAVAILABLE = "unavailable"

    def __repr__(self) -> str:
        return "pgfs.UNAVAILABLE"


UNAVAILABLE = Unavailable.UNAVAILABLE


class Coder(Protocol):
    """How a variable's values, as users hold them, map to its states."""

    @property
    def states(self) -> tuple[str, ...]:
        """The states' names."""

    @property
    def labels(self) -> tuple[Any, ...]:
        """Each state as a decision reports it."""

    def code(self, value: object) -> int:
        """One value's state, MISSING or UNSEEN."""

    def code_column(self, column: pd.Series) -> Codes:
        """`code` of every cell."""


def is_missing(variable: str, value: Any) -> bool:
    """Whether a value is None, NaN or the like. One that is no scalar is an error."""
    if value is None or pd.api.types.is_scalar(value):
        return bool(pd.isna(value))
    if value is UNAVAILABLE or value is np.ma.masked:
        return True
    hint = " Use acquire_async to await it." if inspect.isawaitable(value) else ""
    if inspect.iscoroutine(value):
        value.close()  # or Python adds a warning that it was never awaited
    raise InputError(f"The value of {variable!r} must be a single value, not a {type(value).__name__}.{hint}")


def is_mixed(column: pd.Series) -> bool:
    """Whether cells may be of any type. Some cannot be hashed, and hashing takes True for 1."""
    return column.dtype == object and pd.api.types.infer_dtype(np.asarray(column.array)) != "string"


def factorise(column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    """Each cell's position among the distinct values, or -1 if it is empty, and those values."""
    cells = column.array
    is_plain = isinstance(cells, pd.arrays.NumpyExtensionArray)  # which pandas 2 would warn of
    positions, distinct = pd.factorize(np.asarray(cells) if is_plain else cells)
    return positions, distinct.tolist()


class Categories:
    """States matched by name.

    `learned` ones come from a table, where a new category is no mistake and is coded UNSEEN.

    >>> Categories("smoker", ["True", "False"]).code(True)
    0
    """

    def __init__(self, variable: str, labels: Sequence[Any], *, learned: bool = False) -> None:
        self.variable = variable
        self.labels = tuple(labels)
        self.states = tuple(map(str, labels))
        self.learned = learned

    @cached_property
    def _names(self) -> Names:
        return Names(self.states, f"state of {self.variable!r}")

    def code(self, value: object) -> int:
        if type(value) is str and (state := self._names.exact.get(value)) is not None:
            return state
        if is_missing(self.variable, value):
            return MISSING
        state = self._names.find(value)
        if (
            state is None
            and isinstance(value, float)
            and abs(value) < 1e38
            and value == float(single := np.float32(value))
        ):
            state = self._names.find(single)  # pandas widens 0.1 in single precision to 0.10000000149
        if state is not None:
            return state
        if self.learned:
            return UNSEEN
        raise InputError(
            f"{value!r} is not a state of {self.variable!r}. Its states are {listing(self.states)}."
        )

    def code_column(self, column: pd.Series) -> Codes:
        if is_mixed(column):
            positions, values = np.arange(len(column)), column.tolist()
        else:
            positions, values = factorise(column)
        codes = np.full(len(values) + 1, MISSING, np.int32)  # factorize marks empty cells -1, the spare slot
        for position, value in enumerate(values):
            try:
                codes[position] = self.code(value)
            except InputError as error:
                row = column.index[int(np.argmax(positions == position))]
                raise error.within(f"Row {row}") from None
        return codes[positions]


class Hidden(Categories):
    """The states of a variable that a model made up, and that nobody can observe or buy."""


class Ignored:
    """The coder of a column from which nothing can be learned, for the stated `reason`."""

    states = labels = ("any",)

    def __init__(self, variable: str, reason: str) -> None:
        self.variable = variable
        self.reason = reason

    def code(self, value: object) -> int:
        return MISSING if is_missing(self.variable, value) else 0

    def code_column(self, column: pd.Series) -> Codes:
        return np.where(column.isna(), MISSING, 0).astype(np.int32)


def is_identifier(coder: Coder) -> bool:
    return isinstance(coder, Ignored) and coder.reason == "identifier"
