"""How a model's decisions differ between groups."""

from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.names import Names, as_list
from pgfs.errors import InputError
from pgfs.fairness.columns import Column, intersect, read_sensitive
from pgfs.fairness.roles import Roles
from pgfs.tables.coders import Categories
from pgfs.tables.coding import count
from pgfs.tables.frames import as_frame
from pgfs.tables.targets import code_labels


def outcomes_by_group(model: Any, X: Any, y: Any, *, sensitive: Any) -> pd.DataFrame:
    """Tabulate a fitted classifier's accuracy and error rates for each group.

    Parameters
    ----------
    model : fitted classifier
        Anything with `predict`.
    X : DataFrame or array
        Rows that the model was not trained on. Columns that it never saw are not passed to it.
    y : array-like
        The true classes.
    sensitive : str, list of str, Series, array or DataFrame
        Columns of `X`, or their values.

    Returns
    -------
    DataFrame
        A row for each group, with `rows`, `accuracy` and `odds_difference`: the mean absolute gap in
        true and false positive rate from everyone else. Two classes add the rates of the later one in
        sorted order. An `AcquisitionClassifier` adds `spend`, the mean cost of a case.

    Raises
    ------
    InputError
        If the lengths differ, there is one group, or `model` cannot predict.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = pd.DataFrame({"sex": ["f", "f", "m", "m"]}), [0, 1, 1, 1]
    >>> outcomes_by_group(DummyClassifier().fit(X, y), X, y, sensitive="sex")["accuracy"].to_dict()
    {'sex=f': 0.5, 'sex=m': 1.0}
    """
    if not hasattr(model, "predict"):
        raise InputError(f"model must be a fitted classifier, not {type(model).__name__}.")
    cases = _columns_for(model, X)
    groups = intersect(read_sensitive(_sensitive_frame(X, sensitive)))
    batch = model.acquire_many(cases) if hasattr(model, "acquire_many") else None
    decisions = np.asarray(model.predict(cases) if batch is None else batch.decisions)
    classes, truth = code_labels(y)
    if not len(truth) == len(decisions) == len(groups.levels):
        raise InputError(
            f"There are {len(decisions)} rows, {len(truth)} labels and {len(groups.levels)} sensitive values."
        )
    table = tabulate(groups, truth, _code(classes, decisions), len(classes.states))
    if batch is not None:
        table.insert(2, "spend", np.bincount(groups.levels, np.asarray(batch.costs, float)) / groups.counts)
    return table


def tabulate(groups: Column, truth: np.ndarray, decisions: np.ndarray, n_classes: int) -> pd.DataFrame:
    """A row for each group."""
    counts = confusion(groups, truth, decisions, n_classes)
    rows = counts.sum((1, 2))
    with np.errstate(invalid="ignore"):
        table = {"rows": rows.astype(int), "accuracy": np.trace(counts, axis1=1, axis2=2) / rows}
        if n_classes == 2:
            table["positive_rate"] = counts[:, :, 1].sum(1) / rows
            table["true_positive_rate"], table["false_positive_rate"] = _rates(counts)[:, :, 1]
    table["odds_difference"] = odds_differences(counts)
    return pd.DataFrame(table, pd.Index(groups.labels, name="group"))


def confusion(groups: Column, truth: np.ndarray, decisions: np.ndarray, n_classes: int) -> Floats:
    """Counts by group, truth and decision. A decision coded `n_classes` is none of the classes."""
    codes = np.column_stack([groups.levels, truth, decisions])
    return count(codes, [len(groups.labels), n_classes, n_classes + 1])


def odds_differences(counts: Floats) -> Floats:
    """For each group, the mean absolute gap in true and false positive rate from everyone else.

    Each class in turn is the positive one. `counts` is a `confusion`, or a stack of them.
    """
    with np.errstate(invalid="ignore"):
        gaps = np.abs(_rates(counts) - _rates(counts.sum(-3, keepdims=True) - counts))
        return np.nansum(gaps, axis=(0, -1)) / np.isfinite(gaps).sum((0, -1))


def _rates(counts: Floats) -> Floats:
    """True and false positive rates, by group and class."""
    hits, members = counts.diagonal(axis1=-2, axis2=-1), counts.sum(-1)
    alarms = counts.sum(-2)[..., :-1] - hits
    return np.array([hits / members, alarms / (members.sum(-1, keepdims=True) - members)])


def _code(classes: Categories, decisions: np.ndarray) -> np.ndarray:
    """A decision is the class that it equals, as True does 1, or else the one that it spells."""
    equal = {label: place for place, label in enumerate(classes.labels)}
    names = Names(classes.states)
    positions, values = pd.factorize(decisions, use_na_sentinel=False)
    found = [equal.get(value, names.find(value)) for value in values]
    return np.array([len(equal) if place is None else place for place in found])[positions]


def _columns_for(model: Any, X: Any) -> Any:
    """The table may hold columns that the model never saw, the sensitive ones among them."""
    seen = as_list(getattr(model, "feature_names_in_", None))
    return X[seen] if seen and set(seen) <= set(getattr(X, "columns", ())) else X


def _sensitive_frame(X: Any, sensitive: Any) -> pd.DataFrame:
    if np.ndim(sensitive) == 0 or (isinstance(sensitive, list | tuple) and len(sensitive) != len(X)):
        frame = as_frame(X)
        return frame[list(Roles.in_table(frame, None, sensitive, ()).sensitive)]
    if np.ndim(sensitive) == 1:
        return pd.DataFrame({getattr(sensitive, "name", None) or "group": list(sensitive)})
    return as_frame(sensitive)
