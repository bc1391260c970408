"""What is to be decided: one variable, or several."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.errors import InputError
from pgfs.graphs import Network
from pgfs.tables.coders import Combinations, indicators

MOST_COMBINATIONS = 256
"""Past this many combinations of their states, several targets are never enumerated."""


class Target:
    """The target variables, in *groups* whose joint states are tracked, side by side, as *labels*.

    Targets that are judged `together` form one group if they have few combinations. Otherwise each is one.
    """

    def __init__(self, network: Network, target: str | Iterable[str], *, together: bool) -> None:
        self.is_list = isinstance(target, Iterable) and not isinstance(target, str)
        self.names = tuple(network.variable(name) for name in (target if self.is_list else [target]))
        if not self.names or len(set(self.names)) < len(self.names):
            raise InputError(
                f"target must name one or more different variables, not [{listing(self.names)}]."
            )
        self.coders = [network.coder(name) for name in self.names]
        self.sizes = [len(coder.states) for coder in self.coders]
        self.together = together and len(self.names) > 1
        self.enumerated = self.together and math.prod(self.sizes) <= MOST_COMBINATIONS
        self.groups = [self.names] if self.enumerated else [(name,) for name in self.names]
        self.n_labels = math.prod(self.sizes) if self.enumerated else sum(self.sizes)
        self._spans = [slice(*span) for span in pairwise(np.cumsum([0, *self.sizes]))]

    @property
    def needs_search(self) -> bool:
        """Whether the best decision is a combination that the targets' own posteriors do not settle."""
        return self.together and not self.enumerated

    def best_states(self, rewards: Floats, posteriors: Floats) -> NDArray[np.intp]:
        """For each row of label probabilities, each target's state in the decision of least risk."""
        expected = posteriors @ rewards.T
        if self.enumerated:
            return np.stack(np.unravel_index(_best(expected, posteriors), self.sizes), axis=-1)
        return np.stack([_best(expected[..., span], posteriors[..., span]) for span in self._spans], axis=-1)

    def marginals(self, posteriors: Floats) -> Floats:
        """Each target's own posterior, side by side."""
        if not self.enumerated:
            return posteriors
        states = np.unravel_index(np.arange(posteriors.shape[-1]), self.sizes)
        return posteriors @ indicators(states, self.sizes)

    @cached_property
    def index(self) -> pd.Index:
        """The labels of `marginals`."""
        if not self.is_list:
            return pd.Index(self.coders[0].labels)
        pairs = [
            (name, label)
            for name, coder in zip(self.names, self.coders, strict=True)
            for label in coder.labels
        ]
        return pd.MultiIndex.from_tuples(pairs, names=["target", "state"])

    def series(self, posterior: Floats) -> pd.Series:
        return pd.Series(
            self.marginals(posterior), self.index.copy(), name=None if self.is_list else self.names[0]
        )

    def decision(self, states: Iterable[int]) -> Any:
        """A state's label, or with a list of targets, {target: label}."""
        labels = [coder.labels[state] for coder, state in zip(self.coders, states, strict=True)]
        return dict(zip(self.names, labels, strict=True)) if self.is_list else labels[0]

    def decisions(self, states: NDArray[np.intp], index: pd.Index) -> pd.Series | pd.DataFrame:
        columns = zip(self.names, self.coders, states.T, strict=True)
        frame = pd.DataFrame({name: pd.Index(coder.labels).take(own) for name, coder, own in columns}, index)
        return frame if self.is_list else frame[self.names[0]]

    def states(self, decision: Any) -> list[int]:
        """The inverse of `decision`."""
        labels = [decision[name] for name in self.names] if self.is_list else [decision]
        return [coder.code(label) for coder, label in zip(self.coders, labels, strict=True)]


class Combined(Target):
    """Several targets that one variable settles. Its states, the combinations that occur, are the labels.

    A decision is one of those states, and shows as a value for each target.
    """

    def __init__(self, coder: Combinations, *, together: bool) -> None:
        self.is_list, self.table = True, coder.table
        self.names, self.coders = tuple(coder.members), list(coder.members.values())
        self.sizes = [len(member.states) for member in self.coders]
        self.together = self.enumerated = together
        self.groups, self.n_labels = [(coder.variable,)], len(coder.table)
        self._flags = indicators(coder.table.T, self.sizes)

    def best_states(self, rewards: Floats, posteriors: Floats) -> NDArray[np.intp]:
        return _best(posteriors @ rewards.T, posteriors)[..., None]

    def marginals(self, posteriors: Floats) -> Floats:
        return posteriors @ self._flags

    def decision(self, states: Iterable[int]) -> Any:
        return super().decision(self.table[next(iter(states))])

    def decisions(self, states: NDArray[np.intp], index: pd.Index) -> pd.Series | pd.DataFrame:
        return super().decisions(self.table[states[:, 0]].astype(np.intp), index)

    def states(self, decision: Any) -> list[int]:
        if not (matches := (self.table == super().states(decision)).all(axis=1)).any():
            raise InputError(f"{decision!r} is not among the combinations that this model learned.")
        return [int(matches.argmax())]


def make_target(network: Network, target: str | Iterable[str], *, together: bool) -> Target:
    if isinstance(target, str) and isinstance(coder := network.coder(target), Combinations):
        return Combined(coder, together=together)
    return Target(network, target, together=together)


def _best(values: Floats, chances: Floats) -> NDArray[np.intp]:
    """The likeliest of the best decisions, and the first of those, however they are rounded."""
    chances = np.where(values >= values.max(axis=-1, keepdims=True) * (1 - 1e-12), chances, -1.0)
    return (chances >= chances.max(axis=-1, keepdims=True) * (1 - 1e-12)).argmax(axis=-1)
