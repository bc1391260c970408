"""The estimators and scorers that users pass: checking them, and giving them tables that they can read."""

import inspect
from collections.abc import Collection
from dataclasses import replace
from numbers import Real
from operator import methodcaller
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from pgfs._utils.arrays import Floats, Rows
from pgfs._utils.names import closest
from pgfs._utils.options import weight_scale
from pgfs.errors import InputError
from pgfs.tables.binning import repeated_rows
from pgfs.tables.coders import Ignored
from pgfs.tables.frames import as_frame, has_names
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
    """`Design` as a step of a pipeline. With `keeps_names`, a frame stays a frame."""

    def __init__(self, keeps_names: bool = False) -> None:
        self.keeps_names = keeps_names

    def fit(self, X: Any, y: Any = None, sample_weight: Floats | None = None) -> Self:
        matrix = as_matrix(X)
        # A column that is empty in these rows may hold anything in others, text included.
        empty = [] if matrix.is_sparse else np.flatnonzero(np.isnan(matrix.values).all(0)).tolist()
        ignored = {column: Ignored(matrix.name(column), "empty") for column in empty}
        self.design_ = Design(replace(matrix, coders={**matrix.coders, **ignored}), weights=sample_weight)
        return self

    def transform(self, X: Any) -> Any:
        values = self.design_.read(X)
        if not (self.keeps_names and has_names(X)) or not isinstance(values, np.ndarray):
            return values
        names = []
        for column, name in enumerate(X.columns):
            states = self.design_.coders[column].states if column in self.design_.coders else ()
            names += [f"{name}={state}" for state in states] if len(states) > 2 else [name]
        return pd.DataFrame(values, getattr(X, "index", None), names)


def ignores_names(estimator: Any) -> bool:
    """Whether a frame could make no difference to it: it is all scikit-learn's, and names no column."""
    if isinstance(estimator, Pipeline):
        return all(isinstance(step, Encoder) or ignores_names(step) for _, step in estimator.steps)
    package = type(estimator).__module__.split(".")
    if package[0] != "sklearn" or package[1] in ("compose", "ensemble", "feature_extraction"):
        return False
    return all(_is_plain(value) for value in estimator.get_params(deep=False).values())


def _is_plain(option: Any) -> bool:
    if isinstance(option, dict):  # as in class_weight
        return all(map(_is_plain, option.values()))
    if isinstance(option, list | tuple | np.ndarray):
        return all(isinstance(item, Real) for item in option)
    return isinstance(option, str | Real | None)


def has_gaps(matrix: Matrix) -> bool:
    return bool(np.isnan(matrix.values.data if matrix.is_sparse else matrix.values).any())


def with_encoding(estimator: Any, matrix: Matrix) -> Any:
    """The estimator, behind steps that turn what it cannot take into numbers. Pipelines are trusted."""
    if any(isinstance(part, Pipeline) for part in (estimator, *estimator.get_params().values())):
        return estimator
    takes = get_tags(estimator).input_tags
    steps = []
    if (matrix.coders and not takes.string) or (not takes.allow_nan and has_gaps(matrix)):
        steps.append(Encoder(keeps_names=not ignores_names(estimator)))
    if matrix.is_sparse and not takes.sparse:
        steps.append(FunctionTransformer(methodcaller("toarray")))
    return make_pipeline(*steps, estimator) if steps else estimator


def default_estimator(matrix: Matrix, is_numeric: bool = False) -> Pipeline:
    """A linear model on standardised columns."""
    model = RidgeCV() if is_numeric else LogisticRegression(max_iter=1000)
    return make_pipeline(Encoder(), StandardScaler(with_mean=not matrix.is_sparse), model)


def fitted(estimator: Any, X: Any, y: NDArray[Any], weights: Floats | None, **options: Any) -> Any:
    """The estimator, fitted in place. One that takes no weights gets rows repeated in proportion to them."""
    if weights is None:
        return estimator.fit(X, y, **options)
    steps = estimator.steps if isinstance(estimator, Pipeline) else [("", estimator)]
    if not has_fit_parameter(steps[-1][1], "sample_weight"):
        rows = repeated_rows(weights * weight_scale(weights))
        return estimator.fit(part_of(X, rows), y[rows], **{name: own[rows] for name, own in options.items()})
    weighing = [name for name, step in steps if has_fit_parameter(step, "sample_weight")]
    options |= {f"{name}__sample_weight" if name else "sample_weight": weights for name in weighing}
    with config_context(enable_metadata_routing=False):  # or each step would have had to ask for them
        return estimator.fit(X, y, **options)


def scored(scorer: Any, model: Any, X: Any, y: NDArray[Any], weights: Floats | None) -> float:
    """A fitted model's score. A scorer that takes no weights gets repeated rows."""
    if weights is None:
        return scorer(model, X, y)
    if not {"sample_weight", "kwargs"} & {*inspect.signature(scorer).parameters}:
        rows = repeated_rows(weights * weight_scale(weights))
        return scorer(model, part_of(X, rows), y[rows])
    with config_context(enable_metadata_routing=False):
        return scorer(model, X, y, sample_weight=weights)


def some(weights: NDArray[Any] | None, rows: Rows) -> Any:
    """Some rows' weights or groups, if there are any."""
    return None if weights is None else weights[rows]


def sliceable(table: Any, matrix: Matrix, keeps_frame: bool = True) -> Any:
    """The table in a form for `part_of`: the user's own frame, another if it has text, or its numbers."""
    if matrix.is_sparse or not (matrix.coders or keeps_frame):
        return matrix.values
    if isinstance(table, pd.DataFrame) or hasattr(table, "get_columns"):
        return table
    return as_frame(table) if matrix.coders or matrix.header is not None else matrix.values


def for_selectors(table: Any, matrix: Matrix) -> Any:
    """As `sliceable`, with zeros for identifiers, which a few rows might not show for what they are."""
    if not matrix.blanked and not (matrix.is_sparse and matrix.header is not None):
        return sliceable(table, matrix)
    if matrix.header is None and not matrix.coders:
        return matrix.values
    frame = as_frame(table)
    return frame.assign(**dict.fromkeys(frame.columns[list(matrix.blanked)], 0))


def part_of(table: Any, rows: Any = slice(None), columns: Any = slice(None)) -> Any:
    if hasattr(table, "iloc"):
        return table.iloc[rows, columns]
    part = table[:, columns][rows]
    return part.tocsr() if hasattr(part, "tocsr") else part
