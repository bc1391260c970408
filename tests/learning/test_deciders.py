import numpy as np
import pytest
from scipy.special import entr, softmax
from scipy.stats import multivariate_normal, norm
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from pgfs._compile.kernels import lean_kernel
from pgfs.estimators.predictors.committee import DECIDERS, Committee
from pgfs.estimators.predictors.gaussians import Gaussians, fit_linear, fit_mixtures
from pgfs.estimators.predictors.jury import Hearing, Jury, hear, lean, opine, pool_walks
from pgfs.estimators.predictors.says import fit_leanings, fit_says
from pgfs.estimators.predictors.scales import Scales
from pgfs.estimators.predictors.trees import Trees, read_trees
from pgfs.tables.coding import code_table


def table(n_classes, n_rows=600):
    X, y = make_classification(n_rows, 5, n_informative=4, n_redundant=0, n_classes=n_classes, random_state=0)
    return X.astype(np.float32), y.astype(np.int32)


@lean_kernel
def consult(jury, hearing, point, columns, information):
    n_seen = 0
    for column in columns:
        n_seen = hear(hearing, n_seen, column, point[column])
    opine(jury, hearing, n_seen, jury.prior)
    lean(jury, hearing, n_seen, 1.0, information)


def ask(decider, points, columns, leans=False):
    """Each row's likelihoods from the same columns, and the share of the doubt that each would remove."""
    n_classes = len(decider.baseline) if isinstance(decider, Trees) else decider.classes[-1] + 1
    width, prior = points.shape[1], np.full(n_classes, 1 / n_classes)
    committee = Committee(Scales(np.arange(width + 1), None, None), {"only": decider})
    leanings = np.tile([0.0, 1.0], (width + 1, 1)) if leans else None
    jury = Jury.of(committee, prior, np.ones((width + 1, 2)), leanings)
    hearing, likelihoods, information = Hearing.empty(jury), [], np.zeros(points.shape)
    for point, own in zip(points, information, strict=True):
        consult(jury, hearing, point, np.array(columns), own)
        likelihoods.append(hearing.likelihoods[1].copy())
    return np.array(likelihoods), information


def shares(decider, points, columns):
    return ask(decider, points, columns)[0]


@pytest.mark.parametrize("columns", [[2], [4, 0], [3, 1, 0, 4, 2]])
def test_mixtures_match_scipy_on_any_subset(columns):
    X, y = table(3)
    mixtures = fit_mixtures(X, y, 3, np.random.default_rng(0))
    expected = np.zeros((30, 3))
    for label, share, mean, covariance in zip(*(part.T for part in mixtures), strict=True):
        density = multivariate_normal(mean[columns], covariance[np.ix_(columns, columns)])
        expected[:, label] += share * density.pdf(X[:30, columns])
    assert len(mixtures.shares) > 20
    assert shares(mixtures, X[:30], columns) == pytest.approx(
        expected / expected.sum(axis=1)[:, None], abs=1e-4
    )


@pytest.mark.parametrize(("columns", "tolerance"), [([0, 1, 2, 3, 4], 0.02), ([1, 3], 0.05)])
def test_the_linear_rule_on_a_subset_is_near_a_regression_on_that_subset(columns, tolerance):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 6000, p=[0.6, 0.3, 0.1]).astype(np.int32)
    X = (rng.normal(size=(6000, 5)) @ rng.normal(size=(5, 5)) / 2 + np.eye(3, 5)[y] / 2).astype(np.float32)
    X[:, 2:] += rng.normal(size=(6000, 3)).astype(np.float32)
    expected = LogisticRegression(C=0.3).fit(X[:, columns], y).predict_proba(X[:100, columns])
    joints = shares(fit_linear(X, y, 3, rng), X[:100], columns) * np.bincount(y)
    assert np.ptp(expected[:, 0]) > 0.3
    assert joints / joints.sum(axis=1, keepdims=True) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_trees_match_scikit_learn_on_whole_rows(n_classes):
    X, y = table(n_classes)
    booster = HistGradientBoostingClassifier(max_iter=10).fit(X, y)
    fresh = X[:150] + np.float32(0.013)
    trees = read_trees(booster, np.ones(n_classes))
    assert shares(trees, fresh, range(5)) == pytest.approx(booster.predict_proba(fresh), abs=1e-5)


def test_trees_average_over_unseen_columns_as_partial_dependence_does():
    X, y = table(2)
    booster = HistGradientBoostingClassifier(max_iter=10).fit(X, y)
    fresh = X[:40] + np.float32(0.013)
    margins = booster._compute_partial_dependence_recursion(fresh[:, [0, 3]], np.array([0, 3]))[0]
    expected = softmax([0 * margins, margins + booster._baseline_prediction.item()], axis=0).T
    assert shares(read_trees(booster, np.ones(2)), fresh, [0, 3]) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", DECIDERS)
