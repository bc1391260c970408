"""The folds on which selectors are scored: they part no copies of a row, and hold out every class."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pgfs._utils.arrays import Floats, Integers
from pgfs._utils.folds import DEFAULT_FOLDS, Folds, code_groups, make_folds
from pgfs.errors import InputError
from pgfs.tables.coders import is_identifier
from pgfs.tables.groups import infer_groups
from pgfs.tables.matrix import Matrix

_COLUMNS_COMPARED = 32
"""So many show which rows are near copies. Rows that agree in them by chance merely share a fold."""


def groups_for_folds(groups: Any, cv: Any, table: Any, matrix: Matrix, classes: NDArray[Any] | None) -> Any:
    """The groups given, or else, where the folds are ours to make, those that the table's rows show."""
    if groups is not None or not (n_folds := _number_of_folds(cv)):
        return groups
    width = matrix.shape[1]
    if matrix.is_sparse:  # equal rows have equal sums, whatever the weights
        columns, weights = np.arange(width), np.random.default_rng(0).standard_normal(width)
        sums = matrix.values @ sparse.csc_array((weights, (columns, columns % _COLUMNS_COMPARED)))
        found = infer_groups(sums.toarray(), classes)
    else:
        spread = np.linspace(0, width - 1, _COLUMNS_COMPARED).astype(int).tolist()
        identifiers = [*matrix.blanked, *(at for at, coder in matrix.coders.items() if is_identifier(coder))]
        found = infer_groups(table, classes, sorted({*spread, *identifiers}))
    return found if found is not None and found.max() + 1 >= 2 * n_folds else None


def scoring_folds(
    cv: Any, y: NDArray[Any], groups: Any, classify: bool, weights: Floats | None, seed: int | None = None
) -> Folds:
    """`make_folds`, without the rows whose weight is zero, and without any fold that this empties."""
    if classify and y.ndim == 1 and (n_folds := _number_of_folds(cv)):
        codes = code_groups(groups, len(y))
        cv = cv if codes is None else _folds_with_every_class(n_folds, y, codes)
    folds = make_folds(cv, y, groups, classify, seed)
    if weights is None:
        return folds
    folds = [(train[weights[train] > 0], test[weights[test] > 0]) for train, test in folds]
    if not (folds := [fold for fold in folds if all(map(len, fold))]):
        raise InputError("No fold has rows with weight both to train on and to score.")
    return folds


def _number_of_folds(cv: Any) -> int:
    """0 if the folds are the user's own."""
    return DEFAULT_FOLDS if cv is None else int(cv) if isinstance(cv, Integral) else 0


def _folds_with_every_class(n_folds: int, y: NDArray[Any], groups: Integers) -> int:
    """Fewer if a class has rows enough but not groups, as a rare one does after oversampling."""
    classes = pd.factorize(y, use_na_sentinel=False)[0]
    n_rows = np.bincount(classes)
    n_groups = np.bincount(np.unique(groups * len(n_rows) + classes) % len(n_rows))
    is_short = (n_groups < n_folds) & (n_rows >= n_folds)
    if len(n_rows) == 2 and len(alone := np.flatnonzero(is_short & (n_groups == 1))):
        rows = np.flatnonzero(classes == alone[0])
        raise InputError(
            f"The {len(rows)} rows of one class, the first at position {rows[0]}, are one group or copies "
            "of one row, so no fold can both learn that class and score it. "
            "If they are different cases, give each row a group of its own."
        )
    return int(n_groups[is_short & (n_groups > 1)].min(initial=n_folds))
