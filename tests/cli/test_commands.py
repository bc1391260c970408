import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgfs
from pgfs.cli import main
from pgfs.io.tables import files

CLINIC = "clinic.bif cases.csv -t illness -c prices.csv -e 1000"


def read_csv(result, **options):
    return pd.read_csv(io.StringIO(result.stdout), **options)


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pgfs", "--help"], capture_output=True, text=True
    )
    assert "acquire" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "numba", "pyarrow", "sklearn", "matplotlib"}


@pytest.mark.parametrize("name", main.commands)
def test_each_command_shows_an_example(run, name):
    assert f"Example:\n    pgfs {name}" in run(f"{name} --help").stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("nonsense", "No such command"),
        ("ask absent.bif", "does not exist"),
        ("ask clinic.bif", "--target"),
        ("ask clinic.bif -t ilness", "Did you mean 'illness'"),
        ("ask clinic.bif -t illness -e dear", "--error-cost"),
        ("ask clinic.bif -t illness --budget -1", "budget must be"),
        ("ask clinic.bif -t illness -k fever", "NAME=VALUE"),
        ("ask cases.csv", "not a model"),
        ("acquire clinic.bif prices.csv -t illness", "prices.csv: None of the given names"),
        (f"acquire {CLINIC} -o cases.csv", "also an input"),
        (f"acquire {CLINIC} -o out.xlsx", "must end in"),
        (f"acquire {CLINIC} -o absent/out.csv", "no folder"),
        (f"explain {CLINIC} --row 1", "from row 2 to 301"),
        (f"explain {CLINIC} --view path", "--row"),
        ("convert clinic.bif clinic.docx", "not a network format"),
        ("fit cases.csv -o m.pgfs -t sickness", "not a column"),
        ("select cases.csv -m mrnr", "Did you mean 'mrmr'"),
        ("audit cases.csv -s sex", "'sex'"),
    ],
)
def test_bad_input_is_one_line(run, command, message):
    result = run(command, status=None)
    assert result.exit_code != 0
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert message in result.stderr


def test_convert(run):
    run("convert clinic.bif clinic.xml.gz")
    assert pgfs.load_network("clinic.xml.gz") == pgfs.load_network("clinic.bif")
    pgfs.Network({"flu": (["no", "yes"], [], [1, 0])}, title="Clinic").save("titled.dne")
    assert "Lost" not in run("convert titled.dne titled.net").stderr
    assert "no place for them: titles." in run("convert titled.dne titled.uai").stderr


@pytest.mark.parametrize("table", ["cases.csv", "cases.parquet"])
def test_acquire_in_blocks_equals_the_library(run, cases, acquirer, monkeypatch, table):
    monkeypatch.setattr(files, "_CELLS_AT_ONCE", 1000)
    cases.reset_index().to_parquet("cases.parquet")
    command, batch = (
        f"acquire {CLINIC} --posteriors".replace("cases.csv", table),
        acquirer.acquire_many(cases),
    )
    run(f"{command} -o out.csv")
    written = pd.read_csv("out.csv", dtype={"patient id": str})
    assert written["patient id"].tolist() == cases.index.tolist()
    assert written["decision"].tolist() == batch.decisions.tolist()
    assert written["cost"].tolist() == batch.costs.tolist()
    assert np.allclose(written.filter(like="P("), batch.posteriors, atol=1e-6)
    assert written["features"].iloc[-1] == ", ".join(acquirer.acquire(cases.iloc[-1]).features)
    pd.testing.assert_frame_equal(
        pd.DataFrame(json.loads(run(f"{command} -f json").stdout)), written, check_dtype=False
    )
    assert len(run(command).stdout.splitlines()) == 301


def test_known_columns_and_error_costs_by_class(run, cases):
    pd.DataFrame(1 - np.eye(3), *[["chill", "marsh fever", "glass lung"]] * 2).mul(
        [50, 900, 2000], axis=0
    ).to_csv("losses.csv")
    command = "acquire clinic.bif cases.csv -t illness -c prices.csv -f csv -k fever -k rash=no"
    by_pairs = read_csv(run(f"{command} -e chill=50 -e 'marsh fever=900' -e 'glass lung=2000'"))
    pd.testing.assert_frame_equal(read_csv(run(f"{command} -e losses.csv")), by_pairs)
    losses = {"chill": 50, "marsh fever": 900, "glass lung": 2000}
    acquirer = pgfs.Acquirer(
        pgfs.example_network(), "illness", pgfs.example_costs().prices, error_cost=losses
    )
    assert (
        by_pairs["cost"].tolist()
        == acquirer.acquire_many(cases, cases[["fever"]].assign(rash="no")).costs.tolist()
    )


