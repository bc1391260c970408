import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgfs
from pgfs.selection.cells import expected_gains
from pgfs.tables.coding import code_table


def gappy(n_rows=300, known=0.3, seed=0):
    """`telling` and its `twin` follow the class; the other columns do not."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    signals = 2 * y + rng.standard_normal((2, n_rows))
    X = pd.DataFrame({"telling": signals[0], "twin": signals[1], "noise": rng.random(n_rows)})
    X["town"] = rng.integers(40, size=n_rows).astype(str)
    return X.where(rng.random(X.shape) < known).rename(index="case {}".format), y


def test_gains_equal_those_of_refitting_with_each_value():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(-1, 3, (30, 3)), np.arange(30) % 3

    def likelihoods(column):
        counts = np.array([[np.sum((column == state) & (y == c)) for c in range(3)] for state in range(3)])
        counts = counts + 10 * (counts.sum(axis=1, keepdims=True) + 1) / (counts.sum() + 3)
        return counts / counts.sum(axis=0)

    def log_chance(codes, row):
        joint = np.prod([np.ones(3), *(likelihoods(c)[c[row]] for c in codes.T if c[row] >= 0)], axis=0)
        return np.log(joint[y[row]] / joint.sum())

    gains = expected_gains(code_table(np.where(codes < 0, np.nan, codes), y), optimism=0)
    assert gains[codes < 0].min() > 0
    for row, column in np.argwhere(codes < 0):
        filled, expected = codes.copy(), -log_chance(codes, row)
        for state, chance in enumerate(likelihoods(codes[:, column])[:, y[row]]):
            filled[row, column] = state
            expected += chance * log_chance(filled, row)
        assert gains[row, column] == pytest.approx(expected)


def test_money_goes_to_telling_columns_and_of_those_to_the_cheaper():
    X, y = gappy()
    bought = pgfs.suggest_cells(X, y, budget=60)["feature"]
    assert bought.isin(["telling", "twin"]).mean() > 0.8
    bought = pgfs.suggest_cells(X, y, {"telling": 20, "twin": 1, "noise": 1, "town": 1}, budget=60)["feature"]
    assert (bought == "twin").mean() > 0.6
    assert (bought == "telling").sum() <= 1


def test_without_a_budget_every_empty_cell_is_ranked_once():
    X, y = gappy()
    cells = pgfs.suggest_cells(X, y)
    assert sorted(zip(cells["row"], cells["feature"], strict=True)) == sorted(
        X.isna().stack().loc[lambda s: s].index
    )
    assert cells["score"].is_monotonic_decreasing
    assert cells.equals(pgfs.suggest_cells(X, y))


@settings(max_examples=25)
@given(st.integers(0, 1000), st.floats(0, 400))
def test_the_bill_follows_the_price_list_and_keeps_the_budget(seed, budget):
    X, y = gappy(30, seed=seed)
    costs = pgfs.Costs(
        {"telling": 3, "twin": 2},
        fees={"blood": (5, ["telling", "twin"])},
        panels={"form": (1.5, ["noise", "town"])},
        requires={"twin": ["noise"]},
    )
    cells = pgfs.suggest_cells(X, y, costs, budget=budget)
    assert cells["price"].sum() <= budget + 1e-9
    assert len(cells) == X.isna().to_numpy().sum() or cells["price"].sum() > budget - 8.5
    for row, own in cells.groupby("row"):
        names, empty = own["feature"].tolist(), X.columns[X.loc[row].isna()]
        blood, form = {"telling", "twin"} & {*names}, {"noise", "town"} & {*names}
        assert own["price"].sum() == sum(map(costs.prices.get, blood)) + 5 * bool(blood) + 1.5 * bool(form)
        assert not form or form == {"noise", "town"} & {*empty}
        if "twin" in names and "noise" in empty:
            assert names.index("noise") < names.index("twin")


def test_free_cells_come_first_even_with_no_money():
    X, y = gappy()
    cells = pgfs.suggest_cells(X, y, {"telling": 1, "twin": 1, "noise": 0, "town": 1}, budget=0)
    assert cells["feature"].tolist() == ["noise"] * X["noise"].isna().sum()


def test_columns_that_are_empty_or_constant_so_far_are_explored():
    X = pd.DataFrame({"new": [None] * 40, "rare": [0, 0, *[None] * 38], "full": np.arange(40) % 3})
    cells = pgfs.suggest_cells(X, np.arange(40) % 2, {"new": 1, "rare": 1}, budget=20)
    assert set(cells["feature"]) == {"new", "rare"}
    assert (cells["gain"] > 0).all()


def test_unavailable_cells_and_what_needs_them_are_passed_over():
    X, y = gappy(known=0.1)
    barred = [(row, "noise") for row in X.index[X["noise"].isna()]]
    costs = pgfs.Costs(1, requires={"twin": ["noise"]})
    cells = pgfs.suggest_cells(X, y, costs, unavailable=barred, features=["twin", "noise", "town"])
    assert set(cells["feature"]) == {"twin", "town"}
    assert X.loc[cells.query("feature == 'twin'")["row"], "noise"].notna().all()


def test_a_prerequisite_that_is_filled_needs_nothing_itself():
    X, y = gappy()
    barred = [(row, "town") for row in X.index[X["town"].isna()]]
    costs = pgfs.Costs(1, requires={"twin": ["noise"], "noise": ["town"]})
    cells = pgfs.suggest_cells(X, y, costs, unavailable=barred)
    can = X["twin"].isna() & (X["noise"].notna() | X["town"].notna())
    assert (can & X["town"].isna()).any()
    assert set(cells.query("feature == 'twin'")["row"]) == set(X.index[can])


def test_a_complete_table_gives_an_empty_list():
    cells = pgfs.suggest_cells(np.eye(4), [0, 1, 0, 1], {}, budget=5)
    assert cells.empty
    assert cells.columns.tolist() == ["row", "feature", "price", "gain", "score"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budget": -1}, "budget must be"),
        ({"costs": {"telling": 1}}, "no price for 'noise'"),
        ({"y": [0, 1]}, "300 rows, but there are 2 labels"),
        ({"y": np.eye(2)[gappy()[1]]}, "single target"),
        ({"y": None}, "y is None"),
        ({"X": gappy()[0].rename(index={"case 1": "case 0"})}, "labelled 'case 0'"),
        ({"unavailable": [("nobody", "twin")]}, "nobody"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(pgfs.InputError, match=message):
        pgfs.suggest_cells(**dict(zip("Xy", gappy(), strict=True)) | change)


def test_an_earlier_list_can_be_given_as_unavailable():
    X, y = gappy(60)
    first = pgfs.suggest_cells(X, y, budget=10, unavailable=None)
    second = pgfs.suggest_cells(X, y, budget=10, unavailable=first)
    assert len(first) == len(second) == 10
    assert first.merge(second, on=["row", "feature"]).empty


def test_absent_labels_are_not_blamed_on_a_classifier():
    with pytest.raises(pgfs.InputError, match=r"^Learning from a table requires y"):
        pgfs.suggest_cells(gappy(20)[0], None)


def test_a_long_list_gets_a_smaller_random_factor_than_a_short_one():
    X, y = gappy(known=0.05)

    def blur(budget):
        best = pgfs.suggest_cells(X, y, budget=budget, features=["noise"]).iloc[0]
        return np.log(best["score"] / best["gain"])

    assert 0 < blur(250) < blur(2) / 5
