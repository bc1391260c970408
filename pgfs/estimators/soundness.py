"""Whether the parts of a saved model fit together.

Kernels check no bounds, so every array from a file is held here to the type, shape and range that its users
assume. Networks, costs and settings need none of this: their constructors check them, as they do a user's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pgfs._utils.options import positive
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.published.method import Method
from pgfs.acquisition.published.sfcs import Selection, Tree
from pgfs.costs.costs import Costs
from pgfs.errors import FormatError
from pgfs.estimators.handover import Person
from pgfs.estimators.model import NO_VIEWS, Learned, Model, Plain
from pgfs.estimators.predictors.committee import DECIDERS, Committee
from pgfs.estimators.predictors.gaussians import Gaussians
from pgfs.estimators.predictors.scales import Scales
from pgfs.estimators.predictors.trees import MOST_LEAVES, Trees
from pgfs.estimators.trials import Paths, Trials
from pgfs.graphs import Network
from pgfs.inference.limits import MEMORY_LIMIT, check_size
from pgfs.learning.relevance import Relevance
from pgfs.tables.coders import Bins, Categories, Combinations, Ignored

_ANY = -1
"""In a shape: any length but zero."""
_FINITE = -np.finfo(float).max, np.finfo(float).max
_CHANCE = 0, 1.001
_STANDARDISED = -1e8, 1e8
"""Far past any fitted value, and small enough to square in single precision."""


def check_learned(learned: Learned | Plain) -> None:
    """Refuse what no fit could have learned."""
    model = learned if isinstance(learned, Plain) else _a(_a(learned, Learned).model, Model)
    network, costs, columns = _a(model.network, Network), _a(model.costs, Costs), _a(learned.columns, tuple)
    _require(len({_a(name, str) for name in columns}) == len(columns), "a column is named twice")
    _require(
        isinstance(costs.prices, dict) and set(costs.features) <= {*columns} & {*network.variables},
        "the prices are not those of its columns",
    )
    if learned.usual_error_cost is not None:
        positive(learned.usual_error_cost, "The usual error cost")
    for name in network.variables:
        _check_coder(network, name)
    if isinstance(learned, Plain):
        _a(learned.method, Method | None)
        _a(learned.mimic, Network | None)
        return

    model, n_features = learned.model, len(costs.features)
    _a(model.target, str)
    (n_classes,) = _array("class shares", model.prior, np.float64, [_ANY], (1e-100, 1))
    _check_committee(_a(model.committee, Committee), n_features, n_classes)
    steps, _ = _array("says", learned.says, np.float64, [_ANY, 1 + len(model.committee.deciders)], (0, 100))
    if learned.leanings is not None:
        _array("leanings", learned.leanings, np.float64, learned.says.shape, _CHANCE)
        forecasts = [True, *(kind != "trees" for kind in model.committee.deciders)]
        _require(
            learned.leanings[0, 1:].sum() == learned.leanings[:, ~np.array(forecasts)].sum() == 0,
            "a leaning has no forecast",
        )
    _require(n_features < steps <= len(columns) + 1, "the steps do not match the columns")
    _check_trials(_a(learned.trials, Trials), steps, n_classes)
    _a(learned.searches, bool)
    _check_views(learned.views, n_classes)
    for name, taker in _a(model.takers, dict).items():
        _a(name, str), _a(taker, Person)
    if (relevance := _a(learned.relevance, Relevance | None)) is not None:
        contexts, _, width = _array("contexts", relevance.states, np.bool_, [_ANY, n_features, _ANY])
        _array("relevant columns", relevance.columns, np.bool_, [contexts, n_features])
        _require(all(len(network.states(name)) <= width for name in costs.features), "a context lacks states")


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
        _a(label, str | int | float | tuple | np.generic)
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


def _check_committee(committee: Committee, n_features: int, n_classes: int) -> None:
    bounds, values, scores = _a(committee.scales, Scales)
    _array("scale bounds", bounds, np.int64, [n_features + 1], (0, np.inf))
    _require((np.diff(bounds) > 0).all(), "a column has no scale")
    _array("scale values", values, np.float64, [bounds[-1]], _FINITE)
    _array("scale scores", scores, np.float64, [bounds[-1]], _STANDARDISED)
    for kind, decider in _a(committee.deciders, dict).items():
        _require(kind in DECIDERS, "a decider is unknown")
        if kind == "trees":
            _check_trees(_a(decider, Trees), n_features, n_classes)
        else:
            _check_gaussians(_a(decider, Gaussians), n_features, n_classes)


def _check_gaussians(mixtures: Gaussians, width: int, n_classes: int) -> None:
    (size,) = _array("components", mixtures.classes, np.int64, [_ANY], (0, n_classes - 1))
    _require(set(np.diff([-1, *mixtures.classes, n_classes])) <= {0, 1}, "the components are out of order")
    _array("shares", mixtures.shares, np.float64, [size], (1e-30, 1.001))
    _array("means", mixtures.means, np.float32, [width, size], _STANDARDISED)
    _array("covariances", mixtures.covariances, np.float32, [width, width, size], _STANDARDISED)
    # Raises unless they are positive definite, give or take their rounding, by either triangle.
    covariances = mixtures.covariances * (1 + 1e-3 * np.eye(width))[..., None]
    np.linalg.cholesky(np.concatenate([covariances.T, covariances.transpose(2, 0, 1)]))


def _check_trees(trees: Trees, width: int, n_classes: int) -> None:
    _array("baseline", trees.baseline, np.float64, [n_classes], _STANDARDISED)
    (size,) = _array("node classes", trees.classes, np.int32, [_ANY], (0, n_classes - 1))
    _array("node columns", trees.columns, np.int32, [size], (-1, width - 1))
    _array("node places", trees.places, np.int32, [size, 3], (0, 2 * MOST_LEAVES))
    _array("thresholds", trees.thresholds, np.float32, [size])
    _array("leaves", trees.amounts, np.float32, [size], _STANDARDISED)
    _require((np.abs(trees.amounts[trees.columns >= 0] - 0.5) <= 0.5).all(), "a split's share is no share")
    _require(16 * width * size <= MEMORY_LIMIT, "the trees are too large to lay out by column")


def _check_views(views: Any, n_classes: int) -> None:
    shape = [_ANY, _ANY, n_classes] if len(views) else NO_VIEWS.shape
    _, n_states, _ = _array("views", views, np.float64, shape, _CHANCE)
    _require(n_states <= n_classes, "a target has more states than there are classes")


def _check_trials(trials: Trials, steps: int, n_classes: int) -> None:
    for paths in (trials.held_out, trials.in_folds, trials.in_final):
        (rows,) = _array("trial classes", _a(paths, Paths).classes, np.integer, [_ANY], (0, n_classes - 1))
        _array("trial prices", paths.prices, np.float64, [rows, steps], (0, _FINITE[1]))
        _array("trial promises", paths.promises, np.float32, [rows, steps])
        _array("trial posteriors", paths.posteriors, np.float32, [rows, steps, n_classes], _CHANCE)
    _array("verdicts", trials.verdicts, np.int32, [*trials.held_out.prices.shape, 0])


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
