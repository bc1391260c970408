"""Entropy and mutual information of joint tables, in nats."""

import numpy as np

from pgfs._compile.kernels import lean_kernel
from pgfs._utils.arrays import Floats, Integers

_ROOT_HALF_BITS = np.float64(np.sqrt(0.5)).view(np.int64)
_LOG_TWO = np.log(2.0)


@lean_kernel
def plogp(p: float) -> float:
    """p log p, and 0 at 0, to double precision.

    A call to `log` would keep the loops around it from vectorising, so this splits p into 2**e * m,
    with m near 1, and sums the series of log m = 2 atanh((m - 1) / (m + 1)).
    """
    bits = np.float64(p).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    tail = 1 / 11 + z * (1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19))))
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * tail))))
    return p * (np.int32(exponent) * _LOG_TWO + 2 * s * series)


@lean_kernel
def entropy(distribution: Floats) -> float:
    total = 0.0
    for index in range(len(distribution)):
        total -= plogp(distribution[index])
    return total


@lean_kernel
def add_mutual_information(
    joints: Floats, classes: Floats, starts: Integers, stops: Integers, spare: Floats, information: Floats
) -> None:
    """Add each feature's mutual information with the class to `information`.

    `joints` holds the features' (class, state) tables side by side, feature f in the columns from
    `starts[f]` to `stops[f]`. All have the same row totals; rows where `classes` is zero are not read.
    Counts give the information times their total. `spare` has room for two rows.
    """
    width = joints.shape[1]
    totals, terms = spare[:width], spare[width : 2 * width]
    spare[: 2 * width] = 0.0
    uncertainty = mass = 0.0
    for label in range(len(classes) if len(information) else 0):
        if classes[label] > 0:
            row, share = joints[label], 0.0
            for column in range(starts[0], stops[0]):
                share += row[column]
            mass += share
            uncertainty -= plogp(share)
            for column in range(width):
                totals[column] += row[column]
                terms[column] += plogp(row[column])
    for column in range(width):
        terms[column] -= plogp(totals[column])
    uncertainty += plogp(mass)
    for feature in range(len(information)):
        gained = uncertainty
        for column in range(starts[feature], stops[feature]):
            gained += terms[column]
        information[feature] += max(gained, 0.0)
