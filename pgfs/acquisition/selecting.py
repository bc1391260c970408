"""Instance-wise selection: with all of a case's values at hand, the few that decide it.

A selection is judged by the network's posterior given the selected values alone, the rest summed out. So no
value can earn its place by what its being chosen would signal, only by what it says.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy  # its subpackages load on first use
from numpy.typing import NDArray

from pgfs._compile.kernels import specialised
from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs._utils.options import whole_number
from pgfs._utils.progress import progress_bar
from pgfs.acquisition.base import BaseAcquirer
from pgfs.acquisition.batches import code_features
from pgfs.acquisition.instances import Instance
from pgfs.inference.belief import Stack, copy_level, observe, posterior_at
from pgfs.inference.evidence import impossible
from pgfs.tables.coders import MISSING, UNAVAILABLE
from pgfs.tables.frames import as_frame

if TYPE_CHECKING:
    from pgfs.learning.relevance import Relevance

# In nats.
_NO_BEARING = 1e-4
"""A value matters if, given the others, it moves the posterior this much or could be expected to."""
_NOTICEABLE = 0.01
"""A smaller move may be an accident of the model, and choosing by it would let the choice tell the class."""
_DECISIVE = 0.1
"""A value that moves the posterior this much matters, even in a column that training showed no use for."""
_FAITHFUL = 0.25
"""Dropping values never takes the posterior further than this from the one that all of them give."""

_SETTLED = 0.01
"""Once a decision's risk is this share of what it was before any evidence, no more values matter."""


def select_case(
    acquirer: BaseAcquirer, instance: Instance, k: int | None, relevance: "Relevance | None"
) -> list[str]:
    """See `Acquirer.select`."""
    _check(k)
    if callable(instance) and not isinstance(instance, Mapping):
        values = dict(enumerate(map(instance, acquirer.features)))
    else:
        cells, keys = acquirer.match_keys(instance)
        values = {feature: cells[key] for feature, key in keys.items()}
    codes = np.full(len(acquirer.features), MISSING, np.int32)
    for feature, value in values.items():
        if value is not UNAVAILABLE:
            codes[feature] = acquirer.problem.coders[feature].code(value)
    return [acquirer.features[feature] for feature in _Case(acquirer, codes, relevance).select(k)]


def select_rows(
    acquirer: BaseAcquirer, frame: Any, k: int | None, relevance: "Relevance | None"
) -> pd.DataFrame:
    """See `Acquirer.select_many`."""
    _check(k)
    frame = as_frame(frame)
    codes = code_features(acquirer.problem, frame, {})
    selected = np.zeros(codes.shape, bool)
    for row, label in enumerate(progress_bar(frame.index, "Selecting")):
        case = _Case(acquirer, codes[row], relevance, f"Row {label}: ")
        selected[row, [*case.needs()] if k is None else case.select(k)] = True
    return pd.DataFrame(selected, frame.index, list(acquirer.features))


def _check(k: int | None) -> None:
    if k is not None:
        whole_number(k, "k", 0)


