"""Every published policy keeps the promises of the one loop."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pgfs
from tests.oracles import naive_bayes
from tests.published.support import ON_NETWORKS, naive_network

NETWORK = naive_network(3, classes=3, features=7)
COSTS = pgfs.Costs(
    {"f0": 0, "f1": 1, "f2": 2, "f3": 1, "f4": 1.5},
    fees={"blood": (1, ["f1", "f2"])},
    panels={"scan": (2, ["f5", "f6"])},
    requires={"f4": ["f3"]},
)


@pytest.fixture(params=ON_NETWORKS)
def policy(request, monkeypatch):
    monkeypatch.setattr("pgfs.acquisition.published.ifco._EXACT_WORK", 0)
    return request.param


@pytest.fixture(scope="module")
def cases():
    frame = NETWORK.sample(40, random_state=0).drop(columns="y").astype(object)
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.15)


@pytest.mark.parametrize("limits", [{"error_cost": 80}, {"budget": 5}, {"error_cost": 200, "budget": 6.5}])
def test_batches_sessions_and_pickles_agree(policy, limits, cases):
    acquirer = pgfs.Acquirer(NETWORK, "y", COSTS, policy=policy, **limits)
    batch, twin = acquirer.acquire_many(cases), pickle.loads(pickle.dumps(acquirer))
    assert acquirer.policy == policy
    assert batch.costs.max() <= limits.get("budget", np.inf)
    assert batch.costs.nunique() > 2
    for row, case in cases.iterrows():
        result = twin.acquire(case)
        assert (result.decision, result.cost) == (batch.decisions[row], pytest.approx(batch.costs[row]))
        assert result.cost == pytest.approx(COSTS.total(result.features))
        assert case[result.features].notna().all()
        session = acquirer.start()
        for step in result.steps[:2]:
            session.observe(step.feature, pgfs.UNAVAILABLE if step.value is None else step.value)
        assert twin.resume(session.to_json()).finish(case).features == result.features


def test_evidence_that_is_known_or_volunteered_counts(policy):
    network = naive_bayes(0.5, {"sure": 0.9999, "a": 0.7, "b": 0.6})
    acquirer = pgfs.Acquirer(network, "y", {"sure": 500, "a": 1, "b": 1}, error_cost=100, policy=policy)
    session = acquirer.start()
    assert session.next() == "a"
    session.observe("sure", 1)
    assert (session.next(), session.result().decision) == (None, "1")
    session.undo()
    assert session.next() == "a"
    unpriced = pgfs.Acquirer(network, "y", {"a": 1, "b": 1}, policy=policy)
    for each in (acquirer, unpriced):
        result = each.acquire({"a": 0, "b": 0}, known={"sure": 1})
        assert (result.decision, result.cost) == ("1", 0)


def test_a_mean_budget_is_kept(policy, monkeypatch):
    monkeypatch.setattr("pgfs.acquisition.mean_budget._ROUNDS", (100, 400))
    network = naive_network(5, features=6, values=2)
    acquirer = pgfs.Acquirer(network, "y", mean_budget=2.5, policy=policy)
    assert 1.5 < acquirer.acquire_many(network.sample(3000, random_state=1)).costs.mean() <= 2.5


def test_confidence_is_met_or_refused(policy):
    network = naive_bayes(0.5, dict.fromkeys("abcdef", 0.8))
    if policy == "isec":
        with pytest.raises(pgfs.InputError, match="cannot aim at a confidence"):
            pgfs.Acquirer(network, "y", confidence=0.98, policy=policy)
        return
    batch = pgfs.Acquirer(network, "y", confidence=0.98, policy=policy).acquire_many(network.sample(200, 0))
    assert ((batch.posteriors.max(axis=1) >= 0.98) | (batch.costs == 6)).all()
    assert batch.costs.min() == 3


def test_stop_reasons(policy):
    network, case = (
        naive_bayes(0.5, {"a": 0.9, "b": 0.8, "useless": 0.5}),
        pd.Series(1, ["a", "b", "useless"]),
    )
    assert (
        pgfs.Acquirer(network, "y", error_cost=2, policy=policy).acquire(case).stop_reason
        == pgfs.StopReason.NOT_WORTH
    )
    assert (
        pgfs.Acquirer(network, "y", budget=1, policy=policy).acquire(case).stop_reason
        == pgfs.StopReason.BUDGET
    )
    assert pgfs.Acquirer(network, "y", {"useless": 1}, policy=policy).acquire(case).features == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pgfs.Etana(resolution=0), "resolution must be a whole number"),
        (lambda: pgfs.Etana(bins=2.5), "bins must be a whole number"),
        (lambda: pgfs.Etana(equal_width=True), "needs a number of bins"),
        (lambda: pgfs.Ifc2f(points=10**6), "points is at most"),
        (lambda: pgfs.FastEtana(gain=0.1), "gain must be 3 numbers"),
        (lambda: pgfs.Ifco(smoothing=-1), "smoothing is a count"),
        (lambda: pgfs.Sfcs(weights={"svm": 2}), "not 'svm'"),
        (lambda: pgfs.Sfcs(weights={"tree": 0}), "above zero"),
        (lambda: pgfs.Acquirer(NETWORK, "y", policy="sfcs"), "trains its classifiers on a table"),
        (lambda: pgfs.Acquirer(NETWORK, "y", policy=pgfs.Etana), "must be a name, or an object"),
        (lambda: pgfs.Acquirer(NETWORK, ["y", "f0"], aim="most", policy="etana"), "or 'isec'"),
        (lambda: pgfs.Acquirer(NETWORK, ["y", "f0"], policy="ifc2f"), "decides one target"),
        (
            lambda: pgfs.Acquirer(NETWORK, "y", policy=pgfs.Isec(features={"y": ["f9"]})),
            "'f9' is not a feature",
        ),
    ],
)
def test_refusals(make, message):
    with pytest.raises(pgfs.InputError, match=message):
        make()
