"""IFCO (Liyanage and Zois, ICASSP 2021): each case gets its own order as well. This is a reconstruction.

    J(b, unread) = min(risk, min over k of [price_k + sum over v of P(v | b) J(b updated by v, unread - k)])

Small problems are solved exactly. In larger ones the inner J is that of the best stopping along a fixed
order of the unread features, and the outer minimum is taken again after every purchase.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pgfs.acquisition.belief import Node, Planner
from pgfs.acquisition.policies.own import Settings
from pgfs.acquisition.policies.search import Optimal, optimal_work
from pgfs.acquisition.published.etana import independent_stages
from pgfs.acquisition.published.method import FixedOrder, Method, likelihood, losses_by_action
from pgfs.acquisition.published.queue import Spending, first_queue, rank_offers
from pgfs.acquisition.workspace import BUDGET, NOT_WORTH, UNINFORMATIVE, score_offers

_EXACT_WORK = 2e7
_HORIZON = 12
_CANDIDATES = 4


@dataclass(frozen=True, kw_only=True)
class Ifco(Method):
    """Chooses both the next feature and the time to stop for each case.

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

    Raises
    ------
    InputError
        If a setting cannot be used.
    TooLargeError
        If a setting is past its limit.

    Examples
    --------
    >>> Ifco(bins=5).name
    'ifco'
    """

    name: ClassVar[str] = "ifco"

    points: int = 48

    def _prepare(self, acquirer: Settings) -> Planner:
        problem, losses = acquirer.problem, losses_by_action(acquirer)
        if optimal_work(problem) <= _EXACT_WORK:
            exact = Optimal(problem)
            exact.name = self.name
            return exact
        information, joints = problem.prior_tables()
        stages = independent_stages(joints, losses)
        order = rank_offers(problem, information)
        induction = self._induction(stages, first_queue(problem, order), problem.prior, losses)
        return OwnOrder(self.name, order, induction, losses)


class OwnOrder(FixedOrder):
    """Tries the offers that tell most for their price, each at the head of the fixed order."""

    step_work = 200_000

    def choose(self, node: Node) -> int:
        space, spending = node.space, Spending.at(node)
        if (greedy := score_offers(node.shared(), space, node.level)) < 0:
            return BUDGET if spending.queue(space.costs, self.order).over_budget else UNINFORMATIVE
        scores, belief = space.scores[node.level].astype(np.float32), node.belief()
        unread = self.order[node.prices[self.order] < np.inf][:_HORIZON]
        best, most = greedy if node.objective.must_go_on else NOT_WORTH, 0.0
        for offer in np.argsort(-scores, kind="stable")[: min(_CANDIDATES, np.count_nonzero(scores))]:
            queue = spending.queue(space.costs, np.append(offer, unread[unread != offer]))
            # The first purchase is weighed on the network itself, which knows what is redundant by now.
            exact = likelihood(belief.joint(node.problem.features.names[queue.features[0]]))
            purchase = self.induction.purchase(queue)._replace(likelihoods=exact[None])
            saved = self.induction.solver.saving(belief.posterior, self.losses, purchase, 0)
            if saved > most + 1e-9 * purchase.price:
                best, most = int(offer), saved
        return best
