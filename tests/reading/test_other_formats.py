import gc
import gzip
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pgfs
from pgfs.io.tables import files
from pgfs.io.tables.options import Options

ARFF = """% A comment
@RELATION ward
@attribute 'dose, mg' numeric
@attribute grade {1, 2, 3}
@attribute pain {'None', 'très fort'}
@attribute seen date "yyyy-MM-dd"
@data
0.5,2,'None',2024-01-31
?,1,'très fort',?
"""


@pytest.mark.parametrize("content", [ARFF, gzip.compress(ARFF.replace("\n", "\r\n").encode("cp1252"))])
def test_arff_keeps_its_declared_types(write, content):
    frame = pgfs.read_table(write(content, "ward.arff.gz"))
    assert frame.iloc[0].tolist() == [0.5, "2", "None", "2024-01-31"]
    assert frame["grade"].cat.categories.tolist() == ["1", "2", "3"]
    assert frame.iloc[1].isna().tolist() == [True, False, False, True]
    assert frame["pain"][1] == "très fort"


def test_arff_declarations_are_read_as_weka_reads_them(write):
    text = "@relation\tr\n@attribute\ta\tinteger [0,9]\n@attribute b{x,y}\n@attribute c real % mg\n@data\n"
    frame = pgfs.read_table(write(text + "1.5,y,2\n{2 4}\n", "t.arff"))
    assert frame.to_numpy().tolist() == [[1.5, "y", 2], [0, "x", 4]]


@pytest.mark.parametrize("row", ["1,7,'None',?", "1,2", "5%d,1,'None',?"])
def test_a_bad_arff_row_is_named(write, row):
    with pytest.raises(pgfs.FormatError, match="line 10"):
        pgfs.read_table(write(ARFF + row, "ward.arff"))


def test_svmlight_stays_sparse(write):
    frame = pgfs.read_table(write(gzip.compress(b"1 1:0.5 3:2\n-1 2:1\n"), "words.svmlight.gz"))
    assert frame.pop("class").tolist() == [1, -1]
    assert frame.sparse.to_coo().toarray().tolist() == [[0.5, 0, 2], [0, 1, 0]]
    assert not frame.isna().any(axis=None)
    with pytest.raises(pgfs.TooLargeError):
        pgfs.read_table(write("1 2000000000:1\n", "huge.svm"))


def test_svmlight_columns_keep_their_names_from_file_to_file(write):
    model = pgfs.Network.from_tables({f"x{index}": (["0"], [], [1]) for index in range(4)})
    assert pgfs.read_table(write("1 0:5 2:7\n", "a.svm"))["x2"][0] == 7
    assert pgfs.read_table(write("1 2:7\n", "a.svm"))["x2"][0] == 7
    assert pgfs.read_table(write("1 2:7\n", "a.svm"), model=model).to_numpy().tolist() == [[0, 0, 7, 0, 1]]


def test_parquet_keeps_types_and_a_named_index(tmp_path):
    frame = pd.DataFrame({"dose": [0.5, np.nan], "pain": ["NA", "?"]}, pd.Index(["007", "008"], name="id"))
    frame.to_parquet(tmp_path / "ward.bin")
    read = pgfs.read_table(tmp_path / "ward.bin")
    assert read.iloc[0].to_dict() == {"dose": 0.5, "pain": "NA", "id": "007"}
    assert read.iloc[1].isna().tolist() == [False, True, True]


def test_excel_finds_the_table_behind_a_cover_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Cover"])
    sheet = book.create_sheet("Data")
    for row in [[None, "Ward 4"], [], [None, "dose", "pain"], [None, 1.234, " None "], [None, "?", "mild"]]:
        sheet.append(row)
    book.save(path := tmp_path / "ward.xlsx")
    expected = pd.DataFrame({"dose": [1.234, np.nan], "pain": ["None", "mild"]})
    pd.testing.assert_frame_equal(pgfs.read_table(path), expected)
    assert pgfs.read_table(path, sheet="sheet").columns.tolist() == ["Cover"]
    with pytest.raises(pgfs.InputError, match="Did you mean 'Data'"):
        pgfs.read_table(path, sheet="Dta")


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.arff", "a.svmlight"])
def test_junk_is_our_error(write, name):
    with pytest.raises(pgfs.FormatError, match=name):
        pgfs.read_table(write("not a table at all", name))
    with pytest.raises(pgfs.FormatError, match="It is empty"):
        pgfs.read_table(write("", name))


