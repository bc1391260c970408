"""Evidence: values and uncertain readings, as users give them and as beliefs take them."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.errors import ImpossibleEvidenceError, InputError
from pgfs.graphs import Network

Evidence = int | Floats
"""The code of a variable's value, or a likelihood for each of its states."""


class Likelihood:
    """An uncertain reading of a variable, to give as evidence in place of a value.

    It says how likely the reading would be in each state, and not how likely each state now is: the
    network's own probabilities still count. Only the ratios matter.

    Parameters
    ----------
    weights : mapping or Series
        The chance of the reading in each state. States that are left out get 0, so equal weights on some
        states say "one of these".

    Raises
    ------
    InputError
        If a weight is not a finite number of at least 0, or none is above 0.

    Examples
    --------
    >>> import pgfs
    >>> feels_warm = Likelihood({"yes": 0.8, "no": 0.1})
    >>> pgfs.posterior(pgfs.example_network(), "fever", {"fever": feels_warm}).idxmax()
    'yes'
    """

    def __init__(self, weights: Mapping[Any, float] | pd.Series) -> None:
        if not isinstance(weights, Mapping | pd.Series):
            raise InputError(f"A Likelihood maps states to weights, but this is a {type(weights).__name__}.")
        for state, weight in weights.items():
            if not (isinstance(weight, Real | np.bool_) and 0 <= float(weight) < math.inf):
                raise InputError(
                    f"The likelihood of {state!r} must be a finite number from 0 up, not {weight!r}."
                )
        self._weights = [(state, float(weight)) for state, weight in weights.items()]
        if not any(weight for _, weight in self._weights):
            raise InputError("A Likelihood must give some state a weight above 0.")

    @property
    def weights(self) -> dict[Any, float]:
        """The weight of each state that was given."""
        return dict(self._weights)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Likelihood) and self.weights == other.weights

    def __hash__(self) -> int:
        return hash(frozenset(self._weights))

    def __repr__(self) -> str:
        return f"Likelihood({self.weights!r})"


def code_value(network: Network, name: str, value: Any) -> Evidence:
    """A value's code. A `Likelihood` becomes a weight for each state, the largest of them 1."""
    coder = network.coder(name)
    if not isinstance(value, Likelihood):
        return coder.code(value)
    likelihood, named = np.zeros(len(coder.states)), set()
    for state, weight in value._weights:
        code = (
            coder.states.index(state)
            if isinstance(state, str) and state in coder.states
            else coder.code(state)
        )
        if code < 0:
            raise InputError(f"{state!r} is not a state of {name!r}. Its states are {listing(coder.states)}.")
        if code in named:
            raise InputError(f"The Likelihood of {name!r} gives the state {coder.states[code]!r} twice.")
        likelihood[code] = weight
        named.add(code)
    return likelihood / likelihood.max()


def code_evidence(network: Network, evidence: Mapping[str, Any] | pd.Series | None) -> dict[str, Evidence]:
    """`code_value` of each value, under its variable's exact name."""
    if evidence is None:
        return {}
    if not isinstance(evidence, Mapping | pd.Series):
        raise InputError(f"Evidence must map variables to values, but this is a {type(evidence).__name__}.")
    coded = {}
    for key, value in evidence.items():
        name = network.variable(key)
        if name in coded:
            raise InputError(f"The evidence gives {name!r} twice.")
        coded[name] = code_value(network, name, value)
    return coded


def says_something(evidence: Evidence) -> bool:
    return isinstance(evidence, np.ndarray) or evidence >= 0


def as_likelihood(evidence: Evidence, states: int) -> Floats:
    return evidence if isinstance(evidence, np.ndarray) else (np.arange(states) == evidence).astype(float)


def impossible(
    network: Network, evidence: Mapping[str, Evidence], where: str = ""
) -> ImpossibleEvidenceError:
    """The error for evidence whose last observation made it impossible."""

    def describe(name: str, own: Evidence) -> str:
        states = network.states(name)
        return f"{name}=" + " or ".join(states[at] for at in np.flatnonzero(as_likelihood(own, len(states))))

    *earlier, last = (describe(name, own) for name, own in evidence.items() if says_something(own))
    given = f" after {listing(earlier)}" if earlier else ""
    return ImpossibleEvidenceError(
        f"{where}{last!r} is impossible{given}: the network gives it probability zero."
    )
