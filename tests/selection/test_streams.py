import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pgfs
from pgfs import OnlineSelector, StreamingSelector
from pgfs.measures.independence import Strata
from pgfs.selection.streaming import METHODS
from tests.selection.references import continuous, discrete, messy

pytestmark = pytest.mark.filterwarnings("ignore:.* kept none")


def test_alpha_investing_is_what_refitting_gives():
    X = np.random.default_rng(0).normal(size=(120, 150))
    y = X[:, 5::12] @ np.linspace(1, 0.1, 13) + np.random.default_rng(1).normal(size=120)
    X[:, 0], X[:, 6] = 4.2, X[:, 5]

    def error(columns):
        design = np.column_stack([np.ones(120), X[:, columns]])
        return ((y - design @ np.linalg.lstsq(design, y)[0]) ** 2).sum()

    wealth, kept = 0.5, []
    for column in range(150):
        level = wealth / 2 / (column + 1)
        wealth -= level
        if np.exp(-60 * (1 - error([*kept, column]) / error(kept))) < level:
            kept, wealth = [*kept, column], wealth + 0.5
    assert len(kept) > 4
    assert StreamingSelector("alpha-investing").fit(X, y).indices_.tolist() == kept


@pytest.mark.parametrize("seed", range(3))
def test_osfs_is_the_published_loop(seed):
    X, y = discrete(500, states=2, classes=2, seed=seed)
    X, kept = X[:, ::-1], []

    def independent(column, given):
        return Strata(X[:, list(given)]).test(X[:, column], y).independent(0.01)[0]

    for newcomer in (column for column in range(8) if not independent(column, [])):
        kept.append(newcomer)
        for member in list(kept):
            rest = [other for other in kept if other != member]
            if any(independent(member, given) for size in (1, 2, 3) for given in combinations(rest, size)):
                kept = rest
    assert 4 not in kept  # the noisy copy, which came first
    for method in "osfs", "fast-osfs":
        assert StreamingSelector(method).fit(X, y).indices_.tolist() == kept


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("table", [continuous(500, 12), discrete(500, 12)], ids=["continuous", "discrete"])
def test_blocks_and_sparsity_change_nothing(method, table):
    X, y = table
    whole = StreamingSelector(method).fit(X, y)
    assert 0 in whole.indices_
    assert np.isin(whole.indices_, range(4)).mean() >= 0.5
    assert StreamingSelector(method).fit(sparse.csr_array(X), y).selected_ == whole.selected_
    offered = StreamingSelector(method).offer(X[:, 0], y).offer(X[:, 1].tolist())
    offered = pickle.loads(pickle.dumps(offered)).offer(X[:, 2:], y)
    assert offered.selected_ == whole.selected_
    np.testing.assert_array_equal(offered.columns_, offered.transform(X))


@pytest.mark.parametrize("method", METHODS)
def test_a_first_column_is_not_special_a_zero_sum_is_no_bar_and_a_copy_is_dropped(method):
    signed = np.tile([-1, 1], 100)
    y = (signed > 0) ^ (np.arange(200) % 7 == 0)
    X = np.column_stack([np.ones(200), signed, signed])
    assert len(kept := StreamingSelector(method).fit(X, y).indices_) == 1
    assert kept[0] == 1 or method == "osfs"  # which tries the older of the two first


def test_a_test_with_too_few_rows_removes_nothing():
    random = np.random.default_rng(0)
    y = np.arange(36) % 2
    X = np.where(random.random((36, 4)) < 0.97, y[:, None], 1 - y[:, None]) * 4 + random.integers(
        0, 4, (36, 4)
    )
    assert len(StreamingSelector("fast-osfs").fit(X, y).indices_) >= 3


@pytest.mark.parametrize("method", METHODS)
def test_text_and_missing_cells(method):
    X, y = messy(500)
    selector = StreamingSelector(method)
    for name in X:
        selector.offer(X[name], y)
    assert {"colour", "dose"} <= set(selector.selected_) <= {"colour", "dose", "noise", "flag"}
    assert selector.columns_.colour.astype(X.colour.dtype).equals(X.colour)
    assert selector.transform(X[selector.selected_[::-1]]).shape == selector.columns_.shape


