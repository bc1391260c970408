"""The last check on a set: can boosted trees find the attribute in it, on rows that they never saw?

This can only remove candidates. A learner that finds nothing proves nothing.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from pgfs._utils.arrays import Floats
from pgfs.fairness.columns import Column
from pgfs.fairness.evidence.attribute import SMALL_GROUP, Attribute
from pgfs.fairness.evidence.scores import Contrast
from pgfs.fairness.evidence.trees import Trees
from pgfs.fairness.screening.alone import FALSE_ALARMS


def find_culprit(columns: Sequence[Column], attribute: Attribute, seed: int) -> int | None:
    """The position of a column on which trees rest a leak over the tolerance, if they find one."""
    generator = np.random.default_rng(seed)
    trees = Trees([*columns, *attribute.given.columns], seed)
    training, held = np.array_split(generator.permutation(attribute.n_rows), 2)
    held = held[: trees.most_rows]
    places = [
        place for place, asked in enumerate(attribute.questions) if np.nansum(asked.answers) >= SMALL_GROUP
    ]
    for place in places:
        contrast, tested = attribute.contrasts[place], attribute.contrasts[place].on(held)
        involved = training[contrast.variances[training] > 0]
        model = trees.fit(involved, contrast.residuals, max_leaf_nodes=32)
        cells = trees.matrix(held)
        needed = max(
            ndtri(1 - FALSE_ALARMS / len(places)), np.sqrt(2 * len(held) * attribute.tolerance_for(place))
        )
        if _score(model.predict(cells), tested) < needed:
            continue
        # Follow the half of the columns whose shuffling does more harm.
        suspects, shuffle = np.arange(len(columns)), generator.permutation(len(held))
        while len(suspects) > 1:
            halves = np.array_split(suspects, 2)
            scores = [_score(model.predict(_shuffled(cells, half, shuffle)), tested) for half in halves]
            suspects = halves[int(np.argmin(scores))]
        return int(suspects[0])
    return None


def _shuffled(cells: Floats, columns: np.ndarray, order: np.ndarray) -> Floats:
    cells = cells.copy()
    cells[:, columns] = cells[np.ix_(order, columns)]
    return cells


def _score(predictions: Floats, contrast: Contrast) -> float:
    """Standard deviations by which the predictions follow the residuals."""
    variance = contrast.variances @ predictions**2 - ((predictions @ contrast.loadings()) ** 2).sum()
    return float(predictions @ contrast.residuals / np.sqrt(max(float(variance), 1e-12)))
