"""The format of the UAI inference competitions: counts, scopes and then tables, all as bare numbers.

It has no names, so variables and states are called "0", "1" and so on. Real names go in a comment after
the last table, where a solver has stopped reading, and properties go in a second one.
"""

import json
import math
import re
from functools import partial

import numpy as np

from pgfs.io import limits
from pgfs.io.networks.draft import Draft, read_table
from pgfs.io.networks.nodes import Contents
from pgfs.io.networks.properties import Dialect
from pgfs.io.networks.syntax import Scanner, error_at, write_rows

DIALECT = Dialect(
    variable="(?s).*",
    state="(?s).*",
    native=lambda info: {},
    has_diagrams=False,
    needs_two_states=False,
    omits=("title", "state_titles", "comment", "unit", "position"),
)
_COMMENT = r"#(?!\{)[^\n]*+"
_C_COMMENT = re.compile(rb"\nc(?=\s)")
"""The start of a comment, in the competition of 2016."""
_PYAGRUM_LAYOUT = re.compile(
    rb"BAYES\r?\n\d+\r?\n(?:\d+ )++\r?\n\d+\r?\n(?:\d+(?: \d+)++   # .*\n)++\r?\n\r?\n"
)


def read(data: bytes) -> Contents:
    """The contents of a UAI file of the type BAYES. The last variable of a scope is the table's own."""
    scanner = Scanner(_C_COMMENT.sub(b"\n# ", b"\n" + data)[1:], "#", _COMMENT)
    first_line = scanner.line
    if scanner.expect(r"(?i:BAYES|MARKOV)\b", "BAYES")[0].upper() == "MARKOV":
        raise error_at(first_line, "This is a Markov network. pgfs reads only the type BAYES.")
    counts_line = scanner.line
    sizes = [
        _count(scanner, "states", limits.STATES)
        for _ in range(_count(scanner, "variables", limits.VARIABLES))
    ]
    limits.check(sum(sizes), limits.ALL_STATES, "states in all", counts_line)
    scopes = [_scope(scanner, len(sizes)) for _ in range(_count(scanner, "tables", limits.VARIABLES))]
    tables = [_numbers(scanner, scope, sizes) for scope in scopes]
    if len(scopes) != len(sizes):
        raise error_at(scanner.line, f"The file ends with {len(scopes)} tables for {len(sizes)} variables.")
    names = _names(scanner, sizes)
    properties = _properties(scanner)
    if not scanner.at_end:
        raise scanner.unexpected("the end of the file")

    draft, variables = Draft(), list(names)
    for variable, states in names.items():
        draft.declare(variable, states, counts_line)
        draft.describe(variable, counts_line, properties.get(variable, {}))
    draft.contents.by_pyagrum = bool(_PYAGRUM_LAYOUT.match(data))
    for scope, (text, line) in zip(scopes, tables, strict=True):
        *parents, variable = (variables[index] for index in scope)
        draft.define(variable, parents, line, partial(read_table, text=text, line=line))
    return draft.finish(scanner.line)


def write(contents: Contents) -> str:
    """The text of a UAI file."""
    nodes = contents.nodes
    properties = {name: own for name, own in contents.properties.items() if own}
    position = {variable: index for index, variable in enumerate(nodes)}
    names = {variable: list(states) for variable, (states, _, _) in nodes.items()}
    sizes = [len(states) for states in names.values()]
    lines = ["BAYES", str(len(nodes)), " ".join(map(str, sizes)), str(len(nodes))]
    for variable, (_, parents, _) in nodes.items():
        lines.append(
            " ".join(map(str, [len(parents) + 1, *(position[name] for name in (*parents, variable))]))
        )
    for _, _, table in nodes.values():
        lines += ["", str(table.size), *write_rows(table, spell=_without_exponent)]
    if properties or list(names.items()) != list(_numbered(sizes).items()):
        lines += ["", *("#" + json.dumps(part, ensure_ascii=False) for part in (names, properties) if part)]
    return "\n".join(lines) + "\n"


def _without_exponent(number: float) -> str:
    return np.format_float_positional(number, trim="0")  # pgmpy reads no exponents


def _whole_number(scanner: Scanner, what: str) -> int:
    return int(scanner.expect(r"[0-9]{1,18}(?![^\s#])", what)[0])


def _count(scanner: Scanner, what: str, limit: int) -> int:
    line = scanner.line
    count = _whole_number(scanner, f"the number of {what}")
    limits.check(count, limit, what, line)
    return count


def _scope(scanner: Scanner, n_variables: int) -> list[int]:
    line = scanner.line
    size = _count(scanner, "variables in one scope", limits.PARENTS + 1)
    scope = [_whole_number(scanner, "a variable's number") for _ in range(size)]
    if not scope or max(scope) >= n_variables:
        raise error_at(line, f"A scope must list variables from 0 to {n_variables - 1}, not {scope}.")
    return scope


def _numbers(scanner: Scanner, scope: list[int], sizes: list[int]) -> tuple[str, int]:
    """The text of the next table, and its line."""
    size, line = math.prod(sizes[index] for index in scope), scanner.line
    limits.check(size, limits.CELLS, f"probabilities in the table of '{scope[-1]}'", line)
    declared = _whole_number(scanner, f"the size of the table of '{scope[-1]}'")
    if declared != size or not size:
        raise error_at(
            line, f"The table of '{scope[-1]}' declares {declared} numbers, but its scope has {size}."
        )
    line = scanner.line
    return scanner.words(size), line


def _numbered(sizes: list[int]) -> dict[str, list[str]]:
    return {str(variable): list(map(str, range(size))) for variable, size in enumerate(sizes)}


def _names(scanner: Scanner, sizes: list[int]) -> dict[str, list[str]]:
    """Each variable's name and states."""
    line = scanner.line
    comment = scanner.take(r"#([^\n]*+)")
    if not comment:
        return _numbered(sizes)
    try:
        names = json.loads(comment[1])
        lists = all(isinstance(states, list) and set(map(type, states)) == {str} for states in names.values())
        if lists and list(map(len, names.values())) == sizes:
            return names
    except (ValueError, RecursionError):
        pass
    raise error_at(line, "The comment that names the variables and states is damaged or does not fit them.")


def _properties(scanner: Scanner) -> dict[str, dict[str, str]]:
    line = scanner.line
    comment = scanner.take(r"#([^\n]*+)")
    try:
        properties = json.loads(comment[1]) if comment else {}
        if all(isinstance(value, str) for own in properties.values() for value in own.values()):
            return properties
    except (ValueError, RecursionError, AttributeError):
        pass
    raise error_at(line, "The comment that holds the variables' properties is damaged.")