def test_text_cannot_run_as_a_formula(run, cases):
    ids = ["=1+1", "+x", "-x", "@x", "a;=1", "-7"]
    cases.head(6).set_axis(pd.Index(ids, name="=id")).to_csv("cases.csv")
    written = read_csv(run(f"acquire {CLINIC} -f csv"))
    assert written["'=id"].tolist() == ["'=1+1", "'+x", "'-x", "'@x", "a;'=1", "-7"]


def test_a_late_error_names_its_row_and_leaves_the_old_file(run, cases, monkeypatch):
    monkeypatch.setattr(files, "_CELLS_AT_ONCE", 1000)
    cases.iloc[-1, cases.columns.get_loc("fever")] = "scalding"
    cases.to_csv("cases.csv")
    Path("out.csv").write_text("old")
    before = set(Path().iterdir())
    assert "cases.csv: Row 301: 'scalding'" in run(f"acquire {CLINIC} -o out.csv", status=1).stderr
    assert (Path("out.csv").read_text(), set(Path().iterdir())) == ("old", before)


def test_a_table_with_no_rows_gives_a_header(run, cases):
    cases.head(0).to_csv("cases.csv")
    assert read_csv(run(f"acquire {CLINIC} -f csv")).shape == (0, 6)
    assert json.loads(run(f"acquire {CLINIC} -f json").stdout) == []


def test_evaluate_a_network(run, cases, acquirer):
    (scores,) = json.loads(run(f"evaluate {CLINIC} -f json").stdout)
    batch = acquirer.acquire_many(cases)
    assert scores["accuracy"] == (batch.decisions == cases["illness"]).mean()
    assert scores["mean_cost"] == batch.costs.mean()
    assert "5,000" in run("evaluate clinic.bif -t illness").stdout


def test_from_a_spreadsheet_to_decisions(run, cases):
    warmth = np.random.default_rng(0).normal(37 + 2 * (cases["fever"] == "yes"), 0.5).round(1)
    (cases := cases.assign(fever=warmth)).to_csv("cases.csv", sep=";", decimal=",")
    fitted = run(
        "fit cases.csv --id 'patient id' --drop rash -c prices.csv --mean-budget 30 --policy greedy -o m.pgfs"
    )
    assert "decides 'illness'" in fitted.stderr
    model = pgfs.load("m.pgfs")
    assert "rash" not in model.features_
    assert (
        read_csv(run("acquire m.pgfs cases.csv -f csv"))["decision"].tolist() == model.predict(cases).tolist()
    )
    assert read_csv(run("acquire m.pgfs cases.csv -f csv --budget 3"))["cost"].max() <= 3
    assert read_csv(run("evaluate m.pgfs cases.csv --frontier -f csv"))["mean_cost"].is_monotonic_increasing
    assert (
        read_csv(run("evaluate m.pgfs cases.csv --folds 2 -f csv"), index_col=0).loc["mean", "accuracy"] > 0.8
    )
    asked = run("ask m.pgfs -k 'marsh visit=no' -k cough=plain", "warm\n39.5\ndecide\n").stdout
    assert "fever? (price 2)\n  a number" in asked
    assert "'warm' is not one. Try again." in asked
    assert "keeps the --policy" in run("ask m.pgfs --policy optimal", status=2).stderr
    (pd.read_csv("prices.csv", index_col=0) * 2).to_csv("dear.csv")
    assert "fever? (price 4)" in run("ask m.pgfs -c dear.csv -k 'marsh visit=no' -k cough=plain").stdout


