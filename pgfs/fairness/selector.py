"""A fairness audit as a step of a scikit-learn pipeline."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.validation import check_is_fitted, validate_data

from pgfs._utils.arrays import Flags
from pgfs._utils.names import OneOrMore
from pgfs._utils.options import Seed, one_of
from pgfs.errors import InputError
from pgfs.fairness.auditing import audit
from pgfs.fairness.by_graph import as_dag
from pgfs.fairness.published import grpsel, seqsel
from pgfs.fairness.verdicts import UNDECIDED
from pgfs.selection.base import TableEstimator
from pgfs.tables.frames import as_array, as_frame

_PUBLISHED = {"seqsel": seqsel, "grpsel": grpsel}


class FairSelector(SelectorMixin, TableEstimator):
    """Keep the admissible columns and the clear candidates, and drop the rest, sensitive ones included.

    Columns are named, or numbered from 0. A frame stays a frame, so that its columns keep their types.
    `report_` is the audit. The options are those of `pgfs.audit`; with `method="seqsel"` or `"grpsel"`
    they are `test` and `alpha`, and `report_` is that function's result.

    >>> random = np.random.default_rng(0)
    >>> sex, noise = random.choice(["f", "m"], 6000), random.normal(size=(2, 6000))
    >>> X = pd.DataFrame({"sex": sex, "height": noise[0] + (sex == "m"), "score": noise[1]})
    >>> FairSelector(sensitive=["sex"]).fit(X).get_feature_names_out().tolist()
    ['score']
    """

    def __init__(
        self,
        sensitive: OneOrMore = None,
        admissible: OneOrMore = None,
        *,
        method: str = "audit",
        graph: Any = None,
        tolerance: float = 0.002,
        confidence: float = 0.95,
        min_group_share: float = 0.001,
        admit: OneOrMore = None,
        details: bool = False,
        test: Any = None,
        alpha: float = 0.05,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.sensitive = sensitive
        self.admissible = admissible
        self.method = method
        self.graph = graph
        self.tolerance = tolerance
        self.confidence = confidence
        self.min_group_share = min_group_share
        self.admit = admit
        self.details = details
        self.test = test
        self.alpha = alpha
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any = None) -> Self:
        """Audit the columns of `X`. The verdicts do not depend on `y`, though phase 2 and the details do."""
        one_of(self.method, ["audit", *_PUBLISHED], "method")
        if self.method == "audit" and self.test is not None:
            raise InputError("test is an option of method='seqsel' and 'grpsel'. An audit has its own.")
        if self.graph is not None and self.test is not None:
            raise InputError(f"For method={self.method!r} a graph is the test. Give graph or test, not both.")
        frame = as_frame(X)
        self._check(X, reset=True)
        if min(frame.shape) < 2:
            raise InputError(
                f"An audit needs two rows and two columns, not {len(frame)} sample(s) of {frame.shape[1]} "
                "feature(s)."
            )
        names, target = list(frame.columns), None
        if y is not None and (self.method in _PUBLISHED or self.details or self.admit):
            if (labels := as_array(y)).shape not in ((len(frame),), (len(frame), 1)):
                raise InputError(
                    f"y needs a label for each of {len(frame)} rows, but has shape {labels.shape}."
                )
            target = str(getattr(y, "name", None) or "y")
            while target in names:
                target += "'"
            frame = frame.assign(**{target: pd.Series(labels.ravel(), frame.index).infer_objects()})
        shared = {
            "target": target,
            "sensitive": self.sensitive,
            "admissible": self.admissible,
            "random_state": self.random_state,
        }
        self.report_ = self._run(frame, shared)
        self.support_ = np.isin(names, self.report_.usable)
        return self

    def transform(self, X: Any) -> Any:
        """The usable columns, in their order in `X`."""
        check_is_fitted(self)
        return _safe_indexing(self._check(X, reset=False), np.flatnonzero(self.support_), axis=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.sparse, tags.target_tags.required = True, False, False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_

    def _check(self, X: Any, *, reset: bool) -> Any:
        """The table, once its columns are recorded or found to be those that were fitted on."""
        if isinstance(X, dict):
            X = as_frame(X)
        elif isinstance(X, list | tuple | np.ma.MaskedArray):
            X = as_frame(X).to_numpy()
        if hasattr(X, "columns"):
            self._check_columns(X, reset)
            return X
        try:
            return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from None

    def _run(self, frame: pd.DataFrame, shared: dict[str, Any]) -> Any:
        if self.method in _PUBLISHED:
            test = self.test if self.graph is None else as_dag(self.graph)
            return _PUBLISHED[self.method](frame, test=test, alpha=self.alpha, **shared)
        report = audit(
            frame,
            graph=self.graph,
            tolerance=self.tolerance,
            confidence=self.confidence,
            min_group_share=self.min_group_share,
            admit=self.admit,
            details=self.details or bool(self.admit),
            n_jobs=self.n_jobs,
            progress=self.progress,
            **shared,
        )
        # Nobody reads the report of a pipeline's step unless told to.
        if not report.selected and (undecided := report.counts[UNDECIDED]):
            summary = f"No candidate was selected, and {undecided} remain undecided: see report_."
            warnings.warn(" ".join([summary, *report.cautions]), stacklevel=3)
        return report
