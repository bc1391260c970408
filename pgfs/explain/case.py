"""Why one case went as it did. Only values that the case paid for are ever used."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.results import Outcome, Result, Step, StopReason
from pgfs.acquisition.session import Session
from pgfs.errors import ImpossibleEvidenceError
from pgfs.explain.analysis import Analysis
from pgfs.explain.questions import Question, as_text
from pgfs.explain.study import Study, class_names, ignoring_far_values
from pgfs.inference.evidence import as_likelihood, code_value
from pgfs.inference.query import posterior
from pgfs.render import plots
from pgfs.render.trail import to_spread
from pgfs.tables.coders import UNAVAILABLE, Bins

_NO_INFORMATION = 1e-9
_EVIDENCE = (Outcome.OBSERVED, Outcome.UNCERTAIN, Outcome.FAR)


def path(study: Study, result: Result) -> Analysis:
    steps = {
        "feature": ["(start)", *(step.feature for step in result.steps)],
        "value": [as_text(result.known) if result.known else "", *map(_shown, result.steps)],
        "price": [0.0, *(step.price for step in result.steps)],
    }
    then = {"then": ["continue"] * len(result.steps) + [f"stop: {result.stop_reason}"]}
    title = f"The path to {_decision(study, result)}"
    if study.is_numeric:
        stages: list[Any] = [session.result() for session in _replay(study, result)]
        estimates = {"estimate": [own.decision for own in stages], "spread": [own.spread for own in stages]}
        return Analysis(
            title,
            "How each answer, in the order asked, moved the estimate.",
            "The dot is the estimate, and the line reaches one standard deviation to each side.",
            pd.DataFrame(steps | estimates | then).rename_axis("step"),
            plots.plot_estimates,
        )
    focus = _focus(study, result)
    beliefs = np.array([_belief(belief, focus) for belief in _beliefs(result)])
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = np.diff(np.log(beliefs) - np.log1p(-beliefs))
    evidence = {"belief": beliefs, "weight_of_evidence": [np.nan, *np.where(np.isnan(weights), 0.0, weights)]}
    return Analysis(
        title,
        f"How each answer, in the order asked, moved the chance of “{as_text(focus)}”.",
        "A blue bar speaks for it, an amber one against it, and a hatched one settles it. The length is the "
        "change in log odds: 0.7 nats doubles the odds.",
        pd.DataFrame({**steps, **evidence, **then}).rename_axis("step"),
        plots.plot_path,
    )


def factors(study: Study, result: Result) -> Analysis:
    network = study.acquirer.network
    rows = {}
    evidence = {name: own for name, own in result.known.items() if name in study.acquirer.network.variables}
    for step, before in zip(result.steps, _beliefs(result), strict=False):
        if _is_evidence(study, step):
            chances = posterior(network, step.feature, evidence).to_numpy()
            chance = chances @ as_likelihood(code_value(network, step.feature, step.value), len(chances))
            # By Bayes' rule. A learned model's belief is not its network's alone, so this may pass 1.
            factor = chance * step.posterior / before.where(before > 0)
            rows[f"{step.feature}: {_shown(step)}"] = factor.to_numpy() / max(1.0, factor.max())
            evidence[step.feature] = step.value
    classes = class_names(result.prior.index)
    if study.is_numeric:  # the classes are named after ranges: "<5", "5..9", ">=9"
        cuts = [float(name.removeprefix(">=").split("..")[0]) for name in classes[1:]]
        classes = Question("", Bins("", cuts), "").labels
    return Analysis(
        "Each step's own factor",
        "How typical each answer is of each class, given the answers before it.",
        "Darker is more typical. The final chances are the first ones times these factors, scaled to 100%.",
        pd.DataFrame([*rows.values()], pd.Index(rows, name="step"), classes, float),
        partial(plots.plot_factors, posterior=_of_interest(study, result.posterior).to_numpy()),
    )


def passed_over(study: Study, result: Result) -> Analysis:
    acquirer = study.acquirer
    *_, session = _replay(study, result)
    offers = session.ranking()
    asked = {step.feature: step.outcome for step in result.steps}
    accounted = {*result.known, *result.features, *offers.index}
    left = [name for name in acquirer.features if name not in accounted]
    frame = offers.reindex([*offers.index, *left]).rename_axis("feature")
    if acquirer.error_cost is None and result.utilities is None:
        frame["worth"] = np.nan  # an error has no price, so a test has no worth in money
    frame["why"] = [
        "unavailable" if name in asked else _why_not(acquirer, result, str(name), *row)
        for name, row in zip(frame.index, frame[["information", "price", "worth"]].to_numpy(), strict=True)
    ]
    return Analysis(
        "What was passed over",
        "The tests that were not bought, with what each would still have told, and why it was left.",
        "A longer bar tells more: 0.7 nats would settle an even choice between two classes.",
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
    return "seldom pays in such cases" if acquirer.mean_budget is None else "money is better spent elsewhere"


def counterfactuals(study: Study, result: Any) -> Analysis:
    def standing(own: Any) -> float:
        return own.decision if study.is_numeric else _belief(own.posterior, focus)

    focus, rows = _focus(study, result), []
    for step in (step for step in result.steps if _is_evidence(study, step)):
        question = study.questions[step.feature]
        others = [*zip(question.typical_values(), question.labels, strict=True)]
        if step.outcome is not Outcome.UNCERTAIN:
            del others[question.coder.code(step.value)]
        for other, label in others:
            try:
                *_, session = _replay(study, result, {step.feature: other})
            except ImpossibleEvidenceError:
                continue
            then = session.result()
            changes = (
                abs(then.decision - result.decision) > result.spread
                if study.is_numeric
                else then.decision != result.decision
            )
            outcome = standing(then), _decision(study, then), changes, session.next()
            rows.append((step.feature, _shown(step), label, *outcome))
    measure, subject = (
        ("estimate", "estimate") if study.is_numeric else ("belief", f"chance of “{as_text(focus)}”")
    )
    change = "move it by more than its standard deviation" if study.is_numeric else "change the decision"
    columns = ["feature", "value", "instead", measure, "decision", "changes", "would_ask_next"]
    return Analysis(
        "Which value would have changed the decision",
        f"The {subject} had one answer been different and the others the same.",
        f"The dotted line is as it was. Each mark is another answer, and red crosses {change}.",
        pd.DataFrame(rows, columns=columns),
        partial(plots.plot_counterfactuals, actual=standing(result), decision=as_text(focus)),
    )


def _replay(study: Study, result: Result, changes: Mapping[str, Any] | None = None) -> Iterator[Session]:
    """One session, at its start and after each of the result's answers, some of them changed."""
    with ignoring_far_values():
        session = study.model.start(result.known, stake=result.stake)
    yield session
    for step in result.steps:
        session.next()  # a suggested feature is bought the way that the policy chose, alone or in a panel
        value = UNAVAILABLE if step.outcome is Outcome.UNAVAILABLE else step.value
        with ignoring_far_values():
            session.observe(step.feature, (changes or {}).get(step.feature, value))
        yield session


