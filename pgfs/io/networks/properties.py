"""Fitting a network to what a format and its other readers allow, and undoing that on loading.

A name that is not allowed gets a stand-in, a variable with one state gets a second that never occurs, and a
noisy node may have its states reversed. Each change is recorded in a property whose name starts with `pgfs_`,
and so is whatever the format has no field for. Other programs pass over these properties.
"""

import json
import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np

from pgfs._utils.names import listing
from pgfs.errors import FormatError, InputError
from pgfs.io import limits
from pgfs.io.networks.nodes import NO_INFO, Contents, Utility, VariableInfo, parents_first, repeated, stated
from pgfs.io.networks.noisy import NoisyMax, inactive_states

_NAME, _STATE, _ORDER = "pgfs_name", "pgfs_state_", "pgfs_position"
_REVERSED, _PADDING = "pgfs_reversed", "pgfs_padding"
_KEYS = {own.name: f"pgfs_{own.name}" for own in fields(VariableInfo) if own.name not in ("position", "size")}
_TEXT_FIELDS = ("role", "unit", "title", "comment")
_SYMBOLS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "..": "_to_"}
_NOT_IN_IDENTIFIER = re.compile(r"[<>]=?|\.\.|\W", re.ASCII)
_MINUS = re.compile(r"(?<![\w ])-(?=\d)")
# pgmpy's readers look for these words everywhere, even inside quotes.
_KEYWORD_START = re.compile(r"v(?=ariable)|p(?=robability|otential)|n(?=ode )")


class Dialect(NamedTuple):
    """What a format can hold. The patterns match the names that pyAgrum and pgmpy can read in it too."""

    variable: str
    state: str
    native: Callable[[VariableInfo], dict[str, Any]]
    """The fields that the format has places for, as they would be read back from there."""
    has_diagrams: bool = True
    has_noisy_nodes: bool = False
    needs_two_states: bool = True
    needs_parents_first: bool = False
    ignores_case: bool = False
    longest_stand_in: int | None = None
    omits: tuple[str, ...] = ()
    """The fields that are not kept even as properties."""


def percent_encode(value: str) -> str:
    """A property's value in characters that mean nothing to any reader. `urllib.parse.unquote` undoes it."""
    encoded = quote(value, safe=" !#$'()+,:?@[]^|")
    return _KEYWORD_START.sub(lambda letter: f"%{ord(letter[0]):X}", encoded)


def keeps_parameters(noisy: NoisyMax, dialect: Dialect) -> bool:
    """Whether a noisy node is saved as one. GeNIe needs a state of each parent that has no effect."""
    return dialect.has_noisy_nodes and min(noisy.shape) > 1 and inactive_states(noisy) is not None


def adapt(contents: Contents, dialect: Dialect) -> Contents:
    """The contents as the format's writer takes them."""
    contents = _expanded(contents, dialect)
    nodes = contents.nodes
    properties: dict[Any, dict[str, str]] = {name: {} for name in [None, *nodes, *contents.utilities]}
    picks: dict[str, list[int]] = {}
    for name, (states, _, table) in nodes.items():
        if isinstance(table, NoisyMax) and not table.descending:
            picks[name], properties[name][_REVERSED] = [*range(len(states))][::-1], "true"
        elif len(states) == 1 and dialect.needs_two_states:
            picks[name], properties[name][_PADDING] = [0, 0], _padding(states[0])
    contents = _with_states(contents, picks)

    names = stand_ins([*nodes, *contents.utilities], dialect.variable, dialect, dialect.ignores_case)
    by_states = {own: stand_ins(own, dialect.state, dialect) for own, _, _ in contents.nodes.values()}
    states_of = {name: by_states[own] for name, (own, _, _) in contents.nodes.items() if by_states[own]}
    for name, stand_in in states_of.items():
        properties[name] |= {_STATE + new: state for state, new in stand_in.items()}
    for name in names:
        properties[name][_NAME] = name
    contents = _renamed(replace(contents, properties=properties), names, states_of)

    contents.info = {
        key: _split(own, contents.properties[key], dialect) for key, own in contents.info.items()
    }
    for name, stand_in_name in names.items():  # so that other programs show the real name
        info = contents.info.get(stand_in_name, NO_INFO)
        if not info.title and (title := dialect.native(VariableInfo(title=name)).get("title")) == name:
            contents.info[stand_in_name] = replace(info, title=title)
    return _sorted(contents) if dialect.needs_parents_first else contents


