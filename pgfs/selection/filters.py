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
from pgfs._utils.names import Names
from pgfs._utils.options import Seed, one_of, positive, whole_number, workers
from pgfs.errors import InputError
from pgfs.graphs import Network
from pgfs.measures.criteria import guarded
from pgfs.selection.base import Selector, best_first, how_many, topped_up
from pgfs.selection.prices import Purse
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
from pgfs.tables.targets import read_target

_ADDITIVE = [name for name in (*ON_TABLES, *ON_MOMENTS) if name not in RELEVANCE]
_ON_DEMAND = ("_scored", "indices_", "p_values_", "_purse")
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
    criterion : str
        Any criterion of `score_features`, or one that judges sets: "mrmr", "mrmr_quotient", "jmi" or
        "cmim", or "fcbf", "cfs", "group_correlation", "iamb" or "markov_blanket", which choose a size too.
    k : int or float
        A count, or a share of the columns. With no other rule it is 10. With one, it is a cap.
    threshold : float
        Keep features that score above this, in magnitude if the criterion is signed.
    fdr : float
        Keep features that pass the Benjamini-Hochberg procedure at this false discovery rate.
    costs, budget
        A price list as for `Acquirer`, and the most that the chosen set may cost.
    bins, task, n_neighbors, permutations, n_jobs
        As for `score_features`.
    alpha, test
        IAMB's level, shared among the columns, and its test: "table", "fisher-z" or "auto".
    network, target
        For "markov_blanket": read the blanket off this network, where `target` is the variable that y
        holds. Without a network, the blanket is found by IAMB.

    Attributes
    ----------
    selected_, indices_
        The chosen columns' names and positions, in the order of choice.
    scores_, p_values_, ranking_
        For every column: its score alone, its p-value if there is a test, and its rank from 1.
    cuts_, cost_
        The numeric columns' cut points, in the form that `bins` takes, and the chosen set's price.

    >>> X = np.array([[0, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1]])
    >>> FilterSelector("mrmr", k=2).fit(X, [0, 1, 2, 3]).selected_
    ['x0', 'x2']
    """

    def __init__(
        self,
        criterion: str = "mutual_information",
        k: float | None = None,
        *,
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

    def fit(self, X: Any, y: Any) -> Self:
        """Score the columns and choose among them."""
        self._check_options()
        if counts_in_place(X, [self.criterion], self.permutations):
            return self._fit_partitions(X, y)
        matrix = without_identifiers(self._read(X))
        target = read_target(y, matrix.shape[0], self.task)
        scorer = Scorer(matrix, target, self.bins, self.n_neighbors, self.n_jobs)
        relevance = RELEVANCE.get(self.criterion, self.criterion)
        scores = scorer.score(relevance)
        may_go_on = hasattr(self, "partial_fit")
        self._restart(RunningScores(self.criterion, self.bins, self.task, scorer) if may_go_on else None)
        self._scored = scores, scorer.joints if relevance in ON_TABLES or self.fdr else None
        if self.permutations:
            options = self.permutations, self.random_state, self.progress
            self.p_values_ = scorer.permutation_p_values({relevance: scores}, *options)[relevance]
        limits = self._limits(matrix.blanked)
        if self.criterion in GREEDY:
            self.indices_ = limits.greedily(scorer)
        elif self.criterion in RELEVANCE:
            self.indices_ = limits.among(self._find_set(scorer, limits.passing, getattr(y, "name", None)))
        else:
            self.indices_ = limits.best()
        return self

    @available_if(_adds_up)
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Add a batch of rows to the counts. Bins, scores and the choice are worked out when next read."""
        self._check_options()
        running = getattr(self, "_running", None) or RunningScores(self.criterion, self.bins, self.task)
        if running.criterion != self.criterion:
            raise InputError(
                f"The counts so far were kept for {running.criterion!r}. Start again with a clone."
            )
        table = X if len(getattr(X, "shape", ())) == 2 and not is_dask(X) else as_frame(X)
        self._check_columns(X, reset=running is not getattr(self, "_running", None))
        running.add(table, y, self._names)
        self._restart(running)
        return self

    @cached_property
    def indices_(self) -> Columns:
        check_is_fitted(self)
        assert self._running
        return self._limits(self._running.identifiers.read()).best()

    @property
    def scores_(self) -> Floats:
        return self._scored[0].values

    @cached_property
    def p_values_(self) -> Floats | None:
        test, joints = self._scored[0].test, self._scored[1]
        if test is None:
            return None
        return guarded(test(), joints) if self.fdr and joints else test()

    @property
    def ranking_(self) -> Columns:
        scores = self._scored[0]
        return np.argsort(topped_up(self.indices_, best_first(scores.merit, scores.varies))) + 1

    @property
    def cuts_(self) -> dict[str, Floats]:
        if (joints := self._scored[1]) is None:
            return {}
        numeric = np.flatnonzero(~joints.binning.nominal).tolist()
        return dict(zip(self._names(numeric), map(joints.binning.cut_points, numeric), strict=True))

    @property
    def cost_(self) -> float:
        return self._purse.total(self.indices_)

    def plot(self, top: int = 20, ax: Any = None) -> Any:
        """Draw the scores of the `top` columns, with the chosen ones marked. Returns the axes."""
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
    def _purse(self) -> Purse:
        return Purse(self.costs, self.budget, self._names())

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
        self._check_columns(X)
        self._restart(running)
        self.indices_ = self._limits(running.identifiers.read()).best()
        return self

    def _limits(self, identifiers: Sequence[int]) -> "_Limits":
        p_values, purse = self.p_values_ if self.fdr else None, None if self.budget is None else self._purse
        limits = self.k, self.threshold, self.fdr, p_values, purse
        return _Limits(self.criterion, self._scored[0], *limits, identifiers)

    def _find_set(self, scorer: Scorer, scores: Scores, target_name: Any) -> list[int]:
        if self.criterion == "fcbf":
            return fcbf(scores, by_uncertainty(scorer))
        if self.criterion in ("cfs", "group_correlation"):
            correlate = by_uncertainty if self.criterion == "cfs" else by_pearson
            return cfs(scores, correlate(scorer))
        if self.network is None:
            level = positive(self.alpha, "alpha", below=1)
            return iamb(independence_test(scorer, self.test), np.flatnonzero(scores.varies).tolist(), level)
        if not isinstance(self.network, Network):
            raise InputError(f"network must be a Network, as load_network gives, not {self.network!r}.")
        if (target := self.target or target_name) is None:
            raise InputError("Say with target= which of the network's variables y holds.")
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
    purse: Purse | None
    """Given only with a budget."""
    identifiers: Sequence[int]

    @cached_property
    def passing(self) -> Scores:
        """The scores, where a column varies only if it passes the threshold, fdr and budget."""
        scores, passes = self.scores, self.scores.varies.copy()
        if self.threshold is not None:
            passes &= scores.merit > self.threshold
        if self.fdr is not None:
            if self.p_values is None:
                raise InputError(f"{self.criterion!r} has no test, so fdr needs permutations=1000 or so.")
            passes[scores.varies] &= false_discovery_control(self.p_values[scores.varies]) <= self.fdr
        if self.purse is not None:
            passes &= self.purse.within_reach
        return scores._replace(varies=passes)

    def best(self) -> Columns:
        """The columns that score best alone."""
        scores, most = self.passing, self._most()
        if self.purse is not None:
            return self._finish(self.purse.fill(self._worth(), most), most)
        chosen = best_first(scores.merit, scores.varies, most)
        return self._finish(chosen[scores.varies[chosen]], most)

    def among(self, found: list[int]) -> Columns:
        """The columns that a criterion on sets has found."""
        chosen, most = np.array(found, np.intp), self._most(has_own_size=True)
        if self.purse is not None:
            worth = np.zeros(len(self.scores.merit))
            worth[chosen] = np.maximum(self._worth()[chosen], 1e-12)  # a member may tell nothing alone
            return self._finish(self.purse.fill(worth, most), most)
        return self._finish(chosen[self.passing.varies[chosen]][:most], most, fill=self.k is not None)

    def greedily(self, scorer: Scorer) -> Columns:
        """The columns that mRMR or its kin add one by one."""
        most = self._most()
        choose = partial(choose_greedily, scorer, self.passing, self.criterion, most)
        return self._finish(self.purse.spend(choose) if self.purse else np.array(choose()[0], np.intp), most)

    @property
    def _has_rule(self) -> bool:
        return any(rule is not None for rule in (self.threshold, self.fdr, self.purse))

    def _worth(self) -> Floats:
        return (self.scores.merit - self.scores.chance) * self.passing.varies

    def _most(self, has_own_size: bool = False) -> int:
        n_features = len(self.scores.merit)
        if self.k is not None:
            return how_many(self.k, n_features)
        return n_features if has_own_size or self._has_rule else min(_DEFAULT_K, n_features)

    def _finish(self, chosen: Columns, most: int, fill: bool = True) -> Columns:
        """A count that is the only rule is met from the ranking. Any other short result warns."""
        if fill and len(chosen) < most and not self._has_rule:
            return topped_up(
                chosen, best_first(self.scores.merit, self.scores.varies), most, self.identifiers
            )
        if not len(chosen) or (self.k is not None and len(chosen) < most):
            message = f"{self.criterion!r} kept {len(chosen)} features: no more pass its rules."
            warnings.warn(message, stacklevel=5)
        return chosen
