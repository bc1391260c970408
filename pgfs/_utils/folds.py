"""The folds of a cross-validation."""

import heapq
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Integers, Rows
from pgfs.errors import InputError

Folds = list[tuple[Rows, Rows]]
DEFAULT_FOLDS = 5
_STRATA_OF_NUMBERS = 10


def make_folds(
    cv: Any, y: Any, groups: Any = None, classify: bool = True, seed: int | np.random.Generator | None = None
) -> Folds:
    """The training and held-out rows of each fold.

    Parameters
    ----------
    cv : int, splitter, iterable of splits or None
        A number of folds, or whatever scikit-learn takes. None is five, or as many as a tiny table allows.
    y : array
        Classes or numbers. Each fold gets its share of each class, or of each range of numbers.
    groups : array, optional
        A label for each row. A number of folds splits no group, and a splitter is given them.
    classify : bool
        Whether `y` holds classes.
    seed : int or Generator, optional
        Shuffles a number of folds. Without it they are scikit-learn's, which follow the order of the rows.

    Examples
    --------
    >>> [test.tolist() for _, test in make_folds(2, [0, 0, 1, 1], groups=["a", "b", "a", "b"], seed=0)]
    [[1, 3], [0, 2]]
    """
    y = np.asarray(y)
    if len(empty := np.nonzero(pd.isna(y))[0]):
        raise InputError(f"y is missing (None or NaN) at position {empty[0]}. Drop such rows or label them.")
    codes = code_groups(groups, len(y))
    if seed is None or not (cv is None or isinstance(cv, int | np.integer)):
        return _scikit_learn_folds(
            cv, y, groups if codes is None or hasattr(cv, "split") else codes, classify
        )
    n_units, units = (len(y), "rows") if codes is None else (int(codes.max()) + 1, "groups")
    n_folds = min(DEFAULT_FOLDS, max(n_units, 2)) if cv is None else int(cv)
    if not 2 <= n_folds <= n_units:
        raise InputError(f"The rows cannot be split into {n_folds} folds: there are {n_units} {units}.")
    strata = y if y.ndim == 1 else y[:, 0]
    strata = pd.factorize(strata, sort=True)[0] if classify else strata.astype(np.float64)
    rng = np.random.default_rng(seed)
    if codes is None:
        fold_of = np.empty(len(y), np.int64)
        fold_of[np.lexsort((rng.random(len(y)), strata))] = np.arange(len(y)) % n_folds
    else:
        fold_of = _deal_groups(codes, strata, classify, n_folds, rng)[codes]
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(n_folds)]


def code_groups(groups: Any, n_rows: int) -> Integers | None:
    """Each row's group, counted from 0. A row whose label is missing is a group of its own."""
    if groups is None:
        return None
    labels = np.asarray(groups, object if isinstance(groups, list | tuple) else None)
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"groups must hold one label for each row, but has shape {labels.shape}.")
    if len(labels) != n_rows:
        raise InputError(f"The table has {n_rows} rows, but groups has {len(labels)}.")
    codes, distinct = pd.factorize(labels)
    return np.where(codes < 0, len(distinct) + np.cumsum(codes < 0) - 1, codes).astype(np.int64)


def _deal_groups(
    groups: Integers, strata: NDArray[Any], classify: bool, n_folds: int, rng: np.random.Generator
) -> Integers:
    """Each group's fold. Stratum by stratum, the largest group left goes to the fold with the fewest rows."""
    sizes = np.bincount(groups)
    if classify:  # a group counts for its rarest class
        keys = np.full(len(sizes), len(strata))
        np.minimum.at(keys, groups, np.bincount(strata).argsort(kind="stable").argsort()[strata])
    else:
        keys = (np.bincount(groups, strata) / sizes).argsort().argsort() * _STRATA_OF_NUMBERS // len(sizes)
    order = np.lexsort((rng.random(len(sizes)), -sizes, keys))
    dealt, loads = [], [(0, 0, fold) for fold in range(n_folds)]  # rows in this stratum, and in all
    for stratum in np.split(sizes[order], np.flatnonzero(np.diff(keys[order])) + 1):
        loads = sorted((0, total, fold) for _, total, fold in loads)
        for size in stratum.tolist():
            own, total, fold = loads[0]
            heapq.heapreplace(loads, (own + size, total + size, fold))
            dealt.append(fold)
    return np.array(dealt)[order.argsort()]


def _scikit_learn_folds(cv: Any, y: NDArray[Any], groups: Any, classify: bool) -> Folds:
    from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, check_cv

    try:
        if cv is None or isinstance(cv, int | np.integer):
            kinds = (KFold, StratifiedKFold) if groups is None else (GroupKFold, StratifiedGroupKFold)
            cv = kinds[classify and y.ndim == 1](DEFAULT_FOLDS if cv is None else cv)
        splits = check_cv(cv, y, classifier=classify).split(np.empty((len(y), 0)), y, groups)
        rows = np.arange(len(y))
        folds = [(rows[train], rows[test]) for train, test in splits]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"The rows cannot be split into these folds. {error}") from error
    if not folds:
        raise InputError("cv gave no folds. If it is a generator, it has been used up: pass a list.")
    return folds
