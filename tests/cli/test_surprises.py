"""Tables as people type them, and what the commands say of them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgfs
from tests.cli.test_commands import CLINIC, read_csv

FIT = "fit cases.csv -c prices.csv --policy etana -o m.pgfs"


def relabel(cases, *labels):
    cases.assign(illness=[*labels, *cases["illness"][len(labels) :]]).to_csv("cases.csv")


def test_fit_shows_the_classes_and_the_error_cost_and_needs_no_price_for_an_id(run, cases):
    relabel(cases, "CHILL", "chlil", "None")
    said, chills = run(FIT).stderr, (cases["illness"][3:] == "chill").sum() + 1
    assert all(part in said for part in (f"'chill' ({chills})", "'chlil' (1)", "'None' (1)"))
    assert "Ignoring 'patient id'" in said
    usual = f"An error costs {pgfs.load('m.pgfs').acquirer_.error_cost:,.10g}, "
    assert usual in said
    assert "--error-cost" in said
    assert "An error costs" not in run(f"{FIT} --budget 9").stderr
    assert usual in run("evaluate m.pgfs cases.csv --frontier").stderr
    assert "An error costs" not in run("evaluate m.pgfs cases.csv --frontier -e 50").stderr


def test_select_needs_no_price_for_an_id_and_minds_none_for_a_dropped_column(run):
    chosen = read_csv(run("select cases.csv -c prices.csv --budget 5 --drop rash -f csv"))
    assert 0 < pgfs.example_costs().total(chosen["feature"]) <= 5


@pytest.mark.parametrize("command", [FIT, "select cases.csv", "audit cases.csv -t illness -s rash"])
def test_labels_that_differ_only_in_case_are_named(run, cases, command):
    relabel(cases, "M", "m")
    assert "only in case: 'M', 'm'" in run(command, status=1).stderr


def test_not_available_is_no_class(run, cases):
    relabel(cases, "chill", "N/A")
    assert "Row 3 has no label" in run(FIT, status=1).stderr
    cases.assign(illness=["EU", "NA"] * 150).to_csv("cases.csv")
    assert "'NA' (150)" in run(FIT).stderr


def test_advice_names_options(run, cases):
    prices = pd.read_csv("prices.csv")
    prices.assign(cost=prices["cost"].mask(prices["feature"] == "rash")).to_csv("prices.csv", index=False)
    said = run(FIT, status=1).stderr
    assert all(part in said for part in ("no price for 'rash'.", "blank", "--drop"))
    Path("bare.csv").write_text("1,2,0\n2,1,1\n")
    assert "Give the table a header" in run("fit bare.csv -c prices.csv -o m.pgfs", status=1).stderr
    assert "Set --error-cost to" in run(f"acquire {CLINIC} --confidence 0.1", status=1).stderr
    cases.drop(columns="illness").to_csv("cases.csv")
    assert "'illness'. Give a TABLE with that column" in run(f"evaluate {CLINIC}", status=1).stderr


def test_an_audits_cautions_name_options(run):
    rng = np.random.default_rng(0)
    groups = rng.choice(["a", "b", "c"], 5000, p=[0.5, 0.49, 0.01])
    pd.DataFrame({"group": groups, "x": rng.normal(size=5000)}).to_csv("groups.csv", index=False)
    assert "--min-group-share 0.0" in " ".join(run("audit groups.csv -s group").stdout.split())


def test_numbers_far_from_the_training_range_are_pointed_out(run):
    chol = np.random.default_rng(0).permutation(np.arange(150, 350, 2.0).repeat(2))
    table = pd.DataFrame({"chol": chol, "ill": np.where(chol > 250, "yes", "no")})
    table.to_csv("lab.csv", index=False)
    run("fit lab.csv --policy greedy -o m.pgfs")
    Path("units.csv").write_text("chol,ill\n400,yes\n5.7,no\n-999,no\n")
    for command in ("evaluate", "acquire", "explain"):
        assert "Warning" not in run(f"{command} m.pgfs lab.csv").stderr
        assert "5.7 under 'chol' in row 3" in run(f"{command} m.pgfs units.csv").stderr
    assert "900 under 'chol'" in run("acquire m.pgfs lab.csv -k chol=900").stderr
    asked = run("ask m.pgfs", "2100\n")
    assert "a whole number, usually 150 to 348" in asked.stdout
    assert "2100 under 'chol'" in asked.stderr
    assert "2100 under 'chol'" in run("ask m.pgfs -k Chol=2100").stderr
    assert run("ask m.pgfs", "210\n").stderr == ""


def test_folds_give_recall_by_class(run, cases, acquirer):
    scores = read_csv(run(f"evaluate {CLINIC} --folds 2 -f csv"), index_col=0)
    recalls = (acquirer.acquire_many(cases).decisions == cases["illness"]).groupby(cases["illness"]).mean()
    assert np.allclose(scores.loc["mean", "recall_" + recalls.index], recalls, atol=0.01)


def test_why_explains_its_columns(run):
    assert "if it were the last purchase" in run("ask clinic.bif -t illness", "why\n").stdout
