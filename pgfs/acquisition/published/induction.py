"""Backward induction along a queue of purchases: the core of the published policies.

With belief b over the classes, and J the least expected cost from a stage on,

    J_k(b) = min(risk of deciding now, price_k + sum over v of P(v | b) J_k+1(b updated by v))

A *solver* holds J in some form and carries it back one stage. J depends only on the rest of the queue, so a
case whose queue is changed by a missing value or a tight budget needs just the changed stages solved again.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.acquisition.published.queue import Queue

_REMEMBERED_BYTES = 400_000_000
NO_ANCHOR = -1


class Stage(NamedTuple):
    """A feature, as the recursion sees it."""

    likelihoods: Floats
    """P(value | class), by context, value and class. The last context is for an anchor of unknown value."""
    stop: Floats
    """The loss of each way to decide once the feature is bought, by way and class."""
    anchor: int = NO_ANCHOR
    """The earlier feature whose values are the contexts."""


class Purchase(NamedTuple):
    """One stage, and all that comes after it."""

    likelihoods: Floats
    price: float
    later: Floats
    """J after the purchase, in a solver's form, for each context of the next stage."""
    follow: Integers
    """By context and value, the context of the next stage."""


class Solver(Protocol):
    def last(self, stop: Floats) -> Floats:
        """J where nothing is left to buy."""

    def back_up(self, stop: Floats, purchase: Purchase) -> Floats:
        """J before a purchase, for each of its contexts."""

    def saving(self, belief: Floats, stop: Floats, purchase: Purchase, context: int) -> float:
        """How much less going on is expected to cost than deciding now."""


class Induction:
    """Solves queues of the features that `stages` describes, and remembers the stages it has solved."""

    def __init__(self, stages: Sequence[Stage], solver: Solver) -> None:
        self.stages, self.solver = stages, solver
        self._solved: dict[int, Floats] = {}
        self._bytes = 0

    def saving(self, queue: Queue, belief: Floats, stop: Floats, codes: Codes) -> float:
        """What a case saves by taking the queue's first offer, and stopping at the best time after that."""
        anchor = self.stages[queue.features[0]].anchor
        context = -1 if anchor == NO_ANCHOR else max(int(codes[anchor]), -1)
        saved = self.solver.saving(belief, stop, self.purchase(queue), context)
        return saved if saved > 1e-9 * queue.prices[0] else 0.0

    def purchase(self, queue: Queue, place: int = 0) -> Purchase:
        """One purchase of a queue, with those after it solved."""
        if self._bytes > _REMEMBERED_BYTES:
            self._solved, self._bytes = {}, 0
        solved, last = self._solved, len(queue.keys) - 1  # another thread may replace the dictionary
        known = place
        while known <= last and int(queue.keys[known]) not in solved:
            known += 1
        for unknown in range(known - 1, place - 1, -1):
            stop = self.stages[queue.features[unknown]].stop
            if unknown == last:
                values = self.solver.last(stop)
            else:
                values = self.solver.back_up(stop, self._purchase(queue, unknown + 1, solved))
            solved[int(queue.keys[unknown])] = values
            self._bytes += values.nbytes + 200
        return self._purchase(queue, place, solved)

    def _purchase(self, queue: Queue, place: int, solved: dict[int, Floats]) -> Purchase:
        feature, *following = queue.features[place : place + 2].tolist()
        stage, later = self.stages[feature], solved[int(queue.keys[place])]
        contexts, values, _ = stage.likelihoods.shape
        next_anchor = self.stages[following[0]].anchor if following else NO_ANCHOR
        by_value, by_context = next_anchor == feature, next_anchor == stage.anchor != NO_ANCHOR
        follow = _next_contexts(contexts, values, len(later) - 1, by_value, by_context)
        return Purchase(stage.likelihoods, float(queue.prices[place]), later, follow)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_solved": {}, "_bytes": 0}


@lru_cache(64)
def _next_contexts(contexts: int, values: int, unknown: int, by_value: bool, by_context: bool) -> Integers:
    """`Purchase.follow`: the value just read, the same context again, or that of an unknown anchor."""
    context, value = np.indices((contexts, values), np.int64)
    return value if by_value else context if by_context else np.full_like(value, unknown)
