"""Small files that ask for far too much are refused, at the real limits, under caps on memory and time."""

import gzip
import io
import itertools
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pgfs
from pgfs.io.container import read_container, write_container
from tests.estimators.test_saving import SAVED
from tests.formats.test_files import HUGE
from tests.fuzz.capped import cap_memory, cap_time, needs_caps, run_in_child
from tests.fuzz.mutations import places

LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
GZIP_BOMB = gzip.compress(b" " * 2**24) * 60


def workbook(rows, doctype="", padding=0):
    """An .xlsx file with this XML for its rows."""
    blank, packed = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(blank)
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    with zipfile.ZipFile(blank) as old, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in {*old.namelist()} - {sheet := "xl/worksheets/sheet1.xml"}:
            new.writestr(name, old.read(name))
        new.writestr(
            sheet, f'{doctype}<worksheet xmlns="{namespace}"><sheetData>{rows}</sheetData></worksheet>'
        )
        new.getinfo(sheet).file_size += padding
    return packed.getvalue()


def text_row(text):
    return f'<row><c t="inlineStr"><is><t>{text}</t></is></c></row>'


def parquet(column, groups):
    packed, table = io.BytesIO(), pa.table({"x": column})
    with pq.ParquetWriter(packed, table.schema, compression="zstd", store_schema=False) as writer:
        for _ in range(groups):
            writer.write_table(table, len(table))
    return packed.getvalue()


def dense_network():
    """Small tables, but every pair of the 40 causes has a child, which is no noisy-OR."""
    causes, either = [f"c{number}" for number in range(40)], 0.2 + 0.6 * np.eye(2)[[[0, 1], [1, 0]]]
    tables = {name: (["a", "b"], [], [0.5, 0.5]) for name in causes}
    return tables | {"+".join(pair): (["a", "b"], pair, either) for pair in itertools.combinations(causes, 2)}


def network_files(other):
    for suffix, text in HUGE.items():
        yield f"huge.{suffix}", text
    yield "bomb.bif.gz", GZIP_BOMB
    yield "deep.xdsl", "<smile>" * 100_000
    yield "laughs.xml", f"<!DOCTYPE BIF [{LAUGHS}]><BIF>&e12;</BIF>"
    yield "other.xml", f'<!DOCTYPE BIF [<!ENTITY e SYSTEM "{other}">]><BIF>&e;</BIF>'
    yield "other.xdsl", f'<!DOCTYPE smile SYSTEM "{other}"><smile>&e;</smile>'


def table_files(other):
    yield "bomb.csv.gz", GZIP_BOMB
    yield "bomb.xlsx", workbook("", padding=2**31)
    yield "laughs.xlsx", workbook(text_row("&e12;"), f"<!DOCTYPE worksheet [{LAUGHS}]>")
    yield "other.xlsx", workbook(text_row("&e;"), f'<!DOCTYPE worksheet [<!ENTITY e SYSTEM "{other}">]>')
    yield "far-row.xlsx", workbook(f'<row r="{10**12}"><c><v>1</v></c></row>')
    corners = (
        f'<row><c r="A{row}"><v>1</v></c><c r="XFD{row}"><v>1</v></c></row>' for row in range(1, 10_000)
    )
    yield "far-column.xlsx", workbook("".join(corners))
    yield "nulls.parquet", parquet(pa.nulls(2**22, pa.float64()), 80)
    long_text = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 2**20])
    yield "long-text.parquet", parquet(long_text, 1)
    attributes = "".join(f"@attribute a{number} real\n" for number in range(30_000))
    yield "sparse.arff", f"@relation r\n{attributes}@data\n" + "{0 1}\n" * 100_000
    yield "far-column.svm", f"1 {2**30}:1\n"


def spoilt_models():
    """The fields of format 1 that are to be replaced, their new value, and any more arrays."""
    labels = list(range(50_000))
    yield "labels", {"Categories": ["x", {"array": "x"}, True]}, {"x": np.empty((10**12, 0))}
    yield "frame", {"DataFrame": [0, labels, labels]}, {}
    yield "dtype", {"Series": [labels, labels, "S999999999"]}, {}
    yield "reuse", [{"Bins": ["x", {"array": "x"}]}] * 50_000, {"x": np.zeros(50_000)}


def spoil_model(path, value, more_arrays):
    header, arrays = read_container(SAVED)
    next(parent for parent, key in places(header) if parent[key] == "error_cost")[1] = value
    write_container(path, header, arrays | more_arrays)


def refuse_all(folder):
    other, attempts = folder / "other.txt", []
    other.write_text("private")
    for load, files in [(pgfs.load_network, network_files(other)), (pgfs.read_table, table_files(other))]:
        for name, content in files:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
            attempts.append((load, folder / name))
    for name, *parts in spoilt_models():
        spoil_model(folder / name, *parts)
        attempts.append((pgfs.load, folder / name))
    with (folder / "large.pgfs").open("wb") as file:
        file.truncate(2**32)
    pgfs.Network.from_tables(dense_network()).save(folder / "dense.bif")
    states = range(50_000)
    tables = {"c0": (states, [], np.full(len(states), 1 / len(states))), "test": (["any"], [], [1])}
    pgfs.Network.from_tables(tables).save(folder / "many-states.bif")
    attempts.append((pgfs.load, folder / "large.pgfs"))
    for name in ("dense.bif", "many-states.bif"):
        attempts.append((lambda path: pgfs.Acquirer(pgfs.load_network(path), "c0"), folder / name))

    reached = []
    sys.addaudithook(
        lambda event, details: (
            (event.startswith(("socket.", "urllib.")) or event == "open")
            and (event != "open" or str(details[0]).endswith(other.name))
            and reached.append(event)
        )
    )
    cap_memory()
    for load, path in attempts:
        print(path.name)
        cap_time(10)
        with pytest.raises((pgfs.TooLargeError, pgfs.FormatError)) as refusal:
            load(path)
        assert "fit in memory" not in str(refusal.value)  # that would be the cap at work, and no limit
        assert not reached
    cap_time(0)


@needs_caps
def test_each_is_refused_at_once_and_reaches_for_nothing(tmp_path):
    run_in_child(refuse_all, tmp_path)