def test_the_default_keeps_no_noise_even_where_rare_values_meet_a_rare_class():
    X = sparse.random_array((300, 20_000), density=0.01, format="csc", rng=0).ceil()
    y = np.arange(300) < 15
    assert len(StreamingSelector("alpha-investing").fit(X, y).indices_) > 2
    selector = StreamingSelector().fit(X, y)
    assert len(selector.indices_) == 0
    assert len(pickle.dumps(selector)) < 20_000
    assert selector.offer(y ^ (np.arange(300) % 50 == 0)).indices_.tolist() == [20_000]


def test_every_offer_must_describe_the_same_rows():
    X, y = continuous()
    with pytest.raises(pgfs.InputError, match="y is None"):
        StreamingSelector().offer(X)
    with pytest.raises(pgfs.InputError, match="y differs"):
        StreamingSelector().offer(X, y).offer(X, y[::-1])
    with pytest.raises(pgfs.InputError, match="9 rows"):
        StreamingSelector().offer(X, y).offer(X[:9])


def documents():
    X = sparse.random_array((400, 40), density=0.2, format="csr", rng=0).toarray()
    X[:, :6] *= 2
    return X / np.linalg.norm(X, axis=1, keepdims=True), np.where(X[:, :3].sum(1) > X[:, 3:6].sum(1), 1, -1)


@pytest.mark.parametrize(("method", "remember"), [("ofs", False), ("sofs", False), ("sofs", True)])
def test_one_pass_methods_follow_their_formulas_in_any_batches(method, remember):
    X, y = documents()
    w, learned, variances = np.zeros(40), np.zeros(40), np.ones(40)
    for x, sign in zip(X, y, strict=True):
        if (loss := 1 - sign * w @ x) > 0 and method == "ofs":
            w = (1 - 0.01 * 0.2) * w + 0.2 * sign * x
            w *= min(1, 10 / np.linalg.norm(w))
            w[np.argsort(-abs(w))[10:]] = 0
        elif loss > 0:
            learned = (learned if remember else w) + loss * sign * variances * x / (1 + variances @ x**2)
            variances /= 1 + variances * x**2
            merits = np.where((w != 0) | (x != 0), (learned**2 if remember else 1) / variances, -1)
            w = learned * np.isin(np.arange(40), np.argsort(-merits)[:10]) * (merits > 0)
    model = OnlineSelector(method, k=10, remember=remember)
    for rows in np.split(np.arange(400), [1, 2, 90]):
        model.partial_fit(sparse.csr_array(X[rows]), y[rows])
    np.testing.assert_allclose(model.coef_[0], w, atol=1e-12)
    assert sorted(model.indices_) == np.flatnonzero(w).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_one_pass_finds_the_useful_columns_of_a_dense_table(seed):
    X = np.random.default_rng(seed).normal(size=(300, 10))
    assert sorted(OnlineSelector(k=2).fit(X, X[:, 3] + X[:, 7] > 0).indices_) == [3, 7]


def test_one_pass_learns_three_classes_from_sorted_rows():
    X = documents()[0]
    X = X[X[:, :3].any(1)]
    X = X[np.argsort(X[:, :3].argmax(1))]
    y = np.array(list("abc"))[X[:, :3].argmax(1)]
    assert OnlineSelector(k=6).fit(pd.DataFrame(X), y).score(X, y) > 0.85


def word_counts(seed):
    """Rare words, of which every tenth leans to one class. A few documents repeat a word many times."""
    random, y = np.random.default_rng(seed), np.arange(1500) % 2
    effects = np.where(np.arange(2000) % 10 == 0, random.choice([-0.95, 0.95], 2000), 0)
    present = random.random((1500, 2000)) < 0.02 * (1 + np.outer(2 * y - 1, effects))
    return present * np.minimum(random.zipf(2, present.shape), 200), y


def test_the_default_finds_words_by_their_counts_and_none_by_chance():
    X, y = word_counts(0)
    kept = pgfs.StreamingSelector().fit(sparse.csr_array(X), y).indices_
    assert len(kept) > 60
    assert (kept % 10 == 0).mean() > 0.8
    assert kept.tolist() == pgfs.StreamingSelector().fit(X, y).indices_.tolist()
    for seed in range(5):
        assert (
            len(pgfs.StreamingSelector().offer(X, np.random.default_rng(seed).permutation(y)).indices_) <= 2
        )
