"""A learned model as a belief.

The cases of a node fall in the same bins, so they share the network, on which searches also imagine outcomes.
The predictors see each case's exact values, so its posterior, its scores and its time to stop are its own.
"""

import copy as copying
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import copy, fill, lean_kernel, on_demand, subroutine, with_fixed_types
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Codes, Flags, Floats, Integers, Points
from pgfs.acquisition.greedy import may_go_on, reaches_confidence, weigh_stopping
from pgfs.acquisition.objective import Objective, is_confident, payoff, worst_loss
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.workspace import NOT_WORTH, Workspace
from pgfs.costs.model import CostModel
from pgfs.errors import InputError
from pgfs.estimators.ensemble import (
    EXTERNAL,
    GAUSSIANS,
    LINEAR,
    NETWORK,
    RIDGE,
    Ensemble,
    Stacking,
    add_evidence,
    coverage_of,
    gather_evidence,
    look_up,
    margins_to_evidence,
    normalise,
    note_changes,
    run_predictor,
)
from pgfs.estimators.model import Model, Scoring, Spread, TargetScale, moments, needed_slots
from pgfs.estimators.predictors.base import record
from pgfs.estimators.predictors.external import External
from pgfs.estimators.predictors.forecasts import Forecasts, forecast
from pgfs.estimators.predictors.perceptron import PerceptronState
from pgfs.estimators.predictors.ridge import explained_variances
from pgfs.inference.belief import (
    BeliefModel,
    Evidence,
    add_up_offers,
    copy_level,
    focus,
    is_per_case,
    measure_features,
    measure_offers,
    observe,
    posterior_at,
    searchable,
    shares_work,
)
from pgfs.inference.tree_belief import TreeBelief
from pgfs.measures.information import entropy
from pgfs.tables.coders import UNREAD, as_value

ERRORS, LOG_LOSS, SQUARED_ERROR = range(3)
"""What a case's risk is the expectation of."""

NOTES = np.dtype(
    [
        ("asked", np.int64),
        ("spent", np.float64),
        ("gain", np.float64),
        ("coverage", np.float64),
        # Of a numeric target: as `moments` gives them, and then on the modelled scale.
        ("estimate", np.float64),
        ("variance", np.float64),
        ("margin", np.float64),
        ("deviation", np.float64),
    ]
)
_LEAST_UNCERTAINTY = 1e-6
_ROW, _N_SEEN, _MEASURED, _IS_WAITING = range(4)


@by_reference
class StoppingRule(NamedTuple):
    """Go on while `worth[purchases, bin of the risk, bin of the gain]` times the stake exceeds `rate`."""

    risk_cuts: Floats = np.empty(0)
    gain_cuts: Floats = np.empty(0)
    worth: Floats = np.full((1, 1, 1), np.inf)
    rate: float = -1.0
    loss: int = ERRORS
    steps_by_feature: bool = False
    cheap_purchases: int = 0
    cheap_price: float = 0.0
    least_variance: float = -1.0
    """A numeric target is known well enough at this variance, over that of all rows."""


@by_reference
class _Fitted(NamedTuple):
    """What the belief reads and never writes."""

    stacking: Stacking
    importance: Floats
    groups: Integers
    in_network: Flags
    forecast_weights: Floats
    value_offsets: Floats
    value_weight: float
    synergy: Floats
    by_ridge: bool
    scale: TargetScale
    log_variances: Stacking


@by_reference
class Rows(NamedTuple):
    """The cases' own arrays."""

    values: Floats
    """By case and feature. One is read only once it is known or paid for."""
    offsets: Floats
    """What known columns that are not features add to the margins. It may be empty."""
    notes: np.ndarray
    """By case and step. Later steps overwrite the last that there is room for."""
    by_purchase: bool
    """Whether a step is a purchase, and not a feature asked for."""
    served: Codes
    """By case and round: the number of values seen when a user's estimators were asked, or -1."""
    external: Points
    """Their margins then."""
    waiting: Flags
    """Whether a case stopped for lack of those. If it is empty, the loop returns to Python for them."""

    def subset(self, rows: Any) -> Self:
        """A copy of some of the cases."""
        parts: Any = self
        return type(self)(*(part[rows].copy() if np.ndim(part) and len(part) else part for part in parts))


