"""What a policy aims at and must keep to: the losses of wrong decisions, and the limits on spending.

The loss of an action is split as `worst[truth] - reward[action, truth]`. The worst loss does not depend on
what is bought or decided, and rewards are mostly zero, so policies maximise the expected reward, the
*payoff*.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgfs._compile.kernels import fill, lean_kernel, subroutine, with_fixed_types
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Floats, Integers
from pgfs._utils.names import Names, listing
from pgfs.acquisition.target import Actions, Combined, Target
from pgfs.costs.costs import Costs, as_amount
from pgfs.costs.shortlist import first_prices
from pgfs.errors import InputError
from pgfs.inference.belief import NO_WEIGHTS, least_certain

ErrorCost = float | str | Mapping[Any, Any] | pd.Series | pd.DataFrame

ROUNDING = 1e-12
_LEAST_MULTIPLE, _RARE_MULTIPLE, _MOST_MULTIPLE = 100, 20, 1e6


@by_reference
class Objective(NamedTuple):
    worst: Floats
    """By label, the loss of the worst action."""
    rewards: Floats
    """Each action's in turn, over just the run of labels that holds all of its rewards above zero."""
    runs: Integers
    """By action: where its rewards start and stop, and the label of the first."""
    decisions: Integers
    """The bounds of each decision's actions. One action is taken from each, and their losses add up."""
    groups: Integers
    """The bounds of each group of targets' labels."""
    weights: Floats = NO_WEIGHTS
    """Where targets matter unequally, each one's weight in scoring offers."""
    decides_labels: bool = True
    """Whether the actions are the labels, in their order."""
    weighs_errors: bool = True
    """Whether an error has a price. If not, its loss is just large enough to outweigh any bill."""
    budget: float = np.inf
    confidence: float = np.inf
    jointly: bool = False
    """Whether `confidence` is that of all the groups' being right at once."""
    most_features: int = 2**31
    fitted_stopping: bool = False
    """Whether the belief's own fitted rule says when to stop."""
    planned_chance: float = np.inf
    """Nodes at least this likely are put to the policy. Greedy handles the others."""
    policy_by_case: bool = False
    """Whether the policy must see each case that differs from the others of its node."""
    policy_decides: bool = False
    search_steps: int = 0
    """The beliefs that greedy may imagine before it agrees to stop."""
    steps_a_call: int = 1
    """The loop returns to Python this often, so that an interrupt gets through."""

    @classmethod
    def of(cls, losses: Sequence[Floats], *, one_decision: bool = False) -> "Objective":
        """From each group's losses, by truth and action. With `one_decision`, they share their actions."""
        groups = np.cumsum([0, *map(len, losses)])
        blocks = [np.vstack(losses)] if one_decision else losses
        worst = [block.max(axis=1) for block in blocks]
        rewards, firsts, lengths = [], [], []
        for start, block, own in zip(groups, blocks, worst, strict=False):
            dense = own - block.T
            counts = (dense > 0).cumsum(axis=1)
            in_run = (counts > 0) & ((counts < counts[:, -1:]) | (dense > 0))
            rewards.append(dense[in_run])
            firsts.append(start + in_run.argmax(axis=1))
            lengths.append(in_run.sum(axis=1))
        ends = np.cumsum([0, *np.concatenate(lengths)])
        runs = np.column_stack([ends[:-1], ends[1:], np.concatenate(firsts)])
        decisions = np.cumsum([0, *map(len, lengths)])
        flat = np.concatenate(worst, dtype=float), np.concatenate(rewards, dtype=float)
        return cls(*flat, runs, decisions, groups, decides_labels=not one_decision)

    @property
    def losses(self) -> Floats:
        """The whole table, by label and action."""
        return self.worst[:, None] - self.reward_table().T

    @property
    def must_go_on(self) -> bool:
        """Under confidence alone, or a fitted rule that said to go on, a policy only picks the test."""
        return self.fitted_stopping or (not self.weighs_errors and self.confidence <= 1)

    def reward_table(self, actions: Any = slice(None)) -> Floats:
        """By action and label."""
        runs = self.runs[actions].tolist()
        table = np.zeros((len(runs), len(self.worst)))
        for row, (start, stop, first) in zip(table, runs, strict=True):
            row[first : first + stop - start] = self.rewards[start:stop]
        return table

    def scaled(self, factor: float) -> "Objective":
        """With every loss multiplied."""
        return self._replace(worst=factor * self.worst, rewards=factor * self.rewards)

    def decide(self, posteriors: Floats) -> tuple[Integers, Floats]:
        """For each row of label probabilities: each decision's action of least risk, and their total risk."""
        rows = np.array(posteriors, float, order="C", ndmin=2)
        actions = np.empty((len(rows), len(self.decisions) - 1), np.int64)
        risks = np.empty(len(rows))
        _decide(self, rows, actions, risks)
        return actions, risks

    def typed(self) -> "Objective":
        """This objective in exactly the types that the kernels are compiled for."""
        numbers = {
            name: kind(getattr(self, name))
            for name, kind in Objective.__annotations__.items()
            if kind in (bool, int, float)
        }
        return self._replace(weights=np.array(self.weights, float), **numbers)


