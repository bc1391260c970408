"""What all selectors share: scikit-learn's contract, sizes and ranking."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from pgfs._utils.arrays import Columns, Flags, Floats
from pgfs._utils.names import Names, as_list
from pgfs._utils.options import as_weights
from pgfs.errors import Hint, InputError
from pgfs.tables.binning import repeated_rows
from pgfs.tables.frames import as_array, as_frame, has_names, is_dask
from pgfs.tables.matrix import Matrix, as_matrix
from pgfs.tables.targets import CodedTarget, as_labels, is_numeric, read_target


class TableEstimator(BaseEstimator):
    """An estimator that takes text, missing cells and sparse matrices."""

    def _read(self, X: Any) -> Matrix:
        matrix = as_matrix(X)
        self._check_columns(X)
        return matrix

    def _check_columns(self, X: Any, reset: bool = True) -> None:
        # scikit-learn's check outlasts a small batch, and a plain array seldom needs it.
        is_plain = type(X) is np.ndarray and X.ndim == 2 and not hasattr(self, "feature_names_in_")
        if is_plain and (reset or X.shape[1] == self.n_features_in_):
            self.n_features_in_: int = X.shape[1]
        else:
            with _as_input_error():
                table = pd.DataFrame(columns=X.columns) if is_dask(X) else X
                validate_data(self, _with_text_names(table), skip_check_array=True, reset=reset)

    def _names(self, columns: Iterable[int] | None = None) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        wanted = range(self.n_features_in_) if columns is None else columns
        return [f"x{column}" if names is None else names[column] for column in wanted]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags


class Selector(SelectorMixin, TableEstimator):
    """A selector whose `indices_` are the chosen columns' positions, in the order of choice."""

    indices_: Any
    keep: Any

    @property
    def selected_(self) -> Any:
        """The chosen columns' names, in the order of choice. Those of an array are x0, x1 and so on."""
        return self._names(self.indices_)

    def transform(self, X: Any) -> Any:
        """Reduce a table to the chosen columns.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix or Dask DataFrame
            Rows with the columns of the training table.

        Returns
        -------
        array, or what `set_output` asks for
            The chosen columns, in the table's order. Sparse matrices and Dask frames stay so.

        Raises
        ------
        InputError
            If the columns differ from those of the training table.
        """
        check_is_fitted(self)
        if is_dask(X):
            self._check_columns(X, reset=False)
            return X[X.columns[self.get_support()]]
        X = _with_text_names(X)
        has_text = isinstance(X, pd.DataFrame) and any(kind.kind == "O" for kind in X.dtypes)
        if has_text and self._outputs_arrays():
            self._check_columns(X, reset=False)  # scikit-learn would take a frame of categories for numbers
            return X.loc[:, self.get_support()].to_numpy()
        if isinstance(X, np.ma.MaskedArray) or (isinstance(X, list) and np.asarray(X).dtype.kind == "U"):
            X = as_array(X)
        with _as_input_error():
            return super().transform(X)

    def _kept(self) -> list[int]:
        """The positions of the columns in `keep`."""
        return kept_columns(self.keep, self._names) if self.keep is not None else []

    def _outputs_arrays(self) -> bool:
        chosen = getattr(self, "_sklearn_output_config", {})
        return chosen.get("transform", get_config()["transform_output"]) == "default"

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        mask = np.zeros(self.n_features_in_, bool)
        mask[self._all_indices()] = True
        return mask

    def _all_indices(self) -> Columns:
        return self.indices_


@contextmanager
def _as_input_error() -> Iterator[None]:
    """scikit-learn says well what is wrong with a table, but in a class that is not ours."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def _with_text_names(X: Any) -> Any:
    """X as a frame, if it has names that scikit-learn would not take for names."""
    is_numbered = isinstance(X, pd.DataFrame) and X.columns.inferred_type != "string" and has_names(X)
    return as_frame(X) if is_numbered or isinstance(X, dict) else X


def best_first(scores: Floats, varies: Flags, k: int | None = None) -> Columns:
    """The `k` best columns, or all. Constant ones come last; ties, rounding aside, go to the lowest index."""
    fraction, exponent = np.frexp(scores)
    keys = np.where(varies, -np.ldexp(fraction.round(11), exponent), np.inf)
    if k is None or k >= len(keys):
        return np.argsort(keys, kind="stable")
    contenders = np.flatnonzero(keys <= np.partition(keys, k - 1)[k - 1])
    return contenders[np.argsort(keys[contenders], kind="stable")[:k]]


def topped_up(
    chosen: Iterable[int], ranking: Columns, k: int | None = None, barred: Iterable[int] = ()
) -> Columns:
    """The chosen columns and then the rest of a ranking, `k` in all. None that is `barred` makes up `k`."""
    first = np.fromiter(chosen, np.intp)
    return np.concatenate([first, ranking[~np.isin(ranking, [*first, *barred])]])[:k]


def how_many(k: Any, n_features: int, n_kept: int = 0) -> int:
    """The number of features that `k`, a count or a share, asks for. The kept ones are among them."""
    if isinstance(k, Real) and not isinstance(k, Integral) and 0 < float(k) <= 1:
        return max(round(float(k) * n_features), n_kept, 1)
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be a count of 1 or more, or a share above 0 and up to 1.0, not {k!r}.")
    if int(k) < n_kept:
        raise InputError(
            f"{n_kept} columns must stay, but only {k} may be chosen.",
            Hint("Raise {k}, which counts those in {keep}."),
        )
    if int(k) > n_features:
        warnings.warn(f"k={k} is more than the {n_features} features, so all are kept.", stacklevel=3)
    return min(int(k), n_features)


def kept_columns(keep: Any, names: Callable[[], list[str]]) -> list[int]:
    """The positions of some columns, given by name, or by position where no column has that name.

    >>> kept_columns(["Age", 0, "age"], lambda: ["dose", "age"])
    [1, 0]
    """
    columns, found = Names(names(), "column"), []
    for name in as_list(keep):
        is_number = isinstance(name, Integral) and not isinstance(name, bool) and not columns.matches(name)
        found.append(int(name) if is_number and 0 <= name < len(columns.names) else columns.index(name))
    return [*dict.fromkeys(found)]


def weighted_rows(
    matrix: Matrix, y: Any, sample_weight: Any, task: str = "auto"
) -> tuple[Matrix, CodedTarget]:
    """The table and its coded target, without the rows whose weight is zero."""
    weights = as_weights(sample_weight, matrix.shape[0])
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        task = "regression" if is_numeric(y, task) else "classification"
        matrix = matrix.rows(rows)
        y = as_labels(y, len(weights))[rows]
        weights = weights[rows]
    return matrix, read_target(y, matrix.shape[0], task, weights=weights)


def unweighted_rows(matrix: Matrix, target: CodedTarget) -> tuple[Matrix, CodedTarget]:
    """The rows repeated in proportion to their weights, for methods that look at single rows."""
    if target.weights is None:
        return matrix, target
    rows = repeated_rows(target.weights)
    classes = CodedTarget.of_codes(target.classes[rows])  # a class of little weight may be gone
    return matrix.rows(rows), classes._replace(numbers=target.rows(rows).numbers)
