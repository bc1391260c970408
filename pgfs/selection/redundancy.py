"""Filters that find their own size by setting relevance against redundancy: FCBF and CFS."""

import heapq
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pgfs._utils.arrays import Columns, Floats, ratio
from pgfs.measures.conditional import information_with
from pgfs.measures.criteria import feature_entropy
from pgfs.selection.base import best_first
from pgfs.selection.catalogue import ON_MOMENTS, Scores
from pgfs.selection.scoring import Scorer
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import Matrix, as_matrix, standardise
from pgfs.tables.targets import read_target

Correlate = Callable[[int, Columns], Floats]
"""The strength, from 0 to 1, of one column's tie to each of some others."""

_TIE = 1e-12
_FRUITLESS_EXPANSIONS = 5
_CHILDREN_QUEUED = 100


def by_uncertainty(scorer: Scorer) -> Correlate:
    """Symmetrical uncertainty."""
    entropies = feature_entropy(scorer.joints)

    def correlate(column: int, others: Columns) -> Floats:
        return ratio(
            2 * information_with(scorer.coded[0], column, others), entropies[column] + entropies[others]
        )

    return correlate


def by_pearson(scorer: Scorer) -> Correlate:
    """Absolute correlation. A text column stands in by the category that says most about the target."""
    design = scorer.design
    values = standardise(
        design.expand(scorer.matrix)[:, design.strongest(ON_MOMENTS["pearson"](scorer.sums.moments).scores)]
    )
    means = np.ravel(values.mean(axis=0))

    def correlate(column: int, others: Columns) -> Floats:
        products = values.T @ Matrix(values).dense([column])[:, 0] / values.shape[0]
        return np.abs(products - means * means[column])[others]

    return correlate


def fcbf(relevance: Scores, correlate: Correlate) -> list[int]:
    """Each survivor, best first, removes the later columns that it tells more about than the target does.

    Yu and Liu, ICML 2003.
    """
    waiting = best_first(relevance.merit, relevance.varies)
    waiting, survivors = waiting[relevance.varies[waiting] & (relevance.merit[waiting] > 0)], []
    while len(waiting):
        survivors.append(int(waiting[0]))
        waiting = waiting[1:][correlate(survivors[-1], waiting[1:]) < relevance.merit[waiting[1:]] - _TIE]
    return survivors


def _merit(relevance: Any, size: int, between: Any) -> Any:
    """Group correlation, from the sums of the members' ties to the target and, by pairs, to each other."""
    return relevance / np.sqrt(size + 2 * between)


def cfs(relevance: Scores, correlate: Correlate) -> list[int]:
    """The set of the highest group correlation that a forward best-first search finds (Hall 1999)."""
    columns = np.flatnonzero(relevance.varies)
    worth = relevance.merit[columns]
    ties = cache(lambda member: correlate(int(columns[member]), columns))
    queue: list[tuple[float, tuple[int, ...], float]] = [(0.0, (), 0.0)]
    seen: set[frozenset[int]] = set()
    best, best_merit, fruitless = queue[0][1], 0.0, 0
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
    return columns[list(best)].tolist()


def group_correlation(X: Any, y: Any, *, task: str = "auto") -> float:
    """The merit of X's columns as one group: high if they follow the target, and not each other.

    >>> round(group_correlation([[0, 0], [0, 1], [1, 0], [1, 1]], [0.5, 1.5, 1.5, 2.5]), 3)
    1.0
    """
    matrix = without_identifiers(as_matrix(X))
    scorer = Scorer(matrix, read_target(y, matrix.shape[0], task))
    correlate, size = by_pearson(scorer), matrix.shape[1]
    between = sum(correlate(column, np.arange(column)).sum() for column in range(size))
    return float(_merit(scorer.score("pearson").merit.sum(), size, between))