def restore(contents: Contents, dialect: Dialect) -> Contents:
    """Undo `adapt`, as far as the file's properties still fit it: another program may have edited it."""
    properties = contents.properties
    if properties:
        for name, own in properties.items():
            if name is None or name in contents.nodes or name in contents.utilities:
                contents.info[name] = _joined(name, contents.info.get(name, NO_INFO), own, dialect)
        contents = _with_true_names(contents)
        contents = _with_states(contents, _original_states(contents))
        order = [contents.properties.get(name, {}).get(_ORDER, "") for name in contents.nodes]
        if all(map(str.isdecimal, order)):
            ranked = sorted(zip(map(float, order), contents.nodes, strict=True))
            contents.nodes = {name: contents.nodes[name] for _, name in ranked}
    for name, info in contents.info.items():
        if info.title == name:
            contents.info[name] = replace(info, title="")
    return contents


def stand_ins(
    names: Collection[str], allowed: str, dialect: Dialect, ignore_case: bool = False
) -> dict[str, str]:
    """A distinct identifier for each of the names that the pattern `allowed` does not match."""
    is_allowed = re.compile(allowed).fullmatch
    key = str.casefold if ignore_case else str
    kept = {key(name): name for name in reversed([*names]) if is_allowed(name)}
    chosen, copies = {}, dict[str, int]()
    for name in names if len(kept) < len(names) else ():
        if kept.get(key(name)) != name:
            stem = _NOT_IN_IDENTIFIER.sub(lambda found: _SYMBOLS.get(found[0], "_"), _MINUS.sub("m", name))
            identifier = stem = (stem if stem[:1].isalpha() else f"x{stem}")[: dialect.longest_stand_in]
            while key(identifier) in kept or not is_allowed(identifier):
                copies[stem] = copies.get(stem, 1) + 1
                identifier = f"{stem}_{copies[stem]}"
            kept[key(identifier)] = chosen[name] = identifier
    return chosen


def _padding(state: str) -> str:
    return "never" if state != "never" else "impossible"


def _expanded(contents: Contents, dialect: Dialect) -> Contents:
    """With full tables for the noisy nodes that the format cannot hold."""
    nodes, cells = dict(contents.nodes), 0
    noisy = {name: table for name, (_, _, table) in nodes.items() if isinstance(table, NoisyMax)}
    noisy = {name: table for name, table in noisy.items() if not keeps_parameters(table, dialect)}
    for name, table in noisy.items():
        cells += math.prod(table.shape)
        what = f"probabilities in the full tables that this format needs for noisy nodes up to {name!r}"
        limits.check(cells, limits.CELLS, what)
    nodes |= {name: (*nodes[name][:2], table.expand()) for name, table in noisy.items()}
    return replace(contents, nodes=nodes)


def _with_states(contents: Contents, picks: Mapping[str, list[int]]) -> Contents:
    """With some variables' states reversed, padded (`[0, 0]`) or unpadded (`[0]`), in every table."""
    if not picks:
        return contents

    def taken(table: Any, axes: tuple[str, ...]) -> Any:
        for axis, name in enumerate(axes):
            table = table.take(picks[name], axis) if name in picks else table
        return table

    nodes, info = {}, dict(contents.info)
    for name, (states, parents, table) in contents.nodes.items():
        pick = picks.get(name)
        if isinstance(table, NoisyMax):
            step = -1 if pick else 1
            pairs = zip(table.effects, parents, strict=True)
            effects = [taken(effect, (parent,))[:, ::step] for effect, parent in pairs]
            table = NoisyMax(effects, table.leak[::step], descending=table.descending != bool(pick))
        elif table is not None:
            table = taken(table, (*parents, name)) * ([1, 0] if pick == [0, 0] else 1)
        if pick == [0, 0]:
            states = states[0], _padding(states[0])
        elif pick:
            states = tuple(states[index] for index in pick)
            if len(pick) > 1 and (own := info.get(name)):
                info[name] = replace(
                    own, edges=own.edges[::-1], values=own.values[::-1], state_titles=own.state_titles[::-1]
                )
        nodes[name] = states, parents, table
    utilities = {name: Utility(of, taken(table, of)) for name, (of, table) in contents.utilities.items()}
    return replace(contents, nodes=nodes, utilities=utilities, info=info)


