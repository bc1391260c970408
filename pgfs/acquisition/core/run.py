"""Python's side of the loop: it sets cases up, and answers when the loop needs a policy."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from pgfs._compile.kernels import with_fixed_types
from pgfs._utils.arrays import Codes, Integers
from pgfs.acquisition.core.belief import Belief
from pgfs.acquisition.core.desk import Desk, new_history, open_desk
from pgfs.acquisition.core.loop import NEEDS_CHOICE, NEEDS_DECISION, PAUSED, POSTERIOR, Cases, advance
from pgfs.acquisition.core.problem import Problem
from pgfs.acquisition.core.rules import Rules
from pgfs.acquisition.policies.rollout import SEARCH_LEVELS
from pgfs.inference.beliefs import observe
from pgfs.inference.query import impossible

Advance = Callable[[Desk, Cases, int, bool], tuple[int, int]]

_advance = with_fixed_types(advance)


def new_cases(problem: Problem, codes: Codes, traced_steps: int) -> Cases:
    width = POSTERIOR + problem.target.n_labels
    count = len(codes)
    trace = np.zeros((count, traced_steps, width))
    return Cases(codes, np.arange(count), np.zeros(codes.shape, np.int32), np.empty((count, width)), trace)


class Chooser(Protocol):
    """What the loop asks of a `Planner`."""

    def choose(self, run: "Run") -> int: ...

    def decide(self, run: "Run") -> list[int]: ...


class Run:
    """Some cases that start from the same known evidence, on their way through the loop."""

    def __init__(
        self,
        problem: Problem,
        rules: Rules,
        planner: Chooser,
        cases: Cases,
        known: Mapping[str, int],
        advance: Advance | None = None,
    ) -> None:
        """`advance` is the compiled loop, if it is to have another chooser."""
        self._advance = advance or _advance
        self.problem, self.planner, self.cases, self.level = problem, planner, cases, 0
        self.compiled = compiled = problem.compiled(known)
        levels = len(cases.rows).bit_length() + SEARCH_LEVELS
        market = problem.market_given(known)
        self.desk = desk = open_desk(
            compiled.engine, market, rules, compiled.prior, len(problem.coders), levels
        )
        self.decisions: dict[int, list[int]] = {}
        """The states decided for each case, where the policy decides."""
        chance = 1.0
        for count, (name, code) in enumerate(known.items(), start=1):
            sensor = compiled.sensors[name]
            desk.beliefs.codes[0, sensor] = code
            if code >= 0 and not (outcome := observe(desk.engine, desk.beliefs, 0, sensor, code)):
                raise impossible(problem.network, dict([*known.items()][:count]))
            chance *= outcome if code >= 0 else 1.0
        desk.histories[0] = new_history(chance, len(cases.rows))
        if cases.trace.shape[1]:
            cases.trace[cases.rows, 0, POSTERIOR:] = desk.beliefs.posterior[0]

    def advance(self, choose: bool = True) -> int:
        """Go on until the loop is FINISHED, finds the evidence IMPOSSIBLE, or needs a feature's value."""
        while True:
            need, self.level = self._advance(self.desk, self.cases, self.level, choose)
            if need == NEEDS_CHOICE:
                self.desk.histories["offer"][self.level] = self.planner.choose(self)
            elif need == NEEDS_DECISION:
                self.decisions.update(dict.fromkeys(self.rows().tolist(), self.planner.decide(self)))
                self.desk.histories["first"][self.level] = self.desk.histories["last"][self.level]
            elif need != PAUSED or not choose:
                return need

    def rows(self) -> Integers:
        """The cases that share the current history."""
        history = self.desk.histories[self.level]
        return self.cases.rows[history["first"] : history["last"]]

    def belief(self) -> Belief:
        return Belief(self.problem, self.compiled, self.desk.rules, self.desk.beliefs, self.level)

    def open_offers(self) -> dict[str, int]:
        """The offers that can be taken at the level last priced, by the name of their feature or panel."""
        available = np.flatnonzero(self.desk.prices[self.level] < np.inf).tolist()
        first = {self.problem.offers[offer].name: offer for offer in reversed(available)}
        return dict(reversed(first.items()))
