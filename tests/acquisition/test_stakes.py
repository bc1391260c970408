"""A case's own stake, the default error cost, panels, and what results and sessions give to programs."""

import asyncio
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import pgfs
from tests.oracles import asia, joint, mutual_information, naive_bayes, parity_network

NETWORK, COSTS = pgfs.example_network(), pgfs.example_costs()
CASES = NETWORK.sample(60, random_state=0)


class Wary:
    def choose(self, belief, prices):
        return min(prices, key=prices.get) if belief.risk > 20 else None


def fever(error_cost=200, **options):
    return pgfs.Acquirer(NETWORK, "illness", COSTS, error_cost=error_cost, **options)


POLICIES = ["greedy", "lookahead", "optimal", "etana", "fast-etana", "ifc2f", "isec", Wary()]


@pytest.mark.parametrize("policy", [policy for policy in POLICIES if policy != "fast-etana"])
@pytest.mark.parametrize("stake", [0.125, 6])
def test_a_stake_multiplies_the_error_costs(policy, stake):
    staked = fever(policy=policy).acquire_many(CASES, stake=stake)
    assert staked.order.equals(fever(200 * stake, policy=policy).acquire_many(CASES).order)
    assert not staked.order.equals(fever(policy=policy).acquire_many(CASES).order)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_batch_with_a_stake_a_row_equals_its_cases(policy):
    acquirer, stakes = fever(policy=policy), 10 ** np.random.default_rng(0).uniform(-1, 1, len(CASES))
    stakes[:20] = [0, 1] * 10
    batch = acquirer.acquire_many(CASES.assign(loan=stakes), stake="loan")
    results = [
        acquirer.acquire(case, stake=stake)
        for case, stake in zip(CASES.to_dict("records"), stakes, strict=True)
    ]
    assert batch.costs.tolist() == [result.cost for result in results]
    assert batch.stop_reasons.tolist() == [result.stop_reason for result in results]
    assert batch.posteriors.to_numpy() == pytest.approx(np.array([result.posterior for result in results]))


def test_many_distinct_stakes_need_few_searches_and_lower_the_total_cost():
    cases, acquirer = NETWORK.sample(20_000, random_state=1), fever()
    stakes = 10 ** np.random.default_rng(0).uniform(-1, 1, len(cases))

    def total(batch):
        return (batch.costs + 200 * stakes * (batch.decisions != cases["illness"].astype(str))).mean()

    assert total(acquirer.acquire_many(cases, stake=stakes)) < 0.95 * total(
        fever(200 * stakes.mean()).acquire_many(cases)
    )
    assert len(acquirer.planner._choices) < 2000


def test_a_session_keeps_its_stake():
    acquirer, case = fever(), CASES.iloc[1]
    session = acquirer.resume(acquirer.start(stake=8).to_json())
    assert session.belief.risk == pytest.approx(8 * acquirer.start().belief.risk)
    result = session.finish(case)
    assert result.features == asyncio.run(acquirer.acquire_async(case.get, stake=8)).features
    assert result.features != acquirer.acquire(case).features
    assert "the stake is 8" in str(result)


@pytest.mark.parametrize(
    ("stake", "message"),
    [
        (-1, "stake must be"),
        ([1, 2], "a number for each of 60 rows"),
        ([1.0] * 59 + [np.nan], "stake of row 59"),
        ("fever", "stake of row 0"),
        (pd.Series(1, range(1, 61)), "same index"),
    ],
)
def test_a_bad_stake_is_named(stake, message):
    with pytest.raises(pgfs.InputError, match=message):
        fever().acquire_many(CASES, stake=stake)


