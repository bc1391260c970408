"""Classifying from the root of a class tree down, each node by its own features."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, column_or_1d

from pgfs._utils.arrays import Floats, Rows
from pgfs._utils.options import workers
from pgfs.errors import InputError
from pgfs.graphs.hierarchy import Hierarchy
from pgfs.selection.base import TableEstimator
from pgfs.selection.encoding import able_to_read, default_estimator, part_of, sliceable
from pgfs.selection.estimators import checked
from pgfs.selection.hierarchy.forks import read_tree
from pgfs.selection.hierarchy.selector import HierarchicalSelector
from pgfs.tables.frames import as_frame
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import as_matrix
from pgfs.tables.targets import as_labels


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
        self.hierarchy_, target, forks = read_tree(
            self.selector.hierarchy if selects else self.selector, y, matrix.shape[0]
        )
        self.classes_ = as_labels(y)[np.unique(target.classes, return_index=True)[1]]
        self.selector_ = clone(self.selector).fit(X, y) if selects else None
        self._outcomes = {node: fork.outcomes for node, fork in forks.items()}
        self._class_of = {self.hierarchy_.node(label): place for place, label in enumerate(target.labels)}
        self._coders = matrix.coders
        deciding = [node for node, fork in forks.items() if len(fork.outcomes) > 1]
        if self.selector_:
            self._columns = {node: np.sort(self.selector_.indices_[node]) for node in deciding}
        else:
            measured = np.delete(np.arange(matrix.shape[1]), list(without_identifiers(matrix).blanked))
            self._columns = dict.fromkeys(deciding, measured)
        estimator = (
            default_estimator(matrix)
            if self.estimator is None
            else able_to_read(checked(self.estimator), matrix)
        )
        table = sliceable(X, matrix)
        fitted = Parallel(workers(self.n_jobs))(
            delayed(clone(estimator if len(columns) else DummyClassifier()).fit)(
                part_of(table, forks[node].rows, columns), forks[node].taken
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