def test_a_decider_reads_only_what_it_is_shown_and_passes_over_gaps(kind):
    X, y = table(2, 200)
    decider = DECIDERS[kind](X, y, 2, np.random.default_rng(0))
    spoilt = X.copy()
    spoilt[:, [1, 4]], spoilt[:, 2] = 99, np.nan
    assert shares(decider, spoilt, [3, 2, 0]) == pytest.approx(shares(decider, X, [0, 3]), abs=1e-5)


@pytest.mark.parametrize("kind", DECIDERS)
def test_work_kept_from_the_last_case_changes_nothing(kind):
    X, y = table(2, 200)
    decider, rows = DECIDERS[kind](X, y, 2, np.random.default_rng(0)), np.sign(X[:40])
    alone = [shares(decider, row[None], [3, 0, 1])[0] for row in rows]
    assert np.array_equal(shares(decider, rows, [3, 0, 1]), alone)


def share_told(mixtures, point, seen, column):
    """By conditioning every component exactly, and a fine grid."""
    grid, joint = np.linspace(-12, 12, 600), np.zeros((mixtures.classes[-1] + 1, 600))
    for label, share, mean, covariance in zip(*(part.T for part in mixtures), strict=True):
        slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen, column])
        centre = mean[column] + slopes @ (point - mean)[seen]
        spread = np.sqrt(covariance[column, column] - slopes @ covariance[seen, column])
        density = multivariate_normal.pdf(point[seen], mean[seen], covariance[np.ix_(seen, seen)])
        joint[label] += share * density * norm.pdf(grid, centre, spread)
    joint /= joint.sum()
    return 1 - (entr(joint).sum() - entr(joint.sum(axis=0)).sum()) / entr(joint.sum(axis=1)).sum()


@pytest.mark.parametrize("fit", [fit_linear, fit_mixtures])
def test_forecasts_are_near_the_exact_information(fit):
    X, y = table(3)
    decider = fit(X, y, 3, np.random.default_rng(0))
    expected = np.array([[share_told(decider, point, [4, 1], at) for at in (0, 2, 3)] for point in X[:8]])
    found = ask(decider, X[:8], [4, 1], leans=True)[1][:, [0, 2, 3]]
    assert np.ptp(expected) > 0.2
    assert np.abs(found - expected).mean() < 0.03


def test_only_gaussians_that_lead_the_network_are_leant_on():
    committee = Committee(None, {"trees": Trees.none(2), "linear": Gaussians.none(3)})
    assert fit_leanings(committee, np.tile([0.3, 0.9, 0.2], (4, 1))) is None
    leanings = fit_leanings(committee, np.tile([0.1, 0.9, 0.6], (4, 1)))
    assert leanings.tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 1], [1, 0, 0]]


def test_says_silence_noise_and_temper_overconfidence():
    rng, prior = np.random.default_rng(0), np.array([0.8, 0.2])
    classes = (rng.random(4000) < prior[1]).astype(np.int32)
    evidence = rng.normal(2 * classes - 1, np.sqrt(2))  # a true log likelihood ratio
    opinions = np.zeros((4000, 4, 2, 2), np.float32)
    opinions[:, 1:, :, 1] = np.column_stack([2 * evidence, 3 * rng.normal(size=4000)])[:, None]
    n_seen = np.tile(np.arange(4), (4000, 1))
    says = fit_says(opinions, n_seen, classes, prior)
    assert says[1:] == pytest.approx(np.tile([0.5, 0], (3, 1)), abs=0.05)
    pooled = np.empty((4000, 4, 2))
    pool_walks(opinions, says[n_seen], prior, np.ones_like(pooled), pooled)
    assert pooled[:, 0] == pytest.approx(np.tile(prior, (4000, 1)))
    assert pooled[:, 2, 1].mean() == pytest.approx(classes.mean(), abs=0.01)


def test_scales_keep_order_and_tame_outliers():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.lognormal(0, 2, 500), 1e200 * rng.normal(size=500)])
    scales = Scales.fit(code_table(values, np.arange(500) % 2), values)
    points = scales.apply(np.sort(values, axis=0))
    assert (np.diff(points, axis=0) >= 0).all()
    assert points.std(axis=0) == pytest.approx([1, 1], abs=1e-3)
    assert np.abs(scales.apply(np.array([[np.inf, -np.inf]]))).max() < 5
