"""Columns that must stay, the frames that users' estimators get, and Ctrl-C."""

import signal
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pgfs
from pgfs import EmbeddedSelector, FilterSelector, StreamingSelector, WrapperSelector
from pgfs.selection.streaming import METHODS
from pgfs.selection.wrappers import SEARCHES

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(800, 4)), columns=["best", "other", "noise", "more noise"])
X["twin"] = X["best"] + RANDOM.normal(0, 0.05, 800)
Y = (X["best"] + X["twin"] + 1.2 * X["other"] + RANDOM.normal(0, 0.5, 800) > 0).to_numpy()
ON_SETS = [
    *(
        FilterSelector(name, 2)
        for name in ("mrmr", "jmi", "cmim", "fcbf", "cfs", "group_correlation", "iamb")
    ),
    *(WrapperSelector(GaussianNB(), search, 2) for search in SEARCHES),
    *(EmbeddedSelector(penalty, 2) for penalty in ("l1", "l21")),
    EmbeddedSelector("ridge", 2, strength=1),
    *(StreamingSelector(method) for method in METHODS),
    pgfs.HierarchicalSelector(k=2),
    pgfs.HierarchicalSelector(k=2, criterion="jmi"),
]


@pytest.mark.parametrize(
    "selector",
    [*ON_SETS, FilterSelector(k=2), pgfs.OnlineSelector(k=2), pgfs.OnlineSelector("ofs", 2)],
    ids=repr,
)
def test_a_useless_column_stays_and_counts(selector):
    chosen = set(clone(selector).set_params(keep="Noise").fit(X, Y).get_feature_names_out())
    assert "noise" in chosen
    assert chosen & {"best", "twin"}
    assert len(chosen) == 2 or isinstance(selector, StreamingSelector)


@pytest.mark.parametrize("selector", [one for one in ON_SETS if "cfs" not in repr(one)], ids=repr)
def test_the_others_add_to_what_is_kept(selector):
    chosen = clone(selector).set_params(keep=[4]).fit(X.to_numpy(), Y).get_support(indices=True)
    assert chosen.tolist() == [1, 4]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "selector",
    [FilterSelector(), FilterSelector("jmi"), WrapperSelector(GaussianNB()), EmbeddedSelector()],
    ids=repr,
)
def test_what_is_kept_is_paid_for_first(selector):
    selector = clone(selector).set_params(keep=["noise"], costs=dict.fromkeys(X, 1) | {"noise": 5})
    assert (selector.set_params(budget=6).fit(X, Y).cost_, selector.selected_[0]) == (6, "noise")
    assert selector.set_params(budget=5).fit(X, Y).selected_ == ["noise"]
    assert selector.set_params(budget=None, k=1).fit(X, Y).selected_ == ["noise"]
    for options, message in (
        ({"budget": 4}, "cost 5, over the budget of 4"),
        ({"keep": ["best", "twin"]}, "2 columns must stay, but only 1"),
        ({"keep": "nose"}, "Did you mean 'noise'"),
    ):
        with pytest.raises(pgfs.InputError, match=message):
            clone(selector).set_params(**options).fit(X, Y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "selector",
    [FilterSelector("jmi", 2), WrapperSelector(GaussianNB(), k=2), EmbeddedSelector(k=2)],
    ids=repr,
)
def test_a_kept_identifier_is_passed_through_and_not_learned_from(selector):
    order = Y.argsort()
    chosen = (
        clone(selector).set_params(keep="id").fit(X.iloc[order].assign(id=range(800)), Y[order]).selected_
    )
    assert chosen in (["id", "best"], ["id", "twin"])


def test_a_kept_column_may_come_late_in_a_stream():
    selector = StreamingSelector(keep=["noise"]).offer(X[["best"]], Y)
    assert selector.selected_ == ["best"]
    pd.testing.assert_frame_equal(selector.offer(X[["more noise", "noise"]]).columns_, X[["best", "noise"]])


def test_a_pipeline_picks_its_columns_by_name_from_a_frame_of_numbers():
    scale = make_column_transformer((StandardScaler(), make_column_selector("^b")), remainder="passthrough")
    model, table = make_pipeline(scale, LogisticRegression()), X.drop(columns="twin")
    assert WrapperSelector(model, k=1, cv=2).fit(table, Y).selected_ == ["best"]
    assert pgfs.assess_selection(FilterSelector(k=2), table, Y, model, cv=2).summary["score"].item() > 0.9
    assert pgfs.HierarchicalClassifier(None, model).fit(table, Y).score(table, Y) > 0.9


@pytest.mark.parametrize("table", [X, pl.from_pandas(X), X.set_axis(range(5, 10), axis=1), X.mask(X > 2)])
def test_an_estimator_gets_the_kind_of_frame_that_was_given(table):
    class Watchful(GaussianNB):
        def fit(self, X, y):
            assert type(X) is type(table)
            assert set(X.columns) <= set(table.columns)
            return super().fit(X, y)

    assert len(WrapperSelector(Watchful(), k=1, cv=2).fit(table, Y).selected_) == 1
    assert pgfs.HierarchicalClassifier(None, Watchful()).fit(table, Y).score(table, Y) > 0.8
    assert pgfs.assess_selection(None, table, Y, Watchful(), cv=2).summary["score"].item() > 0.8


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer of CPU time")
def test_a_long_search_can_be_interrupted():
    table, selector = RANDOM.integers(30, size=(4000, 3000), dtype=np.int8), FilterSelector("jmi", 3000)
    clone(selector).set_params(k=2).fit(table[:, :3], table[:, 0])
    earlier, start = signal.signal(signal.SIGVTALRM, signal.default_int_handler), time.process_time()
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            selector.fit(table, table[:, 0])
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
    assert time.process_time() - start < 10  # the whole search takes minutes
