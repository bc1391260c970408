"""Rao's score test: would some terms improve the model of a yes-or-no question about the attribute?

For a weak dependence the statistic is a noncentral chi-square, whose noncentrality is twice the rows
times the conditional mutual information. No model is fitted with the terms, so they cost one pass.
Inverting that distribution bounds the information.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtr, chndtrinc, ndtri

from pgfs._compile.kernels import kernel
from pgfs._utils.arrays import Codes, Floats, Rows
from pgfs.fairness.columns import Levels

_NEGLIGIBLE = 1e-8
_NEARLY_NORMAL = 2000


class Contrast:
    """Each row's residual and its variance, under a model on `basis`. Rows not involved have zeros."""

    def __init__(self, basis: Floats, residuals: Floats, variances: Floats) -> None:
        self.basis, self.variances = basis, variances
        self._whitener = _whitener(basis, variances)
        # One Newton step, after which the basis itself scores exactly zero.
        step = self._whitener @ (residuals @ basis @ self._whitener)
        self.residuals = residuals - variances * (basis @ step)

    @property
    def cautious_variances(self) -> Floats:
        """Half is taken from the residuals, so that one extreme row cannot make a score."""
        return (self.variances + self.residuals**2) / 2

    def on(self, rows: Rows) -> Self:
        """The same contrast for some of the rows."""
        return type(self)(self.basis[rows], self.residuals[rows], self.variances[rows])

    def loadings(self, rows: slice = slice(None)) -> Floats:
        """Terms times this are what the basis explains of their scores, in independent parts."""
        return self.variances[rows, None] * (self.basis[rows] @ self._whitener)

    def test(self, levels: Levels, terms: Floats | None = None) -> tuple[float, int]:
        """The statistic and its degrees of freedom, for an indicator of each level and further `terms`.

        Levels never overlap, so they are eliminated one by one, and thousands cost little more than a few.
        """
        terms = np.empty((0, len(levels))) if terms is None else terms
        n_basis = self._whitener.shape[1]
        n_terms = len(terms)
        own = self.basis.shape[1]
        by_level, by_term = _sums(levels.astype(np.int32), terms, self.basis, self.variances, self.residuals)
        by_level = by_level[by_level[:, -2] > _NEGLIGIBLE]
        by_level /= np.sqrt(by_level[:, -2:-1])
        level_scores = by_level[:, -1]
        shared = np.hstack([by_level[:, :own] @ self._whitener, by_level[:, own : own + n_terms]])

        loadings = by_term[:, :own] @ self._whitener
        gram = np.eye(n_basis + n_terms)  # only its lower triangle is filled, and read
        gram[n_basis:, :n_basis], gram[n_basis:, n_basis:] = loadings, by_term[:, own:-1]
        scale = 1 / np.sqrt(np.maximum(gram.diagonal(), _NEGLIGIBLE))
        scores = np.concatenate([np.zeros(n_basis), by_term[:, -1]]) - level_scores @ shared
        values, vectors = np.linalg.eigh((gram - shared.T @ shared) * scale * scale[:, None])
        spanned = values > _NEGLIGIBLE
        whitened = (scores * scale) @ vectors[:, spanned] / np.sqrt(values[spanned])
        degrees = len(by_level) + int(spanned.sum()) - n_basis
        return float(level_scores @ level_scores + whitened @ whitened), max(degrees, 0)

    def test_interactions(self, levels: Levels) -> tuple[float, int]:
        """As `test`, but for a model of its own in each level. That sees leaks which cancel on average."""
        statistic, degrees, variances = 0.0, -self._whitener.shape[1], self.cautious_variances
        for level in np.unique(levels):
            basis = self.basis[rows := levels == level]
            scores = self.residuals[rows] @ basis @ _whitener(basis, variances[rows])
            statistic, degrees = statistic + scores @ scores, degrees + len(scores)
        return statistic, max(degrees, 0)


def _whitener(basis: Floats, variances: Floats) -> Floats:
    scaled = basis * np.sqrt(variances)[:, None]
    values, vectors = np.linalg.eigh(scaled.T @ scaled)
    spanned = values > _NEGLIGIBLE * values[-1]
    return vectors[:, spanned] / np.sqrt(values[spanned])


@kernel
def _sums(
    levels: Codes, terms: Floats, basis: Floats, variances: Floats, residuals: Floats
) -> tuple[Floats, Floats]:
    """In one pass over the basis, sums weighted by the variances.

    By level: of the basis, of the terms and of 1. By term: of the basis and of the terms. The last column of
    each is the score.
    """
    n_rows, width = basis.shape
    by_level = np.zeros((levels.max() + 1, width + len(terms) + 2))
    by_term = np.zeros((len(terms), width + len(terms) + 1))
    for row in range(n_rows):
        level, variance = np.uint32(levels[row]), variances[row]
        for column in range(width):
            by_level[level, column] += variance * basis[row, column]
        for term in range(len(terms)):
            weighted = variance * terms[term, row]
            by_level[level, width + term] += weighted
            for column in range(width):
                by_term[term, column] += weighted * basis[row, column]
            for other in range(term + 1):
                by_term[term, width + other] += weighted * terms[other, row]
            by_term[term, -1] += residuals[row] * terms[term, row]
        by_level[level, -2] += variance
        by_level[level, -1] += residuals[row]
    return by_level, by_term


def lower_bound(statistic: ArrayLike, degrees: ArrayLike, confidence: ArrayLike) -> Floats:
    return _noncentrality(statistic, np.maximum(degrees, 1), confidence)


def upper_bound(statistic: ArrayLike, degrees: ArrayLike, confidence: float) -> Floats:
    """A statistic below its mean by chance counts as that mean, so that luck cannot stand in for rows."""
    degrees = np.maximum(degrees, 1)
    return _noncentrality(np.maximum(statistic, degrees), degrees, 1 - confidence)


def growth_needed(assumed: ArrayLike, limit: ArrayLike, degrees: ArrayLike, confidence: float) -> Floats:
    """About how many times the rows would tell an `assumed` noncentrality from `limit`, nine times in ten."""
    assumed = np.asarray(assumed)
    limit = np.asarray(limit)
    degrees = np.maximum(degrees, 1)
    distance = np.maximum(np.abs(limit - assumed), limit / 10)
    growth = np.ones_like(limit, float)
    for _ in range(30):
        at_limit, as_assumed = (np.sqrt(2 * degrees + 4 * growth * size) for size in (limit, assumed))
        growth = (ndtri(confidence) * at_limit + ndtri(0.9) * as_assumed) / distance
    return growth


def round_rows(rows: float) -> float:
    """Two digits, which is all that such an estimate is good for."""
    return float(f"{rows:.2g}")


def _noncentrality(statistic: ArrayLike, degrees: ArrayLike, share_below: ArrayLike) -> Floats:
    """The noncentrality under which `share_below` of all statistics fall below this one."""
    q, k, share = np.broadcast_arrays(np.asarray(statistic, float), degrees, share_below)
    z = -ndtri(share)
    found = np.array(q - k + 2 * z * z + z * np.sqrt(np.maximum(4 * q - 2 * k + 4 * z * z, 0)))
    possible = chdtr(k, q) > share
    exact = possible & (q < _NEARLY_NORMAL)
    found[exact] = chndtrinc(q[exact], k[exact], share[exact])
    return np.where(possible, np.maximum(found, 0), 0)
