import pytest

from pgfs.errors import FormatError
from tests.formats.support import CLINIC, changed

TIDY = """\
belief network "unknown"
node flu {
  type : discrete [ 2 ] = { "no", "yes" };
}
node age {
  type : discrete [ 3 ] = { "young", "adult", "old" };
}
node fever { name: "Has a fever"; type: discrete[2] = {"low", "high"}; }
probability ( flu ) {
   0.9, 0.1;
}
probability ( age ) {
   0.2, 0.5, 0.3;
}
probability ( fever | flu, age ) {
  (0, 0) : 0.9, 0.1;
  (1, 0) : 0.4, 0.6;
  (0, 1) : 0.8, 0.2;
  (1, 1) : 0.25, 0.75;
  default : 0.7, 0.3;
  (1, 2) : 0.15, 0.85;
}
"""


def test_rows_are_keyed_by_position(load):
    network = load(TIDY, "dsc")
    assert (network, network.info("fever").title) == (CLINIC, "Has a fever")


def test_bnlearn_leaves_quotes_in_states_unescaped(load):
    assert load(changed(TIDY, "adult", '5"'), "dsc").states("age") == ("young", '5"', "old")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(1, 2)", "(1, 3)", "line 21: '3' is not a state of 'age'"),
        ("  default : 0.7, 0.3;\n", "", "line 15: The row for 'fever' given flu='0', age='2' is absent"),
        ("0.5, 0.3", "0.8", "line 13: The row for 'age' must have 3 numbers"),
        ("discrete [ 3 ]", "continuous [ 3 ]", "line 6: 'age' is a node of the kind 'continuous'"),
    ],
)
def test_a_fault_is_named_with_its_line(load, old, new, message):
    with pytest.raises(FormatError, match=message):
        load(changed(TIDY, old, new), "dsc")


def test_it_is_not_written(tmp_path):
    with pytest.raises(FormatError, match="does not write"):
        CLINIC.save(tmp_path / "clinic.dsc")
