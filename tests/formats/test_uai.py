import pytest

from pgfs.errors import FormatError
from tests.formats.support import CLINIC, changed

TIDY = """\
BAYES
3
2 3 2
3
1 1
3 0 1 2
1 0

3
 0.2 0.5 0.3
12
 0.9 0.1 0.8 0.2 0.7 0.3 # no
 0.4 0.6 0.25 0.75 0.15 0.85
2
 0.9 1e-1
"""
BY_PYAGRUM = (
    "BAYES\n3\n2 3 2 \n3\n1 0   # flu\n1 1   # age\n3 0 1 2   # fever\n\n\n"
    "2\n0.9 0.1\n3\n0.2 0.5 0.3\n12\n0.9 0.1 0.4 0.6 0.8 0.2 0.25 0.75 0.7 0.3 0.15 0.85\n"
)


@pytest.mark.parametrize(
    ("text", "order"), [(TIDY, None), (BY_PYAGRUM, "pyagrum")], ids=["standard", "pyAgrum"]
)
def test_variables_and_states_are_numbered(load, text, order):
    network = load(text, "uai", table_order=order)
    assert (network.variables, network.states("1")) == (("0", "1", "2"), ("0", "1", "2"))
    assert network.parents("2") == ("0", "1")
    for number, variable in enumerate(CLINIC.variables):
        assert (network.table(str(number)) == CLINIC.table(variable)).all()


def test_the_layout_of_pyagrum_leaves_the_order_in_doubt(load):
    with pytest.raises(FormatError, match=r"order .* is in doubt"):
        load(BY_PYAGRUM, "uai")


def test_names_come_after_all_that_a_solver_reads(load, tmp_path):
    CLINIC.save(tmp_path / "named.uai")
    load(TIDY, "uai").save(tmp_path / "numbered.uai")
    numbers, _, names = (tmp_path / "named.uai").read_text().partition("\n#")
    assert numbers == (tmp_path / "numbered.uai").read_text()
    assert "fever" in names


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("BAYES", "MARKOV", "line 1: This is a Markov network"),
        ("2 3 2", "2 3.5 2", "line 3: Expected the number of states, but found '3.5 2'"),
        ("3 0 1 2", "3 0 1 7", "line 6: A scope must list variables from 0 to 2"),
        ("3 0 1 2", "3 0 1 0", "'0' already has a table"),
        ("12\n", "11\n", "line 11: The table of '2' declares 11 numbers, but its scope has 12"),
        ("0.75", "x", "line 13: 'x' is not a number"),
        ("1e-1", "", "line 15: The table of '0' needs 2 numbers but has 1"),
        ("1e-1", "0.1 0.5", "line 15: Expected the end of the file, but found '0.5'"),
        ("1e-1", '0.1\n#{"flu": ["no", "yes"]}', "line 16: The comment that names the variables"),
    ],
)
def test_a_fault_is_named_with_its_line(load, old, new, message):
    with pytest.raises(FormatError, match=message):
        load(changed(TIDY, old, new), "uai")


def test_lines_that_start_with_c_are_comments(load):
    network = load("c\nc a coin\nBAYES\n1\n2\n1\n1 0\nc {its table}\n2\n0.25 0.75\n", "uai")
    assert network.table("0").tolist() == [0.25, 0.75]