def _original_states(contents: Contents) -> dict[str, list[int]]:
    picks = {}
    for name, (states, _, table) in contents.nodes.items():
        own = contents.properties.get(name, {})
        if _REVERSED in own and len(states) > 1:
            picks[name] = [*range(len(states))][::-1]
        elif states[1:] == (own.get(_PADDING),) and not isinstance(table, NoisyMax):
            picks[name] = [0]
    return picks


def _renamed(contents: Contents, names: Mapping[str, str], states: Mapping[Any, dict[str, str]]) -> Contents:
    def new(olds: tuple[str, ...], mapping: Mapping[str, str] | None) -> tuple[str, ...]:
        return tuple(mapping.get(old, old) for old in olds) if mapping else olds

    def keyed(by_name: Mapping[Any, Any]) -> dict[Any, Any]:
        return {names.get(name, name): value for name, value in by_name.items()}

    nodes = {
        name: (new(own, states.get(name)), new(parents, names), table)
        for name, (own, parents, table) in contents.nodes.items()
    }
    utilities = {name: Utility(new(of, names), table) for name, (of, table) in contents.utilities.items()}
    info = {
        name: replace(own, faults=new(own.faults, states[name])) if own.faults and name in states else own
        for name, own in contents.info.items()
    }
    return replace(
        contents,
        nodes=keyed(nodes),
        utilities=keyed(utilities),
        info=keyed(info),
        properties=keyed(contents.properties),
    )


def _with_true_names(contents: Contents) -> Contents:
    properties = {name: contents.properties.get(name, {}) for name in [*contents.nodes, *contents.utilities]}
    names = {name: own.get(_NAME, name) for name, own in properties.items()}
    if twice := repeated([*names.values()]):
        raise FormatError(f"More than one node is called {listing(twice)} by the property {_NAME}.")
    states = {
        name: {key.removeprefix(_STATE): state for key, state in own.items() if key.startswith(_STATE)}
        for name, own in properties.items()
    }
    return _renamed(contents, names, states)


def _sorted(contents: Contents) -> Contents:
    order = parents_first({name: parents for name, (_, parents, _) in contents.nodes.items()})
    if order != tuple(contents.nodes):
        for position, name in enumerate(contents.nodes):
            contents.properties[name][_ORDER] = str(position)
    return replace(contents, nodes={name: contents.nodes[name] for name in order})


def _split(info: VariableInfo, properties: dict[str, str], dialect: Dialect) -> VariableInfo:
    """The part that the format has places for. The rest is added to the properties."""
    native = dialect.native(info)
    if _PADDING in properties:
        native |= {"edges": (), "values": (), "state_titles": ()}
    for name, value in stated(info).items():
        if name in _KEYS and name not in dialect.omits and native.get(name) != value:
            properties[_KEYS[name]] = value if name in _TEXT_FIELDS else json.dumps(value)
    return VariableInfo(**native)


def _joined(name: str | None, info: VariableInfo, properties: dict[str, str], dialect: Dialect) -> Any:
    """The inverse of `_split`. A field that was edited since then wins over its property."""
    try:
        saved: dict[str, Any] = {
            field: properties[key] if field in _TEXT_FIELDS else json.loads(properties[key])
            for field, key in _KEYS.items()
            if key in properties
        }
        native, present = dialect.native(VariableInfo(**saved)), stated(info)
        kept = {key: value for key, value in saved.items() if present.get(key) in (None, native.get(key))}
        return replace(info, **kept) if kept else info
    except (InputError, ValueError, RecursionError) as error:
        raise FormatError(f"A pgfs_ property of {name or 'the network'!r} is damaged: {error}") from None


def is_rising(numbers: tuple[float, ...]) -> bool:
    """Whether edges or values are in the order that most formats need."""
    return bool(np.all(np.less(numbers[:-1], numbers[1:])))
