import numpy as np
import pytest

import pgfs
from pgfs.tables.coders import Combinations
from tests.oracles import asia, expected_loss, joint, least_loss, random_network, zero_one

PRICES = {"xray": 2, "dysp": 1, "smoke": 3, "asia": 1}
HAMMING = np.array([[0, 1, 1, 2], [1, 0, 2, 1], [1, 2, 0, 1], [2, 1, 1, 0]])
LUNG_MATTERS_MORE = np.array([[0, 30, 400, 430], [30, 0, 430, 400], [400, 430, 0, 30], [430, 400, 30, 0]])


@pytest.mark.parametrize(
    ("options", "loss"),
    [
        ({"error_cost": 200}, zero_one(200, 4)),
        ({"error_cost": 200, "aim": "most"}, 200 * HAMMING),
        ({"error_cost": {"lung": 400, "bronc": {"yes": 30, "no": 30}}}, LUNG_MATTERS_MORE),
    ],
)
def test_the_optimum_for_each_aim(options, loss):
    acquirer = pgfs.Acquirer(asia(), ["lung", "bronc"], PRICES, **options)
    assert expected_loss(acquirer, loss) == pytest.approx(least_loss(asia(), ["lung", "bronc"], PRICES, loss))


def test_results_follow_the_order_of_the_targets():
    acquirer = pgfs.Acquirer(asia(), ["tub", "bronc"], PRICES, error_cost=200)
    frame = asia().sample(5, 0)
    batch, result = acquirer.acquire_many(frame), acquirer.acquire(frame.iloc[0])
    assert batch.decisions.columns.tolist() == ["tub", "bronc"]
    assert result.decision == batch.decisions.iloc[0].to_dict()
    expected = pgfs.posterior(asia(), "bronc", frame.iloc[0][result.features])
    assert result.posterior["bronc"].to_numpy() == pytest.approx(expected.to_numpy())
    assert "Decision: tub = no, bronc =" in str(result)


@pytest.mark.parametrize("seed", range(8))
def test_many_targets_get_their_likeliest_combination_without_enumeration(seed):
    network = random_network(seed, size=12, fewest_states=2)
    *targets, feature = network.variables
    acquirer = pgfs.Acquirer(network, targets, {feature: 0})
    assert not acquirer.problem.target.enumerated
    frame = network.sample(1, seed)
    table = joint(network, targets, {feature: network.states(feature).index(frame[feature][0])})
    best = np.unravel_index(table.argmax(), table.shape)
    expected = {name: network.states(name)[state] for name, state in zip(targets, best, strict=True)}
    assert (
        acquirer.acquire(frame.iloc[0]).decision
        == acquirer.acquire_many(frame).decisions.iloc[0].to_dict()
        == expected
    )


def test_forty_targets():
    tables = {"cause": (["0", "1"], [], [0.5, 0.5]), "test": (["0", "1"], ["cause"], np.eye(2))}
    labels = {f"y{k}": (["0", "1"], ["cause"], [[0.9, 0.1], [0.1, 0.9]]) for k in range(40)}
    result = pgfs.Acquirer(pgfs.Network.from_tables(tables | labels), list(labels), {"test": 1}).acquire(
        {"test": 1}
    )
    assert result.decision == dict.fromkeys(labels, "1")


@pytest.mark.parametrize("combined", [False, True])
def test_nothing_is_bought_for_a_target_whose_errors_are_free(combined):
    """The best test for the price tells only of that target."""
    coin, no_yes = [0.5, 0.5], ["no", "yes"]
    network = pgfs.Network.from_tables(
        {
            "idle": (no_yes, [], coin),
            "grave": (no_yes, [], coin),
            "of idle": (no_yes, ["idle"], [[0.99, 0.01], [0.01, 0.99]]),
            "of grave": (no_yes, ["grave"], [[0.85, 0.15], [0.15, 0.85]]),
        }
    )
    rows, target, costs = network.sample(50, 0), ["idle", "grave"], {"of idle": 1, "of grave": 2}
    if combined:  # one variable stands for both, as in a learned model
        pairs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
        both = Combinations("both", {name: network.coder(name) for name in target}, pairs)
        tests = {
            name: (no_yes, ["both"], network.table(name)[own])
            for name, own in zip(costs, pairs.T, strict=True)
        }
        network, target = (
            pgfs.Network({"both": (both.states, [], [0.25] * 4), **tests}, {"both": both}),
            "both",
        )
    acquirer = pgfs.Acquirer(network, target, costs, error_cost={"idle": 0, "grave": 100}, policy="greedy")
    assert acquirer.acquire_many(rows[[*costs]]).acquired.mean().to_dict() == {"of idle": 0, "of grave": 1}
