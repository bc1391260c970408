import numpy as np
import pandas as pd
import pytest

import pgfs
from pgfs.acquisition.policies import search
from tests.oracles import (
    asia,
    expected_loss,
    joint,
    least_loss,
    mutual_information,
    naive_bayes,
    parity_network,
    random_network,
    zero_one,
)

POLICIES = ["greedy", "lookahead", "optimal"]


@pytest.fixture(autouse=True)
def rollouts_only(monkeypatch):
    """These problems are so small that lookahead would otherwise solve them exactly."""
    work = search.optimal_work
    monkeypatch.setattr(
        search, "optimal_work", lambda problem, offers=None: work(problem) if offers is None else np.inf
    )


def random_problem(seed, n_features=5):
    network, rng = random_network(seed, fewest_states=2), np.random.default_rng(seed)
    target = max(network.variables, key=lambda name: len(network.children(name)))
    features = rng.permutation([name for name in network.variables if name != target])[:n_features].tolist()
    return network, target, dict(zip(features, rng.integers(1, 6, n_features).tolist(), strict=True))


def slow_greedy(network, target, prices, case, confidence):
    evidence = {}
    while len(evidence) < len(prices):
        posterior = joint(network, [target], evidence)
        open_ = [name for name in prices if name not in evidence]
        gains = {name: mutual_information(joint(network, [target, name], evidence)) for name in open_}
        scores = {name: gain / prices[name] for name, gain in gains.items() if gain > 1e-9}
        if posterior.max() / posterior.sum() >= confidence or not scores:
            break
        best = next(name for name, score in scores.items() if score >= max(scores.values()) * (1 - 1e-9))
        evidence[best] = network.states(best).index(case[best])
    return list(evidence)


def test_greedy_buys_what_a_slow_greedy_buys():
    bought = 0
    for seed in range(15):
        network, target, prices = random_problem(seed)
        if pgfs.posterior(network, target).max() < 0.97:
            acquirer = pgfs.Acquirer(network, target, prices, confidence=0.97)
            for case in network.sample(5, seed).to_dict("records"):
                features = acquirer.acquire(case).features
                assert features == slow_greedy(network, target, prices, case, 0.97)
                bought += len(features)
    assert bought > 100


@pytest.mark.parametrize("policy", POLICIES)
def test_two_tests_that_pay_only_together_are_bought(policy):
    prices = {"dysp": 1, "xray": 2}
    acquirer = pgfs.Acquirer(asia(), "lung", prices, error_cost=500, policy=policy)
    assert (acquirer.start().ranking()["worth"] == 0).all()
    best = least_loss(asia(), "lung", prices, zero_one(500))
    assert best < 0.055 * 500 * 0.8
    assert expected_loss(acquirer, zero_one(500)) <= best * 1.03


def test_greedy_sees_that_four_weak_tests_would_change_the_decision():
    network = naive_bayes(0.05, dict.fromkeys("abcdef", 0.7))
    acquirer = pgfs.Acquirer(network, "y", 1, error_cost=5000, policy="greedy")
    assert expected_loss(acquirer, zero_one(5000)) == pytest.approx(
        least_loss(network, "y", dict.fromkeys("abcdef", 1), zero_one(5000)), rel=0.01
    )


@pytest.mark.parametrize("seed", range(30))
def test_optimal_equals_exhaustive_recursion(seed):
    network, target, prices = random_problem(seed)
    a, b, c, d, _ = prices
    costs = pgfs.Costs(
        prices, fees={"fee": (3, [a, b])} if seed % 2 else None, requires={c: [d]} if seed % 3 else None
    )
    budget, states = (7 if seed % 5 < 2 else np.inf), network.states(target)
    loss = np.random.default_rng(seed).uniform(20, 400, [len(states)] * 2) * (1 - np.eye(len(states)))
    table = pd.DataFrame(loss, states, states)
    best = least_loss(network, target, costs, loss, budget)
    losses = {
        policy: expected_loss(
            pgfs.Acquirer(network, target, costs, error_cost=table, budget=budget, policy=policy), loss
        )
        for policy in POLICIES
    }
    assert losses["optimal"] == pytest.approx(best, rel=1e-9)
    assert best * (1 - 1e-9) <= losses["lookahead"] <= best * 1.03
    assert losses["lookahead"] <= losses["greedy"] * 1.005


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("policy", ["lookahead", "optimal", "auto"])
def test_a_parity_pair_is_found_within_a_budget(seed, policy):
    network = parity_network(seed)
    acquirer = pgfs.Acquirer(network, "y", budget=2, policy=policy)
    assert set(acquirer.acquire(network.sample(1, seed).iloc[0]).features) == {"a", "b"}


