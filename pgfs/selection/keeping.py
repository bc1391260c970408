"""Which of some scored columns a filter keeps: by count, threshold, false discovery rate and budget."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.stats import false_discovery_control

from pgfs._utils.arrays import Columns, Floats
from pgfs.errors import InputError
from pgfs.selection.base import best_first, topped_up
from pgfs.selection.catalogue import Scores
from pgfs.selection.greedy import choose_greedily
from pgfs.selection.prices import Purse
from pgfs.selection.scoring import Scorer
from pgfs.selection.sizes import how_many

_DEFAULT_K = 10


@dataclass
class Keeper:
    """A criterion's scores of single columns, and the options of `FilterSelector` that limit the choice."""

    criterion: str
    scores: Scores
    k: float | None
    threshold: float | None
    fdr: float | None
    p_values: Floats | None
    purse: Purse | None
    """Given only with a budget."""
    identifiers: Sequence[int]

    @cached_property
    def passing(self) -> Scores:
        """The scores, where a column varies only if it passes the threshold, fdr and budget."""
        scores, passes = self.scores, self.scores.varies.copy()
        if self.threshold is not None:
            passes &= scores.merit > self.threshold
        if self.fdr is not None:
            if self.p_values is None:
                raise InputError(f"{self.criterion!r} has no test, so fdr needs permutations=1000 or so.")
            passes[scores.varies] &= false_discovery_control(self.p_values[scores.varies]) <= self.fdr
        if self.purse is not None:
            passes &= self.purse.within_reach
        return scores._replace(varies=passes)

    def best(self) -> Columns:
        """The columns that score best alone."""
        scores, most = self.passing, self._most()
        if self.purse is not None:
            return self._finish(self.purse.fill(self._worth(), most), most)
        chosen = best_first(scores.merit, scores.varies, most)
        return self._finish(chosen[scores.varies[chosen]], most)

    def among(self, found: list[int]) -> Columns:
        """The columns that a criterion on sets has found."""
        chosen, most = np.array(found, np.intp), self._most(has_own_size=True)
        if self.purse is not None:
            worth = np.zeros(len(self.scores.merit))
            worth[chosen] = np.maximum(self._worth()[chosen], 1e-12)  # a member may tell nothing alone
            return self._finish(self.purse.fill(worth, most), most)
        return self._finish(chosen[self.passing.varies[chosen]][:most], most, fill=self.k is not None)

    def greedily(self, scorer: Scorer) -> Columns:
        """The columns that mRMR or its kin add one by one."""
        most = self._most()
        choose = partial(choose_greedily, scorer, self.passing, self.criterion, most)
        return self._finish(self.purse.spend(choose) if self.purse else np.array(choose()[0], np.intp), most)

    @property
    def _has_rule(self) -> bool:
        return any(rule is not None for rule in (self.threshold, self.fdr, self.purse))

    def _worth(self) -> Floats:
        return (self.scores.merit - self.scores.chance) * self.passing.varies

    def _most(self, has_own_size: bool = False) -> int:
        n_features = len(self.scores.merit)
        if self.k is not None:
            return how_many(self.k, n_features)
        return n_features if has_own_size or self._has_rule else min(_DEFAULT_K, n_features)

    def _finish(self, chosen: Columns, most: int, fill: bool = True) -> Columns:
        """A count that is the only rule is met from the ranking. Any other short result warns."""
        if fill and len(chosen) < most and not self._has_rule:
            return topped_up(
                chosen, best_first(self.scores.merit, self.scores.varies), most, self.identifiers
            )
        if not len(chosen) or (self.k is not None and len(chosen) < most):
            message = f"{self.criterion!r} kept {len(chosen)} features: no more pass its rules."
            warnings.warn(message, stacklevel=5)
        return chosen
