import asyncio

import numpy as np
import pandas as pd
import pytest

import pgfs
from tests.estimators.tables import patients

OPERATING_POINTS = [
    {},
    {"mean_budget": None, "confidence": 0.9},
    {"budget": 2},
    {"mean_budget": None, "error_cost": 40},
]


@pytest.mark.parametrize("point", OPERATING_POINTS)
def test_values_that_were_not_bought_change_nothing(model, fresh, point):
    model, X = model.with_budget(**point), fresh[0][:1000]
    batch = model.acquire_many(X)
    scrambled = X.where(batch.order > 0, fresh[0][1000:2000].set_axis(X.index))
    assert (scrambled != X).mean(axis=None) > 0.2
    assert np.array_equal(model.predict_proba(scrambled), batch.posteriors)
    assert np.array_equal(model.predict(scrambled), batch.decisions)


@pytest.mark.parametrize("known", [[], ["enzyme", "smoker"]])
@pytest.mark.parametrize("point", OPERATING_POINTS)
def test_one_case_is_decided_as_in_a_batch(model, fresh, point, known):
    model, X = model.with_budget(**point), fresh[0][:60]
    batch = model.acquire_many(X, known=known or None)
    for row, case in X.iterrows():
        result = model.acquire(case, known=case[known])
        assert result.features == batch.order.loc[row][batch.acquired.loc[row]].sort_values().index.tolist()
        assert result.posterior.to_numpy() == pytest.approx(batch.posteriors.loc[row].to_numpy(), abs=1e-6)
        assert (result.decision, result.cost, result.decided_by, result.stop_reason) == (
            batch.decisions[row], batch.costs[row], batch.decided_by[row], batch.stop_reasons[row],
        )  # fmt: skip


def test_a_function_is_asked_once_for_each_purchase_and_nothing_else(model, fresh):
    case, asked = fresh[0].dropna().iloc[0], []

    async def fetch(name):
        asked.append(name)
        return case[name]

    assert asyncio.run(model.acquire_async(fetch)).features == asked == model.acquire(case).features


def test_a_session_can_be_put_down_and_resumed(model):
    session = model.start()
    assert session.posterior.to_numpy() == pytest.approx(model.network_.table("state"))
    session.observe("enzyme", 9.0)
    session.observe("ward", "Z")
    resumed = model.resume(session.to_json())
    enzyme, ward = resumed.result().steps
    assert resumed.posterior.equals(session.posterior)
    assert enzyme.posterior["ill"] > 0.6
    assert (ward.outcome, ward.price) == ("never seen in training", 1)
    assert ward.posterior.equals(enzyme.posterior)


def test_free_evidence_saves_money(model, fresh):
    model, X = model.with_budget(None, error_cost=30), fresh[0]
    assert model.acquire_many(X, known={"marker": 5.0}).costs.mean() < model.acquire_many(X).costs.mean() / 3


@pytest.mark.parametrize("mean_budget", [1, 1.5, 2, 3, 5])
def test_new_rows_spend_the_mean_budget(model, fresh, mean_budget):
    assert model.with_budget(mean_budget).acquire_many(fresh[0]).costs.mean() == pytest.approx(
        mean_budget, rel=0.1
    )
    assert model.mean_budget == 2.5


def test_another_budget_is_what_a_refit_would_give(model, fresh):
    refitted = pgfs.AcquisitionClassifier(mean_budget=1.5).fit(*patients(900, seed=0))
    assert np.array_equal(model.with_budget(1.5).predict_proba(fresh[0]), refitted.predict_proba(fresh[0]))


def test_hard_cases_get_what_easy_ones_save(model, fresh):
    assert model.with_budget(2).score(*fresh) > model.with_budget(None, budget=2).score(*fresh) + 0.005


def test_confidence_is_met_at_the_first_chance_and_is_deserved(model, fresh):
    model, (X, y) = model.with_budget(None, confidence=0.9), fresh
    batch = model.acquire_many(X)
    sure = batch.stop_reasons == pgfs.StopReason.CONFIDENT
    assert sure.mean() > 0.5
    assert (batch.posteriors[sure].max(axis=1) >= 0.9).all()
    assert (batch.decisions == y)[sure].mean() > 0.9
    for _, case in X[:20].iterrows():
        assert all(step.posterior.max() < 0.9 for step in model.acquire(case).steps[:-1])


def test_the_frontier_reports_what_each_budget_does(model, fresh):
    X, y = fresh
    frontier = model.frontier(X, y)
    assert frontier["mean_cost"].is_monotonic_increasing
    assert frontier["accuracy"].iloc[0] == np.mean(y == "well")
    point = frontier.iloc[4]
    batch = model.with_budget(point["mean_budget"]).acquire_many(X)
    right = batch.decisions == y
    expected = [
        batch.costs.mean(),
        right.mean(),
        right[y == "ill"].mean(),
        (batch.costs + 100 * ~right).mean(),
    ]
    assert point[["mean_cost", "accuracy", "recall_ill", "loss"]].tolist() == pytest.approx(expected)


def test_select_names_the_values_that_decide_a_case(model):
    plain = {
        "marker": 0.8,
        "enzyme": 1.8,
        "scan": None,
        "smoker": False,
        "age": 50,
        "ward": "A",
        "noise": 0.0,
    }
    assert model.select(plain | {"enzyme": 60.0}, 2)[0] == "enzyme"
    assert model.select(plain | {"marker": -2.0}, 3)[0] == "marker"
    assert sorted(model.select(plain, 99)) == sorted(plain.keys() - {"scan"})


@pytest.mark.parametrize("limit", ["budget", "mean_budget"])
def test_a_single_purchase_goes_to_the_feature_that_changes_decisions(limit):
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.2
    X = pd.DataFrame({"informs": y | (rng.random(3000) < 0.35), "decides": y & (rng.random(3000) < 0.25)})
    model = pgfs.AcquisitionClassifier(deciders=[]).fit(X, y)
    assert model.start().next() == "informs"
    assert model.with_budget(**{limit: 1}).start().next() == "decides"
