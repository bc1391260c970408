"""The fitted rule against exact backward induction, on trajectories from a model that is known to be true."""

from functools import cache

import numpy as np
import pytest

from pgfs.estimators.belief import ERRORS
from pgfs.estimators.model import Paths, Trajectories
from pgfs.estimators.stopping import Loss, Stopping

STEPS, RIGHT, PRIOR = 8, 0.72, np.array([0.7, 0.3])


def chance(lead):
    """Of class 1, after `lead` more positive tests than negative ones."""
    return 1 / (1 + PRIOR[0] / PRIOR[1] * ((1 - RIGHT) / RIGHT) ** lead)


def least_loss(error_cost):
    @cache
    def value(step, lead):
        p = chance(lead)
        positive, risk = p * RIGHT + (1 - p) * (1 - RIGHT), error_cost * min(p, 1 - p)
        if step == STEPS:
            return risk
        return min(
            risk, 1 + positive * value(step + 1, lead + 1) + (1 - positive) * value(step + 1, lead - 1)
        )

    return value(0, 0)


def sequential_tests(n_rows, seed):
    rng = np.random.default_rng(seed)
    classes = (rng.random(n_rows) < PRIOR[1]).astype(np.int32)
    tests = np.where((rng.random((n_rows, STEPS)) < RIGHT) == classes[:, None], 1, -1)
    p = chance(np.pad(tests.cumsum(axis=1), [(0, 0), (1, 0)]))
    return Paths(
        classes, np.tile([1.0] * STEPS + [0.0], (n_rows, 1)), np.ones_like(p), np.stack([1 - p, p], axis=2)
    )


@pytest.mark.parametrize(("error_cost", "stake"), [(5, 1), (25, 1), (60, 1), (300, 1), (10, 6), (100, 0.25)])
def test_the_rule_is_within_three_percent_of_the_optimum(error_cost, stake):
    paths, new = sequential_tests(4000, seed=0), sequential_tests(50_000, seed=1)
    loss = Loss(ERRORS, error_cost * (1 - np.eye(2)))
    rule = Stopping(Trajectories(paths, np.empty(0)), loss, PRIOR, {}, 1.0).rule(None)
    risks = error_cost * new.posteriors.min(axis=2)
    worth = rule.worth[np.arange(STEPS + 1), np.searchsorted(rule.risk_cuts, risks, "right"), -1]
    stops = ((worth * stake <= rule.rate) | (new.prices == 0)).argmax(axis=1)
    found = np.mean(stops + stake * risks[np.arange(len(stops)), stops])
    assert found == pytest.approx(least_loss(error_cost * stake), rel=0.03)


@pytest.mark.parametrize("mean_budget", [2, 4])
def test_a_mean_budget_holds_when_the_folds_buy_dearer_tests_than_the_final_model(mean_budget):
    final = sequential_tests(4000, seed=0)
    in_folds, held_out = (final._replace(prices=final.prices * price) for price in (10, 9.8))
    loss = Loss(ERRORS, 1 - np.eye(2))
    rule = Stopping(Trajectories(held_out, np.empty(0), in_folds, final), loss, PRIOR, {}, 0.0).rule(
        mean_budget
    )
    bins = np.searchsorted(rule.risk_cuts, final.posteriors.min(axis=2), "right")
    stops = ((rule.worth[np.arange(STEPS + 1), bins, -1] <= rule.rate) | (final.prices == 0)).argmax(axis=1)
    assert 0.8 * mean_budget < stops.mean() < 1.04 * mean_budget
