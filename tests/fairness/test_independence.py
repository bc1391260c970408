from itertools import permutations

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import mutual_info_score

from pgfs.measures.independence import Strata, combine
from pgfs.tables.coding import count


def pearson(x, y):
    return chi2_contingency(count(np.column_stack([x, y]), [max(x) + 1, max(y) + 1]), correction=False)


@pytest.mark.parametrize(
    ("x", "y"),
    [([0, 0, 1], [0, 0, 1]), ([0, 0, 1, 1], [0, 0, 1, 1]), ([0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 1, 1])],
)
def test_the_moments_are_those_of_every_shuffle(x, y):
    shuffled = [pearson(x, order).statistic for order in permutations(y)]
    found = Strata(np.empty((len(x), 0), int)).test(np.array(x), np.array(y))
    assert found.strength[0] == pytest.approx((shuffled[0] - np.mean(shuffled)) / np.std(shuffled))


def test_a_full_table_gets_the_usual_p_value_and_information():
    x, y, z = np.random.default_rng(0).integers(0, 3, (3, 6000))
    assert Strata(np.empty((6000, 0), int)).test(x, y).p_value[0] == pytest.approx(pearson(x, y).pvalue, 0.01)
    expected = sum(
        np.mean(z == state) * mutual_info_score(x[z == state], y[z == state]) for state in range(3)
    )
    assert Strata(z[:, None]).test(x, y).information[0] == pytest.approx(expected)


@pytest.mark.parametrize("n_given", [1, 3, 5, 6])
def test_true_independence_is_rejected_at_the_stated_level_however_sparse(n_given):
    generator = np.random.default_rng(n_given)
    given = generator.integers(0, 3, (1000, n_given))
    y = (given[:, 0] + generator.integers(0, 3, 1000)) // 2
    columns = given[:, :1] + generator.integers(0, 3, (1000, 1000))
    assert 0.025 < Strata(given).test(columns, y).dependent(0.05).mean() < 0.08


def test_a_stratum_for_every_row_is_undecided():
    x = np.tile([0, 1], 100)
    found = Strata(np.arange(200)[:, None]).test(x, x)
    assert found.p_value[0] == 1
    assert not found.independent(0.05)[0]
    assert not found.dependent(0.05)[0]


def test_missing_cells_are_a_state():
    y = np.tile([0, 1], 100)
    assert Strata(np.empty((200, 0), int)).test(-y, y).dependent(1e-9)[0]


def test_many_conditioning_columns_do_not_overflow():
    codes = np.random.default_rng(0).integers(0, 50, (300, 40))
    assert combine(np.vstack([codes, codes])).tolist() == [*range(300)] * 2
