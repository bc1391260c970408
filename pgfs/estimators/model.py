"""What a fit learns. These records are saved as they stand, under their fields' names."""

from typing import Any, NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import by_reference
from pgfs._utils.arrays import Codes, Flags, Floats, Integers, Points
from pgfs.acquisition.published.method import Method
from pgfs.costs.costs import Costs
from pgfs.estimators.ensemble import ADDITIVE, EXTERNAL, LINEAR, PREDICTORS, RIDGE, Stacking
from pgfs.estimators.predictors.perceptron import Perceptron
from pgfs.estimators.predictors.scales import Scales
from pgfs.graphs import Network
from pgfs.learning.relevance import Relevance
from pgfs.tables.coders import Coder

NEGLIGIBLE = 1e-6
"""Components less likely than this are skipped in scoring features."""


@by_reference
class TargetScale(NamedTuple):
    """A numeric target is modelled as `(f((y - centre) / width) - mean) / deviation`.

    `f` is the inverse hyperbolic sine if the scale `is_curved`, which tames a long tail as a logarithm does.
    """

    centre: float = 0.0
    width: float = 1.0
    is_curved: bool = False
    mean: float = 0.0
    deviation: float = 1.0
    spread: float = 1.0
    """The target's standard deviation, in its own units."""
    edges: Floats = np.empty(0)
    """The bounds between the network's classes, on the modelled scale."""
    centres: Floats = np.empty(0)
    """Their means on that scale. Empty if the target is a class."""
    is_positive: bool = False
    """Whether no training row was below 0, so that no answer should be."""

    def apply(self, numbers: np.ndarray) -> Floats:
        shifted = (numbers - self.centre) / self.width
        return ((np.arcsinh(shifted) if self.is_curved else shifted) - self.mean) / self.deviation

    def invert(self, scaled: np.ndarray) -> Floats:
        shifted = scaled * self.deviation + self.mean
        numbers = self.centre + self.width * (np.sinh(shifted) if self.is_curved else shifted)
        return numbers.clip(0) if self.is_positive else numbers


@subroutine
def moments(scale: TargetScale, margin: Any, variance: Any) -> tuple[Any, Any]:
    """The target's mean, and its variance over that of all rows, if it is normal on the modelled scale."""
    mean = margin * scale.deviation + scale.mean
    variance = variance * scale.deviation**2
    if scale.is_curved:
        growth = np.exp(variance)
        mean, variance = np.sinh(mean) * np.sqrt(growth), (growth - 1) * (growth * np.cosh(2 * mean) + 1) / 2
    mean = np.maximum(scale.centre + scale.width * mean, 0.0 if scale.is_positive else -np.inf)
    return mean, variance * (scale.width / scale.spread) ** 2


class Model(NamedTuple):
    """What was learned from some rows. Its columns are `costs.features`, in that order."""

    network: Network
    target: str
    costs: Costs
    scales: Scales
    predictors: dict[str, Any]
    importance: Floats
    """By column. They add up to one."""
    groups: Integers
    """By column: those that are always bought together have the same number."""
    in_network: Flags
    """By column: whether the network's posterior takes it in. The network only scores the others."""
    experts: dict[str, Any]

    @property
    def prior(self) -> Floats:
        return self.network.table(self.target)

    @property
    def slots(self) -> dict[str, int]:
        """Each member's place in an `Ensemble`."""
        names = [*dict.fromkeys(["network", *PREDICTORS, *self.predictors])]
        return {name: names.index(name) for name in ["network", *self.predictors]}


class Scoring(NamedTuple):
    """How the information in a purchase is estimated. By default it is the network's."""

    forecast_weights: Floats = np.empty((0, 3))
    """By the number of values seen: the weights of the network and of the two kinds of Gaussians."""
    values: Perceptron = Perceptron.none()
    """By group of columns: the log of the share of the uncertainty that it is expected to remove."""
    value_offsets: Floats = np.empty(0)
    value_weight: float = 0.0
    """Of that estimate against the network's, in a geometric mean."""
    synergy: Floats = np.empty(0)
    """By column: a share of the uncertainty with which it is credited, for informing only with others."""
    by_ridge: bool = False
    """Whether the variance that ridge regression would explain stands in for the network's information."""


