"""What a policy may see of a case, and how a policy is put to the loop."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pgfs._utils.arrays import Codes, Floats
from pgfs.acquisition.objective import Objective
from pgfs.acquisition.problem import Problem
from pgfs.acquisition.workspace import Workspace
from pgfs.errors import InputError
from pgfs.inference.belief import BeliefModel, Evidence, Stack, posterior_at, searchable
from pgfs.inference.evidence import impossible
from pgfs.tables.coders import MISSING, UNREAD


class Belief:
    """What the evidence so far says about the target. It holds no value that has not been paid for.

    A policy's `choose` is given one, and a session has one as `belief`. Arrays follow the order of the
    target's states. With several targets they follow their combinations, if there are at most 256 and all
    must be right, and otherwise each target's states in turn.

    Parameters
    ----------
    node : Node
        The point in a case of which this is a snapshot.
    """

    def __init__(self, node: "Node") -> None:
        self._problem, self._model, self._objective = node.problem, node.model, node.objective
        self._stack = node.model.copy(node.stack, node.level, 2)
        self._codes = node.codes.copy()
        self._known, self._stake = dict(node.known), node.stake

    @property
    def posterior(self) -> Floats:
        """The probability of each state."""
        return posterior_at(self._stack, 0).copy()

    @property
    def evidence(self) -> Mapping[str, int]:
        """The position of each observed state, bought or known."""
        pairs = [*zip(self._problem.features.names, self._codes.tolist(), strict=True), *self._known.items()]
        return {name: code for name, code in pairs if not isinstance(code, np.ndarray) and code >= 0}

    @property
    def unavailable(self) -> frozenset[str]:
        """The features that were asked for and could not be had."""
        return frozenset(self._problem.features.names[at] for at in np.flatnonzero(self._codes == MISSING))

    @property
    def decision(self) -> Any:
        """The decision of least expected error cost."""
        return self._problem.target.decision(
            _best_states(self._problem, self._model, self._objective, self._stack, 0)
        )

    @cached_property
    def risk(self) -> float:
        """The expected error cost of deciding now; where errors have no price, the chance of one."""
        return self._risk(self.posterior)

    def joint(self, feature: str) -> Floats:
        """The joint distribution of the target and a feature, given the evidence.

        Parameters
        ----------
        feature : str
            A feature that is for sale.

        Returns
        -------
        ndarray
            By state of the target and of the feature.
        """
        index, _ = self._problem.features.index(feature), self._information
        return self._model.joints(self._stack, 0, index, np.arange(len(self._problem.coders[index].states)))

    def information(self, feature: str) -> float:
        """What a feature would tell about the target.

        Parameters
        ----------
        feature : str
            A feature that is for sale.

        Returns
        -------
        float
            Their mutual information, in nats.

        Raises
        ------
        InputError
            If the feature has been asked for already.
        """
        return float(self._information[self._unread(feature)])

    def worth(self, feature: str) -> float:
        """What a feature would be worth as the last purchase.

        Parameters
        ----------
        feature : str
            A feature that is for sale.

        Returns
        -------
        float
            How much it is expected to lower `risk`.

        Raises
        ------
        InputError
            If the feature has been asked for already.
        """
        self._unread(feature)
        saved = self.risk - self._risk(self.joint(feature).T)
        return saved if saved > 1e-10 * self.risk else 0.0

    def after(self, feature: str, state: int) -> "Belief":
        """Imagine a feature's value.

        Parameters
        ----------
        feature : str
            A feature that is for sale.
        state : int
            The position of one of its states.

        Returns
        -------
        Belief
            The belief that this value would lead to.

        Raises
        ------
        InputError
            If the feature has been asked for already, or has no such state.
        ImpossibleEvidenceError
            If the evidence rules that state out.
        """
        feature = self._problem.features.names[index := self._unread(feature)]
        if not 0 <= state < len(self._problem.coders[index].states):
            raise InputError(f"{feature!r} has no state at position {state}.")
        if (stack := self._model.after(self._stack, index, int(state))) is None:
            raise impossible(self._problem.network, {**self.evidence, feature: state})
        later = object.__new__(Belief)
        vars(later).update(
            {name: part for name, part in vars(self).items() if name not in ("risk", "_information")}
        )
        later._stack, later._codes = stack, self._codes.copy()
        later._codes[index] = state
        return later

    @cached_property
    def _information(self) -> Floats:
        return self._model.information(self._stack, 0)

    def _unread(self, feature: str) -> int:
        index = self._problem.features.index(feature)
        if self._codes[index] != UNREAD:
            raise InputError(f"{feature!r} has been asked for already.")
        return index

    def _risk(self, masses: Floats) -> float:
        objective = self._objective
        scale = self._stake if objective.weighs_errors else 1 / objective.worst.max()
        return max(float(scale * objective.decide(masses)[1].sum()), 0.0)


class Node:
    """Where the loop stands when it asks a built-in policy: one level of a belief's stack and a workspace."""

    problem: Problem
    model: BeliefModel
    stack: Stack
    space: Workspace
    level: int
    known: dict[str, Evidence]
    """The evidence that `codes` does not hold: likelihoods, and values that are not for sale."""

    @property
    def objective(self) -> Objective:
        return self.space.objective

    @property
    def codes(self) -> Codes:
        return self.space.codes[self.level]

    @property
    def turns(self) -> Codes:
        """When each feature was asked for, counting from 1."""
        raise NotImplementedError

    @property
    def posterior(self) -> Floats:
        return posterior_at(self.stack, self.level)

    @property
    def prices(self) -> Floats:
        return self.space.prices[self.level]

    @property
    def stake(self) -> float:
        return float(self.space.nodes["stake"][self.level])

    @property
    def spent(self) -> float:
        return float(self.space.nodes["spent"][self.level])

    def belief(self) -> Belief:
        return Belief(self)

    def shared(self) -> Stack:
        """The stack on which a search imagines outcomes."""
        return searchable(self.stack)

    def open_offers(self) -> dict[str, int]:
        """The offers that can be taken, by the name of their feature or panel."""
        first: dict[str, int] = {}
        for offer in np.flatnonzero(self.prices < np.inf).tolist():
            first.setdefault(self.problem.offers[offer].name, offer)
        return first


class Planner:
    """The greedy policy, which lives in the loop itself, and the base of the policies that step in for it."""

    name = "greedy"
    planned_chance = np.inf
    """The least chance of a node about which `choose` wants to be asked."""
    by_case = False
    """Whether it must be asked again for each case whose posterior or stake is its own."""
    decides = False
    step_work = 0
    """What a choice adds to the work of a step, unless choices are bounded or shared among cases."""

    def choose(self, node: Node) -> int:
        """The offer to take at a priced node, the reason to stop, or ASK_GREEDY."""
        raise NotImplementedError

    def decide(self, node: Node) -> list[int]:
        """Each target's state, where the posterior alone does not settle them."""
        return _best_states(node.problem, node.model, node.objective, node.stack, node.level)


def _best_states(
    problem: Problem, model: BeliefModel, objective: Objective, stack: Stack, level: int
) -> list[int]:
    if problem.target.needs_search and (states := model.likeliest_combination(stack, level)):
        return states
    return problem.target.states_of(objective.decide(posterior_at(stack, level))[0])[0].tolist()
