"""How far a numeric target lies from its estimate, learned from the errors made on held-out rows."""

import numpy as np

from pgfs._utils.arrays import Floats, Points
from pgfs.estimators.ensemble import Stacking
from pgfs.estimators.held_out import OFF_POLICY_WEIGHT, FittedFold, HeldOutRows
from pgfs.estimators.model import Spread
from pgfs.estimators.predictors.base import Gamma, Masked
from pgfs.estimators.predictors.perceptron import Perceptron
from pgfs.estimators.trajectories import Masks, Purchases, Simulator, stacked

_QUANTILES = np.linspace(0, 1, 201)


def fit_spread(
    held_out: HeldOutRows,
    purchases: list[Purchases],
    evidence: list[tuple[Points, Floats]],
    off_policy: tuple[list[Masks], list[tuple[Points, Floats]]],
    stacking: Stacking,
) -> Spread:
    """The variance by coverage, what the values seen say of it, and the standardised errors' shape."""
    steps = np.unique(np.geomspace(1, held_out.steps + 1, 10).round().astype(int)) - 1
    masks = [own.masks.at(steps) for own in purchases], off_policy[0]
    found = [(own[:, steps], covered[:, steps]) for own, covered in evidence], off_policy[1]
    on, off = (_errors(held_out, *pair, stacking) for pair in zip(masks, found, strict=True))
    errors = np.append(on, off)
    weights = np.repeat([1, OFF_POLICY_WEIGHT], [on.size, off.size])
    coverage = np.concatenate([covered.ravel() for part in found for _, covered in part])
    knots = np.unique(np.quantile(coverage, np.linspace(0, 1, 9)).round(4))
    shares = Stacking(knots, *np.empty((2, 0, 0))).shares(coverage) * weights[:, None]

    def log_mean_squares(errors: Floats) -> tuple[Floats, Floats]:
        """By knot; and the errors standardised by them."""
        squares = errors**2
        logs = np.log((squares @ shares + squares.mean() + 1e-12) / (shares.sum(axis=0) + 1))
        return logs, errors / np.exp(np.interp(coverage, knots, logs) / 2)

    log_variances, standard = log_mean_squares(errors)
    by_values = Perceptron.none()
    if held_out.share_columns:
        by_values, logs = _fit_log_variance(held_out, masks, standard)
        change, standard = log_mean_squares(standard / np.exp(logs / 2))
        log_variances += change
    quantiles = [
        np.quantile(standard, _QUANTILES, weights=own + 1e-9, method="inverted_cdf") for own in shares.T
    ]
    return Spread(by_values, knots, log_variances, np.array(quantiles))


def _errors(
    held_out: HeldOutRows, masks: list[Masks], found: list[tuple[Points, Floats]], stacking: Stacking
) -> Floats:
    margins = np.concatenate([stacked(stacking, *own)[..., 0] for own in found])
    return held_out.truths(masks)[1][:, None] - margins


def _fit_log_variance(
    held_out: HeldOutRows, masks: tuple[list[Masks], ...], errors: Floats
) -> tuple[Perceptron, Floats]:
    """A model of it, and each error's own by a model of the other half of the rows.

    A model flatters the errors that it was fitted to, and would make the intervals too narrow.
    """
    rows, seen = map(np.concatenate, zip(*map(held_out.states, masks), strict=True))
    squares = (errors**2).astype(np.float32)[:, None]
    states = Masked(held_out.final.sample, rows, seen, np.zeros_like(squares), squares)
    is_odd = held_out.part_of(rows, 2) == 1
    whole, *halves = held_out.fit_amounts(states, [np.zeros_like(is_odd), is_odd, ~is_odd], Gamma(), 10)

    def outputs(model: Perceptron) -> Points:
        def in_fold(simulator: Simulator, fold: FittedFold, own: Masks) -> Points:
            return simulator.outputs(model, fold.held_out, own).ravel()

        return np.concatenate([logs for own in masks for logs in held_out.each(in_fold, own)])

    return whole, np.where(is_odd, outputs(halves[0]), outputs(halves[1]))
