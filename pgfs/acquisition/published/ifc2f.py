"""IFC2F (Liyanage, Zois and Chelmis, IEEE TAI 2021): a fixed order over features that depend on each other.

Each feature's likelihood is conditioned on its *anchor*, its nearest ancestor that comes earlier in the
order, and each stage is solved once for each of the anchor's values.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from pgfs._utils.arrays import Codes, Floats, Integers
from pgfs.acquisition.policies.own import Settings
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.published.etana import independent_stages
from pgfs.acquisition.published.induction import Stage
from pgfs.acquisition.published.method import (
    FixedOrder,
    Method,
    check_one_target,
    likelihood,
    losses_by_action,
)
from pgfs.acquisition.published.queue import first_queue, rank_offers
from pgfs.costs.costs import Costs
from pgfs.graphs import Network
from pgfs.inference.belief import Stack
from pgfs.learning.coded_frame import CodedFrame
from pgfs.learning.parameters import estimate_network
from pgfs.learning.sampling import fill_gaps
from pgfs.learning.structures import feature_tree, most_relevant

_ENOUGH_FEATURES = 15


@dataclass(frozen=True, kw_only=True)
class Ifc2f(Method):
    """Screens a table's columns, joins the rest in a tree, and reads those that are not neighbours first.

    Parameters
    ----------
    bins : int, optional
        For each numeric column of a table. By default, their number and places follow the data.
    equal_width : bool, default False
        Whether those bins are all as wide.
    smoothing : float, optional
        Added to every count, on a table.
    points : int, default 64
        The number of beliefs at which each stage is solved.

    Raises
    ------
    InputError
        If a setting cannot be used.
    TooLargeError
        If a setting is past its limit.

    Examples
    --------
    >>> Ifc2f.published().bins, Ifc2f.published(bins=10).points
    (4, 100)
    """

    name: ClassVar[str] = "ifc2f"
    published_settings: ClassVar[dict[str, Any]] = Method.published_settings | {"bins": 4, "points": 100}

    points: int = 64

    def _check(self, acquirer: Settings) -> None:
        check_one_target(self, acquirer)

    def _learn(self, table: CodedFrame, costs: Costs) -> tuple[Network, Self]:
        filled = fill_gaps(table.codes, table.codes[:, 0], np.random.default_rng(0))
        kept = (1 + _screen(filled[:, 1:], filled[:, 0])).tolist()
        parents = {column: [0] for column in kept}
        for child, parent in feature_tree(filled[:, kept], filled[:, 0], root=0).items():
            parents[kept[child]].append(kept[parent])
        return estimate_network(table.codes, table.coders, parents, self.smoothing), self

    def _prepare(self, acquirer: Settings) -> FixedOrder:
        problem, losses = acquirer.problem, losses_by_action(acquirer)
        information, joints = problem.prior_tables()
        order = _spread_out(problem, rank_offers(problem, information))
        queue = first_queue(problem, order)
        stages = independent_stages(joints, losses)
        for anchor, features in _anchors(problem, queue.features).items():
            givens = _given_each_value(problem, anchor, joints[anchor].sum(axis=0))
            for feature in features:
                states = np.arange(joints[feature].shape[1])
                tables = [likelihood(problem.model.joints(given, 0, feature, states)) for given in givens]
                stages[feature] = Stage(np.array([*tables, *stages[feature].likelihoods]), losses, anchor)
        induction = self._induction(stages, queue, problem.prior, losses)
        return FixedOrder(self.name, order, induction, losses).solve(acquirer)


def _screen(codes: Codes, classes: Codes) -> Integers:
    """The columns whose adjusted mutual information passes a threshold that halves, best first."""
    from sklearn.metrics import adjusted_mutual_info_score

    candidates = most_relevant(codes, classes)
    scores = np.array([adjusted_mutual_info_score(classes, codes[:, column]) for column in candidates])
    threshold, enough = 0.8, min(codes.shape[1] / 2, _ENOUGH_FEATURES)
    while (scores > threshold).sum() < enough and threshold > 1e-6:
        threshold /= 2
    return candidates[np.argsort(-scores, kind="stable")[: max((scores > threshold).sum(), 1)]]


def _spread_out(problem: Problem, ranked: Integers) -> Integers:
    """Take the best offer and put off its neighbours in the graph, round after round until none is left."""
    network, order, waiting = problem.network, list[int](), ranked.tolist()
    while waiting:
        neighbours, put_off = set[str](), list[int]()
        for offer in waiting:
            members = problem.offers[offer].members
            (order if neighbours.isdisjoint(members) else put_off).append(offer)
            if order[-1] == offer:
                near = {
                    other for name in members for other in (*network.parents(name), *network.children(name))
                }
                neighbours |= near.difference(members)
        waiting = put_off
    return np.array(order, np.int64)


def _anchors(problem: Problem, features: Integers) -> dict[int, list[int]]:
    """The features that each anchor has. No path to an ancestor leads through a target."""
    earlier: dict[str, int] = {}
    anchored = defaultdict(list)
    for feature in features.tolist():
        line = [name := problem.features.names[feature]]
        for variable in line:
            if variable in earlier:
                anchored[earlier[variable]].append(feature)
                break
            parents = problem.network.parents(variable)
            line += [
                parent for parent in parents if parent not in line and parent not in problem.target.names
            ]
        earlier[name] = feature
    return anchored


def _given_each_value(problem: Problem, feature: int, chances: Floats) -> list[Stack]:
    """The measured belief after each of a feature's values, or the prior for one that is impossible."""
    model, prior = problem.model, problem.model.open({}, 2)[0]
    stacks = [
        (chance > 0 and model.after(prior, feature, state)) or prior for state, chance in enumerate(chances)
    ]
    for stack in stacks:
        model.information(stack, 0)
    return stacks
