import numpy as np
import pandas as pd
import pytest

import pgfs
from pgfs.learning.relevance import Relevance
from pgfs.tables.coding import code_table
from tests.instancewise.synthetic import rates, syn


@pytest.fixture(scope="module")
def switched():
    rng = np.random.default_rng(0)
    X, y, _, _ = syn(4, 10_000, rng)
    return pgfs.AcquisitionClassifier(deciders=[], policy="greedy").fit(X, y), *syn(4, 300, rng)


def test_each_case_gets_the_features_of_its_own_branch(switched):
    model, X, _, truth, _ = switched
    found, false = rates(model.select_many(X), truth)
    assert found > 0.95
    assert false < 0.05


def test_one_case_is_selected_as_in_a_table_and_after_saving(switched, tmp_path):
    model, X = switched[0], switched[1][5:25]
    model.save(tmp_path / "model.pgfs")
    for k in (None, 2):
        selected = pgfs.load(tmp_path / "model.pgfs").select_many(X, k)
        assert selected.index.equals(X.index)
        for row, case in X.iterrows():
            assert set(model.select(case.to_numpy(), k)) == set(X.columns[selected.loc[row]])


def test_the_choice_does_not_carry_the_class():
    """Neither x1 nor x2 tells anything alone, so which is shown must not either."""
    rng = np.random.default_rng(1)
    (X, y, _, _), (X_test, _, _, chances) = syn(1, 6000, rng), syn(1, 2000, rng)
    model = pgfs.AcquisitionClassifier(deciders=[], policy="greedy").fit(X, y)
    by_choice = pd.Series(chances).groupby(model.select_many(X_test, 1).idxmax(axis=1)).transform("mean")
    assert np.maximum(by_choice, 1 - by_choice).mean() < 0.52


@pytest.mark.parametrize("policy", ["auto", "etana"])
def test_columns_that_the_model_left_out_are_shown_as_not_selected(policy):
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((200, 3)), columns=["a", "b", "c"])
    model = pgfs.AcquisitionClassifier(features=["a", "c"], deciders=[], policy=policy).fit(X, X["c"] > 0)
    selected = model.select_many(X, 2)
    assert selected.dtypes.eq(bool).all()
    assert selected.sum().to_dict() == {"a": 200, "b": 0, "c": 200}


def test_a_category_can_be_the_switch_and_an_empty_one_leaves_every_branch_open():
    rng = np.random.default_rng(0)
    ward, bits = rng.integers(3, size=3000), rng.random((3000, 4)) < 0.5
    frame = pd.DataFrame(bits, columns=["a", "b", "c", "noise"]).assign(ward=np.array(["A", "B", "C"])[ward])
    table = code_table(frame, bits[np.arange(3000), ward] ^ (rng.random(3000) < 0.1))
    relevance = Relevance.fit(table, table, [*range(len(table.names))])
    found = [frame.columns[relevance.of(np.array([0, 0, 0, 0, code]))].tolist() for code in (0, 1, 2, -1)]
    assert found == [["a", "ward"], ["b", "ward"], ["c", "ward"], ["a", "b", "c", "ward"]]


def test_no_column_is_relevant_to_shuffled_labels():
    X, y, _, _ = syn(6, 2000, rng := np.random.default_rng(0))
    table = code_table(X, rng.permutation(y))
    assert not Relevance.fit(table, table, [*range(len(table.names))]).columns.any()
