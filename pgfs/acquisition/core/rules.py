"""What a policy aims at and must keep to, as the kernels see it.

A decision's loss is split as `stakes[truth] - rewards[decision, truth]`. Stakes do not depend on what is
bought or decided, and rewards are mostly zero, so policies maximise the expected reward, the *payoff*.
"""

from typing import Any, NamedTuple

import numpy as np

from pgfs._compile.kernels import subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Floats, Integers
from pgfs.inference.beliefs import Beliefs
from pgfs.inference.messages import fill
from pgfs.inference.scoring import likeliest

NO_VIEWS = np.empty((0, 0, 0))


@by_reference
class Rules(NamedTuple):
    stakes: Floats
    rewards: Floats
    weighs_errors: bool
    """Whether an error has a price. If not, its stake is just large enough to outweigh any bill."""
    views: Floats = NO_VIEWS
    """Where targets matter unequally, each one's weight, by target, its state and a label with that state."""
    budget: float = np.inf
    confidence: float = np.inf
    most_features: int = 2**31
    advised: bool = False
    """Whether a learned model's own rule says when to stop."""
    planned_chance: float = np.inf
    """Histories at least this likely are put to the policy. Greedy handles the others."""
    policy_decides: bool = False
    search_steps: int = 0
    """The beliefs that greedy may imagine before it agrees to stop."""
    steps_a_call: int = 1
    """The loop returns to Python this often, so that an interrupt gets through."""

    @property
    def losses(self) -> Floats:
        """By truth and decision."""
        return self.stakes[:, None] - self.rewards.T

    @property
    def must_go_on(self) -> bool:
        """Under confidence alone, or a fitted rule that said to go on, a policy only picks the test."""
        return self.advised or (not self.weighs_errors and self.confidence <= 1)

    def typed(self) -> "Rules":
        """These rules in exactly the types that the loop is compiled for."""
        numbers = {
            name: kind(getattr(self, name))
            for name, kind in Rules.__annotations__.items()
            if kind in (bool, int, float)
        }
        arrays: dict[str, Any] = {
            name: np.array(getattr(self, name), float, order="C") for name in ("stakes", "rewards", "views")
        }
        return self._replace(**arrays, **numbers)


@subroutine
def stake(rules: Rules, posterior: Floats) -> float:
    total = 0.0
    for label in range(len(posterior)):
        total += rules.stakes[label] * posterior[label]
    return total


@subroutine
def payoff(rules: Rules, bounds: Integers, posterior: Floats) -> float:
    """The expected reward of the best decision."""
    total = 0.0
    for target in range(len(bounds) - 1):
        best, shares = 0.0, span(posterior, bounds[target], bounds[target + 1])
        for decision in range(bounds[target], bounds[target + 1]):
            reward, rewards = 0.0, span(rules.rewards[decision], bounds[target], bounds[target + 1])
            for label in range(len(shares)):
                reward += rewards[label] * shares[label]
            best = max(best, reward)
        total += best
    return total


@subroutine
def is_confident(rules: Rules, bounds: Integers, posterior: Floats) -> bool:
    confident = 0
    for target in range(len(bounds) - 1):
        confident += posterior[likeliest(posterior, bounds, target)] >= rules.confidence - 1e-12
    return confident == len(bounds) - 1


@subroutine
def tabulate_payoffs(rules: Rules, bounds: Integers, beliefs: Beliefs, level: int) -> None:
    """For a tabulated level, put each outcome's chance times its payoff at the start of `beliefs.spare`."""
    width, posterior = beliefs.joints.shape[1], beliefs.posterior[level]
    spare = beliefs.spare
    total, best, reward = (
        span(spare, 0, width),
        span(spare, width, 2 * width),
        span(spare, 2 * width, 3 * width),
    )
    fill(total, 0.0)
    for target in range(len(bounds) - 1):
        fill(best, 0.0)
        for decision in range(bounds[target], bounds[target + 1]):
            fill(reward, 0.0)
            for label in range(bounds[target], bounds[target + 1]):
                weight, row = rules.rewards[decision, label], beliefs.joints[label]
                if weight > 0 and posterior[label] > 0:
                    for column in range(width):
                        reward[column] += weight * row[column]
            for column in range(width):
                best[column] = max(best[column], reward[column])
        for column in range(width):
            total[column] += best[column]
