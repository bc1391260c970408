"""Roles, prices, intervals and decisions."""

import math
import pickle

import pandas as pd
import pytest

from pgfs import InputError, Network, NetworkError
from tests.formats.support import CLINIC, DIAGRAM


@pytest.mark.parametrize(
    ("network", "roles", "observable"),
    [
        (CLINIC, {}, ("flu", "age", "fever")),
        (CLINIC, {"flu": "target", "age": "hidden"}, ("fever",)),
        (CLINIC, {"age": "observation"}, ("age",)),
        (DIAGRAM, {}, ("flu", "age", "fever")),
        (DIAGRAM, {"age": "observation", "cured": "observation"}, ("age", "fever")),
    ],
)
def test_what_is_for_sale_follows_the_roles(network, roles, observable):
    assert network.with_info({name: {"role": role} for name, role in roles.items()}).observable == observable


def test_latents_of_pgmpy_are_hidden_both_ways():
    model = CLINIC.with_info({"age": {"role": "hidden"}}).to_pgmpy()
    assert (model.latents, Network.from_pgmpy(model).observable) == ({"age"}, ("flu", "fever"))


def test_info_adds_up_and_survives_copies_but_is_no_part_of_the_fingerprint():
    network = DIAGRAM.with_info({"Age": {"price": 3}}).with_info(
        {"age": {"title": "Age"}, "bill": {"unit": "$"}}
    )
    assert network == DIAGRAM
    for copy in pickle.loads(pickle.dumps(network)), network.do({"age": "old"}):
        assert (copy.prices, copy.info("age").title, copy.info("bill").unit) == ({"age": 3}, "Age", "$")
        assert (copy.decision, copy.known_at_decision, copy.info("care").role) == (
            "care",
            ("fever",),
            "decision",
        )
    assert (
        network != Network(network.to_tables(), utilities=network.utilities) != Network(network.to_tables())
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"role": "taget"}, "'age'.* Did you mean 'target'"),
        ({"role": "decision"}, "pass decision='age'"),
        ({"cost": 3}, "'age'.* field must be one of"),
        ({"price": -1}, "'age'.* price must be"),
        ({"price": "5"}, "'age'.* price must be"),
        ({"edges": [0, 1, 2]}, "'age' has 3 states, so it needs 4 edges"),
        ({"edges": [0, 2, 1, 3]}, "rise or fall"),
        ({"faults": "dead"}, "'dead' is not a state"),
    ],
)
def test_info_that_does_not_fit_is_named(fields, message):
    with pytest.raises(NetworkError, match=message):
        CLINIC.with_info({"age": fields})


@pytest.mark.parametrize(
    ("care", "utility", "message"),
    [
        ((["a"], [], [1]), (["flu"], [0, 1]), "'care' is chosen, so its table must be None"),
        ((["a"], ["care"], None), (["flu"], [0, 1]), "cycle"),
        ((["a"], [], None), (["flu"], [0, math.inf]), r"'u' must hold finite numbers of shape \(2,\)"),
        ((["a"], [], None), (["cold"], [0, 1]), "'cold' is not a variable"),
    ],
)
def test_a_faulty_diagram_is_named(care, utility, message):
    with pytest.raises(NetworkError, match=message):
        Network({**CLINIC.to_tables(), "care": care}, decision="care", utilities={"u": utility})


@pytest.mark.parametrize(
    ("states", "fields", "codes", "outside"),
    [
        ("abc", {"edges": [0, 5, 10, 20]}, {0: 0, 4.99: 0, 5: 1, "7": 1, 20: 2, "B": 1}, [-1, 20.1]),
        ("abc", {"edges": [20, 10, 5, 0]}, {0: 2, 5: 1, 10: 0, 20: 0}, [21]),
        ("abc", {"edges": [0, 0, 10, math.inf]}, {0: 0, 1e-9: 1, math.inf: 2}, [-1e-9]),
        ("abc", {"values": [2, 0.1, 0]}, {2: 0, 0.10000000149: 1, 0: 2}, [1]),
        ("abc", {"values": [1, 1, 2]}, {2: 2}, [1]),
        (["'(-inf--5]'", "'(-5-1.0E2]'", "'(1.0E2-inf)'"], {}, {-5: 0, 100: 1, 101: 2}, ["many"]),
        (["[0_5]", "_5_10]", "_10_20]"], {}, {0: 0, 5: 0, 10: 1}, [21]),
        (["[0;5[", "[5;10[", "[10;20]"], {}, {5: 1, 20: 2}, [21]),
    ],
)
def test_a_number_finds_its_state_alone_and_in_a_column(states, fields, codes, outside):
    coder = Network({"x": (list(states), [], [1, 0, 0])}, info={"x": fields}).coder("x")
    assert {value: coder.code(value) for value in codes} == codes
    assert coder.code_column(pd.Series([*codes, None])).tolist() == [*codes.values(), -1]
    for value in outside:
        with pytest.raises(InputError, match=r"Row 0: .* of 'x'"):
            coder.code_column(pd.Series([value]))
