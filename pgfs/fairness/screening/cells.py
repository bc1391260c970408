"""Every combination of two or three columns' values, which shows patterns that no product expresses."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import kernel
from pgfs._utils.arrays import Floats, Rows
from pgfs._utils.threads import in_parallel
from pgfs.fairness.columns import FEW_VALUES, Column, rough_quantiles
from pgfs.fairness.evidence.attribute import Attribute
from pgfs.fairness.evidence.scores import lower_bound
from pgfs.fairness.screening.alone import FALSE_PATTERNS
from pgfs.tables.bins import Bins

_DECILES = np.linspace(0.1, 0.9, 9)
_PAIR_STEPS, _TRIPLE_STEPS = 3e8, 1e8
_LEAST_TRIPLE_ROWS = 2000
_MOST_TRIPLE_LEVELS = 20
_PIECES = 8

Fine = NDArray[np.uint16]


class Cells(NamedTuple):
    """Each pair's statistic and count of cells, above the diagonal. On it is each column alone."""

    statistics: Floats
    degrees: Floats
    share: float
    """The share of the rows that they rest on."""


def cross(
    columns: Sequence[Column], attribute: Attribute, least_rows: int, n_jobs: int | None
) -> Cells | None:
    """Many columns get a sample of the rows, and None if that would be under `least_rows`."""
    size = len(columns)
    if size < 2 or (affordable := int(_PAIR_STEPS / (size**2 / 2))) < min(least_rows, attribute.n_rows):
        return None
    levels, weights = _sample(columns, attribute, affordable)
    pieces = [np.arange(start, size, _PIECES) for start in range(min(size, _PIECES))]
    parts = in_parallel(lambda firsts: _statistics(levels[firsts], firsts, levels, weights), pieces, n_jobs)
    found = np.empty((2, size, size))
    for firsts, part in zip(pieces, parts, strict=True):
        found[:, firsts] = part
    return Cells(found[0], found[1], levels.shape[1] / attribute.n_rows)


def revealing_triples(
    columns: Sequence[Column], n_candidates: int, attribute: Attribute, n_jobs: int | None
) -> Iterator[list[int]]:
    """Triples of few values each whose cells show a leak. The admissible columns follow the candidates."""
    places = np.flatnonzero([1 < column.n_values <= _MOST_TRIPLE_LEVELS for column in columns])
    n_triples = math.comb(len(places), 3)
    if not n_triples or (affordable := int(_TRIPLE_STEPS / n_triples)) < _LEAST_TRIPLE_ROWS:
        return
    levels, weights = _sample([columns[place] for place in places.tolist()], attribute, affordable)
    limit = attribute.limits[0] * levels.shape[1] / attribute.n_rows

    def starting_with(first: int) -> list[list[int]]:
        seconds = np.arange(first + 1, len(places) - 1)
        pairs = levels[seconds] * (levels[first].max() + 1) + levels[first]
        statistics, degrees = _statistics(pairs, seconds + 1, levels, weights)
        leaking = lower_bound(statistics, degrees, 1 - FALSE_PATTERNS / n_triples) > limit
        return [places[[first, seconds[second], third]].tolist() for second, third in np.argwhere(leaking)]

    for triples in in_parallel(starting_with, range((places[:-2] < n_candidates).sum()), n_jobs):
        yield from triples


def _sample(columns: Sequence[Column], attribute: Attribute, n_rows: int) -> tuple[Fine, Floats]:
    """For some rows, the columns' levels, and each contrast's residuals and variances."""
    rows = np.sort(np.random.default_rng(0).permutation(attribute.n_rows)[:n_rows])
    weights = [(each.residuals[rows], each.cautious_variances[rows]) for each in attribute.overall]
    return np.array([_fine_levels(column, rows) for column in columns]), np.array(weights)


def _fine_levels(column: Column, rows: Rows) -> Fine:
    """The commonest categories, a number's values if they are few, or else its deciles."""
    if column.numbers is None:
        return column.commonest_first(FEW_VALUES)[rows].astype(np.uint16)
    cuts = rough_quantiles(column.numbers, _DECILES) if column.values is None else column.values[1:]
    return (Bins(column.name, cuts).code_numbers(column.numbers[rows]) + 1).astype(np.uint16)


@kernel
def _statistics(left: Fine, starts: Rows, right: Fine, weights: Floats) -> Floats:
    """Statistics and counts of cells, for each of `left` crossed with those of `right` from its start on."""
    found, widths = np.zeros((2, len(left), len(right))), [np.uint32(each.max() + 1) for each in right]
    for first in range(len(left)):
        height = left[first].max() + 1
        for second in range(starts[first], len(right)):
            width = widths[second]
            for contrast in range(len(weights)):
                sums = np.zeros((np.int64(height * width), 2))
                for row in range(left.shape[1]):
                    cell = left[first, row] * width + right[second, row]
                    sums[cell, 0] += weights[contrast, 0, row]
                    sums[cell, 1] += weights[contrast, 1, row]
                for filled in range(len(sums)):
                    if sums[filled, 1] > 0:
                        found[0, first, second] += sums[filled, 0] ** 2 / sums[filled, 1]
                        found[1, first, second] += 1
    return found
