import numpy as np
import pytest
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from pgfs import FilterSelector, WrapperSelector, assess_selection
from tests.selection.references import continuous, messy


def test_shuffled_labels_score_at_chance_where_selecting_first_would_not():
    X, y = np.random.default_rng(0).normal(size=(100, 3000)), np.arange(100) % 2
    selector = FilterSelector("t_statistic", k=20)
    assert cross_val_score(GaussianNB(), selector.fit_transform(X, y), y).mean() > 0.8
    summary = assess_selection({"t": selector}, X, y, GaussianNB(), sizes=[5, 20]).summary
    assert summary.score.t == pytest.approx(0.5, abs=0.12)
    assert summary.stability.t < 0.5


def test_it_is_scikit_learns_nested_validation():
    X, y = continuous()
    inner, outer = StratifiedKFold(3), StratifiedKFold(4)
    search = GridSearchCV(
        make_pipeline(FilterSelector(), GaussianNB()), {"filterselector__k": [1, 3, 6]}, cv=inner
    )
    with parallel_config("threading"):
        found = assess_selection(
            FilterSelector(), X, y, GaussianNB(), sizes=[1, 3, 6], cv=outer, inner_cv=inner, n_jobs=2
        )
    np.testing.assert_allclose(found.folds.score, cross_val_score(search, X, y, cv=outer))


def test_selectors_are_compared_on_a_messy_table():
    found = assess_selection({"two": FilterSelector(k=2), "all": None}, *messy(), cv=3)
    assert found.summary.loc["two", ["size", "stability"]].tolist() == [2, 1]
    assert found.summary.score.min() > 0.8
    assert found.frequencies.query("two == 1").index.tolist() == ["colour", "dose"]


def test_groups_keep_repeated_cases_from_leaking():
    groups = np.repeat(np.arange(40), 4)
    X, y = np.random.default_rng(0).normal(size=(40, 3))[groups], groups % 2
    arguments = WrapperSelector(GaussianNB(), k=2), X, y, KNeighborsClassifier(1)
    assert assess_selection(*arguments, groups=range(160)).summary.score.iloc[0] > 0.95
    assert assess_selection(*arguments).summary.score.iloc[0] < 0.75
    assert assess_selection(*arguments, groups=groups).summary.score.iloc[0] < 0.75
