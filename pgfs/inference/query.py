"""Single questions to a network: a posterior, and the most probable explanation."""

import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.names import listing
from pgfs.errors import InputError, InputWarning, TooLargeError
from pgfs.graphs import Network
from pgfs.inference.cliques import elimination_order, hosts, n_cells, tree_cells, triangulate
from pgfs.inference.evidence import Evidence, as_likelihood, code_evidence, impossible, says_something
from pgfs.inference.limits import MEMORY_LIMIT, check_size
from pgfs.inference.marginals import Factor, ancestry, calibrate, factors_of, log_product, state_counts
from pgfs.inference.noisy_or import TREE_LINKS, find_links
from pgfs.inference.noisy_or_belief import APPROXIMATE, NoisyOrModel

Answer = TypeVar("Answer")
Coded = dict[str, Evidence]

_FEW_VARIABLES = 16
"""Tables serve this many, noisy or not, and need far less compiled."""


def posterior(
    network: Network,
    target: str | Iterable[str],
    evidence: Mapping[str, Any] | pd.Series | None = None,
    *,
    memory_limit: float = MEMORY_LIMIT,
) -> pd.Series:
    """Work out how likely each state of a variable is, or each combination of several, given evidence.

    Parameters
    ----------
    network : Network
        The variables and how they depend on each other.
    target : str or list of str
        The variable to ask about. A list gives their joint posterior.
    evidence : mapping or Series, optional
        A value or a `Likelihood` for any of the variables. Missing values say nothing.
    memory_limit : float, default 4e9
        The bytes that inference may take.

    Returns
    -------
    Series
        The probabilities by state, with a level of the index for each of several targets. They are exact,
        except on a large noisy-OR network with many positive findings, where an `InputWarning` and
        `attrs["note"]` say so.

    Raises
    ------
    InputError
        If a name or a value is not the network's.
    ImpossibleEvidenceError
        If the network rules the evidence out. It names the first observation that the earlier ones forbid.
    TooLargeError
        If inference would take more than `memory_limit`.

    Examples
    --------
    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.9, 0.1]),
    ...     "fever": (["no", "yes"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ... })
    >>> posterior(network, "flu", {"fever": "yes"}).round(2).to_dict()
    {'no': 0.36, 'yes': 0.64}
    >>> float(posterior(network, ["flu", "fever"])["yes", "no"].round(2))
    0.02
    """
    check_network(network)
    is_list = isinstance(target, Iterable) and not isinstance(target, str)
    names = _variables(network, target)
    table, is_exact = _answer(network, evidence, partial(_joint, network, names, memory_limit))
    labels = [list(network.coder(name).labels) for name in names]
    if is_list:
        result = pd.Series(table, pd.MultiIndex.from_product(labels, names=names))
    else:
        result = pd.Series(table, labels[0], name=names[0])
    return _noted(result, is_exact)


def most_probable_explanation(
    network: Network,
    evidence: Mapping[str, Any] | pd.Series | None = None,
    *,
    targets: str | Iterable[str] | None = None,
    memory_limit: float = MEMORY_LIMIT,
) -> pd.Series:
    """Find the likeliest combination of states, given evidence.

    It can differ from each variable's own likeliest state: if any one of three faults would explain a
    symptom, each is probably absent, and yet one of them is there.

    Parameters
    ----------
    network : Network
        The variables and how they depend on each other.
    evidence : mapping or Series, optional
        A value or a `Likelihood` for any of the variables. Missing values say nothing.
    targets : str or list of str, optional
        The variables to explain the evidence with; the others are summed out. By default, all that have no
        value.
    memory_limit : float, default 4e9
        The bytes that inference may take.

    Returns
    -------
    Series
        Each variable's state, by name. `attrs["probability"]` is that of the combination, given the evidence.

    Raises
    ------
    InputError
        If a name or a value is not the network's.
    ImpossibleEvidenceError
        If the network rules the evidence out.
    TooLargeError
        If inference would take more than `memory_limit`.

    Examples
    --------
    >>> from pgfs import NoisyOr
    >>> faults = {name: (["no", "yes"], [], [1 - p, p]) for name, p in [("fuse", 0.04), ("bulb", 0.05)]}
    >>> network = Network.from_tables({**faults, "dark": (["no", "yes"], list(faults), NoisyOr([1, 1]))})
    >>> most_probable_explanation(network, {"dark": "yes"}).to_dict()
    {'fuse': 'no', 'bulb': 'yes'}
    """
    check_network(network)
    if targets is None:
        seen = {name for name, own in code_evidence(network, evidence).items() if _is_value(own)}
        names = [name for name in network.variables if name not in seen]
    else:
        names = _variables(network, targets)
    states, chance, is_exact = _answer(network, evidence, partial(_explain, network, names, memory_limit))
    labels = [network.coder(name).labels[state] for name, state in zip(names, states, strict=True)]
    result = pd.Series(labels, names, object)
    result.attrs["probability"] = chance
    return _noted(result, is_exact)


def check_network(network: object) -> None:
    if not isinstance(network, Network):
        raise InputError(
            f"network must be a pgfs.Network, not a {type(network).__name__}. "
            "See load_network and Network.from_pgmpy."
        )


def _variables(network: Network, given: Any) -> list[str]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    names = [network.variable(name) for name in (given if is_list else [given])]
    if not names or len(set(names)) < len(names):
        raise InputError(f"The targets must be one or more different variables, not [{listing(names)}].")
    return names


def _is_value(evidence: Evidence) -> bool:
    return not isinstance(evidence, np.ndarray) and evidence >= 0


