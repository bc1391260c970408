"""Leaks that take several features, none of which tells anything alone."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import pgfs
from pgfs.fairness.parities import _strongest_sets
from tests.fairness.planted import parity_codes

N = 8000


def audited(n_features, n_codes, flips, *, kind=int, n_others=10, n_rows=N, **roles):
    """The report and the parts. `flips` is the share of rows in which their parity is not the group."""
    random = np.random.default_rng(0)
    s = random.integers(0, 2, n_rows)
    codes = parity_codes(random, s ^ (random.random(n_rows) < flips), n_features, n_codes)
    parts = {f"part {number}": values.astype(kind) for number, values in enumerate(codes)}
    others = {f"noise {number}": random.normal(size=n_rows) for number in range(n_others)}
    return pgfs.audit(pd.DataFrame({"s": s, **others, **parts}), sensitive="s", details=False, **roles), parts


@pytest.mark.parametrize(
    ("n_features", "n_codes", "flips", "n_others"),
    [(3, 2, 0.44, 30), (4, 2, 0.44, 30), (7, 2, 0.44, 10), (24, 2, 0, 30), (3, 10, 0.3, 10)],
)
def test_a_parity_is_found_among_noise(n_features, n_codes, flips, n_others):
    report, parts = audited(n_features, n_codes, flips, n_others=n_others)
    assert (report.table["verdict"][list(parts)] == "undecided").all()
    assert all(name in report.table["reason"]["part 0"] for name in list(parts)[1:])
    assert len(report.selected) >= 0.9 * n_others


def test_a_parity_with_admissible_columns_costs_only_its_candidates():
    report, _ = audited(4, 2, 0.3, admissible=["part 0", "part 1"])
    assert report.table.index[report.table["verdict"] != "clear"].tolist() == ["part 2", "part 3"]


@pytest.mark.parametrize("size", [3, 4, 6])
def test_the_search_for_parities_agrees_with_brute_force(size):
    random = np.random.default_rng(size)
    bits, weights = random.random((8, 192)) < 0.5, random.normal(size=3)
    firsts = np.arange(8 - size + 1)
    statistics, sets = _strongest_sets(np.packbits(bits, 1).view(np.uint64), weights, size, firsts)
    for first in firsts:
        squares = {
            (first, *rest): ((1 - 2 * bits[[first, *rest]].astype(int)).prod(0) @ weights.repeat(64)) ** 2
            for rest in combinations(range(first + 1, 8), size - 1)
        }
        assert statistics[first] == pytest.approx(max(squares.values()))
        assert statistics[first] == pytest.approx(squares[tuple(sets[first])])


@pytest.mark.parametrize(("n_codes", "kind"), [(10, int), (30, int), (30, str)])
def test_a_pair_of_codes_leaks_by_its_combinations(n_codes, kind):
    report, parts = audited(2, n_codes, 0.38, kind=kind)
    assert report.table["verdict"][list(parts)].tolist() == ["leak", "leak"]
    assert report.pairs[["first", "second"]].to_numpy().tolist() == [list(parts)]
    assert len(report.selected) >= 9


def test_two_categories_are_selected_together_only_with_the_rows_to_bound_their_cells():
    few, many = (audited(2, 30, 0.5, kind=str, n_others=0, n_rows=n_rows)[0] for n_rows in (N, 40_000))
    assert (few.selected, many.selected) == (["part 0"], ["part 0", "part 1"])
    assert "too few rows to show that together with part 0" in few.table["reason"]["part 1"]


def test_boosting_finds_a_checkerboard_of_three_numbers():
    random = np.random.default_rng(0)
    x = random.random((4, 20_000))
    # Each wave has two periods, so that neither the signs nor the spreads carry it.
    waves = np.sign(np.sin(4 * np.pi * x[:3])).prod(0)
    frame = pd.DataFrame(x.T, columns=["u", "v", "w", "other"]).assign(s=waves > 0)
    report = pgfs.audit(frame, sensitive="s", details=False)
    assert "other" in report.selected
    assert report.table["reason"].str.contains("boosted trees").sum() == 1
