"""What each empty cell of a training table is expected to add, under naive Bayes.

This follows Melville, Saar-Tsechansky, Provost and Mooney (2005), reconstructed without their text or code.
"""

import numpy as np
from scipy.special import softmax

from pgfs._utils.arrays import Codes, Flags, Floats
from pgfs.learning.sampling import class_shares
from pgfs.tables.coding import CodedTable, count

MOST_STATES = 5
_SHRINKAGE = 10.0
"""Imaginary rows, with the column's pooled frequencies, that each class gets."""
_OPTIMISM = 2.0
"""Shrunken tables understate a column, so each gets credit for what its few rows may have hidden."""


def expected_gains(table: CodedTable, optimism: float = _OPTIMISM) -> Floats:
    """By row and column: the expected rise in log P(the row's class | its cells), if the cell were bought.

    The value is drawn from its class's table, and counted into that table. So a cell gains most in a row
    that the model gets wrong, and in a column that is telling or little known.
    """
    columns = [_few_states(column) for column in table.codes.T]
    # A column that has shown one value, or none, may yet show another.
    counts = [
        count(np.column_stack([column, table.classes]), [max(int(column.max()) + 1, 2), table.n_classes])
        for column in columns
    ]
    logs = np.tile(np.log(class_shares(table.classes, table.n_classes)), (len(table.classes), 1))
    for column, own in zip(columns, counts, strict=True):
        logs[column >= 0] += np.log(_likelihoods(own))[column[column >= 0]]
    posteriors, gains = softmax(logs, axis=1), np.empty(table.codes.shape, order="F")
    classes = table.classes.astype(np.intp)
    belief = posteriors[np.arange(len(classes)), classes]
    for position, own in enumerate(counts):
        # Arrays are states by classes, and then states by rows.
        shown, others = _likelihoods(own, 1, 1), _likelihoods(own, 0, 1)
        evidence = others @ posteriors.T + (shown - others).take(classes, 1) * belief
        rises = np.log(shown.take(classes, 1) / evidence) * _likelihoods(own).take(classes, 1)
        gains[:, position] = rises.sum(0) + optimism * (1 - belief) / (own.sum(0) + _SHRINKAGE)[classes]
    return np.maximum(gains, 0)


def diminished(scores: Floats, known: Flags, classes: Codes) -> Floats:
    """Scores that allow for the better cells of the same column and class having been bought first.

    A table's error falls as one over its rows, and so what a further row adds falls as the square.
    """
    scores = scores.copy()
    for label in np.unique(classes):
        rows = classes == label
        ahead = np.argsort(np.argsort(-scores[rows], axis=0), axis=0)
        so_far = known[rows].sum(axis=0) + _SHRINKAGE
        scores[rows] *= (so_far / (so_far + ahead)) ** 2
    return scores


def _likelihoods(counts: Floats, in_class: int = 0, in_all: int = 0) -> Floats:
    """P(state | class), if that state had been seen so many more times in that class, and in all."""
    pooled = (counts.sum(axis=1, keepdims=True) + 1 + in_all) / (counts.sum() + len(counts) + in_all)
    return (counts + in_class + _SHRINKAGE * pooled) / (counts.sum(axis=0) + in_class + _SHRINKAGE)


def _few_states(codes: Codes) -> Codes:
    """Rare categories are merged, or a column would look valuable just for having many."""
    if codes.max() < MOST_STATES:
        return codes
    ranks = np.argsort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable"))
    return np.where(codes >= 0, np.minimum(ranks, MOST_STATES - 1)[np.maximum(codes, 0)], codes)
