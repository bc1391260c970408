"""The likeliest combination of many targets' states, without enumerating the combinations.

Fix the least certain target to its likeliest state, and so on; then go back for the other states. No
completion of a partial combination is likelier than its least certain target allows, which prunes most of
them. The answer is exact unless the backtracking runs out of work.
"""

import numpy as np

from pgfs._compile.kernels import lean_kernel, subroutine, with_fixed_types
from pgfs._utils.arrays import Floats, Integers
from pgfs.inference.beliefs import Beliefs, copy_belief, stack_on, suppose
from pgfs.inference.engine import Engine
from pgfs.inference.scoring import likeliest

_BACKTRACKS = 200


def likeliest_combination(engine: Engine, beliefs: Beliefs, level: int) -> list[int]:
    """Each target's state."""
    targets = len(engine.label_bounds) - 1
    best, fixing = np.zeros((2, targets), np.int64)
    _search(engine, stack_on(beliefs, level, targets + 1), np.ones(targets + 1), fixing, best)
    return best.tolist()


@subroutine
def _least_certain(posterior: Floats, bounds: Integers) -> tuple[int, float, float]:
    """That target, the chance of its likeliest state, and the expected number of wrong targets."""
    doubtful, least, errors = 0, np.inf, 0.0
    for target in range(len(bounds) - 1):
        certainty = posterior[likeliest(posterior, bounds, target)]
        errors += 1 - certainty
        if certainty < least:
            doubtful, least = target, certainty
    return doubtful, least, errors


@with_fixed_types
@lean_kernel
def _search(engine: Engine, beliefs: Beliefs, chances: Floats, fixing: Integers, best: Integers) -> None:
    """By level, `chances` holds the partial combination's chance, and `fixing` the target that is tried."""
    bounds, first_sensor = engine.label_bounds, engine.sensors.shape[1] - len(best)
    level, best_chance, backtracks, is_new = 0, 0.0, 0, True
    while level >= 0 and backtracks < _BACKTRACKS:
        posterior = beliefs.posterior[level]
        if is_new:
            doubtful, least, errors = _least_certain(posterior, bounds)
            # By the union bound, a combination with under half an error is likelier than all the rest.
            if least > 1 - 1e-12 or level == len(best) or (level == 0 and errors < 0.5):
                for target in range(len(best)):
                    best[target] = likeliest(posterior, bounds, target) - bounds[target]
                level, best_chance, is_new = level - 1, chances[level], False
                continue
            fixing[level] = doubtful
        target = fixing[level]
        label = likeliest(posterior, bounds, target)
        chances[level + 1], posterior[label] = chances[level] * posterior[label], 0.0  # it has been tried
        is_new = chances[level + 1] > best_chance
        if is_new:
            copy_belief(beliefs, level, level + 1)
            suppose(engine, beliefs, level + 1, first_sensor + target, label - bounds[target])
            backtracks += best_chance > 0
        level += 1 if is_new else -1
