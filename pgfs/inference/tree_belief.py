"""The exact belief on a Bayesian network: a calibrated junction tree.

The kernels work on plain probabilities, which is fast but can round a cell below 1e-308 to zero. Later
evidence can magnify what was lost by at most one over its own probability. So each belief keeps the
probability of the evidence since it was last exact, and is worked out afresh in logarithms before that gets
small.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgfs._compile.kernels import copy, fill, lean_kernel, on_demand, subroutine, with_fixed_types
from pgfs._compile.linking import by_reference, check_interrupt, span
from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.costs.model import CostModel, revealed
from pgfs.graphs import Network
from pgfs.inference.belief import (
    LEAST_INFORMATION,
    NO_WEIGHTS,
    BeliefModel,
    add_up_offers,
    chance_of,
    combination_chance,
    copy_level,
    joint_tables,
    least_certain,
    likeliest,
    measure_features,
    measure_offers,
    observe,
    posterior_at,
    searchable,
    suppose,
)
from pgfs.inference.engine import Engine, compile_engine, message_work, step_work
from pgfs.inference.evidence import Evidence, impossible
from pgfs.inference.marginals import spare_size
from pgfs.inference.messages import LARGE, calibrate_logs, spread
from pgfs.inference.plan import plan_inference
from pgfs.inference.sweeps import run_sweep
from pgfs.measures.information import add_mutual_information, entropy
from pgfs.tables.coders import UNREAD

_SAFE = 1e-200
_NARROW = 5
"""A loop of this fixed length is unrolled, and spares a short row the set-up of a vectorised one."""
_BACKTRACKS = 200
_KEPT_COMPILATIONS = 8
_PANEL_WORK = 2e5
"""About the nanoseconds that scoring one panel as a whole may take."""
_PANEL_SAMPLES = 64
_NO_MEMBERS = np.empty((0, 0), np.int64)


@by_reference
class TreeBelief(NamedTuple):
    """A stack of beliefs, each addressed by its level, and the scratch space that they share."""

    engine: Engine
    members: Integers
    """Where one variable stands for several targets: by target and label, that target's state."""
    panel_steps: int
    """How many values may be imagined in scoring one panel."""
    cells: Floats
    """The tree's cells, then the probability of the evidence since they were last exact."""
    codes: Codes
    posterior: Floats
    joints: Floats
    """P(label, column) for the level last measured, then scratch rows. Impossible labels' rows are stale."""
    spare: Floats


class _Compiled(NamedTuple):
    prior: TreeBelief
    sensors: dict[str, int]
    """The features, in order, and then any other variables that may be known."""
    summary: str


