"""Whole weights are repeated rows, and other weights follow the weighted formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import pgfs
from pgfs import FilterSelector, StreamingSelector
from pgfs.selection.scoring import UNIVARIATE
from pgfs.selection.streaming import METHODS
from tests.selection.references import continuous, discrete, messy

TIMES = np.random.default_rng(0).integers(0, 4, 240)
ROWS = np.arange(240).repeat(TIMES)
TREE = pgfs.Hierarchy.from_parents({0: "a", 1: "a", 2: "b"})


def sparse_table():
    X, y = continuous(240, classes=3)
    X[X < 2], X[:5, 1] = 0, np.nan
    return sparse.csr_array(X), y


def part(X, rows):
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


@pytest.mark.parametrize("table", [messy, sparse_table])
def test_every_criterion_counts_a_row_as_often_as_its_weight(table):
    X, y = table()
    X = X.drop(columns="id") if table is messy else X
    pd.testing.assert_frame_equal(
        pgfs.score_features(X, y, UNIVARIATE, sample_weight=TIMES, p_values=True),
        pgfs.score_features(part(X, ROWS), y[ROWS], UNIVARIATE, p_values=True),
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "selector",
    [
        *(FilterSelector(name, 5) for name in ("mrmr", "jmi", "cmim")),
        *(FilterSelector(name) for name in ("fcbf", "cfs", "group_correlation", "iamb")),
        *(pgfs.EmbeddedSelector(penalty, strength=0.02) for penalty in ("l1", "l21", "ridge")),
        *(StreamingSelector(method) for method in METHODS),
        pgfs.HierarchicalSelector(TREE, 4, relation="family"),
        pgfs.HierarchicalSelector(TREE, 4, criterion="jmi"),
        pgfs.OnlineSelector(k=4),
    ],
    ids=repr,
)
def test_selectors_choose_as_from_repeated_rows(selector, form):
    X, y = continuous(240, 9, classes=3)
    X, times = X * (X > 1), TIMES * np.where((X[:, 6] > 2) == (y > 0), 9, 1)
    rows = np.arange(240).repeat(times)
    weighted = clone(selector).fit(form(X), y, sample_weight=times).selected_
    assert weighted == clone(selector).fit(form(X[rows]), y[rows]).selected_
    assert weighted != clone(selector).fit(form(X), y).selected_


def test_fractional_weights_follow_the_formulas_at_any_scale():
    (X, y), weights = discrete(240), np.random.default_rng(0).random(240)
    joint = pd.crosstab(X[:, 0], y, weights, aggfunc="sum").fillna(0).to_numpy() / weights.sum()
    information = (joint * np.log(joint / np.outer(joint.sum(1), joint.sum(0)) + (joint == 0))).sum()
    covariance = np.cov(X[:, 0], y + 0.5, aweights=weights)
    for scale in 1, 1e-6:
        assert FilterSelector().fit(X, y, weights * scale).scores_[0] == pytest.approx(information)
        found = pgfs.score_features(X, y + 0.5, "pearson", sample_weight=weights * scale).iloc[0, 0]
        assert found == pytest.approx(covariance[0, 1] / np.sqrt(covariance.diagonal().prod()))
        streamed = FilterSelector().partial_fit(X[:99], y[:99], weights[:99] * scale)
        assert streamed.partial_fit(X[99:], y[99:], weights[99:] * scale).scores_[0] == pytest.approx(
            information
        )
    scaled, numbers = (
        StandardScaler().fit(own, sample_weight=weights).transform(own) for own in (X, y[:, None])
    )
    lasso = pgfs.EmbeddedSelector(strength=0.05, task="regression").fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(
        lasso.scores_, abs(Lasso(0.05, tol=1e-9).fit(scaled, numbers, weights).coef_), atol=1e-4
    )


@pytest.mark.parametrize("criterion", ["mutual_information", "t_statistic"])
def test_batches_take_weights(criterion):
    X, y = sparse_table()
    for table in X, X.toarray():
        streamed = FilterSelector(criterion).partial_fit(table[:70], y[:70], TIMES[:70])
        streamed.partial_fit(table[70:], y[70:], TIMES[70:])
        np.testing.assert_allclose(
            streamed.scores_, FilterSelector(criterion).fit(table[ROWS], y[ROWS]).scores_
        )


def test_a_wrapper_weighs_its_fits_and_its_scores():
    (X, y), fold = continuous(240, 4), np.arange(240) % 3
    for estimator in LogisticRegression(), KNeighborsClassifier():
        selector = pgfs.WrapperSelector(estimator, k=2, cv=PredefinedSplit(fold), scoring="f1")
        chosen = selector.fit(X, y, sample_weight=TIMES).transform(X)
        expected = cross_val_score(
            estimator, chosen[ROWS], y[ROWS], cv=PredefinedSplit(fold[ROWS]), scoring="f1"
        )
        assert selector.score_ == pytest.approx(expected.mean())


def test_an_assessment_weighs_selecting_fitting_and_scoring():
    (X, y), fold = continuous(240), np.arange(240) % 3
    pd.testing.assert_frame_equal(
        pgfs.assess_selection(FilterSelector(k=2), X, y, cv=PredefinedSplit(fold), sample_weight=TIMES).folds,
        pgfs.assess_selection(FilterSelector(k=2), X[ROWS], y[ROWS], cv=PredefinedSplit(fold[ROWS])).folds,
    )


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (TIMES[:9], "240 rows"),
        (-TIMES, "position 0 is -3"),
        (0 * TIMES, "is zero"),
        (["a"] * 240, "a number"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(pgfs.InputError, match=message):
        FilterSelector().fit(*continuous(240), sample_weight=weights)
