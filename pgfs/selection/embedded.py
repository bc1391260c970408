"""Selection by the weights of a penalised linear model, along a path of penalties."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import Ridge

from pgfs._utils.arrays import Floats, Rows
from pgfs._utils.folds import Folds
from pgfs._utils.names import OneOrMore
from pgfs._utils.options import Seed, as_seed, as_weights, one_of, positive, workers
from pgfs._utils.progress import progress_bar
from pgfs.selection.base import Selector, best_first, how_many, topped_up
from pgfs.selection.estimators import some
from pgfs.selection.folds import groups_for_folds, scoring_folds
from pgfs.selection.prices import budget_of
from pgfs.selection.solvers import UNPENALISED, PenalisedFit, scaled_responses, unpenalised
from pgfs.tables.frames import as_array
from pgfs.tables.identifiers import without_identifiers
from pgfs.tables.matrix import Design, standardise, varies
from pgfs.tables.targets import read_target

PENALTIES = ("l1", "l21", "ridge")
_RIDGE_K = 10
_SHARES_OF_STRONGEST = np.geomspace(1, 1e-4, 65)
_PATIENCE = 8
_RIDGE_STRENGTHS = np.geomspace(1e2, 1e-5, 8)


class EmbeddedSelector(Selector):
    """Keep the features to which a penalised linear model gives weight. Columns are standardised first.

    Parameters
    ----------
    penalty : {"l1", "l21", "ridge"}, default "l1"
        "l1" is the lasso for numbers, and logistic regression for classes, each against the rest. "l21"
        fits all classes, or several targets, by least squares on shared features. "ridge" only ranks.
    k : int or float, optional
        A count or a share: the path is followed until that many features have weight. By default all with
        weight are kept, or for "ridge" the best 10.
    keep : str or list of str, optional
        Columns that must stay. They count toward `k` and `budget`, and escape the penalty.
    strength : float, optional
        The penalty's weight beside the mean loss. By default it is cross-validated: for "l1" and "l21",
        the greatest whose loss is within a standard error of the least.
    cv : int, splitter or iterable, default 5
        The folds that choose the strength.
    task : {"auto", "classification", "regression"}, default "auto"
        Whether y holds classes or measurements.
    costs : number, dict, DataFrame or Costs, optional
        A price list, as for `Acquirer`.
    budget : float, optional
        The most that the chosen set may cost.
    random_state : int, Generator or None, default 0
        Seeds the shuffle behind a number of folds.
    n_jobs : int, optional
        Threads that share the folds.
    progress : bool, default True
        Show a bar during a slow fit.

    Attributes
    ----------
    indices_ : ndarray
        The chosen columns' positions, in the order of choice. `selected_` has their names.
    scores_ : ndarray
        The length of every column's weights.
    strength_ : float
        The strength used.
    cost_ : float
        The price of the chosen set.
    path_ : DataFrame
        `scores_` at each strength tried, a row a strength.
    cv_loss_ : Series or None
        The mean held-out loss at each, if it was taken.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 20))
    >>> EmbeddedSelector().fit(X, 3 * X[:, 4] - X[:, 7]).selected_
    ['x4', 'x7']
    """

    def __init__(
        self,
        penalty: str = "l1",
        k: float | None = None,
        *,
        keep: OneOrMore = None,
        strength: float | None = None,
        cv: Any = 5,
        task: str = "auto",
        costs: Any = None,
        budget: float | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.penalty = penalty
        self.k = k
        self.keep = keep
        self.strength = strength
        self.cv = cv
        self.task = task
        self.costs = costs
        self.budget = budget
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model, and keep the columns that get weight.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            Numbers, text, categories and booleans, with or without gaps.
        y : array-like
            Each row's class or number, or several of them.
        groups : array-like, optional
            A label for each row. Rows that share one stay in one fold, as copies of a row do by default.
        sample_weight : array-like, optional
            Each row's weight. A whole number counts the row that many times.

        Returns
        -------
        EmbeddedSelector
            Itself, fitted.

        Raises
        ------
        InputError
            If an option, the table or the labels cannot be used.
        """
        one_of(self.penalty, PENALTIES, "penalty")
        strength = None if self.strength is None else positive(self.strength, "strength")
        matrix, kept = self._read(X), self._kept()
        matrix, n_jobs = without_identifiers(matrix, kept), workers(self.n_jobs)
        n_rows, n_features = matrix.shape
        weights = as_weights(sample_weight, n_rows)
        k = None if self.k is None else how_many(self.k, n_features, len(kept))
        prices = budget_of(self.costs, self.budget, self._names, kept)
        columns_of_y = labels.T if (labels := as_array(y)).ndim == 2 else [y]
        targets = [read_target(column, n_rows, self.task, weights=weights) for column in columns_of_y]
        responses = np.hstack([scaled_responses(target) for target in targets])
        classify = all(target.numbers is None for target in targets)
        design = Design(matrix, weights=weights)
        values = design.expand(matrix)
        values = standardise(values * prices.within_reach[design.owners] if prices else values, weights)

        folds: Folds = []
        if strength is None and (k is None or self.penalty == "ridge"):
            groups = groups_for_folds(groups, self.cv, X, matrix, targets[0].classes if classify else None)
            folds = scoring_folds(
                self.cv, targets[0].classes, groups, classify, weights, as_seed(self.random_state)
            )
        problem = PathProblem(values, responses, weights, design, kept, folds, strength, n_jobs)
        if self.penalty == "ridge":
            path = ridge_path(problem)
        else:
            logistic = classify and self.penalty == "l1"
            shared = self.penalty == "l21"
            path = sparse_path(problem, logistic, shared, k, self.progress)
        path.scores[:, kept] *= UNPENALISED
        self.path_ = pd.DataFrame(path.scores, pd.Index(path.strengths, name="strength"), self._names())
        self.strength_ = float(path.strengths[path.chosen])
        self.scores_ = path.scores[path.chosen].copy()
        self.cv_loss_ = None if path.losses is None else pd.Series(path.losses, self.path_.index)

        ranking = best_first(self.scores_, self.scores_ > 0)[: np.count_nonzero(self.scores_)]
        ranking = topped_up(kept, ranking)
        if prices and self.budget is not None:
            self.indices_ = topped_up(kept, prices.fill(self.scores_, (k or n_features) - len(kept)))
        elif k or self.penalty == "ridge":
            nearest = best_first(path.neg_grads, design.any(varies(values)))
            self.indices_ = topped_up(ranking, nearest, k or max(_RIDGE_K, len(kept)), matrix.blanked)
        else:
            self.indices_ = ranking
        self.cost_ = prices.total(self.indices_) if prices else float(len(self.indices_))
        if len(self.indices_) < (k or 1):
            warnings.warn(f"Only {len(self.indices_)} features have weight and can be kept.", stacklevel=2)
        return self

    def plot(self, top: int = 10, ax: Any = None) -> Any:
        """Draw the weights along the path.

        Parameters
        ----------
        top : int, default 10
            How many of the heaviest columns to name.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.

        Returns
        -------
        Axes
            Those drawn on.
        """
        from pgfs.render.rankings import plot_weights

        return plot_weights(self.path_, self.strength_, top, ax)


