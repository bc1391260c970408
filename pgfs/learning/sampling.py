"""Random choices of rows that the learners share."""

from collections.abc import Iterator

import numpy as np

from pgfs._utils.arrays import Codes, Floats, Points, Rows

_ENOUGH_HELD_OUT = 2400
_ENOUGH_OF_A_CLASS = 100
_MOST_HELD_OUT = 2500


def rows_by_class(classes: Codes, n_classes: int, most: int, rng: np.random.Generator) -> list[Rows]:
    """Each class's rows in a random order, cut short at `most`."""
    return [rng.permutation(np.flatnonzero(classes == label))[:most] for label in range(n_classes)]


def folds(classes: Codes, rng: np.random.Generator) -> Iterator[tuple[Rows, Rows]]:
    """Stratified training and held-out rows. A large table needs only the first fold or two.

    A huge fold keeps all it can of its small classes, so its held-out rows need weights.
    """
    n_folds = min(len(classes), 5 if len(classes) < 1500 else 4)
    dealt = np.lexsort((rng.random(len(classes)), classes))
    for fold in range(n_folds):
        held_out = dealt[fold::n_folds]
        training = np.setdiff1d(dealt, held_out)
        by_class = rows_by_class(classes[held_out], int(classes.max()) + 1, len(held_out), rng)
        share = _MOST_HELD_OUT / len(held_out)
        kept = [rows[: max(round(share * len(rows)), _ENOUGH_OF_A_CLASS)] for rows in by_class]
        yield training, held_out[np.concatenate(kept)]
        if (fold + 1) * len(held_out) >= _ENOUGH_HELD_OUT:
            return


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
