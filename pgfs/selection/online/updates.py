"""The updates of OFS and SOFS. Weights have a column for each class, and a spare one for a class to come."""

import heapq

import numpy as np
from numpy.typing import NDArray

from pgfs._compile.kernels import kernel, subroutine
from pgfs._utils.arrays import Columns, Flags, Floats, Integers, Rows

SparseRows = tuple[Integers, Integers, Floats]
"""A CSR matrix's row starts, columns and values."""


@subroutine
def _margins(
    columns: Columns, values: Floats, label: int, weights: Floats, is_kept: Flags, margins: Floats
) -> float:
    """Write y w.x for each class against the rest, and return the least."""
    least = np.inf
    for output in range(len(margins)):
        score = 0.0
        for cell in range(len(columns)):
            score += weights[columns[cell], output] * values[cell] * is_kept[columns[cell]]
        margins[output] = score if output == label else -score
        least = min(least, margins[output]) if output < len(margins) - 1 else least
    return least


@subroutine
def _merit(weights: Floats, variances: Floats, column: int | np.intp, remember: bool) -> float:
    """As published, how sure a weight is, which ignores the labels. If it is remembered, how surely not 0."""
    largest = 0.0
    for weight in weights[column, :-1]:
        largest = max(largest, abs(weight))
    return (largest * largest if remember else 1.0) / variances[column]


@kernel
def sofs(
    rows: SparseRows,
    classes: NDArray[np.uint16],
    order: Rows,
    weights: Floats,
    is_kept: Flags,
    k: int,
    variances: Floats,
    caution: float,
    remember: bool,
) -> None:
    starts, all_columns, all_values = rows
    margins = np.empty(weights.shape[1])
    # A member is filed in the heap under a merit no greater than its own. Any other entry is out of date.
    filed = np.empty(len(is_kept))
    heap = [(_merit(weights, variances, at, remember), at) for at in np.flatnonzero(is_kept)]
    heapq.heapify(heap)
    for merit, column in heap:
        filed[column] = merit
    n_kept = len(heap)
    for row in order:
        start, stop = starts[row], starts[row + 1]
        columns, values = all_columns[start:stop], all_values[start:stop]
        if _margins(columns, values, classes[row], weights, is_kept, margins) >= 1:
            continue
        spread = caution
        for cell, column in enumerate(columns):
            spread += variances[column] * values[cell] ** 2
        for cell, column in enumerate(columns):
            for output, margin in enumerate(margins):
                step = max(1 - margin, 0.0) * variances[column] * values[cell] / spread
                weights[column, output] += step if output == classes[row] else -step
            variances[column] /= 1 + variances[column] * values[cell] ** 2 / caution
            merit = _merit(weights, variances, column, remember)
            if is_kept[column] and merit < filed[column]:
                filed[column] = merit
                heapq.heappush(heap, (merit, column))
        for column in columns:
            if not is_kept[column]:
                filed[column] = _merit(weights, variances, column, remember)
                if n_kept < k or filed[column] >= heap[0][0]:
                    n_kept, is_kept[column] = n_kept + 1, True
                    heapq.heappush(heap, (filed[column], column))
                elif not remember:
                    weights[column] = 0.0
        while n_kept > k:
            merit, column = heapq.heappop(heap)
            if is_kept[column] and merit == filed[column]:
                filed[column] = _merit(weights, variances, column, remember)
                if filed[column] > merit:
                    heapq.heappush(heap, (filed[column], column))
                else:
                    n_kept, is_kept[column] = n_kept - 1, False
                    if not remember:
                        weights[column] = 0.0


@kernel
def ofs(
    rows: SparseRows,
    classes: NDArray[np.uint16],
    order: Rows,
    weights: Floats,
    is_kept: Flags,
    k: int,
    learning_rate: float,
    decay: float,
) -> None:
    starts, all_columns, all_values = rows
    margins = np.empty(weights.shape[1])
    heap = [(0.0, column) for column in range(len(is_kept)) if is_kept[column]]
    for row in order:
        start, stop = starts[row], starts[row + 1]
        columns, values = all_columns[start:stop], all_values[start:stop]
        if _margins(columns, values, classes[row], weights, is_kept, margins) > 1:
            continue
        for column in columns:
            if not is_kept[column]:
                is_kept[column] = True
                heap.append((0.0, column))
        for output, margin in enumerate(margins):
            if margin <= 1:
                step, squares = learning_rate if output == classes[row] else -learning_rate, 0.0
                for _, column in heap:
                    weights[column, output] *= 1 - decay * learning_rate
                for cell, column in enumerate(columns):
                    weights[column, output] += step * values[cell]
                for _, column in heap:
                    squares += weights[column, output] ** 2
                for _, column in heap:
                    weights[column, output] /= max(1.0, np.sqrt(decay * squares))
        for place, (_, column) in enumerate(heap):
            squares = 0.0
            for weight in weights[column, :-1]:
                squares += weight * weight
            heap[place] = squares, column
        heapq.heapify(heap)
        while len(heap) > k:
            column = heapq.heappop(heap)[1]
            is_kept[column], weights[column] = False, 0.0
