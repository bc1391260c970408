"""Tables shaped like real work: rare classes, unavailable tests, repeated rows, gaps and identifiers."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.ensemble import VotingClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict, cross_validate

import pgfs
from tests.estimators.tables import CLINIC_PRICES, patients, screening_clinic

MISSES = {"ill": 3000, "well": 150}
NEW, TRUTH = screening_clinic(8000, seed=1)


def fit(X, y, **settings):
    return pgfs.AcquisitionClassifier(**settings).fit(X, y)


def total(batch):
    return (batch.costs + np.where(batch.decisions == TRUTH, 0, pd.Series(TRUTH).map(MISSES))).mean()


@pytest.fixture(scope="module")
def clinic():
    return fit(*screening_clinic(3000, seed=0), costs=CLINIC_PRICES, error_cost=MISSES)


@pytest.mark.parametrize("mask", range(32))
def test_on_any_subset_the_mean_posterior_is_the_prior_and_the_log_loss_no_worse(clinic, mask):
    known = [name for bit, name in enumerate(NEW) if mask >> bit & 1]
    chances = clinic.with_budget(budget=0).acquire_many(NEW[:4000], known).posteriors["ill"]
    prior, is_ill = clinic.network_.table("class")[0], TRUTH[:4000] == "ill"
    assert chances.mean() == pytest.approx(prior, rel=0.17)
    assert log_loss(is_ill, chances) <= log_loss(is_ill, np.full(4000, prior)) + 0.003


def test_without_the_main_test_it_does_as_well_as_a_model_that_never_had_it(clinic):
    X, y = screening_clinic(3000, seed=0)
    without = fit(X.drop(columns="hormone"), y, costs=CLINIC_PRICES, error_cost=MISSES)
    assert total(clinic.acquire_many(NEW.assign(hormone=np.nan))) < 1.1 * total(without.acquire_many(NEW))


def test_more_money_never_hurts_even_below_the_price_of_the_best_test(clinic):
    batches = {budget: clinic.with_budget(budget).acquire_many(NEW) for budget in (0, 5, 10, 15, 20, 25)}
    totals = [*map(total, batches.values())]
    assert np.diff(totals).max() < 3
    assert totals[3] < 0.7 * totals[0]
    assert all(batch.costs.mean() <= 1.1 * budget for budget, batch in batches.items())


@pytest.mark.parametrize("seed", [0, 1])
def test_tests_ordered_on_suspicion_give_a_sound_policy(clinic, seed):
    past, y = screening_clinic(3000, seed=0)
    past.loc[past["hormone"] <= 6, "follow-up"] = np.nan
    past.loc[
        np.random.default_rng(seed).random(3000) > np.where(y == "ill", 0.8, 0.15), ["hormone", "follow-up"]
    ] = np.nan
    with pytest.warns(pgfs.InputWarning, match="empty predicts the target in 'hormone'.*informative_missing"):
        batch = fit(past, y, costs=CLINIC_PRICES, error_cost=MISSES).acquire_many(NEW)
    assert total(batch) < total(clinic.acquire_many(NEW)) + 8


def test_with_nothing_set_it_finds_the_ill(clinic):
    assert (clinic.with_budget(error_cost=None).predict(NEW)[TRUTH == "ill"] == "ill").mean() > 0.95


def test_a_far_value_is_flagged_and_warned_of_only_if_it_was_read(clinic):
    case = NEW.iloc[0].to_dict() | {"hormone": -999.0}
    with pytest.warns(pgfs.OutOfRangeWarning, match="-999 under 'hormone'"):
        steps = clinic.acquire(case).to_dict()["steps"]
    assert [step["feature"] for step in steps if step["outcome"] == "far outside the training range"] == [
        "hormone"
    ]
    with pytest.warns(pgfs.OutOfRangeWarning, match="in row b"):
        clinic.predict(pd.DataFrame([NEW.iloc[1].to_dict(), case], ["a", "b"]))
    with warnings.catch_warnings(action="error"):
        clinic.with_budget(budget=5).predict(pd.DataFrame([case]))


def visits(n_patients, each, seed):
    rng = np.random.default_rng(seed)
    own = rng.normal(size=(n_patients, 8))
    y = rng.logistic(size=n_patients) < 1.2 * own[:, 0] + 0.8 * own[:, 1] - 1
    X = np.repeat(own, each, 0) + 0.15 * rng.normal(size=(n_patients * each, 8))
    return X, np.repeat(y, each), np.repeat(np.arange(n_patients), each)


@pytest.mark.parametrize("how", ["groups", "near copies", "copies", "splitter", "weights"])
def test_repeated_rows_do_not_make_it_sure(how):
    X, y, patient = visits(150, 1 if how in ("copies", "weights") else 8, seed=0)
    if how == "copies":
        X, y = np.tile(X, (4, 1)), np.tile(y, 4)
    model = pgfs.AcquisitionClassifier(confidence=0.95, cv=GroupKFold(3) if how == "splitter" else None)
    weights = np.full(len(y), 4) if how == "weights" else None
    model.fit(X, y, groups=patient if how in ("groups", "splitter") else None, sample_weight=weights)
    new, truth, _ = visits(3000, 1, seed=1)
    chances = model.predict_proba(new)
    assert chances.max(axis=1).mean() < np.mean(chances.argmax(axis=1) == truth) + 0.07


def test_groups_and_weights_are_routed():
    X, y, patient = visits(30, 4, seed=0)
    with sklearn.config_context(enable_metadata_routing=True):
        model = pgfs.AcquisitionClassifier(
            deciders=["linear"], cv=GroupKFold(2)
        )  # which fails without groups
        model.set_fit_request(groups=True, sample_weight=True).set_score_request(sample_weight=False)
        params = {"groups": patient, "sample_weight": np.where(y, 3.5, 1)}
        fitted = cross_validate(model, X, y, cv=GroupKFold(2), params=params, return_estimator=True)[
            "estimator"
        ]
    assert np.mean([own.network_.table("class")[1] for own in fitted]) > y.mean() + 0.15


def test_weights_choose_which_rows_are_learned():
    x = np.random.default_rng(0).normal(size=(800, 1))
    y, weights = (x[:, 0] > 0) ^ (np.arange(800) < 400), np.where(np.arange(800) < 400, 0.05, 0.7)
    assert pgfs.AcquisitionClassifier().fit(x, y, sample_weight=weights).score(x[400:], y[400:]) > 0.93


@pytest.mark.filterwarnings("ignore::pgfs.InputWarning")
def test_weights_do_not_disguise_an_identifier():
    X, y = patients(160, seed=0)
    X, y = X.loc[y.sort_values().index].assign(zz=3 * np.arange(160)), y.sort_values()
    weights = np.random.default_rng(0).exponential(size=160)
    with pytest.warns(pgfs.InputWarning, match="Ignoring 'zz'"):
        model = pgfs.AcquisitionClassifier(deciders=[], cv=2).fit(X, y, sample_weight=weights)
    assert "zz" not in model.features_


def test_a_flawed_identifier_is_ignored_and_years_are_not():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], 150)
    X = pd.DataFrame(
        {"patient_id": np.where(np.arange(300) == 5, 4, np.arange(300)), "x": rng.normal(size=300) + y}
    )
    with pytest.warns(UserWarning, match="patient_id"):
        assert fit(X, y).features_ == ("x",)
    X = pd.DataFrame({"year": rng.permutation(np.arange(1900, 2020)), "noise": rng.normal(size=120)})
    assert fit(X[:90], X.year[:90] > 1970).score(X[90:], X.year[90:] > 1970) > 0.9


@pytest.mark.parametrize("price", [0, 1])
def test_free_and_known_columns_all_count(price):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 2500)
    X = pd.DataFrame(rng.normal(size=(2500, 100)) + 0.22 * y[:, None]).add_prefix("c")
    model = fit(X[:1200], y[:1200], costs=price, error_cost=100, max_features=10)
    assert len(model.features_) == (10 if price else 100)
    batch = model.acquire_many(X[1200:], known=list(X) * price)
    assert np.mean(batch.decisions == y[1200:]) > 0.82  # the ten best give 0.66
    one = model.acquire(X.iloc[1200], known=X.iloc[1200] if price else None)
    assert one.posterior.to_numpy() == pytest.approx(batch.posteriors.iloc[0], abs=1e-5)


def test_max_features_is_how_many_are_for_sale_and_a_panel_is_one():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 60))).add_prefix("c")
    assert len(fit(X, X.c0 > 0, max_features=50, deciders=[]).features_) == 50
    costs = pgfs.Costs(1, panels={"all": (2, list(X)[:9])})
    assert len(fit(X, X.c0 > 0, costs=costs, max_features=3, deciders=[]).features_) == 11


def test_hundreds_of_categories_all_count():
    rng = np.random.default_rng(0)
    code = rng.integers(0, 300, 6000)
    X, y = (
        pd.DataFrame({"code": [f"K{k}" for k in code], "noise": rng.normal(size=6000)}),
        rng.integers(0, 2, 300)[code],
    )
    assert fit(X[:4500], y[:4500], mean_budget=1).score(X[4500:], y[4500:]) > 0.98


@pytest.mark.parametrize("width", [33, 45])
def test_a_parity_is_found_among_any_number_of_free_columns(width):
    X = np.random.default_rng(1).integers(0, 2, (1300, width))
    y = X[:, 0] ^ X[:, 1] ^ X[:, -1]
    assert fit(X[:900], y[:900], costs=0, error_cost=100).score(X[900:], y[900:]) > 0.97


def test_a_pair_that_informs_only_together_is_bought():
    X = np.random.default_rng(0).normal(size=(4000, 12))
    y = np.sin(2 * X[:, 7]) * np.sin(2 * X[:, 3]) + 0.15 * X[:, 0] > 0
    assert fit(X[:3000], y[:3000], mean_budget=3).score(X[3000:], y[3000:]) > 0.85


def test_a_mean_budget_holds_when_new_cases_are_more_complete():
    X, y = patients(4000, seed=0)
    X = X.ffill().bfill()
    gappy = X[:1500].mask(np.random.default_rng(0).random((1500, X.shape[1])) < 0.6)
    assert fit(gappy, y[:1500], mean_budget=2.5).acquire_many(X[1500:]).costs.mean() == pytest.approx(
        2.5, rel=0.12
    )


@pytest.fixture(scope="module")
def frauds():
    """A vendor finds nothing for 60% of frauds and 10% of the rest."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=6000), "whole": rng.normal(size=6000)})
    y = (rng.logistic(size=6000) < 0.5 * X.x - 2).to_numpy()
    X["score"] = np.where(rng.random(6000) < np.where(y, 0.6, 0.1), np.nan, rng.normal(size=6000) + 0.3 * y)
    X["band"] = np.where(rng.random(6000) < np.where(y, 0.5, 0.2), None, rng.choice(["low", "high"], 6000))
    costs = {"x": 0, "whole": 1, "score": 1, "band": 1}
    return (
        fit(X[:3000], y[:3000], costs=costs, error_cost=5000, objective="log_loss", informative_missing=True),
        X[3000:],
        y[3000:],
    )


