"""Learning, from a table and a price list, which values to buy to decide each case's class."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from pgfs._utils.options import Seed
from pgfs.acquisition.metrics import hits
from pgfs.acquisition.objective import ErrorCost
from pgfs.acquisition.policies.registry import AnyPolicy
from pgfs.errors import InputError
from pgfs.estimators.base import AS_IT_IS, AcquisitionEstimator, AnyCosts
from pgfs.estimators.frontier import measure_classes
from pgfs.estimators.model import Learned, NetworkModel


class AcquisitionClassifier(ClassifierMixin, AcquisitionEstimator):
    """A classifier that buys, for each case, only the values worth their price.

    It takes raw tables of numbers, text, categories, booleans and empty cells. An ensemble predicts from
    whatever has been bought, and a rule fitted on held-out rows says when to stop. Nothing else in a row is
    ever used.

    Parameters
    ----------
    costs : number, mapping, DataFrame or Costs, default 1
        Every column needs a price. Those at 0 are free, and are always read.
    error_cost : number, {truth: cost}, "balanced" or DataFrame of truth by decision, optional
        The price of a wrong decision. With no budget or confidence either, it is 100 times the dearest test,
        and more if a class is rare.
    budget : float, optional
        A cap on each case's bill.
    mean_budget : float, optional
        A cap on the average bill over cases like the training rows.
    confidence : float, optional
        Stop once a class is this likely.
    min_recall : {class: recall}, optional
        Spend and decide so that at least this share of a class is found, with a margin for chance.
    objective : {"errors", "log_loss"}, default "errors"
        Whether to spend on right decisions or on good probabilities. For the latter, a nat of log loss costs
        as much as an average error.
    prevalence : {class: share}, optional
        Replaces the training rows' class shares. One class may be left out, and gets the rest.
    informative_missing : bool or list of str, default False
        The columns in which an empty cell means that a lookup found nothing. It is then paid for, and is
        evidence. Elsewhere it means that the value cannot be had.
    features : list of str, optional
        The only columns to learn from, buy or use.
    max_features : int, default 40
        The most columns that are for sale, a panel counting as one. Free columns are kept besides.
    deciders : list of str or estimators
        The predictors that are stacked with the network: any of "gaussians", "linear", "trees",
        "additive", "masked-trees" and "perceptron", which by default are all tried, and any
        scikit-learn estimators.
    classifiers : mapping or list, optional
        Who else may be handed a case, where that is expected to save more than it costs: classifiers,
        (classifier, price) pairs and `Person`s.
    policy : str or Policy, default "auto"
        What picks the next feature, as in `Acquirer`. "auto" takes whichever way does best on held-out rows.
        A published method, such as "etana", brings its own model, and uses no `deciders` or `max_features`.
    aim : {"all", "most"}, default "all"
        Where `y` has several columns: to get every target right, or as many as possible.
    cv : int, splitter or list of splits, optional
        The folds on which the model is checked and calibrated. By default four or five.
    n_jobs : int, optional
        The number of joblib's workers, for fitting and for batches. Results do not depend on it.
    progress : bool, default True
        Whether a long fit shows a bar in a terminal or notebook.
    random_state : int, default 0
        Seeds the fit.

    Attributes
    ----------
    network_ : Network
        The latent-class network.
    features_ : tuple of str
        The columns that the model kept, and may buy.
    ranges_ : dict
        The least and greatest training value of each numeric feature.
    informative_missing_ : tuple of str
        The features in which an empty cell is a paid result.
    acquirer_ : Acquirer
        The model at its operating point.
    classes_ : ndarray or list of ndarray
        The classes, of each target if there are several.
    n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> model = AcquisitionClassifier(mean_budget=3).fit(X[::2], y[::2])
    >>> batch = model.acquire_many(X[1::2])
    >>> bool(batch.costs.mean() < 4), bool((batch.decisions == y[1::2]).mean() > 0.85)
    (True, True)
    """

    _TASK = "classification"
    _LIMITS = "error_cost", "budget", "mean_budget", "confidence", "min_recall"
    _AIMS = "objective", "aim"
    _is_clone = False

    def __init__(
        self,
        costs: AnyCosts = None,
        *,
        error_cost: ErrorCost | None = None,
        budget: float | None = None,
        mean_budget: float | None = None,
        confidence: float | None = None,
        min_recall: Mapping[Any, float] | None = None,
        objective: Literal["errors", "log_loss"] = "errors",
        prevalence: Mapping[Any, float] | pd.Series | None = None,
        informative_missing: bool | Iterable[str] = False,
        features: Iterable[str] | None = None,
        max_features: int = 40,
        deciders: Sequence[Any] = ("gaussians", "linear", "trees", "additive", "masked-trees", "perceptron"),
        classifiers: Mapping[str, Any] | Sequence[Any] | None = None,
        policy: AnyPolicy = "auto",
        aim: Literal["all", "most"] = "all",
        cv: Any = None,
        n_jobs: int | None = None,
        progress: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.costs = costs
        self.error_cost = error_cost
        self.budget = budget
        self.mean_budget = mean_budget
        self.confidence = confidence
        self.min_recall = min_recall
        self.objective = objective
        self.prevalence = prevalence
        self.informative_missing = informative_missing
        self.features = features
        self.max_features = max_features
        self.deciders = deciders
        self.classifiers = classifiers
        self.policy = policy
        self.aim = aim
        self.cv = cv
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def predict(self, X: Any) -> NDArray[Any]:
        """Decide each row, from the values that the policy would buy and no others.

        Parameters
        ----------
        X : DataFrame or array
            The cases.

        Returns
        -------
        ndarray
            Each row's class, or a column for each target.

        Raises
        ------
        InputError
            If a column is absent, or a cell cannot be used.
        """
        batch = self.acquire_many(self._frame(X))
        if isinstance(self.classes_, list):
            return batch.decisions.to_numpy(copy=True)
        return self.classes_[batch.states[:, 0]]

    def predict_proba(self, X: Any) -> Any:
        """Give each row's posterior, from only what the policy would buy.

        Parameters
        ----------
        X : DataFrame or array
            The cases.

        Returns
        -------
        ndarray or list of ndarray
            By row and class; with several targets, one such for each.

        Raises
        ------
        InputError
            If a column is absent, or a cell cannot be used.
        """
        posteriors = self.acquire_many(self._frame(X)).posteriors.to_numpy(copy=True)
        if isinstance(self.classes_, list):
            return np.hsplit(posteriors, np.cumsum([len(classes) for classes in self.classes_[:-1]]))
        return posteriors

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : DataFrame or array
            The cases.
        y : Series, array or DataFrame
            Their classes.
        sample_weight : array, optional
            How much each row counts.

        Returns
        -------
        float
            The share decided rightly. With several targets it is global accuracy, or mean accuracy if that is
            the `aim`.

        Raises
        ------
        InputError
            If a column is absent, or a cell cannot be used.
        """
        if not self._acquirer.problem.target.is_list:
            return super().score(X, y, sample_weight)
        right = hits(y, self.acquire_many(self._frame(X)))
        return float(
            np.average(right.all(axis=1) if self.aim == "all" else right.mean(axis=1), weights=sample_weight)
        )

    def with_budget(
        self,
        mean_budget: float | None = AS_IT_IS,
        *,
        budget: float | None = AS_IT_IS,
        error_cost: ErrorCost | None = AS_IT_IS,
        confidence: float | None = AS_IT_IS,
        min_recall: Mapping[Any, float] | None = AS_IT_IS,
    ) -> Self:
        """Copy the model at another operating point, without refitting. Other limits stay; None lifts one.

        Parameters
        ----------
        mean_budget : float or None, optional
            A cap on the average bill.
        budget : float or None, optional
            A cap on each bill.
        error_cost : number, mapping, "balanced", DataFrame or None, optional
            The price of a wrong decision.
        confidence : float or None, optional
            Stop once a class is this likely.
        min_recall : {class: recall} or None, optional
            The share of a class that must be found.

        Returns
        -------
        Self
            The copy.

        Raises
        ------
        InputError
            If a limit cannot be used or met.
        """
        return self._with_limits(
            mean_budget=mean_budget,
            budget=budget,
            error_cost=error_cost,
            confidence=confidence,
            min_recall=min_recall,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        # That tag promises each target's likeliest class, which the likeliest combination need not have.
        tags.target_tags.multi_output = self.aim == "most"
        return tags

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        if any(
            isinstance(own, Mapping | pd.Series | pd.DataFrame)
            for own in (self.prevalence, self.error_cost, self.min_recall)
        ):
            twin._is_clone = True
        return twin

    def _check_targets(self, y: Any) -> None:
        """`cross_val_predict` and scikit-learn's ensembles clone a model, and renumber its classes from 0.

        A setting that names only some of the classes could then land on another class, unnoticed.
        """
        if not (
            self._is_clone and isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind == "i" and len(y)
        ):
            return
        if not np.array_equal(numbers := np.unique(y), np.arange(len(numbers))):
            return
        for name in ("error_cost", "prevalence", "min_recall"):
            setting = getattr(self, name)
            keys = (
                {*map(str, setting.keys())}
                if isinstance(setting, Mapping | pd.Series | pd.DataFrame)
                else None
            )
            if keys is not None and keys != {*map(str, numbers)}:
                unsure = " (a recall of 0 asks for nothing)" if name == "min_recall" else ""
                raise InputError(
                    f"{name} names the classes {sorted(keys)}, but y is numbered 0 to {numbers[-1]}, perhaps "
                    "by cross_val_predict or an ensemble, in sorted order. "
                    f"Name every class by that number{unsure}."
                )

    def _measure(self, frame: pd.DataFrame, y: Any) -> dict[str, float]:
        return measure_classes(self._acquirer, frame, y)

    def _adopt(self, learned: Learned | NetworkModel, named: bool) -> Self:
        target = super()._adopt(learned, named).acquirer_.problem.target
        classes = [pd.Index(coder.labels).to_numpy() for coder in target.coders]
        self.classes_: Any = classes if target.is_list else classes[0]
        return self
