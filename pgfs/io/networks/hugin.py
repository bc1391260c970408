"""Hugin's NET language, which SamIam, GeNIe, Netica, bnlearn, pgmpy and pyAgrum also write.

    node fever { states = ("no" "yes"); }
    potential (fever | flu) { data = ((0.95 0.05) (0.2 0.8)); }

A node's name must be an identifier, so any other name is kept in an attribute of ours.
"""

import re
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

from pgfs.io import limits
from pgfs.io.networks.identifiers import identifiers
from pgfs.io.networks.nodes import (
    Draft,
    Family,
    Nodes,
    Table,
    error_at,
    excerpt,
    unsupported_node,
    write_rows,
)
from pgfs.io.networks.scanner import QUOTED, Scanner, quote, unquote

_NAME_ATTRIBUTE = "pgfs_name"
_NODE_KIND = r"(?:(?:discrete|continuous|temporal)\s+)*+(?:node|decision|utility|function|instance)\b"
_WORD = re.compile(rf'{QUOTED}|[^\s(),"]++', re.DOTALL)
_FAMILY = re.compile(r"\(\s*+([^\s|()]++)\s*+(?:\|([^|()]*+))?\)")


class _Value(NamedTuple):
    text: str
    line: int

    @property
    def words(self) -> list[str]:
        return [unquote(word[0]) for word in islice(_WORD.finditer(self.text), limits.STATES + 2)]


def read(data: bytes) -> Nodes:
    """The nodes of a NET file, or of a class that holds no instances of others."""
    scanner, draft = Scanner(data, "%", r"%[^\n]*+"), Draft()
    names: dict[str, str] = {}
    potentials = []
    in_class = scanner.take(r"class\b")
    if in_class:
        scanner.until("{", "the name of the class")
    while not (scanner.take(r"\}") if in_class else scanner.at_end):
        line = scanner.line
        if in_class and _attribute(scanner):
            continue
        if scanner.take(r"net\b"):
            _attributes(scanner, "the net")
        elif scanner.take(r"potential\b"):
            heading = scanner.expect(r"\([^(){}]*+\)", "'(node | parents)'")[0]
            potentials.append((heading, _attributes(scanner, f"potential {excerpt(heading)}"), line))
        else:
            kind = " ".join(scanner.expect(_NODE_KIND, "net, node or potential")[0].split())
            node = scanner.expect(r"[^\s{}%;:]++", "the name of a node")[0]
            if kind not in ("node", "discrete node"):
                raise unsupported_node(line, node, kind.removesuffix(" node"))
            attributes = _attributes(scanner, repr(node))
            if node in names:
                raise error_at(line, f"{node!r} is declared twice.")
            names[node] = (
                "".join(attributes[_NAME_ATTRIBUTE].words) if _NAME_ATTRIBUTE in attributes else node
            )
            draft.declare(names[node], _states(attributes), line)
    if not scanner.at_end:
        raise scanner.unexpected("the end of the file after its one class")

    for heading, attributes, line in potentials:
        family = _FAMILY.fullmatch(heading)
        if not family:
            raise error_at(line, f"Expected '(node | parents)', but found {excerpt(heading)}.")
        nodes = [family[1], *(family[2] or "").replace(",", " ").split(None, limits.PARENTS)]
        variable, *parents = (names.get(node, node) for node in nodes)
        draft.define(variable, parents, line, partial(_table, attributes=attributes, line=line))
    return draft.finish(scanner.line)


def write(nodes: Nodes) -> str:
    """The text of a NET file."""
    node_of = identifiers(nodes, ascii_only=True)
    lines = ["net", "{", "}"]
    for variable, (states, _, _) in nodes.items():
        lines += [f"node {node_of[variable]}", "{", f"  states = ({' '.join(map(quote, states))});"]
        if node_of[variable] != variable:
            lines += [f"  {attribute} = {quote(variable)};" for attribute in ("label", _NAME_ATTRIBUTE)]
        lines.append("}")
    for variable, (_, parents, table) in nodes.items():
        given = f" | {' '.join(node_of[parent] for parent in parents)}" if parents else ""
        lines += [f"potential ({node_of[variable]}{given})", "{", f"  data = {_nested(table)};", "}"]
    return "\n".join(lines) + "\n"


def _nested(table: Table) -> str:
    groups = [f"({row})" for row in write_rows(table)]
    for size in reversed(table.shape[:-1]):
        groups = [
            "(" + "\n    ".join(groups[start : start + size]) + ")" for start in range(0, len(groups), size)
        ]
    return groups[0]


def _attribute(scanner: Scanner) -> tuple[str, _Value] | None:
    name = scanner.take(r"([\w.$-]++)\s*+=")
    if not name:
        return None
    line = scanner.line
    return name[1], _Value(scanner.until(";", f"the value of {name[1]!r}"), line)


def _attributes(scanner: Scanner, owner: str) -> dict[str, _Value]:
    scanner.expect(r"\{", f"'{{' and the attributes of {owner}")
    attributes: dict[str, _Value] = {}
    while attribute := _attribute(scanner):
        name, value = attribute
        if name in attributes and name in ("states", "data"):
            raise error_at(value.line, f"{name!r} is given twice for {owner}.")
        attributes[name] = value
    scanner.expect(r"\}", f"an attribute of {owner} or '}}'")
    return attributes


def _states(attributes: dict[str, _Value]) -> list[str]:
    """The states' labels. Hugin leaves them blank where a state is a number, an interval or a truth value."""
    labels, values, subtype = (
        attributes[name].words if name in attributes else [] for name in ("states", "state_values", "subtype")
    )
    if subtype == ["interval"]:
        values = [f"{low} - {high}" for low, high in pairwise(values)]
    elif subtype == ["boolean"]:
        values = ["false", "true"]
    if values and not labels:
        return values
    if len(values) != len(labels):
        if labels.count("") < 2:  # one blank can be a name
            return labels
        values = [str(position) for position in range(len(labels))]
    return [label or value for label, value in zip(labels, values, strict=True)]


def _table(family: Family, attributes: dict[str, _Value], line: int) -> Table:
    if "data" not in attributes:
        hint = " pgfs does not evaluate expressions: have Hugin generate the table." * (
            "model_data" in attributes
        )
        raise error_at(line, f"The potential of {family.variable!r} has no data.{hint}")
    text, line = attributes["data"]
    if text.count("(") != text.count(")"):
        raise error_at(line, f"The parentheses in the data of {family.variable!r} do not pair up.")
    return family.table(text.replace("(", " ").replace(")", " "), line)
