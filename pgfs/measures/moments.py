"""Criteria on means and variances, which need no bins. A missing cell leaves its row out for that column."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import fdtrc

from pgfs._compile.kernels import lean_kernel
from pgfs._utils.arrays import Floats, ratio, read_only
from pgfs.tables.matrix import sparse_origins
from pgfs.tables.targets import CodedTarget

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

    def add(self, values: Any, target: CodedTarget) -> None:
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
            self.labels = target.labels
            classes = target.classes
            numbers = np.empty(0)
        else:
            classes = np.zeros_like(target.classes)
            numbers = target.numbers - self._target_origin
        sums = np.zeros((len(Moments._fields), len(self.labels) or 1, values.shape[1]))
        weights = np.ones(len(classes)) if target.weights is None else target.weights
        if sparse.issparse(values):
            _add_stored(sparse.coo_array(values), self._origins, classes, numbers, weights, sums)
        else:
            step = max(_CELLS_AT_ONCE // values.shape[1], 8)
            for top in range(0, len(values), step):
                rows = slice(top, top + step)
                block = read_only(np.ascontiguousarray(values[rows], np.float64))
                _add_rows(block, self._origins, classes[rows], numbers[rows], weights[rows], sums)
        if self._sums.size:
            sums[:, places] += self._sums
        self._sums = sums


@lean_kernel
def _add_rows(
    values: Floats,
    origins: Floats,
    classes: NDArray[np.uint16],
    numbers: Floats,
    weights: Floats,
    sums: Floats,
) -> None:
    """`numbers` is empty if the target has classes."""
    for row in range(len(values)):
        cells, label, weight = values[row], classes[row], weights[row]
        n, x, xx = sums[0, label], sums[1, label], sums[2, label]
        for column in range(len(cells)):
            is_known = cells[column] == cells[column]
            value = cells[column] - origins[column] if is_known else 0.0
            n[column] += weight if is_known else 0.0
            x[column] += weight * value
            xx[column] += weight * value * value
        if len(numbers):
            number, y, yy, xy = numbers[row], sums[3, label], sums[4, label], sums[5, label]
            weighted = weight * number
            for column in range(len(cells)):
                is_known = cells[column] == cells[column]
                y[column] += weighted * is_known
                yy[column] += weighted * number * is_known
                xy[column] += weighted * (cells[column] - origins[column] if is_known else 0.0)


def _add_stored(
    values: sparse.coo_array,
    origins: Floats,
    classes: NDArray[np.uint16],
    numbers: Floats,
    weights: Floats,
    sums: Floats,
) -> None:
    """The same for a sparse table. Sums over all rows lose those of the gaps."""
    (rows, columns), gaps = values.coords, np.isnan(values.data)
    known = np.where(gaps, 0, values.data)
    cells = classes[rows].astype(np.intp) * sums.shape[2] + columns
    if is_shifted := origins.any():
        known -= origins[columns] * ~gaps

    own = None if (weights == 1).all() else weights[rows]

    def total(terms: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(cells, terms if own is None else terms * own, sums[0].size).reshape(sums[0].shape)

    sums[0] = np.bincount(classes, weights, sums.shape[1])[:, None] - total(gaps)
    sums[1], sums[2] = total(known), total(known**2)
    if len(numbers):
        sums[3], sums[4] = (weights @ power - total(gaps * power[rows]) for power in (numbers, numbers**2))
        sums[5] = total(known * numbers[rows])
    if is_shifted:  # the zeros that are left out are measured from the origin too
        left_out = sums[0] - total(~gaps)
        sums[1:3] += -origins * left_out, origins**2 * left_out
        if len(numbers):
            sums[5] -= origins * (left_out > 0) * (weights @ numbers - total(numbers[rows]))


class Tested(NamedTuple):
    """Scores, and what their p-values need, which cost more than they do. A t statistic, squared, is an F."""

    scores: Floats
    f: Floats
    degrees: Floats
    numerator_degrees: Any = 1
    n_tries: Any = 1
    """The number of scores of which each was the best."""

    def p_values(self) -> Floats:
        tail = fdtrc(self.numerator_degrees, np.maximum(self.degrees, 1), self.f)
        return np.where(self.degrees > 0, np.minimum(tail * self.n_tries, 1.0), 1.0)

    def best(self, places: Any, n_tries: Any) -> "Tested":
        """The entries at some places, each chosen among so many."""
        chosen = Tested(*(np.broadcast_to(part, self.scores.shape)[places] for part in self))
        return chosen._replace(n_tries=chosen.n_tries * n_tries)


def _against_the_rest(moments: Moments, compare: Callable[[Moments, Moments], Tested]) -> Tested:
    """Of two classes the second is positive. Of more, the most distinct, allowing for the choice."""
    if len(moments.n) == 2:
        return compare(Moments(*(sums[1] for sums in moments)), Moments(*(sums[0] for sums in moments)))
    tested = compare(moments, Moments(*np.subtract(moments.pooled(), moments)))
    sizes = np.abs(tested.scores)
    most_distinct = (sizes >= sizes.max(0) * (1 - 1e-8)).argmax(0)
    return tested.best((most_distinct, np.arange(sizes.shape[1])), len(sizes))


def _gap_over(one: Moments, rest: Moments, spread: Floats) -> Floats:
    """The difference of the means in units of `spread`: large but finite where the classes do not vary."""
    gap = (one.mean - rest.mean) * ((one.n > 0) & (rest.n > 0))
    return ratio(gap, np.maximum(spread, 1e-9 * np.abs(gap)))


def _student(one: Moments, rest: Moments) -> Tested:
    degrees = one.n + rest.n - 2
    variance = ratio(one.scatter + rest.scatter, degrees) * ratio(one.n + rest.n, one.n * rest.n)
    t = _gap_over(one, rest, np.sqrt(variance)) * (degrees > 0)
    return Tested(t, t * t, degrees)


def t_statistic(moments: Moments) -> Tested:
    return _against_the_rest(moments, _student)


def welch_t(moments: Moments) -> Tested:
    def compare(one: Moments, rest: Moments) -> Tested:
        first, second = ratio(one.variance, one.n), ratio(rest.variance, rest.n)
        t = _gap_over(one, rest, np.sqrt(first + second)) * (np.minimum(one.n, rest.n) > 1)
        degrees = ratio((first + second) ** 2, ratio(first**2, one.n - 1) + ratio(second**2, rest.n - 1))
        return Tested(t, t * t, np.where(degrees > 0, degrees, one.n + rest.n - 2))

    return _against_the_rest(moments, compare)


def means_separation(moments: Moments) -> Tested:
    def compare(one: Moments, rest: Moments) -> Tested:
        spread = np.sqrt(one.variance) + np.sqrt(rest.variance)
        return _student(one, rest)._replace(scores=_gap_over(one, rest, spread))

    return _against_the_rest(moments, compare)


def pearson(moments: Moments) -> Tested:
    def with_indicator(one: Moments, rest: Moments) -> Tested:
        both = Moments(*np.add(one, rest))
        return _correlation(both._replace(y=one.n, yy=one.n, xy=one.x))

    if len(moments.n) > 1:
        return _against_the_rest(moments, with_indicator)
    return _correlation(Moments(*(sums[0] for sums in moments)))


def _correlation(moments: Moments) -> Tested:
    target = moments._replace(x=moments.y, xx=moments.yy)
    covariation = moments.xy - moments.mean * moments.y
    r = np.clip(ratio(covariation, np.sqrt(moments.scatter * target.scatter)), -1, 1)
    degrees = np.maximum(moments.n - 2, 0)
    return Tested(r, r * r * degrees / np.maximum(1 - r * r, 1e-200), degrees)


def group_correlation(moments: Moments) -> Tested:
    """The merit of a group of one."""
    tested = pearson(moments)
    return tested._replace(scores=np.abs(tested.scores))


def fisher_score(moments: Moments) -> Tested:
    """The scatter between the classes over that within them, with the F test of analysis of variance."""
    whole = moments.pooled()
    between = (moments.n * (moments.mean - whole.mean) ** 2).sum(0) * (whole.scatter[0] > 0)
    scores = ratio(between, np.maximum(moments.scatter.sum(0), 1e-18 * between))
    n_classes = (moments.n > 0).sum(0)
    above, below = np.maximum(n_classes - 1, 1), whole.n[0] - n_classes
    return Tested(scores, scores * below / above, below, above)
