"""What every kind of belief offers to the acquisition loop, its policies and its sessions.

A belief takes an observation, gives the posterior that decides, and scores what is on offer. A kind of belief
is one module with two parts:

- A `by_reference` NamedTuple of arrays that holds a *stack* of beliefs, each addressed by its *level*. It
  registers its versions of the generic subroutines below, and the loop is compiled once for each such class.
- A `BeliefModel`, which opens stacks and answers the questions that Python asks of one.

Features are numbered in the order of the price list. A posterior lists its *labels*: the joint states of each
group of targets, side by side. Measuring a level may use the next one as scratch space.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pgfs._compile.kernels import generic, subroutine
from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.costs.model import CostModel, revealed
from pgfs.errors import InputError
from pgfs.inference.evidence import Evidence
from pgfs.measures.information import entropy
from pgfs.tables.coders import UNREAD

Stack = Any
"""The NamedTuple of some kind of belief."""

LEAST_INFORMATION = 1e-9
"""In nats. A test that tells less does not inform."""
NO_WEIGHTS = np.empty(0)
"""All targets count alike."""


class BeliefModel:
    """Python's side of a kind of belief. It is never written to, so threads share it, and it pickles."""

    prior: Floats
    step_work: int
    """Roughly the nanoseconds to observe a value and measure every feature. The same on any machine."""
    summary: str
    can_search = False
    """Whether `searchable` gives a stack."""
    notes: tuple[str, ...] = ()
    """What a result may have to say of its posterior, such as that it is approximate. See `note_at`."""

    def open(self, known: Mapping[str, Evidence], levels: int) -> tuple[Stack, float]:
        """A stack with this evidence at level 0, and the evidence's chance. A negative code says nothing.

        The variables may be features or not. Raises `ImpossibleEvidenceError`.
        """
        raise NotImplementedError

    def copy(self, belief: Stack, level: int, levels: int) -> Stack:
        """A new stack, sharing nothing writable, whose level 0 is this level for the case in focus."""
        raise NotImplementedError

    def level_bytes(self, known: Iterable[str]) -> int:
        """The memory that a level takes, when these variables are known."""
        raise NotImplementedError

    def information(self, belief: Stack, level: int) -> Floats:
        """Each feature's information in nats, summed over the groups of targets."""
        raise NotImplementedError

    def joints(self, belief: Stack, level: int, features: Any, states: Any) -> Floats:
        """P(label, feature = state), a column for each pair. `information` has just measured the level.

        `features` is an array like `states`, or one feature for all of them.
        """
        raise NotImplementedError

    def after(self, belief: Stack, feature: int, state: int) -> Stack | None:
        """A copy of level 0 with an imagined value, or None if that is impossible."""
        belief = self.copy(belief, 0, 2)
        return belief if observe(belief, 0, feature, state) else None

    def weigh(self, belief: Stack, feature: int, likelihood: Floats) -> tuple[Stack, float]:
        """The stack with an uncertain reading added at level 0, and its chance, as `observe` gives that."""
        raise InputError("This model takes plain values only, and no Likelihood.")

    def likeliest_combination(self, belief: Stack, level: int) -> list[int] | None:
        """Each target's state in their likeliest combination. None leaves each to its own posterior."""
        return None

    def put_value(self, belief: Stack, feature: int, value: Any) -> None:
        """Hand a session's stack a value as the user gave it, before the loop observes its code."""

    def serve(self, belief: Stack, level: int, rows: Integers) -> None:
        """Do in Python what `focus` could not, for all the cases of a node. The loop then tries again."""
        raise NotImplementedError


# Every kind registers these four.


@generic
def copy_level(belief: Stack, source: int, destination: int) -> None:
    raise NotImplementedError


@generic
def observe(belief: Stack, level: int, feature: int, state: int) -> float:
    """Take in a value and return its chance: 0 only if impossible, which spoils the level.

    Python calls it too, so a version is a lean kernel, or only calls such.
    """
    raise NotImplementedError


