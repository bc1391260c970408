"""A compiled problem with its limits and its policy: all that sessions and batches need of an acquirer."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from pgfs.acquisition.core.error_costs import ErrorCost, weigh_decisions
from pgfs.acquisition.core.problem import Problem
from pgfs.acquisition.core.rules import Rules
from pgfs.acquisition.fingerprints import digest
from pgfs.acquisition.instances import KeyMatcher
from pgfs.acquisition.policies.planner import OwnPolicy
from pgfs.acquisition.policies.registry import AnyPolicy, make_planner, resolve_policy
from pgfs.acquisition.results import Terms
from pgfs.costs.costs import Costs, as_amount
from pgfs.errors import Hint, InputError
from pgfs.graphs import Network
from pgfs.render.trail import describe_belief

_OUTWEIGHS_ANY_BILL = 1e6
_GREEDY_SEARCH_WORK = 1e6
_WORK_A_CALL = 5e8


class Buyer:
    """The base of `Acquirer`, which describes the arguments."""

    learned: Any = None
    """What a subclass learned from a table besides the network."""

    def __init__(
        self,
        problem: Problem,
        policy: AnyPolicy,
        error_cost: ErrorCost | None,
        budget: float | None,
        mean_budget: float | None,
        confidence: float | None,
    ) -> None:
        is_unlimited = budget is None or (isinstance(budget, float) and budget == np.inf)
        self.budget = None if is_unlimited else as_amount(budget, "budget")
        self.mean_budget = None if mean_budget is None else as_amount(mean_budget, "mean_budget")
        self.confidence = None if confidence is None else _check_confidence(confidence, problem)
        self.problem, self.error_cost, self._policy = problem, error_cost, resolve_policy(policy)
        if error_cost is None and budget is None and mean_budget is None and confidence is None:
            self.error_cost = self.usual_error_cost
        self.match_keys = KeyMatcher(problem)
        self._adopt(self._first_rules())

    @property
    def network(self) -> Network:
        return self.problem.network

    @property
    def target(self) -> str | list[str]:
        target = self.problem.target
        return list(target.names) if target.is_list else target.names[0]

    @property
    def costs(self) -> Costs:
        return self.problem.costs

    @property
    def usual_error_cost(self) -> float:
        """What an error costs if nothing says."""
        return self.costs.usual_error_cost

    @property
    def features(self) -> tuple[str, ...]:
        """What can be bought."""
        return self.problem.features.names

    @property
    def policy(self) -> str:
        """The name of the policy in use, which is what "auto" chose."""
        return self.planner.name

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the network, the target, the costs, the settings and whatever else was learned."""
        aims = self.target, self.problem.target.together, self.budget, self.mean_budget, self.confidence
        is_published = not isinstance(self._policy, str) and not isinstance(self.planner, OwnPolicy)
        policy = self.policy, self._policy if is_published else None
        losses = [f"{loss:.6g}" for loss in self._first_rules().rewards.flat]
        return digest([self.network, self.costs, aims, policy, losses, self.learned])

    def with_rules(self, **changes: Any) -> Self:
        """A copy that shares the compiled network, with some fields of its `Rules` replaced."""
        twin = copy.copy(self)
        twin._adopt(self.rules._replace(**changes))
        return twin

    def _first_rules(self) -> Rules:
        problem = self.problem
        outweighing = _OUTWEIGHS_ANY_BILL * (min(problem.market.charges.sum(), self.budget or np.inf) or 1.0)
        error_cost = outweighing if self.error_cost is None else self.error_cost
        stakes, rewards, views = weigh_decisions(
            error_cost, problem.target, problem.prior, self.usual_error_cost
        )
        return Rules(
            stakes,
            rewards,
            weighs_errors=self.error_cost is not None or self.mean_budget is not None,
            views=views,
            budget=np.inf if self.budget is None else self.budget,
            confidence=np.inf if self.confidence is None else self.confidence,
            search_steps=max(int(_GREEDY_SEARCH_WORK / problem.step_work), 8),
            steps_a_call=max(int(_WORK_A_CALL / max(problem.step_work, _GREEDY_SEARCH_WORK)), 1),
        )

    def _adopt(self, rules: Rules) -> None:
        self.rules = rules
        self.planner = planner = make_planner(self._policy, self)
        target = self.problem.target
        decides = planner.decides or target.needs_search
        self.rules = rules._replace(planned_chance=planner.planned_chance, policy_decides=decides).typed()
        self.terms = Terms(target, self.features, rules.rewards, planner.name, self.error_cost)


def _check_confidence(confidence: float, problem: Problem) -> float:
    if (confidence := as_amount(confidence, "confidence")) > 1:
        raise InputError(f"confidence is a probability, at most 1, not {confidence:g}.")
    starts = problem.compiled().engine.label_bounds[:-1]
    if np.maximum.reduceat(problem.prior, starts).min() >= confidence - 1e-12:
        raise InputError(
            f"confidence={confidence:g} is met before any test "
            f"({describe_belief(problem.target.series(problem.prior))}), so nothing would ever be bought.",
            Hint("Set {error_cost} to say what a missed case costs, or raise {confidence}."),
        )
    return confidence