@by_reference
class LearnedBelief(NamedTuple):
    network: TreeBelief
    ensemble: Ensemble
    values: PerceptronState
    variance: PerceptronState
    forecasts: Forecasts
    fitted: _Fitted
    rule: StoppingRule
    rows: Rows
    posterior: Floats
    """Of the case in focus, as are the rest."""
    note: np.ndarray
    state: Integers
    weights: Floats
    wanted: Floats
    margins: Floats
    in_turn: Integers
    information: Floats
    """The network's own, by feature."""
    by_group: Floats


class LearnedModel(BeliefModel):
    """It serves sessions. `on` gives one for a batch."""

    can_search = True

    def __init__(
        self,
        problem: Problem,
        model: Model,
        stacking: Stacking,
        scoring: Scoring,
        scale: TargetScale,
        spread: Spread,
    ) -> None:
        self.network = problem.model
        self.problem = problem
        self.model = model
        self.rule = StoppingRule()
        self.prior, self.step_work, self.summary = problem.prior, self.network.step_work, self.network.summary
        self.ensemble = Ensemble.of(model.predictors, model.scales, model.prior, scale.centres)
        self.externals = [own for own in model.predictors.values() if isinstance(own, External)]
        self.rows: Rows | None = None
        self._scale, self._spread = scale, spread
        self._unused = {
            name for name, own in zip(problem.features.names, model.in_network, strict=True) if not own
        }
        self._set(stacking, scoring)

    def with_parts(self, stacking: Stacking, scoring: Scoring, rule: StoppingRule) -> Self:
        """A copy that shares the compiled network and predictors."""
        twin = copying.copy(self)
        twin.rule = rule
        twin._set(stacking, scoring)
        return twin

    def on(self, rows: Rows, with_network: bool = True) -> Self:
        """A copy for these cases, whose notes the loop fills."""
        twin = copying.copy(self)
        twin.rows = rows
        if not with_network:
            twin.fitted = self.fitted._replace(in_network=np.zeros(len(self.model.in_network), bool))
        return twin

    def new_rows(
        self, values: Floats, steps: int = 1, *, by_purchase: bool = False, waits: bool = True
    ) -> Rows:
        count = len(values)
        outputs = self.ensemble.margins.shape[1]
        rounds = int(not waits)
        return Rows(
            np.ascontiguousarray(values),
            np.zeros((0 if waits else count, outputs)),
            np.zeros((count, steps), NOTES),
            by_purchase,
            np.full((count, rounds), -1, np.int32),
            np.empty((count, rounds, len(self.externals), outputs), np.float32),
            np.zeros(count * waits, bool),
        )

    def external_margins(self, values: Floats) -> Points:
        """By case, estimator and output."""
        return np.stack([external.margins(values) for external in self.externals], axis=1)

    def open(self, known: Mapping[str, Evidence], levels: int) -> tuple[LearnedBelief, float]:
        if any(isinstance(evidence, np.ndarray) for evidence in known.values()):
            raise InputError("This model takes plain values only, and no Likelihood.")
        network, chance = self.network.open(
            {name: known[name] for name in known if name not in self._unused}, levels
        )
        width = len(self.problem.coders)
        rows = self.rows or self.new_rows(np.full((1, width), np.nan), width + 1, waits=False)
        return self._stack(network, rows, self._used), chance

    def copy(self, belief: LearnedBelief, level: int, levels: int) -> LearnedBelief:
        rows = belief.rows.subset(slice(belief.state[_ROW], belief.state[_ROW] + 1))
        twin = self._stack(self.network.copy(belief.network, level, levels), rows, self._used)
        twin.posterior[:], twin.note[:] = belief.posterior, belief.note
        return twin

    def level_bytes(self, known: Iterable[str]) -> int:
        return self.network.level_bytes(known)

    def information(self, belief: LearnedBelief, level: int) -> Floats:
        return self.network.information(belief.network, level)

    def joints(self, belief: LearnedBelief, level: int, features: Any, states: Integers) -> Floats:
        """The case's own posterior, with the network's chance of each value given the class."""
        return _tilt(belief, level)[:, None] * self.network.joints(belief.network, level, features, states)

    def after(self, belief: LearnedBelief, feature: int, state: int) -> LearnedBelief | None:
        later = self.copy(belief, 0, 2)
        if not observe(later.network, 0, feature, state):
            return None
        masses = _tilt(belief, 0) * later.network.posterior[0]
        later.posterior[:] = masses / masses.sum()
        return later

    def put_value(self, belief: LearnedBelief, feature: int, value: Any) -> None:
        belief.rows.values[0, feature] = as_value(self.problem.coders[feature], value)

    def serve(self, belief: LearnedBelief, level: int, rows: Integers) -> None:
        """For a session, whose only values are those that it has seen."""
        belief.rows.served[0] = belief.state[_N_SEEN]
        belief.rows.external[0] = self.external_margins(belief.rows.values)

    def evidence(
        self, values: Floats, codes: Codes, rows: Integers, orders: Codes, ends: Codes, slots: Iterable[int]
    ) -> tuple[Points, Floats]:
        """Some members' evidence, and the coverage, after the first `ends` of each row's `orders`."""
        wanted = np.zeros(len(self.ensemble.evidence))
        wanted[[slot for slot in slots if slot < EXTERNAL]] = 1
        needed = needed_slots(Stacking(np.zeros(1), wanted[None], np.empty((1, 0))), Scoring())
        levels = int(self.model.in_network.sum()) + 2
        belief = self._stack(self.network.open({}, levels)[0], self.new_rows(values), needed)
        evidence = np.zeros((*ends.shape, *self.ensemble.evidence.shape), np.float32)
        coverage = np.empty(ends.shape)
        masks = _Masks(codes, rows, orders, ends, np.zeros(orders.shape[1] + 1, np.int64))
        _gather_all(belief, masks, wanted, evidence, coverage)
        for slot in (slot for slot in slots if slot >= EXTERNAL):
            for step, end in enumerate(ends.T):
                masked = np.where(seen_columns(orders, end), values[rows], np.nan)
                own = np.empty((len(rows), evidence.shape[3]), np.float32)
                margins_to_evidence(belief.ensemble, self.externals[slot - EXTERNAL].margins(masked), own)
                evidence[:, step, slot] = own
        return evidence, coverage

    def _set(self, stacking: Stacking, scoring: Scoring) -> None:
        model, spread = self.model, self._spread
        log_variances = Stacking(
            spread.knots, np.empty((len(spread.knots), 0)), spread.log_variances[:, None].copy()
        )
        self.fitted = _Fitted(
            stacking, model.importance, model.groups, model.in_network, scoring.forecast_weights,
            scoring.value_offsets, float(scoring.value_weight), scoring.synergy, scoring.by_ridge,
            self._scale, log_variances,
        )  # fmt: skip
        self._perceptrons = scoring.values.state(model.scales), spread.log_variance.state(model.scales)
        self._used = needed_slots(stacking, scoring)
        self._no_forecasts = Forecasts.empty(0, 0)

    def _stack(self, network: TreeBelief, rows: Rows, used: Flags) -> LearnedBelief:
        width, shared, fitted = len(self.problem.coders), self.ensemble, self.fitted
        forecasts = self._no_forecasts
        if len(fitted.forecast_weights):
            forecasts = Forecasts.empty(
                max(len(shared.gaussians.means), len(shared.linear.means)), len(self.prior)
            )
        values, variance = (
            state.fresh(width) if len(state.model.weights) else state for state in self._perceptrons
        )
        return LearnedBelief(
            network, shared.fresh(used, 2), values, variance, forecasts, fitted, self.rule, rows,
            posterior=np.empty(len(self.prior)), note=np.zeros(1, NOTES), state=np.array([0, 0, -1, 0]),
            weights=np.empty(len(used)), wanted=np.empty(len(used)),
            margins=np.empty(shared.evidence.shape[1]), in_turn=np.empty(width, np.int64),
            information=np.zeros(width), by_group=np.zeros(2 * width),
        )  # fmt: skip