class TreeModel(BeliefModel):
    """A network, compiled for some groups of targets and some features."""

    can_search = True

    def __init__(
        self,
        network: Network,
        groups: Sequence[Sequence[str]],
        features: Sequence[str],
        memory_limit: float,
        negligible: float = 0.0,
        members: Integers | None = None,
    ) -> None:
        self._network = network
        self._groups = groups
        self._features = dict.fromkeys(features)
        self._memory_limit, self._negligible = memory_limit, negligible
        self._members = _NO_MEMBERS if members is None else np.ascontiguousarray(members, np.int64)
        self._compilations: dict[frozenset[str], _Compiled] = {}
        prior, _, self.summary = self._compiled(())
        self.prior, self.step_work = prior.posterior[0], step_work(prior.engine)

    def open(self, known: Mapping[str, Evidence], levels: int) -> tuple[TreeBelief, float]:
        prior, sensors, _ = self._compiled(known)
        belief, chance = self.copy(prior, 0, levels), 1.0
        for count, (name, evidence) in enumerate(known.items(), start=1):
            if isinstance(evidence, np.ndarray):
                belief, outcome = self.weigh(belief, sensors[name], evidence)
            else:
                outcome = _observe_quickly(belief, 0, sensors[name], evidence) if evidence >= 0 else 1.0
            if not outcome:
                raise impossible(self._network, dict([*known.items()][:count]))
            chance *= outcome
        return belief, chance

    def copy(self, belief: TreeBelief, level: int, levels: int) -> TreeBelief:
        cells = np.empty((levels, belief.cells.shape[1]))
        codes = np.empty((levels, belief.codes.shape[1]), np.int32)
        posterior = np.empty((levels, belief.posterior.shape[1]))
        cells[0], codes[0], posterior[0] = belief.cells[level], belief.codes[level], belief.posterior[level]
        scratch = np.empty(belief.joints.shape), np.empty(len(belief.spare))
        return TreeBelief(*belief[:3], cells, codes, posterior, *scratch)

    def level_bytes(self, known: Iterable[str]) -> int:
        return self._compiled(known).prior.cells.nbytes

    def information(self, belief: TreeBelief, level: int) -> Floats:
        _measure_quickly(belief, level, NO_WEIGHTS, information := np.empty(len(self._features)))
        belief.joints[: len(self.prior)][belief.posterior[level] == 0] = 0.0
        return information

    def joints(self, belief: TreeBelief, level: int, features: Any, states: Any) -> Floats:
        return belief.joints[: len(self.prior), belief.engine.sensors[1, features] + states]

    def weigh(self, belief: TreeBelief, feature: int, likelihood: Floats) -> tuple[TreeBelief, float]:
        """The likelihood goes into a copy of the engine, where working a belief out afresh finds it."""
        engine = belief.engine
        family = engine.families[engine.sensors[0, feature]]
        clique = engine.tree.cliques[family["clique"]]
        cells, width = slice(clique["start"], clique["stop"]), family["width"]
        rows = engine.readouts["row"][family["readouts"] :][: cells.stop - cells.start]
        log_prior, emissions = engine.log_prior.copy(), engine.emissions.copy()
        table = emissions[family["emissions"] :][: (int(rows.max()) + 1) * width].reshape(-1, width)
        table = table[:, slice(*engine.sensors[1:, feature] - family["column"])]
        table *= likelihood / likelihood.max()
        totals = table.sum(axis=1)
        table /= np.where(totals > 0, totals, 1.0)[:, None]
        with np.errstate(divide="ignore"):
            log_prior[cells] += np.log(totals[rows])
        chance = float(belief.cells[0, cells] @ totals[rows])
        belief = belief._replace(engine=engine.with_tables(log_prior, emissions))
        return belief, max(chance, _SAFE) if _recompute(belief, 0) else 0.0

    def likeliest_combination(self, belief: TreeBelief, level: int) -> list[int]:
        targets = len(self._groups)
        best, fixing = np.zeros((2, targets), np.int64)
        _search_combinations(self.copy(belief, level, targets + 1), np.ones(targets + 1), fixing, best)
        return best.tolist()

    def _compiled(self, known: Iterable[str]) -> _Compiled:
        """The tree that can also take evidence on these variables."""
        extra = frozenset(name for name in known if name not in self._features)
        if (compiled := self._compilations.get(extra)) is None:
            observables = [*self._features, *sorted(extra)]
            plan = plan_inference(
                self._network, self._groups, observables, self._memory_limit, self._negligible > 0
            )
            prior = _prior(compile_engine(plan, self._negligible), self._members)
            compiled = _Compiled(prior, {name: index for index, name in enumerate(observables)}, str(plan))
            # Replacing the dictionary, rather than changing it, is safe among threads.
            self._compilations = dict([*self._compilations.items()][-_KEPT_COMPILATIONS:]) | {extra: compiled}
        return compiled

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_compilations": {}}


def _prior(engine: Engine, members: Integers) -> TreeBelief:
    targets, labels = len(engine.label_bounds) - 1, engine.label_bounds[-1]
    columns = engine.families["column"][-targets]
    belief = TreeBelief(
        engine,
        members,
        int(_PANEL_WORK / (30 + message_work(engine) + labels)),
        np.append(np.exp(engine.log_prior), 1.0)[None],
        np.full((1, engine.sensors.shape[1]), UNREAD, np.int32),
        np.empty((1, labels)),
        np.empty((labels + members.max(initial=-1) + 1, columns)),
        np.empty(max(spare_size(engine.tree), 3 * columns, engine.sweeps.scratch)),
    )
    _read_posterior(belief, 0)
    return belief


@copy_level.register(TreeBelief)
def _copy_level(belief: TreeBelief, source: int, destination: int) -> None:
    if belief.cells.shape[1] > LARGE:  # every search copies a level before it imagines a value
        check_interrupt()
    copy(belief.cells[source], belief.cells[destination])
    copy(belief.codes[source], belief.codes[destination])
    copy(belief.posterior[source], belief.posterior[destination])


