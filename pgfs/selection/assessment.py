"""How well selection does on rows that it never saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from pgfs._utils.arrays import Flags, Floats, Rows
from pgfs._utils.folds import code_groups
from pgfs._utils.options import Seed, as_seed, as_weights, workers
from pgfs._utils.progress import progress_bar
from pgfs.errors import InputError
from pgfs.selection.estimators import (
    checked,
    default_estimator,
    fitted,
    for_selectors,
    part_of,
    scored,
    scorer_of,
    some,
    with_encoding,
)
from pgfs.selection.folds import groups_for_folds, scoring_folds
from pgfs.selection.hierarchy import HierarchicalClassifier
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import as_matrix
from pgfs.tables.targets import as_labels, is_numeric


@dataclass(frozen=True, repr=False)
class Assessment:
    """What `assess_selection` found.

    Attributes
    ----------
    summary : DataFrame
        A row a selector: the mean outer score, its standard error, the mean size, and the stability. If any
        is a `HierarchicalClassifier`, `features_a_row` is the mean number that a held-out row needed.
    folds : DataFrame
        A row for each selector and outer fold: the score, the size and the features.
    frequencies : DataFrame
        The share of folds in which each selector chose each feature.
    """

    summary: pd.DataFrame
    folds: pd.DataFrame
    frequencies: pd.DataFrame

    def __repr__(self) -> str:
        return repr(self.summary)

    def _repr_html_(self) -> str:
        return self.summary.to_html()


def stability(chosen: Flags) -> float:
    """The index of Nogueira, Sechidis and Brown (JMLR 2018): 1 for equal sets, about 0 for random ones.

    >>> stability(np.array([[True, False], [True, False]]))
    1.0
    """
    if len(chosen) < 2:
        return np.nan
    share = chosen.mean()
    return float(1 - chosen.var(0, ddof=1).mean() / (share * (1 - share))) if 0 < share < 1 else 1.0


class _Outcome(NamedTuple):
    score: float
    chosen: Flags
    features_a_row: float


@dataclass(frozen=True)
class _Evaluation:
    """Selecting and fitting on some rows, and scoring on others."""

    table: Any
    y: NDArray[Any]
    groups: NDArray[Any] | None
    weights: Floats | None
    estimator: Any
    scorer: Any
    sizes: Sequence[float] | None
    inner_cv: Any
    seed: int
    identifiers: tuple[int, ...]

    def run(self, selector: Any, train: Rows, test: Rows) -> _Outcome:
        options = selector.get_params() if selector is not None else {}
        if "random_state" in options and options["random_state"] is None:
            selector = clone(selector).set_params(random_state=self.seed)
        if self.sizes is not None and (k := "selector__k" if "selector__k" in options else "k") in options:
            classify = is_classifier(self.estimator)
            inner = scoring_folds(
                self.inner_cv, self.y[train], some(self.groups, train), classify, None, self.seed
            )
            selector = max(
                (clone(selector).set_params(**{k: size}) for size in self.sizes),
                key=lambda sized: np.mean(
                    [self._score(sized, train[fit], train[held]).score for fit, held in inner]
                ),
            )
        return self._score(selector, train, test)

    def _score(self, selector: Any, train: Rows, test: Rows) -> _Outcome:
        chosen = np.ones(self.table.shape[1], bool)
        if selector is not None:
            selector = self._fitted(selector, train)
            picker = selector.selector_ if isinstance(selector, HierarchicalClassifier) else selector
            chosen = chosen if picker is None else picker.get_support()
        chosen[list(self.identifiers)] = False
        if isinstance(selector, HierarchicalClassifier):
            model, rows = selector, part_of(self.table, test)
            used = (selector.features_used(rows).to_numpy() & chosen).sum(1).mean()
        else:
            guesser = DummyClassifier() if is_classifier(self.estimator) else DummyRegressor()
            columns, used = np.flatnonzero(chosen), chosen.sum()
            model = self._fitted(self.estimator if used else guesser, train, columns)
            rows = part_of(self.table, test, columns)
        score = scored(self.scorer, model, rows, self.y[test], some(self.weights, test))
        return _Outcome(score, chosen, used)

    def _fitted(self, estimator: Any, rows: Rows, columns: Any = slice(None)) -> Any:
        takes_groups = self.groups is not None and has_fit_parameter(estimator, "groups")
        options = {"groups": some(self.groups, rows)} if takes_groups else {}
        table = part_of(self.table, rows, columns)
        return fitted(clone(estimator), table, self.y[rows], some(self.weights, rows), **options)


def assess_selection(
    selectors: Any,
    X: Any,
    y: Any,
    estimator: Any = None,
    *,
    sizes: Sequence[float] | None = None,
    cv: Any = 5,
    inner_cv: Any = 3,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    task: str = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Assessment:
    """Compare selectors on the same folds, redoing bins, ranking and the choice of size within each.

    Parameters
    ----------
    selectors : selector, list or dict
        One selector, several, or {name: selector}. Any with `get_support` will do, and None keeps every
        feature but identifiers. A `HierarchicalClassifier` selects, fits and predicts for itself.
    X : DataFrame, array or sparse matrix
        Numbers, text, categories and booleans, with or without gaps.
    y : array-like
        Each row's class or number.
    estimator : scikit-learn estimator, optional
        What is fitted on the chosen columns. By default, a linear model.
    sizes : list of int or float, optional
        The values of each selector's `k` among which the inner folds choose. Ties go to the first.
    cv : int, splitter or iterable, default 5
        The outer folds. A number of them is shuffled.
    inner_cv : int or splitter, default 3
        The folds that choose among `sizes`.
    scoring : str or callable, optional
        The score, as for scikit-learn's `cross_val_score`.
    groups : array-like, optional
        A label for each row. Rows that share one stay in one fold. By default, so do rows that are copies of
        each other or share an identifier, if `cv` is a number and the table is dense.
    sample_weight : array-like, optional
        Each row's weight, in selecting, fitting and scoring.
    task : {"auto", "classification", "regression"}, default "auto"
        Whether the default estimator takes y for classes or measurements.
    random_state : int, Generator or None, default 0
        Seeds the folds, and any selector that has no seed.
    n_jobs : int, optional
        Workers that share the folds.
    progress : bool, default True
        Show a bar during a slow run.

    Returns
    -------
    Assessment
        Each selector's score, size and stability, and its choices in each fold.

    Raises
    ------
    InputError
        If there is no selector, or an option, the table or the labels cannot be used.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pgfs import FilterSelector
    >>> X, y = load_iris(return_X_y=True)
    >>> assess_selection({"best two": FilterSelector(k=2)}, X, y).frequencies["best two"].tolist()
    [0.0, 0.0, 1.0, 1.0]
    """
    if not isinstance(selectors, Mapping):
        listed = selectors if isinstance(selectors, list | tuple) else [selectors]
        selectors = {repr(one): one for one in listed}
    if not selectors or (sizes is not None and not len(sizes)):
        raise InputError("There must be at least one selector, and one size if sizes are given.")
    for selector in selectors.values():
        if selector is not None and not isinstance(selector, HierarchicalClassifier):
            checked(selector, "A selector", "get_support")
    matrix = without_identifiers(as_matrix(X))
    labels = as_labels(y, matrix.shape[0])
    weights = as_weights(sample_weight, len(labels), scale=1)
    if estimator is None:
        model = default_estimator(matrix, is_numeric(y, task))
    else:
        model = with_encoding(checked(estimator), matrix)
    classes = pd.factorize(labels, use_na_sentinel=False)[0] if is_classifier(model) else None
    groups = code_groups(groups_for_folds(groups, cv, X, matrix, classes), len(labels))
    seed = as_seed(random_state)
    folds = scoring_folds(cv, labels, groups, is_classifier(model), weights, seed)
    table, scorer = for_selectors(X, matrix), scorer_of(model, scoring)
    evaluation = _Evaluation(
        table, labels, groups, weights, model, scorer, sizes, inner_cv, seed, matrix.blanked
    )
    runs = Parallel(workers(n_jobs), return_as="generator")(
        delayed(evaluation.run)(one, *fold) for one, fold in product(selectors.values(), folds)
    )
    outcomes = list(progress_bar(runs, "Assessing", progress, total=len(selectors) * len(folds)))
    return _summarised(outcomes, selectors, pd.Index(matrix.names(), name="feature"))


def _summarised(outcomes: list[_Outcome], selectors: Mapping[Any, Any], features: pd.Index) -> Assessment:
    """`outcomes` has the first selector's folds, then the second's, and so on."""
    names = pd.Index(list(selectors), name="selector")
    n_folds = len(outcomes) // len(selectors)
    scores = np.reshape([each.score for each in outcomes], (-1, n_folds))
    chosen = np.reshape([each.chosen for each in outcomes], (*scores.shape, -1))
    summary = {
        "score": scores.mean(1),
        "standard_error": pd.DataFrame(scores).sem(axis=1).to_numpy(),
        "size": chosen.sum(2).mean(1),
        "stability": [stability(sets) for sets in chosen],
    }
    if any(isinstance(one, HierarchicalClassifier) for one in selectors.values()):
        used = np.reshape([each.features_a_row for each in outcomes], scores.shape)
        summary["features_a_row"] = used.mean(1)
    by_fold = pd.DataFrame(
        {
            "score": scores.ravel(),
            "size": chosen.sum(2).ravel(),
            "features": [tuple(features[each.chosen]) for each in outcomes],
        },
        pd.MultiIndex.from_product([names, range(n_folds)], names=["selector", "fold"]),
    )
    return Assessment(pd.DataFrame(summary, names), by_fold, pd.DataFrame(chosen.mean(1).T, features, names))
