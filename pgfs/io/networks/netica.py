"""Netica's DNET, with the suffix `.dne`.

    bnet clinic {
    node fever { kind = NATURE; states = (no, yes); parents = (flu); probs = ((0.95, 0.05), (0.2, 0.8)); };
    };

Netica computes tables from a node's `equation` and saves them beside it, so equations are not evaluated.
"""

import math
import re
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import unquote as percent_decode

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.errors import InputError
from pgfs.io import limits
from pgfs.io.networks.draft import Draft, name_states, read_nested_table, unsupported_node
from pgfs.io.networks.nodes import NO_INFO, Contents, NodeFamily, VariableInfo
from pgfs.io.networks.properties import Dialect, percent_encode
from pgfs.io.networks.syntax import (
    C_COMMENT,
    QUOTED,
    Scanner,
    error_at,
    excerpt,
    quote,
    read_numbers,
    unquote,
    write_nested,
)
from pgfs.tables.intervals import state_coder

_NATIVE = ("title", "comment", "unit", "state_titles", "position", "edges", "values")
_IDENTIFIER = r"[A-Za-z][A-Za-z0-9_]{0,29}"
DIALECT = Dialect(
    variable=_IDENTIFIER,
    state=_IDENTIFIER,
    native=lambda info: {name: getattr(info, name) for name in _NATIVE},
    needs_two_states=False,
    needs_parents_first=True,
    longest_stand_in=15,  # the name of a state's property must fit in 30 characters too
)
_KINDS = {"NATURE": "chance", "DECISION": "decision", "UTILITY": "utility"}
_CONSTANTS = ("CONSTANT", "ASSUME")
_NODE_FIELDS = {"states", "levels", "parents", "probs", "functable"}
_UNDEFINED = ("@undef", "*")
_TOKEN = re.compile(rf'{QUOTED}|,|[^\s(),"]++', re.DOTALL)
_CELL = re.compile(r"[^\s(),]++")
_LINE_BREAK = re.compile(r"(\\\\)|\\\n[ \t]*+")


@dataclass
class _Block:
    """`heading { name = value; ... }`, with the blocks inside it. Each value comes with its line."""

    heading: list[str]
    line: int
    fields: dict[str, tuple[str, int]] = field(default_factory=dict)
    blocks: list["_Block"] = field(default_factory=list)

    def items(self, name: str) -> list[str]:
        """The entries of a list, which may be empty."""
        items, is_open = [], True
        for token in islice(_TOKEN.finditer(self.fields.get(name, ("", 0))[0]), 2 * limits.STATES + 4):
            if token[0] != ",":
                items.append(unquote(_LINE_BREAK.sub(r"\1", token[0])))
            elif is_open:
                items.append("")
            is_open = token[0] == ","
        return items

    def text(self, name: str) -> str:
        return "".join(self.items(name))

    def numbers(self, name: str) -> list[float]:
        text, line = self.fields.get(name, ("", 0))
        return read_numbers(text.replace("(", " ").replace(")", " "), limits.STATES + 1, line)

    def inner(self, keyword: str) -> "_Block":
        """The fields of all the inner blocks of one kind."""
        blocks = [block for block in self.blocks if block.heading[0] == keyword]
        return _Block([keyword], self.line, dict(item for block in blocks for item in block.fields.items()))


def read(data: bytes) -> Contents:
    """The contents of a DNET file. Constants and notes are passed over, and findings are not applied."""
    scanner, draft = Scanner(data, "/", C_COMMENT), Draft()
    line = scanner.line
    scanner.expect(r"bnet\b[\s\w]*+\{", "'bnet', a name and '{'")
    net = _read_block(scanner, ["bnet"], line, 1)
    if not scanner.at_end:
        raise scanner.unexpected("the end of the file after its one network")
    _describe(draft, None, net)
    nodes = {name: node for name, node in _nodes(net, scanner) if node.text("kind") not in _CONSTANTS}
    for name, node in nodes.items():
        _declare(draft, name, node)
        draft.define(name, node.items("parents"), node.line, partial(_table, draft, node))
    findings = [name for name, node in nodes.items() if node.fields.keys() & {"evidence", "likelihood"}]
    if findings:
        draft.contents.warnings.append(f"The findings saved for {listing(findings)} are not applied.")
    return draft.finish(scanner.line)