class PathProblem(NamedTuple):
    values: Any
    responses: Floats
    weights: Floats | None
    design: Design
    kept: list[int]
    folds: Folds
    """Empty, unless they are to choose the strength."""
    strength: float | None
    n_jobs: int | None


class PenaltyPath(NamedTuple):
    strengths: Floats
    scores: Floats
    """The length of each feature's weights, a row a strength."""
    losses: Floats | None
    chosen: int
    neg_grads: Floats
    """How near each feature is, at the end, to getting a weight."""


def sparse_path(
    problem: PathProblem, logistic: bool, shared: bool, k: int | None, progress: bool
) -> PenaltyPath:
    """Weaken the penalty until the given strength, `k` features, or well past the least held-out loss."""
    values, responses, weights, design, kept, folds, given, n_jobs = problem
    values = unpenalised(values, design, kept)
    values = np.asfortranarray(values) if isinstance(values, np.ndarray) else values  # columns are gathered
    whole = PenalisedFit(values, responses, logistic, shared, weights=weights)
    strongest = whole.neg_grads(values)[~np.isin(design.owners, kept)].max(initial=1e-12)
    strengths = strongest * _SHARES_OF_STRONGEST
    if given is not None:
        strengths = np.append(strengths[strengths > given], given)
    fold_fits = [PenalisedFit(values, responses, logistic, shared, train, weights) for train, _ in folds]
    tests = [(values[test], responses[test], some(weights, test)) for _, test in folds]
    scores: list[Floats] = []
    losses = np.empty((len(folds), 0))
    with (
        Parallel(n_jobs, require="sharedmem") as parallel,
        progress_bar(None, "Following the path", progress, total=len(strengths)) as bar,
    ):
        end = _PATIENCE + 1 if folds else 1
        while len(stretch := strengths[len(scores) : end]):
            by_fold = (
                delayed(_losses)(fit, *test, stretch) for fit, test in zip(fold_fits, tests, strict=True)
            )
            found, *held_out = parallel([delayed(_scores)(whole, stretch, design), *by_fold])
            scores += found
            bar.update(len(stretch))
            if folds:
                losses = np.hstack([losses, held_out])
                end = int(losses.mean(0).argmin()) + _PATIENCE + 1
            elif given is not None or k is None or len({*kept, *np.flatnonzero(scores[-1])}) < k:
                end += 1
    means, chosen = None, len(scores) - 1
    if folds:
        means = losses.mean(0)
        errors = losses.std(0) / np.sqrt(max(len(folds) - 1, 1))
        chosen = int(np.argmax(means <= means.min() + errors[means.argmin()]))
    neg_grads = design.lengths(whole.neg_grads(values))
    return PenaltyPath(strengths[: len(scores)], np.array(scores), means, chosen, neg_grads)


