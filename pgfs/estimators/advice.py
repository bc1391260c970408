"""The loop's chooser for a learned model: the network suggests, and the committee has the last word.

Cases that share a history fall in the same bins, but the deciders see their exact values. So each case gets a
*wish* of its own, an offer or a reason to stop, and the cases part ways where their wishes differ.
"""

from typing import NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import lean_kernel, subroutine, with_fixed_types
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Codes, Flags, Floats, Integers, Points
from pgfs.acquisition.core.desk import (
    ASK_GREEDY,
    ASK_POLICY,
    NOT_WORTH,
    UNDECIDED,
    Desk,
    forced_choice,
    measure_features,
    offer_or_reason,
    price_offers,
    rate_offers,
)
from pgfs.acquisition.core.loop import GOING, PAUSED, UNCHOSEN, Cases, follow, part_ways
from pgfs.acquisition.core.rules import payoff, stake
from pgfs.estimators.predictors.jury import Hearing, Jury, hear, lean, opine, pool
from pgfs.inference.messages import copy
from pgfs.inference.scoring import likeliest
from pgfs.measures.information import entropy
from pgfs.tables.coders import UNREAD

_LEAST_UNCERTAINTY = 1e-6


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
    posteriors: Floats
    promises: Floats
    opinions: Points
    """Of each member. They may be wanted for no case."""


@by_reference
class Advice(NamedTuple):
    jury: Jury
    table: StoppingTable
    confidence: float
    points: Points
    """By case and feature. One is read only once it is known or paid for."""
    notes: Notes
    hearing: Hearing
    wishes: Codes
    advised: Codes
    """How many features each case had asked for when its wish was made."""
    in_turn: Integers
    information: Floats
    """The network's own, by feature."""

    @classmethod
    def on(
        cls,
        points: Points,
        jury: Jury,
        table: StoppingTable = NEVER_STOP,
        confidence: float = np.inf,
        *,
        steps: int = 1,
        opinions: bool = False,
    ) -> Self:
        (count, width), hearing = points.shape, Hearing.empty(jury)
        notes = Notes(
            np.zeros((count, steps), np.int32),
            np.zeros((count, steps, len(jury.prior))),
            np.zeros((count, steps)),
            np.zeros((count * opinions, steps, *hearing.opinions.shape), np.float32),
        )
        by_case = np.empty(count, np.int32), np.full(count, -1, np.int32)
        scratch = hearing, *by_case, np.empty(width, np.int64), np.zeros(width)
        return cls(jury, table, float(confidence), np.ascontiguousarray(points), notes, *scratch)

    def advance(self, desk: Desk, cases: Cases, level: int, choose: bool) -> tuple[int, int]:
        """In place of the loop's own `advance`."""
        return _advance(desk, cases, level, choose, self)


@subroutine
def _recall(desk: Desk, cases: Cases, level: int, advice: Advice, row: int) -> int:
    """Put a case's values to the jury, the known ones first. Returns how many carry evidence."""
    n_seen, codes, points = 0, desk.beliefs.codes[level], advice.points[row]
    for feature in range(len(points)):
        if cases.turns[row, feature] > 0:
            advice.in_turn[cases.turns[row, feature] - 1] = feature
        elif codes[feature] != UNREAD:
            n_seen = hear(advice.hearing, n_seen, feature, points[feature])
    for feature in span(advice.in_turn, 0, desk.histories[level].asked):
        n_seen = hear(advice.hearing, n_seen, feature, points[feature])
    return n_seen


@subroutine
def _judge(advice: Advice, row: int, step: int, n_seen: int, network: Floats) -> None:
    """Note a case's pooled posterior."""
    jury, notes, opinions = advice.jury, advice.notes, advice.hearing.opinions
    opine(jury, advice.hearing, n_seen, network)
    pool(opinions, jury.says[n_seen], jury.prior, network, notes.posteriors[row, step])
    notes.n_seen[row, step] = n_seen
    for member in range(len(opinions) if len(notes.opinions) else 0):
        for label in range(len(network)):
            notes.opinions[row, step, member, label] = opinions[member, label]


@subroutine
def _bin(cuts: Floats, value: float) -> int:
    count = 0
    for cut in cuts:
        count += value >= cut
    return count


@subroutine
def _any(flags: Flags) -> bool:
    count = 0
    for flag in flags:
        count += flag
    return count > 0


@subroutine
def _advise(desk: Desk, cases: Cases, level: int, advice: Advice) -> None:
    """Make the wish of each case of a history."""
    rules, history, table, bounds = desk.rules, desk.histories[level], advice.table, desk.engine.label_bounds
    network, step = desk.beliefs.posterior[level], min(history.asked, advice.notes.promises.shape[1] - 1)
    planned = history.chance >= rules.planned_chance and history.offer != ASK_GREEDY
    cheapest, over_budget = price_offers(desk, level)
    uncertainty, is_measured = entropy(network), False
    for row in span(cases.rows, history.first, history.last):
        n_seen = _recall(desk, cases, level, advice, row)
        _judge(advice, row, step, n_seen, network)
        posterior = advice.notes.posteriors[row, step]
        risk = stake(rules, posterior) - payoff(rules, bounds, posterior)
        go = table.go[min(history.bought, len(table.go) - 1), _bin(table.risk_cuts, risk)]
        is_confident = posterior[likeliest(posterior, bounds, 0)] >= advice.confidence
        wish = forced_choice(desk, level, cheapest, over_budget, is_confident)
        promise = np.inf if wish >= 0 else 0.0
        if wish == UNDECIDED and _any(go):
            leans = not len(rules.views)  # forecasts weigh all targets alike
            if not (is_measured or (leans and advice.jury.leanings[n_seen, 0] == 0)):
                measure_features(desk, level)
                copy(desk.information, advice.information)
                is_measured = True
            copy(advice.information, desk.information)
            if leans:
                lean(advice.jury, advice.hearing, n_seen, uncertainty, desk.information)
            best = rate_offers(desk, level, uncertainty)
            promise = desk.scores[level, best] / (uncertainty + _LEAST_UNCERTAINTY) if best >= 0 else 0.0
            if go[_bin(table.promise_cuts, promise)]:
                wish = ASK_POLICY if planned else offer_or_reason(best, over_budget)
        advice.wishes[row], advice.advised[row] = NOT_WORTH if wish == UNDECIDED else wish, history.asked
        advice.notes.promises[row, step] = promise
    history.offer = UNDECIDED


@with_fixed_types
@lean_kernel
def _advance(desk: Desk, cases: Cases, level: int, choose: bool, advice: Advice) -> tuple[int, int]:
    for _ in range(desk.rules.steps_a_call):
        need, level = follow(desk, cases, level)
        if need == GOING:
            continue
        if need != UNCHOSEN:
            return need, level
        history = desk.histories[level]
        row = cases.rows[history.first]
        if advice.advised[row] != history.asked or history.offer == ASK_GREEDY:
            _advise(desk, cases, level, advice)
        if not choose:
            break
        if part_ways(desk, cases, level, advice.wishes):
            level += 1
            continue
        history.offer = advice.wishes[row]
        if history.offer == ASK_POLICY:  # the party may have moved up from the level that was priced
            price_offers(desk, level)
    return PAUSED, level
