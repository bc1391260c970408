import re

import numpy as np
import pandas as pd
import pytest

import pgfs
from tests.fairness.pitfalls import PITFALLS, is_avoided
from tests.fairness.planted import ROLES, Planted

N = 8000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def verdicts(columns, **options):
    options.setdefault("sensitive", "s")
    return pgfs.audit(pd.DataFrame(columns), details=False, **options).table["verdict"].to_dict()


@pytest.mark.parametrize("pitfall", PITFALLS)
def test_no_proxy_is_selected_in_a_pitfall(pitfall):
    assert is_avoided(pitfall, seed=0)


@pytest.mark.parametrize(
    ("n_rows", "shares"), [(N, (0.5, 0.5)), (20_000, (0.15, 0.85)), (12_000, (1 / 3,) * 3)]
)
def test_planted_proxies_are_found_at_their_size_and_safe_features_kept(n_rows, shares):
    planted = Planted(n_rows, 0, shares).add_safe(14).add_proxies(10).add_pair(10).add_pair(10, "numeric")
    report = pgfs.audit(planted.frame, **ROLES, details=False)
    leaks = report.table.drop(planted.safe)
    assert (leaks["verdict"] == "leak").all()
    assert leaks["cmi"].median() == pytest.approx(10 * report.joint["tolerance"].iloc[0], rel=0.2)
    assert len(report.selected) >= 13
    assert set(planted.pairs) <= set(zip(report.pairs["first"], report.pairs["second"], strict=True))


def test_less_data_admits_fewer_and_says_how_much_would_do():
    frame = Planted(N, 1).add_safe(7).add_proxies(2).frame
    reports = [pgfs.audit(frame[:n_rows], **ROLES, details=False) for n_rows in (30, 500, 1500, 3000, N)]
    kept = [len(report.selected) for report in reports]
    assert kept == sorted(kept)
    assert (kept[2], kept[-1]) == (0, 7)
    assert 2000 < reports[1].table["rows_needed"][:7].median() < N
    assert "500 rows are too few" in reports[1].cautions[0]


def test_leaks_that_hide_from_a_test_of_means(random):
    s, a, noise = random.integers(0, 2, N), random.lognormal(size=N), random.normal(size=(3, N))
    found = verdicts(
        {
            "s": s,
            "a": a,
            "riding on a": 1000 * a + s + noise[0],
            "last digit": 2 * random.integers(0, 40, N) + s,
            "spike": np.where(random.random(N) < 0.03 * s, 0.123, noise[1]),
            "small towns": [f"town {code}" for code in 2 * random.integers(0, 1500, N) + s],
            "sentinel": np.where(np.arange(N) == 5, 1e300, noise[2] + s / 3),
            "infinite": np.where(random.random(N) < 0.05 * s, np.inf, random.normal(size=N)),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.normal(30 * s, 60), "D"),
        },
        admissible="a",
    )
    assert set(found.values()) == {"leak"}


def test_a_leak_in_the_difference_of_features_is_not_selected(random):
    s, (u, v, w) = random.integers(0, 2, N), random.lognormal(size=(3, N))
    found = verdicts({"s": s, "u": u / 3, "v": v / 3, "total": (u + v) / 3 + s / 200, "w": w})
    assert found["w"] == "clear"
    assert {found["u"], found["v"], found["total"]} != {"clear"}


def test_numbers_that_are_codes_with_few_rows_each(random):
    s, codes = random.integers(0, 2, N), random.permutation(40_000)
    postcode, safe = codes[2 * random.integers(0, 20_000, N) + s], random.choice(codes[:10_000], N)
    found = verdicts({"s": s, "postcode": postcode, "safe": safe})
    assert found["postcode"] != "clear"
    assert found["safe"] == "clear"


def test_date_objects_are_quantities_as_timestamps_are(random):
    born = pd.Timestamp("1980-01-01") + pd.to_timedelta(random.integers(0, 9000, N), "D")
    stamps, dates = (
        pgfs.audit(pd.DataFrame({"born": cells, "x": born.year > 1990}), sensitive="born", details=False)
        for cells in (born, born.date)
    )
    assert len(dates.groups) == 4
    pd.testing.assert_frame_equal(dates.table, stamps.table)


