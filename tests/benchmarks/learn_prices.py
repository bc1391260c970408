"""Bills plus error costs under Turney's prices, beside buying nothing, everything, and a fixed subset.

python tests/benchmarks/learn_prices.py SHARED_FOLDER [TABLE ...] [--seed N]

The fixed subset and its model, logistic regression or LightGBM, are chosen by cross-validated loss on the
training rows, among all the subsets that forward and backward searches meet at any of the error costs.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from learning_support import TABLES, bills, cached, chosen, read, splits, yardstick
from printing import heading, row
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pgfs

ERROR_COSTS = (100, 300, 1000, 3000)


def fixed_losses(costs, train, test, y, truth):
    """By error cost, the test loss of buying nothing, everything, and the best fixed subset."""
    A, B = yardstick.as_numbers(train, test, y)
    everything = frozenset(range(A.shape[1]))
    linear = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=200))
    models = linear, yardstick.booster(y, n_estimators=50, reg_lambda=1)
    tried = {frozenset(): (1 - np.bincount(y).max() / len(y), None)}

    @cache
    def bill(subset):
        return costs.total(train.columns[sorted(subset)])

    def estimate(subset, error_cost):
        if subset not in tried:
            errors = [1 - cross_val_score(model, A[:, sorted(subset)], y, cv=3).mean() for model in models]
            tried[subset] = min(errors), models[np.argmin(errors)]
        return bill(subset) + error_cost * tried[subset][0]

    def loss(subset, error_cost):
        model, columns = tried[subset][1], sorted(subset)
        decisions = model.fit(A[:, columns], y).predict(B[:, columns]) if subset else np.bincount(y).argmax()
        return bill(subset) + error_cost * np.mean(decisions != truth)

    for error_cost in ERROR_COSTS:
        for subset in (frozenset(), everything):
            while True:
                best = min(
                    [subset, *(subset ^ {column} for column in everything)],
                    key=lambda each: estimate(each, error_cost),
                )
                if best == subset:
                    break
                subset = best
    best_at = {cost: min(tried, key=lambda subset: estimate(subset, cost)) for cost in ERROR_COSTS}
    return [
        [loss(subset, cost) for subset in (frozenset(), everything, best_at[cost])] for cost in ERROR_COSTS
    ]


def our_losses(costs, train, test, y, truth):
    for error_cost in ERROR_COSTS:
        batch = pgfs.AcquisitionClassifier(costs, error_cost=error_cost).fit(train, y).acquire_many(test)
        yield bills(costs, batch).mean() + error_cost * np.mean(batch.decisions != truth)


if __name__ == "__main__":
    heading("Table", "Error cost", "pgfs", "Nothing", "Everything", "Fixed subset")
    for name in chosen(["heart_cleveland", "pima", "thyroid"]):
        costs, losses = pgfs.Costs.of(pd.read_csv(TABLES / f"{name}.costs.csv")), []
        for train, test, y, truth in splits(*read(name)):
            split = train[list(costs.features)], test[list(costs.features)], y, truth
            fixed, _ = cached(("prices", ERROR_COSTS), partial(fixed_losses, costs), *split)
            losses.append(np.column_stack([list(our_losses(costs, *split)), fixed]))
        for error_cost, means in zip(ERROR_COSTS, np.mean(losses, axis=0), strict=True):
            row(name, f"{error_cost:,}", *(f"{loss:,.1f}" for loss in means))
