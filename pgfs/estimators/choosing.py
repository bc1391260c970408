"""How a learned model picks its next purchase. Held-out rows choose among several ways."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, rel_entr

from pgfs._utils.arrays import Floats, Integers
from pgfs.costs.shortlist import first_prices
from pgfs.estimators.belief import seen_columns
from pgfs.estimators.ensemble import (
    LINEAR,
    NETWORK,
    Stacking,
)
from pgfs.estimators.held_out import TRIAL_STEPS, FittedFold, HeldOutRows
from pgfs.estimators.model import Model, Paths, Scoring, Spread
from pgfs.estimators.predictors.base import Masked, Poisson
from pgfs.estimators.trajectories import (
    Masks,
    Purchases,
    Simulator,
    Strategy,
    class_posteriors,
    joined,
)

_CAPS = 8
_SEARCHABLE = 0.5
"""Lookahead is tried if it has the time for nodes this unlikely."""
_VALUE_TRIALS, _GROUPS_A_STATE = 40_000, 6


class Trial(NamedTuple):
    """One way of choosing, and how it did."""

    policy: Strategy
    purchases: list[Purchases]
    paths: Paths


def best_trial(held_out: HeldOutRows, best: Trial, stacking: Stacking, synergy: Floats) -> Trial:
    """The network chooses, unless something else does better on held-out rows."""
    rows = [own.masks.rows for own in best.purchases]
    steps = best.paths.prices.shape[1] - 1
    targets, weights = held_out.truths(own.masks for own in best.purchases)[1:]

    def better(policy: Strategy, standard_errors: float) -> Trial:
        """This policy's trial if it leads the best so far by so much. A negative lead favours it."""
        purchases = held_out.purchases(policy, rows, steps)
        paths = joined(
            held_out.each(
                lambda simulator, fold, own: simulator.paths(fold.held_out, own, stacking, Spread.none()),
                purchases,
            )
        )
        if not (prices := best.paths.prices).any():
            return best
        caps = np.geomspace(prices[:, 0].mean() or prices.max(), prices.sum(axis=1).mean(), _CAPS) * (
            1 + 1e-9
        )
        lead = (
            _errors(held_out, best.paths, targets, caps) - _errors(held_out, paths, targets, caps)
        ) * weights
        chance = lead.std() * np.sqrt(held_out.data.design_effect / len(lead))
        return Trial(policy, purchases, paths) if lead.mean() > standard_errors * chance else best

    if held_out.config.policy not in ("auto", "greedy") and not held_out.has_panels:
        return best
    is_auto = held_out.config.policy == "auto"
    has_ridge = _ridge_values_all_offers(held_out.final)
    if has_ridge:
        best = better(best.policy._replace(scoring=Scoring(by_ridge=True)), -1)
    if held_out.share_columns and held_out.config.deciders and (held_out.has_panels or held_out.is_number):
        values = _fit_values(held_out, best.purchases, stacking)
        if has_ridge:  # the learned values are noisy, and ridge regression misses what is not linear
            blend = values._replace(value_weight=0.5, by_ridge=True)
            best = better(best.policy._replace(scoring=blend), -1.5)
        best = better(best.policy._replace(scoring=values), 1 if has_ridge else -2)
    if not is_auto:
        return best
    scoring = best.policy.scoring
    if (
        scoring.value_weight < 1
        and not held_out.is_number
        and (forecasts := _forecast_weights(held_out, best.purchases, stacking)) is not None
    ):
        best = better(Strategy(scoring._replace(forecast_weights=forecasts)), 1)
    if (
        not (scoring.value_weight or scoring.by_ridge)
        and held_out.share_columns
        and synergy.max() > 0.25 * np.mean(best.paths.gains[:, 0] * best.paths.prices[:, 0])
    ):
        best = better(Strategy(best.policy.scoring._replace(synergy=synergy)), 1)
    # A search sees only the network, and free values leave it no case likely enough to plan for.
    # It pays where the class follows a rule, and not where it stays in doubt.
    may_search = not (held_out.is_number or held_out.final.is_free.any() or best.policy.scoring.value_weight)
    may_search &= entr(best.paths.posteriors[:, -1]).sum(axis=1).mean() < 0.6 * entr(held_out.prior).sum()
    if may_search and held_out.final_simulator.acquirer("auto").planner.planned_chance <= _SEARCHABLE:
        best = better(best.policy._replace(name="auto"), 2)
    return best


