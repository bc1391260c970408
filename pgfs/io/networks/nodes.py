"""The plain form in which every format takes and gives a network, and how a reader assembles it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.errors import FormatError, NetworkError
from pgfs.io import limits

Table = Floats
Nodes = dict[str, tuple[tuple[str, ...], tuple[str, ...], Table]]
"""`{name: (states, parents, table[parents..., own])}`"""

ROW_TOLERANCE = 0.0101
"""How far from 1 a row may sum: enough for 0.33, 0.33, 0.33."""
_UNDECODED = re.compile("[\udc80-\udcff]")


def error_at(line: int, message: str) -> FormatError:
    """The error for something on one line of a file."""
    return FormatError(f"line {line}: {message}")


def unsupported_node(line: int, name: str, kind: str) -> FormatError:
    """The error for a decision, utility, continuous or other such node."""
    return error_at(line, f"{name!r} is a node of the kind {kind!r}. pgfs reads only discrete chance nodes.")


def excerpt(text: str) -> str:
    """The start of some text, for an error message."""
    return repr(text[:200].strip().partition("\n")[0][:60])


def parents_first(parents: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    """A topological order, which is the given order if that is one."""
    position = {variable: index for index, variable in enumerate(parents)}
    if all(position[parent] < position[child] for child in parents for parent in parents[child]):
        return tuple(parents)
    try:
        return tuple(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise NetworkError(f"The arcs form a cycle: {' -> '.join(map(repr, error.args[1]))}.") from None


def read_numbers(text: str, most: int, line: int) -> list[float]:
    """The numbers in text that starts on `line`. It stops one past `most`, enough to tell of a surplus."""
    words = text.replace(",", " ").split(None, most + 1)[: most + 1]
    numbers: list[float] = []
    try:
        numbers.extend(map(float, words))
    except ValueError:
        word = words[len(numbers)]
        found = re.search(rf"(?<![^\s,]){re.escape(word[:60])}(?![\d.])", text)
        line += text.count("\n", 0, found.start() if found else 0)
        raise error_at(line, f"{excerpt(word)} is not a number.") from None
    return numbers


def write_rows(table: Table, separator: str = " ", spell: Callable[[float], str] = repr) -> list[str]:
    """Each row of a table, last parent fastest, in digits that read back as the same floats."""
    return [separator.join(map(spell, row)) for row in table.reshape(-1, table.shape[-1]).tolist()]


@dataclass(frozen=True)
class Family:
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

    def table(self, text: str, line: int) -> Table:
        """The table whose numbers are listed row by row, last parent fastest."""
        size = math.prod(self.shape)
        numbers = read_numbers(text, size, line)
        needs = f"The table of {self.variable!r} needs {size} numbers"
        if len(numbers) > size:
            raise error_at(line, f"{needs} but has more.")
        if len(numbers) < size:
            row = self.row(len(numbers) // len(self.states))
            raise error_at(line, f"{needs} but has {len(numbers)}: they run out at the row for {row}.")
        return np.array(numbers).reshape(self.shape)


def first_parent_fastest(table: Table) -> Table:
    """The table meant by numbers that were listed with the first parent, not the last, changing fastest."""
    *parents, own = range(table.ndim)
    return table.reshape(*table.shape[-2::-1], -1).transpose(*reversed(parents), own)


class _Definition(NamedTuple):
    parents: tuple[str, ...]
    line: int
    build: Callable[[Family], Table]


class Draft:
    """The variables and tables that a reader has met, in any order. `finish` checks that they pair up."""

    def __init__(self) -> None:
        self.states: dict[str, tuple[str, ...]] = {}
        self._lines: dict[str, int] = {}
        self._definitions: dict[str, _Definition] = {}

    def declare(self, variable: str, states: Sequence[str], line: int) -> None:
        """Note a variable."""
        limits.check(len(self.states) + 1, limits.VARIABLES, "variables", line)
        limits.check(len(states), limits.STATES, f"states of {variable!r}", line)
        if variable in self.states:
            raise error_at(line, f"{variable!r} was already declared on line {self._lines[variable]}.")
        if not states:
            raise error_at(line, f"{variable!r} has no states.")
        if _UNDECODED.search("".join([variable, *states])):
            raise error_at(line, f"The name or a state of {variable!r} is not UTF-8. Save the file as UTF-8.")
        _refuse_repeats(states, f"states of {variable!r}", line)
        self.states[variable], self._lines[variable] = tuple(states), line

    def define(
        self, variable: str, parents: Sequence[str], line: int, build: Callable[[Family], Table]
    ) -> None:
        """Note a variable's parents, and how to build its table once its size has been checked."""
        limits.check(len(self._definitions) + 1, limits.VARIABLES, "tables", line)
        limits.check(len(parents), limits.PARENTS, f"parents of {variable!r}", line)
        if variable in self._definitions:
            raise error_at(
                line, f"{variable!r} already has a table on line {self._definitions[variable].line}."
            )
        _refuse_repeats(parents, f"parents of {variable!r}", line)
        self._definitions[variable] = _Definition(tuple(parents), line, build)

    def finish(self, last_line: int) -> Nodes:
        """The nodes, in the order of their declaration."""
        families, cells = {}, 0
        for variable, (parents, line, _) in self._definitions.items():
            if unknown := [name for name in (variable, *parents) if name not in self.states]:
                raise error_at(
                    line, f"The table of {variable!r} names {unknown[0]!r}, which is not declared."
                )
            families[variable] = Family(variable, self.states[variable], {p: self.states[p] for p in parents})
            cells += math.prod(families[variable].shape)
            limits.check(cells, limits.CELLS, f"probabilities in the tables up to that of {variable!r}", line)
        if not self.states:
            raise error_at(last_line, "The file ends without declaring a variable.")
        for variable, line in self._lines.items():
            if variable not in families:
                raise error_at(line, f"{variable!r} has no table when the file ends on line {last_line}.")
        tables = {name: self._definitions[name].build(family) for name, family in families.items()}
        return {
            name: (self.states[name], tuple(families[name].parents), tables[name]) for name in self.states
        }


def repeated(names: Sequence[str]) -> list[str]:
    """The names that occur more than once."""
    if len(set(names)) == len(names):  # the usual case, and much quicker
        return []
    return [name for name, count in Counter(names).items() if count > 1]


def _refuse_repeats(names: Sequence[str], what: str, line: int) -> None:
    if twice := repeated(names):
        raise error_at(line, f"The {what} hold {listing(twice)} more than once.")
