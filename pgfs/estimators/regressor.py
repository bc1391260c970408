"""Learning, from a table and a price list, which values to buy to estimate each case's number."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import pandas as pd
from sklearn.base import RegressorMixin

from pgfs._utils.arrays import Floats
from pgfs._utils.options import Seed
from pgfs.acquisition.policies.registry import AnyPolicy
from pgfs.estimators.base import AS_IT_IS, AcquisitionEstimator, AnyCosts
from pgfs.estimators.frontier import measure_numbers


class AcquisitionRegressor(RegressorMixin, AcquisitionEstimator):
    """A regressor that buys, for each case, only the values worth their price.

    It has the calls of `AcquisitionClassifier`. A result's `decision` is the estimate, and it has a `spread`
    and an `interval`.

    Parameters
    ----------
    costs : number, mapping, DataFrame or Costs, default 1
        Every column needs a price. Those at 0 are free, and are always read.
    error_cost : float, optional
        The price of a squared unit of error: at 4, being off by 10 costs 400. With no budget or precision
        either, the target's whole variance costs 100 times the dearest test.
    budget : float, optional
        A cap on each case's bill.
    mean_budget : float, optional
        A cap on the average bill over cases like the training rows.
    precision : float, optional
        Stop once the estimate's spread, a standard deviation in the target's units, is at most this.
    informative_missing : bool or list of str, default False
        The columns in which an empty cell means that a lookup found nothing. It is then paid for, and is
        evidence. Elsewhere it means that the value cannot be had.
    features : list of str, optional
        The only columns to learn from, buy or use.
    max_features : int, default 40
        The most columns that are for sale, a panel counting as one. Free columns are kept besides.
    deciders : list of str or estimators
        The predictors that are stacked with the network: any of "gaussians", "trees", "ridge", "additive",
        "masked-trees" and "perceptron", which by default are all tried, and any scikit-learn estimators.
    policy : str or Policy, default "auto"
        What picks the next feature, as in `Acquirer`. It sees the target as a few ranges.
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
    n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = AcquisitionRegressor(mean_budget=3).fit(X[:350], y[:350])
    >>> low, high = (result := model.acquire(X.iloc[-1])).interval(0.9)
    >>> low < result.decision < high, model.score(X[350:], y[350:]) > 0.4
    (True, True)
    """

    _TASK = "regression"
    _LIMITS = "error_cost", "budget", "mean_budget", "precision"

    def __init__(
        self,
        costs: AnyCosts = None,
        *,
        error_cost: float | None = None,
        budget: float | None = None,
        mean_budget: float | None = None,
        precision: float | None = None,
        informative_missing: bool | Iterable[str] = False,
        features: Iterable[str] | None = None,
        max_features: int = 40,
        deciders: Sequence[Any] = ("gaussians", "trees", "ridge", "additive", "masked-trees", "perceptron"),
        policy: AnyPolicy = "auto",
        cv: Any = None,
        n_jobs: int | None = None,
        progress: bool = True,
        random_state: Seed = 0,
    ) -> None:
        self.costs = costs
        self.error_cost = error_cost
        self.budget = budget
        self.mean_budget = mean_budget
        self.precision = precision
        self.informative_missing = informative_missing
        self.features = features
        self.max_features = max_features
        self.deciders = deciders
        self.policy = policy
        self.cv = cv
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def predict(self, X: Any) -> Floats:
        """Estimate each row's target, from the values that the policy would buy and no others.

        Parameters
        ----------
        X : DataFrame or array
            The cases.

        Returns
        -------
        ndarray
            The estimates.

        Raises
        ------
        InputError
            If a column is absent, or a cell cannot be used.
        """
        return self.acquire_many(self._frame(X)).decisions.to_numpy(copy=True)

    def with_budget(
        self,
        mean_budget: float | None = AS_IT_IS,
        *,
        budget: float | None = AS_IT_IS,
        error_cost: float | None = AS_IT_IS,
        precision: float | None = AS_IT_IS,
    ) -> Self:
        """Copy the model at another operating point, without refitting. Other limits stay; None lifts one.

        Parameters
        ----------
        mean_budget : float or None, optional
            A cap on the average bill.
        budget : float or None, optional
            A cap on each bill.
        error_cost : float or None, optional
            The price of a squared unit of error.
        precision : float or None, optional
            The spread at which to stop.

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
            mean_budget=mean_budget, budget=budget, error_cost=error_cost, precision=precision
        )

    def _measure(self, frame: pd.DataFrame, y: Any) -> dict[str, float]:
        return measure_numbers(self._acquirer, frame, y)
