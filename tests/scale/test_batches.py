"""Batches give the same results on any number of workers, local or on a Dask cluster."""

import os
import signal
from pathlib import Path

import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest

import pgfs

NETWORK, COSTS = pgfs.example_network(), pgfs.example_costs()
CASES = NETWORK.sample(9000, random_state=0).mask(np.random.default_rng(0).random((9000, 8)) < 0.05)
CASES.index = CASES.index * 2
PARTS = ["decisions", "costs", "posteriors", "acquired", "order", "stop_reasons"]


def assert_same(parts, batch):
    for name, part in parts.items():
        pd.testing.assert_frame_equal(
            pd.DataFrame(part), pd.DataFrame(getattr(batch, name)), check_exact=True
        )


def parts_of(batch):
    return {name: getattr(batch, name) for name in PARTS}


@pytest.fixture(scope="module")
def model():
    rows = NETWORK.sample(400, random_state=1)
    return pgfs.AcquisitionClassifier(COSTS, mean_budget=30).fit(
        rows.drop(columns="illness"), rows["illness"]
    )


@pytest.mark.parametrize("policy", ["greedy", "optimal"])
def test_any_number_of_workers(policy):
    acquirer, known = pgfs.Acquirer(NETWORK, "illness", COSTS, policy=policy), CASES[["fever"]]
    assert_same(parts_of(acquirer.acquire_many(CASES, known, n_jobs=2)), acquirer.acquire_many(CASES, known))


def test_a_learned_model_on_any_number_of_workers(model):
    batch = model.with_budget().set_params(n_jobs=3).acquire_many(CASES)
    assert_same(parts_of(batch) | {"decided_by": batch.decided_by}, model.acquire_many(CASES))


def test_a_dask_frame_is_not_read_until_asked(model):
    def unreadable(part):
        raise OSError("read too soon")

    frame = dd.from_pandas(CASES, 2)
    costs = model.acquire_many(frame.map_partitions(unreadable, meta=frame._meta)).costs
    with pytest.raises(OSError, match="read too soon"):
        costs.compute(scheduler="sync")
    with pytest.raises(pgfs.InputError, match="no column for 'fever'"):
        model.acquire_many(frame.drop(columns="fever"))


def test_joblib_runs_on_the_cluster(client, model):
    with joblib.parallel_config(backend="dask"):
        batch = model.with_budget().set_params(n_jobs=2).acquire_many(CASES)
    assert_same(parts_of(batch), model.acquire_many(CASES))
    assert any(client.run(lambda: "pgfs.acquisition.loop" in __import__("sys").modules).values())


def test_killing_a_worker_mid_run_changes_nothing(client, tmp_path):
    class DiesOnce:
        def choose(self, belief, prices):
            if len(belief.evidence) == 3 and not (marker := Path(tmp_path, "died")).exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
            return max(prices, key=belief.information) if belief.risk > 50 else None

    acquirer = pgfs.Acquirer(NETWORK, "illness", COSTS, policy=DiesOnce())
    (parts,) = dask.compute(parts_of(acquirer.acquire_many(dd.from_pandas(CASES, 6))))
    assert (tmp_path / "died").exists()
    assert_same(parts, acquirer.acquire_many(CASES))
