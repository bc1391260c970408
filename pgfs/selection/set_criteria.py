"""Criteria that judge a set of features: the greedy ones, FCBF and CFS, and the Markov blanket.

With S the chosen set, a greedy criterion adds the column f that maximises

    mrmr           I(f; Y) - mean I(f; s)        Peng, Long and Ding 2005
    mrmr_quotient  I(f; Y) / mean I(f; s)
    jmi            mean I(f; Y | s)              Yang and Moody 1999; it ranks as the sum of I(f, s; Y) does
    cmim           min of I(f; Y), I(f; Y | s)   Fleuret 2004

Except in JMI, meeting another member of S can only lower a candidate's score. So a candidate meets
only as many members as it takes to fall behind the leader, and most never meet any.
"""

import heapq
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._utils.arrays import Columns, Floats, Integers, ratio
from pgfs._utils.options import one_of
from pgfs._utils.threads import paced
from pgfs.errors import InputError, TooLargeError
from pgfs.graphs.network import Network
from pgfs.measures.conditional import CountingSpace, counting_space, information_with, remaining, uncertainty
from pgfs.measures.criteria import feature_entropy
from pgfs.measures.independence import Evidence, Regressors, Strata
from pgfs.selection.base import best_first, weighted_rows
from pgfs.selection.scoring import GREEDY, ON_MOMENTS, Scorer, Scores
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import Matrix, as_matrix, standardise
from pgfs.tables.packed import Counts, PackedTable, read_column

_MRMR, _QUOTIENT, _JMI, _CMIM = range(4)
_TIE = 1e-12
_MOST_GROUPS = 2**16
Correlate = Callable[[int, Columns], Floats]
"""The strength, from 0 to 1, of one column's tie to each of some others."""
_FRUITLESS_EXPANSIONS = 5
_CHILDREN_QUEUED = 100
TESTS = ("auto", "table", "fisher-z")
_CELLS_AT_ONCE = 2**22
Test = Callable[[Sequence[int], Sequence[int]], Evidence]
"""Tests some columns against the target, given others."""


class _Members(NamedTuple):
    """The chosen columns. Each divides the rows into groups: by its state, and for JMI and CMIM the class."""

    columns: Columns
    scores: Floats
    groups: NDArray[np.uint16]
    totals: Counts
    uncertainty: Floats


class _Candidates(NamedTuple):
    by_relevance: Columns
    relevance: Floats
    n_met: Integers
    running: Floats
    """The sum, or for CMIM the least, of the information over the members met."""


def choose_greedily(
    scorer: Scorer,
    relevance: Scores,
    criterion: str,
    k: int,
    kept: Sequence[int] = (),
    extra: Callable[[Sequence[int]], Floats] | None = None,
) -> tuple[list[int], float]:
    """Up to `k` columns, not constant, to add to the `kept` ones; and the sum of their positive scores.

    `extra` gives the prices after some choices. With it, a step takes the best score for its price.
    """
    table, method = scorer.coded[0], GREEDY.index(criterion)
    n_classes = scorer.target.n_classes if method >= _JMI else 1
    n_groups = int(table.sizes.max()) * n_classes
    if n_groups > _MOST_GROUPS:
        raise TooLargeError(
            f"States times classes come to {n_groups:,}, over the limit of {_MOST_GROUPS:,}. Use fewer bins."
        )
    k += len(kept)
    members = _Members(
        np.empty(k, np.intp),
        np.empty(k),
        np.empty((k, table.n_rows), np.uint16),
        np.zeros((k, n_groups), table.count_type),
        np.empty(k),
    )
    worth = relevance.values
    running = worth.copy() if method == _CMIM else np.zeros(len(worth))
    candidates = _Candidates(np.argsort(-worth), worth, np.zeros(len(worth), np.int64), running)
    space = counting_space(table, n_groups)
    search = table, method, scorer.target.classes, n_classes, members, candidates, space
    cells_a_count = len(table.cells) // len(worth) + n_groups * int(table.sizes.max())

    def grow(prices: Floats, start: int, stop: int) -> int:
        return _choose(*search, scorer.joints.n_rows, cells_a_count, prices, prices.min(), start, stop)

    for place, column in enumerate(kept):
        grow(np.where(np.arange(len(worth)) == column, 1.0, np.inf), place, place + 1)
    constant, first = np.where(relevance.varies, 0.0, np.inf), len(kept)
    n_chosen = grow(constant + 1, first, k) if extra is None else first
    while extra and n_chosen < k:
        prices = constant + extra(members.columns[first:n_chosen].tolist())
        if grow(prices, n_chosen, n_chosen + 1) == n_chosen:
            break
        n_chosen += 1
    chosen = slice(first, n_chosen)
    return members.columns[chosen].tolist(), float(np.maximum(members.scores[chosen], 0).sum())


