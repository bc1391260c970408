"""Filters that weigh each candidate against the features chosen so far, a pair at a time.

With S the chosen set, each adds the column f that maximises

    mrmr           I(f; Y) - mean I(f; s)        Peng, Long and Ding 2005
    mrmr_quotient  I(f; Y) / mean I(f; s)
    jmi            mean I(f; Y | s)              Yang and Moody 1999; it ranks as the sum of I(f, s; Y) does
    cmim           min of I(f; Y), I(f; Y | s)   Fleuret 2004

Except in JMI, meeting another member of S can only lower a candidate's score. So a candidate meets
only as many members as it takes to fall behind the leader, and most never meet any.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._utils.arrays import Columns, Floats, Integers
from pgfs.errors import TooLargeError
from pgfs.measures.conditional import Workspace, remaining, uncertainty, workspace
from pgfs.selection.catalogue import GREEDY, Scores
from pgfs.selection.scoring import Scorer
from pgfs.tables.packed import PackedTable, read_column

_MRMR, _QUOTIENT, _JMI, _CMIM = range(4)
_TIE = 1e-12
_MOST_GROUPS = 2**16


class _Members(NamedTuple):
    """The chosen columns. Each divides the rows into groups: by its state, and for JMI and CMIM the class."""

    columns: Columns
    scores: Floats
    groups: NDArray[np.uint16]
    totals: NDArray[np.int32]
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
    extra: Callable[[Sequence[int]], Floats] | None = None,
) -> tuple[list[int], float]:
    """Up to `k` columns that are not constant, and the sum of their positive scores.

    `extra` gives the prices after some choices. With it, a step takes the best score for its price.
    """
    table, method = scorer.coded[0], GREEDY.index(criterion)
    n_classes = scorer.target.n_classes if method >= _JMI else 1
    n_groups = int(table.sizes.max()) * n_classes
    if n_groups > _MOST_GROUPS:
        raise TooLargeError(
            f"States times classes come to {n_groups:,}, over the limit of {_MOST_GROUPS:,}. Use fewer bins."
        )
    members = _Members(
        np.empty(k, np.intp),
        np.empty(k),
        np.empty((k, table.n_rows), np.uint16),
        np.zeros((k, n_groups), np.int32),
        np.empty(k),
    )
    worth = relevance.values
    running = worth.copy() if method == _CMIM else np.zeros(len(worth))
    candidates = _Candidates(np.argsort(-worth), worth, np.zeros(len(worth), np.int64), running)
    search = table, method, scorer.target.classes, n_classes, members, candidates, workspace(table, n_groups)
    constant = np.where(relevance.varies, 0.0, np.inf)
    if extra is None:
        n_chosen = _choose(*search, constant + 1, 1.0, 0, k)
    else:
        n_chosen = 0
        while n_chosen < k:
            prices = constant + extra(members.columns[:n_chosen].tolist())
            if _choose(*search, prices, prices.min(), n_chosen, n_chosen + 1) == n_chosen:
                break
            n_chosen += 1
    return members.columns[:n_chosen].tolist(), float(np.maximum(members.scores[:n_chosen], 0).sum())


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
    table: PackedTable, column: int, members: _Members, member: int, n_classes: int, space: Workspace
) -> float:
    size = table.sizes[members.columns[member]]
    totals = members.totals[member, : size * n_classes]
    left = remaining(
        table, column, members.groups[member], totals, size if n_classes == 1 else n_classes, space
    )
    return max(members.uncertainty[member] - left, 0.0) / table.n_rows


@subroutine
def _admit(
    table: PackedTable,
    members: _Members,
    member: int,
    classes: NDArray[np.uint16],
    n_classes: int,
    space: Workspace,
) -> None:
    groups, totals, size = (
        members.groups[member],
        members.totals[member],
        table.sizes[members.columns[member]],
    )
    read_column(table, members.columns[member], groups)
    for row in range(len(groups)):
        if n_classes > 1:
            groups[row] = groups[row] * n_classes + classes[row]
        totals[groups[row]] += 1
    members.uncertainty[member] = uncertainty(
        totals, size * n_classes, size if n_classes == 1 else n_classes, space.terms
    )


@lean_kernel
def _choose(
    table: PackedTable,
    method: int,
    classes: NDArray[np.uint16],
    n_classes: int,
    members: _Members,
    candidates: _Candidates,
    space: Workspace,
    prices: Floats,
    cheapest: float,
    start: int,
    stop: int,
) -> int:
    """Add members until there are `stop`, or none has a finite price. Returns how many there are."""
    by_relevance, relevance, n_met, running = candidates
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
                found = _information(table, column, members, n_met[column], n_classes, space)
                running[column] = min(running[column], found) if method == _CMIM else running[column] + found
                n_met[column] += 1
        if leader < 0:
            return n_members
        members.columns[n_members], prices[leader] = leader, np.inf
        _admit(table, members, n_members, classes, n_classes, space)
    return stop
