"""Reading a table of any format, whole or a block at a time."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa

from pgfs._utils.names import Names
from pgfs.errors import FormatError, InputError, TooLargeError
from pgfs.io.tables import declared
from pgfs.io.tables.blocks import joined
from pgfs.io.tables.cells import ColumnReader
from pgfs.io.tables.delimited import read_delimited
from pgfs.io.tables.layout import find_layout, without_total
from pgfs.io.tables.options import Options
from pgfs.io.tables.parquet import read_parquet
from pgfs.io.tables.streams import Lines, open_bytes, peek
from pgfs.io.tables.workbooks import read_sheet

FORMATS = ("text", "excel", "parquet", "arff", "svmlight")
_SUFFIXES = {
    "xlsx": "excel",
    "parquet": "parquet",
    "arff": "arff",
    "svmlight": "svmlight",
    "libsvm": "svmlight",
    "svm": "svmlight",
}
_SIGNATURES = {b"PK\x03\x04": "excel", b"PAR1": "parquet"}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_CELLS_AT_ONCE = 500_000
# What the libraries raise for a file that is not what it claims to be.
_DAMAGE = (ValueError, KeyError, OverflowError, EOFError, ParseError, pa.ArrowException)
_BAD_PACKING = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)


def read_table(
    path: str | os.PathLike[str],
    *,
    model: Any = None,
    format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: Collection[str] = (),
    text: Collection[str] = (),
) -> pd.DataFrame:
    """Read CSV, TSV, whitespace-separated text, Excel, Parquet, ARFF or svmlight, gzipped or not.

    The layout is worked out from the file. What is ambiguous or ragged is a `FormatError` that names the
    line and the option that settles it. `?` and empty cells are missing. `NA` and `None` are missing among
    numbers, and states among words. In a column of categories, `Yes`, `yes` and `YES` become the commonest
    of them, while codes such as `AA` and `Aa` stay apart.

    Parameters
    ----------
    model : Network, Acquirer or AcquisitionClassifier
        Read the model's columns as it does: `NA`, `None` or `?` is a state just where it has that state.
    format : {"text", "excel", "parquet", "arff", "svmlight"}
    separator : str
        One character. A space stands for any run of whitespace.
    decimal : {".", ","}
    header : bool or int
        Whether there is one, or its line, counting from 1. Without one the columns are x0, x1 and so on.
    sheet : str
        By default, the first that holds a table.
    encoding : str
        Needed only for other encodings than UTF-8, UTF-16 and Windows-1252.
    missing : list of str
        More cells that mean missing, such as "-999".
    text : list of str
        Columns to keep as they are written, such as an ID.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "ward.csv").write_text("Ward 4\\n\\ndose;pain\\n0,5;None\\nNA;mild\\n")
    ...     read_table(f"{folder}/ward.csv")
       dose  pain
    0   0.5  None
    1   NaN  mild
    """
    options = Options(model, format, separator, decimal, header, sheet, encoding, missing, text)
    frame = read_numbered(path, options)
    frame.index = pd.RangeIndex(len(frame))
    return frame


def read_numbered(path: str | os.PathLike[str], options: Options) -> pd.DataFrame:
    """The whole table, indexed by line, so that a message about a row points into the file."""
    (frame,) = _read(path, options, whole=True)
    return frame


def stream_numbered(path: str | os.PathLike[str], options: Options) -> Iterator[pd.DataFrame]:
    """`read_numbered` in blocks of bounded size, for text and Parquet. Only the model's columns are typed."""
    return _read(path, options, whole=False)


def _read(path: str | os.PathLike[str], options: Options, whole: bool) -> Iterator[pd.DataFrame]:
    file = Path(path).expanduser()
    try:
        with open_bytes(file, whole) as stream:
            yield from _frames(
                stream, file.name.lower().removesuffix(".gz").rpartition(".")[2], options, whole
            )
    except InputError as error:
        raise error.within(path) from None
    except MemoryError:  # Arrow's is also an ArrowException, but says nothing of damage
        raise TooLargeError(f"{path}: It does not fit in memory.") from None
    except UnicodeError as error:
        raise FormatError(f"{path}: It is not all in one encoding ({error}). Set encoding.") from None
    except (*_DAMAGE, *_BAD_PACKING) as error:
        raise FormatError(f"{path}: It is damaged, or not in the format expected ({error}).") from None


def _frames(stream: BinaryIO, suffix: str, options: Options, whole: bool) -> Iterator[pd.DataFrame]:
    match _format(stream, suffix, options.format):
        case "parquet":
            return read_parquet(stream, options, None if whole else _CELLS_AT_ONCE)
        case "arff":
            return iter([declared.read_arff(Lines(stream, options.encoding))])
        case "svmlight":
            expected = () if options.network is None else options.network.variables
            return iter([declared.read_svmlight(stream, expected)])
        case "excel":
            rows = read_sheet(stream, options.sheet, options.decimal or ".")
            separator, layout = None, find_layout(rows, options.header)
            blocks = iter([layout.block(row for row in rows if row[0] >= layout.start)])
        case _:
            characters = _CELLS_AT_ONCE * (16 if whole else 6)
            separator, layout, blocks = read_delimited(Lines(stream, options.encoding), options, characters)
    blocks = without_total(blocks, layout)
    reader = ColumnReader(layout.names, options, separator, only_model=not whole)
    return map(reader.frame, [joined(blocks)] if whole else blocks)


def _format(stream: BinaryIO, suffix: str, given: str | None) -> str:
    if not (signature := peek(stream, 4)):
        raise FormatError("It is empty.")
    if given is not None:
        return Names(FORMATS, "table format").name(given)
    if signature == _OLD_EXCEL:
        raise FormatError("This is an old .xls workbook, or one with a password. Save it as .xlsx or CSV.")
    return _SIGNATURES.get(signature) or _SUFFIXES.get(suffix, "text")