@subroutine
def _score(method: int, relevance: float, running: float, n_members: int) -> float:
    """The score, once all members are met. Until then it is too high, if anything, except in JMI."""
    if n_members == 0:
        return relevance
    if method == _MRMR:
        return relevance - running / n_members
    if method == _QUOTIENT:
        return relevance / (running / n_members + 1e-9)
    return running / n_members if method == _JMI else running


@subroutine
def _information(
    table: PackedTable, column: int, members: _Members, member: int, n_classes: int, space: CountingSpace
) -> float:
    size = table.sizes[members.columns[member]]
    totals = members.totals[member, : size * n_classes]
    width = size if n_classes == 1 else n_classes
    left = remaining(table, column, members.groups[member], totals, width, space)
    return max(members.uncertainty[member] - left, 0.0)


@subroutine
def _admit(
    table: PackedTable,
    members: _Members,
    member: int,
    classes: NDArray[np.uint16],
    n_classes: int,
    space: CountingSpace,
) -> None:
    groups, totals = members.groups[member], members.totals[member]
    size = table.sizes[members.columns[member]]
    read_column(table, members.columns[member], groups)
    for row in range(len(groups)):
        if n_classes > 1:
            groups[row] = groups[row] * n_classes + classes[row]
        totals[groups[row]] += table.weights[row] if len(table.weights) else 1
    width = size if n_classes == 1 else n_classes
    members.uncertainty[member] = uncertainty(totals, size * n_classes, width, space.terms)


@lean_kernel
def _choose(
    table: PackedTable,
    method: int,
    classes: NDArray[np.uint16],
    n_classes: int,
    members: _Members,
    candidates: _Candidates,
    space: CountingSpace,
    n_rows: float,
    cells_a_count: int,
    prices: Floats,
    cheapest: float,
    start: int,
    stop: int,
) -> int:
    """Add members until there are `stop`, or none has a finite price. Returns how many there are."""
    by_relevance, relevance, n_met, running = candidates
    steps = 0
    for n_members in range(start, stop):
        leader, lead = -1, -np.inf
        for column in by_relevance:
            price = prices[column]
            if method in (_MRMR, _CMIM) and relevance[column] < (lead - _TIE) * cheapest:
                break
            while price < np.inf:
                score = _score(method, relevance[column], running[column], n_members)
                value = score / price if score > 0 else score * price
                is_final = n_met[column] == n_members
                if (is_final or method != _JMI) and value <= lead + (_TIE if column > leader else -_TIE):
                    break
                if is_final:
                    leader, lead, members.scores[n_members] = column, value, score
                    break
                steps = paced(steps + cells_a_count)
                found = _information(table, column, members, n_met[column], n_classes, space) / n_rows
                running[column] = min(running[column], found) if method == _CMIM else running[column] + found
                n_met[column] += 1
        if leader < 0:
            return n_members
        members.columns[n_members], prices[leader] = leader, np.inf
        _admit(table, members, n_members, classes, n_classes, space)
    return stop


