"""Hugin's NET language, which SamIam, GeNIe, Netica, bnlearn, pgmpy and pyAgrum also write.

node fever { states = ("no" "yes"); }
potential (fever | flu) { data = ((0.95 0.05) (0.2 0.8)); }
"""

import math
import re
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote as percent_decode

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs.io import limits
from pgfs.io.networks.draft import Draft, name_states, read_nested_table, unsupported_node
from pgfs.io.networks.nodes import NO_INFO, Contents, NodeFamily, VariableInfo
from pgfs.io.networks.properties import Dialect, is_rising, percent_encode
from pgfs.io.networks.syntax import (
    QUOTED,
    Scanner,
    error_at,
    excerpt,
    quote,
    read_numbers,
    requote,
    unquote,
    write_nested,
)

_KIND = r"(?:(?:discrete|continuous|temporal)\s++)*+(?:node|decision|utility|function|instance)\b|temporal\b"
_KINDS = {"node": "chance", "discrete node": "chance", "decision": "decision", "utility": "utility"}
_KEYWORD = (
    "net|class|potential|data|experience|discrete|continuous|temporal|decision|utility|function|instance"
)
_ROLE_ATTRIBUTES = ("diagnosistype", "DSLxEXTRA_DEFINITIONxDIAGNOSIS_TYPE")
"""Where SamIam keeps a node's role."""
_WORD = re.compile(rf'{QUOTED}|[^\s(),"]++', re.DOTALL)
_FAMILY = re.compile(r"\(\s*+([^\s|()]++)\s*+(?:\|([^|()]*+))?\)")


def _harmless(text: str) -> str:
    """Text without the quotes that stop pyAgrum, or what pgmpy takes for syntax even inside quotes."""
    text = re.sub("/(?=[/*])", "/ ", text.replace('"', "'"))
    return re.sub(r"node[ \t]|(?:data|states)\s*=|potential\s*\(", lambda word: word[0].capitalize(), text)


def _native(info: VariableInfo) -> dict[str, Any]:
    native = {"title": _harmless(info.title), "comment": _harmless(info.comment), "position": info.position}
    numbers = info.edges or info.values
    fits = numbers and is_rising(numbers) and all(map(math.isfinite, numbers))  # pyAgrum stops at infinity
    return native | {"edges": info.edges, "values": info.values} if fits else native


DIALECT = Dialect(
    variable=rf"(?!(?:{_KEYWORD})\Z)[A-Za-z_][A-Za-z0-9_]*(?<!node)",
    state=r'(?!.*(?:/[/*]|data=))(?:(?![(),"\\])[!-~])+',
    native=_native,
)


class _Value(NamedTuple):
    text: str
    line: int

    @property
    def words(self) -> list[str]:
        return [unquote(word[0]) for word in islice(_WORD.finditer(self.text), limits.STATES + 2)]

    @property
    def numbers(self) -> list[float]:
        return read_numbers(" ".join(self.words), limits.STATES + 1, self.line)


def read(data: bytes) -> Contents:
    """The contents of a NET file, or of a class that holds no instances of others."""
    scanner, draft = Scanner(data, "%", r"%[^\n]*+"), Draft()
    potentials, of_net = [], dict[str, _Value]()
    in_class = scanner.take(r"class\b")
    if in_class:
        scanner.until("{", "the name of the class")
    while not (scanner.take(r"\}") if in_class else scanner.at_end):
        line = scanner.line
        if in_class and (attribute := _attribute(scanner)):
            of_net.update([attribute])
        elif scanner.take(r"net\b"):
            of_net |= _attributes(scanner, "the net")
        elif scanner.take(r"potential\b"):
            heading = scanner.expect(r"\([^(){}]*+\)", "'(node | parents)'")[0]
            potentials.append((heading, _attributes(scanner, f"potential {excerpt(heading)}"), line))
        else:
            _read_node(scanner, draft)
    if not scanner.at_end:
        raise scanner.unexpected("the end of the file after its one class")

    _describe(draft, None, of_net, 1)
    for heading, attributes, line in potentials:
        family = _FAMILY.fullmatch(heading)
        if not family:
            raise error_at(line, f"Expected '(node | parents)', but found {excerpt(heading)}.")
        parents = (family[2] or "").replace(",", " ").split(None, limits.VARIABLES)
        draft.define(family[1], parents, line, partial(_table, attributes=attributes, line=line))
    return _upside_down(draft.finish(scanner.line))


