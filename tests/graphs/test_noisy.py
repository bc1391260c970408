import math
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest

import pgfs
from pgfs import Network, NetworkError, NoisyMax, NoisyOr

CAUSES = {"flu": (["no", "yes"], [], [0.6, 0.4]), "age": (["young", "adult", "old"], [], [0.2, 0.5, 0.3])}


def with_effect(states, table, causes=CAUSES):
    return Network({**causes, "effect": (states, list(causes), table)})


def random_max(descending):
    rows = np.random.default_rng(0).dirichlet(np.ones(4), 6)
    return rows, with_effect(list("abcd"), NoisyMax([rows[:2], rows[2:5]], rows[5], descending=descending))


@pytest.mark.parametrize("descending", [False, True])
def test_noisy_max_equals_brute_force(descending):
    rows, network = random_max(descending)
    expected = np.zeros((2, 3, 4))
    for flu, age, *grades in product(range(2), range(3), *[range(4)] * 3):
        expected[flu, age, (min if descending else max)(grades)] += math.prod(rows[[flu, 2 + age, 5], grades])
    np.testing.assert_allclose(network.table("effect"), expected, atol=1e-15)


@pytest.mark.parametrize("descending", [False, True])
def test_samples_and_fingerprint_are_those_of_the_full_table(descending):
    network = random_max(descending)[1]
    full = with_effect(list("abcd"), network.table("effect"))
    assert network == full
    assert network.sample(2000, 0).equals(full.sample(2000, 0))


@pytest.mark.parametrize(
    ("absent", "present", "flipped"),
    [("no", "yes", False), ("a", "b", False), ("no", "yes", True), (False, True, True), (0, 1, True)],
)
def test_names_say_which_state_is_present(absent, present, flipped):
    states = [present, absent] if flipped else [absent, present]
    network = with_effect(states, NoisyOr([0.8, 0.4], 0.1), dict.fromkeys("xy", (states, [], [0.5, 0.5])))
    assert pgfs.posterior(network, "effect", {"x": present, "y": absent})[str(present)] == pytest.approx(0.82)


def test_a_default_leak_proposes_the_weakest_state():
    table = NoisyMax([[[0, 0, 1], [0.5, 0.3, 0.2]]])
    network = with_effect(["severe", "mild", "absent"], table, {"flu": CAUSES["flu"]})
    np.testing.assert_allclose(network.table("effect"), [[0, 0, 1], [0.5, 0.3, 0.2]])


@pytest.mark.parametrize(
    ("states", "table", "message"),
    [
        ("ab", NoisyOr([0.5]), "'effect' has 1 strengths for 2 parents"),
        ("ab", NoisyOr([0.5, 0.5]), "list of strengths for 'age'"),
        ("ab", NoisyOr([1.5, [0, 0, 0]]), "'effect' takes probabilities from 0 to 1, not 1.5"),
        ("ab", NoisyOr([0.5, [0, 0, 0]], leak="low"), "not 'low'"),
        ("abc", NoisyOr([0.5, [0, 0, 0]]), "needs two states"),
        ("ab", NoisyMax([np.eye(2)]), r"'effect' must have the shape \(2, 3, 2\)"),
    ],
)
def test_parameters_that_do_not_fit_name_their_variable(states, table, message):
    with pytest.raises(NetworkError, match=message):
        with_effect(list(states), table)


def test_a_wide_network_never_expands_its_tables(monkeypatch):
    monkeypatch.delattr(NoisyMax, "expand")
    links = pd.DataFrame(
        product(range(200), ["fever", "rash"], [0.1]), columns=["Disease", "finding", "strength"]
    )
    network = Network.from_links(links, dict.fromkeys(range(201), 0.02), leak={"fever": 0.01, "rash": 0})
    assert (len(network.targets), network.observable) == (201, ("fever", "rash"))
    assert pickle.loads(pickle.dumps(network)) == network
    share = (network.do({"0": "yes"}).sample(5000, 0)["fever"] == "no").mean()
    assert share == pytest.approx(0.99 * 0.9 * 0.998**199, abs=0.02)


def test_a_table_too_large_to_expand_is_named():
    network = Network.from_links(pd.DataFrame({"disease": range(40), "finding": "fever", "strength": 1}), 0.1)
    with pytest.raises(pgfs.TooLargeError, match="'fever'"):
        network.table("fever")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("flu", "fever", 0.5)] * 2, "from 'flu' to 'fever' is given twice"),
        ([("cold", "fever", 0.5)], "no prior for 'cold'"),
        ([("flu", "flu", 0.5)], "'flu' is both"),
        ([("flu", "fever", None)], "Row 0 of the links lacks"),
        ([("flu", "fever", 80)], "'fever' takes probabilities from 0 to 1, not 80"),
    ],
)
def test_a_faulty_link_is_named(rows, message):
    with pytest.raises(NetworkError, match=message):
        Network.from_links(pd.DataFrame(rows, columns=["disease", "finding", "strength"]), {"flu": 0.1})
