"""The latent-class network: class -> hidden component -> every feature.

Within a component the features are independent, so any subset of them is marginalised exactly, and with
many components the network still sees interactions. Each class is clustered by EM, several times over, and
all the clusterings are laid side by side as one mixture, which averages their errors away.

Cross-validation sets the capacity: how much the components are smoothed (all the way is naive Bayes), and
whether groups split on a few columns, or the leaves of decision trees, serve better than clusters.
"""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import log_softmax

from pgfs._utils.arrays import Flags, Floats, Points, Rows
from pgfs._utils.folds import Folds
from pgfs._utils.threads import in_parallel
from pgfs.graphs import Network
from pgfs.learning.components import MOST_BRANCHES, cluster, leaves, split, without_accidents
from pgfs.learning.sampling import class_shares, folds, memberships, rows_by_class
from pgfs.learning.states import Smoother, Smoothing, States
from pgfs.tables.coders import Coder, Hidden, Ignored
from pgfs.tables.coding import CodedTable, count

MOST_STATES = 64
"""A column with more hangs on the class itself, since no component has the rows to learn it."""
_PRIOR_ROWS = np.array([0.3, 1, 3, 10, 30, 100, 1000])
_ROWS_A_COMPONENT = 20
_MOST_COMPONENTS = 800
_FEWEST_COMPONENTS = 240
_MOST_ROWS_A_CLASS = 10_000
_OUTSIDE_A_LEAF = 0.002
_TEMPERATURES = (0.25, 0.5, 0.75, 1.0)

_WHILE_CLUSTERING = Smoothing(1, 0.18, 0.01)
LADDER = (
    Smoothing(0.1, 0.05, 0.01),
    Smoothing(0.5, 0.1, 0.01),
    Smoothing(1, 0.18, 0.01),
    Smoothing(2, 0.25, 0.2),
    Smoothing(5, 0.35, 0.3),
    Smoothing(15, 0.45, 0.4),
    Smoothing(60, 0.6, 0.4),
)


class Capacity(NamedTuple):
    kind: str
    """Of the components: "clusters", "splits" or "leaves"."""
    smoothing: Smoothing
    candidate: int = 0
    """Which of the candidate sets of columns the clusters are found on."""


def fit_latent_classes(
    table: CodedTable,
    rng: np.random.Generator,
    *,
    capacity: Capacity | None = None,
    prior: Floats | None = None,
    unused: Iterable[str] = (),
    joint: Flags | None = None,
    clustered: Flags | None = None,
) -> Network:
    """A latent-class network of a coded table. By default, cross-validation chooses its capacity.

    `prior` replaces the classes' shares. `unused` names columns that the network accepts and ignores. Only
    the `joint` columns hang on the component, and the others on the class. Clusters are found on the
    `clustered` ones.

    >>> from pgfs import posterior
    >>> from pgfs.tables.coding import code_table
    >>> a, b = np.random.default_rng(0).random((2, 400)) < 0.5
    >>> network = fit_latent_classes(code_table({"a": a, "b": b}, a ^ b), np.random.default_rng(0))
    >>> posterior(network, "class", {"a": True, "b": False}).round(1).tolist()
    [0.0, 1.0]
    """
    joint = table.sizes <= MOST_STATES if joint is None else joint
    kind, smoothing, _ = capacity or choose_capacity(table, rng, joint=joint)
    inside = table.columns(np.flatnonzero(joint).tolist())
    by_class, blocks = np.eye(table.n_classes), []
    if joint.any():
        mixture = _Mixture(inside, kind, rng, None if clustered is None else clustered[joint])
        by_class = mixture.shares
        blocks = np.split(mixture.emissions(smoothing), mixture.states.starts[1:])
    coders: dict[str, Coder] = {name: Ignored(name, "unused") for name in unused}
    tables: dict[str, Any] = {name: (coder.states, [], [1.0]) for name, coder in coders.items()}
    target, hidden = table.target.variable, "component"
    while hidden.casefold() in {name.strip().casefold() for name in (target, *table.names, *coders)}:
        hidden += "_"
    coders |= {target: table.target, hidden: Hidden(hidden, range(by_class.shape[1]))}
    coders |= zip(table.names, table.coders, strict=True)
    shares = class_shares(table.classes, table.n_classes) if prior is None else prior
    tables[target] = table.target.states, [], shares
    tables[hidden] = coders[hidden].states, [target], by_class
    emissions = dict(zip(inside.names, blocks, strict=True))
    for at, (name, size) in enumerate(zip(table.names, table.sizes, strict=True)):
        if joint[at]:
            tables[name] = coders[name].states, [hidden], emissions[name].T
        else:
            counts = count(np.column_stack([table.classes, table.codes[:, at]]), [table.n_classes, size])
            tables[name] = coders[name].states, [target], _given_class(counts)
    return Network.from_tables(tables, coders=coders)


def _given_class(counts: Floats) -> Floats:
    """A column's distribution in each class. Each state's classes are drawn towards the usual shares.

    How far is what best predicts each row's class from the other rows.
    """
    shares = counts.sum(axis=1, keepdims=True) + 0.5
    sizes = counts.sum(axis=0)
    priors = _PRIOR_ROWS[:, None, None]
    shares /= shares.sum()
    fits = counts * np.log(((counts - 1).clip(0) + priors * shares) / ((sizes - 1).clip(0) + priors))
    rows = _PRIOR_ROWS[fits.sum(axis=(1, 2)).argmax()]
    joint = (counts + rows * shares) / (sizes + rows) * (sizes + 0.5)
    return joint / joint.sum(axis=1, keepdims=True)