def by_uncertainty(scorer: Scorer) -> Correlate:
    """Symmetrical uncertainty."""
    entropies = feature_entropy(scorer.joints)

    def correlate(column: int, others: Columns) -> Floats:
        information = information_with(scorer.coded[0], column, others)
        return ratio(2 * information, entropies[column] + entropies[others])

    return correlate


def by_pearson(scorer: Scorer) -> Correlate:
    """Absolute correlation. A text column stands in by the category that says most about the target."""
    design, weights = scorer.design, scorer.target.weights
    strongest = design.strongest(ON_MOMENTS["pearson"](scorer.sums.moments).scores)
    values = standardise(design.expand(scorer.matrix)[:, strongest], weights)
    shares = np.full(values.shape[0], 1 / values.shape[0]) if weights is None else weights / weights.sum()
    means = shares @ values

    def correlate(column: int, others: Columns) -> Floats:
        products = values.T @ (Matrix(values).dense([column])[:, 0] * shares)
        return np.abs(products - means * means[column])[others]

    return correlate


def fcbf(relevance: Scores, correlate: Correlate, kept: Sequence[int] = ()) -> list[int]:
    """Each survivor, best first, removes the later columns that it tells more about than the target does.

    The `kept` columns go first, and are not returned. This is Yu and Liu's method (ICML 2003).
    """
    waiting = best_first(relevance.merit, relevance.varies)
    waiting = waiting[relevance.varies[waiting] & (relevance.merit[waiting] > 0)]
    survivors = []

    def unexplained(survivor: int, others: Columns) -> Columns:
        return others[correlate(survivor, others) < relevance.merit[others] - _TIE]

    for column in kept:
        waiting = unexplained(column, waiting)
    while len(waiting):
        survivors.append(int(waiting[0]))
        waiting = unexplained(survivors[-1], waiting[1:])
    return survivors


def _merit(relevance: Any, size: int, between: Any) -> Any:
    """Group correlation, from the sums of the members' ties to the target and, by pairs, to each other."""
    return relevance / np.sqrt(size + 2 * between)


def cfs(relevance: Scores, correlate: Correlate, kept: Sequence[int] = ()) -> list[int]:
    """What a best-first search adds to the `kept` columns for the highest group correlation (Hall 1999)."""
    columns = np.append(kept, np.flatnonzero(relevance.varies)).astype(np.intp)
    worth = relevance.merit[columns]
    ties = cache(lambda member: correlate(int(columns[member]), columns))
    best = tuple(range(len(kept)))
    between = sum(ties(member)[:member].sum() for member in best)
    queue: list[tuple[float, tuple[int, ...], float]] = [(0.0, best, between)]
    seen: set[frozenset[int]] = set()
    best_merit = _merit(worth[: len(best)].sum(), max(len(best), 1), between)
    fruitless = 0
    while queue and fruitless < _FRUITLESS_EXPANSIONS:
        _, subset, between = heapq.heappop(queue)
        betweens = between + sum(map(ties, subset), np.zeros(len(columns)))
        merits = _merit(worth[list(subset)].sum() + worth, len(subset) + 1, betweens)
        merits[list(subset)] = -1
        fruitless += 1
        for added in best_first(merits, merits >= 0, _CHILDREN_QUEUED).tolist():
            if added not in subset and (members := frozenset(child := (*subset, added))) not in seen:
                seen.add(members)
                heapq.heappush(queue, (-merits[added], child, betweens[added]))
                if merits[added] > best_merit + _TIE:
                    best, best_merit, fruitless = child, merits[added], 0
    return columns[list(best[len(kept) :])].tolist()


