"""Verdicts from data: each candidate alone, in pairs, in larger sets, added up, and under boosting.

Each check after the first can only hold candidates back.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats.contingency import crosstab

from pgfs._utils.arrays import Floats
from pgfs._utils.progress import progress_bar
from pgfs._utils.threads import in_parallel
from pgfs.fairness.attribute import SMALL_GROUP, Attribute
from pgfs.fairness.candidates import Candidate, Sketch, sketch, terms_each
from pgfs.fairness.columns import Column
from pgfs.fairness.conditioning import Booster, Conditioning
from pgfs.fairness.pairs import Pair, revealing_pairs, revealing_triples
from pgfs.fairness.parities import revealing_parities
from pgfs.fairness.sample import Sample
from pgfs.fairness.scores import Contrast
from pgfs.fairness.totals import Contributions, trim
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

POINTS = ["points", "points_lower", "points_upper"]
_NEAR_MISS = 0.75
"""An unbounded pair whose estimate is over this share of the tolerance may well be a real one."""


class Screening:
    """A growing set of columns, with a finding for each. `pairs` and `joint` are the checks on the set.

    Columns come in batches. A batch is checked together with the clear columns before it, and cannot change
    their verdicts.
    """

    def __init__(self, sample: Sample) -> None:
        self._sample, self._attribute, self._options = sample, sample.attribute, sample.options
        self._test = CandidateTest(self._attribute, self._options.confidence)
        self._fine_groups = FineGroups(self._attribute, self._options.confidence)
        nothing = Conditioning([], self._attribute.n_rows)
        self._given_sketches = [sketch(Candidate(each, nothing)) for each in self._attribute.given.columns]
        self.columns: list[Column] = []
        self.findings: list[Finding] = []
        self.sketches: list[Sketch] = []
        self._values: list[float] = []
        self._start = 0  # of the batch that is being checked

    def add(
        self,
        columns: Sequence[Column],
        *,
        outcome: Attribute | None = None,
        worth: Sequence[float] | None = None,
    ) -> list[Finding]:
        """Check a batch, and return its findings.

        Repairs come with their `worth`, which settles which of them stay where not all can.
        `outcome` is the target. It gives each column a predictive value, and has no say in any verdict.
        """
        self._examine_all(columns, outcome)
        self.clear_alone = {self.columns[position].name for position in self._new(CLEAR)}
        self.pairs = self._check_pairs(worth)
        self._check_larger_sets()
        self.joint = self._check_totals(np.r_[np.full(self._start, np.inf), worth or np.ones(len(columns))])
        self._check_by_boosting()
        return self.findings[self._start :]

    def assume(self, verdicts: pd.Series) -> None:
        """Start from an earlier screening's verdicts. Undecided columns count too, in the totals' prior."""
        verdicts = verdicts[verdicts != LEAK]
        self._examine_all(self._sample.read(verdicts.index), None)
        for finding, verdict in zip(self.findings[self._start :], verdicts, strict=True):
            finding.verdict = verdict

    def remove(self, name: str) -> None:
        """Take out the column of this name that was added last."""
        at = max(position for position, column in enumerate(self.columns) if column.name == name)
        del self.columns[at], self.findings[at], self.sketches[at], self._values[at]

    def table(self) -> pd.DataFrame:
        """The findings, as a row for each column."""
        kinds = {field.name: field.type for field in fields(Finding) if field.type in (str, int, float)}
        rows = [[getattr(finding, name) for name in kinds] for finding in self.findings]
        index = pd.Index([column.name for column in self.columns], name="feature")
        table = pd.DataFrame(rows, index, list(kinds)).astype(kinds)
        table[POINTS] = self._attribute.points([each.overall for each in self.findings]).reshape(-1, 3)
        return table.assign(predictive_value=self._values)

    def _examine_all(self, columns: Sequence[Column], outcome: Attribute | None) -> None:
        self._start = len(self.columns)
        self.columns += columns
        examined = in_parallel(partial(self._examine, outcome), columns, self._options.n_jobs)
        for finding, summary, value in progress_bar(
            examined, "Auditing", self._options.progress, total=len(columns)
        ):
            self.findings.append(finding)
            self.sketches.append(summary)
            self._values.append(value)

    def _examine(self, outcome: Attribute | None, column: Column) -> tuple[Finding, Sketch, float]:
        """A column's verdict alone, its sketch and its predictive value."""
        candidate = Candidate(column, self._attribute.given)
        finding = self._test.examine(candidate)
        summary = sketch(candidate, terms_each(len(self._sample.roles.candidates), self._attribute.n_rows))
        finer = None if finding.verdict == LEAK else self._fine_groups.leak_in(summary)
        if finer and (finer.verdict == LEAK or finding.verdict == CLEAR):
            finding = finding.overruled_by(finer, finer.reason)
        if finding.verdict != LEAK and (reason := self._sample.barred.get(column.name)):
            finding = replace(finding, verdict=UNDECIDED, reason=reason, rows_needed=np.nan)
        value = (
            np.nan if outcome is None else outcome.information(candidate.main.levels, candidate.main.terms)
        )
        return finding, summary, value

    def _with(self, *verdicts: str) -> list[int]:
        return [position for position, finding in enumerate(self.findings) if finding.verdict in verdicts]

    def _new(self, *verdicts: str) -> list[int]:
        return [position for position in self._with(*verdicts) if position >= self._start]

    def _withdraw(self, position: int, reason: str) -> None:
        own = self.findings[position]
        self.findings[position] = replace(own, verdict=UNDECIDED, reason=reason)

    def _in_context(self, pool: list[int]) -> tuple[list[Column], list[Sketch]]:
        """Some of the batch, then the earlier clear columns, then the admissible ones; and their sketches."""
        positions = pool + [position for position in self._with(CLEAR) if position < self._start]
        return (
            [*(self.columns[position] for position in positions), *self._attribute.given.columns],
            [*(self.sketches[position] for position in positions), *self._given_sketches],
        )

    def _check_pairs(self, worth: Sequence[float] | None) -> pd.DataFrame:
        """Each column of the batch with each other one, and with each column that is already usable."""
        pool, rows = self._new(CLEAR, UNDECIDED), []
        columns, sketches = self._in_context(pool)
        n_candidates = len(columns) - len(self._given_sketches)
        pairs = (
            revealing_pairs(columns, sketches, n_candidates, self._attribute, self._options) if pool else []
        )
        pairs = [pair for pair in pairs if pair.first < len(pool)]
        if worth:
            pairs = [pair for pair in pairs if _can_interact(columns[pair.first], columns[pair.second])]
        # One that leaks with a usable column would implicate every feature that follows that column.
        with_usable = {
            first for first, second, found in pairs if second >= len(pool) and found.verdict == LEAK
        }
        for *pair, found in pairs:
            if not found.lower or (pair[1] < len(pool) and with_usable.intersection(pair)):
                continue
            names = [columns[member].name for member in pair]
            positions = [pool[member] for member in pair if member < len(pool)]
            if found.verdict != LEAK and any(self.findings[p].verdict != CLEAR for p in positions):
                continue
            rows.append((*names, found.verdict, found.cmi, found.lower, found.upper, found.tolerance))
            verb = "reveals" if found.verdict == LEAK else "may reveal"
            # Both halves go, since the data cannot say which is to blame. Of two repairs, one is enough.
            blamed = list(zip(positions, reversed(names), strict=False))
            if worth:
                blamed = [min(reversed(blamed), key=lambda half: worth[half[0] - self._start])]
            for position, partner in blamed:
                if (own := self.findings[position]).verdict != LEAK:
                    reason = f"together with {partner} it {verb} the groups"
                    self.findings[position] = own.overruled_by(found, reason)
        self._separate([pair for pair in pairs if not pair.finding.lower], pool, columns)
        return pd.DataFrame(
            rows, columns=["first", "second", "verdict", "cmi", "lower", "upper", "tolerance"]
        )

    def _separate(self, unbounded: list[Pair], pool: list[int], columns: list[Column]) -> None:
        """Keep one half at most of each pair that shows no leak, but cannot be bounded.

        The columns that are in the fewest such pairs stay first, which keeps more of them.
        """
        out = {member for member, position in enumerate(pool) if self.findings[position].verdict != CLEAR}
        partners: dict[int, dict[int, Finding]] = defaultdict(dict)
        for first, second, found in unbounded:
            if out.isdisjoint([first, second]):
                partners[first][second] = partners[second][first] = found
        kept = set(range(len(pool), len(columns)))
        for member in sorted(partners.keys() - kept, key=lambda each: (len(partners[each]), each)):
            if (rival := next(filter(kept.__contains__, partners[member]), None)) is None:
                kept.add(member)
                continue
            reason = (
                f"too few rows to show that together with {columns[rival].name} it does not reveal the groups"
            )
            finding = self.findings[pool[member]].overruled_by(partners[member][rival], reason)
            finding.near_miss = all(
                each.cmi < _NEAR_MISS * each.tolerance for each in partners[member].values()
            )
            self.findings[pool[member]] = finding

    def _check_larger_sets(self) -> None:
        if not (pool := self._new(CLEAR)):
            return
        attribute, n_jobs = self._attribute, self._options.n_jobs
        columns, sketches = self._in_context(pool)
        for members in chain(
            revealing_parities(columns, sketches, len(pool), attribute, n_jobs),
            revealing_triples(columns, len(pool), attribute, n_jobs),
        ):
            candidates = [member for member in members if member < len(pool)]
            if all(self.findings[pool[member]].verdict == CLEAR for member in candidates):
                for member in candidates:
                    partners = " and ".join(columns[other].name for other in members if other != member)
                    self._withdraw(pool[member], f"together with {partners} it may reveal the groups")

    def _check_totals(self, worth: Floats) -> pd.DataFrame:
        attribute = self._attribute
        pool = np.array(self._with(CLEAR, UNDECIDED), int)
        totals = {}
        for number, check in enumerate(attribute.checks):
            if not (check.in_full and self._new(CLEAR)):
                continue
            contributions = Contributions(
                [self.sketches[position] for position in pool],
                np.array([self.findings[position].main[number] for position in pool]),
                [attribute.contrasts[place] for place in check.contrasts],
                self._options.n_jobs,
            )
            members = np.flatnonzero(np.isin(pool, self._with(CLEAR)))
            kept, total = trim(
                contributions, members, worth[pool], attribute.limits[number], self._options.seed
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

    def _check_by_boosting(self) -> None:
        while pool := self._new(CLEAR):
            leaking = _leak_by_boosting(
                self._in_context(pool)[0], len(pool), self._attribute, self._options.seed
            )
            if leaking is None:
                return
            self._withdraw(pool[leaking], "clear alone, but boosted trees use it to find the groups")


def _can_interact(first: Column, second: Column) -> bool:
    """Two categories that exclude each other, as a gain and a loss do, have no combinations to leak by.

    Their product only repeats what each tells alone, which the totals add up.
    """
    if first.numbers is not None or second.numbers is not None:
        return True
    crossed = crosstab(first.levels, second.levels).count > 0
    # They exclude each other if every occupied cell is in one row or in one column of the cross-table.
    return bool(np.delete(np.delete(crossed, crossed.sum(1).argmax(), 0), crossed.sum(0).argmax(), 1).any())


def _leak_by_boosting(
    columns: Sequence[Column], n_suspects: int, attribute: Attribute, seed: int
) -> int | None:
    """If trees find a leak over the tolerance on held-out rows, which of the first columns it rests on.

    This can only remove candidates. A learner that finds nothing proves nothing.
    """
    generator = np.random.default_rng(seed)
    trees = Booster(columns, seed)
    training, held = np.array_split(generator.permutation(attribute.n_rows), 2)
    held = held[: trees.most_rows]
    places = [
        place for place, asked in enumerate(attribute.memberships) if np.nansum(asked.answers) >= SMALL_GROUP
    ]
    for place in places:
        contrast = attribute.contrasts[place]
        tested = attribute.contrasts[place].on(held)
        involved = training[contrast.variances[training] > 0]
        model = trees.fit(involved, contrast.residuals, most_rounds=60, n_leaves=32)
        cells = trees.matrix(held)
        needed = max(
            ndtri(1 - FALSE_ALARMS / len(places)), np.sqrt(2 * len(held) * attribute.tolerance_for(place))
        )
        if _score(model.predict(cells), tested) < needed:
            continue
        # Follow the half of the columns whose shuffling does more harm.
        suspects, shuffle = np.arange(n_suspects), generator.permutation(len(held))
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
