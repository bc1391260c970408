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

from pgfs._utils.arrays import Columns, Floats, Integers, Rows
from pgfs._utils.folds import Folds
from pgfs._utils.names import OneOrMore
from pgfs._utils.options import as_weights, one_of, whole_number, workers
from pgfs._utils.progress import progress_bar
from pgfs.errors import InputError
from pgfs.selection.base import Selector, how_many
from pgfs.selection.estimators import (
    Encoder,
    checked,
    fitted,
    has_gaps,
    ignores_names,
    part_of,
    scored,
    scorer_of,
    sliceable,
    some,
    with_encoding,
)
from pgfs.selection.folds import groups_for_folds, scoring_folds
from pgfs.selection.prices import Budget, budget_of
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
from pgfs.tables.matrix import Matrix, as_matrix
from pgfs.tables.targets import as_labels

_MANY_COPIES = 0.1
"""As a share of the rows, or of any class."""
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
    estimator : scikit-learn estimator
        What is fitted on each subset. Given a frame, it gets that frame's columns.
    search : str, default "forward"
        "forward", "backward", "beam", "gsfs", "plus-l-take-away-r", "floating-forward" or
        "floating-backward".
    k : int, float or "auto", default "auto"
        A count, a share of the columns, or the smallest size with the best score. With a budget it is a cap.
    keep : str or list of str, optional
        Columns that must stay. They count toward `k` and `budget`, and every subset holds them.
    cv : int, splitter or iterable, default 5
        The folds, as for scikit-learn's `cross_val_score`. They are fixed once.
    scoring : str or callable, optional
        The score, as for `cross_val_score`.
    patience : int or None, default 5
        With k="auto", a growing search stops after this many more columns bring no better score.
    width : int, default 3
        The subsets that "beam" extends at each size.
    group_size : int, default 2
        The columns that "gsfs" adds at once.
    plus : int, default 2
        The columns that "plus-l-take-away-r" adds in a round.
    take_away : int, default 1
        The columns that it removes in a round.
    costs : number, dict, DataFrame or Costs, optional
        A price list, as for `Acquirer`.
    budget : float, optional
        The most that the chosen set may cost.
    n_jobs : int, optional
        Workers that share the refitting.
    progress : bool, default True
        Show a bar during a slow fit.

    Attributes
    ----------
    indices_ : ndarray
        The chosen columns' positions, in the order of choice. `selected_` has their names.
    score_ : float
        Their cross-validated score, which the search has made optimistic.
    cost_ : float
        Their price.
    path_ : DataFrame
        The best subset of each size, with its score and cost.
    n_evaluations_ : int
        How many subsets were scored.

    Examples
    --------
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
        keep: OneOrMore = None,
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
        self.keep = keep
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

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Run the search.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Numbers, text, categories and booleans, with or without gaps.
        y : array-like
            Each row's class or number, or several of them.
        groups : array-like, optional
            A label for each row. Rows that share one stay in one fold, as by default do copies of a row
            where they are common.
        sample_weight : array-like, optional
            Each row's weight, in fitting and in scoring.

        Returns
        -------
        WrapperSelector
            Itself, fitted.

        Raises
        ------
        InputError
            If an option, the table or the labels cannot be used, or no subset gets a finite score.
        """
        search, grows = self._search()
        estimator, matrix = checked(self.estimator), self._read(X)
        matrix.refuse_infinity()
        (n_rows, n_features), kept = matrix.shape, self._kept()
        labels = _labels(y, n_rows)
        weights = as_weights(sample_weight, n_rows, scale=1)
        identifiers = without_identifiers(matrix, kept).blanked
        given = tuple(column for column in kept if column not in identifiers)
        candidates = sorted(set(range(n_features)).difference(identifiers, kept))
        if not candidates and not given:
            raise InputError("Every column is an identifier, so there is nothing to choose from.")
        wanted = n_features if self.k == "auto" else how_many(self.k, n_features, len(kept))
        most = min(wanted - len(kept), len(candidates))
        prices = budget_of(self.costs, self.budget, self._names, kept)
        limit = None if self.budget is None else prices
        finds_size = self.k == "auto" or limit is not None
        patience = np.inf
        if self.k == "auto" and grows and self.patience is not None:
            patience = whole_number(self.patience, "patience")

        classify = is_classifier(estimator)
        groups = self._groups(X, matrix, labels, classify) if groups is None else groups
        folds = scoring_folds(self.cv, labels, groups, classify, weights)
        scorer = SubsetScorer(
            estimator, X, matrix, labels, folds, self.scoring, workers(self.n_jobs), weights
        )
        best = {0: Visit((), np.nan_to_num(scorer(given[1:], [given[0]])[0], nan=-np.inf))} if given else {}
        with progress_bar(None, "Searching", self.progress, unit=" subsets") as bar:

            def score_moves(subset: Subset, columns: list[int]) -> Floats:
                scores = scorer((*given, *subset), columns)
                bar.update(len(columns))
                return scores

            steps = Steps(score_moves, candidates, limit)
            for for_price in (False, True)[: 2 if limit else 1] if most else ():
                steps.for_price = for_price
                explore(search(steps, 1 if finds_size and not grows else most), best, limit, patience)
            if not any(0 < size <= most for size in best):  # a shrinking search never came within the budget
                explore(sequential(steps, most, grow=True), best, limit, patience)

        sizes = [size for size in sorted(best) if size <= most] if finds_size else [most]
        size = max(sizes, key=lambda size: best.get(size, Visit(())).score, default=0)
        self._record(best, size, prices, kept)
        if self.k != "auto" and len(self.indices_) < most + len(kept):
            warnings.warn(
                f"The best subset within the budget has {len(self.indices_)} features.", stacklevel=2
            )
        self.n_evaluations_ = len(steps.scores) + bool(given)
        return self

    def plot(self, ax: Any = None) -> Any:
        """Draw the best score at each size, with the columns that come and go.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
            Those drawn on.
        """
        from pgfs.render.rankings import plot_search

        return plot_search(self.path_, len(self.indices_), ax)

    def _groups(self, X: Any, matrix: Matrix, labels: NDArray[Any], classify: bool) -> Integers | None:
        """Copies, if there are enough to reward memory. Otherwise the folds stay scikit-learn's."""
        classes = pd.factorize(labels, use_na_sentinel=False)[0] if classify and labels.ndim == 1 else None
        if (groups := groups_for_folds(None, self.cv, X, matrix, classes)) is None:
            return None
        repeats = pd.Series(groups).duplicated()
        share = repeats.mean() if classes is None else repeats.groupby(classes).mean().max()
        return groups if share > _MANY_COPIES else None

    def _search(self) -> tuple[Callable[[Steps, int], Iterator[Visit]], bool]:
        """The search, and whether it starts from no columns."""
        name = one_of(self.search, SEARCHES, "search")
        if name == "beam":
            return partial(beam, width=whole_number(self.width, "width")), True
        if name == "gsfs":
            return partial(generalised, size=whole_number(self.group_size, "group_size")), True
        if name == "plus-l-take-away-r":
            plus = whole_number(self.plus, "plus", 0)
            take_away = whole_number(self.take_away, "take_away", 0)
            if plus == take_away:
                raise InputError(f"plus and take_away are both {plus}, so the search would never move.")
            return partial(plus_take_away, plus=plus, take_away=take_away), plus > take_away
        grow = name.endswith("forward")
        return partial(floating if "floating" in name else sequential, grow=grow), grow

    def _record(self, best: dict[int, Visit], size: int, prices: Budget | None, kept: list[int]) -> None:
        if size not in best or not np.isfinite(best[size].score):
            raise InputError("No subset got a finite score. Check that the scoring suits every fold.")
        self.indices_ = np.array([*kept, *best[size].subset], np.intp)
        self.score_ = float(best[size].score)
        price = prices.total if prices else len
        self.cost_ = float(price(self.indices_))
        visits = [((*kept, *subset), score) for _, (subset, score) in sorted(best.items())]
        rows = [(tuple(self._names(subset)), score, price(subset)) for subset, score in visits]
        sizes = pd.Index([len(subset) for subset, _ in visits], name="size")
        self.path_ = pd.DataFrame(rows, sizes, ["features", "score", "cost"])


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
        weights: Floats | None = None,
    ) -> None:
        table = sliceable(X, matrix, keeps_frame=not ignores_names(estimator))  # arrays are far quicker
        readable, self._weights = with_encoding(estimator, matrix), weights
        if readable is not estimator and isinstance(readable[0], Encoder):
            self._folds = [_encoded(readable[0], table, *fold, weights) for fold in folds]
            matrix = as_matrix(self._folds[0].table)
        else:
            self._folds = [_Fold(*fold, table, np.arange(matrix.shape[1])) for fold in folds]
        self._estimator = clone(with_encoding(estimator, matrix))
        self._y = y
        self._n_jobs = n_jobs
        self._scorer = scorer_of(estimator, scoring)
        self._shortcuts: list[FoldModel] = []
        # A function of the user's own may look inside the estimator, and so needs a real one.
        reads_outputs = type(self._scorer).__module__.startswith("sklearn.") and y.ndim == 1
        if reads_outputs and not (matrix.is_sparse or matrix.coders or has_gaps(matrix)):
            self._output_scorer = OutputScorer(estimator, scoring, y, weights)
            self._shortcuts = self._find_shortcuts(estimator)
        if y.ndim == 1 and _scores_accuracy(estimator, scoring):
            self._scorer = _accuracy

    def __call__(self, subset: Subset, columns: list[int]) -> Floats:
        scores = np.full((len(columns), len(self._folds)), np.nan)
        for place, shortcut in enumerate(self._shortcuts):
            scores[:, place] = self._by_shortcut(shortcut, self._folds[place], subset, np.array(columns))
        if len(unsettled := np.flatnonzero(np.isnan(scores).any(1))):
            common = self._estimator, self._y, self._weights, self._folds, self._scorer
            scores[unsettled] = Parallel(self._n_jobs)(
                delayed(_refitted)(moved(subset, columns[at]), *common, check=at == unsettled[0])
                for at in unsettled
            )
        return scores.mean(1)

    def _find_shortcuts(self, estimator: Any) -> list[FoldModel]:
        truth, shortcuts = self._output_scorer.truth, []
        if not isinstance(self._folds[0].table, np.ndarray):  # the estimator is none that has one
            return []
        for train, test, table, _ in self._folds:
            if is_classifier(estimator):
                suits = 1 < len(np.unique(truth[train])) == truth.max() + 1
            else:
                suits = truth.dtype.kind in "iuf"
            if not (suits and (shortcut := fold_model(estimator, table, truth, self._weights, train, test))):
                return []
            shortcuts.append(shortcut)
        clone(estimator).fit(table[:, :1], self._y)  # so that bad options or labels fail as in a refit
        return shortcuts

    def _by_shortcut(self, shortcut: FoldModel, fold: _Fold, subset: Subset, moves: Columns) -> Floats:
        def score(members: Columns, moving: Columns) -> Floats:
            batches = shortcut.outputs(members, moving, -1 if moves[0] in subset else 1)
            return np.concatenate([self._output_scorer(outputs, fold.test) for outputs in batches])

        members = fold.columns(np.array(subset, np.intp))
        scores = np.empty(len(moves))
        starts = fold.owners.searchsorted(moves)
        stops = fold.owners.searchsorted(moves, "right")
        if (single := stops - starts == 1).any():
            scores[single] = score(members, starts[single])
        for at in np.flatnonzero(~single):  # all of its indicators but the first have moved already
            scores[at] = score(np.setxor1d(members, np.arange(starts[at] + 1, stops[at])), starts[[at]])[0]
        return scores


