"""The exact interventional gap of a prediction, on a known network.

A prediction Y' is fair when P(Y' | do(S=s), do(A=a)) does not vary with s, for any a. The gap is the most
that it varies. One network in which S and A are uniform roots holds every such intervention at once.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.names import OneOrMore, as_list
from pgfs.errors import InputError
from pgfs.fairness.roles import Roles
from pgfs.graphs import Network
from pgfs.inference.cliques import hosts, tree_cells, triangulate
from pgfs.inference.limits import MEMORY_LIMIT, check_size
from pgfs.inference.marginals import ancestry, calibrate, family_factor, state_counts

_REMEDY = "Give the prediction fewer features"


def interventional_gap(
    network: Network,
    *,
    sensitive: OneOrMore,
    admissible: OneOrMore = (),
    features: OneOrMore = (),
    target: str | None = None,
    classifier: Any = None,
    memory_limit: float = MEMORY_LIMIT,
) -> float:
    """Find the most that setting the sensitive variables can move the probability of a prediction.

    Parameters
    ----------
    network : Network
        Its arcs are taken as causal.
    sensitive : str or list of str
        The variables that are set to each of their states.
    admissible : str or list of str
        The variables that are held fixed meanwhile. The prediction reads them.
    features : str or list of str
        What else the prediction reads. A classifier with `feature_names_in_` reads those instead.
    target : str, optional
        With no classifier, the prediction is a draw from this variable's posterior.
    classifier : fitted estimator or callable, optional
        It is given a frame with every combination of the features' states, and returns a label or a row
        of probabilities for each.
    memory_limit : float, optional
        The most bytes that exact inference may take.

    Returns
    -------
    float
        The largest change in a probability, from 0 to 1. A fair prediction has 0.

    Raises
    ------
    InputError
        If a name is unknown or has two roles, or there is neither a target nor a classifier.
    TooLargeError
        If the features have too many combinations for `memory_limit`.

    Examples
    --------
    >>> network = Network.from_tables({
    ...     "S": (["f", "m"], [], [0.5, 0.5]),
    ...     "X": (["no", "yes"], ["S"], [[0.8, 0.2], [0.3, 0.7]]),
    ... })
    >>> gap = interventional_gap(network, sensitive="S", features="X", classifier=lambda cases: cases["X"])
    >>> round(gap, 6)
    0.5
    """
    _check_network(network)
    roles = Roles.among(network.variables, "variable", target, sensitive, admissible)
    estimator = getattr(classifier, "__self__", classifier)  # as when it is a model's predict_proba
    inputs = as_list(getattr(estimator, "feature_names_in_", [*roles.admissible, *as_list(features)]))
    name = "'" + max(network.variables, key=len)  # longer than any name in use
    tables = with_prediction(
        network, inputs, target=target, classifier=classifier, name=name, memory_limit=memory_limit
    ).to_tables()
    for variable in roles.sensitive + roles.admissible:
        states = network.states(variable)
        tables[variable] = (states, (), np.full(len(states), 1 / len(states)))
    joint = _joint(Network(tables), [*roles.sensitive, *roles.admissible, name], memory_limit)
    chances = joint / joint.sum(-1, keepdims=True)
    return float(np.ptp(chances, axis=tuple(range(len(roles.sensitive)))).max())


def with_prediction(
    network: Network,
    features: OneOrMore,
    *,
    target: str | None = None,
    classifier: Any = None,
    name: str = "prediction",
    memory_limit: float = MEMORY_LIMIT,
) -> Network:
    """Add a prediction to a network, as a node whose table stays fixed under intervention.

    Parameters
    ----------
    network : Network
        Its arcs are taken as causal.
    features : str or list of str
        The new node's parents.
    target : str, optional
        With no classifier, the table is P(target | features), and the target's prior for combinations
        that only an intervention can bring about.
    classifier : fitted estimator or callable, optional
        It is given a frame with every combination of the features' states, and returns a label or a row
        of probabilities for each.
    name : str, default="prediction"
        The new node's name.
    memory_limit : float, optional
        The most bytes that exact inference may take.

    Returns
    -------
    Network
        A copy with the new node.

    Raises
    ------
    InputError
        If a name is unknown, `name` is taken, or there is neither a target nor a classifier.
    TooLargeError
        If the features have too many combinations for `memory_limit`.

    Examples
    --------
    >>> network = Network.from_tables({"X": (["no", "yes"], [], [0.8, 0.2])})
    >>> with_prediction(network, "X", classifier=lambda cases: cases["X"] == "yes").states("prediction")
    ('False', 'True')
    """
    _check_network(network)
    parents = list(dict.fromkeys(map(network.variable, as_list(features))))
    if name in network.variables:
        raise InputError(f"The network already has a variable {name!r}. Choose another name.")
    shape = [len(network.states(parent)) for parent in parents]
    check_size(math.prod(shape) * max(len(shape), 2), memory_limit, _REMEDY)
    if classifier is not None:
        states, table = _tabulate(getattr(classifier, "predict", classifier), network, parents)
    elif target is None:
        raise InputError("Give a classifier, or the target whose posterior is the prediction.")
    elif (target := network.variable(target)) in parents:
        raise InputError(f"{target!r} is both the target and a feature.")
    else:
        states = network.states(target)
        joint = _joint(network, [*parents, target], memory_limit)
        table = np.where(joint.any(-1, keepdims=True), joint, joint.reshape(-1, len(states)).sum(0))
        table /= table.sum(-1, keepdims=True)
    coders = {variable: network.coder(variable) for variable in network.variables}
    return Network({**network.to_tables(), name: (states, parents, table.reshape(*shape, -1))}, coders)


def _check_network(network: Any) -> None:
    if not isinstance(network, Network):
        raise InputError(f"This needs a Network, with its tables, not a {type(network).__name__}.")


def _tabulate(
    predict: Callable[[pd.DataFrame], Any], network: Network, parents: list[str]
) -> tuple[tuple[str, ...], Floats]:
    if not callable(predict):
        raise InputError(f"classifier must be a fitted estimator or a function, not {predict!r:.80}.")
    if not parents:
        raise InputError("Name the features that the classifier reads.")
    cases = pd.MultiIndex.from_product([network.coder(name).labels for name in parents], names=parents)
    frame = cases.to_frame(index=False)
    answers = np.asarray(predict(frame))
    if answers.ndim not in (1, 2) or len(answers) != len(frame):
        raise InputError(f"The classifier was given {len(frame)} rows, and returned shape {answers.shape}.")
    if answers.ndim == 2:
        return tuple(map(str, range(answers.shape[1]))), answers.astype(float)
    codes, labels = pd.factorize(answers, sort=True, use_na_sentinel=False)
    return tuple(map(str, labels)), np.eye(len(labels))[codes]


def _joint(network: Network, names: Sequence[str], memory_limit: float) -> Floats:
    """The joint distribution, with an axis for each of `names`."""
    sizes = state_counts(network)
    wanted = [network.names.exact[name] for name in names]
    factors = [family_factor(network, name, {}) for name in ancestry(network, names)]
    scope = frozenset(wanted)
    root = triangulate([scope, *(frozenset(factor.variables) for factor in factors)], sizes)
    check_size(tree_cells(root, sizes), memory_limit, _REMEDY)
    tables = calibrate(root, factors, sizes)
    assert tables is not None  # there is no evidence that could be impossible
    marginal = tables[hosts(root, [scope], sizes)[scope]].marginal(scope, sizes)
    shape = [sizes[variable] for variable in marginal.variables]
    dense = np.bincount(marginal.cells, np.exp(marginal.logs), math.prod(shape)).reshape(shape)
    return dense.transpose([marginal.variables.index(variable) for variable in wanted]).astype(float)
