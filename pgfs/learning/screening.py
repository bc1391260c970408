"""Ranking a table's columns by how far they are worth modelling."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr, ndtri

from pgfs._utils.arrays import Codes, Columns, Flags, Floats
from pgfs.learning.sampling import rows_by_class
from pgfs.measures.independence import Strata
from pgfs.tables.binning import quantile_cuts
from pgfs.tables.coding import CodedTable

_FEWEST_KEPT = 16
_MOST_ROWS_A_CLASS = 5000
_MOST_IN_TRIPLES = 64
_CELLS_TESTED = 2e7
_CELLS_A_TEST = 700  # what starting a test costs


def coarse_cuts(values: Floats, classes: Codes) -> Floats:
    """Bins for `screen`: few, so that pairs of columns fill their cells, and blind to the classes."""
    return quantile_cuts(values, int(np.clip(np.cbrt(len(values)) / 2.5, 3, 8)))


class ColumnRanking(NamedTuple):
    best_first: Columns
    """The columns that vary, or else the first."""
    passed: Flags
    """By column, as is the next: whether it was shown to bear on the class."""
    synergy: Floats
    """Half the share of the class's entropy that it removes with another column, and not alone."""

    def strongest(self, most: int) -> list[int]:
        """At most so many columns: all of a narrow table's, or else those that passed, and a few at least."""
        count = most if len(self.best_first) <= most else min(max(self.passed.sum(), _FEWEST_KEPT), most)
        return sorted(self.best_first[:count].tolist())


def screen(table: CodedTable, prices: Floats, rng: np.random.Generator) -> ColumnRanking:
    """Test each column against the class, alone and then given each of the strongest columns in turn.

    That finds those that inform only in pairs, and a further test finds triples. Of those that pass, the
    ranking takes in turn the strongest, the strongest for their price, and those that repeat others least.
    """
    rows = np.concatenate(rows_by_class(table.classes, table.n_classes, _MOST_ROWS_A_CLASS, rng))
    codes = np.asfortranarray(table.codes[rows])
    classes = table.classes[rows]
    width = len(table.names)
    n_anchors = int(np.clip(_CELLS_TESTED / width / (len(rows) + _CELLS_A_TEST), min(2, width), width))

    alone = Strata(codes[:, :0]).test(codes, classes)
    strength = alone.strength
    novelty = alone.strength
    passed = alone.dependent(min(2 / width, 0.05))
    anchored, synergy = np.zeros(width, bool), np.zeros(width)
    for _ in range(n_anchors):
        anchor = np.where(anchored, -np.inf, strength).argmax()
        anchored[anchor] = True
        given = Strata(codes[:, [anchor]]).test(codes, classes)
        found = given.dependent(0.2 / width / n_anchors)
        strength = np.where(found, np.maximum(strength, given.strength), strength)
        by_chance = (table.sizes - 1) * table.sizes[anchor] * (table.n_classes - 1) / (2 * len(rows))
        synergy = np.maximum(synergy, (given.information - by_chance - alone.information) * found)
        given.strength[anchor] = np.inf  # a column does not repeat itself
        novelty, passed = np.minimum(novelty, given.strength), passed | found

    strongest = np.argsort(-strength, kind="stable")[:_MOST_IN_TRIPLES]
    triples = np.zeros(width)
    triples[strongest] = _in_triples(codes[:, strongest], classes) * ~passed[strongest]
    strength = np.where(triples > 0, triples, strength)
    passed = passed | (triples > 0)
    synergy = np.maximum(synergy, triples**2 / len(rows) / 3)

    merits = [strength, novelty, np.maximum(strength, 0) / (prices + 1e-12)]
    ranks = np.min(
        [np.argsort(np.argsort(-np.where(passed, merit, -np.inf), kind="stable")) for merit in merits], axis=0
    )
    best_first = np.lexsort([-strength, np.where(passed, ranks, width), table.sizes == 1])
    best_first = best_first[: max(np.sum(table.sizes > 1), 1)]
    return ColumnRanking(
        best_first, passed, (synergy / 2 / (entr(np.bincount(classes) / len(rows)).sum() + 1e-9)).clip(0, 1)
    )


def _in_triples(codes: Codes, classes: Codes) -> Floats:
    """By column, the z-score of the best product of three columns' halves with the class, or 0 if chance."""
    halves = codes > np.minimum(np.median(codes, axis=0), codes.max(axis=0) - 0.5)
    signs = (halves - halves.mean(axis=0)).astype(np.float32)
    is_usual = classes == np.bincount(classes).argmax()
    residuals = (is_usual - is_usual.mean()).astype(np.float32)
    count, width = signs.shape
    if width < 3 or count < 100:
        return np.zeros(width)
    squares, best = signs**2, np.zeros(width)
    for first in range(width - 2):
        own, later = (signs[:, first] * residuals)[:, None], slice(first + 1, None)
        sums = (own * signs[:, later]).T @ signs[:, later]
        scores = np.abs(sums) / np.sqrt((own**2 * squares[:, later]).T @ squares[:, later] + 1e-6)
        np.fill_diagonal(scores, 0)
        best[first], best[later] = max(best[first], scores.max()), np.maximum(best[later], scores.max(axis=1))
    return best * (best > -ndtri(0.01 / width**3))