def test_finding_nothing_is_paid_for_and_is_evidence(frauds):
    model, X, y = frauds
    batch = model.acquire_many(X)
    assert roc_auc_score(y, batch.posteriors[True]) > 0.8
    assert batch.acquired["score"][X["score"].isna()].all()
    assert batch.costs.equals(batch.acquired.drop(columns="x").sum(axis=1).astype(float).rename("cost"))


@pytest.mark.parametrize("name", ["score", "band", "whole"])
def test_empty_and_unavailable_differ_in_every_interface(frauds, name, tmp_path):
    frauds[0].save(tmp_path / "model.pgfs")
    model, found = pgfs.load(tmp_path / "model.pgfs"), {}
    for value in (None, pgfs.UNAVAILABLE):
        session = model.start({"x": 0.0})
        session.observe(name, value)
        result = model.resume(session.to_json()).result()
        found[value] = result.cost, str(result.steps[0].outcome), result.posterior[True]
    assert [own[:2] for own in found.values()] == [(1, "nothing found"), (0, "unavailable")]
    assert (found[None][2] > 1.5 * found[pgfs.UNAVAILABLE][2]) == (
        name != "whole"
    )  # which training never lacked
    case = {"x": 0.0, "whole": 0.0, "score": 1.0, "band": "low"}
    for value in (None, pgfs.UNAVAILABLE):
        result, batch = (
            model.acquire(case | {name: value}),
            model.acquire_many(pd.DataFrame([case | {name: value}], dtype=object)),
        )
        assert (result.cost, *result.posterior) == pytest.approx((batch.costs[0], *batch.posteriors.iloc[0]))
    assert model.acquire({key: case[key] for key in case if key != name}).cost == result.cost


