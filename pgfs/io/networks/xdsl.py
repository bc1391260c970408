"""GeNIe's XDSL, with its `cpt`, `deterministic` and `noisymax` nodes.

GeNIe wants identifiers for nodes and states, and parents before their children. Other names, and the
variables' own order, are kept in properties of ours.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from pgfs._utils.names import listing
from pgfs.io import limits
from pgfs.io.networks.identifiers import identifiers
from pgfs.io.networks.markup import DECLARATION, Element, escape, parse
from pgfs.io.networks.nodes import (
    ROW_TOLERANCE,
    Draft,
    Family,
    Nodes,
    Table,
    error_at,
    first_parent_fastest,
    parents_first,
    read_numbers,
    unsupported_node,
    write_rows,
)

_NAME, _STATE, _POSITION = "pgfs_name", "pgfs_state_", "pgfs_position"
_STYLE = '<interior color="ffffff" /><outline color="000000" /><font color="000000" name="Arial" size="8" />'


def read(data: bytes) -> Nodes:
    """The nodes of an XDSL file, named by their identifiers."""
    root, last_line = parse(data, "smile")
    elements, draft = root.one("nodes").children, Draft()
    for element in elements:
        if element.tag not in _BUILDERS or "dynamic" in element.attributes:
            kind = "temporal" if element.tag in _BUILDERS else element.tag
            raise unsupported_node(element.line, element.attribute("id"), kind)
    root.allow("properties", "algparams", "nodes", "observationcost", "cases", "extensions")
    root.one("nodes").allow(*_BUILDERS)

    names = {node.attribute("id"): _properties(node).get(_NAME, node.attribute("id")) for node in elements}
    if all(_properties(element).get(_POSITION, "").isdecimal() for element in elements):
        elements.sort(key=lambda element: float(_properties(element)[_POSITION]))
    for element in elements:
        build, tags = _BUILDERS[element.tag]
        element.allow("state", "parents", "property", "intervals", "pointvalues", *tags)
        variable, properties = names[element.attribute("id")], _properties(element)
        draft.declare(
            variable, [properties.get(_STATE + state, state) for state in _state_ids(element)], element.line
        )
        parents = [names.get(parent, parent) for parent in _words(element, "parents")]
        draft.define(variable, parents, element.line, partial(build, element))
    nodes = draft.finish(last_line)
    if _written_by_pyagrum(root):
        return {name: (*node[:2], first_parent_fastest(node[2])) for name, node in nodes.items()}
    return nodes


def write(nodes: Nodes) -> str:
    """The text of an XDSL file."""
    node_ids = identifiers(nodes, ascii_only=False)
    positions = {variable: str(position) for position, variable in enumerate(nodes)}
    order = parents_first({variable: parents for variable, (_, parents, _) in nodes.items()})
    reordered = order != tuple(nodes)
    lines = [DECLARATION, '<smile version="1.0" id="unknown" numsamples="10000">', "  <nodes>"]
    for variable in order:
        states, parents, table = nodes[variable]
        state_ids = identifiers(states, ascii_only=False)
        properties = {_STATE + state_id: state for state, state_id in state_ids.items() if state_id != state}
        if node_ids[variable] != variable:
            properties[_NAME] = variable
        if reordered:
            properties[_POSITION] = positions[variable]
        content = [f'<state id="{state_id}" />' for state_id in state_ids.values()]
        if parents:
            content.append(f"<parents>{' '.join(node_ids[parent] for parent in parents)}</parents>")
        content.append(f"<probabilities>{' '.join(write_rows(table))}</probabilities>")
        content += [f'<property id="{key}">{escape(value)}</property>' for key, value in properties.items()]
        lines += [
            f'    <cpt id="{node_ids[variable]}">',
            *(f"      {line}" for line in content),
            "    </cpt>",
        ]
    lines += ["  </nodes>", "  <extensions>", '    <genie version="1.0" app="pgfs" name="unknown">']
    for variable, (column, row) in _layout(nodes, order).items():
        left, top = 20 + 140 * column, 20 + 100 * row
        box = f"<position>{left} {top} {left + 110} {top + 50}</position>"
        lines.append(
            f'      <node id="{node_ids[variable]}"><name>{escape(variable)}</name>{_STYLE}{box}</node>'
        )
    return "\n".join([*lines, "    </genie>", "  </extensions>", "</smile>", ""])


def _layout(nodes: Nodes, order: tuple[str, ...]) -> dict[str, tuple[int, int]]:
    """A column and a row for each variable, below its parents, for GeNIe to draw."""
    places: dict[str, tuple[int, int]] = {}
    columns: defaultdict[int, count[int]] = defaultdict(count)
    for variable in order:
        row = max((places[parent][1] + 1 for parent in nodes[variable][1]), default=0)
        places[variable] = next(columns[row]), row
    return places


def _properties(node: Element) -> dict[str, str]:
    return {element.attribute("id"): element.text for element in node.all("property")}


def _state_ids(node: Element) -> list[str]:
    return [state.attributes.get("id") or str(position) for position, state in enumerate(node.all("state"))]


def _words(node: Element, tag: str) -> list[str]:
    element = node.optional(tag)
    return element.text.split(None, limits.ALL_STATES) if element else []


def _written_by_pyagrum(root: Element) -> bool:
    """pyAgrum signs its files, and lists their tables in an order that is not GeNIe's."""
    editors = [editor for extensions in root.all("extensions") for editor in extensions.all("genie")]
    return any(editor.attributes.get("app", "").startswith("aGrUM") for editor in editors)


