"""A committee at work on one case at a time.

An *opinion* is each class's log likelihood. It is free of the prior, so that `prevalence` can replace that.
The first *member* is the network, and the others are the deciders.
"""

from typing import NamedTuple, Self

import numpy as np

from pgfs._compile.kernels import lean_kernel, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Floats, Integers, Points
from pgfs.estimators.predictors.committee import Committee
from pgfs.estimators.predictors.densities import Factors, Mixtures, condition, weigh_components
from pgfs.estimators.predictors.forecasts import Forecasts, forecast
from pgfs.estimators.predictors.gaussians import Gaussians
from pgfs.estimators.predictors.leaves import Leaves, narrow, weigh_leaves
from pgfs.estimators.predictors.trees import Trees

_DOUBT = 1e-4
"""No member may hold a class less likely than this, so that none has a veto."""
_MIXTURES, _LEAVES = range(2)


@by_reference
class Jury(NamedTuple):
    mixtures: Mixtures
    leaves: Leaves
    prior: Floats
    says: Floats
    """By the number of values seen, and by member: the weight of its opinion."""
    leanings: Floats
    """Likewise, the weight of its word on what each column would tell."""

    @classmethod
    def of(cls, committee: Committee, prior: Floats, says: Floats, leanings: Floats | None = None) -> Self:
        """Without `leanings`, the network's word alone counts."""
        width, deciders = len(committee.scales.bounds) - 1, committee.deciders.values()
        gaussians = [decider if isinstance(decider, Gaussians) else None for decider in deciders]
        trees = next((decider for decider in deciders if isinstance(decider, Trees)), Trees.none(len(prior)))
        leanings = np.eye(says.shape[1])[[0] * len(says)] if leanings is None else leanings
        mixtures = Mixtures.of([None, *gaussians], width, len(prior))
        return cls(mixtures, Leaves.of(trees, width), prior.copy(), says.copy(), leanings.copy())


@by_reference
class Hearing(NamedTuple):
    """The values of the case at hand, in order. Work on those that it shares with the last case is kept."""

    columns: Integers
    values: Points
    done: Integers
    """How many of them the mixtures, and the leaves, have taken in."""
    factors: Factors
    amounts: Points
    forecasts: Forecasts
    likelihoods: Floats
    """By member and class, summing to one."""
    opinions: Points

    @classmethod
    def empty(cls, jury: Jury) -> Self:
        width, shape = len(jury.leaves.lows), (jury.says.shape[1], len(jury.prior))
        return cls(
            np.full(width, -1, np.int64),
            np.empty(width, np.float32),
            np.zeros(2, np.int64),
            Factors.empty(jury.mixtures),
            np.empty_like(jury.leaves.lows),
            Forecasts.empty(width, len(jury.prior)),
            np.empty(shape),
            np.empty(shape, np.float32),
        )


@subroutine
def hear(hearing: Hearing, n_seen: int, column: int, value: np.float32) -> int:
    """Put a value after the first `n_seen`, unless it is NaN. Returns how many there are then."""
    if np.isnan(value):
        return n_seen
    if hearing.columns[n_seen] != column or hearing.values[n_seen] != value:
        hearing.columns[n_seen], hearing.values[n_seen] = column, value
        for kind in range(len(hearing.done)):
            hearing.done[kind] = min(hearing.done[kind], n_seen)
    return n_seen + 1


@subroutine
def _weigh(jury: Jury, hearing: Hearing, n_seen: int, member: int) -> None:
    bounds, likelihoods = jury.mixtures.bounds[member], hearing.likelihoods[member]
    kind = _MIXTURES if bounds[0] < bounds[-1] else _LEAVES
    for place in range(hearing.done[kind], n_seen):
        if kind == _MIXTURES:
            condition(jury.mixtures, hearing.factors, hearing.columns, place, hearing.values[place])
        else:
            narrow(jury.leaves, hearing.amounts, hearing.columns[place], place, hearing.values[place])
        hearing.done[kind] = place + 1
    if kind == _MIXTURES:
        weigh_components(bounds, hearing.factors, n_seen - 1, likelihoods)
    else:
        weigh_leaves(jury.leaves, hearing.amounts[n_seen - 1], likelihoods)


@subroutine
def _normalise(shares: Floats) -> None:
    total = 0.0
    for label in range(len(shares)):
        total += shares[label]
    for label in range(len(shares)):
        shares[label] /= total


@subroutine
def opine(jury: Jury, hearing: Hearing, n_seen: int, network: Floats) -> None:
    """Fill `hearing.opinions`, given the network's posterior. A decider with no weight is not asked."""
    for member in range(len(hearing.opinions)):
        likelihoods, opinion = hearing.likelihoods[member], hearing.opinions[member]
        is_asked = member == 0 or (
            n_seen > 0 and jury.says[n_seen, member] + jury.leanings[n_seen, member] > 0
        )
        if member == 0:
            for label in range(len(network)):
                likelihoods[label] = network[label] / jury.prior[label]
        elif is_asked:
            _weigh(jury, hearing, n_seen, member)
        _normalise(likelihoods)
        for label in range(len(opinion)):
            opinion[label] = np.log(np.float32(likelihoods[label] + _DOUBT)) if is_asked else 0.0


@subroutine
def pool(opinions: Points, says: Floats, prior: Floats, network: Floats, posterior: Floats) -> None:
    """The committee's posterior. What the network rules out, as a known target does, stays ruled out."""
    highest = -np.inf
    for label in range(len(prior)):
        posterior[label] = 0.0 if network[label] > 0 else -np.inf
        for member in range(len(says)):
            posterior[label] += says[member] * opinions[member, label]
        highest = max(highest, posterior[label])
    for label in range(len(prior)):
        posterior[label] = prior[label] * np.exp(posterior[label] - highest)
    _normalise(posterior)


@lean_kernel
def pool_walks(opinions: Points, says: Floats, prior: Floats, network: Floats, posteriors: Floats) -> None:
    """`pool` for each case and step."""
    for case in range(len(posteriors)):
        for step in range(posteriors.shape[1]):
            pool(opinions[case, step], says[case, step], prior, network[case, step], posteriors[case, step])


@subroutine
def lean(jury: Jury, hearing: Hearing, n_seen: int, uncertainty: float, information: Floats) -> None:
    """Blend the network's `information` with that of the deciders who have just opined.

    Each one's counts as a share of its own uncertainty, since they are not equally sure.
    """
    leanings, columns = jury.leanings[n_seen], span(hearing.columns, 0, n_seen)
    for column in range(len(information)):
        information[column] *= leanings[0]
    for member in range(1, len(leanings)):
        if leanings[member] > 0:
            posterior = hearing.likelihoods[member]
            for label in range(len(posterior)):
                posterior[label] *= jury.prior[label]
            _normalise(posterior)
            own = forecast(hearing.forecasts, jury.mixtures, hearing.factors, member, columns, posterior)
            for column in range(len(information)):
                share = min(hearing.forecasts.information[column] / (own + _DOUBT), 1.0)
                information[column] += leanings[member] * share * uncertainty
