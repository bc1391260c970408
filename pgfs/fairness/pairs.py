"""Pairs and triples of candidates that reveal together what none does alone, as the halves of an XOR do.

They are searched in two ways: by the products of their terms, and by the cells of their cross-table, which
show patterns that no product expresses.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_diag, coo_array
from scipy.special import chdtrc, chndtrix

from pgfs._compile.kernels import kernel
from pgfs._utils.arrays import Flags, Floats, Rows
from pgfs._utils.threads import in_parallel
from pgfs.fairness.attribute import Attribute, Check
from pgfs.fairness.candidates import Sketch, sum_over_rows
from pgfs.fairness.columns import FEW_VALUES, Column, rough_quantiles
from pgfs.fairness.roles import AuditOptions
from pgfs.fairness.scores import Contrast, growth_needed, lower_bound, round_rows, upper_bound
from pgfs.fairness.verdicts import FALSE_ALARMS, FALSE_PATTERNS, LEAK, SET_ALLOWANCE, UNDECIDED, Finding
from pgfs.tables.coders import Bins

_MISSED = 0.01
"""How often a product that leaks the allowance may pass."""
_BEYOND_DOUBT = 1e-12
_ROWS_TO_SEARCH, _ROWS_TO_BOUND = 1000, 20_000
"""Cells are counted on a sample only if it has this many rows."""
_DECILES = np.linspace(0.1, 0.9, 9)
_PAIR_STEPS, _TRIPLE_STEPS = 3e8, 1e8
_LEAST_TRIPLE_ROWS = 2000
_MOST_TRIPLE_LEVELS = 20
_PIECES = 8

Fine = NDArray[np.uint16]


class Pair(NamedTuple):
    first: int
    second: int
    finding: Finding


class _PairTests(NamedTuple):
    """One way to test every pair against one check."""

    check: int
    statistics: np.ndarray
    degrees: np.ndarray | int
    levels: np.ndarray | float
    """The p-value under which a pair stands out."""
    unbounded: np.ndarray | bool = False
    """The pairs that are held back even if they do not stand out."""
    share: float = 1
    """The share of the rows that was searched."""


class _Products:
    """The scores of the products of every two sketches' terms."""

    def __init__(self, sketches: Sequence[Sketch], attribute: Attribute, n_jobs: int | None) -> None:
        blocks = [sketch.terms[: len(sketch.mixing)] for sketch in sketches]
        sizes = np.array([len(block) for block in blocks])
        self.counts, self._starts = np.outer(sizes, sizes), sizes.cumsum() - sizes
        self._mixing = block_diag([coo_array(sketch.mixing) for sketch in sketches], "csr", np.float32)
        self._scores = [_product_scores(blocks, contrast, n_jobs) for contrast in attribute.contrasts]

    def in_all(self, check: Check) -> np.ndarray:
        """For each pair, the statistic of all its products together."""
        return self._gather(np.add, (self._scores[place] for place in check.contrasts))

    def in_one(self, check: Check) -> np.ndarray:
        """For each pair, the statistic of its most telling product."""
        mixed = (self._mixing @ (self._mixing @ self._scores[place]).T for place in check.contrasts)
        return self._gather(np.maximum, mixed)

    def _gather(self, combine: np.ufunc, scores: Iterable[np.ndarray]) -> np.ndarray:
        squares = reduce(np.add, map(np.square, scores))
        return combine.reduceat(combine.reduceat(squares, self._starts, 0), self._starts, 1)


def revealing_pairs(
    columns: Sequence[Column],
    sketches: Sequence[Sketch],
    n_candidates: int,
    attribute: Attribute,
    options: AuditOptions,
) -> list[Pair]:
    """The pairs whose products or cells stand out or cannot be bounded, strongest first.

    The columns after the first `n_candidates` are not paired with each other.
    """
    present = [position for position, sketch in enumerate(sketches) if len(sketch.mixing)]
    if len(present) < 2:
        return []
    eligible = np.triu(np.c_[present] < np.full(len(present), n_candidates), 1)
    pairs = []
    for search in chain(
        _by_products([sketches[p] for p in present], attribute, options),
        _by_cells([columns[p] for p in present], np.less(present, n_candidates), attribute, options),
    ):
        statistics, degrees, levels = np.broadcast_arrays(search.statistics, search.degrees, search.levels)
        flagged = eligible & (statistics > degrees + 6)  # spares most of the p-values
        flagged[flagged] = chdtrc(degrees[flagged], statistics[flagged]) < levels[flagged]
        flagged |= eligible & search.unbounded
        found = search._replace(
            statistics=statistics[flagged], degrees=degrees[flagged], levels=levels[flagged]
        )
        pairs += [
            Pair(present[first], present[second], finding)
            for (first, second), finding in zip(
                np.argwhere(flagged).tolist(), _findings(found, attribute, options.confidence), strict=True
            )
            if finding.upper >= finding.tolerance
        ]
    strongest = {pair[:2]: pair for pair in sorted(pairs, key=_strength)}
    return sorted(strongest.values(), key=_strength, reverse=True)


