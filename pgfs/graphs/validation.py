"""The checks on a network's names, tables and other parts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.names import Names, listing
from pgfs._utils.options import one_of
from pgfs.errors import InputError, NetworkError
from pgfs.io.networks.nodes import NO_INFO, NodeFamily, Utility, VariableInfo, normalise, repeated
from pgfs.io.networks.noisy import NoisyMax, NoisyOr, bind
from pgfs.tables.coders import Coder
from pgfs.tables.intervals import check_counts

Lists = dict[str, tuple[str, ...]]
"""For each variable, its states or its parents."""
_INFO_FIELDS = [field.name for field in fields(VariableInfo)]


def distinct_names(names: Any, what: str) -> tuple[str, ...]:
    """The names as text, in their order."""
    if isinstance(names, (str, bytes, set, frozenset)) or not hasattr(names, "__iter__"):
        raise NetworkError(f"The {what} must be a list of names, not {names!r}.")
    texts = tuple(map(str, names))
    if twice := repeated(texts):
        raise NetworkError(f"The {what} hold {listing(twice)} more than once.")
    return texts


def known_names(variables: Names, names: Any, what: str) -> tuple[str, ...]:
    """Distinct variables, as the network spells them."""
    given = distinct_names(names, what)
    if variables.exact.keys() >= set(given):
        return given
    try:
        exact = [*map(variables.name, given)]
    except InputError as error:
        raise NetworkError(f"Among the {what}, {error}") from None
    return distinct_names(exact, what)


def entries(variables: Names, given: Iterable[Any]) -> tuple[Lists, Lists, dict[str, Any]]:
    """Each variable's states, parents and unchecked table, from its `(states, parents, table)`."""
    states, parents, values = {}, {}, {}
    for variable, entry in zip(variables.names, given, strict=True):
        if not isinstance(entry, (tuple, list)) or len(entry) != 3:
            raise NetworkError(f"{variable!r} must be given as (states, parents, table).")
        states[variable] = distinct_names(entry[0], f"states of {variable!r}")
        parents[variable] = known_names(variables, entry[1], f"parents of {variable!r}")
        values[variable] = entry[2]
        if not states[variable]:
            raise NetworkError(f"{variable!r} needs at least one state.")
    return states, parents, values


def matching_coders(variables: Names, coders: Mapping[str, Coder], states: Lists) -> dict[str, Coder]:
    """The coders, each of which must have its variable's states."""
    matched = dict(zip(known_names(variables, coders, "coders"), coders.values(), strict=True))
    for variable, coder in matched.items():
        if tuple(coder.states) != states[variable]:
            raise NetworkError(
                f"The coder of {variable!r} has the states {listing(coder.states)}, "
                f"but the variable has {listing(states[variable])}."
            )
    return matched


def checked_info(
    name: str, given: Any, states: tuple[str, ...], base: VariableInfo = NO_INFO
) -> VariableInfo:
    """Info that fits the states, from a `VariableInfo` or a mapping of the fields to change in `base`."""
    if not isinstance(given, (VariableInfo, Mapping)):
        raise NetworkError(f"The info of {name!r} must be a mapping such as {{'price': 5}}, not {given!r}.")
    try:
        info = given
        if not isinstance(info, VariableInfo):
            info = replace(
                base, **{one_of(key, _INFO_FIELDS, "a field"): value for key, value in info.items()}
            )
        if info.faults and not set(info.faults).issubset(states):
            info = replace(info, faults=tuple(map(Names(states, "state").name, info.faults)))
    except InputError as error:
        raise NetworkError(f"In the info of {name!r}, {error}") from None
    check_counts(name, len(states), info.edges, info.values)
    if info.state_titles and len(info.state_titles) != len(states):
        raise NetworkError(f"{name!r} has {len(states)} states, but {len(info.state_titles)} state_titles.")
    return info


def checked_utilities(variables: Names, utilities: Any, states: Lists) -> dict[str, Utility]:
    """Read-only copies, which hold a finite number for each combination of their parents' states."""
    if not isinstance(utilities, Mapping):
        raise NetworkError("utilities must be given as {name: (parents, table)}.")
    checked = {}
    for name, entry in zip(distinct_names(utilities, "utilities"), utilities.values(), strict=True):
        if name in variables.exact:
            raise NetworkError(f"{name!r} is the name of both a variable and a utility.")
        if not isinstance(entry, tuple | list) or len(entry) != 2:
            raise NetworkError(f"The utility {name!r} must be given as (parents, table).")
        parents = known_names(variables, entry[0], f"parents of {name!r}")
        shape = tuple(len(states[parent]) for parent in parents)
        if (table := _numbers(entry[1], shape)) is None or not np.isfinite(table).all():
            raise NetworkError(
                f"The utility {name!r} must hold finite numbers of shape {shape}: an axis a parent."
            )
        table += 0.0  # as in `normalise`
        table.flags.writeable = False
        checked[name] = Utility(parents, table[...])
    return checked


def normalised_tables(
    values: Mapping[str, Any], states: Lists, parents: Lists
) -> dict[str, Floats | NoisyMax]:
    """Read-only copies in which every row is a distribution. Tables of one shape are checked as one array."""

    def family(variable: str) -> NodeFamily:
        return NodeFamily(
            variable, states[variable], {parent: states[parent] for parent in parents[variable]}
        )

    alike, tables = defaultdict(list), dict[str, Floats | NoisyMax]()
    for variable, own in parents.items():
        if isinstance(values[variable], (NoisyOr, NoisyMax)):
            tables[variable] = bind(values[variable], family(variable))
        else:
            alike[tuple([len(states[name]) for name in (*own, variable)])].append(variable)
    for shape, members in alike.items():
        if (stack := _numbers([values[name] for name in members], (len(members), *shape))) is None:
            culprit = next(name for name in members if _numbers(values[name], shape) is None)
            raise _misshapen(family(culprit), values[culprit])
        rows = stack.reshape(-1, shape[-1])
        if (faulty := normalise(rows)) is not None:
            member, row = divmod(faulty, len(rows) // len(members))
            raise NetworkError(
                f"The row for {family(members[member]).row(row)} must hold probabilities that sum to 1, "
                f"but holds {listing(numbers := rows[faulty].tolist())} (sum {sum(numbers):g})."
            )
        stack.flags.writeable = False  # and its views cannot be made writeable again
        tables.update(zip(members, stack, strict=True))
    return tables


def _numbers(values: Any, shape: tuple[int, ...]) -> Floats | None:
    """A copy of the values, or None unless they are numbers of this shape."""
    try:
        numbers = np.array(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if numbers.shape == shape else None


def _misshapen(family: NodeFamily, values: Any) -> NetworkError:
    """The error for a table of the wrong form, with the first row that is at fault."""
    variable, shape = family.variable, family.shape
    rule = f"The table of {variable!r} must be numbers of shape {shape}: an axis a parent, then its states."
    for number, index in enumerate(np.ndindex(shape[:-1])):
        row = values
        try:
            for state in index:
                row = row[state]
            if np.asarray(row, dtype=np.float64).shape == shape[-1:]:
                continue
            fault = f"has shape {np.shape(row)}"
        except LookupError:
            fault = "is absent"
        except (TypeError, ValueError, OverflowError):
            fault = "is not a list of numbers"
        return NetworkError(f"{rule} The row for {family.row(number)} {fault}.")
    return NetworkError(f"{rule} It has too many rows.")
