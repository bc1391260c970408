import pytest

from pgfs.errors import FormatError
from pgfs.graphs import VariableInfo
from tests.formats.support import CLINIC, changed

HEADER = """\
net
{
    node_size = (80 40);
    HR_Desc = "100% made up; \\"really\\" {so}";
}
"""
BODY = """\
node flu { label = "Flu?"; position = (0 0); states = ("no" "yes"); }
discrete node age
{
    states = ("young" "adult" "old");
}
node fever { states = ("low" "high"); }
potential (flu) { data = ( 0.9 0.1 ); experience = ( 10 ); }
potential (age |) { data = ( 0.2 0.5 0.3 ); }
potential (fever | flu age)
{
    data
     = ((( 0.9 0.1 )\t%  flu=no  age=young
         ( 0.8 0.2 )\t%  flu=no  age=(adult; "
         ( 0.7 0.3 ))
        (( 0.4 0.6 )(0.25 0.75)(0.15 0.85)));\t%  flu=yes
}
"""
TIDY = HEADER + BODY
SPELLINGS = {
    "Hugin": TIDY,
    "no header": BODY,
    "a class": f"class clinic\n{{\n inputs = ();\n outputs = (fever);\n{BODY}}} % class clinic\n",
    "bare states": changed(TIDY, '"no" "yes"', "no yes "),
    "an expression and its table": changed(
        TIDY, "experience = ( 10 )", 'model_data = (if (x == 1, "a", "b"))'
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_is_the_same_network(load, spelling):
    assert load(SPELLINGS[spelling], "net") == CLINIC


@pytest.mark.parametrize(
    ("attributes", "states"),
    [
        ("subtype = interval; state_values = (0 18 65 infinity);", ("0 - 18", "18 - 65", "65 - infinity")),
        ("subtype = number; state_values = (10 40 70.5);", ("10", "40", "70.5")),
        ("", ("0", "1", "2")),
    ],
)
def test_blank_states_are_named_by_their_values(load, attributes, states):
    text = changed(TIDY, '("young" "adult" "old");', f'("" "" ""); {attributes}')
    network = load(text, "net")
    assert network.states("age") == states
    assert not attributes or network.coder("age").code(40) == 1


def test_labels_remarks_and_positions_are_read_with_the_y_axis_turned_down(load):
    network = load(changed(TIDY, "node fever {", 'node fever { position = (5 90); HR_Desc = "in °C";'), "net")
    assert network.comment == '100% made up; "really" {so}'
    assert network.info("flu") == VariableInfo(title="Flu?", position=(0, 90))
    assert network.info("fever") == VariableInfo(comment="in °C", position=(5, 0))


def test_a_probability_that_rounding_left_below_zero_is_zero(load):
    table = load(changed(TIDY, "0.2 0.5 0.3", "0.7 0.3 -1.1920929E-7"), "net").table("age")
    assert table.tolist() == [0.7, 0.3, 0]


def test_bnlearn_leaves_quotes_in_states_unescaped(load):
    text = changed(TIDY, '    states = ("young" "adult" "old");', '  states = ( "5"" "a;b" "c\\" );')
    assert load(text, "net").states("age") == ('5"', "a;b", "c\\")


@pytest.mark.parametrize(
    ("keyword", "kind"),
    [
        ("temporal", "temporal"),
        ("continuous node", "continuous"),
        ("discrete function", "discrete function"),
        ("instance", "instance"),
    ],
)
def test_other_kinds_of_node_are_named(load, keyword, kind):
    with pytest.raises(FormatError, match=f"line 7: 'age' is a node of the kind '{kind}'"):
        load(changed(TIDY, "discrete node", keyword), "net")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(0.15 0.85)", "", "line 17: .*needs 12 numbers but has 10.*flu='yes', age='old'"),
        ("(0.15 0.85)", "(0.15 0.85)(1 0)", "line 17: .*needs 12 numbers but has more"),
        ("0.7 0.3 ))", "0.7 0.3 )", "line 17: The parentheses in the data of 'fever'"),
        ("0.7 0.3", "0.7 x", "line 19: 'x' is not a number"),
        (
            "data = ( 0.9 0.1 );",
            "model_data = (Binomial (1, 0.1));",
            "line 12: .*'flu' has no data.*expressions",
        ),
        ("experience", "data", "line 12: 'data' is given twice"),
        ("(age |)", "(age flu)", "line 13: Expected '.node . parents.'"),
        ("node fever", "node flu", "line 11: 'flu' was already declared"),
        ('states = ("low" "high");', "", "line 11: 'fever' has no states"),
    ],
)
def test_a_fault_is_named_with_its_line(load, old, new, message):
    with pytest.raises(FormatError, match=message):
        load(changed(TIDY, old, new), "net")
