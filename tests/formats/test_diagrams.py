"""Influence diagrams, in each format that has them."""

import numpy as np
import pytest

from pgfs.errors import FormatError, InputWarning, NetworkError, TooLargeError
from tests.formats import test_hugin, test_netica, test_xdsl, test_xmlbif
from tests.formats.support import CLINIC, DIAGRAM, changed, network_of, text_of

CURED = "0.01 0.99 0.05 0.95 0.6 0.4 0.2 0.8"
HEALTH = "-90 -60 -30 0 1 2"
XDSL = f"""\
<decision id="care"><state id="wait" /><state id="treat" /><parents>fever</parents></decision>
<cpt id="cured"><state id="no" /><state id="yes" /><parents>flu care</parents>
  <probabilities>{CURED}</probabilities></cpt>
<utility id="health"><parents>cured age</parents><utilities>{HEALTH}</utilities></utility>
<utility id="bill"><parents>care</parents><utilities>0 -4.5</utilities></utility>
"""
NET = f"""\
decision care {{ states = ("wait" "treat"); }} node cured {{ states = ("no" "yes"); }}
utility health {{ }} utility bill {{ }}
potential (care | fever) {{ }} potential (cured | flu care) {{ data = ({CURED}); }}
potential (health | cured age) {{ data = ({HEALTH}); }} potential (bill | care) {{ data = (0 -4.5); }}
"""
DNE = f"""\
node care {{ kind = DECISION; states = (wait, treat); parents = (fever); functable = (wait, treat); }};
node cured {{ states = (no, yes); parents = (flu, care); probs = ({CURED.replace(" ", ", ")}); }};
node health {{ kind = UTILITY; discrete = FALSE; parents = (cured, age); functable = ({HEALTH}); }};
node bill {{ kind = UTILITY; discrete = FALSE; parents = (care); functable = (0, -4.5); }};
"""
XML = f"""\
<VARIABLE TYPE="decision"><NAME>care</NAME><OUTCOME>wait</OUTCOME><OUTCOME>treat</OUTCOME></VARIABLE>
<VARIABLE><NAME>cured</NAME><OUTCOME>no</OUTCOME><OUTCOME>yes</OUTCOME></VARIABLE>
<VARIABLE TYPE="utility"><NAME>health</NAME></VARIABLE><VARIABLE TYPE="utility"><NAME>bill</NAME></VARIABLE>
<DEFINITION><FOR>care</FOR><GIVEN>fever</GIVEN></DEFINITION>
<DEFINITION><FOR>cured</FOR><GIVEN>flu</GIVEN><GIVEN>care</GIVEN><TABLE>{CURED}</TABLE></DEFINITION>
<DEFINITION><FOR>health</FOR><GIVEN>cured</GIVEN><GIVEN>age</GIVEN><TABLE>{HEALTH}</TABLE></DEFINITION>
<DEFINITION><FOR>bill</FOR><GIVEN>care</GIVEN><TABLE>0 -4.5</TABLE></DEFINITION>
"""
FILES = {
    "xdsl": changed(test_xdsl.TIDY, "</nodes>", XDSL + "</nodes>"),
    "net": test_hugin.TIDY + NET,
    "dne": changed(test_netica.TIDY, "ElimOrder", DNE + "ElimOrder"),
    "xml": changed(test_xmlbif.TIDY, "</NETWORK>", XML + "</NETWORK>"),
}


def combined(nodes, text=FILES["xdsl"]):
    return network_of(changed(text, "</nodes>", nodes + "</nodes>"), "xdsl")


def formula(expression):
    return f'<maux id="in"><parents>health bill</parents><expression>{expression}</expression></maux>'


@pytest.mark.parametrize("suffix", FILES)
def test_a_diagram_loads_and_saves(suffix):
    for network in network_of(FILES[suffix], suffix), network_of(text_of(DIAGRAM, suffix), suffix):
        assert network == DIAGRAM
        assert (network.decision, network.known_at_decision) == ("care", ("fever",))
        assert network.utilities["health"].table.tolist() == [[-90, -60, -30], [0, 1, 2]]


