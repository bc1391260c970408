"""Copies of a row share a fold in every selector that cross-validates."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import pgfs


@pytest.mark.parametrize("cv", [5, None])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.filterwarnings("ignore:Only 0 features")
def test_copies_of_mostly_empty_rows_do_not_make_noise_look_useful(form, cv):
    rng = np.random.default_rng(0)
    cases = rng.permutation(np.arange(200).repeat(3))
    X, y = form(1.0 * (rng.random((200, 500)) < 0.02)[cases]), rng.integers(2, size=200)[cases]
    assert pgfs.EmbeddedSelector(cv=cv).fit(X, y).get_support().sum() < 10
    found = pgfs.assess_selection([None], X, y, estimator=KNeighborsClassifier(1), cv=cv)
    assert found.summary["score"].item() < 0.65


def oversampled(n_common, n_rare, times):
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(n_common, 8)), rng.normal(size=(n_rare, 8)).repeat(times, axis=0)])
    return X, np.arange(len(X)) >= n_common


def test_a_class_of_few_distinct_rows_is_in_every_fold():
    X, y = oversampled(100, 4, 6)
    X[y, 5] += 6
    wrapper = pgfs.WrapperSelector(GaussianNB(), k=1, scoring="roc_auc")
    assert wrapper.fit(X, y).indices_.tolist() == [5]
    found = pgfs.assess_selection(wrapper, X, y, scoring="roc_auc")
    assert np.isfinite(found.folds["score"]).tolist() == [True] * 4


def test_copies_that_are_few_but_most_of_a_class_do_not_reward_memory():
    X, y = oversampled(900, 12, 5)
    wrapper = pgfs.WrapperSelector(KNeighborsClassifier(1), k=1, scoring="balanced_accuracy").fit(X, y)
    assert wrapper.path_["score"].max() < 0.7


def test_a_class_that_is_one_row_is_refused():
    with pytest.raises(pgfs.InputError, match="24 rows of one class, the first at position 100"):
        pgfs.WrapperSelector(GaussianNB(), k=2).fit(*oversampled(100, 1, 24))