def _answer(network: Network, evidence: Any, ask: Callable[[Coded], Answer | None]) -> Answer:
    """What `ask` gives for the evidence. If that is None, the error finds the observation to blame."""
    coded = [pair for pair in code_evidence(network, evidence).items() if says_something(pair[1])]
    if (answer := ask(dict(coded))) is None:
        count = bisect_left(range(len(coded)), True, key=lambda count: ask(dict(coded[:count])) is None)
        raise impossible(network, dict(coded[:count]))
    return answer


def _noted(result: pd.Series, is_exact: bool) -> pd.Series:
    if not is_exact:
        result.attrs["note"] = APPROXIMATE
        warnings.warn(APPROXIMATE, InputWarning, stacklevel=3)
    return result


def _exactly_if_possible(
    network: Network,
    names: list[str],
    by_noisy_or: Callable[[NoisyOrModel], Any],
    by_tables: Callable[[], Any],
) -> Any:
    """An answer whose last item says whether it is exact, by the method that suits these variables."""
    relevant = ancestry(network, names)
    is_noisy = len(relevant) > _FEW_VARIABLES and any(network.noisy(name) is not None for name in relevant)
    if not is_noisy:
        try:
            return by_tables()
        except TooLargeError:
            if (links := find_links(network, relevant)) is None:
                raise
    elif (links := find_links(network, relevant)) is None:
        return by_tables()
    answer = by_noisy_or(NoisyOrModel(network, links, relevant, [], 0))
    if is_noisy and answer is not None and not answer[-1] and len(links.diseases) <= TREE_LINKS:
        try:
            return by_tables()
        except TooLargeError:
            pass
    return answer


def _joint(
    network: Network, names: list[str], memory_limit: float, evidence: Coded
) -> tuple[Floats, bool] | None:
    sizes = state_counts(network)
    variables = tuple(network.names.exact[name] for name in names)
    check_size(n_cells(variables, sizes), memory_limit, "Ask about fewer variables at once")

    def by_tables() -> tuple[Floats, bool] | None:
        factors = _factors(network, names, evidence, sizes)
        scope = frozenset(variables)
        root = triangulate([*(frozenset(factor.variables) for factor in factors), scope], sizes)
        check_size(tree_cells(root, sizes), memory_limit, "Leave out evidence that is far from the target")
        if (tables := calibrate(root, factors, sizes)) is None:
            return None
        table = tables[hosts(root, [scope], sizes)[scope]]
        places = table.project(variables, sizes)
        return np.bincount(places, np.exp(table.logs), n_cells(scope, sizes)).astype(float), True

    return _exactly_if_possible(
        network, [*names, *evidence], lambda model: model.joint(names, evidence), by_tables
    )


def _factors(network: Network, names: Sequence[str], evidence: Coded, sizes: list[int]) -> list[Factor]:
    """Tables whose product is the joint distribution of some variables, the evidence, and their ancestors."""
    # Cutting tables at the observed states leaves a sparser graph, and often far smaller cliques.
    asked = dict.fromkeys(names)
    fixed = {name: int(own) for name, own in evidence.items() if _is_value(own) and name not in asked}
    factors = factors_of(network, ancestry(network, [*names, *evidence]), fixed, sizes)
    for name in [name for name in asked | evidence if name not in fixed]:
        size = sizes[variable := network.names.exact[name]]
        factors.append(Factor((variable,), as_likelihood(evidence.get(name, np.ones(size)), size)))
    return factors


def _explain(
    network: Network, names: list[str], memory_limit: float, evidence: Coded
) -> tuple[list[int], float, bool] | None:
    def by_tables() -> tuple[list[int], float, bool] | None:
        sizes = state_counts(network)
        factors = _factors(network, names, evidence, sizes)
        variables = [network.names.exact[name] for name in names]
        most, states = _eliminate(factors, sizes, frozenset(variables), memory_limit)
        if most == -np.inf:
            return None
        total, _ = _eliminate(factors, sizes, frozenset(), memory_limit)
        return [states[variable] for variable in variables], min(float(np.exp(most - total)), 1.0), True

    roots = {name for name in ancestry(network, [*names, *evidence]) if not network.parents(name)}
    if not set(names) <= roots <= {*names, *filter(lambda name: _is_value(evidence[name]), evidence)}:
        return by_tables()
    return _exactly_if_possible(
        network, [*names, *evidence], lambda model: model.explain(names, evidence), by_tables
    )


def _eliminate(
    factors: Sequence[Factor], sizes: Sequence[int], maximised: frozenset[int], memory_limit: float
) -> tuple[float, dict[int, int]]:
    """The log of the factors' product, summed over the rest and maximised over some variables; and where."""
    order = elimination_order([frozenset(factor.variables) for factor in factors], sizes, maximised)
    cells = sum(n_cells(scope, sizes) for _, scope in order)
    check_size(cells, memory_limit, "Name the faults alone as {targets}, or leave out some evidence")
    turns = {variable: turn for turn, (variable, _) in enumerate(order)}
    buckets: list[list[Factor]] = [[] for _ in range(len(order) + 1)]

    def put(factor: Factor) -> None:
        buckets[min(map(turns.__getitem__, factor.variables), default=-1)].append(factor)

    with np.errstate(divide="ignore"):
        for factor in factors:
            put(Factor(factor.variables, np.log(factor.table)))
    choices = []
    for (variable, scope), bucket in zip(order, buckets, strict=False):
        others = tuple(sorted(scope - {variable}))
        logs = log_product((variable, *others), bucket, sizes)
        if variable in maximised:
            choices.append((variable, others, logs.argmax(axis=0)))
        put(Factor(others, logs.max(axis=0) if variable in maximised else np.logaddexp.reduce(logs)))
    states: dict[int, int] = {}
    for variable, others, best in reversed(choices):
        states[variable] = int(best[tuple(states[other] for other in others)])
    return float(sum(factor.table for factor in buckets[-1])), states