def group_correlation(X: Any, y: Any, *, sample_weight: Any = None, task: str = "auto") -> float:
    """Give the merit of a table's columns as one group: high if they follow the target, and not each other.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        The group's columns.
    y : array-like
        Each row's class or number.
    sample_weight : array-like, optional
        Each row's weight.
    task : {"auto", "classification", "regression"}, default "auto"
        Whether y holds classes or measurements.

    Returns
    -------
    float
        The sum of the columns' absolute correlations with y, over the root of the sum of those between them.

    Raises
    ------
    InputError
        If the table or the labels cannot be read.

    Examples
    --------
    >>> round(group_correlation([[0, 0], [0, 1], [1, 0], [1, 1]], [0.5, 1.5, 1.5, 2.5]), 3)
    1.0
    """
    matrix = without_identifiers(as_matrix(X))
    scorer = Scorer(*weighted_rows(matrix, y, sample_weight, task))
    correlate, size = by_pearson(scorer), matrix.shape[1]
    between = sum(correlate(column, np.arange(column)).sum() for column in range(size))
    return float(_merit(scorer.score("pearson").merit.sum(), size, between))


def markov_blanket(network: Network, target: str) -> list[str]:
    """List the variables given which no other tells anything more about a target.

    Parameters
    ----------
    network : Network
        The network to read them off.
    target : str
        One of its variables.

    Returns
    -------
    list of str
        The target's parents, children and children's other parents, in the network's order.

    Raises
    ------
    InputError
        If the network has no such variable.

    Examples
    --------
    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.9, 0.1]),
    ...     "fever": (["no", "yes"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ...     "sweat": (["no", "yes"], ["fever"], [[0.9, 0.1], [0.3, 0.7]]),
    ... })
    >>> markov_blanket(network, "flu")
    ['fever']
    """
    target = network.variable(target)
    children = network.children(target)
    near = {*children, *(parent for child in (target, *children) for parent in network.parents(child))}
    return [variable for variable in network.variables if variable in near and variable != target]


def independence_test(scorer: Scorer, test: str) -> Test:
    """Fisher's z if most columns are continuous and nothing is nominal, or else a test on tables."""
    scorer = scorer if scorer.target.weights is None else scorer.unweighted
    states, binning = scorer.coded
    responses = scorer.target.responses()
    has_order = responses.shape[1] == 1 and len(scorer.design.owners) == scorer.matrix.shape[1]
    if one_of(test, TESTS, "test") == "fisher-z" and not has_order:
        raise InputError("Fisher's z needs numbers, but y or a text column has more than two categories.")
    conditioner: Any
    if test == "fisher-z" or (test == "auto" and has_order and binning.merged.mean() > 0.5):
        conditioner, target = Regressors, responses[:, 0]
        read = Matrix(scorer.design.expand(scorer.matrix)).dense
    else:
        conditioner, read, target = Strata, states.columns, scorer.target.classes  # type: ignore[assignment]
    step = max(_CELLS_AT_ONCE // states.n_rows, 1)

    def run(columns: Sequence[int], given: Sequence[int]) -> Evidence:
        conditioned = conditioner(read(given))
        parts = [
            conditioned.test(read(columns[at : at + step]), target) for at in range(0, len(columns), step)
        ]
        return Evidence(*map(np.concatenate, zip(*parts, strict=True)))

    return run


def iamb(test: Test, candidates: list[int], alpha: float, kept: Sequence[int] = ()) -> list[int]:
    """Grow the blanket while some column depends on the target given it, then shrink it (Tsamardinos 2003).

    `alpha` is shared among the candidates, or a wide table would always offer one more. A test with too
    few rows neither adds a column nor removes one. Every test is given the `kept` columns too.
    """
    level, waiting = alpha / max(len(candidates), 1), list(candidates)
    blanket: list[int] = []
    while waiting:
        evidence = test(waiting, [*kept, *blanket])
        dependent = evidence.dependent(level) & evidence.enough_rows
        if not dependent.any():
            break
        blanket.append(waiting.pop(np.where(dependent, evidence.information, -1).argmax()))
    for member in list(blanket):
        rest = [other for other in blanket if other != member]
        if test([member], [*kept, *rest]).independent(level)[0]:
            blanket = rest
    return blanket
