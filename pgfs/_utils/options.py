"""Checks on the options that users pass, `random_state` among them."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs._utils.names import closest
from pgfs.errors import InputError

WEIGHT_PARTS = 2**30
"""Weights are whole numbers of these parts of a row, so that counters can add them exactly."""
Seed = int | np.random.Generator | np.random.RandomState | None


def one_of(value: Any, allowed: Collection[Any], what: str) -> Any:
    """The value, if it is among those allowed."""
    if not (value in allowed if isinstance(value, str) else any(value is choice for choice in allowed)):
        close = closest(value, map(str, allowed))
        hint = f" Did you mean {close!r}?" if close else ""
        raise InputError(f"{what} must be one of {', '.join(map(repr, allowed))}, not {value!r}.{hint}")
    return value


def whole_number(value: Any, what: str, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        allowed = f", {least} or more" if most == math.inf else f" from {least} to {most:,}"
        raise InputError(f"{what} must be a whole number{allowed}, not {value!r}.")
    return int(value)


def positive(value: Any, what: str, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        limit = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{what} must be a number above 0{limit}, not {value!r}.")
    return float(value)


def workers(n_jobs: Any) -> int | None:
    """An `n_jobs` that joblib takes."""
    if n_jobs is not None and (isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, -1 for every core, or None, not {n_jobs!r}.")
    return None if n_jobs is None else int(n_jobs)


def as_generator(random_state: Seed) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):  # as scikit-learn passes it
        random_state = int(random_state.randint(2**31 - 1))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a whole number, zero or more, a generator or None, not {random_state!r}."
        ) from None


def as_seed(random_state: Seed) -> int:
    """A number that seeds anything, scikit-learn's splitters included. One that already does is kept."""
    generator = as_generator(random_state)
    if isinstance(random_state, Integral) and int(random_state) < 2**32:
        return int(random_state)
    return int(generator.integers(2**32))


def as_weights(sample_weight: Any, n_rows: int, scale: float | None = None) -> Floats | None:
    """The number of rows that each row stands for, or None if every one stands for itself.

    The weights are multiplied by `scale`, which is by default their `weight_scale`.

    >>> as_weights([2, 0, 1], 3).tolist(), as_weights([0.5, 0.5], 2)
    ([2.0, 0.0, 1.0], None)
    """
    if sample_weight is None:
        return None
    try:
        weights = np.array(sample_weight, np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold a number for each row.") from None
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise InputError(f"The table has {n_rows} rows, but sample_weight has shape {weights.shape}.")
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(
            f"sample_weight must be zero or more, but at position {bad[0]} is {weights[bad[0]]}."
        )
    if not weights.any():
        raise InputError("Every sample_weight is zero, so no row counts. At least one must be non-zero.")
    parts = np.rint(weights * (scale or weight_scale(weights)) * WEIGHT_PARTS)
    weights = np.maximum(parts, weights > 0) / WEIGHT_PARTS
    return None if (weights == 1).all() else weights


def weight_scale(sample_weight: Any) -> float:
    """The rows that a weight of 1 stands for, on which bins and tests depend.

    Whole weights are counts of rows. Others have no natural scale, and are made to add up to their effective
    number of rows (Kish's).
    """
    weights = np.asarray(1 if sample_weight is None else sample_weight, np.float64)
    if not (weights % 1).any() and weights.sum() < 2**32:
        return 1.0
    shares = weights / weights.max()
    return float(shares.sum() / (shares**2).sum() / weights.max())
