"""How the records of saved format 2 become today's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pgfs.acquisition.session_json import digestible
from pgfs.errors import FormatError
from pgfs.estimators.ensemble import EXTERNAL, LINEAR, Stacking
from pgfs.estimators.model import Learned, Model, NetworkModel, Paths, Scoring, Trajectories
from pgfs.estimators.predictors.gaussians import Gaussians
from pgfs.estimators.predictors.trees import Trees
from pgfs.tables.coders import Bins


def _fields(*names: str) -> Callable[[dict[str, Any]], tuple[Any, ...]]:
    """A record as the tuple that it was, which is also how its sessions' fingerprints saw it."""
    return lambda saved: tuple(saved[name] for name in names)


_LEARNED = _fields(
    "model", "says", "trials", "columns", "searches", "relevance", "leanings", "usual_error_cost", "views"
)


def _learned(saved: dict[str, Any]) -> Learned:
    old = _LEARNED({"usual_error_cost": None, "views": np.empty((0, 0, 0))} | saved)
    (network, target, costs, (scales, deciders), experts), weights, trials, columns, searches, relevance = (
        old[:6]
    )
    forecasts, usual_error_cost, views = old[6:]
    names, n_classes = costs.features, len(network.states(target))
    if len(weights) <= len(names):
        raise FormatError("the steps do not match the columns")
    predictors = {name: _predictor(name, parts, len(names)) for name, parts in deciders.items()}
    # Weights went by the number of values seen, which is the coverage if all columns count alike.
    evenly = np.full(len(names), 1 / len(names))
    each = np.arange(len(names), dtype=np.int64)
    model = Model(
        network, target, costs, scales, predictors, evenly, each, np.ones(len(names), bool), experts
    )

    def by_slot(by_member: np.ndarray) -> np.ndarray:
        table = np.zeros((len(names) + 1, EXTERNAL))
        table[:, [*model.slots.values()]] = by_member[: len(table)]
        return table

    stacking = Stacking(
        np.arange(len(names) + 1) / len(names), by_slot(weights), np.zeros((len(names) + 1, n_classes))
    )
    scoring = Scoring() if forecasts is None else Scoring(by_slot(forecasts)[:, : LINEAR + 1].copy())
    ranges = {
        name: (float(scales.values[start]), float(scales.values[stop - 1]))
        for name, start, stop in zip(names, scales.bounds, scales.bounds[1:], strict=False)
        if isinstance(network.coder(name), Bins)
    }
    trajectories = Trajectories(*trials)
    target_weights = views.max(axis=(1, 2), initial=0)
    return Learned(
        model, stacking, scoring, (trajectories,), columns, ranges, searches, relevance, usual_error_cost,
        target_weights, steps_by_feature=True, identity=digestible(old),
    )  # fmt: skip


def _predictor(name: str, parts: Any, n_columns: int) -> Gaussians | Trees:
    if name != "trees":
        return Gaussians(*parts, np.arange(n_columns, dtype=np.int64))  # type: ignore[call-arg]
    trees = Trees(*parts, np.zeros(n_columns))  # type: ignore[call-arg]
    if len(trees.baseline) == 2:  # two classes now have one output, the log odds
        return trees._replace(baseline=np.diff(trees.baseline), classes=trees.classes - 1)
    return trees


BUILDERS_OF_FORMAT_2: dict[str, Callable[..., Any]] = {
    "Learned": _learned,
    "Model": _fields("network", "target", "costs", "committee", "takers"),
    "Committee": _fields("scales", "deciders"),
    "Gaussians": _fields("classes", "shares", "means", "covariances"),
    "Trees": _fields("baseline", "classes", "columns", "places", "thresholds", "amounts"),
    "Trials": _fields("held_out", "verdicts", "in_folds", "in_final"),
    "Paths": lambda saved: Paths(*_fields("classes", "prices", "promises", "posteriors")(saved)),
    "Plain": lambda saved: NetworkModel(
        *_fields("network", "target", "costs", "columns", "method", "mimic", "usual_error_cost")(saved)
    ),
}
