"""A frame for `y`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, hamming_loss

import pgfs
from pgfs.estimators.acquirer import NetworkAcquirer
from tests.published.support import label_chain


def crossed(rows, seed):
    """`wet` shows only in two columns together, and `crop` mostly follows it. `size` has its own column."""
    rng = np.random.default_rng(seed)
    a, b, big = rng.random((3, rows)) < 0.5
    X = pd.DataFrame({"a": a, "b": b, "height": 4 * big + rng.standard_normal(rows)})
    crop = np.where((a ^ b) == (rng.random(rows) < 0.9), "rice", "wheat")
    return X, pd.DataFrame({"wet": a ^ b, "crop": crop, "size": big + 1})


@pytest.fixture(scope="module")
def few():
    return pgfs.AcquisitionClassifier(deciders=["linear"]).fit(*crossed(300, 0)), *crossed(200, 1)


@pytest.fixture(scope="module")
def many():
    return pgfs.AcquisitionClassifier(error_cost=10).fit(*label_chain(200, 15, 0, 0.8)), *label_chain(
        30, 15, 1, 0.8
    )


@pytest.fixture(scope="module")
def isec():
    return pgfs.AcquisitionClassifier(policy="isec").fit(*label_chain(300, 3, 0)), *label_chain(50, 3, 1)


@pytest.fixture(params=["few", "many", "isec"])
def fitted(request):
    return request.getfixturevalue(request.param)


def test_every_way_of_asking_agrees(fitted, tmp_path):
    model, X, Y = fitted
    batch = model.acquire_many(X)
    assert batch.decisions.dtypes.equals(Y.dtypes)
    assert pgfs.mean_accuracy(Y, batch) > 0.88
    assert model.score(X, Y) == pgfs.global_accuracy(Y, model.predict(X))
    assert model.acquire(X.iloc[3]).decision == batch.decisions.iloc[3].to_dict()
    for label, classes, posteriors in zip(Y, model.classes_, model.predict_proba(X), strict=True):
        assert classes.tolist() == sorted(set(Y[label]))
        np.testing.assert_allclose(posteriors, batch.posteriors[label])
        np.testing.assert_allclose(posteriors.sum(axis=1), 1)
    model.save(tmp_path / "model.pgfs")
    scrambled = X.where(batch.acquired, X[::-1].set_axis(X.index))
    for twin in (pgfs.load(tmp_path / "model.pgfs"), pickle.loads(pickle.dumps(model))):
        assert twin.acquire_many(scrambled).decisions.equals(batch.decisions)


def test_values_can_be_selected(fitted):
    model, X, _ = fitted
    assert len({*model.select(X.iloc[0], 2)} & set(X)) == 2


def test_a_known_label_is_certain_and_informs_the_others(fitted):
    model, _, Y = fitted
    first, second = Y.columns[:2]
    low, high = (model.start({first: value}).posterior for value in sorted(set(Y[first])))
    assert (low[first].tolist(), high[first].tolist()) == (pytest.approx([1, 0]), pytest.approx([0, 1]))
    assert (low[second] - high[second]).abs().min() > 0.4


@pytest.mark.parametrize("aim", ["all", "most"])
def test_the_frontier_counts_errors_by_the_aim(fitted, aim):
    model, X, Y = fitted
    model = model.with_budget(error_cost=50).set_params(aim=aim)
    row = model.frontier(X, Y[Y.columns[::-1]], [None]).iloc[0]
    errors = 1 - row["global_accuracy"] if aim == "all" else Y.shape[1] * (1 - row["mean_accuracy"])
    assert row["loss"] == pytest.approx(row["mean_cost"] + 50 * errors)


def test_few_combinations_become_classes_and_see_interactions(few):
    model, X, Y = few
    assert not isinstance(model.acquirer_, NetworkAcquirer)
    assert (model.acquire_many(X).decisions["wet"] == Y["wet"]).all()


def test_each_label_has_its_own_error_cost(few):
    model, X, _ = few
    bought = model.with_budget(error_cost={"wet": 0, "crop": 0, "size": 100}).acquire_many(X).acquired.mean()
    assert bought["height"] == 1
    lopsided = {"wet": 100, "crop": {"rice": 1, "wheat": 1000}, "size": 100}
    assert set(model.with_budget(error_cost=lopsided).acquire_many(X).decisions["crop"]) == {"wheat"}


def test_many_labels_are_never_enumerated_and_share_their_evidence(many):
    model, X, _ = many
    assert model.acquirer_.problem.target.n_labels == 30
    assert model.acquirer_.problem.model.level_bytes(()) / 8 < 5000
    assert model.acquire_many(X).costs.mean() < 15
    assert model.start({"x7": 3.0}).posterior["y8", 1] > model.start({"x7": 0.0}).posterior["y8", 1] + 0.3


def test_the_aim_changes_the_decision():
    # The commonest combination is (0, 0), though the first label is mostly 1.
    Y = np.repeat([[0, 0], [1, 1], [1, 2], [1, 0]], [40, 25, 25, 10], axis=0)
    for aim, decision in {"all": [0, 0], "most": [1, 0]}.items():
        model = pgfs.AcquisitionClassifier(aim=aim, deciders=[]).fit(np.ones((100, 1)), Y)
        assert model.predict([[1.0]]).tolist() == [decision]


def test_a_constant_label_is_decided_as_it_stands():
    X, Y = label_chain(80, 2, 0)
    for policy in ("auto", "isec"):
        model = pgfs.AcquisitionClassifier(policy=policy, deciders=[]).fit(X, Y.assign(same="always"))
        assert set(model.acquire_many(X).decisions["same"]) == {"always"}


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({}, {"y1": [None, *[1] * 39]}, "'y1' is missing"),
        ({}, {"y1": np.linspace(0, 1, 40)}, "'y1' is continuous"),
        ({"prevalence": {0: 0.5}}, {}, "need a single target"),
        ({"error_cost": {"y0": 5}}, {}, "does not so name 'y1'"),
        ({"aim": "some"}, {}, "aim must be"),
        ({"policy": "sfcs"}, {}, "decides one target"),
        ({"policy": "etana", "aim": "most"}, {}, "or 'isec'"),
    ],
)
def test_refusals(settings, change, message):
    X, Y = label_chain(40, 2, 0)
    with pytest.raises(pgfs.InputError, match=message):
        pgfs.AcquisitionClassifier(**settings).fit(X, Y.assign(**change))


def test_metrics_match_scikit_learn():
    truths, decisions = np.random.default_rng(0).integers(0, 2, (2, 200, 3))
    assert pgfs.global_accuracy(truths, decisions) == accuracy_score(truths, decisions)
    assert pgfs.mean_accuracy(truths, decisions) == pytest.approx(1 - hamming_loss(truths, decisions))


def test_metrics_match_targets_by_name_and_states_by_spelling():
    truths = pd.DataFrame({"age": [5, 6], "flu": [True, False], "grade": [1, 2]})
    assert pgfs.mean_accuracy(truths, pd.DataFrame({"grade": ["1", "1"], "flu": ["True", "False"]})) == 0.75
    with pytest.raises(pgfs.InputError, match=r"\(2, 3\) labels and \(1, 2\) decisions"):
        pgfs.global_accuracy(truths, [[1, 2]])
    with pytest.raises(pgfs.InputError, match="no column for 'cold'"):
        pgfs.global_accuracy(truths[["flu", "grade"]], pd.DataFrame({"cold": [1, 2], "flu": [True, True]}))
