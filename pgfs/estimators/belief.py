"""A learned model as a belief: the network suggests, and the committee has the last word.

The cases of a node fall in the same bins, so they share the network, on which searches also imagine outcomes.
The deciders see each case's exact values, so its posterior, its scores and its time to stop are its own.
"""

import copy as copying
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import copy, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Codes, Flags, Floats, Integers, Points
from pgfs.acquisition.greedy import may_go_on, weigh_stopping
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.workspace import NOT_WORTH, Workspace, risk_at
from pgfs.costs.model import CostModel
from pgfs.errors import InputError
from pgfs.estimators.predictors.jury import Hearing, Jury, hear, lean, opine, pool
from pgfs.estimators.predictors.scales import Scales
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
)
from pgfs.inference.tree_belief import TreeBelief
from pgfs.measures.information import entropy
from pgfs.tables.coders import UNREAD, as_value

_LEAST_UNCERTAINTY = 1e-6
_ROW, _STEP, _N_SEEN, _MEASURED = range(4)


@by_reference
class StoppingTable(NamedTuple):
    """Go on while `go[features bought, bin of the pooled risk, bin of the promise]`.

    The *promise* is the best information per price on offer, as a share of the network's uncertainty.
    """

    risk_cuts: Floats
    promise_cuts: Floats
    go: Flags


NEVER_STOP = StoppingTable(np.empty(0), np.empty(0), np.ones((1, 1, 1), bool))


@by_reference
class Notes(NamedTuple):
    """By case and step. Later steps overwrite the last that there is room for."""

    n_seen: Codes
    promises: Floats
    network: Floats
    opinions: Points
    """Of each member. These and the network's posteriors may be wanted for no case."""

    @classmethod
    def empty(cls, jury: Jury, count: int, steps: int, opinions: bool) -> Self:
        members, classes = jury.says.shape[1], len(jury.prior)
        return cls(
            np.zeros((count, steps), np.int32),
            np.zeros((count, steps)),
            np.zeros((count * opinions, steps, classes)),
            np.zeros((count * opinions, steps, members, classes), np.float32),
        )


@by_reference
class LearnedBelief(NamedTuple):
    network: TreeBelief
    jury: Jury
    table: StoppingTable
    points: Points
    """By case and feature. One is read only once it is known or paid for."""
    notes: Notes
    hearing: Hearing
    posterior: Floats
    """The pooled one, of the case in focus."""
    state: Integers
    """That case's row, step and number of values seen; and the level that `information` is of, or -1."""
    in_turn: Integers
    information: Floats
    """The network's own, by feature."""


class LearnedModel(BeliefModel):
    """It serves sessions. `on` gives one for a batch."""

    can_search = True

    def __init__(
        self, problem: Problem, scales: Scales, jury: Jury, table: StoppingTable = NEVER_STOP
    ) -> None:
        self._network, self._coders = problem.model, problem.coders
        self._scales, self._jury, self._table = scales, jury, table
        self._points: Points | None = None
        self.prior, self.step_work, self.summary = (
            problem.prior,
            problem.model.step_work,
            problem.model.summary,
        )

    def on(self, points: Points, *, steps: int = 1, opinions: bool = False) -> Self:
        """A copy for these cases, whose `records` the loop fills."""
        twin = copying.copy(self)
        twin._points = np.ascontiguousarray(points)
        twin.records = Notes.empty(self._jury, len(points), steps, opinions)
        return twin

    records: Notes

    def open(self, known: Mapping[str, Evidence], levels: int) -> tuple[LearnedBelief, float]:
        if any(isinstance(evidence, np.ndarray) for evidence in known.values()):
            raise InputError("This model takes plain values only, and no Likelihood.")
        network, chance = self._network.open(known, levels)
        if self._points is None:
            return self._stack(network, np.full((1, len(self._coders)), np.nan, np.float32)), chance
        return self._stack(network, self._points, self.records), chance

    def copy(self, belief: LearnedBelief, level: int, levels: int) -> LearnedBelief:
        twin = self._stack(
            self._network.copy(belief.network, level, levels), belief.points[[belief.state[_ROW]]]
        )
        twin.posterior[:], twin.notes.n_seen[:] = belief.posterior, belief.state[_N_SEEN]
        return twin

    def level_bytes(self, known: Iterable[str]) -> int:
        return self._network.level_bytes(known)

    def information(self, belief: LearnedBelief, level: int) -> Floats:
        return self._network.information(belief.network, level)

    def joints(self, belief: LearnedBelief, level: int, features: Any, states: Any) -> Floats:
        """The case's own posterior, with the network's chance of each value given the class."""
        return _tilt(belief, level)[:, None] * self._network.joints(belief.network, level, features, states)

    def after(self, belief: LearnedBelief, feature: int, state: int) -> LearnedBelief | None:
        if (later := super().after(belief, feature, state)) is not None:
            masses = _tilt(belief, 0) * later.network.posterior[0]
            later.posterior[:] = masses / masses.sum()
        return later

    def put_value(self, belief: LearnedBelief, feature: int, value: Any) -> None:
        belief.points[0, feature] = self._scales.score(feature, as_value(self._coders[feature], value))

    def _stack(self, network: TreeBelief, points: Points, notes: Notes | None = None) -> LearnedBelief:
        jury, width = self._jury, len(self._coders)
        notes = Notes.empty(jury, 1, 1, False) if notes is None else notes
        case = (
            Hearing.empty(jury),
            np.empty(len(jury.prior)),
            np.array([0, 0, 0, -1]),
            np.empty(width, np.int64),
        )
        return LearnedBelief(network, jury, self._table, points, notes, *case, np.zeros(width))


