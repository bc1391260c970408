"""How much a set of individually clear candidates leaks in all.

By the chain rule the total is the sum of what each adds to those before it. Summing the statistics of
the chosen ones would understate it, because they were chosen for looking small. So each candidate's share
is drawn from its posterior, under a prior that is learned from all of them, chosen or not: some leak
nothing, some share one small size, and some leak more. A posterior is not misled by selection.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import softmax
from scipy.stats import ncx2

from pgfs._utils.arrays import Columns, Floats
from pgfs.fairness.candidates import Kind, Sketch, sum_over_rows
from pgfs.fairness.scores import Contrast
from pgfs.fairness.verdicts import SET_ALLOWANCE

SET_CONFIDENCE = 0.995

_DRAWS = 2000
_SMALL_SIZES = np.geomspace(1 / 256, 32, 27)
_LARGE = 16.0
_PRIORS = np.array(
    list(product(range(len(_SMALL_SIZES)), [0, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1], [1e-4, 0.02, 0.2]))
)
"""Rows of: which small size, the share of the rest that have it, and the share of large leaks."""
_ABSENT = {Kind.SHIFT: 0.1, Kind.SPREAD: 0.3, Kind.MISSINGNESS: 0.3, Kind.LEVELS: 0.1, Kind.SHAPE: 0.95}
"""The prior chance that a table has no small leaks of a kind. Shapes seldom differ on their own."""
_RIDGE = 1e-10


class Total(NamedTuple):
    """A set's posterior median and bounds, as noncentralities."""

    estimate: float
    lower: float
    upper: float


class Contributions:
    """What each candidate adds to a set, for one check, by kind of term."""

    def __init__(
        self, sketches: Sequence[Sketch], main: Floats, contrasts: Sequence[Contrast], n_jobs: int | None
    ) -> None:
        """`main` has each candidate's statistic and degrees of freedom in the main view."""
        blocks = [sketch.terms for sketch in sketches]
        self._owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        self._kinds = np.concatenate([sketch.kinds for sketch in sketches])
        self._moments = [_moments(blocks, contrast, n_jobs) for contrast in contrasts]
        self.parts = np.zeros((len(blocks), len(Kind), 2))
        """Candidates by kinds by statistic and degrees of freedom."""
        self._beyond_sketch = np.zeros_like(self.parts)
        for candidate in range(len(blocks)):
            self.update(np.array([candidate]))
        remainders = [sketch.remainder for sketch in sketches]
        self._beyond_sketch[np.arange(len(blocks)), remainders] = np.maximum(main - self.parts.sum(1), 0)
        self.parts += self._beyond_sketch

    def update(self, members: Columns) -> None:
        """Score each member's terms given those of the members before it. The others' entries stand."""
        terms = np.flatnonzero(np.isin(self._owners, members))
        self.parts[members] = self._beyond_sketch[members]
        for scores, gram in self._moments if len(terms) else ():
            root = cholesky(gram[np.ix_(terms, terms)] + _RIDGE * np.eye(len(terms)), lower=True)
            is_new = root.diagonal() ** 2 > 100 * _RIDGE
            added = solve_triangular(root, scores[terms], lower=True) ** 2 * is_new
            np.add.at(self.parts, (self._owners[terms], self._kinds[terms]), np.column_stack([added, is_new]))

    def draw(self, seed: int) -> Floats:
        """Draws by candidates, of the noncentrality that each adds."""
        rng, leaks = np.random.default_rng(seed), np.zeros((_DRAWS, len(self.parts)))
        for kind, (statistics, degrees) in zip(Kind, self.parts.transpose(1, 2, 0), strict=True):
            if (has := degrees > 0).any():
                leaks[:, has] += posterior_draws(statistics[has], degrees[has], _ABSENT[kind], rng)
        return leaks


def trim(
    contributions: Contributions, members: Columns, worth: Floats, limit: float, seed: int
) -> tuple[Columns, Total]:
    """Drop `members` until the rest clear together, and total those.

    Those that leak the most for their `worth` go first, and one of infinite worth never does.
    """
    while len(members):
        contributions.update(members)
        leaks = contributions.draw(seed)[:, members]
        fixed = np.isinf(worth[members])
        order = np.lexsort([leaks.mean(0) / worth[members], ~fixed])
        totals = np.quantile(leaks[:, order].cumsum(1), [0.5, 1 - SET_CONFIDENCE, SET_CONFIDENCE], axis=0)
        n_clear = max(((totals[0] < limit) & (totals[2] < SET_ALLOWANCE * limit)).sum(), fixed.sum())
        if n_clear == len(members):
            return members, Total(*totals[:, -1])
        members = np.sort(members[order[:n_clear]])  # a dropped one may have masked its copy, so go again
    return members, Total(0, 0, 0)


def posterior_draws(statistics: Floats, degrees: Floats, absent: float, rng: np.random.Generator) -> Floats:
    """Draws by statistics, of the noncentrality behind each."""
    q, k = np.maximum(statistics, 1e-6), degrees
    large_sizes = np.geomspace(_LARGE, max(4 * _LARGE, q.max()), 16)
    if_none, if_small = ncx2.pdf(q, k, 1e-9), ncx2.pdf(q, k, _SMALL_SIZES[:, None])
    if_large = ncx2.pdf(q, k, large_sizes[:, None]).mean(0) + 1e-300
    size, small, large = _PRIORS[:, 0].astype(int), _PRIORS[:, 1:2], _PRIORS[:, 2:]
    none_part = (1 - large) * (1 - small) * if_none
    small_part = (1 - large) * small * if_small[size]
    density = none_part + small_part + large * if_large

    no_small = small[:, 0] == 0
    weights = np.where(no_small, absent / no_small.sum(), (1 - absent) / (~no_small).sum())
    priors = rng.choice(len(_PRIORS), _DRAWS, p=softmax(np.log(weights) + np.log(density).sum(1)))
    position = rng.random((_DRAWS, len(q))) * density[priors] - none_part[priors]
    centre = np.maximum(q - k, _LARGE)
    large_draws = np.maximum(centre + np.sqrt(2 * k + 4 * centre) * rng.normal(size=position.shape), _LARGE)
    return (position > 0) * np.where(
        position < small_part[priors], _SMALL_SIZES[size[priors], None], large_draws
    )


def _moments(blocks: Sequence[np.ndarray], contrast: Contrast, n_jobs: int | None) -> tuple[Floats, Floats]:
    """The terms' scores and their covariance, scaled so that a typical term's variance is 1."""
    scores, gram, explained = sum_over_rows(partial(_sums, contrast), blocks, n_jobs)
    total = contrast.variances.sum()
    return scores / np.sqrt(total), (gram - explained @ explained.T) / total


def _sums(contrast: Contrast, rows: slice, terms: np.ndarray) -> list[Floats]:
    scaled, root = terms.astype(float), np.sqrt(contrast.variances[rows])
    scores = scaled @ contrast.residuals[rows]
    explained = scaled @ contrast.loadings(rows)
    scaled *= root
    return [scores, scaled @ scaled.T, explained]
