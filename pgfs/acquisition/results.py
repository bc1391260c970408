"""What acquisition hands back. Frames and Series are built only when they are asked for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Flags, Floats
from pgfs._utils.options import whole_number
from pgfs.acquisition import workspace
from pgfs.acquisition.loop import NOTE, POSTERIOR, PRICE, REASON, SPENT, Cases
from pgfs.acquisition.objective import ErrorCost, Objective
from pgfs.acquisition.target import Actions, Target
from pgfs.inference.evidence import Likelihood
from pgfs.render.trail import describe_belief, money, percent, trail_table
from pgfs.tables.coders import MISSING, UNSEEN, Bins, Coder

SHOWN_FAULTS = 5
_FEW_TARGETS = 4
_FAULTS_A_LINE = 3


class StopReason(StrEnum):
    """Why nothing more was bought. Each equals its text."""

    CONFIDENT = "confidence reached"
    NOT_WORTH = "no further test is worth its price"
    BUDGET = "the budget allows no further test"
    UNINFORMATIVE = "no further test informs"
    EXHAUSTED = "no test is left"
    POLICY = "the policy chose to stop"
    UNFINISHED = "asked to decide early"


REASONS = {getattr(workspace, reason.name, None): reason for reason in StopReason}


class Outcome(StrEnum):
    """What came of asking for a feature."""

    OBSERVED = "observed"
    UNAVAILABLE = "unavailable"
    EMPTY = "nothing found"
    UNSEEN = "never seen in training"
    UNCERTAIN = "uncertain reading"
    FAR = "far outside the training range"


class Answer(NamedTuple):
    feature: str
    value: Any
    outcome: Outcome
    offer: int


@dataclass(frozen=True, eq=False)
class Step:
    """One feature that was asked for.

    Attributes
    ----------
    feature : str
        Its name.
    value : object
        As it was given, or None if there was none.
    outcome : Outcome
        What came of asking.
    price : float
        What it added to the bill.
    posterior : Series
        The posterior after it.
    """

    feature: str
    value: Any
    outcome: Outcome
    price: float
    posterior: pd.Series


class Terms(NamedTuple):
    """What every result of one acquirer shares."""

    target: Target
    features: tuple[str, ...]
    objective: Objective
    policy: str
    error_cost: ErrorCost | None
    faults: Flags
    notes: tuple[str, ...]

    @property
    def has_many_targets(self) -> bool:
        return len(self.target.names) > _FEW_TARGETS

    def best_states(self, posteriors: Floats) -> NDArray[np.intp]:
        """For each row of label probabilities, each target's state in the decision of least risk."""
        return self.target.states_of(self.objective.decide(posteriors)[0])

    def ranked_faults(self, posterior: Floats, n: int | None) -> pd.Series:
        faults = self.target.series(posterior)[self.faults].sort_values(ascending=False, kind="stable")
        return faults.iloc[: None if n is None else whole_number(n, "n", 0)]

    def describe(self, posterior: Floats) -> str:
        if not self.has_many_targets:
            return describe_belief(self.target.series(posterior))
        chances = np.where(self.faults, self.target.marginals(posterior), -1)
        likeliest = np.argsort(-chances, kind="stable")[: min(_FAULTS_A_LINE, self.faults.sum())]
        return ", ".join("{}={} {}".format(*self.target.pairs[at], percent(chances[at])) for at in likeliest)

    def describe_decision(self, decision: Any) -> str:
        target = self.target
        if not isinstance(decision, dict):
            return f"{target.name if isinstance(target, Actions) else target.names[0]} = {decision}"
        shown = decision.items()
        if self.has_many_targets:
            shown = {
                name: label
                for (name, label), is_fault in zip(target.pairs, self.faults, strict=True)
                if is_fault and decision[name] == label
            }.items()
        words = ", ".join(f"{name} = {label}" for name, label in shown)
        normal = len(decision) - len(shown)
        if not words:
            return f"no fault among the {normal} targets"
        return f"{words}; no fault among the other {normal}" if normal else words


def _shown(value: Any) -> str:
    """A value in a trail. A likelihood reads as it is typed into `pgfs ask`."""
    if not isinstance(value, Likelihood):
        return str(value)
    weights = {state: weight for state, weight in value.weights.items() if weight}
    if len(set(weights.values())) == 1:
        return " or ".join(map(str, weights))
    return ", ".join(f"{state}:{weight:g}" for state, weight in weights.items())


def plain_value(value: Any, coder: Coder | None = None) -> Any:
    """A value that JSON can hold, and that codes to the same state."""
    if isinstance(value, Likelihood):
        return {"likelihood": {str(state): weight for state, weight in value.weights.items()}}
    if isinstance(value, np.floating):  # a number must stay exact, but widening 0.1 would spell another name
        value = float(value if isinstance(coder, Bins) else str(value))
    elif isinstance(value, np.bool_ | np.integer):
        value = value.item()
    is_plain = (
        value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    )
    return value if is_plain else str(value)