@pytest.mark.parametrize("policy", ["lookahead", "optimal"])
def test_confidence_is_reached_through_a_parity_pair(policy):
    network = parity_network(weak_tests=0)
    result = pgfs.Acquirer(network, "y", confidence=0.85, policy=policy).acquire({"a": 0, "b": 1})
    assert (result.decision, result.stop_reason) == ("1", pgfs.StopReason.CONFIDENT)


def test_lookahead_buys_the_feature_that_tells_which_other_matters():
    tables = {"y": (["0", "1"], [], [0.5, 0.5]), "which": (list("01234567"), [], np.full(8, 1 / 8))}
    for k in range(8):
        table = np.full((8, 2, 2), 0.5)
        table[k] = np.eye(2)
        tables[f"x{k}"] = (["0", "1"], ["which", "y"], table)
    network = pgfs.Network.from_tables(tables)
    errors = {
        policy: expected_loss(pgfs.Acquirer(network, "y", 1e-9, budget=2e-9, policy=policy), zero_one(1))
        for policy in ("greedy", "lookahead")
    }
    assert errors["lookahead"] < 1e-6 < 0.3 < errors["greedy"]


def test_lookahead_spreads_a_fee():
    network = naive_bayes(0.5, {"a": 0.9, "b": 0.9, "c": 0.9, "alone": 0.9})
    costs = pgfs.Costs({"a": 1, "b": 1, "c": 1, "alone": 9}, fees={"draw": (10, ["a", "b", "c"])})
    first = {
        policy: pgfs.Acquirer(network, "y", costs, error_cost=200, policy=policy).start().next()
        for policy in POLICIES
    }
    assert first["greedy"] == "alone"
    assert {first["lookahead"], first["optimal"]} <= {"a", "b", "c"}


def test_auto_says_what_it_chose():
    def chosen(size, **options):
        return pgfs.Acquirer(naive_bayes(0.4, {f"x{k}": 0.7 for k in range(size)}), "y", **options).policy

    assert [chosen(5), chosen(40), chosen(3000), chosen(5, confidence=0.9)] == [
        "optimal",
        "lookahead",
        "greedy",
        "greedy",
    ]


def test_optimal_refuses_what_it_cannot_do():
    with pytest.raises(pgfs.TooLargeError, match="lookahead"):
        pgfs.Acquirer(naive_bayes(0.4, {f"x{k}": 0.7 for k in range(40)}), "y", policy="optimal")
    with pytest.raises(pgfs.InputError, match="sold in two ways"):
        pgfs.Acquirer(
            asia(), "lung", pgfs.Costs({"xray": 1}, panels={"p": (2, ["xray", "dysp"])}), policy="optimal"
        )


@pytest.mark.parametrize("policy", ["auto", "greedy", "lookahead"])
@pytest.mark.parametrize("options", [{"error_cost": 300}, {"budget": 6}, {"confidence": 0.99}])
def test_a_batch_equals_its_cases_one_by_one(policy, options):
    network = random_network(3, size=22, fewest_states=2)
    prices = {name: 1 + k % 3 for k, name in enumerate(network.variables[1:])}
    frame = network.sample(12, 0).mask(np.random.default_rng(0).random((12, 22)) < 0.15)
    frame.index = frame.index[::-1] * 3
    batch = pgfs.Acquirer(network, "v0", prices, policy=policy, **options).acquire_many(frame)
    acquirer = pgfs.Acquirer(network, "v0", prices, policy=policy, **options)
    assert batch.costs.max() > 2
    for row, case in frame.iterrows():
        result = acquirer.acquire(case)
        assert result.features == batch.order.loc[row][batch.acquired.loc[row]].sort_values().index.tolist()
        assert (result.decision, result.cost, result.stop_reason) == (
            batch.decisions[row],
            batch.costs[row],
            batch.stop_reasons[row],
        )
        assert result.posterior.to_numpy() == pytest.approx(batch.posteriors.loc[row].to_numpy())


