"""What a learned model's accuracy costs, on labelled rows."""

from typing import Any, cast

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs.acquisition.metrics import measure_several, recall_by_class
from pgfs.errors import InputError
from pgfs.estimators.base import TableAcquirer
from pgfs.estimators.handover import Person
from pgfs.estimators.results import LearnedBatch

_POINTS = 10


def usual_budgets(spends: Floats) -> list[float]:
    """Mean budgets from nothing, through the first purchase, to all that the policy would ever buy."""
    if not spends[-1]:
        return [0.0]
    steps = np.geomspace(spends[spends > 0][0], spends[-1], _POINTS)
    rounding = 10 ** (np.floor(np.log10(steps)) - 1)
    return [0.0, *np.unique((np.ceil(steps / rounding - 1e-6) * rounding).round(12)).tolist()]


def measure(acquirer: TableAcquirer, frame: pd.DataFrame, labels: Any) -> dict[str, float]:
    """One operating point. A person counts as right at their own rate."""
    if acquirer.problem.target.is_list:
        return measure_several(acquirer, acquirer.acquire_many(frame), labels)
    target, takers = acquirer.problem.target.coders[0], acquirer.takers
    truths = target.code_column(pd.Series(np.asarray(labels).ravel()))
    if len(truths) != len(frame) or not len(frame) or (truths < 0).any():
        raise InputError(
            f"Each row needs a label, but there are {len(frame)} rows and {(truths >= 0).sum()} labels."
        )
    batch, n_classes = cast(LearnedBatch, acquirer.acquire_many(frame)), len(target.states)
    chances = np.eye(n_classes)[batch.states[:, 0]]
    people = {name: taker for name, taker in takers.items() if isinstance(taker, Person)}
    for name, person in people.items():
        theirs = batch.deferrals & (batch.deciders == name)
        chances[theirs] = person.confusion(n_classes)[truths[theirs]]
    right = pd.Series(chances[np.arange(len(truths)), truths])
    recalls = recall_by_class(truths, right)
    usual = acquirer.usual_error_cost * (1 - np.eye(n_classes))
    losses = usual if acquirer.losses is None else acquirer.losses.to_numpy()
    return {
        "mean_cost": batch.costs.mean(),
        "mean_features": batch.acquired.to_numpy().sum() / len(frame),
        "accuracy": right.mean(),
        **{f"recall_{state}": recalls.get(position, np.nan) for position, state in enumerate(target.states)},
        **({"deferred": batch.deferred.mean()} if people else {}),
        "loss": batch.costs.mean() + (chances * losses[truths]).sum(axis=1).mean(),
    }
