"""SeqSel and GrpSel (Galhotra, Shanmugam, Sattigeri and Varshney, SIGMOD 2022).

Phase 1 admits a candidate that is independent of the sensitive attribute given some subset of the
admissible features. Phase 2 admits one that is independent of the target given those and all of phase 1.
A test that fails to reject counts as independence, so few rows admit proxies: `pgfs.audit` does not.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.names import OneOrMore, listing
from pgfs._utils.options import Seed, as_generator, positive, whole_number
from pgfs.errors import InputError, TooLargeError
from pgfs.fairness.by_graph import as_dag, is_graph, roles_in
from pgfs.fairness.columns import Column, check_labelled, read_sensitive
from pgfs.fairness.roles import Roles
from pgfs.measures.independence import Strata, combine
from pgfs.tables.frames import as_frame

MOST_ADMISSIBLE = 20
Given = tuple[str, ...]
Oracle = Callable[[Sequence[str], Sequence[str], Sequence[str]], bool]
"""Whether some columns are independent of others, given a third lot."""

_ON_COUNTS = ("pgfs", "chisq", "gsq")
NAMED_TESTS = (*_ON_COUNTS, "fisherz", "rcit", "kci")


@dataclass(frozen=True, repr=False, eq=False)
class PhaseSelection:
    """What SeqSel or GrpSel chose.

    Attributes
    ----------
    roles : Roles
        The `target`, `sensitive`, `admissible` and `candidates` names.
    table : DataFrame
        Each candidate's `phase`, which is 0 if it was rejected, and its conditioning set, `given`.
    n_tests : int
        How many independence tests were run.
    """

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
        """List the candidates that one phase admitted.

        Parameters
        ----------
        number : {0, 1, 2}
            The phase, or 0 for the rejected candidates.

        Returns
        -------
        list of str
            Their names.

        Raises
        ------
        InputError
            If there is no such phase.
        """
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
) -> PhaseSelection:
    """Select features by SeqSel, which tests the candidates one by one.

    A test that fails to reject counts as independence, so few rows admit proxies. `audit` does not.

    Parameters
    ----------
    frame : DataFrame, array or CausalDAG
        The table. A graph in its place is its own test, by d-separation.
    target : str
        The label's column.
    sensitive : str or list of str
        The protected columns.
    admissible : str or list of str
        The columns through which the sensitive ones may act.
    candidates : str or list of str, optional
        By default, every column without a role.
    test : str, CausalDAG or callable, optional
        One of causal-learn's `"rcit"` (the default), `"kci"`, `"chisq"`, `"gsq"` and `"fisherz"`;
        `"pgfs"`, a test on counts; a causal graph; or a function `(frame, first, second, given)` of
        three lists of names, which returns a p-value, or True for independent.
    alpha : float, default=0.05
        A p-value above this counts as independence.
    random_state : int, Generator or None, default=0
        Seeds the kernel tests, and GrpSel's halving.

    Returns
    -------
    PhaseSelection
        Each candidate's phase, and the number of tests.

    Raises
    ------
    InputError
        If a column is unknown or has two roles, the target has gaps, or the test is invalid.
    TooLargeError
        If there are more than 20 admissible columns.

    Examples
    --------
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
) -> PhaseSelection:
    """Select features by GrpSel, which tests all candidates at once and halves each set that fails.

    A test that fails to reject counts as independence, so few rows admit proxies. `audit` does not.

    Parameters
    ----------
    frame : DataFrame, array or CausalDAG
        The table. A graph in its place is its own test, by d-separation.
    target : str
        The label's column.
    sensitive : str or list of str
        The protected columns.
    admissible : str or list of str
        The columns through which the sensitive ones may act.
    candidates : str or list of str, optional
        By default, every column without a role.
    test : str, CausalDAG or callable, optional
        One of causal-learn's `"rcit"` (the default), `"kci"`, `"chisq"`, `"gsq"` and `"fisherz"`;
        `"pgfs"`, a test on counts; a causal graph; or a function `(frame, first, second, given)` of
        three lists of names, which returns a p-value, or True for independent.
    alpha : float, default=0.05
        A p-value above this counts as independence.
    random_state : int, Generator or None, default=0
        Seeds the kernel tests, and GrpSel's halving.

    Returns
    -------
    PhaseSelection
        Each candidate's phase, and the number of tests.

    Raises
    ------
    InputError
        If a column is unknown or has two roles, the target has gaps, or the test is invalid.
    TooLargeError
        If there are more than 20 admissible columns.

    Examples
    --------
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


def _select(
    roles: Roles, oracle: Oracle, first_groups: Callable[[list[str]], list[list[str]]]
) -> PhaseSelection:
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
    return PhaseSelection(
        roles, pd.DataFrame(rows, pd.Index(roles.candidates, name="feature"), ["phase", "given"]), n_tests
    )


def oracle_for(test: Any, frame: pd.DataFrame, alpha: float, rng: np.random.Generator) -> Oracle:
    """`test` is one of NAMED_TESTS, or a function of the frame and three lists of names."""
    positive(alpha, "alpha", below=1)
    if callable(test):
        return lambda *names: _passes(test(frame, *map(list, names)), alpha)
    if not isinstance(test, str) or test not in NAMED_TESTS:
        raise InputError(
            f"test must be a function, a causal graph or one of {listing(NAMED_TESTS)}, not {test!r}."
        )

    @cache
    def read(name: str) -> np.ndarray:
        """Tests on counts get levels. The others get categories as codes, and missing numbers as the mean."""
        column = Column.read(name, frame[name])
        if test in _ON_COUNTS or column.numbers is None:
            return column.levels
        return np.nan_to_num(column.standardised())

    def independent(*names: Sequence[str]) -> bool:
        # A constant is independent of everything, and would make causal-learn divide by zero.
        first, second, given = (
            np.array([values for values in map(read, part) if np.ptp(values)]).reshape(-1, len(frame)).T
            for part in names
        )
        if not first.size or not second.size:
            return True
        if test == "pgfs":  # each member must pass, at a level shared among them, so no leak is diluted
            return bool(Strata(given).test(first, combine(second)).independent(alpha / first.shape[1]).all())
        with _global_seed(int(rng.integers(2**32))):
            return _p_value(test, first, second, given) > alpha

    return independent


def _passes(answer: Any, alpha: float) -> bool:
    if pd.api.types.is_bool(answer):
        return bool(answer)
    if not isinstance(answer, float | int | np.floating) or answer < 0 or answer > 1:
        raise InputError(f"A test must return a p-value, or True for independent, not {answer!r}.")
    return bool(answer > alpha)  # NaN does not pass


def _p_value(method: str, *parts: np.ndarray) -> float:
    """causal-learn's test of the first columns against the second, given the third."""
    from causallearn.utils.cit import CIT

    if method in _ON_COUNTS:
        return float(CIT(np.column_stack([combine(part) for part in parts]), method)(0, 1, [2]))
    bounds = np.cumsum([0, *(part.shape[1] for part in parts)]).tolist()
    xs, ys, zs = (list(range(*span)) for span in pairwise(bounds))
    test = CIT(np.hstack(parts, dtype=float), method)
    if method != "fisherz":
        return float(test(xs, ys, zs))
    try:  # it takes single columns, so a group's level is shared among its members
        return float(np.min([test(x, y, zs) for x in xs for y in ys])) * len(xs) * len(ys)
    except ValueError:  # columns are collinear, and a test that cannot run has not been passed
        return 0.0


@contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    """causal-learn draws from NumPy's global generator, which the caller gets back as it was."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)
