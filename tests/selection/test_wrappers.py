from itertools import combinations

import numpy as np
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import pgfs
from pgfs import WrapperSelector
from pgfs._utils.folds import make_folds
from pgfs.selection import searches, wrappers
from pgfs.selection.estimators import Encoder
from pgfs.selection.wrappers import SEARCHES
from pgfs.tables.matrix import as_matrix
from tests.selection.references import continuous, discrete, messy


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize(
    "estimator", [GaussianNB(), LinearRegression(), DecisionTreeClassifier(max_depth=2, random_state=0)]
)
def test_the_subsets_are_scikit_learns(estimator, direction):
    X, y = continuous(columns=6, classes=3)
    peer = SequentialFeatureSelector(estimator, n_features_to_select=3, direction=direction, cv=3).fit(X, y)
    ours = WrapperSelector(estimator, direction, k=3, cv=3).fit(X, y)
    assert ours.get_support().tolist() == peer.get_support().tolist()
    assert ours.score_ == pytest.approx(cross_val_score(estimator, ours.transform(X), y, cv=3).mean())


@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [
        (GaussianNB(var_smoothing=0.1), "neg_log_loss"),
        (GaussianNB(priors=[0.2, 0.2, 0.6]), "f1_macro"),
        (BernoulliNB(binarize=1), "neg_log_loss"),
        (CategoricalNB(), None),
        (MultinomialNB(), "neg_log_loss"),
        (LinearRegression(fit_intercept=False), "neg_mean_absolute_error"),
        (Ridge(30), None),
        (RidgeClassifier(), "balanced_accuracy"),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_shortcuts_score_as_refitting_does(estimator, scoring, weighted, monkeypatch):
    X, y = discrete(columns=5)
    X, folds = X * [1, 1, 3, 1, 2], make_folds(2, y)
    weights = np.random.default_rng(0).lognormal(size=len(y)) if weighted else np.ones(len(y))
    monkeypatch.delattr(wrappers, "_refitted")
    scorer = wrappers.SubsetScorer(
        estimator, X, as_matrix(X), y, folds, scoring, None, weights if weighted else None
    )

    def refitted(columns, train, test):
        model = clone(estimator).fit(X[train][:, columns], y[train], weights[train])
        return check_scoring(model, scoring)(model, X[test][:, columns], y[test], sample_weight=weights[test])

    for subset, moves in ((), [0, 2]), ((1, 0), [2, 3]), ((0, 2, 4), [0, 2]):
        expected = [
            np.mean([refitted(sorted({*subset} ^ {move}), *fold) for fold in folds]) for move in moves
        ]
        np.testing.assert_allclose(scorer(subset, moves), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("estimator", [LinearRegression(), GaussianNB()])
@pytest.mark.parametrize("name", ["forward", "backward"])
def test_shortcuts_survive_copies_constants_and_wild_scales(estimator, name):
    X, y = continuous(columns=5)
    X[:, 2], X[:, 3], X[:, 4] = X[:, 0], 2.0, X[:, 4] * 1e8
    refitted = type("Refitted", (type(estimator),), {})()
    fast, slow = (WrapperSelector(one, name, cv=2).fit(X, y).path_ for one in (estimator, refitted))
    np.testing.assert_allclose(fast.score, slow.score, atol=1e-7)


def steps_on(values, n_features=4):
    scored = []

    def score_moves(subset, columns):
        sets = [
            "".join(sorted("abcdefgh"[at] for at in searches.moved(subset, column))) for column in columns
        ]
        scored.extend(sets)
        return np.array([values.get(name, 0.0) for name in sets])

    return searches.Steps(score_moves, range(n_features)), scored


NESTING_TRAP = {"a": 3, "b": 2, "c": 1, "ab": 4, "bc": 8, "abc": 9, "bcd": 10, "abcd": 9}


@pytest.mark.parametrize(
    ("walk", "expected"),
    [
        (lambda steps: searches.sequential(steps, 3, True), [3, 4, 9]),
        (lambda steps: searches.sequential(steps, 1, False), [2, 8, 10, 9]),
        (lambda steps: searches.beam(steps, 3, 1), [3, 4, 9]),
        (lambda steps: searches.beam(steps, 3, 2), [3, 8, 10]),
        (lambda steps: searches.generalised(steps, 3, 2), [8, 10]),
        (lambda steps: searches.plus_take_away(steps, 3, 2, 1), [3, 8, 10, 9]),
        (lambda steps: searches.plus_take_away(steps, 1, 1, 2), [2, 8, 10, 9]),
        (lambda steps: searches.floating(steps, 4, True), [3, 8, 10, 9]),
        (lambda steps: searches.floating(steps, 1, False), [2, 8, 10, 9]),
    ],
)
def test_searches_on_a_trap_for_greed_score_nothing_twice(walk, expected):
    (steps, scored), best = steps_on(NESTING_TRAP), {}
    searches.explore(walk(steps), best, None, np.inf)
    assert [best[size].score for size in sorted(best)] == expected
    assert len(scored) == len(set(scored))


@pytest.mark.parametrize("name", SEARCHES)
def test_every_search_reaches_every_size(name):
    X, y = continuous(columns=5)
    for k in range(1, 6):
        for options in {}, {"plus": 1, "take_away": 3, "group_size": 3}, {"plus": 3, "take_away": 2}:
            assert len(WrapperSelector(GaussianNB(), name, k, cv=2, **options).fit(X, y).selected_) == k


def test_a_wide_beam_and_a_large_group_are_exhaustive():
    X, y = continuous(columns=5)
    best = max(cross_val_score(Ridge(), X[:, subset], y, cv=2).mean() for subset in combinations(range(5), 3))
    for name in "beam", "gsfs":
        assert WrapperSelector(Ridge(), name, 3, width=10, group_size=3, cv=2).fit(
            X, y
        ).score_ == pytest.approx(best)


def test_auto_takes_the_best_size_and_stops_soon_after():
    X, y = continuous(400, 60)
    selector = WrapperSelector(GaussianNB(), patience=3).fit(X, y)
    assert selector.path_.score.idxmax() == len(selector.selected_) == len(selector.path_) - 3


def test_groups_stay_together():
    X, y = continuous()
    groups = np.arange(len(y)) // 10
    selector = WrapperSelector(Ridge(), k=2).fit(X, y, groups)
    assert selector.score_ == pytest.approx(
        cross_val_score(Ridge(), selector.transform(X), y, groups=groups, cv=GroupKFold()).mean()
    )


def test_workers_and_sparse_input_change_nothing():
    X, y = continuous(columns=4)
    selector = WrapperSelector(DecisionTreeClassifier(max_depth=2, random_state=0), k=2, cv=2)
    with parallel_config("threading"):
        assert (
            clone(selector)
            .set_params(n_jobs=2)
            .fit(sparse.csr_array(X), y)
            .path_.equals(selector.fit(X, y).path_)
        )


def test_text_and_missing_cells():
    assert set(WrapperSelector(LogisticRegression(), k=2, cv=2).fit(*messy()).selected_) == {"colour", "dose"}


@pytest.mark.parametrize("estimator", [GaussianNB(), RidgeClassifier(), KNeighborsClassifier()])
@pytest.mark.parametrize("name", ["forward", "backward"])
def test_text_and_missing_cells_score_as_if_encoded_in_each_fit(estimator, name):
    X, y = messy()
    X = X[["colour", "noise", "flag", "dose"]]
    X.loc[0, "colour"] = "mauve"  # which one fold never sees
    for features, score, _ in WrapperSelector(estimator, name, cv=3).fit(X, y).path_.to_numpy():
        encoded = make_pipeline(Encoder(), estimator)
        assert score == pytest.approx(cross_val_score(encoded, X.filter(features), y, cv=3).mean())


def test_a_bad_option_of_the_estimator_is_reported():
    with pytest.raises(ValueError, match="'max_depth' parameter"):
        WrapperSelector(DecisionTreeClassifier(max_depth=-1)).fit(*continuous())


def test_equal_steps_are_refused():
    with pytest.raises(pgfs.InputError, match="never move"):
        WrapperSelector(GaussianNB(), "plus-l-take-away-r", plus=2, take_away=2).fit(*continuous())


def test_copies_of_a_row_do_not_reward_an_estimator_that_remembers_them():
    rng = np.random.default_rng(0)
    X, cases = rng.normal(size=(100, 6)), rng.permutation(np.arange(100).repeat(4))
    y = X[:, 3] + 0.5 * rng.normal(size=100) > 0
    search = WrapperSelector(KNeighborsClassifier(1), k=1).fit(X[cases], y[cases])
    assert search.selected_ == ["x3"]
    assert search.path_["score"].max() < 0.9
