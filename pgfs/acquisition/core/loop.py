"""The one acquisition loop. A single case is a batch of one.

Cases that have given the same answers share a history, and with it all the work. Where their answers
differ, the smaller party goes on with a copy, so n cases need at most log2(n) copies at once. The loop
returns whenever it needs Python, for a value or for a policy's choice, and is called again to go on.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.acquisition.core.desk import (
    ASK_GREEDY,
    ASK_POLICY,
    NOT_WORTH,
    UNDECIDED,
    Desk,
    branch,
    forced_choice,
    money_left,
    offer_or_reason,
    price_offers,
    score_offers,
)
from pgfs.acquisition.core.rules import is_confident
from pgfs.acquisition.policies.greedy import weigh_errors
from pgfs.costs.model import first_step, pay
from pgfs.inference.beliefs import observe
from pgfs.tables.coders import MISSING, UNREAD

# What the loop returns, if not the feature whose value it needs.
FINISHED, NEEDS_CHOICE, NEEDS_DECISION, IMPOSSIBLE, PAUSED = range(-1, -6, -1)
# What a single move may return besides.
GOING, UNCHOSEN = -6, -7

# The columns of a case's ending, and of each step of its trace.
SPENT = PRICE = 0
REASON = 1
POSTERIOR = 2


@by_reference
class Cases(NamedTuple):
    codes: Codes
    """By case and feature. UNREAD makes the loop ask for the value."""
    rows: Integers
    """The cases to run, which the loop sorts by history."""
    turns: NDArray[np.int32]
    """By case and feature: when it was asked for, counting from 1."""
    endings: Floats
    trace: Floats
    """By case and step, for as many as it holds: the price paid, a zero, and the posterior."""


@subroutine
def _choose(desk: Desk, level: int) -> int:
    """The offer to take, or what to do instead."""
    rules, history = desk.rules, desk.histories[level]
    cheapest, over_budget = price_offers(desk, level)
    confident = is_confident(rules, desk.engine.label_bounds, desk.beliefs.posterior[level])
    choice = forced_choice(desk, level, cheapest, over_budget, confident)
    if choice != UNDECIDED:
        return choice
    if history.chance >= rules.planned_chance and history.offer != ASK_GREEDY:
        return ASK_POLICY
    best = score_offers(desk, level)
    if rules.weighs_errors or (best < 0 and rules.confidence > 1):
        best = weigh_errors(desk, level, best, desk.prices[level, cheapest])
    return best if best == NOT_WORTH else offer_or_reason(best, over_budget)


@subroutine
def _write(cases: Cases, history: np.record, first: float, posterior: Floats, final: bool) -> None:
    for row in span(cases.rows, history.first, history.last):
        record = cases.endings[row] if final else cases.trace[row, history.asked]
        record[0], record[1] = first, history.offer if final else 0.0
        for label in range(len(posterior)):
            record[POSTERIOR + label] = posterior[label]


@subroutine
def part_ways(desk: Desk, cases: Cases, level: int, answers: Codes) -> bool:
    """If a history's cases differ in their `answers`, move the smaller party to the next level."""
    history, rows = desk.histories[level], cases.rows
    answer, middle = answers[rows[history.first]], history.first
    for place in range(history.first, history.last):
        if answers[rows[place]] == answer:
            rows[middle], rows[place] = rows[place], rows[middle]
            middle += 1
    if middle == history.last:
        return False
    branch(desk, level)
    if middle - history.first < history.last - middle:
        desk.histories[level + 1].last = history.first = middle
    else:
        desk.histories[level + 1].first = history.last = middle
    return True


@subroutine
def _take(desk: Desk, cases: Cases, level: int, feature: int, code: int) -> bool:
    """Pay for the chosen offer and observe its value. False if that is impossible."""
    history, beliefs = desk.histories[level], desk.beliefs
    price = 0.0 if code == MISSING else pay(desk.market, desk.dues[level], history.offer, True)
    history.spent += price
    if money_left(desk.rules.budget, history.spent) >= 0:  # over it by rounding at most
        history.spent = min(history.spent, desk.rules.budget)
    history.asked, history.bought = history.asked + 1, history.bought + (code != MISSING)
    history.offer, history.outright, beliefs.codes[level, feature] = UNDECIDED, False, code
    for row in span(cases.rows, history.first, history.last):
        cases.turns[row, feature] = history.asked
    # The network gives no chance for a missing value; a half keeps a policy's total work bounded.
    chance = 0.5 if code < 0 else observe(desk.engine, beliefs, level, feature, code)
    history.chance *= chance
    if history.asked < cases.trace.shape[1]:
        _write(cases, history, price, beliefs.posterior[level], False)
    return chance > 0


@subroutine
def follow(desk: Desk, cases: Cases, level: int) -> tuple[int, int]:
    """One move of the loop, which never chooses. Returns what it needs, and the level to go on from."""
    history = desk.histories[level]
    if history.first == history.last:
        return GOING if level else FINISHED, max(level - 1, 0)
    if history.offer in (UNDECIDED, ASK_GREEDY):
        return UNCHOSEN, level
    if history.offer == ASK_POLICY:
        return NEEDS_CHOICE, level
    if history.offer < 0:
        _write(cases, history, history.spent, desk.beliefs.posterior[level], True)
        if desk.rules.policy_decides:
            return NEEDS_DECISION, level
        history.first = history.last
        return GOING, level
    if not history.outright:
        history.offer = first_step(desk.market, desk.beliefs.codes[level], history.offer)
    feature = desk.market.offers[history.offer].feature
    if part_ways(desk, cases, level, cases.codes[:, feature]):
        return GOING, level + 1
    code = cases.codes[cases.rows[history.first], feature]
    if code == UNREAD:
        return feature, level
    return GOING if _take(desk, cases, level, feature, code) else IMPOSSIBLE, level


@lean_kernel
def advance(desk: Desk, cases: Cases, level: int, choose: bool) -> tuple[int, int]:
    """Run until every case is decided or something is needed. Returns that, and the level to go on from."""
    for _ in range(desk.rules.steps_a_call):
        need, level = follow(desk, cases, level)
        if need == UNCHOSEN and choose:
            desk.histories[level].offer = _choose(desk, level)
        elif need != GOING:
            return PAUSED if need == UNCHOSEN else need, level
    return PAUSED, level
