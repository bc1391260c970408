"""The belief on a two-layer noisy-OR network, of any size.

Every finding is first scored as if the diseases were independent, in one pass over the links. The few best
are then scored exactly, by working out the posterior that each would lead to.
"""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from pgfs._compile.kernels import copy, fill, lean_kernel, subroutine, with_fixed_types
from pgfs._compile.linking import by_reference, check_interrupt, span
from pgfs._utils.arrays import Codes, Flags, Floats, Integers
from pgfs.costs.model import CostModel
from pgfs.errors import ImpossibleEvidenceError
from pgfs.graphs import Network
from pgfs.inference.belief import (
    NO_WEIGHTS,
    BeliefModel,
    add_up_offers,
    copy_level,
    measure_features,
    measure_offers,
    note_at,
    observe,
    posterior_at,
)
from pgfs.inference.evidence import Evidence, as_likelihood, impossible, says_something
from pgfs.inference.noisy_or import Links, Scratch, infer, likeliest_diseases, new_scratch, probabilities
from pgfs.measures.information import entropy, plogp

APPROXIMATE = "The posterior is approximate, since too many positive findings share causes."

_RESCORED = 16
_RESCORING_WORK = 2e6
"""About the nanoseconds that scoring exactly may add to a step."""
_RANKING_WORK = 2e8
_CONTENDER = 0.5
"""A finding is scored exactly only if its rough score is at least this share of the best exact one."""
_RIVAL_WEIGHT = 0.01
"""A disease that is no target matters only by explaining findings away, which a rough score cannot see."""
_TRIAL, _CLAMPED = -1, -2
"""Two levels beyond the stack's own: one for an imagined finding, and one for fixing some diseases."""

_LEVEL = np.dtype(
    [
        ("log_separable", np.float64),  # the log likelihood of the readings that only rescaled odds
        ("log_coupling", np.float64),  # and that of the rest, or NaN if the posterior is approximate
        ("work", np.int64),
    ]
)


@by_reference
class Targets(NamedTuple):
    """Groups of diseases. A group's labels are its members' joint states."""

    members: Integers
    member_bounds: Integers
    label_bounds: Integers


@by_reference
class NoisyOrBelief(NamedTuple):
    """A stack of beliefs, each addressed by its level, and the scratch space that they share."""

    links: Links
    targets: Targets
    levels: np.ndarray
    odds: Floats
    """By level and disease: the log odds given the readings that couple no diseases."""
    likelihoods: Floats
    """By level and row: a coupling reading's if absent and if present; ones if unread; or else zeros."""
    log_odds: Floats
    """By level and disease, given all the readings."""
    posterior: Floats
    scratch: Scratch
    by_disease: Floats
    by_link: Floats
    worth: Floats
    """By feature: what a nat from it counts for in choosing those to score exactly."""
    is_rescored: Flags


