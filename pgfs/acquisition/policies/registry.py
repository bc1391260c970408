"""From the `policy` argument to the planner that carries it out."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from pgfs._utils.names import Names
from pgfs.acquisition.belief import Planner
from pgfs.acquisition.policies.own import OwnPolicy, Policy, Settings
from pgfs.acquisition.policies.search import Lookahead, Optimal, optimal_work
from pgfs.errors import InputError

if TYPE_CHECKING:
    from pgfs.acquisition.published.method import Method

AnyPolicy: TypeAlias = "str | Policy | Method"

# In the units of `step_work`, about a nanosecond each.
_LOOKAHEAD_WORK = 1e8
_AUTO_WORK = 2e8


def _auto(acquirer: Settings) -> Planner:
    problem = acquirer.problem
    has_loss = acquirer.objective.weighs_errors or acquirer.budget is not None  # confidence alone has none
    if not (has_loss and problem.model.can_search):
        return Planner()
    # Fitting a mean budget runs the policy many times over.
    work = _AUTO_WORK if acquirer.mean_budget is None else _AUTO_WORK / 8
    if optimal_work(problem) <= work:
        return Optimal(problem)
    lookahead = Lookahead(problem, work / 4, shared=True)
    return lookahead if lookahead.planned_chance <= 1 else Planner()


def _lookahead(acquirer: Settings) -> Planner:
    # A learned model is run on thousands of rows to their very ends, so it searches only the likelier nodes.
    objective = acquirer.objective
    return Lookahead(
        acquirer.problem, _LOOKAHEAD_WORK, shared=objective.fitted_stopping and objective.budget == math.inf
    )


POLICIES: dict[str, Callable[[Settings], Planner]] = {
    "auto": _auto,
    "greedy": lambda acquirer: Planner(),
    "lookahead": _lookahead,
    "optimal": lambda acquirer: Optimal(acquirer.problem),
}


def resolve_policy(policy: AnyPolicy) -> AnyPolicy:
    """A name as `POLICIES` spells it, or the published method that it stands for. Objects are kept."""
    if not isinstance(policy, str) or policy in POLICIES:
        return policy
    from pgfs.acquisition.published.catalogue import METHODS  # they learn from tables, and so load SciPy

    name = Names([*POLICIES, *METHODS], "policy").name(policy)
    return METHODS.get(name, name)


def make_planner(policy: AnyPolicy, acquirer: Settings) -> Planner:
    chosen: Any = resolve_policy(policy)
    if isinstance(chosen, str):
        return POLICIES[chosen](acquirer)
    if not isinstance(chosen, type) and (prepare := getattr(chosen, "prepare", None)):
        chosen = prepare(acquirer)
    if isinstance(chosen, Planner):
        return chosen
    if isinstance(chosen, type) or not callable(getattr(chosen, "choose", None)):
        raise InputError(f"policy must be a name, or an object with choose(belief, prices), not {chosen!r}.")
    return OwnPolicy(chosen)
