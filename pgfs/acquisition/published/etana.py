"""ETANA (Liyanage, Zois and Chelmis, IEEE TAI 2021): one order for all cases, and the best time to stop.

F-ETANA, from the same paper, keeps that order and stops by a linear rule.
Stage k stops once `theta[k, d] @ belief < 0` for some decision d. As published, theta starts at all ones,
where no small change alters any decision, and so it learns nothing. Here it starts from a rule that works,
each SPSA step averages over many cases, and the decision is always the one of least risk.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, ClassVar

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs.acquisition.belief import Node
from pgfs.acquisition.policies.own import Settings
from pgfs.acquisition.published.induction import Grid, Induction, Stage, simulate
from pgfs.acquisition.published.method import FixedOrder, Method, likelihood, losses_by_action
from pgfs.acquisition.published.queue import Queue, first_queue, rank_offers
from pgfs.costs.costs import as_amount
from pgfs.errors import InputError

_TUNED_STAGES = 32
_MINIBATCH = 256
_JUDGING_BATCHES = 16
_MOST_PRODUCTS = 2e9
_REMEMBERED_BYTES = 5_000_000


@dataclass(frozen=True, kw_only=True)
class Etana(Method):
    """Reads features in one order, and stops when the rest are not worth their price.

    It plans as if the features were independent given the target. `Etana.published()` has three bins of equal
    width and a `resolution` of 10.

    Parameters
    ----------
    bins : int, optional
        For each numeric column of a table. By default, their number and places follow the data.
    equal_width : bool, default False
        Whether those bins are all as wide.
    smoothing : float, optional
        Added to every count, on a table.
    points : int, default 128
        The number of beliefs at which each stage is solved.
    resolution : int, optional
        Round beliefs to multiples of one over this. By default they are not rounded.

    Raises
    ------
    InputError
        If a setting cannot be used.
    TooLargeError
        If a setting is past its limit.

    Examples
    --------
    >>> from pgfs import Acquirer, Network
    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.7, 0.3]),
    ...     "cough": (["no", "yes"], ["flu"], [[0.7, 0.3], [0.4, 0.6]]),
    ...     "fever": (["no", "yes"], ["flu"], [[0.9, 0.1], [0.3, 0.7]]),
    ... })
    >>> Acquirer(network, "flu", policy=Etana(resolution=20)).acquire({"cough": "no", "fever": "no"}).features
    ['fever']
    """

    name: ClassVar[str] = "etana"
    published_settings: ClassVar[dict[str, Any]] = Method.published_settings | {"resolution": 10}

    resolution: int | None = None

    def _prepare(self, acquirer: Settings) -> FixedOrder:
        problem, losses = acquirer.problem, losses_by_action(acquirer)
        stages = independent_stages(problem.prior_tables()[1], losses)
        order = rank_offers(problem, variances(stages))
        induction = self._induction(stages, first_queue(problem, order), problem.prior, losses)
        return FixedOrder(self.name, order, induction, losses).solve(acquirer)

    def _induction(self, stages: Sequence[Stage], queue: Queue, prior: Floats, losses: Floats) -> Induction:
        if self.resolution is None:
            return super()._induction(stages, queue, prior, losses)
        return Induction(stages, Grid(len(prior), self.resolution, len(queue.offers)))


def independent_stages(joints: Iterable[Floats], losses: Floats) -> list[Stage]:
    """From each feature's joint table with the class. They share their row totals, so one pass does all."""
    if not (tables := list(joints)):
        return []
    side_by_side = likelihood(np.hstack(tables)) * len(tables)
    ends = accumulate(table.shape[1] for table in tables)
    return [Stage(side_by_side[None, start:stop], losses) for start, stop in pairwise([0, *ends])]


def variances(stages: Sequence[Stage]) -> Floats:
    """How much the classes differ in the chances of each feature's values."""
    tables = [stage.likelihoods[-1] for stage in stages]
    owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    return np.bincount(owners, np.vstack(tables).var(axis=1)).astype(float) if tables else np.empty(0)


@dataclass(frozen=True, kw_only=True)
class FastEtana(Method):
    """ETANA with one linear test for each decision and stage, tuned by SPSA on cases drawn from the model.

    Parameters
    ----------
    bins : int, optional
        For each numeric column of a table. By default, their number and places follow the data.
    equal_width : bool, default False
        Whether those bins are all as wide.
    smoothing : float, optional
        Added to every count, on a table.
    points : int, default 32
        The number of beliefs at which each stage is solved.
    steps : int, default 50
        Of SPSA, each on 256 cases.
    gain : tuple of float
        (a, b, c) for a step of `a / (t + 1 + b) ** c` in the logarithms of the tests' weights.
    perturbation : tuple of float
        (a, b) for a trial change of `a / (t + 1) ** b`.

    Raises
    ------
    InputError
        If a setting cannot be used.
    TooLargeError
        If a setting is past its limit.

    Examples
    --------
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
    gain: tuple[float, float, float] = (0.1667, 0.5, 0.602)
    perturbation: tuple[float, float] = (0.5, 0.2)

    def __post_init__(self) -> None:
        super().__post_init__()
        for setting, length in {"gain": 3, "perturbation": 2}.items():
            if np.shape(numbers := getattr(self, setting)) != (length,):
                raise InputError(f"{setting} must be {length} numbers, not {numbers!r}.")
            for number in numbers:
                as_amount(number, f"Each part of {setting}")

    def _prepare(self, acquirer: Settings) -> "Thresholds":
        problem = acquirer.problem
        planner = Thresholds(Etana(points=self.points)._prepare(acquirer), acquirer.objective.decides_labels)
        queue = first_queue(problem, planner.order, acquirer.objective.budget)
        planner.factors = self._tune(planner, queue, problem.prior)
        return planner

    def _tune(self, planner: "Thresholds", queue: Queue, prior: Floats) -> dict[int, Floats]:
        """The factors on each feature's theta that SPSA finds, if fresh cases bear them out."""
        features = queue.features[:_TUNED_STAGES].tolist()
        generator = np.random.default_rng(0)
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
