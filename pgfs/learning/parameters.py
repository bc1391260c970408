"""A network's tables: estimated from coded rows, or fixed for unused columns and combined labels."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgfs._utils.arrays import Codes, Floats
from pgfs.errors import InputError
from pgfs.graphs import Network
from pgfs.io import limits
from pgfs.tables.coders import Coder, Combinations, Ignored
from pgfs.tables.coding import count

_CELLS_AT_ONCE = 30_000
_PRIOR_WEIGHTS = 2.0 ** np.arange(-6, 8)
"""The mean pseudo-counts of a cell among which `choose_prior` chooses."""


def estimate_table(
    codes: Codes, sizes: Sequence[int], smoothing: float | None = None, weights: ArrayLike | None = None
) -> Floats:
    """P(last column | the others), from the rows that have them all, each counted `weights` times.

    `smoothing` is added to every count. Without it, thin rows of the table lean on the table that lacks the
    last parent, and so on down to the column's own shares, so a rare class makes no value look telling.

    >>> estimate_table(np.array([[0, 0], [0, 0], [1, 1], [1, -1]]), [2, 2], smoothing=1).round(2).tolist()
    [[0.75, 0.25], [0.33, 0.67]]
    """
    return _estimate_tables(codes[:, :-1], codes[:, -1:], sizes, smoothing, weights)[0]


def estimate_network(
    codes: Codes,
    coders: Mapping[str, Coder],
    parents: Mapping[int, Sequence[int]],
    smoothing: float | None = None,
) -> Network:
    """The network with a variable for each column of `codes`, given the positions of each one's parents."""
    names, states = list(coders), [coder.states for coder in coders.values()]
    siblings, cells, tables = defaultdict(list), 0, dict[int, Any]()
    for child in range(len(names)):
        siblings[tuple(parents.get(child, ())), len(states[child])].append(child)
    for (above, size), children in siblings.items():
        sizes = [*(len(states[parent]) for parent in above), size]
        given = [names[parent] for parent in above]
        cells += math.prod(sizes) * len(children)
        limits.check(
            cells, limits.CELLS, f"probabilities in the tables up to that of {names[children[-1]]!r}"
        )
        at_once = max(_CELLS_AT_ONCE // max(len(codes), 1), 1)
        for part in (children[start : start + at_once] for start in range(0, len(children), at_once)):
            estimates = _estimate_tables(codes[:, above], codes[:, part], sizes, smoothing, None)
            tables |= {
                child: (states[child], given, table) for child, table in zip(part, estimates, strict=True)
            }
    return Network({name: tables[child] for child, name in enumerate(names)}, coders)


def _estimate_tables(
    parents: Codes, children: Codes, sizes: Sequence[int], smoothing: float | None, weights: ArrayLike | None
) -> Floats:
    """`estimate_table` for columns that have the same parents and number of states, counted in one go."""
    rows, width = children.shape
    stacked = np.column_stack(
        [np.arange(width).repeat(rows), np.tile(parents, (width, 1)), children.T.ravel()]
    )
    counts = count(stacked, [width, *sizes], None if weights is None else np.tile(weights, width))
    if smoothing is not None or len(sizes) == 1:
        counts += 1.0 if smoothing is None else smoothing
    else:
        coarser = _estimate_tables(parents[:, :-1], children, [*sizes[:-2], sizes[-1]], None, weights)
        counts += sizes[-1] * (len(sizes) - 1) * coarser[..., None, :]
    return as_table(counts)


def as_table(counts: Floats) -> Floats:
    """Each row of counts as shares, which are equal in a row that has none."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.divide(counts, totals, out=np.full(counts.shape, 1 / counts.shape[-1]), where=totals > 0)


def choose_prior(counts: Floats) -> Floats:
    """The pseudo-counts for a table, by empirical Bayes: the Dirichlet prior that best explains its counts.

    A row's prior mean is even, or follows the rows that differ from it in one parent. The prior's
    weight is then low for a table that is nearly deterministic, and high where parents hardly matter.
    """
    from scipy.special import gammaln

    n_states = counts.shape[-1]
    means: list[Floats] = [np.full(counts.shape, 1 / n_states)]
    if counts.ndim > 1:
        overall = as_table(counts.reshape(-1, n_states).sum(axis=0) - counts + 1)
        others = [counts.sum(axis=axis, keepdims=True) - counts for axis in range(counts.ndim - 1)]
        means.append(np.mean([as_table(own + n_states * overall) for own in others], axis=0))
    totals, is_seen = counts.sum(axis=-1).ravel(), counts > 0
    totals, weights = totals[totals > 0], n_states * _PRIOR_WEIGHTS[:, None]

    def evidence(mean: Floats) -> Floats:
        cells = weights * mean[is_seen]
        by_cell = (gammaln(cells + counts[is_seen]) - gammaln(cells)).sum(axis=1)
        by_row = (gammaln(weights) - gammaln(weights + totals)).sum(axis=1)
        return by_cell + by_row - np.log(_PRIOR_WEIGHTS) ** 2 / 2  # few rows stay near Laplace's rule

    scores = np.array([*map(evidence, means)])
    mean, weight = np.unravel_index(scores.argmax(), scores.shape)
    return weights[weight] * means[mean]


def check_smoothing(smoothing: float | None, name: str = "smoothing") -> None:
    """Refuse a pseudo-count that is not a finite number, zero or more."""
    if smoothing is not None and not (isinstance(smoothing, Real) and 0 <= smoothing < np.inf):
        raise InputError(f"{name} is a count to add, zero or more, not {smoothing!r}.")


def accepting(network: Network, columns: Iterable[str]) -> Network:
    """A network that also accepts, and ignores, the columns that it does not model."""
    unused = {name: Ignored(name, "unused") for name in columns if name not in network.names.exact}
    tables = {name: (coder.states, (), [1.0]) for name, coder in unused.items()}
    return network.with_tables(tables, unused) if unused else network


def with_members(network: Network, combinations: Combinations) -> Network:
    """Each label as a variable of its own, which the combination settles."""
    tables = {
        name: (coder.states, [combinations.variable], np.eye(len(coder.states))[states])
        for (name, coder), states in zip(combinations.members.items(), combinations.table.T, strict=True)
    }
    return network.with_tables(tables, combinations.members)
