"""Selection by how well an estimator cross-validates on subsets of the columns."""

import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone, is_classifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from pgfs._utils.arrays import Columns, Floats, Rows
from pgfs._utils.folds import Folds, make_folds
from pgfs._utils.options import one_of, whole_number, workers
from pgfs._utils.progress import progress_bar
from pgfs.errors import InputError
from pgfs.selection.base import Selector, how_many
from pgfs.selection.estimators import Encoder, checked, has_gaps, part_of, scorer_of, sliceable, with_encoding
from pgfs.selection.prices import Purse, purse_of
from pgfs.selection.searches import (
    Steps,
    Subset,
    Visit,
    beam,
    explore,
    floating,
    generalised,
    moved,
    plus_take_away,
    sequential,
)
from pgfs.selection.shortcuts import FoldModel, OutputScorer, fold_model
from pgfs.tables.frames import as_array
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import Matrix
from pgfs.tables.targets import as_labels

SEARCHES = (
    "forward",
    "backward",
    "beam",
    "gsfs",
    "plus-l-take-away-r",
    "floating-forward",
    "floating-backward",
)
_ACCURACIES = ClassifierMixin.score, KNeighborsClassifier.score


class WrapperSelector(MetaEstimatorMixin, Selector):
    """Search for the subset on which an estimator cross-validates best.

    Naive Bayes, `LinearRegression`, `Ridge` and `RidgeClassifier` are scored without refitting.

    Parameters
    ----------
    estimator, scoring, cv
        As for scikit-learn's `cross_val_score`. The folds are fixed once.
    search : str
        "forward", "backward", "beam", "gsfs", "plus-l-take-away-r", "floating-forward" or
        "floating-backward".
    k : int, float or "auto"
        A count, a share of the columns, or the smallest size with the best score. With a budget it is a cap.
    patience : int or None
        With k="auto", a growing search stops after this many more columns bring no better score.
    width, group_size, plus, take_away
        The beam's width, the columns that GSFS adds at once, and l and r.
    costs, budget
        A price list as for `Acquirer`, and the most that the chosen set may cost.

    Attributes
    ----------
    selected_, indices_, score_, cost_
        The chosen columns' names and positions, their score, which is optimistic, and their price.
    path_
        A frame of the best subset of each size, with its score and cost.
    n_evaluations_
        How many subsets were scored.

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> WrapperSelector(GaussianNB(), k=1).fit(X, y).selected_
    ['petal width (cm)']
    """

    def __init__(
        self,
        estimator: Any,
        search: str = "forward",
        k: float | str = "auto",
        *,
        cv: Any = 5,
        scoring: Any = None,
        patience: int | None = 5,
        width: int = 3,
        group_size: int = 2,
        plus: int = 2,
        take_away: int = 1,
        costs: Any = None,
        budget: float | None = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.estimator = estimator
        self.search = search
        self.k = k
        self.cv = cv
        self.scoring = scoring
        self.patience = patience
        self.width = width
        self.group_size = group_size
        self.plus = plus
        self.take_away = take_away
        self.costs = costs
        self.budget = budget
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Run the search. Rows that share a value of `groups` stay in one fold."""
        walk, grows = self._walk()
        estimator, matrix = checked(self.estimator), self._read(X)
        matrix.refuse_infinity()
        n_rows, n_features = matrix.shape
        labels = _labels(y, n_rows)
        candidates = sorted(set(range(n_features)).difference(without_identifiers(matrix).blanked))
        if not candidates:
            raise InputError("Every column is a serial number, so there is nothing to choose from.")
        most = min(n_features if self.k == "auto" else how_many(self.k, n_features), len(candidates))
        purse = purse_of(self.costs, self.budget, self._names)
        limit = None if self.budget is None else purse
        finds_size = self.k == "auto" or limit is not None
        patience = np.inf
        if self.k == "auto" and grows and self.patience is not None:
            patience = whole_number(self.patience, "patience")

        folds = make_folds(self.cv, labels, groups, is_classifier(estimator))
        scorer = SubsetScorer(estimator, X, matrix, labels, folds, self.scoring, workers(self.n_jobs))
        best: dict[int, Visit] = {}
        with progress_bar(None, "Searching", self.progress, unit=" subsets") as bar:

            def score_moves(subset: Subset, columns: list[int]) -> Floats:
                scores = scorer(subset, columns)
                bar.update(len(columns))
                return scores

            steps = Steps(score_moves, candidates, limit)
            for for_price in (False, True) if limit else (False,):
                steps.for_price = for_price
                explore(walk(steps, 1 if finds_size and not grows else most), best, limit, patience)
            if not any(size <= most for size in best):  # a shrinking search never came within the budget
                explore(sequential(steps, most, grow=True), best, limit, patience)

        sizes = [size for size in sorted(best) if size <= most] if finds_size else [most]
        self._record(best, max(sizes, key=lambda size: best[size].score, default=0), purse)
        if self.k != "auto" and len(self.indices_) < most:
            warnings.warn(
                f"The best subset within the budget has {len(self.indices_)} features.", stacklevel=2
            )
        self.n_evaluations_ = len(steps.scores)
        return self

    def plot(self, ax: Any = None) -> Any:
        """Draw the best score at each size, with the columns that come and go. Returns the axes."""
        from pgfs.render.rankings import plot_search

        return plot_search(self.path_, len(self.indices_), ax)

    def _walk(self) -> tuple[Callable[[Steps, int], Iterator[Visit]], bool]:
        """The search, and whether it starts from no columns."""
        name = one_of(self.search, SEARCHES, "search")
        if name == "beam":
            return partial(beam, width=whole_number(self.width, "width")), True
        if name == "gsfs":
            return partial(generalised, size=whole_number(self.group_size, "group_size")), True
        if name == "plus-l-take-away-r":
            plus, take_away = whole_number(self.plus, "plus", 0), whole_number(self.take_away, "take_away", 0)
            if plus == take_away:
                raise InputError(f"plus and take_away are both {plus}, so the search would never move.")
            return partial(plus_take_away, plus=plus, take_away=take_away), plus > take_away
        grow = name.endswith("forward")
        return partial(floating if "floating" in name else sequential, grow=grow), grow

    def _record(self, best: dict[int, Visit], size: int, purse: Purse | None) -> None:
        if size not in best or not np.isfinite(best[size].score):
            raise InputError("No subset got a finite score. Check that the scoring suits every fold.")
        self.indices_, self.score_ = np.array(best[size].subset, np.intp), float(best[size].score)
        price = purse.total if purse else len
        self.cost_ = float(price(best[size].subset))
        rows = [
            (tuple(self._names(subset)), score, price(subset)) for _, (subset, score) in sorted(best.items())
        ]
        self.path_ = pd.DataFrame(rows, pd.Index(sorted(best), name="size"), ["features", "score", "cost"])


def _labels(y: Any, n_rows: int) -> NDArray[Any]:
    """A label for each row, or a row of them if there are several targets."""
    if (labels := as_array(y)).shape[1:] > (1,):
        return np.column_stack([as_labels(column, n_rows) for column in labels.T])
    return as_labels(y, n_rows)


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
        table, readable = sliceable(X, matrix), with_encoding(estimator, matrix)
        if readable is not estimator and isinstance(readable[0], Encoder):
            self._folds = [_encoded(table, *fold) for fold in folds]
            matrix = Matrix(self._folds[0].table)
        else:
            self._folds = [_Fold(*fold, table, np.arange(matrix.shape[1])) for fold in folds]
        self._estimator, self._y, self._n_jobs = clone(with_encoding(estimator, matrix)), y, n_jobs
        self._scorer = scorer_of(estimator, scoring)
        self._shortcuts: list[FoldModel] = []
        # A function of the user's own may look inside the estimator, and so needs a real one.
        reads_outputs = type(self._scorer).__module__.startswith("sklearn.") and y.ndim == 1
        if reads_outputs and not (matrix.is_sparse or matrix.coders or has_gaps(matrix)):
            self._output_scorer = OutputScorer(estimator, scoring, y)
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
        truth, shortcuts = self._output_scorer.truth, []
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
        def scored(members: Columns, moving: Columns) -> Floats:
            batches = shortcut.outputs(members, moving, -1 if moves[0] in subset else 1)
            return np.concatenate([self._output_scorer(outputs, fold.test) for outputs in batches])

        members, scores = fold.columns(np.array(subset, np.intp)), np.empty(len(moves))
        starts, stops = fold.owners.searchsorted(moves), fold.owners.searchsorted(moves, "right")
        if (single := stops - starts == 1).any():
            scores[single] = scored(members, starts[single])
        for at in np.flatnonzero(~single):  # all of its indicators but the first have moved already
            scores[at] = scored(np.setxor1d(members, np.arange(starts[at] + 1, stops[at])), starts[[at]])[0]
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
