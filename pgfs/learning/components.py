"""Three ways to part rows into components. Each gives memberships, rows by components."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, gammaln

from pgfs._utils.arrays import Codes, Floats, Points
from pgfs.learning.sampling import memberships, rough_clusters
from pgfs.learning.states import Smoother, States

MOST_BRANCHES = 8
_MOST_DEPTH = 3
_TREES, _MOST_LEAVES = 3, 128
_EM_ROUNDS = 8
_PSEUDOCOUNT = 0.5


def cluster(
    cells: sparse.csr_array, n_components: int, smoother: Smoother, rng: np.random.Generator
) -> Points:
    """One run of EM, from rough clusters. Components that end up empty are dropped."""
    by_state, typical = cells.T, smoother.typical(cells.sum(axis=0)[:, None])
    members = rough_clusters(cells @ smoother.states.positions, n_components, rng)
    for _ in range(_EM_ROUNDS):
        emissions = smoother.emissions(by_state @ members, typical)
        members = memberships(cells @ np.log(emissions) + np.log(members.sum(axis=0) + 1e-6))
    return members[:, members.sum(axis=0) > 0.5]


def leaves(
    cells: sparse.csr_array, classes: Codes, states: States, rng: np.random.Generator
) -> tuple[Points, Points]:
    """The leaves of a few decision trees, and their regions: by state and leaf, whether it lies inside.

    They keep a rule sharp even when it involves many columns.
    """
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(
        _TREES,
        criterion="entropy",
        max_features=None,
        max_leaf_nodes=_MOST_LEAVES,
        bootstrap=False,
        random_state=rng.integers(2**31),
    )
    points, positions = cells @ states.positions, states.positions
    owners = states.column[np.abs(positions).argmax(axis=0)]
    members = []
    regions = []
    for tree in (each.tree_ for each in forest.fit(points, classes).estimators_):
        inside = np.ones((tree.node_count, len(positions)), bool)
        for node in np.flatnonzero(tree.feature >= 0):  # parents come first
            axis = tree.feature[node]
            is_left = positions[:, axis] <= tree.threshold[node]
            elsewhere = states.column != owners[axis]
            inside[tree.children_left[node]] = inside[node] & (is_left | elsewhere)
            inside[tree.children_right[node]] = inside[node] & (~is_left | elsewhere)
        members.append(tree.apply(points)[:, None] == np.flatnonzero(tree.feature < 0))
        regions.append(inside[tree.feature < 0].T)
    return np.hstack(members, dtype=np.float32), np.hstack(regions, dtype=np.float32)


def split(codes: Codes, states: States) -> Points:
    """Groups of one class's rows, split on a column's states for as long as that explains the others.

    Where the classes follow a rule on a few columns, clusters would blur it with the columns that do not
    matter.
    """
    groups = np.zeros(len(codes), np.int64)
    for _ in range(_MOST_DEPTH):
        branches = np.zeros(len(codes), np.int64)
        for group in range(groups.max(initial=-1) + 1):
            rows = groups == group
            if (column := _best_split(states.one_hot(codes[rows]), states)) is not None:
                branches[rows] = np.maximum(codes[rows, column] + 1, 0)
        if not branches.any():
            break
        groups = np.unique(groups * (MOST_BRANCHES + 1) + branches, return_inverse=True)[1]
    return np.eye(groups.max(initial=0) + 1, dtype=np.float32)[groups]


def _best_split(cells: sparse.csr_array, states: States) -> int | None:
    """The column, if any, given which the others have a greater Bayesian marginal likelihood."""
    candidates = np.flatnonzero(states.sizes[states.column] <= MOST_BRANCHES)
    together = (cells.T @ cells[:, candidates]).toarray().astype(np.float64)
    owners = (states.column[candidates, None] == np.arange(len(states.sizes))).astype(np.float64)
    gains = _evidence(together, states) @ owners - _evidence(together @ owners, states)
    np.fill_diagonal(gains, 0)
    support = (np.logaddexp(gains, 0) - np.log(2)).sum(axis=0)  # each column may or may not depend on it
    best = int(support.argmax())
    return best if support[best] > 1 else None


def without_accidents(counts: Points, states: States) -> Points:
    """The counts of `split`'s groups, each column drawn to its class's as far as they fail to explain it."""
    totals = counts.sum(axis=1, keepdims=True)
    gains = _evidence(counts, states).sum(axis=1, keepdims=True) - _evidence(totals, states)
    alike = states.normalised(totals + 1e-6) * np.add.reduceat(counts, states.starts)[states.column]
    return (alike + expit(gains)[states.column] * (counts - alike)).astype(np.float32)


def _evidence(counts: NDArray[np.floating], states: States) -> Floats:
    """Each column's Dirichlet-multinomial log likelihood, for each group of rows that was counted."""
    prior = _PSEUDOCOUNT * states.sizes[:, None]
    by_state = np.add.reduceat(gammaln(counts + _PSEUDOCOUNT) - gammaln(_PSEUDOCOUNT), states.starts)
    return by_state + gammaln(prior) - gammaln(prior + np.add.reduceat(counts, states.starts))
