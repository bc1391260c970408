import pytest
from sklearn.pipeline import make_pipeline

import pgfs
from pgfs._utils.names import Names
from pgfs.costs.shortlist import table_costs
from tests.estimators.tables import patients
from tests.estimators.test_prices import PRICES

BOTH = {"marker": 2, "scan": 9}


def on_table(costs, columns=tuple(BOTH)):
    return table_costs(costs, Names(columns, "column"), columns)


def test_one_price_list_serves_after_a_selector():
    X, y = patients(150, seed=0)
    steps = pgfs.FilterSelector("mrmr", k=2), pgfs.AcquisitionClassifier(PRICES, deciders=[], policy="greedy")
    selector, model = make_pipeline(*steps).set_output(transform="pandas").fit(X, y)
    assert model.acquirer_.costs.prices == {name: PRICES[name] for name in selector.selected_}
    assert len(pgfs.Explainer(model, selector.transform(X), y, cv=2).frontier().frame)
    assert pgfs.FilterSelector(costs=PRICES, budget=6).fit(X[["enzyme", "scan"]], y).selected_ == ["enzyme"]


def test_a_table_without_names_points_to_set_output():
    with pytest.raises(pgfs.InputError, match=r'set_output\(transform="pandas"\)'):
        pgfs.AcquisitionClassifier(PRICES).fit([[1, 2], [2, 1]], [0, 1])


def test_the_columns_that_remain_cost_what_they_did():
    costs = pgfs.Costs(
        BOTH | {"enzyme": 4},
        fees={"blood": (3, ["marker", "enzyme"]), "lab": (1, ["enzyme"])},
        panels={"imaging": (7, ["scan", "x-ray"])},
        requires={"enzyme": ["marker"], "scan": ["marker"]},
    )
    kept = on_table(costs)
    assert set(kept.features) == set(BOTH)
    assert [kept.total([name]) for name in BOTH] == [costs.total([name]) for name in BOTH] == [5, 12]


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        (pgfs.Costs({"markr": 2, "scan": 9}), "no price for 'marker'. The price list names 'markr'"),
        (pgfs.Costs(BOTH | {"age": 1}, fees={"blood": (3, ["markr"])}), "Did you mean 'marker'"),
        (pgfs.Costs(BOTH, panels={"all": (3, ["markr", "scan"])}), "Did you mean 'marker'"),
        (pgfs.Costs(BOTH | {"age": 1}, requires={"scna": ["marker"]}), "Did you mean 'scan'"),
        (pgfs.Costs(BOTH | {"age": 1}, requires={"scan": ["age"]}), "'age' must be bought before"),
    ],
)
def test_a_name_that_would_change_a_bill_is_not_passed_over(costs, message):
    with pytest.raises(pgfs.InputError, match=message):
        on_table(costs)
