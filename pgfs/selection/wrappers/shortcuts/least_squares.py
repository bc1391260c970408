"""Least squares and ridge with one column more or less."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from pgfs._utils.arrays import Columns, Floats
from pgfs.selection.wrappers.shortcuts.batches import batches

_WORST_CONDITION = 1e6


class LeastSquaresFold:
    """A move shifts the predictions along one direction, which the subset's QR factors give."""

    def __init__(self, estimator: Any, train: Floats, responses: Floats, test: Floats) -> None:
        self._alpha = getattr(estimator, "alpha", 0.0)
        # LinearRegression drops the directions that are weaker than `tol` times the strongest.
        self._limit = 1 / max(0 if self._alpha else getattr(estimator, "tol", 0), 1 / _WORST_CONDITION) ** 2
        means, self._offset = (part.mean(0) * estimator.fit_intercept for part in (train, responses))
        both = np.hstack([train - means, responses - self._offset])
        if len(both) > 2 * both.shape[1]:  # the same sums of products, from fewer rows
            both = np.asarray(np.linalg.qr(both, mode="r"))
        self._train, self._responses = np.hsplit(both, [train.shape[1]])
        self._test = test - means
        self._squares = (self._train**2).sum(0) + self._alpha

    def outputs(self, subset: Columns, moves: Columns, sign: int) -> Iterator[Floats]:
        inside, test = self._train[:, subset], self._test[:, subset]
        q, r = np.linalg.qr(np.vstack([inside, np.sqrt(self._alpha) * np.eye(len(subset))]))
        if not r.diagonal().all():
            yield np.broadcast_to(np.nan, (len(moves), len(self._offset), len(test)))
            return
        inverse = solve_triangular(r, np.eye(len(subset))) if len(subset) else r
        solver = inverse @ q[: len(inside)].T
        weights = solver @ self._responses
        base, residuals = (test @ weights + self._offset).T, self._responses - inside @ weights
        for batch in batches(moves, base.size):
            # The two traces bound the squared condition number from above.
            trace, inverse_trace = self._squares[subset].sum(), np.full(len(batch), (inverse**2).sum())
            if sign > 0:
                explained = solver @ self._train[:, batch]
                left = self._train[:, batch] - inside @ explained
                lengths = 1 + (explained**2).sum(0)
                curvature = np.maximum((left**2).sum(0) + self._alpha * lengths, 1e-100)
                directions, pulls = (
                    self._test[:, batch] - test @ explained,
                    self._train[:, batch].T @ residuals,
                )
                trace, inverse_trace = trace + self._squares[batch], inverse_trace + lengths / curvature
                inverse_trace[self._squares[batch] == 0] = np.nan
            else:
                places = np.searchsorted(subset, batch)
                curvature = (inverse[places] ** 2).sum(1)
                directions, pulls = test @ (inverse @ inverse[places].T), -weights[places]
            curvature[~(trace * inverse_trace < self._limit)] = np.nan
            yield base + (pulls / curvature[:, None])[:, :, None] * directions.T[:, None]