def seen_columns(orders: Codes, ends: np.ndarray) -> Flags:
    """By row and column: whether it is among the first `ends` of the row's order of all the columns."""
    seen = np.empty(orders.shape, bool)
    np.put_along_axis(seen, orders, np.arange(orders.shape[1]) < ends[:, None], axis=1)
    return seen


def _tilt(belief: LearnedBelief, level: int) -> Floats:
    """The case's own posterior over the network's."""
    return belief.posterior / np.maximum(belief.network.posterior[level], 1e-300)


@by_reference
class _Masks(NamedTuple):
    codes: Codes
    rows: Integers
    orders: Codes
    ends: Codes
    levels: Integers
    """By place in the order seen: the network's level before it."""


@with_fixed_types
@lean_kernel
def _gather_all(
    belief: LearnedBelief, masks: _Masks, wanted: Floats, evidence: Points, coverage: Floats
) -> None:
    ensemble, levels = belief.ensemble, masks.levels
    kept = ensemble.kept[NETWORK]
    for case in range(len(masks.rows)):
        row, done, n_seen = masks.rows[case], 0, 0
        for step in range(masks.ends.shape[1]):
            end = masks.ends[case, step]
            if step == 0 or end > done:
                for column in span(masks.orders[case], done, end):
                    n_seen = record(
                        ensemble.observed, ensemble.scales, n_seen, column, belief.rows.values[row, column]
                    )
                note_changes(ensemble)
                for place in range(kept[1], n_seen if wanted[NETWORK] else 0):
                    column, level = ensemble.observed.columns[place], levels[place]
                    levels[place + 1] = level + belief.fitted.in_network[column]
                    if belief.fitted.in_network[column]:
                        copy_level(belief.network, level, level + 1)
                        observe(belief.network, level + 1, column, masks.codes[row, column])
                kept[1], done = max(kept[1], n_seen), end
                gather_evidence(ensemble, n_seen, belief.network.posterior[levels[n_seen]], wanted)
            coverage[case, step] = coverage_of(belief.fitted.importance, ensemble.observed, n_seen)
            for slot in range(EXTERNAL):
                for label in range(evidence.shape[3]):
                    evidence[case, step, slot, label] = ensemble.evidence[slot, label]


