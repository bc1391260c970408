"""What a network carries besides its tables survives saving, in files that other libraries still open."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pgfs
from pgfs import Network, NoisyMax, NoisyOr
from tests.formats.support import CLINIC, DIAGRAM, SUFFIXES, changed, network_of, text_of
from tests.formats.test_round_trips import AWKWARD, PGMPY

TEXT = 'The node "a = b;" is a variable, {50%} // data = (1)\n\\n 发烧 <&> '
DESCRIBED = Network(
    {
        **CLINIC.to_tables(),
        "dose (mg)": (["<5", ">=5"], ["age"], [[1, 0], [0.5, 0.5], [0, 1]]),
        "site": (["only"], [], [1]),
        "rash": (["none", "mild", "bad"], ["flu", "site"], np.full((2, 1, 3), [0.5, 0.3, 0.2])),
    },
    info={
        "flu": {"role": "target", "faults": ["yes"], "title": TEXT, "comment": TEXT, "position": (5, -7)},
        "age": {"role": "hidden", "edges": [99, 65, 18, 0], "unit": "years", "position": (90, 40)},
        "fever": {"role": "observation", "price": 0, "values": [36.6, 39], "state_titles": ["", TEXT]},
        "dose (mg)": {"price": 0.1, "edges": [0, 5, math.inf], "faults": [">=5"]},
        "site": {"values": [3]},
        "rash": {"edges": [0, 1, 2.5, 3]},
    },
    title=TEXT,
    comment=TEXT,
)
NOISY = Network(
    {
        **CLINIC.to_tables(),
        "ache": (["no", "yes"], ["flu", "age"], NoisyOr([0.8, [0.1, 0, 0.3]], leak=0.01)),
        "pain": (["0", "1", "2"], ["ache"], NoisyMax([[[1, 0, 0], [0.2, 0.3, 0.5]]], [0.9, 0.1, 0])),
        "sleep": (["good", "bad"], ["pain"], [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]]),
    },
    info={"pain": {"edges": [0, 1, 5, 10]}},
    utilities={"comfort": (["pain"], [0, -1, -5])},
)


def awkward_network():
    names = [*AWKWARD, "node", "my_node", "data", "variable", "1e5", "5-12", "12", "a" * 40, "a" * 41]
    tables = {name: (names[at:][:2], [], [0.25, 0.75]) for at, name in enumerate(names[:-1])}
    table = np.random.default_rng(0).dirichlet(np.ones(len(names)), (2, 2))
    return Network(tables | {"all": (names, ["my_node", "X"], table)})


def saved(network, suffix):
    return network_of(text_of(network, suffix), suffix)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_info_survives_unless_the_loss_is_reported(suffix):
    again, lost = saved(DESCRIBED, suffix), DESCRIBED.lost_in(suffix)
    assert again == DESCRIBED
    assert lost == (["titles", "state titles", "comments", "units", "positions"] if suffix == "uai" else [])
    assert (again.title, again.comment) == (("", "") if lost else (TEXT, TEXT))
    for name in DESCRIBED.variables:
        expected, info = DESCRIBED.info(name), again.info(name)
        if lost:
            expected = replace(expected, title="", state_titles=(), comment="", unit="", position=None)
        if suffix == "xdsl":  # GeNIe needs a place and a size for every node
            expected = replace(expected, position=expected.position or info.position, size=info.size)
        assert info == expected


def test_an_edit_in_another_program_wins_over_our_property():
    text = text_of(CLINIC.with_info({"flu": {"title": 'The "flu"'}}), "net")
    assert network_of(changed(text, "The 'flu'", "Influenza"), "net").info("flu").title == "Influenza"


def test_a_damaged_property_is_named():
    with pytest.raises(pgfs.FormatError, match="property of 'fever' is damaged"):
        network_of(changed(text_of(DESCRIBED, "bif"), '"0.0"', '"cheap"'), "bif")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("structure", ["naive", "latent-class"])
def test_a_learned_network_takes_numbers_and_hides_its_component_after_saving(suffix, structure):
    rng = np.random.default_rng(0)
    cured = rng.integers(0, 2, 200)
    frame = pd.DataFrame({"dose": cured + rng.normal(size=200), "ward": "east", "cured": cured})
    network = pgfs.learn_network(frame, "cured", structure)
    again = saved(network, suffix)
    assert (again, again.observable) == (network, network.observable)
    assert set(again.observable) == set(frame.columns)
    for name in frame:
        assert (
            again.coder(name).code_column(frame[name]) == network.coder(name).code_column(frame[name])
        ).all()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_noisy_nodes_stay_parameters_in_xdsl_and_are_full_tables_elsewhere(suffix):
    again = saved(NOISY, suffix)
    assert again.noisy_variables == (("ache", "pain") if suffix == "xdsl" else ())
    assert any("noisy" in loss for loss in NOISY.lost_in(suffix)) == (suffix != "xdsl")
    assert again.info("pain").edges == (0, 1, 5, 10)
    assert all((again.table(name) == NOISY.table(name)).all() for name in NOISY.variables)
    assert again == NOISY or "utilities" in NOISY.lost_in(suffix)


def test_genie_gets_the_strongest_state_first_and_each_parents_inactive_state_last():
    text = " ".join(text_of(NOISY, "xdsl").split())
    assert '<noisymax id="ache"> <state id="yes" /> <state id="no" />' in text
    assert "<strengths>1 0 0 2 1</strengths>" in text


def test_a_noisy_node_too_large_for_a_table_is_saved_only_as_xdsl():
    links = pd.DataFrame({"disease": range(100), "finding": "fever", "strength": 0.5})
    network = Network.from_links(links, 0.01)
    assert saved(network, "xdsl") == network
    with pytest.raises(pgfs.TooLargeError, match=r"full tables.*'fever'"):
        text_of(network, "net")


@pytest.mark.parametrize("suffix", PGMPY)
@pytest.mark.parametrize("network", [DESCRIBED, awkward_network()], ids=["described", "awkward"])
def test_pgmpy_opens_our_files(tmp_path, suffix, network):
    network.save(path := tmp_path / f"network.{suffix}")
    theirs = Network.from_pgmpy(PGMPY[suffix][0](str(path)).get_model())
    assert len(theirs.variables) == len(network.variables)
    for ours, name in zip(network.variables, theirs.variables, strict=True):
        table = network.table(ours)
        np.testing.assert_allclose(theirs.table(name)[tuple(map(slice, table.shape))], table)


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net", "xdsl"])
@pytest.mark.parametrize("network", [DESCRIBED, awkward_network()], ids=["described", "awkward"])
def test_pyagrum_opens_our_files(tmp_path, suffix, network):
    pyagrum = pytest.importorskip("pyagrum")
    network.save(path := tmp_path / f"network.{suffix}")
    theirs = pyagrum.loadBN(str(path))
    assert theirs.size() == len(network.variables)
    for node, name in enumerate(network.variables):
        table = network.table(name)
        if suffix != "xdsl" or table.ndim < 3:  # pyAgrum takes XDSL's parents in the wrong order
            axes = [*theirs.cpt(node).names][::-1]
            order = [
                theirs.variable(network.variables.index(own)).name() for own in (*network.parents(name), name)
            ]
            array = theirs.cpt(node).toarray().transpose([*map(axes.index, order)])
            np.testing.assert_allclose(array[tuple(map(slice, table.shape))], table, atol=1e-6)


def test_pyagrum_opens_our_influence_diagram(tmp_path):
    pyagrum = pytest.importorskip("pyagrum")
    DIAGRAM.save(tmp_path / "diagram.bifxml")
    theirs = pyagrum.loadID(str(tmp_path / "diagram.bifxml"))
    assert theirs.utility("health")[{"cured": "no", "age": "old"}].item() == -30
    assert theirs.parents("care") == {theirs.idFromName("fever")}