def choose_capacity(
    table: CodedTable,
    rng: np.random.Generator,
    n_jobs: int | None = None,
    splits: Folds | None = None,
    joint: Flags | None = None,
    candidates: Sequence[Flags] = (),
) -> Capacity:
    """The one that best predicts held-out rows from some of their columns, as a policy would have to."""
    if joint is not None:
        if not joint.any():
            return Capacity("clusters", LADDER[-1])
        table = table.columns(np.flatnonzero(joint).tolist())
        candidates = [own[joint] for own in candidates]
    kinds: list[tuple[str, Any]] = [("clusters", own) for own in candidates] or [("clusters", None)]
    kinds += [("splits", None), ("leaves", None)] if np.median(table.sizes) <= MOST_BRANCHES else []
    splits = list(folds(table.classes, rng)) if splits is None else splits
    seeded = [(*rows, own) for rows, own in zip(splits, rng.spawn(len(splits)), strict=True)]
    by_fold = in_parallel(lambda fold: _held_out_fits(table, kinds, *fold), seeded, n_jobs)
    fits = np.sum([*by_fold], axis=0).max(axis=1)
    kind, rung = divmod(int(fits.argmax()), len(LADDER))
    return Capacity(kinds[kind][0], LADDER[rung], kind if kind < len(candidates) else 0)


def _held_out_fits(
    table: CodedTable,
    kinds: Sequence[tuple[str, Any]],
    training: Rows,
    held_out: Rows,
    rng: np.random.Generator,
) -> Floats:
    """Log likelihoods by capacity and temperature. The latter, because a posterior can be recalibrated."""
    mixtures = [_Mixture(table.rows(training), kind, rng, clustered) for kind, clustered in kinds]
    rows = rng.choice(held_out, min(8 * len(held_out), 1500))
    shown = rng.random((len(rows), len(table.names))) < rng.uniform(0.1, 0.9, (len(rows), 1))
    cells = mixtures[0].states.one_hot(np.where(shown, table.codes[rows], -1))
    log_prior, fits = np.log(class_shares(table.classes, table.n_classes)), []
    for mixture, smoothing in product(mixtures, LADDER):
        likelihoods = memberships(cells @ np.log(mixture.emissions(smoothing))) @ mixture.shares.T
        evidence = np.log(likelihoods / likelihoods.sum(axis=1, keepdims=True) + 1e-4)
        logs = log_softmax(log_prior + np.multiply.outer(_TEMPERATURES, evidence), axis=2)
        fits.append(logs[:, np.arange(len(rows)), table.classes[rows]].sum(axis=1))
    return np.array(fits)


class _Mixture:
    """The components' expected counts, which can be smoothed in any way afterwards."""

    def __init__(
        self, table: CodedTable, kind: str, rng: np.random.Generator, clustered: Flags | None
    ) -> None:
        self.states = states = States(table)
        clustered = np.ones(len(table.names), bool) if clustered is None else clustered
        by_class = rows_by_class(table.classes, table.n_classes, _MOST_ROWS_A_CLASS, rng)
        cells = [states.one_hot(table.codes[rows]) for rows in by_class]
        self.regions: Points | float = 1.0
        if kind == "leaves":
            in_leaf, regions = leaves(
                sparse.vstack(cells), table.classes[np.concatenate(by_class)], states, rng
            )
            members = np.split(in_leaf, np.cumsum([len(rows) for rows in by_class[:-1]]))
            reached = [np.flatnonzero(own.any(axis=0)) if len(own) else [0] for own in members]
            members = [own[:, kept] for own, kept in zip(members, reached, strict=True)]
            self.regions = regions[:, np.concatenate(reached)] + _OUTSIDE_A_LEAF
        elif kind == "splits":
            members = [split(table.codes[rows], states) for rows in by_class]
        else:
            some = table.columns(np.flatnonzero(clustered).tolist())
            smoother = Smoother(States(some), _WHILE_CLUSTERING)
            members = _clusters(
                [smoother.states.one_hot(some.codes[rows]) for rows in by_class], smoother, rng
            )
        self.class_counts = [own.sum(axis=0)[:, None] for own in cells]
        self.counts = [own.T @ parts for own, parts in zip(cells, members, strict=True)]
        # A column that did not shape the components differs among them mostly by chance.
        is_passive = (~clustered[states.column, None] & (kind == "clusters")) | (kind == "splits")
        if is_passive.any():
            self.counts = [np.where(is_passive, without_accidents(own, states), own) for own in self.counts]
        sizes = [own.sum(axis=0) + 1e-6 for own in members]
        self.shares = block_diag(*(own / own.sum() for own in sizes))
        """Classes by components."""

    def emissions(self, smoothing: Smoothing) -> Points:
        """States by components."""
        smoother = Smoother(self.states, smoothing)
        pairs = zip(self.counts, self.class_counts, strict=True)
        smoothed = np.hstack(
            [smoother.emissions(counts, smoother.typical(totals)) for counts, totals in pairs]
        )
        return self.states.normalised(smoothed * self.regions)


def _clusters(by_class: list[sparse.csr_array], smoother: Smoother, rng: np.random.Generator) -> list[Points]:
    """Each class's memberships. Fewer rows get smaller components, and more runs of EM to average."""
    total = sum(cells.shape[0] for cells in by_class)
    rows_each = max(min(_ROWS_A_COMPONENT, total / 40), 2 * total / _MOST_COMPONENTS, 4)
    runs = range(int(np.clip(_FEWEST_COMPONENTS * rows_each / total, 2, 8)))
    return [
        np.hstack([cluster(cells, n_components, smoother, rng) for _ in runs])
        if (n_components := round(cells.shape[0] / rows_each)) > 1
        else np.ones((cells.shape[0], 1), np.float32)
        for cells in by_class
    ]
