"""Accuracy against spend, for a policy and for ordinary classifiers that pay the same prices."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.names import Names
from pgfs.acquisition.acquirer import Acquirer
from pgfs.costs.costs import Costs
from pgfs.costs.shortlist import table_costs
from pgfs.estimators.acquirer import LearnedAcquirer
from pgfs.estimators.frontier import usual_budgets
from pgfs.explain.analysis import Analysis
from pgfs.explain.folds import Fold, training_columns
from pgfs.explain.peers import Contest
from pgfs.explain.study import Study, scores
from pgfs.render import policy_plots

_ENOUGH_HELD_OUT = 1000
_ERROR_PRICES = 10


def frontier(study: Study, folds: list[Fold]) -> Analysis:
    folds = folds[: -(-_ENOUGH_HELD_OUT // len(folds[0].held_out))]
    frame, costs = _priced_columns(study)
    rows = []
    for model, training, held_out in folds:
        cases, truths = study.frame.iloc[held_out], study.truths[held_out]
        for setting, variant in _operating_points(model, study.acquirer):
            method = policy_plots.OWN_SETTINGS if variant is model else policy_plots.OWN_CURVE
            rows.append({"method": method, "setting": setting, **scores(variant.acquire_many(cases), truths)})
        rows += Contest(frame, study.truths, costs, training, held_out, study.seed).results()
    count = sum(len(fold.held_out) for fold in folds)
    trained = "Every method was fitted" if study.is_learned else "The other methods were fitted"
    return Analysis(
        "Accuracy against spend",
        f"On {count:,} held-out cases. {trained} on the remaining cases. A tree pays for the features on "
        "each case's path; the regression and boosting pay for all that they use.",
        pd.DataFrame(rows).groupby(["method", "setting"], sort=False).mean(),
        policy_plots.plot_frontier,
    )


def _priced_columns(study: Study) -> tuple[pd.DataFrame, Costs]:
    """All that the model was allowed to buy, including what it screened out."""
    frame = training_columns(study)
    if not study.is_learned:
        return frame, study.acquirer.costs
    names, allowed = Names(frame.columns), study.model.features
    if allowed is not None:
        frame = frame.iloc[:, sorted({*map(names.index, [allowed] if isinstance(allowed, str) else allowed)})]
    return frame, table_costs(Costs.of(study.model.costs), names, list(frame.columns))


def _operating_points(model: Any, original: Acquirer) -> Iterator[tuple[str, Any]]:
    """The settings come from the `original`, so that they are the same in every fold."""
    yield "its own settings", model
    if isinstance(original, LearnedAcquirer):
        for budget in usual_budgets(original.spends()):
            yield f"mean budget {budget:g}", model.with_budget(budget, error_cost=None, confidence=None)
        return
    # Raising the price of an error, from that of the cheapest test, traces the whole curve. A mean budget
    # would have to search for that price, and plan anew at every try.
    charges = original.problem.market.charges
    least, total = charges.min(where=charges > 0, initial=charges.sum() or 1.0), charges.sum() or 1.0
    for price in np.geomspace(least, 100 * total, _ERROR_PRICES):
        yield f"error cost {price:,.4g}", _at_error_cost(model, price)


def _at_error_cost(model: Any, price: float) -> Any:
    if not isinstance(model, Acquirer):
        return model.with_budget(None, error_cost=price, confidence=None)
    rules = model.rules
    scale = price / (rules.stakes.max() or 1.0)
    return model.with_rules(
        stakes=scale * rules.stakes, rewards=scale * rules.rewards, weighs_errors=True, confidence=np.inf
    )
