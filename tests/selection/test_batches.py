import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.naive_bayes import CategoricalNB

import pgfs
from pgfs import FilterSelector, NaiveBayes
from pgfs.tables.streamed import Tally
from pgfs.tables.targets import read_target
from tests.selection.references import continuous, discrete, messy


def in_batches(model, X, y, edges):
    model = clone(model)
    for rows in np.split(np.arange(len(y)), edges):
        model.partial_fit(X.iloc[rows] if hasattr(X, "iloc") else X[rows], y[rows])
    return model


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.sets(st.integers(1, 239), max_size=4),
    st.sampled_from(["colour", "dose"]),
    st.sampled_from(["mdl", "f_measure"]),
)
def test_any_batching_equals_fit_though_categories_and_classes_come_late(edges, sort_by, criterion):
    X, y = messy()
    order = X.sort_values(sort_by, na_position="first").index
    X, y = X.iloc[order], np.where(np.arange(240) > 200, "another", y[order])
    selector = FilterSelector(criterion, k=2)
    streamed = in_batches(selector, X, y, sorted(edges))
    np.testing.assert_array_equal(streamed.scores_, selector.fit(X, y).scores_)
    assert streamed.selected_ == selector.selected_


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_small_sorted_first_batch_does_not_spoil_the_bins(form, monkeypatch):
    monkeypatch.setattr("pgfs.tables.streamed._FIRST_SLOTS", 1)  # so that the tables must grow too
    X, y = continuous(5000)
    X[:, 1], X[:, 2], X[:, 4] = X[:, 1] + 1e9, np.exp(5 * X[:, 2]), X[:, 4] * (X[:, 4] < 1)
    order = X[:, 0].argsort()
    streamed = in_batches(FilterSelector(k=4), form(X[order]), y[order], [3, 300, 2000])
    np.testing.assert_array_equal(streamed.scores_, in_batches(FilterSelector(), X, y, []).scores_)
    np.testing.assert_array_equal(streamed.scores_, FilterSelector(bins=streamed.cuts_).fit(X, y).scores_)
    whole = FilterSelector(k=4).fit(X, y)
    np.testing.assert_allclose(streamed.scores_, whole.scores_, atol=0.005)
    np.testing.assert_array_equal(
        in_batches(FilterSelector(bins=whole.cuts_), form(X), y, [1, 77]).scores_, whole.scores_
    )


@pytest.mark.parametrize("criterion", ["t_statistic", "fisher_score", "pearson"])
def test_moments_add_up(criterion):
    X, y = continuous(classes=3)
    X[:9, 1] = np.nan
    order = np.argsort(-y, kind="stable")
    X, y = X[order] + 1e6, X[order, 0] if criterion == "pearson" else y[order]
    streamed, whole = (
        in_batches(FilterSelector(criterion), X, y, [1, 70]),
        FilterSelector(criterion).fit(X, y),
    )
    np.testing.assert_allclose(streamed.scores_, whole.scores_)


def test_partial_fit_goes_on_from_fit():
    X, y = messy()
    X = X.drop(columns="id").assign(rank=np.arange(240) // 50)
    selector = FilterSelector().fit(X[:100], y[:100])
    cuts = {name: selector.cuts_[name] for name in ("noise", "dose")}
    selector.partial_fit(X[100:], y[100:])
    np.testing.assert_allclose(selector.scores_, FilterSelector(bins=cuts).fit(X, y).scores_)


def test_a_refused_batch_leaves_the_counts_alone():
    X, y = continuous()
    selector = FilterSelector().partial_fit(X, y)
    for bad, message in (np.where(X > 5, np.inf, X), "infinity"), (np.full(X.shape, "many"), "holds numbers"):
        with pytest.raises(pgfs.InputError, match=message):
            selector.partial_fit(bad, y)
    with pytest.raises(pgfs.InputError, match="continuous"):
        selector.partial_fit(X, X[:, 0])
    np.testing.assert_array_equal(selector.scores_, FilterSelector().fit(X, y).scores_)
    assert not hasattr(FilterSelector("mrmr"), "partial_fit")


@pytest.mark.parametrize("smoothing", [None, 0.5])
def test_naive_bayes_in_batches_is_the_network_learned_at_once(smoothing):
    X, y = messy()
    X = X[["colour", "dose", "noise"]].sort_values("colour")
    y = y[X.index]
    model = in_batches(NaiveBayes(bins=5, smoothing=smoothing), X, y, [1, 50])
    learned = pgfs.learn_network(X.assign(**{"class": y}), "class", "naive", bins=5, smoothing=smoothing)
    for name in learned.variables:
        assert model.network_.states(name) == learned.states(name)
        np.testing.assert_allclose(model.network_.table(name), learned.table(name))
    np.testing.assert_allclose(
        model.predict_proba(X[:1])[0], pgfs.posterior(learned, "class", X.iloc[0].to_dict())
    )


def test_naive_bayes_is_scikit_learns():
    X, y = discrete()
    peer = CategoricalNB(class_prior=(np.bincount(y) + 1) / (len(y) + 3)).fit(X, y)
    order = np.argsort(-y)
    model = in_batches(NaiveBayes(smoothing=1), pd.DataFrame(X[order]), y[order], [5, 150])
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X))


def test_a_batch_may_be_a_dask_frame():
    X, y = messy()
    streamed = FilterSelector(k=1).partial_fit(dd.from_pandas(X, 2), y)
    np.testing.assert_array_equal(streamed.scores_, FilterSelector(k=1).fit(X, y).scores_)


def test_merged_tallies_are_the_tally_of_all_the_rows():
    X, y = messy(3000)
    X, y = X.iloc[order := X["noise"].argsort()], np.where(np.arange(3000) < 9, "early", y[order])

    def tally(rows):
        return Tally.of_part(X[rows], read_target(y[rows], whole=False))

    merged = Tally.merged([tally(rows) for rows in (slice(2900, None), slice(5), slice(5, 2900))])
    np.testing.assert_array_equal(merged.read()[0].counts, tally(slice(None)).read()[0].counts)
