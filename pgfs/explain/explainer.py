"""Every analysis of a policy, behind one object."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pandas as pd

from pgfs._utils.options import Seed, workers
from pgfs.acquisition.results import Result
from pgfs.acquisition.session import Known
from pgfs.errors import InputError
from pgfs.explain import case as one_case
from pgfs.explain import policy
from pgfs.explain.analysis import Analysis
from pgfs.explain.flowchart import flowchart
from pgfs.explain.held_out import Fold, frontier, refit_on_folds, stability
from pgfs.explain.study import Study


class Explainer:
    """Shows what a policy buys and why.

    Each view is an `Analysis`, with a `frame` and a `plot`.

    Parameters
    ----------
    model : Acquirer or fitted estimator
        The policy to examine.
    X : table, optional
        The cases to examine. By default, 5,000 are drawn from the model's network.
    y : array-like, optional
        The true labels. By default, the target's column of `X`.
    groups : array-like, optional
        Each row's patient or customer, whose rows then share a fold. By default, copies and near copies do.
    cv : int, splitter or list of (training, held-out) positions, default 5
        The folds of the held-out views, which refit an estimator once for each.
    random_state : int, default 0
        Seeds the drawn cases and the folds.
    n_jobs : int, optional
        The workers for those fits.
    progress : bool, default True
        Whether they show a bar.

    Raises
    ------
    InputError
        If the model is not fitted, or there are no cases.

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
        groups: Any = None,
        cv: Any = 5,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.study = Study(model, X, y, random_state, groups)
        self._fold_settings = cv, workers(n_jobs), progress

    def summary(self) -> pd.Series:
        """Sum up what the policy spends and how well it decides.

        Returns
        -------
        Series
            The number of cases, mean features and bill, and given labels, accuracy and recall by class.
        """
        return self.study.summary()

    def flowchart(self, max_boxes: int = 25) -> Analysis:
        """Chart the common paths, with the share of cases on each.

        Parameters
        ----------
        max_boxes : int, default 25
            The size of the chart. The busiest boxes are opened first.

        Returns
        -------
        Analysis
            A row a box: its parent, the answer that leads there, and its question or decision.
        """
        return flowchart(self.study, max_boxes)

    def sparsity(self) -> Analysis:
        """Count the features that cases buy.

        Returns
        -------
        Analysis
            For each number of features: how many cases, their bill and their accuracy.
        """
        return policy.sparsity(self.study)

    def importance(self) -> Analysis:
        """Count how often each feature is bought.

        Returns
        -------
        Analysis
            By feature and decision, the number of cases that bought it.
        """
        return policy.importance(self.study)

    def partial_dependence(self, feature: str, values: Iterable[Any] | None = None) -> Analysis:
        """Set a feature to one value in up to 1,000 cases, and decide them again.

        Parameters
        ----------
        feature : str
            One that can be bought.
        values : iterable, optional
            The values to try. By default its states, or quantiles of its numbers.

        Returns
        -------
        Analysis
            For each value, the mean belief and bill.

        Raises
        ------
        InputError
            If the feature cannot be bought, or cannot take a value.
        """
        return policy.partial_dependence(self.study, feature, values)

    def deciders(self) -> Analysis:
        """Show who decided the cases.

        Returns
        -------
        Analysis
            The share of cases that each classifier or person decided.
        """
        return policy.decider_shares(self.study)

    def gini_reduction(self) -> Analysis:
        """Measure how well each case's features separate the classes.

        Returns
        -------
        Analysis
            For each case, the mean Gini impurity reduction of the features that it bought.

        Raises
        ------
        InputError
            If there are no labels.
        """
        return policy.gini_reduction(self.study)

    def sparsity_stability(self) -> Analysis:
        """Show how spending changes with the training rows.

        Returns
        -------
        Analysis
            The mean number of features bought and the mean bill, fold by fold.

        Raises
        ------
        InputError
            If there are no labels, or a fitted model has no real rows to be refitted on.
        """
        return stability(self.study, self._folds, of_spend=True)

    def accuracy_stability(self) -> Analysis:
        """Show how accuracy changes with the training rows.

        Returns
        -------
        Analysis
            Held-out accuracy, fold by fold.

        Raises
        ------
        InputError
            If there are no labels, or a fitted model has no real rows to be refitted on.
        """
        return stability(self.study, self._folds, of_spend=False)

    def frontier(self) -> Analysis:
        """Set accuracy against spend, beside a decision tree, an L1 regression and boosting.

        Returns
        -------
        Analysis
            By method and setting, the held-out mean features, mean bill and accuracy.

        Raises
        ------
        InputError
            If there are no labels, or a fitted model has no real rows to be refitted on.
        """
        return frontier(self.study, self._folds)

    def network(self, max_variables: int = 50) -> Analysis:
        """Show the part of the network that lies nearest the target.

        Parameters
        ----------
        max_variables : int, default 50
            How many variables to show.

        Returns
        -------
        Analysis
            Each variable's parents and price, and how often it is bought.
        """
        return policy.neighbourhood(self.study, max_variables)

    def path(self, case: Any, known: Known = None) -> Analysis:
        """Retrace one case.

        Parameters
        ----------
        case : instance or Result
            What `acquire` takes or returns. Only values that the case paid for are used.
        known : mapping, optional
            Free evidence, for an instance.

        Returns
        -------
        Analysis
            A row a step, with its value, price, belief and weight of evidence.

        Raises
        ------
        InputError
            If a result comes from another model, or is given with `known`.
        """
        return one_case.path(self.study, self._result(case, known))

    def factors(self, case: Any, known: Known = None) -> Analysis:
        """Show how each of a case's values bears on each class.

        Parameters
        ----------
        case : instance or Result
            What `acquire` takes or returns. Only values that the case paid for are used.
        known : mapping, optional
            Free evidence, for an instance.

        Returns
        -------
        Analysis
            By step and class, the probability of the value, given the values before it.

        Raises
        ------
        InputError
            If a result comes from another model, or is given with `known`.
        """
        return one_case.factors(self.study, self._result(case, known))

    def passed_over(self, case: Any, known: Known = None) -> Analysis:
        """List what a case did not buy.

        Parameters
        ----------
        case : instance or Result
            What `acquire` takes or returns. Only values that the case paid for are used.
        known : mapping, optional
            Free evidence, for an instance.

        Returns
        -------
        Analysis
            Each such feature's information, price and worth at the end, and why it was left.

        Raises
        ------
        InputError
            If a result comes from another model, or is given with `known`.
        """
        return one_case.passed_over(self.study, self._result(case, known))

    def counterfactuals(self, case: Any, known: Known = None) -> Analysis:
        """Change the values that a case bought, one at a time.

        Parameters
        ----------
        case : instance or Result
            What `acquire` takes or returns. Only values that the case paid for are used.
        known : mapping, optional
            Free evidence, for an instance.

        Returns
        -------
        Analysis
            For each other value, the belief, the decision and what would be asked next.

        Raises
        ------
        InputError
            If a result comes from another model, or is given with `known`.
        """
        return one_case.counterfactuals(self.study, self._result(case, known))

    @cached_property
    def _folds(self) -> list[Fold]:
        return refit_on_folds(self.study, *self._fold_settings)

    def _result(self, case: Any, known: Known) -> Result:
        if not isinstance(case, Result):
            return self.study.model.acquire(case, known)
        is_own = case.prior.index.equals(self.study.batch.posteriors.columns)
        if not (is_own and {*case.features} <= {*self.study.acquirer.features}) or known is not None:
            raise InputError("A result must come from this model, and already holds what was known.")
        return case
