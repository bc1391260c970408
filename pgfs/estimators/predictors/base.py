"""What a predictor is: how it is fitted, and how compiled code asks it about a case.

A predictor gives *margins*: a log odds for two classes, a logit for each of more, or a standardised number.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from scipy import sparse

from pgfs._compile.kernels import generic, subroutine
from pgfs._compile.linking import by_reference
from pgfs._utils.arrays import Codes, Columns, Flags, Floats, Integers, Points, Rows
from pgfs._utils.threads import in_parallel
from pgfs.estimators.predictors.scales import Scales, locate, out_of_fold_scores
from pgfs.tables.coders import EMPTY

Model = TypeVar("Model", covariant=True)

_MOST_RATIO = 25
"""A squared error counts for at most so many variances, so that one outlier cannot upset a fit."""


class LossFamily(Protocol):
    """A loss on margins, which are by row and output, as in a generalised linear model."""

    def mean(self, margins: Points) -> Points:
        """The expected targets."""

    def gradient(self, margins: Points, targets: Points) -> Points:
        return self.mean(margins) - targets

    def curvature(self, means: Points) -> Points: ...

    def margins(self, means: np.ndarray) -> np.ndarray: ...

    def loss(self, margins: Points, targets: Points) -> float:
        """Summed over the rows."""


class Binomial(LossFamily):
    def mean(self, margins: Points) -> Points:
        return (1 + np.tanh(margins / 2)) / 2

    def curvature(self, means: Points) -> Points:
        return means * (1 - means)

    def margins(self, means: np.ndarray) -> np.ndarray:
        return np.log(means + 1e-6) - np.log(1 + 1e-6 - means)

    def loss(self, margins: Points, targets: Points) -> float:
        softplus = np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        return float(np.sum(softplus - margins * targets, dtype=np.float64))


class Multinomial(Binomial):
    def mean(self, margins: Points) -> Points:
        odds = self._odds(margins)[0]
        return odds / (odds @ np.ones(odds.shape[1], odds.dtype))[:, None]

    def margins(self, means: np.ndarray) -> np.ndarray:
        return np.log(means + 1e-6)

    def loss(self, margins: Points, targets: Points) -> float:
        odds, highest = self._odds(margins)
        totals = np.log(odds @ np.ones(odds.shape[1], odds.dtype)) + highest
        return float(np.sum(totals - np.einsum("rk,rk->r", margins, targets), dtype=np.float64))

    def _odds(self, margins: Points) -> tuple[Points, Points]:
        highest = np.asfortranarray(margins).max(axis=1)  # quicker than along a short last axis
        return np.exp(np.maximum(margins - highest[:, None], -30)), highest


class Normal(LossFamily):
    def mean(self, margins: Points) -> Points:
        return margins

    def curvature(self, means: Points) -> Points:
        return np.ones_like(means)

    def margins(self, means: np.ndarray) -> np.ndarray:
        return means

    def loss(self, margins: Points, targets: Points) -> float:
        return float(np.sum((margins - targets) ** 2, dtype=np.float64)) / 2


class Poisson(LossFamily):
    """For amounts that cannot be negative. It estimates their mean, whatever their distribution."""

    def mean(self, margins: Points) -> Points:
        return np.exp(margins.clip(-30, 10))

    def curvature(self, means: Points) -> Points:
        return means

    def margins(self, means: np.ndarray) -> np.ndarray:
        return np.log(means + 1e-12)

    def loss(self, margins: Points, targets: Points) -> float:
        return float(np.sum(self.mean(margins) - margins * targets, dtype=np.float64))


class Gamma(Poisson):
    """For squared errors. Each counts relative to its mean, so that small variances are fitted well."""

    def gradient(self, margins: Points, targets: Points) -> Points:
        return 1 - np.minimum(targets / self.mean(margins), _MOST_RATIO)

    def loss(self, margins: Points, targets: Points) -> float:
        ratios = targets / self.mean(margins)
        excess = _MOST_RATIO * np.log(np.maximum(ratios / _MOST_RATIO, 1))
        return float(np.sum(margins + np.minimum(ratios, _MOST_RATIO) + excess, dtype=np.float64))


@dataclass
class TrainingRows:
    """Training rows with no gaps. `held_out` are other rows on the same scales, for early stopping."""

    scales: Scales
    n_categories: Integers
    """By column, and 0 for a number."""
    values: Floats
    targets: Points
    family: LossFamily
    classes: Codes
    """For a numeric target, its bins."""
    n_classes: int
    rng: np.random.Generator
    groups: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    """By column: columns that are always bought together have the same number."""
    joint_columns: Columns = field(default_factory=lambda: np.empty(0, np.intp))
    """The few columns whose joint density is worth modelling."""
    best_first: Columns | None = None
    """The columns by how far they bear on the target."""
    design_effect: float = 1.0
    """How many of the rows are worth one independent row."""
    held_out: "TrainingRows | None" = None

    @cached_property
    def interpolation(self) -> sparse.csr_array:
        return self.scales.interpolation(self.values)

    @cached_property
    def scores(self) -> Points:
        return (self.interpolation @ self.scales.by_column(self.scales.scores)).toarray()

    @cached_property
    def training_scores(self) -> Points:
        rng = np.random.default_rng(len(self.values))
        return out_of_fold_scores(self.scores.copy(), self.values, self.n_categories, self.classes, rng)

    def variances(self, terms: Points) -> Floats:
        """By column, of some functions that are tabulated by knot and have mean 0."""
        squares = self.interpolation.sum(axis=0) * (terms**2).sum(axis=1) / len(self.values)
        return np.bincount(self.scales.owners, squares).astype(np.float64)

    def with_targets(self, targets: Points) -> Self:
        twin = replace(self, targets=targets)
        twin.interpolation = self.interpolation
        return twin

    @cached_property
    def prior_margins(self) -> Points:
        return self.family.margins(self.targets.mean(axis=0))


class Masked(NamedTuple):
    """Copies of a sample's rows, each with some columns hidden."""

    sample: TrainingRows
    rows: Rows
    seen: Flags
    """By copy and column."""
    offsets: Points
    """By copy and output: margins to which the learner adds its own."""
    targets: Points
    held_out: "Masked | None" = None