def write(contents: Contents) -> str:
    """The text of a DNET file."""
    lines = ["// ~->[DNET-1]->~", "", "bnet network {", *_description(contents, None)]
    if any(info.position for info in contents.info.values()):
        lines.append("\tvisual V1 {defdispform = BELIEFBARS; nodelabeling = TITLE;};")
    for name, (states, parents, table) in contents.nodes.items():
        info = contents.info.get(name, NO_INFO)
        own = {
            "kind": "DECISION" if table is None else "NATURE",
            "discrete": "FALSE" if info.edges else "TRUE",
            "states": f"({', '.join(states)})",
            "parents": f"({', '.join(parents)})",
        }
        if levels := info.edges or info.values:
            own["levels"] = f"({', '.join(map(repr, levels))})".replace("inf", "INFINITY")
        if table is not None:
            own |= {"chance": "CHANCE", "probs": write_nested(table, ",")}
        lines += _node(contents, name, own)
    for name, (parents, table) in contents.utilities.items():
        own = {"kind": "UTILITY", "discrete": "FALSE", "chance": "DETERMIN"}
        own |= {"parents": f"({', '.join(parents)})", "functable": write_nested(np.atleast_1d(table), ",")}
        lines += _node(contents, name, own)
    return "\n".join([*lines, "};", ""])


def _node(contents: Contents, name: str, own: dict[str, str]) -> list[str]:
    fields = [f"\t{key} = {value};" for key, value in own.items()]
    return ["", f"node {name} {{", *fields, *_description(contents, name), "\t};"]


def _description(contents: Contents, name: str | None) -> list[str]:
    info = contents.info.get(name, NO_INFO)
    texts = {"title": info.title, "comment": info.comment, "units": info.unit}
    lines = [f"\t{key} = {quote(text)};" for key, text in texts.items() if text]
    if info.state_titles:
        lines.append(f"\tstatetitles = ({', '.join(map(quote, info.state_titles))});")
    if properties := contents.properties[name]:
        fields = [f'\t\t{key} = "{percent_encode(value)}";' for key, value in properties.items()]
        lines += ["\tuser U1 {", *fields, "\t\t};"]
    if info.position:
        lines.append(f"\tvisual V1 {{center = {info.position};}};")
    return lines


def _read_block(scanner: Scanner, heading: list[str], line: int, depth: int) -> _Block:
    """The rest of a block whose opening brace has been taken."""
    limits.check(depth, limits.NESTING, "levels of nesting", line)
    block = _Block(heading, line)
    while not scanner.take(r"\}"):
        line = scanner.line
        # A field's value may be a block too, as in `nodefont = font {...}`.
        if inner := scanner.take(r"(\w[\w\s(),]*+)(?:=[\w\s]*+)?\{"):
            block.blocks.append(_read_block(scanner, re.findall(r"\w+", inner[1]), line, depth + 1))
        elif not scanner.take(";"):
            name = scanner.expect(r"(\w++)\s*+=", f"a field of {' '.join(heading)[:60]!r} or '}}'")[1]
            if name in block.fields and name in _NODE_FIELDS:
                raise error_at(line, f"{name!r} is given twice for {heading[-1]!r}.")
            line = scanner.line
            block.fields[name] = scanner.until(";", f"the value of {name!r}"), line
    scanner.take(";")
    return block


def _nodes(net: _Block, scanner: Scanner) -> list[tuple[str, _Block]]:
    """Each node, with the fields that it inherits from `define node` blocks."""
    classes: dict[str, _Block] = {}
    nodes: dict[str, _Block] = {}
    for block in net.blocks:
        is_class = block.heading[0] == "define"
        if block.heading[is_class : is_class + 1] != ["node"] or len(block.heading) < is_class + 2:
            if block.fields.keys() & _NODE_FIELDS:  # a node must not vanish for a slip in its heading
                raise error_at(block.line, f"pgfs cannot read the block {excerpt(' '.join(block.heading))}.")
            continue
        name, *bases = block.heading[is_class + 1 :]
        for base in bases:
            if base not in classes:
                raise error_at(block.line, f"{name!r} inherits from {base!r}, which is not defined.")
            scanner.count(len(block.fields) + sum(len(text) for text, _ in classes[base].fields.values()))
            block.fields = classes[base].fields | block.fields
        if not is_class and name in nodes:
            raise error_at(block.line, f"{name!r} was already declared on line {nodes[name].line}.")
        (classes if is_class else nodes)[name] = block
    return list(nodes.items())


