import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgfs
from tests.oracles import asia, every_case, naive_bayes

NETWORK = naive_bayes(0.4, {"a": 0.7, "b": 0.75, "c": 0.8, "d": 0.85, "useless": 0.5})
CASE = {"a": 0, "b": 1, "c": 0, "d": 1, "useless": 0}
POLICIES = ["greedy", "lookahead", "auto"]


def acquire(costs, case=CASE, known=None, **options):
    return pgfs.Acquirer(NETWORK, "y", costs, **options).acquire(case, known)


def test_a_mapping_says_what_can_be_bought_and_one_price_sells_everything_else():
    assert pgfs.Acquirer(NETWORK, "y", {" A": 1}).features == ("a",)
    assert pgfs.Acquirer(NETWORK, "y", 2).costs.prices == dict.fromkeys(CASE, 2)


def test_a_fee_is_paid_once_and_only_with_a_purchase():
    costs = pgfs.Costs({"c": 1, "d": 1}, fees={"draw": (2.5, ["c", "d"])})
    assert [step.price for step in acquire(costs, confidence=1).steps] == [3.5, 1]
    assert [step.price for step in acquire(costs, {"c": 0}, confidence=1).steps] == [0, 3.5]
    assert acquire(costs, known={"d": 1}, confidence=1).cost == 3.5


@pytest.mark.parametrize("policy", [*POLICIES, "optimal"])
def test_a_panel_is_bought_whole(policy):
    result = acquire(
        pgfs.Costs({}, panels={"kit": (4, ["useless", "c", "d"])}), error_cost=100, policy=policy
    )
    assert (sorted(result.features), result.cost) == (["c", "d", "useless"], 4)


@pytest.mark.parametrize(("panel", "features", "cost"), [(2.5, "abcd", 2.5), (50, "d", 2)])
def test_a_feature_sold_both_ways_is_bought_the_better_way(panel, features, cost):
    costs = pgfs.Costs({"d": 2}, panels={"kit": (panel, list("abcd"))})
    result = acquire(costs, error_cost=100, policy="lookahead")
    assert (sorted(result.features), result.cost) == (list(features), cost)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_prerequisite_is_bought_first_although_it_tells_nothing(policy):
    costs = pgfs.Costs({"d": 1, "useless": 1}, requires={"d": "useless"})
    assert acquire(costs, policy=policy).features == ["useless", "d"]
    assert acquire(costs, known={"useless": 0}, policy=policy).features == ["d"]
    assert acquire(costs, {"d": 1}, policy=policy).features == []
    assert acquire(costs, budget=1.5, policy=policy).features == []


@pytest.mark.parametrize("policy", [*POLICIES, "optimal", "etana", "ifco", "isec"])
@pytest.mark.parametrize("useless", [0, None])
def test_a_known_prerequisite_is_met_without_its_own(policy, useless):
    costs = pgfs.Costs({"d": 1, "a": 1, "useless": 1}, requires={"d": "a", "a": "useless"})
    acquirer, case = pgfs.Acquirer(NETWORK, "y", costs, policy=policy), CASE | {"useless": useless}
    assert acquirer.acquire(case, {"a": 0}).features == ["d"]
    assert acquirer.acquire_many(pd.DataFrame([case]), ["a"]).costs.tolist() == [1]
    session = acquirer.start({"a": 0})
    session.observe("d", 1)
    assert session.cost == 1


def test_free_features_are_read_first_whatever_they_tell():
    assert acquire({"d": 1, "useless": 0}).features == ["useless", "d"]
    assert acquire({"d": 1, "useless": 0}, budget=0).features == ["useless"]


def test_rounding_neither_breaks_nor_wastes_a_budget():
    result = acquire({"c": 0.1, "d": 0.2}, budget=0.3, policy="greedy")
    assert (len(result.features), result.cost) == (2, 0.3)


@settings(max_examples=40)
@given(st.lists(st.integers(0, 6), min_size=6, max_size=6), st.integers(0, 15), st.sampled_from(POLICIES))
def test_the_bill_is_the_price_of_what_was_bought_and_within_the_budget(prices, budget, policy):
    costs = pgfs.Costs(
        dict(zip(["a", "b", "useless"], prices, strict=False)),
        fees={"draw": (prices[3], ["a", "c"]), "travel": (prices[4], ["a", "b"])},
        panels={"kit": (prices[5], ["c", "d"])},
        requires={"d": ["b"], "b": ["useless"]},
    )
    frame, _ = every_case(NETWORK, list(CASE), ["y"])
    batch = pgfs.Acquirer(NETWORK, "y", costs, budget=budget, policy=policy).acquire_many(frame)
    for row, bought in batch.acquired.iterrows():
        assert batch.costs[row] == costs.total(bought.index[bought]) <= budget
        assert bought["c"] == bought["d"] <= bought["b"] <= bought["useless"]


@pytest.mark.parametrize("policy", ["greedy", "auto"])
def test_a_mean_budget_holds_on_other_cases_and_hard_ones_get_more(policy):
    network = naive_bayes(0.4, {f"x{k}": 0.62 + 0.02 * k for k in range(9)})
    costs = (
        pgfs.Acquirer(network, "y", mean_budget=4, policy=policy)
        .acquire_many(network.sample(20_000, 1))
        .costs
    )
    assert 3.5 < costs.mean() <= 4 < costs.max()


