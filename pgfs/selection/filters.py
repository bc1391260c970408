"""Selection by a criterion, without fitting a model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.stats import false_discovery_control
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from pgfs._utils.arrays import Columns, Floats
from pgfs._utils.names import Names, OneOrMore
from pgfs._utils.options import Seed, as_weights, one_of, positive, weight_scale, whole_number, workers
from pgfs.errors import Hint, InputError
from pgfs.graphs import Network
from pgfs.measures.criteria import guarded
from pgfs.selection.base import Selector, best_first, how_many, topped_up, weighted_rows
from pgfs.selection.prices import Budget
from pgfs.selection.scoring import (
    FILTERS,
    GREEDY,
    ON_MOMENTS,
    ON_TABLES,
    RELEVANCE,
    RunningScores,
    Scorer,
    Scores,
    counts_in_place,
)
from pgfs.selection.set_criteria import (
    by_pearson,
    by_uncertainty,
    cfs,
    choose_greedily,
    fcbf,
    iamb,
    independence_test,
    markov_blanket,
)
from pgfs.tables.binning import BinsOption
from pgfs.tables.frames import as_frame, is_dask
from pgfs.tables.identifiers import warn_of_identifiers, without_identifiers
from pgfs.tables.packed import Joints

_ADDITIVE = [name for name in (*ON_TABLES, *ON_MOMENTS) if name not in RELEVANCE]
_ON_DEMAND = ("_scored", "indices_", "p_values_", "_prices")
_DEFAULT_K = 10


def _adds_up(selector: "FilterSelector") -> bool:
    if selector.criterion not in _ADDITIVE or selector.permutations:
        raise AttributeError(
            "partial_fit keeps no rows, so it needs a criterion on single features, and no permutations."
        )
    return True


class FilterSelector(Selector):
    """Keep the features that a criterion puts first.

    Parameters
    ----------
    criterion : str, default "mutual_information"
        Any criterion of `score_features`, or one that judges sets: "mrmr", "mrmr_quotient", "jmi" or
        "cmim", or "fcbf", "cfs", "group_correlation", "iamb" or "markov_blanket", which choose a size too.
    k : int or float, optional
        A count, or a share of the columns. With no other rule it is 10. With one, it is a cap.
    keep : str or list of str, optional
        Columns that must stay. They count toward `k` and `budget`, and a criterion on sets
        chooses the others to add to them.
    threshold : float, optional
        Keep features that score above this, in magnitude if the criterion is signed.
    fdr : float, optional
        Keep features that pass the Benjamini-Hochberg procedure at this false discovery rate.
    costs : number, dict, DataFrame or Costs, optional
        A price list, as for `Acquirer`.
    budget : float, optional
        The most that the chosen set may cost.
    bins : int, dict or function, optional
        How numeric columns are cut, as for `score_features`.
    task : {"auto", "classification", "regression"}, default "auto"
        Whether y holds classes or measurements.
    n_neighbors : int, default 10
        The neighbours in each class that "relieff" looks at.
    permutations : int, default 0
        Take the p-values from this many shuffles of the labels.
    alpha : float, default 0.05
        IAMB's level, which is shared among the columns.
    test : {"auto", "table", "fisher-z"}, default "auto"
        IAMB's test of independence.
    network : Network, optional
        For "markov_blanket": read the blanket off this network. Without one, IAMB finds it.
    target : str, optional
        The variable of `network` that y holds. By default, y's name.
    random_state : int, Generator or None, default 0
        Seeds the shuffles.
    n_jobs : int, optional
        Threads that share the counting of a large table, and the shuffles.
    progress : bool, default True
        Show a bar during a slow fit.

    Examples
    --------
    >>> X = np.array([[0, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1]])
    >>> FilterSelector("mrmr", k=2).fit(X, [0, 1, 2, 3]).selected_
    ['x0', 'x2']
    """

    def __init__(
        self,
        criterion: str = "mutual_information",
        k: float | None = None,
        *,
        keep: OneOrMore = None,
        threshold: float | None = None,
        fdr: float | None = None,
        costs: Any = None,
        budget: float | None = None,
        bins: BinsOption = None,
        task: str = "auto",
        n_neighbors: int = 10,
        permutations: int = 0,
        alpha: float = 0.05,
        test: str = "auto",
        network: Any = None,
        target: str | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.criterion = criterion
        self.k = k
        self.keep = keep
        self.threshold = threshold
        self.fdr = fdr
        self.costs = costs
        self.budget = budget
        self.bins = bins
        self.task = task
        self.n_neighbors = n_neighbors
        self.permutations = permutations
        self.alpha = alpha
        self.test = test
        self.network = network
        self.target = target
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score the columns and choose among them.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix or Dask DataFrame
            Numbers, text, categories and booleans, with or without gaps.
        y : array-like
            Each row's class or number.
        sample_weight : array-like, optional
            Each row's weight. A whole number counts the row that many times.

        Returns
        -------
        FilterSelector
            Itself, fitted.

        Raises
        ------
        InputError
            If an option, the table or the labels cannot be used.
        """
        self._check_options()
        if counts_in_place(X, [self.criterion], self.permutations) and sample_weight is None:
            return self._fit_partitions(X, y)
        matrix = without_identifiers(self._read(X), self._kept())
        rows, target = weighted_rows(matrix, y, sample_weight, self.task)
        scorer = Scorer(rows, target, self.bins, self.n_neighbors, self.n_jobs)
        relevance = RELEVANCE.get(self.criterion, self.criterion)
        scores = scorer.score(relevance)
        may_go_on = hasattr(self, "partial_fit")
        self._restart(RunningScores(self.criterion, self.bins, self.task, scorer) if may_go_on else None)
        self._weight_scale = weight_scale(sample_weight)
        self._scored = scores, scorer.joints if relevance in ON_TABLES or self.fdr else None
        if self.permutations:
            options = self.permutations, self.random_state, self.progress
            self.p_values_ = scorer.permutation_p_values({relevance: scores}, *options)[relevance]
        limits = self._limits(matrix.blanked)
        if self.criterion in GREEDY:
            self.indices_ = limits.greedily(scorer)
        elif self.criterion in RELEVANCE:
            self.indices_ = limits.among(self._find_set(scorer, limits, getattr(y, "name", None)))
        else:
            self.indices_ = limits.best()
        return self

    @available_if(_adds_up)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a batch of rows to the counts. Bins, scores and the choice are worked out when next read.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Numbers, text, categories and booleans, with or without gaps.
        y : array-like
            Each row's class or number.
        sample_weight : array-like, optional
            Each row's weight, on the same scale in every batch.

        Returns
        -------
        FilterSelector
            Itself, fitted.

        Raises
        ------
        InputError
            If the batch cannot be read, or needs more than counts. The counts stay as they were.
        """
        self._check_options()
        running = getattr(self, "_running", None) or RunningScores(self.criterion, self.bins, self.task)
        if running.criterion != self.criterion:
            raise InputError(
                f"The counts so far were kept for {running.criterion!r}. Start again with a clone."
            )
        table = X if len(getattr(X, "shape", ())) == 2 and not is_dask(X) else as_frame(X)
        is_first = running is not getattr(self, "_running", None)
        self._check_columns(X, reset=is_first)
        weights = as_weights(sample_weight, table.shape[0], None if is_first else self._weight_scale)
        running.add(table, y, weights, self._names)
        if is_first:
            self._weight_scale = weight_scale(sample_weight)
        self._restart(running)
        return self

    @cached_property
    def indices_(self) -> Columns:
        """The chosen columns' positions, in the order of choice."""
        check_is_fitted(self)
        assert self._running
        return self._limits(self._running.identifiers.read()).best()

    @property
    def scores_(self) -> Floats:
        """Every column's score on its own."""
        return self._scored[0].values

    @cached_property
    def p_values_(self) -> Floats | None:
        """Every column's p-value, or None if the criterion has no test."""
        test, joints = self._scored[0].test, self._scored[1]
        if test is None:
            return None
        return guarded(test(), joints) if self.fdr and joints else test()

    @property
    def ranking_(self) -> Columns:
        """Every column's rank from 1, with the chosen ones first."""
        scores = self._scored[0]
        return np.argsort(topped_up(self.indices_, best_first(scores.merit, scores.varies))) + 1

    @property
    def cuts_(self) -> dict[str, Floats]:
        """The numeric columns' cut points, in the form that `bins` takes."""
        if (joints := self._scored[1]) is None:
            return {}
        numeric = np.flatnonzero(~joints.binning.nominal).tolist()
        return dict(zip(self._names(numeric), map(joints.binning.cut_points, numeric), strict=True))

    @property
    def cost_(self) -> float:
        """The price of the chosen set."""
        return self._prices.total(self.indices_)

    def plot(self, top: int = 20, ax: Any = None) -> Any:
        """Draw the best scores, with the chosen columns marked.

        Parameters
        ----------
        top : int, default 20
            How many columns to show.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
            Those drawn on.
        """
        from pgfs.render.rankings import plot_ranking

        shown = np.argsort(self.ranking_)[:top]
        label = RELEVANCE.get(self.criterion, self.criterion).replace("_", " ")
        return plot_ranking(self._names(shown), self.scores_[shown], self.get_support()[shown], label, ax)

    @cached_property
    def _scored(self) -> tuple[Scores, Joints | None]:
        check_is_fitted(self)
        assert self._running
        warn_of_identifiers(self._names(self._running.identifiers.read()))
        return self._running.read()

    @cached_property
    def _prices(self) -> Budget:
        return Budget(self.costs, self.budget, self._names(), self._kept())

    def _restart(self, running: RunningScores | None) -> None:
        """Keep these counts, and forget what was worked out from others."""
        self._running = running
        for name in _ON_DEMAND:
            self.__dict__.pop(name, None)

    def _check_options(self) -> None:
        one_of(self.criterion, FILTERS, "criterion")
        whole_number(self.permutations, "permutations", least=0)
        workers(self.n_jobs)
        if self.fdr is not None:
            positive(self.fdr, "fdr", below=1)
        if self.threshold is not None and (not isinstance(self.threshold, Real) or np.isnan(self.threshold)):
            raise InputError(f"threshold must be a number, not {self.threshold!r}.")
        if self.network is not None and self.criterion != "markov_blanket":
            raise InputError(f"A network is for criterion='markov_blanket', not {self.criterion!r}.")

    def _fit_partitions(self, X: Any, y: Any) -> Self:
        running = RunningScores(self.criterion, self.bins, self.task)
        running.count_partitions(X, y)
        self._weight_scale = 1.0
        self._check_columns(X)
        self._restart(running)
        self.indices_ = self._limits(running.identifiers.read()).best()
        return self

    def _limits(self, identifiers: Sequence[int]) -> "_Limits":
        p_values = self.p_values_ if self.fdr else None
        prices = None if self.budget is None else self._prices
        limits = self.k, self.threshold, self.fdr, p_values, prices
        return _Limits(self.criterion, self._scored[0], *limits, identifiers, self._kept())

    def _find_set(self, scorer: Scorer, limits: "_Limits", target_name: Any) -> list[int]:
        scores, given = limits.passing, limits.given
        if self.criterion == "fcbf":
            return fcbf(scores, by_uncertainty(scorer), given)
        if self.criterion in ("cfs", "group_correlation"):
            correlate = by_uncertainty if self.criterion == "cfs" else by_pearson
            return cfs(scores, correlate(scorer), given)
        if self.network is None:
            level = positive(self.alpha, "alpha", below=1)
            candidates = np.flatnonzero(scores.varies).tolist()
            return iamb(independence_test(scorer, self.test), candidates, level, given)
        if not isinstance(self.network, Network):
            raise InputError(f"network must be a Network, as load_network gives, not {self.network!r}.")
        if (target := self.target or target_name) is None:
            raise InputError(
                "y has no name.", Hint("Say with {target} which of the network's variables it holds.")
            )
        columns = Names(self._names(), "column")
        return [columns.index(name) for name in markov_blanket(self.network, target)]


