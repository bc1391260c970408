import pytest

from pgfs.errors import FormatError, NetworkError
from tests.formats.support import CLINIC, changed

ROWS = """\
  (no, young) 0.9, 0.1;
  (yes, young) 0.4, 0.6;
  (no, adult) 0.8, 0.2;
  (yes, adult) 0.25, 0.75;
  (no, old) 0.7, 0.3;
  (yes, old) 0.15, 0.85;
"""
TIDY = f"""\
network clinic {{
}}
variable flu {{
  type discrete [ 2 ] {{ no, yes }};
}}
variable age {{
  type discrete [ 3 ] {{ young, adult, old }};
}}
variable fever {{
  type discrete [ 2 ] {{ low, high }};
}}
probability ( flu ) {{
  table 0.9, 0.1;
}}
probability ( age ) {{
  table 0.2, 0.5, 0.3;
}}
probability ( fever | flu, age ) {{
{ROWS}}}
"""
JAVABAYES = """\
// Three variables
network "A {small} clinic" { //3 variables
    property "see http://example.org; or not" ;
}
probability (  "fever"  "flu"  "age" ) { //3 variable(s) and 12 values
    table 0.9 0.8 0.7 0.4 0.25 0.15  // low
          0.1 0.2 0.3 0.6 0.75 0.85 ;
}
variable  "flu" { type discrete[2] {  "no"  "yes" }; property "position = (1, 2)" ; }
variable  "age" { type discrete[3] {  "young"  "adult"  "old" }; }
variable  "fever" { type discrete[2] {  "low"  "high" }; }
probability (  "flu" ) { table 0.9 0.1 ; }
probability (  "age" ) { default .2 5e-1 .3 ; }
"""
SPELLINGS = {
    "tidy": TIDY,
    "no final newline": TIDY.rstrip(),
    "spaces after braces": changed(TIDY, "}\n", "}  \n"),
    "one line": changed(TIDY, "\n", " "),
    "no spaces": changed(changed(TIDY, ", ", ","), "{ ", "{"),
    "no commas": changed(TIDY, ",", ""),
    "no network block": changed(TIDY, "network clinic {\n}\n", ""),
    "line comments": changed(TIDY, "\n", ' // one "; }\n'),
    "block comments": changed(TIDY, ", ", ", /* ; }\n */ "),
    "properties": changed(TIDY, "{\n", "{\n  property source = http://example.org/{a} ;\n"),
    "default": changed(TIDY, "(no, adult)", "default"),
    "JavaBayes": JAVABAYES,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_is_the_same_network(load, spelling):
    network = load(SPELLINGS[spelling], "bif")
    assert network == CLINIC
    assert network.variables == CLINIC.variables


@pytest.mark.parametrize(
    "states",
    [
        ("<5", "5-12", ">=7.5"),
        ("(0, 5]", "(5,10]", "[10, inf)"),
        ("very young", "Asy/Patch", "None"),
        ('5"', "a;b", "c//d"),
    ],
)
def test_awkward_states_need_no_quotes(load, states):
    text = TIDY
    for old, new in zip(CLINIC.states("age"), states, strict=True):
        text = changed(text, old, new)
    network = load(text, "bif")
    assert network.states("age") == states
    assert (network.table("fever") == CLINIC.table("fever")).all()


def test_a_name_may_hold_spaces(load):
    assert load(changed(TIDY, "age", "age group"), "bif").parents("fever") == ("flu", "age group")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_names_and_remarks_may_be_as_windows_saves_them(load, encoding):
    text = f"// Århus\n{changed(TIDY, 'old', 'âgé')}"
    assert load(text.encode(encoding), "bif").states("age") == ("young", "adult", "âgé")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  (yes, adult) 0.25, 0.75;\n", "", "line 18: .*'fever' given flu='yes', age='adult' is absent"),
        ("(yes, adult)", "(no, adult)", "line 22: .*flu='no', age='adult' is given twice"),
        ("(yes, adult)", "(yes, grown)", "line 22: 'grown' is not a state of 'age'.*'young'"),
        ("(yes, adult)", "(yes)", "line 22: .*each parent of 'fever'"),
        ("0.25, 0.75", "0.25, 0.7, 0.05", "line 22: .*age='adult' must have 2 numbers"),
        ("0.25, 0.75", "0.25,\n O.75", "line 23: 'O.75' is not a number"),
        ("0.25, 0.75;", "0.25, 0.75", "line 22: "),
        ("(yes, adult)", "table", "line 22: Expected rows, a default or a table alone"),
        ("[ 3 ]", "[ 4 ]", "line 7: 'age' declares 4 states"),
        ("young, adult, old", "young, old, old", "line 6: .*'old' more than once"),
        ("variable age", "variable flu", "line 6: 'flu' was already declared on line 3"),
        ("( age )", "( flu )", "line 15: 'flu' already has a table on line 12"),
        ("| flu, age", "| flu, sex", "line 18: .*'sex', which is not declared"),
        ("( age )", "( age, flu | fever )", "line 15: Expected '. variable | parents .'"),
        ("variable age", "varaible age", "line 6: .*found 'varaible age {'"),
        ("probability ( age", "/* probability ( age", "line 15: "),
        ("discrete [ 3 ] { young, adult, old }", "continuous", "line 7: 'age' .* kind 'continuous'"),
    ],
)
def test_a_fault_is_named_with_its_line(load, old, new, message):
    with pytest.raises(FormatError, match=f"network.bif: {message}"):
        load(changed(TIDY, old, new), "bif")


@pytest.mark.parametrize("row", ["0.6, 0.6", "0, 0", "NaN, 0.5", "-1, 2"])
def test_a_row_that_is_no_distribution_is_named(load, row):
    with pytest.raises(NetworkError, match="'fever' given flu='yes', age='adult'"):
        load(changed(TIDY, "0.25, 0.75", row), "bif")
