"""The one acquisition loop, compiled for each kind of belief. A single case is a batch of one.

Cases that have given the same answers share a node, and with it all the work. Where their answers or actions
differ, the smaller party goes on with a copy, so n cases need at most log2(n) copies at once. The loop
returns whenever it needs Python, for a value or for a policy's choice, and is called again to go on.
"""

import copy
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import on_demand, specialised, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.acquisition.belief import Node, Planner
from pgfs.acquisition.greedy import SEARCH_LEVELS, choose
from pgfs.acquisition.objective import Objective
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.workspace import (
    ASK_POLICY,
    BY_CASE,
    UNDECIDED,
    Workspace,
    branch,
    open_workspace,
    price_offers,
)
from pgfs.costs.model import first_free, first_step, money_left, pay
from pgfs.inference.belief import (
    BeliefModel,
    Evidence,
    Stack,
    focus,
    is_per_case,
    note_at,
    observe,
    posterior_at,
    shares_work,
)
from pgfs.tables.coders import MISSING, UNREAD

# What a run returns, if not the feature whose value it needs. IDLE: it was told not to choose.
FINISHED, IMPOSSIBLE, IDLE = range(-1, -4, -1)
# What the compiled loop returns to the run besides, and what one move returns to the loop.
_NEEDS_CHOICE, _NEEDS_DECISION, _NEEDS_MODEL, _PAUSED, _GOING, _ONE_BY_ONE = range(-4, -10, -1)

# The columns of a case's ending, and of each step of its trace.
SPENT = PRICE = 0
REASON, NOTE, POSTERIOR = 1, 2, 3

_STAKE_RATIO = 2.0
"""If two stakes this close lead to the same purchase, so do those between them."""


@by_reference
class Cases(NamedTuple):
    codes: Codes
    """By case and feature. UNREAD makes the loop ask for the value."""
    stakes: Floats
    rows: Integers
    """The cases to run, in rising order of stake. The loop sorts them by node."""
    turns: Codes
    """By case and feature: when it was asked for, counting from 1."""
    actions: Codes
    """Each case's next action, where those of a node may differ."""
    endings: Floats
    trace: Floats
    """By case and step, for as many as it holds: the price paid, a zero, the note and the posterior."""


def new_cases(problem: Problem, codes: Codes, traced_steps: int, stakes: Floats) -> Cases:
    count, width = len(codes), POSTERIOR + len(problem.prior)
    turns, actions = np.zeros(codes.shape, np.int32), np.empty(count, np.int32)
    records = np.empty((count, width)), np.zeros((count, traced_steps, width))
    return Cases(codes, stakes, np.arange(count), turns, actions, *records)


class Run(Node):
    """Some cases that start from the same known evidence, on their way through the loop."""

    def __init__(
        self,
        problem: Problem,
        model: BeliefModel,
        objective: Objective,
        planner: Planner,
        cases: Cases,
        known: Mapping[str, Evidence],
    ) -> None:
        self.problem, self.model, self.planner, self.cases, self.level = problem, model, planner, cases, 0
        problem.target.check_observable(known)
        count, features = len(cases.rows), problem.features.exact
        self.stack, chance = model.open(known, levels := count.bit_length() + SEARCH_LEVELS)
        self.known: dict[str, Evidence] = {}
        coded = [name for name, evidence in known.items() if not isinstance(evidence, np.ndarray)]
        self.space = open_workspace(
            problem.cost_model_given(coded), objective, len(features), count, levels, chance
        )
        for name, evidence in known.items():
            if name in features and not isinstance(evidence, np.ndarray):
                self.space.codes[0, features[name]] = evidence
            else:
                self.known[name] = evidence
        self.decisions: dict[int, list[int]] = {}
        """The states decided for each case, where the policy decides."""

    def advance(self, choosing: bool = True) -> int:
        """Go on until FINISHED or IDLE, the evidence is IMPOSSIBLE, or a feature's value is needed."""
        while True:
            need, self.level = _advance(self.stack, self.space, self.cases, self.level, choosing)
            if need >= IDLE:
                return need
            if need == _NEEDS_CHOICE:
                self.space.nodes["planned"][self.level] = self.planner.choose(self)
            elif need == _NEEDS_MODEL:
                self.model.serve(self.stack, self.level, self.rows())
            elif need == _NEEDS_DECISION:
                rows = self.rows()[: 1 if is_per_case(self.stack) else None].tolist()
                self.decisions.update(dict.fromkeys(rows, self.planner.decide(self)))
                self.space.nodes["first"][self.level] += len(rows)

    def rows(self) -> Integers:
        """The cases that share the current node."""
        node = self.space.nodes[self.level]
        return self.cases.rows[node["first"] : node["last"]]

    @property
    def turns(self) -> Codes:
        return self.cases.turns[self.cases.rows[self.space.nodes["last"][self.level] - 1]]

    def impose(self, offer: int) -> None:
        """Have a single case take this offer next, whatever it was going to do."""
        node = self.space.nodes[0]
        node["action"], node["outright"], node["first"] = offer, True, 0

    def copy(self) -> Self:
        """An independent run of a single case, at the same point."""
        twin = copy.copy(self)
        twin.stack = self.model.copy(self.stack, 0, len(self.space.nodes))
        twin.space = Workspace._make([*self.space[:2], *(array.copy() for array in self.space[2:])])
        twin.cases = Cases._make(map(copy.copy, self.cases))
        twin.known, twin.decisions = dict(self.known), dict(self.decisions)
        return twin