def _tilt(belief: LearnedBelief, level: int) -> Floats:
    """The pooled posterior over the network's."""
    return belief.posterior / np.maximum(belief.network.posterior[level], 1e-300)


@copy_level.register(LearnedBelief)
def _copy_level(belief: LearnedBelief, source: int, destination: int) -> None:
    belief.state[_MEASURED] = -1
    copy_level(belief.network, source, destination)


@observe.register(LearnedBelief)
def _observe(belief: LearnedBelief, level: int, feature: int, state: int) -> float:
    belief.state[_MEASURED] = -1
    return observe(belief.network, level, feature, state)


@posterior_at.register(LearnedBelief)
def _posterior_at(belief: LearnedBelief, level: int) -> Floats:
    return belief.posterior


@searchable.register(LearnedBelief)
def _searchable(belief: LearnedBelief) -> TreeBelief:
    return belief.network


@is_per_case.register(LearnedBelief)
def _is_per_case(belief: LearnedBelief) -> bool:
    return True


@focus.register(LearnedBelief)
def _focus(belief: LearnedBelief, level: int, row: int, codes: Codes, turns: Codes, asked: int) -> bool:
    """Put a case's values to the jury, the known ones first, and pool its opinions."""
    jury, notes, opinions = belief.jury, belief.notes, belief.hearing.opinions
    n_seen, points, network = 0, belief.points[row], belief.network.posterior[level]
    for feature in range(len(points)):
        if turns[feature] > 0:
            belief.in_turn[turns[feature] - 1] = feature
        elif codes[feature] != UNREAD:
            n_seen = hear(belief.hearing, n_seen, feature, points[feature])
    for feature in span(belief.in_turn, 0, asked):
        n_seen = hear(belief.hearing, n_seen, feature, points[feature])
    opine(jury, belief.hearing, n_seen, network)
    pool(opinions, jury.says[n_seen], jury.prior, network, belief.posterior)
    step = min(asked, notes.promises.shape[1] - 1)
    belief.state[_ROW], belief.state[_STEP], belief.state[_N_SEEN] = row, step, n_seen
    notes.n_seen[row, step], notes.promises[row, step] = n_seen, 0.0
    for label in range(len(network) if len(notes.opinions) else 0):
        notes.network[row, step, label] = network[label]
        for member in range(len(opinions)):
            notes.opinions[row, step, member, label] = opinions[member, label]
    return True


@measure_features.register(LearnedBelief)
def _measure_features(belief: LearnedBelief, level: int, weights: Floats, information: Floats) -> None:
    n_seen, leans = belief.state[_N_SEEN], not len(weights)  # forecasts weigh all targets alike
    if belief.state[_MEASURED] != level and not (leans and belief.jury.leanings[n_seen, 0] == 0):
        measure_features(belief.network, level, weights, belief.information)
        belief.state[_MEASURED] = level
    copy(belief.information, information)
    if leans:
        lean(belief.jury, belief.hearing, n_seen, entropy(belief.network.posterior[level]), information)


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
    measure_features(belief, level, weights, information)
    add_up_offers(costs, codes, information, entropy(belief.network.posterior[level]), gains)


@subroutine
def _bin(cuts: Floats, value: float) -> int:
    count = 0
    for cut in cuts:
        count += value >= cut
    return count


@subroutine
def _going(belief: LearnedBelief, space: Workspace, level: int) -> Flags:
    """By bin of the promise, whether the case in focus goes on."""
    table, risk = belief.table, risk_at(space, level, belief.posterior)
    return table.go[min(space.nodes[level].bought, len(table.go) - 1), _bin(table.risk_cuts, risk)]


@may_go_on.register(LearnedBelief)
def _may_go_on(belief: LearnedBelief, space: Workspace, level: int) -> bool:
    count = 0
    for flag in _going(belief, space, level):
        count += flag
    return count > 0


@weigh_stopping.register(LearnedBelief)
def _weigh_stopping(belief: LearnedBelief, space: Workspace, level: int, best: int, cheapest: int) -> int:
    uncertainty = entropy(belief.network.posterior[level]) + _LEAST_UNCERTAINTY
    promise = space.scores[level, best] / uncertainty if best >= 0 else 0.0
    belief.notes.promises[belief.state[_ROW], belief.state[_STEP]] = promise
    return best if _going(belief, space, level)[_bin(belief.table.promise_cuts, promise)] else NOT_WORTH
