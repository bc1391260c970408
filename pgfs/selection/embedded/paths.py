"""A penalised model's weights at one strength after another, and the choice among those strengths."""

from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import Ridge

from pgfs._utils.arrays import Floats, Rows
from pgfs._utils.folds import Folds
from pgfs._utils.progress import progress_bar
from pgfs.selection.embedded.models import Fit
from pgfs.tables.matrix import Design

_SHARES_OF_STRONGEST = np.geomspace(1, 1e-4, 65)
_PATIENCE = 8
_RIDGE_STRENGTHS = np.geomspace(1e2, 1e-5, 8)


class Problem(NamedTuple):
    values: Any
    responses: Floats
    design: Design
    folds: Folds
    """Empty, unless they are to choose the strength."""
    strength: float | None
    n_jobs: int | None


class Path(NamedTuple):
    strengths: Floats
    scores: Floats
    """The length of each feature's weights, a row a strength."""
    losses: Floats | None
    chosen: int
    pulls: Floats
    """How near each feature is, at the end, to getting a weight."""


def sparse_path(problem: Problem, logistic: bool, shared: bool, k: int | None, progress: bool) -> Path:
    """Weaken the penalty until the given strength, `k` features, or well past the least held-out loss."""
    values, responses, design, folds, given, n_jobs = problem
    values = np.asfortranarray(values) if isinstance(values, np.ndarray) else values  # columns are gathered
    whole = Fit(values, responses, logistic, shared)
    strengths = max(whole.pulls(values).max(), 1e-12) * _SHARES_OF_STRONGEST
    if given is not None:
        strengths = np.append(strengths[strengths > given], given)
    trials = [
        (Fit(values, responses, logistic, shared, train), values[test], responses[test])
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
                    *(delayed(_losses)(*trial, stretch) for trial in trials),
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
    return Path(
        strengths[: len(scores)], np.array(scores), means, chosen, design.lengths(whole.pulls(values))
    )


def _scores(fit: Fit, strengths: Floats, design: Design) -> list[Floats]:
    return [design.lengths(fit.solve(strength)) for strength in strengths]


def _losses(fit: Fit, values: Any, responses: Floats, strengths: Floats) -> list[float]:
    losses = []
    for strength in strengths:
        fit.solve(strength)
        losses.append(fit.loss(values, responses))
    return losses


def ridge_path(problem: Problem) -> Path:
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
    return Path(
        strengths, scores, losses, 0 if losses is None else int(losses.argmin()), np.zeros(design.n_features)
    )
