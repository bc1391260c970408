"""Workbooks, and the formats that declare their columns' types: Parquet, ARFF and svmlight."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pgfs._utils.names import Names, composed
from pgfs.errors import FormatError, InputWarning
from pgfs.io.limits import COLUMNS, check, check_cells, check_unpacked
from pgfs.io.tables.cells import GAPS, MANY_COLUMNS, SET_DECIMAL, TEXT, clean, gap_words, to_values, trimmed
from pgfs.io.tables.layout import Row, column_names
from pgfs.io.tables.options import Options

_SHEET_CELL_BYTES = 32
_SHEET_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["'][^>]*(?<!/)>""")
_ARFF_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[^\s,{}%'"][^\s,{}%]*|[^\s,]""")


def read_sheet(stream: BinaryIO, sheet: str | None, decimal: str | None) -> list[Row]:
    """The named sheet, or the first visible one that holds a table, with numbers spelt with `decimal`."""
    import python_calamine as calamine

    content = io.BytesIO(stream.read())
    _check_workbook(content, packed := content.getbuffer().nbytes)
    content.seek(0)
    rows: list[Row] = []
    try:
        with calamine.load_workbook(content) as book:
            shown = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
            names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
            for name in names if sheet is None else [Names(book.sheet_names, "sheet").name(sheet)]:
                found = _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=True), decimal, packed)
                if sum(len(set(cells) - {""}) > 1 for _, cells in found) > 1:
                    return found
                rows = max(rows, found, key=len)  # a cover page, or a table of one column
    except calamine.CalamineError as error:
        raise ValueError(error) from None
    return rows


