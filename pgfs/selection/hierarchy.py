"""Selection and classification in a tree of classes: a set of features for each decision on the way down."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from pgfs._utils.arrays import Columns, Floats, Rows
from pgfs._utils.folds import Folds
from pgfs._utils.names import OneOrMore, as_list
from pgfs._utils.options import Seed, as_seed, as_weights, one_of, positive, whole_number, workers
from pgfs._utils.progress import progress_bar
from pgfs.errors import InputError
from pgfs.graphs.hierarchy import COMMON_ROOT, Hierarchy
from pgfs.selection.base import Selector, TableEstimator, best_first, how_many, topped_up
from pgfs.selection.estimators import (
    checked,
    default_estimator,
    fitted,
    for_selectors,
    ignores_names,
    part_of,
    sliceable,
    some,
    with_encoding,
)
from pgfs.selection.filters import FilterSelector
from pgfs.selection.folds import groups_for_folds, scoring_folds
from pgfs.selection.recursive import NodeModel, Penalties, minimise
from pgfs.selection.solvers import unpenalised
from pgfs.tables.frames import as_frame, has_names
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import Design, Matrix, as_matrix, standardise, varies
from pgfs.tables.targets import CodedTarget, as_labels, flat_target, read_target

RELATIONS = (None, "parent", "sibling", "family")
_DEFAULT_SHARE = 0.1
_MOST_TRIED = 512
_PATIENCE = 3


class NodeRows(NamedTuple):
    """The training rows under an inner node, and where each goes next."""

    rows: Rows
    outcomes: tuple[Any, ...]
    """The children that have rows, and then the node itself if some rows are labelled with it."""
    taken: NDArray[np.intp]

    def among(self, rows: Rows) -> "NodeRows":
        inside = np.isin(self.rows, rows)
        return NodeRows(self.rows[inside], self.outcomes, self.taken[inside])

    @property
    def decides(self) -> bool:
        """Whether the rows go more than one way."""
        return len(self.taken) > 0 and bool((self.taken != self.taken[0]).any())


def read_tree(
    hierarchy: Hierarchy | None, y: Any, n_rows: int, weights: Floats | None
) -> tuple[Hierarchy, CodedTarget, dict[Any, NodeRows]]:
    """The tree (flat if none is given), the labels, and the inner nodes that have rows, root first."""
    target = read_target(y, n_rows, "classification")
    if hierarchy is None:
        hierarchy = Hierarchy((label, COMMON_ROOT) for label in target.labels)
    if not isinstance(hierarchy, Hierarchy):
        raise InputError(f"hierarchy must be a pgfs.Hierarchy, not a {type(hierarchy).__name__}.")
    onward: dict[Any, dict[int, Any]] = {node: {} for node in hierarchy.inner_nodes}
    counted = np.ones(n_rows, bool) if weights is None else weights > 0
    for label in np.unique(target.classes[counted]).tolist():
        path = hierarchy.path(target.labels[label])
        for node, following in zip(path, [*path[1:], path[-1]], strict=True):
            onward.get(node, {})[label] = following
    nodes = {}
    for node, steps in onward.items():
        if steps:
            reached = set(steps.values())
            outcomes = [end for end in (*hierarchy.children(node), node) if end in reached]
            places = {end: place for place, end in enumerate(outcomes)}
            by_label = np.full(target.n_classes, -1)
            by_label[list(steps)] = [places[following] for following in steps.values()]
            rows = np.flatnonzero((by_label[target.classes] >= 0) & counted)
            nodes[node] = NodeRows(rows, tuple(places), by_label[target.classes[rows]])
    return hierarchy, target, nodes


class HierarchicalSelector(Selector):
    """Choose features for each inner node of a class tree. `transform` keeps all that any node chose.

    Parameters
    ----------
    hierarchy : Hierarchy, optional
        The tree. Without one, all classes hang from one root, which is flat selection.
    k : int, float or "auto", default 0.1
        A count, or a share of the columns, for each node. "auto" cross-validates each node's own count.
    keep : str or list of str, optional
        Columns that every node must have. They count toward `k`, and the others are chosen to add to them.
    relation : {"parent", "sibling", "family"}, optional
        Draw a node's weights toward its parent's, keep them unlike its siblings', or both.
    criterion : str or selector, optional
        Run this `FilterSelector` criterion, or this selector as it is set, at each node instead.
    estimator : scikit-learn classifier, optional
        What k="auto" scores with. By default, that of the `HierarchicalClassifier`, or logistic regression.
    cv : int, splitter or iterable, default 3
        The folds for k="auto". The features are ranked anew in each.
    scale : bool, default True
        Standardise the columns and fit an intercept, so that units do not matter. False is as published.
    strength : float, default 10.0
        The weight of the sparsity term.
    alpha : float, default 1.0
        The weight of the parent term.
    beta : float, default 1.0
        The weight of the sibling term.
    tol : float, default 1e-7
        Stop once a sweep over the nodes lowers the objective by less than this share.
    max_iter : int, default 500
        The most sweeps.
    random_state : int, Generator or None, default 0
        Seeds the shuffle behind a number of folds.
    progress : bool, default True
        Show a bar during a slow fit.

    Attributes
    ----------
    indices_ : dict
        For each node whose rows go more than one way, its features' positions, best first.
    k_ : dict
        How many each of those nodes has.
    weights_ : dict or None
        Each node's weights. None with a `criterion`.
    objective_ : list or None
        The objective before the first sweep and after each. None with a `criterion`.

    Examples
    --------
    >>> tree = Hierarchy.from_paths(["animal/cat", "animal/dog", "plant/oak"])
    >>> X = pd.DataFrame({"moves": [1, 1, 1, 1, 0, 0], "barks": [0, 0, 1, 1, 0, 0]})
    >>> selector = HierarchicalSelector(tree, k=1).fit(X, ["cat", "cat", "dog", "dog", "oak", "oak"])
    >>> selector.selected_
    {'(root)': ['moves'], 'animal': ['barks']}
    """

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        k: float | str = _DEFAULT_SHARE,
        *,
        keep: OneOrMore = None,
        relation: str | None = None,
        criterion: Any = None,
        estimator: Any = None,
        cv: Any = 3,
        scale: bool = True,
        strength: float = 10.0,
        alpha: float = 1.0,
        beta: float = 1.0,
        tol: float = 1e-7,
        max_iter: int = 500,
        random_state: Seed = 0,
        progress: bool = True,
    ) -> None:
        self.hierarchy = hierarchy
        self.k = k
        self.keep = keep
        self.relation = relation
        self.criterion = criterion
        self.estimator = estimator
        self.cv = cv
        self.scale = scale
        self.strength = strength
        self.alpha = alpha
        self.beta = beta
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Choose each node's features.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Numbers, text, categories and booleans, with or without gaps.
        y : array-like
            Each row's node of the tree, usually a leaf.
        groups : array-like, optional
            A label for each row. Rows that share one stay in one fold of k="auto", as copies do by default.
        sample_weight : array-like, optional
            Each row's weight. A whole number counts the row that many times.

        Returns
        -------
        HierarchicalSelector
            Itself, fitted.

        Raises
        ------
        InputError
            If an option or the table cannot be used, or a label is not in the tree.
        """
        if one_of(self.relation, RELATIONS, "relation") and self.criterion is not None:
            raise InputError("A criterion treats each node alone, so it cannot be given with a relation.")
        matrix, kept = self._read(X), self._kept()
        matrix = without_identifiers(matrix, kept)
        n_rows, n_features = matrix.shape
        weights, folds = as_weights(sample_weight, n_rows), None
        self.hierarchy_, target, nodes = read_tree(self.hierarchy, y, n_rows, weights)
        if self.k == "auto":
            groups = groups_for_folds(groups, self.cv, X, matrix, target.classes)
            folds = scoring_folds(self.cv, target.classes, groups, True, weights, as_seed(self.random_state))
            most = max(min(n_features, _MOST_TRIED), len(kept))
        else:
            most = how_many(self.k, n_features, len(kept))
        self.weights_: dict[Any, Any] | None = None
        self.objective_: list[float] | None = None

        fit = self._fit_together if self.criterion is None else partial(self._fit_apart, X)
        rank = partial(fit, matrix, weights=weights, k=most)
        sizes = self._best_sizes(X, matrix, nodes, weights, folds, rank) if folds else {}
        self.indices_ = {node: best[: sizes.get(node)] for node, best in rank(nodes).items()}
        self.k_ = {node: len(columns) for node, columns in self.indices_.items()}
        self.n_iter_ = len(self.objective_) - 1 if self.objective_ else 1
        return self

    @property
    def selected_(self) -> dict[Any, list[str]]:
        """For each node whose rows go more than one way, its features' names, best first."""
        return {node: self._names(columns) for node, columns in self.indices_.items()}

    def plot(self, top: int = 4, ax: Any = None) -> Any:
        """Draw the tree, with each node's best features.

        Parameters
        ----------
        top : int, default 4
            How many to name at a node.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
            Those drawn on.
        """
        return self.hierarchy_.plot(self.selected_, top, ax)

    def _all_indices(self) -> Columns:
        return np.concatenate([np.empty(0, np.intp), *self.indices_.values()])

    def _best_sizes(
        self,
        X: Any,
        matrix: Matrix,
        nodes: dict[Any, NodeRows],
        weights: Floats | None,
        folds: Folds,
        rank: Callable[[dict[Any, NodeRows]], dict[Any, Columns]],
    ) -> dict[Any, int]:
        """For each node, the fewest features that are within a standard error of the best accuracy."""
        estimator = _node_estimator(self.estimator, matrix)
        n_kept = len(self._kept())
        table = sliceable(X, matrix, keeps_frame=not ignores_names(estimator))
        rankings = [rank({node: own.among(train) for node, own in nodes.items()}) for train, _ in folds]
        sizes = {}
        for node, own in progress_bar(nodes.items(), "Choosing sizes", self.progress):
            splits = [
                (ranking[node], own.among(train), held)
                for ranking, (train, test) in zip(rankings, folds, strict=True)
                if len(ranking.get(node, ())) and len((held := own.among(test)).rows)
            ]
            if not splits:
                sizes[node] = how_many(_DEFAULT_SHARE, matrix.shape[1], n_kept)
                continue
            held_out = np.concatenate([held.rows for _, _, held in splits])
            shares = np.ones(len(held_out)) if weights is None else weights[held_out]
            longest, hits = max(len(best) for best, _, _ in splits), {}
            for size in sorted({min(n_kept + 2**power // 2, longest) for power in range(11)} - {0}):
                hits[size] = np.concatenate(
                    [_hits(estimator, table, weights, best[:size], *rows) for best, *rows in splits]
                )
                leader = max(hits, key=lambda size: hits[size] @ shares)
                if size >= max(2**_PATIENCE * leader, 32):
                    break
            losses = {size: hits[leader] - own_hits for size, own_hits in hits.items()}
            sizes[node] = min(
                size for size, lost in losses.items() if lost @ shares <= np.sqrt(lost**2 @ shares)
            )
        return sizes

    def _fit_apart(
        self, X: Any, matrix: Matrix, nodes: dict[Any, NodeRows], weights: Floats | None, k: int
    ) -> dict[Any, Columns]:
        if isinstance(self.criterion, str):
            flat = FilterSelector(self.criterion, k, task="classification")
        else:
            flat = clone(checked(self.criterion, "criterion, unless it is a name,", "get_support"))
        options = flat.get_params(deep=False)
        if self.k == "auto" and options.get("k", 0) is None:
            flat.set_params(k=k)
        if self.keep is not None and "keep" in options:
            flat.set_params(keep=[*as_list(flat.keep), *self._names(self._kept())])
        table, chosen = for_selectors(X, matrix), {}
        for node, own in progress_bar(nodes.items(), "Selecting", self.progress):
            if own.decides:
                found = fitted(clone(flat), part_of(table, own.rows), own.taken, some(weights, own.rows))
                best = found.indices_ if isinstance(found, Selector) else found.get_support(indices=True)
                chosen[node] = topped_up(self._kept(), best, barred=matrix.blanked)
        return chosen

    def _fit_together(
        self, matrix: Matrix, nodes: dict[Any, NodeRows], weights: Floats | None, k: int
    ) -> dict[Any, Columns]:
        terms = Penalties(
            positive(self.strength, "strength"),
            _term(self.alpha, "alpha") if self.relation in ("parent", "family") else 0.0,
            _term(self.beta, "beta") if self.relation in ("sibling", "family") else 0.0,
        )
        design, kept = Design(matrix, weights=weights), self._kept()
        values = standardise(design.expand(matrix), weights) if self.scale else design.expand(matrix)
        values = unpenalised(values, design, kept)
        nodes = {node: own for node, own in nodes.items() if len(own.rows)}
        widest = max(len(own.outcomes) for own in nodes.values())
        models: dict[Any, NodeModel] = {}
        for node, own in nodes.items():
            width = widest if terms.alpha else len(own.outcomes)  # to be compared with a parent's weights
            rows = values if len(own.rows) == matrix.shape[0] else values[own.rows]
            models[node] = NodeModel(rows, np.eye(width)[own.taken], self.scale, some(weights, own.rows))
            if parent := models.get(self.hierarchy_.parent(node)):
                models[node].parent = parent
                parent.children.append(models[node])
        sweeps = progress_bar(iter(range(whole_number(self.max_iter, "max_iter"))), "Sweeping", self.progress)
        self.objective_ = minimise(list(models.values()), terms, positive(self.tol, "tol"), sweeps)
        self.weights_ = {node: unpenalised(model.weights.T, design, kept).T for node, model in models.items()}
        return {
            node: topped_up(kept, _ranking(models[node], len(own.outcomes), design, terms), k, matrix.blanked)
            for node, own in nodes.items()
            if own.decides
        }


def _node_estimator(estimator: Any, matrix: Matrix) -> Any:
    return default_estimator(matrix) if estimator is None else with_encoding(checked(estimator), matrix)


def _fit_node(estimator: Any, table: Any, weights: Floats | None, columns: Columns, own: NodeRows) -> Any:
    model = clone(estimator if len(columns) else DummyClassifier())
    return fitted(model, part_of(table, own.rows, columns), own.taken, some(weights, own.rows))


def _hits(
    estimator: Any, table: Any, weights: Floats | None, columns: Columns, train: NodeRows, test: NodeRows
) -> Floats:
    model = _fit_node(estimator, table, weights, columns := np.sort(columns), train)
    return (model.predict(part_of(table, test.rows, columns)) == test.taken).astype(float)


def _term(weight: Any, what: str) -> float:
    return 0.0 if weight == 0 else positive(weight, what)


def _ranking(model: NodeModel, width: int, design: Design, terms: Penalties) -> Columns:
    """By the length of the weights, and where those are zero, by the steepness of the gradient."""
    weights = design.lengths(model.weights[:, :width])
    neg_grads = design.lengths(model.neg_grads(terms))
    useful = design.any(varies(model.values))
    weighted = best_first(weights, useful)[: np.count_nonzero(weights * useful)]
    return topped_up(weighted, best_first(neg_grads, useful))


class HierarchicalClassifier(ClassifierMixin, TableEstimator):
    """Select features for each inner node, and train an estimator there to choose among its children.

    Parameters
    ----------
    selector : HierarchicalSelector or Hierarchy, optional
        With a bare hierarchy, every node uses all the features but identifiers. With neither, the
        classifier is flat.
    estimator : scikit-learn classifier, optional
        Cloned for each node. Given a frame, it gets that frame's columns. By default, logistic regression on
        standardised columns.
    n_jobs : int, optional
        Workers that share the nodes.

    Attributes
    ----------
    classes_ : ndarray
        The labels seen in training, sorted.
    hierarchy_ : Hierarchy
        The tree.
    selector_ : HierarchicalSelector or None
        The fitted selector.
    estimators_ : dict
        The fitted estimator of each node whose rows go more than one way.

    Examples
    --------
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

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit the selector, and then an estimator at each node whose rows go more than one way.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Numbers, text, categories and booleans, with or without gaps.
        y : array-like
            Each row's node of the tree, usually a leaf.
        groups : array-like, optional
            A label for each row. Rows that share one stay in one fold of the selector's k="auto".
        sample_weight : array-like, optional
            Each row's weight. A whole number counts the row that many times.

        Returns
        -------
        HierarchicalClassifier
            Itself, fitted.

        Raises
        ------
        InputError
            If an option or the table cannot be used, or a label is not in the tree.
        """
        matrix, y = self._read(X), flat_target(y)
        weights = as_weights(sample_weight, matrix.shape[0], scale=1)
        selects = isinstance(self.selector, HierarchicalSelector)
        if not (selects or isinstance(self.selector, Hierarchy | None)):
            raise InputError(
                f"selector must be a HierarchicalSelector or a Hierarchy, not {self.selector!r}."
            )
        tree = self.selector.hierarchy if selects else self.selector
        self.hierarchy_, target, nodes = read_tree(tree, y, matrix.shape[0], weights)
        firsts = np.unique(target.classes, return_index=True)[1]
        present = np.flatnonzero(np.bincount(target.classes, weights))
        self.classes_ = as_labels(y)[firsts[present]]
        self._class_of = {
            self.hierarchy_.node(target.labels[label]): place for place, label in enumerate(present)
        }
        self._outcomes = {node: own.outcomes for node, own in nodes.items()}
        self._coders, self._takes_frames = matrix.coders, self.estimator is not None and has_names(X)
        deciding = [node for node, own in nodes.items() if own.decides]
        self.selector_ = None
        if selects:
            selector = clone(self.selector)
            if selector.k == "auto" and selector.estimator is None:
                selector.estimator = self.estimator
            self.selector_ = selector.fit(X, y, groups, sample_weight)
            self._columns = {node: np.sort(selector.indices_[node]) for node in deciding}
        else:
            measured = np.delete(np.arange(matrix.shape[1]), list(without_identifiers(matrix).blanked))
            self._columns = dict.fromkeys(deciding, measured)
        estimator = _node_estimator(self.estimator, matrix)
        table = sliceable(X, matrix, self._takes_frames)
        models = Parallel(workers(self.n_jobs))(
            delayed(_fit_node)(estimator, table, weights, columns, nodes[node])
            for node, columns in self._columns.items()
        )
        self.estimators_ = dict(zip(deciding, models, strict=True))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row's class, taking the best child at every node.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Rows with the columns of the training table.

        Returns
        -------
        ndarray
            One of `classes_` for each row.

        Raises
        ------
        InputError
            If the columns differ from those of the training table, or a cell cannot be read.
        """
        table = self._table(X)
        classes = np.empty(table.shape[0], np.intp)
        for node, rows in self._descend(table):  # a deeper node comes later, and overwrites
            classes[rows] = self._class_of.get(node, -1)
        return self.classes_[classes]

    @available_if(lambda self: self.estimator is None or hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Multiply the nodes' probabilities down to each class.

        This asks every node, so its likeliest class can differ from that of `predict`.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Rows with the columns of the training table.

        Returns
        -------
        ndarray
            A row for each of X, and a column for each of `classes_`.

        Raises
        ------
        InputError
            If the columns differ from those of the training table, or a cell cannot be read.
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
        """Mark the features that each row needed on its way down.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Rows with the columns of the training table.

        Returns
        -------
        DataFrame
            Booleans, with the rows and columns of X.

        Raises
        ------
        InputError
            If the columns differ from those of the training table, or a cell cannot be read.
        """
        table = self._table(X)
        used = np.zeros(table.shape, bool)
        for node, rows in self._descend(table):
            if node in self._columns:
                used[np.ix_(rows, self._columns[node])] = True
        return pd.DataFrame(used, X.index if isinstance(X, pd.DataFrame) else None, self._names())

    def _table(self, X: Any) -> Any:
        check_is_fitted(self)
        matrix = as_matrix(X, self._coders)
        self._check_columns(X, reset=False)
        if self._takes_frames and not has_names(X) and not matrix.is_sparse:
            return as_frame(X).set_axis(self._names(), axis=1)
        return sliceable(X, matrix, self._takes_frames)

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
    paths = {label: set(hierarchy.path(label)) for label in {*truths, *guesses}}
    return sum(rows * score(paths[true], paths[guess]) for (true, guess), rows in pairs.items()) / len(truths)


def hierarchical_f1(y_true: Any, y_pred: Any, hierarchy: Hierarchy) -> float:
    """Score the overlap of the paths from the root, which counts, to the true and the predicted class.

    Parameters
    ----------
    y_true : array-like
        Each row's true node.
    y_pred : array-like
        Each row's predicted node.
    hierarchy : Hierarchy
        The tree.

    Returns
    -------
    float
        The mean over rows, from 0 to 1.

    Raises
    ------
    InputError
        If the lengths differ, or a label is not in the tree.

    Examples
    --------
    >>> round(hierarchical_f1(["a/x"], ["a/y"], Hierarchy.from_paths(["a/x", "a/y", "b"])), 3)
    0.667
    """
    return _mean(
        y_true, y_pred, hierarchy, lambda true, guess: 2 * len(true & guess) / (len(true) + len(guess))
    )


def tree_induced_error(y_true: Any, y_pred: Any, hierarchy: Hierarchy) -> float:
    """Count the edges between the true and the predicted class.

    Parameters
    ----------
    y_true : array-like
        Each row's true node.
    y_pred : array-like
        Each row's predicted node.
    hierarchy : Hierarchy
        The tree.

    Returns
    -------
    float
        The mean over rows.

    Raises
    ------
    InputError
        If the lengths differ, or a label is not in the tree.

    Examples
    --------
    >>> tree_induced_error(["a/x"], ["b"], Hierarchy.from_paths(["a/x", "a/y", "b"]))
    3.0
    """
    return _mean(y_true, y_pred, hierarchy, lambda true, guess: len(true ^ guess))


def lca_f1(y_true: Any, y_pred: Any, hierarchy: Hierarchy) -> float:
    """Score the overlap of the paths from the lowest common ancestor to the true and the predicted class.

    Parameters
    ----------
    y_true : array-like
        Each row's true node.
    y_pred : array-like
        Each row's predicted node.
    hierarchy : Hierarchy
        The tree.

    Returns
    -------
    float
        The mean over rows, from 0 to 1.

    Raises
    ------
    InputError
        If the lengths differ, or a label is not in the tree.

    Examples
    --------
    >>> lca_f1(["a/x"], ["a/y"], Hierarchy.from_paths(["a/x", "a/y", "b"]))
    0.5
    """
    return _mean(y_true, y_pred, hierarchy, lambda true, guess: 2 / (len(true ^ guess) + 2))
