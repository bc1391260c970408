"""SFCS (Ekanayake, Zois and Chelmis, IEEE TAI 2024): ETANA with a choice of who decides. A reconstruction.

One classifier is trained for each length of the fixed order. Handing it a case is one more way to stop, whose
loss is linear in the belief: its weight times its cross-validated loss on each class.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.acquisition.belief import Node
from pgfs.acquisition.policies.own import Settings
from pgfs.acquisition.problem import Problem, for_sale
from pgfs.acquisition.published.etana import Etana, independent_stages, variances
from pgfs.acquisition.published.induction import Induction
from pgfs.acquisition.published.method import FixedOrder, check_one_target
from pgfs.acquisition.published.queue import Queue, first_queue, rank_offers
from pgfs.acquisition.target import Target
from pgfs.costs.costs import Costs, as_amount
from pgfs.errors import InputError
from pgfs.graphs import Network
from pgfs.inference.limits import MEMORY_LIMIT
from pgfs.learning.coded_frame import CodedFrame
from pgfs.learning.sampling import fill_gaps, folds
from pgfs.tables.coders import Bins
from pgfs.tables.coding import count

BUILT_IN = "network"
_LONGEST_PREFIX = 25
_ROWS_A_LEAF = 1 / 400


class Tree(NamedTuple):
    """A fitted decision tree as arrays, so that it can be saved. A leaf's column is negative."""

    columns: Integers
    thresholds: Floats
    children: Integers
    classes: Integers

    @classmethod
    def fit(cls, inputs: Floats, classes: Codes) -> Self:
        from sklearn.tree import DecisionTreeClassifier

        model = DecisionTreeClassifier(min_samples_leaf=math.ceil(len(inputs) * _ROWS_A_LEAF), random_state=0)
        tree = model.fit(inputs, classes).tree_
        children = np.column_stack([tree.children_left, tree.children_right])
        return cls(
            tree.feature.copy(), tree.threshold.copy(), children, model.classes_[tree.value[:, 0].argmax(1)]
        )

    def predict(self, inputs: Floats) -> Integers:
        nodes = np.zeros(len(inputs), np.int64)
        for _ in self.columns:  # not a while loop, which a damaged file could keep going
            if not len(rows := np.flatnonzero(self.columns[nodes] >= 0)):
                break
            at = nodes[rows]
            goes_right = inputs[rows, self.columns[at]] > self.thresholds[at]
            nodes[rows] = self.children[at, goes_right.astype(int)]
        return self.classes[nodes]


class Trained(NamedTuple):
    """One kind of classifier, trained on each prefix of the order."""

    models: list[Any]
    confusions: Floats
    """P(decision | class) on held-out rows, by prefix, class and decision."""


@dataclass(frozen=True, kw_only=True)
class Sfcs(Etana):
    """Reads features in one order, and then decides by the network or by a classifier of what was read.

    Parameters
    ----------
    bins : int, optional
        For each numeric column of a table. By default, their number and places follow the data.
    equal_width : bool, default False
        Whether those bins are all as wide.
    smoothing : float, optional
        Added to every count, on a table.
    points : int, default 128
        The number of beliefs at which each stage is solved.
    resolution : int, optional
        Round beliefs to multiples of one over this. By default they are not rounded.
    classifiers : mapping, optional
        Classifiers of scikit-learn, by name. The default is one decision tree, called "tree".
    weights : mapping, optional
        What multiplies a classifier's loss, or the "network"'s; 1 by default. A heavier one is used less.
    trained : mapping, optional
        The fitted classifiers, which `learn` fills in.

    Raises
    ------
    InputError
        If a setting cannot be used.
    TooLargeError
        If a setting is past its limit.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> policy = Sfcs(classifiers={"svm": SVC()}, weights={"svm": 1.2})
    """

    name: ClassVar[str] = "sfcs"

    classifiers: Mapping[str, Any] | None = None
    weights: Mapping[str, float] | None = None
    trained: Mapping[str, Trained] | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.classifiers, Mapping | None) or BUILT_IN in (self.classifiers or ()):
            raise InputError(f"classifiers must map names, other than {BUILT_IN!r}, to classifiers.")
        for name, kind in (self.classifiers or {}).items():
            if isinstance(kind, type) or not (hasattr(kind, "get_params") and hasattr(kind, "predict")):
                raise InputError(f"{name!r} must be a scikit-learn classifier, not {kind!r}.")
        if not isinstance(self.weights, Mapping | None):
            raise InputError(f"weights must map the classifiers' names to numbers, not {self.weights!r}.")
        for name, weight in (self.weights or {}).items():
            if name not in (names := [BUILT_IN, *self._kinds]) or not as_amount(
                weight, f"The weight of {name!r}"
            ):
                raise InputError(
                    f"weights must give numbers above zero to some of {names}, not {name!r}: {weight}."
                )

    def _check(self, acquirer: Settings) -> None:
        check_one_target(self, acquirer)

    def _learn(self, table: CodedFrame, costs: Costs) -> tuple[Network, Self]:
        network = super()._learn(table, costs)[0]
        generator = np.random.default_rng(0)
        target = Target(network, table.targets[0])
        problem = Problem(network, target, for_sale(network, target, costs, None), MEMORY_LIMIT)
        stages = independent_stages(problem.prior_tables()[1], np.empty(0))
        prefix = _Prefix(problem, rank_offers(problem, variances(stages)))
        position = {name: index for index, name in enumerate(table.features)}
        read = table.keep(position[problem.features.names[feature]] for feature in prefix.features)
        codes = fill_gaps(read.codes, read.codes[:, 0], generator)
        inputs = [prefix.inputs(codes[:, 1:end]) for end in range(2, codes.shape[1] + 1)]
        splits = list(folds(codes[:, 0], generator))
        return network, replace(
            self,
            trained={name: _train(kind, inputs, codes[:, 0], splits) for name, kind in self._kinds.items()},
        )

    def _prepare(self, acquirer: Settings) -> "Selection":
        if self.trained is None:
            raise InputError(
                "policy='sfcs' trains its classifiers on a table. Use it in AcquisitionClassifier."
            )
        alone = super()._prepare(acquirer)
        weights = dict.fromkeys([BUILT_IN, *self.trained], 1.0) | dict(self.weights or {})
        prefix = _Prefix(acquirer.problem, alone.order)
        losses = weights[BUILT_IN] * alone.losses
        handing = [
            weights[name] * (own.confusions * alone.losses.T).sum(axis=2)
            for name, own in self.trained.items()
        ]
        stops = [
            losses,
            *(np.vstack([losses, *(own[end] for own in handing)]) for end in range(len(prefix.features))),
        ]
        lengths = {feature: length for length, feature in enumerate(prefix.features.tolist(), start=1)}
        stages, solver = alone.induction.stages, alone.induction.solver
        whole = [stage._replace(stop=stops[lengths.get(feature, -1)]) for feature, stage in enumerate(stages)]
        broken = Induction([stage._replace(stop=losses) for stage in stages], solver)
        return Selection(alone.order, Induction(whole, solver), broken, prefix, stops, self.trained).solve(
            acquirer
        )

    @property
    def _kinds(self) -> Mapping[str, Any]:
        return {"tree": None} if self.classifiers is None else self.classifiers


