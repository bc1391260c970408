"""A plan becomes the arrays that the kernels in `tree_belief` work on."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.linking import by_reference
from pgfs._utils.arrays import Floats
from pgfs.inference.cliques import Clique, Scope
from pgfs.inference.marginals import SparseTable, calibrate, lay_out
from pgfs.inference.messages import JunctionTree
from pgfs.inference.plan import Plan
from pgfs.inference.sweeps import NO_SWEEPS, Sweeps, plan_sweeps, sweep_work

FAMILY = np.dtype(
    [
        ("clique", np.int64),
        ("readouts", np.int64),
        ("emissions", np.int64),
        ("column", np.int64),
        ("width", np.int64),
        ("rows", np.int64),
    ]
)
READOUT = np.dtype([("row", np.uint32), ("label", np.uint32)])
"""For a cell of a family's clique: its row of the emission matrix, and its state of the target."""


@by_reference
class Engine(NamedTuple):
    """A compiled network. It is never written to, so any number of cases and threads can share it.

    Sensors are the observables, then the targets. All their outcomes lie side by side as *columns*,
    and all the targets' states as *labels*.
    """

    tree: JunctionTree
    log_prior: Floats
    families: np.ndarray
    readouts: np.ndarray
    emissions: Floats
    sensors: NDArray[np.int64]
    """Three rows: each sensor's family, its first column, and the column after its last."""
    label_bounds: NDArray[np.int64]
    joined: bool
    negligible: float
    """Cells this small are skipped in scoring candidates, though never in a posterior."""
    rough_emissions: NDArray[np.float32]
    """If any are, scoring reads these, which is twice as fast. They err low, so that no gain is made up."""
    sweeps: Sweeps
    """How to tabulate the observables against the targets, unless they are `joined`."""

    def with_tables(self, log_prior: Floats, emissions: Floats) -> "Engine":
        rough = _rough(emissions, self.negligible)
        return self._replace(log_prior=log_prior, emissions=emissions, rough_emissions=rough)


def _rough(emissions: Floats, negligible: float) -> NDArray[np.float32]:
    return (emissions[: None if negligible else 0] * (1 - 1e-6)).astype(np.float32)


def compile_engine(plan: Plan, negligible: float = 0.0) -> Engine:
    tree, log_prior, cliques = _working_tables(plan)
    sensors = plan.observables + plan.targets
    members = defaultdict(list)
    for index, sensor in enumerate(plan.observables):
        members[sensor.variables].append(index)
    groups = [*members.values(), *([index] for index in range(len(plan.observables), len(sensors)))]

    families = np.zeros(len(groups), FAMILY)
    places = np.zeros((3, len(sensors)), np.int64)
    readouts, emissions, column = [], [], 0
    for family, group in enumerate(groups):
        matrices = [sensors[index].emissions(plan.sizes) for index in group]
        bounds = column + np.cumsum([0, *(matrix.shape[1] for matrix in matrices)])
        places[:, group] = [family] * len(group), bounds[:-1], bounds[1:]
        clique, table = cliques[plan.scope(sensors[group[0]])]
        readout = np.zeros(len(table.cells), READOUT)
        readout["row"] = table.project(sensors[group[0]].variables, plan.sizes)
        readout["label"] = table.project(plan.targets[0].variables if plan.joined else (), plan.sizes)
        families[family] = (
            clique,
            len(readout),
            sum(matrix.size for matrix in matrices),
            column,
            bounds[-1] - column,
            len(matrices[0]),
        )
        readouts.append(readout)
        emissions.append(np.hstack(matrices).ravel())
        column = bounds[-1]
    for lengths in ("readouts", "emissions"):
        families[lengths] = np.cumsum(families[lengths]) - families[lengths]
    label_bounds = np.cumsum([0, *families["width"][len(members) :]])
    exact, sweeps = np.concatenate(emissions), NO_SWEEPS
    if not plan.joined:
        row_links = len(tree.links) + families["readouts"]
        tree = tree._replace(links=np.concatenate([tree.links, *(readout["row"] for readout in readouts)]))
        sweeps = plan_sweeps(tree, families, places, len(plan.targets), row_links)
    return Engine(
        tree, log_prior, families, np.concatenate(readouts), exact, places, label_bounds, plan.joined,
        float(negligible), _rough(exact, negligible), sweeps,
    )  # fmt: skip


def _working_tables(plan: Plan) -> tuple[JunctionTree, Floats, dict[Scope, tuple[int, SparseTable]]]:
    """The calibrated working tree, and the number and table of each family's clique."""
    full = calibrate(plan.full_tree, plan.factors, plan.sizes)
    assert full is not None, "a network without evidence has mass"
    top, own = plan.working_tree()
    separators: dict[Clique, SparseTable] = {}
    tables: dict[Clique, SparseTable] = {}
    for clique in top.descend():
        assert clique.source is not None
        above = separators.get(clique)
        within_parent = above is not None and len(above.variables) == len(clique.scope)
        tables[clique] = (
            above if above and within_parent else full[clique.source].marginal(clique.scope, plan.sizes)
        )
        for child in clique.children:
            separators[child] = tables[clique].marginal(clique.scope & child.scope, plan.sizes)
    number = {clique: index for index, clique in enumerate(tables)}
    tree, logs = lay_out(tables, separators, plan.sizes)
    return tree, logs, {scope: (number[clique], tables[clique]) for scope, clique in own.items()}


def message_work(engine: Engine) -> int:
    """Roughly the nanoseconds that a pass of messages takes."""
    return len(engine.tree.links) // 2 + 15 * len(engine.tree.cliques)


def step_work(engine: Engine) -> int:
    """Roughly the nanoseconds to observe a value and score every candidate. The same on any machine."""
    labels, columns = int(engine.label_bounds[-1]), int(engine.sensors[2, -1])
    cliques = engine.tree.cliques[engine.families["clique"]]
    products = int((cliques["stop"] - cliques["start"]) @ (engine.families["width"] + 16)) // 8
    scoring = products if engine.joined else sweep_work(engine.sweeps, engine.families)
    return 300 + message_work(engine) + scoring + labels * columns
