"""ReliefF (Kononenko 1994): a feature is good if near rows differ in it across classes, but not within.

Two cells differ by their distance over the column's range, or by 1 if they are different categories.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pgfs._compile.kernels import kernel, lean_kernel, subroutine
from pgfs._utils.arrays import Floats, Integers
from pgfs.tables.matrix import Design, Matrix, differ, extremes
from pgfs.tables.targets import CodedTarget

_ROWS_AT_ONCE = 256
_ROWS_IN_CACHE = 16
_UNIT = 4 * 720_720
"""Distances are whole numbers of these parts, so that no rounding in a sum decides which row is nearer.

Every range up to 16 divides it.
"""
_COLUMNS_AT_ONCE = 2**31 // _UNIT // 64 * 64


def relieff(matrix: Matrix, target: CodedTarget, n_neighbors: int = 10) -> Floats:
    """Each column's weight. A missing number counts as its column's mean, and missing text as a category."""
    points = _scaled(matrix)
    sizes = np.bincount(target.classes)
    n_rows = matrix.shape[0]
    nearest = _neighbours(points, target, min(n_neighbors, int(sizes.max())))
    weights = np.zeros(matrix.shape[1])
    for top in range(0, n_rows, _ROWS_AT_ONCE):
        found = nearest[top : top + _ROWS_AT_ONCE] >= 0
        places, labels, _ = np.nonzero(found)
        rows, neighbours = top + places, nearest[top : top + _ROWS_AT_ONCE][found]
        own = target.classes[rows]
        shares = np.where(labels == own, -1, sizes[labels] / (n_rows - sizes[own]))
        factors = shares / found.sum(2)[places, labels]
        if matrix.is_sparse:
            weights += factors @ abs(points[rows] - points[neighbours])
        else:
            _add_differences(points, rows, neighbours, factors, weights)
    return weights / n_rows


def _neighbours(points: Any, target: CodedTarget, k: int) -> NDArray[np.int32]:
    """Each row's k nearest in each class, padded with -1. Every distance is taken once, for both its rows."""
    if sparse.issparse(points):
        from sklearn.metrics.pairwise import manhattan_distances as between

        points, step = np.rint(points * _UNIT), _ROWS_AT_ONCE
    else:
        parts = np.empty(points.shape, np.int32)
        for top in range(0, len(points), _ROWS_IN_CACHE):
            parts[top : top + _ROWS_IN_CACHE] = np.rint(points[top : top + _ROWS_IN_CACHE] * _UNIT)
        between, points, step = _distances, parts, _ROWS_IN_CACHE
    shape = (points.shape[0], target.n_classes, k)
    nearest, away = np.full(shape, -1, np.int32), np.full(shape, np.inf)
    for top in range(0, shape[0], step):
        _keep_nearest(between(points[top : top + step], points[top:]), top, target.classes, nearest, away)
    return nearest


def _scaled(matrix: Matrix) -> Floats:
    """Numbers span 1 and categories lie 1 or more apart, so that any difference is a distance capped at 1."""
    values = Design(Matrix(matrix.values)).expand(Matrix(matrix.values, header=matrix.header))
    low, high = extremes(values)
    origins = np.clip(0, low, high)
    spans = np.where(differ(low, high), high - low, np.inf)
    if matrix.is_sparse:  # a column that leaves out any cell has its origin at zero
        points, stored = values.copy(), np.diff(values.indptr)
        points.data = (values.data - origins.repeat(stored)) / spans.repeat(stored)
        rows = sparse.csr_array(points)
        rows.indices = rows.indices.astype(np.int32)
        rows.indptr = rows.indptr.astype(np.int32)
        return rows
    points = np.subtract(values, origins, order="C")
    points /= spans
    text = list(matrix.coders)
    points[:, text] = np.nan_to_num(matrix.values[:, text], nan=-1)
    return points


@subroutine
def _parts_apart(one: np.int32, other: np.int32) -> np.int32:
    difference = np.int32(one - other)
    return min(max(difference, np.int32(-difference)), np.int32(_UNIT))


@kernel
def _distances(some: NDArray[np.int32], points: NDArray[np.int32]) -> Floats:
    """Four rows share each reading of another, since reading costs more than the arithmetic."""
    distances, last = np.zeros((len(some) + 3, len(points))), len(some) - 1
    for other in range(len(points)):
        point = points[other]
        for row in range(0, len(some), 4):
            a, b = some[row], some[min(row + 1, last)]
            c, d = some[min(row + 2, last)], some[min(row + 3, last)]
            for start in range(0, len(point), _COLUMNS_AT_ONCE):  # so that a sum fits in 32 bits
                to_a = to_b = to_c = to_d = np.int32(0)
                for place in range(min(_COLUMNS_AT_ONCE, len(point) - start)):
                    column = np.uint64(start + place)
                    to_a = np.int32(to_a + _parts_apart(a[column], point[column]))
                    to_b = np.int32(to_b + _parts_apart(b[column], point[column]))
                    to_c = np.int32(to_c + _parts_apart(c[column], point[column]))
                    to_d = np.int32(to_d + _parts_apart(d[column], point[column]))
                distances[row, other] += to_a
                distances[row + 1, other] += to_b
                distances[row + 2, other] += to_c
                distances[row + 3, other] += to_d
    return distances[: len(some)]


@lean_kernel
def _keep_nearest(
    distances: Floats, top: int, classes: NDArray[np.uint16], nearest: NDArray[np.int32], away: Floats
) -> None:
    """Each row meets the others in their order, so that of equally near ones the first is kept."""
    last = away.shape[2] - 1
    for second in range(top, len(classes)):
        for first in range(top, min(top + len(distances), second)):
            distance = distances[first - top, second - top]
            for row, other in ((first, second), (second, first)):
                label, place = classes[other], last
                if distance < away[row, label, last]:
                    while place > 0 and away[row, label, place - 1] > distance:
                        away[row, label, place] = away[row, label, place - 1]
                        nearest[row, label, place] = nearest[row, label, place - 1]
                        place -= 1
                    away[row, label, place], nearest[row, label, place] = distance, other


@lean_kernel
def _add_differences(
    points: Floats, rows: Integers, neighbours: NDArray[np.int32], factors: Floats, weights: Floats
) -> None:
    for pair in range(len(rows)):
        one, other, factor = points[rows[pair]], points[neighbours[pair]], factors[pair]
        for column in range(len(weights)):
            weights[column] += factor * min(abs(one[column] - other[column]), 1.0)