def _declare(draft: Draft, name: str, node: _Block) -> None:
    kind, levels = node.text("kind") or "NATURE", node.numbers("levels")
    is_continuous = node.text("discrete") == "FALSE"
    if any(delay.strip("0.") for delay in node.items("delays")) or "persist" in node.fields:
        raise unsupported_node(node.line, name, "temporal")
    if kind not in _KINDS:
        raise unsupported_node(node.line, name, kind.lower())
    if kind == "UTILITY":
        draft.declare(name, [], node.line, "utility")
        _describe(draft, name, node)
        return
    if is_continuous and not levels:
        raise unsupported_node(node.line, name, "continuous")
    labels, titles = node.items("states"), node.items("statetitles")
    if labels or levels:
        count = len(labels) or len(levels) - is_continuous
    else:
        count = int(size) if re.fullmatch("[0-9]{1,9}", size := node.text("numstates")) else len(titles)
        limits.check(count, limits.STATES, f"states of {name!r}", node.line)
        limits.check(count + draft.n_states, limits.ALL_STATES, "states in all", node.line)
    titles = (titles + [""] * count)[:count]
    numbers = node.items("levels") or [*map(str, range(count))]
    draft.declare(name, name_states(labels or titles, numbers, is_continuous), node.line, _KINDS[kind])
    info = {
        "edges" if is_continuous else "values": levels,
        "state_titles": titles if labels and any(titles) else [],
    }
    _describe(draft, name, node, **info)


def _describe(draft: Draft, name: str | None, block: _Block, **info: Any) -> None:
    user = block.inner("user")
    properties = {key: percent_decode(user.text(key)) for key in user.fields}
    info |= {"title": block.text("title"), "comment": block.text("comment"), "unit": block.text("units")}
    draft.describe(name, block.line, properties, position=block.inner("visual").numbers("center"), **info)


def _table(draft: Draft, node: _Block, family: NodeFamily) -> Floats:
    is_utility = node.text("kind") == "UTILITY"
    key = next((key for key in ("probs", "functable")[is_utility:] if key in node.fields), None)
    if key is None:
        if family.parents or is_utility:
            hint = " Have Netica turn its equation into a table." * ("equation" in node.fields)
            raise error_at(node.line, f"{family.variable!r} has no table.{hint}")
        draft.contents.warnings.append(f"{family.variable!r} has no table, so it is uniform, as in Netica.")
        return np.full(family.shape, 1 / len(family.states))
    text, line = node.fields[key]
    if is_utility:
        return read_nested_table(family, text.replace("@imposs", "0"), line)
    if key == "probs" and not re.search("[#@*]", text):
        return read_nested_table(family, text, line)
    cells = [cell[0] for cell in islice(_CELL.finditer(text), math.prod(family.shape) + 1)]
    if not set(_UNDEFINED).isdisjoint(cells):
        draft.contents.warnings.append(
            f"The undefined rows of {family.variable!r} are uniform, as in Netica."
        )
    info = draft.contents.info.get(family.variable, NO_INFO)
    return _symbolic_table(family, info, cells, key == "probs", line)


def _symbolic_table(
    family: NodeFamily, info: VariableInfo, cells: list[str], has_probabilities: bool, line: int
) -> Floats:
    """A table in which a row may be one certain state (`high`, `#2` or a number), impossible or undefined."""
    n_states, special = len(family.states), ("@imposs", *_UNDEFINED)
    try:
        coder = state_coder(family.variable, family.states, info.edges, info.values)
    except InputError as error:
        raise error_at(line, str(error)) from None
    table, start = np.zeros((math.prod(family.shape[:-1]), n_states)), 0
    for number, row in enumerate(table):
        first = cells[start] if start < len(cells) else ""
        position = re.fullmatch("#([0-9]{1,9})", first)
        width = n_states if has_probabilities and not position else 1
        own, start = cells[start : start + width], start + width
        if len(own) < width:
            raise error_at(line, f"The table runs out at the row for {family.row(number)}.")
        if all(cell in special for cell in own):
            row[:] = 1 / n_states
        elif position and int(position[1]) < n_states:
            row[int(position[1])] = 1
        elif has_probabilities and not position:
            row[:] = read_numbers(" ".join(own).replace("@imposs", "0"), n_states, line)
        else:
            try:
                row[coder.code(first)] = 1
            except InputError as error:
                raise error_at(line, f"In the row for {family.row(number)}, {error}") from None
    if start < len(cells):
        raise error_at(line, f"The table of {family.variable!r} has too many entries.")
    return table.reshape(family.shape)