def _ridge_values_all_offers(final: FittedFold) -> bool:
    """Otherwise it would never buy some."""
    ridge, groups = final.model.predictors.get("ridge"), final.model.groups
    return ridge is not None and bool(np.isin(groups[~final.is_free], groups[ridge.columns]).all())


def _errors(held_out: HeldOutRows, paths: Paths, targets: np.ndarray, caps: Floats) -> Floats:
    """Each row's squared error, or Brier score, over a range of caps on the bill."""
    steps = (paths.bills[..., None] <= caps).sum(axis=1) - 1
    posteriors = np.take_along_axis(paths.posteriors, steps[..., None], axis=1)
    if held_out.is_number:
        numbers = (held_out.scale.invert(targets) - held_out.scale.centre) / held_out.scale.spread
        return ((posteriors[..., 0] - numbers[:, None]) ** 2).mean(axis=1)
    return (
        ((posteriors - (np.arange(len(held_out.prior)) == targets[:, None, None])) ** 2)
        .sum(axis=2)
        .mean(axis=1)
    )


def _forecast_weights(held_out: HeldOutRows, purchases: list[Purchases], stacking: Stacking) -> Floats | None:
    """Weights for choosing a purchase: the stacking weights after it. None if the network leads.

    The network knows single columns best, so it makes the first choice alone. Forecasts grow dear with
    the values seen, and the order of late purchases matters little.
    """
    orders, importance = purchases[0].masks.orders[:, :TRIAL_STEPS], held_out.folds[0].model.importance
    weights = (
        stacking.shares(importance[orders].cumsum(axis=1).mean(axis=0)) @ stacking.weights[:, : LINEAR + 1]
    )
    network_alone = np.eye(LINEAR + 1)[NETWORK]
    squares = (weights + 0.05 * network_alone) ** 2
    squares[squares < 0.15 * squares.sum(axis=1, keepdims=True)] = 0
    squares[0] = network_alone
    shares = squares / squares.sum(axis=1, keepdims=True)
    return shares if shares[:, NETWORK].min() < 0.5 else None


