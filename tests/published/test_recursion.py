"""The recursions, against literal versions and brute force, and the properties that theory gives them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgfs
from pgfs.acquisition.published.queue import Spending
from tests.oracles import every_case, expected_loss, joint, least_loss, naive_bayes, zero_one
from tests.published import reference
from tests.published.support import likelihoods, naive_network

seeds = st.integers(0, 10_000)


def solved_stages(network, error_cost=60):
    """The number of stages, and J and whether to stop as functions of a stage and a belief."""
    acquirer = pgfs.Acquirer(network, "y", error_cost=error_cost, policy="etana")
    planner, problem = acquirer.planner, acquirer.problem
    queue, solver = Spending.fresh(problem).queue(problem.cost_model, planner.order), planner.induction.solver
    purchases = [planner.induction.purchase(queue, place) for place in range(len(queue.offers))]

    def stops(place, belief):
        return solver.saving(belief, planner.losses, purchases[place], 0) <= 0

    def value(place, belief):
        saving = solver.saving(belief, planner.losses, purchases[place], 0)
        return (planner.losses @ belief).min() - max(saving, 0)

    return len(purchases), value, stops


def best_in_order(network, names, prices, losses):
    return reference.least_loss_in_order(joint(network, [*names, "y"]), prices, losses)


def variance_order(network):
    return [f"f{feature}" for feature in reference.variance_order(likelihoods(network))]


@pytest.mark.parametrize(("classes", "resolution"), [(2, 10), (2, 100), (3, 10), (3, 15), (4, 7)])
def test_the_grid_is_the_published_recursion(classes, resolution):
    network, losses = naive_network(classes, classes, features=4), zero_one(50, classes)
    names = variance_order(network)
    tables = [network.table(name).T for name in names]
    stages = reference.grid_recursion(tables, [1] * 4, losses, resolution)
    cases, _ = every_case(network, names, ["y"])
    literal = [
        reference.grid_decision(tables, stages, losses, resolution, network.table("y"), values)
        for values in cases.to_numpy().astype(int)
    ]
    policy = pgfs.Etana(resolution=resolution)
    batch = pgfs.Acquirer(network, "y", error_cost=50, policy=policy).acquire_many(cases)
    assert [*zip(batch.decisions.astype(int), batch.costs, strict=True)] == literal
    assert batch.costs.nunique() > 1
    assert batch.costs.max() == 4  # a case that reads every feature is billed for every one


@settings(max_examples=12)
@given(seeds, st.integers(2, 3), st.sampled_from([15, 60, 400]))
def test_etana_stops_as_well_as_any_rule_on_its_order(seed, classes, error_cost):
    network, losses = naive_network(seed, classes), zero_one(error_cost, classes)
    least = best_in_order(network, variance_order(network), [1] * 5, losses)
    acquirer = pgfs.Acquirer(network, "y", error_cost=error_cost, policy="etana")
    assert least - 1e-9 <= expected_loss(acquirer, losses) <= least * 1.005


@settings(max_examples=10)
@given(seeds, st.integers(2, 4))
def test_values_are_concave_and_stopping_regions_convex(seed, classes):
    stages, value, stops = solved_stages(naive_network(seed, classes))
    ends = np.random.default_rng(seed).dirichlet([0.4] * classes, (30, 2))
    for place in range(stages):
        for first, second in ends:
            middle = (first + second) / 2
            assert value(place, middle) >= (value(place, first) + value(place, second)) / 2 - 1e-9
            if first.argmax() == second.argmax() and stops(place, first) and stops(place, second):
                assert stops(place, middle)


@pytest.mark.parametrize("seed", range(3))
def test_two_classes_give_two_thresholds_a_stage_and_straight_pieces(seed):
    stages, value, stops = solved_stages(naive_network(seed), error_cost=200)
    beliefs = [np.array([share, 1 - share]) for share in np.linspace(0, 1, 401)]
    for place in range(stages):
        assert np.count_nonzero(np.diff([stops(place, belief) for belief in beliefs])) == 2
    bends = np.diff([value(stages - 1, belief) for belief in beliefs], 2)
    assert 2 <= np.count_nonzero(np.abs(bends) > 1e-9) <= 10


@pytest.mark.parametrize("policy", ["etana", "fast-etana", "ifc2f", "isec"])
def test_a_rare_class_is_not_rounded_away_and_the_prior_is_used(policy):
    network = naive_bayes(0.02, {"a": 0.95, "b": 0.9})
    acquirer = pgfs.Acquirer(network, "y", error_cost={"0": 20, "1": 2000}, policy=policy)
    assert acquirer.acquire({"a": 1, "b": 1}).decision == "1"
    assert pgfs.Acquirer(network, "y", error_cost=20, policy=policy).acquire({"a": 1, "b": 1}).cost == 0


def test_a_case_is_planned_again_without_what_it_cannot_have():
    # `weak` pays only if `partner` can follow it.
    network = naive_bayes(0.2, {"first": 0.8, "weak": 0.75, "partner": 0.7})
    acquirer = pgfs.Acquirer(network, "y", error_cost=500, policy="etana")
    assert acquirer.acquire({"first": None, "weak": 1, "partner": 1}).features == ["weak", "partner"]
    session = acquirer.start()
    session.skip("first")
    session.skip("partner")
    assert session.next() is None


@pytest.mark.parametrize("seed", range(3))
def test_fees_and_a_budget_are_planned_for(seed):
    network, losses = naive_network(seed), zero_one(80)
    costs = pgfs.Costs(1, fees={"visit": (3, [f"f{k}" for k in range(5)])})
    acquirer = pgfs.Acquirer(network, "y", costs, error_cost=80, budget=6, policy="etana")
    least = best_in_order(network, variance_order(network)[:3], [4, 1, 1], losses)
    assert expected_loss(acquirer, losses) == pytest.approx(least, rel=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("policy", [pgfs.FastEtana(steps=0), "fast-etana", "fast-etana-published"])
def test_fast_etana_comes_close_to_etana(policy, classes):
    network, losses = naive_network(classes, classes, features=6), zero_one(60, classes)
    least = best_in_order(network, variance_order(network), [1] * 6, losses)
    assert expected_loss(pgfs.Acquirer(network, "y", error_cost=60, policy=policy), losses) <= least * 1.02


def test_spsa_improves_a_poor_start():
    network, losses = naive_network(1, classes=4, features=6), zero_one(100, 4)
    before, after = (
        expected_loss(pgfs.Acquirer(network, "y", policy=pgfs.FastEtana(points=2, steps=steps)), losses)
        for steps in (0, 200)
    )
    assert after < before


@pytest.mark.parametrize("seed", range(3))
def test_ifco_is_exact_when_small_and_between_that_and_one_order_when_large(seed, monkeypatch):
    network, losses = naive_network(seed, classes=3), zero_one(40, 3)
    least = least_loss(network, "y", dict.fromkeys(network.variables[1:], 1), losses)

    def loss(policy):
        return expected_loss(pgfs.Acquirer(network, "y", error_cost=40, policy=policy), losses)

    assert loss("ifco") == pytest.approx(least)
    monkeypatch.setattr("pgfs.acquisition.published.ifco._EXACT_WORK", 0)
    assert least - 1e-9 <= loss("ifco") <= least * 1.03
    assert loss("ifco") < loss("etana")


def test_ifc2f_plans_on_the_value_of_an_ancestor():
    # The swab tells the class only in one of the screen's outcomes.
    blind, sharp = [0.5, 0.5], [[0.97, 0.03], [0.03, 0.97]]
    network = pgfs.Network.from_tables(
        {
            "y": (["0", "1"], [], [0.5, 0.5]),
            "screen": (["0", "1"], ["y"], [[0.85, 0.15], [0.15, 0.85]]),
            "swab": (["0", "1"], ["y", "screen"], [[blind, sharp[0]], [blind, sharp[1]]]),
        }
    )
    acquirer = pgfs.Acquirer(network, "y", policy="ifc2f")
    assert acquirer.acquire({"screen": 0, "swab": 0}).features == ["screen"]
    assert acquirer.acquire({"screen": 1, "swab": 0}).features == [
        "screen",
        "swab",
    ]  # a neighbour is not lost
    least = best_in_order(network, ["screen", "swab"], [1, 1], zero_one(100))
    assert expected_loss(acquirer, zero_one(100)) == pytest.approx(least)
    assert expected_loss(pgfs.Acquirer(network, "y", policy="etana"), zero_one(100)) > least


def test_a_grid_is_built_from_its_points_alone_or_refused():
    policy = pgfs.Etana(resolution=3)
    assert (
        len(pgfs.Acquirer(naive_network(0, 26), "y", policy=policy).planner.induction.solver.points) == 3276
    )
    with pytest.raises(pgfs.TooLargeError, match="resolution 10 over 26 classes"):
        pgfs.Acquirer(naive_network(0, 26), "y", policy="etana-published")
