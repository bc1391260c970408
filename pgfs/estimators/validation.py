"""Whether the parts of a saved model fit together.

Kernels check no bounds, so every array from a file is held here to the type, shape and range that its users
assume. Networks, costs and settings need none of this: their constructors check them, as they do a user's.
"""

from collections.abc import Hashable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from pgfs._utils.options import positive
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.published.method import Method
from pgfs.acquisition.published.sfcs import Selection, Tree
from pgfs.costs.costs import Costs
from pgfs.errors import FormatError
from pgfs.estimators.deferral import Person
from pgfs.estimators.ensemble import EXTERNAL, GAUSSIANS, LINEAR, PREDICTORS, Stacking
from pgfs.estimators.model import (
    Learned,
    Model,
    NetworkModel,
    Paths,
    Scoring,
    Spare,
    Spread,
    TargetScale,
    Trajectories,
)
from pgfs.estimators.predictors.additive import Additive
from pgfs.estimators.predictors.gaussians import Gaussians
from pgfs.estimators.predictors.perceptron import Perceptron
from pgfs.estimators.predictors.ridge import Ridge
from pgfs.estimators.predictors.scales import Scales
from pgfs.estimators.predictors.trees import MOST_LEAVES, Trees
from pgfs.graphs import Network
from pgfs.inference.limits import MEMORY_LIMIT, check_size
from pgfs.learning.relevance import Relevance
from pgfs.tables.coders import Bins, Categories, Combinations, Ignored

_ANY = -1
"""In a shape: any length but zero."""
_FINITE = -np.finfo(float).max, np.finfo(float).max
_MOST_STEPS = 20_000
_CHANCE = 0, 1.001
_STANDARDISED = -1e8, 1e8
"""Far past any fitted value, and small enough to square in single precision."""


def check_learned(learned: Learned | NetworkModel) -> None:
    """Refuse what no fit could have learned."""
    model = learned if isinstance(learned, NetworkModel) else _a(_a(learned, Learned).model, Model)
    network = _a(model.network, Network)
    costs = _a(model.costs, Costs)
    columns = _a(learned.columns, tuple)
    _require(len({_a(name, str) for name in columns}) == len(columns), "a column is named twice")
    _require(
        isinstance(costs.prices, dict) and set(costs.features) <= {*columns} & {*network.variables},
        "the prices are not those of its columns",
    )
    if learned.usual_error_cost is not None:
        positive(learned.usual_error_cost, "The usual error cost")
    for name in network.variables:
        _check_coder(network, name)
    if isinstance(learned, NetworkModel):
        _a(learned.method, Method | None)
        _a(learned.population, Network | None)
        return

    model, n_features = learned.model, len(costs.features)
    _a(model.target, str)
    (n_classes,) = _array("class shares", model.prior, np.float64, [_ANY], (1e-100, 1))
    is_number = _check_scale(_a(learned.scale, TargetScale), n_classes)
    width = 1 if is_number else n_classes
    _check_model(model, n_features, 0 if is_number else n_classes, width if width > 2 else 1)
    _check_stacking(_a(learned.stacking, Stacking), model, width)
    _check_scoring(_a(learned.scoring, Scoring), model, is_number)
    _check_spread(_a(learned.spread, Spread), model.scales)
    _require(len(_a(learned.trajectories, tuple)) in (1, 2, 3), "there are no trajectories")
    for trajectories in learned.trajectories:
        _check_trajectories(_a(trajectories, Trajectories), n_classes, is_number)
    for flag in (learned.searches, learned.is_repriced, learned.steps_by_feature):
        _a(flag, bool)
    _require(_a(learned.design_effect, float) >= 1, "a row counts for more than one case")
    n_weights = len(getattr(network.coder(model.target), "members", ())) * bool(len(learned.target_weights))
    _array("target weights", learned.target_weights, np.float64, [n_weights], _CHANCE)
    for name, ends in _a(learned.ranges, dict).items():
        _a(name, str), _array("ranges", np.array(_a(ends, tuple)), np.float64, [2], _FINITE)
    if (spare := _a(learned.spare, Spare | None)) is not None:
        _require(_a(spare.coders, dict).keys() <= set(columns), "a spare column is no column")
        for coder in spare.coders.values():
            _a(coder, Bins | Categories)
        n_knots = _check_scales(_a(spare.scales, Scales), len(spare.coders))
        _array("spare terms", spare.terms, np.float32, [n_knots, width if width > 2 else 1], _STANDARDISED)
    if (relevance := _a(learned.relevance, Relevance | None)) is not None:
        contexts, _, most = _array("contexts", relevance.states, np.bool_, [_ANY, n_features, _ANY])
        _array("relevant columns", relevance.columns, np.bool_, [contexts, n_features])
        _require(all(len(network.states(name)) <= most for name in costs.features), "a context lacks states")


