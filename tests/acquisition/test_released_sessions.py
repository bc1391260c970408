"""Sessions that release 0.1.0 wrote resume, and end as they did there."""

import json
from pathlib import Path

import pandas as pd
import pytest

import pgfs
from tests.oracles import asia

HERE = Path(__file__).parent
FEVER = pgfs.Costs(
    {"fever": 2, "cough": 5, "blood count": 25, "chest scan": 120},
    fees={"blood draw": (10, ["blood count", "antigen test"])},
    panels={"fever kit": (45, ["rash", "antigen test"])},
    requires={"chest scan": ["cough"]},
)
CHEST = {"xray": 30, "dysp": 1, "smoke": 1, "asia": 1}
LUNG = pd.DataFrame([[1, 900], [200, 0]], ["yes", "no"], ["yes", "no"])


def fever(**settings):
    return lambda: pgfs.Acquirer(pgfs.example_network(), "illness", FEVER, **settings)


def chest(target, **settings):
    return lambda: pgfs.Acquirer(asia(), target, CHEST, **settings)


def saved(**limits):
    return lambda: pgfs.load(HERE.parent / "estimators/format_2.pgfs").with_budget(**limits)


# By name: the acquirer, what was known, and the answers given before the session was saved.
CASES = {
    "error cost": (
        fever(error_cost=1000),
        {"marsh visit": "yes"},
        {"fever": "yes", "cough": pgfs.UNAVAILABLE, "rash": None},
    ),
    "nothing set": (fever(), None, {"fever": "yes"}),
    "nothing set, rare class": (chest("tub"), None, {"dysp": "yes"}),
    "balanced": (chest("tub", error_cost="balanced"), None, {"dysp": "yes"}),
    "table": (chest("lung", error_cost=LUNG), None, {"dysp": "yes"}),
    "budget": (fever(budget=50, policy="greedy"), None, {"fever": "yes"}),
    "mean budget": (chest("lung", mean_budget=10), None, {"dysp": "yes"}),
    "confidence": (fever(confidence=0.99), None, {"fever": "yes"}),
    "targets together": (chest(["lung", "bronc"], error_cost=400), None, {"dysp": "yes"}),
    "targets apart": (chest(["lung", "bronc"], error_cost={"lung": 900, "bronc": 50}), None, {"dysp": "yes"}),
    "targets, nothing set": (chest(["lung", "tub"], aim="most"), None, {"dysp": "yes"}),
    "published": (fever(error_cost=1000, policy="etana"), None, {"fever": "yes"}),
    "published, nothing set": (fever(policy=pgfs.Ifc2f(points=20)), None, {"fever": "yes"}),
    "saved model": (saved(), None, {"sensor0": 0.9}),
    "saved model, nothing set": (saved(mean_budget=None, budget=None), {"sensor1": 0.7}, {"sensor0": 0.9}),
    "saved model, balanced": (saved(error_cost="balanced"), None, {"sensor0": 0.9}),
}
REST = {
    **{"fever": "yes", "cough": "plain", "rash": "yes", "antigen test": "positive", "marsh visit": "yes"},
    **{"xray": "yes", "smoke": "yes", "asia": "yes", "sensor0": 0.9, "sensor1": 0.7, "sensor2": 0.4},
}


@pytest.mark.parametrize("name", CASES)
def test_it_resumes_and_ends_as_it_did(name):
    then = json.loads((HERE / "sessions_format_1.json").read_text())[name]
    session = CASES[name][0]().resume(then["session"])
    assert (session.next(), session.cost) == (then["next"], then["cost"])
    assert session.posterior.tolist() == pytest.approx(then["posterior"], abs=1e-6)
    result = CASES[name][0]().resume(session.to_json()).finish(REST.get)
    assert (result.features, str(result.decision), result.cost) == (
        then["features"],
        then["decision"],
        then["bill"],
    )
