"""A user's scikit-learn estimator as a predictor. It is trained on masked rows, and runs in Python."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Codes, Floats, Points
from pgfs.errors import InputError
from pgfs.estimators.predictors.base import Masked, Normal
from pgfs.tables.coders import Bins, Coder

_OWN_TYPES, _CATEGORIES, _NUMBERS = range(3)
"""The forms in which rows are offered to an estimator, until it takes one."""


class FrameLayout(NamedTuple):
    """How values become a frame like the user's. Columns that the model did not keep are empty."""

    dtypes: pd.Series
    coders: dict[str, Coder]
    """Of the model's features, in order."""

    def frame(self, values: Floats, as_categories: bool) -> pd.DataFrame:
        given, columns = dict(zip(self.coders, values.T, strict=True)), {}
        for name, dtype in self.dtypes.items():
            column = given.get(str(name), np.full(len(values), np.nan))
            coder = self.coders.get(str(name))
            if coder is None or isinstance(coder, Bins):
                columns[name] = pd.Series(np.where(np.isfinite(column), column, np.nan))
                continue
            labels = pd.Index([label for label in coder.labels if label is not None], tupleize_cols=False)
            codes = np.where(column < len(labels), column, -1).astype(np.int64)
            cells = pd.Series(pd.Categorical.from_codes(codes, labels))
            if dtype.kind == "b":
                cells = cells.astype(float)
            elif not as_categories and not isinstance(dtype, pd.CategoricalDtype):
                cells = cells.astype(dtype if dtype.kind == "O" else object)
            columns[name] = cells
        return pd.DataFrame(columns)


class External(NamedTuple):
    estimator: Any
    layout: FrameLayout
    form: int
    prior: Floats
    """Of the classes in the training rows, or empty for a numeric target."""
    classes: Codes
    """Those that the estimator saw, which it knows by their places here."""
    standardise: Any
    """From a numeric target's own units to margins."""

    def margins(self, values: Floats) -> Points:
        """For rows that are NaN where nothing was seen. As in `predict`, less those of the prior."""
        frame = self.layout.frame(values, self.form == _CATEGORIES)
        estimator = self.estimator
        if not len(self.prior):
            return self.standardise(np.ravel(estimator.predict(frame)))[:, None].astype(np.float32)
        logs = np.full((len(values), len(self.prior)), np.log(1e-4))
        if hasattr(estimator, "predict_proba"):
            own = np.log(estimator.predict_proba(frame) + 1e-6) - np.log(self.prior[self.classes])
        elif hasattr(estimator, "decision_function"):
            own = estimator.decision_function(frame)
            own = np.column_stack([-own, own]) if own.ndim == 1 else own
        else:
            own = 2.0 * (estimator.predict(frame)[:, None] == np.arange(len(self.classes)))
        logs[:, self.classes] = own
        return (logs[:, 1:] - logs[:, :1] if len(self.prior) == 2 else logs).astype(np.float32)


def seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    """An unfitted copy, with a seed wherever it has none."""
    from sklearn.base import clone

    twin = clone(estimator)
    unseeded = [
        key for key, seed in twin.get_params().items() if key.endswith("random_state") and seed is None
    ]
    return twin.set_params(**dict.fromkeys(unseeded, int(rng.integers(2**31))))


def fit_external(
    name: str,
    estimator: Any,
    copies: Masked,
    layout: FrameLayout,
    y: np.ndarray,
    standardise: Any,
    first_form: int = 0,
) -> External:
    """`y` has the classes' codes or the numbers, by row of the sample.

    Not every estimator takes text or gaps. One that refuses gets categories, and then numbers and flags.
    """
    from sklearn.dummy import DummyClassifier

    sample = copies.sample
    values, failures = np.where(copies.seen, sample.values[copies.rows], np.nan), []
    prior, classes, targets = np.empty(0), np.empty(0, np.int32), y[copies.rows]
    if not isinstance(sample.family, Normal):
        prior = np.bincount(sample.classes, minlength=sample.n_classes) / len(y) + 1e-9
        # A fold may lack a rare class, and XGBoost takes only classes that are numbered without a gap.
        classes, targets = np.unique(targets, return_inverse=True)
        estimator = estimator if len(classes) > 1 else DummyClassifier()
    for form in range(first_form, _NUMBERS + 1):
        frame = layout.frame(values, form == _CATEGORIES)
        own = seeded_clone(estimator, sample.rng)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Skipping features without any observed values")
                fitted = (_after_encoding(own) if form == _NUMBERS else own).fit(frame, targets)
        except Exception as error:  # each library has errors of its own
            failures.append(error)
            continue
        return External(fitted, layout, form, prior, classes, standardise)
    raise InputError(f"The decider {name!r} cannot be fitted on rows with gaps: {failures[0]}") from failures[
        0
    ]


def _after_encoding(estimator: Any) -> Any:
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
    from sklearn.utils import get_tags

    scaler = MinMaxScaler(clip=True) if get_tags(estimator).input_tags.positive_only else StandardScaler()
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=64)
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(add_indicator=True), scaler),
            make_column_selector(dtype_include="number"),
        ),
        (one_hot, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(encoder, estimator)
