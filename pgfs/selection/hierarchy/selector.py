"""A set of features for each decision on the way down a class tree."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

from pgfs._utils.arrays import Columns
from pgfs._utils.options import one_of, positive, whole_number
from pgfs._utils.progress import progress_bar
from pgfs.errors import InputError
from pgfs.graphs.hierarchy import Hierarchy
from pgfs.selection.base import Selector, best_first, topped_up
from pgfs.selection.encoding import named, part_of
from pgfs.selection.estimators import checked
from pgfs.selection.filters import FilterSelector
from pgfs.selection.hierarchy.forks import Fork, read_tree
from pgfs.selection.hierarchy.recursive import NodeModel, Terms, minimise
from pgfs.selection.sizes import how_many
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import Design, Matrix, standardise, varies

RELATIONS = (None, "parent", "sibling", "family")


class HierarchicalSelector(Selector):
    """Choose features for each inner node of a class tree. `transform` keeps all that any node chose.

    Parameters
    ----------
    hierarchy : Hierarchy
        Without one, all classes hang from one root, which is flat selection.
    k : int or float
        A count, or a share of the columns, for each node.
    relation : None, "parent", "sibling" or "family"
        Draw a node's weights toward its parent's, keep them unlike its siblings', or both.
    criterion : str or selector
        Run this `FilterSelector` criterion, or this selector as it is set, at each node instead.
    scale : bool
        Standardise the columns and fit an intercept, so that units do not matter. False is as published.
    strength, alpha, beta
        The weights of the sparsity, parent and sibling terms.

    Attributes
    ----------
    selected_, indices_
        For each node whose rows go more than one way, its features' names or positions, best first.
    weights_, objective_
        Each node's weights, and the objective before the first sweep and after each. None with a `criterion`.

    >>> tree = Hierarchy.from_paths(["animal/cat", "animal/dog", "plant/oak"])
    >>> import pandas as pd
    >>> X = pd.DataFrame({"moves": [1, 1, 1, 1, 0, 0], "barks": [0, 0, 1, 1, 0, 0]})
    >>> selector = HierarchicalSelector(tree, k=1).fit(X, ["cat", "cat", "dog", "dog", "oak", "oak"])
    >>> selector.selected_
    {'(root)': ['moves'], 'animal': ['barks']}
    """

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        k: float = 0.1,
        *,
        relation: str | None = None,
        criterion: Any = None,
        scale: bool = True,
        strength: float = 10.0,
        alpha: float = 1.0,
        beta: float = 1.0,
        tol: float = 1e-7,
        max_iter: int = 500,
        progress: bool = True,
    ) -> None:
        self.hierarchy = hierarchy
        self.k = k
        self.relation = relation
        self.criterion = criterion
        self.scale = scale
        self.strength = strength
        self.alpha = alpha
        self.beta = beta
        self.tol = tol
        self.max_iter = max_iter
        self.progress = progress

    def fit(self, X: Any, y: Any) -> Self:
        """Choose each node's features. y holds nodes of the tree, usually leaves."""
        one_of(self.relation, RELATIONS, "relation")
        matrix = without_identifiers(self._read(X))
        self.hierarchy_, _, forks = read_tree(self.hierarchy, y, matrix.shape[0])
        k = how_many(self.k, matrix.shape[1])
        self.weights_: dict[Any, Any] | None = None
        self.objective_: list[float] | None = None
        if self.criterion is None:
            ranked = self._fit_together(matrix, forks, k)
        elif self.relation is None:
            ranked = self._fit_apart(X, matrix, forks, k)
        else:
            raise InputError("A criterion treats each node alone, so it cannot be given with a relation.")
        self.indices_ = {node: best[~np.isin(best, matrix.blanked)] for node, best in ranked.items()}
        self.n_iter_ = len(self.objective_) - 1 if self.objective_ else 1
        return self

    @property
    def selected_(self) -> dict[Any, list[str]]:
        return {node: self._names(columns) for node, columns in self.indices_.items()}

    def plot(self, top: int = 4, ax: Any = None) -> Any:
        """Draw the tree, with each node's `top` features. Returns the axes."""
        return self.hierarchy_.plot(self.selected_, top, ax)

    def _all_indices(self) -> Columns:
        return np.concatenate([np.empty(0, np.intp), *self.indices_.values()])

    def _fit_apart(self, X: Any, matrix: Matrix, forks: dict[Any, Fork], k: int) -> dict[Any, Columns]:
        flat = (
            FilterSelector(self.criterion, k, task="classification")
            if isinstance(self.criterion, str)
            else checked(self.criterion, "criterion, unless it is a name,", "get_support")
        )
        table = named(X, matrix)
        chosen = {}
        for node, fork in progress_bar(forks.items(), "Selecting", self.progress):
            if len(fork.outcomes) > 1:
                fitted = clone(flat).fit(part_of(table, fork.rows), fork.taken)
                chosen[node] = (
                    fitted.indices_ if isinstance(fitted, Selector) else fitted.get_support(indices=True)
                )
        return chosen

    def _fit_together(self, matrix: Matrix, forks: dict[Any, Fork], k: int) -> dict[Any, Columns]:
        terms = Terms(
            positive(self.strength, "strength"),
            _term(self.alpha, "alpha") if self.relation in ("parent", "family") else 0.0,
            _term(self.beta, "beta") if self.relation in ("sibling", "family") else 0.0,
        )
        design = Design(matrix)
        values = standardise(design.expand(matrix)) if self.scale else design.expand(matrix)
        widest = max(len(fork.outcomes) for fork in forks.values())
        models: dict[Any, NodeModel] = {}
        for node, fork in forks.items():
            width = widest if terms.alpha else len(fork.outcomes)  # to be compared with a parent's weights
            own = values if len(fork.rows) == matrix.shape[0] else values[fork.rows]
            models[node] = NodeModel(own, np.eye(width)[fork.taken], self.scale)
            if parent := models.get(self.hierarchy_.parent(node)):
                models[node].parent = parent
                parent.children.append(models[node])
        sweeps = progress_bar(iter(range(whole_number(self.max_iter, "max_iter"))), "Sweeping", self.progress)
        self.objective_ = minimise(list(models.values()), terms, positive(self.tol, "tol"), sweeps)
        self.weights_ = {node: model.weights for node, model in models.items()}
        return {
            node: _ranking(models[node], len(fork.outcomes), design, terms)[:k]
            for node, fork in forks.items()
            if len(fork.outcomes) > 1
        }


def _term(weight: Any, what: str) -> float:
    return 0.0 if weight == 0 else positive(weight, what)


def _ranking(model: NodeModel, width: int, design: Design, terms: Terms) -> Columns:
    """By the length of the weights, and where those are zero, by how hard they are pulled."""
    weights, pulls = design.lengths(model.weights[:, :width]), design.lengths(model.pulls(terms))
    useful = design.any(varies(model.values))
    weighted = best_first(weights, useful)[: np.count_nonzero(weights * useful)]
    return topped_up(weighted, best_first(pulls, useful))
