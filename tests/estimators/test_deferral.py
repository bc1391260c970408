import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB

import pgfs
from tests.estimators.tables import patients


@pytest.fixture(scope="module")
def with_doctor():
    doctor = pgfs.Person(price=20, error_rate=0.05)
    return pgfs.AcquisitionClassifier(error_cost=100, classifiers={"doctor": doctor}).fit(
        *patients(600, seed=0)
    )


def test_the_default_deciders_are_named(model, fresh):
    named = {name for panel in model.acquire_many(fresh[0]).decided_by for name in panel.split("+")}
    assert {"network", "linear"} <= named <= {"network", "gaussians", "linear", "trees", "additive"}


def test_a_person_gets_exactly_the_cases_whose_risk_exceeds_their_own(with_doctor, fresh):
    batch = with_doctor.acquire_many(fresh[0])
    assert 0.02 < batch.deferred.mean() < 0.5
    assert (batch.deferred == (100 * batch.posteriors.min(axis=1) > 20 + 100 * 0.05)).all()
    assert (batch.deferred == (batch.decided_by == "doctor")).all()
    assert (batch.costs == batch.acquired.sum(axis=1) + 20 * batch.deferred).all()
    result = with_doctor.acquire(fresh[0][batch.deferred].iloc[0])
    assert (result.deferred, result.cost) == (True, len(result.features) + 20)
    assert "deferred to doctor, for 20" in repr(result)


def test_a_person_is_paid_out_of_the_budget(with_doctor, fresh):
    assert not with_doctor.with_budget(budget=19).acquire_many(fresh[0]).deferred.any()
    assert with_doctor.with_budget(budget=23).acquire_many(fresh[0]).costs.max() == 23
    spent = with_doctor.with_budget(8, error_cost=None).acquire_many(fresh[0]).costs.mean()
    assert spent == pytest.approx(8, rel=0.13)


def test_the_frontier_counts_a_person_at_their_own_rate(with_doctor, fresh):
    X, y = fresh
    batch, point = with_doctor.acquire_many(X), with_doctor.frontier(X, y, [99]).iloc[0]
    assert point["accuracy"] == pytest.approx(np.where(batch.deferred, 0.95, batch.decisions == y).mean())


def test_a_classifier_gets_cases_only_if_it_earns_its_price_and_sees_only_what_was_bought():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 1000, 2))
    y, truth = (
        (np.sin(25 * rows[:, 0]) > 0) | (rows[:, 0] > 0.5) for rows in (X, new)
    )  # stripes, finer than bins
    forest = ExtraTreesClassifier(15)
    classifiers = {
        "cheap": (forest, 0.01),
        "dear": (forest, 500),
        "blind": DummyClassifier(),
        "counts": MultinomialNB(),
    }
    model = pgfs.AcquisitionClassifier(deciders=[], classifiers=classifiers, error_cost=300, budget=1.5).fit(
        X, y
    )
    batch = model.acquire_many(new)
    assert {"cheap"} <= set(batch.decided_by) <= {"cheap", "network", "counts"}
    assert not batch.deferred.any()
    assert model.score(new, truth) > np.mean(batch.posteriors.idxmax(axis=1) == truth) + 0.05
    assert np.array_equal(model.predict(np.where(batch.acquired, new, X)), batch.decisions)


def test_a_person_is_checked():
    with pytest.raises(pgfs.InputError, match="error_rate is a probability"):
        pgfs.Person(5, error_rate=2)


def test_a_classifier_can_be_hired_although_a_fold_holds_one_class():
    X, y = np.random.default_rng(0).normal(size=(40, 2)), [0] * 39 + [1]
    model = pgfs.AcquisitionClassifier(classifiers=[LogisticRegression()]).fit(X, y)
    assert model.score(X, y) >= 39 / 40
