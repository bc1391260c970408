"""Tables and labels as users bring them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

import pgfs
from pgfs import FilterSelector, WrapperSelector
from pgfs._utils import threads
from tests.selection.references import continuous, discrete, messy


@pytest.mark.parametrize("gaps", [False, True])
def test_category_columns_score_as_their_text_does(gaps):
    X, y = discrete()
    text = pd.DataFrame(np.array(["d", "b", "c", "a"])[X]).add_prefix("c").assign(same="a")
    text = text.mask(np.eye(*text.shape, dtype=bool) & gaps)
    kinds = pd.CategoricalDtype(["d", "unused", "a", "c", "b"])
    table, criteria = text.astype(kinds).assign(c0=text["c0"].astype("category")), [*pgfs.CRITERIA, "relieff"]
    pd.testing.assert_frame_equal(
        pgfs.score_features(table, y, criteria), pgfs.score_features(text, y, criteria)
    )
    selector = FilterSelector(k=1).fit(table, y)
    assert selector.transform(table)[1:, 0].tolist() == text["c0"][1:].tolist()
    assert selector.set_output(transform="pandas").transform(table).equals(table[["c0"]])


def test_a_dict_of_columns_and_numbers_for_names():
    X, y = discrete(columns=4)
    for table in dict(zip([10, 20, 30, 40], X.T, strict=True)), pd.DataFrame(X, columns=[10, "b", 30, 40]):
        selector = FilterSelector(k=1, bins={10: [1.5]}).fit(table, y)
        assert selector.selected_ == ["10"]
        np.testing.assert_array_equal(selector.transform(table), X[:, :1])


def test_an_estimator_that_needs_dense_input_gets_each_subset_so():
    X, y = continuous()
    search = WrapperSelector(GaussianNB(), k=2, cv=2)
    assert search.fit(sparse.csr_array(X), y).selected_ == search.fit(X, y).selected_


@pytest.mark.filterwarnings("error")
def test_a_constant_column_does_not_make_a_search_warn():
    X, y = messy()
    assert WrapperSelector(GaussianNB(), k=1, cv=2).fit(X[["same", "dose"]], y).selected_ == ["dose"]


def test_rows_that_cannot_be_split_get_our_own_error():
    X, y = continuous()
    search = WrapperSelector(GaussianNB(), k=1)
    for arguments, message in [
        ((X, [*y[:3], None, *y[4:]]), "missing .* position 3"),
        ((X, y, [1, 2]), "groups has 2"),
        ((X[:3], y[:3]), "cannot be split"),
        ((X, X[:, 0]), "continuous"),
    ]:
        with pytest.raises(pgfs.InputError, match=message):
            search.fit(*arguments)


def test_a_generator_is_a_random_state():
    X, y = continuous()
    for make in (
        pgfs.EmbeddedSelector,
        pgfs.OnlineSelector,
        lambda **seed: pgfs.StreamingSelector("grafting", **seed),
    ):
        first, second = (make(random_state=np.random.default_rng(1)).fit(X, y).selected_ for _ in range(2))
        assert first == second


def test_text_that_spells_numbers_is_numbers_however_small_the_first_batch():
    y = discrete()[1]
    X = pd.DataFrame({"weight": (np.arange(300) // 4).astype(str)})
    streamed = FilterSelector(k=1).partial_fit(X[:9], y[:9]).partial_fit(X[9:], y[9:])
    np.testing.assert_array_equal(streamed.scores_, FilterSelector(k=1).fit(X.astype(int), y).scores_)


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
def test_threads_count_as_one_does(form, monkeypatch):
    monkeypatch.setattr(threads, "_CELLS_A_THREAD", 1)
    X, y = discrete(701)
    X = np.column_stack([X - 2, np.arange(701) // -100, continuous(701)[0]])
    pd.testing.assert_frame_equal(
        pgfs.score_features(form(X), y, "mdl", n_jobs=3), pgfs.score_features(X, y, "mdl"), check_exact=True
    )
