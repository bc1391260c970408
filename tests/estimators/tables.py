"""Made-up tables whose truth is known."""

import numpy as np
import pandas as pd


def patients(n_rows, seed, share_ill=0.4):
    """Columns of every type, independent given the class, with some cells empty."""
    rng = np.random.default_rng(seed)
    ill = rng.random(n_rows) < share_ill
    X = pd.DataFrame(
        {
            "marker": 1.6 * ill + rng.normal(size=n_rows),
            "enzyme": np.exp(1.2 * ill + rng.normal(size=n_rows)),
            "scan": np.where(rng.random(n_rows) < np.where(ill, 0.7, 0.2), "shadow", "clear"),
            "smoker": rng.random(n_rows) < np.where(ill, 0.6, 0.3),
            "age": rng.integers(20, 80, n_rows) + 8 * ill,
            "ward": pd.Categorical(rng.choice(list("ABC"), n_rows)),
            "noise": rng.normal(size=n_rows),
        }
    )
    for name in ("enzyme", "scan"):
        X[name] = X[name].mask(rng.random(n_rows) < 0.1)
    return X, pd.Series(np.where(ill, "ill", "well"), name="state")


def drifting(n_rows, seed):
    """Six sensors that share a drift. A fault shows best in the gap between the first two."""
    rng = np.random.default_rng(seed)
    faulty = rng.random(n_rows) < 0.5
    noise = rng.normal(size=(n_rows, 6)) * [0.05, 0.05, 0.3, 0.3, 0.3, 0.3]
    readings = rng.normal(size=(n_rows, 1)) + noise + np.outer(faulty, [0.4, 0, 0.25, 0.25, 0.25, 0.25])
    return pd.DataFrame(readings).add_prefix("sensor"), pd.Series(faulty, name="faulty")


def screening_clinic(n_rows, seed):
    """A rare illness that one dear test nearly settles, and cheap questions that say a little."""
    rng = np.random.default_rng(seed)
    treated, tired, age = rng.random(n_rows) < 0.15, rng.random(n_rows) < 0.3, rng.uniform(20, 80, n_rows)
    is_high = rng.random(n_rows) < 0.04 + 0.12 * tired + 0.0006 * (age - 20)
    hormone = np.where(is_high, 6 + rng.lognormal(1.5, 1, n_rows), rng.uniform(0, 6, n_rows))
    ill = is_high & ~treated
    X = pd.DataFrame({"treated": treated, "tired": tired, "age": age, "hormone": hormone})
    X["follow-up"] = rng.normal(size=n_rows) - 0.8 * ill + 1.5 * treated
    return X, np.where(ill, "ill", "well")


CLINIC_PRICES = {"treated": 1, "tired": 1, "age": 1, "hormone": 23, "follow-up": 12}


def houses(n_rows, seed):
    """A price that is log-normal given the columns, two of which come as a panel."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=["area", "rooms", "garden", "noise", "survey"])
    X["rooms"] = 0.8 * X["area"] + 0.6 * X["rooms"]
    X["district"] = rng.choice(list("ABC"), n_rows)
    logs = 0.5 * X["area"] + 0.2 * X["rooms"] + 0.3 * np.tanh(X["garden"]) + 0.4 * (X["district"] == "A")
    return X, pd.Series(100 * np.exp(logs + 0.2 * rng.normal(size=n_rows)), name="price")