@posterior_at.register(TreeBelief)
def _posterior_at(belief: TreeBelief, level: int) -> Floats:
    return belief.posterior[level]


@searchable.register(TreeBelief)
def _searchable(belief: TreeBelief) -> TreeBelief:
    return belief


@joint_tables.register(TreeBelief)
def _joint_tables(belief: TreeBelief) -> tuple[Floats, Integers, Integers, Floats]:
    return belief.joints, belief.engine.sensors[1], belief.engine.sensors[2], belief.spare


@subroutine
def _family_cells(engine: Engine, cells: Floats, family: np.record) -> tuple[Floats, np.ndarray]:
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
    cells, readouts = _family_cells(engine, all_cells, family)
    return cells, readouts, engine.emissions[first :: family.width]


@lean_kernel
def _read_posterior(belief: TreeBelief, level: int) -> None:
    engine, posterior = belief.engine, belief.posterior[level]
    targets = len(engine.label_bounds) - 1
    fill(posterior, 0.0)
    for target in range(targets):
        cells, readouts = _family_cells(engine, belief.cells[level], engine.families[target - targets])
        for cell in range(len(cells)):
            posterior[engine.label_bounds[target] + readouts[cell].row] = min(cells[cell], 1.0)


@chance_of.register(TreeBelief)
def _chance_of(belief: TreeBelief, level: int, sensor: int, state: int) -> float:
    cells, readouts, likelihood = _likelihood(belief.engine, belief.cells[level], sensor, state)
    chance = 0.0
    for cell in range(len(cells)):
        chance += cells[cell] * likelihood[readouts[cell].row]
    return chance


@suppose.register(TreeBelief)
@on_demand
def _suppose(belief: TreeBelief, level: int, sensor: int, state: int) -> float:
    engine = belief.engine
    belief.codes[level, sensor] = state
    cells, readouts, likelihood = _likelihood(engine, belief.cells[level], sensor, state)
    chance = chance_of(belief, level, sensor, state)
    if chance < _SAFE:
        return 0.0
    for cell in range(len(cells)):
        cells[cell] *= likelihood[readouts[cell].row] / chance
    spread(engine.tree, belief.cells[level], engine.families[engine.sensors[0, sensor]].clique, belief.spare)
    _read_posterior(belief, level)
    belief.cells[level, -1] *= chance
    return chance


@lean_kernel
@on_demand
def _recompute(belief: TreeBelief, level: int) -> bool:
    """Work a belief out afresh from its evidence, in logarithms. False if that is impossible."""
    engine = belief.engine
    logs = span(belief.cells[level], 0, len(engine.log_prior))
    codes = belief.codes[level]
    copy(engine.log_prior, logs)
    for seen in range(len(codes)):
        if codes[seen] >= 0:
            cells, readouts, likelihood = _likelihood(engine, logs, seen, codes[seen])
            for cell in range(len(cells)):
                cells[cell] += np.log(likelihood[readouts[cell].row])
    possible = calibrate_logs(engine.tree, logs, belief.spare, False)
    for cell in range(len(logs)):
        logs[cell] = np.exp(logs[cell])
    belief.cells[level, -1] = 1.0
    _read_posterior(belief, level)
    return possible


@lean_kernel
def _observe(belief: TreeBelief, level: int, sensor: int, state: int) -> float:
    chance = suppose(belief, level, sensor, state)
    if chance > 0 and belief.cells[level, -1] > _SAFE:
        return chance
    return max(chance, _SAFE) if _recompute(belief, level) else 0.0


_observe_quickly = with_fixed_types(_observe)
observe.register(TreeBelief, _observe)


@subroutine
def _add_exactly(engine: Engine, all_cells: Floats, family: np.record, joints: Floats) -> None:
    cells, readouts = _family_cells(engine, all_cells, family)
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
    cells, readouts = _family_cells(engine, all_cells, family)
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
    readouts, cell = _family_cells(engine, all_cells, family)[1], 0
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
def _add_scaled(row: Floats, weight: float, other: Floats) -> None:
    for column in range(len(row)):
        row[column] = max(row[column] + weight * other[column], 0.0)


