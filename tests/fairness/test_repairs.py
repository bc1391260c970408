import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.pipeline import make_pipeline

import pgfs
from pgfs.fairness.repairs import _FormSearch

TOLERANCE = 0.002


def draw(n_rows, seed):
    """`pay`, `job` and `joined` tell of y, and reveal s only in their detail. No form of `height` is safe."""
    random = np.random.default_rng(seed)
    s, (tens, trade, month) = random.integers(0, 2, n_rows), random.integers(0, 4, (3, n_rows))
    height = random.normal(s)
    return pd.DataFrame(
        {
            "s": s,
            "safe": random.normal(size=n_rows),
            "pay": np.where(random.random(n_rows) < 0.05, np.nan, 10 * tens + s),
            "job": np.array(
                [["actor", "actress"], ["host", "hostess"], ["waiter", "waitress"], ["monk", "nun"]]
            )[trade, s],
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(30 * month + s, "D"),
            "height": height,
            "y": random.random(n_rows) < expit(tens + 2 * (trade % 2) + month + height - 4.5),
        }
    )


@pytest.fixture(scope="module")
def report():
    return pgfs.audit(draw(12_000, 0), "y", sensitive="s", details=False, repair=True)


def test_repairs_leak_nothing_on_new_rows_and_keep_their_value(report):
    assert report.repairs.index.tolist() == ["pay", "job", "joined"]
    new = draw(100_000, 1)
    repaired = report.transform(new.drop(columns=["s", "y"]))
    assert list(repaired) == ["safe", "pay", "job", "joined"]
    together = repaired.groupby(["pay", "job", "joined"]).ngroup()
    assert mutual_info_score(together, new["s"]) < TOLERANCE
    assert mutual_info_score(together, new["y"]) > 0.15
    assert "2020-0" in report.repairs["form"]["joined"]
    assert report.usable == ["safe"]


def test_transform_takes_rows_as_they_come(report):
    new = draw(4, 1).set_axis([7, 7, 1, 0]).rename(columns=str.upper)
    new = new.assign(PAY=[-1e9, np.inf, None, 11], JOB=pd.Categorical(["Nun", "monk", "pilot", None]))
    repaired = pickle.loads(pickle.dumps(report)).transform(new)
    assert repaired.index.tolist() == [7, 7, 1, 0]
    assert repaired.notna().all(axis=None)
    assert repaired["pay"].iloc[0] == 0 < repaired["pay"].iloc[1]
    assert repaired["job"].iloc[0] == repaired["job"].iloc[1]
    assert repaired["job"].dtype == "category"
    with pytest.raises(pgfs.InputError, match="'pay' is not a column"):
        report.transform(new.drop(columns="PAY"))
    with pytest.raises(pgfs.InputError, match="'pay' holds numbers, but 'lots'"):
        report.transform(new.assign(PAY="lots"))


def test_the_rows_that_certify_never_steer_the_search(monkeypatch):
    frame, searches, forms = draw(12_000, 0)[["s", "job"]], [], []
    monkeypatch.setattr(_FormSearch, "certify", lambda search, *_: searches.append(search) or {})
    monkeypatch.setattr(_FormSearch, "_is_clear", lambda _, each: forms.append(each.repair.form) or True)
    pgfs.audit(frame, sensitive="s", details=False, repair=True)
    rows, first = searches[0]._certifying, forms.copy()
    frame.loc[rows, "s"] = np.random.default_rng(0).permutation(frame["s"][rows])
    pgfs.audit(frame, sensitive="s", details=False, repair=True)
    assert first
    assert forms == 2 * first
    assert len(rows) == 8400


def test_with_few_rows_all_of_them_certify():
    report = pgfs.audit(draw(4000, 0)[["s", "job", "y"]], "y", sensitive="s", details=False, repair=True)
    assert report.repairs["rows"].tolist() == [4000]


def test_repairs_do_not_reveal_together_what_none_does_alone():
    random = np.random.default_rng(0)
    s, half = random.integers(0, 2, (2, 12_000))
    frame = pd.DataFrame({"s": s, "u": 10 * half + s, "v": 10 * (half ^ s) + s, "w": random.random(12_000)})
    assert pgfs.audit(frame, sensitive="s").repairs.index.tolist() == ["u"]
    y = random.normal(half + 2 * (half ^ s)) > 1.5
    assert pgfs.audit(frame.assign(y=y), "y", sensitive="s").repairs.index.tolist() == ["v"]
    beside_clear = pgfs.audit(frame.assign(v=half ^ s), sensitive="s")
    assert (beside_clear.selected, len(beside_clear.repairs)) == (["v", "w"], 0)


def test_repairs_that_exclude_each_other_are_no_revealing_pair():
    random = np.random.default_rng(0)
    s = np.arange(20_000) % 2
    # A gain or a loss, each in 5% of one group and 6.5% of the other: 0.0005 nats.
    place = random.permuted(np.arange(20_000).reshape(-1, 2) / 20_000, axis=0).ravel()
    gain, loss = (np.where(side < 0.05 + 0.015 * s, 100 + s, 0) for side in (place, 1 - place))
    frame = pd.DataFrame({"s": s, "gain": gain, "loss": loss})
    assert pgfs.audit(frame, sensitive="s").repairs.index.tolist() == ["gain", "loss"]


def test_leaks_that_cancel_only_on_average_are_no_repair():
    random = np.random.default_rng(0)
    s, a, half = random.integers(0, 2, 20_000), random.integers(0, 40, 20_000), random.integers(0, 2, 20_000)
    band = np.where(random.random(20_000) < 0.1, s ^ (a % 2), half)
    frame = pd.DataFrame({"s": s, "a": a.astype(str), "x": 10 * band + s, "w": random.random(20_000)})
    assert pgfs.audit(frame, sensitive="s", admissible="a", details=False, repair=True).repairs.empty


def test_the_leaks_of_repairs_do_not_add_up():
    random = np.random.default_rng(0)
    s = random.integers(0, 2, 30_000)
    signs = random.random((12, 30_000)) < 0.48 + 0.04 * s  # 0.0008 nats each
    frame = pd.DataFrame((10 * signs + s).T).add_prefix("x").assign(s=s)
    assert 1 <= len(pgfs.audit(frame, sensitive="s", details=False, repair=True).repairs) <= 4


def test_a_path_in_the_graph_cannot_be_repaired():
    frame, dag = draw(6000, 0)[["s", "job", "y"]], pgfs.CausalDAG([("s", "job")])
    assert pgfs.audit(frame, "y", sensitive="s", graph=dag, details=False, repair=True).repairs.empty


@pytest.mark.parametrize("kind", ["pandas", "numpy", "polars"])
def test_the_selector_applies_repairs_in_a_pipeline(kind):
    frame = draw(8000, 0)
    X, y = frame[["pay", "s", "height", "safe"]], frame["y"]
    if kind != "pandas":
        X = X.to_numpy() if kind == "numpy" else pytest.importorskip("polars").DataFrame(X.to_dict("list"))
    model = make_pipeline(pgfs.FairSelector(sensitive=1, repair=True), LogisticRegression()).fit(X, y)
    kept = model[0].transform(X)
    assert type(kept) is type(X)
    assert model[0].get_support().tolist() == [True, False, False, True]
    assert np.array_equal(np.asarray(kept)[:, 1], frame["safe"])
    assert mutual_info_score(np.asarray(kept)[:, 0].astype(int), frame["s"]) < TOLERANCE
    assert model.score(X, y) > 0.6
