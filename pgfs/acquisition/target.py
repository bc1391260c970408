"""What is to be decided: the state of one variable or of several, or an action."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Flags, Floats, Integers
from pgfs._utils.names import Names, listing
from pgfs.errors import Hint, InputError
from pgfs.graphs import Network
from pgfs.inference.limits import MEMORY_LIMIT, check_size
from pgfs.tables.coders import Combinations, indicators

MOST_COMBINATIONS = 256
"""Past this many combinations of their states, several targets are not enumerated."""

_Table = tuple[tuple[str, ...], Floats]
"""Some variables, and a table by their states and then by action."""


class Target:
    """The target variables, in *groups* whose joint states are tracked, side by side, as *labels*.

    Targets whose errors are counted `together` form one group if they have few combinations. Otherwise each
    is one. With `all_right`, confidence is that of every target's being right at once.
    """

    members: Integers | None = None
    """Where one variable stands for all the targets: by target and label, that target's state."""
    barred: frozenset[str] = frozenset()
    """What cannot be seen before deciding: the decision itself, and all that it affects."""

    def __init__(
        self,
        network: Network,
        target: str | Iterable[str],
        *,
        together: bool = False,
        all_right: bool = False,
    ) -> None:
        self.is_list = isinstance(target, Iterable) and not isinstance(target, str)
        self.names = tuple(network.variable(name) for name in (target if self.is_list else [target]))
        if not self.names or len(set(self.names)) < len(self.names):
            raise InputError(
                f"target must name one or more different variables, not [{listing(self.names)}]."
            )
        self.coders = [network.coder(name) for name in self.names]
        self.sizes = [len(coder.states) for coder in self.coders]
        self.together, self._all_right = together and len(self.names) > 1, all_right
        self._marked = [network.info(name).faults for name in self.names]
        self.enumerated = self.together and math.prod(self.sizes) <= MOST_COMBINATIONS
        self.groups: list[tuple[str, ...]] = (
            [self.names] if self.enumerated else [(name,) for name in self.names]
        )

    @cached_property
    def bounds(self) -> Integers:
        """Where each group's labels start, and where the last stops."""
        return np.cumsum([0, *map(math.prod, self._shapes)])

    @property
    def n_labels(self) -> int:
        return int(self.bounds[-1])

    @property
    def is_diagram(self) -> bool:
        return bool(self.barred)

    @property
    def jointly(self) -> bool:
        return self._all_right and len(self.groups) > 1

    @property
    def needs_search(self) -> bool:
        """Whether the best decision is a combination that the targets' own posteriors do not settle."""
        return self.together and not self.enumerated

    @property
    def choices(self) -> tuple[Any, ...]:
        """What one decision may be."""
        return () if self.is_list else self.coders[0].labels

    @cached_property
    def _shapes(self) -> list[list[int]]:
        size = dict(zip(self.names, self.sizes, strict=True))
        return [[size[name] for name in group] for group in self.groups]

    def states_of(self, actions: Integers) -> NDArray[np.intp]:
        """By row, each target's state, from the objective's actions."""
        return np.stack(np.unravel_index(actions[:, 0], self.sizes), axis=-1) if self.enumerated else actions

    def marginals(self, posteriors: Floats) -> Floats:
        """Each target's own posterior, side by side."""
        return posteriors @ self._flags if self.enumerated else posteriors

    @cached_property
    def _flags(self) -> Floats:
        """By label, the states that it gives the targets. Each target is read from its first group."""
        flags = np.zeros((self.n_labels, sum(self.sizes)))
        starts = np.cumsum([0, *self.sizes])
        unread = dict(zip(self.names, starts, strict=False))
        for group, shape, first in zip(self.groups, self._shapes, self.bounds, strict=False):
            labels = np.arange(math.prod(shape))
            for name, states in zip(group, np.unravel_index(labels, shape), strict=True):
                if name in unread:
                    flags[first + labels, unread.pop(name) + states] = 1
        return flags

    def faults(self, prior: Floats) -> Flags:
        """Which of the `marginals` are faults: a target's marked states, or else all but its likeliest."""
        chances, faults = iter(self.marginals(prior).tolist()), []
        for coder, marked in zip(self.coders, self._marked, strict=True):
            own = dict(zip(coder.states, chances, strict=False))
            normal = max(own, key=own.__getitem__)
            faults += [state in marked if marked else state != normal for state in coder.states]
        return np.array(faults)

    def check_observable(self, names: Iterable[str]) -> None:
        if self.barred and (later := [name for name in names if name in self.barred]):
            raise InputError(
                f"{listing(later)} cannot be bought or known before the decision, which sets or affects it."
            )

    @cached_property
    def pairs(self) -> list[tuple[str, Any]]:
        """The target and state of each of the `marginals`."""
        return [
            (name, label)
            for name, coder in zip(self.names, self.coders, strict=True)
            for label in coder.labels
        ]

    @cached_property
    def index(self) -> pd.Index:
        if not self.is_list:
            return pd.Index(self.coders[0].labels)
        return pd.MultiIndex.from_tuples(self.pairs, names=["target", "state"])

    def series(self, posterior: Floats) -> pd.Series:
        return pd.Series(
            self.marginals(posterior), self.index.copy(), name=None if self.is_list else self.names[0]
        )

    def decision(self, states: Iterable[int]) -> Any:
        """A state's label, or with a list of targets, {target: label}."""
        labels = [coder.labels[state] for coder, state in zip(self.coders, states, strict=True)]
        return dict(zip(self.names, labels, strict=True)) if self.is_list else labels[0]

    def decisions(self, states: NDArray[np.intp], index: pd.Index) -> pd.Series | pd.DataFrame:
        columns = zip(self.names, self.coders, states.T, strict=True)
        frame = pd.DataFrame({name: pd.Index(coder.labels).take(own) for name, coder, own in columns}, index)
        return frame if self.is_list else frame[self.names[0]]

    def states(self, decision: Any) -> list[int]:
        """The inverse of `decision`."""
        labels = [decision[name] for name in self.names] if self.is_list else [decision]
        return [coder.code(label) for coder, label in zip(self.coders, labels, strict=True)]


