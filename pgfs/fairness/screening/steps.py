"""The order of the checks: each candidate alone, in pairs, in larger sets, added up, and under boosting."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from pgfs._utils.progress import progress_bar
from pgfs._utils.threads import in_parallel
from pgfs.fairness.columns import Column
from pgfs.fairness.evidence.attribute import Attribute
from pgfs.fairness.evidence.conditioning import Conditioning
from pgfs.fairness.evidence.sketches import Sketch, sketch, terms_each
from pgfs.fairness.evidence.views import Candidate
from pgfs.fairness.options import Options
from pgfs.fairness.screening.alone import CLEAR, LEAK, SET_ALLOWANCE, UNDECIDED, Finding, FineGroups, Judge
from pgfs.fairness.screening.boosting import find_culprit
from pgfs.fairness.screening.cells import revealing_triples
from pgfs.fairness.screening.pairs import revealing_pairs
from pgfs.fairness.screening.parities import revealing_parities
from pgfs.fairness.screening.totals import trim


class Screening:
    """`findings` has one for each column; `pairs` and `joint` are the checks on the set.

    The last check, `check_by_boosting`, occupies one worker, so the caller starts it when the rest have work.
    """

    def __init__(
        self, columns: Sequence[Column], attribute: Attribute, outcome: Attribute | None, options: Options
    ) -> None:
        """`outcome` is the target. It gives each column a predictive value, and has no say in any verdict."""
        self._columns, self._attribute, self._outcome, self._options = columns, attribute, outcome, options
        judges = Judge(attribute, options.confidence), FineGroups(attribute, options.confidence)
        examine = partial(_examine, *judges, outcome, terms_each(len(columns), attribute.n_rows))
        examined = in_parallel(examine, columns, options.n_jobs)
        results = list(progress_bar(examined, "Auditing", options.progress, total=len(columns)))
        self.findings = [finding for finding, _, _ in results]
        self._sketches = [brief for _, brief, _ in results]
        nothing = Conditioning([], attribute.n_rows)
        self._given_sketches = [sketch(Candidate(column, nothing)) for column in attribute.given.columns]
        self._predictive_values = np.array([value for _, _, value in results])
        self.clear_alone = {columns[position].name for position in self._with(CLEAR)}
        self.pairs = self._check_pairs()
        self._check_larger_sets()
        self.joint = self._check_totals()

    def table(self) -> pd.DataFrame:
        """The findings, as a row for each column."""
        kinds = {field.name: field.type for field in fields(Finding) if field.type in (str, float)}
        rows = [[getattr(finding, name) for name in kinds] for finding in self.findings]
        index = pd.Index([column.name for column in self._columns], name="feature")
        table = pd.DataFrame(rows, index, list(kinds)).astype(kinds)
        return table if self._outcome is None else table.assign(predictive_value=self._predictive_values)

    def check_by_boosting(self) -> None:
        while clear := self._with(CLEAR):
            columns = [self._columns[position] for position in clear]
            if (culprit := find_culprit(columns, self._attribute, self._options.seed)) is None:
                return
            self._withdraw(clear[culprit], "clear alone, but boosted trees use it to find the groups")

    def _with(self, *verdicts: str) -> list[int]:
        return [position for position, finding in enumerate(self.findings) if finding.verdict in verdicts]

    def _withdraw(self, position: int, reason: str) -> None:
        self.findings[position] = replace(self.findings[position], verdict=UNDECIDED, reason=reason)

    def _beside_given(self, pool: list[int]) -> tuple[list[Column], list[Sketch]]:
        """Some candidates followed by the admissible columns, and their sketches."""
        return (
            [*(self._columns[position] for position in pool), *self._attribute.given.columns],
            [*(self._sketches[position] for position in pool), *self._given_sketches],
        )

    def _check_pairs(self) -> pd.DataFrame:
        """Pairs of candidates, and each candidate with each admissible column."""
        pool, rows = self._with(CLEAR, UNDECIDED), []
        columns, sketches = self._beside_given(pool)
        pairs = revealing_pairs(columns, sketches, len(pool), self._attribute, self._options)
        # One that leaks with an admissible column would implicate every feature that follows that column.
        with_given = {
            first for first, second, found in pairs if second >= len(pool) and found.verdict == LEAK
        }
        for *pair, found in pairs:
            if pair[1] < len(pool) and with_given.intersection(pair):
                continue
            names = [columns[member].name for member in pair]
            positions = [pool[member] for member in pair if member < len(pool)]
            if found.verdict != LEAK and any(self.findings[p].verdict != CLEAR for p in positions):
                continue
            blamed = list(zip(positions, reversed(names), strict=False))
            if found.lower > 0:  # both halves go, since the data cannot say which is to blame
                rows.append((*names, found.verdict, found.cmi, found.lower, found.upper, found.tolerance))
                wording = "together with {} it " + ("reveals" if found.verdict == LEAK else "may reveal")
            else:
                blamed, wording = blamed[-1:], "too few rows to show that together with {} it does not reveal"
            for position, partner in blamed:
                if (own := self.findings[position]).verdict != LEAK:
                    reason = f"{wording.format(partner)} the groups"
                    self.findings[position] = replace(found, reason=reason, main=own.main)
        return pd.DataFrame(
            rows, columns=["first", "second", "verdict", "cmi", "lower", "upper", "tolerance"]
        )

    def _check_larger_sets(self) -> None:
        pool, attribute, n_jobs = self._with(CLEAR), self._attribute, self._options.n_jobs
        columns, sketches = self._beside_given(pool)
        for members in chain(
            revealing_parities(columns, sketches, len(pool), attribute, n_jobs),
            revealing_triples(columns, len(pool), attribute, n_jobs),
        ):
            candidates = [member for member in members if member < len(pool)]
            if all(self.findings[pool[member]].verdict == CLEAR for member in candidates):
                for member in candidates:
                    partners = " and ".join(columns[other].name for other in members if other != member)
                    self._withdraw(pool[member], f"together with {partners} it may reveal the groups")

    def _check_totals(self) -> pd.DataFrame:
        attribute, pool, totals = self._attribute, np.array(self._with(CLEAR, UNDECIDED), int), {}
        for number, check in enumerate(attribute.checks):
            members = np.flatnonzero(np.isin(pool, self._with(CLEAR)))
            if check.in_full and len(members):
                main = np.array([self.findings[position].main[number] for position in pool])
                kept, total = trim(
                    [self._sketches[p] for p in pool], main, members, attribute, number, self._options
                )
                for position in pool[np.setdiff1d(members, kept)]:
                    self._withdraw(position, "clear alone, but with the others it may add up to a leak")
                sizes = [attribute.nats(size, number) for size in total]
                totals[check.group] = (*sizes, check.tolerance, SET_ALLOWANCE * check.tolerance)
        return pd.DataFrame(
            totals.values(),
            pd.Index(totals, name="group"),
            ["cmi", "lower", "upper", "tolerance", "limit"],
            float,
        )


def _examine(
    judge: Judge, fine: FineGroups, outcome: Attribute | None, most_terms: int, column: Column
) -> tuple[Finding, Sketch, float]:
    """A column's verdict alone, its sketch and its predictive value."""
    candidate = Candidate(column, judge.attribute.given)
    finding, brief = judge.examine(candidate), sketch(candidate, most_terms)
    objection = None if finding.verdict == LEAK else fine.objection(brief)
    if objection and (objection.verdict == LEAK or finding.verdict == CLEAR):
        finding = replace(objection, main=finding.main)
    value = np.nan if outcome is None else outcome.information(candidate.main.levels, candidate.main.terms)
    return finding, brief, value