@subroutine
def worst_loss(objective: Objective, posterior: Floats) -> float:
    total = 0.0
    for label in range(len(posterior)):
        total += objective.worst[label] * posterior[label]
    return total


@subroutine
def _reward(objective: Objective, action: int, posterior: Floats) -> float:
    run, total = objective.runs[action], 0.0
    for place in range(run[1] - run[0]):
        total += objective.rewards[np.uint64(run[0] + place)] * posterior[np.uint64(run[2] + place)]
    return total


@subroutine
def payoff(objective: Objective, posterior: Floats) -> float:
    """The expected reward of the best actions."""
    total = 0.0
    for decision in range(len(objective.decisions) - 1):
        best = 0.0
        for action in range(objective.decisions[decision], objective.decisions[decision + 1]):
            best = max(best, _reward(objective, action, posterior))
        total += best
    return total


@subroutine
def is_confident(objective: Objective, posterior: Floats) -> bool:
    """Whether a posterior shows the confidence. That of several groups at once may be met before it does."""
    if objective.confidence > 1:
        return False
    _, least, errors = least_certain(posterior, objective.groups)
    return (1 - errors if objective.jointly else least) >= objective.confidence - ROUNDING


@subroutine
def tabulate_payoffs(objective: Objective, posterior: Floats, joints: Floats, spare: Floats) -> None:
    """Put each outcome's chance times its payoff in the first of three spare rows."""
    width = joints.shape[1]
    total = span(spare, 0, width)
    best = span(spare, width, 2 * width)
    reward = span(spare, 2 * width, 3 * width)
    fill(total, 0.0)
    for decision in range(len(objective.decisions) - 1):
        fill(best, 0.0)
        for action in range(objective.decisions[decision], objective.decisions[decision + 1]):
            fill(reward, 0.0)
            run = objective.runs[action]
            for place in range(run[1] - run[0]):
                weight = objective.rewards[run[0] + place]
                row = joints[run[2] + place]
                if weight > 0 and posterior[run[2] + place] > 0:
                    for column in range(width):
                        reward[column] += weight * row[column]
            for column in range(width):
                best[column] = max(best[column], reward[column])
        for column in range(width):
            total[column] += best[column]


@with_fixed_types
@lean_kernel
def _decide(objective: Objective, posteriors: Floats, actions: Integers, risks: Floats) -> None:
    """Among actions that are as good but for rounding, the likeliest label wins, and then the first."""
    for row in range(len(posteriors)):
        posterior = posteriors[row]
        risks[row] = worst_loss(objective, posterior)
        for decision in range(actions.shape[1]):
            first, best, most = objective.decisions[decision], -1, -1.0
            for action in range(first, objective.decisions[decision + 1]):
                reward = _reward(objective, action, posterior)
                is_likelier = objective.decides_labels and posterior[action] > posterior[best] * (
                    1 + ROUNDING
                )
                if reward > most * (1 + ROUNDING) or (is_likelier and reward >= most * (1 - ROUNDING)):
                    best, most = action, reward
            actions[row, decision] = max(best - first, 0)
            risks[row] -= most


def default_error_cost(costs: Costs, shares: Floats) -> float:
    """What an error costs if nothing says: enough that any informative test is worth its price.

    That is 100 times the dearest test, with its fees and prerequisites. Where a state is under a fifth as
    common as the average state, the multiple grows with its rarity, or missing it every time would cost less
    than looking for it. `shares` holds the prior of every state of every target.
    """
    dearest = first_prices(costs, costs.features, prerequisites=True).max(initial=0)
    shares = shares[shares > 0]
    multiple = np.clip(_RARE_MULTIPLE / (len(shares) * shares.min()), _LEAST_MULTIPLE, _MOST_MULTIPLE)
    return float(f"{(dearest or 1.0) * float(f'{multiple:.2g}'):.12g}")


