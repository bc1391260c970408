"""Keeping a column if it explains enough of what the kept ones leave unexplained, by least squares.

Nothing is refitted. With r the residuals and z the part of a column outside the span of the kept ones,
the column would take (z.r)^2 / (z.z) off the sum of squares.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

from pgfs._utils.arrays import Columns, Floats, ratio
from pgfs.selection.streams.blocks import Block, Member
from pgfs.tables.matrix import Design, Matrix, without_offsets
from pgfs.tables.targets import CodedTarget

_NEGLIGIBLE = 1e-11
_LEVELS = 128


class _Stepwise:
    """The regression. A subclass says at which level each column is tested."""

    def __init__(self, target: CodedTarget, trusts_normal_tail: bool) -> None:
        self._trusts_normal_tail = trusts_normal_tail
        self.members: list[Member] = []
        self._n_tried = 0
        responses = target.responses()
        self._residuals = responses - responses.mean(0)
        self._perfect = _NEGLIGIBLE * (self._residuals**2).sum(0)
        self._basis = np.full((len(responses), 1), len(responses) ** -0.5)

    def _levels(self, places: Columns) -> Floats:
        """The levels for the next places in the stream, counted from 1, supposing that none is kept."""
        raise NotImplementedError

    def _pass(self, n_tried: int, kept: bool) -> None:
        """Move on by some columns, the last of which may have been kept."""
        self._n_tried += n_tried

    def offer(self, block: Block) -> None:
        design = Design(block.matrix)
        values = without_offsets(design.expand(block.matrix))
        squares = (values * values).sum(0)
        outside = squares - ((values.T @ self._basis) ** 2).sum(1)
        done = 0
        while (
            found := self._next(values, np.where(outside > _NEGLIGIBLE * squares, outside, 0), done)
        ) is not None:
            column, direction = found
            self.members.append(block.member(design.owners[column]))
            self._basis = np.column_stack([self._basis, direction])
            self._residuals -= np.outer(direction, direction @ self._residuals)
            outside -= (values.T @ direction) ** 2
            self._pass(column + 1 - done, kept=True)
            done = column + 1
        self._pass(values.shape[1] - done, kept=False)

    def _next(self, values: Floats, outside: Floats, done: int) -> tuple[int, Floats] | None:
        """The first column from `done` that explains enough of any class, and its direction."""
        errors = (self._residuals**2).sum(0)
        explained = ratio(
            (values.T @ self._residuals) ** 2, np.outer(outside, errors * (errors > self._perfect))
        )[done:]
        levels = self._levels(self._n_tried + 1 + np.arange(len(explained))) / len(errors)
        best = explained.max(1)
        for place in np.flatnonzero((best > 0) & (np.exp(-len(self._basis) * best / 2) < levels)):
            direction = Matrix(values).dense([done + place])[:, 0]
            for _ in range(2):  # once leaves rounding along the basis
                direction -= self._basis @ (direction @ self._basis)
            direction /= np.linalg.norm(direction)
            residuals = self._residuals[:, explained[place].argmax()]
            degrees = len(direction) - self._basis.shape[1]
            if self._trusts_normal_tail or _passes_chernoff(direction, residuals, degrees, levels[place]):
                return done + int(place), direction
        return None


class AlphaInvesting(_Stepwise):
    """Column i is tested at wealth / 2i, which it pays. If kept, it earns `reward` (Zhou et al. 2005)."""

    def __init__(self, target: CodedTarget, reward: float = 0.5) -> None:
        # The published test is for one response. Among many classes some are rare, and it would run away.
        super().__init__(target, trusts_normal_tail=target.responses().shape[1] == 1)
        self._wealth = self._reward = reward

    def _levels(self, places: Columns) -> Floats:
        return self._wealth * np.cumprod(1 - 0.5 / places) / (2 * places - 1)

    def _pass(self, n_tried: int, kept: bool) -> None:
        self._wealth *= float(np.prod(1 - 0.5 / (self._n_tried + 1 + np.arange(n_tried))))
        self._wealth += kept * self._reward
        super()._pass(n_tried, kept)


class OnlineFdr(_Stepwise):
    """Levels that add up to `alpha` over an endless stream, times one more than the columns kept so far.

    This is the LOND rule of Javanmard and Montanari, which holds the false discovery rate to `alpha`. The
    levels fall only a little faster than 1 / i, which leaves late columns a chance.
    """

    def __init__(self, target: CodedTarget, alpha: float = 0.2) -> None:
        super().__init__(target, trusts_normal_tail=False)
        self._alpha = alpha

    def _levels(self, places: Columns) -> Floats:
        before = places - 1 + np.exp(1)
        shares = np.log1p(1 / before) / np.log(before) / np.log1p(before)  # the steps of 1 / log
        return self._alpha * (len(self.members) + 1) * shares


def _passes_chernoff(direction: Floats, residuals: Floats, degrees: int, level: float) -> bool:
    """Whether the product of the two is too large for residuals drawn at random from those that there are.

    The normal curve's tail is far too thin where a rare value meets a rare class. Chernoff's bound is not.
    """
    residuals = residuals * np.sqrt(degrees) / np.linalg.norm(residuals)
    statistic, unit = abs(direction @ residuals), residuals.std()
    weights, rows = _condensed(direction * np.sign(direction @ residuals))
    draws, shares = _condensed(residuals / unit)

    def log_bound(tilt: float) -> float:
        moments = logsumexp(tilt * np.outer(weights, draws), b=shares / len(residuals), axis=1)
        return float(rows @ moments - tilt * statistic)

    goal = np.log(level / 2)
    return (
        log_bound(statistic) < goal
        or minimize_scalar(log_bound, bounds=(0, 4 * statistic), options={"xatol": 0.01}).fun < goal
    )


def _condensed(values: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """The means and counts of values in narrow, equal intervals."""
    cells = ((values - values.min()) / np.ptp(values) * _LEVELS).astype(np.intp)
    counts = np.bincount(cells)
    return np.bincount(cells, values)[counts > 0] / counts[counts > 0], counts[counts > 0]
