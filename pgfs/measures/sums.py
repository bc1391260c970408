"""Sums for means and correlations. A missing cell leaves its row out for that column."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pgfs._compile.kernels import lean_kernel
from pgfs._utils.arrays import Floats, read_only
from pgfs.measures.criteria import ratio
from pgfs.tables.design import sparse_origins
from pgfs.tables.targets import Target

_ROUNDING = 1e-13
_CELLS_AT_ONCE = 2**16


class Moments(NamedTuple):
    """Sums by class and column, which add over batches of rows. A numeric target has one class.

    Values are measured from an origin within their range, so that a large offset costs no precision.
    """

    n: Floats
    x: Floats
    xx: Floats
    y: Floats
    yy: Floats
    xy: Floats

    def pooled(self) -> "Moments":
        return Moments(*(sums.sum(0, keepdims=True) for sums in self))

    def without(self, columns: list[int]) -> "Moments":
        """As if some columns held only zeros."""
        kept = ~np.isin(np.arange(self.n.shape[1]), columns)
        return self._replace(x=self.x * kept, xx=self.xx * kept, xy=self.xy * kept)

    @property
    def mean(self) -> Floats:
        return ratio(self.x, self.n)

    @property
    def scatter(self) -> Floats:
        """The sum of squares about the mean."""
        scatter = self.xx - self.x * self.mean
        return np.where(scatter > _ROUNDING * self.xx, scatter, 0.0)

    @property
    def variance(self) -> Floats:
        return ratio(self.scatter, self.n - 1)


class RunningMoments:
    """The moments of all the batches of a design so far. New classes may appear in any of them."""

    def __init__(self) -> None:
        self.labels: tuple[Any, ...] = ()
        self._sums = np.empty((6, 0, 0))

    @property
    def moments(self) -> Moments:
        return Moments(*self._sums)

    def add(self, values: Any, target: Target) -> None:
        if not self._sums.size:
            self._origins = np.full(values.shape[1], np.nan)
            self._target_origin = 0.0 if target.numbers is None else target.numbers[0]
        unset = np.isnan(self._origins).nonzero()[0]
        if sparse.issparse(values):
            self._origins[unset] = sparse_origins(values)[unset]
        elif len(unset):
            self._origins[unset] = values[0, unset]
            unset = unset[np.isnan(self._origins[unset])]
            self._origins[unset] = values[np.isnan(values[:, unset]).argmin(0), unset]
        places: Any = slice(None)
        if target.numbers is None:
            target, places = target.after(self.labels)
            self.labels, classes, numbers = target.labels, target.classes, np.empty(0)
        else:
            classes, numbers = np.zeros_like(target.classes), target.numbers - self._target_origin
        sums = np.zeros((len(Moments._fields), len(self.labels) or 1, values.shape[1]))
        if sparse.issparse(values):
            _add_stored(sparse.coo_array(values), self._origins, classes, numbers, sums)
        else:
            step = max(_CELLS_AT_ONCE // values.shape[1], 8)
            for top in range(0, len(values), step):
                rows = slice(top, top + step)
                block = read_only(np.ascontiguousarray(values[rows], np.float64))
                _add_rows(block, self._origins, classes[rows], numbers[rows], sums)
        if self._sums.size:
            sums[:, places] += self._sums
        self._sums = sums


@lean_kernel
def _add_rows(
    values: Floats, origins: Floats, classes: NDArray[np.uint16], numbers: Floats, sums: Floats
) -> None:
    """`numbers` is empty if the target has classes."""
    for row in range(len(values)):
        cells, label = values[row], classes[row]
        n, x, xx = sums[0, label], sums[1, label], sums[2, label]
        for column in range(len(cells)):
            is_known = cells[column] == cells[column]
            value = cells[column] - origins[column] if is_known else 0.0
            n[column] += is_known
            x[column] += value
            xx[column] += value * value
        if len(numbers):
            number, y, yy, xy = numbers[row], sums[3, label], sums[4, label], sums[5, label]
            for column in range(len(cells)):
                is_known = cells[column] == cells[column]
                y[column] += number * is_known
                yy[column] += number * number * is_known
                xy[column] += number * (cells[column] - origins[column] if is_known else 0.0)


def _add_stored(
    values: sparse.coo_array, origins: Floats, classes: NDArray[np.uint16], numbers: Floats, sums: Floats
) -> None:
    """The same for a sparse table. Sums over all rows lose those of the gaps."""
    (rows, columns), gaps = values.coords, np.isnan(values.data)
    known, cells = np.where(gaps, 0, values.data), classes[rows].astype(np.intp) * sums.shape[2] + columns
    if is_shifted := origins.any():
        known -= origins[columns] * ~gaps

    def total(weights: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(cells, weights, sums[0].size).reshape(sums[0].shape)

    sums[:3] = (
        np.bincount(classes, minlength=sums.shape[1])[:, None] - total(gaps),
        total(known),
        total(known**2),
    )
    if len(numbers):
        sums[3], sums[4] = (power.sum() - total(gaps * power[rows]) for power in (numbers, numbers**2))
        sums[5] = total(known * numbers[rows])
    if is_shifted:  # the zeros that are left out are measured from the origin too
        left_out = sums[0] - total(~gaps)
        sums[1:3] += -origins * left_out, origins**2 * left_out
        if len(numbers):
            sums[5] -= origins * (left_out > 0) * (numbers.sum() - total(numbers[rows]))
