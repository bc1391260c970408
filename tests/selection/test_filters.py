import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectFdr
from sklearn.metrics import normalized_mutual_info_score as uncertainty

import pgfs
from pgfs import FilterSelector
from pgfs.selection.scoring import FILTERS
from tests.selection import references
from tests.selection.references import continuous, discrete, messy


@pytest.mark.parametrize("criterion", ["mrmr", "mrmr_quotient", "jmi", "cmim"])
@pytest.mark.parametrize(("rows", "states", "classes"), [(40, 2, 2), (1900, 3, 3)])
def test_lazy_searches_match_the_definitions(criterion, rows, states, classes):
    X, y = discrete(rows, 8, states, classes)
    X[:, 7] = X[:, 1]
    expected = references.greedy(X, y, criterion, 5)
    for form in X, sparse.csr_array(X):
        assert FilterSelector(criterion, k=5).fit(form, y).indices_.tolist() == expected
    assert FilterSelector(criterion, budget=5).fit(X, y).indices_.tolist() == expected


def test_fcbf_and_cfs():
    X, y = discrete(600)
    relevance = np.array([uncertainty(x, y) for x in X.T])
    ties = np.array([[uncertainty(a, b) for a in X.T] for b in X.T])
    survivors = []
    for column in np.argsort(-relevance):
        if all(ties[kept, column] < relevance[column] for kept in survivors):
            survivors.append(column)
    assert 3 not in survivors
    assert FilterSelector("fcbf").fit(X, y).indices_.tolist() == survivors
    subsets = np.arange(1, 256)[:, None] >> np.arange(8) & 1
    best = max(subsets, key=lambda members: relevance @ members / np.sqrt(members @ ties @ members))
    assert FilterSelector("cfs").fit(X, y).get_support().tolist() == best.tolist()


def test_the_markov_blanket_from_a_network_and_from_its_samples():
    states, copy = ["no", "yes"], [[0.85, 0.15], [0.2, 0.8]]
    network = pgfs.Network.from_tables(
        {
            "grandparent": (states, [], [0.5, 0.5]),
            "parent": (states, ["grandparent"], copy),
            "target": (states, ["parent"], copy),
            "spouse": (states, [], [0.5, 0.5]),
            "child": (states, ["target", "spouse"], [[[0.95, 0.05], [0.4, 0.6]], [[0.4, 0.6], [0.05, 0.95]]]),
            "grandchild": (states, ["child"], copy),
        }
    )
    X = network.sample(4000, random_state=0)
    y = X.pop("target")
    assert FilterSelector("markov_blanket", network=network).fit(X, y).selected_ == [
        "parent",
        "spouse",
        "child",
    ]
    assert set(FilterSelector("iamb").fit(X, y).selected_) == {"parent", "spouse", "child"}


def test_iamb_on_continuous_columns_sees_through_a_chain():
    X = np.random.default_rng(0).normal(size=(3000, 200))
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    y = X[:, 1] + 0.3 * X[:, 2]
    X[:, 2] = y + X[:, 3] + np.random.default_rng(1).normal(0, 0.3, 3000)
    assert sorted(FilterSelector("iamb").fit(X, y).indices_) == [1, 2, 3]


def test_flat_selection_is_the_first_purchase_on_naive_bayes():
    for seed in range(3):
        X, y = discrete(500, seed=seed)
        frame = pd.DataFrame(np.random.default_rng(seed).permutation(X.T).T).add_prefix("test ")
        network = pgfs.learn_network(frame.assign(y=y), "y", structure="naive", smoothing=0)
        session = pgfs.Acquirer(network, target="y", policy="greedy").start()
        selector = FilterSelector(k=1).fit(frame, y)
        assert [session.next()] == selector.selected_
        np.testing.assert_allclose(session.ranking().information[frame.columns], selector.scores_, atol=1e-9)


def test_count_share_threshold_and_false_discovery_rate():
    X, y = continuous(columns=40)
    X[:, 0] *= -1
    by_count = FilterSelector("t_statistic", k=4).fit(X, y)
    assert by_count.indices_[0] == 0
    assert by_count.ranking_[by_count.indices_].tolist() == [1, 2, 3, 4]
    assert FilterSelector("t_statistic", k=0.1).fit(X, y).selected_ == by_count.selected_
    assert (
        FilterSelector("t_statistic", threshold=2).fit(X, y).get_support() == (abs(by_count.scores_) > 2)
    ).all()
    assert (
        FilterSelector("t_statistic", fdr=0.1).fit(X, y).get_support()
        == SelectFdr(alpha=0.1).fit(X, y).get_support()
    ).all()
    assert {0, 3} <= set(FilterSelector("mdl", fdr=0.2, permutations=200, random_state=0).fit(X, y).indices_)


