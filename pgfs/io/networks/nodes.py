"""The plain form in which every format takes and gives a network."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.options import one_of
from pgfs.errors import NetworkError

Nodes = dict[str, tuple[tuple[str, ...], tuple[str, ...], Any]]
"""`{name: (states, parents, table)}`. A table is an array, a `NoisyMax`, or None for a decision."""
ROW_TOLERANCE = 0.0101
"""How far from 1 a row may sum: enough for 0.33, 0.33, 0.33."""
_NEGATIVE_TOLERANCE = 1e-6
"""How far below 0 rounding in single precision may leave a probability."""
_ROUNDING = 1e-12


@dataclass(frozen=True)
class VariableInfo:
    """What a network knows of a variable besides its table.

    Attributes
    ----------
    role : {"target", "observation", "hidden", "decision"} or None
        Whether it is to be diagnosed, can be observed, can never be observed, or is chosen.
    price : float or None
        What observing it costs.
    faults : tuple of str
        The states of a target that are faults, as opposed to healthy.
    edges : tuple of float
        The bounds of the states' intervals, one more than the states, rising or falling. An interval holds
        its lower bound, and the highest holds its upper bound too.
    values : tuple of float
        The number that each state stands for.
    unit : str
        The unit of those numbers.
    title : str
        A name to show to people.
    state_titles : tuple of str
        The same for each state.
    comment : str
        The author's remarks.
    position : (int, int) or None
        Its centre in a drawing, in pixels from the left and from the top.
    size : (int, int) or None
        Its width and height there.

    Raises
    ------
    NetworkError
        If a field has the wrong type, or an impossible value.

    Examples
    --------
    >>> VariableInfo(role="observation", price=40, edges=[0, 38, 45])
    VariableInfo(role='observation', price=40.0, edges=(0.0, 38.0, 45.0))
    """

    role: Literal["target", "observation", "hidden", "decision"] | None = None
    price: float | None = None
    faults: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()
    values: tuple[float, ...] = ()
    unit: str = ""
    title: str = ""
    state_titles: tuple[str, ...] = ()
    comment: str = ""
    position: tuple[int, int] | None = None
    size: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        for name, value in stated(self).items():
            object.__setattr__(self, name, _checked(name, value))
        if self.edges and self.values:
            raise NetworkError("A variable has either edges or values, not both.")

    def __repr__(self) -> str:
        return f"VariableInfo({', '.join(f'{name}={value!r}' for name, value in stated(self).items())})"


def stated(info: VariableInfo) -> dict[str, Any]:
    """The fields that are not at their defaults."""
    defaults = vars(VariableInfo)  # None, "" and (), of which Python has only one each
    return {name: value for name, value in vars(info).items() if value is not defaults[name]}


def _checked(name: str, value: Any) -> Any:
    """A field of `VariableInfo`, in its exact type."""
    if name == "role":
        return one_of(value, ["target", "observation", "hidden", "decision", None], "role")
    if name in ("unit", "title", "comment"):
        if isinstance(value, str):
            return str(value)
        wanted = "text"
    elif name in ("faults", "state_titles"):
        return tuple(map(str, _items(value)))
    else:
        numbers = [*map(_number, _items(value))]
        finite = all(map(math.isfinite, numbers))
        if name == "price":
            if len(numbers) == 1 and finite and numbers[0] >= 0:
                return numbers[0]
            wanted = "a finite number, zero or more"
        elif name == "values":
            if finite:
                return tuple(numbers)
            wanted = "finite numbers"
        elif name == "edges":
            if not any(map(math.isnan, numbers)) and sorted(numbers) in (numbers, numbers[::-1]):
                return tuple(numbers)
            wanted = "numbers that rise or fall"
        elif len(numbers) == 2 and finite:
            return tuple(map(round, numbers))
        else:
            wanted = "two finite numbers"
    raise NetworkError(f"{name} must be {wanted}, not {value!r:.200}.")


def _items(value: Any) -> list[Any]:
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]


def _number(value: Any) -> float:
    """NaN for anything but a number."""
    try:
        return float(value) if isinstance(value, (float, int, Real)) else math.nan
    except OverflowError:
        return math.nan


NO_INFO = VariableInfo()


class Utility(NamedTuple):
    """What each combination of some variables' states is worth. A network's utilities add up.

    Attributes
    ----------
    parents : tuple of str
        The variables, which may include the decision.
    table : ndarray
        The amounts, with an axis for each parent. Higher is better.
    """

    parents: tuple[str, ...]
    table: Floats


@dataclass
class Contents:
    """All that a network file holds. In `info` and `properties`, the key None is the network itself."""

    nodes: Nodes
    utilities: dict[str, Utility] = field(default_factory=dict)
    info: dict[str | None, VariableInfo] = field(default_factory=dict)
    properties: dict[str | None, dict[str, str]] = field(default_factory=dict)
    """Free-form attributes, in which pgfs keeps what a format has no field for."""
    warnings: list[str] = field(default_factory=list)
    by_pyagrum: bool = False

    @property
    def decision(self) -> str | None:
        return next((name for name, (_, _, table) in self.nodes.items() if table is None), None)


@dataclass(frozen=True)
class NodeFamily:
    """A variable and its parents, each with its states: all that says where a number belongs."""

    variable: str
    states: tuple[str, ...]
    parents: Mapping[str, tuple[str, ...]]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*map(len, self.parents.values()), len(self.states))

    def row(self, number: int) -> str:
        """The row at this place in the table, for an error message: `'fever' given flu='yes'`."""
        index = zip(self.parents.items(), np.unravel_index(number, self.shape[:-1]), strict=True)
        given = ", ".join(f"{parent}={states[state]!r}" for (parent, states), state in index)
        return f"{self.variable!r} given {given}" if given else repr(self.variable)


def normalise(rows: Floats) -> int | None:
    """Make the rows sum to 1, or else return the first that is no distribution."""
    if not rows.min() >= 0:
        rows[(rows < 0) & (rows >= -_NEGATIVE_TOLERANCE)] = 0
    with np.errstate(all="ignore"):
        sums = rows.sum(axis=1)
    errors = np.abs(sums - 1)
    worst = errors.max()
    if not (worst <= ROW_TOLERANCE and rows.min() >= 0):  # written so that NaN fails
        return int(np.argmin((errors <= ROW_TOLERANCE) & (rows >= 0).all(axis=1)))
    if worst > _ROUNDING:  # the other rows keep every bit, so that saving and loading changes nothing
        rows /= np.where(errors > _ROUNDING, sums, 1.0)[:, None]
    rows += 0.0  # turns -0.0, which would change the fingerprint, into 0.0
    return None


def parents_first(parents: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    """A topological order, which is the given order if that is one."""
    position = {variable: index for index, variable in enumerate(parents)}
    if all(position[parent] < position[child] for child in parents for parent in parents[child]):
        return tuple(parents)
    try:
        return tuple(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise NetworkError(f"The arcs form a cycle: {' -> '.join(map(repr, error.args[1]))}.") from None


def repeated(names: Sequence[str]) -> list[str]:
    """The names that occur more than once."""
    if len(set(names)) == len(names):  # the usual case, and much quicker
        return []
    return [name for name, count in Counter(names).items() if count > 1]
