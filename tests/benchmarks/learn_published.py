"""Features needed to reach published accuracies, and MONK-1 from its training file.

python tests/benchmarks/learn_published.py SHARED_FOLDER [german | spambase | monks1 ...] [--seed N]
"""

import numpy as np
from learning_support import SEED, chosen, points, read, splits
from printing import heading, row
from sklearn.model_selection import RepeatedStratifiedKFold

import pgfs

BUDGETS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 12)


def features_to_reach(level, folds):
    """Read off the mean curve, between its measured points."""
    curves = [
        points(pgfs.AcquisitionClassifier().fit(train, y), test, truth, BUDGETS)
        for train, test, y, truth in folds
    ]
    spent, accuracy = np.mean(curves, axis=0).T
    grid = np.linspace(spent[0], spent[-1], 2000)
    reached = grid[np.interp(grid, spent, accuracy) >= level]
    return level, f"{reached[0]:.2f}" if len(reached) else "never"


def cross_validation(X, y):
    for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=SEED).split(X, y):
        yield X.iloc[train], X.iloc[test], y.iloc[train], y.iloc[test]


def monks(seed):
    batch = (
        pgfs.AcquisitionClassifier(random_state=seed)
        .fit(*read("monks1_train"))
        .acquire_many(read("monks1")[0])
    )
    return f"{np.mean(batch.decisions == read('monks1')[1]):.3f}", f"{batch.costs.mean():.2f}"


if __name__ == "__main__":
    names = chosen(["german", "spambase", "monks1"])
    heading("Task", "Accuracy", "Mean features", "Published")
    if "german" in names:
        reached = features_to_reach(0.754, cross_validation(*read("german")))
        row("German credit, 10 by 5 folds", *reached, "5.85 features (IFCO)")
    if "spambase" in names:
        reached = features_to_reach(0.934, splits(*read("spambase")))
        row("Spambase, one split", *reached, "15 features (GDFS)")
    if "monks1" in names:
        for seed in range(SEED, SEED + 5):
            row(f"MONK-1 from its training file, seed {seed}", *monks(seed), "0.795 at 5.7 (SFCS)")
