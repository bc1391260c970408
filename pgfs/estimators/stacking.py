"""The weights of the ensemble's members, fitted on held-out rows with some of their columns seen."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr

from pgfs._utils.arrays import Floats, Points
from pgfs.estimators.ensemble import GAUSSIANS, LINEAR, MASKED_TREES, NETWORK, TREES, Stacking
from pgfs.estimators.held_out import OFF_POLICY_WEIGHT, HeldOutRows
from pgfs.estimators.trajectories import Masks, Purchases

_PULL_TO_EQUAL, _PULL_TO_SMOOTH, _PULL_ON_BIAS = 0.7, 1.0, 4.0
_LEAST_WEIGHT = 0.03


class StackingCases(NamedTuple):
    """Held-out cases with some columns seen, on which members are stacked."""

    evidence: Points
    """By case, slot and class."""
    coverage: Floats
    targets: np.ndarray
    """Classes, or standardised numbers."""
    weights: Floats
    """They add up to the number of independent rows."""


def _cases(
    held_out: HeldOutRows, masks: list[Masks], found: list[tuple[Points, Floats]], steps: Any, share: float
) -> StackingCases:
    evidence = np.concatenate([own[:, steps] for own, _ in found])
    coverage = np.concatenate([own[:, steps] for _, own in found])
    _, targets, weights = held_out.truths(masks)
    independent = sum(len(np.unique(own.rows)) for own in masks) / held_out.data.design_effect
    weights = np.repeat(weights * share * independent / coverage.size, coverage.shape[1])
    evidence = evidence.reshape(-1, *evidence.shape[2:])
    targets = np.repeat(targets, coverage.shape[1])
    return StackingCases(evidence, coverage.ravel(), targets, weights)


def stack(
    held_out: HeldOutRows,
    purchases: list[Purchases],
    evidence: list[tuple[Points, Floats]],
    off_policy: tuple[list[Masks], list[tuple[Points, Floats]]],
) -> Stacking:
    """The members' weights. Those left without one are dropped from `held_out.slots`."""
    last = purchases[0].prices.shape[1] - 1
    steps = np.unique(np.geomspace(1, max(last, 1), 8).round().astype(int)).clip(max=last)
    steps = np.union1d(steps, [0]) if held_out.final.is_free.any() else steps
    on = _cases(held_out, [own.masks for own in purchases], evidence, steps, 1.0)
    off = _cases(held_out, *off_policy, slice(None), 1.0)
    off = off._replace(weights=off.weights * OFF_POLICY_WEIGHT * on.weights.sum() / off.weights.sum())
    pairs: Iterable[Any] = zip(on, off, strict=True)
    cases, slots = StackingCases._make(map(np.concatenate, pairs)), held_out.slots
    stacking, loss = fit_stacking(cases, slots, held_out.prior)
    uncertainty = 1.0 if held_out.is_number else entr(held_out.prior).sum()
    # A member that is slow to ask must earn its time.
    for slot, worth in _slow_members(held_out):
        if stacking.used[slot] and len(others := [own for own in slots if own != slot]):
            rival, rival_loss = fit_stacking(cases, others, held_out.prior, stacking)
            if rival_loss < loss + worth * min(uncertainty, 4 * loss):
                stacking, loss, slots = rival, rival_loss, others
    held_out.slots = [slot for slot in slots if stacking.used[slot]] or [NETWORK]
    return stacking


def _slow_members(held_out: HeldOutRows) -> list[tuple[int, float]]:
    """With the share of the loss that each must save."""
    if not held_out.has_panels:  # and a small table has too few rows to tell
        return [(GAUSSIANS, 1e-3), (MASKED_TREES, 3e-4)] * (len(held_out.data.table.classes) > 1500)
    n_free = int(held_out.final.is_free.sum())
    by_column = [(own, 4e-5 * n_free) for own in (NETWORK, LINEAR, TREES) if n_free > 10]
    return [(GAUSSIANS, 3e-3 + 5e-5 * n_free), *by_column, (MASKED_TREES, 3e-4 + 2e-5 * n_free)]


