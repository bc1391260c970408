"""The rules that judge each column of a stream: stepwise regression, tests of dependence, and grafting.

Stepwise regression refits nothing. With r the residuals and z the part of a column outside the span of the
kept ones, the column would take (z.r)^2 / (z.z) off the sum of squares. OSFS and SAOLA judge a continuous
column by Fisher's z and correlation if the target is numeric or has two classes, and any other on counts.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Columns, Floats, Rows, ratio
from pgfs.measures.independence import Regressors, Strata
from pgfs.selection.scoring import Scorer
from pgfs.selection.set_criteria import by_uncertainty
from pgfs.selection.solvers import UNPENALISED, PenalisedFit, scaled_responses
from pgfs.tables.binning import MAX_BINS
from pgfs.tables.matrix import Design, Matrix, standardise, without_offsets
from pgfs.tables.targets import CodedTarget

_NEGLIGIBLE = 1e-11
_LEVELS = 128
_MOST_STEPS = 12
_CLOSEST = 8
_TIE = 1e-12
_STANDARD_ERRORS = (5.5, 4.0, 3.25, 2.5)
"""The strengths tried, in standard errors of the loss's slope along a column of noise."""
_HELD_OUT = 4


class KeptColumn(NamedTuple):
    position: int
    name: str
    values: Any
    """Numbers, or a pandas Categorical."""


class ColumnBlock(NamedTuple):
    """Some columns of the stream. The first is at `start`."""

    matrix: Matrix
    """With its rows repeated, if they have weights."""
    start: int
    source: Matrix
    """As it was given."""

    def member(self, column: int) -> KeptColumn:
        position = self.start + int(column)
        values = self.source.dense([column])[:, 0]
        name = f"x{position}" if self.matrix.header is None else self.matrix.name(column)
        if coder := self.matrix.coders.get(column):
            codes = np.nan_to_num(values, nan=-1).astype(int)
            return KeptColumn(position, name, pd.Categorical.from_codes(codes, pd.Index(coder.labels)))
        return KeptColumn(position, name, values)


class Rule(Protocol):
    @property
    def members(self) -> list[KeptColumn]:
        """The columns kept so far, oldest first. One may be listed once for each of its categories."""

    def offer(self, block: ColumnBlock) -> None:
        """Judge each column in turn. How the stream is cut into blocks must not matter."""

    def keep(self, block: ColumnBlock) -> None:
        """Take in one column untested and for good, so that later ones must add to it."""


class _Stepwise:
    """The regression. A subclass says at which level each column is tested."""

    def __init__(self, target: CodedTarget, trusts_normal_tail: bool) -> None:
        self._trusts_normal_tail = trusts_normal_tail
        self.members: list[KeptColumn] = []
        self._n_tried = 0
        responses = target.responses()
        self._residuals = responses - responses.mean(0)
        self._perfect = _NEGLIGIBLE * (self._residuals**2).sum(0)
        self._basis = np.full((len(responses), 1), len(responses) ** -0.5)

    def _levels(self, places: Columns) -> Floats:
        """The levels for the next places in the stream, counted from 1, supposing that none is kept."""
        raise NotImplementedError

    def _pass(self, n_tried: int, kept: bool) -> None:
        """Move on by some columns, the last of which may have been kept."""
        self._n_tried += n_tried

    def offer(self, block: ColumnBlock) -> None:
        design, values = self._read(block)
        squares, by_column, done = (values * values).sum(0), values.T, 0
        outside = squares - ((by_column @ self._basis) ** 2).sum(1)
        products = by_column @ self._residuals
        while found := self._next(values, products, outside * (outside > _NEGLIGIBLE * squares), done):
            column, direction = found
            self.members.append(block.member(design.owners[column]))
            along = by_column @ direction
            outside -= along**2
            products -= np.outer(along, direction @ self._residuals)
            self._extend(direction)
            self._pass(column + 1 - done, kept=True)
            done = column + 1
        self._pass(values.shape[1] - done, kept=False)

    def keep(self, block: ColumnBlock) -> None:
        values = self._read(block)[1]
        for column in Matrix(values).dense(slice(None)).T:
            direction = self._outside(column)
            if direction @ direction > _NEGLIGIBLE * (column @ column):
                self._extend(direction / np.linalg.norm(direction))

    def _read(self, block: ColumnBlock) -> tuple[Design, Any]:
        design = Design(block.matrix)
        return design, without_offsets(self._transformed(design.expand(block.matrix)))

    def _transformed(self, values: Any) -> Any:
        return values

    def _outside(self, column: Floats) -> Floats:
        """The part of a column that the kept ones do not explain."""
        for _ in range(2):  # once leaves rounding along the basis
            column = column - self._basis @ (column @ self._basis)
        return column

    def _extend(self, direction: Floats) -> None:
        self._basis = np.column_stack([self._basis, direction])
        self._residuals -= np.outer(direction, direction @ self._residuals)

    def _next(self, values: Any, products: Floats, outside: Floats, done: int) -> tuple[int, Floats] | None:
        """The first column from `done` that explains enough of any class, and its direction."""
        errors = (self._residuals**2).sum(0)
        explained = ratio(products[done:] ** 2, np.outer(outside[done:], errors * (errors > self._perfect)))
        levels = self._levels(self._n_tried + 1 + np.arange(len(explained))) / len(errors)
        best = explained.max(1)
        for place in np.flatnonzero((best > 0) & (np.exp(-len(self._basis) * best / 2) < levels)):
            direction = self._outside(Matrix(values).dense([done + place])[:, 0])
            direction /= np.linalg.norm(direction)
            residuals = self._residuals[:, explained[place].argmax()]
            degrees = len(direction) - self._basis.shape[1]
            if self._trusts_normal_tail or _passes_chernoff(direction, residuals, degrees, levels[place]):
                return done + int(place), direction
        return None