def test_several_targets(run, cases):
    run("fit cases.csv --id 'patient id' -t illness -t rash --mean-budget 3 -o m.pgfs")
    written, batch = read_csv(run("acquire m.pgfs cases.csv -f csv")), pgfs.load("m.pgfs").acquire_many(cases)
    assert written["decision_rash"].tolist() == batch.decisions["rash"].tolist()
    beliefs = [batch.posteriors.loc[row, ("rash", state)] for row, state in batch.decisions["rash"].items()]
    assert np.allclose(written["belief_rash"], beliefs, atol=1e-6)
    right = (batch.decisions == cases[["illness", "rash"]]).all(axis=1).mean()
    assert read_csv(run("evaluate m.pgfs cases.csv -f csv"))["accuracy"][0] == pytest.approx(right)


def test_explain(run, cases, acquirer):
    assert "\nfever?  [100% of cases]\n|  no → cough?" in run(f"explain {CLINIC}").stdout
    path = read_csv(run(f"explain {CLINIC} --row 3 -f csv"))
    assert path["feature"].tolist()[1:] == acquirer.acquire(cases.iloc[1]).features
    assert "What was passed over" in run(f"explain {CLINIC} --row 3").stdout
    run(f"explain {CLINIC} --view partial-dependence --feature fever -o fever.png --questionnaire ask.html")
    assert Path("fever.png").read_bytes().startswith(b"\x89PNG")
    assert "marsh fever" in Path("ask.html").read_text(encoding="utf-8")
    cases.head(20).to_csv("cases.csv")
    run(f"explain {CLINIC} --budget 2 -o report.html")
    assert "at least 50 real, labelled cases" in Path("report.html").read_text(encoding="utf-8")


def test_audit(run):
    command = "audit cases.csv --id 'patient id' -s 'marsh visit' -a illness"
    expected = pgfs.audit(
        pgfs.read_table("cases.csv").iloc[:, 1:], sensitive="marsh visit", admissible="illness"
    )
    assert read_csv(run(f"{command} -f csv"))["verdict"].tolist() == expected.table["verdict"].tolist()
    Path("arcs.csv").write_text("cause,effect\nmarsh visit,illness\nillness,cough\nmarsh visit,rash\n")
    assert "marsh visit → rash" in run(f"{command} --graph arcs.csv --candidate rash").stdout
    run("audit clinic.bif -s 'marsh visit' -a illness -o audit.html")
    assert "clear" in Path("audit.html").read_text(encoding="utf-8")


def test_audit_writes_the_repaired_table_and_any_part_of_the_report(run):
    random = np.random.default_rng(0)
    sex, tens = random.integers(0, 2, 4000), random.integers(0, 9, 4000)
    people = {"person": range(4000), "sex": sex, "pay": 10 * tens + sex, "y": random.normal(tens) > 4}
    pd.concat([pd.DataFrame(people)] * 2).to_csv("pay.csv", index=False)
    command = "audit pay.csv -s sex -t y --groups person"
    result = run(f"{command} --transformed fair.csv --part repairs -f csv")
    assert read_csv(result)["feature"].tolist() == ["pay"]
    assert "only 4,000 people" in result.stderr
    written = pd.read_csv("fair.csv")
    assert (list(written), len(written), written["pay"].nunique()) == (["pay", "y"], 8000, 2)
    assert "--target" in run("audit pay.csv -s sex --part tradeoff", status=2).stderr
    assert "is a network" in run("audit clinic.bif -s rash --transformed fair.csv", status=2).stderr


@pytest.mark.parametrize(
    "method",
    [
        "mrmr -k 2 --plot a.svg",
        "forward -k 2",
        "beam -k 2 --estimator logistic",
        "l1 --budget 2",
        "saola",
        "t_statistic --threshold 5 --drop colour",
        "mutual_information --fdr 0.001",
        "iamb --alpha 0.001",
    ],
)
def test_select_finds_the_planted_features(run, method):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 6)), columns=list("abcdef"))
    X.assign(colour=["red", "blue"] * 100, y=X["b"] + X["e"] > 0).to_csv("planted.csv", index=False)
    assert set(read_csv(run(f"select planted.csv -m {method} -f csv"))["feature"]) == {"b", "e"}