@pytest.mark.parametrize("policy", ["greedy", "auto", "etana"])
def test_a_mean_budget_that_the_best_test_would_leap_over_buys_the_next_best(policy):
    network, costs = naive_bayes(0.5, {"weak": 0.55, "strong": 0.99}), {"weak": 2, "strong": 10}
    acquirer = pgfs.Acquirer(network, "y", costs, mean_budget=3, policy=policy)
    assert acquirer.acquire({"weak": 1, "strong": 1}).features == ["weak"]
    session = acquirer.start()
    session.observe("strong", 1)  # a person is held to no cap that they did not set
    assert session.result().cost == 10


def test_a_mean_budget_only_caps():
    free = pgfs.Acquirer(NETWORK, "y", error_cost=20).acquire(CASE).features
    assert pgfs.Acquirer(NETWORK, "y", error_cost=20, mean_budget=50).acquire(CASE).features == free
    assert pgfs.Acquirer(NETWORK, "y", mean_budget=0).acquire(CASE).features == []


def test_the_default_error_cost_is_shown():
    result = acquire({"a": 0, "b": 1, "c": 3, "d": 20})
    assert result.error_cost == 2000
    assert "an error costs 2,000" in str(result)


@pytest.mark.parametrize(
    "error_cost",
    [
        {"yes": 2000, "No ": 50},
        "balanced",
        pd.DataFrame({"no": {"no": 0, "yes": 2000}, "yes": {"no": 50, "yes": 0}}),
    ],
)
def test_a_rare_disease_is_found_when_missing_it_costs_more(error_cost):
    def decide(error_cost):
        return (
            pgfs.Acquirer(asia(), "lung", {"xray": 1}, error_cost=error_cost)
            .acquire({"xray": "yes"})
            .decision
        )

    assert (decide(error_cost), decide(500)) == ("yes", "no")


def test_a_price_list_with_groups():
    frame = pd.DataFrame(
        [["a", 1, None, 1], ["b", 7.27, "blood", 5.17], ["c", 5.2, "blood", 3.1], ["d", None, None, None]],
        columns=["Feature", "cost ", "group", "cost_in_group"],
    )
    assert pgfs.Costs.from_frame(frame) == pgfs.Costs(
        {"a": 1, "b": 5.17, "c": 3.1}, {"blood": (2.1, ["b", "c"])}
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {"a": -1}}, "price of 'a' must be"),
        ({"costs": {"a": np.nan}}, "price of 'a' must be"),
        ({"costs": {"a": "1"}}, "price of 'a' must be"),
        ({"costs": [1, 2]}, "not a mapping"),
        ({"costs": {"usless": 1}}, "Did you mean 'useless'"),
        ({"costs": {"a": 1, "A": 2}}, "twice"),
        ({"costs": pgfs.Costs({"a": 1}, fees={"f": (1, ["b"])})}, "'b', which has no price"),
        (
            {"costs": pgfs.Costs({"c": 1}, panels={"p": (1, ["a", "b"])}, requires={"a": "c", "c": "b"})},
            "circle",
        ),
        ({"error_cost": {"0": 1}}, "does not so name '1'"),
        ({"error_cost": {"0": 1, "2": 1}}, "'2' is not a state of 'y'"),
        ({"error_cost": "balance"}, "'balanced'"),
        ({"error_cost": -1}, "error_cost must be"),
        ({"budget": -1}, "budget must be"),
        ({"confidence": 95}, "at most 1"),
        ({"confidence": 0.55}, "met before any test.*error_cost"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(pgfs.InputError, match=message):
        pgfs.Acquirer(NETWORK, "y", **options)


def test_circular_prerequisites_are_refused():
    with pytest.raises(pgfs.InputError, match="circle"):
        pgfs.Costs(1, requires={"a": ["b"], "b": ["a"]})


def test_the_total_takes_the_cheapest_mix_of_panels():
    prices = {"a": 5, "b": 5, "c": 5}
    assert pgfs.Costs(prices, panels={"p": (6, ["a", "b"]), "q": (7, prices)}).total(prices) == 7
    assert pgfs.Costs(prices, {"f": (100, ["c"])}, {"p": (6, prices)}).total(["a", "b"]) == 10


def test_a_price_past_the_budget_changes_nothing():
    cases = asia().sample(200, 0)
    prices = {"xray": 10, "smoke": 1, "dysp": 2}
    bills = [
        pgfs.Acquirer(asia(), "lung", prices | {"either": p}, budget=13).acquire_many(cases).costs
        for p in (99, 1e9)
    ]
    assert bills[0].tolist() == bills[1].tolist()


def test_features_restricts_what_is_bought_and_free_errors_decide_the_likeliest():
    assert pgfs.Acquirer(NETWORK, "y", dict.fromkeys(CASE, 1), features=["B", "c"]).features == ("b", "c")
    assert pgfs.Acquirer(asia(), "lung", error_cost=0).start().result().decision == "no"