class NoisyOrModel(BeliefModel):
    """A two-layer network, for some groups of diseases. `names` are the rows, the features first."""

    notes = (APPROXIMATE,)

    def __init__(
        self,
        network: Network,
        links: Links,
        names: Sequence[str],
        groups: Sequence[Sequence[str]],
        features: int,
    ) -> None:
        self._network, self._links, self._features = network, links, features
        self._rows = {name: row for row, name in enumerate(names)}
        members = self._diseases(name for group in groups for name in group)
        sizes = np.array([0, *map(len, groups)])
        self._targets = Targets(members, sizes.cumsum(), np.cumsum([0, *2 ** sizes[1:]]))
        prior = self._allocate(1)
        prior.levels[0], prior.likelihoods[0] = (0.0, 0.0, 0), 1.0
        prior.odds[0] = prior.log_odds[0] = links.log_odds
        _weigh_quickly(prior, 0, 0, 1.0, 1.0)
        self.prior = prior.posterior[0]
        self._start = [own[0] for own in _by_level(prior)]
        diseases = len(links.log_odds)
        arcs = len(links.diseases) - len(links.log_odds)
        self.step_work = 10 * arcs + _RESCORED * 60 * diseases
        self.summary = (
            f"noisy-OR of {diseases:,} diseases, {len(names) - diseases:,} findings and {arcs:,} links"
        )

    def open(self, known: Mapping[str, Evidence], levels: int) -> tuple[NoisyOrBelief, float]:
        belief, chance = self._starting_with(self._start, levels), 1.0
        for count, (name, evidence) in enumerate(known.items(), start=1):
            if says_something(evidence):
                if not (outcome := self.weigh(belief, self._rows[name], as_likelihood(evidence, 2))[1]):
                    raise impossible(self._network, dict([*known.items()][:count]))
                chance *= outcome
        return belief, chance

    def copy(self, belief: NoisyOrBelief, level: int, levels: int) -> NoisyOrBelief:
        return self._starting_with([own[level] for own in _by_level(belief)], levels)

    def level_bytes(self, known: Iterable[str]) -> int:
        return sum(own.nbytes for own in self._start)

    def information(self, belief: NoisyOrBelief, level: int) -> Floats:
        """Every feature is scored exactly, if that keeps nobody waiting."""
        work = belief.levels["work"][level] * self._features
        information = np.empty(self._features)
        belief.worth[:] = 1.0
        _score_quickly(
            belief, level, NO_WEIGHTS, information, bool(work < _RANKING_WORK and not _note_at(belief, level))
        )
        return information

    def joints(self, belief: NoisyOrBelief, level: int, features: Any, states: Integers) -> Floats:
        features = np.broadcast_to(features, len(states))
        joints = np.empty((len(states), len(self.prior)))
        for column, (feature, state) in enumerate(zip(features.tolist(), states.tolist(), strict=True)):
            if not column or feature != features[column - 1]:
                exactly = bool(belief.is_rescored[feature])
                absent = _suppose_absent_quickly(belief, level, feature, exactly) * belief.posterior[_TRIAL]
            is_present = state == self._links.present[feature]
            joints[column] = np.maximum(belief.posterior[level] - absent, 0) if is_present else absent
        return joints.T

    def weigh(self, belief: NoisyOrBelief, feature: int, likelihood: Floats) -> tuple[NoisyOrBelief, float]:
        present = self._links.present[feature]
        scaled = likelihood / float(likelihood.max())
        return belief, _weigh_quickly(belief, 0, feature, scaled[1 - present], scaled[present])

    def likeliest_combination(self, belief: NoisyOrBelief, level: int) -> list[int]:
        """The targets' states in the likeliest combination of all the diseases."""
        return self._likeliest(belief, level, self._targets.members)[0]

    def joint(self, names: Sequence[str], known: Mapping[str, Evidence]) -> tuple[Floats, bool] | None:
        """The joint posterior of any variables, and whether it is exact. None for impossible evidence."""
        if (belief := self._given(known)) is None:
            return None
        table, is_exact = np.zeros([2] * len(names)), not _note_at(belief, 0)
        pending: list[tuple[NoisyOrBelief, tuple[int, ...], float]] = [(belief, (), 1.0)]
        while pending:
            belief, states, mass = pending.pop()
            name = names[len(states)]
            for state, likelihood in enumerate(np.eye(2)):
                if isinstance(value := known.get(name), Integral):
                    after, chance = belief, float(state == value)
                else:
                    after, chance = self.weigh(self.copy(belief, 0, 1), self._rows[name], likelihood)
                is_exact &= not (chance and _note_at(after, 0))
                if len(states) + 1 == len(names):
                    table[(*states, state)] = mass * chance
                elif chance:
                    pending.append((after, (*states, state), mass * chance))
        return table.ravel() / table.sum(), is_exact

    def explain(
        self, names: Sequence[str], known: Mapping[str, Evidence]
    ) -> tuple[list[int], float, bool] | None:
        """The likeliest states of all the diseases, their chance, and whether that is exact."""
        if (belief := self._given(known)) is None:
            return None
        states, log_chance = self._likeliest(belief, 0, self._diseases(names))
        return states, float(np.exp(log_chance - belief.levels["log_coupling"][0])), not _note_at(belief, 0)

    def _given(self, known: Mapping[str, Evidence]) -> NoisyOrBelief | None:
        try:
            return self.open(known, 1)[0]
        except ImpossibleEvidenceError:
            return None

    def _diseases(self, names: Iterable[str]) -> Integers:
        return self._links.diseases[self._links.bounds[[self._rows[name] for name in names]]]

    def _likeliest(self, belief: NoisyOrBelief, level: int, diseases: Integers) -> tuple[list[int], float]:
        links = self._links
        is_ill, log_chance = likeliest_diseases(links, belief.odds[level], belief.likelihoods[level])
        return (is_ill == links.present[links.disease_rows])[diseases].astype(int).tolist(), log_chance

    def _starting_with(self, parts: list[Any], levels: int) -> NoisyOrBelief:
        belief = self._allocate(levels)
        for own, part in zip(_by_level(belief), parts, strict=True):
            own[0] = part
        return belief

    def _allocate(self, levels: int) -> NoisyOrBelief:
        links, levels, diseases = self._links, levels + 2, len(self._links.log_odds)
        return NoisyOrBelief(
            links,
            self._targets,
            np.empty(levels, _LEVEL),
            np.empty((levels, diseases)),
            np.empty((levels, len(links.leaks), 2)),
            np.empty((levels, diseases)),
            np.empty((levels, self._targets.label_bounds[-1])),
            new_scratch(links),
            np.empty((2, diseases)),
            np.empty((3, len(links.diseases))),
            np.empty(self._features),
            np.zeros(self._features, bool),
        )


