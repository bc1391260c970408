import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import pgfs
from tests.estimators.tables import houses

COSTS = pgfs.Costs(
    {"district": 0, "garden": 1, "noise": 1, "survey": 5}, panels={"plan": (2, ["area", "rooms"])}
)
X, Y = houses(4000, seed=1)


@pytest.fixture(scope="module")
def model():
    return pgfs.AcquisitionRegressor(COSTS).fit(*houses(1500, seed=0))


@parametrize_with_checks([pgfs.AcquisitionRegressor(deciders=["additive"])])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_masked_rows_in_blocks_give_the_same_model(model, monkeypatch):
    monkeypatch.setattr("pgfs.estimators.trajectories._BLOCK_CELLS", 2**12)
    in_blocks = pgfs.AcquisitionRegressor(COSTS).fit(*houses(1500, seed=0))
    assert in_blocks.predict(X) == pytest.approx(model.predict(X))


@pytest.mark.parametrize(("seed", "wild"), [(0, [9999]), (1, [-999]), (2, [999, 999, 1e6])])
def test_a_few_wild_targets_neither_stop_the_buying_nor_ruin_the_estimates(seed, wild):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(1400, 6))
    y = table[:, :3] @ [2, 1, -1] + 0.5 * rng.normal(size=1400)
    y[: len(wild)] = wild
    estimates = pgfs.AcquisitionRegressor().fit(table[:400], y[:400]).predict(table[400:])
    assert np.median(np.abs(estimates - y[400:])) < 0.7 * np.median(np.abs(y[400:]))


def test_a_few_gaps_in_a_spectrum_leave_its_fine_differences():
    rng = np.random.default_rng(0)
    amounts, orders = rng.normal(size=(800, 5)), np.arange(5)[:, None]
    table = amounts @ (np.cos(np.pi * orders * np.linspace(0, 1, 50)) * 10.0**-orders)
    table += 1e-5 * rng.normal(size=table.shape)
    y = amounts[:, 2] + amounts[:, 3] + 0.1 * rng.normal(size=800)
    with_gaps = np.where(rng.random((300, 50)) < 0.02, np.nan, table[:300])
    assert pgfs.AcquisitionRegressor().fit(with_gaps, y[:300]).score(table[300:], y[300:]) > 0.9


def test_it_nears_the_true_mean_of_a_skewed_target(model):
    logs = 0.5 * X["area"] + 0.2 * X["rooms"] + 0.3 * np.tanh(X["garden"]) + 0.4 * (X["district"] == "A")
    best = 1 - np.mean((100 * np.exp(logs + 0.02) - Y) ** 2) / Y.var()
    assert model.score(X, Y) > best - 0.03
    assert model.acquire_many(X).acquired["survey"].mean() < 0.1


@pytest.mark.parametrize("mean_budget", [0, 1, 2, 3])
def test_budgets_hold_and_intervals_cover(model, mean_budget):
    batch = model.with_budget(mean_budget).acquire_many(X)
    assert batch.costs.mean() == pytest.approx(mean_budget, abs=0.35)
    seen, truth = houses(1500, seed=0)
    assert model.with_budget(mean_budget).predict(seen).mean() == pytest.approx(truth.mean(), rel=0.04)
    for level in (0.5, 0.9):
        intervals = batch.intervals(level)
        assert Y.between(intervals["low"], intervals["high"]).mean() == pytest.approx(level, abs=0.04)
    assert intervals["low"].min() > 0


def test_intervals_cover_when_the_main_panel_is_unavailable(model):
    intervals = model.acquire_many(X.assign(area=np.nan, rooms=np.nan)).intervals(0.9)
    assert Y.between(intervals["low"], intervals["high"]).mean() == pytest.approx(0.9, abs=0.04)


def test_intervals_cover_where_columns_repeat_each_other():
    rng = np.random.default_rng(0)
    size = rng.normal(size=(8000, 1))
    rows = np.hstack([size + 0.05 * rng.normal(size=(8000, 5)), rng.normal(size=(8000, 2))])
    y = size[:, 0] + 0.1 * rows[:, -1] + 0.1 * rng.normal(size=8000)
    intervals = (
        pgfs.AcquisitionRegressor(budget=1)
        .fit(rows[:3000], y[:3000])
        .acquire_many(rows[3000:])
        .intervals(0.9)
    )
    assert pd.Series(y[3000:]).between(*intervals.to_numpy().T).mean() == pytest.approx(0.9, abs=0.03)


def test_heavy_tails_do_not_spoil_the_estimate():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 3))
    truth = 2 * rows[:, 0] + rows[:, 1]
    y = truth + rng.standard_t(1.5, 2000)
    batch = pgfs.AcquisitionRegressor(costs=0).fit(rows[:1000], y[:1000]).acquire_many(rows[1000:])
    plain = LinearRegression().fit(rows[:1000], y[:1000]).predict(rows[1000:])
    assert np.abs(batch.decisions - truth[1000:]).mean() < np.abs(plain - truth[1000:]).mean() + 0.25
    low, high = batch.intervals(0.9).to_numpy().T
    assert np.mean((low < y[1000:]) & (y[1000:] < high)) == pytest.approx(0.9, abs=0.04)


