"""GeNIe's XDSL: `cpt`, `deterministic` and `noisymax` nodes, utilities and a decision.

Nodes are named by their identifiers. What GeNIe draws, from captions to positions, is under `extensions`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.errors import InputError
from pgfs.io import limits
from pgfs.io.networks.draft import Draft, name_states, read_table, unsupported_node
from pgfs.io.networks.formulas import Formulas
from pgfs.io.networks.nodes import NO_INFO, Contents, NodeFamily, VariableInfo
from pgfs.io.networks.noisy import NoisyMax, inactive_states
from pgfs.io.networks.properties import Dialect, is_rising
from pgfs.io.networks.syntax import (
    XML_DECLARATION,
    Element,
    error_at,
    escape_xml,
    parse_xml,
    read_numbers,
    write_rows,
)

_ROLES = {"target": "target", "fault": "target", "observation": "observation"}
_COMBINERS = ("mau", "maux")
_STYLE = '<interior color="ffffff" /><outline color="000000" /><font color="000000" name="Arial" size="8" />'
_SIZE = (110, 50)
_IDLE_FORMULA_CELLS = 2**18
"""What the formulas of utilities may need where there is no decision for them to serve."""


def _native(info: VariableInfo) -> dict[str, Any]:
    native = {
        name: getattr(info, name) for name in ("price", "faults", "values", "title", "position", "size")
    }
    return native | {
        "role": info.role if info.role in _ROLES else None,
        "edges": info.edges if info.edges and is_rising(info.edges) else (),
        "comment": info.comment.replace("\\n", "\n"),
    }


_IDENTIFIER = r"[^\W\d_]\w*"
DIALECT = Dialect(_IDENTIFIER, _IDENTIFIER, _native, has_noisy_nodes=True, needs_parents_first=True)


def read(data: bytes) -> Contents:
    """The contents of an XDSL file."""
    root, last_line = parse_xml(data, "smile")
    elements, draft = root.one("nodes").children, Draft()
    for element in elements:
        if element.tag not in (*_BUILDERS, *_COMBINERS) or "dynamic" in element.attributes:
            kind = "temporal" if "dynamic" in element.attributes else element.tag
            raise unsupported_node(
                element.line, element.attribute("id"), kind.replace("equation", "continuous")
            )
    for dynamic in root.all("dynamic"):
        for element in dynamic.children:
            raise unsupported_node(element.line, element.attribute("id"), "temporal")
    root.allow("properties", "algparams", "nodes", "dynamic", "observationcost", "cases", "extensions")
    root.one("nodes").allow(*_BUILDERS, *_COMBINERS)

    editors = [editor for extensions in root.all("extensions") for editor in extensions.all("genie")]
    drawn = {node.attributes.get("id"): node for editor in editors for node in _drawn_nodes(editor)}
    prices = _prices(root, draft)
    for element in elements:
        name = element.attribute("id")
        numbers = {} if element.tag in _COMBINERS else _declare(draft, name, element)
        info = numbers | _diagnostic_info(element) | (_drawing(drawn[name]) if name in drawn else {})
        draft.describe(name, element.line, _properties(element), price=prices.get(name), **info)
    for editor in editors:
        title = editor.attributes.get("name", "")
        properties = {key: value for own in root.all("properties") for key, value in _properties(own).items()}
        draft.describe(
            None, editor.line, properties, title=title * (title != "unknown"), comment=_comment(editor)
        )
        draft.contents.by_pyagrum |= editor.attributes.get("app", "").startswith("aGrUM")
    contents = draft.finish(last_line)
    if combiners := root.one("nodes").all(*_COMBINERS):
        _combine_utilities(contents, combiners)
    return contents


def _declare(draft: Draft, name: str, element: Element) -> dict[str, list[float]]:
    """Note a node and its table, and return its edges or values."""
    kind, build, tags = _BUILDERS[element.tag]
    element.allow("state", "parents", "property", "intervals", "pointvalues", *tags)
    edges, values = _words(element, "intervals"), _words(element, "pointvalues")
    labels = [state.attributes.get("id", "") for state in element.all("state")]
    states = name_states(labels, edges or values, bool(edges)) if labels != [""] or edges or values else ["0"]
    draft.declare(name, states, element.line, kind)
    parents = _words(element, "parents")
    draft.define(name, parents, element.line, partial(build, element), is_noisy=element.tag == "noisymax")
    words = {"edges": edges, "values": values}
    return {key: read_numbers(" ".join(own), len(own), element.line) for key, own in words.items() if own}


def _diagnostic_info(node: Element) -> dict[str, Any]:
    faults = [state for state in node.all("state") if state.attributes.get("fault") == "true"]
    return {
        "role": _ROLES.get(node.attributes.get("diagtype", "")),
        "faults": [state.attributes["id"] for state in faults if "id" in state.attributes],
    }


def _prices(root: Element, draft: Draft) -> dict[str, float]:
    """GeNIe lets a cost depend on other nodes, and marks a test that cannot be made with a negative one."""
    prices = {}
    for node in (node for costs in root.all("observationcost") for node in costs.all("node")):
        name = node.attribute("id")
        text = " ".join(cost.text for cost in node.all("cost"))
        amounts = {amount for amount in read_numbers(text, limits.CELLS, node.line) if amount >= 0}
        if len(amounts) > 1:
            draft.contents.warnings.append(
                f"The cost of {name!r} depends on other nodes. The highest is used."
            )
        if amounts:
            prices[name] = max(amounts)
    return prices


def _drawn_nodes(parent: Element) -> Iterator[Element]:
    yield from parent.all("node")
    for submodel in parent.all("submodel"):
        yield from _drawn_nodes(submodel)


def _drawing(node: Element) -> dict[str, Any]:
    info: dict[str, Any] = {"comment": _comment(node)}
    for child in node.children:
        if child.tag == "name" and child.text != node.attributes["id"]:
            info["title"] = child.text
        elif child.tag == "position" and len(box := read_numbers(child.text, 4, child.line)) == 4:
            left = box[0]
            top = box[1]
            width = box[2] - box[0]
            height = box[3] - box[1]
            info |= {"position": [left + width // 2, top + height // 2], "size": [width, height]}
    return info


def _comment(element: Element) -> str:
    return "".join(comment.text for comment in element.all("comment")).replace("\\n", "\n")


def _properties(node: Element) -> dict[str, str]:
    return {element.attribute("id"): element.text for element in node.all("property")}


def _words(node: Element, tag: str) -> list[str]:
    element = node.optional(tag)
    return element.text.split(None, limits.ALL_STATES) if element else []


def _listed(tag: str, node: Element, family: NodeFamily) -> Floats:
    element = node.one(tag, family.variable)
    return read_table(family, element.text, element.line)


def _deterministic(node: Element, family: NodeFamily) -> Floats:
    """`resultingstates` names the certain state of each row."""
    element = node.one("resultingstates", family.variable)
    n_rows = math.prod(family.shape[:-1])
    results = element.text.split(None, n_rows)
    states = enumerate(node.all("state"))
    positions = {state.attributes.get("id") or str(position): position for position, state in states}
    if len(results) != n_rows:
        raise error_at(element.line, f"{family.variable!r} needs {n_rows} resulting states, one a row.")
    table = np.zeros((n_rows, len(family.states)))
    for row, result in enumerate(results):
        if result not in positions:
            raise error_at(
                element.line,
                f"The result for {family.row(row)} is {result!r}, not one of {listing(positions)}.",
            )
        table[row, positions[result]] = 1
    return table.reshape(family.shape)


def _noisy_max(node: Element, family: NodeFamily) -> NoisyMax:
    """The node's first state is the strongest.

    `strengths` lists, parent by parent, the positions of its states from strongest to weakest.
    `parameters` holds a distribution of proposals for each of those in turn, and last the leak's.
    These are Díez's net parameters: a parent's do not include the leak.
    """
    element, n_states = node.one("parameters", family.variable), len(family.states)
    size = (sum(family.shape[:-1]) + 1) * n_states
    numbers = read_numbers(element.text, size, element.line)
    if len(numbers) != size:
        raise error_at(element.line, f"The noisy-MAX node {family.variable!r} needs {size} parameters.")
    rows, strengths = np.reshape(numbers, (-1, n_states)), _words(node, "strengths")
    effects, start = [], 0
    for parent, states in family.parents.items():
        positions, stop = list(map(str, range(len(states)))), start + len(states)
        order = strengths[start:stop] if strengths else positions
        if sorted(order) != sorted(positions) or len(strengths) >= len(rows):
            raise error_at(
                node.line, f"The strengths of {family.variable!r} must list each state of {parent!r} once."
            )
        row_of = dict(zip(order, range(start, stop), strict=True))
        effects.append(rows[[row_of[position] for position in positions]])
        start = stop
    try:
        return NoisyMax(effects, rows[-1], descending=True)
    except InputError:
        raise error_at(
            element.line,
            f"The parameters of {family.variable!r} must be distributions of {n_states} numbers each.",
        ) from None


_BUILDERS: dict[str, tuple[str, Callable[[Element, NodeFamily], Any], tuple[str, ...]]] = {
    "cpt": ("chance", partial(_listed, "probabilities"), ("probabilities",)),
    "deterministic": ("chance", _deterministic, ("resultingstates",)),
    "noisymax": ("chance", _noisy_max, ("strengths", "parameters")),
    "decision": ("decision", lambda node, family: None, ()),
    "utility": ("utility", partial(_listed, "utilities"), ("utilities",)),
}
"""For each tag: the kind of node, how to build its table, and the elements that hold that."""


def _combine_utilities(contents: Contents, combiners: list[Element]) -> None:
    """Fold the weights and formulas of `mau` and `maux` nodes into utilities that add up."""
    sizes = {name: len(states) for name, (states, _, _) in contents.nodes.items()}
    formulas = Formulas(sizes, _IDLE_FORMULA_CELLS if contents.decision is None else limits.CELLS)
    terms = {name: {name: utility} for name, utility in contents.utilities.items()}
    used: set[str] = set()
    try:
        with np.errstate(all="ignore"):  # the network refuses whatever is not finite
            for node in combiners:
                node.allow("parents", "weights", "expression", "property")
                name, parents = node.attribute("id"), _words(node, "parents")
                if name in terms or name in sizes or not terms.keys() >= set(parents):
                    raise error_at(
                        node.line, f"{name!r} must be a new node whose parents are earlier utilities."
                    )
                used.update(parents)
                if expression := node.optional("expression"):
                    terms[name] = formulas.evaluate(name, expression.text, {p: terms[p] for p in parents})
                    continue
                weights = read_numbers(node.one("weights", name).text, len(parents), node.line)
                if len(weights) != len(parents):
                    raise error_at(node.line, f"{name!r} needs a weight for each of its parents.")
                terms[name] = formulas.weighted_sum([terms[parent] for parent in parents], weights)
            last = [own for name, own in terms.items() if name not in used]
            contents.utilities = formulas.weighted_sum(last, [1] * len(last))
    except InputError as error:
        if contents.decision is not None:
            raise
        contents.utilities = {}
        contents.warnings.append(f"The utilities are left out, since no decision needs them. {error}")
    kept = {None, *contents.nodes, *contents.utilities}
    contents.info = {name: info for name, info in contents.info.items() if name in kept}


def write(contents: Contents) -> str:
    """The text of an XDSL file."""
    lines = [XML_DECLARATION, '<smile version="1.0" id="unknown" numsamples="10000">']
    if properties := _property_elements(contents, None):
        lines += _wrapped("properties", "", properties, 1)
    nodes = [line for name in contents.nodes for line in _node_element(contents, name)]
    for name, (parents, table) in contents.utilities.items():
        content = [
            *_text_element("parents", parents),
            *_text_element("utilities", write_rows(table[..., None])),
        ]
        nodes += _wrapped("utility", f' id="{name}"', content + _property_elements(contents, name), 0)
    lines += _wrapped("nodes", "", nodes, 1)
    prices = {name: info.price for name, info in contents.info.items() if info.price is not None}
    if prices:
        costs = [f'<node id="{name}"><cost>{price!r}</cost></node>' for name, price in prices.items()]
        lines += _wrapped("observationcost", "", costs, 1)
    about = contents.info.get(None, NO_INFO)
    title = escape_xml(about.title or "unknown").replace('"', "&quot;").replace("\n", "&#10;")
    drawn = [*_comment_element(about), *_drawn_elements(contents)]
    lines += _wrapped(
        "extensions", "", _wrapped("genie", f' version="1.0" app="pgfs" name="{title}"', drawn, 0), 1
    )
    return "\n".join([*lines, "</smile>", ""])


def _wrapped(tag: str, attributes: str, content: list[str], depth: int) -> list[str]:
    indent = "  " * depth
    return [f"{indent}<{tag}{attributes}>", *(f"{indent}  {line}" for line in content), f"{indent}</{tag}>"]


def _text_element(tag: str, words: Any) -> list[str]:
    return [f"<{tag}>{' '.join(map(str, words))}</{tag}>"] if words else []


def _property_elements(contents: Contents, name: str | None) -> list[str]:
    own = contents.properties[name]
    return [f'<property id="{key}">{escape_xml(value)}</property>' for key, value in own.items()]


def _comment_element(info: VariableInfo) -> list[str]:
    return (
        ["<comment>" + escape_xml(info.comment).replace("\n", "\\n") + "</comment>"] if info.comment else []
    )


def _node_element(contents: Contents, name: str) -> list[str]:
    states, parents, table = contents.nodes[name]
    info = contents.info.get(name, NO_INFO)
    fault = dict.fromkeys(info.faults, ' fault="true"')
    content = [f'<state id="{state}"{fault.get(state, "")} />' for state in states]
    content += _text_element("parents", parents)
    if isinstance(table, NoisyMax):
        tag, strengths, rows = "noisymax", list[int](), list[str]()
        for effect, inactive in zip(table.effects, inactive_states(table) or (), strict=True):
            order = sorted(range(len(effect)), key=inactive.__eq__)
            own = write_rows(effect)
            strengths += order
            rows += [own[state] for state in order]
        content += _text_element("strengths", strengths) + _text_element(
            "parameters", rows + write_rows(table.leak)
        )
    elif table is None:
        tag = "decision"
    else:
        tag = "cpt"
        content += _text_element("probabilities", write_rows(table))
    content += _text_element("intervals", info.edges) + _text_element("pointvalues", info.values)
    role = f' diagtype="{info.role}" ranked="true"' if info.role else ""
    return _wrapped(tag, f' id="{name}"{role}', content + _property_elements(contents, name), 0)


def _drawn_elements(contents: Contents) -> Iterator[str]:
    """Each node for GeNIe to draw. One that has no position goes in a row below its parents."""
    parents = {name: node[1] for name, node in contents.nodes.items()}
    parents |= {name: utility.parents for name, utility in contents.utilities.items()}
    rows: dict[str, int] = {}
    columns: defaultdict[int, count[int]] = defaultdict(count)
    for name, own in parents.items():
        info = contents.info.get(name, NO_INFO)
        row = rows[name] = max((rows[parent] + 1 for parent in own), default=0)
        x, y = info.position or (75 + 140 * next(columns[row]), 45 + 100 * row)
        width, height = info.size or _SIZE
        left, top = x - width // 2, y - height // 2
        box = f"<position>{left} {top} {left + width} {top + height}</position>"
        title = f"<name>{escape_xml(info.title or name)}</name>"
        yield f'<node id="{name}">{title}{_STYLE}{box}{"".join(_comment_element(info))}</node>'
