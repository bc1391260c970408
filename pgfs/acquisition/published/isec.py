"""ISEC (Ekanayake, Liyanage and Zois 2021): ETANA for each of several labels in turn. A reconstruction.

Labels go parents first. Each starts from its distribution given its parents' *decided* values, takes in
those of its features that are paid for already, and then buys along its own order until it stops.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pgfs._utils.arrays import Floats, Integers
from pgfs._utils.names import Names, as_list
from pgfs.acquisition.belief import Node, Planner
from pgfs.acquisition.policies.own import Settings
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.published.etana import Etana, independent_stages, variances
from pgfs.acquisition.published.induction import Induction
from pgfs.acquisition.published.queue import Spending, first_queue, rank_offers
from pgfs.acquisition.workspace import BUDGET, NOT_WORTH
from pgfs.costs.model import CostModel
from pgfs.errors import Hint, ImpossibleEvidenceError, InputError
from pgfs.inference.query import posterior

_REMEMBERED_BYTES = 50_000_000


@dataclass(frozen=True, kw_only=True)
class Isec(Etana):
    """Decides several targets one after another. A feature that two of them use is paid for once.

    Parameters
    ----------
    bins : int, optional
        For each numeric column of a table. By default, their number and places follow the data.
    equal_width : bool, default False
        Whether those bins are all as wide.
    smoothing : float, optional
        Added to every count, on a table.
    points : int, default 48
        The number of beliefs at which each stage is solved.
    resolution : int, optional
        Round beliefs to multiples of one over this. By default they are not rounded.
    features : mapping, optional
        The features that each target may use. One that is not named may use all.

    Raises
    ------
    InputError
        If a setting cannot be used.
    TooLargeError
        If a setting is past its limit.

    Examples
    --------
    >>> Isec(features={"soil": ["zinc", "lead"], "crop": ["zinc", "rainfall"]}).name
    'isec'
    """

    name: ClassVar[str] = "isec"

    points: int = 48
    features: Mapping[str, Iterable[str]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.features, Mapping | None):
            raise InputError(f"features must map targets to lists of features, not {self.features!r}.")

    def _check(self, acquirer: Settings) -> None:
        if acquirer.confidence is not None:
            raise InputError(
                "policy='isec' stops each target by its own loss, and cannot aim at a confidence."
            )
        if not acquirer.objective.decides_labels and len(acquirer.problem.target.names) > 1:
            raise InputError(
                "policy='isec' decides each target alone, and cannot weigh an action on several.",
                Hint("Use {policy}.", policy="auto"),
            )

    def _prepare(self, acquirer: Settings) -> "LabelByLabel":  # type: ignore[override]
        problem, target, table = acquirer.problem, acquirer.problem.target, acquirer.objective.losses
        if len(problem.offers) > len(problem.coders):
            raise InputError("policy='isec' cannot weigh a feature that is sold in two ways. Use 'auto'.")
        pools, priors = self._pools(problem), target.marginals(problem.prior)
        joints = [target.marginals(joint.T).T for joint in problem.prior_tables()[1]]
        labels, ends = [], np.cumsum(target.sizes)
        for name in (name for name in problem.network.topological_order if name in target.names):
            index = target.names.index(name)
            own = slice(ends[index] - target.sizes[index], ends[index])
            if target.together and target.enumerated:
                losses = table.max() * (1 - np.eye(target.sizes[index]))
            else:
                losses = np.ascontiguousarray((table[own, own] if len(target.names) > 1 else table).T)
            stages = independent_stages((joint[own] for joint in joints), losses)
            order = rank_offers(problem, variances(stages) * pools[index])
            induction = self._induction(stages, first_queue(problem, order), priors[own], losses)
            labels.append(Label(name, _parents(problem, name), pools[index], order, induction, losses))
        return LabelByLabel(problem, labels)

    def _pools(self, problem: Problem) -> np.ndarray:
        """By target and feature, whether the one may use the other."""
        targets = Names(problem.target.names, "target")
        pools = np.ones((len(targets.names), len(problem.coders)), bool)
        for target, features in (self.features or {}).items():
            own = [*map(problem.features.index, as_list(features))]
            pools[targets.index(target)] = np.isin(np.arange(pools.shape[1]), own)
        return pools


def _parents(problem: Problem, target: str) -> tuple[str, ...]:
    """The targets from which a path leads to this one through no other."""
    ancestors = list(problem.network.parents(target))
    for name in ancestors:
        if name not in problem.target.names:
            ancestors += [parent for parent in problem.network.parents(name) if parent not in ancestors]
    return tuple(name for name in ancestors if name in problem.target.names)


class Label(NamedTuple):
    name: str
    parents: tuple[str, ...]
    pool: np.ndarray
    order: Integers
    induction: Induction
    losses: Floats


class Progress(NamedTuple):
    """Where a case stands after some answers."""

    spending: Spending
    decided: dict[str, int]
    choice: int


class LabelByLabel(Planner):
    """What was decided depends on the order of the answers, so a case's progress is replayed from them."""

    name, planned_chance, decides, step_work = "isec", 0.0, True, 100_000

    def __init__(self, problem: Problem, labels: list[Label]) -> None:
        self.problem, self.labels = problem, labels
        self._progress: dict[tuple[Any, ...], Progress] = {}
        self._starts: dict[tuple[Any, ...], Floats] = {}

    def choose(self, node: Node) -> int:
        return self._replay(node)[0].choice

    def decide(self, node: Node) -> list[int]:
        progress, known = self._replay(node)
        decided = dict(progress.decided)
        for label in self.labels[len(decided) :]:
            decided[label.name] = int(
                (label.losses @ self._belief(label, progress.spending, decided, known)).argmin()
            )
        return [decided[name] for name in self.problem.target.names]

    def _replay(self, node: Node) -> tuple[Progress, dict[str, int]]:
        """The case's progress, and what is known of variables that are not for sale."""
        if any(isinstance(evidence, np.ndarray) for evidence in node.known.values()):
            raise InputError("policy='isec' cannot weigh a Likelihood.", Hint("Use {policy}.", policy="auto"))
        count, codes, turns = len(self.problem.coders), node.codes, node.turns
        asked = np.argsort(turns)[count - np.count_nonzero(turns) :]
        start = Spending.fresh(self.problem, node.objective.budget, Spending.at(node).stake)
        start.codes[turns == 0] = codes[turns == 0]
        known = {name: int(code) for name, code in sorted(node.known.items()) if code >= 0}
        key = (
            (start.codes.tobytes(), start.stake, *known.items()),
            *zip(asked.tolist(), codes[asked].tolist(), strict=True),
        )

        if len(self._progress) * (16 * count + 1000) > _REMEMBERED_BYTES:
            self._progress, self._starts = {}, {}
        remembered, length, costs = self._progress, len(key), node.space.costs
        while length and key[:length] not in remembered:
            length -= 1
        if not length:
            remembered[key[: (length := 1)]] = self._go_on(costs, start, {}, known)
        for step in range(length, len(key)):
            spending, decided, _ = remembered[key[:step]]
            remembered[key[: step + 1]] = self._go_on(
                costs, spending.after(costs, *key[step]), decided, known
            )
        return remembered[key], known

    def _go_on(
        self, costs: CostModel, spending: Spending, decided: dict[str, int], known: dict[str, int]
    ) -> Progress:
        """Decide labels until one wants a feature. While a free one is unread, none is decided."""
        decided, reason = dict(decided), NOT_WORTH
        if (free := spending.free_offer(costs)) is not None:
            return Progress(spending, decided, free)
        for label in self.labels[len(decided) :]:
            belief = self._belief(label, spending, decided, known)
            queue = spending.queue(costs, label.order)
            if len(queue.offers) and label.induction.saving(queue, belief, label.losses, spending.codes) > 0:
                return Progress(spending, decided, int(queue.offers[0]))
            decided[label.name] = int((label.losses @ belief).argmin())
            reason = BUDGET if queue.over_budget and not len(queue.offers) else reason
        return Progress(spending, decided, reason)

    def _belief(
        self, label: Label, spending: Spending, decided: dict[str, int], known: dict[str, int]
    ) -> Floats:
        belief = self._start(label.name, {name: decided[name] for name in label.parents}, known)
        for feature in np.flatnonzero((spending.codes >= 0) & label.pool).tolist():
            chances = label.induction.stages[feature].likelihoods[-1, spending.codes[feature]]
            # A wrong decision on a parent may have ruled out every state that this value allows.
            belief = belief * chances if belief @ chances > 0 else chances
            belief = belief / belief.sum()
        return belief

    def _start(self, name: str, parents: dict[str, int], known: dict[str, int]) -> Floats:
        if (start := self._starts.get(key := (name, *(parents | known).items()))) is None:
            network = self.problem.network
            evidence = {other: network.states(other)[code] for other, code in (parents | known).items()}
            try:
                start = posterior(network, name, evidence, memory_limit=self.problem.memory_limit).to_numpy()
            except ImpossibleEvidenceError:  # decisions made apart need not be possible together
                start = self._start(name, {}, known)
            self._starts[key] = start
        return start

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_progress": {}, "_starts": {}}
