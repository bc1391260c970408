"""A fairness audit as a step of a scikit-learn pipeline."""

import warnings
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.validation import check_is_fitted, validate_data

from pgfs._utils.arrays import Flags
from pgfs._utils.names import OneOrMore
from pgfs._utils.options import Seed, one_of
from pgfs.errors import InputError, InputWarning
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

    Parameters
    ----------
    sensitive : str or list of str
        The protected columns.
    admissible : str or list of str, optional
        The columns through which the sensitive ones may act.
    repair : bool, default=False
        Whether to keep repaired columns too, in their coarser form. See `AuditReport.transform`.
    groups : str or list of str, optional
        The columns of IDs that say which rows belong to one person. They are dropped.
    method : {"audit", "seqsel", "grpsel"}, default="audit"
        The function that selects. The last two take only `graph`, `test`, `alpha` and `random_state`.
    graph : CausalDAG or Network, optional
        As in `audit`.
    tolerance : float, default=0.002
        As in `audit`.
    confidence : float, default=0.95
        As in `audit`.
    min_group_share : float, default=0.001
        As in `audit`.
    admit : str or list of str, optional
        As in `audit`.
    details : bool, default=False
        As in `audit`.
    test : str or callable, optional
        As in `seqsel`.
    alpha : float, default=0.05
        As in `seqsel`.
    random_state : int, Generator or None, default=0
        As in `audit`.
    n_jobs : int, optional
        As in `audit`.
    progress : bool, default=True
        As in `audit`.

    Attributes
    ----------
    report_ : AuditReport or PhaseSelection
        What `method` returned.
    support_ : ndarray of bool
        Whether each column is kept.

    Examples
    --------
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
        repair: bool = False,
        groups: OneOrMore = None,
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
        self.repair = repair
        self.groups = groups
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

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Audit the columns of a table.

        Parameters
        ----------
        X : DataFrame or array
            The table, with its sensitive columns.
        y : array-like, optional
            The labels. No verdict depends on them, but phase 2, the repairs and the details do.
        groups : array-like, optional
            Each row's person or other unit, if that is no column of `X`.

        Returns
        -------
        FairSelector
            Itself, fitted.

        Raises
        ------
        InputError
            If the options contradict each other, or `audit` refuses the table.
        """
        one_of(self.method, ["audit", *_PUBLISHED], "method")
        if self.method == "audit" and self.test is not None:
            raise InputError("test is an option of method='seqsel' and 'grpsel'. An audit has its own.")
        if self.graph is not None and self.test is not None:
            raise InputError(f"For method={self.method!r} a graph is the test. Give graph or test, not both.")
        if groups is not None and self.groups is not None:
            raise InputError("groups was given both to the selector and to fit. Give it once.")
        groups = self.groups if groups is None else groups
        if self.method != "audit" and (self.repair or groups is not None):
            raise InputError(f"repair and groups are options of method='audit', not of {self.method!r}.")
        frame = as_frame(X)
        self._check(X, reset=True)
        if min(frame.shape) < 2:
            raise InputError(
                f"An audit needs two rows and two columns, not {len(frame)} sample(s) of {frame.shape[1]} "
                "feature(s)."
            )
        names, target = list(frame.columns), None
        if y is not None and (self.method in _PUBLISHED or self.details or self.admit or self.repair):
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
        self.report_ = self._run(frame, shared, groups)
        self._repaired = self.report_.repairs.index.tolist() if self.repair else []
        self.support_ = np.isin(names, self.report_.usable + self._repaired)
        self._kept = list(compress(names, self.support_))
        return self

    def transform(self, X: Any) -> Any:
        """Keep the usable columns, and with `repair` the repaired ones.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the columns that `fit` saw. The sensitive ones are not read.

        Returns
        -------
        DataFrame or array
            Those columns in their order in `X`, in the same kind of table.

        Raises
        ------
        InputError
            If the columns are not those that were fitted on.
        """
        check_is_fitted(self)
        kept = _safe_indexing(self._check(X, reset=False), np.flatnonzero(self.support_), axis=1)
        if not self._repaired:
            return kept
        frame = self.report_.transform(as_frame(kept).set_axis(self._kept, axis=1))[self._kept]
        if isinstance(kept, pd.DataFrame):
            return frame.set_axis(kept.columns, axis=1)
        if hasattr(kept, "with_columns"):  # polars
            return kept.with_columns(type(kept)(frame[self._repaired].to_dict("list")).get_columns())
        return frame.to_numpy(kept.dtype if kept.dtype.kind in "iuf" else object)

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

    def _run(self, frame: pd.DataFrame, shared: dict[str, Any], groups: Any) -> Any:
        if self.method in _PUBLISHED:
            test = self.test if self.graph is None else as_dag(self.graph)
            return _PUBLISHED[self.method](frame, test=test, alpha=self.alpha, **shared)
        report = audit(
            frame,
            groups=groups,
            graph=self.graph,
            tolerance=self.tolerance,
            confidence=self.confidence,
            min_group_share=self.min_group_share,
            admit=self.admit,
            details=self.details or bool(self.admit),
            repair=self.repair,
            n_jobs=self.n_jobs,
            progress=self.progress,
            **shared,
        )
        # Nobody reads the report of a pipeline's step unless told to.
        if not report.selected and not report._forms and (undecided := report.counts[UNDECIDED]):
            summary = f"No candidate was selected, and {undecided} remain undecided: see report_."
            warnings.warn(InputWarning(" ".join([summary, *report.cautions])), stacklevel=3)
        return report
