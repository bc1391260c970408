"""Counting coded rows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pgfs._utils.arrays import Floats


def count(codes: NDArray[np.integer], sizes: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The joint table of some coded columns, one axis each. A row with a negative code is left out.

    >>> count(np.array([[0, 1], [0, 1], [1, 0], [1, -1]]), [2, 2]).tolist()
    [[0.0, 2.0], [1.0, 0.0]]
    """
    shape = tuple(np.asarray(sizes).tolist())
    complete = (codes >= 0).all(1)
    cells = np.ravel_multi_index(tuple(codes[complete].T), shape)
    kept = None if weights is None else np.asarray(weights)[complete]
    return np.bincount(cells, kept, int(np.prod(shape))).reshape(shape).astype(np.float64)


def count_by_class(codes: NDArray[np.integer], classes: NDArray[np.integer]) -> Floats:
    """Every column's joint table with the class, as columns by states by classes, padded with zeros.

    >>> count_by_class(np.array([[0], [1], [1], [-1]]), np.array([0, 0, 1, 1])).tolist()
    [[[1.0, 0.0], [1.0, 1.0]]]
    """
    shape = (codes.shape[1], max(int(codes.max()), 0) + 1, int(classes.max()) + 1)
    cells = (np.arange(shape[0]) * shape[1] + codes) * shape[2] + classes[:, None]
    return np.bincount(cells[codes >= 0], minlength=int(np.prod(shape))).reshape(shape).astype(np.float64)