@dataclass
class _Limits:
    """A criterion's scores of single columns, and the options of `FilterSelector` that limit the choice."""

    criterion: str
    scores: Scores
    k: float | None
    threshold: float | None
    fdr: float | None
    p_values: Floats | None
    prices: Budget | None
    """Given only with a budget."""
    identifiers: Sequence[int]
    kept: list[int]

    @property
    def given(self) -> list[int]:
        """The kept columns that can tell anything."""
        return [column for column in self.kept if self.scores.varies[column]]

    @cached_property
    def passing(self) -> Scores:
        """The scores, where a column varies only if it is still to choose, and passes every rule."""
        scores, passes = self.scores, self.scores.varies.copy()
        if self.threshold is not None:
            passes &= scores.merit > self.threshold
        if self.fdr is not None:
            if self.p_values is None:
                raise InputError(
                    f"{self.criterion!r} has no test.",
                    Hint(
                        "For {fdr} it needs {permutations} or so.",
                        command="Choose a criterion that has one for {fdr}.",
                        permutations=1000,
                    ),
                )
            passes[scores.varies] &= false_discovery_control(self.p_values[scores.varies]) <= self.fdr
        if self.prices is not None:
            passes &= self.prices.within_reach
        passes[self.kept] = False
        return scores._replace(varies=passes)

    def best(self) -> Columns:
        """The columns that score best alone."""
        scores, most = self.passing, self._most()
        if self.prices is not None:
            return self._finish(self.prices.fill(self._worth(), most), most)
        chosen = best_first(scores.merit, scores.varies, most or 1)[:most]
        return self._finish(chosen[scores.varies[chosen]], most)

    def among(self, found: list[int]) -> Columns:
        """The columns that a criterion on sets has found."""
        chosen, most = np.array(found, np.intp), self._most(has_own_size=True)
        if self.prices is not None:
            worth = np.zeros(len(self.scores.merit))
            worth[chosen] = np.maximum(self._worth()[chosen], 1e-12)  # a member may tell nothing alone
            return self._finish(self.prices.fill(worth, most), most)
        return self._finish(chosen[self.passing.varies[chosen]][:most], most, fill=self.k is not None)

    def greedily(self, scorer: Scorer) -> Columns:
        """The columns that mRMR or its kin add one by one."""
        most = self._most()
        choose = partial(choose_greedily, scorer, self.passing, self.criterion, most, self.given)
        chosen = self.prices.spend(choose) if self.prices else np.array(choose()[0], np.intp)
        return self._finish(chosen, most)

    @property
    def _has_rule(self) -> bool:
        return any(rule is not None for rule in (self.threshold, self.fdr, self.prices))

    def _worth(self) -> Floats:
        return (self.scores.merit - self.scores.chance) * self.passing.varies

    def _most(self, has_own_size: bool = False) -> int:
        """How many columns may join the kept ones."""
        n_features, n_kept = len(self.scores.merit), len(self.kept)
        if self.k is not None:
            return how_many(self.k, n_features, n_kept) - n_kept
        most = n_features if has_own_size or self._has_rule else min(_DEFAULT_K, n_features)
        return max(most - n_kept, 0)

    def _finish(self, chosen: Columns, most: int, fill: bool = True) -> Columns:
        """A count that is the only rule is met from the ranking. Any other short result warns."""
        if self.kept:
            chosen = np.append(self.kept, chosen).astype(np.intp)
            most = most + len(self.kept)
        if fill and len(chosen) < most and not self._has_rule:
            ranking = best_first(self.scores.merit, self.scores.varies)
            return topped_up(chosen, ranking, most, self.identifiers)
        if not len(chosen) or (self.k is not None and len(chosen) < most):
            message = f"{self.criterion!r} kept {len(chosen)} features: no more pass its rules."
            warnings.warn(message, stacklevel=5)
        return chosen
