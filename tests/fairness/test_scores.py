import numpy as np
import pandas as pd
import pytest
from scipy.stats import ncx2
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score

from pgfs.fairness.columns import Column
from pgfs.fairness.conditioning import Conditioning
from pgfs.fairness.scores import Contrast, lower_bound, upper_bound
from pgfs.fairness.totals import posterior_draws
from tests.fairness.planted import Planted, information, signal_chances, strength_for


@pytest.mark.parametrize("n_levels", [1, 3, 40])
def test_the_statistic_is_raos_with_dense_matrices(n_levels):
    random = np.random.default_rng(n_levels)
    a, levels, terms = (
        random.normal(size=900),
        random.integers(0, n_levels, 900),
        random.normal(size=(2, 900)),
    )
    terms = np.vstack([terms, a, terms[0] + (levels == 0)])  # the last two add nothing
    member = random.normal(a + terms[0] / 4) > 0
    given = Conditioning([Column.read("a", pd.Series(a))], 900)
    chances = given.chances(member, np.arange(900), None)
    variances = chances * (1 - chances)

    def explained(design):
        weighted = design * np.sqrt(variances)[:, None]
        fit, _, rank, _ = np.linalg.lstsq(weighted, (member - chances) / np.sqrt(variances), rcond=1e-7)
        return np.array([((weighted @ fit) ** 2).sum(), rank])

    expected = explained(np.column_stack([given.basis, np.eye(n_levels)[levels], terms.T])) - explained(
        given.basis
    )
    assert Contrast(given.basis, member - chances, variances).test(levels, terms) == pytest.approx(
        tuple(expected)
    )


def test_the_statistic_for_interactions_is_that_of_every_product():
    random = np.random.default_rng(0)
    a, levels, residuals = (
        random.normal(size=900),
        random.integers(0, 3, 900),
        random.choice([-0.5, 0.5], 900),
    )
    basis = Conditioning([Column.read("a", pd.Series(a))], 900).basis
    contrast = Contrast(basis, residuals, np.full(900, 0.25))
    products = np.vstack([basis.T * (levels == level) for level in (1, 2)])
    assert contrast.test_interactions(levels) == pytest.approx(contrast.test(levels, products), rel=0.03)


def test_the_basis_is_orthonormal_and_spans_columns_that_all_but_coincide():
    a, noise = np.random.default_rng(0).normal(size=(2, 5000))
    columns = {"a": a, "twice": 2 * a, "near": a + 1e-4 * noise}
    given = Conditioning([Column.read(name, pd.Series(cells)) for name, cells in columns.items()], 5000)
    assert given.basis.T @ given.basis / 5000 == pytest.approx(np.eye(given.basis.shape[1]), abs=1e-10)
    assert given.residual(noise).std() < 1e-4
    assert given.residual(a).std() < 1e-10


@pytest.mark.parametrize(("statistic", "degrees"), [(20, 3), (300, 200), (1999, 5), (2001, 5), (50_000, 400)])
def test_bounds_invert_the_noncentral_chi_square(statistic, degrees):
    assert ncx2.cdf(statistic, degrees, upper_bound(statistic, degrees, 0.95)) == pytest.approx(
        0.05, abs=0.003
    )
    assert ncx2.cdf(statistic, degrees, lower_bound(statistic, degrees, 0.95)) == pytest.approx(
        0.95, abs=0.003
    )


def test_a_lucky_statistic_earns_no_tighter_bound():
    assert upper_bound(0.1, 6, 0.95) == upper_bound(6, 6, 0.95) > 10
    assert lower_bound(0.1, 6, 0.95) == 0


def test_the_total_of_those_that_look_smallest_is_not_understated():
    random = np.random.default_rng(0)
    statistics = random.noncentral_chisquare(1, 3, 200)
    smallest = np.argsort(statistics)[:50]
    totals = posterior_draws(statistics, np.ones(200), 0.1, random)[:, smallest].sum(1)
    assert (statistics[smallest] - 1).sum() < 0  # which is what summing them would report
    assert np.quantile(totals, 0.995) >= 150 > np.median(totals) / 1.5


def test_planted_information_matches_counting():
    planted = Planted(400_000, 0).add_proxies(10, ["missingness"])
    frame = planted.frame
    strata = np.digitize(frame["a"], np.linspace(-2, 2.5, 12)) * 3 + planted.b
    cells = pd.DataFrame({"x": frame[planted.proxies[0]].isna(), "s": planted.first}).groupby(strata)
    counted = sum(len(rows) / len(frame) * mutual_info_score(rows["x"], rows["s"]) for _, rows in cells)
    assert counted == pytest.approx(0.02, rel=0.05)
    assert information(signal_chances("shift", strength_for("shift", 0.02, 0.5)), 0.5) == pytest.approx(0.02)


@pytest.mark.parametrize(("offset", "slope"), [(0, 1), (-6, 1), (0, 100)])
def test_the_groups_are_modelled_as_by_scikit_learn(offset, slope):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=3000)
    member = offset + slope * numbers + rng.logistic(size=3000) > 0
    given = Conditioning([Column.read("a", pd.Series(numbers))], 3000)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(given.basis, member)
    expected = model.predict_proba(given.basis)[:, 1]
    np.testing.assert_allclose(given.chances(member, np.arange(3000), None), expected, atol=1e-4)
