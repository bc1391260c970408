"""The commands and pages with numbers to estimate, repeated rows, weights and gaps that tell something."""

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import pgfs
from pgfs.explain.questions import questions
from tests.cli.test_commands import read_csv


@pytest.fixture(scope="module")
def homes():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"area": random.integers(30, 200, 240), "side": random.choice(["east", "west"], 240)})
    return X.assign(rent=(5 * X["area"] + 150 * (X["side"] == "east") + random.normal(0, 30, 240)).round(1))


@pytest.fixture(scope="module")
def regressor(homes):
    return pgfs.AcquisitionRegressor(deciders=["additive"]).fit(homes[["area", "side"]], homes["rent"])


def test_a_target_of_amounts_gets_a_regressor(run, homes):
    homes.to_csv("homes.csv", index=False)
    assert "taken as an amount" in run("fit homes.csv -o m.pgfs").stderr
    batch, written = pgfs.load("m.pgfs").acquire_many(homes), read_csv(run("acquire m.pgfs homes.csv -f csv"))
    assert np.allclose(
        written[["decision", "low", "high"]], np.column_stack([batch.decisions, batch.intervals()])
    )
    scores = read_csv(run("evaluate m.pgfs homes.csv -f csv")).iloc[0]
    assert scores["r2"] == pytest.approx(pgfs.load("m.pgfs").score(homes, homes["rent"]))
    assert "Estimate: rent = " in run("ask m.pgfs --precision 200", "100\n").stdout
    explained = run("explain m.pgfs homes.csv --row 2").stdout
    assert ("moved the estimate" in explained, ">=" in explained) == (True, False)
    assert "--confidence does not go" in run("ask m.pgfs --confidence 0.9", status=2).stderr
    assert "--objective does not go" in run("fit homes.csv -o m.pgfs --objective log_loss", status=2).stderr


def test_the_pages_of_a_regressor(regressor, homes):
    report = pgfs.report(regressor, homes, cv=2)
    assert 25 < float(report.opening[0].values["typical error"]) < 60
    assert "Typical error against spend" in report.to_html()
    typical = homes[:40].assign(area=np.resize(questions(regressor)["area"].typical_values(), 40))
    assert pgfs.questionnaire(regressor, X=typical).agreement == 1
    assert "pgfs serve" in str(pgfs.questionnaire(regressor, X=homes[:40]))  # its ranges are too coarse
    case, client = {"area": 100, "side": "east"}, TestClient(pgfs.create_app(regressor))
    result, path = regressor.acquire(case), pgfs.Explainer(regressor).path(case).frame
    assert path["estimate"].tolist() == pytest.approx([homes["rent"].mean(), 575, result.decision], rel=0.1)
    (in_batch,) = client.post("/api/batch", json={"cases": [case]}).json()["results"]
    for reply in client.post("/api/next", json={"answers": case}).json(), in_batch:
        assert [reply["decision"], *reply["interval"]] == pytest.approx(
            [result.decision, *result.interval()], 1e-5
        )


def test_an_id_keeps_a_patients_visits_in_one_fold(run, monkeypatch):
    """Labels are chance for each patient, whose visits look too unlike to be taken for copies."""
    random, patient = np.random.default_rng(0), np.random.default_rng(1).permutation(np.arange(400) % 40)
    table = pd.DataFrame({"who": patient, "ward": [f"w{at}" for at in patient], "x": random.normal(size=400)})
    table.assign(ill=np.where(random.permutation(40) % 2, "yes", "no")[patient]).to_csv(
        "visits.csv", index=False
    )
    fit, seen = pgfs.AcquisitionClassifier.fit, []
    monkeypatch.setattr(
        pgfs.AcquisitionClassifier, "fit", lambda *given, **more: seen.append(more) or fit(*given, **more)
    )
    run("fit visits.csv --id who --policy etana -o m.pgfs")
    assert pd.crosstab(seen[0]["groups"], patient).astype(bool).sum().tolist() == [1] * 40
    scores = read_csv(run("evaluate m.pgfs visits.csv --id who --folds 4 -f csv"), index_col=0)
    assert scores.loc["mean", "accuracy"] < 0.7
    assert read_csv(run("evaluate m.pgfs visits.csv -f csv"))["accuracy"].item() > 0.95


def test_weights_recall_and_the_objective_reach_the_model(run, cases):
    weights = np.where(cases["illness"] == "chill", 1, 3)
    cases.assign(count=weights).to_csv("cases.csv")
    run("fit cases.csv -t illness --id 'patient id' --weight count --objective log_loss -o m.pgfs")
    model = pgfs.load("m.pgfs")
    assert (model.objective, "count" in model.feature_names_in_) == ("log_loss", False)
    share = np.average(cases["illness"] == "chill", weights=weights)
    assert model.start().posterior["chill"] == pytest.approx(share, abs=0.03)
    scores = read_csv(run("evaluate m.pgfs cases.csv --weight count -f csv"))
    assert scores["accuracy"].item() == pytest.approx(model.score(cases, cases["illness"], weights))
    decided = read_csv(run("acquire m.pgfs cases.csv --min-recall 'marsh fever=0.8' -f csv"))["decision"]
    assert decided.tolist() == model.with_budget(min_recall={"marsh fever": 0.8}).predict(cases).tolist()
    assert "network file" in run("ask clinic.bif -t illness --min-recall chill=0.9", status=2).stderr


@pytest.mark.parametrize("values", [np.arange(300) % 37, ["a", "b", "c"] * 100], ids=["number", "category"])
def test_finding_nothing_is_an_answer(run, values):
    is_bad = np.random.default_rng(0).random(300) < 0.4
    table = pd.DataFrame({"bureau": pd.Series(values).mask(is_bad), "loan": np.where(is_bad, "bad", "good")})
    table.to_csv("loans.csv", index=False)
    run("fit loans.csv --informative-missing all -o m.pgfs")
    assert "loan = bad" in run("ask m.pgfs", "empty\n").stdout
    assert "nothing found → decide: bad" in run("explain m.pgfs loans.csv").stdout
    assert "nothing found" in run(f"explain m.pgfs loans.csv --row {is_bad.argmin() + 2}").stdout
    model = pgfs.load("m.pgfs")
    page = pgfs.questionnaire(model, X=table)
    assert (page.agreement, page.agreement_with_skips) == (1, 1)
    client = TestClient(pgfs.create_app(model))
    replies = [client.post("/api/next", json={"answers": {"bureau": value}}).json() for value in ("", None)]
    replies += client.post("/api/batch", json={"cases": [{"bureau": ""}, {"bureau": None}]}).json()["results"]
    assert [(reply["decision"], reply["cost"]) for reply in replies] == [("bad", 1), ("good", 0)] * 2