def fit_stacking(
    cases: StackingCases, slots: Sequence[int], prior: Floats, start: Stacking | None = None
) -> tuple[Stacking, float]:
    """The weights of least log loss or squared error, and that loss a row.

    They need not add up to one, so they also correct confidence. A slight pull towards equal weights keeps
    the benefit of averaging where there are too few rows to rank the members.
    """
    n_slots, width = cases.evidence.shape[1:]
    levels = np.linspace(0.02, 0.98, 3 if cases.weights.sum() < 1000 else 6)
    knots = np.quantile(cases.coverage, levels, weights=cases.weights, method="inverted_cdf")
    knots = np.unique(knots.round(4)) if start is None else start.knots
    stacking = Stacking(knots, np.zeros((len(knots), n_slots)), np.zeros((len(knots), width)))
    # Cases come last, because sums over a short last axis are slow.
    evidence = np.ascontiguousarray(cases.evidence[:, slots].transpose(1, 2, 0))
    shares = stacking.shares(cases.coverage).astype(np.float32)
    weights = cases.weights.astype(np.float32)
    if width == 1:
        targets = cases.targets[None].astype(np.float32)
        offsets = np.zeros((1, 1), np.float32)
        by_knot = (weights * (evidence.mean(axis=0) - targets)[0] ** 2) @ shares / (weights @ shares + 1e-9)
        weights = weights / (shares @ by_knot + 1e-4)  # as if each coverage had its own variance
    else:
        targets = (np.arange(width)[:, None] == cases.targets).astype(np.float32)
        offsets = np.log(prior, dtype=np.float32)[:, None]
        evidence -= evidence.mean(axis=1, keepdims=True)

    def misfit(table: Floats) -> tuple[float, Floats]:
        own = table.T.astype(np.float32) @ shares.T
        margins = offsets + own[len(slots) :] + np.einsum("mcr,mr->cr", evidence, own[: len(slots)])
        if width == 1:
            errors = margins - targets
            losses = errors[0] ** 2 / 2
        else:
            margins -= margins.max(axis=0)
            odds = np.exp(margins)
            totals = odds.sum(axis=0)
            losses = np.log(totals) - np.einsum("cr,cr->r", margins, targets)
            errors = odds / totals - targets
        errors *= weights
        slopes = np.vstack([np.einsum("mcr,cr->mr", evidence, errors), errors]) @ shares
        return float(np.sum(losses * weights, dtype=np.float64)), slopes.T

    usual = np.append(np.full(len(slots), 1 / len(slots)), np.zeros(width))
    pulls = np.append(np.full(len(slots), _PULL_TO_EQUAL), np.full(width, _PULL_ON_BIAS))

    def loss(flat: Floats) -> tuple[float, Floats]:
        table = flat.reshape(len(knots), -1)
        value, slopes = misfit(table)
        apart = table - usual
        steps = np.diff(table, axis=0)
        slopes = (
            slopes + 2 * pulls * apart - 2 * _PULL_TO_SMOOTH * np.diff(steps, axis=0, prepend=0, append=0)
        )
        return value + np.sum(pulls * apart**2) + _PULL_TO_SMOOTH * np.sum(steps**2), slopes.ravel()

    table = np.tile(usual, (len(knots), 1))
    if start is not None:
        table = np.hstack([start.weights[:, slots], start.biases])
    lowest = np.tile(np.where(usual > 0, 0, -3.0), (len(knots), 1))
    highest = np.full(table.shape, 3.0)
    for iterations in (30, 6):
        bounds = np.column_stack([lowest.ravel(), highest.ravel()])
        found = minimize(
            loss, table.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": iterations}
        )
        table = found.x.reshape(table.shape)
        is_slight = (table < _LEAST_WEIGHT) & (usual > 0)  # such a member is not worth its time
        table[is_slight] = highest[is_slight] = 0
    stacking.weights[:, slots] = table[:, : len(slots)]
    stacking.biases[:] = table[:, len(slots) :]
    if width == 1:
        errors = stacking.margins(cases.evidence, cases.coverage)[:, 0] - cases.targets
        return stacking, float(np.average(errors**2, weights=cases.weights))
    return stacking, misfit(table)[0] / weights.sum()