def test_it_uses_the_differences_between_nearly_equal_columns(tmp_path):
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(500, 3))
    bands = np.exp(-((np.linspace(0, 1, 20) - [[0.3], [0.5], [0.7]]) ** 2) / 0.05)
    spectra = rng.normal(size=(500, 1)) + 0.02 * amounts @ bands + 1e-4 * rng.normal(size=(500, 20))
    fitted = pgfs.AcquisitionRegressor(mean_budget=8).fit(spectra[:200], amounts[:200, 0])
    fitted.save(tmp_path / "model.pgfs")
    loaded = pgfs.load(tmp_path / "model.pgfs")
    repriced = loaded.with_costs({f"x{at}": 1.0 for at in reversed(range(20))})
    for own in (fitted, loaded, repriced):
        assert own.score(spectra[200:], amounts[200:, 0]) > 0.95
    with pytest.warns(pgfs.OutOfRangeWarning):
        assert np.abs(fitted.predict(spectra[200:220] * 1e6 ** rng.integers(2, size=(20, 20)))).max() < 10


def test_ridge_regression_is_refused_for_classes():
    with pytest.raises(pgfs.InputError, match="'ridge' estimates numbers"):
        pgfs.AcquisitionClassifier(deciders=["ridge"]).fit(X[:40], Y[:40] > 100)


def test_it_stops_at_a_wanted_precision(model):
    batch = model.with_budget(precision=30).acquire_many(X)
    is_met = batch.stop_reasons == "confidence reached"
    assert 0.2 < is_met.mean() < 0.95
    assert (batch.spreads <= 30).equals(is_met)
    assert np.sqrt(np.mean((batch.decisions - Y)[is_met] ** 2)) < 30
    assert (batch.stop_reasons[~is_met] == "no test is left").all()


def test_the_error_cost_is_that_of_a_squared_unit(model):
    saved = np.mean((model.with_budget(budget=0).predict(X) - Y) ** 2) - np.mean((model.predict(X) - Y) ** 2)
    assert model.with_budget(error_cost=0.3 / saved).acquire_many(X).costs.mean() == 0
    assert model.with_budget(error_cost=0.3 / saved).acquire_many(X, stake=100).costs.mean() > 1.9


def test_a_batch_equals_its_cases_and_reads_only_what_it_bought(model):
    thrifty, rows = model.with_budget(2), X[:60].mask(np.random.default_rng(0).random((60, 6)) < 0.15)
    batch, results = thrifty.acquire_many(rows), [thrifty.acquire(row) for _, row in rows.iterrows()]
    found = [(own.decision, own.spread, *own.interval(0.8), own.cost) for own in results]
    assert np.column_stack(
        [batch.decisions, batch.spreads, batch.intervals(0.8), batch.costs]
    ) == pytest.approx(np.array(found))
    scrambled = rows.where(batch.order > 0, X[100:160].to_numpy())
    assert thrifty.acquire_many(scrambled).decisions.equals(batch.decisions)


def test_sessions_results_and_files(model, tmp_path):
    model.save(tmp_path / "model.pgfs")
    session = model.start({"district": "A"})
    session.observe("garden", 1.0)
    for twin in (pgfs.load(tmp_path / "model.pgfs"), pickle.loads(pickle.dumps(model))):
        assert twin.resume(session.to_json()).result().interval() == session.result().interval()
    result = session.finish(X.iloc[0])
    plain = json.loads(json.dumps(result.to_dict()))
    assert (plain["decision"], plain["spread"], *plain["interval"]) == (
        result.decision,
        result.spread,
        *result.interval(),
    )
    assert result.posterior.sum() == pytest.approx(1)
    assert "Estimate: price = " in str(result)
    with pytest.raises(pgfs.InputError, match="level is a probability"):
        result.interval(90)


def test_the_frontier_rises(model):
    frontier = model.frontier(X, Y)
    assert frontier["r2"].diff().min() > -0.01
    assert frontier["r2"].iloc[-1] == pytest.approx(model.score(X, Y), abs=0.01)
    assert ((frontier["r2_low"] < frontier["r2"]) & (frontier["r2"] < frontier["r2_high"])).all()


def test_a_users_regressor_is_stacked():
    model = pgfs.AcquisitionRegressor(deciders=[Ridge()]).fit(*houses(400, seed=0))
    batch = model.acquire_many(X[:500])
    assert batch.decided_by.str.contains("Ridge").mean() > 0.9
    assert model.score(X[:500], Y[:500]) > 0.7


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (list("ab") * 20, {}, "must be a finite number"),
        ([1.5] * 40, {}, "only one value"),
        (pd.DataFrame({"a": Y[:40], "b": Y[:40]}), {}, "one number"),
        (Y[:40], {"policy": "etana"}, "among classes"),
        (Y[:40], {"error_cost": {"a": 1}}, "error_cost"),
    ],
)
def test_what_cannot_be_estimated_is_refused(y, settings, message):
    with pytest.raises(pgfs.InputError, match=message):
        pgfs.AcquisitionRegressor(**settings).fit(X[:40], y)
