"""Embedded selection against its fastest peers, and how every selector that fits a model grows."""
# ruff: noqa: RUF001

import resource
import subprocess
import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np
from celer import celer_path
from scipy import sparse
from selection_data import faster, load, ms, narrow_indices, rounded, run, timed
from sklearn.datasets import make_classification, make_regression
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import (
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    MultiTaskLassoCV,
    RidgeCV,
)
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale

import pgfs

warnings.simplefilter("ignore")  # the peers', about convergence


def scaled(X):
    return scale(X.astype(float), with_mean=not sparse.issparse(X))


def liblinear(X, y, strengths):
    Cs = 1 / strengths / len(y)
    LogisticRegressionCV(Cs=Cs, l1_ratios=[1], solver="liblinear", scoring="neg_log_loss").fit(scaled(X), y)


def celer(X, y, strengths):
    """It fits no intercept, and is not asked to score the held-out rows."""
    X, signs = scaled(X), np.where(y == y[0], 1.0, -1.0)
    for rows in np.arange(len(y)), *(train for train, _ in StratifiedKFold().split(X, y)):
        celer_path(X[rows], signs[rows], "logreg", alphas=strengths * len(rows), tol=1e-4)


def lasso(X, y, strengths):
    LassoCV(alphas=strengths).fit(scaled(X), scale(y))


def multi_task(X, y, strengths):
    MultiTaskLassoCV(alphas=strengths).fit(scaled(X), np.eye(y.max() + 1)[y])


def ridge(X, y, strengths):
    SelectFromModel(RidgeCV(strengths * len(y)), max_features=10).fit(scaled(X), y)


def paths(data):
    """Five folds choose the strength. Each peer standardises the columns, and tries the same strengths."""
    logistic = {"liblinear": liblinear, "celer": celer}
    words, topics = load(data, "BASEHOCK")
    four_classes = make_classification(3000, 100, n_informative=10, n_classes=4, random_state=0)
    tall, wide = (make_regression(*shape, noise=50, random_state=0) for shape in [(40_000, 50), (300, 3000)])
    jobs = [
        ("4,000 × 20", "l1", make_classification(4000, 20, n_informative=6, random_state=0), logistic),
        ("spambase", "l1", load(data, "spambase", "tables"), {"liblinear": liblinear}),
        ("leukemia", "l1", load(data, "leukemia"), logistic),
        ("BASEHOCK, sparse", "l1", (narrow_indices(words), topics), logistic),
        ("40,000 × 50, numbers", "l1", tall, {"`LassoCV`": lasso}),
        ("300 × 3,000, numbers", "l1", wide, {"`LassoCV`": lasso}),
        ("3,000 × 100, four classes", "l21", four_classes, {"`MultiTaskLassoCV`": multi_task}),
        ("40,000 × 50, numbers", "ridge", tall, {"`RidgeCV`": ridge}),
        ("300 × 3,000, numbers", "ridge", wide, {"`RidgeCV`": ridge}),
    ]
    yield "Table", "`penalty`", "Milliseconds", "Faster by"
    for name, penalty, (X, y), peers in jobs:
        ours, fitted = timed(partial(pgfs.EmbeddedSelector(penalty).fit, X, y), 0.3)
        strengths = fitted.path_.index.to_numpy(copy=True)
        times = {label: timed(partial(peer, X, y, strengths), 0.3, False)[0] for label, peer in peers.items()}
        yield (
            name,
            f'`"{penalty}"`',
            ms(ours),
            ", ".join(f"{faster(ours, times[one])} {one}" for one in times),
        )
    X, y = load(data, "spambase", "tables")
    ours = timed(partial(pgfs.EmbeddedSelector(k=10).fit, X, y), 0.3)[0]
    seconds = timed(lambda: RFE(LogisticRegression(), n_features_to_select=10).fit(scaled(X), y), 0.3, False)[
        0
    ]
    yield "spambase, k=10", '`"l1"`', ms(ours), f"{faster(ours, seconds)} `RFE`"


def command(data):
    """`pgfs select` on spambase, against a script that reads it with pandas. Whole processes."""
    path = data / "tables" / "spambase.csv.gz"
    opening = (
        "import sys, pandas; "
        "from sklearn import feature_selection as f, linear_model as l, naive_bayes as n; "
        "X = pandas.read_csv(sys.argv[1]); y = X.pop(X.columns[-1]); "
    )
    scripts = {
        "-m forward -k 5": "f.SequentialFeatureSelector(n.GaussianNB(), n_features_to_select=5).fit(X, y)",
        "-m l1": "l.LogisticRegressionCV(l1_ratios=[1], solver='liblinear').fit((X - X.mean()) / X.std(), y)",
    }

    def seconds(*arguments):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    yield "`pgfs select`", "Seconds", "Against a scikit-learn script"
    for options, script in scripts.items():
        ours = min(seconds("-m", "pgfs", "select", path, *options.split()) for _ in range(2))
        yield f"`{options}`", rounded(ours), faster(ours, seconds("-c", opening + script, path))


def planted(n_rows, n_columns, n_classes):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(n_rows, n_columns)), random.integers(n_classes, size=n_rows)
    X[:, :10] += random.normal(0, 0.6, (n_classes, 10))[y]
    return X, y


def in_a_tree(X, y):
    tree = pgfs.Hierarchy.from_parents({label: f"pair {label // 2}" for label in range(y.max() + 1)})
    pgfs.HierarchicalSelector(tree, relation="family").fit(X, y)


def growth(data):
    """Milliseconds and peak MB on 2,000 rows by 50 columns in four classes, and with ten times each."""
    jobs = {
        "Forward, `GaussianNB`, k=10": pgfs.WrapperSelector(GaussianNB(), k=10).fit,
        '`"l1"`': pgfs.EmbeddedSelector().fit,
        '`"l21"`': pgfs.EmbeddedSelector("l21").fit,
        "`HierarchicalSelector`, family": in_a_tree,
        "`StreamingSelector`": pgfs.StreamingSelector().fit,
        "`OnlineSelector`": pgfs.OnlineSelector().fit,
        "`suggest_cells`": lambda X, y: pgfs.suggest_cells(
            np.where(X * 99 % 1 < 0.2, X, np.nan), y, budget=500
        ),
    }
    tables = [planted(*shape) for shape in [(2000, 50, 4), (20_000, 50, 4), (2000, 500, 4), (2000, 50, 40)]]
    yield "Job", "2,000 × 50, four classes", "Rows × 10", "Columns × 10", "Classes × 10"
    for name, job in jobs.items():
        row = [name]
        for table in tables:
            job(*planted(200, 10, 4))
            seconds = timed(partial(job, *table), 0.1, warm=False)[0]
            tracemalloc.start()
            job(*table)
            row.append(f"{ms(seconds)} ms, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
            tracemalloc.stop()
        yield row


if __name__ == "__main__":
    run(__doc__, [paths, command, growth])
