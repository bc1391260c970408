"""What naive Bayes and least squares would predict with one column more or less, without refitting.

A model here stands for one fold. Its `outputs` yields, for a few moves at a time, an array of moves by
classes (or targets) by test rows. NaN marks a move that is too close to call, and must be refitted.
"""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from pgfs._utils.arrays import Columns, Floats, Rows
from pgfs.selection.wrappers.shortcuts.least_squares import LeastSquaresFold
from pgfs.selection.wrappers.shortcuts.naive_bayes import CountedFold, GaussianFold


class FoldModel(Protocol):
    def outputs(self, subset: Columns, moves: Columns, sign: int) -> Iterator[Floats]:
        """`sign` is 1 if the moves add columns, and -1 if they remove them."""


def fold_model(
    estimator: Any, values: NDArray[Any], y: NDArray[Any], train: Rows, test: Rows
) -> FoldModel | None:
    """The shortcut for an estimator, if it has one. Classes are coded from 0, and all are in `train`."""
    kind = type(estimator)  # a subclass may fit in another way
    if kind is GaussianNB and estimator.var_smoothing > 0:
        return GaussianFold(estimator, np.ascontiguousarray(values, np.float64), y, train, test)
    if (
        kind in (BernoulliNB, CategoricalNB, MultinomialNB)
        and np.ndim(estimator.alpha) == 0
        and estimator.alpha > 0
    ):
        model = clone(estimator).fit(values[train], y[train])
        unseen = kind is CategoricalNB and (values[test].max(0) >= model.n_categories_).any()
        return None if unseen else CountedFold(model, values[test].astype(np.float64))
    if kind in (LinearRegression, Ridge, RidgeClassifier) and not estimator.positive:
        options = estimator.get_params()
        exact = options.get("solver", "auto") in ("auto", "cholesky", "svd") and not options.get(
            "class_weight"
        )
        if exact and np.ndim(options.get("alpha", 0)) == 0:
            responses = (
                2.0 * (y[:, None] == np.arange(y.max() + 1)) - 1 if kind is RidgeClassifier else y[:, None]
            )
            return LeastSquaresFold(
                estimator, values[train].astype(np.float64), responses[train], values[test]
            )
    return None
