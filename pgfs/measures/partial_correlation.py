"""Fisher's z test of conditional independence, for continuous columns."""

import numpy as np
from scipy.linalg import orth
from scipy.special import ndtr

from pgfs._utils.arrays import Floats
from pgfs.measures.criteria import ratio
from pgfs.measures.independence import Evidence

_EXPLAINED = 1e-12


class Regressors:
    """Some conditioning columns, taken out by least squares. It answers as `Strata` does.

    >>> z, noise = np.random.default_rng(0).normal(size=(2, 200, 2))
    >>> x, y = (z[:, :1] + noise).T
    >>> [bool(Regressors(given).test(x, y).dependent(0.01)[0]) for given in (z[:, :0], z[:, :1])]
    [True, False]
    """

    def __init__(self, given: Floats) -> None:
        centred = given - given.mean(0)
        self._basis = orth(ratio(centred, np.linalg.norm(centred, axis=0))) if given.shape[1] else given

    def test(self, columns: Floats, other: Floats) -> Evidence:
        """Test each of `columns` (rows by columns, or one flat column) against `other`."""
        r = self._direction(other[:, None])[:, 0] @ self._direction(columns.reshape(len(other), -1))
        r = np.minimum(np.abs(r), 1 - 1e-15)
        degrees = len(other) - self._basis.shape[1] - 3
        z = np.arctanh(r) * np.sqrt(max(degrees, 0))
        return Evidence(2 * ndtr(-z), -np.log1p(-r * r) / 2, z, np.full(len(r), degrees > 0))

    def _direction(self, columns: Floats) -> Floats:
        """What the regressors leave of each column, at unit length, or zeros if that is nothing."""
        centred = columns - columns[0]
        centred -= centred.mean(0)
        left = centred - self._basis @ (self._basis.T @ centred)
        squares = (left * left).sum(0)
        return ratio(left, np.sqrt(squares) * (squares > _EXPLAINED * (centred * centred).sum(0)))