def _fit_values(held_out: HeldOutRows, purchases: list[Purchases], stacking: Stacking) -> Scoring:
    """Regress how far each purchase moves the prediction on what is known before it.

    That needs no labels, so it has little noise. The labels then scale each group's estimate by the loss
    that buying it really saved, which is nothing for a group that only adds noise.
    """
    groups, is_free = held_out.final.model.groups, held_out.final.is_free
    n_groups, priced = groups.max() + 1, np.unique(groups[~is_free])
    tried = min(len(priced), _GROUPS_A_STATE)
    n_states = int(min(_VALUE_TRIALS / tried, 3e6 / tried / len(groups), 12 * sum(map(len, held_out.rows))))
    states, choices = [], []
    for fold, own, rows in zip(held_out.folds, purchases, held_out.rows, strict=True):
        masks = held_out.masks(
            fold, own.masks, np.resize(rows, max(n_states // len(held_out.folds), 1)), 1, 0.6
        )
        ends = np.where(held_out.rng.random(masks.ends.shape) < 0.25 * ~is_free.any(), 0, masks.ends)
        states.append(masks._replace(ends=ends.astype(np.int32)))
        seen = seen_columns(masks.orders, ends[:, 0])
        is_left = ~seen @ (groups[:, None] == priced)
        choices.append(priced[np.argsort(held_out.rng.random(is_left.shape) - is_left, axis=1)[:, :tried]])

    def moves(simulator: Simulator, fold: FittedFold, masks: Masks, chosen: Integers) -> tuple[Any, ...]:
        ranks = np.argsort(masks.orders, axis=1)
        seen = seen_columns(masks.orders, masks.ends[:, 0])
        added = (groups == chosen[..., None]) & ~seen[:, None]
        keys = np.where(seen[:, None], ranks[:, None], len(groups) + ~added).astype(
            np.int16 if len(groups) < 2**14 else np.int32
        )
        orders = np.argsort(keys, axis=2, kind="stable").reshape(-1, len(groups)).astype(np.int32)
        ends = (masks.ends + added.sum(axis=2)).reshape(-1, 1).astype(np.int32)
        before = simulator.margins(fold.held_out, masks, stacking)[0]
        after = simulator.margins(fold.held_out, Masks(np.repeat(masks.rows, tried), orders, ends), stacking)[
            0
        ]
        return seen, added.any(axis=2), before, after.reshape(len(seen), tried, -1)

    seen, is_new, before, after = map(
        np.concatenate, zip(*held_out.each(moves, states, choices), strict=True)
    )
    chosen, (_, targets, weights) = np.concatenate(choices), held_out.truths(states)
    if held_out.is_number:
        uncertainty, truths = np.ones(len(seen)), targets[:, None, None]
        moved = (after - before)[..., 0] ** 2
        saved = ((before - truths) ** 2 - (after - truths) ** 2)[..., 0]
    else:
        before, after = (
            class_posteriors(own, held_out.prior).astype(np.float64) + 1e-9 for own in (before, after)
        )
        uncertainty = entr(before).sum(axis=2)[:, 0].clip(1e-6)
        moved = rel_entr(after, before).sum(axis=2).clip(0)
        saved = np.log(after / before)[np.arange(len(seen)), :, targets]

    def by_group(cells: Floats) -> Floats:
        return np.bincount(chosen[is_new], (cells * weights[:, None])[is_new], n_groups).astype(float)

    total = by_group(moved) + 1e-9
    repeats = len(seen) / sum(map(len, held_out.rows)) * tried / len(priced) * held_out.data.design_effect
    noise = by_group((saved - moved) ** 2) / total**2 * max(repeats / 2, 1) + 1e-6
    usual = np.clip(by_group(saved).sum() / total.sum(), 0.3, 1.2)
    trust = (usual + (by_group(saved) / total - usual) * 0.25 / (0.25 + noise)).clip(0.1, 1.5)
    shares = total / (by_group(np.broadcast_to(uncertainty[:, None], moved.shape)) + 1e-9)
    table = np.full((len(seen), n_groups), np.nan, np.float32)
    np.put_along_axis(
        table,
        chosen,
        np.where(is_new, moved / shares[chosen] / uncertainty.mean(), np.nan).clip(max=50),
        1,
    )
    offsets = np.broadcast_to(
        np.log(uncertainty / uncertainty.mean(), dtype=np.float32)[:, None], table.shape
    )
    rows = held_out.states(states)[0]
    amounts = Masked(held_out.final.sample, rows, seen, offsets, table)
    [values] = held_out.fit_amounts(amounts, [held_out.part_of(rows, 5) == 0], Poisson(), 25)
    return Scoring(values=values, value_offsets=np.log(shares.clip(1e-9, 1) * trust), value_weight=1.0)


def cheap_openings(policy: Strategy, paths: Paths, model: Model) -> list[Strategy]:
    """Policies that sort the cases by cheap purchases first, if the usual one soon makes a dear one.

    A mean budget below that price can then buy it for the cases that need it most.
    """
    prices = first_prices(model.costs, model.costs.features)
    limit = paths.prices[:, :2].max(axis=1).mean() / 4
    n_cheap = len(np.unique(model.groups[(prices > 0) & (prices <= limit)]))
    if policy.name not in ("greedy", "auto") or np.ptp(paths.posteriors[:, 0], axis=0).max() > 0.3:
        return []
    counts = sorted({min(count, n_cheap) for count in (2, 4)} - {0})
    return [Strategy(policy.scoring, "greedy", count, float(limit)) for count in counts]