def _by_level(belief: NoisyOrBelief) -> tuple[np.ndarray, ...]:
    return belief.levels, belief.odds, belief.likelihoods, belief.log_odds, belief.posterior


@copy_level.register(NoisyOrBelief)
def _copy_level(belief: NoisyOrBelief, source: int, destination: int) -> None:
    belief.levels[destination] = belief.levels[source]
    copy(belief.odds[source], belief.odds[destination])
    copy(belief.log_odds[source], belief.log_odds[destination])
    copy(belief.posterior[source], belief.posterior[destination])
    old, new = belief.likelihoods[source], belief.likelihoods[destination]
    for row in range(len(old)):
        new[row, 0], new[row, 1] = old[row, 0], old[row, 1]


@posterior_at.register(NoisyOrBelief)
def _posterior_at(belief: NoisyOrBelief, level: int) -> Floats:
    return belief.posterior[level]


@note_at.register(NoisyOrBelief)
def _note_at(belief: NoisyOrBelief, level: int) -> int:
    return int(np.isnan(belief.levels[level]["log_coupling"]))


@subroutine
def _chance_absent(links: Links, row: int, log_odds: Floats) -> float:
    """Were the diseases independent."""
    chance = 1 - links.leaks[row]
    for at in range(links.bounds[row], links.bounds[row + 1]):
        well, ill = probabilities(log_odds[links.diseases[at]])
        chance *= well + ill * (1 - links.strengths[at])
    return chance


@subroutine
def _rescale_odds(links: Links, row: int, odds: Floats, is_present: bool) -> float:
    """Take in a negative finding, or a positive one of one disease. Returns its log likelihood."""
    leak = links.leaks[row]
    log_likelihood = 0.0 if is_present else np.log1p(-leak)
    for at in range(links.bounds[row], links.bounds[row + 1]):
        disease, strength = links.diseases[at], links.strengths[at]
        if_well, if_ill = (leak, leak + (1 - leak) * strength) if is_present else (1.0, 1 - strength)
        well, ill = probabilities(odds[disease])
        log_likelihood += np.log(well * if_well + ill * if_ill)
        odds[disease] += np.log(if_ill) - np.log(if_well)
    return log_likelihood


@lean_kernel
def _weigh(belief: NoisyOrBelief, level: int, row: int, if_absent: float, if_present: float) -> float:
    """Take in a reading with these likelihoods, and return its chance: 0 only if it is impossible."""
    links, state, likelihood = belief.links, belief.levels[level], belief.likelihoods[level, row]
    before = state.log_separable + state.log_coupling
    absent = _chance_absent(links, row, belief.log_odds[level])
    rough_chance = if_absent * absent + if_present * (1 - absent)
    if likelihood[0] or likelihood[1]:
        if_absent, if_present = if_absent * likelihood[0], if_present * likelihood[1]
    if if_absent == if_present > 0:  # two readings have cancelled
        if_absent = if_present = 1.0
    likelihood[0], likelihood[1] = if_absent, if_present
    if if_present == 0 or (if_absent == 0 and links.bounds[row + 1] - links.bounds[row] == 1):
        state.log_separable += np.log(if_absent + if_present)
        state.log_separable += _rescale_odds(links, row, belief.odds[level], if_present > 0)
        likelihood[0] = likelihood[1] = 0.0
    if not state.log_separable > -np.inf:
        return 0.0
    state.log_coupling, state.work = infer(
        links, belief.scratch, belief.odds[level], belief.likelihoods[level], belief.log_odds[level]
    )
    if state.log_coupling == -np.inf:
        return 0.0
    _read_labels(belief, level)
    chance = np.exp(state.log_separable + state.log_coupling - before)
    return max(rough_chance if np.isnan(chance) else min(chance, 1.0), 1e-300)


