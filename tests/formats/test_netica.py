import numpy as np
import pytest

from pgfs.errors import FormatError, InputWarning
from pgfs.graphs import VariableInfo
from tests.formats.support import CLINIC, changed

PROBS = """\
probs =
    // low   high      // flu age
    (((0.9,  0.1),     // no  young
      (0.8,  0.2), (0.7, 0.3)),
     ((0.4,  0.6), (0.25, 0.75), (0.15, 0.85)));    // yes old ;"""
AGE = "discrete = TRUE; states = (young, adult, old);"
TIDY = f"""\
// ~->[DNET-1]->~
bnet clinic {{
comment = "Made \\
\tup;\\n\\"really\\"";
visual V1 {{ nodefont = font {{shape= "Arial"; size= 9;}}; NodeSet Node {{Color = 0xc0c0c0;}}; }};
node flu {{ kind = NATURE; states = (no, yes); parents = (); probs = (0.9, 0.1); title = "Flu?";
  statetitles = (, "Has it"); visual V1 {{ center = (30, 40); link 1 {{ path = ((1, 2), (3, 4)); }}; }}; }};
node age {{ {AGE} probs = (0.2, 0.5, 0.3); units = "years"; }};
node fever {{ states = (low, high); inputs = (, a); parents = (flu, age); {PROBS}
  }};
ElimOrder = (flu, age, fever);
}};
"""
SPELLINGS = {
    "flat": changed(TIDY, PROBS, "probs = (.9, .1, .8, .2, .7, .3, .4, .6, .25, .75, .15, .85);"),
    "a class": changed(
        changed(TIDY, "node fever { states = (low, high);", "node fever (level) {"),
        "node flu",
        "define node level { states = (low, high); }; /* shared */ node flu",
    ),
    "titles alone": changed(TIDY, "states = (young, adult, old)", 'statetitles = ("young", "adult", "old")'),
}


@pytest.mark.parametrize("text", [TIDY, *SPELLINGS.values()], ids=["tidy", *SPELLINGS])
def test_every_spelling_is_the_same_network(load, text):
    assert load(text, "dne") == CLINIC


def test_what_the_author_wrote_is_read_and_notes_are_passed_over(load):
    network = load(
        changed(TIDY, "ElimOrder", 'node TITLE1 { kind = CONSTANT; title = "x"; }; ElimOrder'), "dne"
    )
    assert (network, network.comment, network.info("age").unit) == (CLINIC, 'Made up;\n"really"', "years")
    assert network.info("flu") == VariableInfo(title="Flu?", state_titles=["", "Has it"], position=(30, 40))


@pytest.mark.parametrize("finding", ["evidence = old;", "likelihood = (1, 0.5, 0);"])
def test_saved_findings_are_reported_and_not_applied(load, finding):
    with pytest.warns(InputWarning, match="findings saved for 'age' are not applied"):
        assert load(changed(TIDY, AGE, AGE + finding), "dne") == CLINIC


@pytest.mark.parametrize(
    ("fields", "states", "codes"),
    [
        ("discrete = FALSE; levels = (0, 18, 65, INFINITY);", ("0 - 18", "18 - 65", "65 - INFINITY"), [1, 2]),
        ("discrete = FALSE; levels = (99, 65, 18, 0); states = (c, b, a);", ("c", "b", "a"), [1, 0]),
        ("discrete = TRUE; levels = (65, 1, 18);", ("65", "1", "18"), [2, 0]),
    ],
)
def test_a_number_finds_its_level(load, fields, states, codes):
    network = load(changed(TIDY, AGE, fields), "dne")
    assert (network.states("age"), [*map(network.coder("age").code, [18, 65])]) == (states, codes)


@pytest.mark.parametrize(
    "table",
    [
        "functable = ((low, #1, high), (#0, @imposs, low));",
        "discrete = FALSE; levels = (30, 38, 45); functable = (36.6, 38, 45, #0, @imposs, 30);",
        "probs = ((1, @imposs), #1, (0, 1), #0, (@imposs, @imposs), (1, 0));",
    ],
)
def test_a_row_may_be_one_state_or_impossible(load, table):
    assert load(changed(TIDY, PROBS, table), "dne").table("fever")[..., 1].tolist() == [
        [0, 1, 1],
        [0, 0.5, 0],
    ]


@pytest.mark.parametrize("table", ["", "probs = (@undef, @undef, @undef);"])
def test_an_undefined_prior_is_uniform_with_a_warning(load, table):
    with pytest.warns(InputWarning, match=r"'age'.* uniform"):
        network = load(changed(TIDY, "probs = (0.2, 0.5, 0.3);", table), "dne")
    np.testing.assert_allclose(network.table("age"), 1 / 3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (AGE, "discrete = FALSE;", "line 8: 'age' is a node of the kind 'continuous'"),
        ("inputs = (, a);", "delays = ((0), (1));", "line 9: 'fever' is a node of the kind 'temporal'"),
        ("NATURE", "DISCONNECTED", "line 6: 'flu' is a node of the kind 'disconnected'"),
        (PROBS, 'equation = "fever (flu) = flu";', "line 9: 'fever' has no table. .* equation"),
        (PROBS, "functable = (low, hot, low, low, low, low);", "line 9: .*age='adult', 'hot' is not a state"),
        (PROBS, "functable = (low, #2);", "line 9: .*age='adult', '#2' is not a state"),
        (
            PROBS,
            "functable = (low, low);",
            "line 9: .*runs out at the row for 'fever' given flu='no', age='old'",
        ),
        ("0.25, 0.75", "0.25, x", "line 13: 'x' is not a number"),
        ("(flu, age);", "(flu, sex);", "line 9: .*'sex', which is not declared"),
        ("node age", "node flu", "line 8: 'flu' was already declared on line 6"),
        ("node fever", "nod fever", "line 9: pgfs cannot read the block 'nod fever'"),
    ],
)
def test_a_fault_is_named_with_its_line(load, old, new, message):
    with pytest.raises(FormatError, match=message):
        load(changed(TIDY, old, new), "dne")