def _train(kind: Any, inputs: Sequence[Floats], classes: Codes, splits: Sequence[tuple[Any, Any]]) -> Trained:
    from sklearn.base import clone
    from sklearn.dummy import DummyClassifier

    def fit(cells: Floats, labels: Codes) -> Any:
        if kind is None:
            return Tree.fit(cells, labels)
        return (clone(kind) if np.ptp(labels) else DummyClassifier()).fit(cells, labels)

    size = int(classes.max()) + 1
    confusions = np.full((len(inputs), size, size), 1 / size)  # one imaginary row a class, decided at random
    for cells, confusion in zip(inputs, confusions, strict=True):
        for training, held_out in splits:
            decisions = fit(cells[training], classes[training]).predict(cells[held_out])
            confusion += count(np.column_stack([classes[held_out], decisions]), [size, size])
    return Trained(
        [fit(cells, classes) for cells in inputs], confusions / confusions.sum(axis=2, keepdims=True)
    )


class _Prefix:
    """The first features of the order, as classifiers see them: a bin from 0 to 1, a category as flags."""

    def __init__(self, problem: Problem, order: Integers) -> None:
        self.features = first_queue(problem, order).features[:_LONGEST_PREFIX]
        self._rows = [
            np.linspace(0, 1, len(coder.states))[:, None]
            if isinstance(coder, Bins)
            else np.eye(len(coder.states))
            for coder in (problem.coders[feature] for feature in self.features)
        ]

    def inputs(self, codes: Codes) -> Floats:
        return np.hstack([rows[column] for rows, column in zip(self._rows, codes.T, strict=False)])

    def length(self, codes: Codes) -> int:
        """How far a case's values run without a gap."""
        return int(np.append(codes[self.features] >= 0, False).argmin())


class Selection(FixedOrder):
    """After a gap in the order the prefix cannot grow, so what follows is planned for the network alone."""

    decides = True

    def __init__(
        self,
        order: Integers,
        whole: Induction,
        broken: Induction,
        prefix: _Prefix,
        stops: list[Floats],
        trained: Mapping[str, Trained],
    ) -> None:
        super().__init__(Sfcs.name, order, whole, stops[0])
        self.broken, self.prefix, self.stops, self.trained = broken, prefix, stops, trained

    def saving(self, node: Node, queue: Queue) -> float:
        codes, belief = node.codes, node.posterior
        length = self.prefix.length(codes)
        has_gap = (self.prefix.features[length : length + 1] != queue.features[0]).any()
        return (self.broken if has_gap else self.induction).saving(queue, belief, self.stops[length], codes)

    def decide(self, node: Node) -> list[int]:
        codes, belief = node.codes, node.posterior
        if (name := self.decider(codes, belief)) == BUILT_IN:
            return [int((self.losses @ belief).argmin())]
        length = self.prefix.length(codes)
        inputs = self.prefix.inputs(codes[None, self.prefix.features[:length]])
        return [int(self.trained[name].models[length - 1].predict(inputs)[0])]

    def decider(self, codes: Codes, belief: Floats) -> str:
        """Who decides a case that stops with these values."""
        way = int((self.stops[self.prefix.length(codes)] @ belief).argmin()) - len(self.losses)
        return BUILT_IN if way < 0 else [*self.trained][way]
