"""A row number tells everything about a table that is sorted by class, and must not be chosen."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectKBest

import pgfs
from pgfs import FilterSelector
from tests.selection.references import discrete


def sorted_table(rows=300):
    """Column 0 numbers the rows, with gaps."""
    X, y = discrete(rows, 4, classes=2)
    order = y.argsort(kind="stable")
    return np.column_stack([1000 + 3 * np.arange(rows), X[order]]), y[order]


@pytest.mark.parametrize("criterion", ["mutual_information", "t_statistic", "relieff", "mrmr", "cfs", "iamb"])
def test_a_row_number_counts_as_constant(criterion):
    X, y = sorted_table()
    for form in (
        np.asarray,
        sparse.csr_array,
        lambda cells: pd.DataFrame(cells).astype({1: float}),
        lambda cells: pd.DataFrame(cells).astype({0: str}),
    ):
        table, expected = form(X), FilterSelector(criterion, k=2).fit(form(X * [0, 1, 1, 1, 1]), y).indices_
        with pytest.warns(UserWarning, match="Ignoring 'x0'"):
            selector = FilterSelector(criterion, k=2).fit(table, y)
        assert selector.indices_.tolist() == expected.tolist()
        assert selector.ranking_[0] == 5
    assert X[0, 0] == 1000


@pytest.mark.filterwarnings("error")
def test_measurements_are_kept_though_the_table_is_sorted_by_them():
    X, y = sorted_table()
    drawn, spread = X.copy(), X.copy()
    drawn[:, 0], spread[:, 0] = (
        np.sort(np.random.default_rng(0).integers(1000, size=300)),
        np.arange(300) ** 2,
    )
    for table in X + 0.5, drawn, spread:
        assert FilterSelector(k=1).fit(table, y).selected_ == ["x0"]
        streamed = FilterSelector(k=1).partial_fit(table[:-1], y[:-1]).partial_fit(table[-1:], y[-1:])
        assert streamed.selected_ == ["x0"]


@pytest.mark.parametrize("criterion", ["mutual_information", "t_statistic"])
@pytest.mark.parametrize("rows", [300, 6000])
def test_batches_and_partitions_know_it_too(criterion, rows):
    X, y = sorted_table(rows)
    with pytest.warns(UserWarning, match="Ignoring 'x0'"):
        expected = pgfs.score_features(X, y, criterion)[criterion]
    streamed, half = FilterSelector(criterion, k=1), np.arange(rows) % 2 == 0
    for batch in np.split(np.arange(rows), [1, 2, 9, 200]):
        streamed.partial_fit(X[batch], y[batch])
    for make in (
        lambda: streamed,
        lambda: FilterSelector(criterion, k=1).fit(X[half], y[half]).partial_fit(X[~half], y[~half]),
        lambda: FilterSelector(criterion, k=1).fit(dd.from_pandas(pd.DataFrame(X).add_prefix("x"), 3), y),
    ):
        with pytest.warns(UserWarning, match="Ignoring 'x0'"):
            np.testing.assert_allclose(make().scores_, expected, atol=1e-12)
    assert pgfs.NaiveBayes().fit(X, y).network_.states("x0") == ("any",)


@pytest.mark.filterwarnings("ignore:Ignoring")
def test_a_text_identifier_does_not_come_to_tell_fit_from_later_batches():
    X, y = sorted_table()
    frame, early = pd.DataFrame({"id": [f"case {row}" for row in X[:, 0]]}), y == 0
    early[-1] = True
    assert FilterSelector().fit(frame[early], y[early]).partial_fit(frame[~early], y[~early]).scores_ == [0]


@pytest.mark.filterwarnings("ignore:Only 4", "ignore:.*kept 4")
@pytest.mark.parametrize(
    "selector",
    [
        FilterSelector(),
        FilterSelector("mrmr"),
        pgfs.EmbeddedSelector("ridge"),
        pgfs.HierarchicalSelector(k=5),
        pgfs.HierarchicalSelector(k=5, criterion="pearson"),
        pgfs.OnlineSelector(k=5),
    ],
    ids=repr,
)
def test_it_does_not_make_up_the_count(selector):
    with pytest.warns(UserWarning, match="Ignoring 'x0'"):
        assert selector.fit(*sorted_table()).get_support().tolist() == [False, True, True, True, True]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_online_selector_neither_learns_nor_predicts_from_it(form):
    X, y = sorted_table()
    blank = X * [0, 1, 1, 1, 1]
    with pytest.warns(UserWarning, match="Ignoring 'x0'"):
        model = pgfs.OnlineSelector(k=2).fit(form(X), y)
    expected = pgfs.OnlineSelector(k=2).fit(blank, y).decision_function(blank)
    np.testing.assert_allclose(model.decision_function(form(X)), expected)
    streamed = pgfs.OnlineSelector(k=2).partial_fit(form(X[:10]), y[:10])
    with pytest.warns(UserWarning, match="Ignoring 'x0'"):
        streamed.partial_fit(form(X[10:]), y[10:])
    assert not streamed.partial_fit(form(X), y).coef_[:, 0].any()  # a second pass repeats every number


@pytest.mark.filterwarnings("ignore:Ignoring", "ignore:Features .* are constant", "ignore:invalid value")
def test_it_is_known_from_the_whole_table_where_a_node_or_fold_has_too_few_rows():
    y = np.repeat(["a/1", "a/2", "b/1", "b/2"], 7)
    X = pd.DataFrame({"row": np.arange(28), "noise": np.random.default_rng(0).normal(size=28)})
    tree = pgfs.Hierarchy.from_paths(y)
    selector = pgfs.HierarchicalSelector(tree, k=1, criterion="mutual_information")
    assert list(selector.fit(X, y).selected_.values()) == [["noise"]] * 3
    assert not pgfs.HierarchicalClassifier(tree).fit(X, y).features_used(X)["row"].any()
    selectors = {"ours": FilterSelector(k=1), "theirs": SelectKBest(k=1), "all": None}
    assert pgfs.assess_selection(selectors, X, y).frequencies.T.to_numpy().tolist() == [[0, 1]] * 3


def test_polars_integers_with_gaps_are_still_integers():
    X, y = sorted_table()
    frame = pl.DataFrame({"row": [None, *X[1:, 0].tolist()], "other": X[:, 1]})
    with pytest.warns(UserWarning, match="Ignoring 'row'"):
        assert FilterSelector(k=1).fit(frame, y).selected_ == ["other"]