class Combined(Target):
    """Several targets that one variable settles. Its states, the combinations that occur, are the labels.

    A decision is one of those states, and shows as a value for each target.
    """

    def __init__(self, coder: Combinations, *, together: bool) -> None:
        self.is_list, self.table, self._all_right = True, coder.table, True
        self.names, self.coders = tuple(coder.members), list(coder.members.values())
        self.sizes = [len(member.states) for member in self.coders]
        self.together = self.enumerated = together
        self._marked = [()] * len(self.names)
        self.groups, self._shapes = [(coder.variable,)], [[len(coder.table)]]
        self.members = np.array([np.unique(states, return_inverse=True)[1] for states in coder.table.T])
        self._flags = indicators(coder.table.T, self.sizes)

    def states_of(self, actions: Integers) -> NDArray[np.intp]:
        return actions

    def marginals(self, posteriors: Floats) -> Floats:
        return posteriors @ self._flags

    def decision(self, states: Iterable[int]) -> Any:
        return super().decision(self.table[next(iter(states))])

    def decisions(self, states: NDArray[np.intp], index: pd.Index) -> pd.Series | pd.DataFrame:
        return super().decisions(self.table[states[:, 0]].astype(np.intp), index)

    def states(self, decision: Any) -> list[int]:
        if not (matches := (self.table == super().states(decision)).all(axis=1)).any():
            raise InputError(f"{decision!r} is not among the combinations that this model learned.")
        return [int(matches.argmax())]


class Actions(Target):
    """One choice among actions, whose utilities add up. The targets are the variables that those depend on.

    Few combinations form one group. Otherwise each utility's variables do, so that many utilities stay cheap.
    """

    def __init__(
        self,
        network: Network,
        target: str | list[str],
        name: str,
        actions: Sequence[Any],
        utilities: list[_Table],
    ) -> None:
        super().__init__(network, target, all_right=True)
        self.name, self.actions, self.enumerated = name, tuple(actions), True
        self.groups = [self.names]
        if math.prod(self.sizes) > MOST_COMBINATIONS:
            self.groups = []
            for scope in sorted((scope for scope, _ in utilities), key=len, reverse=True):
                if not any(set(scope) <= set(group) for group in self.groups):
                    self.groups.append(scope)
        self._parts = utilities

    @cached_property
    def utilities(self) -> list[Floats]:
        """For each group, by label and action."""
        tables = [np.zeros((*shape, len(self.actions))) for shape in self._shapes]
        for scope, table in self._parts:
            group, total = next(
                pair for pair in zip(self.groups, tables, strict=True) if set(scope) <= set(pair[0])
            )
            axes = [*map(group.index, scope), len(group)]
            total += np.expand_dims(table.transpose(np.argsort(axes)), [*{*range(len(group))} - {*axes}])
        return [table.reshape(-1, len(self.actions)) for table in tables]

    @property
    def regrets(self) -> list[Floats]:
        return [table.max(axis=1, keepdims=True) - table for table in self.utilities]

    @property
    def choices(self) -> tuple[Any, ...]:
        return self.actions

    def states_of(self, actions: Integers) -> NDArray[np.intp]:
        return actions

    def decision(self, states: Iterable[int]) -> Any:
        return self.actions[next(iter(states))]

    def decisions(self, states: NDArray[np.intp], index: pd.Index) -> pd.Series:
        return pd.Series(
            pd.Index(self.actions, tupleize_cols=False).take(states[:, 0]), index, name=self.name
        )

    def states(self, decision: Any) -> list[int]:
        return [Names(map(str, self.actions), "possible action").index(decision)]


