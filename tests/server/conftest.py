import numpy as np
import pandas as pd
import pytest

import pgfs


@pytest.fixture(scope="package")
def acquirer():
    return pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs(), error_cost=1000)


@pytest.fixture(scope="package")
def table():
    """Whole numbers, fractions and categories. Two are named by digits, which JavaScript would reorder."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": random.integers(20, 80, 400),
            "2": random.normal(size=400).round(2),
            "1": random.choice(["low", "high"], 400),
            "smokes": random.random(400) < 0.4,
        }
    )
    risk = (X["age"] - 50) / 12 + X["2"] + (X["1"] == "high") + X["smokes"] + random.normal(0, 0.4, 400)
    return X, pd.Series(np.where(risk > 1, "ill", "well"), name="health")


@pytest.fixture(scope="package")
def classifier(table):
    costs = pgfs.Costs({"age": 1, "2": 6, "1": 4, "smokes": 2}, fees={"blood": (3, ["1", "2"])})
    return pgfs.AcquisitionClassifier(costs, error_cost=200, policy="greedy").fit(*table)


@pytest.fixture(params=["acquirer", "classifier"])
def model_and_cases(request):
    """A model, and rows for it with up to three values unavailable."""
    model, random = request.getfixturevalue(request.param), np.random.default_rng(1)
    if request.param == "acquirer":
        frame = model.network.sample(24, 2).drop(columns="illness")
    else:
        frame = request.getfixturevalue("table")[0].head(24)
    cases = frame.to_dict("records")
    for position, case in enumerate(cases):
        case.update(dict.fromkeys(random.choice(frame.columns, position % 4, replace=False).tolist()))
    return model, cases
