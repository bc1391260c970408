"""Actions with utilities, influence diagrams, roles, and targets for sale."""

import json

import numpy as np
import pandas as pd
import pytest

import pgfs
from tests.oracles import asia, best_utility, every_case, joint, least_loss, random_diagram, zero_one

CHEST = {"xray": 30, "dysp": 1, "smoke": 2, "asia": 1}
UTILITY = pd.DataFrame({"treat": [-100, -300], "wait": [-2000, 50], "refer": [-400, -60]}, ["yes", "no"])
NO_YES = ["no", "yes"]


def earned(acquirer, utility):
    """A policy's exact expected utility, net of its bill."""
    frame, masses = every_case(acquirer.network, list(acquirer.features), ["lung"])
    batch = acquirer.acquire_many(frame)
    return (masses * utility[batch.decisions].T.to_numpy()).sum() - masses.sum(1) @ batch.costs


@pytest.mark.parametrize(
    "policy", ["optimal", "lookahead", "greedy", "etana", "fast-etana", "ifco", "ifc2f", "isec"]
)
def test_every_policy_takes_a_utility(policy):
    best = -least_loss(asia(), "lung", CHEST, -UTILITY.to_numpy())
    blind = (joint(asia(), ["lung"]) @ UTILITY.to_numpy()).max()
    value = earned(pgfs.Acquirer(asia(), "lung", CHEST, utility=UTILITY[::-1], policy=policy), UTILITY)
    assert blind + (best - blind) / 2 < value < best + 1e-9
    assert policy != "optimal" or value == pytest.approx(best, abs=1e-9)


def test_results_sessions_and_batches_speak_of_actions():
    acquirer, case = pgfs.Acquirer(asia(), "lung", CHEST, utility=UTILITY), dict.fromkeys(CHEST, "yes")
    result, batch = acquirer.acquire(case), acquirer.acquire_many([case])
    expected = result.posterior @ UTILITY
    assert result.decision == batch.decisions[0] == expected.idxmax() == result.to_dict()["decision"]
    assert (
        result.utilities.to_dict() == batch.utilities.iloc[0].to_dict() == pytest.approx(expected.to_dict())
    )
    assert f"Decision: action = {result.decision}" in str(result)
    assert acquirer.losses.loc["yes"].tolist() == [0, 1900, 300]
    session = acquirer.start({"xray": "no"})
    assert acquirer.resume(session.to_json()).belief.decision == "wait"
    with pytest.raises(pgfs.FormatError, match="different model"):
        pgfs.Acquirer(asia(), "lung", CHEST, utility=2 * UTILITY).resume(session.to_json())


def test_a_confidence_that_the_prior_meets_does_not_point_to_error_cost():
    with pytest.raises(pgfs.InputError, match=r"met before any test.*Leave out confidence"):
        pgfs.Acquirer(asia(), "lung", CHEST, utility=UTILITY, confidence=0.9)


def test_a_utility_over_two_targets():
    rows = pd.MultiIndex.from_product([NO_YES, NO_YES], names=["tub", "lung"])
    utility = pd.DataFrame({"wait": [0, -900, -500, -1000], "treat": [-80, -50, -60, -100]}, rows)
    result = pgfs.Acquirer(asia(), ["lung", "tub"], CHEST, utility=utility).start({"xray": "yes"}).result()
    chances = joint(asia(), ["tub", "lung"], {"xray": 0})[::-1, ::-1].ravel()
    assert result.utilities.to_numpy() == pytest.approx(chances @ utility.to_numpy() / chances.sum())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"utility": UTILITY[:1]}, "one row for each state"),
        ({"utility": UTILITY.T}, "'treat' is not a state of 'lung'"),
        ({"utility": UTILITY.replace(50, np.nan)}, "'wait' for 'no' must be a finite number"),
        ({"utility": UTILITY.to_dict()}, "must be a DataFrame"),
        ({"utility": UTILITY, "error_cost": 5}, "Leave out error_cost"),
    ],
)
def test_a_bad_utility_is_explained(options, message):
    with pytest.raises(pgfs.InputError, match=message):
        pgfs.Acquirer(asia(), "lung", CHEST, **options)


@pytest.fixture(scope="module", params=range(12))
def solved_diagram(request):
    return (network := random_diagram(request.param)), best_utility(network)


@pytest.mark.parametrize("most", [256, 1])
def test_the_optimum_on_a_diagram_is_that_of_brute_force(solved_diagram, most, monkeypatch):
    monkeypatch.setattr("pgfs.acquisition.target.MOST_COMBINATIONS", most)
    network, best = solved_diagram
    acquirer = pgfs.Acquirer(network, policy="optimal")
    frame, masses = every_case(network, list(acquirer.features), [])
    batch = acquirer.acquire_many(frame)
    value = masses[:, 0] @ (batch.utilities.max(axis=1) - batch.costs)
    assert batch.decisions.equals(batch.utilities.idxmax(axis=1).rename("act"))
    assert value == pytest.approx(best, abs=1e-9)


def test_what_the_decision_affects_cannot_be_seen():
    network = random_diagram(0)
    with pytest.raises(pgfs.InputError, match="'later0' cannot be bought or known before the decision"):
        pgfs.Acquirer(network, costs={"later0": 1})
    with pytest.raises(pgfs.InputError, match="'act' cannot be bought or known"):
        pgfs.Acquirer(network).start({"act": "a0"})
    assert pgfs.Acquirer(network, costs={"v2": 3}).costs.prices == {"v0": 0, "v2": 3}


