"""A policy of one's own, and what any policy reads of the acquirer that it is prepared for."""

from typing import Protocol

from pgfs._utils.names import listing
from pgfs.acquisition.belief import Belief, Node, Planner
from pgfs.acquisition.objective import Objective
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.workspace import POLICY
from pgfs.errors import InputError


class Settings(Protocol):
    """What a built-in policy reads of an acquirer."""

    problem: Problem
    objective: Objective
    budget: float | None
    mean_budget: float | None
    confidence: float | None


class Policy(Protocol):
    """What a policy of one's own must offer.

    It may also have `prepare(acquirer)`, which returns the policy to use for that acquirer or refuses it
    with an `InputError`, and `decide(belief)`, which replaces the decision of least risk.
    """

    def choose(self, belief: Belief, prices: dict[str, float]) -> str | None:
        """Pick the next purchase. Cases with the same belief share one call.

        Parameters
        ----------
        belief : Belief
            What is known of the case.
        prices : dict
            What can be bought now, by the name of the feature or panel.

        Returns
        -------
        str or None
            One of the names in `prices`, or None to stop.
        """


class OwnPolicy(Planner):
    """Shows a `Policy` only the belief and the prices."""

    planned_chance, by_case = 0.0, True

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.name = str(getattr(policy, "name", type(policy).__name__))
        self.decides = hasattr(policy, "decide")

    def choose(self, node: Node) -> int:
        offers, prices = node.open_offers(), node.prices.tolist()
        choice = self.policy.choose(node.belief(), {name: prices[offer] for name, offer in offers.items()})
        if choice is None:
            return POLICY
        if not isinstance(choice, str) or choice not in offers:
            raise InputError(
                f"{self.name} chose {choice!r}, which is not on offer: choose None or {listing(offers)}."
            )
        return offers[choice]

    def decide(self, node: Node) -> list[int]:
        if decide := getattr(self.policy, "decide", None):
            return node.problem.target.states(decide(node.belief()))
        return super().decide(node)