def make_target(
    network: Network, target: str | Iterable[str] | None, utility: Any, *, together: bool, all_right: bool
) -> Target:
    """From an acquirer's arguments. Without a `target`, the network says what is to be decided."""
    names_decision = isinstance(target, str) and network.variable(target) == network.decision
    if utility is None and network.decision is not None and (target is None or names_decision):
        return _actions_of_diagram(network, network.decision)
    if target is None:
        if not network.targets:
            raise InputError("This network marks no target.", Hint("Name one with {target}."))
        target = _one_or_list(network.targets)
    if utility is not None:
        return _actions_of_table(network, target, utility)
    if isinstance(target, str) and isinstance(coder := network.coder(target), Combinations):
        return Combined(coder, together=together)
    return Target(network, target, together=together, all_right=all_right)


def _one_or_list(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


def _actions_of_diagram(network: Network, decision: str) -> Actions:
    """Each utility is averaged over what the decision affects, leaving a table over what it does not."""
    affected = {decision: None}
    for name in network.topological_order:
        if any(parent in affected for parent in network.parents(name)):
            affected[name] = None
    utilities, actions = [], network.coder(decision).labels
    for parents, table in network.utilities.values():
        scope = list(parents)
        if decision not in scope:
            scope = [*scope, decision]
            table = np.multiply.outer(table, np.ones(len(actions)))
        for name in reversed([*affected][1:]):
            if name in scope:
                family = [*network.parents(name), name]
                axis = {variable: at for at, variable in enumerate(dict.fromkeys([*scope, *family]))}
                left = [variable for variable in axis if variable != name]
                cells = math.prod(len(network.states(variable)) for variable in left)
                check_size(cells, MEMORY_LIMIT, "Let the utilities depend on fewer variables")
                own, given, kept = ([axis[variable] for variable in part] for part in (scope, family, left))
                operands: list[Any] = [table, own, network.table(name), given, kept]
                scope, table = left, np.einsum(*operands)
        table = np.moveaxis(table, scope.index(decision), -1)
        utilities.append((tuple(name for name in scope if name != decision), table))
    relevant = {name for scope, _ in utilities for name in scope}
    if not relevant:
        raise InputError(
            f"No utility depends on anything that could be learned before the decision {decision!r}.",
            Hint("To diagnose a variable instead, name it with {target}."),
        )
    names = _one_or_list([name for name in network.variables if name in relevant])
    target = Actions(network, names, decision, actions, utilities)
    target.barred = frozenset(affected)
    return target


def _actions_of_table(network: Network, target: str | Iterable[str], utility: pd.DataFrame) -> Actions:
    """From a table of states by actions. With several targets, each row names a state of every one."""
    if not isinstance(utility, pd.DataFrame) or utility.empty or utility.columns.has_duplicates:
        raise InputError(
            "utility must be a DataFrame with a row for each state and one column for each action."
        )
    plain, rows = Target(network, target), utility.index
    if rows.nlevels != len(plain.names):
        raise InputError(f"utility's index needs a level for each of {listing(plain.names)}.")
    if set(rows.names) == set(plain.names) and isinstance(rows, pd.MultiIndex):
        rows = rows.reorder_levels(plain.names)
    states = [
        [
            *map(
                Names(coder.states, f"state of {name!r}, as each row of utility must be").index,
                rows.get_level_values(level),
            )
        ]
        for level, (name, coder) in enumerate(zip(plain.names, plain.coders, strict=True))
    ]
    if len(rows) != math.prod(plain.sizes) or len({*zip(*states, strict=True)}) != len(rows):
        raise InputError(f"utility needs one row for each state of {listing(plain.names)}, and no more.")
    for row, cells in zip(rows, utility.to_numpy(object).tolist(), strict=True):
        for action, cell in zip(utility.columns, cells, strict=True):
            if isinstance(cell, bool) or not isinstance(cell, Real) or not math.isfinite(cell):
                raise InputError(
                    f"The utility of {action!r} for {row!r} must be a finite number, not {cell!r}."
                )
    table = np.empty((*plain.sizes, utility.shape[1]))
    table[tuple(states)] = utility.to_numpy(float)
    names = list(plain.names) if plain.is_list else plain.names[0]
    return Actions(
        network,
        names,
        str(utility.columns.name or "action"),
        utility.columns.tolist(),
        [(plain.names, table)],
    )
