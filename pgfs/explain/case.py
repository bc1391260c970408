"""Why one case went as it did. Only values that the case paid for are ever used."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.results import Outcome, Result, Step, StopReason
from pgfs.acquisition.session import Session
from pgfs.errors import ImpossibleEvidenceError
from pgfs.explain.analysis import Analysis
from pgfs.explain.study import as_text, class_names
from pgfs.inference.query import posterior
from pgfs.render import plots
from pgfs.tables.coders import UNAVAILABLE

_NO_INFORMATION = 1e-9


def path(result: Result) -> Analysis:
    beliefs = np.array([belief_in(belief, result.decision) for belief in _beliefs(result)])
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = np.diff(np.log(beliefs) - np.log1p(-beliefs))
    frame = pd.DataFrame(
        {
            "feature": ["(start)", *(step.feature for step in result.steps)],
            "value": [as_text(result.known), *map(_shown, result.steps)],
            "price": [0.0, *(step.price for step in result.steps)],
            "belief": beliefs,
            "weight_of_evidence": [np.nan, *np.where(np.isnan(weights), 0.0, weights)],
            "then": ["continue"] * len(result.steps) + [f"stop: {result.stop_reason}"],
        }
    ).rename_axis("step")
    decision = as_text(result.decision)
    return Analysis(
        f"The path to {decision}",
        f"Each value's weight of evidence is how far it moved the log odds of {decision}, in nats.",
        frame,
        plots.plot_path,
    )


def factors(acquirer: Acquirer, result: Result) -> Analysis:
    rows, evidence = {}, dict(result.known)
    for step, before in zip(result.steps, _beliefs(result), strict=False):
        if step.outcome is Outcome.OBSERVED:
            state = acquirer.network.coder(step.feature).code(step.value)
            chance = posterior(acquirer.network, step.feature, evidence).iloc[state]
            # By Bayes' rule. A learned model's belief is not its network's alone, so this may pass 1.
            factor = chance * step.posterior / before.where(before > 0)
            rows[f"{step.feature} = {step.value}"] = factor.to_numpy() / max(1.0, factor.max())
            evidence[step.feature] = step.value
    return Analysis(
        "Each step's own factor",
        "How likely each value is under each class, given the values before it. The belief is the "
        "prior times these factors, normalised.",
        pd.DataFrame([*rows.values()], pd.Index(rows, name="step"), class_names(result.prior.index), float),
        partial(plots.plot_factors, posterior=result.posterior.to_numpy()),
    )


def passed_over(acquirer: Acquirer, result: Result) -> Analysis:
    session = _replay(acquirer, result, {})
    offers, asked = session.ranking(), {step.feature: step.outcome for step in result.steps}
    accounted = {*result.known, *result.features, *offers.index}
    left = [name for name in acquirer.features if name not in accounted]
    frame = offers.reindex([*offers.index, *left]).rename_axis("feature")
    if acquirer.error_cost is None:
        frame["worth"] = np.nan  # an error has no price, so a test has no worth in money
    frame["why"] = [
        "unavailable" if name in asked else _why_not(acquirer, result, str(name), *row)
        for name, row in zip(frame.index, frame[["information", "price", "worth"]].to_numpy(), strict=True)
    ]
    return Analysis(
        "What was passed over",
        "Each feature that was not bought, as it stood at the end: what it would tell, in nats, its price, "
        "and the error cost that it alone would be expected to save.",
        frame,
        plots.plot_passed_over,
    )


def _why_not(
    acquirer: Acquirer, result: Result, name: str, information: float, price: float, worth: float
) -> str:
    if np.isnan(price):
        needs = set(acquirer.costs.with_prerequisites([name]))
        blocked = any(step.outcome is Outcome.UNAVAILABLE and step.feature in needs for step in result.steps)
        return "a prerequisite was unavailable" if blocked else "over the budget"
    if information <= _NO_INFORMATION:
        return "tells nothing more"
    if result.stop_reason is not StopReason.NOT_WORTH:
        return str(result.stop_reason)
    if worth == 0:
        return "could not change the decision alone"
    if worth < price and acquirer.mean_budget is None:
        return "saves less than it costs"
    return (
        "seldom pays in such cases"
        if acquirer.mean_budget is None
        else "the mean budget is better spent elsewhere"
    )


def counterfactuals(acquirer: Acquirer, result: Result) -> Analysis:
    rows = []
    for step in result.steps:
        if step.outcome is not Outcome.OBSERVED:
            continue
        coder = acquirer.network.coder(step.feature)
        for other in np.delete(np.array(coder.states, object), coder.code(step.value)):
            try:
                session = _replay(acquirer, result, {step.feature: other})
            except ImpossibleEvidenceError:
                continue
            then = session.result()
            changed, belief = then.decision != result.decision, belief_in(then.posterior, result.decision)
            rows.append(
                (
                    step.feature,
                    _shown(step),
                    other,
                    belief,
                    as_text(then.decision),
                    changed,
                    session.next(),
                )
            )
    decision = as_text(result.decision)
    return Analysis(
        "Which value would have changed the decision",
        f"The belief in {decision} had one bought value been different and the others the same.",
        pd.DataFrame(
            rows, columns=["feature", "value", "instead", "belief", "decision", "changes", "would_ask_next"]
        ),
        partial(
            plots.plot_counterfactuals,
            actual=belief_in(result.posterior, result.decision),
            decision=decision,
        ),
    )


def _replay(acquirer: Acquirer, result: Result, changes: dict[str, Any]) -> Session:
    """A session with the result's answers, some of them changed."""
    session = acquirer.start(result.known)
    for step in result.steps:
        session.next()  # a suggested feature is bought the way that the policy chose, alone or in a panel
        value = UNAVAILABLE if step.outcome is Outcome.UNAVAILABLE else step.value
        session.observe(step.feature, changes.get(step.feature, value))
    return session


def _beliefs(result: Result) -> list[pd.Series]:
    return [result.prior, *(step.posterior for step in result.steps)]


def belief_in(belief: pd.Series, decision: Any) -> float:
    """The chance that a decision is right; with several targets, that of its least certain part."""
    chances = dict(zip(belief.index, belief.clip(0, 1), strict=True))
    return min(chances[label] for label in (decision.items() if isinstance(decision, dict) else [decision]))


def _shown(step: Step) -> str:
    return f"({step.outcome})" if step.value is None else str(step.value)
