"""Promised recalls, stakes, new prices, and a user's own deciders."""

import copy
import datetime
import pickle
from decimal import Decimal
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import RepeatedKFold
from sklearn.naive_bayes import MultinomialNB

import pgfs
from tests.estimators.tables import patients

PRICES = {"marker": 4, "enzyme": 2, "scan": 3, "smoker": 1, "age": 1, "ward": 1, "noise": 1}
TRAINING, (X, Y) = patients(2000, seed=0, share_ill=0.2), patients(8000, seed=1, share_ill=0.2)


@pytest.fixture(scope="module")
def priced():
    return pgfs.AcquisitionClassifier(PRICES, error_cost=100).fit(*TRAINING)


def total(model, stakes=1.0, **told):
    batch = model.acquire_many(X, **told)
    return (batch.costs + 100 * stakes * (batch.decisions != Y)).mean()


@pytest.mark.parametrize("limits", [{}, {"error_cost": None}, {"mean_budget": 4}, {"budget": 5}])
@pytest.mark.parametrize("recall", [0.8, 0.95])
def test_a_promised_recall_is_met_with_little_to_spare(priced, limits, recall):
    found = priced.with_budget(min_recall={"ill": recall}, **limits).predict(X)
    assert recall <= np.mean(found[Y == "ill"] == "ill") < recall + (0.1 if recall < 0.9 else 0.045)
    assert np.mean(found[Y == "well"] == "well") > 0.25


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({"ill": 0.999}, "held-out rows of it. That takes at least 3911"),
        ({"ill": 1}, "below 1"),
        ({"sick": 0.9}, "sick"),
        (0.9, "must map"),
        ({"ill": 0.97, "well": 0.97}, "No operating point"),
    ],
)
def test_a_recall_that_cannot_be_promised_is_an_error(priced, wanted, message):
    with pytest.raises(pgfs.InputError, match=message):
        priced.with_budget(min_recall=wanted)


@pytest.mark.parametrize("how", ["weights", "copies", "repeated splits"])
def test_a_row_that_is_seen_again_does_not_back_a_promised_recall(how):
    table, y = patients(130, seed=2, share_ill=0.2)
    table = table.fillna({"scan": table["scan"].mode()[0]})
    assert (y == "ill").sum() < 77 < 5 * (y == "ill").sum()
    rows = np.repeat(np.arange(len(y)), 5 if how == "copies" else 1)
    cv = RepeatedKFold(n_splits=2, n_repeats=5, random_state=0) if how == "repeated splits" else None
    model = pgfs.AcquisitionClassifier(PRICES, cv=cv, min_recall={"ill": 0.95})
    weights = np.where(y == "ill", 5, 1) if how == "weights" else None
    with pytest.raises(pgfs.InputError, match="takes at least 77"):
        model.fit(
            table.iloc[rows],
            np.asarray(y)[rows],
            sample_weight=weights,
        )


def test_stakes_beat_one_error_cost_for_all(priced):
    stakes = 10 ** np.random.default_rng(0).uniform(-1.3, 0.7, len(X))
    assert total(priced, stakes, stake=stakes) < 0.97 * total(
        priced.with_budget(error_cost=100 * stakes.mean()), stakes
    )
    costs = priced.acquire_many(X[:40], stake=stakes[:40]).costs
    assert costs.tolist() == [priced.acquire(X.iloc[row], stake=stakes[row]).cost for row in range(40)]


def test_new_prices_do_nearly_as_well_as_a_refit(priced, tmp_path):
    prices = dict(reversed((PRICES | {"marker": 25, "scan": 0.5}).items()))
    priced.with_costs(prices).save(tmp_path / "model.pgfs")
    repriced, refitted = (
        pgfs.load(tmp_path / "model.pgfs"),
        pgfs.AcquisitionClassifier(prices, error_cost=100).fit(*TRAINING),
    )
    batch = repriced.acquire_many(X)
    assert batch.costs.to_numpy() == pytest.approx(batch.acquired @ pd.Series(prices))
    assert total(repriced) < 1.05 * total(refitted)
    assert repriced.with_budget(3, error_cost=None).acquire_many(X.ffill()).costs.mean() == pytest.approx(
        3, rel=0.12
    )
    assert priced.costs is PRICES
    with pytest.raises(pgfs.InputError, match="prices of the fit"):
        repriced.with_budget(min_recall={"ill": 0.9})


@pytest.mark.parametrize(
    ("setting", "advice"), [({"costs": 2}, "with_costs"), ({"budget": 3}, "with_budget")]
)
def test_a_setting_changed_after_the_fit_does_not_pass_silently(priced, setting, advice):
    with pytest.raises(pgfs.InputError, match=advice):
        copy.copy(priced).set_params(**setting).predict(X[:3])


def test_with_budget_puts_a_changed_limit_in_force_but_not_changed_prices(priced):
    assert copy.copy(priced).set_params(budget=3).with_budget(budget=3).acquire_many(X[:50]).costs.max() <= 3
    with pytest.raises(pgfs.InputError, match="with_costs"):
        copy.copy(priced).set_params(costs=2).with_budget(3)


