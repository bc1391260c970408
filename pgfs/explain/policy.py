"""What a policy buys over many cases, and what difference that makes."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.names import Names
from pgfs._utils.options import whole_number
from pgfs.errors import ImpossibleEvidenceError
from pgfs.explain.analysis import Analysis
from pgfs.explain.study import Study, class_names, deciders, ignoring_far_values
from pgfs.render import plots
from pgfs.render.style import SERIES
from pgfs.tables.coders import Bins
from pgfs.tables.coding import count

_DEPENDENCE_ROWS = 1000
_DEPENDENCE_POINTS = 12


def sparsity(study: Study) -> Analysis:
    counts = study.bought.sum(axis=1)
    return Analysis(
        "Features bought per case",
        f"A case buys {counts.mean():.2f} of the {study.bought.shape[1]} features on average.",
        "Each bar is the share of cases that bought that many.",
        study.by_group(counts, "features"),
        plots.plot_sparsity,
    )


def importance(study: Study) -> Analysis:
    counts = study.bought.groupby(study.endings).sum().T.rename_axis(index="feature", columns="decision")
    cases = pd.Series(study.endings).value_counts()
    return Analysis(
        "How often each feature is bought for each decision",
        "Some tests are bought for nearly every case, and others only on the way to one decision.",
        "Of the cases that ended in the column's decision, the share that bought the row's test.",
        counts.iloc[np.argsort(-counts.sum(axis=1).to_numpy(), kind="stable")][cases.index],
        partial(plots.plot_importance, cases=cases),
    )


def decider_shares(study: Study) -> Analysis:
    return Analysis(
        "Who decided",
        "A case is decided by the model, unless it is handed to another classifier or to a person.",
        "Each bar is the share of cases that one of them decided.",
        study.by_group(deciders(study.batch), "decider").sort_values("cases", ascending=False),
        plots.plot_deciders,
    )


def gini_reduction(study: Study) -> Analysis:
    classes, labels = pd.factorize(study.truths)
    reductions = np.array([_gini_reduction(codes, classes, len(labels)) for codes in study.codes.T])
    counts = study.bought.sum(axis=1)
    frame = pd.DataFrame(
        {
            "features": counts,
            "mean_gini_reduction": (study.bought.to_numpy() @ reductions) / counts.where(counts > 0),
            "decider": deciders(study.batch).to_numpy(),
        }
    ).rename_axis("case")
    return Analysis(
        "Gini impurity reduction of the features bought",
        "This shows whether the tests that a case buys tell the classes apart better than the average test.",
        "Further right is better. A test's reduction is the Gini impurity of the labels that splitting on it "
        "alone removes, and each case counts with the mean over its tests.",
        frame,
        partial(plots.plot_gini, average=reductions.mean()),
    )


def _gini_reduction(codes: np.ndarray, classes: np.ndarray, n_classes: int) -> float:
    states = np.maximum(codes, -1) + 1  # empty cells are a branch of their own
    joint = count(np.column_stack([states, classes]).astype(np.int32), [states.max() + 1, n_classes]) / len(
        codes
    )
    joint = joint[joint.any(axis=1)]
    return float((joint**2 / joint.sum(axis=1, keepdims=True)).sum() - (joint.sum(axis=0) ** 2).sum())


@ignoring_far_values()
def partial_dependence(study: Study, feature: str, values: Any) -> Analysis:
    feature = Names(study.acquirer.features, "feature that can be bought").name(feature)
    column = str(study.column(feature).name)
    cases = study.frame.sample(min(len(study.frame), _DEPENDENCE_ROWS), random_state=study.seed)
    values = _usual_values(study, feature) if values is None else list(values)
    rows = [_mean_outcome(study, cases.assign(**{column: value})) for value in values]
    chances = [f"P({name})" for name in class_names(study.batch.posteriors.columns)]
    key = f"Each colour is a class, with its average chance at the end. Up to {len(SERIES)} are shown."
    if study.is_numeric:
        chances, key = ["estimate"], "Each mark is the average of the final estimates."
    return Analysis(
        f"Partial dependence on {feature}",
        f"What the model would conclude if every case had the same value of {feature}.",
        key,
        pd.DataFrame(rows, pd.Index(values, name=feature), [*chances, "mean_cost", "cases"]),
        plots.plot_dependence,
    )


def _usual_values(study: Study, feature: str) -> list[Any]:
    coder = study.acquirer.network.coder(feature)
    if isinstance(coder, Bins) and np.isfinite(numbers := coder.numbers(study.column(feature))).any():
        shares = np.linspace(0.02, 0.98, _DEPENDENCE_POINTS)
        return np.unique(np.quantile(numbers[np.isfinite(numbers)], shares, method="nearest")).tolist()
    return list(coder.states)


def _mean_outcome(study: Study, cases: pd.DataFrame) -> list[float]:
    """Over the cases that the network still finds possible with the value set."""
    try:
        batch = study.model.acquire_many(cases)
        outcomes = np.column_stack(
            [batch.decisions if study.is_numeric else batch.posteriors, batch.costs]
        ).tolist()
    except ImpossibleEvidenceError:
        outcomes = []
        for case in cases.to_dict("records"):
            with suppress(ImpossibleEvidenceError):
                result = study.model.acquire(case)
                outcomes.append([*result.posterior, result.cost])
    means = np.mean(outcomes, axis=0) if outcomes else np.full(study.batch.posteriors.shape[1] + 1, np.nan)
    return [*means, len(outcomes)]


def neighbourhood(study: Study, max_variables: int) -> Analysis:
    whole_number(max_variables, "max_variables")
    network = study.acquirer.network
    costs = study.acquirer.costs
    bought = study.bought.mean()
    nearest = list(study.targets)
    found = set(nearest)
    for name in nearest:  # it grows as it is walked
        beside = {*network.parents(name), *network.children(name)} - found
        nearest += sorted(beside, key=lambda other: (-bought.get(other, 0), other))
        found |= beside
    shown = [*nearest, *(name for name in network.variables if name not in found)][:max_variables]
    rows = [
        {
            "role": "target" if name in study.targets else "feature" if name in bought else "other",
            "parents": network.parents(name),
            "states": len(network.states(name)),
            "price": costs.total([name]) if name in bought else float("nan"),
            "bought": bought.get(name, float("nan")),
        }
        for name in shown
    ]
    part = f" These are the {len(shown)} of {len(network.variables):,} variables nearest the target."
    return Analysis(
        "The network",
        f"How the model's variables depend on each other.{part * (len(shown) < len(network.variables))}",
        "The target is green. What can be bought is blue, with its price as a first purchase and the share "
        "of cases that buy it. Grey variables are never seen. An arrow leads to what depends on its start.",
        pd.DataFrame(rows, pd.Index(shown, name="variable")),
        plots.plot_policy_network,
    )
