"""Pairs of candidates that reveal together what neither does alone, as the halves of an XOR do."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, coo_array
from scipy.special import chdtrc, chndtrix

from pgfs._utils.arrays import Flags
from pgfs.fairness.columns import Column
from pgfs.fairness.evidence.attribute import Attribute, Check
from pgfs.fairness.evidence.scores import Contrast, growth_needed, lower_bound, round_rows, upper_bound
from pgfs.fairness.evidence.sketches import Sketch, sum_over_rows
from pgfs.fairness.options import Options
from pgfs.fairness.screening.alone import (
    FALSE_ALARMS,
    FALSE_PATTERNS,
    LEAK,
    SET_ALLOWANCE,
    UNDECIDED,
    Finding,
)
from pgfs.fairness.screening.cells import cross

_MISSED = 0.01
"""How often a product that leaks the allowance may pass."""
_BEYOND_DOUBT = 1e-12
_ROWS_TO_SEARCH, _ROWS_TO_BOUND = 1000, 20_000
"""Cells are counted on a sample only if it has this many rows."""


class Pair(NamedTuple):
    first: int
    second: int
    finding: Finding


class _Search(NamedTuple):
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
    options: Options,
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


def _by_products(sketches: Sequence[Sketch], attribute: Attribute, options: Options) -> Iterator[_Search]:
    """A leak may be spread over all of a pair's products, or sit in one."""
    products = _Products(sketches, attribute, options.n_jobs)
    level = FALSE_ALARMS / (len(sketches) - 1) / len(attribute.checks) / 2
    for number, (check, limit) in enumerate(zip(attribute.checks, attribute.limits, strict=True)):
        count, strongest = len(check.contrasts), products.in_one(check)
        most = chndtrix(_MISSED, count, min(SET_ALLOWANCE * limit, 1e3)) if check.in_full else np.inf
        yield _Search(number, products.in_all(check), count * products.counts, level)
        yield _Search(number, strongest, count, level / products.counts, strongest > most)


def _by_cells(
    columns: Sequence[Column], is_candidate: Flags, attribute: Attribute, options: Options
) -> Iterator[_Search]:
    """Products speak for quantities, whose order counts. Codes have none, and can leak in any cells."""
    if cells := cross(columns, attribute, _ROWS_TO_SEARCH, options.n_jobs):
        own = np.maximum(cells.statistics.diagonal() - cells.degrees.diagonal(), 0)  # is not the pair's
        coded = np.array([2 < column.n_values < np.inf for column in columns])
        levels = np.where(
            np.outer(coded, coded),
            FALSE_ALARMS / max(coded.sum(), 1),
            FALSE_PATTERNS / (len(columns) ** 2 / 2),
        )
        yield _Search(0, cells.statistics - own - own[:, None], cells.degrees, levels, share=cells.share)
    categories = np.flatnonzero(is_candidate & [column.numbers is None for column in columns])
    if cells := cross([columns[p] for p in categories.tolist()], attribute, _ROWS_TO_BOUND, options.n_jobs):
        statistics, degrees = np.zeros((2, len(columns), len(columns)))
        statistics[np.ix_(categories, categories)], degrees[np.ix_(categories, categories)] = cells[:2]
        limit = min(SET_ALLOWANCE * attribute.limits[0] * cells.share, 1e4)
        distinct, places = np.unique(degrees.clip(1), return_inverse=True)
        most = chndtrix(1 - options.confidence, distinct, limit)[places]
        unbounded = (degrees > 0) & (np.maximum(statistics, degrees) > most)
        yield _Search(0, statistics, degrees, _BEYOND_DOUBT, unbounded, cells.share)


def _findings(search: _Search, attribute: Attribute, confidence: float) -> Iterator[Finding]:
    check, statistics, degrees, levels, _, share = search
    limit, tolerance = attribute.limits[check], attribute.checks[check].tolerance
    lowers = lower_bound(statistics, degrees, 1 - levels) / share
    uppers = upper_bound(statistics, degrees, confidence) / share
    # The strongest of many products overstates its pair, so the lower bound is the fairer guess.
    growths = growth_needed(lowers, limit, degrees, confidence)
    for *sizes, growth in zip((statistics - degrees) / share, lowers, uppers, growths, strict=True):
        cmi, low, high = (attribute.nats(size, check) for size in sizes)
        if sizes[1] > limit:
            yield Finding(LEAK, cmi, low, high, tolerance)
        else:
            rows_needed = round_rows(max(growth, 2) * attribute.n_rows)
            yield Finding(UNDECIDED, cmi, low, high, tolerance, rows_needed=rows_needed)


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
