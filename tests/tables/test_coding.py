import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from pgfs import InputError
from pgfs.tables.coders import MISSING, UNSEEN, Bins, Categories
from pgfs.tables.coding import code_table, count, count_by_class
from pgfs.tables.matrix import as_matrix
from pgfs.tables.packed import code_states, count_joints
from pgfs.tables.schema import MAX_CATEGORIES
from pgfs.tables.targets import CodedTarget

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


def test_only_the_commonest_of_very_many_categories_are_kept():
    towns = [f"town {row % 100}" for row in range(300)] + ["city"] * 50
    coder = code_table({"town": towns}, np.arange(350) % 2).coders[0]
    assert len(coder.states) == MAX_CATEGORIES
    assert coder.code("city") >= 0
    assert sum(coder.code(town) == UNSEEN for town in set(towns)) == 101 - MAX_CATEGORIES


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
