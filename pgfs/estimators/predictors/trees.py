"""Boosted trees, fitted once on whole rows. `leaves` has them decide on any subset of the columns."""

from typing import Any, NamedTuple, Self

import numpy as np

from pgfs._utils.arrays import Codes, Floats, Points
from pgfs.learning.sampling import class_shares

_MOST_ROWS = 100_000
_MOST_TREES = 300
_MOST_ROUNDS = 100
MOST_LEAVES = 31


class Trees(NamedTuple):
    baseline: Floats
    classes: Codes
    """By node, as are the rest: the class whose margin its tree adds to. A node comes before its children."""
    columns: Codes
    """-1 at a leaf."""
    places: Codes
    """Within the tree: the node's own, and its left and right child's."""
    thresholds: Points
    amounts: Points
    """A leaf's value, or the share of the training rows that went left."""

    @classmethod
    def none(cls, n_classes: int) -> Self:
        nodes, amounts = np.empty(0, np.int32), np.empty(0, np.float32)
        return cls(np.zeros(n_classes), nodes, nodes, nodes.reshape(0, 3), amounts, amounts)


def fit_trees(points: Points, classes: Codes, n_classes: int, rng: np.random.Generator) -> Trees:
    from sklearn.ensemble import HistGradientBoostingClassifier

    rows = np.sort(rng.permutation(len(points))[:_MOST_ROWS])
    is_large, rounds = len(rows) > 1500, int(np.clip(_MOST_TREES / n_classes, 1, _MOST_ROUNDS))
    booster = HistGradientBoostingClassifier(
        max_iter=rounds,
        learning_rate=min((10 if is_large else 5) / rounds, 0.3),
        max_leaf_nodes=MOST_LEAVES if is_large else 8,
        min_samples_leaf=int(np.clip(len(rows) / 30, 2, 20)),
        l2_regularization=1.0,
        early_stopping=False,
        random_state=0,
    )
    return read_trees(booster.fit(points[rows], classes[rows]), class_shares(classes[rows], n_classes))


def read_trees(booster: Any, prior: Floats) -> Trees:
    """scikit-learn shows its trees only privately; a test holds this reading to its own predictions."""
    trees = [tree.nodes for each_class in booster._predictors for tree in each_class]
    lengths, nodes, present = [len(tree) for tree in trees], np.concatenate(trees), booster.classes_
    scored = present if len(present) > 2 else present[-1:]
    baseline = np.zeros(len(prior))
    baseline[scored] = booster._baseline_prediction.ravel()
    baseline[present] -= np.log(prior[present])
    own = np.concatenate([np.arange(length) for length in lengths])
    left_counts = nodes["count"][np.arange(len(nodes)) - own + nodes["left"]]
    return Trees(
        baseline,
        np.repeat(np.resize(scored, len(trees)), lengths).astype(np.int32),
        np.where(nodes["is_leaf"], -1, nodes["feature_idx"]).astype(np.int32),
        np.column_stack([own, nodes["left"], nodes["right"]]).astype(np.int32),
        nodes["num_threshold"].astype(np.float32),
        np.where(nodes["is_leaf"], nodes["value"], left_counts / nodes["count"]).astype(np.float32),
    )
