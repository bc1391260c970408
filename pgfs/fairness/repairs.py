"""A coarser form of a candidate that is clear where the candidate is not: bands, or merged categories.

A column is split as a decision tree would split it, which gives a chain of ever finer forms. They are tested
from the coarsest on, until one fails. Such a fixed sequence of tests needs no correction, as long as the
chain does not depend on the sensitive values that test it:

- Splits are valued by the target's residuals, made uncorrelated with those of the sensitive attribute.
- Where rows are ample, a part of them steers the splits away from leaks, and only the rest certify. Where
  they are not, the search is blind to leaks, and all rows certify.

The forms then face the checks on sets, beside the clear candidates.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats, Rows
from pgfs._utils.threads import in_parallel
from pgfs.fairness.attribute import Attribute
from pgfs.fairness.candidates import Candidate
from pgfs.fairness.columns import MISSING_LEVEL, Column, Levels, in_days, quantile_bins, read_categories
from pgfs.fairness.sample import Sample
from pgfs.fairness.scores import Contrast, lower_bound, upper_bound
from pgfs.fairness.screening import POINTS, Screening
from pgfs.fairness.verdicts import CLEAR, FALSE_ALARMS, CandidateTest, Finding
from pgfs.tables.coders import MISSING, UNSEEN, Bins, Categories

_FINE_BINS = 32
_LEAST_CATEGORY_ROWS = 10
_LEAST_BAND_ROWS, _LEAST_BAND_SHARE = 30, 0.01
_MOST_BANDS = 6
_LIMIT_A_BAND = 10
"""Each further band needs the tolerance to be this much larger a noncentrality, or it crowds out others."""
_AMPLE_LIMIT = 30
"""From this noncentrality on, the rows that a search leaves can still clear most safe features."""
_SEARCH_SHARE = 0.3
_SEARCH_BUDGET = 0.6
"""The share of the tolerance that a form may seem to use. Its upper bound needs the rest."""
_CHANCE_GAIN = 12
"""What the best of some thirty cuts seldom gains by chance, as a chi-square."""
_LEAST_GAIN = 0.05
"""A split that adds a smaller share of a form's worth is not worth its leak."""
_TILTS = np.array([0, 0.25, -0.25, 0.5, -0.5, 1, -1, 2, -2, 8, -8])
_MOST_NAMED = 4


@dataclass(frozen=True, eq=False)
class Repair:
    """A map from one column's values to bands, which reads nothing else."""

    coder: Bins | Categories
    bands: Rows
    """The band of each of the coder's states, and last those of UNSEEN and MISSING."""
    labels: tuple[str, ...]

    @property
    def form(self) -> str:
        """The bands in words."""
        numbered = (f"{number}: {label}" for number, label in enumerate(self.labels))
        return "; ".join(numbered if isinstance(self.coder, Bins) else self.labels)

    def apply(self, cells: pd.Series) -> pd.Series:
        """A quantity becomes its band's number, so that it stays numeric, and a category its band's label."""
        if isinstance(self.coder, Bins):
            return pd.Series(self.bands[self.coder.code_column(in_days(cells))], cells.index, name=cells.name)
        merged = pd.Categorical.from_codes(self.bands[self.coder.code_column(cells)], pd.Index(self.labels))
        labelled = pd.Series(merged, cells.index, name=cells.name)
        return labelled if isinstance(cells.dtype, pd.CategoricalDtype) else labelled.astype(str)


class Proposal(NamedTuple):
    """A repair, its column on the sample's rows, and what it tells of the target, as a chi-square."""

    repair: Repair
    column: Column
    worth: float