class CheapestFirst:
    def choose(self, belief, prices):
        return None if belief.posterior.max() > 0.98 else min(prices, key=prices.get)


def test_a_policy_of_ones_own_runs_in_sessions_and_batches():
    prices = {"xray": 3, "dysp": 1, "smoke": 2}
    acquirer = pgfs.Acquirer(asia(), "lung", prices, policy=CheapestFirst(), budget=5)
    case = {"xray": "yes", "dysp": "yes", "smoke": "yes"}
    result = acquirer.acquire(case)
    assert (result.features, result.policy, result.stop_reason) == (
        ["dysp", "smoke"],
        "CheapestFirst",
        pgfs.StopReason.BUDGET,
    )
    batch = acquirer.acquire_many([case, case | {"dysp": "no"}])
    assert batch.costs.tolist() == [3, 1]
    assert batch.stop_reasons[1] == pgfs.StopReason.POLICY


def test_a_policy_may_prepare_imagine_and_decide():
    class Alarmist:
        def prepare(self, acquirer):
            self.target = acquirer.target
            return self

        def choose(self, belief, prices):
            assert belief.after("xray", 0).posterior[0] > belief.posterior[0]
            assert not belief.evidence

        def decide(self, belief):
            return "yes"

    acquirer = pgfs.Acquirer(asia(), "lung", {"xray": 1}, policy=Alarmist())
    assert acquirer.acquire({"xray": "no"}).decision == "yes"
    assert acquirer.acquire_many({"xray": ["no", "yes"]}).decisions.tolist() == ["yes", "yes"]


def test_a_policy_cannot_buy_what_is_not_on_offer():
    class Cheat:
        def choose(self, belief, prices):
            return "lung"

    with pytest.raises(pgfs.InputError, match="Cheat chose 'lung', which is not on offer"):
        pgfs.Acquirer(asia(), "lung", policy=Cheat()).acquire({"lung": "yes"})


@pytest.mark.parametrize("policy", ["gready", CheapestFirst, 3])
def test_a_bad_policy_is_refused(policy):
    with pytest.raises(pgfs.InputError, match="policy"):
        pgfs.Acquirer(asia(), "lung", policy=policy)


def sequential_optimum(prior, accuracy, n_tests, error_cost):
    """The least loss with identical unit-price tests, where only the net count of results matters."""
    net = np.arange(-n_tests - 1, n_tests + 2)
    chance = 1 / (1 + (1 - prior) / prior * ((1 - accuracy) / accuracy) ** net)
    up, loss = chance * accuracy + (1 - chance) * (1 - accuracy), np.inf * np.ones(len(net))
    for _ in range(n_tests + 1):
        onward = 1 + up * np.roll(loss, -1) + (1 - up) * np.roll(loss, 1)
        loss = np.minimum(error_cost * np.minimum(chance, 1 - chance), onward)
    return loss[n_tests + 1]


@pytest.mark.parametrize(
    ("prior", "accuracy", "n_tests"),
    [
        (0.5, 0.6, 60),
        *(pytest.param(*case, marks=pytest.mark.slow) for case in [(0.1, 0.6, 200), (0.02, 0.7, 100)]),
    ],
)
@pytest.mark.parametrize("policy", ["greedy", "auto"])
def test_long_runs_of_weak_tests_are_bought(prior, accuracy, n_tests, policy):
    network = naive_bayes(prior, {f"x{k}": accuracy for k in range(n_tests)})
    batch = pgfs.Acquirer(network, "y", error_cost=1000, policy=policy).acquire_many(network.sample(300, 0))
    loss = batch.costs.mean() + 1000 * batch.posteriors.min(axis=1).mean()
    assert loss == pytest.approx(sequential_optimum(prior, accuracy, n_tests, 1000), rel=0.15)


def test_greedy_tries_pairs_before_leaving_a_budget_unspent():
    acquirer = pgfs.Acquirer(parity_network(weak_tests=0), "y", budget=2, policy="greedy")
    assert acquirer.acquire({"a": 0, "b": 1}).features == ["a", "b"]
