"""A generalised additive model: the margin is a sum of smooth functions, one for each column.

Each function's smoothness and size are set by empirical Bayes, so useless columns fade and strong ones may
bend. On a subset of the columns, the sum is replaced by its linear regression on what was seen. That lets a
cheap column stand in for a dear one that it resembles.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.linalg import spsolve

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Floats, Integers, Points
from pgfs.estimators.predictors.base import Normal, Observed, TrainingRows, add_interpolated, predict
from pgfs.estimators.predictors.scales import MOST_KNOTS, Scales
from pgfs.tables.coders import EMPTY

_LINE, _CURVE, _CATEGORY, _GAP = _KINDS = range(4)
_WAVES = 6
_FIRST_VARIANCE = 0.05
_ROUNDS = 6, 8, 8, 8, 20
"""Iterations of L-BFGS. The coefficients' prior is fitted again between them."""
_MOST_WORK = 2e7
"""Rows times columns times outputs."""
_MARGINAL_PENALTIES = np.array([1.0, 10.0, 10.0, 5.0])
_MOST_SINGLE_COLUMNS = 48
_RIDGE = 0.004
_NEAR_BOUNDARY = 0.8
"""How far the regression favours rows whose class is in doubt."""


@by_reference
class Additive(NamedTuple):
    """The regression takes a few *summaries* of each unit, which is a column or a pool of weak ones."""

    units: Integers
    """By column."""
    fill: Floats
    """By column: its share of its unit."""
    bounds: Integers
    """Where each unit's summaries start, and where the last one's end."""
    summaries: Points
    """By knot: what it adds to those of its unit."""
    covariance: Floats
    cross_covariance: Floats
    """By summary and output, with the full model's margins."""
    intercepts: Floats
    """By output: what to add to the prior's margin for each unit of variance explained."""

    def state(self, scales: Scales) -> "AdditiveState":
        nothing, none = np.empty(0), np.empty(0, np.int64)
        square = np.empty((0, 0))
        return AdditiveState(self, none, none, none, nothing, square, square, square, nothing, nothing)

    @classmethod
    def none(cls) -> Self:
        none, nothing, square = np.empty(0, np.int64), np.empty(0), np.empty((0, 0))
        return cls(none, nothing, np.zeros(1, np.int64), square.astype(np.float32), square, square, nothing)


class _Basis(NamedTuple):
    functions: sparse.csr_array
    """By knot and coefficient. Each has mean 0, and those of one column are about orthogonal."""
    columns: Integers
    kinds: Integers


def fit_additive(sample: TrainingRows) -> tuple[Additive, Points, Points]:
    """The model, and by knot and output each column's function in the full model and on its own."""
    most = max(int(_MOST_WORK / sample.values.shape[1] / sample.targets.shape[1]), 2000)
    if len(sample.values) > most:
        rows = sample.rng.permutation(len(sample.values))[:most]
        sample = replace(sample, values=sample.values[rows], targets=sample.targets[rows])
    basis = _basis(sample)
    terms, margins = fit_terms(sample, basis)
    alone = _marginal_terms(sample, basis, margins)
    return _project(sample, basis, terms, alone, margins), terms, alone