class _Pieces:
    """The finest parts that a repair keeps whole: quantile bins, or categories with the rare ones as one."""

    def __init__(self, name: str, cells: pd.Series) -> None:
        self.coder: Bins | Categories
        self._codes: Levels
        if bins := quantile_bins(name, cells, _FINE_BINS, few=1):
            self.coder, self._codes = bins[0], bins[0].code_numbers(bins[1])
        else:
            self._codes, labels = read_categories(name, cells)
            self.coder = Categories(name, labels, learned=True)
        self.name, self.is_ordered = name, bins is not None
        n_codes = len(self.coder.states) + 2
        self._counts = np.bincount(self._codes % n_codes, minlength=n_codes)
        owners = np.arange(n_codes)
        if not self.is_ordered:
            owners[self._counts < _LEAST_CATEGORY_ROWS] = owners[UNSEEN]
        # A code that no row has goes with the commonest.
        sizes = np.bincount(owners, self._counts, n_codes)
        pieces = np.where(sizes[owners], owners, sizes.argmax())
        self._piece_of_code = np.unique(pieces, return_inverse=True)[1]
        self.of_row = self._piece_of_code[self._codes]
        self.counts = np.bincount(self.of_row)
        self.missing = int(self._piece_of_code[MISSING]) if self._counts[MISSING] else None

    def sums(self, rows: Rows, contrasts: Floats) -> Floats:
        """Add up by piece. `contrasts` has residuals and variances, by contrasts, by these `rows`."""
        pieces, size = self.of_row[rows], len(self.counts)
        return np.array([[np.bincount(pieces, each, size) for each in part] for part in contrasts], float)

    def rank_sums(self) -> Floats:
        """`sums` for a stand-in target, the rank, which is best predicted by bands of equal size."""
        order = np.arange(len(self.counts)) if self.is_ordered else np.argsort(-self.counts, kind="stable")
        ranks = np.empty(len(order))
        ranks[order] = (self.counts[order].cumsum() - self.counts[order] / 2) / self.counts.sum() - 0.5
        return np.array([[ranks * self.counts], [self.counts]])

    def propose(self, bands: Sequence[Rows], worth: float) -> Proposal:
        """The repair that merges the pieces of each band."""
        band_of_piece = np.empty(len(self.counts), np.intp)
        for number, members in enumerate(sorted(bands, key=np.min)):
            band_of_piece[members] = number
        of_code = band_of_piece[self._piece_of_code]
        labels = tuple(self._label(np.flatnonzero(of_code == band)) for band in range(len(bands)))
        column = Column(self.name, band_of_piece[self.of_row].astype(np.int8), labels)
        return Proposal(Repair(self.coder, of_code, labels), column, worth)

    def _label(self, codes: Rows) -> str:
        names = [*self.coder.states, "", MISSING_LEVEL]
        codes = codes[self._counts[codes] > 0]
        if isinstance(self.coder, Bins) and len(bins := codes[codes < len(self.coder.states)]):
            low, high = (names[code].strip("<>=").split("..") for code in bins[[0, -1]])
            is_first, is_last = bins[0] == 0, bins[-1] == len(self.coder.cuts)
            span = f"<{high[-1]}" if is_first else f">={low[0]}" if is_last else f"{low[0]}..{high[-1]}"
            span = "any value" if is_first and is_last else span
            return span + f" or {MISSING_LEVEL}" * (len(bins) < len(codes))
        members = [names[code] for code in codes[np.argsort(-self._counts[codes], kind="stable")]]
        if len(members) > _MOST_NAMED + 1:
            members[_MOST_NAMED:] = [f"{len(members) - _MOST_NAMED:,} others"]
        return " or ".join(members)


