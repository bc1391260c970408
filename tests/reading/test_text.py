import csv
import gzip
import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgfs
from pgfs.io.tables import delimited, files
from pgfs.io.tables.options import Options

ROWS = ["name,dose,visits,pain", "José,0.5,3,None", "Zoë,,12,mild", "Li,-1250.25,7,NA"]
CLEAN = "\n".join(ROWS) + "\n"
EXPECTED = pd.DataFrame(
    {
        "name": ["José", "Zoë", "Li"],
        "dose": [0.5, np.nan, -1250.25],
        "visits": [3, 12, 7],
        "pain": ["None", "mild", "NA"],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

FORMS = {
    "clean": CLEAN,
    "no final newline": CLEAN.strip(),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "all quoted": "".join('"' + row.replace(",", '","') + '"\n' for row in ROWS),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "whitespace": CLEAN.replace(",,", ",?,").replace(",", "  \t "),
    "decimal commas": EUROPEAN,
    "grouped thousands": EUROPEAN.replace("1250", "1.250"),
    "quoted thousands": CLEAN.replace("-1250.25", '"-1,250.25"'),
    "debit": CLEAN.replace("-1250.25", "(1250.25)"),
    "currency": CLEAN.replace("0.5", "$0.5").replace("-1250", "-$1250"),
    "separator hint": "sep=;\n" + EUROPEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Ward 4, spring\n\n" + CLEAN,
    "title with commas": "Ward 4, spring, draft\n" + CLEAN,
    "padded titles": "Ward 4,,,\nExported:,today,,\n" + CLEAN,
    "comment above": "# exported in May, by the lab, ward 4, draft\n" + CLEAN,
    "other comment marks": "% a, b, c, d\n" + CLEAN.replace("\nLi", "\n// moved\nLi"),
    "many comments above": "## a note\n" * 300 + CLEAN,
    "comments among the rows": CLEAN.replace("\nZoë", '\n# the "second, "batch\nZoë') + "#end\n",
    "comment with other separators": "# a; b; c\n" + CLEAN.replace(",", "\t"),
    "header as a comment": "# made by hand\n# " + CLEAN,
    "spaced header as a comment": "# " + CLEAN.replace(",,", ",?,").replace(",", " "),
    "groups above the header": "Who,,Findings,\n" + CLEAN,
    "full-width digits": CLEAN.replace("0.5", "\uff10\uff0e\uff15"),
    "ruled header": CLEAN.replace("pain\n", "pain\n----,----,------,----\n"),
    "accents apart": unicodedata.normalize("NFD", CLEAN),
    "newer excel error": CLEAN.replace(",,", ",#SPILL!,"),
    "database null": CLEAN.replace(",,", ",\\N,"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "units": CLEAN.replace("pain\n", "pain\n,mg,,\n"),
    "total": CLEAN + "Total,-1249.75,22,\n",
    "question mark": CLEAN.replace(",,", ",?,"),
    "NA among numbers": CLEAN.replace(",,", ",NA,"),
    "excel error": CLEAN.replace(",,", ",#DIV/0!,"),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(EUROPEAN.encode("cp1252")),
}


@pytest.mark.parametrize("cells_at_once", [1, 9, 1000])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(write, monkeypatch, recwarn, form, cells_at_once):
    monkeypatch.setattr(files, "_CELLS_AT_ONCE", cells_at_once)
    pd.testing.assert_frame_equal(pgfs.read_table(write(FORMS[form])), EXPECTED)
    assert any("left out" in str(warning.message) for warning in recwarn) == (form in ("units", "total"))


@pytest.mark.parametrize("first", ["<5,<3", "5 kg,"])
def test_a_first_row_of_odd_values_is_not_taken_for_units(write, first):
    assert len(pgfs.read_table(write(f"a,b\n{first}\n6,7\n8,9\n"))) == 3


def test_a_quoted_cell_may_run_from_one_block_into_the_next(write, monkeypatch):
    monkeypatch.setattr(files, "_CELLS_AT_ONCE", 4)
    frame = files.read_numbered(write('a,b\n1,"x\n\ny,z"\n2,u\n3,v\n4,w\n'), Options())
    assert frame["b"].to_dict() == {2: "x\n\ny,z", 5: "u", 6: "v", 7: "w"}


def test_a_long_id_keeps_its_digits_beside_a_gap(write):
    assert pgfs.read_table(write("id,a\n123456789012345678,1\n,2\n"))["id"][0] == "123456789012345678"


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("1 2.5 3\n4  ?  6\n", ["x0", "x1", "x2"], 2),
        ("1,5;2,5\n3,5;4,25\n", ["x0", "x1"], 2),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["x0", "x1", "x2"], 2),
        ("x,s,p\nx,y,e\nb,s,p\n", ["x0", "x1", "x2"], 3),
        ("colour,size\nred,big\nblue,small\n", ["colour", "size"], 2),
        ("0,1,2\n5,6,7\n", ["0", "1", "2"], 1),
        (",a\n0,1.5\n1,2.5\n", ["x0", "a"], 2),
        ("city\nNew York\nParis\n", ["city"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_header_or_none(write, text, columns, rows):
    frame = pgfs.read_table(write(text))
    assert (frame.columns.tolist(), len(frame)) == (columns, rows)


@pytest.mark.parametrize(
    ("text", "message", "option", "first_row"),
    [
        ('a,b\n"1,234",x\n', r"Line 2: in '1,234'.*Set decimal", {"decimal": "."}, [1234, "x"]),
        ("a;b\n1.234;x\n", r"Line 2: in '1.234'.*Set decimal", {"decimal": ","}, [1234, "x"]),
        ("a,b;c\nx,y;z\n", r"Line 2.*Set separator", {"separator": ";"}, ["x,y", "z"]),
        (
            "name,2019,2020\nann,5,6\n",
            r"Line 1 could be a header.*Set header",
            {"header": True},
            ["ann", 5, 6],
        ),
        ("a,b,c\nd,e,f,g\nd,i,j,k\n", r"Line 2 has 4 cells, but line 1 has 3", {"header": 2}, [*"dijk"]),
        ('a,b\n1.234,"1,2"\n', r"Line 2: in '1.234'.*Set decimal", {"decimal": "."}, [1.234, "1,2"]),
    ],
)
def test_the_message_names_the_option_that_settles_it(write, text, message, option, first_row):
    with pytest.raises(pgfs.FormatError, match=message):
        pgfs.read_table(write(text))
    assert pgfs.read_table(write(text), **option).iloc[0].tolist() == first_row


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "table.csv: Line 4 has 2 cells, but line 1 has 3"),
        ('a,b\n1,"two\nlines"\n3,4,5\n6,7\n', "Line 4 has 3 cells"),
        ('a,b\n1,2\n3,"open\n5,6\n', "Line 3 opens a quote"),
        ("a,b,a\n1,2,3\n", "Line 1 calls 2 columns 'a'"),
        ("dose\n1,5\n2,5\n3,5\n", "Line 2 has 2 cells, but line 1 has 1"),
        (" \n\n", "empty"),
        (b"\x00\x01\x02", "not text"),
        ("a,b\n1,\u3001\n".encode("shift_jis"), "Set encoding"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged"),
        (b"\xd0\xcf\x11\xe0", "old .xls"),
    ],
)
def test_bad_files_are_refused_with_the_cause(write, content, message):
    with pytest.raises(pgfs.FormatError, match=message):
        pgfs.read_table(write(content))


def test_digits_that_are_names_stay_text(write):
    path = write("zip,card,id,share\n01234,12345678901234567890,7,45%\n90210,1,8,5%\n")
    assert pgfs.read_table(path, text=["ID"]).iloc[0].tolist() == ["01234", "12345678901234567890", "7", 0.45]


@pytest.mark.parametrize("n_rows", [3, 1200])
@pytest.mark.parametrize(
    ("separator", "decimal"), [(" ", "."), (" ", ","), ("\t", "."), (",", "."), (";", ",")]
)
@pytest.mark.parametrize("corner", [[], ['""']], ids=["write.table", "write.csv"])
def test_what_r_writes(write, n_rows, separator, decimal, corner):
    arms = ['"a, NA b"', "NA", '"NA"']
    rows = [[f'"{row + 1}"', f"{row}{decimal}5", arms[row % 3]] for row in range(n_rows)]
    frame = pgfs.read_table(write("\n".join(map(separator.join, [[*corner, '"dose"', '"arm"'], *rows]))))
    assert list(frame) == ["x0", "dose", "arm"]
    assert frame["dose"].tolist() == [row + 0.5 for row in range(n_rows)]
    assert frame["arm"].fillna("gap").tolist() == ["a, NA b", "gap", "NA"] * (n_rows // 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mpg cyl\nFiat 21.5 6\nVolvo 22 4\n", {"x0": ["Fiat", "Volvo"], "mpg": [21.5, 22], "cyl": [6, 4]}),
        ('"x"\n"1" 0.5\n"2" 0.7\n', {"x0": [1, 2], "x": [0.5, 0.7]}),
        ('"a" "b"\n"1" "x" "say \\"hi\\""\n', {"x0": [1], "a": ["x"], "b": ['say "hi"']}),
        ("name\n" + "Ann Lee\nBo Ray\n" * 30, {"name": ["Ann Lee", "Bo Ray"] * 30}),
        ('"x"\n"a"\nNA\n"b"\n', {"x": ["a", "gap", "b"]}),
        ("% fat,age\n1,30\n2,40\n", {"% fat": [1, 2], "age": [30, 40]}),
        ('"a","b"\n"5",1,2\n"9",3,4\n', {"x0": [5, 9], "a": [1, 3], "b": [2, 4]}),
        ("#,age\n1,30\n2,40\n", {"#": [1, 2], "age": [30, 40]}),
        ("# of visits,age\n1,30\n2,40\n", {"# of visits": [1, 2], "age": [30, 40]}),
        ("##v=4\n#CHROM\tPOS\nchr1\t5\nchr2\t7\n", {"#CHROM": ["chr1", "chr2"], "POS": [5, 7]}),
        (
            "colour,n\n#ff0000,1\nred,2\n#00ff00,3\n",
            {"colour": ["#ff0000", "red", "#00ff00"], "n": [1, 2, 3]},
        ),
        ("order,n\n#1,5\n#2,6\n", {"order": ["#1", "#2"], "n": [5, 6]}),
        ("# by hand, in May\ncolour,size\nred,big\n", {"colour": ["red"], "size": ["big"]}),
        ("# no header\n1,2\n3,4\n", {"x0": [1, 3], "x1": [2, 4]}),
    ],
)
def test_row_names_and_hashes(write, text, expected):
    assert pgfs.read_table(write(text)).fillna("gap").to_dict("list") == expected


def test_a_row_that_is_commented_out_is_named(write):
    with pytest.warns(pgfs.InputWarning, match="Line 3 was taken for a comment"):
        assert pgfs.read_table(write("a,b\n1,2\n#3,4\n5,6\n"))["a"].tolist() == [1, 5]


@pytest.mark.parametrize(
    "codes", [["250.1", "250.10", "401.9"], ["2,1", "2,10", "1,3"], ["1.10", "1.9", "1.1"]]
)
def test_codes_that_would_be_one_number_stay_apart(write, codes):
    path = write("code;n\n" + "".join(f"{code};1\n" for code in codes))
    with pytest.warns(pgfs.InputWarning, match="'code' has both .* set decimal"):
        assert pgfs.read_table(path)["code"].tolist() == codes
    assert pgfs.read_table(path, decimal="," if "," in codes[0] else ".")["code"].nunique() == 2


@pytest.mark.parametrize("cells", ["2 2.0 2.5", "0.5 1.5 1.50", "-1 1.5 1.50", "1.125 1.5 1.50", "1.20 1.5"])
def test_measurements_with_uneven_zeros_are_numbers(write, cells):
    frame = pgfs.read_table(write("dose\n" + "\n".join(cells.split())))
    assert frame["dose"].tolist() == [*map(float, cells.split())]


def test_an_id_with_an_e_is_no_exponent(write):
    assert pgfs.read_table(write("id,p\n2310009E13,1e5\n23E4,1e-05\n")).iloc[0].tolist() == [
        "2310009E13",
        1e5,
    ]


@pytest.mark.parametrize("n_columns", [3, 300])
def test_the_frame_can_be_changed(write, n_columns):
    frame = pgfs.read_table(write(("1.5,$2,a," * n_columns + "\n") * 3), header=False)
    frame.iloc[0, :3] = [7.5, 8, "b"]
    assert frame.iloc[:2, :3].to_numpy().tolist() == [[7.5, 8, "b"], [1.5, 2, "a"]]


def test_more_missing_words(write):
    assert pgfs.read_table(write("a,b\n-999,1\n2,3\n"), missing=["-999"])["a"].isna().tolist() == [
        True,
        False,
    ]


def test_the_model_says_which_words_are_states(write):
    network = pgfs.Network.from_tables(
        {
            "ill": (["no", "yes"], [], [0.5, 0.5]),
            "count": (["None", "1", "NA"], ["ill"], [[0.9, 0.05, 0.05], [0.1, 0.5, 0.4]]),
            "fever": (["True", "False"], ["ill"], [[0.5, 0.5], [0.5, 0.5]]),
        }
    )
    acquirer, path = pgfs.Acquirer(network, "ill"), write("count,fever\nNone,NA\nNA,TRUE\n1,None\n")
    cases = pgfs.read_table(path, model=acquirer)
    assert cases["count"].tolist() == ["None", "NA", "1"]
    assert cases["fever"].isna().tolist() == [True, False, True]
    assert acquirer.acquire_many(cases).decisions.tolist() == ["no", "yes", "yes"]
    assert pgfs.read_table(path)["count"].isna().sum() == 2


def test_intervals_and_columns_asked_for_take_numbers_as_they_are_written(write):
    tables = {"dose": (["low", "high"], [], [0.5, 0.5]), "cups": (["None", "some"], [], [0.5, 0.5])}
    network = pgfs.Network.from_tables(tables, info={name: {"edges": [0, 1, 9]} for name in tables})
    path = write("dose;cups;Loan;id\n0,5;None;1.234,50;1\n2,5;3;$5;2\n")
    (block,) = files.stream_numbered(path, Options(network, numbers=["loan"]))
    assert block.to_numpy().tolist() == [[0.5, "None", 1234.5, "1"], [2.5, "3", 5, "2"]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_the_file(write, monkeypatch, encoding):
    monkeypatch.setattr(delimited, "_SAMPLE_BYTES", 64)
    for padding in range(64):  # so that a block ends inside the character once
        text = "name,n\n" + "a" * (padding + 1) + ",1\n" + "plain,2\n" * 20 + "Müller,3\n"
        assert pgfs.read_table(write(text.encode(encoding)))["name"].iloc[-1] == "Müller"


@pytest.mark.parametrize("n_rows", [3, 2000])
def test_a_byte_that_is_not_utf8_is_refused_wherever_it_is(write, n_rows):
    with pytest.raises(pgfs.FormatError, match="not all in one encoding"):
        pgfs.read_table(write(b"name,n\n" + b"plain,2\n" * n_rows + b"M\xfcller,3\n"), encoding="utf8")


def test_a_gzip_bomb_is_refused(write, monkeypatch):
    monkeypatch.setattr("pgfs.io.limits.UNPACKED_BYTES", 1000)
    with pytest.raises(pgfs.TooLargeError, match="unpacks"):
        pgfs.read_table(write(gzip.compress(b"\n" * 10**7)))


def test_blocks_add_up_to_the_whole_and_know_their_lines(write, monkeypatch):
    monkeypatch.setattr(files, "_CELLS_AT_ONCE", 3)
    path = write("Title\n\n" + CLEAN)
    blocks = list(files.stream_numbered(path, Options(pgfs.example_network())))
    assert [block.index.tolist() for block in blocks] == [[4, 5], [6]]
    assert pd.concat(blocks)["visits"].tolist() == ["3", "12", "7"]
    pd.testing.assert_frame_equal(pgfs.read_table(path), EXPECTED)


WORDS = st.text('abc éß€,;"\n', max_size=6).map(lambda text: f"w{text}w")
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=25)
@given(
    st.lists(st.tuples(WORDS, NUMBERS), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator, encoding):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("word", "number"), *rows])
    (path := tmp_path_factory.getbasetemp() / "written.csv").write_bytes(text.getvalue().encode(encoding))
    assert list(pgfs.read_table(path, decimal=".").itertuples(index=False, name=None)) == rows


@settings(max_examples=150)
@given(st.text('ab1.,;"\n\t ?-()%$e', max_size=30).map(str.encode) | st.binary(max_size=20))
def test_any_bytes_give_a_frame_or_our_error(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(content)
    try:
        outcome = pgfs.read_table(path)
    except pgfs.InputError as error:
        outcome = str(error)
    assert (
        isinstance(outcome, pd.DataFrame)
        or "damaged" not in outcome
        or content[:2] in (b"\x1f\x8b", b"PK", b"PA")
    )
