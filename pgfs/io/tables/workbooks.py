"""An Excel sheet as rows of text."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from pgfs._utils.names import Names
from pgfs.errors import FormatError
from pgfs.io.tables.blocks import Row
from pgfs.io.tables.limits import check_unpacked

_CELL_BYTES, _ROW_BYTES = 8, 64
"""What counts against the unpacked size, since one far cell stands for all the gaps before it."""


def read_sheet(stream: BinaryIO, sheet: str | None, decimal: str) -> list[Row]:
    """The named sheet, or the first visible one that holds a table. Formulas give their saved values.

    Numbers are spelt with `decimal`, the mark of any that were typed as text.
    """
    import openpyxl

    content = io.BytesIO(stream.read())
    packed = content.getbuffer().nbytes
    with zipfile.ZipFile(content) as archive:
        check_unpacked(sum(part.file_size for part in archive.infolist()), packed)
        if "xl/workbook.xml" not in archive.namelist():
            raise FormatError("This archive is not an Excel workbook. Unpack it, or save it as .xlsx or CSV.")
    with warnings.catch_warnings(action="ignore"):  # they are about styles and other things not read
        sheets = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False).worksheets
        if sheet is None:
            sheets = [one for one in sheets if one.sheet_state == "visible"]
        else:
            sheets = [sheets[Names((one.title for one in sheets), "sheet").index(sheet)]]
        rows: list[Row] = []
        for found in _filled_rows(sheets, decimal, packed):
            if sum(sum(map(bool, cells)) > 1 for _, cells in found) > 1:
                rows = found
                break
            rows = max(rows, found, key=len)  # a cover page, or a table of one column
    left = min((next(at for at, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    right = max((len(cells) for _, cells in rows), default=0)
    check_unpacked(_CELL_BYTES * len(rows) * (right - left), packed)
    return [(number, cells[left:] + [""] * (right - len(cells))) for number, cells in rows]


def _filled_rows(sheets: Iterable[Any], decimal: str, packed: int) -> Iterator[list[Row]]:
    """Those of each sheet in turn."""
    size = 0
    for sheet in sheets:
        sheet.reset_dimensions()  # the size that a file declares is often wrong
        rows = []
        for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            check_unpacked(size := size + _ROW_BYTES + _CELL_BYTES * len(values), packed)
            if any(cells := ["" if value is None else _text(value, decimal) for value in values]):
                rows.append((number, cells))
        yield rows


def _text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return str(value).replace(".", decimal)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return str(value).strip()
