"""What the API takes and gives, for validation and for its OpenAPI description."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

MOST_CASES = 10_000

Stake = Annotated[float, Field(gt=0, le=1e12, strict=True)]


class NextRequest(BaseModel):
    """A case so far. The server keeps nothing, so every request brings all its answers."""

    model_config = ConfigDict(extra="forbid")

    answers: dict[str, Any] = Field(
        default_factory=dict,
        description="In the order given, which can change the bill. null is unavailable, which is free.",
    )
    known: dict[str, Any] = Field(default_factory=dict, description="Free evidence.")
    stake: Stake = Field(default=1.0, description="What this case's error costs are multiplied by.")


class BatchRequest(BaseModel):
    """Cases whose values are at hand. Only those that the policy buys are used and billed."""

    model_config = ConfigDict(extra="forbid")

    cases: list[dict[str, Any]] = Field(
        max_length=MOST_CASES,
        description="An absent value is unavailable. Other keys, such as an ID, are ignored, unless one "
        "looks like a misspelling of an absent feature, or no key is a feature.",
    )
    known: list[str] = Field(default_factory=list, description="The keys that are free evidence.")
    stakes: list[Stake] | None = Field(default=None, description="One for each case.")


class ScreenRequest(BaseModel):
    """From the questionnaire. Answers are pairs, since JavaScript reorders keys that look like numbers."""

    model: str
    answers: list[tuple[str, Any]]


class StepReply(BaseModel):
    """One feature that was asked for."""

    feature: str
    value: Any
    outcome: str
    price: float


class CaseReply(BaseModel):
    """A case's decision and bill."""

    decision: Any = Field(description="A class, an action or a number; with several targets, an object.")
    posterior: dict[str, Any] = Field(
        description="The probability of each class, or of each range of a number."
    )
    spread: float | None = Field(default=None, description="For a number, its standard deviation.")
    interval: tuple[float, float] | None = Field(default=None, description="For a number, its 90% interval.")
    deferred: bool = Field(default=False, description="Whether the case goes to a person: see `decided_by`.")
    decided_by: str | None = None
    cost: float
    features: list[str] = Field(description="What was bought, in order.")
    stop_reason: str | None
    note: str | None = Field(description="A caution, such as that the posterior is approximate.")


class NextReply(CaseReply):
    """What to get next, and the decision if the case ended here."""

    next: str | None = Field(description="null once it is time to decide.")
    price: float | None = Field(description="What `next` would add to the bill.")
    steps: list[StepReply]


class BatchReply(BaseModel):
    """The cases' results, in their order."""

    results: list[CaseReply]


class QuestionReply(BaseModel):
    """How to ask for a feature."""

    question: str
    unit: str
    states: list[str] | None = Field(description="null for a plain number.")
    takes_numbers: bool
    usual_range: tuple[float, float] | None


class ModelReply(BaseModel):
    """What is decided, and from what."""

    target: str | list[str]
    features: dict[str, QuestionReply]
    fingerprint: str = Field(description="It changes with the model, its prices or its settings.")


class HealthReply(BaseModel):
    """The server answers, and its kernels are warm."""

    status: Literal["ready"]


class FieldError(BaseModel):
    """What is wrong, and in which field."""

    loc: list[str | int]
    msg: str
    type: str


class Refusal(BaseModel):
    """Why a request was refused."""

    detail: list[FieldError]
