"""How well selection does on rows that it never saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from pgfs._utils.arrays import Flags, Rows
from pgfs._utils.folds import make_folds
from pgfs._utils.options import Seed, as_seed, workers
from pgfs._utils.progress import progress_bar
from pgfs.errors import InputError
from pgfs.selection.estimators import checked, default_estimator, named, part_of, scorer_of, with_encoding
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import as_matrix
from pgfs.tables.targets import as_labels, is_numeric


@dataclass(frozen=True, repr=False)
class Assessment:
    """What `assess_selection` found."""

    summary: pd.DataFrame
    """A row a selector: the mean outer score, its standard error, the mean size, and the stability."""
    folds: pd.DataFrame
    """A row for each selector and outer fold: the score, the size and the features."""
    frequencies: pd.DataFrame
    """The share of folds in which each selector chose each feature."""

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


@dataclass(frozen=True)
class _Evaluation:
    """Selecting and fitting on some rows, and scoring on others."""

    table: Any
    y: NDArray[Any]
    groups: NDArray[Any] | None
    estimator: Any
    scorer: Any
    sizes: Sequence[float] | None
    inner_cv: Any
    seed: int
    identifiers: tuple[int, ...]

    def run(self, selector: Any, train: Rows, test: Rows) -> tuple[float, Flags]:
        options = selector.get_params() if selector is not None else {}
        if "random_state" in options and options["random_state"] is None:
            selector = clone(selector).set_params(random_state=self.seed)
        if self.sizes is not None and "k" in options:
            groups = None if self.groups is None else self.groups[train]
            inner = make_folds(self.inner_cv, self.y[train], groups, is_classifier(self.estimator), self.seed)
            selector = max(
                (clone(selector).set_params(k=size) for size in self.sizes),
                key=lambda sized: np.mean(
                    [self._score(sized, train[fit], train[held])[0] for fit, held in inner]
                ),
            )
        return self._score(selector, train, test)

    def _score(self, selector: Any, train: Rows, test: Rows) -> tuple[float, Flags]:
        chosen = np.ones(self.table.shape[1], bool)
        if selector is not None:
            extra = {}
            if self.groups is not None and has_fit_parameter(selector, "groups"):
                extra["groups"] = self.groups[train]
            chosen = clone(selector).fit(part_of(self.table, train), self.y[train], **extra).get_support()
        chosen[list(self.identifiers)] = False
        guesser = DummyClassifier() if is_classifier(self.estimator) else DummyRegressor()
        columns = np.flatnonzero(chosen)
        model = clone(self.estimator if len(columns) else guesser).fit(
            part_of(self.table, train, columns), self.y[train]
        )
        return self.scorer(model, part_of(self.table, test, columns), self.y[test]), chosen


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
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Assessment:
    """Compare selectors on the same folds, redoing bins, ranking and the choice of size within each.

    Parameters
    ----------
    selectors : a selector, or {name: selector}
        Any with `get_support`. None stands for keeping every feature but row numbers.
    estimator, scoring
        What is fitted on the chosen columns, by default a linear model, and how it is scored.
    sizes : counts or shares
        The values of each selector's `k` among which the inner folds choose. Ties go to the first.
    cv, inner_cv, groups
        A number of shuffled folds, or a splitter. Rows that share a value of `groups` are never split.

    >>> from sklearn.datasets import load_iris
    >>> from pgfs import FilterSelector
    >>> X, y = load_iris(return_X_y=True)
    >>> assess_selection({"best two": FilterSelector(k=2)}, X, y).frequencies["best two"].tolist()
    [0.0, 0.0, 1.0, 1.0]
    """
    if not isinstance(selectors, Mapping):
        selectors = {
            repr(one): one for one in (selectors if isinstance(selectors, list | tuple) else [selectors])
        }
    if not selectors or (sizes is not None and not len(sizes)):
        raise InputError("There must be at least one selector, and one size if sizes are given.")
    for selector in selectors.values():
        if selector is not None:
            checked(selector, "A selector", "get_support")
    matrix = without_identifiers(as_matrix(X))
    labels = as_labels(y, matrix.shape[0])
    groups = None if groups is None else np.asarray(groups)
    model = (
        default_estimator(matrix, is_numeric(labels))
        if estimator is None
        else with_encoding(checked(estimator), matrix)
    )
    seed = as_seed(random_state)
    folds = make_folds(cv, labels, groups, is_classifier(model), seed)
    scorer = scorer_of(model, scoring)
    evaluation = _Evaluation(
        named(X, matrix), labels, groups, model, scorer, sizes, inner_cv, seed, matrix.blanked
    )
    runs = Parallel(workers(n_jobs), return_as="generator")(
        delayed(evaluation.run)(one, *fold) for one, fold in product(selectors.values(), folds)
    )
    found, masks = zip(
        *progress_bar(runs, "Assessing", progress, total=len(selectors) * len(folds)), strict=True
    )

    names, features = pd.Index(list(selectors), name="selector"), pd.Index(matrix.names(), name="feature")
    scores, chosen = np.reshape(found, (len(names), -1)), np.reshape(masks, (len(names), len(folds), -1))
    summary = {
        "score": scores.mean(1),
        "standard_error": pd.DataFrame(scores).sem(axis=1).to_numpy(),
        "size": chosen.sum(2).mean(1),
        "stability": [stability(sets) for sets in chosen],
    }
    by_fold = {
        "score": found,
        "size": chosen.sum(2).ravel(),
        "features": [tuple(features[mask]) for mask in masks],
    }
    return Assessment(
        pd.DataFrame(summary, names),
        pd.DataFrame(
            by_fold, pd.MultiIndex.from_product([names, range(len(folds))], names=["selector", "fold"])
        ),
        pd.DataFrame(chosen.mean(1).T, features, names),
    )