def test_the_columns_of_an_array_are_numbered(random):
    s = random.integers(0, 2, N)
    cells = np.column_stack([s, random.normal(s), random.normal(size=N), random.normal(s)])
    assert pgfs.audit(cells, sensitive=0, admissible=[1], details=False).usable == ["x1", "x2"]


@pytest.mark.parametrize("select", [pgfs.audit, pgfs.seqsel, pgfs.grpsel])
def test_a_table_without_rows_is_an_error(select):
    with pytest.raises(pgfs.InputError, match="no rows"):
        select(pd.DataFrame(columns=["s", "x", "y"]), target="y", sensitive="s")


def test_copies_of_a_safe_feature_do_not_add_up(random):
    base = random.normal(size=N)
    copies = {f"x{number}": base + random.normal(size=N) * (number % 2) / 10 for number in range(20)}
    assert list(verdicts({"s": random.integers(0, 2, N), **copies}).values()).count("clear") >= 18


def test_an_interaction_shared_with_the_admissible_columns_is_no_leak(random):
    a, b = random.normal(size=(2, N))
    columns = {"s": random.normal(a * b) > 0, "a": a, "b": b, "x": random.normal(a * b)}
    assert verdicts(columns, admissible=["a", "b"]) == {"x": "clear"}


def test_collinear_and_empty_columns(random):
    s = random.integers(0, 2, N)
    a = random.normal(s)
    given = {"a": a, "twice": 2 * a + 1, "sign": np.where(a > 0, "+", "-"), "one": 1, "void": np.nan}
    candidates = {
        "copy": a,
        "constant": "k",
        "empty": None,
        "safe": random.normal(a),
        "proxy": random.normal(s),
    }
    found = verdicts({"s": s, **given, **candidates}, admissible=list(given))
    assert found == {**dict.fromkeys(candidates, "clear"), "proxy": "leak"}


def test_an_identifier_is_never_clear(random):
    columns = {"s": random.integers(0, 2, N), "id": [f"case {row}" for row in range(N)]}
    assert verdicts(columns, tolerance=0.05) == {"id": "undecided"}


@pytest.mark.parametrize("kind", [int, float])
def test_a_number_that_looks_like_an_identifier_is_never_clear_or_repaired(random, kind):
    s, serial = random.integers(0, 2, N), random.choice(10**7, N, replace=False)
    numbers = {"checksum": 97 * serial + s, "odd": 2 * serial + s, "wage": random.lognormal(10, 1, N).round()}
    report = pgfs.audit(pd.DataFrame({"s": s, **numbers}).astype(kind), sensitive="s")
    assert report.table["verdict"].tolist() == ["undecided", "leak", "clear"]
    assert "identifier" in report.table["reason"]["checksum"]
    assert report.repairs.empty


def test_a_digit_of_an_amount_can_leak(random):
    s, (tens, hundreds) = random.integers(0, 2, N), random.lognormal(14, 1, (2, N)).round()
    columns = {"s": s, "cents": (2 * tens + s) / 100, "tens": 20 * hundreds + 10 * s + tens % 10}
    assert verdicts(columns) == {"cents": "leak", "tens": "leak"}


def visits(random, n_people, n_visits):
    """Each x differs by twelve points between the groups, and `safe` by none."""
    s = random.integers(0, 2, n_people)
    people = pd.DataFrame(random.random((n_people, 10)) < 0.44 + 0.12 * s[:, None]).add_prefix("x")
    people = people.assign(s=s, safe=random.normal(size=n_people))
    return people.loc[random.permutation(np.arange(n_people).repeat(n_visits))].rename_axis("who")


@pytest.mark.parametrize("told", ["nothing", "name", "values"])
def test_repeated_rows_are_not_independent_evidence(random, told):
    frame = visits(random, 150, 50)
    groups = {"nothing": None, "name": "who", "values": frame.index.tolist()}[told]
    frame = frame.reset_index(drop=told != "name").assign(noise=random.normal(size=7500))
    report = pgfs.audit(frame, sensitive="s", groups=groups, details=False)
    assert report.groups["rows"].sum() == 150
    assert report.selected == []
    assert "who" not in report.table.index
    assert "only 150 people" in report.cautions[0]


