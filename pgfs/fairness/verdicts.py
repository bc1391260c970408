"""One candidate's verdict: every view of it, against every check of the attribute."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs.fairness.attribute import ALL_GROUPS, Attribute
from pgfs.fairness.candidates import Candidate, Sketch, View
from pgfs.fairness.columns import Column
from pgfs.fairness.conditioning import Conditioning
from pgfs.fairness.scores import growth_needed, lower_bound, round_rows, upper_bound

CLEAR, LEAK, UNDECIDED = "clear", "leak", "undecided"
NO_CLAIM = "no claim"
"""In place of a verdict, for a group with too few rows."""
FALSE_ALARMS = 0.01
"""The share of safe candidates that each search beyond the main view may hold back by chance."""
FALSE_PATTERNS = 0.01
"""The share of tables in which each search among very many sets may find something by chance."""
SET_ALLOWANCE = 2
"""The multiple of the tolerance that the upper bound of a pair or a set must stay under."""
_FEW_DEGREES = 30


@dataclass
class Finding:
    """A verdict, with the estimate and bounds, in nats, of the check that decided it."""

    verdict: str
    cmi: float
    lower: float
    upper: float
    tolerance: float
    group: str
    rows: int
    """How many rows that check rests on: those of `group`."""
    reason: str = ""
    rows_needed: float = np.nan
    revealing: str = ""
    overall: tuple[float, ...] = ()
    """The estimate and bounds for all groups together, which compare across candidates."""
    leaks_for: tuple[str, ...] = ()
    """The groups whose own check shows a leak."""
    near_miss: bool = False
    """Whether it is undecided though nothing was seen, in few enough levels that a leak would have shown."""
    main: Floats = field(default_factory=lambda: np.empty((0, 2)), repr=False)
    """The main view's statistic and degrees of freedom, for each check."""

    @classmethod
    def of(cls, verdict: str, sizes: Iterable[float], attribute: Attribute, check: int = 0) -> Self:
        """`sizes` are the estimate and its bounds, as noncentralities."""
        cmi, lower, upper = (attribute.nats(size, check) for size in sizes)
        own = attribute.checks[check]
        overall = (cmi, lower, upper) if own.rows == attribute.n_rows else ()
        return cls(verdict, cmi, lower, upper, own.tolerance, own.group, own.rows, overall=overall)

    def overruled_by(self, other: Self, reason: str) -> Self:
        """The verdict of a later check, with what that check does not measure kept."""
        overall = other.overall if other.lower > 0 and other.overall else self.overall
        return replace(other, reason=reason, overall=overall, leaks_for=self.leaks_for, main=self.main)


