import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import pgfs
from tests.estimators.tables import patients


@parametrize_with_checks([pgfs.AcquisitionClassifier()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_it_nears_the_bayes_rate(model, fresh):
    X, y = fresh
    odds = 1.6 * X["marker"] - 1.28 + (1.2 * np.log(X["enzyme"]) - 0.72).fillna(0) + np.log(0.4 / 0.6)
    odds += X["scan"].map({"shadow": np.log(0.7 / 0.2), "clear": np.log(0.3 / 0.8)}).fillna(0)
    odds += np.where(X["smoker"], np.log(0.6 / 0.3), np.log(0.4 / 0.7))
    assert model.score(X, y) > np.mean((odds > 0) == (y == "ill")) - 0.025


def test_the_same_seed_gives_the_same_model_from_any_container_and_any_workers():
    X, y = patients(200, seed=0)
    cells = X.astype(object).where(X.notna(), None)
    expected = pgfs.AcquisitionClassifier().fit(X, y).predict_proba(X)
    for table, n_jobs in (pl.DataFrame(cells.to_dict("list")), None), (cells.to_numpy(), 2):
        twin = pgfs.AcquisitionClassifier(n_jobs=n_jobs).fit(table, y.tolist())
        assert np.array_equal(twin.predict_proba(table), expected)


def test_workers_that_share_the_rows_of_one_fold_give_the_same_model(monkeypatch):
    X, y = patients(400, seed=0)
    one_fold = [(np.arange(300), np.arange(300, 400))]
    model = pgfs.AcquisitionClassifier(mean_budget=2, cv=one_fold)
    expected = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr("pgfs.estimators.trajectories._CELLS_A_STEP", 2**18)  # as if the table were large
    assert np.array_equal(model.set_params(n_jobs=2).fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("held_out", [np.arange(0), np.arange(80, 100)])
def test_folds_with_nothing_to_hold_out_are_refused(held_out):
    X, y = patients(100, seed=0)
    with pytest.raises(pgfs.InputError, match="cv has no fold with both"):
        pgfs.AcquisitionClassifier(cv=[(np.arange(80), held_out)]).fit(
            X, y, sample_weight=[1] * 80 + [0] * 20
        )


def test_columns_are_matched_by_name_or_else_by_position(model, fresh):
    X = fresh[0][:50]
    expected = model.predict_proba(X)
    assert np.array_equal(model.predict_proba(X.iloc[:, ::-1].rename(columns=str.upper)), expected)
    assert np.array_equal(model.predict_proba(X.to_numpy()), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    assert model.acquire(X.to_numpy()[0]).posterior.to_numpy() == pytest.approx(expected[0])
    with pytest.raises(pgfs.InputError, match="no column for 'marker'"):
        model.predict(X.drop(columns="marker"))


@pytest.mark.parametrize("labels", [(False, True), (3, 7), ("a", "b")])
def test_decisions_keep_the_labels_type(labels):
    X, y = np.tile([[0.0], [1.0]], (20, 1)), list(labels) * 20
    model = pgfs.AcquisitionClassifier(deciders=[]).fit(X, y)
    assert model.predict(X).tolist() == y
    assert type(model.acquire([1.0]).decision) is type(labels[1])


def test_identifiers_and_dead_columns_are_never_bought():
    X, y = patients(300, seed=0)
    y = y.sort_values()  # so that a row's number gives its class away
    X = X.loc[y.index].assign(row=range(300), name=[f"p{row}" for row in range(300)], site=1, lost=np.nan)
    with pytest.warns(UserWarning, match="Ignoring 'row', 'name'"):
        model = pgfs.AcquisitionClassifier(budget=11).fit(X, y)
    acquired = model.acquire_many(X).acquired
    assert acquired.columns.equals(X.columns)
    assert acquired["marker"].all()
    assert not acquired[["row", "name", "site", "lost"]].any(axis=None)


def test_a_class_of_one_row_gets_no_confidence(fresh):
    X, y = patients(200, seed=0)
    model = pgfs.AcquisitionClassifier().fit(X, y.mask(y.index == 0, "odd"))
    assert model.acquire_many(fresh[0]).posteriors["odd"].max() < 0.3


@pytest.mark.parametrize("shape", [(60, 400), (400, 8)])
def test_pure_noise_gives_no_false_confidence(shape):
    rng = np.random.default_rng(0)
    model = pgfs.AcquisitionClassifier(budget=8).fit(rng.normal(size=shape), np.arange(shape[0]) % 2)
    assert model.predict_proba(rng.normal(size=(300, shape[1]))).max(axis=1).mean() < 0.62


def test_a_table_of_constants_gives_the_prior():
    model = pgfs.AcquisitionClassifier(mean_budget=1).fit(np.ones((20, 2)), [0] * 15 + [1] * 5)
    result = model.acquire([1, 1])
    assert (result.features, result.posterior.tolist()) == ([], pytest.approx([0.75, 0.25]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"costs": {"marker": 1}}, "no price for 'age', 'enzyme'"),
        ({"features": ["markr"]}, "Did you mean 'marker'"),
        ({"features": ["scan"], "costs": pgfs.Costs(1, requires={"scan": ["age"]})}, "'age'"),
        ({"prevalence": {"ill": 1.2}}, "sum to 1"),
        ({"prevalence": {"sick": 0.1}}, "'sick' is not a class"),
        ({"prevalence": {"ill": 0.02}, "confidence": 0.95}, "error_cost"),
        ({"deciders": ["forest"]}, "'forest' is not a decider"),
        ({"classifiers": {"oracle": 3}}, "'oracle' must be a classifier"),
        ({"mean_budget": -1}, "mean_budget"),
        ({"max_features": 0}, "max_features"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(pgfs.InputError, match=message):
        pgfs.AcquisitionClassifier(**settings).fit(*patients(50, seed=0))


def test_bad_targets_are_explained():
    X, y = patients(100, seed=0)
    for table, labels, message in [
        (X.assign(state=y), y, "also a column"),
        (X, pd.Series(["ill"] * 100), "one class"),
        (X, np.arange(100), "continuous"),
    ]:
        with pytest.raises(pgfs.InputError, match=message):
            pgfs.AcquisitionClassifier().fit(table, labels)


def test_scikit_learn_loads_only_when_needed():
    code = "import sys, pgfs; pgfs.Acquirer; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(("terminal", "progress"), [(True, True), (True, False), (False, True)])
def test_a_long_fit_shows_a_bar_only_in_a_terminal(monkeypatch, capsys, terminal, progress):
    monkeypatch.setattr("pgfs._utils.progress._SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    pgfs.AcquisitionClassifier(deciders=[], progress=progress).fit([[0], [1]] * 5, [0, 1] * 5)
    assert ("Fitting" in capsys.readouterr().err) == (terminal and progress)


def test_numbers_that_all_but_vanish_are_usable():
    rng = np.random.default_rng(0)
    p_values = np.where(y := rng.random(200) < 0.5, rng.random(200) * 1e-315, rng.random(200))[:, None]
    assert pgfs.AcquisitionClassifier().fit(p_values, y).score(p_values, y) == 1
