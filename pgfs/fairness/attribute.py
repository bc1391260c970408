"""An attribute as a set of contrasts, and the checks that a feature must pass against them.

The smallest group is contrasted with the rest, the next with what then remains, and so on. By the chain
rule these contrasts' information adds up to the attribute's, and their scores are independent.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import entr, ndtri

from pgfs._utils.arrays import Flags, Floats, Rows
from pgfs.fairness.columns import Column, Levels, intersect
from pgfs.fairness.conditioning import Conditioning
from pgfs.fairness.scores import Contrast

MOST_GROUPS = 24
SMALL_GROUP = 100
"""With fewer rows, a few of them can swing a group's statistic far beyond the chi-square's tail."""
ALL_GROUPS = "all groups"
_LEAST_OVERLAP = 0.05


class Check(NamedTuple):
    """The sum of some contrasts' statistics, and the information that it may show."""

    group: str
    rows: int
    """The size of the group, or of the table for a check on all of it."""
    contrasts: tuple[int, ...]
    tolerance: float
    ceiling: float
    """The entropy, which no information exceeds."""
    allowance: float
    """The multiple of the tolerance that an upper bound must stay under, even where nothing is seen."""
    margin: float = 1
    """What the statistic is divided by before it counts as evidence of a leak."""

    @property
    def in_full(self) -> bool:
        """Whether features are bounded at the tolerance itself, and so are their pairs and their total."""
        return self.allowance == 1


class Membership(NamedTuple):
    """Is a row in this group? `answers` and `chances` are NaN for the rows that it is not asked of."""

    group: str
    answers: Floats
    chances: Floats

    def take(self, rows: Rows) -> "Membership":
        return Membership(self.group, self.answers[rows], self.chances[rows])


