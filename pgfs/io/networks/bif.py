"""The Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and pyAgrum write it.

    variable fever { type discrete [ 2 ] { no, yes }; }
    probability ( fever | flu ) { (no) 0.95, 0.05; default 0.2, 0.8; }

A `table` statement lists a whole table with the variable's *own* state changing slowest.
"""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, product

import numpy as np

from pgfs._utils.names import listing
from pgfs.io import limits
from pgfs.io.networks.nodes import (
    Draft,
    Family,
    Nodes,
    Table,
    error_at,
    excerpt,
    read_numbers,
    unsupported_node,
    write_rows,
)
from pgfs.io.networks.scanner import QUOTED, Scanner, quote, unquote

_COMMENT = r"//[^\n]*+|/\*.*?\*/"
_PROPERTY = rf'property\b(?:[^;"]++|{QUOTED})*+;'
_PLAIN_ROWS = r'(?:[ \t]*+\([^;{}"/\n]*+;\n){1,1000}+'
_INTERVAL = r"[(\[][-+\w.]++, ?[-+\w.]++[)\]](?![^\s,])"
_BETWEEN_COMMAS = re.compile(rf'{QUOTED}|{_INTERVAL}|[^\s,"]++(?:[ \t]++[^\s,"]++)*+', re.DOTALL)
_BETWEEN_SPACES = re.compile(rf'{QUOTED}|{_INTERVAL}|[^\s,"]++', re.DOTALL)
_CHILD_AND_PARENTS = re.compile(rf'((?:[^"|]++|{QUOTED})*+)\|?(.*)', re.DOTALL)
_PLAIN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")


def read(data: bytes) -> Nodes:
    """The nodes of a BIF file."""
    scanner, draft = Scanner(data, "/", _COMMENT), Draft()
    while not scanner.at_end:
        line = scanner.line
        keyword = scanner.expect(r"(network|variable|probability)\b", "network, variable or probability")[1]
        heading = scanner.until("{", f"the heading of a {keyword} block").strip()
        if keyword == "variable":
            variable = _one_name(heading, line)
            draft.declare(variable, _read_states(scanner, variable), line)
        elif keyword == "probability":
            variable, *parents = _family(heading, draft, line)
            entries = list(_entries(scanner, variable))
            draft.define(variable, parents, line, partial(_table, entries=entries, block_line=line))
        elif any(_statements(scanner)):
            raise scanner.unexpected("a property or '}'")
    return draft.finish(scanner.line)


def write(nodes: Nodes) -> str:
    """The text of a BIF file."""
    lines = ["network unknown {", "}"]
    for variable, (states, _, _) in nodes.items():
        listed = ", ".join(map(_spell, states))
        lines += [
            f"variable {_spell(variable)} {{",
            f"  type discrete [ {len(states)} ] {{ {listed} }};",
            "}",
        ]
    for variable, (_, parents, table) in nodes.items():
        given = f" | {', '.join(map(_spell, parents))}" if parents else ""
        lines.append(f"probability ( {_spell(variable)}{given} ) {{")
        keys = product(*(map(_spell, nodes[parent][0]) for parent in parents))
        for key, row in zip(keys, write_rows(table, ", "), strict=True):
            lines.append(f"  ({', '.join(key)}) {row};" if parents else f"  table {row};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _spell(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else quote(name)


def _statements(scanner: Scanner) -> Iterator[int]:
    """Stop at each statement of a block but its properties, and give its line."""
    while True:
        skipped = scanner.take(rf"(\}};?)|;++|{_PROPERTY}")
        if not skipped:
            yield scanner.line
        elif skipped[1]:
            return


def _entries(scanner: Scanner, variable: str) -> Iterator[tuple[int, str]]:
    """The line and the text of each row, default or table in a probability block."""
    for line in _statements(scanner):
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


def _one_name(text: str, line: int) -> str:
    names = _names(text, lambda names: len(names) == 1)
    if len(names) != 1:
        raise error_at(line, f"Expected one variable's name, but found {excerpt(text)}.")
    return names[0]


def _read_states(scanner: Scanner, variable: str) -> list[str]:
    states: list[str] = []
    for line in _statements(scanner):
        if states:
            raise scanner.unexpected(f"a property or '}}' after the states of {variable!r}")
        scanner.expect(r"type\b", f"the type of {variable!r}")
        kind = scanner.expect(r"\w+", f"the type of {variable!r}")[0]
        if kind != "discrete":
            raise unsupported_node(line, variable, kind)
        count = int(scanner.expect(r"\[\s*(\d{1,18})\s*\]", f"the number of states of {variable!r}")[1])
        limits.check(count, limits.STATES, f"states of {variable!r}", line)
        scanner.expect(r"\{", f"'{{' and the states of {variable!r}")
        states = _counted_names(scanner.until("}", f"the states of {variable!r}"), count)
        if len(states) != count:
            raise error_at(
                line, f"{variable!r} declares {count} states but lists {listing(states) or 'none'}."
            )
    return states


def _counted_names(text: str, count: int) -> list[str]:
    return _names(text, lambda names: len(names) == count)


def _family(heading: str, draft: Draft, line: int) -> list[str]:
    """The variable and then its parents, from `( a | b, c )` or `( a b c )`."""
    match = heading[:1] + heading[-1:] == "()" and _CHILD_AND_PARENTS.fullmatch(heading[1:-1])
    if match:
        child, parents = (
            _names(part, lambda names: draft.states.keys() >= set(names)) for part in match.groups()
        )
        if len(child) == 1 or (child and not parents):
            return child + parents
    raise error_at(line, f"Expected '( variable | parents )', but found {excerpt(heading)}.")


def _table(family: Family, entries: list[tuple[int, str]], block_line: int) -> Table:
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
            listed = family.table(entry.removeprefix("table"), line)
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


def _row_number(family: Family, positions: list[dict[str, int]], key: str, line: int) -> int:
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
