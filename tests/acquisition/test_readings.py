"""Uncertain readings, checked against a network that has the reading as a variable of its own."""

import json

import numpy as np
import pandas as pd
import pytest

import pgfs
from tests.oracles import asia, joint, naive_bayes

PRICES = {"xray": 3, "dysp": 1, "smoke": 2}
READING = pgfs.Likelihood({"yes": 0.8, "no": 0.1})


def chance(variable, **values):
    """P(lung) given `READING` of a variable, and some values."""
    network = asia().with_tables({"read": (["yes", "no"], [variable], [[0.8, 0.2], [0.1, 0.9]])})
    table = joint(network, ["lung"], {"read": 0, **values})
    return table / table.sum()


@pytest.mark.parametrize("variable", ["xray", "smoke", "bronc", "lung"])
@pytest.mark.parametrize("policy", ["greedy", "optimal", "etana"])
def test_a_known_reading_counts_and_leaves_its_variable_for_sale(variable, policy):
    acquirer = pgfs.Acquirer(asia(), "lung", PRICES, error_cost=500, policy=policy)
    session = acquirer.resume(acquirer.start({variable: READING}).to_json())
    assert session.posterior.to_numpy() == pytest.approx(chance(variable))
    assert session.belief.joint("xray")[:, 0] / session.belief.joint("xray")[:, 0].sum() == pytest.approx(
        chance(variable, xray=0)
    )
    session.observe("xray", "no")
    assert session.posterior.to_numpy() == pytest.approx(chance(variable, xray=1))


def test_a_reading_is_an_answer_that_is_paid_for():
    acquirer = pgfs.Acquirer(asia(), "lung", PRICES, error_cost=500)
    session = acquirer.start()
    session.observe("dysp", "yes")
    session.observe("xray", READING)
    result = acquirer.resume(session.to_json()).result()
    assert result.posterior.to_numpy() == pytest.approx(chance("xray", dysp=0))
    assert (result.cost, result.steps[-1].outcome) == (4, pgfs.Outcome.UNCERTAIN)
    assert (
        json.dumps(session.result().to_dict()["steps"][1]["value"])
        == '{"likelihood": {"yes": 0.8, "no": 0.1}}'
    )
    assert result.steps[-1].value == READING
    session.undo()
    assert session.posterior.equals(acquirer.start({"dysp": "yes"}).posterior)


def test_an_impossible_reading_leaves_the_session_as_it_was():
    session = pgfs.Acquirer(asia(), "lung", {"either": 1, "xray": 1}).start({"tub": "yes"})
    before = session.posterior
    with pytest.raises(pgfs.ImpossibleEvidenceError, match="'either=no' is impossible after 'tub=yes'"):
        session.observe("either", pgfs.Likelihood({"no": 1}))
    assert session.posterior.equals(before)
    assert session.cost == 0


def test_readings_in_a_batch():
    acquirer, cases = pgfs.Acquirer(asia(), "lung", PRICES, error_cost=500), asia().sample(4, 0)
    known = pd.DataFrame({"xray": [READING, "no", None, pgfs.Likelihood({"yes": 0.1, "no": 0.9})]})
    each = [acquirer.acquire(cases.iloc[row], known.iloc[row]).posterior for row in range(4)]
    assert acquirer.acquire_many(cases, known).posteriors.to_numpy() == pytest.approx(np.array(each))
    assert acquirer.acquire_many(cases, {"xray": READING}).posteriors.iloc[0].tolist() == each[0].tolist()


def test_a_long_session_keeps_every_step(monkeypatch):
    monkeypatch.setattr("pgfs.acquisition.session._FIRST_CELLS", 4)
    network = naive_bayes(0.5, {f"x{k}": 0.55 for k in range(70)})
    result = pgfs.Acquirer(network, "y", 0).acquire(dict.fromkeys(network.variables[1:], 1))
    odds = [step.posterior["1"] / step.posterior["0"] for step in result.steps]
    assert odds == pytest.approx((0.55 / 0.45) ** np.arange(1, 71))


def test_a_trail_shows_readings_as_they_are_typed():
    acquirer = pgfs.Acquirer(pgfs.example_network(), "illness")
    session = acquirer.start({"cough": pgfs.Likelihood({"plain": 1, "ringing": 1})})
    session.observe("fever", pgfs.Likelihood({"yes": 0.8, "no": 0.1}))
    trail = str(session.result())
    assert "cough=plain or ringing" in trail
    assert "yes:0.8, no:0.1 (uncertain reading)" in trail