def needed_slots(stacking: Stacking, scoring: Scoring) -> Flags:
    """Those that have a weight, that forecast, or from which another starts."""
    needed = stacking.used
    needed[: LINEAR + 1] |= scoring.forecast_weights.any(axis=0)
    needed[RIDGE] |= scoring.by_ridge
    needed[ADDITIVE] = needed[ADDITIVE:EXTERNAL].any()
    return needed


class Spread(NamedTuple):
    """How far a numeric target lies from its estimate, on the modelled scale."""

    log_variance: Perceptron
    """What the values seen add to `log_variances`."""
    knots: Floats
    """Levels of coverage, by which the rest are."""
    log_variances: Floats
    quantiles: Floats
    """Of the standardised errors, at evenly spaced levels from 0 to 1."""

    @classmethod
    def none(cls) -> Self:
        return cls(Perceptron.none(), np.zeros(1), np.zeros(1), np.zeros((1, 2)))


class Spare(NamedTuple):
    """Columns that were screened out. They are never bought, and add their terms when they are known."""

    coders: dict[str, Coder]
    scales: Scales
    terms: Points


class Paths(NamedTuple):
    """What the policy does for some rows if nothing stops it, by row and number of purchases."""

    classes: Codes
    prices: Floats
    """Of the next purchase; zero once there is none."""
    gains: Points
    """The share of the uncertainty that the best offer would remove, per unit of price."""
    posteriors: Points
    """For a numeric target, its mean and variance in units of its standard deviation."""

    @property
    def bills(self) -> Floats:
        """What has been paid before each purchase."""
        return np.cumsum(self.prices, axis=1, dtype=np.float64) - self.prices


class Trajectories(NamedTuple):
    """Every operating point is fitted on these, which is why a new budget needs no refit.

    They hold none of the rows' values.
    """

    held_out: Paths
    """Each row under a model that never saw it."""
    decisions: Codes
    """By held-out row, step and classifier: what each of the user's would have decided."""
    in_folds: Paths | None = None
    in_final: Paths | None = None
    """Some rows under the folds' models and under the final one, all trained on them.

    The difference in spending carries the held-out rows' bill over to the final model.
    """
    cheap_purchases: int = 0
    cheap_price: float = 0.0
    """The first `cheap_purchases` may cost at most this."""


class Learned(NamedTuple):
    model: Model
    stacking: Stacking
    scoring: Scoring
    trajectories: tuple[Trajectories, ...]
    """The usual policy's, then those of any that open with cheap purchases."""
    columns: tuple[str, ...]
    """All of the table's, modelled or not."""
    ranges: dict[str, tuple[float, float]]
    """The least and greatest training value of each numeric feature."""
    searches: bool = False
    """Whether looking ahead beat greedy on the held-out rows."""
    relevance: Relevance | None = None
    usual_error_cost: float | None = None
    """By the prices of all the usable columns, kept or not."""
    target_weights: Floats = np.empty(0)
    """Those of the objective under which the trajectories ran."""
    scale: TargetScale = TargetScale()
    spread: Spread = Spread.none()
    spare: Spare | None = None
    is_repriced: bool = False
    """Whether the trajectories are those of rows drawn from the network."""
    steps_by_feature: bool = False
    """Whether they count features, free ones too, as in format 2."""
    identity: Any = None
    """What stands for this record in sessions' fingerprints, if it was migrated."""
    design_effect: float = 1.0
    """How many held-out rows are worth one independent case."""


class NetworkModel(NamedTuple):
    """A network and nothing more: a published method's, or one of many targets."""

    network: Network
    target: str | list[str]
    costs: Costs
    columns: tuple[str, ...]
    """All of the table's, modelled or not."""
    method: Method | None = None
    population: Network | None = None
    """Tables that know how the main columns depend on each other, for drawing cases like the real ones."""
    usual_error_cost: float | None = None
