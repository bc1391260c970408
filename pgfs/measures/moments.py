"""Criteria on means and variances, which need no bins."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc

from pgfs._utils.arrays import Floats
from pgfs.measures.criteria import ratio
from pgfs.measures.sums import Moments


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
    return tested.best(
        ((sizes >= sizes.max(0) * (1 - 1e-8)).argmax(0), np.arange(sizes.shape[1])), len(sizes)
    )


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
    r = np.clip(
        ratio(moments.xy - moments.mean * moments.y, np.sqrt(moments.scatter * target.scatter)), -1, 1
    )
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