def is_one_number(error_cost: ErrorCost | None) -> bool:
    return not isinstance(error_cost, str | Mapping | pd.Series | pd.DataFrame)


def weigh_errors(error_cost: Any, target: Target, prior: Floats, usual: Callable[[], float]) -> Objective:
    """The objective of any form of `error_cost`, with no limits. The losses of several targets add up."""
    if isinstance(target, Actions):
        return Objective.of(target.regrets, one_decision=True)
    if target.enumerated:
        return Objective.of([as_amount(error_cost, "error_cost") * (1 - np.eye(len(prior)))])
    losses = each_loss(error_cost, target, marginals := target.marginals(prior), usual)
    priors = np.split(marginals, np.cumsum(target.sizes)[:-1])
    weights = np.array([own @ loss.max(axis=1) for own, loss in zip(priors, losses, strict=True)])
    if isinstance(target, Combined):
        each = [loss[np.ix_(own, own)] for loss, own in zip(losses, target.table.T, strict=True)]
        losses = [np.sum(each, axis=0)]
    are_alike = weights.min() >= weights.max() * (1 - 1e-9)
    return Objective.of(losses)._replace(weights=NO_WEIGHTS if are_alike else weights / weights.max())


def each_loss(error_cost: Any, target: Target, marginals: Floats, usual: Callable[[], float]) -> list[Floats]:
    """Each target's own losses, by truth and decision."""
    by_target = target.is_list and isinstance(error_cost, Mapping | pd.Series)
    if by_target and len(target.names) == 1:  # the keys may as well be the one target's states
        by_target = target.names[0] in error_cost
    each = (
        _in_order(error_cost, Names(target.names, "target"))
        if by_target
        else [error_cost] * len(target.names)
    )
    priors = np.split(marginals, np.cumsum(target.sizes)[:-1])
    states = [
        Names(coder.states, f"state of {name!r}")
        for name, coder in zip(target.names, target.coders, strict=True)
    ]
    return [loss_matrix(*parts, usual) for parts in zip(each, states, priors, strict=True)]


def loss_matrix(error_cost: ErrorCost, states: Names, prior: Floats, usual: Callable[[], float]) -> Floats:
    """One variable's losses. "balanced" weighs the classes alike, at a cost that averages `usual`."""
    if isinstance(error_cost, pd.DataFrame):
        rows, columns = (_positions(keys, states) for keys in error_cost.axes)
        cells = error_cost.to_numpy(object)[np.ix_(rows, columns)]
        return np.array(
            [
                [
                    as_amount(cell, f"The cost of deciding {decision!r} for {truth!r}")
                    for decision, cell in zip(states.names, row, strict=True)
                ]
                for truth, row in zip(states.names, cells, strict=True)
            ]
        )
    if isinstance(error_cost, Mapping | pd.Series):
        pairs = zip(states.names, _in_order(error_cost, states), strict=True)
        by_truth = np.array([as_amount(cost, f"The error cost of {truth!r}") for truth, cost in pairs])
    elif isinstance(error_cost, str):
        if error_cost != "balanced":
            raise InputError(
                f"error_cost must be a number, a mapping, a DataFrame or 'balanced', not {error_cost!r}."
            )
        by_truth = np.divide(
            usual(), np.count_nonzero(prior) * prior, out=np.zeros_like(prior), where=prior > 0
        )
    else:
        by_truth = np.full(len(prior), as_amount(error_cost, "error_cost"))
    return by_truth[:, None] * (1 - np.eye(len(prior)))


def _in_order(mapping: Mapping[Any, Any] | pd.Series, names: Names) -> list[Any]:
    keys, values = zip(*mapping.items(), strict=True) if len(mapping) else ((), ())
    return [values[position] for position in _positions(keys, names)]


def _positions(keys: Sequence[Any] | pd.Index, names: Names) -> list[int]:
    """Where each of `names` stands among `keys`, which must hold each exactly once."""
    found = [names.index(key) for key in keys]
    if wrong := [name for index, name in enumerate(names.names) if found.count(index) != 1]:
        raise InputError(
            f"error_cost must name each {names.kind} once, but does not so name {listing(wrong)}."
        )
    return np.argsort(found).tolist()