@generic
def posterior_at(belief: Stack, level: int) -> Floats:
    """The posterior that decides, for the case in focus. Python calls it too."""
    raise NotImplementedError


@generic
def measure_features(belief: Stack, level: int, weights: Floats, information: Floats) -> None:
    """Fill each feature's information in nats, summed over the targets with their `weights`, if any."""
    raise NotImplementedError


# These have a version that serves most kinds.


@generic
def measure_offers(
    belief: Stack,
    level: int,
    costs: CostModel,
    codes: Codes,
    prices: Floats,
    weights: Floats,
    information: Floats,
    gains: Floats,
) -> None:
    """Fill `gains` with what each offer of finite price would tell, or 0 if it is useless.

    An offer brings all the features that it `revealed` and whose `codes` are UNREAD. `information` is scratch
    space, by feature.
    """
    measure_features(belief, level, weights, information)
    add_up_offers(costs, codes, information, entropy(posterior_at(belief, level)), gains)


@generic
def is_per_case(belief: Stack) -> bool:
    """Whether cases with the same codes can differ, as by their exact values, so each needs a `focus`."""
    return False


@generic
def shares_work(belief: Stack) -> bool:
    """If not, cases that differ are taken to their ends one by one, so that work on a case can be kept."""
    return True


@generic
def focus(belief: Stack, level: int, row: int, codes: Codes, turns: Codes, asked: int) -> bool:
    """Turn to one case of a level. False returns to Python, for `BeliefModel.serve`.

    By feature, `codes` is UNREAD unless it is known or was asked for, and `turns` says when it was, from 1 to
    `asked`. No other value of the case may be read.
    """
    return True


@generic
def note_at(belief: Stack, level: int) -> int:
    """Which of the model's `notes` applies, counting from 1, or 0."""
    return 0


@generic
def combination_chance(belief: Stack, level: int, bounds: Integers, enough: float) -> float:
    """A lower bound on the chance of the targets' likeliest combination. It may stop at `enough`."""
    return 1 - least_certain(posterior_at(belief, level), bounds)[2]


@generic
def searchable(belief: Stack) -> Stack | None:
    """The stack on which searches imagine outcomes: this one, a part of it, or None to decline them."""
    return None


# A stack that `searchable` gives registers these three as well.


@generic
def chance_of(belief: Stack, level: int, feature: int, state: int) -> float:
    raise NotImplementedError


@generic
def suppose(belief: Stack, level: int, feature: int, state: int) -> float:
    """A quicker `observe`, for imagined values, which may take a minute chance for 0."""
    raise NotImplementedError


@generic
def joint_tables(belief: Stack) -> tuple[Floats, Integers, Integers, Floats]:
    """P(label, column) as last measured; where each feature's columns start and stop; three spare rows."""
    raise NotImplementedError


@subroutine
def add_up_offers(
    costs: CostModel, codes: Codes, information: Floats, uncertainty: float, gains: Floats
) -> None:
    """Count features that come together as telling their sum, up to all there is to know."""
    last, total = -1, 0.0
    for offer in range(len(gains)):
        if costs.offers[offer].reveals != last:
            last, total = costs.offers[offer].reveals, 0.0
            for feature in revealed(costs, offer):
                total += information[feature] if codes[feature] == UNREAD else 0.0
        gains[offer] = min(total, uncertainty) if total > LEAST_INFORMATION else 0.0


@subroutine
def likeliest(posterior: Floats, bounds: Integers, target: int) -> int:
    """The label of a target's likeliest state."""
    best = bounds[target]
    for label in range(bounds[target], bounds[target + 1]):
        best = label if posterior[label] > posterior[best] else best
    return best


@subroutine
def least_certain(posterior: Floats, bounds: Integers) -> tuple[int, float, float]:
    """That target, the chance of its likeliest state, and the expected number of wrong targets."""
    doubtful, least, errors = 0, np.inf, 0.0
    for target in range(len(bounds) - 1):
        certainty = posterior[likeliest(posterior, bounds, target)]
        errors += 1 - certainty
        if certainty < least:
            doubtful, least = target, certainty
    return doubtful, least, errors