class Attribute:
    """The groups of `columns`, modelled on the conditioning columns. The first check covers them all.

    A question that is among the `fitted` ones, from a model of more rows, is not modelled again.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        given: Conditioning,
        tolerance: float,
        *,
        min_group_share: float = 1.0,
        seed: int | None = None,
        fitted: Sequence[Membership] = (),
    ) -> None:
        self.columns = columns
        self.given = given
        self.groups = intersect(list(columns))
        self.n_rows, self._tolerance = len(self.groups.levels), tolerance
        self.contrasts: list[Contrast] = []
        self.memberships: list[Membership] = []
        self.obstacle: str | None = None
        """Why no feature can be cleared, if none can."""
        levels, labels = self._largest_groups(min_group_share)
        counts = np.bincount(levels)
        shares = counts / self.n_rows
        *asked, _ = np.argsort(counts, kind="stable")
        overall = tolerance * min(1, 2 * float(1 - shares @ shares))  # 4 p (1 - p) for two groups

        own_checks, remaining = [], np.arange(self.n_rows)
        for position, group in enumerate(asked):
            self._add_contrast(labels[group], levels == group, remaining, seed, fitted)
            weight = len(remaining) / self.n_rows
            share = counts[group] / len(remaining)
            own = tolerance * weight * 4 * share * (1 - share)
            if own >= overall / 2:  # passing the overall check already keeps it near its own tolerance
                allowance = np.inf
            else:  # few tables have the rows to bound a tiny group at its own tolerance
                allowance = 1 if shares[group] >= min_group_share else overall / own
            ceiling = weight * (entr(share) + entr(1 - share))
            margin = 1.5 if counts[group] < SMALL_GROUP else 1
            own_checks.append(
                Check(labels[group], int(counts[group]), (position,), own, ceiling, allowance, margin)
            )
            remaining = remaining[levels[remaining] != group]
        summed = np.flatnonzero(counts[asked] >= SMALL_GROUP).tolist() or [len(asked) - 1]
        margin = own_checks[summed[0]].margin
        self.checks = [Check(ALL_GROUPS, self.n_rows, tuple(summed), overall, entr(shares).sum(), 1, margin)]
        self.checks += own_checks if len(asked) > 1 else []
        self._check_overlap(summed)
        for column in columns:
            if column.numbers is not None:
                self._add_trends(column, tolerance)
        self._members = np.array(
            [np.isin(np.arange(len(self.contrasts)), check.contrasts) for check in self.checks], float
        )
        self.limits = np.array([2 * self.n_rows * check.tolerance for check in self.checks])
        """Each check's tolerance, as a noncentrality."""

    @property
    def overall(self) -> list[Contrast]:
        """The contrasts of the first check."""
        return [self.contrasts[place] for place in self.checks[0].contrasts]

    @property
    def strictest_limit(self) -> float:
        """The least of the `limits` that a feature must be bounded under, which grows with the rows."""
        return float(self.limits[[check.in_full for check in self.checks]].min())

    def tolerance_for(self, contrast: int) -> float:
        """That of the strictest check on a contrast."""
        return min(check.tolerance for check in self.checks if contrast in check.contrasts)

    def test(self, levels: Levels, terms: Floats | None = None) -> Floats:
        """`Contrast.test` for each check, as rows of a statistic and its degrees of freedom."""
        return self._members @ np.array([contrast.test(levels, terms) for contrast in self.contrasts])

    def information(self, levels: Levels, terms: Floats | None = None) -> float:
        """An estimate of what the levels and terms tell of all the groups, in nats."""
        statistic, degrees = self.test(levels, terms)[0]
        return self.nats(statistic - degrees)

    def nats(self, noncentrality: float, check: int = 0) -> float:
        return round(float(min(max(noncentrality, 0) / (2 * self.n_rows), self.checks[check].ceiling)), 15)

    def points(self, nats: ArrayLike) -> Floats:
        """The gap between groups, in percentage points, at which a half-and-half feature tells as much."""
        gap = np.sqrt(2 * np.asarray(nats, float) * self._tolerance / self.checks[0].tolerance)
        return 100 * np.minimum(gap, 1)

    def table(self) -> pd.DataFrame:
        """Each group's size."""
        counts = self.groups.counts
        return pd.DataFrame(
            {"rows": counts, "share": counts / self.n_rows}, pd.Index(self.groups.labels, name="group")
        )

    def _largest_groups(self, min_group_share: float) -> tuple[Levels, tuple[str, ...]]:
        counts = self.groups.counts
        if len(counts) <= MOST_GROUPS:
            return self.groups.levels, self.groups.labels
        order = np.argsort(-counts, kind="stable")
        pooled = counts[order[MOST_GROUPS - 1 :]] / self.n_rows
        if pooled[0] >= min_group_share or pooled.sum() >= 10 * min_group_share:
            self.obstacle = f"{len(counts):,} groups are more than the {MOST_GROUPS} that can be told apart"
        labels = (*(self.groups.labels[group] for group in order[: MOST_GROUPS - 1]), "the smaller groups")
        return self.groups.commonest_first(MOST_GROUPS), labels

    def _add_contrast(
        self, group: str, member: Flags, rows: Rows, seed: int | None, fitted: Sequence[Membership]
    ) -> None:
        answers, chances = np.full((2, self.n_rows), np.nan)
        answers[rows] = member[rows]
        same = [each.chances for each in fitted if np.array_equal(each.answers, answers, equal_nan=True)]
        chances[rows] = same[0][rows] if same else self.given.chances(member, rows, seed)
        residuals, variances = np.nan_to_num([answers - chances, chances * (1 - chances)])
        if member.sum() < SMALL_GROUP:
            variances = (variances + residuals**2) / 2
        self.memberships.append(Membership(group, answers, chances))
        self.contrasts.append(Contrast(self.given.basis, residuals, variances))

    def _check_overlap(self, summed: list[int]) -> None:
        for group, answers, chances in (self.memberships[position] for position in summed):
            if np.nanmean(chances * (1 - chances)) < _LEAST_OVERLAP * np.nanvar(answers):
                self.obstacle = (
                    f"the admissible columns all but reveal {group}, so no like rows can be compared"
                )

    def _add_trends(self, column: Column, tolerance: float) -> None:
        """Bins lose what happens within them and in the tails, so a number is also taken as a number."""
        assert column.numbers is not None
        scores = np.where(np.isnan(column.numbers), np.nan, ndtri(0.5 + 0.499 * column.ranks()))
        trend = self.given.residual(scores)
        for name, residuals in (
            ("trend", trend),
            ("extremes", self.given.residual(np.where(np.isnan(scores), np.nan, trend**2))),
        ):
            if residuals.std() > 1e-3:
                about, place = f"the {name} of {column.name}", len(self.contrasts)
                self.checks.append(Check(about, self.n_rows, (place,), tolerance, np.inf, np.inf))
                self.contrasts.append(Contrast(self.given.basis, residuals, residuals**2))
