"""What acquisition hands back. Frames and Series are built only when they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats
from pgfs.acquisition.core import desk
from pgfs.acquisition.core.error_costs import ErrorCost
from pgfs.acquisition.core.loop import POSTERIOR, PRICE, REASON, SPENT, Cases
from pgfs.acquisition.core.target import Target
from pgfs.render.trail import describe_belief, money, trail_table
from pgfs.tables.coders import MISSING


class StopReason(StrEnum):
    """Why nothing more was bought. Each equals its text."""

    CONFIDENT = "confidence reached"
    NOT_WORTH = "no further test is worth its price"
    BUDGET = "the budget allows no further test"
    UNINFORMATIVE = "no further test informs"
    EXHAUSTED = "no test is left"
    POLICY = "the policy chose to stop"
    UNFINISHED = "asked to decide early"


REASONS = {getattr(desk, reason.name, None): reason for reason in StopReason}


class Outcome(StrEnum):
    """What came of asking for a feature."""

    OBSERVED = "observed"
    UNAVAILABLE = "unavailable"
    EMPTY = "nothing found"
    UNSEEN = "never seen in training"


class Answer(NamedTuple):
    feature: str
    value: Any
    outcome: Outcome
    offer: int


@dataclass(frozen=True, eq=False)
class Step:
    """One feature that was asked for, what it cost, and the posterior after it."""

    feature: str
    value: Any
    outcome: Outcome
    price: float
    posterior: pd.Series


class Terms(NamedTuple):
    """What every result of one acquirer shares."""

    target: Target
    features: tuple[str, ...]
    rewards: Floats
    policy: str
    error_cost: ErrorCost | None


@dataclass(eq=False, repr=False)
class Result:
    """One case's purchases and decision. It prints as a trail."""

    terms: Terms
    known: dict[str, Any]
    answers: list[Answer]
    trace: Floats
    cost: float
    stop_reason: StopReason
    states: list[int] | None = None
    """The decided states, if the policy decided and not the posterior."""

    @property
    def decision(self) -> Any:
        """The decided state; with a list of targets, {target: state}."""
        target = self.terms.target
        return target.decision(
            self.states or target.best_states(self.terms.rewards, self.trace[-1, POSTERIOR:])
        )

    @cached_property
    def prior(self) -> pd.Series:
        """The posterior before any purchase."""
        return self.terms.target.series(self.trace[0, POSTERIOR:])

    @cached_property
    def posterior(self) -> pd.Series:
        return self.terms.target.series(self.trace[-1, POSTERIOR:])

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

    def __repr__(self) -> str:
        return "\n".join([trail_table(self._trail()), *self.summary()])

    def _repr_html_(self) -> str:
        from pgfs.render.notebook import trail_html

        return trail_html(self._trail(), self.summary())

    def _trail(self) -> list[tuple[str, str, str, str]]:
        start = ", ".join(f"{name}={value}" for name, value in self.known.items())
        rows = [("(known)" if start else "(start)", start, "", describe_belief(self.prior))]
        for step in self.steps:
            shown = "" if step.outcome in (Outcome.UNAVAILABLE, Outcome.EMPTY) else f"{step.value} "
            note = "" if step.outcome is Outcome.OBSERVED else f"({step.outcome})"
            rows.append(
                (step.feature, (shown + note).strip(), money(step.price), describe_belief(step.posterior))
            )
        return rows

    def summary(self) -> list[str]:
        """The lines under the trail."""
        decided = self.decision if self.terms.target.is_list else {self.terms.target.names[0]: self.decision}
        error_cost = self.error_cost
        if isinstance(error_cost, pd.DataFrame | pd.Series):
            error_cost = "as its table says"
        weighed = "" if error_cost is None else f"; an error costs {money(error_cost)}"
        return [
            f"Stopped: {self.stop_reason} ({self.policy} policy{weighed}).",
            f"Decision: {', '.join(f'{name} = {label}' for name, label in decided.items())}",
            f"Bill: {money(self.cost)} for {len(self.features)} of {len(self.terms.features)} features",
        ]


@dataclass(eq=False, repr=False)
class Batch:
    """Many cases' purchases and decisions, each indexed like the frame that they came from."""

    terms: Terms
    index: pd.Index
    cases: Cases
    states: NDArray[np.intp]
    """By case and target, the decided state."""

    def __len__(self) -> int:
        return len(self.index)

    def followed_by(self, later: Sequence[Self]) -> Self:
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
        """With a list of targets, a frame in their order."""
        return self.terms.target.decisions(self.states, self.index)

    @cached_property
    def costs(self) -> pd.Series:
        return pd.Series(self.cases.endings[:, SPENT], self.index, name="cost")

    @cached_property
    def posteriors(self) -> pd.DataFrame:
        target = self.terms.target
        return pd.DataFrame(
            target.marginals(self.cases.endings[:, POSTERIOR:]), self.index, target.index.copy()
        )

    @cached_property
    def order(self) -> pd.DataFrame:
        """When each feature was asked for, counting from 1; 0 if it never was."""
        return pd.DataFrame(self.cases.turns, self.index, list(self.terms.features))

    @cached_property
    def acquired(self) -> pd.DataFrame:
        """Whether each feature was bought."""
        return (self.order > 0) & (self.cases.codes != MISSING)

    @cached_property
    def stop_reasons(self) -> pd.Series:
        codes = pd.Series(self.cases.endings[:, REASON].astype(int), self.index, name="stop_reason")
        return codes.map({code: str(reason) for code, reason in REASONS.items() if code})

    def __repr__(self) -> str:
        count = max(len(self), 1)
        bought, spent = self.acquired.to_numpy().sum() / count, self.costs.sum() / count
        return (
            f"<Batch of {len(self):,} cases: on average {bought:.2f} of {len(self.terms.features)} features, "
            f"costing {spent:.4g} ({self.terms.policy} policy)>"
        )

    def _repr_html_(self) -> str:
        from pgfs.render.notebook import batch_html

        return batch_html(self.decisions, self.costs, self.acquired)