@dataclass(eq=False, repr=False)
class Result:
    """One case's purchases and decision. It prints as a trail.

    Attributes
    ----------
    known : dict
        The free evidence that the case started with.
    cost : float
        The bill.
    stop_reason : StopReason
        Why nothing more was bought.
    stake : float
        What this case's error costs were multiplied by.
    terms, answers, trace, states : object
        The raw records from which the other members are built. Their form may change.
    """

    terms: Terms
    known: dict[str, Any]
    answers: list[Answer]
    trace: Floats
    cost: float
    stop_reason: StopReason
    states: list[int] | None = None
    """The decided states, if the policy decided and not the posterior."""
    stake: float = 1.0

    @property
    def decision(self) -> Any:
        """The decided state or action; with a list of targets, {target: state}."""
        return self.terms.target.decision(
            self.states or self.terms.best_states(self.trace[-1, POSTERIOR:])[0]
        )

    @cached_property
    def prior(self) -> pd.Series:
        """The posterior before any purchase."""
        return self.terms.target.series(self.trace[0, POSTERIOR:])

    @cached_property
    def posterior(self) -> pd.Series:
        """The probability of each state; with several targets, by target and state."""
        return self.terms.target.series(self.trace[-1, POSTERIOR:])

    @property
    def utilities(self) -> pd.Series | None:
        """Each action's expected utility, before the bill, if utilities were given."""
        if not isinstance(target := self.terms.target, Actions):
            return None
        expected = self.stake * self.trace[-1, POSTERIOR:] @ np.vstack(target.utilities)
        return pd.Series(expected, pd.Index(target.actions, tupleize_cols=False), name="utility")

    @property
    def note(self) -> str | None:
        """A caution about the posterior, such as that it is approximate."""
        return (None, *self.terms.notes)[int(self.trace[-1, NOTE])]

    @property
    def features(self) -> list[str]:
        """What was bought, in the order of purchase."""
        return [answer.feature for answer in self.answers if answer.outcome is not Outcome.UNAVAILABLE]

    @cached_property
    def steps(self) -> list[Step]:
        """Everything that was asked for, unavailable features included."""
        return [
            Step(
                answer.feature,
                answer.value,
                answer.outcome,
                float(row[PRICE]),
                self.terms.target.series(row[POSTERIOR:]),
            )
            for answer, row in zip(self.answers, self.trace[1:], strict=True)
        ]

    @property
    def policy(self) -> str:
        """The policy that ran, which is what "auto" chose."""
        return self.terms.policy

    @property
    def error_cost(self) -> ErrorCost | None:
        """The price of an error that the policy weighed, if any."""
        return self.terms.error_cost

    def faults(self, n: int | None = SHOWN_FAULTS) -> pd.Series:
        """Rank the likeliest faults.

        The faults are the states that the network marks so. Where it marks none, they are all of a target's
        states but the one that is likeliest before any evidence.

        Parameters
        ----------
        n : int or None, default 5
            How many to list. None lists all.

        Returns
        -------
        Series
            Their probabilities, indexed like `posterior`, the likeliest first.
        """
        return self.terms.ranked_faults(self.trace[-1, POSTERIOR:], n)

    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain values, which JSON can hold.

        Returns
        -------
        dict
            `decision`, `posterior`, `features`, `cost`, `stop_reason`, `policy`, `stake`, `note`, `known` and
            `steps`, each with its `feature`, `value`, `outcome` and `price`. The posterior maps the states'
            names to their probabilities; with several targets, it maps each target to such a mapping.
        """
        target, decision = self.terms.target, self.decision
        chances = iter(target.marginals(self.trace[-1, POSTERIOR:]).tolist())
        posteriors = {
            name: dict(zip(coder.states, chances, strict=False))
            for name, coder in zip(target.names, target.coders, strict=True)
        }
        prices = self.trace[1:, PRICE].tolist()
        return {
            "decision": {name: plain_value(label) for name, label in decision.items()}
            if isinstance(decision, dict)
            else plain_value(decision),
            "posterior": posteriors if target.is_list else posteriors[target.names[0]],
            "features": self.features,
            "cost": self.cost,
            "stop_reason": str(self.stop_reason),
            "policy": self.policy,
            "stake": self.stake,
            "note": self.note,
            "known": {name: plain_value(value) for name, value in self.known.items()},
            "steps": [
                {"feature": feature, "value": plain_value(value), "outcome": str(outcome), "price": price}
                for (feature, value, outcome, _), price in zip(self.answers, prices, strict=True)
            ],
        }

    def summary(self) -> list[str]:
        """Say how the case ended.

        Returns
        -------
        list of str
            The lines under the trail: why it stopped, the decision, and the bill.
        """
        error_cost = self.error_cost
        if isinstance(error_cost, pd.DataFrame | pd.Series):
            error_cost = "as its table says"
        weighed = "" if error_cost is None else f"; an error costs {money(error_cost)}"
        weighed += "" if self.stake == 1 else f"; the stake is {money(self.stake)}"
        note = f" ({self.note})" if self.note else ""
        return [
            f"Stopped: {self.stop_reason} ({self.policy} policy{weighed}).",
            f"Decision: {self.terms.describe_decision(self.decision)}{note}",
            f"Bill: {money(self.cost)} for {len(self.features)} of {len(self.terms.features)} features",
        ]

    def __repr__(self) -> str:
        return "\n".join([trail_table(self._trail()), *self.summary()])

    def _repr_html_(self) -> str:
        from pgfs.render.notebook import trail_html

        return trail_html(self._trail(), self.summary())

    def _beliefs(self) -> list[str]:
        return [*map(self.terms.describe, self.trace[:, POSTERIOR:])]

    def _trail(self) -> list[tuple[str, str, str, str]]:
        start = ", ".join(f"{name}={_shown(value)}" for name, value in self.known.items())
        beliefs = self._beliefs()
        rows = [("(known)" if start else "(start)", start, "", beliefs[0])]
        for step, price, belief in zip(self.answers, self.trace[1:, PRICE], beliefs[1:], strict=True):
            shown = "" if step.outcome in (Outcome.UNAVAILABLE, Outcome.EMPTY) else f"{_shown(step.value)} "
            note = "" if step.outcome is Outcome.OBSERVED else f"({step.outcome})"
            rows.append((step.feature, (shown + note).strip(), money(price), belief))
        return rows


@dataclass(eq=False, repr=False)
class Batch:
    """Many cases' purchases and decisions, each indexed like the frame that they came from.

    Attributes
    ----------
    index : Index
        That frame's index.
    terms, cases, states : object
        The raw records from which the other members are built. Their form may change.
    """

    terms: Terms
    index: pd.Index
    cases: Cases
    states: NDArray[np.intp]
    """By case and target, the decided state."""

    def __len__(self) -> int:
        return len(self.index)

    def _followed_by(self, later: Sequence[Self]) -> Self:
        """One batch of these cases and those of the later ones."""
        parts = [self, *later]
        arrays: dict[str, Any] = {
            field.name: np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(self)
            if isinstance(getattr(self, field.name), np.ndarray)
        }
        cases = Cases(*map(np.concatenate, zip(*(part.cases for part in parts), strict=True)))
        return replace(self, index=self.index.append([part.index for part in later]), cases=cases, **arrays)

    @cached_property
    def decisions(self) -> pd.Series | pd.DataFrame:
        """Each case's decision; with a list of targets, a frame in their order."""
        return self.terms.target.decisions(self.states, self.index)

    @cached_property
    def costs(self) -> pd.Series:
        """Each case's bill."""
        return pd.Series(self.cases.endings[:, SPENT], self.index, name="cost")

    @cached_property
    def posteriors(self) -> pd.DataFrame:
        """Each case's final posterior."""
        target = self.terms.target
        return pd.DataFrame(
            target.marginals(self.cases.endings[:, POSTERIOR:]), self.index, target.index.copy()
        )

    @cached_property
    def utilities(self) -> pd.DataFrame | None:
        """Each action's expected utility in each case, before the bill, if utilities were given."""
        if not isinstance(target := self.terms.target, Actions):
            return None
        expected = (
            self.cases.stakes[:, None] * self.cases.endings[:, POSTERIOR:] @ np.vstack(target.utilities)
        )
        return pd.DataFrame(expected, self.index, pd.Index(target.actions, tupleize_cols=False))

    @cached_property
    def order(self) -> pd.DataFrame:
        """When each feature was asked for, counting from 1; 0 if it never was."""
        return pd.DataFrame(self.cases.turns, self.index, list(self.terms.features))

    @cached_property
    def acquired(self) -> pd.DataFrame:
        """Whether each feature was bought."""
        return (self.order > 0) & (self.cases.codes != MISSING)

    @cached_property
    def unseen(self) -> pd.DataFrame:
        """Whether each feature was bought and had a value that was never seen in training."""
        unseen = (self.cases.turns > 0) & (self.cases.codes == UNSEEN)
        return pd.DataFrame(unseen, self.index, list(self.terms.features))

    @cached_property
    def notes(self) -> pd.Series:
        """Each case's caution about its posterior, such as that it is approximate, or None."""
        notes = np.array([None, *self.terms.notes], object)[self.cases.endings[:, NOTE].astype(int)]
        return pd.Series(notes, self.index, object, name="note")

    @cached_property
    def stop_reasons(self) -> pd.Series:
        """Why each case bought nothing more."""
        codes = pd.Series(self.cases.endings[:, REASON].astype(int), self.index, name="stop_reason")
        return codes.map({code: str(reason) for code, reason in REASONS.items() if code})

    def __repr__(self) -> str:
        count = max(len(self), 1)
        bought = self.acquired.to_numpy().sum() / count
        spent = self.costs.sum() / count
        return (
            f"<Batch of {len(self):,} cases: on average {bought:.2f} of {len(self.terms.features)} features, "
            f"costing {spent:.4g} ({self.terms.policy} policy)>"
        )

    def _repr_html_(self) -> str:
        from pgfs.render.notebook import batch_html

        return batch_html(self.decisions, self.costs, self.acquired)
