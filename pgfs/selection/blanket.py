"""The Markov blanket of the target: the columns given which no other tells anything more."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pgfs._utils.options import one_of
from pgfs.errors import InputError
from pgfs.graphs.network import Network
from pgfs.measures.independence import Evidence, Regressors, Strata
from pgfs.selection.scoring import Scorer
from pgfs.tables.matrix import Matrix

TESTS = ("auto", "table", "fisher-z")
_CELLS_AT_ONCE = 2**22

Test = Callable[[Sequence[int], Sequence[int]], Evidence]
"""Tests some columns against the target, given others."""


def markov_blanket(network: Network, target: str) -> list[str]:
    """A variable's parents, children and children's other parents, in the network's order.

    >>> network = Network.from_tables({
    ...     "flu": (["no", "yes"], [], [0.9, 0.1]),
    ...     "fever": (["no", "yes"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ...     "sweat": (["no", "yes"], ["fever"], [[0.9, 0.1], [0.3, 0.7]]),
    ... })
    >>> markov_blanket(network, "flu")
    ['fever']
    """
    target = network.variable(target)
    children = network.children(target)
    near = {*children, *(parent for child in (target, *children) for parent in network.parents(child))}
    return [variable for variable in network.variables if variable in near and variable != target]


def independence_test(scorer: Scorer, test: str) -> Test:
    """Fisher's z if most columns are continuous and nothing is nominal, or else a test on tables."""
    states, binning = scorer.coded
    responses = scorer.target.responses()
    has_order = responses.shape[1] == 1 and len(scorer.design.owners) == scorer.matrix.shape[1]
    if one_of(test, TESTS, "test") == "fisher-z" and not has_order:
        raise InputError("Fisher's z needs numbers, but y or a text column has more than two categories.")
    conditioner: Any
    if test == "fisher-z" or (test == "auto" and has_order and binning.merged.mean() > 0.5):
        conditioner, read, target = (
            Regressors,
            Matrix(scorer.design.expand(scorer.matrix)).dense,
            responses[:, 0],
        )
    else:
        conditioner, read, target = Strata, states.columns, scorer.target.classes  # type: ignore[assignment]
    step = max(_CELLS_AT_ONCE // states.n_rows, 1)

    def run(columns: Sequence[int], given: Sequence[int]) -> Evidence:
        conditioned = conditioner(read(given))
        parts = [
            conditioned.test(read(columns[at : at + step]), target) for at in range(0, len(columns), step)
        ]
        return Evidence(*map(np.concatenate, zip(*parts, strict=True)))

    return run


def iamb(test: Test, candidates: list[int], alpha: float) -> list[int]:
    """Grow the blanket while some column depends on the target given it, then shrink it (Tsamardinos 2003).

    `alpha` is shared among the candidates, or a wide table would always offer one more. A test with too
    few rows neither adds a column nor removes one.
    """
    level, waiting = alpha / max(len(candidates), 1), list(candidates)
    blanket: list[int] = []
    while waiting:
        evidence = test(waiting, blanket)
        dependent = evidence.dependent(level) & evidence.enough_rows
        if not dependent.any():
            break
        blanket.append(waiting.pop(np.where(dependent, evidence.information, -1).argmax()))
    for member in list(blanket):
        rest = [other for other in blanket if other != member]
        if test([member], rest).independent(level)[0]:
            blanket = rest
    return blanket
