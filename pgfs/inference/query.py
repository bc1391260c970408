"""One posterior, for one set of evidence."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.errors import ImpossibleEvidenceError, InputError
from pgfs.graphs import Network
from pgfs.inference.cliques import hosts, tree_cells, triangulate
from pgfs.inference.limits import MEMORY_LIMIT, check_size
from pgfs.inference.marginals import Factor, ancestry, calibrate, family_factor, state_counts


def posterior(
    network: Network,
    target: str,
    evidence: Mapping[str, Any] | pd.Series | None = None,
    *,
    memory_limit: float = MEMORY_LIMIT,
) -> pd.Series:
    """The exact probability of each state of `target`, given the evidence. Missing values say nothing.

    Raises `ImpossibleEvidenceError`, naming the first observation that the earlier ones rule out.

    >>> from pgfs import Network
    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.9, 0.1]),
    ...     "fever": (["no", "yes"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ... })
    >>> posterior(network, "flu", {"fever": "yes"}).round(2).to_dict()
    {'no': 0.36, 'yes': 0.64}
    """
    check_network(network)
    target = network.variable(target)
    coded = [(name, code) for name, code in code_evidence(network, evidence).items() if code >= 0]

    def given_first(count: int) -> Floats | None:
        return _posterior(network, target, dict(coded[:count]), memory_limit)

    probabilities = given_first(len(coded))
    if probabilities is None:
        count = bisect_left(range(len(coded)), True, key=lambda count: given_first(count) is None)
        raise impossible(network, dict(coded[:count]))
    return pd.Series(probabilities, list(network.coder(target).labels), name=target)


def check_network(network: object) -> None:
    if not isinstance(network, Network):
        raise InputError(
            f"network must be a pgfs.Network, not a {type(network).__name__}. "
            "See load_network and Network.from_pgmpy."
        )


def code_evidence(network: Network, evidence: Mapping[str, Any] | pd.Series | None) -> dict[str, int]:
    """Each value's code, under its variable's exact name."""
    if evidence is None:
        return {}
    if not isinstance(evidence, Mapping | pd.Series):
        raise InputError(f"Evidence must map variables to values, but this is a {type(evidence).__name__}.")
    coded = {}
    for key, value in evidence.items():
        name = network.variable(key)
        if name in coded:
            raise InputError(f"The evidence gives {name!r} twice.")
        coded[name] = network.coder(name).code(value)
    return coded


def impossible(network: Network, evidence: Mapping[str, int], where: str = "") -> ImpossibleEvidenceError:
    """The error for evidence whose last observation made it impossible."""
    *earlier, last = (f"{name}={network.states(name)[code]}" for name, code in evidence.items() if code >= 0)
    given = f" after {listing(earlier)}" if earlier else ""
    return ImpossibleEvidenceError(
        f"{where}{last!r} is impossible{given}: the network gives it probability zero."
    )


def _posterior(network: Network, target: str, evidence: dict[str, int], memory_limit: float) -> Floats | None:
    sizes, variable = state_counts(network), network.names.exact[target]
    # Cutting tables at the observed states leaves a sparser graph, and often far smaller cliques.
    fixed = {name: state for name, state in evidence.items() if name != target}
    factors = [family_factor(network, name, fixed) for name in ancestry(network, [target, *evidence])]
    allowed = (
        np.arange(sizes[variable]) == evidence[target] if target in evidence else np.ones(sizes[variable])
    )
    factors.append(Factor((variable,), allowed.astype(float)))

    root = triangulate([frozenset(factor.variables) for factor in factors], sizes)
    check_size(tree_cells(root, sizes), memory_limit, "Leave out evidence that is far from the target")
    if (tables := calibrate(root, factors, sizes)) is None:
        return None
    scope = frozenset({variable})
    marginal = tables[hosts(root, [scope], sizes)[scope]].marginal(scope, sizes)
    return np.bincount(marginal.cells, np.exp(marginal.logs), sizes[variable]).astype(float)
