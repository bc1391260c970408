"""The time to decide, beside boosting on all columns; and the time and memory to fit awkward tables.

python tests/benchmarks/learn_speed.py SHARED_FOLDER [deciding | fitting | TABLE ...] [--seed N]

Peak memory is read from /proc, so fitting needs Linux.
"""

import multiprocessing
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from learning_support import SEED, chosen, read, splits, timed, warm_up
from lightgbm import LGBMClassifier
from printing import heading, row
from sklearn.ensemble import HistGradientBoostingClassifier

import pgfs

PATIENCE = 300
"""Seconds on the clock, after which a fit is given up."""


def weak_signals(rows, columns):
    """Normal columns that each say a little about two classes, and two that inform together."""
    rng = np.random.default_rng(SEED)
    X = rng.normal(size=(rows, columns))
    log_odds = 2 * X @ rng.normal(size=columns) / np.sqrt(columns) + X[:, 0] * X[:, -1]
    return pd.DataFrame(X).add_prefix("x"), (rng.logistic(size=rows) < log_odds).astype(int)


def spambase():
    train, test, y, _ = next(splits(*read("spambase")))
    return pgfs.AcquisitionClassifier(mean_budget=5), train, y, test


def panels():
    """100 free columns and three panels of ten, with the money for half of them."""
    X, y = weak_signals(220_000, 130)
    sold = {f"panel {k}": (price, X.columns[100 + k :: 3]) for k, price in enumerate([2, 3, 5])}
    costs = pgfs.Costs(dict.fromkeys(X.columns[:100], 0), panels=sold)
    return pgfs.AcquisitionClassifier(costs, mean_budget=5), X[:20_000], y[:20_000], X[20_000:]


def wide_panel(width):
    X, y = weak_signals(3000, 5 + width)
    costs = pgfs.Costs(dict.fromkeys(X.columns[:5], 1), panels={"assay": (10, X.columns[5:])})
    return pgfs.AcquisitionClassifier(costs, error_cost=200), X[:2000], y[:2000], X[2000:]


def many_classes(rows):
    rng = np.random.default_rng(SEED)
    y = rng.integers(500, size=rows + 1000)
    X = pd.DataFrame(2 * rng.normal(size=(500, 20))[y] + rng.normal(size=(len(y), 20))).add_prefix("x")
    return pgfs.AcquisitionClassifier(), X[:rows], y[:rows], X[rows:]


def lookahead():
    warm_up(pgfs.AcquisitionClassifier(policy="lookahead"), widths=[3])
    train, test, y, _ = next(splits(*read("german")))
    return pgfs.AcquisitionClassifier(policy="lookahead"), train, y, test


def mll():
    return pgfs.AcquisitionClassifier(), *read("mll_train"), read("mll_test")[0]


DECIDING = {"spambase": spambase, "panels": panels}
FITTING = {
    "mll": mll,
    "panel_of_100": partial(wide_panel, 100),
    "panel_of_400": partial(wide_panel, 400),
    "500_classes_small": partial(many_classes, 12_500),
    "500_classes": partial(many_classes, 50_000),
    "german_lookahead": lookahead,
}


def microseconds(works, count):
    """Medians of runs in turn, so that all see the same load."""
    runs = [[timed(work)[1] for work in works] for _ in range(15 if count < 10_000 else 3)]
    ours, lightgbm, boosting = 1e6 / count * np.median(runs, axis=0)
    return f"{ours:.1f} µs", f"{lightgbm:.1f} µs", f"{ours / lightgbm:.2f}", f"{boosting:.1f} µs"


def time_deciding(name):
    model, train, y, test = DECIDING[name]()
    model.fit(train, y)
    peers = LGBMClassifier(n_jobs=1, verbose=-1), HistGradientBoostingClassifier(random_state=0)
    peers = [peer.fit(train.to_numpy(), y) for peer in peers]
    array, cases = np.ascontiguousarray(test), test[:200].to_dict("records")

    def one_by_one(peer):
        return [peer.predict(case[None]) for case in array[: len(cases)]]

    singly = [
        lambda: [model.acquire(case).decision for case in cases],
        *(partial(one_by_one, peer) for peer in peers),
    ]
    together = [lambda: model.acquire_many(test).decisions, *(partial(peer.predict, array) for peer in peers)]
    row(name, "`acquire`", *microseconds(singly, len(cases)))
    row(name, "`acquire_many`", *microseconds(together, len(test)))


def fit_and_measure(name):
    warm_up()
    model, train, y, test = FITTING[name]()
    _, fitting = timed(model.fit, train, y)
    _, deciding = timed(model.predict, test)
    # getrusage would count the parent's peak too.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20
    size = f"{len(train):,} by {train.shape[1]:,}"
    return size, f"{fitting:.1f} s", f"{1e3 * deciding / len(test):.2f} ms", f"{peak:.2f} GB"


def time_fitting(name):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            row(name, *pool.apply_async(fit_and_measure, [name]).get(PATIENCE))
        except multiprocessing.TimeoutError:
            row(name, "", f"unfinished after {PATIENCE} s", "", "")
        except MemoryError:
            row(name, "", "", "", "out of memory")


if __name__ == "__main__":
    names = chosen(DECIDING | FITTING, deciding=DECIDING, fitting=FITTING)
    warm_up()
    for tables, measure, titles in [
        (DECIDING, time_deciding, ["A row, by", "pgfs", "LightGBM", "Ratio", "scikit-learn's boosting"]),
        (FITTING, time_fitting, ["Training rows and columns", "Fit", "Deciding a row", "Peak memory"]),
    ]:
        if wanted := [name for name in names if name in tables]:
            heading("Table", *titles)
            for name in wanted:
                measure(name)
            print()