@pytest.mark.parametrize(
    ("prior", "costs"),
    [
        (0.07, {"a": 1, "b": 1, "lab": 23}),
        (0.001, 1),
        (0.3, pgfs.Costs({"a": 1, "b": 1, "lab": 1}, fees={"draw": (500, ["lab"])})),
        (0.3, pgfs.Costs({"a": 500, "b": 1, "lab": 1}, requires={"lab": ["a"]})),
    ],
)
def test_with_nothing_set_the_rare_or_dear_to_find_are_found(prior, costs):
    network = naive_bayes(prior, {"a": 0.52, "b": 0.52, "lab": 0.9999})
    result = pgfs.Acquirer(network, "y", costs).acquire({"a": 0, "b": 0, "lab": 1})
    assert result.decision == "1"
    assert f"an error costs {result.error_cost:,.0f})" in str(result)


def test_a_panel_is_scored_as_a_whole():
    pair = pgfs.Costs({"w0": 1}, panels={"pair": (1, ["a", "b"])})
    assert pgfs.Acquirer(parity_network(), "y", pair, confidence=0.9).start().next() == "a"


@pytest.mark.parametrize("size", [3, 14])
def test_copies_in_a_panel_do_not_add_up(size):
    """The larger panel has too many outcomes to enumerate."""
    tables = naive_bayes(0.5, {"hidden": 0.75, "alone": 0.85}).to_tables()
    copies = {f"copy{k}": (["0", "1"], ["hidden"], [[0.99, 0.01], [0.01, 0.99]]) for k in range(size)}
    network = pgfs.Network.from_tables(tables | copies)
    each, alone = (mutual_information(joint(network, ["y", name])) for name in ("copy0", "alone"))
    assert 2 * each < alone < size * each
    costs = pgfs.Costs({"alone": 1}, panels={"copies": (1, list(copies))})
    assert pgfs.Acquirer(network, "y", costs, confidence=0.99).start().next() == "alone"


def test_a_wide_panel_takes_memory_in_proportion():
    def peak(size):
        tests = {f"x{k}": 0.55 for k in range(size)}
        network = naive_bayes(0.5, tests | {"first": 0.6})
        costs = pgfs.Costs({"first": 1}, panels={"all": (5, list(tests))}, requires={"x0": ["first"]})
        case = network.sample(1, 0).iloc[0]
        tracemalloc.start()
        result = pgfs.Acquirer(network, "y", costs, error_cost=1000, policy="greedy").acquire(case)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (len(result.features), result.cost) == (size + 1, 6)
        return most

    peak(100)
    assert peak(800) < 10 * peak(100)


def test_to_dict_is_plain_json():
    acquirer = pgfs.Acquirer(asia(), "lung", {"xray": 3, "dysp": 1}, error_cost=5000)
    result = acquirer.acquire({"xray": np.str_("yes")}, known={"smoke": "yes"})
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert plain == result.to_dict()
    assert (plain["decision"], plain["features"], plain["cost"]) == (result.decision, ["xray"], 3)
    assert plain["posterior"] == result.posterior.to_dict()
    assert {"feature": "dysp", "value": None, "outcome": "unavailable", "price": 0} in plain["steps"]


def test_a_copy_goes_its_own_way_and_a_price_is_what_is_then_paid():
    session = fever(5000).start()
    while session.next():
        twin, spent, price = session.copy(), session.cost, session.price()
        twin.skip()
        assert (session.cost, twin.cost) == (spent, spent)
        session.observe(session.next(), CASES[session.next()][1])
        assert session.cost == spent + price
        assert session.belief.posterior.tolist() == session.posterior.tolist()
    assert session.result().features == fever(5000).acquire(CASES.iloc[1]).features


def test_with_budget_equals_a_new_acquirer():
    changed, new = (
        fever(confidence=0.99).with_budget(15, error_cost=None),
        fever(None, mean_budget=15, confidence=0.99),
    )
    assert changed.fingerprint == new.fingerprint
    assert changed.acquire_many(CASES).order.equals(new.acquire_many(CASES).order)
    both = pgfs.Acquirer(asia(), ["lung", "tub"], error_cost=100).with_budget(
        error_cost={"lung": 9, "tub": 1}
    )
    assert (
        both.fingerprint
        == pgfs.Acquirer(asia(), ["lung", "tub"], error_cost={"lung": 9, "tub": 1}).fingerprint
    )
