"""The network and the predictors as one model, stacked on held-out rows.

Each *member* gives a case an *evidence* vector: every class's log likelihood, which is free of the prior so
that `prevalence` can replace that, or else its estimate of the number. Their weights depend on the case's
*coverage*, the share of the columns' importance that has been seen. Trees fitted on whole rows, say, count
for much once the columns that they split on are in, and for nothing before.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import lean_kernel, on_demand, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Flags, Floats, Integers, Points
from pgfs.estimators.predictors.additive import Additive, AdditiveState
from pgfs.estimators.predictors.base import Observed, Predictor, predict
from pgfs.estimators.predictors.gaussians import Gaussians, GaussianState
from pgfs.estimators.predictors.perceptron import Perceptron, PerceptronState
from pgfs.estimators.predictors.ridge import Ridge, RidgeState
from pgfs.estimators.predictors.scales import Scales
from pgfs.estimators.predictors.trees import Trees, TreeState

PREDICTORS: dict[str, type[Predictor]] = {
    "gaussians": Gaussians,
    "linear": Gaussians,
    "trees": Trees,
    "ridge": Ridge,
    "additive": Additive,
    "masked-trees": Trees,
    "perceptron": Perceptron,
}
"""The built-in predictors, in the order of `Ensemble`'s fields."""
NETWORK, GAUSSIANS, LINEAR, TREES, RIDGE, ADDITIVE, MASKED_TREES, PERCEPTRON, EXTERNAL = range(9)
"""The members' slots. A user's estimators come last."""

_LEAST_LIKELIHOOD = 1e-4
"""No member may hold a class less likely than this, so that none has a veto."""


@by_reference
class Stacking(NamedTuple):
    """Weights and biases at some levels of coverage, between which they run straight."""

    knots: Floats
    weights: Floats
    """By knot and slot."""
    biases: Floats

    @classmethod
    def network_alone(cls, n_slots: int, width: int) -> Self:
        return cls(np.zeros(1), np.eye(1, n_slots), np.zeros((1, width)))

    @property
    def used(self) -> Flags:
        """By slot."""
        return self.weights.max(axis=0) > 0

    def shares(self, coverage: np.ndarray) -> Floats:
        """How much each knot counts at each coverage."""
        return np.stack([np.interp(coverage, self.knots, corner) for corner in np.eye(len(self.knots))], -1)

    def margins(self, evidence: Points, coverage: Floats) -> Floats:
        """The stacked evidence of some cases, from theirs by slot."""
        margins = np.empty((len(evidence), evidence.shape[2]))
        _stack_all(self, evidence, coverage, np.empty(evidence.shape[1]), margins)
        return margins


@by_reference
class Ensemble(NamedTuple):
    """The members at work on one case at a time."""

    gaussians: GaussianState
    linear: GaussianState
    trees: TreeState
    ridge: RidgeState
    additive: AdditiveState
    masked_trees: TreeState
    perceptron: PerceptronState
    scales: Scales
    prior: Floats
    centres: Floats
    """For a numeric target, the mean of each of the network's classes. Otherwise empty."""
    observed: Observed
    kept: Integers
    """By slot: `predict`'s numbers of columns and of values that are as at its last call."""
    margins: Floats
    likelihoods: Floats
    evidence: Points

    @classmethod
    def of(cls, predictors: Mapping[str, Any], scales: Scales, prior: Floats, centres: Floats) -> Self:
        """An ensemble to be shared, whose `fresh` copies do the work."""
        states = [predictors.get(name, kind.none()).state(scales) for name, kind in PREDICTORS.items()]
        n_slots = EXTERNAL + len(predictors.keys() - PREDICTORS)
        width = 1 if len(centres) else len(prior)
        scratch = np.zeros((n_slots, 2), np.int64), np.zeros((n_slots, width if width > 2 else 1))
        parts: Any = (
            *states, scales, prior.copy(), centres.copy(), Observed.empty(0), *scratch,
            np.empty((n_slots, width)), np.zeros((n_slots, width), np.float32),
        )  # fmt: skip
        return cls(*parts)

    def fresh(self, used: Flags, extra: int) -> Self:
        """With scratch space for the slots that are `used`, and for some `extra` users of `observed`."""
        width, parts = self.scales.n_columns, list[Any](self)
        for slot in np.flatnonzero(used[GAUSSIANS:EXTERNAL]).tolist():
            parts[slot] = parts[slot].fresh(width)
        kept = np.zeros((len(self.kept) + extra, 2), np.int64)
        parts[-5:] = (
            Observed.empty(width),
            kept,
            self.margins.copy(),
            self.likelihoods.copy(),
            self.evidence.copy(),
        )
        return type(self)(*parts)


@subroutine
def note_changes(ensemble: Ensemble) -> None:
    """Call this once a case's values are recorded."""
    kept, unchanged = ensemble.kept, ensemble.observed.unchanged
    for slot in range(len(kept)):
        kept[slot, 0], kept[slot, 1] = min(kept[slot, 0], unchanged[0]), min(kept[slot, 1], unchanged[1])
    unchanged[0] = unchanged[1] = len(ensemble.observed.columns)


@subroutine
@on_demand
def run_predictor(state: Any, ensemble: Ensemble, slot: int, n_seen: int, margins: Floats) -> None:
    kept = ensemble.kept[slot]
    predict(state, ensemble.observed, n_seen, kept[0], kept[1], margins)
    kept[0], kept[1] = max(kept[0], n_seen), max(kept[1], n_seen)


