"""Choosing, from a wide table, the columns worth modelling."""

import numpy as np

from pgfs._utils.arrays import Codes, Floats
from pgfs.learning.sampling import rows_by_class
from pgfs.measures.independence import Strata
from pgfs.tables.binning import quantile_cuts
from pgfs.tables.coding import CodedTable

_NARROW = 32
_FEWEST_KEPT = 16
_MOST_ROWS_A_CLASS = 5000
_CELLS_TESTED = 2e7
_CELLS_A_TEST = 700  # what starting a test costs


def coarse_cuts(values: Floats, classes: Codes) -> Floats:
    """Bins for `screen`: few, so that pairs of columns fill their cells, and blind to the classes."""
    return quantile_cuts(values, int(np.clip(np.cbrt(len(values)) / 2.5, 3, 8)))


def screen(table: CodedTable, prices: Floats, most: int, rng: np.random.Generator) -> list[int]:
    """The positions of at most `most` columns, and of at least one. A narrow table keeps all that vary.

    Each column is tested against the class, alone and then given each of the strongest columns in turn,
    which finds those that inform only in pairs. Of those that pass, the screen takes in turn the strongest,
    the strongest for their price, and those that repeat the others least.
    """
    varied = np.flatnonzero(table.sizes > 1)
    if len(varied) <= min(most, _NARROW):
        return varied.tolist() or [0]
    rows = np.concatenate(rows_by_class(table.classes, table.n_classes, _MOST_ROWS_A_CLASS, rng))
    codes, classes = np.asfortranarray(table.codes[np.ix_(rows, varied)]), table.classes[rows]
    n_anchors = int(np.clip(_CELLS_TESTED / len(varied) / (len(rows) + _CELLS_A_TEST), 2, len(varied)))

    alone = Strata(codes[:, :0]).test(codes, classes)
    strength, novelty, passed = alone.strength, alone.strength, alone.dependent(2 / len(varied))
    anchored = np.zeros(len(varied), bool)
    for _ in range(n_anchors):
        anchor = np.where(anchored, -np.inf, strength).argmax()
        anchored[anchor] = True
        given = Strata(codes[:, [anchor]]).test(codes, classes)
        found = given.dependent(0.2 / len(varied) / n_anchors)
        strength = np.where(found, np.maximum(strength, given.strength), strength)
        given.strength[anchor] = np.inf  # a column does not repeat itself
        novelty, passed = np.minimum(novelty, given.strength), passed | found

    merits = [strength, novelty, np.maximum(strength, 0) / (prices[varied] + 1e-12)]
    ranks = np.min(
        [np.argsort(np.argsort(-np.where(passed, merit, -np.inf), kind="stable")) for merit in merits], axis=0
    )
    best_first = np.lexsort([-strength, np.where(passed, ranks, len(varied))])
    return sorted(varied[best_first[: min(max(passed.sum(), _FEWEST_KEPT), most)]].tolist())
