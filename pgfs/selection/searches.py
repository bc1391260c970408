"""Searches through subsets of columns, for any score.

`Steps` scores and remembers single moves. A search is a generator of the subsets that it visits, and
`explore` keeps the best of each size.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from random import Random
from typing import NamedTuple

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs.selection.prices import Budget

Subset = tuple[int, ...]
ScoreMoves = Callable[[Subset, list[int]], Floats]
"""The scores of a subset with each of some columns added, or else with each removed."""


class Visit(NamedTuple):
    subset: Subset
    score: float = -np.inf


def moved(subset: Subset, *columns: int) -> Subset:
    """The subset with each column added if it is absent, and removed if it is present."""
    return (*(kept for kept in subset if kept not in columns), *(new for new in columns if new not in subset))


class Steps:
    """The best moves from a subset. No subset is scored twice, and no addition breaks the budget."""

    def __init__(
        self, score_moves: ScoreMoves, candidates: Sequence[int], budget: Budget | None = None
    ) -> None:
        self._candidates, self.budget = tuple(candidates), budget
        self.for_price = False
        """Whether a move is judged by its change in score for its change in price."""
        self._score_moves = score_moves
        # A subset's key is the XOR of its columns' random marks: 128 bits, however many columns it has.
        random = Random(0)
        self._marks = {column: random.getrandbits(128) for column in candidates}
        self.scores: dict[int, float] = {}

    def start(self, grow: bool) -> Visit:
        if grow:
            return Visit(())
        return Visit(self._candidates, self.score(self._candidates[:-1], [self._candidates[-1]])[0])

    def score(self, subset: Subset, columns: list[int]) -> Floats:
        key = 0
        for column in subset:
            key ^= self._marks[column]
        keys = [key ^ self._marks[column] for column in columns]
        if new := {key: column for key, column in zip(keys, columns, strict=True) if key not in self.scores}:
            found = self._score_moves(subset, list(new.values()))
            self.scores.update(zip(new, np.where(np.isnan(found), -np.inf, found).tolist(), strict=True))
        return np.array([self.scores[key] for key in keys])

    def options(self, subset: Subset, grow: bool) -> list[int]:
        if not grow:
            return sorted(subset) if len(subset) > 1 else []
        if self.budget:
            affordable = np.isfinite(self.budget.extra(subset))
            return [column for column in self._candidates if affordable[column]]
        return sorted(set(self._candidates).difference(subset))

    def best(self, at: Visit, grow: bool, exempt: int | None = None) -> Visit | None:
        """The best single addition or removal, if there is any. Ties go to the lowest column."""
        columns = [column for column in self.options(at.subset, grow) if column != exempt]
        if not columns:
            return None
        scores = self.score(at.subset, columns)
        choice = (self._for_price(at, grow, columns, scores) if self.for_price else scores).argmax()
        return Visit(moved(at.subset, columns[choice]), scores[choice])

    def best_group(self, at: Visit, size: int) -> Visit | None:
        """The best addition of several columns at once."""
        visits = []
        for first in combinations(self.options(at.subset, grow=True), size - 1):
            base = (*at.subset, *first)
            after = max(first, default=-1)
            if last := [column for column in self.options(base, grow=True) if column > after]:
                scores = self.score(base, last)
                visits.append(Visit((*base, last[scores.argmax()]), scores.max()))
        return max(visits, key=lambda visit: visit.score, default=None)

    def _for_price(self, at: Visit, grow: bool, columns: list[int], scores: Floats) -> Floats:
        assert self.budget
        gains = scores - (at.score if at.subset else scores[np.isfinite(scores)].min(initial=np.inf))
        spent = self.budget.total(at.subset)
        bills = np.array([self.budget.total(moved(at.subset, column)) for column in columns])
        money = np.abs(bills - spent) + 1e-100
        return np.where((gains > 0) == grow, gains / money, gains * money)


def sequential(steps: Steps, goal: int, grow: bool) -> Iterator[Visit]:
    """Add the best column, or remove the least missed, until there are `goal`."""
    at: Visit | None = steps.start(grow)
    while at:
        yield at
        at = steps.best(at, grow) if len(at.subset) != goal else None


def beam(steps: Steps, goal: int, width: int) -> Iterator[Visit]:
    """Extend each of the `width` best subsets of a size in every way."""
    kept = [steps.start(grow=True)]
    while kept:
        yield kept[0]
        extended: dict[frozenset[int], Visit] = {}
        for subset, _ in kept if len(kept[0].subset) < goal else ():
            columns = steps.options(subset, grow=True)
            scores = steps.score(subset, columns)
            for choice in np.argsort(-scores, kind="stable")[:width]:
                visit = Visit((*subset, columns[choice]), scores[choice])
                extended.setdefault(frozenset(visit.subset), visit)
        kept = sorted(extended.values(), key=lambda visit: -visit.score)[:width]


def generalised(steps: Steps, goal: int, size: int) -> Iterator[Visit]:
    """Add the best group of `size` columns, or of fewer where that many do not fit."""
    at = steps.start(grow=True)
    while size := min(size, goal - len(at.subset)):
        if further := steps.best_group(at, size):
            yield (at := further)
        else:
            size -= 1


def plus_take_away(steps: Steps, goal: int, plus: int, take_away: int) -> Iterator[Visit]:
    """Rounds of additions and removals, from whichever end the more numerous lead away from."""
    grow = plus > take_away
    yield (at := steps.start(grow))
    while len(at.subset) < goal if grow else len(at.subset) > goal:
        before = len(at.subset)
        for direction, count in (grow, max(plus, take_away)), (not grow, min(plus, take_away)):
            for _ in range(count):
                if further := steps.best(at, direction):
                    yield (at := further)
        if len(at.subset) <= before if grow else len(at.subset) >= before:
            return  # the table's edge, or the budget, cut the round short


def floating(steps: Steps, goal: int, grow: bool) -> Iterator[Visit]:
    """After each step, step back for as long as that beats every earlier subset of its size (Pudil 1994)."""
    yield (at := steps.start(grow))
    records = {len(at.subset): at.score}
    while len(at.subset) != goal and (further := steps.best(at, grow)):
        (newest,) = set(further.subset).symmetric_difference(at.subset)
        yield (at := further)
        records[len(at.subset)] = max(at.score, records.get(len(at.subset), -np.inf))
        back = steps.best(at, not grow, exempt=newest)
        while back and back.score > records.get(len(back.subset), np.inf):
            yield (at := back)
            records[len(at.subset)] = at.score
            back = steps.best(at, not grow)


def explore(visits: Iterable[Visit], best: dict[int, Visit], budget: Budget | None, patience: float) -> None:
    """Record the best affordable subset of each size, until `patience` more columns have not helped."""
    leader = Visit(())
    for visit in visits:
        size = len(visit.subset)
        if size and (budget is None or budget.affords(budget.total(visit.subset))):
            if size not in best or visit.score > best[size].score:
                best[size] = visit
            leader = visit if visit.score > leader.score else leader
            if size - len(leader.subset) >= patience:
                return
