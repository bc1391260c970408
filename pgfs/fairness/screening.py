"""Verdicts from data: each candidate alone, in pairs, in larger sets, added up, and under boosting.

Each check after the first can only hold candidates back.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pgfs._utils.arrays import Floats
from pgfs._utils.progress import progress_bar
from pgfs._utils.threads import in_parallel
from pgfs.fairness.attribute import SMALL_GROUP, Attribute
from pgfs.fairness.candidates import Candidate, Sketch, sketch, terms_each
from pgfs.fairness.columns import Column
from pgfs.fairness.conditioning import Booster, Conditioning
from pgfs.fairness.pairs import revealing_pairs, revealing_triples
from pgfs.fairness.parities import revealing_parities
from pgfs.fairness.roles import AuditOptions
from pgfs.fairness.scores import Contrast
from pgfs.fairness.totals import trim
from pgfs.fairness.verdicts import (
    CLEAR,
    FALSE_ALARMS,
    LEAK,
    SET_ALLOWANCE,
    UNDECIDED,
    CandidateTest,
    Finding,
    FineGroups,
)


class Screening:
    """`findings` has one for each column; `pairs` and `joint` are the checks on the set.

    The last check, `check_by_boosting`, occupies one worker, so the caller starts it when the rest have work.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        attribute: Attribute,
        outcome: Attribute | None,
        options: AuditOptions,
    ) -> None:
        """`outcome` is the target. It gives each column a predictive value, and has no say in any verdict."""
        self._columns, self._attribute, self._outcome, self._options = columns, attribute, outcome, options
        tests = CandidateTest(attribute, options.confidence), FineGroups(attribute, options.confidence)
        examine = partial(_examine, *tests, outcome, terms_each(len(columns), attribute.n_rows))
        examined = in_parallel(examine, columns, options.n_jobs)
        results = list(progress_bar(examined, "Auditing", options.progress, total=len(columns)))
        self.findings = [finding for finding, _, _ in results]
        self._sketches = [summary for _, summary, _ in results]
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
            if (leaking := leak_by_boosting(columns, self._attribute, self._options.seed)) is None:
                return
            self._withdraw(clear[leaking], "clear alone, but boosted trees use it to find the groups")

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
    test: CandidateTest, fine: FineGroups, outcome: Attribute | None, most_terms: int, column: Column
) -> tuple[Finding, Sketch, float]:
    """A column's verdict alone, its sketch and its predictive value."""
    candidate = Candidate(column, test.attribute.given)
    finding, summary = test.examine(candidate), sketch(candidate, most_terms)
    leak_in = None if finding.verdict == LEAK else fine.leak_in(summary)
    if leak_in and (leak_in.verdict == LEAK or finding.verdict == CLEAR):
        finding = replace(leak_in, main=finding.main)
    value = np.nan if outcome is None else outcome.information(candidate.main.levels, candidate.main.terms)
    return finding, summary, value


def leak_by_boosting(columns: Sequence[Column], attribute: Attribute, seed: int) -> int | None:
    """The position of a column on which trees rest a leak over the tolerance, if they find one."""
    generator = np.random.default_rng(seed)
    trees = Booster([*columns, *attribute.given.columns], seed)
    training, held = np.array_split(generator.permutation(attribute.n_rows), 2)
    held = held[: trees.most_rows]
    places = [
        place for place, asked in enumerate(attribute.memberships) if np.nansum(asked.answers) >= SMALL_GROUP
    ]
    for place in places:
        contrast, tested = attribute.contrasts[place], attribute.contrasts[place].on(held)
        involved = training[contrast.variances[training] > 0]
        model = trees.fit(involved, contrast.residuals, max_leaf_nodes=32)
        cells = trees.matrix(held)
        needed = max(
            ndtri(1 - FALSE_ALARMS / len(places)), np.sqrt(2 * len(held) * attribute.tolerance_for(place))
        )
        if _score(model.predict(cells), tested) < needed:
            continue
        # Follow the half of the columns whose shuffling does more harm.
        suspects, shuffle = np.arange(len(columns)), generator.permutation(len(held))
        while len(suspects) > 1:
            halves = np.array_split(suspects, 2)
            scores = [_score(model.predict(_shuffled(cells, half, shuffle)), tested) for half in halves]
            suspects = halves[int(np.argmin(scores))]
        return int(suspects[0])
    return None


def _shuffled(cells: Floats, columns: np.ndarray, order: np.ndarray) -> Floats:
    cells = cells.copy()
    cells[:, columns] = cells[np.ix_(order, columns)]
    return cells


def _score(predictions: Floats, contrast: Contrast) -> float:
    """Standard deviations by which the predictions follow the residuals."""
    variance = contrast.variances @ predictions**2 - ((predictions @ contrast.loadings()) ** 2).sum()
    return float(predictions @ contrast.residuals / np.sqrt(max(float(variance), 1e-12)))