@pytest.mark.parametrize("criterion", ["mutual_information", "chi_squared", "t_statistic"])
def test_rare_values_and_a_rare_class_make_no_false_discoveries(criterion):
    y = np.arange(300) < 25
    X = sparse.hstack([y[:, None] * 1.0, sparse.random_array((300, 20_000), density=0.01, rng=0).ceil()])
    assert FilterSelector(criterion, fdr=0.05).fit(X, y).selected_ == ["x0"]


def test_a_constant_column_among_a_million_rows_with_100_positives():
    y = np.arange(10**6) < 100
    X = np.column_stack([np.full(10**6, 7), np.arange(10**6) % 2, y])
    selector = FilterSelector(k=2).fit(X, y)
    assert selector.scores_[0] == 0
    assert selector.ranking_.tolist() == [3, 2, 1]


@pytest.mark.parametrize("criterion", FILTERS)
def test_constants_come_last_and_k_is_met_though_few_score_above_zero(criterion):
    X, y = messy()
    selector = FilterSelector(criterion, k=5).fit(X, y)
    assert selector.transform(X).shape == (len(X), 5)
    assert sorted(selector.ranking_[:2]) == [5, 6]
    assert np.isfinite(selector.scores_).all()


def test_a_short_result_is_never_silent():
    X, y = discrete()
    with pytest.warns(UserWarning, match="more than the 8 features"):
        assert FilterSelector("mrmr", k=50).fit(X, y).get_support().all()
    with pytest.warns(UserWarning, match="kept 0 features"):
        FilterSelector(threshold=9).fit(X, y)


def test_sparse_input_stays_sparse():
    X = sparse.random_array((20_000, 50_000), density=1e-4, format="csr", rng=0).ceil()
    y = X[:, :2000].sum(1) > 0
    FilterSelector("mrmr", k=2).fit(X[:99, :99], np.arange(99) % 2)
    tracemalloc.start()
    outputs = [FilterSelector(name, k=5).fit_transform(X, y) for name in ("mrmr", "pearson", "odds_ratio")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all(map(sparse.issparse, outputs))
    assert peak < 100e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "mrnr"}, "Did you mean 'mrmr'"),
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"bins": {"x0": [[1], [1, 2]]}}, "cut points of 'x0'"),
        ({"criterion": "markov_blanket", "network": "flu.bif"}, "must be a Network"),
        ({"bins": 1}, "bins must be"),
        ({"bins": {"nothing": [1]}}, "'nothing' is not a column"),
        ({"criterion": "mdl", "fdr": 0.1}, "needs permutations"),
        ({"costs": {"x0": 1}, "budget": 3}, "no price for 'x1'"),
        ({"costs": 5, "budget": 3}, "buys nothing"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(pgfs.InputError, match=message):
        FilterSelector(**options).fit(*discrete())


def test_bad_tables():
    for criterion in "mrmr", "pearson", "relieff":
        with pytest.raises(pgfs.InputError, match="'x1' holds infinity"):
            FilterSelector(criterion).fit(np.array([[1, np.inf], [2, 0]]), [0, 1])
        with pytest.raises(pgfs.InputError, match="'x1' holds infinity"):
            FilterSelector(criterion).fit(sparse.csr_array([[1, 0], [2, -np.inf]]), [0, 1])
    with pytest.raises(pgfs.InputError, match="one class"):
        FilterSelector().fit([[1], [2]], [0, 0])
    with pytest.raises(pgfs.InputError, match="missing"):
        FilterSelector().fit([[1], [2]], [0, None])


def test_misuse_raises_our_own_error():
    X, y = discrete()
    for misuse, message in [
        (lambda: FilterSelector(k=2).fit(X, y).transform(X[:, :3]), "has 3 features"),
        (lambda: FilterSelector().partial_fit(X, y).partial_fit(X[:, :3], y), "has 3 features"),
        (lambda: FilterSelector().partial_fit(X[:0], y[:0]), "no rows"),
        (lambda: FilterSelector().fit({"a": [1, 2], "b": [1]}, [0, 1]), "equal length"),
        (lambda: FilterSelector().fit(X[:2], [[1], [1, 2]]), "single value"),
        (lambda: pgfs.score_features(X, y, 3), "must be one of"),
    ]:
        with pytest.raises(pgfs.InputError, match=message):
            misuse()