def test_the_decision_is_not_diagnosed_as_if_it_were_chance():
    network, utility = random_diagram(0), pd.DataFrame({"go": [1]}, ["a0"])
    for target in ["act"], ["v0", "act"]:
        with pytest.raises(pgfs.InputError, match="'act' is the decision"):
            pgfs.Acquirer(network, target)
    with pytest.raises(pgfs.InputError, match="'act' is the decision"):
        pgfs.Acquirer(network, "act", utility=utility.reindex(network.states("act"), fill_value=0))
    assert pgfs.Acquirer(network, "act").features == pgfs.Acquirer(network).features


def test_forty_utilities_are_not_enumerated():
    tables, utilities = {"act": (["run", "stop"], [], None)}, {}
    for part in range(40):
        tables[f"worn{part}"] = (NO_YES, [], [0.99, 0.01])
        tables[f"noise{part}"] = (NO_YES, [f"worn{part}"], [[0.999, 0.001], [0.05, 0.95]])
        utilities[f"u{part}"] = ([f"worn{part}", "act"], [[1, 0], [-100, 0]])
    info = {f"noise{part}": {"price": 0.01} for part in range(40)}
    acquirer = pgfs.Acquirer(pgfs.Network.from_tables(tables, decision="act", utilities=utilities, info=info))
    quiet = dict.fromkeys(info, "no")
    assert [acquirer.acquire(case).decision for case in (quiet, quiet | {"noise0": "yes"})] == ["run", "stop"]


def test_the_defaults_follow_roles_and_prices():
    observed = {"xray": {"role": "observation", "price": 30}, "dysp": {"role": "observation"}}
    network = asia().with_info({"lung": {"role": "target"}, "tub": {"role": "target"}, **observed})
    acquirer = pgfs.Acquirer(network)
    assert (acquirer.target, acquirer.costs.prices) == (["tub", "lung"], {"xray": 30, "dysp": 1})
    assert pgfs.Acquirer(network, "lung", 2).costs.prices == {"xray": 2, "dysp": 2}
    assert pgfs.Acquirer(network, "xray").features == ("dysp",)
    assert pgfs.Acquirer(network.with_info({"tub": {"price": 90}})).costs.prices["tub"] == 90
    with pytest.raises(pgfs.InputError, match="marks no target"):
        pgfs.Acquirer(asia())


def test_a_session_from_before_roles_counted_still_resumes():
    session = pgfs.Acquirer(asia(), "lung").start()
    session.observe("either", "yes")
    marked = pgfs.Acquirer(asia().with_info({"xray": {"role": "observation"}}), "lung")
    assert marked.resume(session.to_json()).next() == session.next() == "tub"


def test_a_target_may_be_for_sale():
    acquirer = pgfs.Acquirer(asia(), "lung", {"xray": 10, "lung": 200}, error_cost=2000)
    assert acquirer.acquire({"xray": "no", "lung": "yes"}).features == ["xray"]
    result = acquirer.acquire({"xray": "yes", "lung": "no"})
    assert (result.features, result.decision, result.posterior["no"]) == (["xray", "lung"], "no", 1)
    abnormal = joint(asia(), ["xray"])[0]
    assert least_loss(asia(), "lung", {"xray": 10}, zero_one(2000)) > 10 + 200 * abnormal + 2000 * 0.0011
    assert "lung" not in pgfs.Acquirer(asia(), "lung").features


def many_faults(count=12):
    tables = {f"fault{k}": (["ok", "bad"], [], [0.9, 0.1]) for k in range(count)}
    for k in range(count):
        alarms = [[[0.97, 0.03], [0.4, 0.6]], [[0.1, 0.9], [0.02, 0.98]]]
        tables[f"alarm{k}"] = (NO_YES, [f"fault{k}", f"fault{(k + 1) % count}"], alarms)
    return pgfs.Network.from_tables(tables), [f"fault{k}" for k in range(count)]


@pytest.mark.parametrize("confidence", [0.4, 0.7])
def test_confidence_is_that_of_the_whole_combination(confidence):
    network, faults = many_faults(9)
    acquirer = pgfs.Acquirer(network, faults, confidence=confidence)

    def chance(evidence):
        table = joint(network, faults, {name: NO_YES.index(value) for name, value in evidence})
        return table.max() / table.sum()

    reached = 0
    for case in network.sample(12, 0).to_dict("records"):
        result = acquirer.acquire(case)
        evidence = [(step.feature, step.value) for step in result.steps]
        is_confident = result.stop_reason == pgfs.StopReason.CONFIDENT
        assert is_confident == (chance(evidence) >= confidence)
        assert chance(evidence[:-1]) < confidence
        reached += is_confident
    assert reached >= 4
    with pytest.raises(pgfs.InputError, match="met before any test"):
        pgfs.Acquirer(network, faults, confidence=confidence, aim="most")


def test_many_faults_show_as_a_short_ranked_list():
    network, faults = many_faults()
    session = pgfs.Acquirer(network, faults, error_cost=50, aim="most").start(
        {"alarm3": "yes", "alarm2": "yes"}
    )
    result = session.finish({f"alarm{k}": "no" for k in range(12)})
    ranked = result.posterior.xs("bad", level="state").sort_values(ascending=False)
    assert result.faults().tolist() == session.faults().tolist() == ranked[:5].tolist()
    assert result.faults(1).index.tolist() == [("fault3", "bad")]
    assert session.describe().startswith("fault3=bad")
    assert "Decision: fault3 = bad; no fault among the other 11" in str(result)
    assert max(map(len, str(result).splitlines())) < 120
    assert json.loads(json.dumps(result.to_dict()))["posterior"]["fault3"]["bad"] == ranked.iloc[0]
    marked = network.with_info({"fault0": {"faults": ["ok"]}})
    assert pgfs.Acquirer(marked, faults).start().faults(1).index.tolist() == [("fault0", "ok")]