def _cpt(node: Element, family: Family) -> Table:
    probabilities = node.one("probabilities", family.variable)
    return family.table(probabilities.text, probabilities.line)


def _deterministic(node: Element, family: Family) -> Table:
    """`resultingstates` names the certain state of each row."""
    element = node.one("resultingstates", family.variable)
    n_rows = math.prod(family.shape[:-1])
    results = element.text.split(None, n_rows)
    positions = {state: position for position, state in enumerate(_state_ids(node))}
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


def _noisy_max(node: Element, family: Family) -> Table:
    """Each parent, and a leak, proposes a state on its own; the node takes the earliest one proposed.

    `strengths` lists, parent by parent, the positions of its states from strongest to weakest.
    `parameters` holds a distribution of proposals for each of those in turn, and last the leak's.
    These are Díez's net parameters: a parent's do not include the leak.
    """
    element, n_states = node.one("parameters", family.variable), len(family.states)
    size = (sum(family.shape[:-1]) + 1) * n_states
    numbers = read_numbers(element.text, size, element.line)
    if len(numbers) != size:
        raise error_at(element.line, f"The noisy-MAX node {family.variable!r} needs {size} parameters.")
    proposals = np.reshape(numbers, (-1, n_states))
    if not (
        0 <= proposals.min() <= proposals.max() < 2 and abs(proposals.sum(axis=1) - 1).max() <= ROW_TOLERANCE
    ):
        raise error_at(
            element.line,
            f"The parameters of {family.variable!r} must be distributions of {n_states} numbers each.",
        )
    proposals /= proposals.sum(axis=1, keepdims=True)

    strengths, table, start = _words(node, "strengths"), proposals[-1], 0
    for parent, states in family.parents.items():
        positions, stop = list(map(str, range(len(states)))), start + len(states)
        order = strengths[start:stop] if strengths else positions
        if sorted(order) != sorted(positions) or len(strengths) >= len(proposals):
            raise error_at(
                node.line, f"The strengths of {family.variable!r} must list each state of {parent!r} once."
            )
        by_state = proposals[start:stop][np.argsort(list(map(int, order)))]
        table, start = _earlier(table[..., None, :], by_state), stop
    return table


def _earlier(first: Table, second: Table) -> Table:
    """The distribution of the earlier of two independent states. It never subtracts, so tiny values last."""
    return first * (second + _later(second)) + second * _later(first)


def _later(distribution: Table) -> Table:
    """For each state, the probability of a later one."""
    tails = np.zeros_like(distribution)
    tails[..., :-1] = distribution[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return tails


_BUILDERS: dict[str, tuple[Callable[[Element, Family], Table], tuple[str, ...]]] = {
    "cpt": (_cpt, ("probabilities",)),
    "deterministic": (_deterministic, ("resultingstates",)),
    "noisymax": (_noisy_max, ("strengths", "parameters")),
}