def fit_terms(
    sample: TrainingRows, basis: _Basis | None = None, offsets: Points | None = None
) -> tuple[Points, Points]:
    """The columns' functions by knot and output, each with mean 0, and the training rows' margins."""
    functions, columns, kinds = _basis(sample) if basis is None else basis
    design, targets, family = sample.interpolation, sample.targets, sample.family
    transposed, squares = design.T, functions.power(2).T
    shares = _knot_shares(sample)
    offsets = sample.prior_margins if offsets is None else offsets
    n_outputs, n_columns = targets.shape[1], sample.scales.n_columns
    coefficients = np.zeros((len(kinds) + 1, n_outputs))  # the intercept is last
    variances, relevance = np.full(len(_KINDS), _FIRST_VARIANCE), np.ones(n_columns)
    owners, centring = sample.scales.owners, sample.scales.by_column(shares).T

    def evaluate(coefficients: Floats) -> tuple[Points, Points]:
        terms = (functions @ coefficients[:-1]).astype(np.float32)
        terms -= (centring @ terms)[owners]
        return terms, design @ terms + coefficients[-1].astype(np.float32) + offsets

    def loss(flat: Floats) -> tuple[float, Floats]:
        own = flat.reshape(coefficients.shape) * steps
        margins = evaluate(own)[1]
        errors = family.gradient(margins, targets)
        total = errors.sum(axis=0, dtype=np.float64)
        by_knot = transposed @ errors - shares[:, None] * total
        slopes = np.vstack([functions.T @ by_knot, total]) / dispersion + penalties * own
        return family.loss(margins, targets) / dispersion + np.sum(penalties * own**2) / 2, (
            slopes * steps
        ).ravel()

    margins = evaluate(coefficients)[1]
    freedom = np.zeros(len(kinds))
    dispersion = 1.0
    for stage, iterations in enumerate(_ROUNDS):
        if stage:
            variances, relevance = _fit_prior(coefficients[:-1], freedom, columns, kinds, relevance)
        dispersion = sample.design_effect
        if isinstance(family, Normal):
            unexplained = np.sum((margins - targets) ** 2, dtype=np.float64) + 1e-3
            dispersion *= unexplained / max(len(targets) - freedom.sum(), len(targets) / 4)
        weights = family.curvature(family.mean(margins)) / dispersion
        information = np.vstack([squares @ (transposed @ weights), weights.sum(axis=0)])
        penalties = np.append(1 / (variances[kinds] * relevance[columns]), 1e-3)[:, None]
        steps = 1 / np.sqrt(information + penalties)  # a diagonal preconditioner
        found = minimize(
            loss, (coefficients / steps).ravel(), jac=True, method="L-BFGS-B",
            options={"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 1e-6},
        )  # fmt: skip
        coefficients = found.x.reshape(coefficients.shape) * steps
        terms, margins = evaluate(coefficients)
        freedom = (information * steps**2)[:-1].sum(axis=1)
    return terms, margins


def _fit_prior(
    coefficients: Floats, freedom: Floats, columns: Integers, kinds: Integers, relevance: Floats
) -> tuple[Floats, Floats]:
    """A coefficient's prior variance is that of its kind times its column's relevance (MacKay's update)."""
    sizes = (coefficients**2).sum(axis=1)
    by_kind = np.bincount(kinds, sizes / relevance[columns], len(_KINDS)) + 2 * _FIRST_VARIANCE
    variances = by_kind / (np.bincount(kinds, freedom, len(_KINDS)) + 2)
    by_column = np.bincount(columns, sizes / variances[kinds], len(relevance)) + 0.5
    return variances, by_column / (np.bincount(columns, freedom, len(relevance)) + 1)


def _knot_shares(sample: TrainingRows) -> Floats:
    return sample.interpolation.sum(axis=0, dtype=np.float64) / len(sample.values)


def _basis(sample: TrainingRows) -> _Basis:
    """An indicator for each category and for EMPTY. For a number, its score and cosines of its rank."""
    scales, owners = sample.scales, sample.scales.owners
    is_number = (sample.n_categories == 0)[owners] & (scales.values > EMPTY)
    flagged, knots = np.flatnonzero(~is_number), np.flatnonzero(is_number)
    numbers, first, column, sizes = np.unique(owners[knots], True, True, True)
    place = np.arange(len(knots)) - first[column]

    # Columns are padded to one length, so that all are made orthogonal at once.
    shares = np.zeros((len(numbers), MOST_KNOTS, 1))
    curves = np.zeros((len(numbers), MOST_KNOTS, 1 + _WAVES))
    shares[column, place, 0] = _knot_shares(sample)[knots] + 1e-9
    shares /= shares.sum(axis=1, keepdims=True)
    waves, size = np.arange(1, _WAVES + 1), sizes[column, None]
    cosines = np.cos(np.pi * (place[:, None] + 1) / (size + 1) * waves) / waves * (waves < size) * (size > 2)
    curves[column, place] = np.column_stack([scales.scores[knots].clip(-4, 4), cosines])
    curves -= (shares * curves).sum(axis=1, keepdims=True)
    line, bends = curves[..., :1], curves[..., 1:]
    bends -= line * ((shares * line).mT @ bends) / ((shares * line).mT @ line + 1e-12)
    bends[:] = bends @ np.linalg.eigh((shares * bends).mT @ bends)[1]

    smooth = (column[:, None] * (1 + _WAVES) + np.arange(1 + _WAVES)).ravel()
    cells = np.append(np.repeat(knots, 1 + _WAVES), flagged)
    coefficients = np.append(smooth, len(numbers) * (1 + _WAVES) + np.arange(len(flagged)))
    entries = np.append(curves[column, place], np.ones(len(flagged)))
    columns = np.append(np.repeat(numbers, 1 + _WAVES), owners[flagged])
    kinds = np.append(
        np.tile([_LINE, *[_CURVE] * _WAVES], len(numbers)),
        np.where(scales.values[flagged] == EMPTY, _GAP, _CATEGORY),
    ).astype(np.int64)
    functions = sparse.csr_array((entries, (cells, coefficients)), (len(owners), len(columns)))
    return _Basis(functions, columns, kinds)


def _marginal_terms(sample: TrainingRows, basis: _Basis, margins: Points) -> Points:
    """Each column's function on its own, which the full model hides where other columns repeat it."""
    means = sample.targets.mean(axis=0, keepdims=True)
    curvature = sample.family.curvature(means) + 1e-6
    response = ((sample.targets - means) / curvature + margins - margins.mean(axis=0)) / 2
    shares, functions = _knot_shares(sample), basis.functions
    weight = float(curvature.mean()) / sample.design_effect
    gram = functions.T @ sparse.diags_array(shares * len(margins) * weight) @ functions
    gram = (gram + sparse.diags_array(_MARGINAL_PENALTIES[basis.kinds])).tocsc()
    solved = spsolve(gram, weight * (functions.T @ (sample.interpolation.T @ response)))
    terms = functions @ solved.reshape(len(basis.kinds), -1)
    return (terms - (sample.scales.by_column(shares).T @ terms)[sample.scales.owners]).astype(np.float32)


def _project(sample: TrainingRows, basis: _Basis, terms: Points, alone: Points, margins: Points) -> Additive:
    scales, family, shares = sample.scales, sample.family, _knot_shares(sample)
    strength = sample.variances(np.hstack([terms, alone])) + 1e-12
    units = _units(sample.groups, strength)
    means, n_outputs = family.mean(margins), margins.shape[1]
    widest = 2 if n_outputs == 1 else 4
    summaries, values = np.zeros((len(terms), widest), np.float32), []
    by_knot = sample.interpolation.tocsc()
    for unit in range(units.max() + 1):
        knots = np.flatnonzero(units[scales.owners] == unit)
        own = alone
        if (units == unit).sum() > 1:
            kept = units[basis.columns] == unit
            pool = _Basis(basis.functions[:, kept], basis.columns[kept], basis.kinds[kept])
            own = fit_terms(sample.with_targets((means + sample.targets) / 2), pool)[0]
        curves = np.hstack([terms[knots], own[knots]])
        _, spreads, axes = np.linalg.svd(curves * np.sqrt(shares[knots, None]), full_matrices=False)
        axes = axes[: np.clip(np.sum(spreads > 0.01 * spreads[0]), 1, widest)]
        summaries[knots, : len(axes)] = curves @ axes.T / (spreads[0] + 1e-9)
        values.append(by_knot[:, knots] @ summaries[knots, : len(axes)])

    # Rows near the boundary count most, since that is where an error in the margin shows.
    both = np.hstack([*values, margins])
    weights = np.ones(len(both), np.float32)
    if isinstance(family, Normal):
        both -= both.mean(axis=0)
    else:
        doubt = family.curvature(means).sum(axis=1) + 1e-6
        weights = _NEAR_BOUNDARY * doubt / doubt.mean() + 1 - _NEAR_BOUNDARY
        both -= weights @ both / weights.sum()
    both *= np.sqrt(weights / len(both))[:, None]
    moments = (both.T @ both).astype(np.float64)
    covariance, cross = moments[:-n_outputs, :-n_outputs], moments[:-n_outputs, -n_outputs:]
    covariance = covariance + np.diag(_RIDGE * np.diag(covariance) + 1e-4)
    explained = np.sum(cross * np.linalg.solve(covariance, cross), axis=0)
    intercepts = (margins.mean(axis=0) - sample.prior_margins) / (explained + 1e-9)
    bounds = np.cumsum([0, *(own.shape[1] for own in values)])
    fill = strength / np.bincount(units, strength)[units]
    return Additive(units, fill, bounds, summaries, covariance, cross.copy(), intercepts)


def _units(groups: Integers, strength: Floats) -> Integers:
    """The strongest columns stand alone. The rest are pooled with those that are bought with them."""
    is_single = np.zeros(len(strength), bool)
    is_single[np.argsort(-strength, kind="stable")[:_MOST_SINGLE_COLUMNS]] = True
    is_alone = np.bincount(groups)[groups] == 1
    labels = np.where(is_single, -2 - np.arange(len(groups)), np.where(is_alone, -1, groups))
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)