@subroutine
def _split(belief: Stack, space: Workspace, cases: Cases, level: int, keys: Codes) -> bool:
    """If a node's cases differ in their `keys`, move the smaller party to the next level, in order."""
    node, rows = space.nodes[level], cases.rows
    key, middle, others = keys[rows[node.first]], node.first, 0
    for row in span(rows, node.first, node.last):
        rows[middle] = space.spare_rows[others] = row  # both, since a branch would often be mispredicted
        middle, others = middle + (keys[row] == key), others + (keys[row] != key)
    if others == 0:
        return False
    for place in range(others):
        rows[middle + place] = space.spare_rows[place]
    branch(belief, space, level)
    if middle - node.first < others:
        space.nodes[level + 1].last = node.first = middle
    else:
        space.nodes[level + 1].first = node.last = middle
    return True


@subroutine
def _take(belief: Stack, space: Workspace, cases: Cases, level: int, feature: int, code: int) -> bool:
    """Pay for the chosen offer and observe its value. False if that is impossible."""
    node, budget = space.nodes[level], space.objective.budget
    price = 0.0 if code == MISSING else pay(space.costs, space.unpaid[level], node.action, True)
    node.spent, node.paid = node.spent + price, node.paid + (price > 0)
    if money_left(budget, node.spent) >= 0:  # over it by rounding at most
        node.spent = min(node.spent, budget)
    node.asked += 1
    node.bought += code != MISSING
    space.codes[level, feature] = code
    node.action, node.planned, node.outright, node.settled = UNDECIDED, ASK_POLICY, False, -1
    node.free = -1 if price > 0 else node.free  # only a payment can make another offer free
    for row in span(cases.rows, node.first, node.last):
        cases.turns[row, feature] = node.asked
    for row in span(cases.rows, node.first, node.last if node.asked < cases.trace.shape[1] else node.first):
        cases.trace[row, node.asked, PRICE] = price
    # A belief gives no chance for a missing value; a half keeps a policy's total work bounded.
    chance = 0.5 if code < 0 else observe(belief, level, feature, code)
    node.chance *= chance
    return chance > 0


@subroutine
def _focus(belief: Stack, space: Workspace, cases: Cases, level: int, row: int) -> bool:
    space.nodes[level].stake = cases.stakes[row]
    return focus(belief, level, row, space.codes[level], cases.turns[row], space.nodes[level].asked)


@subroutine
def _record(belief: Stack, cases: Cases, level: int, rows: Integers, step: int) -> None:
    """Write the posterior in focus to some cases' traces, or with a `step` of -1 to their endings."""
    posterior, note = posterior_at(belief, level), note_at(belief, level)
    for row in rows:
        record = cases.endings[row] if step < 0 else cases.trace[row, step]
        record[NOTE] = note
        for label in range(len(posterior)):
            record[POSTERIOR + label] = posterior[label]


@subroutine
@on_demand
def _next_by_stake(cases: Cases, node: np.record, each: bool) -> int:
    """The place of the next case that needs a choice, among cases that differ only in stake; or `node.last`.

    Actions change at few stakes, so bisection finds where. With `each`, every distinct stake gets a choice.
    """
    rows, actions, stakes = cases.rows, cases.actions, cases.stakes
    while actions[rows[node.settled]] != UNDECIDED:
        low = high = node.settled
        if low == node.last - 1:
            return node.last
        while high == low or (high < node.last - 1 and actions[rows[high]] == UNDECIDED):
            high += 1
        lower, upper, place = rows[low], rows[high], high
        if actions[upper] != UNDECIDED:
            is_close = actions[lower] < 0 or stakes[upper] <= _STAKE_RATIO * stakes[lower]
            is_alike = stakes[lower] == stakes[upper] or (is_close and not each)
            if high == low + 1 or (is_alike and actions[lower] == actions[upper]):
                for row in span(rows, low, high):
                    actions[row] = actions[lower]
                node.settled = high
                continue
            place = (low + high) // 2
        if stakes[rows[place]] == stakes[lower]:
            actions[rows[place]] = actions[lower]
        elif place < high and stakes[rows[place]] == stakes[upper]:
            actions[rows[place]] = actions[upper]
        else:
            return place
    return node.settled


