import math
from itertools import product

import numpy as np
import pytest

from pgfs.errors import FormatError, InputWarning
from pgfs.graphs import Network, VariableInfo
from tests.formats.support import CLINIC, changed, text_of

TABLE = "0.9 0.1 0.8 0.2 0.7 0.3 0.4 0.6 0.25 0.75 0.15 0.85"
FEVER = '<state id="low" /><state id="high" /><parents>flu age</parents>'
CPT = f'<cpt id="fever">{FEVER}<probabilities>{TABLE}</probabilities></cpt>'
TIDY = f"""\
<?xml version="1.0" encoding="ISO-8859-1"?>
<smile version="1.0" id="Clinic">
<properties><property id="author">nobody</property></properties><algparams />
<nodes>
<cpt id="flu" diagtype="target"><state id="no" /><state id="yes" fault="true" />
  <probabilities>0.9 0.1</probabilities><property id="note">seasonal</property></cpt>
<cpt id="age"><state id="young" /><state id="adult" /><state id="old" />
  <probabilities>0.2 0.5 0.3</probabilities></cpt>
{CPT}
</nodes>
<extensions><genie app="GeNIe 4"><node id="flu"><name>Has flu</name></node></genie></extensions>
</smile>
"""


DIAGNOSIS = (
    TIDY.replace('<cpt id="fever"', '<cpt id="fever" diagtype="observation"')
    .replace(
        "</nodes>", '</nodes><observationcost><node id="fever"><cost>2.5</cost></node></observationcost>'
    )
    .replace("</name>", "</name><position>10 20 111 70</position><comment>one\\ntwo</comment>")
)


def deterministic(results):
    return f'<deterministic id="fever">{FEVER}<resultingstates>{results}</resultingstates></deterministic>'


def noisy_max(strengths, parameters, n_states=2):
    states = "".join(f'<state id="grade{state}" />' for state in range(n_states))
    numbers = " ".join(map(str, np.ravel(parameters)))
    return (
        f'<noisymax id="fever">{states}<parents>flu age</parents>'
        f"<strengths>{strengths}</strengths><parameters>{numbers}</parameters></noisymax>"
    )


def test_tables_list_the_last_parent_fastest(load):
    assert load(TIDY, "xdsl") == CLINIC


def test_a_file_signed_by_pyagrum_needs_its_order_stated(load):
    resaved = changed(TIDY, "GeNIe 4", "aGrUM 3.3.1")
    built = changed(resaved, TABLE, "0.9 0.1 0.4 0.6 0.8 0.2 0.25 0.75 0.7 0.3 0.15 0.85")
    for text, order in [(resaved, "standard"), (built, "pyagrum")]:
        with pytest.raises(FormatError, match=r"order .* 'fever' is in doubt.*table_order='pyagrum'"):
            load(text, "xdsl")
        assert load(text, "xdsl", table_order=order) == CLINIC


def test_the_order_is_not_in_doubt_where_both_agree(load):
    text = changed(changed(TIDY, "GeNIe 4", "aGrUM 3.3.1"), TABLE, "0.9 0.1 " * 6)
    assert load(text, "xdsl").table("fever")[1, 2, 0] == 0.9


def test_roles_prices_and_drawing_are_read(load):
    network = load(DIAGNOSIS, "xdsl")
    assert (network.targets, network.observable, network.prices) == (("flu",), ("fever",), {"fever": 2.5})
    assert network.info("flu") == VariableInfo(
        "target", faults=["yes"], title="Has flu", comment="one\ntwo", position=(60, 45), size=(101, 50)
    )
    assert "<position>10 20 111 70</position>" in text_of(network, "xdsl")


def test_a_cost_that_depends_on_other_nodes_is_its_highest(load):
    text = changed(DIAGNOSIS, "<cost>2.5", "<parents>flu</parents><cost>2.5 4")
    with pytest.warns(InputWarning, match="cost of 'fever' depends"):
        assert load(text, "xdsl").prices == {"fever": 4}


@pytest.mark.parametrize(
    ("numbers", "states", "codes"),
    [
        ("<pointvalues>1 2 3</pointvalues>", ("1", "2", "3"), [0, 1]),
        ("<intervals>0 5 10 inf</intervals>", ("0 - 5", "5 - 10", "10 - inf"), [0, 0]),
    ],
)
def test_a_number_finds_its_value_or_interval_and_not_a_position(load, numbers, states, codes):
    text = changed(
        TIDY, '<state id="young" /><state id="adult" /><state id="old" />', "<state />" * 3 + numbers
    )
    network = load(text, "xdsl")
    assert (network.states("age"), [*map(network.coder("age").code, [1, 2])]) == (states, codes)


