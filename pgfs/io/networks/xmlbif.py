"""XMLBIF 0.3, as JavaBayes, Weka, pgmpy and pyAgrum write it. A table is listed last parent fastest."""

from functools import partial

from pgfs.errors import FormatError
from pgfs.io.networks.markup import DECLARATION, Element, escape, parse
from pgfs.io.networks.nodes import Draft, Family, Nodes, unsupported_node, write_rows

_CHANCE_KINDS = ("nature", "chance", "discrete")
# The second of each pair is the name from before version 0.3, which some writers still use.
_STATE_TAGS = ("outcome", "value")
_TABLE_TAGS = ("definition", "probability")


def read(data: bytes) -> Nodes:
    """The nodes of an XMLBIF file."""
    root, last_line = parse(data, "bif")
    root.allow("network")
    network, draft = root.one("network"), Draft()
    network.allow("name", "property", "variable", *_TABLE_TAGS)
    for element in network.all("variable"):
        variable = _name(element.one("name"))
        for kind in (element.attributes.get("type", "nature"), *map(_name, element.all("type"))):
            if kind.lower() not in _CHANCE_KINDS:
                raise unsupported_node(element.line, variable, kind)
        element.allow("name", "type", "property", *_STATE_TAGS)
        draft.declare(variable, list(map(_name, element.all(*_STATE_TAGS))), element.line)
    for element in network.all(*_TABLE_TAGS):
        element.allow("for", "given", "table", "property")
        variable, parents = _name(element.one("for")), list(map(_name, element.all("given")))
        table = element.one("table", variable)
        draft.define(variable, parents, element.line, partial(Family.table, text=table.text, line=table.line))
    return draft.finish(last_line)


def write(nodes: Nodes) -> str:
    """The text of an XMLBIF file."""
    lines = [DECLARATION, '<BIF VERSION="0.3">', "<NETWORK>", "<NAME>unknown</NAME>"]
    for variable, (states, _, _) in nodes.items():
        outcomes = [_element("OUTCOME", state) for state in states]
        lines += ['<VARIABLE TYPE="nature">', _element("NAME", variable), *outcomes, "</VARIABLE>"]
    for variable, (_, parents, table) in nodes.items():
        lines += ["<DEFINITION>", _element("FOR", variable), *(_element("GIVEN", name) for name in parents)]
        lines += ["  <TABLE>", *(f"    {row}" for row in write_rows(table)), "  </TABLE>", "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])


def _name(element: Element) -> str:
    return element.text.strip()


def _element(tag: str, name: str) -> str:
    if name != name.strip():
        raise FormatError(f"XMLBIF cannot hold the outer spaces of {name!r}. Save as .bif or .net.")
    return f"  <{tag}>{escape(name)}</{tag}>"