@subroutine
@on_demand
def _tabulate_apart(belief: TreeBelief, level: int) -> None:
    """Run the sweeps, and give each outcome that they omit what its sensor's others leave of the total."""
    engine, posterior, joints = belief.engine, belief.posterior[level], belief.joints
    sweeps, bounds, starts = engine.sweeps, engine.label_bounds, engine.sensors[1]
    for sweep in range(len(sweeps.outcomes)):
        run_sweep(
            sweeps,
            sweep,
            engine.tree,
            engine.families,
            engine.emissions,
            belief.cells[level],
            joints,
            belief.spare,
        )
    for sensor in range(len(sweeps.omitted) if sweeps.from_features else 0):
        for label in range(len(posterior)):
            left = posterior[label]
            for column in range(starts[sensor], sweeps.omitted[sensor]):
                left -= joints[label, column]
            joints[label, sweeps.omitted[sensor]] = max(left, 0.0)
    for target in range(1, 0 if sweeps.from_features else len(bounds) - 1):
        last = joints[bounds[target + 1] - 1]
        fill(last, 0.0)
        for label in range(bounds[1]):
            _add_scaled(last, 1.0, joints[label])
        for label in range(bounds[target], bounds[target + 1] - 1):
            _add_scaled(last, -1.0, joints[label])


@subroutine
def _add_information(
    belief: TreeBelief, joints: Floats, shares: Floats, weight: float, information: Floats
) -> None:
    """Add each feature's information about one target, times its weight."""
    sensors, start = belief.engine.sensors, 2 * joints.shape[1]
    own = span(belief.spare, start, start + len(information))
    fill(own, 0.0)
    add_mutual_information(joints, shares, sensors[1], sensors[2], belief.spare, own)
    for feature in range(len(own)):
        information[feature] += weight * own[feature]


@subroutine
@on_demand
def _add_members(belief: TreeBelief, level: int, weights: Floats, information: Floats) -> None:
    """Sum the labels' joint tables into each member's own, and add its information."""
    posterior = belief.posterior[level]
    joints = belief.joints[len(posterior) :]
    shares = span(belief.posterior[level + 1], 0, len(joints))
    for member in range(min(len(weights), len(belief.members))):
        for state in range(len(shares)):
            fill(joints[state], 0.0)
            shares[state] = 0.0
        for label in range(len(posterior)):
            if posterior[label] > 0:
                _add_scaled(joints[belief.members[member, label]], 1.0, belief.joints[label])
                shares[belief.members[member, label]] += posterior[label]
        _add_information(belief, joints, shares, weights[member], information)


@lean_kernel
@on_demand
def _measure_features(belief: TreeBelief, level: int, weights: Floats, information: Floats) -> None:
    engine, posterior = belief.engine, belief.posterior[level]
    bounds = engine.label_bounds
    if engine.joined:
        for label in range(len(posterior)):
            if posterior[label] > 0:
                fill(belief.joints[label], 0.0)
        _add_joints(engine, belief.cells[level], belief.joints)
    else:
        _tabulate_apart(belief, level)
    fill(information, 0.0)
    for target in range(len(bounds) - 1):
        if len(weights) and len(belief.members):
            _add_members(belief, level, weights, information)
        else:
            shares = span(posterior, bounds[target], bounds[target + 1])
            weight = _weight(weights, target)
            _add_information(belief, belief.joints[bounds[target] :], shares, weight, information)


_measure_quickly = with_fixed_types(_measure_features)
measure_features.register(TreeBelief, _measure_features)


@subroutine
def _weight(weights: Floats, target: int) -> float:
    return weights[target] if len(weights) else 1.0


@subroutine
def _divergence(belief: TreeBelief, level: int, weights: Floats) -> float:
    """How far the next level's posterior lies from this one's, in nats."""
    bounds = belief.engine.label_bounds
    before = belief.posterior[level]
    after = belief.posterior[level + 1]
    total = 0.0
    for target in range(len(bounds) - 1):
        for label in range(bounds[target], bounds[target + 1]):
            if after[label] > 0 and before[label] > 0:
                total += _weight(weights, target) * after[label] * np.log(after[label] / before[label])
    return total