def test_a_known_empty_cell_is_evidence_in_a_column_that_is_not_for_sale():
    X, y = patients(200, seed=0)
    X["enzyme"] = X["enzyme"].mask((y == "ill") & (X["noise"] > 0.5))
    model = pgfs.AcquisitionClassifier(informative_missing=X.columns[1:3], max_features=1, cv=2).fit(X, y)
    assert "enzyme" not in model.features_
    session = model.start({"enzyme": np.nan})
    batch = model.with_budget(budget=0).acquire_many(X[:1], {"enzyme": np.nan})
    for own in (session, model.resume(session.to_json())):
        assert own.posterior.to_numpy() == pytest.approx(batch.posteriors.to_numpy()[0])
    assert session.posterior["ill"] > model.start({"enzyme": pgfs.UNAVAILABLE}).posterior["ill"] + 0.01


def test_log_loss_buys_where_no_decision_could_change():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = rng.random(3000) < np.where(X[:, 0] > 0, 0.25, 0.02)
    for objective, expected in [("errors", 0), ("log_loss", 1)]:
        bought = fit(X, y, error_cost=60, objective=objective).acquire_many(X).acquired["x0"]
        assert bought.mean() == pytest.approx(expected, abs=0.05)


def test_a_panel_of_copies_is_worth_what_one_of_them_is():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1200)
    X = pd.DataFrame(
        (0.8 * y + rng.normal(size=1200))[:, None] + 0.05 * rng.normal(size=(1200, 8))
    ).add_prefix("copy")
    costs = pgfs.Costs({"single": 1}, panels={"copies": (1, list(X))})
    X["single"] = 1.5 * y + rng.normal(size=1200)
    assert fit(X, y, costs=costs).start().next() == "single"


@pytest.mark.parametrize("setting", [{"prevalence": {1: 0.05}}, {"error_cost": {1: 500, 2: 10}}])
def test_settings_by_class_are_not_misread_after_renumbering(setting):
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.tile([1, 2], 30)
    model = pgfs.AcquisitionClassifier(deciders=[], **setting)
    with pytest.raises(pgfs.InputError, match="numbered 0 to 1"):
        cross_val_predict(model, X, y, method="predict_proba")
    with pytest.raises(pgfs.InputError, match="numbered 0 to 1"):
        VotingClassifier([("pgfs", model)]).fit(X, y)
    assert len(cross_val_predict(model, X, y, cv=2)) == 60
    model.set_params(**{name: {0: 0.05, 1: 0.95} for name in setting})
    assert cross_val_predict(model, X, y, cv=2, method="predict_proba").shape == (60, 2)
