import numpy as np

from pgfs.learning.screening import coarse_cuts, screen
from pgfs.tables.coding import code_table


def screened(X, y, most, prices=None):
    prices = np.ones(X.shape[1]) if prices is None else prices
    return screen(code_table(X, y, bins=coarse_cuts), prices, np.random.default_rng(0)).strongest(most)


def test_a_pair_that_informs_only_together_is_found():
    X = np.random.default_rng(0).normal(size=(800, 60))
    kept = screened(X, X[:, 17] * X[:, 42] > 0, 40)
    assert {17, 42} <= set(kept)
    assert len(kept) < 20


def test_a_triple_that_informs_only_together_is_found():
    X = np.random.default_rng(0).integers(0, 2, (600, 50))
    assert {3, 20, 41} <= set(screened(X, X[:, 3] ^ X[:, 20] ^ X[:, 41], 5))


def copies_and_a_weak_column():
    rng = np.random.default_rng(0)
    y = rng.random(1500) < 0.5
    strong = y + 0.7 * rng.normal(size=1500)
    return np.column_stack(
        [strong[:, None] + 0.1 * rng.normal(size=(1500, 49)), 0.6 * y + rng.normal(size=1500)]
    ), y


def test_copies_of_one_column_do_not_crowd_out_another():
    assert 49 in screened(*copies_and_a_weak_column(), 6)


def test_a_cheap_copy_is_kept():
    X, y = copies_and_a_weak_column()
    left_out = min(set(range(49)) - set(screened(X, y, 6)))
    assert left_out in screened(X, y, 6, np.where(np.arange(50) == left_out, 0.1, 1))


def test_a_narrow_table_keeps_every_column_that_varies():
    X = np.random.default_rng(0).normal(size=(50, 4)) * [1, 0, 1, 1]
    assert screened(X, np.arange(50) % 2, 40) == [0, 2, 3]