def check_planner(acquirer: Acquirer) -> None:
    """SFCS's trees, whose inputs are known only once the order of the features is."""
    if not isinstance(planner := acquirer.planner, Selection):
        return
    n_classes, length = len(planner.losses), len(planner.prefix.features)
    for trained in planner.trained.values():
        _array("confusions", trained.confusions, np.float64, [length, n_classes, n_classes], _CHANCE)
        _require(len(_a(trained.models, list)) == length, "a classifier is absent")
        for end, tree in enumerate(trained.models, start=1):
            width = planner.prefix.inputs(np.zeros((1, end), np.int32)).shape[1]
            (size,) = _array("tree columns", _a(tree, Tree).columns, np.integer, [_ANY], (-2, width - 1))
            _array("tree thresholds", tree.thresholds, np.float64, [size])
            _array("tree children", tree.children, np.integer, [size, 2], (-1, size - 1))
            _array("tree classes", tree.classes, np.integer, [size], (0, n_classes - 1))


def _check_coder(network: Network, name: str) -> None:
    coder = _a(network.coder(name), Bins | Categories | Ignored)
    if isinstance(coder, Bins):
        _require(np.ndim(coder.cuts) == 1 and (np.diff(coder.cuts) >= 0).all(), "cut points do not ascend")
    for label in coder.labels:
        _a(label, Hashable)
    if isinstance(coder, Combinations):
        _require(coder.variable == name, "the combinations belong to another variable")
        _array("combinations", coder.table, np.integer, [_ANY, len(_a(coder.members, dict))])
        for (target, member), states in zip(coder.members.items(), coder.table.T, strict=True):
            size = len(network.states(_a(target, str)))
            _require(
                _a(member, Categories).labels == network.coder(target).labels, "a target's states differ"
            )
            _array("combinations", states, np.integer, [_ANY], (0, size - 1))
            check_size(size**2, MEMORY_LIMIT, "Decide among fewer states")


def _check_scale(scale: TargetScale, n_classes: int) -> bool:
    """Returns whether the target is a number."""
    _a(scale.is_curved, bool), _a(scale.is_positive, bool)
    _array(
        "target's scale", np.array([_a(scale.centre, float), _a(scale.mean, float)]), np.float64, [2], _FINITE
    )
    for size in (scale.width, scale.deviation, scale.spread):
        positive(_a(size, float), "The target's scale")
    is_number = bool(len(scale.centres))
    _array("centres", scale.centres, np.float64, [n_classes * is_number], _STANDARDISED)
    _array("edges", scale.edges, np.float64, [(n_classes - 1) * is_number], _STANDARDISED)
    return is_number


def _check_model(model: Model, n_features: int, n_classes: int, n_outputs: int) -> None:
    _check_scales(_a(model.scales, Scales), n_features)
    _array("importance", model.importance, np.float64, [n_features], (1e-30, 1.001))
    _array("groups", model.groups, np.int64, [n_features], (0, n_features - 1))
    _array("network's columns", model.in_network, np.bool_, [n_features])
    for name, expert in _a(model.experts, dict).items():
        _a(name, str), _a(expert, Person)
    for name, predictor in _a(model.predictors, dict).items():
        _require(name in PREDICTORS, "a predictor is unknown")
        _check_predictor(_a(predictor, PREDICTORS[name]), model.scales, n_classes, n_outputs)


def _check_scales(scales: Scales, n_columns: int) -> int:
    """Returns the number of knots."""
    bounds, values, scores = scales
    _array("scale bounds", bounds, np.int64, [n_columns + 1], (0, np.inf))
    _require(bounds[0] == 0 and (np.diff(bounds) > 0).all(), "a column has no scale")
    _array("scale values", values, np.float64, [bounds[-1]], (-np.inf, _FINITE[1]))
    _array("scale scores", scores, np.float64, [bounds[-1]], _STANDARDISED)
    _require((values[1:] > values[:-1])[np.diff(scales.owners) == 0].all(), "a column's knots do not ascend")
    return len(values)


@singledispatch
def _check_predictor(predictor: Any, scales: Scales, n_classes: int, n_outputs: int) -> None:
    """A numeric target has no classes."""
    raise NotImplementedError