@by_reference
class AdditiveState(NamedTuple):
    model: Additive
    order: Integers
    """The units seen."""
    marks: Integers
    """By unit: whether it has been seen."""
    factored: Integers
    """The summaries whose covariance has been factored, and last how many they are."""
    fills: Floats
    sums: Floats
    """By unit: its summaries."""
    lower: Floats
    """The Cholesky factor, with the reciprocals of its diagonal."""
    loadings: Floats
    residuals: Floats
    inputs: Floats
    """The summaries from which those were worked out. NaN from the first that is out of date."""

    def fresh(self, n_columns: int) -> Self:
        model = self.model
        n_units, size = len(model.bounds) - 1, len(model.covariance)
        return type(self)(
            model,
            np.zeros(n_units, np.int64),
            np.zeros(n_units, np.int64),
            np.zeros(size + 1, np.int64),
            np.empty(n_units),
            np.empty((n_units, model.summaries.shape[1])),
            np.empty((size, size)),
            np.empty((model.cross_covariance.shape[1], size)),
            np.empty(size),
            np.full(size + 1, np.nan),
        )


@subroutine
def _less_dot(start: float, left: Floats, right: Floats, length: int) -> float:
    for index in range(length):
        start -= left[index] * right[index]
    return start


@subroutine
def _factor(state: AdditiveState, place: int, summary: int) -> None:
    """Extend the Cholesky factor by one summary."""
    model, lower, row = state.model, state.lower, state.lower[place]
    for earlier in range(place):
        entry = model.covariance[summary, state.factored[earlier]]
        row[earlier] = _less_dot(entry, row, lower[earlier], earlier) * lower[earlier, earlier]
    row[place] = 1 / np.sqrt(max(_less_dot(model.covariance[summary, summary], row, row, place), 1e-9))
    for output in range(len(state.loadings)):
        loadings = state.loadings[output]
        loadings[place] = (
            _less_dot(model.cross_covariance[summary, output], row, loadings, place) * row[place]
        )
    state.factored[place], state.factored[-1] = summary, place + 1


