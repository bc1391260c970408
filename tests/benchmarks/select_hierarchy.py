"""Hierarchical selection on the protein folds of Zhao et al., and on SAIAPR's image regions."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from hiclass import LocalClassifierPerParentNode
from selection_data import faster, load, ms, run, timed
from sklearn.linear_model import MultiTaskLasso
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC

import pgfs

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.selection import references

PUBLISHED = {
    None: (0.689, 0.862),
    "parent": (0.688, 0.860),
    "sibling": (0.688, 0.860),
    "family": (0.689, 0.861),
    "all": (0.691, 0.860),
}
SVM = SVC(kernel="linear")


def problem(data, name):
    tree = pgfs.Hierarchy.from_parents(pd.read_csv(data / "hierarchy" / f"{name}_tree.csv"))
    return tree, load(data, f"{name}_train", "hierarchy"), load(data, f"{name}_test", "hierarchy")


def marks(truth, predicted, tree):
    return f"{(truth == predicted).mean():.3f} / {pgfs.hierarchical_f1(truth, predicted, tree):.3f}"


class Frozen(pgfs.HierarchicalSelector):
    """A fitted selector that a classifier cannot refit."""

    def __sklearn_clone__(self):
        return self

    def fit(self, X, y, *others):
        return self if hasattr(self, "indices_") else super().fit(X, y)


def speed(data):
    """The family regulariser, unscaled, against ten sweeps of the explicit-inverse iteration. Target: 10x."""
    yield "Data", "Milliseconds", "Faster by", "Objective, ours and theirs"
    for name in "DD", "F194":
        tree, (X, y), _ = problem(data, name)
        ours, fitted = timed(
            partial(pgfs.HierarchicalSelector(tree, relation="family", scale=False).fit, X, y)
        )
        tables = references.node_tables(tree, X, y)
        seconds, weights = timed(
            partial(references.by_explicit_inverse, tree, tables, 10, 1, 1, sweeps=10), warm=False
        )
        objectives = [
            references.tree_objective(tree, tables, found, 10, 1, 1) for found in (fitted.weights_, weights)
        ]
        yield name, ms(ours), faster(ours, seconds), "{:.2f}, {:.2f}".format(*objectives)


def peers(data):
    """The default selector against a MultiTaskLasso at each node, and the classifier against HiClass."""
    yield "Data", "Selecting", "Against `MultiTaskLasso`", "Fitting and predicting", "Against HiClass"
    for name in "DD", "F194":
        tree, (X, y), (X_test, _) = problem(data, name)
        tables = references.node_tables(tree, scale(X), y).values()
        paths = np.array([tree.path(label)[1:] for label in y]).astype(str)
        ours, theirs = (
            pgfs.HierarchicalClassifier(tree, GaussianNB()),
            LocalClassifierPerParentNode(GaussianNB()),
        )

        def lassos(tables=tables):
            return [MultiTaskLasso(5 / len(rows)).fit(rows, taken[:, taken.any(0)]) for rows, taken in tables]

        def classify(model, labels, X=X, X_test=X_test):
            return model.fit(X, labels).predict(X_test)

        selecting, classifying = (
            timed(partial(pgfs.HierarchicalSelector(tree).fit, X, y))[0],
            timed(partial(classify, ours, y))[0],
        )
        yield (
            name,
            f"{ms(selecting)} ms",
            faster(selecting, timed(lassos, warm=False)[0]),
            f"{ms(classifying)} ms",
            faster(classifying, timed(partial(classify, theirs, paths), warm=False)[0]),
        )


def authors_folds(n_rows):
    """The ten folds that MATLAB's `rand('seed', 1); crossvalind('Kfold', n_rows, 10)` gives.

    That generator is Lehmer's, from the state 65536. Its first ten draws only name the folds.
    """
    draws = [2**16 * pow(16807, step, 2**31 - 1) % (2**31 - 1) for step in range(11, 11 + n_rows)]
    return PredefinedSplit(np.ceil(10 * (np.argsort(np.argsort(draws)) + 1) / n_rows))


def published(data):
    """DD, unscaled, 10% of the features, a linear SVM at each node: accuracy / hierarchical F1."""
    tree, (X, y), (X_test, y_test) = problem(data, "DD")
    yield (
        "`relation`",
        "Train, then test",
        "The authors' protocol",
        "Published",
        "Accuracy on ten other draws",
        "The root's first six",
    )
    for relation, figures in PUBLISHED.items():
        selector = tree if relation == "all" else Frozen(tree, 0.1, relation=relation, scale=False).fit(X, y)
        model = pgfs.HierarchicalClassifier(selector, SVM)
        splitters = (
            authors_folds(len(y_test)),
            *(KFold(10, shuffle=True, random_state=seed) for seed in range(10)),
        )
        theirs, *others = (cross_val_predict(model, X_test, y_test, cv=folds) for folds in splitters)
        draws = (np.array(others) == y_test).mean(1)
        yield (
            "All features" if selector is tree else f"`{relation}`",
            marks(y_test, model.fit(X, y).predict(X_test), tree),
            marks(y_test, theirs, tree),
            "{:.3f} / {:.3f}".format(*figures),
            f"{draws.mean():.3f} ({draws.min():.3f} to {draws.max():.3f})",
            "" if selector is tree else " ".join(map(str, selector.indices_[tree.root][:6])),
        )


def defaults(data):
    """10% of the features, a scaled linear SVM at each node: accuracy / hierarchical F1 on the test file."""
    problems = {name: problem(data, name) for name in ("DD", "F194", "SAIAPR")}
    selectors = {
        "Default": pgfs.HierarchicalSelector,
        '`relation="family"`': partial(pgfs.HierarchicalSelector, relation="family"),
        "`scale=False`": partial(pgfs.HierarchicalSelector, scale=False),
        '`criterion="fisher_score"`': partial(pgfs.HierarchicalSelector, criterion="fisher_score"),
        "All features": lambda tree: tree,
    }
    yield "Selector", *problems
    for label, selector in selectors.items():
        row = [label]
        for tree, train, (X_test, y_test) in problems.values():
            model = pgfs.HierarchicalClassifier(selector(tree), make_pipeline(StandardScaler(), SVM))
            within = cross_val_score(model, *train, cv=KFold(3, shuffle=True, random_state=0)).mean()
            row.append(f"{marks(y_test, model.fit(*train).predict(X_test), tree)} ({within:.3f})")
        yield row


def flat(data):
    """By node against flat selection of as many features a row, with logistic regression, on test rows."""
    yield "Data", "`k`", "Features a row", "Features in all", "By node", "Flat"
    for name in "DD", "F194", "SAIAPR":
        tree, train, (X_test, y_test) = problem(data, name)
        for k in 0.02, 0.1, "auto":
            by_node = pgfs.HierarchicalClassifier(pgfs.HierarchicalSelector(tree, k)).fit(*train)
            a_row = round(by_node.features_used(X_test).sum(axis=1).mean())
            one_set = pgfs.HierarchicalClassifier(pgfs.HierarchicalSelector(k=a_row)).fit(*train)
            scores = (marks(y_test, model.predict(X_test), tree) for model in (by_node, one_set))
            yield name, f"`{k!r}`".replace("'", '"'), a_row, by_node.selector_.get_support().sum(), *scores


if __name__ == "__main__":
    run(__doc__, [speed, peers, published, defaults, flat])