_weigh_quickly = with_fixed_types(_weigh)


@observe.register(NoisyOrBelief)
def _observe(belief: NoisyOrBelief, level: int, feature: int, state: int) -> float:
    if_present = 1.0 if state == belief.links.present[feature] else 0.0
    return _weigh(belief, level, feature, 1 - if_present, if_present)


@subroutine
def _is_ill(belief: NoisyOrBelief, disease: int, state: int) -> bool:
    return bool(state == belief.links.present[belief.links.disease_rows[disease]])


@subroutine
def _read_labels(belief: NoisyOrBelief, level: int) -> None:
    """Split each group's mass by one member after another, given the states of the members before it."""
    targets, state = belief.targets, belief.levels[level]
    for group in range(len(targets.label_bounds) - 1):
        members = span(targets.members, targets.member_bounds[group], targets.member_bounds[group + 1])
        labels = span(belief.posterior[level], targets.label_bounds[group], targets.label_bounds[group + 1])
        labels[0] = 1.0
        for depth in range(len(members)):
            for prefix in range((1 << depth) - 1, -1, -1):
                mass, log_odds = labels[prefix], belief.log_odds[level, members[depth]]
                if depth and mass > 0:
                    odds = belief.odds[_CLAMPED]
                    copy(belief.odds[level], odds)
                    for earlier in range(depth):
                        is_ill = _is_ill(belief, members[earlier], prefix >> (depth - 1 - earlier) & 1)
                        odds[members[earlier]] = np.inf if is_ill else -np.inf
                    given = belief.log_odds[_CLAMPED]
                    log_likelihood, work = infer(
                        belief.links, belief.scratch, odds, belief.likelihoods[level], given
                    )
                    mass, log_odds = (
                        (mass, given[members[depth]]) if log_likelihood != -np.inf else (0.0, 0.0)
                    )
                    state.work += work
                well, ill = probabilities(log_odds)
                first, second = (well, ill) if _is_ill(belief, members[depth], 1) else (ill, well)
                labels[2 * prefix], labels[2 * prefix + 1] = mass * first, mass * second


@lean_kernel
def _suppose_absent(belief: NoisyOrBelief, level: int, row: int, exactly: bool) -> float:
    """The chance that a finding is absent. The trial level gets the posterior if it is."""
    links, targets, posterior = belief.links, belief.targets, belief.posterior[_TRIAL]
    copy_level(belief, level, _TRIAL)
    if exactly:
        return _weigh(belief, _TRIAL, row, 1.0, 0.0)
    failures = belief.by_disease[0]
    fill(failures, 1.0)
    for at in range(links.bounds[row], links.bounds[row + 1]):
        failures[links.diseases[at]] = 1 - links.strengths[at]
    for group in range(len(targets.label_bounds) - 1):
        members = span(targets.members, targets.member_bounds[group], targets.member_bounds[group + 1])
        labels = span(posterior, targets.label_bounds[group], targets.label_bounds[group + 1])
        total = 1e-300
        for label in range(len(labels)):
            for place in range(len(members)):
                is_ill = _is_ill(belief, members[place], label >> (len(members) - 1 - place) & 1)
                labels[label] *= failures[members[place]] if is_ill else 1.0
            total += labels[label]
        for label in range(len(labels)):
            labels[label] /= total
    return _chance_absent(links, row, belief.log_odds[level])


_suppose_absent_quickly = with_fixed_types(_suppose_absent)


@subroutine
def _binary_entropy(chance: float) -> float:
    return -plogp(chance) - plogp(1 - chance)