@subroutine
def normalise(shares: Floats) -> None:
    total = 0.0
    for label in range(len(shares)):
        total += shares[label]
    for label in range(len(shares)):
        shares[label] /= total


@subroutine
def _note_evidence(ensemble: Ensemble, slot: int) -> None:
    likelihoods, evidence = ensemble.likelihoods[slot], ensemble.evidence[slot]
    normalise(likelihoods)
    for label in range(len(evidence)):
        evidence[label] = np.log(np.float32(likelihoods[label] + _LEAST_LIKELIHOOD))


@subroutine
def _from_margins(ensemble: Ensemble, slot: int) -> None:
    margins, likelihoods = ensemble.margins[slot], ensemble.likelihoods[slot]
    if len(likelihoods) == 1:
        ensemble.evidence[slot, 0] = margins[0]
        return
    skipped = len(likelihoods) - len(margins)
    highest = 0.0 if len(margins) == 1 else -np.inf
    for output in range(len(margins)):
        highest = max(highest, margins[output])
    for label in range(len(likelihoods)):
        likelihoods[label] = np.exp(
            np.float32((margins[label - skipped] if label >= skipped else 0.0) - highest)
        )
    _note_evidence(ensemble, slot)


@subroutine
def gather_evidence(ensemble: Ensemble, n_seen: int, network: Floats, wanted: Floats) -> None:
    """Fill the evidence of the slots that are `wanted`. A user's estimators' margins must be in place."""
    margins = ensemble.margins
    if len(ensemble.centres):
        total = 0.0
        for label in range(len(network)):
            total += network[label] * ensemble.centres[label]
        ensemble.evidence[NETWORK, 0] = total
    else:
        for label in range(len(network)):
            ensemble.likelihoods[NETWORK, label] = network[label] / ensemble.prior[label]
        _note_evidence(ensemble, NETWORK)
    needs_additive = wanted[MASKED_TREES] + wanted[PERCEPTRON] > 0 and len(ensemble.additive.sums) > 0
    for slot in range(1, len(wanted)):
        if not (wanted[slot] > 0 or (slot == ADDITIVE and needs_additive)):
            continue
        if slot <= LINEAR:
            gaussians = ensemble.gaussians if slot == GAUSSIANS else ensemble.linear
            run_predictor(gaussians, ensemble, slot, n_seen, margins[slot])
        elif slot in (TREES, MASKED_TREES):
            trees = ensemble.trees if slot == TREES else ensemble.masked_trees
            run_predictor(trees, ensemble, slot, n_seen, margins[slot])
        elif slot == RIDGE:
            run_predictor(ensemble.ridge, ensemble, slot, n_seen, margins[slot])
        elif slot == ADDITIVE:
            run_predictor(ensemble.additive, ensemble, slot, n_seen, margins[slot])
        elif slot == PERCEPTRON:
            run_predictor(ensemble.perceptron, ensemble, slot, n_seen, margins[slot])
        # Those fitted on masked rows started from the additive model.
        for output in range(margins.shape[1] if ADDITIVE < slot < EXTERNAL else 0):
            margins[slot, output] += margins[ADDITIVE, output]
        _from_margins(ensemble, slot)


@lean_kernel
def margins_to_evidence(ensemble: Ensemble, margins: Points, evidence: Points) -> None:
    """For some cases under a user's estimator."""
    for case in range(len(margins)):
        for output in range(margins.shape[1]):
            ensemble.margins[EXTERNAL, output] = margins[case, output]
        _from_margins(ensemble, EXTERNAL)
        for label in range(evidence.shape[1]):
            evidence[case, label] = ensemble.evidence[EXTERNAL, label]


@subroutine
def coverage_of(importance: Floats, observed: Observed, n_seen: int) -> float:
    total = 0.0
    for column in span(observed.columns, 0, n_seen):
        total += importance[column]
    return total


@subroutine
def look_up(stacking: Stacking, coverage: float, weights: Floats, biases: Floats) -> None:
    """Fill in the members' weights, and the biases, at a coverage."""
    knots, low = stacking.knots, 0
    while low + 1 < len(knots) and knots[low + 1] <= coverage + 1e-9:
        low += 1
    high = min(low + 1, len(knots) - 1)
    share = (coverage - knots[low]) / (knots[high] - knots[low]) if high > low else 0.0
    share = share if share > 1e-6 else 0.0
    for slot in range(len(weights)):
        weights[slot] = (1 - share) * stacking.weights[low, slot] + share * stacking.weights[high, slot]
    for label in range(len(biases)):
        biases[label] = (1 - share) * stacking.biases[low, label] + share * stacking.biases[high, label]


@subroutine
def add_evidence(evidence: Points, weights: Floats, margins: Floats) -> None:
    for slot in range(len(weights)):
        for label in range(len(margins) if weights[slot] > 0 else 0):
            margins[label] += weights[slot] * evidence[slot, label]


@lean_kernel
def _stack_all(
    stacking: Stacking, evidence: Points, coverage: Floats, weights: Floats, margins: Floats
) -> None:
    for case in range(len(evidence)):
        look_up(stacking, coverage[case], weights, margins[case])
        add_evidence(evidence[case], weights, margins[case])