def _scores(fit: PenalisedFit, strengths: Floats, design: Design) -> list[Floats]:
    return [design.lengths(fit.solve(strength)) for strength in strengths]


def _losses(
    fit: PenalisedFit, values: Any, responses: Floats, weights: Floats | None, strengths: Floats
) -> list[float]:
    losses = []
    for strength in strengths:
        fit.solve(strength)
        losses.append(fit.loss(values, responses, weights))
    return losses


def ridge_path(problem: PathProblem) -> PenaltyPath:
    """The weights at the given strength, or at a few far apart, of which the folds choose the best."""
    values, responses, weights, design, kept, folds, given, n_jobs = problem
    values = unpenalised(values, design, kept)
    n_rows = len(responses) if weights is None else weights.sum()
    strengths = _RIDGE_STRENGTHS if given is None else np.array([given])
    # A copy of the responses for each strength lets them all share one matrix of products.
    copies = np.tile(responses, len(strengths))
    alphas = strengths.repeat(responses.shape[1])

    def fitted(rows: Any, tol: float) -> Ridge:
        return Ridge(alphas * n_rows, tol=tol).fit(values[rows], copies[rows], some(weights, rows))

    def held_out(train: Rows, test: Rows) -> Floats:
        errors = fitted(train, 1e-4).predict(values[test]) - copies[test]
        return np.average(errors**2, 0, some(weights, test)).reshape(len(strengths), -1).sum(1) / 2

    by_fold = Parallel(n_jobs, require="sharedmem")(delayed(held_out)(*fold) for fold in folds)
    losses = np.mean(by_fold, axis=0) if folds else None
    found = fitted(slice(None), 1e-8).coef_.reshape(len(strengths), responses.shape[1], -1)
    scores = np.array([design.lengths(one.T) for one in found])
    chosen = 0 if losses is None else int(losses.argmin())
    return PenaltyPath(strengths, scores, losses, chosen, np.zeros(design.n_features))