def _is_evidence(study: Study, step: Step) -> bool:
    has_empty_state = study.questions[step.feature].empty_state is not None
    return step.outcome in _EVIDENCE or (step.outcome is Outcome.EMPTY and has_empty_state)


def _decision(study: Study, result: Any) -> str:
    return (
        to_spread(result.decision, result.spread)
        if study.is_numeric
        else as_text(result.decision, study.faults)
    )


def _focus(study: Study, result: Result) -> Any:
    """What to follow the chance of: the decision or, for an action or many faults, the likeliest state."""
    if study.faults is None and result.utilities is None:
        return result.decision
    likeliest: Any = _of_interest(study, result.posterior).idxmax()
    return dict([likeliest]) if isinstance(result.posterior.index, pd.MultiIndex) else likeliest


def _of_interest(study: Study, belief: pd.Series) -> pd.Series:
    """Among many targets, the healthy states count for nothing."""
    return belief if study.faults is None else belief * [pair in study.faults for pair in belief.index]


def _beliefs(result: Result) -> list[pd.Series]:
    return [result.prior, *(step.posterior for step in result.steps)]


def _belief(belief: pd.Series, decision: Any) -> float:
    """The chance that a decision is right; with several targets, that of its least certain part."""
    chances = dict(zip(belief.index, belief.clip(0, 1), strict=True))
    return min(chances[label] for label in (decision.items() if isinstance(decision, dict) else [decision]))


def _shown(step: Step) -> str:
    if step.value is None:
        return f"({step.outcome})"
    return f"{step.value:.5g}" if isinstance(step.value, float) and abs(step.value) < 1e5 else str(step.value)
