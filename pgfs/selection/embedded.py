"""Selection by the weights of a penalised linear model, along a path of penalties."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import Ridge

from pgfs._utils.arrays import Floats, Rows
from pgfs._utils.folds import Folds, make_folds
from pgfs._utils.options import Seed, as_seed, one_of, positive, workers
from pgfs._utils.progress import progress_bar
from pgfs.selection.base import Selector, best_first, how_many, topped_up
from pgfs.selection.prices import purse_of
from pgfs.selection.solvers import PenalisedFit, scaled_responses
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
    penalty : "l1", "l21" or "ridge"
        "l1" is the lasso for numbers, and logistic regression for classes, each against the rest. "l21"
        fits all classes, or several targets, by least squares on shared features. "ridge" only ranks.
    k : int or float
        A count or a share: the path is followed until that many features have weight. By default all with
        weight are kept, or for "ridge" the best 10.
    strength : float
        The penalty's weight beside the mean loss. By default it is cross-validated: for "l1" and "l21",
        the greatest whose loss is within a standard error of the least.
    cv, random_state
        The folds, and the shuffle behind a number of them.
    costs, budget
        A price list as for `Acquirer`, and the most that the chosen set may cost.

    Attributes
    ----------
    selected_, indices_, scores_, strength_
        The chosen columns, the length of every column's weights, and the strength used.
    path_, cv_loss_
        `scores_` at each strength tried, a row a strength; and the mean held-out loss there, if taken.

    >>> X = np.random.default_rng(0).normal(size=(200, 20))
    >>> EmbeddedSelector().fit(X, 3 * X[:, 4] - X[:, 7]).selected_
    ['x4', 'x7']
    """

    def __init__(
        self,
        penalty: str = "l1",
        k: float | None = None,
        *,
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
        self.strength = strength
        self.cv = cv
        self.task = task
        self.costs = costs
        self.budget = budget
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the model. Rows that share a value of `groups` stay in one fold. y may have several columns."""
        one_of(self.penalty, PENALTIES, "penalty")
        strength = None if self.strength is None else positive(self.strength, "strength")
        matrix, n_jobs = without_identifiers(self._read(X)), workers(self.n_jobs)
        n_rows, n_features = matrix.shape
        k = None if self.k is None else how_many(self.k, n_features)
        purse = purse_of(self.costs, self.budget, self._names)
        columns_of_y = labels.T if (labels := as_array(y)).ndim == 2 else [y]
        targets = [read_target(column, n_rows, self.task) for column in columns_of_y]
        responses = np.hstack([scaled_responses(target) for target in targets])
        classify = all(target.numbers is None for target in targets)
        design = Design(matrix)
        values = design.expand(matrix)
        values = standardise(values * purse.within_reach[design.owners] if purse else values)

        folds: Folds = []
        if strength is None and (k is None or self.penalty == "ridge"):
            folds = make_folds(self.cv, targets[0].classes, groups, classify, as_seed(self.random_state))
        problem = PathProblem(values, responses, design, folds, strength, n_jobs)
        if self.penalty == "ridge":
            path = ridge_path(problem)
        else:
            path = sparse_path(
                problem, classify and self.penalty == "l1", self.penalty == "l21", k, self.progress
            )
        self.path_ = pd.DataFrame(path.scores, pd.Index(path.strengths, name="strength"), self._names())
        self.strength_, self.scores_ = float(path.strengths[path.chosen]), path.scores[path.chosen].copy()
        self.cv_loss_ = None if path.losses is None else pd.Series(path.losses, self.path_.index)

        ranking = best_first(self.scores_, self.scores_ > 0)[: np.count_nonzero(self.scores_)]
        if purse and self.budget is not None:
            self.indices_ = purse.fill(self.scores_, k or n_features)
        elif k or self.penalty == "ridge":
            nearest = best_first(path.neg_grads, design.any(varies(values)))
            self.indices_ = topped_up(ranking, nearest, k or _RIDGE_K, matrix.blanked)
        else:
            self.indices_ = ranking
        self.cost_ = purse.total(self.indices_) if purse else float(len(self.indices_))
        if len(self.indices_) < (k or 1):
            warnings.warn(f"Only {len(self.indices_)} features have weight and can be kept.", stacklevel=2)
        return self

    def plot(self, top: int = 10, ax: Any = None) -> Any:
        """Draw the weights along the path, naming the `top` heaviest. Returns the axes."""
        from pgfs.render.rankings import plot_weights

        return plot_weights(self.path_, self.strength_, top, ax)


class PathProblem(NamedTuple):
    values: Any
    responses: Floats
    design: Design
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
    values, responses, design, folds, given, n_jobs = problem
    values = np.asfortranarray(values) if isinstance(values, np.ndarray) else values  # columns are gathered
    whole = PenalisedFit(values, responses, logistic, shared)
    strengths = max(whole.neg_grads(values).max(), 1e-12) * _SHARES_OF_STRONGEST
    if given is not None:
        strengths = np.append(strengths[strengths > given], given)
    fold_fits = [
        (PenalisedFit(values, responses, logistic, shared, train), values[test], responses[test])
        for train, test in folds
    ]
    scores: list[Floats] = []
    losses = np.empty((len(folds), 0))
    with (
        Parallel(n_jobs, require="sharedmem") as parallel,
        progress_bar(None, "Following the path", progress, total=len(strengths)) as bar,
    ):
        end = _PATIENCE + 1 if folds else 1
        while len(stretch := strengths[len(scores) : end]):
            found, *held_out = parallel(
                [
                    delayed(_scores)(whole, stretch, design),
                    *(delayed(_losses)(*fold_fit, stretch) for fold_fit in fold_fits),
                ]
            )
            scores += found
            bar.update(len(stretch))
            if folds:
                losses = np.hstack([losses, held_out])
                end = int(losses.mean(0).argmin()) + _PATIENCE + 1
            elif given is not None or k is None or np.count_nonzero(scores[-1]) < k:
                end += 1
    means, chosen = None, len(scores) - 1
    if folds:
        means, errors = losses.mean(0), losses.std(0) / np.sqrt(max(len(folds) - 1, 1))
        chosen = int(np.argmax(means <= means.min() + errors[means.argmin()]))
    return PenaltyPath(
        strengths[: len(scores)], np.array(scores), means, chosen, design.lengths(whole.neg_grads(values))
    )


def _scores(fit: PenalisedFit, strengths: Floats, design: Design) -> list[Floats]:
    return [design.lengths(fit.solve(strength)) for strength in strengths]


def _losses(fit: PenalisedFit, values: Any, responses: Floats, strengths: Floats) -> list[float]:
    losses = []
    for strength in strengths:
        fit.solve(strength)
        losses.append(fit.loss(values, responses))
    return losses


def ridge_path(problem: PathProblem) -> PenaltyPath:
    """The weights at the given strength, or at a few far apart, of which the folds choose the best."""
    values, responses, design, folds, given, n_jobs = problem
    strengths = _RIDGE_STRENGTHS if given is None else np.array([given])
    # A copy of the responses for each strength lets them all share one matrix of products.
    copies, alphas = np.tile(responses, len(strengths)), strengths.repeat(responses.shape[1])

    def fitted(rows: Rows | slice, tol: float) -> Ridge:
        return Ridge(alphas * len(copies), tol=tol).fit(values[rows], copies[rows])

    def held_out(train: Rows, test: Rows) -> Floats:
        errors = fitted(train, 1e-4).predict(values[test]) - copies[test]
        return (errors**2).mean(0).reshape(len(strengths), -1).sum(1) / 2

    by_fold = Parallel(n_jobs, require="sharedmem")(delayed(held_out)(*fold) for fold in folds)
    losses = np.mean(by_fold, axis=0) if folds else None
    weights = fitted(slice(None), 1e-8).coef_.reshape(len(strengths), responses.shape[1], -1)
    scores = np.array([design.lengths(one.T) for one in weights])
    return PenaltyPath(
        strengths, scores, losses, 0 if losses is None else int(losses.argmin()), np.zeros(design.n_features)
    )
