"""Criteria on each feature's joint table with the target. Higher is better; information is in nats.

The list follows Duch, "Filter Methods" (Feature Extraction, 2006). The formulas are reconstructed from
the standard definitions, and docs/selection.md gives each one.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, gammaln, ndtri, xlogy

from pgfs._utils.arrays import Flags, Floats, ratio
from pgfs.measures.information import add_mutual_information, entropy
from pgfs.tables.packed import Joints

_RATE_FLOOR = 0.0005
_MOST_CATEGORIES_TRIED = 12


def _joint(table: Joints) -> Floats:
    return table.counts / table.n_rows


def _prior(table: Joints) -> Floats:
    return table.class_rows / table.n_rows


def _margin(table: Joints) -> Floats:
    return table.state_rows / table.n_rows


def _expected(table: Joints) -> Floats:
    return _prior(table) * _margin(table)


def _posterior(table: Joints) -> Floats:
    return ratio(table.counts, table.state_rows)


def bayesian_accuracy(table: Joints) -> Floats:
    return table.total(table.counts.max(0)) / table.n_rows


def rescaled_accuracy(table: Joints) -> Floats:
    majority = _prior(table).max()
    return ratio(bayesian_accuracy(table) - majority, 1 - majority)


def balanced_accuracy(table: Joints) -> Floats:
    return table.total((table.counts / table.class_rows).max(0)) / len(table.counts)


def chi_squared(table: Joints) -> Floats:
    expected = _expected(table)
    return table.n_rows * table.total(ratio((_joint(table) - expected) ** 2, expected).sum(0))


def relief(table: Joints) -> Floats:
    same_class = (_prior(table) ** 2).sum()
    excess = table.total((_joint(table) ** 2).sum(0) - _margin(table) ** 2 * same_class)
    return ratio(excess, same_class * (1 - same_class))


def kolmogorov(table: Joints) -> Floats:
    return table.total(np.abs(_joint(table) - _expected(table)).sum(0))


def bayesian_measure(table: Joints) -> Floats:
    return table.total((_joint(table) * _posterior(table)).sum(0))


def jeffreys_matusita(table: Joints) -> Floats:
    return table.total(((np.sqrt(_joint(table)) - np.sqrt(_expected(table))) ** 2).sum(0))


def value_difference(table: Joints) -> Floats:
    margin, posterior = _margin(table), _posterior(table)
    states_after = table.stops[table.owners] - np.arange(len(margin)) - 1
    by_state = np.zeros(len(margin))
    for gap in range(1, table.binning.sizes.max()):
        first = np.flatnonzero(states_after >= gap)
        distance = np.abs(posterior[:, first] - posterior[:, first + gap]).sum(0)
        by_state[first] += 2 * margin[first] * margin[first + gap] * distance
    return table.total(by_state)


def mutual_information(table: Joints) -> Floats:
    information = np.zeros(len(table.starts))
    spare = np.empty(2 * table.counts.shape[1])
    add_mutual_information(
        table.counts, table.class_rows.ravel(), table.starts, table.stops, spare, information
    )
    information /= table.n_rows
    return np.where(information > 1e-13, information, 0.0)  # less than that is rounding


def feature_entropy(table: Joints) -> Floats:
    return -table.total(xlogy(_margin(table), _margin(table)))


def gain_ratio(table: Joints) -> Floats:
    return ratio(mutual_information(table), feature_entropy(table))


def symmetrical_uncertainty(table: Joints) -> Floats:
    return ratio(2 * mutual_information(table), feature_entropy(table) + entropy(_prior(table).ravel()))


def j_measure(table: Joints) -> Floats:
    return table.greatest(xlogy(_joint(table), _posterior(table) / _prior(table)).sum(0))


def weight_of_evidence(table: Joints) -> Floats:
    smoothed = (table.counts + 1) / (table.state_rows + len(table.counts))
    prior = _prior(table)
    shift = np.log(smoothed / (1 - smoothed)) - np.log(prior / (1 - prior))
    return table.total((_expected(table) * np.abs(shift)).sum(0)) * table.varies


def mdl(table: Joints) -> Floats:
    def bits(counts: Floats) -> Floats:
        """Which class counts the rows have, and then which row has which class."""
        n_classes = len(counts)
        nats = gammaln(counts.sum(0) + n_classes) - gammaln(n_classes) - gammaln(counts + 1).sum(0)
        return nats / np.log(2)

    return (bits(table.class_rows) - table.total(bits(table.counts))) / table.n_rows


def _upper_tail(table: Joints, statistic: Floats) -> Floats:
    degrees = (table.n_states - 1) * (len(table.counts) - 1)
    return np.where(degrees > 0, chdtrc(np.maximum(degrees, 1), statistic), 1.0)


def g_test(table: Joints) -> Floats:
    return _upper_tail(table, 2 * table.n_rows * mutual_information(table))


def chi_squared_test(table: Joints) -> Floats:
    return _upper_tail(table, chi_squared(table))


def guarded(p_values: Floats, table: Joints) -> Floats:
    """P-values that are no smaller than the G test's wherever a cell expects under five rows.

    Where a rare value meets a rare class, Pearson's test and the t test are far too bold. That one is not.
    """
    rarest_state = -table.greatest(np.where(table.state_rows > 0, -table.state_rows, -np.inf))
    mostly_one_state = table.greatest(table.state_rows) > table.n_rows / 2
    is_thin = (rarest_state * _prior(table).min() < 5) & (mostly_one_state | ~table.binning.merged)
    return np.where(is_thin, np.maximum(p_values, g_test(table)), p_values)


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
