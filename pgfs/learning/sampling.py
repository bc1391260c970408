"""Random choices of rows that the learners share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Codes, Floats, Points, Rows
from pgfs._utils.folds import make_folds

_ENOUGH_HELD_OUT = 2400
_ENOUGH_OF_A_CLASS = 100
_ENOUGH_IN_MINORITY = 500
_MOST_HELD_OUT = 2500


def rows_by_class(classes: Codes, n_classes: int, most: int, rng: np.random.Generator) -> list[Rows]:
    """Each class's rows in a random order, cut short at `most`."""
    return [rng.permutation(np.flatnonzero(classes == label))[:most] for label in range(n_classes)]


def folds(
    classes: Codes, rng: np.random.Generator, groups: Any = None, cv: Any = None
) -> Iterator[tuple[Rows, Rows]]:
    """As much of `make_folds` as tuning a model needs: of a large table, only the first fold or two.

    A huge fold keeps all it can of its small classes, so its held-out rows need weights. A given `cv` is
    followed in full.
    """
    if cv is not None:
        yield from make_folds(cv, classes, groups, seed=rng)
        return
    n_units = len(classes) if groups is None else len(pd.unique(np.asarray(groups)))
    n_folds, n_held_out = min(n_units, 5 if len(classes) < 1500 else 4), 0
    minority = 1 - np.bincount(classes).max() / len(classes)
    for training, held_out in make_folds(n_folds, classes, groups, seed=rng):
        by_class = rows_by_class(classes[held_out], int(classes.max()) + 1, len(held_out), rng)
        share = _MOST_HELD_OUT / len(held_out)
        kept = [
            rows[
                : max(round(share * len(rows)), _ENOUGH_OF_A_CLASS, _ENOUGH_IN_MINORITY // len(by_class) * 2)
            ]
            for rows in by_class
        ]
        yield training, held_out[np.concatenate(kept)]
        n_held_out += len(held_out)
        if n_held_out >= _ENOUGH_HELD_OUT and n_held_out * minority >= _ENOUGH_IN_MINORITY:
            return


def fill_gaps(cells: NDArray[Any], classes: Codes, rng: np.random.Generator) -> NDArray[Any]:
    """A copy in which each gap, NaN or a negative code, has the value of a random row of its class.

    That keeps a column's spread, and invents no dependence between columns that are missing together.
    """
    filled = cells.copy()
    gaps = np.isnan(cells) if cells.dtype.kind == "f" else cells < 0
    by_class = np.argsort(classes, kind="stable")
    for column in np.flatnonzero(gaps.any(axis=0)):
        donors = by_class[~gaps[by_class, column]]
        empty = np.flatnonzero(gaps[:, column])
        first, stop = (classes[donors].searchsorted(classes[empty], side) for side in ("left", "right"))
        first, stop = np.where(first < stop, [first, stop], [[0], [len(donors)]])  # or of any class
        filled[empty, column] = cells[donors[rng.integers(first, stop)], column] if len(donors) else 0
    return filled


def class_shares(classes: Codes, n_classes: int) -> Floats:
    """Each class's share of the rows. One with no row counts as having half of one."""
    counts = np.maximum(np.bincount(classes, minlength=n_classes), 0.5)
    return counts / counts.sum()


def row_weights(classes: Codes, shares: Floats) -> Floats:
    """Weights that average one and give the classes these shares."""
    weights = (shares / class_shares(classes, len(shares)))[classes]
    return weights / weights.mean()


def rough_clusters(points: Points, n_clusters: int, rng: np.random.Generator) -> Points:
    """Memberships, rows by clusters, after a few rounds of k-means from random rows."""
    centres = points[rng.choice(len(points), n_clusters, replace=False)]
    for _ in range(3):
        nearest = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        members = np.eye(n_clusters, dtype=np.float32)[nearest]
        centres = members.T @ points / (members.sum(axis=0)[:, None] + 1e-6)
    return members


def memberships(log_joints: Points) -> Points:
    """The expectation step of EM, in place: a softmax that stays clear of slow, denormal floats."""
    log_joints -= log_joints.max(axis=1, keepdims=True)
    joints = np.exp(np.maximum(log_joints, -30, out=log_joints), out=log_joints)
    joints /= joints.sum(axis=1, keepdims=True)
    return joints
