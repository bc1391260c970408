"""How much each member of a committee counts, in deciding a case and in choosing what to buy."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from pgfs._utils.arrays import Codes, Floats, Points
from pgfs.estimators.predictors.committee import Committee
from pgfs.estimators.predictors.gaussians import Gaussians
from pgfs.learning.sampling import row_weights

_PULL_TO_EQUAL = 1.0
_LEAST_SAY = 0.03
_LEAST_LEANING = 0.15
_MOST_SEEN_LEANING = 12
"""Forecasts grow dear with the values seen, and the order of late purchases matters little."""


def fit_says(opinions: Points, n_seen: Codes, classes: Codes, prior: Floats) -> Floats:
    """Each member's say, by the number of values seen, that best predicts held-out rows.

    Says need not sum to one, so they also correct confidence. They run straight, on a log scale, between
    their values at one, a few and all columns.
    """
    _, n_ends, members, n_classes = opinions.shape
    depth = np.log1p(np.arange(n_ends))
    knots = np.linspace(np.log(2), np.log(max(n_ends, 3)), 3)
    ramps = np.column_stack([np.interp(depth, knots, corner) for corner in np.eye(3)])
    ends = np.unique(np.geomspace(1, max(n_ends - 1, 1), 9).round().astype(int)).clip(max=n_ends - 1)
    # Classes come first, and rows last, because sums over a short last axis are slow.
    evidence = np.ascontiguousarray(opinions[:, ends].reshape(-1, members, n_classes).transpose(1, 2, 0))
    at_knots, truths = ramps[n_seen[:, ends].ravel()].astype(np.float32), np.repeat(classes, len(ends))
    weights = np.repeat(row_weights(classes, prior), len(ends)).astype(np.float32) / len(ends)
    is_true, log_prior = np.arange(n_classes)[:, None] == truths, np.log(prior, dtype=np.float32)[:, None]

    def loss(flat: Floats) -> tuple[float, Floats]:
        says = flat.reshape(members, 3).astype(np.float32) @ at_knots.T
        logs = log_softmax(log_prior + np.einsum("mcr,mr->cr", evidence, says), axis=0)
        slopes = np.einsum("mcr,cr->mr", evidence, (np.exp(logs) - is_true) * weights) @ at_knots
        apart = flat - 1 / members
        misfit = -np.sum(logs * is_true * weights, dtype=np.float64)
        return misfit + _PULL_TO_EQUAL * apart @ apart, slopes.ravel() + 2 * _PULL_TO_EQUAL * apart

    start = np.full(3 * members, 1 / members)
    fitted = minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=[(0, 2)] * len(start), options={"maxiter": 30}
    )
    says = ramps @ fitted.x.reshape(members, 3).T
    says[0] = np.eye(members)[0]
    return np.where(says < _LEAST_SAY, 0, says)


def fit_leanings(committee: Committee, says: Floats) -> Floats | None:
    """Weights for choosing the next purchase, from the says once it is made. None if the network leads.

    Trees forecast nothing, and the network knows single columns best, so it makes the first choice alone.
    """
    forecasts = [True, *(isinstance(decider, Gaussians) for decider in committee.deciders.values())]
    network_alone = np.eye(len(forecasts))[0]
    squares = (np.roll(says, -1, axis=0) * forecasts + 0.05 * network_alone) ** 2
    squares[squares < _LEAST_LEANING * squares.sum(axis=1, keepdims=True)] = 0
    squares[[0, -1]] = squares[_MOST_SEEN_LEANING:] = network_alone
    leanings = squares / squares.sum(axis=1, keepdims=True)
    return leanings if leanings[:, 0].min() < 0.5 else None
