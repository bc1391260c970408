"""How a reader assembles a network from the declarations and tables that it meets."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.errors import FormatError, InputError
from pgfs.io import limits
from pgfs.io.networks.nodes import Contents, NodeFamily, Utility, VariableInfo, repeated
from pgfs.io.networks.syntax import error_at, read_numbers


def unsupported_node(line: int, name: str, kind: str) -> FormatError:
    """The error for a continuous, temporal or other such node."""
    return error_at(
        line,
        f"{name!r} is a node of the kind {kind!r}. pgfs reads discrete chance nodes, utilities and one "
        "decision, without time slices.",
    )


def read_table(family: NodeFamily, text: str, line: int) -> Floats:
    """The table whose numbers are listed row by row, last parent fastest."""
    size = math.prod(family.shape)
    numbers = read_numbers(text, size, line)
    needs = f"The table of {family.variable!r} needs {size} numbers"
    if len(numbers) > size:
        raise error_at(line, f"{needs} but has more.")
    if len(numbers) < size:
        row = family.row(len(numbers) // len(family.states))
        raise error_at(line, f"{needs} but has {len(numbers)}: they run out at the row for {row}.")
    return np.array(numbers).reshape(family.shape)


def read_nested_table(family: NodeFamily, text: str, line: int) -> Floats:
    """As `read_table`, for numbers that parentheses group."""
    if text.count("(") != text.count(")"):
        raise error_at(line, f"The parentheses in the data of {family.variable!r} do not pair up.")
    return read_table(family, text.replace("(", " ").replace(")", " "), line)


def name_states(labels: Sequence[str], numbers: Sequence[str], are_edges: bool) -> list[str]:
    """Names for states. One that the file leaves blank is called by its value, interval or position."""
    values = [f"{low} - {high}" for low, high in pairwise(numbers)] if are_edges else list(numbers)
    if not labels:
        return values
    if len(values) != len(labels) or repeated(values):
        if labels.count("") < 2:  # one blank can be a name
            return list(labels)
        values = [str(position) for position in range(len(labels))]
    return [label or value for label, value in zip(labels, values, strict=True)]


class _Definition(NamedTuple):
    parents: tuple[str, ...]
    line: int
    build: Callable[[NodeFamily], Any]
    is_noisy: bool


class Draft:
    """The nodes and tables that a reader has met, in any order. `finish` checks that they pair up."""

    def __init__(self) -> None:
        self.states: dict[str, tuple[str, ...]] = {}
        self.n_states = 0
        self.decision: str | None = None
        self.contents = Contents({})
        self._utilities: set[str] = set()
        self._lines: dict[str, int] = {}
        self._definitions: dict[str, _Definition] = {}

    def declare(self, name: str, states: Sequence[str], line: int, kind: str = "chance") -> None:
        """Note a "chance", "decision" or "utility" node. A utility's table has one column."""
        limits.check(len(self.states) + 1, limits.VARIABLES, "variables", line)
        limits.check(len(states), limits.STATES, f"states of {name!r}", line)
        if name in self.states:
            raise error_at(line, f"{name!r} was already declared on line {self._lines[name]}.")
        if kind == "utility":
            self._utilities.add(name)
            states = ["utility"]
        elif kind == "decision":
            if self.decision is not None:
                raise error_at(
                    line,
                    f"{self.decision!r} and {name!r} are both decisions. pgfs solves diagrams with one "
                    "decision, and itself chooses the tests that come before it: model a decision to test "
                    "as the test's price.",
                )
            self.decision = name
        if not states:
            raise error_at(line, f"{name!r} has no states.")
        _refuse_repeats(states, f"states of {name!r}", line)
        self.states[name], self._lines[name] = tuple(states), line
        self.n_states += len(states)

    def describe(self, name: str | None, line: int, properties: Mapping[str, str], **info: Any) -> None:
        """Note a node's properties and the fields of its `VariableInfo`, or with None the network's."""
        if properties and (
            own := {key: value for key, value in properties.items() if key.startswith("pgfs_")}
        ):
            self.contents.properties[name] = own
        if info := {key: value for key, value in info.items() if value not in (None, "", [])}:
            try:
                self.contents.info[name] = VariableInfo(**info)
            except InputError as error:
                raise error_at(line, f"In {name!r}, {error}") from None

    def define(
        self,
        name: str,
        parents: Sequence[str],
        line: int,
        build: Callable[[NodeFamily], Any],
        *,
        is_noisy: bool = False,
    ) -> None:
        """Note a node's parents, and how to build its table once its size has been checked."""
        limits.check(len(self._definitions) + 1, limits.VARIABLES, "tables", line)
        most = limits.VARIABLES if is_noisy or name == self.decision else limits.PARENTS
        limits.check(len(parents), most, f"parents of {name!r}", line)
        if name in self._definitions:
            raise error_at(line, f"{name!r} already has a table on line {self._definitions[name].line}.")
        _refuse_repeats(parents, f"parents of {name!r}", line)
        self._definitions[name] = _Definition(tuple(parents), line, build, is_noisy)

    def finish(self, last_line: int) -> Contents:
        """The file's contents, with the nodes in the order of their declaration."""
        families = self._families()
        if not self.states:
            raise error_at(last_line, "The file ends without declaring a variable.")
        for name, line in self._lines.items():
            if name not in families and name != self.decision:
                raise error_at(line, f"{name!r} has no table when the file ends on line {last_line}.")
        for name, states in self.states.items():
            parents = self._definitions[name].parents if name in families else ()
            table: Any = None if name == self.decision else self._definitions[name].build(families[name])
            if name in self._utilities:
                self.contents.utilities[name] = Utility(parents, table[..., 0])
            else:
                self.contents.nodes[name] = states, parents, table
        return self.contents

    def _families(self) -> dict[str, NodeFamily]:
        families, cells = {}, 0
        for name, (parents, line, _, is_noisy) in self._definitions.items():
            if unknown := [other for other in (name, *parents) if other not in self.states]:
                raise error_at(line, f"The table of {name!r} names {unknown[0]!r}, which is not declared.")
            if self._utilities and (utilities := self._utilities.intersection(parents)):
                raise error_at(line, f"{name!r} cannot have the utility {min(utilities)!r} as a parent.")
            family = families[name] = NodeFamily(
                name, self.states[name], {p: self.states[p] for p in parents}
            )
            if is_noisy:
                cells += (sum(family.shape[:-1]) + 1) * len(family.states)
            elif name != self.decision:
                cells += math.prod(family.shape)
            limits.check(cells, limits.CELLS, f"probabilities in the tables up to that of {name!r}", line)
        return families


def _refuse_repeats(names: Sequence[str], what: str, line: int) -> None:
    if twice := repeated(names):
        raise error_at(line, f"The {what} hold {listing(twice)} more than once.")
