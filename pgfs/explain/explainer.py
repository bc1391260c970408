"""Every analysis of a policy, behind one object."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pandas as pd

from pgfs._utils.options import workers
from pgfs._utils.seeds import Seed
from pgfs.acquisition.results import Result
from pgfs.acquisition.session import Known
from pgfs.errors import InputError
from pgfs.explain import case as one_case
from pgfs.explain import purchases
from pgfs.explain.analysis import Analysis
from pgfs.explain.flowchart import flowchart
from pgfs.explain.folds import Fold, refit_on_folds, stability
from pgfs.explain.neighbourhood import neighbourhood
from pgfs.explain.study import Study


class Explainer:
    """Shows what a policy buys and why. Each method returns an `Analysis`, with a `frame` and a `plot`.

    Parameters
    ----------
    model : Acquirer or fitted AcquisitionClassifier
    X : table
        The cases to examine. By default, 5,000 are drawn from the model's network.
    y : labels
        By default, the target's column of `X`. Only accuracy and Gini impurity need them.
    cv : int, splitter or list of (training, held-out) positions
        For the two stabilities and the frontier, which refit a classifier once for each fold.
    n_jobs, progress
        For those fits.
    random_state : int

    Examples
    --------
    >>> import pgfs
    >>> acquirer = pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs(), error_cost=1000)
    >>> explainer = Explainer(acquirer)
    >>> explainer.flowchart().frame.loc[1, "feature"]
    'fever'
    >>> case = {"fever": "no", "cough": "ringing", "chest scan": "cloudy"}
    >>> explainer.counterfactuals(case).frame.query("changes")["feature"].tolist()
    ['chest scan']
    """

    def __init__(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        cv: Any = 5,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.study = Study(model, X, y, random_state)
        self._fold_settings = cv, workers(n_jobs), progress

    def summary(self) -> pd.Series:
        """The number of cases, mean features and bill, and given labels, accuracy and recall by class."""
        return self.study.summary()

    def flowchart(self, max_boxes: int = 25) -> Analysis:
        """The common paths, with the share of cases on each."""
        return flowchart(self.study, max_boxes)

    def sparsity(self) -> Analysis:
        """For each number of features bought: how many cases, their bill and their accuracy."""
        return purchases.sparsity(self.study)

    def importance(self) -> Analysis:
        """How many of the cases that ended in each decision bought each feature."""
        return purchases.importance(self.study)

    def partial_dependence(self, feature: str, values: Iterable[Any] | None = None) -> Analysis:
        """The mean belief and bill with a feature set to each value, rerunning up to 1,000 cases.

        `values` are by default its states, or quantiles of its numbers.
        """
        return purchases.partial_dependence(self.study, feature, values)

    def deciders(self) -> Analysis:
        """The share of cases that each classifier or person decided."""
        return purchases.decider_shares(self.study)

    def gini_reduction(self) -> Analysis:
        """For each case, the mean Gini impurity reduction of the features that it bought."""
        return purchases.gini_reduction(self.study)

    def sparsity_stability(self) -> Analysis:
        """The mean number of features bought, fold by fold."""
        return stability(self.study, self._folds, "mean_features")

    def accuracy_stability(self) -> Analysis:
        """Held-out accuracy, fold by fold."""
        return stability(self.study, self._folds, "accuracy")

    def frontier(self) -> Analysis:
        """Accuracy against spend, beside a decision tree, L1 logistic regression and boosting."""
        from pgfs.explain.frontier import frontier  # it loads scikit-learn

        return frontier(self.study, self._folds)

    def network(self, max_variables: int = 50) -> Analysis:
        """The variables nearest the target, with their parents, prices and how often each is bought."""
        return neighbourhood(self.study, max_variables)

    def path(self, case: Any, known: Known = None) -> Analysis:
        """One case's steps, each with its weight of evidence. `case` is an instance or its `Result`."""
        return one_case.path(self._result(case, known))

    def factors(self, case: Any, known: Known = None) -> Analysis:
        """For each of a case's values, its probability under each class."""
        return one_case.factors(self.study.acquirer, self._result(case, known))

    def passed_over(self, case: Any, known: Known = None) -> Analysis:
        """What a case did not buy, and why."""
        return one_case.passed_over(self.study.acquirer, self._result(case, known))

    def counterfactuals(self, case: Any, known: Known = None) -> Analysis:
        """The decision, had one of the values that a case bought been different."""
        return one_case.counterfactuals(self.study.acquirer, self._result(case, known))

    @cached_property
    def _folds(self) -> list[Fold]:
        return refit_on_folds(self.study, *self._fold_settings)

    def _result(self, case: Any, known: Known) -> Result:
        if not isinstance(case, Result):
            return self.study.model.acquire(case, known)
        if case.terms.features != self.study.acquirer.features or known is not None:
            raise InputError("A result must come from this model, and already holds what was known.")
        return case