class _FormSearch:
    """Proposes forms on some of a sample's rows, and certifies them on others if there are enough."""

    def __init__(self, sample: Sample, outcome: Attribute | None) -> None:
        attribute, self._training = sample.attribute, sample.split[0]
        n_steering = int(_SEARCH_SHARE * attribute.n_rows) if attribute.strictest_limit >= _AMPLE_LIMIT else 0
        self._steering = self._training[:n_steering]
        self._certifying = np.setdiff1d(np.arange(attribute.n_rows), self._steering)
        self._certifying_sample = sample.take(self._certifying, at_random=True)
        self._sample = sample
        self._least_rows = max(_LEAST_BAND_ROWS, _LEAST_BAND_SHARE * attribute.n_rows)
        self._most_bands = int(np.clip(1 + attribute.strictest_limit / _LIMIT_A_BAND, 2, _MOST_BANDS))
        self._leak = _stacked(attribute.contrasts, self._steering)
        tolerances = [attribute.tolerance_for(place) for place in range(len(attribute.contrasts))]
        self._budgets = _SEARCH_BUDGET * 2 * n_steering * np.array(tolerances)
        self._value = None if outcome is None else target_residuals(outcome, attribute, self._training)
        self._tests = [
            CandidateTest(each.attribute, sample.options.confidence)
            for each in (self._certifying_sample, sample)
        ]

    def forms(self, name: str, near_miss: bool) -> list[Proposal]:
        """At most two forms that are clear alone: the best, and one to fall back on.

        If the target is known, a form must help to predict it, unless its candidate all but cleared.
        """
        pieces, chain = _Pieces(name, self._sample.cells(name)), []
        if self._value is not None:
            grow = partial(self._chain, pieces, pieces.sums(self._training, self._value), informed=True)
            chain = list(grow())
        if not chain and (self._value is None or near_miss):
            grow = partial(self._chain, pieces, pieces.rank_sums(), informed=False)
            chain = list(grow())
        if len(chain) == 1:  # there is nothing coarser to fall back on, but a narrower band may do
            chain += islice(grow(widest=chain[0].column.counts.min() / 2), 1)
            return list(takewhile(self._is_clear, chain))
        clear = list(takewhile(self._is_clear, chain))
        return [clear[-1], clear[0]] if len(clear) > 1 else clear

    def certify(
        self, forms: list[list[Proposal]], verdicts: pd.Series
    ) -> dict[str, tuple[Proposal, Finding]]:
        """The first of each candidate's forms to pass the checks on sets, beside the clear candidates."""
        certified: dict[str, tuple[Proposal, Finding]] = {}
        if not forms:
            return certified
        screening = Screening(self._certifying_sample)
        screening.assume(verdicts)
        while tried := [own[0] for own in forms]:
            columns = [proposal.column.take(self._certifying) for proposal in tried]
            findings = screening.add(columns, worth=[proposal.worth for proposal in tried])
            fallbacks = []
            for (proposal, *rest), finding in zip(forms, findings, strict=True):
                if finding.verdict == CLEAR:
                    certified[proposal.column.name] = proposal, finding
                # Another cut into two bands would only thin out a real leak, until it slipped through.
                elif rest and (finding.near_miss or len(proposal.repair.labels) > 2):
                    fallbacks.append(rest)
            # A form must not keep its share of the tolerance from a worthier one that has yet to be tried.
            most = max((own[0].worth for own in fallbacks), default=0)
            lesser = [own for own in forms if own[0].column.name in certified and own[0].worth < most]
            for own in lesser:
                del certified[own[0].column.name]
                screening.remove(own[0].column.name)
            forms = fallbacks + lesser
        return certified

    def _is_clear(self, proposal: Proposal) -> bool:
        """All rows have a veto, since a small group's leak may show only there."""
        (certify, veto), column = self._tests, proposal.column
        return (
            certify.clears(Candidate(column.take(self._certifying), certify.attribute.given))
            and (not len(self._steering) or veto.clears(Candidate(column, veto.attribute.given)))
            and not self._leaks_within_strata(column)
        )

    def _leaks_within_strata(self, column: Column) -> bool:
        """Leaks that cancel on average need not cancel among rows alike in the admissible columns."""
        attribute = self._sample.attribute
        statistic, degrees = np.sum(
            [each.test_interactions(column.levels) for each in attribute.overall], axis=0
        )
        return bool(
            statistic - degrees > attribute.limits[0] and lower_bound(statistic, degrees, 1 - FALSE_ALARMS)
        )

    def _chain(
        self, pieces: _Pieces, value: Floats, *, informed: bool, widest: float = np.inf
    ) -> Iterator[Proposal]:
        """Make the most valuable split that stays within the budgets, again and again.

        `informed` says that `value` is from the target. No split sets more than `widest` rows apart.
        """
        leak = pieces.sums(self._steering, self._leak)
        bands = [np.arange(len(pieces.counts))]
        worth = 1.0
        spent = np.zeros(len(self._budgets))
        while len(bands) < min(self._most_bands, len(pieces.counts) - 1):
            splits = []
            for place, members in enumerate(bands):
                orders = _orders(pieces, members, value, leak)
                # Sorting categories by their effect fits noise, which gains up to 1 for each.
                by_chance = _CHANCE_GAIN + 2 * value.shape[1] + len(members) * (not pieces.is_ordered)
                gains = _gains(value, orders).sum(0) - by_chance * informed
                costs = _gains(leak, orders) - 1
                left = pieces.counts[orders].cumsum(1)[:, :-1]
                smaller = np.minimum(left, pieces.counts[members].sum() - left)
                allowed = (self._least_rows <= smaller) & (smaller <= widest)
                allowed &= (costs.T + spent <= self._budgets).T.all(0) & (gains > _LEAST_GAIN * (worth - 1))
                if allowed.any():
                    way, cut = np.unravel_index(np.argmax(gains * allowed), gains.shape)
                    splits.append(
                        (gains[way, cut], place, np.split(orders[way], [cut + 1]), costs[:, way, cut])
                    )
            if not splits:
                return
            gain, place, halves, cost = max(splits, key=lambda split: split[0])
            bands[place : place + 1] = map(np.sort, halves)
            worth, spent = worth + gain * informed, spent + cost
            yield pieces.propose(bands, worth)


