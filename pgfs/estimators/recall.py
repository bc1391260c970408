"""A promised recall, kept by changing its class's error cost until the held-out rows show it."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import betainc

from pgfs._utils.arrays import Floats
from pgfs.errors import InputError
from pgfs.estimators.model import Learned
from pgfs.estimators.stopping import Loss, plan

_RECALL_DOUBT = 0.02
"""The chance that a recall below the promised one passes on the held-out rows."""


def loss_for_recall(
    learned: Learned,
    loss: Loss,
    rate: float,
    mean_budget: float | None,
    recalls: Mapping[int, float],
    least: float,
) -> Loss:
    """With each class's error cost at the least multiple, from `least` up, that surely gives its recall."""
    names = learned.model.network.states(learned.model.target)
    effect = learned.design_effect
    counts = np.bincount(learned.trajectories[0].held_out.classes, minlength=len(names)) / effect
    for label, recall in recalls.items():
        if recall ** counts[label] > _RECALL_DOUBT:
            needed = math.ceil(math.log(_RECALL_DOUBT, recall))
            raise InputError(
                f"A recall of {recall:g} cannot be promised for {names[label]!r} from {counts[label]:.0f} "
                f"independent held-out rows of it. That takes at least {needed}."
            )

    def weighted(weights: Floats) -> Loss:
        return loss._replace(table=loss.table * weights[:, None])

    def falls_short(weights: Floats) -> list[int]:
        rule, _, stopping = plan(learned, weighted(weights), rate, mean_budget)
        assert stopping is not None
        hits, rows = stopping.hits(rule)
        # The binomial chance of so few misses, for counts that need not be whole.
        return [
            at
            for at, recall in recalls.items()
            if betainc(max(hits[at], 1e-9) / effect, (rows[at] - hits[at]) / effect + 1, recall)
            > _RECALL_DOUBT
        ]

    weights, short = np.ones(len(counts)), list(recalls)
    for attempt in range(2 * len(recalls)):
        label = short[0]
        low = math.log(least if attempt == 0 and len(recalls) == 1 else weights[label])
        high = math.log(1e5)
        for _ in range(9):
            weights[label] = math.exp(middle := (low + high) / 2)
            low, high = (middle, high) if label in falls_short(weights) else (low, middle)
        weights[label] = math.exp(high)
        if not (short := falls_short(weights)):
            return weighted(weights)
    raise InputError(
        f"No operating point gives {names[short[0]]!r} its recall along with the other classes'."
    )