def repair(data: bytes) -> bytes:
    """Escape the quotes and backslashes that bnlearn leaves as they are in states."""
    return requote(data, r'(  states = \( ")(.*)(" \);)', '" "')


def write(contents: Contents) -> str:
    """The text of a NET file."""
    contents = _upside_down(contents)
    lines = ["net", "{", *_description(contents, None), "}"]
    for name, (states, _, table) in contents.nodes.items():
        lines += [f"{'decision' if table is None else 'node'} {name}", "{"]
        lines += [f"  states = ({' '.join(map(quote, states))});", *_description(contents, name), "}"]
    for name in contents.utilities:
        lines += [f"utility {name}", "{", *_description(contents, name), "}"]
    potentials = {name: node[1:] for name, node in contents.nodes.items()} | contents.utilities
    # A decision needs no potential, so its loss from the end of a file would go unnoticed.
    for name, (parents, table) in sorted(potentials.items(), key=lambda item: item[1][1] is not None):
        given = f" | {' '.join(parents)}" if parents else ""
        data = [] if table is None else [f"  data = {write_nested(np.atleast_1d(table), '')};"]
        lines += [f"potential ({name}{given})", "{", *data, "}"]
    return "\n".join(lines) + "\n"


def _upside_down(contents: Contents) -> Contents:
    """Hugin's y axis points up. Doing this twice changes nothing."""
    placed = {name: (info, *info.position) for name, info in contents.info.items() if info.position}
    heights = [y for _, _, y in placed.values()] or [0]
    span = min(heights) + max(heights)
    flipped = {name: replace(info, position=(x, span - y)) for name, (info, x, y) in placed.items()}
    return replace(contents, info=contents.info | flipped)


def _description(contents: Contents, name: str | None) -> list[str]:
    info = contents.info.get(name, NO_INFO)
    texts = {"label": info.title, "HR_Desc": info.comment}
    attributes = {key: quote(text) for key, text in texts.items() if text}
    if info.position:
        attributes["position"] = "({} {})".format(*info.position)
    if numbers := info.edges or info.values:
        attributes["subtype"] = "interval" if info.edges else "number"
        attributes["state_values"] = f"({' '.join(map(repr, numbers))})"
    attributes |= {key: quote(percent_encode(value)) for key, value in contents.properties[name].items()}
    return [f"  {key} = {value};" for key, value in attributes.items()]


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


def _read_node(scanner: Scanner, draft: Draft) -> None:
    line = scanner.line
    kind = " ".join(scanner.expect(_KIND, "net, node or potential")[0].split())
    name = scanner.expect(r"[^\s{}%;:=]++", "the name of a node")[0]
    if kind not in _KINDS:
        raise unsupported_node(line, name, kind.removesuffix(" node"))
    attributes = _attributes(scanner, repr(name))
    labels, values, subtype = (
        attributes[key].words if key in attributes else [] for key in ("states", "state_values", "subtype")
    )
    are_edges = subtype == ["interval"]
    states = name_states(labels, ["false", "true"] if subtype == ["boolean"] else values, are_edges)
    draft.declare(name, states, line, _KINDS[kind])
    numbers = {}
    if subtype in (["interval"], ["number"]) and values and kind != "utility":
        numbers["edges" if are_edges else "values"] = attributes["state_values"].numbers
    if attributes.keys() - {"states"}:
        _describe(draft, name, attributes, line, **numbers)


def _describe(draft: Draft, name: str | None, attributes: dict[str, _Value], line: int, **info: Any) -> None:
    def text(key: str) -> str:
        return "".join(attributes[key].words) if key in attributes else ""

    if name is not None and "position" in attributes:
        info["position"] = attributes["position"].numbers
    if roles := {text(key).lower() for key in _ROLE_ATTRIBUTES} & {"target", "observation"}:
        info["role"] = min(roles)
    properties = {key: percent_decode(text(key)) for key in attributes if key.startswith("pgfs_")}
    draft.describe(name, line, properties, title=text("label"), comment=text("HR_Desc"), **info)


def _table(family: NodeFamily, attributes: dict[str, _Value], line: int) -> Floats:
    if "data" not in attributes:
        message = f"The potential of {family.variable!r} has no data."
        if "model_data" in attributes:
            message += " pgfs does not evaluate expressions: have Hugin generate the table."
        raise error_at(line, message)
    return read_nested_table(family, *attributes["data"])
