"""What the published methods share: their settings, their view of a network, and a fixed order's planner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from pgfs._utils.arrays import Floats, Integers
from pgfs._utils.options import whole_number
from pgfs.acquisition.belief import Node, Planner
from pgfs.acquisition.policies.own import Settings
from pgfs.acquisition.policies.search import check_searchable
from pgfs.acquisition.published.induction import Induction, Stage, Vectors, belief_points
from pgfs.acquisition.published.queue import Queue, Spending, first_queue
from pgfs.acquisition.workspace import BUDGET, NOT_WORTH, UNINFORMATIVE
from pgfs.costs.costs import Costs
from pgfs.errors import Hint, InputError, TooLargeError
from pgfs.graphs import Network
from pgfs.learning.coded_frame import CodedFrame
from pgfs.learning.parameters import check_smoothing
from pgfs.tables.binning import BinsOption, equal_width_cuts

_MOST = {"points": 5000, "resolution": 1_000_000, "steps": 10_000}


@dataclass(frozen=True, kw_only=True)
class Method:
    """A published method's settings, to pass as `policy`. Bins and smoothing apply only to a table."""

    name: ClassVar[str]
    published_settings: ClassVar[dict[str, Any]] = {"bins": 3, "equal_width": True, "smoothing": 1.0}

    bins: int | None = None
    """For each numeric column. By default, their number and places follow the data."""
    equal_width: bool = False
    smoothing: float | None = None
    """Added to every count."""
    points: int = 128
    """The beliefs at which each stage is solved."""

    def __post_init__(self) -> None:
        for setting, least in {"bins": 2, "points": 2, "resolution": 1, "steps": 0}.items():
            value = getattr(self, setting, least)
            is_unset = value is None and setting in ("bins", "resolution")
            if not is_unset:
                whole_number(value, setting, least)
        for setting, most in _MOST.items():
            if (value := getattr(self, setting, None) or 0) > most:
                raise TooLargeError(f"{setting} is at most {most:,}, not {value:,}.")
        check_smoothing(self.smoothing)
        if self.equal_width and self.bins is None:
            raise InputError("equal_width needs a number of bins.")

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """Take the settings of the authors' examples, in which a feature costs a hundredth of an error.

        Parameters
        ----------
        **changes
            Settings that are to differ from theirs.

        Returns
        -------
        Method
            The settings, to pass as `policy`.
        """
        return cls(**cls.published_settings | changes)

    def learn(self, table: CodedFrame, costs: Costs) -> tuple[Network, Self]:
        """Learn the method's own model of a table. `AcquisitionClassifier` calls this.

        Parameters
        ----------
        table : CodedFrame
            The training rows, in the method's bins.
        costs : Costs
            The columns' prices.

        Returns
        -------
        tuple of Network and Method
            The model, and the policy to run on it.
        """
        return self._learn(table, costs)

    def check(self, acquirer: Settings) -> None:
        """Refuse an acquirer that the method cannot serve.

        Parameters
        ----------
        acquirer : Acquirer
            The acquirer that the method is given to.

        Raises
        ------
        InputError
            If the method cannot honour its targets or its settings.
        """
        self._check(acquirer)

    def prepare(self, acquirer: Settings) -> Planner:
        """Plan for an acquirer, which calls this when it is built.

        Parameters
        ----------
        acquirer : Acquirer
            The acquirer that the method is given to.

        Returns
        -------
        Planner
            What chooses for that acquirer.

        Raises
        ------
        InputError
            If the method cannot honour its targets or its settings.
        TooLargeError
            If the plan would go past its limit.
        """
        check_searchable(self.name, acquirer.problem)
        self._check(acquirer)
        return self._prepare(acquirer)

    @property
    def cutter(self) -> BinsOption:
        """How a table's numeric columns are cut into bins."""
        if (bins := self.bins) and self.equal_width:
            return lambda values, classes: equal_width_cuts(values, bins)
        return bins

    def _induction(self, stages: Sequence[Stage], queue: Queue, prior: Floats, losses: Floats) -> Induction:
        likelihoods = [stages[feature].likelihoods[-1] for feature in queue.features]
        return Induction(stages, Vectors(belief_points(likelihoods, prior, losses, self.points)))

    def _learn(self, table: CodedFrame, costs: Costs) -> tuple[Network, Self]:
        return table.network("naive", smoothing=self.smoothing), self

    def _check(self, acquirer: Settings) -> None:
        if len(acquirer.problem.target.groups) > 1:
            raise InputError(
                f"policy={self.name!r} weighs one decision, and these targets are each judged alone or have "
                "too many combinations.",
                Hint("Use {policy}, or 'isec'.", policy="auto"),
            )

    def _prepare(self, acquirer: Settings) -> Planner:
        raise NotImplementedError


def losses_by_action(acquirer: Settings) -> Floats:
    """By action and class."""
    return np.ascontiguousarray(acquirer.objective.losses.T)


def check_one_target(method: Method, acquirer: Settings) -> None:
    if len(acquirer.problem.target.names) > 1:
        raise InputError(
            f"policy={method.name!r} decides one target.",
            Hint("For several, use {policy}, or 'isec'.", policy="auto"),
        )


def likelihood(joint: Floats) -> Floats:
    """P(value | class) by value and class, from a joint table. A class that is ruled out gets P(value)."""
    totals = joint.sum(axis=1, keepdims=True)
    table = np.where(totals > 0, joint, joint.sum(axis=0))
    return np.ascontiguousarray((table / table.sum(axis=1, keepdims=True)).T)


class FixedOrder(Planner):
    """Takes offers in one order for all cases, for as long as going on costs less than deciding."""

    planned_chance, step_work = 0.0, 20_000

    def __init__(self, name: str, order: Integers, induction: Induction, losses: Floats) -> None:
        self.name, self.order, self.induction, self.losses = name, order, induction, losses

    def solve(self, acquirer: Settings) -> Self:
        """Plan ahead of the first case."""
        if len((queue := first_queue(acquirer.problem, self.order, acquirer.objective.budget)).keys):
            self.induction.purchase(queue)
        return self

    def choose(self, node: Node) -> int:
        queue = Spending.at(node).queue(node.space.costs, self.order)
        objective = node.objective
        if not len(queue.offers):
            return BUDGET if queue.over_budget else UNINFORMATIVE
        return int(queue.offers[0]) if objective.must_go_on or self.goes_on(node, queue) else NOT_WORTH

    def goes_on(self, node: Node, queue: Queue) -> bool:
        return self.saving(node, queue) > 0

    def saving(self, node: Node, queue: Queue) -> float:
        return self.induction.saving(queue, node.posterior, self.losses, node.codes)
