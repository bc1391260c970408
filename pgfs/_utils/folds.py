"""The folds of a cross-validation."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from pgfs._utils.arrays import Rows
from pgfs.errors import InputError

Folds = list[tuple[Rows, Rows]]


def make_folds(cv: Any, y: NDArray[Any], groups: Any, classify: bool, seed: int | None = None) -> Folds:
    """Fix the folds once. A number of them splits none of the `groups`, and is shuffled if given a seed."""
    if groups is not None and len(groups) != len(y):
        raise InputError(f"The table has {len(y)} rows, but groups has {len(groups)}.")
    if len(empty := np.nonzero(pd.isna(y))[0]):
        raise InputError(f"y is missing (None or NaN) at position {empty[0]}. Drop such rows or label them.")
    rows = np.arange(len(y))
    try:
        if cv is None or isinstance(cv, int | np.integer):
            kinds = (KFold, StratifiedKFold) if groups is None else (GroupKFold, StratifiedGroupKFold)
            order = {} if seed is None else {"shuffle": True, "random_state": seed}
            cv = kinds[classify and y.ndim == 1](5 if cv is None else cv, **order)
        splits = list(check_cv(cv, y, classifier=classify).split(np.empty((len(y), 0)), y, groups))
    except (TypeError, ValueError) as error:
        raise InputError(f"The rows cannot be split into these folds. {error}") from error
    if not (folds := [(rows[train], rows[test]) for train, test in splits]):
        raise InputError("cv gave no folds. If it is a generator, it has been used up: pass a list.")
    return folds
