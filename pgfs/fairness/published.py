"""SeqSel and GrpSel (Galhotra, Shanmugam, Sattigeri and Varshney, SIGMOD 2022).

Phase 1 admits a candidate that is independent of the sensitive attribute given some subset of the
admissible features. Phase 2 admits one that is independent of the target given those and all of phase 1.
A test that fails to reject counts as independence, so few rows admit proxies: `pgfs.audit` does not.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import pandas as pd

from pgfs._utils.names import OneOrMore
from pgfs._utils.options import whole_number
from pgfs._utils.seeds import Seed, as_generator
from pgfs.errors import InputError, TooLargeError
from pgfs.fairness.by_graph import as_dag, is_graph, roles_in
from pgfs.fairness.columns import check_labelled, read_sensitive
from pgfs.fairness.oracles import Oracle, oracle_for
from pgfs.fairness.roles import Roles
from pgfs.tables.frames import as_frame

MOST_ADMISSIBLE = 20
Given = tuple[str, ...]


@dataclass(frozen=True, repr=False, eq=False)
class Selection:
    """What SeqSel or GrpSel chose. `table` has each candidate's phase (0 if none) and conditioning set."""

    roles: Roles
    table: pd.DataFrame
    n_tests: int

    @property
    def selected(self) -> list[str]:
        """The candidates of both phases."""
        return self.table.index[self.table["phase"] > 0].tolist()

    @property
    def usable(self) -> list[str]:
        """The admissible features and the selected ones."""
        return [*self.roles.admissible, *self.selected]

    def phase(self, number: int) -> list[str]:
        """The candidates that phase 1 or 2 admitted."""
        return self.table.index[self.table["phase"] == whole_number(number, "The phase", 0, 2)].tolist()

    def __repr__(self) -> str:
        return f"<Selection of {len(self.selected)} of {len(self.table)} candidates, in {self.n_tests} tests>"

    def _repr_html_(self) -> str:
        from pgfs.render.page import Page, Table

        return Page(repr(self).strip("<>"), [Table(self.table)])._repr_html_()


def seqsel(
    frame: Any,
    *,
    target: str,
    sensitive: OneOrMore,
    admissible: OneOrMore = (),
    candidates: OneOrMore = None,
    test: Any = None,
    alpha: float = 0.05,
    random_state: Seed = 0,
) -> Selection:
    """Test the candidates one by one.

    `test` is causal-learn's `"rcit"` (the default), `"kci"`, `"chisq"`, `"gsq"` or `"fisherz"`; `"pgfs"`; a
    causal graph, for d-separation; or a function `(frame, first, second, given)` of three lists of names,
    which returns a p-value, or True for independent. A graph may also take the place of `frame`.

    >>> from pgfs import CausalDAG
    >>> dag = CausalDAG([("S", "A"), ("A", "safe"), ("S", "proxy"), ("proxy", "Y"), ("safe", "Y")])
    >>> seqsel(dag, target="Y", sensitive="S", admissible="A").selected
    ['safe']
    """
    roles, oracle = _prepare(frame, (target, sensitive, admissible, candidates), test, alpha, random_state)
    return _select(roles, oracle, lambda names: [[name] for name in names])


def grpsel(
    frame: Any,
    *,
    target: str,
    sensitive: OneOrMore,
    admissible: OneOrMore = (),
    candidates: OneOrMore = None,
    test: Any = None,
    alpha: float = 0.05,
    random_state: Seed = 0,
) -> Selection:
    """Test all candidates as one group, and halve at random each group that fails. See `seqsel`.

    >>> from pgfs import CausalDAG
    >>> dag = CausalDAG([("S", "Y"), *((f"safe {number}", "Y") for number in range(50))])
    >>> grpsel(dag, target="Y", sensitive="S")
    <Selection of 50 of 50 candidates, in 1 tests>
    """
    roles, oracle = _prepare(frame, (target, sensitive, admissible, candidates), test, alpha, random_state)
    generator = as_generator(random_state)
    return _select(
        roles, oracle, lambda names: [[names[place] for place in generator.permutation(len(names))]]
    )


def subsets(names: Sequence[str]) -> Iterator[Given]:
    """Every subset, the largest first."""
    for size in reversed(range(len(names) + 1)):
        yield from combinations(names, size)


def _prepare(
    frame: Any, named: tuple[Any, ...], test: Any, alpha: float, random_state: Seed
) -> tuple[Roles, Oracle]:
    if is_graph(frame):
        if test is not None:
            raise InputError("A graph in place of the table is its own test. Give a table, or no test.")
        dag = as_dag(frame)
        return roles_in(dag, *named), dag.d_separated
    frame = as_frame(frame)
    roles = Roles.in_table(frame, *named)
    read_sensitive(frame[list(roles.sensitive)])
    if roles.target is not None:
        check_labelled(roles.target, frame[roles.target])
    if is_graph(test):
        return roles, as_dag(test).d_separated
    return roles, oracle_for("rcit" if test is None else test, frame, alpha, as_generator(random_state))


def _select(roles: Roles, oracle: Oracle, first_groups: Callable[[list[str]], list[list[str]]]) -> Selection:
    if roles.target is None:
        raise InputError("Phase 2 needs a target.")
    if len(roles.admissible) > MOST_ADMISSIBLE:
        raise TooLargeError(
            f"Phase 1 tries every subset of the admissible features, so it takes at most {MOST_ADMISSIBLE}, "
            f"not {len(roles.admissible)}. pgfs.audit has no such limit."
        )
    n_tests = 0

    def run_phase(names: list[str], other: Given, options: list[Given]) -> dict[str, Given]:
        nonlocal n_tests
        passed: dict[str, Given] = {}
        pending = first_groups(names) if names else []
        while pending:
            group = pending.pop()
            for given in options:
                n_tests += 1
                if oracle(group, other, given):
                    passed.update(dict.fromkeys(group, given))
                    break
            else:
                if middle := len(group) // 2:
                    pending += [group[:middle], group[middle:]]
        return passed

    first = run_phase(list(roles.candidates), roles.sensitive, list(subsets(roles.admissible)))
    known = roles.admissible + tuple(name for name in roles.candidates if name in first)
    second = run_phase([name for name in roles.candidates if name not in first], (roles.target,), [known])
    rows = [
        (1, ", ".join(first[name]))
        if name in first
        else (2, "the admissible features and phase 1")
        if name in second
        else (0, "")
        for name in roles.candidates
    ]
    return Selection(
        roles, pd.DataFrame(rows, pd.Index(roles.candidates, name="feature"), ["phase", "given"]), n_tests
    )