@subroutine
def _score_roughly(belief: NoisyOrBelief, level: int, weights: Floats, information: Floats) -> None:
    """Each finding's information about each of its diseases, were they independent, in a weighted sum."""
    links, targets = belief.links, belief.targets
    chances, disease_weights = belief.by_disease[0], belief.by_disease[1]
    for disease in range(len(chances)):
        log_odds = belief.log_odds[level, disease]
        chances[disease] = min(probabilities(log_odds)[1], 1 - 1e-12)
        disease_weights[disease] = _RIVAL_WEIGHT if log_odds != belief.odds[level, disease] else 0.0
    for group in range(len(targets.label_bounds) - 1):
        for disease in span(targets.members, targets.member_bounds[group], targets.member_bounds[group + 1]):
            disease_weights[disease] = weights[group] if len(weights) else 1.0
    # The logarithms are taken in one long loop, which vectorises.
    count = links.bounds[len(information)]
    ill = belief.by_link[0]
    absent = belief.by_link[1]
    doubts = span(belief.by_link[2], 0, count)
    for row in range(len(information)):
        start, stop = np.uint64(links.bounds[row]), np.uint64(links.bounds[row + 1])
        chance = 1 - links.leaks[row]
        for at in range(start, stop):
            ill[at] = chances[np.uint64(links.diseases[at])]
            chance *= 1 - ill[at] * links.strengths[at]
        for at in range(start, stop):
            absent[at] = chance
        information[row] = chance
    strengths = links.strengths
    for at in range(count):
        if_well = min(absent[at] / (1 - ill[at] * strengths[at]), 1.0)
        if_ill = if_well * (1 - strengths[at])
        doubts[at] = (1 - ill[at]) * _binary_entropy(if_well) + ill[at] * _binary_entropy(if_ill)
    for row in range(len(information)):
        information[row] = _binary_entropy(information[row])
    for row in range(len(information)):
        doubt, total = information[row], 0.0
        for at in range(np.uint64(links.bounds[row]), np.uint64(links.bounds[row + 1])):
            total += disease_weights[np.uint64(links.diseases[at])] * (doubt - doubts[at])
        is_open = belief.likelihoods[level, row, 0] > 0
        information[row] = max(total, 0.0) if is_open else 0.0


@subroutine
def _score_exactly(belief: NoisyOrBelief, level: int, weights: Floats, row: int) -> float:
    absent = _suppose_absent(belief, level, row, True)
    bounds = belief.targets.label_bounds
    before, terms = belief.posterior[level], belief.posterior[_TRIAL]
    for label in range(len(before)):
        joint = min(absent * terms[label], before[label])
        terms[label] = plogp(joint) + plogp(before[label] - joint) - plogp(before[label])
    doubt, total = _binary_entropy(absent), 0.0
    for group in range(len(bounds) - 1):
        information = doubt
        for label in range(bounds[group], bounds[group + 1]):
            information += terms[label]
        total += information * (weights[group] if len(weights) else 1.0)
    return max(total, 0.0)


@lean_kernel
def _score(
    belief: NoisyOrBelief, level: int, weights: Floats, information: Floats, all_exactly: bool
) -> None:
    check_interrupt()
    _score_roughly(belief, level, weights, information)
    state, best = belief.levels[level], 0.0
    fill(belief.is_rescored, all_exactly)
    for row in range(len(information) if all_exactly else 0):
        if belief.likelihoods[level, row, 0] > 0:
            information[row] = _score_exactly(belief, level, weights, row)
    for _ in range(0 if np.isnan(state.log_coupling) else min(int(_RESCORING_WORK / state.work), _RESCORED)):
        chosen, most = -1, _CONTENDER * best
        for row in range(len(information)):
            if information[row] * belief.worth[row] > most and not belief.is_rescored[row]:
                chosen, most = row, information[row] * belief.worth[row]
        if chosen < 0:
            break
        information[chosen], belief.is_rescored[chosen] = _score_exactly(belief, level, weights, chosen), True
        best = max(best, information[chosen] * belief.worth[chosen])


_score_quickly = with_fixed_types(_score)


@measure_features.register(NoisyOrBelief)
def _measure_features(belief: NoisyOrBelief, level: int, weights: Floats, information: Floats) -> None:
    fill(belief.worth, 1.0)
    _score(belief, level, weights, information, False)


@measure_offers.register(NoisyOrBelief)
def _measure_offers(
    belief: NoisyOrBelief,
    level: int,
    costs: CostModel,
    codes: Codes,
    prices: Floats,
    weights: Floats,
    information: Floats,
    gains: Floats,
) -> None:
    fill(belief.worth, 0.0)
    for offer in range(len(prices)):
        feature = costs.offers[offer].feature
        belief.worth[feature] = max(belief.worth[feature], 1 / max(prices[offer], 1e-100))
    _score(belief, level, weights, information, False)
    add_up_offers(costs, codes, information, entropy(belief.posterior[level]), gains)