def _check_workbook(content: BinaryIO, packed: int) -> None:
    """calamine lays a sheet out whole, so one far cell stands for all the gaps before it."""
    with zipfile.ZipFile(content) as archive:
        check_unpacked(sum(part.file_size for part in archive.infolist()), packed)
        if "xl/workbook.xml" not in archive.namelist():
            raise FormatError("This archive is not an Excel workbook. Unpack it, or save it as .xlsx or CSV.")
        for xml in (xml for xml in map(archive.read, archive.namelist()) if b"sheetData" in xml):
            letters, numbers = zip((b"", b"0"), *_SHEET_REFERENCE.findall(xml), strict=True)
            widths = [reduce(lambda n, byte: 26 * n + byte % 32, own[:9], 0) for own in set(letters)]
            rows = xml.split(b"row>")  # rows and cells need not say where they are
            width = max(*widths, *(row.count(b"c>") // 2 for row in rows))
            check_unpacked(_SHEET_CELL_BYTES * max(len(rows), *map(int, set(numbers))) * width, packed)


def _sheet_rows(sheet: Any, decimal: str | None, packed: int) -> list[Row]:
    """The rows that are not blank, with a merged cell's value in all the cells that it covers."""
    values = sheet.to_python(preserve_errors=True)
    top, left = sheet.start or (0, 0)
    size = 0
    typed = "" if decimal else "\n".join({cell for row in values for cell in row if isinstance(cell, str)})
    if re.search(r"(?m)^[\d.]+,\d\d?$", typed) and (found := re.search(r"(?m)^[1-9]\d{0,2}\.\d{3}$", typed)):
        raise FormatError(
            f"In the text {found[0]!r}, the mark could start decimals or group thousands.", SET_DECIMAL
        )
    grid = [[_sheet_text(value, decimal or ".") for value in row] for row in values]
    filled = [sum(map(bool, cells)) for cells in grid]
    for (row, column), (last_row, last_column) in sheet.merged_cell_ranges:
        row, column = row - top, column - left
        if 0 <= row < len(grid) and 0 <= column < len(grid[0]):
            width = min(last_column - left + 1, len(grid[0])) - column
            is_title = width > 1 and filled[row] == 1
            for cells in [] if is_title else grid[row : last_row - top + 1]:
                check_unpacked(size := size + _SHEET_CELL_BYTES * width, packed)
                cells[column : column + width] = [grid[row][column]] * width
    rows = [(top + at + 1, cells) for at, cells in enumerate(grid) if any(cells)]
    margin = min((next(at for at, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    return [(number, cells[margin:]) for number, cells in rows]


def _sheet_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if error := getattr(value, "value", None):  # of a formula
        return str(error) if error in GAPS else "#ERROR!"
    return str(value).strip()


def read_parquet(stream: BinaryIO, options: Options, cells_at_once: int | None) -> Iterator[pd.DataFrame]:
    """The table whole, or in blocks. A pandas index comes first, and each field of a struct is a column."""
    import pyarrow.parquet as pq

    packed = stream.seek(0, io.SEEK_END)
    file = pq.ParquetFile(stream, pre_buffer=True)
    next(file.iter_batches(1, use_threads=False), None)  # raises on damage that aborts `group.column`
    metadata = file.metadata
    schema = file.schema_arrow
    is_whole = cells_at_once is None
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [
        {own.path_in_schema: own for own in map(group.column, range(group.num_columns))} for group in groups
    ]
    sizes = [
        sum(max(chunk.num_values, chunk.total_uncompressed_size) for chunk in own.values()) for own in chunks
    ]
    check_unpacked(sum(sizes) if is_whole else max(sizes, default=0), packed)
    # Repeated text is read once, as a dictionary, which Arrow cannot make of a chunk under delta coding.
    coded = {
        field.name for field in schema if field.type in (pa.string(), TEXT, pa.binary(), pa.large_binary())
    }
    coded -= {name for own in chunks for name, chunk in own.items() if "DELTA" in str(chunk.encodings)}
    file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=list(coded), pre_buffer=False)
    done = 0
    if cells_at_once is None or metadata.num_rows == 0:
        check_cells(metadata.num_rows * metadata.num_columns)
        coded = {
            name for name in coded if not all(_is_compact(file, name, *each) for each in enumerate(chunks))
        }
        file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=list(coded), pre_buffer=False)
        parts: Any = [file.read()]
    else:
        step = max(cells_at_once // max(metadata.num_columns, 1), 1)
        parts = map(pa.table, file.iter_batches(step, use_threads=False))
    for part in parts:
        part, size, columns = _index_first(part, schema, done), 0, []
        while any(map(pa.types.is_struct, part.schema.types)):
            part = part.flatten()
        names = column_names([name.strip() for name in part.column_names], "It")
        for name, stored, cells in zip(names, part.column_names, part.columns, strict=True):
            if stored in coded:
                cells = cells.dictionary_encode().combine_chunks()
                size += pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
                check_unpacked(size, packed)
            is_text = stored in coded or cells.type in (pa.string(), TEXT, pa.string_view())
            gaps = gap_words(options.coder(name), options) if is_text else ()
            columns.append(_parquet_text(cells, gaps) if is_text else _parquet_column(cells))
        frame = pd.DataFrame(dict(zip(names, columns, strict=True)), copy=len(names) >= MANY_COLUMNS)
        frame.index = _row_numbers(len(frame), done)
        yield frame
        done += len(frame)


def _index_first(table: Any, schema: Any, done: int) -> Any:
    """The table with the index that pandas saved in front, unless that only numbers the rows."""
    for level in reversed((schema.pandas_metadata or {}).get("index_columns", [])):
        if isinstance(level, dict) and level["name"] is not None:  # a range, which has no column
            cells = pa.array(level["start"] + level["step"] * np.arange(done, done + len(table)))
            table = table.add_column(
                0, "" if level["name"] in table.column_names else str(level["name"]), cells
            )
        elif isinstance(level, str) and level in table.column_names:
            cells, table = table[level], table.drop_columns(level)
            if not level.startswith("__index_level_"):
                table = table.add_column(0, level, cells)
            elif not pa.types.is_integer(cells.type):
                table = table.add_column(0, "", cells.cast(schema.field(level).type))
    return table


def _is_compact(file: Any, name: str, group: int, chunks: dict[str, Any]) -> bool:
    """Whether text, such as IDs, unpacks to little more than its stored size, and so needs no dictionary."""
    most = 4 * chunks[name].total_uncompressed_size / max(chunks[name].num_values, 1)
    if most < 16:
        return False
    first = next(file.iter_batches(1, [group], [name], use_threads=False), None)  # with its whole dictionary
    return first is not None and 0 < (pc.max(pc.binary_length(first[0].dictionary)).as_py() or 0) <= most


def _parquet_text(cells: Any, gaps: tuple[str, ...]) -> Any:
    is_coded = pa.types.is_dictionary(cells.type)
    labels = cells.dictionary if is_coded else cells.combine_chunks()
    if labels.type in (pa.binary(), pa.large_binary()):
        return cells.cast(labels.type).to_pandas()
    labels = clean(trimmed(labels.cast(TEXT)), gaps)
    if not is_coded:
        return to_values(labels)
    values = to_values(pa.concat_arrays([labels, pa.nulls(1, TEXT)]))
    return values.take(cells.indices.fill_null(len(labels)).to_numpy())


def _parquet_column(cells: Any) -> pd.Series:
    if pa.types.is_decimal(cells.type):  # databases use them for prices, and for long IDs
        cells = cells.cast(TEXT if cells.type.scale == 0 else pa.float64())
        if cells.type == TEXT and (pc.max(pc.binary_length(cells)).as_py() or 0) < 19:
            cells = cells.cast(pa.int64())
    if pa.types.is_integer(cells.type) and cells.null_count and (pc.max(pc.abs(cells)).as_py() or 0) > 2**53:
        cells = cells.cast(TEXT)  # with gaps they would become floats, and lose their last digits
    values = cells.to_pandas()
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.inferred_type == "string":
        states = [*map(composed, values.cat.categories)]
        values = values.map(dict(zip(values.cat.categories, states, strict=True))).astype("category")
    return values.copy()  # Arrow's own memory is read-only


def read_arff(lines: Iterable[str]) -> pd.DataFrame:
    """Nominal attributes become categories, even where their states are digits. Dates stay text."""
    kept = [*map(composed, lines)]
    numbered = ((number, tokens) for number, line in enumerate(kept, 1) if (tokens := _arff_tokens(line)))
    names, kinds, inside = list[str](), list[Any](), None
    for number, (keyword, *rest) in numbered:
        if (keyword := keyword.lower()) == "@data" and names:
            break
        if inside is not None:  # a relational attribute's own, whose cells stay text
            inside = None if keyword == "@end" and rest[:1] == [inside] else inside
        elif keyword == "@attribute" and (kind := _arff_kind(rest[1:])) is not None:
            names.append(_unquoted(rest[0]) or "?")
            kinds.append(kind)
            inside = rest[0] if rest[1].lower() == "relational" else None
        elif keyword != "@relation":
            raise FormatError(f"In line {number}, expected @relation, @attribute with a type, or @data.")
    else:
        raise FormatError("It has no @data line.")
    check_cells(cells := len(names) * (len(kept) - number))  # a sparse row has every column
    check_unpacked(cells, sum(map(len, kept)))
    readers = [kind.__getitem__ if isinstance(kind, dict) else kind for kind in kinds]
    zeros, rows, weights = [None if kind is str else 0 for kind in kinds], [], []
    for number, tokens in numbered:
        has_weight = len(tokens) > 3 and tokens[-3::2] == ["{", "}"]
        try:
            weights.append(float(tokens[-2]) if has_weight else 1.0)
            rows.append(_arff_row(tokens[:-3] if has_weight else tokens, readers, zeros))
        except (ValueError, LookupError) as error:
            raise FormatError(f"In line {number}, the values do not fit the attributes: {error}.") from None
    columns = {}
    table: Any = np.array(rows, object).reshape(-1, len(names))
    for name, kind, values in zip(column_names(names, "It"), kinds, table.T, strict=True):
        if isinstance(kind, dict):
            values = pd.Categorical.from_codes(
                np.nan_to_num(values.astype(float), nan=-1).astype(int), pd.Index([*kind])
            )
        columns[name] = _whole_if_possible(values.astype(float)) if kind is float else values
    frame = pd.DataFrame(columns, _row_numbers(len(rows)), copy=False)
    if set(weights) - {1}:  # as a column they would pass for a feature, and they often give the class away
        frame.attrs["sample_weight"] = tuple(weights)
        warnings.warn(
            "The rows have weights, which are in attrs['sample_weight'] and not used.", InputWarning, 2
        )
    return frame


def _arff_tokens(line: str) -> list[str]:
    if "," in line and not re.search(r"""[\s'"{}%]""", line.strip()):
        return [token or "?" for token in line.strip().split(",")]
    return [token for token in _ARFF_TOKEN.findall(line) if token[0] != "%"]


def _arff_kind(tokens: list[str]) -> Any:
    """`float`, `str`, a code for each nominal state, or None if these tokens are no type."""
    if tokens[:1] == ["{"] and tokens[-1] == "}":
        states = dict.fromkeys(state for state in map(_unquoted, tokens[1:-1]) if state is not None)
        return {state: code for code, state in enumerate(states)}
    kinds = {"numeric": float, "real": float, "integer": float, "string": str, "date": str, "relational": str}
    return kinds.get(re.split(r"[\[(]", tokens[0])[0].lower()) if tokens else None


def _arff_row(tokens: list[str], readers: list[Callable[[str], Any]], zeros: list[Any]) -> list[Any]:
    cells = list(zeros)
    positions: Sequence[int] = range(len(readers))
    if tokens[0] == "{" and tokens[-1] == "}":
        positions = [positions.index(int(token)) for token in tokens[1:-1:2]]
        tokens = tokens[2:-1:2]
    elif tokens[len(readers) :] == ["?"]:  # a comma at the end
        tokens = tokens[:-1]
    if len(tokens) != len(positions):
        raise ValueError(f"there are {len(tokens)}, and not {len(positions)}")
    for at, value in zip(positions, map(_unquoted, tokens), strict=True):
        cells[at] = None if value is None else readers[at](value)
    return cells


def _unquoted(token: str) -> str | None:
    if token[0] not in "'\"":
        return None if token == "?" else token
    if len(token) == 1:
        raise ValueError("a quote is never closed")
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    return (
        re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), token[1:-1])
        if "\\" in token
        else token[1:-1]
    )


def read_svmlight(lines: Iterable[str], expected: Iterable[str]) -> pd.DataFrame:
    """Sparse columns, x7 for index 7, and then the label, as `class`. A model's are there even if zero."""
    from sklearn.datasets import load_svmlight_file

    matrix, labels = load_svmlight_file(io.BytesIO("".join(lines).encode()), zero_based=True)
    indices = [int(name[1:]) for name in expected if re.fullmatch("x[0-9]+", name)]
    start = min([*indices, int(matrix.indices.min(initial=1)), 1])
    check(stop := max([*indices, matrix.shape[1] - 1]) + 1, COLUMNS, "columns")
    matrix.resize(len(labels), stop)
    matrix, names = matrix[:, start:], [f"x{index}" for index in range(start, stop)]
    frame = pd.DataFrame.sparse.from_spmatrix(matrix, _row_numbers(len(labels)), names)  # type: ignore[attr-defined]
    if frame.dtypes.iloc[0].fill_value != 0:  # pandas 3.0 takes the cells that are left out for NaN
        columns = {name: column.array for name, column in frame.items()}
        for column in columns.values():
            column.fill_value = 0.0
        frame = pd.DataFrame(columns, frame.index, copy=False)
    frame["class"] = _whole_if_possible(labels)
    return frame


def _whole_if_possible(numbers: np.ndarray) -> np.ndarray:
    is_whole = (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all()
    return numbers.astype(np.int64) if is_whole else numbers


def _row_numbers(count: int, done: int = 0) -> pd.RangeIndex:
    return pd.RangeIndex(done + 1, done + 1 + count)
