"""How a learned model picks its next purchase. Held-out rows choose among several ways."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from pgfs._utils.arrays import Floats
from pgfs.costs.shortlist import first_prices
from pgfs.estimators.ensemble import LINEAR, NETWORK, Stacking
from pgfs.estimators.held_out import TRIAL_STEPS, FittedFold, HeldOutRows
from pgfs.estimators.model import Model, Paths, Scoring, Spread
from pgfs.estimators.trajectories import Purchases, Strategy, joined
from pgfs.estimators.values import fit_values

_CAPS = 8
_SEARCHABLE = 0.5
"""Lookahead is tried if it has the time for nodes this unlikely."""


class Trial(NamedTuple):
    """One way of choosing, and how it did."""

    policy: Strategy
    purchases: list[Purchases]
    paths: Paths


def best_trial(held_out: HeldOutRows, best: Trial, stacking: Stacking, synergy: Floats) -> Trial:
    """The network chooses, unless something else does better on held-out rows."""

    def better(policy: Strategy, standard_errors: float) -> Trial:
        """This policy's trial if it leads the best so far by so much. A negative lead favours it."""
        trial = _try(held_out, policy, best, stacking)
        return trial if _leads(held_out, trial, best, standard_errors) else best

    def scored(scoring: Scoring) -> Strategy:
        return best.policy._replace(scoring=scoring)

    config = held_out.config
    if config.policy not in ("auto", "greedy") and not held_out.has_panels:
        return best
    if has_ridge := _ridge_values_all_offers(held_out.final):
        best = better(scored(Scoring(by_ridge=True)), -1)
    if held_out.share_columns and config.deciders and (held_out.has_panels or held_out.is_number):
        values = fit_values(held_out, best.purchases, stacking)
        if has_ridge:  # the learned values are noisy, and ridge regression misses what is not linear
            best = better(scored(values._replace(value_weight=0.5, by_ridge=True)), -1.5)
        best = better(scored(values), 1 if has_ridge else -2)
    if config.policy != "auto":
        return best

    scoring = best.policy.scoring
    may_forecast = scoring.value_weight < 1 and not held_out.is_number
    if may_forecast and (forecasts := _forecast_weights(held_out, best.purchases, stacking)) is not None:
        best = better(scored(scoring._replace(forecast_weights=forecasts)), 1)
    by_network = held_out.share_columns and not (scoring.value_weight or scoring.by_ridge)
    if by_network and synergy.max() > 0.25 * np.mean(best.paths.gains[:, 0] * best.paths.prices[:, 0]):
        best = better(scored(best.policy.scoring._replace(synergy=synergy)), 1)
    if _may_search(held_out, best):
        best = better(best.policy._replace(name="auto"), 2)
    return best


def _try(held_out: HeldOutRows, policy: Strategy, like: Trial, stacking: Stacking) -> Trial:
    """On the rows of another trial, and for as many purchases."""
    rows = [own.masks.rows for own in like.purchases]
    purchases = held_out.purchases(policy, rows, like.paths.prices.shape[1] - 1)
    paths = held_out.each(
        lambda simulator, fold, own: simulator.paths(fold.held_out, own, stacking, Spread.none()), purchases
    )
    return Trial(policy, purchases, joined(paths))


def _leads(held_out: HeldOutRows, trial: Trial, best: Trial, standard_errors: float) -> bool:
    if not (prices := best.paths.prices).any():
        return False
    _, targets, weights = held_out.truths(own.masks for own in best.purchases)
    first, whole = prices[:, 0].mean() or prices.max(), prices.sum(axis=1).mean()
    caps = np.geomspace(first, whole, _CAPS) * (1 + 1e-9)
    before, after = (_errors(held_out, own.paths, targets, caps) for own in (best, trial))
    lead = (before - after) * weights
    chance = lead.std() * np.sqrt(held_out.data.design_effect / len(lead))
    return bool(lead.mean() > standard_errors * chance)


def _may_search(held_out: HeldOutRows, best: Trial) -> bool:
    """A search sees only the network, and free values leave it no case likely enough to plan for.

    It pays where the class follows a rule, and not where it stays in doubt.
    """
    if held_out.is_number or held_out.final.is_free.any() or best.policy.scoring.value_weight:
        return False
    follows_a_rule = entr(best.paths.posteriors[:, -1]).sum(axis=1).mean() < 0.6 * entr(held_out.prior).sum()
    return follows_a_rule and held_out.final_simulator.acquirer("auto").planner.planned_chance <= _SEARCHABLE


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
    truths = np.arange(len(held_out.prior)) == targets[:, None, None]
    return ((posteriors - truths) ** 2).sum(axis=2).mean(axis=1)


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
