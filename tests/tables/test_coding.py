import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_wine

import pgfs
from pgfs import InputError
from pgfs._utils.names import Names
from pgfs._utils.options import as_weights
from pgfs.learning.sampling import fill_gaps
from pgfs.tables.coders import MISSING, UNSEEN, Bins, Categories
from pgfs.tables.coding import code_table, count, count_by_class
from pgfs.tables.matrix import MAX_CATEGORIES, as_matrix
from pgfs.tables.packed import code_states, count_joints
from pgfs.tables.targets import CodedTarget, label_frame, read_target

COLUMNS = {
    "dose": [1.5, None, 9.0, 1.5],
    "colour": ["red", "blue", None, "red"],
    "flag": [True, False, True, None],
}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
LABELS = ["a", "b", "b", "a"]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).astype({"colour": "category"}),
        pl.DataFrame(COLUMNS),
        np.array(ROWS, object),
        ROWS,
    ],
    ids=["pandas", "nullable", "categorical", "polars", "numpy", "lists"],
)
def test_every_container_gives_the_same_codes(table):
    coded = code_table(table, LABELS)
    assert coded.codes.tolist() == [[0, 1, 1], [MISSING, 0, 0], [1, MISSING, 1], [0, 1, MISSING]]
    assert [type(coder) for coder in coded.coders] == [Bins, Categories, Categories]


def test_columns_that_tell_nothing_get_one_state():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "serial": rng.permutation(300)[:200] + 5000,
            "name": [f"case {row}" for row in range(200)],
            "constant": 3.5,
            "empty": np.nan,
            "none": None,
            "income": rng.choice(10**6, 200, replace=False),
        }
    )
    sizes = code_table(frame, np.arange(200) % 2).sizes
    assert sizes[:-1].tolist() == [1] * 5
    assert sizes[-1] > 1


def test_a_model_keeps_every_category_and_a_selector_the_commonest():
    table = {"town": [f"town {row % 300}" for row in range(900)] + ["city"] * 50 + ["hamlet"]}
    y = np.arange(951) % 2
    coded = code_table(table, y)
    assert [coded.coders[0].states[code] for code in coded.codes[:, 0]] == table["town"]
    assert len(pgfs.NaiveBayes().fit(table, y).network_.states("town")) == 302
    coder = as_matrix(table).coders[0]
    assert len(coder.states) == MAX_CATEGORIES
    assert (coder.code("city") >= 0, coder.code("hamlet")) == (True, UNSEEN)


def test_either_unicode_form_is_one_category_and_one_name():
    cafe, apart = "Café", unicodedata.normalize("NFD", "Café")
    table = pd.DataFrame({cafe: [cafe, apart, "Nord", "Nord"] * 5, "y": [0, 0, 1, 1] * 5})
    network = pgfs.learn_network(table, "y", "naive")
    assert len(network.states(apart)) == 2
    assert len(pgfs.NaiveBayes().fit(table[[cafe]], table["y"]).network_.states(cafe)) == 2
    result = pgfs.Acquirer(network, "y", costs={apart: 3}, error_cost=100).acquire({apart: apart})
    assert (result.decision, result.cost) == (0, 3)
    assert Names([cafe, "café"]).find(apart) == 0


@pytest.mark.parametrize("bins", [None, 3, {"alcohol": [13]}, lambda values, _: np.quantile(values, [0.3])])
def test_bins_mean_the_same_to_every_learner_and_selector(bins):
    X, y = load_wine(return_X_y=True, as_frame=True)
    X = X.assign(dark=X["hue"] < 1)
    learned = pgfs.learn_network(X.assign(target=y), "target", "naive", bins=bins)
    counted = pgfs.NaiveBayes(bins=bins).partial_fit(X[:50], y[:50]).partial_fit(X[50:], y[50:]).network_
    for name in learned.variables:
        assert counted.states(name) == learned.states(name)
        np.testing.assert_allclose(counted.table(name), learned.table(name))
    for selector in (
        pgfs.FilterSelector(bins=bins).fit(X, y),
        pgfs.FilterSelector(bins=bins).partial_fit(X, y),
    ):
        assert bins is None or selector.cuts_["alcohol"].tolist() == learned.coder("alcohol").cuts


@pytest.mark.parametrize("bins", [None, 5, lambda values, _: np.quantile(values, [0.3])])
def test_whole_weights_cut_as_repeated_rows_do(bins):
    rng = np.random.default_rng(0)
    X, times = rng.normal(size=(400, 3)), rng.integers(0, 4, 400)
    y = X[:, 0] + rng.normal(0, 0.2, 400) > 1.3
    weighted = code_table(X, y, bins=bins, weights=as_weights(times, 400))
    repeated = code_table(X.repeat(times, 0), y.repeat(times), bins=bins)
    assert [coder.cuts for coder in weighted.coders] == [coder.cuts for coder in repeated.coders]