@subroutine
@on_demand
def _panel_information(
    belief: TreeBelief, level: int, features: Integers, codes: Codes, weights: Floats
) -> float:
    """What the unread ones of some features tell together, or -1 if there is one or it is too much work.

    That is the mean divergence of the posterior: over all their outcomes if those are few, or else a sample.
    """
    sensors, unread, outcomes = belief.engine.sensors, 0, 1.0
    for feature in features:
        if codes[feature] == UNREAD:
            unread = unread + 1
            outcomes = outcomes * (sensors[2, feature] - sensors[1, feature])
    is_exact = outcomes * unread <= belief.panel_steps
    if unread < 2 or not (is_exact or _PANEL_SAMPLES * unread <= belief.panel_steps):
        return -1.0
    information, seed = 0.0, 1
    for path in range(int(outcomes) if is_exact else _PANEL_SAMPLES):
        copy_level(belief, level, level + 1)
        digits, weight = path, 1.0 if is_exact else 1 / _PANEL_SAMPLES
        for feature in features:
            if codes[feature] != UNREAD or weight == 0:
                continue
            size = sensors[2, feature] - sensors[1, feature]
            digits, state = digits // size, digits % size
            if not is_exact:
                seed = seed * 48271 % 2147483647  # the same draws at every node, so that results repeat
                state, lot = -1, seed / 2147483647
                while lot >= 0 and state < size - 1:
                    state += 1
                    lot -= chance_of(belief, level + 1, feature, state)
            chance = suppose(belief, level + 1, feature, state)
            weight *= chance if is_exact or chance == 0 else 1.0
        if weight > 0:
            information += weight * _divergence(belief, level, weights)
    return max(information, 0.0)


@measure_offers.register(TreeBelief)
def _measure_offers(
    belief: TreeBelief,
    level: int,
    costs: CostModel,
    codes: Codes,
    prices: Floats,
    weights: Floats,
    information: Floats,
    gains: Floats,
) -> None:
    measure_features(belief, level, weights, information)
    add_up_offers(costs, codes, information, entropy(belief.posterior[level]), gains)
    last, whole = -1, -1.0
    for offer in range(0 if len(weights) and len(belief.members) else len(gains)):
        features = revealed(costs, offer)
        if len(features) > 1 and prices[offer] < np.inf:
            if costs.offers[offer].reveals != last:
                last = costs.offers[offer].reveals
                whole = _panel_information(belief, level, features, codes, weights)
                for feature in features:  # a sample may miss a rare value that tells much
                    if whole >= 0 and codes[feature] == UNREAD:
                        whole = max(whole, information[feature])
            if whole >= 0:
                gains[offer] = whole if whole > LEAST_INFORMATION else 0.0


@combination_chance.register(TreeBelief)
@on_demand
def _combination_chance(belief: TreeBelief, level: int, bounds: Integers, enough: float) -> float:
    """Fixes one target after another to its likeliest state, as `_search_combinations` begins by doing."""
    copy_level(belief, level, level + 1)
    posterior, chance = belief.posterior[level + 1], 1.0
    first_sensor = belief.engine.sensors.shape[1] - len(bounds) + 1
    for _ in range(len(bounds)):
        doubtful, least, errors = least_certain(posterior, bounds)
        if chance * (1 - errors) >= enough or chance * least < enough:
            return chance * (1 - errors)
        state = likeliest(posterior, bounds, doubtful) - bounds[doubtful]
        chance *= suppose(belief, level + 1, first_sensor + doubtful, state)
    return chance


@with_fixed_types
@lean_kernel
def _search_combinations(belief: TreeBelief, chances: Floats, fixing: Integers, best: Integers) -> None:
    """Put in `best` the likeliest combination of the targets' states, without enumerating them.

    Fix the least certain target to its likeliest state, and so on; then go back for the other states. No
    completion of a partial combination is likelier than its least certain target allows, which prunes most.
    The answer is exact unless the backtracking runs out of work. By level, `chances` holds the partial
    combination's chance, and `fixing` the target that is tried.
    """
    bounds = belief.engine.label_bounds
    first_sensor = belief.engine.sensors.shape[1] - len(best)
    level, best_chance, backtracks, is_new = 0, 0.0, 0, True
    while level >= 0 and backtracks < _BACKTRACKS:
        posterior = belief.posterior[level]
        if is_new:
            doubtful, least, errors = least_certain(posterior, bounds)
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
            copy_level(belief, level, level + 1)
            suppose(belief, level + 1, first_sensor + target, label - bounds[target])
            backtracks += best_chance > 0
        level += 1 if is_new else -1
