import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgfs
from pgfs.io.tables import files
from pgfs.io.tables.options import Options
from tests.reading.general import check_quick_ways

NUMBERS = "0 7 -3 +5 007 0.5 1.234 1234.567 -0.125 1. .5 1e3 1E-2 1.234e5 0X1F 1,5 1,234 1-2 - . ? NA NAN INF"
NUMBERS += " 1.5 1.50 1,50 1e-05 1.e+1 12E3 1.234,5 #1 #N/A 00.5 -0"
CELLS = st.sampled_from([*NUMBERS.split(), "", "9" * 16, "9" * 19, " 4", "w", "\xa0w"]) | st.text(
    'a1 "\n', max_size=4
)
COLUMNS = st.lists(CELLS, min_size=1, max_size=3)


@settings(max_examples=200)
@given(
    st.lists(COLUMNS, min_size=1, max_size=3), st.sampled_from(",;\t §"), st.sampled_from([None, ".", ","])
)
def test_they_give_what_the_general_ways_give(tmp_path_factory, columns, separator, decimal):
    rows = ["abc"[: len(columns)], *([cells[row % len(cells)] for cells in columns] for row in range(3))]
    path = tmp_path_factory.getbasetemp() / "quick.csv"
    path.write_text("\n".join(map(separator.join, rows)), encoding="utf-8")
    check_quick_ways(path, separator=separator, decimal=decimal, header=1)


@pytest.mark.parametrize("shape", [(3000, 2), (20, 400)])
@pytest.mark.parametrize("style", [{}, {"quoting": 2}, {"sep": ";", "decimal": ","}])
def test_a_table_of_several_blocks_reads_as_in_pandas(write, monkeypatch, shape, style):
    monkeypatch.setattr(files, "_CELLS_AT_ONCE", 6000)
    rng, (n_rows, n_groups) = np.random.default_rng(0), shape
    columns = {}
    for group in range(n_groups):
        columns[f"count{group}"] = rng.integers(-99, 99, n_rows)
        columns[f"dose{group}"] = np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows))
        columns[f"town{group}"] = rng.choice(["New York", "Zürich", "Nantes"], n_rows)
    text = pd.DataFrame(columns).to_csv(index=False, **style)
    expected = pd.read_csv(io.StringIO(text), **style | {"quoting": 0})
    pd.testing.assert_frame_equal(pgfs.read_table(write(text)), expected, rtol=1e-12, atol=0)


def test_lines_are_counted_past_blank_ones_in_a_long_file(write):
    with pytest.raises(pgfs.FormatError, match=r"Line 4002: in '1\.234'"):
        pgfs.read_table(write("a;b\n" + "1;2\n\n" * 2000 + "3;1.234\n"))


def test_lines_are_counted_past_breaks_inside_quotes(write):
    frame = files.read_numbered(write("a,b\n" + '1,"x\n\ny"\n2,z\n' * 600), Options())
    assert frame["b"].tail(2).to_dict() == {2398: "x\n\ny", 2401: "z"}


@pytest.mark.parametrize("cells", [["-2003669015743371749", "5"], ["-9007199254740993", "?", "5"]])
def test_a_long_negative_id_keeps_its_digits(write, cells):
    frame = pgfs.read_table(write("id,b\n" + "".join(f"{cell},1\n" for cell in cells)))
    assert frame["id"][0] == cells[0]
