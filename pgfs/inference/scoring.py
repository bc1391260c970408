"""Kernels that tabulate every candidate against the targets, and measure what it would tell."""

import numpy as np

from pgfs._compile.kernels import lean_kernel, subroutine, with_fixed_types
from pgfs._compile.linking import span
from pgfs._utils.arrays import Floats, Integers
from pgfs.inference.beliefs import Beliefs, copy_belief, family_cells, suppose
from pgfs.inference.engine import Engine
from pgfs.inference.messages import fill
from pgfs.measures.information import add_mutual_information

_NARROW = 5
"""A loop of this fixed length is unrolled, and spares a short row the set-up of a vectorised one."""


@subroutine
def likeliest(posterior: Floats, bounds: Integers, target: int) -> int:
    """The label of a target's likeliest state."""
    best = bounds[target]
    for label in range(bounds[target], bounds[target + 1]):
        best = label if posterior[label] > posterior[best] else best
    return best


@subroutine
def _add_exactly(engine: Engine, all_cells: Floats, family: np.record, joints: Floats) -> None:
    cells, readouts = family_cells(engine, all_cells, family)
    column, width, start, emissions = family.column, family.width, family.emissions, engine.emissions
    for cell in range(len(cells)):
        mass = cells[cell]
        if mass > 0:
            first = start + readouts[cell].row * width
            row = span(joints[readouts[cell].label], column, column + width)
            chances = span(emissions, first, first + width)
            if width <= _NARROW:
                for outcome in range(_NARROW):
                    if outcome < width:
                        row[outcome] += mass * chances[outcome]
            else:
                for outcome in range(width):
                    row[outcome] += mass * chances[outcome]


@subroutine
def _next_term(
    engine: Engine, all_cells: Floats, family: np.record, label: int, start: int
) -> tuple[np.float32, np.ndarray, int]:
    """The mass and emissions of the next cell that counts, in a run of one label, and where to go on."""
    cells, readouts = family_cells(engine, all_cells, family)
    mass, row, cell = 0.0, 0, start
    while mass == 0 and cell < len(cells) and readouts[cell].label == label:
        if cells[cell] > engine.negligible:
            mass, row = cells[cell], readouts[cell].row
        cell += 1
    first = family.emissions + row * family.width
    return np.float32(mass), span(engine.rough_emissions, first, first + family.width), cell


@subroutine
def _add_roughly(engine: Engine, all_cells: Floats, family: np.record, joints: Floats) -> None:
    """Four cells at a time and in single precision, since memory sets the pace in a large mixture."""
    readouts, cell = family_cells(engine, all_cells, family)[1], 0
    while cell < len(readouts):
        label = readouts[cell].label
        a, given_a, cell = _next_term(engine, all_cells, family, label, cell)
        b, given_b, cell = _next_term(engine, all_cells, family, label, cell)
        c, given_c, cell = _next_term(engine, all_cells, family, label, cell)
        d, given_d, cell = _next_term(engine, all_cells, family, label, cell)
        row = span(joints[label], family.column, family.column + family.width)
        for at in range(len(row) if a > 0 else 0):
            row[at] += a * given_a[at] + b * given_b[at] + c * given_c[at] + d * given_d[at]


@subroutine
def _add_joints(engine: Engine, cells: Floats, joints: Floats) -> None:
    for index in range(len(engine.families) - len(engine.label_bounds) + 1):
        if engine.negligible:
            _add_roughly(engine, cells, engine.families[index], joints)
        else:
            _add_exactly(engine, cells, engine.families[index], joints)


@subroutine
def add_scaled(row: Floats, weight: float, other: Floats) -> None:
    for column in range(len(row)):
        row[column] = max(row[column] + weight * other[column], 0.0)


@subroutine
def _tabulate_apart(engine: Engine, beliefs: Beliefs, level: int, target: int) -> None:
    """A pass for each state of a target. After the first target, the likeliest state gets what is left."""
    bounds, posterior, joints = engine.label_bounds, beliefs.posterior[level], beliefs.joints
    sensor, first = engine.sensors.shape[1] - len(bounds) + 1 + target, bounds[target]
    rest = likeliest(posterior, bounds, target) if target else -1
    for label in range(bounds[1] if target else 0):
        if posterior[label] > 0:
            add_scaled(joints[rest], 1.0, joints[label])
    for label in range(first, bounds[target + 1]):
        if posterior[label] > 0 and label != rest:
            copy_belief(beliefs, level, level + 1)
            chance = suppose(engine, beliefs, level + 1, sensor, label - first)
            cells = beliefs.cells[level + 1]
            for cell in range(len(cells)):
                cells[cell] *= chance
            _add_joints(engine, cells, joints[label:])
            if target:
                add_scaled(joints[rest], -1.0, joints[label])


@lean_kernel
def measure_information(engine: Engine, beliefs: Beliefs, level: int, information: Floats) -> None:
    """Fill `beliefs.joints`, and give the first observables' information, summed over the targets.

    May use the next level.
    """
    bounds, posterior = engine.label_bounds, beliefs.posterior[level]
    for label in range(len(posterior)):
        if posterior[label] > 0:
            fill(beliefs.joints[label], 0.0)
    fill(information, 0.0)
    for target in range(len(bounds) - 1):
        if engine.joined:
            _add_joints(engine, beliefs.cells[level], beliefs.joints)
        else:
            _tabulate_apart(engine, beliefs, level, target)
        joints, classes = (
            beliefs.joints[bounds[target] :],
            span(posterior, bounds[target], bounds[target + 1]),
        )
        add_mutual_information(
            joints, classes, engine.sensors[1], engine.sensors[2], beliefs.spare, information
        )


_measure_information = with_fixed_types(measure_information)


def tabulate(engine: Engine, beliefs: Beliefs, level: int, observables: int) -> tuple[Floats, Floats]:
    """`measure_information` for Python: the information, and the stack's own joint tables."""
    _measure_information(engine, beliefs, level, information := np.empty(observables))
    beliefs.joints[beliefs.posterior[level] == 0] = 0.0
    return information, beliefs.joints
