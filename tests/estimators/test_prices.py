import numpy as np
import pandas as pd
import pytest

import pgfs
from tests.estimators.tables import patients

PRICES = {"marker": 20, "enzyme": 6, "scan": 9, "smoker": 1, "age": 0, "ward": 1, "noise": 1}
COSTS = pgfs.Costs(PRICES, fees={"blood": (3, ["marker", "enzyme"])}, requires={"scan": ["smoker"]})


@pytest.fixture(scope="module")
def priced():
    return pgfs.AcquisitionClassifier(COSTS, error_cost=200).fit(*patients(900, seed=0))


def test_bills_follow_the_price_list(priced, fresh):
    batch = priced.acquire_many(fresh[0][:300])
    assert batch.costs.nunique() > 3
    assert (batch.order["age"] == 1).all()
    assert batch.costs.tolist() == [COSTS.total(row.index[row]) for _, row in batch.acquired.iterrows()]


def test_it_beats_buying_everything_and_buying_nothing(priced, fresh):
    X, y = fresh
    batches = [
        each.acquire_many(X)
        for each in (priced, *(priced.with_budget(budget=cap, error_cost=None) for cap in (0, 99)))
    ]
    ours, nothing, everything = ((batch.costs + 200 * (batch.decisions != y)).mean() for batch in batches)
    assert ours < 0.9 * min(nothing, everything)


@pytest.mark.parametrize("limit", [0, 0.5, 4, 12, 30])
def test_budgets_hold_under_uneven_prices(priced, fresh, limit):
    assert priced.with_budget(budget=limit).acquire_many(fresh[0]).costs.max() <= limit
    assert priced.with_budget(limit, error_cost=None).acquire_many(fresh[0]).costs.mean() <= 1.1 * limit


def test_a_screened_table_keeps_panel_mates_and_prerequisites():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 40))).add_prefix("g")
    costs = pgfs.Costs(1, panels={"chip": (2, ["g0", "g39"])}, requires={"g0": ["g20"]})
    model = pgfs.AcquisitionClassifier(costs, max_features=1, deciders=[]).fit(X, X["g0"] > 0)
    result = model.acquire(X.iloc[0])
    assert (sorted(result.features), result.cost) == (["g0", "g20", "g39"], 3)


def test_columns_outside_features_have_no_effect(fresh):
    X, y = patients(300, seed=0)
    features = ["enzyme", "smoker"]
    alone = pgfs.AcquisitionClassifier().fit(X[features], y)
    among = pgfs.AcquisitionClassifier(features=features).fit(X.assign(leak=y), y)
    expected = alone.predict_proba(fresh[0])
    assert np.array_equal(among.predict_proba(fresh[0]), expected)
    assert np.array_equal(among.acquire_many(fresh[0], known=["marker"]).posteriors, expected)


@pytest.mark.parametrize(
    "error_cost",
    [
        "balanced",
        {"ill": 2500, "well": 50},
        pd.DataFrame([[0, 50], [2500, 0]], ["well", "ill"], ["well", "ill"]),
    ],
    ids=["balanced", "mapping", "table"],
)
def test_a_rare_class_is_found(error_cost):
    model = pgfs.AcquisitionClassifier(error_cost=error_cost, mean_budget=3).fit(
        *patients(2500, 0, share_ill=0.02)
    )
    point = model.frontier(*patients(10_000, 1, share_ill=0.02), [3]).iloc[0]
    assert min(point["recall_ill"], point["recall_well"]) > 0.75


def test_prevalence_calibrates_posteriors_and_spending_to_another_population():
    model = pgfs.AcquisitionClassifier(prevalence={"ill": 0.05}, mean_budget=2).fit(*patients(900, seed=0))
    batch = model.acquire_many(patients(10_000, seed=1, share_ill=0.05)[0])
    assert batch.posteriors["ill"].mean() == pytest.approx(0.05, abs=0.012)
    assert batch.costs.mean() == pytest.approx(2, rel=0.1)


def test_the_default_error_cost_goes_by_every_column_and_not_by_those_kept(tmp_path):
    X, y = patients(150, seed=0)
    prices = dict.fromkeys(X, 9) | {"marker": 1, "enzyme": 1}
    model = pgfs.AcquisitionClassifier(prices, max_features=2, deciders=[]).fit(X, y)
    model.save(tmp_path / "model.pgfs")
    assert "marker" in model.features_
    assert model.acquirer_.error_cost == pgfs.load(tmp_path / "model.pgfs").acquirer_.error_cost == 900
