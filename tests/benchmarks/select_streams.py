"""Selection from streams of columns and of rows."""

import time
import tracemalloc
import warnings
from functools import partial
from itertools import islice

import numpy as np
from river import feature_selection, stats
from selection_data import faster, load, ms, narrow_indices, rounded, run, timed
from skfeature.function.streaming.alpha_investing import alpha_investing
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import ShuffleSplit, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

import pgfs
from pgfs.selection.streaming import METHODS

warnings.filterwarnings("ignore", ".* kept none")


def investing(data):
    """Alpha-investing against skfeature-chappers. Target: the same features, 100x."""
    yield "Table", "Milliseconds", "Faster by", "Features"
    for name in "leukemia", "dexter":
        X, y = load(data, name)
        ours, fitted = timed(partial(pgfs.StreamingSelector("alpha-investing").fit, X, y))
        dense = X.toarray() if name == "dexter" else X
        seconds, theirs = timed(partial(alpha_investing, dense, y, 0.5, 0.5), warm=False)
        yield (
            name,
            ms(ours),
            faster(ours, seconds),
            "the same" if np.array_equal(theirs, fitted.indices_) else "OTHERS",
        )


def splits(X):
    return ShuffleSplit(5, train_size=1400, random_state=0).split(X)


def words(data):
    """BASEHOCK as presence, five splits (OSFS: one). The default's targets: 100, 0.85, and 2 shuffled."""
    X, y = load(data, "BASEHOCK")
    X, random = (X > 0).astype(float), np.random.default_rng(0)
    yield "`method`", "Kept", "Accuracy", "Seconds", "Kept when shuffled: mean, most"
    for method in METHODS:
        selector, sizes, scores, start = pgfs.StreamingSelector(method), [], [], time.process_time()
        for train, test in islice(splits(X), 1 if "osfs" in method else 5):
            kept = selector.fit(X[train], y[train]).indices_
            sizes.append(len(kept))
            scores.append(
                LogisticRegression().fit(X[train][:, kept], y[train]).score(X[test][:, kept], y[test])
            )
        seconds = (time.process_time() - start) / len(sizes)
        shuffled = [
            len(selector.fit(X, random.permutation(y)).indices_)
            for _ in range(50 if method in METHODS[:2] else 3)
        ]
        chance = f"{np.mean(shuffled):.2f}, {max(shuffled)}"
        yield f'`"{method}"`', f"{np.mean(sizes):.0f}", f"{np.mean(scores):.3f}", rounded(seconds), chance


def counts(data):
    """The default on BASEHOCK's raw word counts, and on harder versions of them. Targets as for `words`."""
    (X, y), random = load(data, "BASEHOCK"), np.random.default_rng(0)
    tables = {
        "Word counts": (X, y),
        "A third of the words": (X[:, np.sort(random.permutation(X.shape[1])[:1600])], y),
        "7% of the labels wrong": (X, np.where(random.random(len(y)) < 0.07, y.min() + y.max() - y, y)),
    }
    yield "Table", "Kept", "Accuracy", "With all the words", "Most kept in 50 shuffles"
    selector, model = pgfs.StreamingSelector(), LogisticRegression(max_iter=1000)
    for name, (X, y) in tables.items():
        found = cross_validate(make_pipeline(selector, model), X, y, cv=splits(X), return_estimator=True)
        kept = np.mean([len(one[0].indices_) for one in found["estimator"]])
        everything = cross_val_score(model, X, y, cv=splits(X)).mean()
        chance = max(len(selector.fit(X, random.permutation(y)).indices_) for _ in range(50))
        yield name, f"{kept:.0f}", f"{found['test_score'].mean():.3f}", f"{everything:.3f}", chance


def shuffles(data):
    """Columns kept in 50 shuffles of the labels, and with the true labels."""
    random = np.random.default_rng(0)
    yield "Table", *(f'`"{method}"`' for method in METHODS[:2])
    for name in "leukemia", "lymphoma", "dexter", "dorothea":
        (X, y), row = load(data, name), [name]
        for method in METHODS[:2]:
            kept = [
                len(pgfs.StreamingSelector(method).fit(X, labels).indices_)
                for labels in (y, *(random.permutation(y) for _ in range(50)))
            ]
            row.append(f"{kept[0]}, {np.mean(kept[1:]):.2f}")
        yield row


def million(data):
    """A million columns of 1,000 rows, ten of them useful. Target: flat memory, linear time."""
    random = np.random.default_rng(0)
    useful = random.normal(size=(10, 1000))
    y, selector, seconds = useful.sum(0) + random.normal(size=1000), pgfs.StreamingSelector(), 0.0
    yield "Columns", "Seconds", "Peak MB", "Kept", "Useful among them"
    tracemalloc.start()
    for block in range(1000):
        columns = random.random((1000, 1000))
        if block % 100 == 50:
            columns[:, 0] = useful[block // 100]
        seconds += timed(partial(selector.offer, columns, y), 0, warm=False)[0]
        if (block + 1) % 250 == 0:
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            found = sum(selector.indices_ % 100_000 == 50_000)
            yield (
                f"{selector.n_features_in_:,}",
                f"{seconds:.1f}",
                f"{peak:.0f}",
                len(selector.indices_),
                found,
            )
    tracemalloc.stop()


def batches(data):
    """partial_fit in batches of 256 against river's SelectKBest. Target: 100x in rows a second."""
    yield "Table, criterion", "Adding the batches", "And choosing once at the end"
    for name in "spambase", "madelon":
        X, y = load(data, name, "tables")
        rows = [dict(enumerate(row)) for row in X.tolist()]

        def river(rows=rows, y=y):
            peer = feature_selection.SelectKBest(stats.PearsonCorr(), k=10, use_abs=True)
            for row, label in zip(rows, y.tolist(), strict=True):
                peer.learn_one(row, label)

        def ours(criterion, choose, X=X, y=y):
            selector = pgfs.FilterSelector(criterion, k=10)
            for start in range(0, len(y), 256):
                selector.partial_fit(X[start : start + 256], y[start : start + 256])
            return selector.indices_ if choose else None

        seconds = timed(river, warm=False)[0]
        for criterion in "pearson", "mutual_information":
            times = [timed(partial(ours, criterion, choose))[0] for choose in (False, True)]
            rates = [f"{round(len(y) / spent, -3):,.0f} ({faster(spent, seconds)})" for spent in times]
            yield f"{name}, `{criterion}`", *rates


def one_pass(data):
    """BASEHOCK, 1,400 rows to train, five splits. Target: 0.95 for SOFS with 243 features."""
    X, y = load(data, "BASEHOCK")
    yield "Method", "k = 50", "k = 243", "Milliseconds at 243", "Against a pass of `SGDClassifier`"
    peer = SGDClassifier(penalty="l1", max_iter=1, tol=None)
    seconds = timed(lambda: peer.fit(normalize(narrow_indices(X)), y))[0]
    for label, options in {
        "OFS": {"method": "ofs"},
        "SOFS, `remember=False`": {"remember": False},
        "SOFS": {},
    }.items():
        models = [pgfs.OnlineSelector(k=k, **options) for k in (50, 243)]
        scores = [f"{cross_val_score(model, X, y, cv=splits(X)).mean():.3f}" for model in models]
        ours = timed(partial(models[1].fit, X, y))[0]
        yield label, *scores, ms(ours), faster(ours, seconds)


if __name__ == "__main__":
    run(__doc__, [investing, words, counts, shuffles, million, batches, one_pass])
