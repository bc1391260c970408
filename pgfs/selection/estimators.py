"""The estimators and scorers that users pass: checking them, and giving them tables that they can read."""

from collections.abc import Collection
from dataclasses import replace
from operator import methodcaller
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import get_tags

from pgfs._utils.names import closest
from pgfs.errors import InputError
from pgfs.tables.coders import Ignored
from pgfs.tables.frames import as_frame
from pgfs.tables.matrix import Design, Matrix, as_matrix


def checked(estimator: Any, what: str = "estimator", method: str = "fit") -> Any:
    """The estimator, if it can be cloned and has the method."""
    if isinstance(estimator, type):
        raise InputError(f"{what} must be an instance, such as {estimator.__name__}(), not the class itself.")
    if not (hasattr(estimator, "get_params") and hasattr(estimator, method)):
        raise InputError(f"{what} must be a scikit-learn estimator with `{method}`, not {estimator!r}.")
    return estimator


def scorer_of(estimator: Any, scoring: Any) -> Any:
    """The function of (estimator, X, y) that gives one score."""
    if isinstance(scoring, str) and scoring not in (names := get_scorer_names()):
        hint = f" Did you mean {close!r}?" if (close := closest(scoring, names)) else ""
        raise InputError(f"scikit-learn has no scoring called {scoring!r}.{hint}")
    if isinstance(scoring, Collection) and not isinstance(scoring, str):
        raise InputError(
            f"scoring must be one name or scorer, since subsets are ranked by it, not {scoring!r}."
        )
    try:
        return check_scoring(estimator, scoring)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from error


class Encoder(TransformerMixin, BaseEstimator):
    """`Design` as a step of a pipeline."""

    def fit(self, X: Any, y: Any = None) -> Self:
        matrix = as_matrix(X)
        # A column that is empty in these rows may hold anything in others, text included.
        empty = [] if matrix.is_sparse else np.flatnonzero(np.isnan(matrix.values).all(0)).tolist()
        ignored = {column: Ignored(matrix.name(column), "empty") for column in empty}
        self.design_ = Design(replace(matrix, coders={**matrix.coders, **ignored}))
        return self

    def transform(self, X: Any) -> Any:
        return self.design_.read(X)


def has_gaps(matrix: Matrix) -> bool:
    return bool(np.isnan(matrix.values.data if matrix.is_sparse else matrix.values).any())


def with_encoding(estimator: Any, matrix: Matrix) -> Any:
    """The estimator, behind steps that turn what it cannot take into numbers. A pipeline is trusted."""
    if isinstance(estimator, Pipeline):
        return estimator
    takes = get_tags(estimator).input_tags
    steps = []
    if (matrix.coders and not takes.string) or (not takes.allow_nan and has_gaps(matrix)):
        steps.append(Encoder())
    if matrix.is_sparse and not takes.sparse:
        steps.append(FunctionTransformer(methodcaller("toarray")))
    return make_pipeline(*steps, estimator) if steps else estimator


def default_estimator(matrix: Matrix, is_numeric: bool = False) -> Pipeline:
    """A linear model on standardised columns."""
    model = RidgeCV() if is_numeric else LogisticRegression(max_iter=1000)
    return make_pipeline(Encoder(), StandardScaler(with_mean=not matrix.is_sparse), model)


def sliceable(table: Any, matrix: Matrix) -> Any:
    """The table in a form for `part_of`: a frame if it has text, and otherwise its numbers."""
    return _blanked_frame(table, matrix) if matrix.coders else matrix.values


def named(table: Any, matrix: Matrix) -> Any:
    """As `sliceable`, but keeping any names, to which a selector's options may refer."""
    return sliceable(table, matrix) if matrix.header is None else _blanked_frame(table, matrix)


def _blanked_frame(table: Any, matrix: Matrix) -> pd.DataFrame:
    """A few of the rows may be too few to show a serial number for what it is."""
    frame = as_frame(table)
    return frame.assign(**dict.fromkeys(frame.columns[list(matrix.blanked)], 0)) if matrix.blanked else frame


def part_of(table: Any, rows: Any = slice(None), columns: Any = slice(None)) -> Any:
    if hasattr(table, "iloc"):
        return table.iloc[rows, columns]
    part = table[:, columns][rows]
    return part if isinstance(part, np.ndarray) else part.tocsr()