@pytest.mark.parametrize("suffix", FILES)
def test_utilities_need_no_decision(suffix):
    network = DIAGRAM.do({"care": "treat"})
    again = network_of(text_of(network, suffix), suffix)
    assert (again, again.decision, [*again.utilities]) == (network, None, ["health", "bill"])


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        ("net", "node cured", "decision cured"),
        ("dne", "node cured {", "node cured { kind = DECISION;"),
        ("xml", "<VARIABLE><NAME>cured", '<VARIABLE TYPE="decision"><NAME>cured'),
        ("xdsl", '<cpt id="cured">', '<decision id="cured"><state id="a" /></decision><cpt id="other">'),
    ],
)
def test_a_second_decision_is_refused_with_the_reason(suffix, old, new):
    with pytest.raises(FormatError, match=r"line \d+: 'care' and 'cured' are both decisions.* one decision"):
        network_of(changed(FILES[suffix], old, new), suffix)


@pytest.mark.parametrize("suffix", ["bif", "uai"])
def test_a_format_without_decisions_refuses_one_and_reports_lost_utilities(suffix):
    with pytest.raises(FormatError, match="cannot hold the decision 'care'"):
        text_of(DIAGRAM, suffix)
    network = DIAGRAM.do({"care": "wait"})
    assert (network.lost_in(suffix), CLINIC.lost_in(suffix)) == (["utilities"], [])
    assert network_of(text_of(network, suffix), suffix).variables == network.variables


@pytest.mark.parametrize(
    ("nodes", "total", "n_tables"),
    [
        (
            '<mau id="m"><parents>health bill</parents><weights>2 -3</weights></mau>',
            lambda h, b: 2 * h - 3 * b,
            2,
        ),
        ('<mau id="m"><parents>bill</parents><weights>0.5</weights></mau>', lambda h, b: h + b / 2, 2),
        (formula("2 * (health - bill / 4) + 1e1"), lambda h, b: 2 * (h - b / 4) + 10, 3),
        (formula("-health * bill^2"), lambda h, b: -h * b**2, 1),
        (
            formula("Min(bill, health, -2) + Exp(bill)"),
            lambda h, b: np.minimum(b, h).clip(max=-2) + np.exp(b),
            1,
        ),
        (
            formula("health + bill")
            + '<maux id="top"><parents>in bill</parents><expression>in*2-bill</expression></maux>',
            lambda h, b: 2 * h + b,
            2,
        ),
    ],
)
def test_weights_and_formulas_become_tables_that_add_up(nodes, total, n_tables):
    utilities = combined(nodes).utilities.values()
    assert len(utilities) == n_tables
    for cured, age, care in np.ndindex(2, 3, 2):
        case = {"cured": cured, "age": age, "care": care}
        expected = total(DIAGRAM.utilities["health"].table[cured, age], DIAGRAM.utilities["bill"].table[care])
        assert sum(table[tuple(map(case.get, of))] for of, table in utilities) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("health.real", FormatError),
        ("open(bill)", FormatError),
        ("flu + 1", FormatError),
        ("(" * 4000, FormatError),
        ("-" * 9000 + "1", FormatError),
        ("9" * 5000, FormatError),
        ("1+" * 6000 + "1", TooLargeError),
        ("9^9^9^9", NetworkError),
        ("health / bill", NetworkError),
    ],
    ids=range(9),
)
def test_a_formula_is_never_run(expression, error):
    with pytest.raises(error, match="'in'"):
        combined(formula(expression))


def test_without_a_decision_a_formula_that_cannot_be_used_is_only_a_warning():
    text = text_of(DIAGRAM.do({"care": "wait"}), "xdsl")
    with pytest.warns(InputWarning, match="utilities are left out"):
        assert combined(formula("If(bill, 1, 2)"), text).utilities == {}
