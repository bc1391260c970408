import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

import pgfs
from pgfs.estimators.validation import check_learned
from pgfs.io.container import VERSION, read_container, write_container
from tests.estimators.tables import patients

SAVED = Path(__file__).with_name(f"format_{VERSION}.pgfs")


def test_a_new_process_decides_identically(model, fresh, tmp_path):
    model.save(tmp_path / "model.pgfs")
    fresh[0].to_pickle(tmp_path / "cases.pkl")
    code = (
        "import pgfs, pandas; batch = pgfs.load('model.pgfs').acquire_many(pandas.read_pickle('cases.pkl')); "
        "pandas.to_pickle([batch.posteriors, batch.order, batch.decided_by], 'found.pkl')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    batch, found = model.acquire_many(fresh[0]), pd.read_pickle(tmp_path / "found.pkl")
    assert all(
        ours.equals(theirs)
        for ours, theirs in zip([batch.posteriors, batch.order, batch.decided_by], found, strict=True)
    )


def test_settings_survive_and_the_budget_can_still_change(tmp_path):
    X, y = patients(150, seed=0)
    model = pgfs.AcquisitionClassifier(
        pgfs.Costs(2, fees={"blood": (3, ["marker", "enzyme"])}),
        error_cost=pd.DataFrame([[0, 300], [80, 0]], [True, False], [True, False]),
        prevalence={True: 0.2},
        features=X.columns[:4],
        classifiers={"doctor": pgfs.Person(25, 0.01)},
    ).fit(X, y == "ill")
    model.save(tmp_path / "model.pgfs")
    loaded = pgfs.load(tmp_path / "model.pgfs")
    assert (loaded.costs, loaded.prevalence, loaded.classifiers) == (
        model.costs,
        model.prevalence,
        model.classifiers,
    )
    assert loaded.frontier(X, y == "ill", [6, 99]).equals(model.frontier(X, y == "ill", [6, 99]))


def test_format_3_still_loads():
    """A regressor with a panel and informative gaps. The figures are those it gave when saved."""
    result = pgfs.load(SAVED).acquire({"age": 50, "a": 1.0, "b": None, "ward": "A"})
    assert result.features == ["age", "a", "b", "ward"]
    assert (result.decision, *result.interval()) == pytest.approx((6.7021, 4.6917, 9.1340), abs=1e-3)


def test_format_2_still_loads():
    """Fitted to three columns of `drifting(60, seed=0)`. The figures are those it gave when saved."""
    model = pgfs.load(SAVED.with_name("format_2.pgfs"))
    result = model.acquire({"sensor0": 0.9, "sensor1": 0.7, "sensor2": 0.4})
    assert model.acquirer_.learned.scoring.forecast_weights.any()
    assert (result.features, result.decided_by) == (
        ["sensor0", "sensor1", "sensor2"],
        "gaussians+linear+trees",
    )
    assert result.posterior[True] == pytest.approx(0.49329, abs=1e-4)


def test_a_users_classifier_is_refused_and_nothing_is_written(tmp_path):
    model = pgfs.AcquisitionClassifier(classifiers=[DummyClassifier()], deciders=[]).fit(
        *patients(40, seed=0)
    )
    with pytest.raises(pgfs.FormatError, match=r"DummyClassifier.*pickle"):
        model.save(tmp_path / "model.pgfs")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:-100], "damaged or cut short"),
        (lambda data: data[:8] + b"\x63" + data[9:], "version 99.*Upgrade"),
        (lambda data: b"marker,enzyme\n", "not a model"),
    ],
)
def test_a_damaged_or_newer_file_is_explained(tmp_path, spoil, message):
    (path := tmp_path / "model.pgfs").write_bytes(spoil(SAVED.read_bytes()))
    with pytest.raises(pgfs.FormatError, match=message):
        pgfs.load(path)


def test_contents_that_make_no_model_are_refused(tmp_path):
    header, arrays = read_container(SAVED)
    shifted = {name: array + 1000 if array.dtype == np.int32 else array for name, array in arrays.items()}
    for contents in [(header | {"contents": {"print": ["hello"]}}, arrays), (header, {}), (header, shifted)]:
        write_container(path := tmp_path / "model.pgfs", *contents)
        with pytest.raises(pgfs.FormatError, match="does not describe a model"):
            pgfs.load(path)


@pytest.mark.parametrize("shape", [(1,), (3,), (2, 2)])
def test_target_weights_that_would_lead_a_kernel_astray_are_refused(model, shape):
    with pytest.raises(pgfs.FormatError):
        check_learned(model.acquirer_.learned._replace(target_weights=np.zeros(shape)))
