"""Kernels that observe a value and read the posterior.

They work on plain probabilities, which is fast but can round a cell below 1e-308 to zero. Later evidence
can magnify what was lost by at most one over its own probability. So each belief keeps the probability
of the evidence since it was last exact, and is worked out afresh in logarithms before that gets small.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Floats
from pgfs.inference.engine import Engine
from pgfs.inference.marginals import spare_size
from pgfs.inference.messages import calibrate_logs, copy, fill, spread
from pgfs.tables.coders import UNREAD

_SAFE = 1e-200


@by_reference
class Beliefs(NamedTuple):
    """A stack of beliefs, each addressed by its level, and the scratch space that they share."""

    cells: Floats
    """The tree's cells, then the probability of the evidence since they were last exact."""
    codes: NDArray[np.int32]
    posterior: Floats
    joints: Floats
    """P(label, column) for the level last tabulated. Rows of labels that are ruled out mean nothing."""
    spare: Floats


def prior_beliefs(engine: Engine) -> Beliefs:
    """A stack of just the prior."""
    targets, labels = len(engine.label_bounds) - 1, engine.label_bounds[-1]
    columns = engine.families["column"][-targets]
    beliefs = Beliefs(
        np.append(np.exp(engine.log_prior), 1.0)[None],
        np.full((1, engine.sensors.shape[1]), UNREAD, np.int32),
        np.empty((1, labels)),
        np.empty((labels, columns)),
        np.empty(max(spare_size(engine.tree), 3 * columns)),
    )
    _read_posterior(engine, beliefs, 0)
    return beliefs


def stack_on(beliefs: Beliefs, level: int, levels: int) -> Beliefs:
    """A new stack with a copy of one belief at level 0."""
    cells = np.empty((levels, beliefs.cells.shape[1]))
    codes = np.empty((levels, beliefs.codes.shape[1]), np.int32)
    posterior = np.empty((levels, beliefs.posterior.shape[1]))
    cells[0], codes[0], posterior[0] = beliefs.cells[level], beliefs.codes[level], beliefs.posterior[level]
    return Beliefs(cells, codes, posterior, np.empty_like(beliefs.joints), np.empty_like(beliefs.spare))


@subroutine
def copy_row(rows: np.ndarray, source: int, destination: int) -> None:
    copy(rows[source], rows[destination])


@subroutine
def copy_belief(beliefs: Beliefs, source: int, destination: int) -> None:
    copy_row(beliefs.cells, source, destination)
    copy_row(beliefs.codes, source, destination)
    copy_row(beliefs.posterior, source, destination)


@subroutine
def family_cells(engine: Engine, cells: Floats, family: np.record) -> tuple[Floats, np.ndarray]:
    clique = engine.tree.cliques[family.clique]
    own = span(cells, clique.start, clique.stop)
    return own, span(engine.readouts, family.readouts, family.readouts + len(own))


@subroutine
def _likelihood(
    engine: Engine, all_cells: Floats, sensor: int, state: int
) -> tuple[Floats, np.ndarray, Floats]:
    """A sensor's cells and readouts, and the chance of `state` for each row of its emission matrix."""
    family = engine.families[engine.sensors[0, sensor]]
    first = family.emissions + engine.sensors[1, sensor] - family.column + state
    cells, readouts = family_cells(engine, all_cells, family)
    return cells, readouts, engine.emissions[first :: family.width]


@lean_kernel
def _read_posterior(engine: Engine, beliefs: Beliefs, level: int) -> None:
    targets = len(engine.label_bounds) - 1
    posterior = beliefs.posterior[level]
    fill(posterior, 0.0)
    for target in range(targets):
        cells, readouts = family_cells(engine, beliefs.cells[level], engine.families[target - targets])
        for cell in range(len(cells)):
            posterior[engine.label_bounds[target] + readouts[cell].row] = min(cells[cell], 1.0)


@subroutine
def chance_of(engine: Engine, beliefs: Beliefs, level: int, sensor: int, state: int) -> float:
    cells, readouts, likelihood = _likelihood(engine, beliefs.cells[level], sensor, state)
    chance = 0.0
    for cell in range(len(cells)):
        chance += cells[cell] * likelihood[readouts[cell].row]
    return chance


@subroutine
def suppose(engine: Engine, beliefs: Beliefs, level: int, sensor: int, state: int) -> float:
    """Condition a belief on an outcome and return its chance. A chance that rounds to 0 spoils it."""
    beliefs.codes[level, sensor] = state
    cells, readouts, likelihood = _likelihood(engine, beliefs.cells[level], sensor, state)
    chance = chance_of(engine, beliefs, level, sensor, state)
    if chance < _SAFE:
        return 0.0
    for cell in range(len(cells)):
        cells[cell] *= likelihood[readouts[cell].row] / chance
    spread(
        engine.tree, beliefs.cells[level], engine.families[engine.sensors[0, sensor]].clique, beliefs.spare
    )
    _read_posterior(engine, beliefs, level)
    beliefs.cells[level, -1] *= chance
    return chance


@lean_kernel
def observe(engine: Engine, beliefs: Beliefs, level: int, sensor: int, state: int) -> float:
    """Condition a belief exactly and return the outcome's chance: 0 only if impossible, which spoils it."""
    chance = suppose(engine, beliefs, level, sensor, state)
    if chance > 0 and beliefs.cells[level, -1] > _SAFE:
        return chance
    logs, codes = span(beliefs.cells[level], 0, len(engine.log_prior)), beliefs.codes[level]
    for cell in range(len(logs)):
        logs[cell] = engine.log_prior[cell]
    for seen in range(len(codes)):
        if codes[seen] >= 0:
            cells, readouts, likelihood = _likelihood(engine, logs, seen, codes[seen])
            for cell in range(len(cells)):
                cells[cell] += np.log(likelihood[readouts[cell].row])
    possible = calibrate_logs(engine.tree, logs, beliefs.spare)
    for cell in range(len(logs)):
        logs[cell] = np.exp(logs[cell])
    beliefs.cells[level, -1] = 1.0
    _read_posterior(engine, beliefs, level)
    return max(chance, _SAFE) if possible else 0.0
