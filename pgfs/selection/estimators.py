"""Checks on the estimators, selectors and scorers that users pass."""

from collections.abc import Collection
from typing import Any

from sklearn.metrics import check_scoring, get_scorer_names

from pgfs._utils.names import closest
from pgfs.errors import InputError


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
