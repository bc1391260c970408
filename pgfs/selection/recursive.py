"""Sparse weights for every inner node of a class tree, fitted together (Zhao, Hu, Zhu, Wang and Wang).

Node i has the rows X under it, indicators Y of the child that each falls under, and weights W. Minimised is

    sum of |X W - Y|^2 + strength * (sum of W's row lengths)      over nodes
    + alpha * |W - W'|^2                                          over nodes and their parents
    + beta * |W^T H W'|^2                                         over ordered pairs of siblings

where H takes out each column's mean. A sweep lowers that for one node after another, by coordinate descent.
"""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pgfs._utils.arrays import Columns, Floats
from pgfs.selection.solvers import descend, lengths, products, violators

_PASSES_PER_SWEEP = 30


class Penalties(NamedTuple):
    """The weights of the objective's terms."""

    strength: float
    alpha: float
    beta: float


class NodeModel:
    """One node's least-squares problem. Only the `active` features may have weight."""

    def __init__(
        self, values: Any, indicators: Floats, centre: bool, row_weights: Floats | None = None
    ) -> None:
        self.parent: NodeModel | None = None
        self.children: list[NodeModel] = []
        self.weights = np.zeros((values.shape[1], indicators.shape[1]))
        self.active = np.empty(0, np.intp)
        self.values, self._centre, self._row_weights = values, centre, row_weights
        self._indicators = indicators - centre * np.average(indicators, 0, row_weights)
        self._activate(self.active)

    @property
    def neighbours(self) -> list["NodeModel"]:
        return [*self.children, *([self.parent] if self.parent else [])]

    @property
    def siblings(self) -> list["NodeModel"]:
        return [node for node in self.parent.children if node is not self] if self.parent else []

    def centred_weights(self, features: Any = slice(None)) -> Floats:
        return self.weights[features] - self.weights[self.active].sum(0) / len(self.weights)

    def neg_grads(self, terms: Penalties) -> Floats:
        """Minus half the gradient of the objective without its row lengths, for every feature."""
        weights = self.weights[self.active]
        fitted = self._columns @ weights - self._means @ weights
        neg_grads = self.values.T @ self._weighted(self._indicators - fitted)
        for node in self.neighbours if terms.alpha else ():
            neg_grads += terms.alpha * (node.weights - self.weights)
        for node in self.siblings if terms.beta else ():
            other = node.centred_weights()
            neg_grads -= 2 * terms.beta * other @ (other[self.active].T @ weights)
        return neg_grads

    def grow_active_set(self, terms: Penalties) -> bool:
        """Make active the features that want a weight, if there are any."""
        joining = violators(self.neg_grads(terms), self.active, terms.strength / 2)
        if len(joining):
            self._activate(np.concatenate([self.active, joining]))
        return bool(len(joining))

    def improve(self, terms: Penalties, tolerance: float) -> None:
        gram, goal = self._gram, self._correlations
        if terms.alpha and self.neighbours:
            gram = gram + terms.alpha * len(self.neighbours) * np.eye(len(gram))
            goal = goal + terms.alpha * sum(node.weights[self.active] for node in self.neighbours)
        if terms.beta and self.siblings:
            others = np.hstack([node.centred_weights(self.active) for node in self.siblings])
            gram = gram + 2 * terms.beta * (others @ others.T)
        weights = self.weights[self.active]
        weights = descend(
            gram, goal - gram @ weights, weights, terms.strength / 2, tolerance, _PASSES_PER_SWEEP
        )
        # Descent finds the zeros, but crawls among correlated features. The published update does not.
        kept = np.flatnonzero(lengths(weights))
        system = gram[kept][:, kept] + np.diag(terms.strength / 2 / lengths(weights[kept]))
        weights[kept] = np.linalg.solve(system, goal[kept])
        self.weights[self.active] = weights

    def objective(self, terms: Penalties) -> float:
        """This node's share of the whole."""
        weights = self.weights[self.active]
        total = self._squares + np.vdot(weights, self._gram @ weights - 2 * self._correlations)
        total += terms.strength * lengths(weights).sum()
        if terms.alpha and self.parent:
            total += terms.alpha * ((self.weights - self.parent.weights) ** 2).sum()
        for node in self.siblings if terms.beta else ():
            total += terms.beta * ((weights.T @ node.centred_weights(self.active)) ** 2).sum()
        return float(total)

    def _activate(self, features: Columns) -> None:
        self.active, self._columns = features, self.values[:, features]
        self._gram, self._means = products(self._columns, self._row_weights, self._centre)
        weighted = self._weighted(self._indicators)
        self._correlations = self._columns.T @ weighted
        self._squares = np.vdot(weighted, self._indicators)

    def _weighted(self, by_row: Floats) -> Floats:
        return by_row if self._row_weights is None else by_row * self._row_weights[:, None]


def minimise(nodes: list[NodeModel], terms: Penalties, tol: float, sweeps: Iterable[Any]) -> list[float]:
    """Sweep the nodes, root first, until a sweep gains under `tol` of the objective. Returns its history."""
    history = [sum(node.objective(terms) for node in nodes)]
    growing, settled = set(nodes), False
    for _ in sweeps:
        for node in nodes:
            # A look at every feature is dear, so a node that wanted none waits until all have settled.
            if (settled or node in growing) and node.grow_active_set(terms):
                growing.add(node)
            else:
                growing.discard(node)
            node.improve(terms, tol * history[-1] / len(nodes) / _PASSES_PER_SWEEP)
        history.append(sum(node.objective(terms) for node in nodes))
        if settled and not growing:
            return history
        settled = history[-2] - history[-1] <= tol * history[-1]
    warnings.warn("The objective was still falling. Raise max_iter.", ConvergenceWarning, stacklevel=4)
    return history
