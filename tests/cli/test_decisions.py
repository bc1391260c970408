"""The commands and pages on networks with actions, many faults, roles of their own and uncertain answers."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import pgfs
from tests.cli.test_commands import CLINIC, read_csv

UTILITY = pd.DataFrame(
    {"treat": [-100, 400, 300], "wait": [50, -900, -500]},
    pd.Index(["chill", "marsh fever", "glass lung"], name="illness"),
)


def diagram():
    tables = {
        "flu": (["no", "yes"], [], [0.7, 0.3]),
        "fever": (["no", "yes"], ["flu"], [[0.8, 0.2], [0.2, 0.8]]),
        "heat": (["low", "high"], ["flu"], [[0.99, 0.01], [0.02, 0.98]]),
        "act": (["treat", "wait"], ["fever"], None),
    }
    heat = {"role": "observation", "price": 5, "title": "Core heat", "edges": [30, 38, 45]}
    utilities = {"u": (["flu", "act"], [[-40, 0], [-50, -200]])}
    return pgfs.Network.from_tables(tables, decision="act", utilities=utilities, info={"heat": heat})


def faults():
    links = [(f"d{at}", f"f{(at + step) % 8}", 0.9) for at in range(8) for step in (0, 1)]
    frame = pd.DataFrame(links, columns=["disease", "finding", "strength"])
    return pgfs.Network.from_links(frame, dict.fromkeys(frame["disease"], 0.1), leak=0.01)


def test_a_table_of_utilities(run, cases):
    UTILITY.to_csv("utility.csv")
    command = "clinic.bif cases.csv -t illness -c prices.csv --utility utility.csv"
    batch = pgfs.Acquirer(
        pgfs.example_network(), "illness", pgfs.example_costs().prices, utility=UTILITY
    ).acquire_many(cases)
    written = read_csv(run(f"acquire {command} -f csv"))
    assert written["decision"].tolist() == batch.decisions.tolist()
    assert np.allclose(written["expected_utility"], (batch.posteriors @ UTILITY).max(axis=1))
    got = [UTILITY.loc[pair] for pair in zip(cases["illness"], batch.decisions, strict=True)]
    regret = (UTILITY.max(axis=1)[cases["illness"]] - got).mean()
    assert read_csv(run(f"evaluate {command} -f csv"))["mean_regret"].item() == pytest.approx(regret)
    assert re.search("The path to (treat|wait)", run(f"explain {command} --row 2").stdout)


def test_a_diagram_needs_no_options_and_a_number_finds_its_state(run):
    diagram().save("flu.xdsl")
    output = run("ask flu.xdsl", "yes\n39.5\n").stdout
    assert "Core heat? (price 5)\n  a) low   b) high   a number" in output
    assert "Decision: act = treat\nBill: 5 " in output


def test_many_faults_are_a_short_list(run):
    (network := faults()).save("faults.xdsl")
    network.sample(30, 0).to_csv("found.csv", index=False)
    assert max(map(len, run("ask faults.xdsl", "yes\nyes\n").stdout.splitlines())) < 100
    assert "decision_d0" not in run("acquire faults.xdsl found.csv").stdout
    row = read_csv(run("acquire faults.xdsl found.csv -f csv")).iloc[0]
    ranked = pgfs.Acquirer(network).acquire(network.sample(30, 0).iloc[0]).faults(1)
    assert row["likeliest"].split()[1] == f"{ranked.item():.1%},"
    assert "decision_d0" in row


@pytest.mark.parametrize(("network", "measure"), [(diagram, "expected utility"), (faults, "accuracy")])
def test_the_pages_work_with_actions_and_with_many_faults(network, measure):
    acquirer = pgfs.Acquirer(network())
    cases = acquirer.network.sample(60, 0)
    report = pgfs.report(acquirer, cases, cv=2)
    assert f"- {measure}: " in report.to_text()
    assert "d0=no" not in report.to_html()
    assert pgfs.questionnaire(acquirer, X=cases, max_nodes=600).agreement > 0.9
    case = cases[list(acquirer.features)].iloc[0].to_dict()
    (reply,) = (
        TestClient(pgfs.create_app(acquirer)).post("/api/batch", json={"cases": [case]}).json()["results"]
    )
    assert reply["decision"] == acquirer.acquire(case).decision


@pytest.mark.parametrize(
    ("typed", "weights"),
    [("yes:0.8, 1:0.1", {"yes": 0.8, "no": 0.1}), ("not no", {"yes": 1}), ("1 or 2", {"no": 1, "yes": 1})],
)
def test_an_uncertain_answer(run, typed, weights):
    belief = pgfs.posterior(pgfs.example_network(), "illness", {"fever": pgfs.Likelihood(weights)})
    ask, shown = (
        "ask clinic.bif -t illness -c prices.csv -e 1000",
        f"Belief: {belief.idxmax()} {belief.max():.1%}",
    )
    assert run(ask, f"yes:x\n{typed}\n").stdout.count(shown) >= 1
    assert (
        shown in run(f"{ask} -k 'fever={typed.replace('1:', 'no:').replace('1 or 2', 'no or yes')}'").stdout
    )


def test_an_uncertain_answer_is_served_and_explained(acquirer):
    session, weights = acquirer.start(), {"yes": 0.8, "no": 0.1}
    session.observe("fever", pgfs.Likelihood(weights))
    reply = TestClient(pgfs.create_app(acquirer)).post("/api/next", json={"answers": {"fever": weights}})
    assert reply.json()["posterior"] == session.posterior.to_dict()
    factors = pgfs.Explainer(acquirer).factors(session.result()).frame
    assert np.allclose(factors.iloc[0], acquirer.network.table("fever") @ [0.1 / 0.8, 1])


def test_stakes_and_wording(run, cases, acquirer):
    cases.assign(amount=[0.01, 30] * 150).to_csv("cases.csv")
    bills = read_csv(run(f"acquire {CLINIC} --stake amount -f csv"))["cost"]
    assert bills.tolist() == acquirer.acquire_many(cases, stake=[0.01, 30] * 150).costs.tolist()
    Path("prices.csv").write_text("Test,Price,Question,Unit\nfever,2,Is it hot?,\nrash,12,,\n")
    assert "Is it hot? (price 2)" in run("ask clinic.bif -t illness -c prices.csv", "decide\n").stdout
    assert "Bill: 0 " in run("ask clinic.bif -t illness -c prices.csv --stake 0.0001").stdout
    Path("prices.csv").write_text("Question,Price\nfever,2\n")
    assert "fever? (price 2)" in run("ask clinic.bif -t illness -c prices.csv").stdout
