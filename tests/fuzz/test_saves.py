"""Whatever is saved comes back the same, and a save that fails leaves the old file whole."""

import errno
import os
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import pgfs
from pgfs.cli import main
from pgfs.io.container import VERSION, read_container, write_container
from pgfs.render.page import Page
from tests.estimators.test_saving import SAVED
from tests.fuzz.targets import MODELS, ROW, X, Y, fitted

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
ARRAYS = arrays.arrays(
    arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes(),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
)


@settings(max_examples=50)
@given(st.dictionaries(st.text(), JSON, max_size=3), st.dictionaries(st.text(), ARRAYS, max_size=3))
def test_any_header_and_arrays_come_back(tmp_path_factory, header, saved):
    write_container(path := tmp_path_factory.getbasetemp() / "any.pgfs", header, saved)
    found_header, found = read_container(path)
    assert (found_header, list(found)) == (header | {"version": VERSION}, list(saved))
    for name, array in saved.items():
        np.testing.assert_array_equal(found[name], array.astype(array.dtype.name), strict=True)


def test_a_file_cannot_ask_for_more_workers_than_cores(tmp_path):
    pgfs.load(SAVED).set_params(n_jobs=10**6).save(tmp_path / "model.pgfs")
    assert pgfs.load(tmp_path / "model.pgfs").n_jobs == joblib.cpu_count()


def assert_comes_back(model, path, table):
    model.save(path)
    loaded = pgfs.load(path)
    ours, theirs = model.acquire_many(table), loaded.acquire_many(table)
    assert ours.posteriors.equals(theirs.posteriors)
    assert ours.decisions.equals(theirs.decisions)
    assert ours.order.equals(theirs.order)
    for twin in (loaded, pickle.loads(pickle.dumps(model))):
        assert twin.resume(model.start().to_json()).next() == model.start().next()


@pytest.mark.parametrize("kind", MODELS)
def test_every_kind_of_model_comes_back(tmp_path, kind):
    assert_comes_back(fitted(kind), tmp_path / "model.pgfs", X)


def test_both_forms_of_a_model_of_several_targets_are_covered():
    forms = [type(fitted(kind).acquirer_.learned).__name__ for kind in ("two-targets", "many-targets")]
    assert forms == ["Learned", "NetworkModel"]


def test_sfcs_with_nothing_worth_reading_comes_back(tmp_path):
    table = pd.DataFrame({"coin": ["heads", "tails"] * 20})
    model = pgfs.AcquisitionClassifier(policy="sfcs").fit(table, [0, 0, 1, 1] * 10)
    assert_comes_back(model, tmp_path / "model.pgfs", table)


@settings(max_examples=12)
@given(
    st.dictionaries(
        st.text("aé<\"' 网", min_size=1, max_size=3).map("[{}]".format),
        st.sampled_from(
            [st.floats(allow_infinity=False), st.integers(-9, 9), st.sampled_from(["a", "", None])]
        ),
        max_size=3,
    ),
    st.sampled_from([["ill", "well"], [True, False], [-1, 0, 2**40]]),
    st.sampled_from(["auto", "etana", "sfcs"]),
    st.data(),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_of_any_table_comes_back(tmp_path_factory, columns, classes, policy, data):
    cells = {name: data.draw(st.lists(kind, min_size=24, max_size=24)) for name, kind in columns.items()}
    table = pd.DataFrame({"marker": X["marker"][:24], **cells})
    model = pgfs.AcquisitionClassifier(policy=policy).fit(table, np.resize(classes, len(table)))
    assert_comes_back(model, tmp_path_factory.getbasetemp() / "any.pgfs", table)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"deciders": ["linear"]}),
        ({"mean_budget": 1.5}, {"mean_budget": 2}),
        ({}, {"confidence": 0.9}),
        ({"classifiers": [pgfs.Person(5, 0.1)]}, {"classifiers": [pgfs.Person(5, 0.2)]}),
        ({"policy": "etana"}, {"policy": pgfs.Etana(resolution=5)}),
    ],
)
def test_another_learned_model_refuses_the_session(first, second):
    one, other = (pgfs.AcquisitionClassifier(**own).fit(X, Y) for own in (first, second))
    with pytest.raises(pgfs.FormatError, match="different model"):
        other.resume(one.start({"age": ROW["age"]}).to_json())


def test_the_same_network_with_other_paths_to_stop_by_refuses_the_session():
    one, other = pgfs.load(SAVED), pgfs.load(SAVED)
    other.acquirer_.learned.trajectories[0].held_out.posteriors[0] = 0.5
    with pytest.raises(pgfs.FormatError, match="different model"):
        other.resume(one.start().to_json())


def clinic():
    return pgfs.Acquirer(pgfs.example_network(), "illness", pgfs.example_costs(), error_cost=100)


def save_by_command(path):
    pgfs.example_network().sample(3, random_state=0).to_csv(cases := path.with_name("cases.csv"), index=False)
    network = cases.with_name("clinic.bif")
    if not network.exists():  # only the command's own save is to fail
        pgfs.example_network().save(network)
    call = ["acquire", str(network), str(cases), "--target", "illness", "--output", str(path)]
    assert CliRunner().invoke(main, call).exit_code == 0


SAVES = {
    "model.pgfs": lambda path: pgfs.load(SAVED).save(path),
    "report.html": lambda path: Page("Report").to_html(path),
    "questions.html": lambda path: pgfs.questionnaire(clinic()).to_html(path),
    "decisions.csv": save_by_command,
}


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("name", SAVES)
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch, name, failure):
    def fail(descriptor):
        raise failure

    SAVES[name](path := tmp_path / name)
    path.write_text("the old file")
    before = sorted(tmp_path.iterdir())
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(AssertionError if SAVES[name] is save_by_command else type(failure)):
        SAVES[name](path)
    assert (sorted(tmp_path.iterdir()), path.read_text()) == (before, "the old file")
