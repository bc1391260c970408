"""F-ETANA (Liyanage, Zois and Chelmis, IEEE TAI 2021): ETANA's order, with a linear rule for stopping.

Stage k stops once `theta[k, d] @ belief < 0` for some decision d. As published, theta starts at all ones,
where no small change alters any decision, and so it learns nothing. Here it starts from a rule that works,
each SPSA step averages over many cases, and the decision is always the one of least risk.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs.acquisition.belief import Node
from pgfs.acquisition.policies.own import Settings
from pgfs.acquisition.published.etana import Etana
from pgfs.acquisition.published.induction import simulate
from pgfs.acquisition.published.method import FixedOrder, Method
from pgfs.acquisition.published.queue import Queue, first_queue
from pgfs.costs.costs import as_amount
from pgfs.errors import InputError

_TUNED_STAGES = 32
_MINIBATCH = 256
_JUDGING_BATCHES = 16
_MOST_PRODUCTS = 2e9
_REMEMBERED_BYTES = 5_000_000


@dataclass(frozen=True, kw_only=True)
class FastEtana(Method):
    """ETANA with one linear test for each decision and stage, tuned by SPSA on cases drawn from the model.

    >>> FastEtana.published().perturbation
    (2.0, 0.2)
    """

    name: ClassVar[str] = "fast-etana"
    published_settings: ClassVar[dict[str, Any]] = Method.published_settings | {
        "steps": 100_000 // _MINIBATCH,
        "perturbation": (2.0, 0.2),
    }

    points: int = 32
    steps: int = 50
    """Of SPSA, each on 256 cases."""
    gain: tuple[float, float, float] = (0.1667, 0.5, 0.602)
    """(a, b, c) for a step of a / (t + 1 + b) ** c in the logarithms of theta."""
    perturbation: tuple[float, float] = (0.5, 0.2)
    """(a, b) for a trial change of a / (t + 1) ** b."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for setting, length in {"gain": 3, "perturbation": 2}.items():
            if np.shape(numbers := getattr(self, setting)) != (length,):
                raise InputError(f"{setting} must be {length} numbers, not {numbers!r}.")
            for number in numbers:
                as_amount(number, f"Each part of {setting}")

    def prepare(self, acquirer: Settings) -> "Thresholds":
        problem, _ = self.one_decision(acquirer)
        planner = Thresholds(Etana(points=self.points).prepare(acquirer), acquirer.objective.decides_labels)
        queue = first_queue(problem, planner.order, acquirer.objective.budget)
        planner.factors = self._tune(planner, queue, problem.prior)
        return planner

    def _tune(self, planner: "Thresholds", queue: Queue, prior: Floats) -> dict[int, Floats]:
        """The factors on each feature's theta that SPSA finds, if fresh cases bear them out."""
        features, generator = queue.features[:_TUNED_STAGES].tolist(), np.random.default_rng(0)
        products = _MINIBATCH * len(features) * len(prior) ** 2
        steps = min(self.steps, int(_MOST_PRODUCTS / max(products, 1)) - _JUDGING_BATCHES)
        if not features or steps <= 0:
            return {}
        theta = np.array([planner.starting_theta(queue, place) for place in range(len(features))])
        likelihoods = [planner.induction.stages[feature].likelihoods[-1] for feature in features]
        bills = np.cumsum([0, *queue.prices[: len(features)]])

        def lead(first: Floats, second: Floats, cases: int) -> float:
            """How much less the first of two changes to log theta costs than the second, case for case."""
            beliefs = simulate(likelihoods, np.tile(prior, (cases, 1)), generator)
            costs = bills + (beliefs @ planner.losses.T).min(axis=2)
            ends = [_first_stop(theta * np.exp(change), beliefs) for change in (first, second)]
            return float(np.mean(costs[np.arange(cases), ends[1]] - costs[np.arange(cases), ends[0]]))

        logs, squares = np.zeros_like(theta), 0.0
        for step in range(steps):
            direction = generator.choice([-1.0, 1.0], theta.shape) * (1 - np.eye(len(prior)))
            trial = self.perturbation[0] / (step + 1) ** self.perturbation[1] * direction
            slope = lead(logs + trial, logs - trial, _MINIBATCH)
            squares += slope**2
            if slope:  # scaled by its usual size, so that the units of money do not matter
                gain = self.gain[0] / (step + 1 + self.gain[1]) ** self.gain[2]
                logs += gain * slope / np.sqrt(squares / (step + 1)) * direction
        better = lead(logs, np.zeros_like(logs), _JUDGING_BATCHES * _MINIBATCH) > 0
        return dict(zip(features, np.exp(logs), strict=True)) if better else {}


def _first_stop(theta: Floats, beliefs: Floats) -> np.ndarray:
    fires = (beliefs[:, :-1].swapaxes(0, 1) @ theta.swapaxes(1, 2)).min(axis=2) < 0
    return np.where(fires.any(axis=0), fires.argmax(axis=0), len(theta))


class Thresholds(FixedOrder):
    def __init__(self, start: FixedOrder, decides_classes: bool) -> None:
        super().__init__(FastEtana.name, start.order, start.induction, start.losses)
        self.factors: dict[int, Floats] = {}
        """What tuning multiplies each feature's theta by."""
        self._thetas: dict[int, Floats] = {}
        self._decides_classes = decides_classes

    def goes_on(self, node: Node, queue: Queue) -> bool:
        if (theta := self._thetas.get(key := int(queue.keys[0]))) is None:
            theta = self.starting_theta(queue, 0) * self.factors.get(int(queue.features[0]), 1.0)
            if len(self._thetas) * theta.nbytes > _REMEMBERED_BYTES:
                self._thetas = {}
            self._thetas[key] = theta
        return bool((theta @ node.posterior).min() >= 0)

    def starting_theta(self, queue: Queue, place: int) -> Floats:
        """For each class, the plane through the ends of its best decision's stopping region, on the edges."""
        vectors = self.induction.solver.back_up(self.losses, self.induction.purchase(queue, place))[0]
        best = self.losses if self._decides_classes else self.losses[self.losses.argmin(axis=0)]
        theta, going = np.empty_like(best), vectors[len(self.losses) :]
        for decision, losses in enumerate(best):
            excess = going - losses
            margins = np.maximum(excess[:, [decision]], 1e-12 * self.losses.max())
            theta[decision] = (-excess / margins).max(axis=0, initial=0.0)
            theta[decision, decision] = -1.0
        return theta