def test_enough_people_clear_what_their_copied_rows_would_seem_to_leak(random):
    frame = visits(random, 6000, 5)[["s", "safe", "x0"]].reset_index()
    assert verdicts(frame, groups="who") == {"safe": "clear", "x0": "leak"}
    assert verdicts(frame.drop(columns="who"), groups=np.arange(len(frame)))["safe"] == "leak"


def test_a_placeholder_that_marks_a_group_is_not_lost_as_copies(random):
    s = random.random(20_000) < 0.12
    values = np.where(s & (random.random(20_000) < 0.1), 0.123, random.normal(size=(4, 20_000)))
    report = pgfs.audit(
        pd.DataFrame(values.T).add_prefix("x").assign(s=s), sensitive="s", repair=True, details=False
    )
    assert report.groups["rows"].sum() < 19_900
    assert (report.selected, len(report.repairs)) == ([], 0)


def test_a_stratum_for_every_row_clears_no_proxy(random):
    s = random.integers(0, 2, N)
    frame = pd.DataFrame({"s": s, "a": [f"case {row}" for row in range(N)], "x": s})
    report = pgfs.audit(frame, sensitive="s", admissible="a")
    assert report.table["verdict"]["x"] == "leak"
    assert "too rare to compare within" in report.cautions[0]


def test_groups_that_never_share_admissible_values_leave_all_undecided(random):
    s = random.integers(0, 2, N)
    report = pgfs.audit(
        pd.DataFrame({"s": s, "a": s + random.random(N) / 2, "x": s}), sensitive="s", admissible="a"
    )
    assert report.table["verdict"]["x"] == "undecided"
    assert report.table[["cmi", "lower", "upper"]].notna().all(axis=None)
    assert "all but reveal" in report.cautions[0]


def test_missing_sensitive_cells_are_a_group(random):
    s = random.choice(np.array(["f", "m", None]), 15_000, p=[0.4, 0.4, 0.2])
    frame = pd.DataFrame(
        {"s": s, "declined": random.normal(pd.isna(s) / 2), "safe": random.normal(size=15_000)}
    )
    report = pgfs.audit(frame, sensitive="s")
    assert report.groups["rows"]["s=(missing)"] == report.missing["s"] == pd.isna(s).sum()
    assert report.table["verdict"].tolist() == ["leak", "clear"]
    assert "s=(missing)" in report.table["revealing"]["declined"]


def test_a_leak_of_an_intersection_alone(random):
    sex, race = random.integers(0, 2, (2, 12_000))
    columns = {"sex": sex, "race": race, "x": random.normal(sex ^ race), "safe": random.normal(size=12_000)}
    assert verdicts(columns, sensitive=["sex", "race"]) == {"x": "leak", "safe": "clear"}
    assert verdicts(columns, sensitive="sex", candidates="x") == {"x": "clear"}


def test_a_numeric_attribute_leaks_by_trend_by_tail_and_within_its_bins(random):
    a, noise = random.normal(size=(2, 12_000))
    age = a + noise / 3
    columns = {"trend": noise / 8, "tails": 0.5 * (np.abs(noise) > 1.5), "safe": a}
    found = verdicts(
        {"s": age, "a": a, **{name: random.normal(x) for name, x in columns.items()}}, admissible="a"
    )
    assert found == {"trend": "leak", "tails": "leak", "safe": "clear"}


def test_groups_coded_as_numbers_leak_in_any_order(random):
    region = random.integers(0, 40, 12_000)
    columns = {"s": region, "odd": random.normal(region % 2 / 2), "safe": random.random(12_000) < 0.02}
    assert verdicts(columns) == {"odd": "leak", "safe": "clear"}