@copy_level.register(LearnedBelief)
def _copy_level(belief: LearnedBelief, source: int, destination: int) -> None:
    belief.state[_MEASURED] = -1
    copy_level(belief.network, source, destination)


@observe.register(LearnedBelief)
def _observe(belief: LearnedBelief, level: int, feature: int, state: int) -> float:
    belief.state[_MEASURED] = -1
    return observe(belief.network, level, feature, state) if belief.fitted.in_network[feature] else 0.5


@posterior_at.register(LearnedBelief)
def _posterior_at(belief: LearnedBelief, level: int) -> Floats:
    return belief.posterior


@searchable.register(LearnedBelief)
def _searchable(belief: LearnedBelief) -> TreeBelief:
    return belief.network


@is_per_case.register(LearnedBelief)
def _is_per_case(belief: LearnedBelief) -> bool:
    return True


@shares_work.register(LearnedBelief)
def _shares_work(belief: LearnedBelief) -> bool:
    """What cases can share is the network's scoring."""
    return belief.fitted.value_weight < 1 and not belief.fitted.by_ridge


@subroutine
def _record_case(belief: LearnedBelief, row: int, codes: Codes, turns: Codes, asked: int) -> int:
    """Hand the predictors a case's values, the known ones first. Returns how many carry evidence."""
    ensemble, values, n_seen = belief.ensemble, belief.rows.values[row], 0
    for feature in range(len(values)):
        if turns[feature] > 0:
            belief.in_turn[turns[feature] - 1] = feature
        elif codes[feature] != UNREAD:
            n_seen = record(ensemble.observed, ensemble.scales, n_seen, feature, values[feature])
    for feature in span(belief.in_turn, 0, asked):
        n_seen = record(ensemble.observed, ensemble.scales, n_seen, feature, values[feature])
    note_changes(ensemble)
    return n_seen


@subroutine
def _fetch_external(belief: LearnedBelief, row: int, n_seen: int) -> bool:
    """Put the margins of a user's estimators in place. False if they have not been asked yet."""
    rows, margins = belief.rows, belief.ensemble.margins
    for asking in range(rows.served.shape[1]):
        if rows.served[row, asking] == n_seen:
            for estimator in range(rows.external.shape[2]):
                for output in range(margins.shape[1]):
                    margins[EXTERNAL + estimator, output] = rows.external[row, asking, estimator, output]
            return True
    return False


@subroutine
def _set_classes(belief: LearnedBelief, network: Floats) -> None:
    """What the network rules out, as a known target does, stays ruled out."""
    posterior, margins, highest = belief.posterior, belief.margins, -np.inf
    for label in range(len(posterior)):
        margins[label] = margins[label] if network[label] > 0 else -np.inf
        highest = max(highest, margins[label])
    for label in range(len(posterior)):
        posterior[label] = belief.ensemble.prior[label] * np.exp(margins[label] - highest)
    normalise(posterior)