class AlphaInvesting(_Stepwise):
    """Column i is tested at wealth / 2i, which it pays. If kept, it earns `reward` (Zhou et al. 2005)."""

    def __init__(self, target: CodedTarget, reward: float = 0.5) -> None:
        # The published test is for one response. Among many classes some are rare, and it would run away.
        super().__init__(target, trusts_normal_tail=target.responses().shape[1] == 1)
        self._wealth = self._reward = reward

    def _levels(self, places: Columns) -> Floats:
        return self._wealth * np.cumprod(1 - 0.5 / places) / (2 * places - 1)

    def _pass(self, n_tried: int, kept: bool) -> None:
        self._wealth *= float(np.prod(1 - 0.5 / (self._n_tried + 1 + np.arange(n_tried))))
        self._wealth += kept * self._reward
        super()._pass(n_tried, kept)


class OnlineFdr(_Stepwise):
    """Levels that add up to `alpha` over an endless stream, and to `alpha` more for each column kept.

    That holds the false discovery rate near `alpha` (Javanmard and Montanari 2018). As in their LOND rule,
    a share of each allowance is spent only a little faster than 1 / i, which leaves late columns a chance.
    The rest is spent over a stretch about as long as the stream was when the column was kept, so that the
    levels follow the rate at which columns are being found.
    """

    def __init__(self, target: CodedTarget, alpha: float = 0.2) -> None:
        super().__init__(target, trusts_normal_tail=False)
        self._alpha = alpha
        self._has_classes = target.numbers is None
        self._recent = 0.0

    def _levels(self, places: Columns) -> Floats:
        before = places - 1 + np.exp(1)
        shares = np.log1p(1 / before) / np.log(before) / np.log1p(before)  # the steps of 1 / log
        return self._alpha * ((len(self.members) + 1) * shares + self._recent / places / (places + 1.0))

    def _pass(self, n_tried: int, kept: bool) -> None:
        super()._pass(n_tried, kept)
        self._recent += kept * (self._n_tried + 1) * (1 - 1 / np.log(self._n_tried + np.exp(1)))

    def _transformed(self, values: Any) -> Any:
        """The fourth root of columns like word counts, whose few large values would swamp their presence."""
        if not self._has_classes:
            return values
        n_rows = values.shape[0]
        if isinstance(values, np.ndarray):
            if not (has_zeros := (values[: n_rows // 2 + 1] == 0).any(0)).any():
                return values
            suspects = np.flatnonzero(has_zeros)
            own = values[:, suspects]
            if not len(counted := suspects[(2 * (own > 0).sum(0) <= n_rows) & (own >= 0).all(0)]):
                return values
            values = values.copy()
            values[:, counted] **= 0.25
            return values
        owners = np.repeat(np.arange(values.shape[1]), np.diff(values.indptr))
        positive, negative = (
            np.bincount(owners, side, values.shape[1]) for side in (values.data > 0, values.data < 0)
        )
        values = values.copy()
        is_counted = (2 * positive <= n_rows) & (negative == 0)
        values.data[is_counted[owners]] **= 0.25
        return values


def _passes_chernoff(direction: Floats, residuals: Floats, degrees: int, level: float) -> bool:
    """Whether the product of the two is too large for residuals drawn at random from those that there are.

    The normal curve's tail is far too thin where a rare value meets a rare class. Chernoff's bound is not.
    """
    residuals = residuals * np.sqrt(degrees) / np.linalg.norm(residuals)
    statistic, unit = abs(direction @ residuals), residuals.std()
    weights, rows = _condensed(direction * np.sign(direction @ residuals))
    draws, shares = _condensed(residuals / unit)

    powers = np.stack([shares, shares * draws, shares * draws**2], 1) / len(residuals)
    products = np.outer(weights, draws)
    tops = products.max(1)
    products -= tops[:, None]
    # The logarithm of the bound is convex in the tilt. Newton's steps seek its least, within a bracket.
    goal, tilt, low, high = np.log(level / 2), statistic, 0.0, 4 * statistic
    for _ in range(_MOST_STEPS):
        mass, first, second = (np.exp(tilt * products) @ powers).T
        above = rows @ (np.log(mass) + tilt * tops) - tilt * statistic - goal
        slope = rows @ (weights * first / mass) - statistic
        low, high = (low, tilt) if slope > 0 else (tilt, high)
        if above < 0 or above > abs(slope) * (high - low):  # it is below the goal, or cannot get there
            break
        step = slope / max(rows @ (weights**2 * (second / mass - (first / mass) ** 2)), 1e-12)
        if abs(slope * step) < above / 10:
            break
        tilt = tilt - step if low < tilt - step < high else (low + high) / 2
    return bool(above < 0)


def _condensed(values: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """The means and counts of values in narrow, equal intervals."""
    cells = ((values - values.min()) / np.ptp(values) * _LEVELS).astype(np.intp)
    counts = np.bincount(cells)
    return np.bincount(cells, values)[counts > 0] / counts[counts > 0], counts[counts > 0]


@dataclass(frozen=True, eq=False)
class _Feature:
    member: KeptColumn
    states: NDArray[np.uint8]
    numbers: Floats | None
    """Standardised, if the column is to be judged as continuous."""
    uncertainty: float
    correlation: float
    is_pinned: bool

    @cached_property
    def strata(self) -> Strata:
        return Strata(self.states[:, None])


class _Gated:
    """Only a column that depends on the target, at level `alpha`, is considered at all."""

    def __init__(self, target: CodedTarget, alpha: float = 0.01) -> None:
        self._target, self._alpha = target, alpha
        self._responses = target.responses()
        self._kept: list[_Feature] = []

    @property
    def members(self) -> list[KeptColumn]:
        return [feature.member for feature in self._kept]

    def keep(self, block: ColumnBlock) -> None:
        self.offer(block, pinned=True)

    def offer(self, block: ColumnBlock, pinned: bool = False) -> None:
        scorer = Scorer(block.matrix, self._target)
        states, binning = scorer.coded
        continuous = binning.merged & (self._responses.shape[1] == 1)
        on_table = scorer.score("symmetrical_uncertainty")
        linear = scorer.score("pearson") if continuous.any() else on_table
        assert on_table.test
        assert linear.test
        p_values = np.where(continuous, linear.test(), on_table.test())
        for column in np.flatnonzero((p_values <= self._alpha) | pinned).tolist():
            member, numbers = block.member(column), None
            if continuous[column]:
                alone = Matrix(block.matrix.dense([column]))
                numbers = standardise(Design(alone).expand(alone))[:, 0]
            merits = on_table.merit[column], linear.merit[column]
            self._consider(_Feature(member, states.columns([column])[:, 0], numbers, *merits, pinned))

    def _consider(self, newcomer: _Feature) -> None:
        raise NotImplementedError

    def _uncertainties(self, newcomer: _Feature) -> Floats:
        """Its symmetrical uncertainty with each kept column."""
        states = Matrix(np.array([feature.states for feature in (newcomer, *self._kept)]).T)
        return by_uncertainty(Scorer(states, self._target, MAX_BINS))(0, np.arange(1, states.shape[1]))


class Osfs(_Gated):
    """A column goes if up to three others make it independent of the target (Wu et al. 2012).

    The `fast` form tries the newcomer before the members. Both try a member only on sets that hold the
    newcomer, as it has withstood the rest. A test with too few rows removes nothing. Sets of two or three
    come from the eight members closest to the column tried, or their number would grow as a cube.
    """

    def __init__(self, target: CodedTarget, alpha: float = 0.01, fast: bool = False) -> None:
        super().__init__(target, alpha)
        self._fast = fast
        self._ties: dict[_Feature, dict[_Feature, float]] = {}
        """Each member's symmetrical uncertainty with the older ones."""

    def _consider(self, newcomer: _Feature) -> None:
        self._ties[newcomer] = dict(zip(self._kept, self._uncertainties(newcomer), strict=True))
        if not (self._fast and self._is_redundant(newcomer)):
            self._kept.append(newcomer)
            for feature in self._kept[:-1] if self._fast else self._kept[:]:
                if self._is_redundant(feature, None if feature is newcomer else newcomer):
                    self._kept.remove(feature)
        self._ties = {
            new: {old: self._ties[new][old] for old in self._kept[:at]} for at, new in enumerate(self._kept)
        }

    def _is_redundant(self, feature: _Feature, needed: _Feature | None = None) -> bool:
        if feature.is_pinned:
            return False
        others = [other for other in self._kept if other is not feature]
        others.sort(key=lambda other: -(self._ties[feature].get(other) or self._ties[other].get(feature, 0)))
        sets = chain(combinations(others, 1), *(combinations(others[:_CLOSEST], size) for size in (2, 3)))
        return any(
            self._is_independent(feature, given) for given in sets if needed is None or needed in given
        )

    def _is_independent(self, feature: _Feature, given: tuple[_Feature, ...]) -> bool:
        if feature.numbers is None:
            cells = sum(one.states.astype(np.int32) << 8 * place for place, one in enumerate(given))
            strata = given[0].strata if len(given) == 1 else Strata(np.reshape(cells, (-1, 1)))
            evidence = strata.test(feature.states, self._target.classes)
        else:
            columns = [
                np.eye(one.states.max() + 1)[one.states] if one.numbers is None else one.numbers
                for one in given
            ]
            evidence = Regressors(np.column_stack(columns)).test(feature.numbers, self._responses[:, 0])
        return bool(evidence.independent(self._alpha)[0])


class Saola(_Gated):
    """Of two columns tied to each other more than the weaker is to the target, that one goes.

    This is from Yu et al. 2016, except that on a tie the newcomer goes.
    """

    def _consider(self, newcomer: _Feature) -> None:
        for feature, between in zip(list(self._kept), self._uncertainties(newcomer), strict=True):
            new, old = newcomer.uncertainty, feature.uncertainty
            if newcomer.numbers is not None and feature.numbers is not None:
                between = abs(newcomer.numbers @ feature.numbers) / len(feature.numbers)
                new, old = newcomer.correlation, feature.correlation
            if between >= min(new, old) - _TIE:
                if new <= old + _TIE and not newcomer.is_pinned:
                    return
                if not feature.is_pinned:
                    self._kept.remove(feature)
        self._kept.append(newcomer)


class _Graft:
    """One model, at one strength, fitted on the `train` rows."""

    def __init__(self, responses: Floats, logistic: bool, strength: float, train: Rows) -> None:
        self.members: list[KeptColumn] = []
        self.columns = np.empty((len(responses), 0))
        self.fit = PenalisedFit(self.columns, responses, logistic, shared=False, rows=train)
        self._strength = strength

    def offer(self, block: ColumnBlock, values: Any, owners: Columns) -> None:
        done = 0
        while len(steep := np.flatnonzero(self.fit.neg_grads(values)[done:] > self._strength * (1 + 1e-4))):
            column = done + steep[0]
            members = [*self.members, block.member(owners[column])]
            columns = np.hstack([self.columns, Matrix(values).dense([column])])
            self.fit.change_columns(columns, np.arange(len(self.members)))
            kept = np.flatnonzero(self.fit.solve(self._strength).any(1))
            self.members = [members[place] for place in kept]
            self.columns = columns[:, kept]
            self.fit.change_columns(self.columns, kept)
            done = column + 1


class Grafting:
    """A column joins if the loss falls along it faster than the penalty grows. Then the model is refitted.

    Without a `strength`, several run side by side, and a quarter of the rows is held out to choose one.
    """

    def __init__(self, target: CodedTarget, strength: float | None, random: np.random.RandomState) -> None:
        logistic = target.numbers is None
        self._responses = scaled_responses(target)
        rows = random.permutation(len(self._responses))
        rows = rows[np.argsort(target.classes[rows], kind="stable")]  # to share each class out evenly
        self._held_out = rows[_HELD_OUT - 1 :: _HELD_OUT] if strength is None else rows[:0]
        train = np.setdiff1d(rows, self._held_out)
        error = self._responses.std(0).max() / np.sqrt(len(train))
        strengths = [strength] if strength else [error * multiple for multiple in _STANDARD_ERRORS]
        self._grafts = [_Graft(self._responses, logistic, one, train) for one in strengths]

    @property
    def members(self) -> list[KeptColumn]:
        if not len(self._held_out):
            return self._grafts[0].members
        truth = self._responses[self._held_out]
        losses = [graft.fit.loss(graft.columns[self._held_out], truth) for graft in self._grafts]
        return self._grafts[np.argmin(losses)].members

    def keep(self, block: ColumnBlock) -> None:
        self.offer(block, UNPENALISED)

    def offer(self, block: ColumnBlock, scale: float = 1.0) -> None:
        design = Design(block.matrix)
        values = standardise(design.expand(block.matrix)) * scale
        for graft in self._grafts:
            graft.offer(block, values, design.owners)
