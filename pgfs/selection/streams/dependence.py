"""Keeping the columns that depend on the target, until others make them redundant: OSFS and SAOLA.

A continuous column is judged by Fisher's z and correlation, if the target is numeric or has two classes.
Any other is judged on tables of counts.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats
from pgfs.measures.independence import Regressors, Strata
from pgfs.selection.redundancy import by_uncertainty
from pgfs.selection.scoring import Scorer
from pgfs.selection.streams.blocks import Block, Member
from pgfs.tables.binning import MAX_BINS
from pgfs.tables.matrix import Design, Matrix, standardise
from pgfs.tables.targets import CodedTarget

_CLOSEST = 8
_TIE = 1e-12


@dataclass(frozen=True, eq=False)
class _Feature:
    member: Member
    states: NDArray[np.uint8]
    numbers: Floats | None
    """Standardised, if the column is to be judged as continuous."""
    uncertainty: float
    correlation: float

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
    def members(self) -> list[Member]:
        return [feature.member for feature in self._kept]

    def offer(self, block: Block) -> None:
        scorer = Scorer(block.matrix, self._target)
        states, binning = scorer.coded
        continuous = binning.merged & (self._responses.shape[1] == 1)
        on_table = scorer.score("symmetrical_uncertainty")
        linear = scorer.score("pearson") if continuous.any() else on_table
        assert on_table.test
        assert linear.test
        p_values = np.where(continuous, linear.test(), on_table.test())
        for column in np.flatnonzero(p_values <= self._alpha).tolist():
            member, numbers = block.member(column), None
            if continuous[column]:
                alone = Matrix(member.values[:, None])
                numbers = standardise(Design(alone).expand(alone))[:, 0]
            merits = on_table.merit[column], linear.merit[column]
            self._consider(_Feature(member, states.columns([column])[:, 0], numbers, *merits))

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
                if new <= old + _TIE:
                    return
                self._kept.remove(feature)
        self._kept.append(newcomer)
