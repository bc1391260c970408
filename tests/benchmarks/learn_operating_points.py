"""A promised recall, stakes that differ by case, and new prices without a refit.

python tests/benchmarks/learn_operating_points.py SHARED_FOLDER [PART ...] [TABLE ...] [--seed N]

The parts are "recall", "stakes" and "prices".
"""

import numpy as np
import pandas as pd
from learning_support import (
    ARGUMENTS,
    SEED,
    TABLES,
    bills,
    chosen,
    job_costs,
    mean_over_splits,
    random_splits,
    read,
    read_job,
    timed,
    warm_up,
)
from printing import heading, row

import pgfs

RECALL = 0.95
ERROR_COSTS = {
    "thyroid": {"ill": 3000, "well": 150},
    "icu": {1: 3000, 0: 500},
    "credit": {1: 500, 0: 200},
}
"""By true class, with the class to be found first. They are illustrative, and model-labelled."""


def load(name):
    """The table, its labels, and a model's settings for it."""
    if name == "thyroid":
        X, y = read(name)
        costs = pgfs.read_costs(TABLES / "thyroid.costs.csv")
        return X.drop(columns="FTI"), np.where(y == 3, "well", "ill"), {"costs": costs}
    job = read_job(name)
    settings = {"costs": job_costs(job), "informative_missing": True}
    return job.table.iloc[:, :-1], job.table.iloc[:, -1].to_numpy(), settings


def total(name, costs, batch, truth, stakes=1):
    """The mean of the bill and the cost of errors."""
    errors = (batch.decisions.to_numpy() != truth) * pd.Series(truth).map(ERROR_COSTS[name]).to_numpy()
    return np.mean(bills(costs, batch) + stakes * errors)


def recall(name):
    (X, labels, settings), (positive, _) = load(name), ERROR_COSTS[name]
    results = []
    for train, test, y, truth in random_splits(X, labels, 10):
        model = pgfs.AcquisitionClassifier(min_recall={positive: RECALL}, **settings).fit(train, y)
        batch = model.acquire_many(test)
        found, wanted = batch.decisions.to_numpy() == positive, truth == positive
        results.append((found[wanted].mean(), found[~wanted].mean(), bills(settings["costs"], batch).mean()))
    recalls, false_alarms, spent = np.transpose(results)
    shares = (f"{share:.1%}" for share in (recalls.min(), recalls.mean(), false_alarms.mean()))
    return f"{np.sum(recalls >= RECALL)} of {len(recalls)}", *shares, f"{spent.mean():.1f}"


def stakes(name):
    X, labels, settings = load(name)
    rng, results = np.random.default_rng(SEED), []
    for train, test, y, truth in random_splits(X, labels, 3):
        model = pgfs.AcquisitionClassifier(error_cost=ERROR_COSTS[name], **settings).fit(train, y)
        # Each row comes with five stakes, so that a few errors at high stakes do not settle the comparison.
        cases, truth = pd.concat([test] * 5, ignore_index=True), np.tile(truth, 5)
        stake = 100 ** rng.random(len(cases))
        stake /= stake.mean()
        batches = model.acquire_many(cases, stake=stake), model.acquire_many(cases)
        results.append([total(name, settings["costs"], batch, truth, stake) for batch in batches])
    own, common = mean_over_splits(results)
    return f"{own:.1f}", f"{common:.1f}", f"{own / common - 1:+.1%}"


def repriced(costs, rng):
    """Each feature's and panel's price, times its own factor between a quarter and four."""
    prices = {name: price * 4 ** rng.uniform(-1, 1) for name, price in costs.prices.items()}
    panels = {name: (price * 4 ** rng.uniform(-1, 1), sold) for name, (price, sold) in costs.panels.items()}
    return pgfs.Costs(prices, fees=costs.fees, panels=panels)


def prices(name):
    X, labels, settings = load(name)
    rng, results = np.random.default_rng(SEED), []
    settings |= {"error_cost": ERROR_COSTS[name]}
    for train, test, y, truth in random_splits(X, labels, 3):
        costs = repriced(settings["costs"], rng)
        stale = pgfs.AcquisitionClassifier(**settings).fit(train, y)
        moved, moving = timed(stale.with_costs, costs)
        refitted, refitting = timed(pgfs.AcquisitionClassifier(**settings | {"costs": costs}).fit, train, y)
        totals = [total(name, costs, model.acquire_many(test), truth) for model in (moved, refitted, stale)]
        results.append((totals, (moving, refitting)))
    totals, times = mean_over_splits(results)
    return *(f"{cost:.1f}" for cost in totals), *(f"{seconds:.2f} s" for seconds in times)


PARTS = {
    "recall": (recall, ["Splits that met it", "Least recall", "Mean recall", "False alarms", "Mean bill"]),
    "stakes": (stakes, ["With each case's stake", "With the mean stake", "Change"]),
    "prices": (prices, ["`with_costs`", "Refitted", "Left as it was", "Time to reprice", "Time to refit"]),
}

if __name__ == "__main__":
    names = chosen(ERROR_COSTS, besides=PARTS)
    warm_up()
    for part in [word for word in PARTS if word in ARGUMENTS.names] or PARTS:
        measure, titles = PARTS[part]
        heading("Table", *titles)
        for name in names:
            row(name, *measure(name))
        print()