@_check_predictor.register
def _check_gaussians(mixtures: Gaussians, scales: Scales, n_classes: int, n_outputs: int) -> None:
    is_number, n_mixtures = not n_classes, max(n_classes, 1)
    (size,) = _array("components", mixtures.classes, np.int64, [_ANY], (0, n_mixtures - 1))
    _require(set(np.diff([-1, *mixtures.classes, n_mixtures])) <= {0, 1}, "the components are out of order")
    (width,) = _array("dimensions", mixtures.columns, np.int64, [_ANY], (0, scales.n_columns - 1))
    _require(len(np.unique(mixtures.columns)) == width, "a column is two dimensions")
    width += is_number
    _array("shares", mixtures.shares, np.float64, [size], (1e-30, 1.001))
    _array("means", mixtures.means, np.float32, [width, size], _STANDARDISED)
    _array("covariances", mixtures.covariances, np.float32, [width, width, size], _STANDARDISED)
    # Raises unless they are positive definite, give or take their rounding, by either triangle.
    covariances = mixtures.covariances * (1 + 1e-3 * np.eye(width))[..., None]
    np.linalg.cholesky(np.concatenate([covariances.T, covariances.transpose(2, 0, 1)]))


@_check_predictor.register
def _check_ridge(ridge: Ridge, scales: Scales, n_classes: int, n_outputs: int) -> None:
    _require(not n_classes, "ridge regression cannot decide among classes")
    (width,) = _array("dimensions", ridge.columns, np.int64, [_ANY], (0, scales.n_columns - 1))
    _require(len(np.unique(ridge.columns)) == width, "a column is two dimensions")
    _check_scales(_a(ridge.scales, Scales), width)
    _array("moments", ridge.moments, np.float64, [width, width + 1], _STANDARDISED)
    _array("margins' bounds", ridge.bounds, np.float64, [2], _STANDARDISED)
    np.linalg.cholesky([ridge.moments[:, :-1], ridge.moments[:, :-1].T])


@_check_predictor.register
def _check_trees(trees: Trees, scales: Scales, n_classes: int, n_outputs: int) -> None:
    _array("baseline", trees.baseline, np.float64, [n_outputs], _STANDARDISED)
    (size,) = _array("node classes", trees.classes, np.int32, [_ANY], (0, n_outputs - 1))
    _array("node columns", trees.columns, np.int32, [size], (-1, scales.n_columns - 1))
    _array("node places", trees.places, np.int32, [size, 3], (0, 2 * MOST_LEAVES))
    _array("thresholds", trees.thresholds, np.float32, [size])
    _array("leaves", trees.amounts, np.float32, [size], _STANDARDISED)
    _array("gains", trees.gains, np.float64, [scales.n_columns])
    is_split, own = trees.columns >= 0, trees.places[:, 0]
    _require(own[0] == 0 and ((own[1:] == 0) | (np.diff(own) == 1)).all(), "the nodes are out of order")
    _require((np.abs(trees.amounts[is_split] - 0.5) <= 0.5).all(), "a split's share is no share")
    n_leaves = np.bincount(np.cumsum(own == 0) - 1, ~is_split)
    _require(0 < n_leaves.min() <= n_leaves.max() <= MOST_LEAVES, "a tree has too many leaves, or none")
    cells = len(np.unique(trees.columns)) * len(n_leaves) * n_leaves.max()
    _require(16 * cells <= MEMORY_LIMIT, "the trees are too large to lay out by column")


@_check_predictor.register
def _check_additive(model: Additive, scales: Scales, n_classes: int, n_outputs: int) -> None:
    (n_bounds,) = _array("unit bounds", model.bounds, np.int64, [_ANY], (0, np.inf))
    _array("units", model.units, np.int64, [scales.n_columns], (0, n_bounds - 2))
    _array("units' shares", model.fill, np.float64, [scales.n_columns], _CHANCE)
    _, widest = _array("summaries", model.summaries, np.float32, [len(scales.values), _ANY], _STANDARDISED)
    widths, size = np.diff(model.bounds), model.bounds[-1]
    _require(model.bounds[0] == 0 and 0 < widths.min() <= widths.max() <= widest, "a unit has no summary")
    _array("covariance", model.covariance, np.float64, [size, size], _STANDARDISED)
    np.linalg.cholesky([model.covariance, model.covariance.T])
    _array("cross covariance", model.cross_covariance, np.float64, [size, n_outputs], _STANDARDISED)
    _array("intercepts", model.intercepts, np.float64, [n_outputs], (-1e12, 1e12))


@_check_predictor.register
def _check_perceptron(model: Perceptron, scales: Scales, n_classes: int, n_outputs: int) -> None:
    (width,) = _array("biases", model.first_biases, np.float32, [_ANY], _STANDARDISED)
    _require(width <= 1024, "a layer is too wide")
    shapes = [len(scales.values), width], [width], [width, width], [width], [n_outputs, 2 * width]
    for part, shape in zip(model, shapes, strict=True):
        _array("perceptron's weights", part, np.float32, shape, _STANDARDISED)


def _check_optional_perceptron(model: Perceptron, scales: Scales, n_outputs: int) -> None:
    if len(_a(model, Perceptron).weights):
        _check_perceptron(model, scales, 0, n_outputs)
    else:
        for part, none in zip(model, Perceptron.none(), strict=True):
            _array("perceptron's weights", part, np.float32, none.shape)


