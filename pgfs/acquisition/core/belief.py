"""What a policy written in Python may see of a case."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pgfs._utils.arrays import Floats
from pgfs.acquisition.core.problem import Compiled, Problem
from pgfs.acquisition.core.rules import Rules
from pgfs.errors import InputError
from pgfs.inference.beliefs import Beliefs, observe, stack_on
from pgfs.inference.combination import likeliest_combination
from pgfs.inference.query import impossible
from pgfs.inference.scoring import tabulate
from pgfs.tables.coders import MISSING, UNREAD


class Belief:
    """What the evidence so far says about the target. It holds no value that has not been paid for.

    Arrays follow the order of the target's states. With several targets they follow their combinations,
    if those are enumerated, and otherwise each target's states in turn.
    """

    def __init__(
        self, problem: Problem, compiled: Compiled, rules: Rules, beliefs: Beliefs, level: int
    ) -> None:
        self._problem, self._compiled, self._rules = problem, compiled, rules
        self._beliefs = stack_on(beliefs, level, 2)

    @property
    def posterior(self) -> Floats:
        return self._beliefs.posterior[0].copy()

    @property
    def evidence(self) -> Mapping[str, int]:
        """The position of each observed state, bought or known."""
        return {name: code for name, code in self._codes.items() if code >= 0}

    @property
    def unavailable(self) -> frozenset[str]:
        """The features that were asked for and could not be had."""
        return frozenset(name for name in self._problem.features.names if self._codes[name] == MISSING)

    @property
    def decision(self) -> Any:
        """The decision of least expected error cost."""
        target = self._problem.target
        if target.needs_search:
            return target.decision(likeliest_combination(self._compiled.engine, self._beliefs, 0))
        return target.decision(target.best_states(self._rules.rewards, self._beliefs.posterior[0]))

    @property
    def risk(self) -> float:
        """The expected error cost of deciding now; where errors have no price, the chance of one."""
        return self._risk(self.posterior[:, None])

    def joint(self, feature: str) -> Floats:
        """P(target, feature | evidence), by state of the target and of the feature."""
        _, start, stop = self._compiled.engine.sensors[:, self._problem.features.index(feature)]
        return self._tables[1][:, start:stop].copy()

    def information(self, feature: str) -> float:
        """The feature's mutual information with the target, in nats."""
        return float(self._tables[0][self._unread(feature)])

    def worth(self, feature: str) -> float:
        """How much buying this one feature is expected to lower `risk`."""
        self._unread(feature)
        saved = self.risk - self._risk(self.joint(feature))
        return saved if saved > 1e-10 * self.risk else 0.0

    def after(self, feature: str, state: int) -> "Belief":
        """The belief if a feature had the state at this position."""
        engine, sensor = self._compiled.engine, self._unread(feature)
        feature = self._problem.features.names[sensor]
        if not 0 <= state < engine.sensors[2, sensor] - engine.sensors[1, sensor]:
            raise InputError(f"{feature!r} has no state at position {state}.")
        belief = Belief(self._problem, self._compiled, self._rules, self._beliefs, 0)
        if not observe(engine, belief._beliefs, 0, sensor, int(state)):
            raise impossible(self._problem.network, {**self.evidence, feature: state})
        return belief

    @cached_property
    def _codes(self) -> dict[str, int]:
        return dict(zip(self._compiled.sensors, self._beliefs.codes[0].tolist(), strict=False))

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        return tabulate(self._compiled.engine, self._beliefs, 0, len(self._problem.coders))

    def _unread(self, feature: str) -> int:
        sensor = self._problem.features.index(feature)
        if self._beliefs.codes[0, sensor] != UNREAD:
            raise InputError(f"{feature!r} has been asked for already.")
        return sensor

    def _risk(self, joint: Floats) -> float:
        rules, starts = self._rules, self._compiled.engine.label_bounds[:-1]
        risk = rules.stakes @ joint.sum(axis=1) - np.maximum.reduceat(rules.rewards @ joint, starts).sum()
        return max(float(risk if rules.weighs_errors else risk / rules.stakes.max()), 0.0)