@subroutine
@on_demand
def _set_number(belief: LearnedBelief, n_seen: int) -> None:
    """The posterior is then over the network's classes, which are ranges of the number."""
    fitted, note, posterior, spare = belief.fitted, belief.note[0], belief.posterior, belief.margins
    note.margin = spare[0]
    look_up(fitted.log_variances, note.coverage, span(belief.wanted, 0, 0), spare)
    log_variance = spare[0]
    if len(belief.variance.hidden):
        run_predictor(belief.variance, belief.ensemble, len(belief.weights) + 1, n_seen, spare)
        log_variance += spare[0]
    note.deviation = np.exp(min(log_variance, 2.0) / 2)
    note.estimate, note.variance = moments(fitted.scale, note.margin, note.deviation**2)
    below = 0.0
    for label in range(len(posterior)):
        above = 1.0
        if label < len(fitted.scale.edges):
            above = math.erfc((note.margin - fitted.scale.edges[label]) / note.deviation / math.sqrt(2)) / 2
        posterior[label], below = max(above - below, 0.0), above


@focus.register(LearnedBelief)
def _focus(belief: LearnedBelief, level: int, row: int, codes: Codes, turns: Codes, asked: int) -> bool:
    ensemble = belief.ensemble
    fitted = belief.fitted
    rows = belief.rows
    weights = belief.weights
    wanted = belief.wanted
    n_seen = _record_case(belief, row, codes, turns, asked)
    note = belief.note[0]
    network = belief.network.posterior[level]
    belief.state[_ROW], belief.state[_N_SEEN], belief.state[_IS_WAITING] = row, n_seen, 0
    note.asked, note.coverage = asked, coverage_of(fitted.importance, ensemble.observed, n_seen)
    look_up(fitted.stacking, note.coverage, weights, belief.margins)
    if n_seen == 0:
        fill(weights, 0.0)
        fill(belief.margins, 0.0)
        weights[NETWORK] = 1.0
    external = 0.0
    for slot in range(EXTERNAL, len(weights)):
        external += weights[slot]
    if external > 0 and not _fetch_external(belief, row, n_seen):
        if not len(rows.waiting):
            return False
        rows.waiting[row], belief.state[_IS_WAITING] = True, 1
    copy(weights, wanted)
    for slot in range(LINEAR + 1 if n_seen < len(fitted.forecast_weights) else 0):
        wanted[slot] += fitted.forecast_weights[n_seen, slot]
    wanted[RIDGE] += fitted.by_ridge
    gather_evidence(ensemble, n_seen, network, wanted)
    add_evidence(ensemble.evidence, weights, belief.margins)
    for output in range(rows.offsets.shape[1] if len(rows.offsets) else 0):
        belief.margins[len(belief.margins) - rows.offsets.shape[1] + output] += rows.offsets[row, output]
    if len(ensemble.centres):
        _set_number(belief, n_seen)
    else:
        _set_classes(belief, network)
    if not rows.by_purchase:
        rows.notes[row, min(asked, rows.notes.shape[1] - 1)] = note
    return True


@subroutine
@on_demand
def _blend_forecasts(belief: LearnedBelief, n_seen: int, uncertainty: float, information: Floats) -> None:
    """Each member's information counts as a share of its own uncertainty, since they are not equally sure."""
    ensemble = belief.ensemble
    weights = belief.fitted.forecast_weights[n_seen]
    own = belief.forecasts.information
    for feature in range(len(information)):
        information[feature] *= weights[NETWORK]
    for slot in range(GAUSSIANS, LINEAR + 1):
        if weights[slot] > 0:
            state = ensemble.gaussians if slot == GAUSSIANS else ensemble.linear
            posterior = ensemble.likelihoods[slot]
            for label in range(len(posterior)):
                posterior[label] *= ensemble.prior[label]
            normalise(posterior)
            doubt = forecast(belief.forecasts, state, n_seen, posterior) + 1e-4
            for feature in range(len(information)):
                if state.slots[feature] >= 0:
                    information[feature] += (
                        weights[slot] * min(own[state.slots[feature]] / doubt, 1.0) * uncertainty
                    )


@subroutine
def _blend_values(
    belief: LearnedBelief, n_seen: int, codes: Codes, uncertainty: float, information: Floats
) -> None:
    """Score each group of columns as a whole, and credit it all to the first that is unread."""
    fitted, n_groups = belief.fitted, len(belief.fitted.value_offsets)
    sums = span(belief.by_group, 0, n_groups)
    logs = span(belief.by_group, n_groups, 2 * n_groups)
    run_predictor(belief.values, belief.ensemble, len(belief.weights), n_seen, logs)
    fill(sums, 0.0)
    for feature in range(len(codes)):
        if codes[feature] == UNREAD:
            sums[fitted.groups[feature]] += information[feature]
    for feature in range(len(codes)):
        group, information[feature] = fitted.groups[feature], 0.0
        if codes[feature] == UNREAD and sums[group] >= 0:
            log_share = logs[group] + fitted.value_offsets[group]
            if fitted.value_weight < 1:
                by_network = np.log(min(sums[group] / uncertainty, 1.0) + 1e-6)
                log_share += (1 - fitted.value_weight) * (by_network - log_share)
            information[feature], sums[group] = uncertainty * np.exp(min(log_share, 0.0)), -1.0