def _by_products(
    sketches: Sequence[Sketch], attribute: Attribute, options: AuditOptions
) -> Iterator[_PairTests]:
    """A leak may be spread over all of a pair's products, or sit in one."""
    products = _Products(sketches, attribute, options.n_jobs)
    level = FALSE_ALARMS / (len(sketches) - 1) / len(attribute.checks) / 2
    for number, (check, limit) in enumerate(zip(attribute.checks, attribute.limits, strict=True)):
        count, strongest = len(check.contrasts), products.in_one(check)
        most = chndtrix(_MISSED, count, min(SET_ALLOWANCE * limit, 1e3)) if check.in_full else np.inf
        yield _PairTests(number, products.in_all(check), count * products.counts, level)
        yield _PairTests(number, strongest, count, level / products.counts, strongest > most)


def _by_cells(
    columns: Sequence[Column], is_candidate: Flags, attribute: Attribute, options: AuditOptions
) -> Iterator[_PairTests]:
    """Products speak for quantities, whose order counts. Codes have none, and can leak in any cells."""
    if cells := cross(columns, attribute, _ROWS_TO_SEARCH, options.n_jobs):
        own = np.maximum(cells.statistics.diagonal() - cells.degrees.diagonal(), 0)  # is not the pair's
        coded = np.array([2 < column.n_values < np.inf for column in columns])
        levels = np.where(
            np.outer(coded, coded),
            FALSE_ALARMS / max(coded.sum(), 1),
            FALSE_PATTERNS / (len(columns) ** 2 / 2),
        )
        yield _PairTests(0, cells.statistics - own - own[:, None], cells.degrees, levels, share=cells.share)
    categories = np.flatnonzero(is_candidate & [column.numbers is None for column in columns])
    if cells := cross([columns[p] for p in categories.tolist()], attribute, _ROWS_TO_BOUND, options.n_jobs):
        statistics, degrees = np.zeros((2, len(columns), len(columns)))
        statistics[np.ix_(categories, categories)], degrees[np.ix_(categories, categories)] = cells[:2]
        limit = min(SET_ALLOWANCE * attribute.limits[0] * cells.share, 1e4)
        distinct, places = np.unique(degrees.clip(1), return_inverse=True)
        most = chndtrix(1 - options.confidence, distinct, limit)[places]
        unbounded = (degrees > 0) & (np.maximum(statistics, degrees) > most)
        yield _PairTests(0, statistics, degrees, _BEYOND_DOUBT, unbounded, cells.share)


def _findings(search: _PairTests, attribute: Attribute, confidence: float) -> Iterator[Finding]:
    check, statistics, degrees, levels, _, share = search
    limit = attribute.limits[check]
    lowers = lower_bound(statistics, degrees, 1 - levels) / share
    uppers = upper_bound(statistics, degrees, confidence) / share
    # The strongest of many products overstates its pair, so the lower bound is the fairer guess.
    growths = growth_needed(lowers, limit, degrees, confidence)
    for *sizes, growth in zip((statistics - degrees) / share, lowers, uppers, growths, strict=True):
        finding = Finding.of(LEAK if sizes[1] > limit else UNDECIDED, sizes, attribute, check)
        if finding.verdict == UNDECIDED:
            finding.rows_needed = round_rows(max(growth, 2) * attribute.n_rows)
        yield finding


def _strength(pair: Pair) -> tuple[float, float]:
    return pair.finding.lower / pair.finding.tolerance, pair.finding.cmi / pair.finding.tolerance


def _product_scores(blocks: Sequence[np.ndarray], contrast: Contrast, n_jobs: int | None) -> np.ndarray:
    """A standard score for the product of every two terms."""
    weights = np.array([contrast.residuals, np.sqrt(contrast.cautious_variances)], np.float32)
    scores, variances = sum_over_rows(partial(_product_sums, weights), blocks, n_jobs)
    return scores / np.sqrt(np.maximum(variances, 1e-6))


def _product_sums(weights: np.ndarray, rows: slice, terms: np.ndarray) -> list[np.ndarray]:
    """Each is written as a matrix times its own transpose, which halves the arithmetic."""
    residuals, deviations = weights[:, rows]
    squares = terms**2 * deviations
    terms *= np.sqrt(np.abs(residuals))
    above, below = terms.compress(residuals > 0, 1), terms.compress(residuals < 0, 1)
    return [above @ above.T - below @ below.T, squares @ squares.T]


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
    found = np.zeros((2, len(left), len(right)))
    widths = [np.uint32(each.max() + 1) for each in right]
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
