"""The cross-validated score of an estimator on subsets of columns."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from pgfs._utils.arrays import Columns, Floats, Rows
from pgfs._utils.folds import Folds
from pgfs.selection.encoding import Encoder, able_to_read, has_gaps, part_of, sliceable
from pgfs.selection.estimators import scorer_of
from pgfs.selection.wrappers.searches import Subset, moved
from pgfs.selection.wrappers.shortcuts import FoldModel, fold_model
from pgfs.selection.wrappers.shortcuts.judge import Judge
from pgfs.tables.matrix import Matrix

_ACCURACIES = ClassifierMixin.score, KNeighborsClassifier.score


class _Fold(NamedTuple):
    train: Rows
    test: Rows
    table: Any
    """All the rows, in a form that the estimator takes."""
    owners: Columns
    """The column behind each of the table's, where text has become several indicators."""

    def columns(self, subset: Any) -> Columns:
        return np.flatnonzero(np.isin(self.owners, subset, kind="table"))


class SubsetScorer:
    """Scores moves by a shortcut where the estimator has one, and by refitting where it has not."""

    def __init__(
        self,
        estimator: Any,
        X: Any,
        matrix: Matrix,
        y: NDArray[Any],
        folds: Folds,
        scoring: Any,
        n_jobs: int | None,
    ) -> None:
        table, readable = sliceable(X, matrix), able_to_read(estimator, matrix)
        if readable is not estimator and isinstance(readable[0], Encoder):
            self._folds = [_encoded(table, *fold) for fold in folds]
            matrix = Matrix(self._folds[0].table)
        else:
            self._folds = [_Fold(*fold, table, np.arange(matrix.shape[1])) for fold in folds]
        self._estimator, self._y, self._n_jobs = clone(able_to_read(estimator, matrix)), y, n_jobs
        self._scorer = scorer_of(estimator, scoring)
        self._shortcuts: list[FoldModel] = []
        # A function of the user's own may look inside the estimator, and so needs a real one.
        reads_outputs = type(self._scorer).__module__.startswith("sklearn.") and y.ndim == 1
        if reads_outputs and not (matrix.is_sparse or matrix.coders or has_gaps(matrix)):
            self._judge = Judge(estimator, scoring, y)
            self._shortcuts = self._find_shortcuts(estimator)
        if y.ndim == 1 and _scores_accuracy(estimator, scoring):
            self._scorer = _accuracy

    def __call__(self, subset: Subset, columns: list[int]) -> Floats:
        scores = np.full((len(columns), len(self._folds)), np.nan)
        for place, shortcut in enumerate(self._shortcuts):
            scores[:, place] = self._by_shortcut(shortcut, self._folds[place], subset, np.array(columns))
        if len(unsettled := np.flatnonzero(np.isnan(scores).any(1))):
            common = self._estimator, self._y, self._folds, self._scorer
            scores[unsettled] = Parallel(self._n_jobs)(
                delayed(_refitted)(moved(subset, columns[at]), *common, check=at == unsettled[0])
                for at in unsettled
            )
        return scores.mean(1)

    def _find_shortcuts(self, estimator: Any) -> list[FoldModel]:
        truth, shortcuts = self._judge.truth, []
        for train, test, table, _ in self._folds:
            if is_classifier(estimator):
                suits = 1 < len(np.unique(truth[train])) == truth.max() + 1
            else:
                suits = truth.dtype.kind in "iuf"
            if not (suits and (shortcut := fold_model(estimator, table, truth, train, test))):
                return []
            shortcuts.append(shortcut)
        clone(estimator).fit(table[:, :1], self._y)  # so that bad options or labels fail as in a refit
        return shortcuts

    def _by_shortcut(self, shortcut: FoldModel, fold: _Fold, subset: Subset, moves: Columns) -> Floats:
        def judged(members: Columns, moving: Columns) -> Floats:
            batches = shortcut.outputs(members, moving, -1 if moves[0] in subset else 1)
            return np.concatenate([self._judge(outputs, fold.test) for outputs in batches])

        members, scores = fold.columns(np.array(subset, np.intp)), np.empty(len(moves))
        starts, stops = fold.owners.searchsorted(moves), fold.owners.searchsorted(moves, "right")
        if (single := stops - starts == 1).any():
            scores[single] = judged(members, starts[single])
        for at in np.flatnonzero(~single):  # all of its indicators but the first have moved already
            scores[at] = judged(np.setxor1d(members, np.arange(starts[at] + 1, stops[at])), starts[[at]])[0]
        return scores


def _encoded(table: Any, train: Rows, test: Rows) -> _Fold:
    """Each column is encoded alone, so doing them all once is the same as doing each subset."""
    encoder = Encoder().fit(part_of(table, train))
    return _Fold(train, test, encoder.transform(table), encoder.design_.owners)


def _refitted(
    subset: Subset, estimator: Any, y: NDArray[Any], folds: list[_Fold], scorer: Any, check: bool
) -> list[float]:
    """Checking the estimator's options, or cloning it, takes a good part of a small fit."""
    scores = []
    with (
        config_context(skip_parameter_validation=not check),
        np.errstate(divide="ignore", invalid="ignore"),  # a search must try constant columns too
    ):
        for fold in folds:
            part = part_of(fold.table, columns=fold.columns(subset))
            model = deepcopy(estimator).fit(part_of(part, fold.train), y[fold.train])
            scores.append(scorer(model, part_of(part, fold.test), y[fold.test]))
    return scores


def _scores_accuracy(estimator: Any, scoring: Any) -> bool:
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    return scoring == "accuracy" or (scoring is None and getattr(type(last), "score", None) in _ACCURACIES)


def _accuracy(model: Any, X: Any, y: NDArray[Any]) -> float:
    """scikit-learn's spends half a millisecond checking the labels."""
    return float(np.mean(np.ravel(model.predict(X)) == y))
