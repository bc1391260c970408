"""What the conditioning columns explain: a flexible basis of them, and the models that an audit fits."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import BSpline
from scipy.special import expit, logit

from pgfs._utils.arrays import Flags, Floats, Rows
from pgfs._utils.folds import make_folds
from pgfs.fairness.columns import Column
from pgfs.measures.independence import combine

_LEVEL_ROWS = 10
_MOST_LEVELS = 300
_MOST_STRATA = 64
_MOST_MULTIPLIED = 8
_BOOSTING_ROWS = 100
_ROUNDING = 1e-13
_MOST_ROWS = 20_000
_BINS = 63
_MOST_CELLS = 5_000_000
_MOST_CELLS_READ = 1e8
_MOST_NEWTON_STEPS = 100
_CONVERGED = 1e-3
"""A chi-square for the whole model. What is left to gain after one more step is about its square."""


class Conditioning:
    """`basis` is rows by terms. Its terms are uncorrelated, have a mean square of 1 and span a constant."""

    def __init__(self, columns: Sequence[Column], n_rows: int) -> None:
        self.columns = tuple(columns)
        terms = np.vstack([np.ones(n_rows), *map(_main_terms, columns), *_joint_terms(columns, n_rows)])
        self.basis = _whitened(_whitened(terms.T))  # the second pass mends the rounding of the first

    def residuals(self, terms: Floats) -> Floats:
        """What is left of each term, a row of `terms`, after least squares on the basis."""
        # Unlike np.dot, `@` keeps the interpreter's lock when its result is small.
        fitted = (np.dot(terms, self.basis) / len(self.basis)) @ self.basis.T
        return np.subtract(terms, fitted, out=fitted)

    def residual(self, values: Floats) -> Floats:
        """The same for one term with missing values, which get a residual of 0."""
        missing = np.isnan(values)
        if not missing.any():
            return self.residuals(values)
        filled, left_out = np.where(missing, 0, values), self.basis[missing]
        gram = len(values) * np.eye(self.basis.shape[1]) - left_out.T @ left_out
        fitted = self.basis @ np.linalg.lstsq(gram, np.dot(filled, self.basis), rcond=1e-10)[0]
        return np.where(missing, 0, filled - fitted)

    def chances(self, member: Flags, rows: Rows, seed: int | None) -> Floats:
        """For each of `rows`, the probability that it is a `member`, by logistic regression.

        With a `seed`, cross-fitted boosted trees supply one more term, for what the basis cannot express.
        """
        if self.basis.shape[1] == 1:
            return np.full(len(rows), member[rows].mean())
        terms = self.basis[rows]
        rarer = min(member[rows].sum(), (~member[rows]).sum())
        if seed is not None and len(self.columns) > 1 and rarer >= _BOOSTING_ROWS:
            terms = np.column_stack([terms, self._boosted_logit(member, rows, seed)])
        return np.clip(_logistic_fit(terms, member[rows]), 1e-6, 1 - 1e-6)

    def _boosted_logit(self, member: Flags, rows: Rows, seed: int) -> Floats:
        trees = Booster(self.columns, seed)
        shuffled = np.random.default_rng(seed).permutation(rows)
        chances = np.empty(len(member))
        for training, held in make_folds(3, member[shuffled], seed=seed):
            model = trees.fit(shuffled[training], member)
            chances[shuffled[held]] = model.predict_proba(trees.matrix(shuffled[held]))[:, 1]
        return logit(np.clip(chances[rows], 1e-4, 1 - 1e-4))


def _logistic_fit(terms: Floats, member: Flags) -> Floats:
    """The fitted probabilities of `LogisticRegression(C=1)`, by Newton's method.

    An audit fits dozens. With the Hessian as a symmetric product in single precision, which changes the steps
    but not where they lead, this is several times quicker than scikit-learn's solvers.
    """
    terms = np.column_stack([np.ones(len(terms)), terms])
    single, penalties = terms.astype(np.float32), np.sign(np.arange(terms.shape[1]))

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        chances = expit(terms @ weights)
        likelihoods = np.maximum(np.where(member, chances, 1 - chances), 1e-300)
        return penalties @ weights**2 / 2 - np.log(likelihoods).sum(), chances

    weights = np.zeros(terms.shape[1])
    weights[0] = logit(member.mean())
    loss, chances = evaluate(weights)
    for _ in range(_MOST_NEWTON_STEPS):
        gradient = (chances - member) @ terms + penalties * weights
        scaled = single * np.sqrt(chances * (1 - chances), dtype=np.float32)[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(penalties), gradient)
        if gradient @ step < _CONVERGED:
            return expit(terms @ (weights - step))
        while (reached := evaluate(weights - step))[0] > loss and np.abs(step).max() > 1e-9:
            step /= 2
        weights, (loss, chances) = weights - step, reached
    return chances


def unmodelled_share(column: Column) -> float:
    """The share of rows whose level is too rare to get a term of its own."""
    counts = np.sort(column.counts)[-_MOST_LEVELS:]
    return float(1 - counts[counts >= _LEVEL_ROWS].sum() / len(column.levels))


def _whitened(terms: Floats) -> Floats:
    """Uncorrelated columns with the same span. This is several times quicker than an SVD of the rows."""
    values, vectors = np.linalg.eigh(terms.T @ terms / len(terms))
    spanned = values > _ROUNDING * values[-1]
    return terms @ (vectors[:, spanned] / np.sqrt(values[spanned]))


def _main_terms(column: Column) -> Floats:
    n_rows = len(column.levels)
    levels = column.indicators(_MOST_LEVELS, _LEVEL_ROWS)
    if column.numbers is None:
        return levels
    inner = np.linspace(-1, 1, int(np.clip(np.cbrt(n_rows) / 3, 3, 12)))
    splines = BSpline.design_matrix(column.ranks(), np.pad(inner, 3, "edge"), 3).toarray()
    return np.vstack([np.nan_to_num(column.standardised()), splines.T, levels])


def _joint_terms(columns: Sequence[Column], n_rows: int) -> list[Floats]:
    """Products of two columns, and every combination of the categorical ones if there are few."""
    leading = [
        column.indicators(1)[0] if column.numbers is None else column.ranks()
        for column in columns[:_MOST_MULTIPLIED]
    ]
    terms = [first * second for first, second in combinations(leading, 2)]
    if len(categorical := [column.levels for column in columns if column.numbers is None]) > 1:
        strata = combine(np.column_stack(categorical))
        if strata.max() < min(_MOST_STRATA, n_rows / 50):
            terms.append((strata == np.arange(strata.max() + 1)[:, None]).astype(float))
    return terms


class Booster:
    """Columns laid out for scikit-learn's histogram boosting. Many columns get fewer rows and rounds."""

    def __init__(self, columns: Sequence[Column], seed: int) -> None:
        self.columns, self.seed = columns, seed
        self.most_rows = min(max(_MOST_CELLS // len(columns), 4000), _MOST_ROWS)

    def matrix(self, rows: Rows) -> Floats:
        """The cells of some rows."""
        cells = np.empty((len(self.columns), len(rows)))
        for position, column in enumerate(self.columns):
            if column.numbers is not None:
                # Missing is the lowest value, since the trees refuse a column whose rows are all NaN.
                cells[position] = np.fmax(np.clip(column.numbers[rows], -1e300, 1e300), -2e300)
            else:
                cells[position] = column.commonest_first(_BINS)[rows]
        return cells.T

    def fit(self, rows: Rows, outcome: NDArray[Any], most_rounds: int = 30, n_leaves: int = 12) -> Any:
        """A regressor of floats or a classifier of anything else, trained on the first of `rows`."""
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        rows = rows[: self.most_rows]
        rounds = int(np.clip(_MOST_CELLS_READ / len(rows) / len(self.columns), 20, most_rounds))
        booster = (
            HistGradientBoostingRegressor if outcome.dtype.kind == "f" else HistGradientBoostingClassifier
        )
        return booster(
            max_iter=rounds,
            learning_rate=6 / rounds,
            max_leaf_nodes=n_leaves,
            max_bins=_BINS,
            l2_regularization=1.0,
            early_stopping=False,
            categorical_features=[
                column.numbers is None and len(column.labels) > 2 for column in self.columns
            ],
            random_state=self.seed,
        ).fit(self.matrix(rows), outcome[rows])
