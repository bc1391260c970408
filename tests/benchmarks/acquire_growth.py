"""How the time of each way to acquire grows with the network.

python tests/benchmarks/acquire_growth.py
"""

import time

import numpy as np
import pandas as pd
from printing import heading, row

import pgfs

USUAL = {"features": 20, "classes": 3, "states": 4}


def generated(features, classes, states):
    """A naive Bayes network of weak tests, and some of its cases."""
    rng = np.random.default_rng(0)
    tests = {
        f"x{k}": (range(states), ["y"], rng.dirichlet(np.full(states, 4), classes)) for k in range(features)
    }
    network = pgfs.Network.from_tables({"y": (range(classes), [], np.full(classes, 1 / classes)), **tests})
    return network, network.sample(200, 0)


def milliseconds(work):
    start = time.process_time()
    work()
    return 1e3 * (time.process_time() - start)


def shown(spent):
    return f"{spent:.2g} ms" if spent < 10 else f"{spent:,.0f} ms"


def many_targets():
    """The time to decide a row of a table with 20 labels and 30 columns, and the features bought."""
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(1200, 30))
    labels = cells[:, :8] @ rng.normal(size=(8, 20)) + rng.normal(size=(1200, 20)) > 0
    X, y = pd.DataFrame(cells).add_prefix("x"), pd.DataFrame(labels).add_prefix("y")
    model = pgfs.AcquisitionClassifier().fit(X[:1000], y[:1000])
    bought = pgfs.mean_features(model.acquire_many(X[1000:]))
    return milliseconds(lambda: model.acquire_many(X[1000:])) / 200, bought


def jobs(network, cases):
    greedy, first = pgfs.Acquirer(network, "y", budget=5, policy="greedy"), cases.iloc[0].to_dict()
    session = greedy.start()
    yield "`posterior`, every feature given", lambda: pgfs.posterior(network, "y", cases.iloc[0].drop("y"))
    yield "`Acquirer`", lambda: pgfs.Acquirer(network, "y")
    yield "`Acquirer`, with `mean_budget`", lambda: pgfs.Acquirer(network, "y", mean_budget=3)
    yield "`acquire`", lambda: greedy.acquire(first)
    yield "`ranking`", session.ranking
    yield "`select`", lambda: greedy.select(first)
    yield "200 cases, each knowing 3", lambda: greedy.acquire_many(cases, known=["x0", "x1", "x2"])
    for policy in ("greedy", "auto", "etana", "ifco"):
        yield (
            f"200 cases, {policy}",
            lambda policy=policy: pgfs.Acquirer(network, "y", budget=5, policy=policy).acquire_many(cases),
        )


def main():
    sizes = [USUAL, *(USUAL | {name: 10 * size} for name, size in USUAL.items())]
    for _, work in jobs(*generated(18, 2, 2)):
        work()  # loads the compiled code
    heading("Job", "Usual", *(f"10 times the {name}" for name in USUAL))
    for alike in zip(*(jobs(*generated(**size)) for size in sizes), strict=True):
        row(alike[0][0], *(shown(milliseconds(work)) for _, work in alike))
    bills = []
    for network, _ in (generated(**size) for size in sizes):
        batch = pgfs.Acquirer(network, "y", mean_budget=3).acquire_many(network.sample(4000, 1))
        bills.append(f"{batch.costs.mean():.2f}")
    row("The mean bill of new cases, with a `mean_budget` of 3", *bills)
    spent, bought = many_targets()
    print(
        f"\nWith 20 targets learned from a table, a row takes {shown(spent)} and buys {bought:.0f} features."
    )


if __name__ == "__main__":
    main()