def test_a_deterministic_node_is_certain_of_its_results(load):
    table = load(changed(TIDY, CPT, deterministic("low low high high high low")), "xdsl").table("fever")
    assert table.tolist() == [[[1, 0], [1, 0], [0, 1]], [[0, 1], [0, 1], [1, 0]]]


def test_a_noisy_or_leaks_whatever_its_parents_are(load):
    parameters = [[0.8, 0.2], [0, 1], [0.5, 0.5], [0.3, 0.7], [0, 1], [0.1, 0.9]]
    table = load(changed(TIDY, CPT, noisy_max("1 0 2 0 1", parameters)), "xdsl").table("fever")
    spared = 0.9 * np.outer([1, 0.2], [0.7, 1, 0.5])
    np.testing.assert_allclose(table, np.stack([1 - spared, spared], axis=-1))


def test_a_noisy_max_with_permuted_strengths_equals_brute_force(load):
    parameters = np.random.default_rng(0).dirichlet(np.ones(4), size=6)
    parameters[[1, 4]] = [0, 0, 0, 1]
    flu_by_strength, age_by_strength = [1, 0], [1, 2, 0]  # the second is not its own inverse
    expected = np.zeros((2, 3, 4))
    for (i, flu), (j, age) in product(enumerate(flu_by_strength), enumerate(age_by_strength)):
        causes = parameters[[i, 2 + j, 5]]
        for grades in product(range(4), repeat=3):
            expected[flu, age, min(grades)] += math.prod(causes[range(3), grades])
    table = load(changed(TIDY, CPT, noisy_max("1 0 1 2 0", parameters, 4)), "xdsl").table("fever")
    np.testing.assert_allclose(table, expected, atol=1e-15)


def test_a_noisy_max_keeps_a_tiny_leak(load):
    parameters = [[0.8, 0.2], [0, 1], [0.5, 0.5], [0.3, 0.7], [0, 1], [1e-30, 1]]
    assert load(changed(TIDY, CPT, noisy_max("", parameters)), "xdsl").table("fever")[1, 2, 0] == 1e-30


@pytest.mark.parametrize(("tag", "kind"), [("equation", "continuous"), ("noisyadder", "noisyadder")])
def test_other_kinds_of_node_are_named(load, tag, kind):
    with pytest.raises(FormatError, match=f"line 9: 'treat' is a node of the kind '{kind}'"):
        load(changed(TIDY, CPT, f'<{tag} id="treat" />'), "xdsl")


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (deterministic("low low"), "'fever' needs 6 resulting states"),
        (deterministic("low low low low hot low"), ".*flu='yes', age='adult' is 'hot'"),
        (noisy_max("0 1 0 1 1", [[0, 1]] * 6), ".*each state of 'age' once"),
        (noisy_max("0 1 0 1 2 3", [[0, 1]] * 6), "The strengths of 'fever'"),
        (noisy_max("0 1 0 1 2", [[0, 1]] * 5), ".*'fever' needs 12 parameters"),
        (noisy_max("0 1 0 1 2", [[0.6, 0.6]] * 6), "The parameters of 'fever' must be distributions"),
        (changed(CPT, "<cpt", '<cpt dynamic="plate"'), "'fever' is a node of the kind 'temporal'"),
        (changed(CPT, "parents", "parent"), "pgfs cannot read <parent> inside <cpt>"),
        (changed(CPT, ' id="fever"', ""), "<cpt> has no 'id'"),
    ],
)
def test_a_fault_is_named_with_its_line(load, node, message):
    with pytest.raises(FormatError, match=f"line 9: {message}"):
        load(changed(TIDY, CPT, node), "xdsl")


def test_time_slices_are_refused_as_such(load):
    with pytest.raises(FormatError, match="line 10: 'flu' is a node of the kind 'temporal'"):
        load(
            changed(TIDY, "</nodes>", '</nodes><dynamic numslices="5"><cpt id="flu" order="1" /></dynamic>'),
            "xdsl",
        )


def test_a_saved_file_has_identifiers_and_parents_first_as_genie_needs(tmp_path):
    tables = {"x ray": (["<5", ">5"], ["2nd"], [[1, 0]]), "2nd": (["only"], [], [1])}
    Network.from_tables(tables).save(tmp_path / "odd.xdsl")
    text = (tmp_path / "odd.xdsl").read_text()
    assert text.index('<cpt id="x2nd">') < text.index('<cpt id="x_ray">') < text.index('<state id="gt_5" />')
