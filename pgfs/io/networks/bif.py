"""The Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and pyAgrum write it.

    variable fever { type discrete [ 2 ] { no, yes }; }
    probability ( fever | flu ) { (no) 0.95, 0.05; default 0.2, 0.8; }

A `table` statement lists a whole table with the variable's *own* state changing slowest.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, product
from urllib.parse import unquote as percent_decode

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.io import limits
from pgfs.io.networks.draft import Draft, read_table, unsupported_node
from pgfs.io.networks.nodes import NO_INFO, Contents, NodeFamily
from pgfs.io.networks.properties import Dialect, percent_encode
from pgfs.io.networks.syntax import (
    C_COMMENT,
    QUOTED,
    Scanner,
    error_at,
    excerpt,
    read_numbers,
    requote,
    unquote,
    write_rows,
)

_KEYWORD = r"(?:network|variable|probability|property|type|discrete|default|table)\Z"
_IDENTIFIER = rf"(?!{_KEYWORD})(?:[A-Za-z_]|[0-9]++(?![eE][-+]?[0-9])[A-Za-z_])[A-Za-z0-9_.-]*"
DIALECT = Dialect(
    variable=_IDENTIFIER,
    state=rf"{_IDENTIFIER}|-?[0-9]+",
    native=lambda info: {"position": info.position},
    has_diagrams=False,
    ignores_case=True,
)
_PROPERTY = rf'property\b((?:[^;"]++|{QUOTED})*+);'
_POSITION = re.compile(r"\(\s*+(-?\d{1,9}(?:\.\d*+)?)\s*+,\s*+(-?\d{1,9}(?:\.\d*+)?)\s*+\)")
_PLAIN_ROWS = r'(?:[ \t]*+\([^;{}"/\n]*+;\n){1,1000}+'
_INTERVAL = r"[(\[][-+\w.]++, ?[-+\w.]++[)\]](?![^\s,])"
_BETWEEN_COMMAS = re.compile(rf'{QUOTED}|{_INTERVAL}|[^\s,"]++(?:[ \t]++[^\s,"]++)*+', re.DOTALL)
_BETWEEN_SPACES = re.compile(rf'{QUOTED}|{_INTERVAL}|[^\s,"]++', re.DOTALL)
_CHILD_AND_PARENTS = re.compile(rf'((?:[^"|]++|{QUOTED})*+)\|?(.*)', re.DOTALL)


def read(data: bytes) -> Contents:
    """The contents of a BIF file."""
    scanner, draft = Scanner(data, "/", C_COMMENT), Draft()
    while not scanner.at_end:
        line, properties = scanner.line, list[str]()
        keyword = scanner.expect(r"(network|variable|probability)\b", "network, variable or probability")[1]
        heading = scanner.until("{", f"the heading of a {keyword} block").strip()
        if keyword == "variable":
            variable = one_name(heading, line)
            draft.declare(variable, _read_variable(scanner, variable, properties), line)
            describe(draft, variable, properties, line)
        elif keyword == "probability":
            variable, *parents = read_family(heading, draft, line)
            entries = list(read_entries(scanner, variable))
            draft.define(variable, parents, line, partial(build_table, entries=entries, block_line=line))
        elif any(_statements(scanner, properties)):
            raise scanner.unexpected("a property or '}'")
        else:
            describe(draft, None, properties, line)
    return draft.finish(scanner.line)


def repair(data: bytes) -> bytes:
    """Quote the states, which bnlearn writes bare even if they hold a semicolon, a quote or a slash."""
    data = requote(data, r"(  type discrete \[ \d++ \] \{ )(.*)( \};)", ", ")
    return requote(data, r"(  \()(.*)(\) [-+\d., e]++;)", ", ")


def write(contents: Contents) -> str:
    """The text of a BIF file."""

    def properties(name: str | None) -> list[str]:
        return [f"  property {text} ;" for text in property_texts(contents, name)]

    nodes = contents.nodes
    lines = ["network unknown {", *properties(None), "}"]
    for variable, (states, _, _) in nodes.items():
        declaration = f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};"
        lines += [f"variable {variable} {{", declaration, *properties(variable), "}"]
    for variable, (_, parents, table) in nodes.items():
        given = f" | {', '.join(parents)}" if parents else ""
        lines.append(f"probability ( {variable}{given} ) {{")
        keys = product(*(nodes[parent][0] for parent in parents))
        for key, row in zip(keys, write_rows(table, ", "), strict=True):
            lines.append(f"  ({', '.join(key)}) {row};" if parents else f"  table {row};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def property_texts(contents: Contents, name: str | None) -> list[str]:
    """The `key = value` properties of a node or the network, here and in XMLBIF."""
    own = contents.properties[name]
    position = contents.info.get(name, NO_INFO).position
    texts = [f'{key} = "{percent_encode(value)}"' for key, value in own.items()]
    return [f"position = {position}", *texts] if position else texts


def describe(draft: Draft, name: str | None, texts: Iterable[str], line: int) -> None:
    """Note what `key = value` properties say, here and in XMLBIF."""
    if pairs := [text.strip().removeprefix('"').partition("=") for text in texts]:
        values = {key.strip(): percent_decode(value.strip().strip('"')) for key, _, value in pairs}
        position = _POSITION.fullmatch(values.get("position", ""))
        draft.describe(name, line, values, position=position and [*map(float, position.groups())])


def _statements(scanner: Scanner, properties: list[str]) -> Iterator[int]:
    """Stop at each statement of a block, and give its line. Its properties are added to the list instead."""
    while True:
        skipped = scanner.take(rf"(\}};?)|;++|{_PROPERTY}")
        if not skipped:
            yield scanner.line
        elif skipped[1]:
            return
        elif skipped[2]:
            properties.append(skipped[2])


def read_entries(scanner: Scanner, variable: str) -> Iterator[tuple[int, str]]:
    """The line and the text of each row, default or table in a probability block."""
    for line in _statements(scanner, []):
        if plain := scanner.take(_PLAIN_ROWS):  # most of a large file, and quicker taken many at a time
            rows = plain[0].split(";\n")[:-1]
            scanner.count(len(rows))
            yield from enumerate(map(str.lstrip, rows), line)
        else:
            yield line, scanner.until(";", f"probabilities of {variable!r}")


def _names(text: str, fit: Callable[[list[str]], bool]) -> list[str]:
    """The names in a list. Writers disagree on whether a space parts two names, so `fit` decides."""
    for pattern in (_BETWEEN_COMMAS, _BETWEEN_SPACES):
        names = [unquote(match[0]) for match in islice(pattern.finditer(text), limits.STATES + 1)]
        if fit(names):
            break
    return names


def one_name(text: str, line: int) -> str:
    """The name in a block's heading."""
    names = _names(text, lambda names: len(names) == 1)
    if len(names) != 1:
        raise error_at(line, f"Expected one variable's name, but found {excerpt(text)}.")
    return names[0]


