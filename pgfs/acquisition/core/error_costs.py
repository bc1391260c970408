"""Every form of `error_cost` becomes one matrix, by truth and decision."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.names import Names, listing
from pgfs.acquisition.core.rules import NO_VIEWS
from pgfs.acquisition.core.target import Combined, Target
from pgfs.costs.costs import as_amount
from pgfs.errors import InputError

ErrorCost = float | str | Mapping[Any, Any] | pd.Series | pd.DataFrame


def is_one_number(error_cost: ErrorCost | None) -> bool:
    return not isinstance(error_cost, str | Mapping | pd.Series | pd.DataFrame)


def weigh_decisions(
    error_cost: Any, target: Target, prior: Floats, usual: float
) -> tuple[Floats, Floats, Floats]:
    """The stakes, rewards and views of `Rules`. The losses of several targets add up."""
    views = NO_VIEWS
    if target.enumerated:
        losses = [as_amount(error_cost, "error_cost") * (1 - np.eye(len(prior)))]
    else:
        losses = each_loss(error_cost, target, marginals := target.marginals(prior), usual)
        priors = np.split(marginals, np.cumsum(target.sizes)[:-1])
        weights = np.array([own @ loss.max(axis=1) for own, loss in zip(priors, losses, strict=True)])
        if weights.min() < weights.max() * (1 - 1e-9):
            views = _views(target, weights / weights.max())
        if isinstance(target, Combined):
            each = [loss[np.ix_(own, own)] for loss, own in zip(losses, target.table.T, strict=True)]
            losses = [np.sum(each, axis=0)]
    stakes = np.concatenate([loss.max(axis=1) for loss in losses])
    rewards, start = np.zeros((len(prior), len(prior))), 0
    for loss in losses:
        own = slice(start, start := start + len(loss))
        rewards[own, own] = stakes[own] - loss.T
    return stakes, rewards, views


def _views(target: Target, weights: Floats) -> Floats:
    flags = np.split(target.marginals(np.eye(target.n_labels)).T, np.cumsum(target.sizes)[:-1])
    flags = [own[own.any(axis=1)] for own in flags]  # no more states than labels, which the kernel relies on
    views = np.zeros((len(weights), max(map(len, flags)), target.n_labels))
    for view, own, weight in zip(views, flags, weights, strict=True):
        view[: len(own)] = weight * own
    return views


def each_loss(error_cost: Any, target: Target, marginals: Floats, usual: float) -> list[Floats]:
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


def loss_matrix(error_cost: ErrorCost, states: Names, prior: Floats, usual: float) -> Floats:
    """One variable's losses. "balanced" weighs the classes alike, at a cost that averages `usual`."""
    if isinstance(error_cost, pd.DataFrame):
        rows, columns = _positions(error_cost.index, states), _positions(error_cost.columns, states)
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
            usual, np.count_nonzero(prior) * prior, out=np.zeros_like(prior), where=prior > 0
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
