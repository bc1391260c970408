"""Tests of conditional independence: on coded columns, and by Fisher's z on continuous ones.

The test on codes stays valid in sparse strata. Pearson's statistic is summed over the strata. Its mean and
variance under shuffling within each stratum are known exactly (the Haldane-Dawson moments), so it is referred
to the scaled chi-square that has them, and not to one whose degrees of freedom count cells that no row could
fill.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import orth
from scipy.special import chdtrc, ndtr

from pgfs._compile.kernels import kernel
from pgfs._utils.arrays import Flags, Floats, Integers, ratio
from pgfs.measures.information import add_mutual_information, plogp

ROWS_PER_DEGREE = 5
"""With fewer rows than this to a stratum or a degree of freedom, finding nothing shows nothing."""
_EXPLAINED = 1e-12


class Evidence(NamedTuple):
    """What `Strata.test` found: each field has an entry for each column tested."""

    p_value: Floats
    information: Floats
    """Conditional mutual information of the counts, in nats."""
    strength: Floats
    """Standard deviations above chance. It still ranks columns whose p-values have underflowed."""
    enough_rows: Flags

    def dependent(self, alpha: float) -> Flags:
        return self.p_value <= alpha

    def independent(self, alpha: float) -> Flags:
        """A column that is neither this nor `dependent` is undecided."""
        return (self.p_value > alpha) & self.enough_rows


def combine(codes: NDArray[np.integer]) -> Integers:
    """One code for each distinct row, counted from 0. With no columns, every row gets 0.

    >>> combine(np.array([[0, 1], [1, -1], [0, 1]])).tolist()
    [0, 1, 0]
    """
    combined, size = np.zeros(len(codes), np.int64), 1
    for column in codes.T:
        states = np.maximum(column.astype(np.int64), -1) + 1
        width = int(states.max(initial=0)) + 1
        if size * width > 2**62:
            combined, size = pd.factorize(combined)[0], len(codes)
        combined, size = combined * width + states, size * width
    return pd.factorize(combined)[0].astype(np.int64)


class Strata:
    """Rows grouped by some conditioning columns, once for any number of tests.

    A negative code, in any column, is a state of its own.

    >>> z = np.repeat([0, 1], 20)
    >>> y = np.tile([0, 1], 20)
    >>> Strata(z[:, None]).test(np.column_stack([y ^ z, z]), y).independent(0.05).tolist()
    [False, True]
    """

    def __init__(self, given: NDArray[np.integer]) -> None:
        strata = combine(given)
        self._sizes = np.bincount(strata)
        self._order = np.argsort(strata.astype(np.min_scalar_type(len(self._sizes))), kind="stable")

    def test(self, columns: NDArray[np.integer], other: NDArray[np.integer]) -> Evidence:
        """Test each of `columns` (rows by columns, or one flat column) against `other`."""
        rows = len(self._order)
        columns = columns.reshape(rows, -1)
        ordered = self._states(other)
        sums = np.empty((columns.shape[1], 4))
        for position, column in enumerate(columns.T):
            sums[position] = _sum_over_strata(self._states(column), ordered, self._sizes)
        statistic, mean, variance, information = sums.T
        varies = variance > 1e-9
        scale = 2 * mean[varies] / variance[varies]
        p_value, strength = np.ones(len(sums)), np.zeros(len(sums))
        p_value[varies] = chdtrc(scale * mean[varies], scale * statistic[varies])
        strength[varies] = (statistic - mean)[varies] / np.sqrt(variance[varies])
        enough_rows = rows >= ROWS_PER_DEGREE * np.maximum(mean, len(self._sizes))
        return Evidence(p_value, np.maximum(information / rows, 0), strength, enough_rows)

    def _states(self, column: NDArray[np.integer]) -> NDArray[np.int32]:
        return np.maximum(column[self._order].astype(np.int32, copy=False), -1) + np.int32(1)


@kernel
def _sum_over_strata(
    x: NDArray[np.int32], y: NDArray[np.int32], sizes: Integers
) -> tuple[float, float, float, float]:
    """Pearson's statistic, its mean and variance by chance, and rows times the information."""
    x_counts = np.zeros(x.max() + 1, np.int32)
    y_counts = np.zeros(y.max() + 1, np.int32)
    joint = np.zeros((len(x_counts), len(y_counts)), np.int32)
    statistic = mean = variance = information = 0.0
    stop = 0
    for size in sizes:
        start, stop = stop, stop + size
        for row in range(start, stop):
            joint[x[row], y[row]] += 1
            x_counts[x[row]] += 1
            y_counts[y[row]] += 1
        n, pearson = float(size), 0.0
        for row in range(start, stop):  # through rows, not cells, so that empty cells cost nothing
            if joint[x[row], y[row]]:
                cell = float(joint[x[row], y[row]])
                joint[x[row], y[row]] = 0
                pearson += n * cell * cell / x_counts[x[row]] / y_counts[y[row]]
                information += plogp(cell)
        r, x_spread, x_terms = _drain(x_counts, x[start:stop])
        c, y_spread, y_terms = _drain(y_counts, y[start:stop])
        information += plogp(n) - x_terms - y_terms
        if 1 < r < n and 1 < c < n:  # otherwise every shuffle gives the same statistic
            sigma = (n * x_spread - r * r) / (n - 2)
            tau = (n * y_spread - c * c) / (n - 2)
            nu, mu = (r - 1) * (n - r) / (n - 1), (c - 1) * (n - c) / (n - 1)
            statistic += max(pearson - n, 0.0)
            mean += (r - 1) * (c - 1) * n / (n - 1)
            variance += n * n / (n - 1) * sigma * tau
            if n > 3:
                variance += 2 * n / (n - 3) * (nu - sigma) * (mu - tau)
    return statistic, mean, variance, information


@kernel
def _drain(counts: NDArray[np.int32], states: NDArray[np.int32]) -> tuple[float, float, float]:
    """Zero a margin. Returns its number of states, their sum of 1 / count, and of count log count."""
    present = spread = terms = 0.0
    for state in states:
        if counts[state]:
            present += 1
            spread += 1 / counts[state]
            terms += plogp(float(counts[state]))
            counts[state] = 0
    return present, spread, terms


def g_statistic(tables: Floats) -> tuple[Floats, Integers]:
    """The G statistic of each table of counts in the last two axes, and its degrees of freedom.

    >>> statistic, degrees = g_statistic(np.array([[10.0, 0], [0, 10]]))
    >>> round(float(statistic), 2), int(degrees)
    (27.73, 1)
    """
    rows, columns = tables.sum(axis=-1), tables.sum(axis=-2)
    stack = np.ascontiguousarray(tables, np.float64).reshape(-1, *tables.shape[-2:])
    degrees = np.maximum((rows > 0).sum(axis=-1) - 1, 0) * np.maximum((columns > 0).sum(axis=-1) - 1, 0)
    return 2 * _information_of_each(stack, stack.sum(axis=-1)).reshape(tables.shape[:-2]), degrees


@kernel
def _information_of_each(tables: Floats, totals: Floats) -> Floats:
    information, spare = np.zeros(len(tables)), np.zeros(2 * tables.shape[2])
    edges = np.zeros(2, np.int64)
    edges[1] = tables.shape[2]
    for at in range(len(tables)):
        add_mutual_information(tables[at], totals[at], edges[:1], edges[1:], spare, information[at : at + 1])
    return information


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
