import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.metrics import pair_confusion_matrix
from sklearn.model_selection import GroupKFold

import pgfs
from pgfs._utils.folds import make_folds
from pgfs.tables.groups import infer_groups


def mixed(rng, rows):
    numbers = pd.DataFrame(rng.normal(size=(rows, 4))).add_prefix("x")
    return numbers.assign(**{name: rng.choice(list("abcd"), rows) for name in "pqrs"})


def visits(rng, sizes, width=12, noise=0.15):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(size=(len(sizes), width))[truth] + noise * rng.normal(size=(len(truth), width)), truth


def copies(table, times):
    truth = np.repeat(np.arange(len(table)), times)
    return pd.DataFrame(table).iloc[truth].reset_index(drop=True), truth


def changing(rng):
    table, truth = copies(mixed(rng, 300), 5)
    return table.assign(visit=np.arange(1500) % 5, reading=rng.normal(size=1500)), truth


def flipped(rng):
    table, truth = copies(rng.random((400, 100)) < 0.5, 3)
    return table ^ (rng.random(table.shape) < 0.02), truth


def with_ids(rng):
    truth = np.arange(600) // 6
    return mixed(rng, 600).assign(patient=[f"P{own}" for own in truth]), truth


GROUPED = {
    "ten visits": lambda rng: visits(rng, [10] * 300),
    "two visits": lambda rng: visits(rng, [2] * 1500, 20),
    "uneven visits": lambda rng: visits(rng, rng.integers(1, 15, 300)),
    "some rows repeated": lambda rng: visits(rng, [1] * 1500 + [2] * 250, 30, 0.05),
    "few patients": lambda rng: visits(rng, [5] * 30),
    "wide": lambda rng: visits(rng, [3] * 100, 1000, 0.3),
    "twice": lambda rng: copies(mixed(rng, 500).mask(rng.random((500, 8)) < 0.1), 2),
    "one copy": lambda rng: copies(mixed(rng, 500), [2] + [1] * 499),
    "flags fifty times": lambda rng: copies(rng.random((150, 20)) < 0.5, 50),
    "a few cells change": changing,
    "flags flipped": flipped,
    "identifier": with_ids,
    "one column": lambda rng: copies(rng.lognormal(size=200), rng.integers(1, 9, 200)),
    "two columns": lambda rng: copies(rng.normal(size=(100, 2)), 2),
    "a number and a flag": lambda rng: copies(np.c_[rng.normal(size=100), rng.random(100) < 0.5], 10),
}


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("case", GROUPED)
def test_groups_are_found(case, shuffle):
    rng = np.random.default_rng(0)
    table, truth = GROUPED[case](rng)
    order = rng.permutation(len(truth)) if shuffle else np.arange(len(truth))
    (_, merged), (parted, found) = pair_confusion_matrix(
        truth[order], infer_groups(pd.DataFrame(table).iloc[order])
    )
    assert parted <= 0.1 * found
    assert merged <= 0.2 * found


def test_noisy_visits_are_found_by_their_order():
    table, truth = visits(np.random.default_rng(0), [10] * 300, noise=0.5)
    (_, merged), (parted, found) = pair_confusion_matrix(truth, infer_groups(table))
    assert max(parted, merged) < 0.3 * found


def in_order(table):
    return pd.DataFrame(table).sort_values([*pd.DataFrame(table)])


