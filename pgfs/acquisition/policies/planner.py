"""How a policy, built in or a user's own, is put to the loop."""

from typing import Protocol

import numpy as np

from pgfs._utils.names import listing
from pgfs.acquisition.core.belief import Belief
from pgfs.acquisition.core.desk import POLICY
from pgfs.acquisition.core.problem import Problem
from pgfs.acquisition.core.rules import Rules
from pgfs.acquisition.core.run import Run
from pgfs.errors import InputError
from pgfs.inference.combination import likeliest_combination


class Aims(Protocol):
    """What a built-in policy reads of the acquirer that it is prepared for."""

    problem: Problem
    rules: Rules
    budget: float | None
    mean_budget: float | None
    confidence: float | None


class Policy(Protocol):
    """What a policy of one's own must offer.

    It may also have `prepare(acquirer)`, which returns the policy to use for that acquirer or refuses it
    with an `InputError`, and `decide(belief)`, which replaces the decision of least risk.
    """

    def choose(self, belief: Belief, prices: dict[str, float]) -> str | None:
        """The name of one of `prices` to buy, or None to stop. Cases with the same history share one call."""


class Planner:
    """The greedy policy, which lives in the loop itself, and the base of the policies that step in for it."""

    name = "greedy"
    planned_chance = np.inf
    """The least chance of a history about which `choose` wants to be asked."""
    decides = False
    step_work = 0
    """What a choice adds to the work of a step, unless choices are bounded or shared among cases."""

    def choose(self, run: Run) -> int:
        """The offer to take at the run's level, which is priced, or the reason to stop."""
        raise NotImplementedError

    def decide(self, run: Run) -> list[int]:
        """Each target's state, where the posterior alone does not settle them."""
        return likeliest_combination(run.desk.engine, run.desk.beliefs, run.level)


class OwnPolicy(Planner):
    """Shows a `Policy` only the belief and the prices."""

    planned_chance = 0.0

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.name = str(getattr(policy, "name", type(policy).__name__))
        self.decides = hasattr(policy, "decide")

    def choose(self, run: Run) -> int:
        offers, prices = run.open_offers(), run.desk.prices[run.level].tolist()
        choice = self.policy.choose(run.belief(), {name: prices[offer] for name, offer in offers.items()})
        if choice is None:
            return POLICY
        if not isinstance(choice, str) or choice not in offers:
            raise InputError(
                f"{self.name} chose {choice!r}, which is not on offer: choose None or {listing(offers)}."
            )
        return offers[choice]

    def decide(self, run: Run) -> list[int]:
        if decide := getattr(self.policy, "decide", None):
            return run.problem.target.states(decide(run.belief()))
        return super().decide(run)
