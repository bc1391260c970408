"""Each compiled predictor against a slow or an independent one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import entr, expit, softmax
from scipy.stats import multivariate_normal
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

from pgfs._compile.kernels import kernel
from pgfs.estimators.predictors.additive import fit_additive
from pgfs.estimators.predictors.base import (
    Binomial,
    Masked,
    Multinomial,
    Normal,
    Observed,
    TrainingRows,
    predict,
    record,
)
from pgfs.estimators.predictors.forecasts import Forecasts, forecast
from pgfs.estimators.predictors.gaussians import fit_linear, fit_mixtures
from pgfs.estimators.predictors.perceptron import fit_perceptrons, input_functions
from pgfs.estimators.predictors.ridge import explained_variances, fit_ridge
from pgfs.estimators.predictors.scales import Scales, number_line
from pgfs.estimators.predictors.trees import fit_masked_trees, fit_trees
from pgfs.estimators.stacking import StackingCases, fit_stacking
from pgfs.tables.coders import EMPTY

WIDTH = 5


def rows(n_classes, count, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=count).astype(np.int32)
    shifts = np.random.default_rng(0).normal(size=(n_classes, WIDTH)) * 0.8
    return shifts[y] + rng.normal(size=(count, WIDTH)) + 0.6 * rng.normal(size=(count, 1)), y


def sample_of(X, y, n_classes=2, scales=None):
    targets = np.eye(n_classes, dtype=np.float32)[y][:, n_classes == 2 :]
    family, columns = Binomial() if n_classes == 2 else Multinomial(), np.arange(X.shape[1])
    scales = scales or Scales.of([*map(number_line, X.T)])
    return TrainingRows(
        scales, 0 * columns, X, targets, family, y, n_classes, np.random.default_rng(0), columns, columns
    )


def sample_with_held_out(n_classes=2, count=1500):
    sample = sample_of(*rows(n_classes, count, 0), n_classes)
    sample.held_out = sample_of(*rows(n_classes, 600, 1), n_classes, sample.scales)
    return sample


def ask(predictor, sample, X, columns):
    """In plain Python, so that nothing is compiled for this alone."""
    state, observed = predictor.state(sample.scales).fresh(X.shape[1]), Observed.empty(X.shape[1])
    margins = np.empty((len(X), sample.targets.shape[1]))
    for values, own in zip(X, margins, strict=True):
        n_seen = 0
        for column in columns:
            n_seen = record(observed, sample.scales, n_seen, column, values[column])
        predict(state, observed, n_seen, 0, 0, own)
    return margins


def densities(gaussians, scores, columns):
    """By row and class."""
    found = np.zeros((len(scores), gaussians.classes.max() + 1))
    for k, label in enumerate(gaussians.classes):
        normal = multivariate_normal(
            gaussians.means[columns, k], gaussians.covariances[np.ix_(columns, columns, [k])][..., 0]
        )
        found[:, label] += gaussians.shares[k] * normal.pdf(scores[:, columns])
    return found


@pytest.mark.parametrize("columns", [[2], [4, 0], [3, 1, 0, 4, 2]])
def test_mixtures_match_scipy_on_any_subset(columns):
    sample = sample_with_held_out(3, 300)
    gaussians = fit_mixtures(sample)
    expected = densities(gaussians, sample.scores[:10], columns)
    found = softmax(ask(gaussians, sample, sample.values[:10], columns), axis=1)
    assert np.ptp(found) > 0.3
    assert found == pytest.approx(expected / expected.sum(axis=1, keepdims=True), abs=1e-4)


@pytest.mark.parametrize("fit", [fit_linear, lambda sample: fit_additive(sample)[0]])
@pytest.mark.parametrize("columns", [[1], [3, 0], [0, 1, 2, 3, 4]])
def test_a_linear_rule_on_a_subset_is_near_a_regression_on_that_subset(fit, columns):
    sample = sample_with_held_out(count=4000)
    X = sample.held_out.values[:100]
    expected = (
        LogisticRegression().fit(sample.values[:, columns], sample.classes).predict_proba(X[:, columns])[:, 1]
    )
    found = expit(ask(fit(sample), sample, X, columns)[:, 0] + sample.prior_margins)
    assert expected.std() > 0.05
    assert np.abs(found - expected).mean() < 0.02


def numeric_sample(X, y):
    sample = sample_of(X, np.zeros(len(X), np.int32))
    return replace(sample, targets=y[:, None].astype(np.float32), family=Normal())


def linear_rows():
    X = rows(2, 3000, 0)[0]
    return X, X @ [0.3, -0.3, 0.2, 0, 0.1] + 0.1 * np.random.default_rng(1).normal(size=3000)


@pytest.mark.parametrize("columns", [[1], [3, 0], [4, 1, 2, 3, 0]])
def test_ridge_on_a_subset_matches_least_squares_on_that_subset(columns):
    X, y = linear_rows()
    sample = numeric_sample(X, y)
    expected = LinearRegression().fit(X[:, columns], y).predict(X[:30, columns])
    found = ask(fit_ridge(sample), sample, X[:30], columns)[:, 0] + sample.prior_margins
    assert found == pytest.approx(expected, abs=2e-3)


def test_ridge_knows_the_variance_that_each_column_would_explain():
    X, y = linear_rows()
    sample, observed, found = numeric_sample(X, y), Observed.empty(WIDTH), np.empty(WIDTH)
    state = fit_ridge(sample).state(sample.scales).fresh(WIDTH)
    predict(state, observed, record(observed, sample.scales, 0, 1, X[0, 1]), 0, 0, np.empty(1))
    explained_variances(state, 1, found)
    fits = [LinearRegression().fit(X[:, [1, other]], y).score(X[:, [1, other]], y) for other in range(WIDTH)]
    assert found == pytest.approx((np.array(fits) - fits[1]) * y.var(), abs=1e-3)


@pytest.mark.parametrize("columns", [[2], [4, 0, 1]])
def test_mixtures_give_a_numbers_conditional_mean(columns):
    sample = numeric_sample(*(part[:400] for part in linear_rows()))
    mixture, scores = fit_mixtures(sample), sample.scores[:10, columns]
    weights, means = [], []
    for share, mean, covariance in zip(mixture.shares, mixture.means.T, mixture.covariances.T, strict=True):
        seen = covariance[np.ix_(columns, columns)]
        weights.append(share * multivariate_normal(mean[columns], seen).pdf(scores))
        means.append(mean[-1] + (scores - mean[columns]) @ np.linalg.solve(seen, covariance[columns, -1]))
    found = ask(mixture, sample, sample.values[:10], columns)[:, 0]
    assert found == pytest.approx(np.average(means, axis=0, weights=weights), abs=1e-4)


def test_an_additive_model_finds_a_curve_and_an_empty_cell_and_ignores_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    X[:500, 0] = EMPTY
    truth = np.where(X[:, 0] == EMPTY, 2, np.sin(2 * X[:, 0].clip(-9)) * 1.5)
    sample = sample_of(X, (rng.logistic(size=5000) < truth).astype(np.int32))
    model, terms, _ = fit_additive(sample)
    found = ask(model, sample, X[450:650], range(3))[:, 0] + sample.prior_margins
    assert np.abs(found - truth[450:650]).mean() < 0.2
    assert np.abs(terms[sample.scales.owners > 0]).max() < 0.2


def traverse(trees, scores, columns, n_outputs):
    def value(node):
        if trees.columns[node] < 0:
            return trees.amounts[node]
        left, right = node - trees.places[node, 0] + trees.places[node, 1:]
        if trees.columns[node] in columns:
            return value(left if scores[trees.columns[node]] <= trees.thresholds[node] else right)
        return trees.amounts[node] * value(left) + (1 - trees.amounts[node]) * value(right)

    roots = np.flatnonzero(trees.places[:, 0] == 0)
    return np.bincount(trees.classes[roots], [*map(value, roots)], n_outputs)


def masked(sample, count=3):
    rng, repeated = np.random.default_rng(1), np.tile(np.arange(len(sample.values)), count)
    seen, targets = rng.random((len(repeated), WIDTH)) < 0.6, sample.targets[repeated]
    return Masked(sample, repeated, seen, 0 * targets, targets, sample.held_out and masked(sample.held_out))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("on_masks", [False, True])
def test_trees_match_a_recursive_traversal_on_any_subset(n_classes, on_masks):
    sample = sample_with_held_out(n_classes, 400)
    (trees,) = fit_masked_trees([masked(sample)], 1) if on_masks else fit_trees([sample], 1)
    for columns in ([], [2], [4, 0], [3, 1, 0, 4, 2]):
        expected = [traverse(trees, scores, columns, sample.targets.shape[1]) for scores in sample.scores[:3]]
        assert ask(trees, sample, sample.values[:3], columns) == pytest.approx(np.array(expected), abs=2e-3)
    assert np.ptp(expected) > 0.5


def test_trees_do_as_well_as_scikit_learns():
    sample = sample_with_held_out(count=3000)
    (trees,), (X, y) = fit_trees([sample], 1), rows(2, 500, 2)
    ours = expit(
        [traverse(trees, own, range(WIDTH), 1)[0] + sample.prior_margins[0] for own in sample.scales.apply(X)]
    )
    theirs = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(
        sample.values, sample.classes
    )
    assert log_loss(y, ours) < log_loss(y, theirs.predict_proba(X)) + 0.01


def test_a_perceptron_learns_a_product_and_knows_nothing_without_one_factor():
    def product(count, seed, scales=None):
        X = np.random.default_rng(seed).normal(size=(count, WIDTH))
        return sample_of(X, (X[:, 0] * X[:, 1] > 0).astype(np.int32), scales=scales)

    sample = product(1500, 0)
    sample.held_out = test = product(300, 1, sample.scales)
    inputs = input_functions(sample, *fit_additive(sample)[1:])
    (model,) = fit_perceptrons([masked(sample)], [inputs], sample.family, 8, 1)
    assert np.mean((ask(model, sample, test.values[:60], [1, 0])[:, 0] > 0) == test.classes[:60]) > 0.88
    assert np.abs(ask(model, sample, test.values[:20], [0, 2, 3])).mean() < 0.3


@kernel
def forecast_after(state, observed, scales, forecasts, values, columns, margins):
    for place, column in enumerate(columns):
        record(observed, scales, place, column, values[column])
    predict(state, observed, len(columns), 0, 0, margins)
    return forecast(forecasts, state, len(columns), state.likelihoods / state.likelihoods.sum())


@pytest.mark.parametrize("fit", [fit_linear, fit_mixtures])
def test_forecasts_are_near_the_exact_information(fit):
    sample, seen, grid = sample_with_held_out(3, 300), [4, 1], np.linspace(-6, 6, 200)
    gaussians, found, expected = fit(sample), [], []
    for values, scores in zip(sample.values[:6], sample.scores, strict=False):
        state, forecasts = gaussians.state(sample.scales).fresh(WIDTH), Forecasts.empty(WIDTH, 3)
        doubt = forecast_after(
            state, Observed.empty(WIDTH), sample.scales, forecasts, values, np.array(seen), np.empty(3)
        )
        for column in (0, 2, 3):
            joint = densities(
                gaussians, np.where(np.arange(WIDTH) == column, grid[:, None], scores), [*seen, column]
            )
            joint /= joint.sum()
            before = entr(joint.sum(axis=0)).sum()
            expected.append((before + entr(joint.sum(axis=1)).sum() - entr(joint).sum()) / before)
            found.append(forecasts.information[column] / doubt)
    assert np.ptp(expected) > 0.1
    assert np.abs(np.subtract(found, expected)).mean() < 0.03


def test_stacking_silences_noise_and_trusts_a_member_only_where_it_is_right():
    rng = np.random.default_rng(0)
    y, coverage = rng.integers(2, size=6000), rng.choice([0.2, 1.0], 6000)
    true = 2 * (2 * y - 1 + rng.normal(size=6000))
    members = [
        np.where(coverage < 1, true, 0),
        rng.normal(size=6000),
        np.where(coverage < 1, rng.normal(size=6000), 2 * true),
    ]
    evidence = np.stack([np.zeros((6000, 3)), np.column_stack(members)], axis=2).astype(np.float32)
    stacking, _ = fit_stacking(
        StackingCases(evidence, coverage, y, np.ones(6000)), [0, 1, 2], np.full(2, 0.5)
    )
    assert stacking.weights[0] == pytest.approx([1, 0, 0], abs=0.1)
    assert stacking.weights[-1, 1:] == pytest.approx([0, 0.5], abs=0.1)


def test_scales_keep_order_and_tame_outliers():
    column = np.random.default_rng(0).lognormal(size=3000) ** 2
    scales = Scales.of([number_line(column)])
    scores = scales.apply(np.append(np.sort(column), [1e300, np.nan])[:, None])[:, 0]
    assert (np.diff(scores[:-1]) >= -1e-6).all()
    assert scores[-2] < 5
    assert np.isnan(scores[-1])
    assert (scores[:-2].mean(), scores[:-2].std()) == pytest.approx((0, 1), abs=1e-3)