def _encoded(encoder: Encoder, table: Any, train: Rows, test: Rows, weights: Floats | None) -> _Fold:
    """Each column is encoded alone, so doing them all once is the same as doing each subset."""
    encoder = clone(encoder).fit(part_of(table, train), sample_weight=some(weights, train))
    return _Fold(train, test, encoder.transform(table), encoder.design_.owners)


def _refitted(
    subset: Subset,
    estimator: Any,
    y: NDArray[Any],
    weights: Floats | None,
    folds: list[_Fold],
    scorer: Any,
    check: bool,
) -> list[float]:
    """Checking the estimator's options, or cloning it, takes a good part of a small fit."""
    scores = []
    with (
        config_context(skip_parameter_validation=not check),
        np.errstate(divide="ignore", invalid="ignore"),  # a search must try constant columns too
    ):
        for fold in folds:
            part = part_of(fold.table, columns=fold.columns(subset))
            train = fold.train
            test = fold.test
            model = fitted(deepcopy(estimator), part_of(part, train), y[train], some(weights, train))
            scores.append(scored(scorer, model, part_of(part, test), y[test], some(weights, test)))
    return scores


def _scores_accuracy(estimator: Any, scoring: Any) -> bool:
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    return scoring == "accuracy" or (scoring is None and getattr(type(last), "score", None) in _ACCURACIES)


def _accuracy(model: Any, X: Any, y: NDArray[Any], sample_weight: Floats | None = None) -> float:
    """scikit-learn's spends half a millisecond checking the labels."""
    return float(np.average(np.ravel(model.predict(X)) == y, weights=sample_weight))
