"""XMLBIF 0.3, as JavaBayes, Weka, pgmpy and pyAgrum write it. A table is listed last parent fastest."""

import re
from functools import partial
from html import unescape

from pgfs._utils.arrays import Floats
from pgfs.io.networks.bif import describe, property_texts
from pgfs.io.networks.draft import Draft, read_table, unsupported_node
from pgfs.io.networks.nodes import Contents, NodeFamily
from pgfs.io.networks.properties import Dialect
from pgfs.io.networks.syntax import NOT_IN_XML, XML_DECLARATION, Element, escape_xml, parse_xml, write_rows

_ENTITY = re.compile("&(?:amp|lt|gt|apos|quot);")
_NAME = rf"(?s)(?![\s'].*\\'|\s|.*(?:{_ENTITY.pattern}|\s\s))[^\t\n\r{NOT_IN_XML}]+(?<!\s)"
DIALECT = Dialect(variable=_NAME, state=_NAME, native=lambda info: {"position": info.position})
_KINDS = dict.fromkeys(["nature", "chance", "discrete"], "chance") | {
    "decision": "decision",
    "utility": "utility",
}
# The second of each pair is the name from before version 0.3, which some writers still use.
_STATE_TAGS = ("outcome", "value")
_TABLE_TAGS = ("definition", "probability")


def read(data: bytes) -> Contents:
    """The contents of an XMLBIF file."""
    root, last_line = parse_xml(data, "bif")
    root.allow("network")
    network, draft = root.one("network"), Draft()
    network.allow("name", "property", "variable", *_TABLE_TAGS)
    describe(draft, None, _properties(network), network.line)
    for element in network.all("variable"):
        name = _name(element.one("name"))
        kinds = [element.attributes.get("type", "nature"), *map(_name, element.all("type"))]
        for kind in kinds:
            if kind.lower() not in _KINDS:
                raise unsupported_node(element.line, name, kind)
        element.allow("name", "type", "property", *_STATE_TAGS)
        draft.declare(name, [*map(_name, element.all(*_STATE_TAGS))], element.line, _KINDS[kinds[0].lower()])
        describe(draft, name, _properties(element), element.line)
    for element in network.all(*_TABLE_TAGS):
        element.allow("for", "given", "table", "property")
        parents = [*map(_name, element.all("given"))]
        draft.define(_name(element.one("for")), parents, element.line, partial(_table, element))
    return draft.finish(last_line)


def repair(data: bytes) -> bytes:
    """Escape the `<` and `&` that old releases of Weka leave bare in names."""

    def escaped(match: re.Match[bytes]) -> bytes:
        name = re.sub(rb"&(?!#?\w++;)", b"&amp;", match[3]).replace(b"<", b"&lt;")
        return match[0] if b"</" in match[3] or b"<!" in match[3] else match[1] + name + match[4]

    return re.sub(rb"(?m)^([ \t]*+<(OUTCOME|NAME|FOR|GIVEN)>)(.*)(</\2>)", escaped, data)


def write(contents: Contents) -> str:
    """The text of an XMLBIF file."""

    def elements(tag: str, *texts: str) -> list[str]:
        return [f"  <{tag}>{escape_xml(text)}</{tag}>" for text in texts]

    utilities = {name: (("0",), of, table[..., None]) for name, (of, table) in contents.utilities.items()}
    lines = [XML_DECLARATION, '<BIF VERSION="0.3">', "<NETWORK>", "<NAME>unknown</NAME>"]
    lines += elements("PROPERTY", *property_texts(contents, None))
    for name, (states, _, table) in (contents.nodes | utilities).items():
        kind = "utility" if name in utilities else "decision" if table is None else "nature"
        lines += [f'<VARIABLE TYPE="{kind}">', *elements("NAME", name), *elements("OUTCOME", *states)]
        lines += [*elements("PROPERTY", *property_texts(contents, name)), "</VARIABLE>"]
    for name, (_, parents, table) in (contents.nodes | utilities).items():
        lines += ["<DEFINITION>", *elements("FOR", name), *elements("GIVEN", *parents)]
        if table is not None:
            lines += ["  <TABLE>", *(f"    {row}" for row in write_rows(table)), "  </TABLE>"]
        lines.append("</DEFINITION>")
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])


def _name(element: Element) -> str:
    """Weka escapes a name twice, as XML or as ARFF, when it saves a network that it has read."""
    name = element.text.strip()
    if name.startswith("'\\'") and name.endswith("\\''"):
        return name[1:-1].replace("\\'", "'")
    return _ENTITY.sub(lambda entity: unescape(entity[0]), name) if "&" in name else name


def _properties(element: Element) -> list[str]:
    return ["".join(own.pieces) for own in element.all("property")]


def _table(definition: Element, family: NodeFamily) -> Floats:
    table = definition.one("table", family.variable)
    return read_table(family, table.text, table.line)