def test_a_price_list_with_a_shared_fee(write):
    text = "Prices\n\nFeature;Cost;Group;Cost in group\n"
    text += "1;1,00 €;;\nTSH;22,50 €;Blood;20,5\nT3;11 €;blood;9\nFTI;;;\n"
    costs = pgfs.read_costs(write(text.encode("cp1252")))
    assert costs == pgfs.Costs({"1": 1, "TSH": 20.5, "T3": 9}, fees={"Blood": (2, ["TSH", "T3"])})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("feature,cost\n", "no prices"),
        ("feature,cost\na,1\nb,dear\n", "'dear'"),
        ("test,price\na,1\nb,about 2\nc,3\n", "'about 2'"),
        ("feature,cost\na,1\nb,#REF!\n", "'#REF!'"),
        ("feature,price,minutes\na,1,5\n", "which is the cost"),
        ("test,note,price\na,b,1\n", "which is the feature"),
        ("a,1\nb,2\n", "needs a header"),
    ],
)
def test_a_bad_price_list_names_its_file(write, text, message):
    with pytest.raises(pgfs.InputError, match=f"table.csv: .*{message}"):
        pgfs.read_costs(write(text))


@pytest.mark.parametrize(
    ("text", "prices"),
    [
        ("Test,Price (£)\nAge,£1.50\nECG,£15\n", {"Age": 1.5, "ECG": 15}),
        ("Price,Test,Notes\n1.5,Age,\n,ECG,\n", {"Age": 1.5}),
        ("Test,Fee\na,2\nb,3.5\nTotal,5.5\n", {"a": 2, "b": 3.5}),
        ("Test,Fee\na,2\nb,3.5\nTotal,1\n", {"a": 2, "b": 3.5, "Total": 1}),
        ("Feature,Fee\n1.10,2\n1.2,3\n", {"1.10": 2, "1.2": 3}),
    ],
)
@pytest.mark.filterwarnings("ignore:Line 4 was taken for a total")
def test_names_and_numbers_are_a_price_list_under_any_headings(write, text, prices):
    assert pgfs.read_costs(write(text)) == pgfs.Costs(prices)


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbooks_numbers_are_not_thousands_beside_typed_commas(tmp_path, decimal):
    pd.DataFrame({"dose": [1.234, 2.125], "typed": ["1,5", "2,5"]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert pgfs.read_table(tmp_path / "t.xlsx", decimal=decimal).values.tolist() == [
        [1.234, 1.5],
        [2.125, 2.5],
    ]


def test_a_price_list_with_a_title_and_a_feature_not_for_sale(write):
    assert pgfs.read_costs(write("Prices\nfeature,cost\na,1\nb,\n")).prices == {"a": 1}


def test_a_long_id_in_parquet_keeps_its_digits_beside_a_gap(tmp_path):
    pd.DataFrame({"id": pd.array([2**60 + 1, None], "Int64")}).to_parquet(tmp_path / "t.parquet")
    assert pgfs.read_table(tmp_path / "t.parquet")["id"][0] == str(2**60 + 1)


def test_prices_with_uneven_zeros_are_numbers(write):
    assert pgfs.read_costs(write("test;price\na;1,5\nb;1,50\n")).prices == {"a": 1.5, "b": 1.5}


def test_arff_as_weka_accepts_it(write):
    text = r"""@relation 'my soil' % a comment
    @ATTRIBUTE 'soil type' { 'clay, wet', sand , "it's" , '?' }
    @attribute note STRING
    @attribute bag relational
      @attribute inner numeric
    @end bag
    @attribute "n" Integer
    @DATA
    'clay, wet', 'a \'b\' 5%', "1\n2", 1 % why
    sand	plain  '3' 2, {2.5}
    {0 '?', 3 4}, {3}
    "it's",?,?,?
    """
    with pytest.warns(pgfs.InputWarning, match="weights"):
        frame = pgfs.read_table(write(text, "soil.arff"))
    assert frame.astype(object).where(frame.notna(), None).to_dict("list") == {
        "soil type": ["clay, wet", "sand", "?", "it's"],
        "note": ["a 'b' 5%", "plain", None, None],
        "bag": ["1\n2", "3", None, None],
        "n": [1, 2, 4, None],
    }
    assert frame.attrs["sample_weight"] == (1, 2.5, 3, 1)


@pytest.mark.parametrize("index", [[1, 2, 3], pd.RangeIndex(10, 16, 2), ["a", "b", "c"]])
def test_a_parquet_index_comes_first_and_structs_become_columns(tmp_path, monkeypatch, index):
    labs = [{"tsh": 1.5, "site": {"ward": ward}} for ward in ("Café", "Cafe\u0301", " ?")]
    frame = pd.DataFrame({"tags": [[1], [], [2, 3]], "lab": labs, "y": [0, 1, 0]}, pd.Index(index, name="id"))
    frame.to_parquet(path := tmp_path / "t.parquet")
    read = pgfs.read_table(path)
    assert (read.columns[0], read.columns[-1]) == ("id", "y")
    assert (read["id"].tolist(), [*map(list, read["tags"])]) == ([*index], [[1], [], [2, 3]])
    assert (read["lab.tsh"][0], read["lab.site.ward"].dropna().tolist()) == (1.5, ["Café", "Café"])
    monkeypatch.setattr(files, "_CELLS_AT_ONCE", 1)
    assert pd.concat(files.stream_numbered(path, Options()))["id"].tolist() == [*index]


@pytest.mark.parametrize("style", [{}, {"use_dictionary": False}, {"row_group_size": 200}])
def test_distinct_text_in_parquet_is_cleaned_like_repeated_text(tmp_path, style):
    ids = [f"order-{number}" for number in range(500)]
    pq.write_table(
        pa.table({"id": [*ids, " Cafe\u0301", "?", None]}), path := tmp_path / "t.parquet", **style
    )
    assert pgfs.read_table(path)["id"].fillna("gap").tolist() == [*ids, "Café", "gap", "gap"]


def test_an_unnamed_parquet_index_is_kept_unless_it_numbers_the_rows(tmp_path):
    for index, names in ([5, 9, 2], ["y"]), (["ann", "bo", "cy"], ["x0", "y"]):
        pd.DataFrame({"y": [0, 1, 0]}, index).to_parquet(tmp_path / "t.parquet")
        assert list(pgfs.read_table(tmp_path / "t.parquet")) == names


def test_parquet_types_of_databases_and_pandas(tmp_path):
    grades = pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True)
    columns = {"price": [Decimal("1.50"), None], "n": [Decimal(3), Decimal(4)], "grade": pa.array(grades)}
    pq.write_table(pa.table(columns | {"raw": [b"a", b"b"]}), tmp_path / "t.parquet", row_group_size=1)
    expected = pd.DataFrame({"price": [1.5, np.nan], "n": [3, 4], "grade": grades, "raw": [b"a", b"b"]})
    pd.testing.assert_frame_equal(pgfs.read_table(tmp_path / "t.parquet"), expected)


def workbook(path, rows, merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged.split():
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_a_broken_formula_is_a_gap_in_a_table_but_no_price(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [["feature", "cost"], ["a", 1], ["b", "#DIV/0!"]], "")
    assert pgfs.read_table(path)["cost"].isna().tolist() == [False, True]
    with pytest.raises(pgfs.InputError, match="'#DIV/0!', under 'cost', is not a price"):
        pgfs.read_costs(path)


def test_merged_cells_fill_what_they_cover_but_a_title_stays_a_title(tmp_path):
    rows = [["Ward 4"], ["site", "am", "pm"], ["A", 1.5, 2], [None, "#SPILL!", 3], ["B", 4]]
    frame = pgfs.read_table(workbook(tmp_path / "t.xlsx", rows, "A1:C1 A3:A4 B5:C5"))
    assert frame.fillna(0).to_dict("list") == {"site": ["A", "A", "B"], "am": [1.5, 0, 4], "pm": [2, 3, 4]}


@pytest.mark.parametrize(
    ("lower", "names"),
    [("a b c d", "a,b,c,d"), ("low high low high", "TSH low,TSH high,T3 low,T3 high")],
)
def test_a_header_under_merged_groups(tmp_path, lower, names):
    rows = [["id", "TSH", None, "T3"], [None, *lower.split()], [7, 1, 2, 3, 4]]
    frame = pgfs.read_table(workbook(tmp_path / "t.xlsx", rows, "A1:A2 B1:C1 D1:E1"))
    assert (list(frame), frame.to_numpy().tolist()) == (["id", *names.split(",")], [[7, 1, 2, 3, 4]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_file_is_closed(write, pack):
    gc.collect()
    pgfs.read_table(write(pack(ARFF.encode()), "t.arff"))
    next(files.stream_numbered(write(pack(b"a,b\n1,2\n")), Options()))
    with pytest.raises(pgfs.FormatError):
        pgfs.read_table(write(pack(b"a,b\n1,2\n3\n")))
    gc.collect()


def test_typed_thousands_beside_typed_decimal_commas_are_ambiguous(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [["n", "dose"], ["1.700", "2,5"], [3, 1.234]], "")
    with pytest.raises(pgfs.FormatError, match=r"'1\.700'.*Set decimal"):
        pgfs.read_table(path)
    assert pgfs.read_table(path, decimal=",").to_numpy().tolist() == [[1700, 2.5], [3, 1.234]]


def test_damage_anywhere_in_a_parquet_footer_is_our_error(write):
    content = pd.DataFrame({"dose": [0.5, None], "pain": ["a", "b"]}).to_parquet()
    refused = 0
    for at in range(100, 420):
        try:
            pgfs.read_table(write(content[:at] + b"\0" + content[at + 1 :], "t.parquet"))
        except pgfs.InputError:
            refused += 1
    assert refused > 50
