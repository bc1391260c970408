"""Learned values: how far buying a group of columns would move the prediction, given what is known.

That is measured without labels, so it has little noise. The labels then scale each group's value by the loss
that buying it really saved, which is nothing for a group that only adds noise.
"""

from functools import partial

import numpy as np
from scipy.special import entr, rel_entr

from pgfs._utils.arrays import Flags, Floats, Integers
from pgfs.estimators.belief import seen_columns
from pgfs.estimators.ensemble import Stacking
from pgfs.estimators.held_out import FittedFold, HeldOutRows
from pgfs.estimators.model import Scoring
from pgfs.estimators.predictors.base import Masked, Poisson
from pgfs.estimators.trajectories import Masks, Purchases, Simulator, class_posteriors

_MOST_TRIALS, _GROUPS_A_STATE = 40_000, 6


def fit_values(held_out: HeldOutRows, purchases: list[Purchases], stacking: Stacking) -> Scoring:
    groups = held_out.final.model.groups
    n_groups, priced = groups.max() + 1, np.unique(groups[~held_out.final.is_free])
    states, choices = _draw_trials(held_out, purchases, priced)
    found = held_out.each(partial(_buy_each, groups=groups, stacking=stacking), states, choices)
    is_new, before, after = map(np.concatenate, zip(*found, strict=True))
    chosen = np.concatenate(choices)
    _, targets, weights = held_out.truths(states)
    uncertainty, moved, saved = _changes(held_out, before, after, targets)

    def by_group(cells: Floats) -> Floats:
        return np.bincount(chosen[is_new], (cells * weights[:, None])[is_new], n_groups).astype(float)

    # The loss saved for each unit moved, shrunk towards that of all groups.
    total = by_group(moved) + 1e-9
    repeats = chosen.size / sum(map(len, held_out.rows)) / len(priced) * held_out.data.design_effect
    noise = by_group((saved - moved) ** 2) / total**2 * max(repeats / 2, 1) + 1e-6
    usual = np.clip(by_group(saved).sum() / total.sum(), 0.3, 1.2)
    trust = (usual + (by_group(saved) / total - usual) * 0.25 / (0.25 + noise)).clip(0.1, 1.5)

    # The perceptron learns how a state differs from its group's usual share of the uncertainty.
    shares = total / (by_group(np.broadcast_to(uncertainty[:, None], moved.shape)) + 1e-9)
    ratios = np.where(is_new, moved / shares[chosen] / uncertainty.mean(), np.nan)
    table = np.full((len(chosen), n_groups), np.nan, np.float32)
    np.put_along_axis(table, chosen, ratios.clip(max=50), 1)
    offsets = np.log(uncertainty / uncertainty.mean(), dtype=np.float32)[:, None]
    rows, seen = held_out.states(states)
    amounts = Masked(held_out.final.sample, rows, seen, np.broadcast_to(offsets, table.shape), table)
    [values] = held_out.fit_amounts(amounts, [held_out.part_of(rows, 5) == 0], Poisson(), 25)
    return Scoring(values=values, value_offsets=np.log(shares.clip(1e-9, 1) * trust), value_weight=1.0)


def _draw_trials(
    held_out: HeldOutRows, purchases: list[Purchases], priced: Integers
) -> tuple[list[Masks], list[Integers]]:
    """By fold: states of held-out rows, and for each some groups to buy, the unseen ones first."""
    groups, rng = held_out.final.model.groups, held_out.rng
    tried = min(len(priced), _GROUPS_A_STATE)
    n_states = int(min(_MOST_TRIALS / tried, 3e6 / tried / len(groups), 12 * sum(map(len, held_out.rows))))
    blank_share = 0.0 if held_out.final.is_free.any() else 0.25
    states, choices = [], []
    for fold, own, rows in zip(held_out.folds, purchases, held_out.rows, strict=True):
        repeated = np.resize(rows, max(n_states // len(held_out.folds), 1))
        masks = held_out.masks(fold, own.masks, repeated, 1, 0.6)
        ends = np.where(rng.random(masks.ends.shape) < blank_share, 0, masks.ends)
        states.append(masks._replace(ends=ends.astype(np.int32)))
        is_left = ~seen_columns(masks.orders, ends[:, 0]) @ (groups[:, None] == priced)
        choices.append(priced[np.argsort(rng.random(is_left.shape) - is_left, axis=1)[:, :tried]])
    return states, choices


def _buy_each(
    simulator: Simulator,
    fold: FittedFold,
    masks: Masks,
    chosen: Integers,
    groups: Integers,
    stacking: Stacking,
) -> tuple[Flags, Floats, Floats]:
    """By state and chosen group: whether it adds a column, and the margins before and after."""
    width, seen = len(groups), seen_columns(masks.orders, masks.ends[:, 0])[:, None]
    added = (groups == chosen[..., None]) & ~seen
    keys = np.where(seen, np.argsort(masks.orders, axis=1)[:, None], width + ~added)
    keys = keys.astype(np.int16 if width < 2**14 else np.int32)  # short keys sort quicker
    orders = np.argsort(keys, axis=2, kind="stable").reshape(-1, width).astype(np.int32)
    ends = (masks.ends + added.sum(axis=2)).reshape(-1, 1).astype(np.int32)
    bought = Masks(np.repeat(masks.rows, chosen.shape[1]), orders, ends)
    before, after = (simulator.margins(fold.held_out, own, stacking)[0] for own in (masks, bought))
    return added.any(axis=2), before, after.reshape(*chosen.shape, -1)


def _changes(
    held_out: HeldOutRows, before: Floats, after: Floats, targets: np.ndarray
) -> tuple[Floats, Floats, Floats]:
    """Each state's uncertainty, how far each purchase moved its prediction, and the loss that this saved."""
    if held_out.is_number:
        truths = targets[:, None, None]
        saved = (before - truths) ** 2 - (after - truths) ** 2
        return np.ones(len(targets)), (after - before)[..., 0] ** 2, saved[..., 0]
    before, after = (
        class_posteriors(own, held_out.prior).astype(np.float64) + 1e-9 for own in (before, after)
    )
    uncertainty = entr(before).sum(axis=2)[:, 0].clip(1e-6)
    saved = np.log(after / before)[np.arange(len(targets)), :, targets]
    return uncertainty, rel_entr(after, before).sum(axis=2).clip(0), saved
