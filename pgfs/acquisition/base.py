"""A compiled problem with its limits and its policy: all that sessions and batches need of an acquirer."""

import copy
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pgfs.acquisition.greedy import is_met_by_prior
from pgfs.acquisition.instances import KeyMatcher
from pgfs.acquisition.objective import ErrorCost, Objective, default_error_cost, weigh_errors
from pgfs.acquisition.policies.own import OwnPolicy
from pgfs.acquisition.policies.registry import AnyPolicy, make_planner, resolve_policy
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.results import Terms
from pgfs.acquisition.session_json import digest
from pgfs.acquisition.target import Actions
from pgfs.costs.costs import Costs, as_amount
from pgfs.errors import Hint, InputError
from pgfs.graphs import Network

_OUTWEIGHS_ANY_BILL = 1e6
# In the units of `step_work`.
_GREEDY_SEARCH_WORK = 1e6
_WORK_A_CALL = 5e8


class BaseAcquirer:
    """The base of `Acquirer`, which describes the arguments."""

    learned: Any = None
    """What a subclass learned from a table besides the network."""
    _default: float | None = None
    """The default error cost of a session that was saved under another."""

    def __init__(self, problem: Problem, policy: AnyPolicy, **limits: Any) -> None:
        self.problem = problem
        self.model = problem.model
        self._policy = resolve_policy(policy)
        self.match_keys = KeyMatcher(problem)
        self._set_limits(**limits)

    @property
    def network(self) -> Network:
        """The network that cases are decided on."""
        return self.problem.network

    @property
    def target(self) -> str | list[str]:
        """The name of the target, or a list of them."""
        target = self.problem.target
        return list(target.names) if target.is_list else target.names[0]

    @property
    def costs(self) -> Costs:
        """The prices of what can be bought."""
        return self.problem.costs

    @property
    def features(self) -> tuple[str, ...]:
        """What can be bought."""
        return self.problem.features.names

    @property
    def policy(self) -> str:
        """The name of the policy in use, which is what "auto" chose."""
        return self.planner.name

    @cached_property
    def usual_error_cost(self) -> float:
        """What an error costs if nothing says: 100 times the dearest test, and more if a state is rare."""
        return self._default or default_error_cost(
            self.costs, self.problem.target.marginals(self.problem.prior)
        )

    @property
    def losses(self) -> pd.DataFrame | None:
        """One target's error costs, or regrets, by truth and decision; None if errors have no price."""
        target = self.problem.target
        if not self._errors_are_priced or target.is_list:
            return None
        return pd.DataFrame(self._stated_objective().losses, target.index, list(target.choices))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the network, the target, the costs, the settings and whatever else was learned."""
        objective = self._stated_objective()
        losses = [f"{loss:.6g}" for loss in (*objective.worst, *objective.rewards)]
        return self._digest([losses, objective.runs, objective.jointly, self.problem.target.choices])

    @cached_property
    def _format_1_fingerprint(self) -> str:
        return self._digest([f"{loss:.6g}" for loss in self._stated_objective().reward_table().flat])

    def _digest(self, losses: list[Any]) -> str:
        aims = self.target, self.problem.target.together, self.budget, self.mean_budget, self.confidence
        is_published = not isinstance(self._policy, str) and not isinstance(self.planner, OwnPolicy)
        policy = self.policy, self._policy if is_published else None
        return digest([self.network, self.costs, aims, policy, losses, self._identity])

    @property
    def _identity(self) -> Any:
        """What stands for `learned` in a fingerprint."""
        return self.learned

    @property
    def _errors_are_priced(self) -> bool:
        return self.error_cost is not None or isinstance(self.problem.target, Actions)

    def _set_limits(
        self,
        error_cost: ErrorCost | None,
        budget: float | None,
        mean_budget: float | None,
        confidence: float | None,
    ) -> None:
        for cached in ("usual_error_cost", "fingerprint", "_format_1_fingerprint"):
            vars(self).pop(cached, None)
        is_unlimited = budget is None or (isinstance(budget, float) and budget == np.inf)
        self.budget = None if is_unlimited else as_amount(budget, "budget")
        self.mean_budget = None if mean_budget is None else as_amount(mean_budget, "mean_budget")
        self.confidence = None if confidence is None else as_amount(confidence, "confidence")
        if (self.confidence or 0) > 1:
            raise InputError(f"confidence is a probability, at most 1, not {self.confidence:g}.")
        self.error_cost = error_cost
        if not self._errors_are_priced and budget is None and mean_budget is None and confidence is None:
            self.error_cost = self.usual_error_cost
        self._adopt(self._stated_objective())
        if confidence is not None and is_met_by_prior(self.problem.model, self.objective):
            hint = "Set {error_cost} to say what a missed case costs, or raise {confidence}."
            if isinstance(self.problem.target, Actions):
                hint = "Leave out {confidence}, since the utilities say when to stop, or raise it."
            raise InputError(
                f"confidence={self.confidence:g} is met before any test "
                f"({self.terms.describe(self.problem.prior)}), so nothing would ever be bought.",
                Hint(hint),
            )

    def _stated_objective(self) -> Objective:
        """The objective before a mean budget scales it."""
        problem, error_cost = self.problem, self.error_cost
        if error_cost is None:
            total = min(problem.cost_model.charges.sum(), self.budget or np.inf)
            error_cost = _OUTWEIGHS_ANY_BILL * (total or 1.0)
        # Meeting a mean budget runs the policy many times over.
        step_work = problem.model.step_work
        search_work = _GREEDY_SEARCH_WORK / (1 if self.mean_budget is None else 4)
        return weigh_errors(
            error_cost, problem.target, problem.prior, lambda: self.usual_error_cost
        )._replace(
            weighs_errors=self._errors_are_priced or self.mean_budget is not None,
            budget=np.inf if self.budget is None else self.budget,
            confidence=np.inf if self.confidence is None else self.confidence,
            jointly=problem.target.jointly,
            search_steps=max(int(search_work / step_work), 8),
            steps_a_call=max(int(_WORK_A_CALL / max(step_work, _GREEDY_SEARCH_WORK)), 1),
        )

    def _adopt(self, objective: Objective) -> None:
        self.objective = objective.typed()
        self.planner = planner = make_planner(self._policy, self)
        self.objective = objective._replace(
            planned_chance=planner.planned_chance,
            policy_by_case=planner.by_case,
            policy_decides=planner.decides or self.problem.target.needs_search,
        ).typed()
        target = self.problem.target
        faults = self.problem.target.faults(self.problem.prior)
        self.terms = Terms(
            target, self.features, self.objective, planner.name, self.error_cost, faults, self.model.notes
        )


AnyAcquirer = TypeVar("AnyAcquirer", bound=BaseAcquirer)


def with_objective(acquirer: AnyAcquirer, objective: Objective) -> AnyAcquirer:
    """A copy that shares the compiled network, and plans for another objective."""
    twin = copy.copy(acquirer)
    twin._adopt(objective)
    return twin