def test_a_nearly_empty_column_is_not_explained_away(random):
    s, a = random.integers(0, 2, N), random.normal(size=(10, N))
    given = {f"a{number}": values for number, values in enumerate(a)}
    x = np.where(np.arange(N) < 80, s + random.random(N), np.nan)
    frame = pd.DataFrame({"s": s, **given, "x": x, "sparse": np.where(np.arange(N) < 8, a[0], np.nan)})
    report = pgfs.audit(frame, sensitive="s", admissible=list(given), details=False)
    assert report.table["verdict"]["x"] != "clear"


def test_a_column_may_be_empty_in_the_rows_that_train_the_models(random):
    held_out = np.random.default_rng(0).permutation(200)[:10]
    frame = pd.DataFrame({"s": random.integers(0, 2, 200), "y": random.integers(0, 2, 200), "x": np.nan})
    frame.loc[held_out, "x"] = random.random(10)
    assert pgfs.audit(frame, target="y", sensitive="s").models["accuracy"].nunique() == 1


def test_a_small_group_must_be_cleared_for_and_the_caution_says_how_to_go_on(random):
    s = random.choice(["p", "q", "rare"], N, p=[0.5, 0.49, 0.01])
    frame = pd.DataFrame({"s": s, "safe": random.normal(size=N), "marker": s == "rare"})
    strict = pgfs.audit(frame, sensitive="s")
    assert strict.table["verdict"].tolist() == ["undecided", "leak"]
    assert "'s=rare'" in strict.cautions[0]
    share = float(re.findall(r"min_group_share=([\d.]+)", strict.cautions[0])[0])
    assert pgfs.audit(frame, sensitive="s", min_group_share=share).selected == ["safe"]


def test_verdicts_by_group_claim_nothing_for_a_small_group(random):
    s = random.permutation(np.repeat(["p", "q", "mid", "tiny"], [4000, 4000, 300, 18]))
    noise = random.normal(size=(3, len(s)))
    columns = {"safe": noise[0], "marks p": noise[1] + (s == "p"), "marks mid": noise[2] + (s == "mid")}
    report = pgfs.audit(pd.DataFrame({"s": s, **columns}), sensitive="s")
    assert report.selected == []
    assert report.by_group[["s=p", "s=q", "s=tiny"]].to_numpy().tolist() == [
        ["clear", "clear", "no claim"],
        ["leak", "leak", "no claim"],
        ["clear", "clear", "no claim"],
    ]
    assert report.by_group["s=mid"].tolist() == ["no claim", "leak", "leak"]
    scope = "cleared for the groups that hold 96% of rows, and no claim for 's=mid', 's=tiny'"
    assert report.table["scope"]["safe"] == scope
    assert "min_group_share" not in str(report)
    # The check on 18 rows decided, but its noise must not set the size of the leak.
    assert report.table.loc["safe", ["group", "rows"]].tolist() == ["s=tiny", 18]
    assert report.table["points"].idxmin() == "safe"


def test_points_are_the_gap_in_a_yes_or_no_feature(random):
    s = random.random(60_000) < 0.3
    frame = pd.DataFrame({"s": s, "x": random.random(60_000) < 0.44 + 0.2 * s})
    row = pgfs.audit(frame, sensitive="s", details=False).table.loc["x"]
    assert row["points"] == pytest.approx(100 * frame.groupby("s")["x"].mean().diff()[True], abs=0.05)
    assert f"True ({frame['x'].sum():,} rows)" in row["revealing"]


def test_an_exempted_group_blocks_only_what_reveals_it():
    planted = Planted(20_000, 0).add_safe(7)
    frame, member = planted.frame, np.arange(20_000) < 60
    shifted = planted.random.normal(member * 1.0)
    frame = frame.assign(s=frame["s"].mask(member), shifted=shifted)
    assert pgfs.audit(frame, **ROLES, details=False).selected == []
    report = pgfs.audit(frame, **ROLES, details=False, min_group_share=0.005)
    assert report.selected == planted.safe
    assert "'s=(missing)'" in report.cautions[0]


def test_hundreds_of_groups_clear_nothing(random):
    s = random.integers(0, 300, 3000)
    columns = {"s": s.astype(str), "x": random.integers(0, 2, 3000)}
    assert verdicts(columns, tolerance=0.1) == {"x": "undecided"}


