"""Learning, from a table and a price list, which values to buy for each case."""

import copy
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pgfs._utils.options import Seed
from pgfs.acquisition.batches import KnownColumns
from pgfs.acquisition.instances import Instance
from pgfs.acquisition.metrics import hits
from pgfs.acquisition.objective import ErrorCost
from pgfs.acquisition.policies.registry import AnyPolicy, resolve_policy
from pgfs.acquisition.session import Known, Session
from pgfs.costs.costs import Costs
from pgfs.errors import InputError
from pgfs.estimators.acquirer import LearnedAcquirer
from pgfs.estimators.base import TableAcquirer
from pgfs.estimators.fitting import OPERATING_POINT, learn
from pgfs.estimators.frontier import measure, usual_budgets
from pgfs.estimators.model import Learned, Plain
from pgfs.estimators.plain import PlainAcquirer
from pgfs.estimators.predictors.committee import DECIDERS
from pgfs.estimators.results import LearnedBatch, LearnedResult
from pgfs.estimators.saving import save_classifier
from pgfs.io.files import FilePath
from pgfs.tables.frames import as_frame, has_names, is_dask

Case = Instance | Sequence[Any] | np.ndarray

_AS_IT_IS: Any = ...


class AcquisitionClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that buys, for each case, only the values worth their price.

    It takes raw tables of numbers, text, categories, booleans and empty cells. A latent-class network picks
    each next feature, a rule fitted on held-out rows says when to stop, and the network and the `deciders`
    pool their opinions of what was bought. Nothing else in a row is ever used.

    Parameters
    ----------
    costs : number, mapping, DataFrame or Costs, default 1
        Every column needs a price.
    error_cost : number, {truth: cost}, "balanced" or DataFrame of truth by decision
        The price of a wrong decision. With no budget or confidence either, 100 times the dearest test,
        and more if a class is rare.
    budget, mean_budget : number
        A cap on each case's bill, and one on the average over cases like the training rows.
    confidence : number
        Stop once a class is this likely.
    prevalence : {class: share}
        Replaces the training rows' class shares. One class may be left out, and gets the rest.
    features : list of names
        The only columns to learn from, buy or use.
    max_features : int
        A wider table is screened down to at most this many columns.
    deciders : list of "gaussians", "linear" and "trees"
        With none, the network decides alone.
    classifiers : mapping or list of classifiers, (classifier, price) pairs and `Person`s
        Who else may be handed a case, where that is expected to save more than it costs.
    policy : str or Policy
        What picks the next feature, as in `Acquirer`. "auto" looks ahead if held-out rows show that it pays.
        A published method, such as "etana", brings its own model, and uses no `deciders` or `max_features`.
    aim : {"all", "most"}
        Where `y` has several columns: to get every target right, or as many as possible.
    n_jobs : int
        joblib's workers, for fitting and for batches. Results do not depend on it.
    progress : bool
        Whether a long fit shows a bar in a terminal or notebook.
    random_state : int

    Attributes
    ----------
    network_ : Network
    features_ : tuple of str
        The columns that the model kept, and may buy.
    classes_, n_features_in_, feature_names_in_
        As elsewhere in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = AcquisitionClassifier(mean_budget=3).fit(X[::2], y[::2])
    >>> batch = model.acquire_many(X[1::2])
    >>> bool(batch.costs.mean() < 4), bool((batch.decisions == y[1::2]).mean() > 0.85)
    (True, True)
    """

    def __init__(
        self,
        costs: Costs | float | Mapping[str, float] | pd.Series | pd.DataFrame | None = None,
        *,
        error_cost: ErrorCost | None = None,
        budget: float | None = None,
        mean_budget: float | None = None,
        confidence: float | None = None,
        prevalence: Mapping[Any, float] | pd.Series | None = None,
        features: Iterable[str] | None = None,
        max_features: int = 40,
        deciders: Sequence[str] = tuple(DECIDERS),
        classifiers: Mapping[str, Any] | Sequence[Any] | None = None,
        policy: AnyPolicy = "auto",
        aim: Literal["all", "most"] = "all",
        n_jobs: int | None = None,
        progress: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.costs = costs
        self.error_cost = error_cost
        self.budget = budget
        self.mean_budget = mean_budget
        self.confidence = confidence
        self.prevalence = prevalence
        self.features = features
        self.max_features = max_features
        self.deciders = deciders
        self.classifiers = classifiers
        self.policy = policy
        self.aim = aim
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from rows whose values are all at hand. Training costs nothing."""
        return self._adopt(learn(X, y, self.get_params(deep=False)), has_names(X))

    def acquire(self, instance: Case, known: Known = None) -> LearnedResult:
        """Decide one case, reading a value only when it is bought. See `Acquirer.acquire`."""
        return cast(LearnedResult, self._acquirer.acquire(self._instance(instance), known))

    async def acquire_async(
        self, fetch: Callable[[str], Awaitable[Any]] | Case, known: Known = None
    ) -> LearnedResult:
        """`acquire`, for a function whose values must be awaited."""
        return cast(LearnedResult, await self._acquirer.acquire_async(self._instance(fetch), known))

    def acquire_many(self, X: Any, known: KnownColumns = None) -> LearnedBatch:
        """Decide every row of a table, as `acquire` would."""
        frame = X if is_dask(X) else self._frame(X)
        return cast(LearnedBatch, self._acquirer.acquire_many(frame, known, n_jobs=self.n_jobs))

    def start(self, known: Known = None) -> Session:
        """Begin a case whose values a person or a device will give."""
        return self._acquirer.start(known)

    def resume(self, text: str | bytes) -> Session:
        """Go on with a session from its `to_json`."""
        return self._acquirer.resume(text)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's decision, from the values that the policy would buy and no others."""
        batch = self.acquire_many(self._frame(X))
        if isinstance(self.classes_, list):
            return batch.decisions.to_numpy(copy=True)
        return self.classes_[batch.states[:, 0]]

    def predict_proba(self, X: Any) -> Any:
        """Each row's posterior, from only what the policy would buy; with several targets, a list of such."""
        posteriors = self.acquire_many(self._frame(X)).posteriors.to_numpy(copy=True)
        if isinstance(self.classes_, list):
            return np.hsplit(posteriors, np.cumsum([len(classes) for classes in self.classes_[:-1]]))
        return posteriors

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. With several targets it is global accuracy, or mean accuracy if that is the `aim`."""
        if not self._acquirer.problem.target.is_list:
            return super().score(X, y, sample_weight)
        right = hits(y, self.acquire_many(self._frame(X)))
        return float(
            np.average(right.all(axis=1) if self.aim == "all" else right.mean(axis=1), weights=sample_weight)
        )

    def with_budget(
        self,
        mean_budget: float | None = _AS_IT_IS,
        *,
        budget: float | None = _AS_IT_IS,
        error_cost: ErrorCost | None = _AS_IT_IS,
        confidence: float | None = _AS_IT_IS,
    ) -> Self:
        """A copy at another operating point, without refitting. Other limits stay; None lifts one."""
        learned = self._acquirer.learned
        changes = {
            "mean_budget": mean_budget,
            "budget": budget,
            "error_cost": error_cost,
            "confidence": confidence,
        }
        twin = copy.copy(self).set_params(
            **{name: value for name, value in changes.items() if value is not _AS_IT_IS}
        )
        return twin._adopt(learned, hasattr(self, "feature_names_in_"))

    def frontier(self, X: Any, y: Any, mean_budgets: Iterable[float] | None = None) -> pd.DataFrame:
        """For each of a range of mean budgets: mean cost and features, accuracy, recall by class, and loss.

        Loss is the bill plus the cost of errors. The model's other settings hold throughout, so with an
        `error_cost` the curve ends where buying more stops paying.
        """
        frame = self._frame(X)
        budgets = usual_budgets(self._acquirer.spends()) if mean_budgets is None else mean_budgets
        return pd.DataFrame(
            [
                {"mean_budget": limit, **measure(self.with_budget(limit).acquirer_, frame, y)}
                for limit in budgets
            ]
        )

    def select(self, instance: Case, k: int | None = None) -> list[str]:
        """With all of a case's values at hand, the `k` that decide it. See `Acquirer.select`."""
        return self._acquirer.select(self._instance(instance), k)

    def select_many(self, X: Any, k: int | None = None) -> pd.DataFrame:
        """`select` for every row, as a boolean frame with all the training table's columns."""
        selected = self._acquirer.select_many(self._frame(X), k)
        return selected.reindex(columns=list(self._acquirer.learned.columns), fill_value=False)

    def save(self, path: FilePath) -> None:
        """Write one file of arrays and JSON, for `pgfs.load`."""
        save_classifier(
            path, self.get_params(deep=False), self._acquirer.learned, hasattr(self, "feature_names_in_")
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        tags.classifier_tags.multi_label = True
        # That tag promises each target's likeliest class, which the likeliest combination need not have.
        tags.target_tags.multi_output = self.aim == "most"
        return tags

    @property
    def _acquirer(self) -> TableAcquirer:
        if "acquirer_" not in vars(self):
            check_is_fitted(self)
        return self.acquirer_

    def _adopt(self, learned: Learned | Plain, named: bool) -> Self:
        kind: Any = PlainAcquirer if isinstance(learned, Plain) else LearnedAcquirer
        point = {name: getattr(self, name) for name in OPERATING_POINT}
        self.acquirer_: TableAcquirer = kind(learned, **point | {"policy": resolve_policy(self.policy)})
        self.network_, self.features_ = self.acquirer_.network, self.acquirer_.features
        target = self.acquirer_.problem.target
        classes = [pd.Index(coder.labels).to_numpy() for coder in target.coders]
        self.classes_: Any = classes if target.is_list else classes[0]
        self.n_features_in_ = len(learned.columns)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(learned.columns, object)
        return self

    def _frame(self, X: Any) -> pd.DataFrame:
        """Columns are matched by name where both sides have names, and otherwise by position."""
        columns, frame = self._acquirer.learned.columns, as_frame(X)
        is_named = has_names(X) or not frame.columns.str.fullmatch(r"x\d+").all()
        if is_named and (hasattr(self, "feature_names_in_") or frame.columns.isin(columns).any()):
            return frame
        if frame.shape[1] != len(columns):
            raise InputError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(columns)} features as input."
            )
        return frame.set_axis(columns, axis=1)

    def _instance(self, instance: Any) -> Any:
        is_row = isinstance(instance, list | tuple | np.ndarray) and np.ndim(instance) == 1
        if is_row or (isinstance(instance, pd.Series) and isinstance(instance.index, pd.RangeIndex)):
            columns = self._acquirer.learned.columns
            if len(instance) != len(columns):
                raise InputError(f"A row without names needs all {len(columns)} values, not {len(instance)}.")
            return dict(zip(columns, instance, strict=True))
        return instance
