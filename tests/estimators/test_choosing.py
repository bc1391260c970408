"""Where the deciders help to choose and to stop, cases in the same bins can go different ways."""

import numpy as np
import pandas as pd
import pytest

import pgfs
from tests.estimators.tables import drifting

X, Y = drifting(2000, seed=1)


@pytest.fixture(scope="module")
def model():
    fitted = pgfs.AcquisitionClassifier(mean_budget=2.3).fit(*drifting(400, seed=0))
    assert fitted.acquirer_.learned.scoring.forecast_weights.any()
    return fitted


def test_gaussians_find_the_contrast_that_the_network_blurs(model):
    alone = pgfs.AcquisitionClassifier(budget=2, policy="greedy").fit(*drifting(400, seed=0))
    helped = model.with_budget(None, budget=2).score(X, Y)
    assert helped > 0.97
    assert helped > alone.score(X, Y) + 0.02


@pytest.mark.parametrize("known", [[], ["sensor3"]])
def test_a_batch_equals_its_cases_one_by_one(model, known):
    rows = X[:150].mask(np.random.default_rng(0).random((150, 6)) < 0.15)
    batch = model.acquire_many(rows, known)
    results = [model.acquire(row, row[known]) for _, row in rows.iterrows()]
    assert len({tuple(result.features) for result in results}) > 5
    for (_, order), result in zip(batch.order.where(batch.acquired).iterrows(), results, strict=True):
        assert order.dropna().sort_values().index.tolist() == result.features
    assert np.array_equal(batch.posteriors, [result.posterior for result in results])


def test_values_that_were_not_bought_change_nothing(model):
    batch = model.acquire_many(X)
    scrambled = model.acquire_many(X.where(batch.acquired, X[::-1].to_numpy()))
    assert not batch.acquired.to_numpy().all()
    assert scrambled.order.equals(batch.order)
    assert scrambled.posteriors.equals(batch.posteriors)


def test_cases_in_the_same_bins_stop_by_their_own_values(model):
    batch = model.with_budget(None, confidence=0.99).acquire_many(X)
    pair = X[batch.acquired["sensor0"] & batch.acquired["sensor1"]]
    bins = [model.network_.coder(name).code_column(pair[name]) for name in ("sensor0", "sensor1")]
    assert batch.costs[pair.index].groupby(bins).nunique().max() > 1


def test_a_fit_looks_ahead_where_the_class_follows_a_rule():
    """In a multiplexer, the two switches say nothing alone, so a greedy policy spends on the wrong inputs."""
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (1600, 6)) == 1, columns=list("abcdef"))
    y = np.where(rows.a, np.where(rows.b, rows.c, rows.d), np.where(rows.b, rows.e, rows.f))
    fitted = pgfs.AcquisitionClassifier(budget=3, random_state=0).fit(rows[:600], y[:600])
    assert fitted.acquirer_.policy != "greedy"
    assert fitted.score(rows[600:], y[600:]) > 0.98


def test_auto_is_auto_however_it_is_spelt(model):
    twin = pgfs.AcquisitionClassifier(mean_budget=2.3, policy=" Auto").fit(*drifting(400, seed=0))
    assert twin.acquirer_.fingerprint == model.acquirer_.fingerprint


def test_a_mean_budget_holds_when_the_targets_are_weighed_anew(tmp_path):
    rows, faulty = drifting(600, seed=2)
    labels = pd.DataFrame({"faulty": faulty, "tilted": rows["sensor2"] > rows["sensor3"]})
    model = pgfs.AcquisitionClassifier(mean_budget=2.5, error_cost={"faulty": 1000, "tilted": 10})
    model.fit(rows, labels).save(path := tmp_path / "model.pgfs")
    for each in (model, model.with_budget(error_cost=None), pgfs.load(path).with_budget(error_cost=None)):
        assert each.acquire_many(X).costs.mean() == pytest.approx(2.5, rel=0.08)