class CandidateTest:
    """Gives verdicts on candidates, one at a time."""

    def __init__(self, attribute: Attribute, confidence: float) -> None:
        self.attribute, self.confidence = attribute, confidence
        self._allowances = np.array([check.allowance for check in attribute.checks])

    def examine(self, candidate: Candidate) -> Finding:
        """The verdict on every view."""
        views = list(candidate.views())
        finding, view = self._decide(candidate.column, views)
        if finding.verdict != CLEAR:
            finding.revealing = self._revealing_levels(view)
        return finding

    def clears(self, candidate: Candidate) -> bool:
        """Whether the verdict is clear. Most that are not fail the main view, which spares the others."""
        stages = ([candidate.main], candidate.views())
        return all(self._decide(candidate.column, list(views))[0].verdict == CLEAR for views in stages)

    def _decide(self, column: Column, views: list[View]) -> tuple[Finding, View]:
        """The finding, and the view that decided it.

        Arrays here are views by checks, and the first cell is the main view against all groups.
        """
        attribute, limits = self.attribute, self.attribute.limits
        tests = np.array([attribute.test(view.levels, view.terms) for view in views])
        statistics, degrees = tests.transpose(2, 0, 1)
        allowances = np.outer([view.allowance for view in views], self._allowances)
        confidences = np.full(statistics.shape, 1 - FALSE_ALARMS / max(statistics.size - 1, 1))
        confidences[0, 0] = self.confidence
        margins = np.outer([view.margin for view in views], [check.margin for check in attribute.checks])
        lower = lower_bound(statistics / margins, degrees, confidences)
        upper = upper_bound(statistics, degrees, self.confidence)
        # A level seen once could belong to one group alone, and no statistic would show it.
        upper[0] += 2 * (column.counts == 1).sum() * np.array([min(c.ceiling, 1) for c in attribute.checks])

        unproven = upper >= allowances * limits
        significant = (lower > 0) & (upper >= limits)
        if (lower > limits).any():
            verdict, failing, severity = LEAK, lower > limits, lower / limits
        else:
            failing = unproven | significant
            severity = upper / limits / np.where(unproven, allowances, 1)
            verdict = UNDECIDED if failing.any() or attribute.obstacle else CLEAR
        main_decides = not failing.any() or (failing[0, 0] and (verdict == LEAK or not failing[0, 1:].any()))
        cell = (0, 0) if main_decides else np.unravel_index(np.argmax(severity * failing), failing.shape)
        view, check = views[cell[0]].name, int(cell[1])

        excess = statistics - degrees
        sizes = np.stack([excess, lower, upper], axis=-1)
        finding = Finding.of(verdict, sizes[cell], attribute, check)
        finding.main = tests[0]
        finding.leaks_for = tuple(
            attribute.checks[at].group for at in np.flatnonzero((lower > limits).any(0))
        )
        if not finding.overall or not lower[cell]:
            finding.overall = tuple(map(attribute.nats, sizes[lower[:, 0].argmax(), 0]))
        about = "the groups" if finding.group == ALL_GROUPS else finding.group
        if verdict == LEAK:
            finding.reason = f"its {view} reveal {about}"
        elif verdict == UNDECIDED and attribute.obstacle:
            finding.reason = attribute.obstacle
        elif verdict == UNDECIDED:
            seen = lower[cell] > 0
            finding.near_miss = not significant.any() and degrees[failing].max() <= _FEW_DEGREES
            finding.reason = (
                f"its {view} may reveal {about}" if seen else f"too few rows to clear it for {about}"
            )
            aims = (limits * np.where(unproven, allowances, 1))[failing]
            finding.rows_needed = self._rows_needed(np.maximum(excess[failing], 0), aims, degrees[failing])
        return finding, views[cell[0]]

    def _rows_needed(self, estimates: Floats, aims: Floats, degrees: Floats) -> float:
        if_safe = growth_needed(0, aims, degrees, self.confidence)
        # Where even a safe feature would need many more rows, the estimate is noise.
        growth = np.where(if_safe > 2, if_safe, growth_needed(estimates, aims, degrees, self.confidence))
        return round_rows(max(growth.max(), 1.2) * self.attribute.n_rows)

    def _revealing_levels(self, view: View) -> str:
        """The levels whose make-up is furthest from what the admissible columns predict."""
        found, rows = [], np.bincount(view.levels)
        for group, answers, chances in self.attribute.memberships:
            seen, expected, variance = (
                np.bincount(view.levels, np.nan_to_num(weights))
                for weights in (answers, chances, chances * (1 - chances))
            )
            surprise = np.abs(seen - expected) / np.sqrt(variance + 1)
            found += [
                (surprise[level], level, group, seen[level] / rows[level], expected[level] / rows[level])
                for level in np.flatnonzero(surprise > 3).tolist()
            ]
        return "; ".join(
            f"{view.label(level)} ({rows[level]:,} rows): {seen:.0%} {group}, {expected:.0%} expected"
            for _, level, group, seen, expected in sorted(found, reverse=True)[:2]
        )


class FineGroups:
    """A search for what a numeric attribute's quantile groups hide: a narrow band, or numbers that are codes.

    A model for each of its values would be slow, so the question is turned round: do the candidate's terms
    differ between the attribute's values?
    """

    def __init__(self, attribute: Attribute, confidence: float) -> None:
        self._attribute, self._confidence = attribute, confidence
        nothing = Conditioning([], attribute.n_rows)
        self._views = [
            (column.name, view)
            for column in attribute.columns
            for view in list(Candidate(column, nothing).views())[1:]
        ]

    def leak_in(self, sketch: Sketch) -> Finding | None:
        """A finding against the candidate, if one of its terms stands out."""
        tests = [(name, *_by_level(term, view.levels)) for name, view in self._views for term in sketch.terms]
        if not tests:
            return None
        names, statistics, degrees = zip(*tests, strict=True)
        lowers = lower_bound(statistics, degrees, 1 - FALSE_ALARMS / len(tests))
        worst, attribute = int(lowers.argmax()), self._attribute
        upper = float(upper_bound(statistics[worst], degrees[worst], self._confidence))
        if lowers[worst] == 0 or upper < attribute.limits[0]:
            return None
        verdict, verb = (LEAK, "reveal") if lowers[worst] > attribute.limits[0] else (UNDECIDED, "may reveal")
        finding = Finding.of(verdict, (statistics[worst] - degrees[worst], lowers[worst], upper), attribute)
        return replace(finding, reason=f"its values {verb} particular values of {names[worst]}")


def _by_level(term: np.ndarray, levels: np.ndarray) -> tuple[float, int]:
    """Half of a term's unit variance is taken from its squares, so that no one row can make a score."""
    variances = np.bincount(levels, (1 + term**2) / 2)
    present = variances > 0
    return float((np.bincount(levels, term)[present] ** 2 / variances[present]).sum()), int(present.sum())
