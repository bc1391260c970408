import pytest
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from pgfs import Costs, EmbeddedSelector, FilterSelector, WrapperSelector
from pgfs.selection.wrappers import SEARCHES
from tests.selection.references import continuous

SELECTORS = [
    *(
        FilterSelector(criterion)
        for criterion in ("mutual_information", "bayesian_accuracy", "mrmr", "jmi", "cmim", "cfs")
    ),
    *(WrapperSelector(GaussianNB(), search) for search in SEARCHES),
    EmbeddedSelector(),
]
PRICES = {f"x{column}": 1 for column in range(7)}


@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
def test_the_bill_is_within_the_budget(selector):
    costs = Costs(
        PRICES | {"x0": 50},
        fees={"blood": (3, ["x1", "x2"])},
        panels={"scan": (1.5, ["x4", "x5"])},
        requires={"x3": ["x6"]},
    )
    for budget in 2, 5, 7:
        fitted = clone(selector).set_params(costs=costs, budget=budget).fit(*continuous(400))
        assert 0 < fitted.cost_ == costs.total(fitted.selected_) <= budget


@pytest.mark.parametrize(
    "selector", [FilterSelector(), FilterSelector("cmim"), WrapperSelector(GaussianNB())], ids=repr
)
def test_neither_one_dear_column_nor_one_cheap_one_takes_the_budget_wrongly(selector):
    X, y = continuous(2000)
    blurred = X.copy()
    blurred[:, 0] += 0.6 * X[::-1, 0]
    several_cheap = clone(selector).set_params(costs=PRICES | {"x0": 3}, budget=3).fit(blurred, y)
    assert set(several_cheap.selected_) == {"x1", "x2", "x3"}
    one_dear = clone(selector).set_params(costs=dict.fromkeys(PRICES, 100) | {"x1": 1}, budget=100).fit(X, y)
    assert one_dear.selected_ == ["x0"]