class Learner(Protocol[Model]):
    """A model that improves by rounds."""

    def advance(self) -> None: ...

    def held_out_loss(self) -> float:
        """0 if it has no held-out rows."""

    def snapshot(self) -> Model: ...


def stop_early(
    learners: Sequence[Learner[Model]], rounds: range, patience: int, n_jobs: int | None
) -> list[Model] | None:
    """Each learner's model at the round in which their held-out losses were least in all.

    The folds and the final model advance together, so that no one fold's luck decides, and nothing is fitted
    twice. They run for at least `rounds.start`. None if no round was better than the start.
    """

    def advance(learner: Learner[Model]) -> float:
        learner.advance()
        return learner.held_out_loss()

    least = sum(learner.held_out_loss() for learner in learners)
    best = 0
    models = None
    for done in range(1, rounds.stop + 1):
        if (loss := sum(in_parallel(advance, learners, n_jobs, in_place=True))) < least:
            least = loss
            best = done
            models = [learner.snapshot() for learner in learners]
        elif done >= max(best + patience, rounds.start):
            break
    return models


class State(Protocol):
    """A predictor laid out for compiled code: a NamedTuple that has a version of `predict`."""

    def fresh(self, n_columns: int) -> Self:
        """With scratch space of its own."""


class Predictor(Protocol):
    """A fitted model, as a NamedTuple of arrays that can be saved."""

    @classmethod
    def none(cls) -> Self:
        """An empty one of the same types, for the slot of a member that a model lacks."""

    def state(self, scales: Scales) -> State: ...


@by_reference
class Observed(NamedTuple):
    """The values of the case at hand, by their place in the order seen."""

    columns: Integers
    values: Floats
    knots: Integers
    fractions: Points
    scores: Points
    unchanged: Integers
    """How many of the first columns, and of the first values, are as they were for the last case.

    A column that is EMPTY in just one of the two has changed.
    """

    @classmethod
    def empty(cls, n_columns: int) -> Self:
        columns, values = np.full(n_columns, -1, np.int64), np.empty(n_columns)
        fractions, scores = np.empty((2, n_columns), np.float32)
        return cls(columns, values, np.empty(n_columns, np.int64), fractions, scores, np.zeros(2, np.int64))


@subroutine
def record(observed: Observed, scales: Scales, n_seen: int, column: int, value: float) -> int:
    """Put a value after the first `n_seen`, unless it is NaN. Returns how many there are then."""
    if np.isnan(value):
        return n_seen
    if observed.columns[n_seen] != column or (observed.values[n_seen] == EMPTY) != (value == EMPTY):
        observed.unchanged[0] = min(observed.unchanged[0], n_seen)
    elif observed.values[n_seen] == value:
        return n_seen + 1
    knot, fraction = locate(scales, column, value)
    low, high = scales.scores[knot], scales.scores[knot + (fraction > 0)]
    observed.columns[n_seen], observed.values[n_seen] = column, value
    observed.knots[n_seen], observed.fractions[n_seen] = knot, fraction
    observed.scores[n_seen] = low + fraction * (high - low)
    observed.unchanged[1] = min(observed.unchanged[1], n_seen)
    return n_seen + 1


@subroutine
def add_interpolated(observed: Observed, place: int, table: Points, total: Any) -> None:
    """Add to `total` a function that is tabulated by knot, at one of the case's values."""
    fraction = observed.fractions[place]
    low = table[observed.knots[place]]
    high = table[observed.knots[place] + (fraction > 0)]
    for output in range(len(total)):
        total[output] += low[output] + fraction * (high[output] - low[output])


@generic
def predict(
    state: Any, observed: Observed, n_seen: int, same_columns: int, same_values: int, margins: Floats
) -> None:
    """Fill `margins` from the first `n_seen` values, less those of the training rows' prior.

    The first `same_columns` columns, and the first `same_values` values, are as at this state's last call, so
    work on them may be kept.
    """
    raise NotImplementedError