def _check_stacking(stacking: Stacking, model: Model, width: int) -> None:
    n_knots = _check_knots(stacking.knots)
    _array("weights", stacking.weights, np.float64, [n_knots, EXTERNAL], (0, 100))
    _array("biases", stacking.biases, np.float64, [n_knots, width], (-100, 100))
    _require(not np.delete(stacking.weights, [*model.slots.values()], axis=1).any(), "a weight has no member")


def _check_knots(knots: Any) -> int:
    (count,) = _array("levels of coverage", knots, np.float64, [_ANY], _CHANCE)
    _require((np.diff(knots) > 0).all(), "the levels of coverage do not ascend")
    return count


def _check_scoring(scoring: Scoring, model: Model, is_number: bool) -> None:
    forecasts, n_features = scoring.forecast_weights, len(model.groups)
    _array("forecast weights", forecasts, np.float64, [len(forecasts), LINEAR + 1], _CHANCE)
    _require(not forecasts[:1, GAUSSIANS:].any(), "a forecast comes before any value")
    _require({*np.flatnonzero(forecasts.any(axis=0))} <= {*model.slots.values()}, "a forecast has no member")
    _require(not _a(scoring.by_ridge, bool) or "ridge" in model.predictors, "a score has no member")
    _require(not (len(forecasts) and is_number), "a number has no forecasts")
    dimensions = {len(own.columns) for own in model.predictors.values() if isinstance(own, Gaussians)}
    _require(len(dimensions) <= 1, "the Gaussians differ in their columns")
    _array("synergy", scoring.synergy, np.float64, [n_features * bool(len(scoring.synergy))], _CHANCE)
    _require(0 <= _a(scoring.value_weight, float) <= 1, "the values' weight is no share")
    (n_groups,) = _array(
        "values", scoring.value_offsets, np.float64, [len(scoring.value_offsets)], (-100, 100)
    )
    _check_optional_perceptron(scoring.values, model.scales, n_groups)
    has_values = len(scoring.values.weights) and model.groups.max() < n_groups <= n_features
    _require(has_values or not scoring.value_weight, "a group of columns has no value")


def _check_spread(spread: Spread, scales: Scales) -> None:
    _check_optional_perceptron(spread.log_variance, scales, 1)
    n_knots = _check_knots(spread.knots)
    _array("variances", spread.log_variances, np.float64, [n_knots], (-100, 100))
    _array("quantiles", spread.quantiles, np.float64, [n_knots, _ANY], _STANDARDISED)


def _check_trajectories(trajectories: Trajectories, n_classes: int, is_number: bool) -> None:
    _, steps = _array("path prices", _a(trajectories.held_out, Paths).prices, np.float64, [_ANY, _ANY])
    _require(steps <= _MOST_STEPS, "the paths are too long")
    for paths in (trajectories.held_out, trajectories.in_folds, trajectories.in_final):
        if _a(paths, Paths | None) is not None:
            assert paths is not None
            (rows,) = _array("path classes", paths.classes, np.integer, [_ANY], (0, n_classes - 1))
            _array("path prices", paths.prices, np.float64, [rows, steps], (0, _FINITE[1]))
            _array("path gains", paths.gains, np.float32, [rows, steps])
            width, span = (2, (-1e30, 1e30)) if is_number else (n_classes, _CHANCE)
            _array("path posteriors", paths.posteriors, np.float32, [rows, steps, width], span)
    _array("decisions", trajectories.decisions, np.int32, [*trajectories.held_out.prices.shape, 0])
    _require(0 <= _a(trajectories.cheap_purchases, int) <= steps, "the opening is too long")
    _a(trajectories.cheap_price, float)


def _array(
    what: str, array: Any, dtype: type, shape: Sequence[int], span: tuple[float, float] | None = None
) -> tuple[int, ...]:
    """The shape of an array that is as described. NaN lies in no span."""
    _require(isinstance(array, np.ndarray) and np.issubdtype(array.dtype, dtype), f"the {what} are mistyped")
    _require(
        array.ndim == len(shape)
        and all(own > 0 if due == _ANY else own == due for own, due in zip(array.shape, shape, strict=True)),
        f"the {what} cannot have the shape {array.shape}",
    )
    if span is not None and array.size:
        _require(
            span[0] <= float(array.min()) <= float(array.max()) <= span[1], f"the {what} are out of range"
        )
    return array.shape


def _a(value: Any, kind: Any) -> Any:
    """The value, if it is of this type."""
    _require(isinstance(value, kind), f"a {type(value).__name__} stands where none belongs")
    return value


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise FormatError(fault)