def test_weaker_passes_are_listed_but_selected_only_on_request(random):
    s, parent = random.integers(0, 2, N), random.normal(size=N)
    a = random.normal(s + parent)
    frame = pd.DataFrame({"s": s, "a": a, "parent": parent, "copy": s, "y": random.normal(a) > 0})
    roles = {"target": "y", "sensitive": "s", "admissible": "a"}
    report = pgfs.audit(frame, **roles)
    assert report.table[["phase", "given"]].to_numpy().tolist() == [["subset", "nothing"], ["phase 2", "a"]]
    assert report.usable == ["a"]
    assert pgfs.audit(frame, **roles, admit="subset").selected == ["parent"]


def test_workers_change_nothing(monkeypatch):
    monkeypatch.setattr("pgfs.fairness.candidates._RUN_CELLS", 50_000)
    planted = Planted(6000, 2).add_safe(14).add_proxies(5, ["missingness"]).add_pair(10)
    one = pgfs.audit(planted.frame, **ROLES)
    two = pgfs.audit(planted.frame, **ROLES, n_jobs=2)
    assert len(one.selected) > 10
    for part in ("table", "joint", "pairs", "models", "outcomes", "repairs", "tradeoff", "by_group"):
        pd.testing.assert_frame_equal(getattr(one, part), getattr(two, part), check_exact=True)


def test_the_kind_of_frame_changes_nothing():
    polars = pytest.importorskip("polars")
    frame = Planted(5000, 2).add_safe(7).add_proxies(5, ["missingness"]).frame
    expected = pgfs.audit(frame, **ROLES, details=False).table
    for table in (polars.DataFrame(frame.to_dict("list")), frame.convert_dtypes().set_axis([7] * 5000)):
        pd.testing.assert_frame_equal(pgfs.audit(table, **ROLES, details=False).table, expected)


@pytest.mark.parametrize("n_rows", [2, 3, 10])
def test_a_handful_of_rows_is_undecided(n_rows):
    frame = pd.DataFrame(
        {"s": [0, 1] * 5, "a": range(10), "x": np.arange(10.0) ** 2, "y": [0, 1, 1, 0, 1] * 2}
    )
    report = pgfs.audit(frame[:n_rows], target="y", sensitive="s", admissible="a")
    assert report.table["verdict"].tolist() == ["undecided"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"admissible": "sex"}, "'sex' is both sensitive and admissible"),
        ({"target": "sex"}, "'sex' is both the target and sensitive"),
        ({"admissible": "x", "candidates": "X"}, "'x' is both admissible and a candidate"),
        ({"sensitive": "sexx"}, "Did you mean 'sex'"),
        ({"sensitive": []}, "at least one sensitive"),
        ({"sensitive": "same"}, "'same' has only one value"),
        ({"target": "gappy"}, "'gappy' is missing in 1 rows"),
        ({"candidates": "lists"}, "'lists' holds a list"),
        ({"target": [0, 1]}, "target is the name of one column"),
        ({"sensitive": [True, False, False, False, False]}, "not by a mask"),
        ({"groups": "sex"}, "'sex' cannot say which rows belong to one person"),
        ({"groups": "gappy"}, "1 rows do not say whose they are"),
        ({"groups": np.arange(3)}, "2 rows, but groups has 3"),
        ({"groups": "xx"}, "'xx' is not a column"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"graph": [("sex", "x")]}, "graph must be a CausalDAG"),
        ({"tolerance": 0}, "tolerance must be"),
        ({"confidence": 95}, "confidence must be"),
        ({"admit": "all"}, "admit must be one of"),
        ({"random_state": "x"}, "random_state must be"),
        ({"graph": pgfs.CausalDAG([("x", "y")])}, "'sex' is not a variable"),
    ],
)
def test_mistakes_are_named(options, message):
    frame = pd.DataFrame({"sex": ["f", "m"], "same": 1, "x": [1, 2], "gappy": [1, None], "lists": [[1], [2]]})
    with pytest.raises(pgfs.InputError, match=message):
        pgfs.audit(frame, **{"sensitive": "sex", "candidates": [], **options})