@subroutine
def _choose_all(belief: Stack, space: Workspace, cases: Cases, level: int, choosing: bool) -> int:
    """Trace a node's cases and find their actions. After a return to Python, it goes on where it was."""
    node, rows, per_case = space.nodes[level], cases.rows, is_per_case(belief)
    is_traced, cheapest, over_budget = node.asked < cases.trace.shape[1], -1, False
    if node.free >= 0:
        node.free = first_free(space.costs, space.codes[level], space.unpaid[level], space.counted, node.free)
    if node.free < 0 and choosing:
        cheapest, over_budget = price_offers(space, level)
        node.free = cheapest if cheapest >= 0 and space.prices[level, cheapest] == 0 else -1
    if node.free >= 0 and not is_traced:
        node.action = node.free
        return _GOING
    if node.last - node.first > 1 and not shares_work(belief):
        return _ONE_BY_ONE
    same_stake = cases.stakes[rows[node.first]] == cases.stakes[rows[node.last - 1]]
    are_alike = node.last - node.first == 1 or (same_stake and not per_case)
    if are_alike or node.settled < 0:
        node.settled = node.first
        for row in span(rows, node.first, node.first if are_alike else node.last):
            cases.actions[row] = UNDECIDED
    while True:
        place = node.settled
        if not (are_alike or per_case):
            place = _next_by_stake(cases, node, space.objective.policy_by_case)
        if place == node.last:
            node.action = BY_CASE
            return _GOING
        if not _focus(belief, space, cases, level, rows[place]):
            return _NEEDS_MODEL
        sharing = span(rows, place, place + 1) if per_case else span(rows, node.first, node.last)
        if is_traced:
            _record(belief, cases, level, sharing, node.asked)
        if not choosing:
            return IDLE
        action = node.free if node.free >= 0 else choose(belief, space, level, cheapest, over_budget)
        if action == ASK_POLICY:
            return _NEEDS_CHOICE
        if action < 0:
            _record(belief, cases, level, sharing, -1)
        if are_alike:
            node.action = action
            return _GOING
        cases.actions[rows[place]] = action
        node.settled += per_case
        if space.objective.policy_by_case or not per_case:  # a search sees only what the cases share
            node.planned = ASK_POLICY


@subroutine
def _move(belief: Stack, space: Workspace, cases: Cases, level: int, choosing: bool) -> tuple[int, int]:
    """One move of the loop. Returns what it needs, and the level to go on from."""
    node = space.nodes[level]
    if node.first == node.last:
        return _GOING if level else FINISHED, max(level - 1, 0)
    row = cases.rows[node.first]
    if node.action == UNDECIDED:
        need = _choose_all(belief, space, cases, level, choosing)
        if need != _ONE_BY_ONE:
            return need, level
        branch(belief, space, level)
        space.nodes[level + 1].last = node.first = node.first + 1
        return _GOING, level + 1
    if node.action == BY_CASE:
        if _split(belief, space, cases, level, cases.actions):
            return _GOING, level + 1
        node.action = cases.actions[row]
    if node.action < 0:
        if space.objective.policy_decides and not _focus(belief, space, cases, level, row):
            return _NEEDS_MODEL, level
        is_one = space.objective.policy_decides and is_per_case(belief)
        for ending in span(cases.rows, node.first, node.first + 1 if is_one else node.last):
            cases.endings[ending, SPENT], cases.endings[ending, REASON] = node.spent, node.action
        if space.objective.policy_decides:
            return _NEEDS_DECISION, level
        node.first = node.last
        return _GOING, level
    if not node.outright:
        node.action = first_step(space.costs, space.codes[level], node.action)
    feature = space.costs.offers[node.action].feature
    if _split(belief, space, cases, level, cases.codes[:, feature]):
        return _GOING, level + 1
    code = cases.codes[row, feature]
    if code == UNREAD:
        return feature, level
    return _GOING if _take(belief, space, cases, level, feature, code) else IMPOSSIBLE, level


@specialised
def _advance(belief: Stack, space: Workspace, cases: Cases, level: int, choosing: bool) -> tuple[int, int]:
    """Run until every case is decided or something is needed. Returns that, and the level to go on from."""
    for _ in range(space.objective.steps_a_call):
        need, level = _move(belief, space, cases, level, choosing)
        if need != _GOING:
            return need, level
    return _PAUSED, level
