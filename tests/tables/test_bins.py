from fractions import Fraction
from itertools import accumulate

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from pgfs import InputError
from pgfs.tables import packed
from pgfs.tables.binning import default_cuts, entropy_cuts, equal_width_cuts, quantile_cuts
from pgfs.tables.coders import MISSING, Bins
from pgfs.tables.matrix import as_matrix

numbers = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(numbers, max_size=6, unique=True).map(sorted), st.lists(st.floats(), min_size=1, max_size=9))
def test_a_value_falls_above_as_many_cuts_as_its_code(cuts, values):
    bins = Bins("x", cuts)
    expected = [MISSING if np.isnan(value) else sum(cut <= value for cut in cuts) for value in values]
    assert [bins.code(value) for value in values] == expected
    assert bins.code_column(pd.Series(values)).tolist() == expected
    assert len(set(bins.states)) == len(cuts) + 1


@pytest.mark.parametrize("cuts", [[], [2.5], [1, 1 + 1e-12, 7], [1.0, np.nextafter(1.0, 2)]])
def test_a_state_name_codes_to_its_own_state(cuts):
    bins = Bins("x", cuts)
    assert [bins.code(state) for state in bins.states] == list(range(len(cuts) + 1))
    assert bins.code_column(pd.Series(bins.states, dtype="category")).tolist() == list(range(len(cuts) + 1))


@given(st.lists(numbers, min_size=1, max_size=60), st.integers(2, 12))
def test_no_quantile_bin_is_empty(values, n_bins):
    cuts = quantile_cuts(np.array(values), n_bins)
    assert len(cuts) < n_bins
    assert np.bincount(Bins("x", cuts).code_numbers(np.array(values)), minlength=len(cuts) + 1).all()


def test_a_spike_at_zero_leaves_the_other_bins_even():
    values = np.concatenate([np.zeros(9100), np.arange(1.0, 901)])
    counts = np.bincount(Bins("x", quantile_cuts(values, 10)).code_numbers(values))
    assert counts[0] == 9100
    assert counts[1:] == pytest.approx([100] * 9, abs=15)


def test_a_sharp_threshold_in_the_tail_becomes_a_cut():
    values = np.random.default_rng(0).random(3000)
    classes = (values > 0.983).astype(np.int32)
    cuts = default_cuts(values, classes)
    assert any(np.array_equal(values >= cut, classes) for cut in cuts)


def test_noise_earns_no_entropy_cut():
    rng = np.random.default_rng(0)
    assert not len(entropy_cuts(rng.random(1000), rng.integers(3, size=1000)))


def test_equal_widths_span_whole_numbers():
    assert equal_width_cuts(np.array([0.2, 5.5]), 3).tolist() == [2, 4]


def test_text_is_refused_unless_it_spells_a_number():
    bins = Bins("age", [18])
    assert bins.code(" 40 ") == 1
    with pytest.raises(InputError, match="Row 7: 'age' holds numbers, but 'old'"):
        bins.code_column(pd.Series([3, "old"], [6, 7]))


def slow_quantile_cuts(values, n_bins, direction):
    """In exact arithmetic. Rounding may settle a tie in either direction."""
    distinct, counts = np.unique(values, return_counts=True)
    weights, places = [*map(Fraction, counts.tolist())], range(len(distinct) - 1)[::direction]
    if len(distinct) > n_bins:
        for _ in range(n_bins):
            weights = [min(weight, sum(weights) / n_bins) for weight in weights]
        below = list(accumulate(weights))
        wanted = (below[-1] * edge / n_bins for edge in range(1, n_bins))
        places = {min(places, key=lambda place: abs(below[place] - edge)) for edge in wanted}
    return [(distinct[place] + distinct[place + 1]) / 2 for place in sorted(places)]


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("n_bins", [2, 5, 10])
def test_a_wide_table_is_cut_as_each_column_alone_would_be(form, n_bins, monkeypatch):
    monkeypatch.setattr(packed, "_CELLS_AT_ONCE", 500)
    rng = np.random.default_rng(n_bins)
    X = rng.normal(size=(70, 30)).round(1) * (rng.random((70, 30)) < np.linspace(0, 1, 30)) * 1.25
    X[rng.random(X.shape) < 0.05], X[:, 7] = np.nan, np.nan
    coded, binning = packed.code_states(as_matrix(form(X)), n_bins)
    for position, (column, found) in enumerate(zip(X.T, coded.columns(range(30)).T, strict=True)):
        known = column[~np.isnan(column)]
        cuts = quantile_cuts(known, n_bins).tolist()
        assert cuts in [slow_quantile_cuts(known, n_bins, direction) for direction in (1, -1)]
        assert binning.cut_points(position).tolist() == cuts
        assert found.tolist() == np.where(np.isnan(column), len(cuts) + 1, np.digitize(column, cuts)).tolist()


def test_long_columns_are_coded_as_single_values_are():
    bins, numbers = Bins("x", [-1, 0, 2.5]), np.tile([-np.inf, -1, -0.0, 1, 2.5, np.inf, np.nan], 200)
    assert bins.code_numbers(numbers).tolist() == [bins.code(number) for number in numbers.tolist()]