INDEPENDENT = {
    "one column": lambda rng: rng.normal(size=(2000, 1)),
    "one short column": lambda rng: rng.normal(size=(600, 1)),
    "a column in two units": lambda rng: rng.normal(size=(600, 1)) * [1, 2.54],
    "two counts": lambda rng: rng.poisson(5, (3000, 2)),
    "one rounded column": lambda rng: rng.normal(50, 10, (1500, 1)).round(1),
    "logarithms of counts": lambda rng: np.log(rng.integers(1, 300, (1000, 1))),
    "a long tail of counts": lambda rng: rng.lognormal(3, 1.5, (3000, 1)).round(),
    "prices and a flag": lambda rng: np.c_[rng.choice(rng.random(200), 2000), rng.random(2000) < 0.5],
    "a few prices": lambda rng: rng.choice(rng.random(30), (300, 1)),
    "two columns, sorted": lambda rng: in_order(rng.normal(size=(2000, 2))),
    "rounded": lambda rng: rng.normal(50, 10, (3000, 3)).round(),
    "categories": lambda rng: rng.integers(3, size=(3000, 6)),
    "categories, sorted": lambda rng: in_order(rng.integers(3, size=(3000, 6))),
    "flags": lambda rng: rng.random((3000, 14)) < 0.3,
    "sparse flags": lambda rng: rng.random((3000, 40)) < 0.03,
    "flags and a number": lambda rng: np.c_[rng.random((3000, 10)) < 0.5, rng.normal(size=3000)],
    "recodings": lambda rng: rng.random((8, 8))[rng.integers(8, size=2000)],
    "one-hot": lambda rng: np.eye(50)[rng.integers(50, size=2000)],
    "a network's samples": lambda rng: pgfs.example_network().sample(3000, random_state=0),
    "sorted codes": lambda rng: in_order(
        {"code": [f"K{k}" for k in rng.integers(300, size=3000)], "x": rng.random(3000)}
    ),
    "mixed": lambda rng: in_order(mixed(rng, 3000)),
    "a smooth series": lambda rng: lfilter([1], [1, -0.95], rng.normal(size=(4000, 10)), axis=0),
    "a random walk": lambda rng: rng.normal(size=(4000, 10)).cumsum(0),
    "dates and gaps": lambda rng: mixed(rng, 99).assign(
        day=pd.date_range("2020", periods=99), none=np.nan, tags=[[1]] * 99
    ),
}


@pytest.mark.parametrize("case", INDEPENDENT)
def test_chance_and_order_make_no_groups(case):
    assert infer_groups(INDEPENDENT[case](np.random.default_rng(0))) is None


def test_tight_classes_are_not_groups():
    table, classes = visits(np.random.default_rng(0), [30] * 40)
    assert infer_groups(table, classes) is None


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2)), min_size=10, max_size=60), st.booleans())
def test_folds_hold_out_every_row_once_and_split_no_group(rows, classify):
    groups, y = np.transpose([*rows, (10, 0), (11, 0), (12, 0)])
    folds = make_folds(3, y, groups, classify, seed=0)
    assert sorted(np.concatenate([test for _, test in folds])) == [*range(len(y))]
    for train, test in folds:
        assert len(test) == len(y) - len(train) > 0
        assert not set(groups[train]) & set(groups[test])


def test_folds_share_out_rare_classes_and_ranges_of_numbers():
    groups = np.arange(1000) // 4
    assert [(groups[test] < 10).sum() for _, test in make_folds(5, groups < 10, groups, seed=0)] == [8] * 5
    for own in None, groups:
        means = [groups[test].mean() for _, test in make_folds(5, groups + 0.5, own, classify=False, seed=0)]
        assert np.ptp(means) < 5


def test_a_splitter_is_followed_and_too_few_groups_are_refused():
    y, groups = np.arange(12) % 2, np.arange(12) // 4
    for (_, found), (_, expected) in zip(
        make_folds(GroupKFold(3), y, groups), GroupKFold(3).split(y, y, groups), strict=True
    ):
        assert found.tolist() == expected.tolist()
    with pytest.raises(pgfs.InputError, match="into 5 folds: there are 3 groups"):
        make_folds(5, y, groups, seed=0)


def test_a_sample_of_a_large_tables_columns_finds_its_near_copies(monkeypatch):
    monkeypatch.setattr("pgfs.tables.groups._MOST_CELLS", 1)
    rng = np.random.default_rng(0)
    cases = rng.permutation(np.arange(100).repeat(4))
    assert infer_groups(rng.normal(size=(400, 300))) is None
    found = infer_groups(rng.normal(size=(100, 300))[cases] + 0.05 * rng.normal(size=(400, 300)))
    assert found.tolist() == pd.factorize(cases)[0].tolist()


def test_exact_copies_are_sought_in_all_of_a_large_tables_columns(monkeypatch):
    monkeypatch.setattr("pgfs.tables.groups._MOST_CELLS", 1)
    rng = np.random.default_rng(0)
    words, cases = rng.random((300, 2000)) < 0.005, rng.permutation(np.arange(300).repeat(2))
    assert infer_groups(words) is None
    assert infer_groups(words[cases]).tolist() == pd.factorize(cases)[0].tolist()