@pytest.mark.parametrize("options", ["--relation family", "-m mutual_information"])
def test_select_for_each_node(run, options):
    Path("tree.csv").write_text("child,parent\n1,10\n2,10\n10,0\n3,0\n0,\n")
    Path("life.csv").write_text("moves,barks,kind\n" + "1,0,1\n1,1,2\n0,0,3\n" * 4)
    chosen = read_csv(run(f"select life.csv --hierarchy tree.csv {options} -k 1 -f csv"))
    assert dict(zip(chosen["node"], chosen["feature"], strict=True)) == {0: "moves", 10: "barks"}


def test_select_compares_methods_on_held_out_rows(run):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 6)), columns=list("abcdef"))
    X.assign(y=X["b"] + X["e"] > 0).to_csv("planted.csv", index=False)
    summary = read_csv(run("select planted.csv -m mrmr -m l1 -k 2 --folds 3 -f csv")).set_index("selector")
    assert summary["size"].to_dict() == {"mrmr": 2, "l1": 2, "everything": 6}
    assert (summary["score"] > 0.9).all()
    assert "--folds" in run("select planted.csv -m mrmr -m l1", status=2).stderr


def test_workers_change_no_decision(run):
    command = "acquire clinic.bif cases.csv -t illness -c prices.csv -f csv"
    assert run(f"{command} --jobs 2").stdout == run(command).stdout


def test_a_typing_error_is_not_passed_over_in_silence(run, cases):
    run("fit cases.csv --id 'patient id' --policy etana --feature fever --jobs 2 -o model.pgfs")
    for command in ("acquire model.pgfs cases.csv", "ask model.pgfs"):
        assert "'yse' is not one of 'no', 'yes'" in run(f"{command} -k fever=yse", status=2).stderr
    cases.assign(fever=["no", "yse", *cases["fever"][2:]]).to_csv("typed.csv")
    assert "'yse' under 'fever' in row 3" in run("acquire model.pgfs typed.csv --jobs 2").stderr


def test_an_error_is_one_line_even_where_the_target_was_not_named(run):
    assert len(run("fit cases.csv --budget -1 -o model.pgfs", status=1).stderr.splitlines()) == 1


@pytest.mark.parametrize("method", ["sofs", "ofs"])
def test_select_from_sparse_rows(run, method):
    Path("mail.svmlight").write_text("1 2:1\n0 5:1\n" * 20 + "1 2:1 7:1\n")
    assert set(read_csv(run(f"select mail.svmlight -m {method} -k 2 -f csv"))["feature"]) == {"x2", "x5"}


def test_select_compares_a_class_tree_with_flat_selection(run):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd")).assign(w=rng.integers(1, 3, 300))
    frame["kind"] = np.where(
        frame["a"] > 0, np.where(frame["b"] > 0, "cat", "dog"), np.where(frame["c"] > 0, "oak", "elm")
    )
    frame.to_csv("kinds.csv", index=False)
    pairs = {"child": ["cat", "dog", "oak", "elm"], "parent": ["animal", "animal", "plant", "plant"]}
    pd.DataFrame(pairs).to_csv("kinds_tree.csv", index=False)
    command = "select kinds.csv --hierarchy kinds_tree.csv --weight w -f csv"
    for method, name in ("", "l21"), ("-m mrmr", "mrmr"):
        found = read_csv(run(f"{command} {method} -k auto --folds 3")).set_index("selector")
        assert found["features_a_row"].tolist() == pytest.approx([2, 4, 2, 4], abs=0.4)
        assert found["score"][f"{name}, by node"] > found["score"][f"{name}, flat"] + 0.1
    assert read_csv(run(f"{command} -k 2 --keep d"))["feature"].tolist() == list("dadbdc")


def test_select_keeps_the_rows_of_an_id_in_one_fold(run):
    rng = np.random.default_rng(0)
    # The visits differ too much to be taken for copies.
    who = rng.permutation(np.arange(20).repeat(20))
    visits = pd.DataFrame(1.5 * rng.normal(size=(20, 30))[who] + rng.normal(size=(400, 30))).add_prefix("v")
    visits.assign(who=who, ill=who % 2).to_csv("visits.csv", index=False)
    grouped, leaky = (
        read_csv(run(f"select visits.csv {flag} who --folds 4 -f csv")) for flag in ("--id", "--drop")
    )
    assert grouped["score"].max() + 0.1 < leaky["score"].max()
