"""Criteria that divide a feature's states in two: those made for binary features, and the split value."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from pgfs._utils.arrays import Flags, Floats
from pgfs.measures.criteria import ratio
from pgfs.tables.joints import Joints

_RATE_FLOOR = 0.0005
_MOST_CATEGORIES_TRIED = 12


def _above(table: Joints) -> Floats:
    """For each state, the rows by class in it or in a later one, missing cells aside."""
    known = table.counts.copy()
    known[:, table.stops[table.binning.missing] - 1] = 0
    running = known.cumsum(1)
    return running[:, table.stops[table.owners] - 1] - running + known


def _presence(table: Joints) -> tuple[Floats, Flags]:
    """The rows by class in which a feature counts as present, for a way a state, and which ways are allowed.

    A count is present if not zero, another number if past a cut, and a category against the rest.
    """
    binning, owners = table.binning, table.owners
    position = np.arange(len(owners)) - table.starts[owners]
    n_known = (binning.sizes - binning.missing)[owners]
    one_against_rest = binning.nominal[owners] & (n_known > 2)
    present = np.where(one_against_rest, table.counts, _above(table))
    allowed = np.where(binning.counted[owners], position == 1, (position > 0) | one_against_rest)
    rows = present.sum(0)
    return present, allowed & (position < n_known) & (rows > 0) & (rows < table.n_rows)


def _best_division(table: Joints, measure: Callable[[Floats, Floats, Floats, Floats], Floats]) -> Floats:
    """Of two classes the second is positive. Of more, each is in turn."""
    present, allowed = _presence(table)
    positive = slice(len(present) == 2, None)
    hits, positives = present[positive], table.class_rows[positive]
    alarms = present.sum(0) - hits
    scores = measure(hits, alarms, positives - hits, table.n_rows - positives - alarms)
    return table.greatest(np.where(allowed, scores.max(0), 0.0))


def _odds(tp: Floats, fp: Floats, fn: Floats, tn: Floats) -> Floats:
    half = 0.5 * (tp * fp * fn * tn == 0)
    return (tp + half) * (tn + half) / ((fp + half) * (fn + half))


def binormal_separation(table: Joints) -> Floats:
    def deviate(found: Floats, missed: Floats) -> Floats:
        return ndtri(np.clip(ratio(found, found + missed), _RATE_FLOOR, 1 - _RATE_FLOOR))

    return _best_division(table, lambda tp, fp, fn, tn: np.abs(deviate(tp, fn) - deviate(fp, tn)))


def f_measure(table: Joints) -> Floats:
    return _best_division(table, lambda tp, fp, fn, _: ratio(2 * tp, 2 * tp + fp + fn))


def odds_ratio(table: Joints) -> Floats:
    return _best_division(table, _odds)


def log_odds_ratio(table: Joints) -> Floats:
    return _best_division(table, lambda *cells: np.abs(np.log(_odds(*cells))))


def separability_split_value(table: Joints) -> Floats:
    """Twice the unlike pairs that the best split parts, less the rows that it parts from their class."""

    def value(left: Floats) -> Floats:
        right = table.class_rows - left
        return 2 * (left * (right.sum(0) - right)).sum(0) - np.minimum(left, right).sum(0)

    scores = table.greatest(value(_above(table)))
    for feature in np.flatnonzero(table.binning.nominal).tolist():
        scores[feature] = value(table.of(feature) @ _subsets(table.of(feature))).max()
    return np.maximum(scores, 0.0)


def _subsets(counts: Floats) -> NDArray[np.integer]:
    """Categories by subsets: all of a few, and of many, those that are richest in some class."""
    size = counts.shape[1]
    if size <= _MOST_CATEGORIES_TRIED:
        return np.arange(2 ** (size - 1)) >> np.arange(size)[:, None] & 1
    ranks = np.argsort(np.argsort(ratio(counts, counts.sum(0)), axis=1), axis=1)
    return (ranks.T[:, :, None] >= np.arange(size)).reshape(size, -1).astype(np.int64)