def find_repairs(
    sample: Sample, verdicts: pd.Series, near_misses: dict[str, bool], outcome: Attribute | None
) -> tuple[pd.DataFrame, dict[str, Proposal]]:
    """Repair what can be of the candidates in `near_misses`, which says of each whether it all but cleared.

    The frame has a row for each repair, with the evidence from the rows that certified it.
    """
    attribute, options = sample.attribute, sample.options
    is_possible = not attribute.obstacle and upper_bound(0, 1, options.confidence) < attribute.strictest_limit
    names = [column.name for column in sample.read(near_misses) if is_possible and len(column.labels) > 2]
    certified = {}
    if names:
        search = _FormSearch(sample, outcome)
        forms = in_parallel(lambda name: search.forms(name, near_misses[name]), names, options.n_jobs)
        certified = search.certify(list(filter(None, forms)), verdicts)
    names = [name for name in names if name in certified]
    rows = [
        (
            *(proposal.repair.form, len(proposal.repair.labels), *attribute.points(found.overall)),
            *(found.cmi, found.lower, found.upper, found.tolerance, found.rows),
            np.nan if outcome is None else outcome.information(proposal.column.levels),
        )
        for proposal, found in map(certified.__getitem__, names)
    ]
    columns = ["form", "bands", *POINTS, "cmi", "lower", "upper", "tolerance", "rows", "predictive_value"]
    table = pd.DataFrame(rows, pd.Index(names, name="feature"), columns)
    return table, {name: certified[name][0] for name in names}


def target_residuals(outcome: Attribute, attribute: Attribute, rows: Rows) -> Floats:
    """The target's residuals and variances, less what the attribute's residuals explain of them."""
    stacked = _stacked(outcome.overall, rows)
    sensitive = _stacked(attribute.contrasts, rows)[0].T
    stacked[0] -= (sensitive @ np.linalg.lstsq(sensitive, stacked[0].T)[0]).T
    return stacked


def _stacked(contrasts: Sequence[Contrast], rows: Rows) -> Floats:
    return np.array(
        [[each.residuals[rows] for each in contrasts], [each.variances[rows] for each in contrasts]]
    )


def _orders(pieces: _Pieces, members: Rows, value: Floats, leak: Floats) -> Rows:
    """The ways to line up a band's pieces before it is cut in two.

    A quantity keeps its order, with missing at either end. Categories are sorted by their effect on the
    target, tilted by that on the groups: the best cut whose leaks cancel is a cut of some such order.
    """
    if pieces.is_ordered:
        return np.array([members, np.roll(members, 1)] if members[-1] == pieces.missing else [members])
    on_target = _effects(value[:, :, members])
    on_groups = _effects(leak[:, :, members])
    return members[np.argsort(on_target + _TILTS[:, None] * on_groups, kind="stable")]


def _effects(sums: Floats) -> Floats:
    """Each piece's effect, to a common scale, on the contrast that the pieces tell most of."""
    scores, variances = sums
    effects = scores / (variances + 1)
    strongest = effects[(scores * effects).sum(1).argmax()]
    return strongest / max(float(strongest.std()), 1e-12)


def _gains(sums: Floats, orders: Rows) -> Floats:
    """What each cut adds to a score statistic, by contrasts, orders and cuts."""
    running = sums[:, :, orders].cumsum(-1)
    left, whole = running[..., :-1], running[..., -1:]
    before, after, both = (part[0] ** 2 / (part[1] + 1e-9) for part in (left, whole - left, whole))
    return before + after - both