def _read_variable(scanner: Scanner, variable: str, properties: list[str]) -> list[str]:
    states: list[str] = []
    for line in _statements(scanner, properties):
        if states:
            raise scanner.unexpected(f"a property or '}}' after the states of {variable!r}")
        scanner.expect(r"type\b", f"the type of {variable!r}")
        states = read_states(scanner, variable, line)
    return states


def read_states(scanner: Scanner, variable: str, line: int) -> list[str]:
    """The states in `discrete [ 2 ] { no, yes }`."""
    kind = scanner.expect(r"\w+", f"the type of {variable!r}")[0]
    if kind != "discrete":
        raise unsupported_node(line, variable, kind)
    count = int(scanner.expect(r"\[\s*(\d{1,18})\s*\]", f"the number of states of {variable!r}")[1])
    limits.check(count, limits.STATES, f"states of {variable!r}", line)
    scanner.expect(r"(?:=\s*+)?\{", f"'{{' and the states of {variable!r}")
    states = _counted_names(scanner.until("}", f"the states of {variable!r}"), count)
    if len(states) != count:
        raise error_at(line, f"{variable!r} declares {count} states but lists {listing(states) or 'none'}.")
    return states


def _counted_names(text: str, count: int) -> list[str]:
    return _names(text, lambda names: len(names) == count)


def read_family(heading: str, draft: Draft, line: int) -> list[str]:
    """The variable and then its parents, from `( a | b, c )` or `( a b c )`."""
    match = heading[:1] + heading[-1:] == "()" and _CHILD_AND_PARENTS.fullmatch(heading[1:-1])
    if match:
        child, parents = (
            _names(part, lambda names: draft.states.keys() >= set(names)) for part in match.groups()
        )
        if len(child) == 1 or (child and not parents):
            return child + parents
    raise error_at(line, f"Expected '( variable | parents )', but found {excerpt(heading)}.")


def build_table(family: NodeFamily, entries: list[tuple[int, str]], block_line: int) -> Floats:
    """The table that the entries of a probability block give."""
    n_rows, n_states = math.prod(family.shape[:-1]), len(family.states)
    positions = [{state: index for index, state in enumerate(states)} for states in family.parents.values()]
    rows: dict[int | None, list[float]] = {}  # None holds the default
    for line, entry in entries:
        number: int | None
        key, _, text = entry.rpartition(")")
        if key.startswith("(") and '"' not in text:
            number = _row_number(family, positions, key[1:], line)
        elif entry.startswith("default"):
            number, text = None, entry.removeprefix("default")
        elif entry.startswith("table") and len(entries) == 1:
            listed = read_table(family, entry.removeprefix("table"), line)
            return listed.reshape(n_states, n_rows).T.reshape(family.shape)
        else:
            raise error_at(line, f"Expected rows, a default or a table alone, but found {excerpt(entry)}.")
        row = read_numbers(text, n_states, line)
        if number in rows or len(row) != n_states:
            what = f"default of {family.variable!r}" if number is None else f"row for {family.row(number)}"
            fault = "is given twice" if number in rows else f"must have {n_states} numbers"
            raise error_at(line, f"The {what} {fault}.")
        rows[number] = row

    default = rows.pop(None, None)
    if default is None and len(rows) < n_rows:
        absent = next(number for number in range(n_rows) if number not in rows)
        raise error_at(block_line, f"The row for {family.row(absent)} is absent.")
    table = np.full((n_rows, n_states), default or 0.0)
    if rows:
        table[np.array(list(rows))] = list(rows.values())
    return table.reshape(family.shape)


def _row_number(family: NodeFamily, positions: list[dict[str, int]], key: str, line: int) -> int:
    # Nearly every key is plain, and splitting it is several times quicker than the patterns.
    states = key.split(", ")
    if '"' in key or len(states) != len(positions) or not all(map(dict.__contains__, positions, states)):
        states = _counted_names(key, len(positions))
    if len(states) != len(positions):
        parents = listing(family.parents) or "none"
        raise error_at(
            line, f"{excerpt(key)} must name a state for each parent of {family.variable!r}: {parents}."
        )
    number = 0
    for parent, known, state in zip(family.parents, positions, states, strict=True):
        if state not in known:
            raise error_at(line, f"{state!r} is not a state of {parent!r}. Its states are {listing(known)}.")
        number = number * len(known) + known[state]
    return number
