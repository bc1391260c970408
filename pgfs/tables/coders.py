"""Coders turn one variable's raw values into the positions of its states."""

import enum
import inspect
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pgfs._utils.arrays import Codes, Floats
from pgfs._utils.names import Names, listing
from pgfs.errors import InputError

MISSING = -1
"""The code of None, NaN and their kin."""
UNSEEN = -2
"""The code of a value that a learned model never met, and that carries no evidence."""
UNREAD = -3
"""The code of a value that nobody has looked at."""
EMPTY = -np.inf
"""In place of a number: it was looked up, nothing was found, and that is evidence."""
_LOWEST = float(np.finfo(float).min)
_FEW_CUTS = 64
_MANY_ROWS = 1000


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


class KeepsEmpty:
    """A coder for a column in which an empty cell is the result of a lookup, and is paid for.

    If training had such cells they are a state, and otherwise they are UNSEEN. Only UNAVAILABLE is MISSING.
    """

    variable: str
    is_evidence: bool
    empty_code: int

    def code(self, value: object) -> int:
        code = super().code(value)  # type: ignore[misc]
        return self.empty_code if code == MISSING and value is not UNAVAILABLE else code

    def code_column(self, column: pd.Series) -> Codes:
        codes = super().code_column(column)  # type: ignore[misc]
        return np.where((codes == MISSING) & ~_is_unavailable(column), np.int32(self.empty_code), codes)


def _is_unavailable(column: pd.Series) -> Any:
    return (
        np.array([cell is UNAVAILABLE for cell in column.tolist()], bool) if is_mixed(column) else np.False_
    )


class CategoriesWithEmpty(KeepsEmpty, Categories):
    """An empty cell's label, if it has one, is None, and comes last."""

    def __init__(self, variable: str, labels: Sequence[Any]) -> None:
        super().__init__(variable, labels, learned=True)
        self.is_evidence, self.empty_code = self.labels[-1] is None, UNSEEN
        if self.is_evidence:
            name = "(empty)"
            while Names(self.states[:-1]).matches(name):
                name = f"({name})"
            self.states, self.empty_code = (*self.states[:-1], name), len(labels) - 1

    @classmethod
    def like(cls, coder: Categories, is_evidence: bool) -> "CategoriesWithEmpty":
        return cls(coder.variable, [*coder.labels, *[None] * is_evidence])


class BinsWithEmpty(KeepsEmpty, Bins):
    """An empty cell's state, if it has one, is the first: that of the number EMPTY, below every float."""

    def __init__(self, variable: str, cuts: ArrayLike) -> None:
        super().__init__(variable, cuts)
        self.is_evidence = self.cuts[:1] == [_LOWEST]
        self.empty_code = 0 if self.is_evidence else UNSEEN
        self._plain = Bins(variable, self.cuts[self.is_evidence :])

    @classmethod
    def like(cls, bins: Bins, is_evidence: bool) -> "BinsWithEmpty":
        return cls(bins.variable, [_LOWEST] * is_evidence + bins.cuts)

    @cached_property
    def states(self) -> tuple[str, ...]:
        return ("(empty)",) * self.is_evidence + self._plain.states

    def number(self, value: Any) -> float:
        number = super().number(value)
        return EMPTY if number != number and self.is_evidence and value is not UNAVAILABLE else number

    def numbers(self, column: pd.Series) -> Floats:
        numbers = super().numbers(column)
        return np.where(np.isnan(numbers) & self.is_evidence & ~_is_unavailable(column), EMPTY, numbers)

    @cached_property
    def _inner_values(self) -> list[float]:
        return [EMPTY] * self.is_evidence + self._plain._inner_values


class Combinations(Hidden):
    """A state for each combination of the `members`' states that occurs, however many more could.

    >>> from pgfs.tables.coders import Categories
    >>> members = {name: Categories(name, ["no", "yes"]) for name in ("flu", "cold")}
    >>> coder, classes = Combinations.of("both", members, np.array([[1, 0], [0, 0], [1, 0]]))
    >>> coder.table.tolist(), classes.tolist()
    ([[0, 0], [1, 0]], [1, 0, 1])
    """

    def __init__(self, variable: str, members: dict[str, Coder], table: NDArray[np.integer]) -> None:
        super().__init__(variable, range(len(table)))
        self.members = members
        self.table = table
        """By combination and member, the member's state."""

    @classmethod
    def of(
        cls, variable: str, members: dict[str, Coder], codes: NDArray[np.int32]
    ) -> tuple["Combinations", NDArray[np.int32]]:
        """The coder for some rows of labels, and each row's class."""
        table, classes = np.unique(codes, axis=0, return_inverse=True)
        return cls(variable, members, table), classes.ravel().astype(np.int32)


def indicators(
    states: Sequence[NDArray[np.integer]] | NDArray[np.integer], sizes: Sequence[int]
) -> np.ndarray:
    """Each variable's column of states as flags, side by side."""
    return np.hstack([np.eye(size)[own] for size, own in zip(sizes, states, strict=True)])


def as_value(coder: Coder, cell: Any) -> float:
    """A number as it is, a category as its code, and NaN for a cell that carries no evidence."""
    if isinstance(coder, Bins):
        return coder.number(cell)
    return code if (code := coder.code(cell)) >= 0 else np.nan


def as_values(coder: Coder, column: pd.Series) -> Floats:
    """`as_value` of every cell."""
    if isinstance(coder, Bins):
        return coder.numbers(column)
    return np.where((codes := coder.code_column(column)) >= 0, codes, np.nan)