@subroutine
def _uncertainty(belief: LearnedBelief, level: int) -> float:
    """What information is measured against."""
    return entropy(belief.network.posterior[level]) if shares_work(belief) else 1.0


@measure_features.register(LearnedBelief)
def _measure_features(belief: LearnedBelief, level: int, weights: Floats, information: Floats) -> None:
    fitted, n_seen = belief.fitted, belief.state[_N_SEEN]
    if fitted.by_ridge:
        explained_variances(belief.ensemble.ridge, n_seen, information)
        return
    forecasts = n_seen < len(fitted.forecast_weights) and not len(weights)  # they weigh all targets alike
    needs_network = fitted.value_weight < 1 and not (
        forecasts and fitted.forecast_weights[n_seen, NETWORK] == 0
    )
    if needs_network and belief.state[_MEASURED] != level:
        measure_features(belief.network, level, weights, belief.information)
        belief.state[_MEASURED] = level
    copy(belief.information, information)
    if forecasts:
        _blend_forecasts(belief, n_seen, _uncertainty(belief, level), information)


@measure_offers.register(LearnedBelief)
def _measure_offers(
    belief: LearnedBelief,
    level: int,
    costs: CostModel,
    codes: Codes,
    prices: Floats,
    weights: Floats,
    information: Floats,
    gains: Floats,
) -> None:
    fitted, uncertainty = belief.fitted, _uncertainty(belief, level)
    measure_features(belief, level, weights, information)
    if fitted.value_weight > 0:
        _blend_values(belief, belief.state[_N_SEEN], codes, uncertainty + 1e-300, information)
    for feature in range(len(fitted.synergy)):
        information[feature] += fitted.synergy[feature] * uncertainty
    add_up_offers(costs, codes, information, uncertainty, gains)


@reaches_confidence.register(LearnedBelief)
def _reaches_confidence(belief: LearnedBelief, objective: Objective, level: int) -> bool:
    return belief.note[0].variance <= belief.rule.least_variance or is_confident(objective, belief.posterior)


@subroutine
def _bin(cuts: Floats, value: float) -> int:
    count = 0
    for cut in cuts:
        count += value >= cut
    return count


@subroutine
def _worths(belief: LearnedBelief, space: Workspace, level: int) -> Floats:
    """By bin of the best gain: what going on is worth to the case in focus, at a stake of 1."""
    rule, node, posterior = belief.rule, space.nodes[level], belief.posterior
    if rule.loss == ERRORS:
        risk = worst_loss(space.objective, posterior) - payoff(space.objective, posterior)
    else:
        risk = entropy(posterior) if rule.loss == LOG_LOSS else belief.note[0].variance
    step = node.bought if rule.steps_by_feature else node.paid
    return rule.worth[min(step, len(rule.worth) - 1), _bin(rule.risk_cuts, risk)]


@may_go_on.register(LearnedBelief)
def _may_go_on(belief: LearnedBelief, space: Workspace, level: int) -> bool:
    count, stake = 0, space.nodes[level].stake
    for worth in _worths(belief, space, level):
        count += worth * stake > belief.rule.rate
    return count > 0 and not belief.state[_IS_WAITING]


@weigh_stopping.register(LearnedBelief)
def _weigh_stopping(belief: LearnedBelief, space: Workspace, level: int, best: int, cheapest: int) -> int:
    rule, node, scores, note = belief.rule, space.nodes[level], space.scores[level], belief.note[0]
    if node.paid < rule.cheap_purchases:
        highest = 0.0
        for offer in range(len(scores)):
            if space.prices[level, offer] <= rule.cheap_price and scores[offer] > highest:
                best, highest = offer, scores[offer]
    note.spent = node.spent
    note.gain = scores[best] / (_uncertainty(belief, level) + _LEAST_UNCERTAINTY) if best >= 0 else 0.0
    if belief.rows.by_purchase and node.paid < belief.rows.notes.shape[1]:
        belief.rows.notes[belief.state[_ROW], node.paid] = note
    worth = _worths(belief, space, level)[_bin(rule.gain_cuts, note.gain)]
    return best if worth * node.stake > rule.rate else NOT_WORTH