def test_a_fold_is_recut_as_if_it_were_the_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=300), "ward": rng.choice(list("abc"), 300)}).mask(
        rng.random((300, 2)) < 0.1
    )
    y, rows = (X["x"] > 0.5).to_numpy(), np.arange(300) % 3 > 0
    whole, alone = code_table(X, y), code_table(X[rows], y[rows])
    fold = whole.rows(rows).recut()
    assert np.array_equal(fold.codes, alone.codes)
    assert np.array_equal(whole.coded_by(fold.coders).codes[:, 0], alone.coders[0].code_column(X["x"]))


def test_one_rule_says_whether_a_target_is_numeric():
    X, rare = np.random.default_rng(0).normal(size=(300, 2)), np.r_[np.arange(294) % 20, 20:26]
    assert code_table(X, rare, task="auto").numbers.tolist() == read_target(rare).numbers.tolist() == [*rare]
    with pytest.warns(pgfs.InputWarning, match="26 different numbers .* Each is taken for a class"):
        label_frame(pd.DataFrame(X), rare, Names([]))
    for classes in np.arange(300) % 26, pd.Series(rare, dtype="category"), rare.astype(str):
        assert code_table(X, classes, task="auto").numbers is read_target(classes).numbers is None


def test_gaps_are_filled_from_their_own_class():
    cells, classes = (
        np.array([[1, 7], [np.nan, np.nan], [2, np.nan], [np.nan, np.nan]]),
        np.array([0, 0, 1, 1]),
    )
    for table in cells, np.nan_to_num(cells, nan=-1).astype(int):
        assert fill_gaps(table, classes, np.random.default_rng(0)).tolist() == [
            [1, 7],
            [1, 7],
            [2, 7],
            [2, 7],
        ]


def test_numbers_written_as_text_are_binned():
    assert isinstance(code_table({"x": ["0.5", "1.5", "2", None]}, LABELS).coders[0], Bins)


@pytest.mark.parametrize(
    ("table", "labels", "message"),
    [
        (COLUMNS, ["a", None, "b", "a"], "missing .* in 1 of 4 rows, first at position 1"),
        (COLUMNS, [0, np.nan, 1, 1], "missing"),
        (COLUMNS, [0.5, 1.2, 3.3, 0.1], "continuous"),
        (COLUMNS, LABELS[:3], "4 rows, but there are 3 labels"),
        ({"dose": [1.5, 2.5, "high", 4.0]}, LABELS, "Row 2: 'dose' holds numbers, but 'high'"),
        ({"dose": [1, 2, [3], 4]}, LABELS, "'dose' holds a list"),
        ({"day": pd.date_range("2020", periods=4)}, LABELS, "'day' holds dates"),
        (pd.DataFrame(np.eye(4), columns=list("abca")), LABELS, "More than one column is called 'a'"),
        ([1, 2, 3, 4], LABELS, "Reshape"),
        (sparse.eye_array(4), LABELS, "sparse"),
    ],
)
def test_bad_tables_are_explained(table, labels, message):
    with pytest.raises(InputError, match=message):
        code_table(table, labels)


def test_counts_match_pandas():
    rng = np.random.default_rng(0)
    codes, classes = rng.integers(-2, 3, (500, 2)), rng.integers(4, size=500)
    for column, table in zip(codes.T, count_by_class(codes, classes), strict=True):
        expected = pd.crosstab(column, classes).loc[0:].to_numpy()
        assert np.array_equal(table, expected)
        assert np.array_equal(count(np.column_stack([column, classes]), [3, 4]), expected)


@pytest.mark.parametrize("rows", [1, 63, 64, 65, 2048, 4200])
def test_the_compiled_count_is_the_plain_one_at_the_edges_of_its_blocks(rows):
    rng = np.random.default_rng(rows)
    X, target = rng.integers(0, [2, 3, 7, 30], (rows, 4)), CodedTarget.of_codes(rng.integers(2, size=rows))
    coded, binning = code_states(as_matrix(X))
    joints = count_joints(coded, binning, target)
    for column, codes in enumerate(coded.columns(range(4)).T):
        expected = count(np.column_stack([target.classes, codes]), [target.n_classes, coded.sizes[column]])
        assert np.array_equal(joints.of(column), expected)