class _Case:
    """One case's values, and a stack of beliefs whose level 0 stays the prior."""

    def __init__(
        self, acquirer: BaseAcquirer, codes: Codes, relevance: "Relevance | None", where: str = ""
    ) -> None:
        problem, objective = acquirer.problem, acquirer.objective
        self.model, self.n_groups = problem.model, len(problem.target.groups)
        self.stack = self.model.open({}, len(codes).bit_length() + 3)[0]
        self.codes = codes
        self.at_hand: list[int] = np.flatnonzero(codes >= 0).tolist()
        self.relevant = codes >= 0 if relevance is None else relevance.of(codes)
        if (accepted := self._observe(0, 1, self.at_hand)) < len(self.at_hand):
            evidence = {acquirer.features[at]: int(codes[at]) for at in self.at_hand[: accepted + 1]}
            raise impossible(problem.network, evidence, where)
        self.full = posterior_at(self.stack, 1).copy()
        actions = objective.decisions[:-1] + objective.decide(self.full)[0][0]
        self.losses = objective.worst - objective.reward_table(actions).sum(axis=0)
        self.settled_risk = _SETTLED * self.losses @ problem.prior

    def select(self, k: int | None) -> list[int]:
        """The values that matter, or the best `k` of them, and after those the best of the rest."""
        needs = self.needs()
        k = len(needs) if k is None else min(k, len(self.at_hand))
        chosen = self._extend([], [*needs], k)
        if k < len(needs):
            # Values that tell only together are passed over one by one, but each is missed when left out.
            most_missed = sorted(needs, key=needs.__getitem__, reverse=True)[:k]
            if self._distance(most_missed) + _NOTICEABLE < self._distance(chosen):
                return self._extend([], most_missed, k)
        for tier in (True, False):
            rest = [at for at in self.at_hand if at not in needs and self.relevant[at] == tier]
            chosen = self._extend(chosen, rest, k)
        return chosen

    def needs(self) -> dict[int, float]:
        """The values left after trying to drop each in turn, and how far dropping it moved the posterior."""
        moves = _divergence(self._outlook(0, self.at_hand)[0], posterior_at(self.stack, 0))
        relevant = self.relevant[self.at_hand]
        kept = self._prune_in_order(np.lexsort([moves, relevant]))
        # One early drop, such as of a switch whose branches agree, can make several others needed.
        was_dropped = np.array([at not in kept for at in self.at_hand], bool)
        if len(kept) < 2 or not (was_dropped & relevant).any():
            return kept
        return min(kept, self._prune_in_order(np.lexsort([moves, was_dropped, relevant])), key=len)

    def _prune_in_order(self, order: NDArray[np.intp]) -> dict[int, float]:
        self._kept_posterior = self.full
        return self._prune(0, [self.at_hand[at] for at in order]) if len(order) else {}

    def _prune(self, level: int, features: list[int]) -> dict[int, float]:
        """`level` holds every other value that is still kept. Halving takes n log n observations, not n²."""
        if len(features) > 1:
            first = features[: len(features) // 2]
            second = features[len(features) // 2 :]
            self._observe(level, level + 1, second)
            kept = self._prune(level + 1, first)
            self._observe(level, level + 1, [*kept])
            return kept | self._prune(level + 1, second)
        without = posterior_at(self.stack, level).copy()
        move = float(_divergence(self._kept_posterior, without))
        if self._matters(features[0], level, move):
            return {features[0]: move}
        self._kept_posterior = without
        return {}

    def _matters(self, feature: int, level: int, move: float) -> bool:
        without = posterior_at(self.stack, level)
        if move > _DECISIVE or _divergence(self.full, without) > _FAITHFUL:
            return True
        is_settled = max(self.losses @ without, self.losses @ self.full) < self.settled_risk
        if is_settled or not self.relevant[feature]:
            return False
        return move > _NO_BEARING or self._outlook(level, [feature])[1][0] > _NO_BEARING

    def _extend(self, chosen: list[int], candidates: list[int], k: int) -> list[int]:
        """Add, one by one, the candidate that brings the posterior nearest to the full one."""
        chosen, candidates = [*chosen], [*candidates]
        if candidates and len(chosen) < k:
            self._observe(0, 1, chosen)
        while candidates and len(chosen) < k:
            now = posterior_at(self.stack, 1)
            posteriors, information = self._outlook(1, candidates)
            posteriors[_divergence(posteriors, now) < _NOTICEABLE] = now
            # Information, which breaks the ties, does not depend on the candidates' values.
            chosen.append(candidates.pop(np.lexsort([-information, _divergence(self.full, posteriors)])[0]))
            self._observe(1, 1, chosen[-1:])
        return chosen

    def _distance(self, features: list[int]) -> float:
        self._observe(0, 1, features)
        return float(_divergence(self.full, posterior_at(self.stack, 1)))

    def _outlook(self, level: int, features: list[int]) -> tuple[Floats, Floats]:
        """For each feature, the posterior that its value would lead to, and its expected information."""
        information = self.model.information(self.stack, level)[features]
        joints = self.model.joints(self.stack, level, np.array(features, np.int64), self.codes[features]).T
        return self.n_groups * joints / (joints.sum(axis=1, keepdims=True) + 1e-300), information

    def _observe(self, source: int, level: int, features: list[int]) -> int:
        positions = np.array(features, np.int64)
        return _observe_all(self.stack, source, level, positions, self.codes)


def _divergence(posteriors: Floats, others: Floats) -> Floats:
    """Kullback and Leibler's, kept finite where a probability has rounded to zero."""
    return scipy.special.rel_entr(posteriors, others + 1e-300).sum(axis=-1)


@specialised
def _observe_all(belief: Stack, source: int, level: int, features: Integers, codes: Codes) -> int:
    """Put at `level` the belief at `source` with these values added. Returns how many were possible."""
    copy_level(belief, source, level)
    for count in range(len(features)):
        if observe(belief, level, features[count], codes[features[count]]) == 0:
            return count
    return len(features)
