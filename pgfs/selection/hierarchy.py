"""Selection and classification in a tree of classes: a set of features for each decision on the way down."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, column_or_1d

from pgfs._utils.arrays import Columns, Floats, Rows
from pgfs._utils.options import one_of, positive, whole_number, workers
from pgfs._utils.progress import progress_bar
from pgfs.errors import InputError
from pgfs.graphs.hierarchy import COMMON_ROOT, Hierarchy
from pgfs.selection.base import Selector, TableEstimator, best_first, how_many, topped_up
from pgfs.selection.estimators import checked, default_estimator, named, part_of, sliceable, with_encoding
from pgfs.selection.filters import FilterSelector
from pgfs.selection.recursive import NodeModel, Penalties, minimise
from pgfs.tables.frames import as_frame
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import Design, Matrix, as_matrix, standardise, varies
from pgfs.tables.targets import CodedTarget, as_labels, read_target

RELATIONS = (None, "parent", "sibling", "family")


class NodeRows(NamedTuple):
    """The training rows under an inner node, and where each goes next."""

    rows: Rows
    outcomes: tuple[Any, ...]
    """The children that have rows, and then the node itself if some rows are labelled with it."""
    taken: NDArray[np.intp]


def read_tree(
    hierarchy: Hierarchy | None, y: Any, n_rows: int
) -> tuple[Hierarchy, CodedTarget, dict[Any, NodeRows]]:
    """The tree (flat if none is given), the labels, and the inner nodes that have rows, root first."""
    target = read_target(y, n_rows, "classification")
    if hierarchy is None:
        hierarchy = Hierarchy((label, COMMON_ROOT) for label in target.labels)
    if not isinstance(hierarchy, Hierarchy):
        raise InputError(f"hierarchy must be a pgfs.Hierarchy, not a {type(hierarchy).__name__}.")
    onward: dict[Any, dict[int, Any]] = {node: {} for node in hierarchy.inner_nodes}
    for label, path in enumerate(map(hierarchy.path, target.labels)):
        for node, following in zip(path, [*path[1:], path[-1]], strict=True):
            onward.get(node, {})[label] = following
    decisions = {}
    for node, steps in onward.items():
        if steps:
            reached = set(steps.values())
            outcomes = [end for end in (*hierarchy.children(node), node) if end in reached]
            places = {end: place for place, end in enumerate(outcomes)}
            by_label = np.full(target.n_classes, -1)
            by_label[list(steps)] = [places[following] for following in steps.values()]
            rows = np.flatnonzero(by_label[target.classes] >= 0)
            decisions[node] = NodeRows(rows, tuple(places), by_label[target.classes[rows]])
    return hierarchy, target, decisions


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
        self.hierarchy_, _, decisions = read_tree(self.hierarchy, y, matrix.shape[0])
        k = how_many(self.k, matrix.shape[1])
        self.weights_: dict[Any, Any] | None = None
        self.objective_: list[float] | None = None
        if self.criterion is None:
            ranked = self._fit_together(matrix, decisions, k)
        elif self.relation is None:
            ranked = self._fit_apart(X, matrix, decisions, k)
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

    def _fit_apart(
        self, X: Any, matrix: Matrix, decisions: dict[Any, NodeRows], k: int
    ) -> dict[Any, Columns]:
        flat = (
            FilterSelector(self.criterion, k, task="classification")
            if isinstance(self.criterion, str)
            else checked(self.criterion, "criterion, unless it is a name,", "get_support")
        )
        table = named(X, matrix)
        chosen = {}
        for node, decision in progress_bar(decisions.items(), "Selecting", self.progress):
            if len(decision.outcomes) > 1:
                fitted = clone(flat).fit(part_of(table, decision.rows), decision.taken)
                chosen[node] = (
                    fitted.indices_ if isinstance(fitted, Selector) else fitted.get_support(indices=True)
                )
        return chosen

    def _fit_together(self, matrix: Matrix, decisions: dict[Any, NodeRows], k: int) -> dict[Any, Columns]:
        terms = Penalties(
            positive(self.strength, "strength"),
            _term(self.alpha, "alpha") if self.relation in ("parent", "family") else 0.0,
            _term(self.beta, "beta") if self.relation in ("sibling", "family") else 0.0,
        )
        design = Design(matrix)
        values = standardise(design.expand(matrix)) if self.scale else design.expand(matrix)
        widest = max(len(decision.outcomes) for decision in decisions.values())
        models: dict[Any, NodeModel] = {}
        for node, decision in decisions.items():
            width = (
                widest if terms.alpha else len(decision.outcomes)
            )  # to be compared with a parent's weights
            own = values if len(decision.rows) == matrix.shape[0] else values[decision.rows]
            models[node] = NodeModel(own, np.eye(width)[decision.taken], self.scale)
            if parent := models.get(self.hierarchy_.parent(node)):
                models[node].parent = parent
                parent.children.append(models[node])
        sweeps = progress_bar(iter(range(whole_number(self.max_iter, "max_iter"))), "Sweeping", self.progress)
        self.objective_ = minimise(list(models.values()), terms, positive(self.tol, "tol"), sweeps)
        self.weights_ = {node: model.weights for node, model in models.items()}
        return {
            node: _ranking(models[node], len(decision.outcomes), design, terms)[:k]
            for node, decision in decisions.items()
            if len(decision.outcomes) > 1
        }


def _term(weight: Any, what: str) -> float:
    return 0.0 if weight == 0 else positive(weight, what)


def _ranking(model: NodeModel, width: int, design: Design, terms: Penalties) -> Columns:
    """By the length of the weights, and where those are zero, by the steepness of the gradient."""
    weights, neg_grads = design.lengths(model.weights[:, :width]), design.lengths(model.neg_grads(terms))
    useful = design.any(varies(model.values))
    weighted = best_first(weights, useful)[: np.count_nonzero(weights * useful)]
    return topped_up(weighted, best_first(neg_grads, useful))


class HierarchicalClassifier(ClassifierMixin, TableEstimator):
    """Select features for each inner node, and train an estimator there to choose among its children.

    Parameters
    ----------
    selector : HierarchicalSelector or Hierarchy
        With a bare hierarchy, every node uses all the features but row numbers.
    estimator
        Cloned for each node. By default, logistic regression on standardised columns.

    >>> tree = Hierarchy.from_paths(["animal/cat", "animal/dog", "plant/oak"])
    >>> X = pd.DataFrame({"moves": [1, 1, 0] * 5, "barks": [0, 1, 0] * 5})
    >>> model = HierarchicalClassifier(HierarchicalSelector(tree, k=1)).fit(X, ["cat", "dog", "oak"] * 5)
    >>> model.predict(X[:3]).tolist(), model.features_used(X[:3]).sum(axis=1).tolist()
    (['cat', 'dog', 'oak'], [2, 2, 1])
    """

    def __init__(self, selector: Any = None, estimator: Any = None, *, n_jobs: int | None = None) -> None:
        self.selector = selector
        self.estimator = estimator
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the selector, and then an estimator at each node whose rows go more than one way."""
        matrix = self._read(X)
        if y is not None and np.asarray(y).ndim == 2:
            y = column_or_1d(y, warn=True)
        selects = isinstance(self.selector, HierarchicalSelector)
        if not (selects or isinstance(self.selector, Hierarchy | None)):
            raise InputError(
                f"selector must be a HierarchicalSelector or a Hierarchy, not {self.selector!r}."
            )
        self.hierarchy_, target, decisions = read_tree(
            self.selector.hierarchy if selects else self.selector, y, matrix.shape[0]
        )
        self.classes_ = as_labels(y)[np.unique(target.classes, return_index=True)[1]]
        self.selector_ = clone(self.selector).fit(X, y) if selects else None
        self._outcomes = {node: decision.outcomes for node, decision in decisions.items()}
        self._class_of = {self.hierarchy_.node(label): place for place, label in enumerate(target.labels)}
        self._coders = matrix.coders
        deciding = [node for node, decision in decisions.items() if len(decision.outcomes) > 1]
        if self.selector_:
            self._columns = {node: np.sort(self.selector_.indices_[node]) for node in deciding}
        else:
            measured = np.delete(np.arange(matrix.shape[1]), list(without_identifiers(matrix).blanked))
            self._columns = dict.fromkeys(deciding, measured)
        estimator = (
            default_estimator(matrix)
            if self.estimator is None
            else with_encoding(checked(self.estimator), matrix)
        )
        table = sliceable(X, matrix)
        fitted = Parallel(workers(self.n_jobs))(
            delayed(clone(estimator if len(columns) else DummyClassifier()).fit)(
                part_of(table, decisions[node].rows, columns), decisions[node].taken
            )
            for node, columns in self._columns.items()
        )
        self.estimators_ = dict(zip(deciding, fitted, strict=True))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, taking the best child at every node."""
        table = self._table(X)
        classes = np.empty(table.shape[0], np.intp)
        for node, rows in self._descend(table):  # a deeper node comes later, and overwrites
            classes[rows] = self._class_of.get(node, -1)
        return self.classes_[classes]

    @available_if(lambda self: self.estimator is None or hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """The product of the nodes' probabilities down to each class.

        This asks every node, so its likeliest class can differ from that of `predict`.
        """
        table = self._table(X)
        reaching = {self.hierarchy_.root: np.ones(table.shape[0])}
        for node, outcomes in self._outcomes.items():
            shares = np.ones((1, 1))
            if node in self.estimators_:
                shares = self.estimators_[node].predict_proba(part_of(table, columns=self._columns[node]))
            reaching.update(zip(outcomes, shares.T * reaching[node], strict=True))
        probabilities = np.zeros((table.shape[0], len(self.classes_)))
        for node, place in self._class_of.items():
            probabilities[:, place] = reaching[node]
        return probabilities

    def features_used(self, X: Any) -> pd.DataFrame:
        """Which features each row needed on its way down, as booleans indexed like X."""
        table = self._table(X)
        used = np.zeros(table.shape, bool)
        for node, rows in self._descend(table):
            if node in self._columns:
                used[np.ix_(rows, self._columns[node])] = True
        return pd.DataFrame(used, X.index if isinstance(X, pd.DataFrame) else None, self._names())

    def _table(self, X: Any) -> Any:
        check_is_fitted(self)
        table = as_frame(X) if self._coders else as_matrix(X, {}).values
        self._check_columns(X, reset=False)
        return table

    def _descend(self, table: Any) -> Iterator[tuple[Any, Rows]]:
        """The nodes that rows reach, parents first, with those rows."""
        arrivals = [(self.hierarchy_.root, np.arange(table.shape[0]))]
        for node, rows in arrivals:
            yield node, rows
            taken = np.zeros(len(rows))
            if node in self.estimators_:
                taken = self.estimators_[node].predict(part_of(table, rows, self._columns[node]))
            for place, outcome in enumerate(self._outcomes.get(node, ())):
                if outcome != node and (taken == place).any():
                    arrivals.append((outcome, rows[taken == place]))


def _mean(
    y_true: Any, y_pred: Any, hierarchy: Hierarchy, score: Callable[[set[Any], set[Any]], float]
) -> float:
    truths, guesses = as_labels(y_true).tolist(), as_labels(y_pred).tolist()
    if len(truths) != len(guesses) or not truths:
        raise InputError(f"Expected a prediction for each label, not {len(guesses)} for {len(truths)}.")
    pairs = Counter(zip(truths, guesses, strict=True))
    return sum(
        rows * score(*(set(hierarchy.path(end)) for end in pair)) for pair, rows in pairs.items()
    ) / len(truths)


def hierarchical_f1(y_true: Any, y_pred: Any, hierarchy: Hierarchy) -> float:
    """The overlap of the paths from the root, which counts, to the true and the predicted class.

    >>> round(hierarchical_f1(["a/x"], ["a/y"], Hierarchy.from_paths(["a/x", "a/y", "b"])), 3)
    0.667
    """
    return _mean(
        y_true, y_pred, hierarchy, lambda true, guess: 2 * len(true & guess) / (len(true) + len(guess))
    )


def tree_induced_error(y_true: Any, y_pred: Any, hierarchy: Hierarchy) -> float:
    """The number of edges between the true and the predicted class.

    >>> tree_induced_error(["a/x"], ["b"], Hierarchy.from_paths(["a/x", "a/y", "b"]))
    3.0
    """
    return _mean(y_true, y_pred, hierarchy, lambda true, guess: len(true ^ guess))


def lca_f1(y_true: Any, y_pred: Any, hierarchy: Hierarchy) -> float:
    """The overlap of the paths from the lowest common ancestor to the true and the predicted class.

    >>> lca_f1(["a/x"], ["a/y"], Hierarchy.from_paths(["a/x", "a/y", "b"]))
    0.5
    """
    return _mean(y_true, y_pred, hierarchy, lambda true, guess: 2 / (len(true ^ guess) + 2))