@predict.register(AdditiveState)
def _predict(
    state: AdditiveState,
    observed: Observed,
    n_seen: int,
    same_columns: int,
    same_values: int,
    margins: Floats,
) -> None:
    model, n_units = state.model, 0
    for place in range(n_seen):
        unit = model.units[observed.columns[place]]
        if not state.marks[unit]:
            state.marks[unit], state.order[n_units], state.fills[unit] = 1, unit, 0.0
            n_units += 1
            for summary in range(state.sums.shape[1]):
                state.sums[unit, summary] = 0.0
        add_interpolated(observed, place, model.summaries, state.sums[unit])
        state.fills[unit] += model.fill[observed.columns[place]]
    for output in range(len(margins)):
        margins[output] = 0.0
    place, is_changed = 0, False
    for unit in span(state.order, 0, n_units):
        state.marks[unit] = 0
        for summary in range(model.bounds[unit], model.bounds[unit + 1]):
            if place >= state.factored[-1] or state.factored[place] != summary:
                _factor(state, place, summary)
                is_changed = True
            row = state.lower[place]
            value = state.sums[unit, summary - model.bounds[unit]]
            if is_changed or value != state.inputs[place]:
                state.residuals[place] = _less_dot(value, row, state.residuals, place) * row[place]
                state.inputs[place], state.inputs[place + 1], is_changed = value, np.nan, True
            residual = state.residuals[place]
            for output in range(len(margins)):
                loading = state.loadings[output, place]
                shift = loading * model.intercepts[output] * state.fills[unit]
                margins[output] += loading * (residual + shift)
            place += 1
