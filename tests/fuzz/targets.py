"""What is fuzzed. Each target makes its own seeds, and raises on anything but a sound object or our error.

A target's `feed(data)` says whether the input was accepted.
"""

import copy
import json
import random
from functools import partial

import numpy as np
import pandas as pd

import pgfs
from pgfs.io.container import read_container, write_container
from tests.estimators.tables import patients
from tests.formats.support import DIAGRAM, SUFFIXES, text_of
from tests.fuzz.mutations import Choices, change_json, changed_array
from tests.reading.general import check_quick_ways

X, Y = patients(120, seed=0)
X = X[["marker", "scan", "smoker", "age"]].assign(constant=1)
# No single column tells the second label, so the combinations win as classes.
TWO = pd.DataFrame({"state": Y, "odd": (X["marker"] > 0.5) ^ X["smoker"]})
# Too many combinations to be classes, so the model is a network alone.
MANY = pd.DataFrame(np.random.default_rng(0).random((len(X), 9)) < 0.5).add_prefix("label")
ROW = X.iloc[0].to_dict()

MODELS = {
    "default": (Y, {"mean_budget": 2}),
    "priced": (
        Y,
        {
            "costs": pgfs.Costs(2, fees={"blood": (3, ["marker", "scan"])}, requires={"scan": ["age"]}),
            "error_cost": pd.DataFrame([[0, 300], [80, 0]], ["ill", "well"], ["ill", "well"]),
            "prevalence": pd.Series({"ill": 0.2}),
            "classifiers": {"doctor": pgfs.Person(25, 0.01)},
            "confidence": 0.95,
        },
    ),
    "two-targets": (TWO, {}),
    "many-targets": (MANY, {"aim": "most"}),
    **{name: (Y, {"policy": name}) for name in ("etana-published", "fast-etana", "ifco", "ifc2f", "sfcs")},
    "isec": (TWO, {"policy": "isec"}),
}


def fitted(kind):
    y, settings = MODELS[kind]
    return pgfs.AcquisitionClassifier(**settings).fit(X, y)


def random_choices(count):
    generator = random.Random(0)
    return [generator.randbytes(32) for _ in range(count)]


def check_result(result):
    assert np.isfinite(result.cost)
    assert result.posterior.between(0, 1 + 1e-6).all(), result.posterior
    str(result)


class NetworkFiles:
    def __init__(self, suffix, folder):
        self.path = folder / f"network.{suffix}"
        self.suffix = suffix

    def seeds(self):
        from tests.formats.test_diagrams import FILES
        from tests.formats.test_round_trips import seeds

        diagrams = [FILES[self.suffix], text_of(DIAGRAM, self.suffix)] if self.suffix in FILES else []
        return [text.encode() for text in [*seeds(self.suffix), *diagrams]]

    def feed(self, data):
        self.path.write_bytes(data)
        try:
            network = pgfs.load_network(self.path)
        except pgfs.InputError:
            return False
        for name in network.variables:
            rows = noisy.parameters if (noisy := network.noisy(name)) else network.table(name)
            assert np.allclose(rows.sum(axis=-1), 1)
            assert network.coder(name).states == network.states(name)
        assert network.fingerprint
        return True


class TextTables:
    """The quick ways to split lines and to read numbers must give what the general ones give."""

    def __init__(self, folder):
        self.path = folder / "table.csv"

    def seeds(self):
        from tests.reading.test_text import FORMS

        return [form.encode() for form in FORMS.values() if isinstance(form, str)]

    def feed(self, data):
        self.path.write_bytes(data)
        return check_quick_ways(self.path)


class SavedModels:
    """The contents are changed and then saved properly, so that the checksum shields nothing."""

    def __init__(self, kind, folder):
        self.path = folder / "model.pgfs"
        fitted(kind).save(self.path)
        self.header, self.arrays = read_container(self.path)
        self.use(pgfs.load(self.path))

    def seeds(self):
        return random_choices(8)

    def feed(self, data):
        header, arrays, choices = copy.deepcopy(self.header), dict(self.arrays), Choices(data)
        for _ in range(choices.among([1, 1, 2])):
            if choices.among([True, False]):
                change_json(header, choices)
            else:
                name = choices.among(list(arrays))
                arrays[name] = changed_array(arrays[name], choices)
        write_container(self.path, header, arrays)
        try:
            model = pgfs.load(self.path)
        except (pgfs.FormatError, pgfs.TooLargeError):
            return False
        try:
            self.use(model)
        except pgfs.InputError:  # a sound model may have other columns, or find these rows impossible
            return False
        return True

    def use(self, model):
        assert len(model.predict(X[:8])) == 8
        check_result(model.acquire(ROW))
        session = model.start()
        for feature in model.features_[:1]:
            session.skip(feature)
        check_result(model.resume(session.to_json()).finish(ROW))
        model.select(ROW)


class Sessions:
    """Input that starts with a brace is the text itself. Any other steers changes to a true session."""

    def __init__(self, kind, folder):
        if kind == "network":
            network = pgfs.example_network()
            self.model = pgfs.Acquirer(network, network.topological_order[0], budget=4)
            self.case = network.sample(1, random_state=0).iloc[0].to_dict()
            known, skipped, *bought = self.model.features[:4]
        else:
            self.model, self.case = fitted(kind), ROW
            known, skipped, *bought = "age", "smoker", "marker", "scan"
        session = self.model.start({known: self.case[known]})
        session.skip(skipped)
        for feature in bought:
            session.observe(feature, self.case[feature])
        self.text = session.to_json()
        assert self.feed(self.text.encode())

    def seeds(self):
        return [self.text.encode(), *random_choices(8)]

    def feed(self, data):
        if not data.startswith(b"{"):
            saved, choices = json.loads(self.text), Choices(data)
            for _ in range(choices.among([1, 1, 2])):
                change_json(saved, choices)
            data = json.dumps(saved)
        try:
            session = self.model.resume(data)
        except pgfs.InputError:
            return False
        check_result(session.result())
        assert self.model.resume(session.to_json()).cost == session.cost
        return True


TARGETS = {
    **{f"network-{suffix}": partial(NetworkFiles, suffix) for suffix in [*SUFFIXES, "dsc"]},
    "table-text": TextTables,
    **{f"model-{kind}": partial(SavedModels, kind) for kind in MODELS},
    **{f"session-{kind}": partial(Sessions, kind) for kind in ("network", "priced", "sfcs")},
}