@pytest.mark.parametrize(
    "model",
    [
        pgfs.AcquisitionClassifier(cv=2),
        pgfs.AcquisitionClassifier(deciders=["masked-trees", "perceptron", RidgeClassifier()], cv=2),
        pgfs.AcquisitionRegressor(cv=2),
    ],
)
def test_new_panels_change_the_bills_and_not_what_values_mean(model):
    rows, states = patients(200, seed=0)
    model.fit(rows, states if is_classifier(model) else rows["marker"] * np.log(rows["age"]) + rows["smoker"])
    costs = pgfs.Costs(
        {"noise": 1, "age": 2, "ward": 1}, panels={"lab": (3, ["scan", "marker", "smoker", "enzyme"])}
    )
    repriced, cases = model.with_costs(costs), X[:20]
    for known in (["marker"], ["scan", "age", "enzyme"], list(X)):
        before, after = (own.with_budget(budget=0).acquire_many(cases, known) for own in (model, repriced))
        assert after.posteriors.to_numpy() == pytest.approx(before.posteriors.to_numpy(), abs=1e-4)
    assert repriced.select_many(cases).equals(model.select_many(cases))
    batch = repriced.acquire_many(cases)
    assert batch.costs.tolist() == [costs.total(row.index[row]) for _, row in batch.acquired.iterrows()]


def test_the_frontier_has_distinct_rows_with_intervals(priced):
    frontier = priced.with_budget(error_cost=None).frontier(X, Y)
    assert len(frontier) >= 7
    assert frontier["mean_cost"].is_unique
    assert frontier["auc"].iloc[[0, -1]].tolist() == pytest.approx([0.5, 0.94], abs=0.02)
    assert frontier["log_loss"].iloc[0] == pytest.approx(0.5, abs=0.02)
    assert (frontier["accuracy_high"] - frontier["accuracy_low"]).between(0.01, 0.02).all()


@pytest.mark.parametrize(
    "labels",
    [
        [pd.Interval(0, 1), pd.Interval(1, 2.5)],
        [pd.Timestamp("2020-01-01"), pd.Timestamp("2021-06-01 12:00")],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
        [Decimal("0.10"), Decimal("2.50")],
    ],
)
def test_labels_of_other_types_are_saved(labels, tmp_path):
    rows = np.arange(40.0)[:, None] % 2 + 0.5
    pgfs.AcquisitionClassifier(deciders=[]).fit(rows, pd.Series(labels * 20)).save(tmp_path / "model.pgfs")
    assert [pgfs.load(tmp_path / "model.pgfs").acquire(row).decision for row in rows[:2]] == labels


class Spy(ClassifierMixin, BaseEstimator):
    """It knows the truth about the marker, and notes the frames that it is shown."""

    frames: ClassVar[list] = []

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.frames.append(X)
        return self

    def predict_proba(self, X):
        self.frames.append(X)
        ill = 1 / (1 + 4 * np.exp(-(1.6 * X["marker"] - 1.28).fillna(0)))
        return np.column_stack([ill, 1 - ill])


def test_a_users_decider_sees_masked_rows_in_their_own_names_and_types(tmp_path):
    model = pgfs.AcquisitionClassifier(PRICES, mean_budget=6, deciders=[Spy()]).fit(*patients(400, 0, 0.2))
    trained_on = Spy.frames[0]
    assert trained_on.columns.equals(X.columns)
    assert trained_on.dtypes[["scan", "ward"]].equals(X.dtypes[["scan", "ward"]])
    assert 0.1 < trained_on["marker"].isna().mean() < 0.9
    Spy.frames.clear()
    batch = model.acquire_many(X[:300])
    assert len(Spy.frames) <= X.shape[1]
    assert set(pd.concat(Spy.frames)["noise"].dropna()) <= set(X["noise"][:300][batch.acquired["noise"]])
    assert batch.decided_by.str.contains("Spy").mean() > 0.5
    twin = pickle.loads(pickle.dumps(model))
    assert np.array([twin.acquire(X.iloc[row]).posterior for row in range(10)]) == pytest.approx(
        batch.posteriors[:10].to_numpy()
    )
    with pytest.raises(pgfs.FormatError, match="pickle"):
        model.save(tmp_path / "model.pgfs")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "decider", [HistGradientBoostingClassifier(max_iter=15), RidgeClassifier(), MultinomialNB()]
)
def test_any_estimator_serves_whether_or_not_it_takes_text_and_gaps(decider):
    model = pgfs.AcquisitionClassifier(deciders=[decider], cv=2).fit(*patients(300, 0, 0.2))
    assert model.score(X[:1000], Y[:1000]) > 0.86
    assert model.acquire_many(X[:100]).decided_by.str.contains(type(decider).__name__).any()


class Gapless(Spy):
    """Like XGBoost, it takes only classes that are numbered from 0 without a gap."""

    def fit(self, X, y):
        if y.max() >= len(np.unique(y)):
            raise ValueError("Invalid classes")
        return super().fit(X, y)

    def predict_proba(self, X):
        two = super().predict_proba(X)
        return two if len(self.classes_) == 2 else np.column_stack([np.full(len(X), 0.01), 0.99 * two])


def test_a_decider_serves_when_a_fold_lacks_a_class():
    rows, states = patients(150, 0, 0.2)
    states[0] = "absent"
    model = pgfs.AcquisitionClassifier(deciders=[Gapless()]).fit(rows, states)
    assert model.acquire_many(X[:100]).decided_by.str.contains("Gapless").any()
    assert model.score(X[:500], Y[:500]) > 0.82


def test_a_decider_of_the_wrong_kind_is_refused():
    with pytest.raises(pgfs.InputError, match="'Ridge' must be a classifier"):
        pgfs.AcquisitionClassifier(deciders=[Ridge()]).fit(X, Y)
    with pytest.raises(pgfs.InputError, match="'RidgeClassifier' must be a regressor"):
        pgfs.AcquisitionRegressor(deciders=[RidgeClassifier()]).fit(X, X["age"] / 2)
