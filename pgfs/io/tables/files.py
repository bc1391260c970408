"""Reading a table of any format, whole or a block at a time."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pgfs._utils.names import Names
from pgfs.errors import FormatError, Hint, InputError, TooLargeError
from pgfs.io.files import FilePath
from pgfs.io.limits import UNPACKED_BYTES, check_cells, check_unpacked
from pgfs.io.tables import formats
from pgfs.io.tables.cells import ColumnReader
from pgfs.io.tables.delimited import Lines, read_delimited
from pgfs.io.tables.layout import find_layout, without_sums, without_total
from pgfs.io.tables.options import Options

FORMATS = ("text", "excel", "parquet", "arff", "svmlight")
_SUFFIXES = {name: name for name in FORMATS} | {"xlsx": "excel", "libsvm": "svmlight", "svm": "svmlight"}
_SIGNATURES = {b"PK\x03\x04": "excel", b"PAR1": "parquet"}
_CELLS_AT_ONCE = 500_000
# What the libraries raise for a file that is not what it claims to be.
_DAMAGE = (ValueError, KeyError, OverflowError, EOFError, NotImplementedError, pa.ArrowException)
_BAD_PACKING = (OSError, zipfile.BadZipFile, zlib.error)


def read_table(
    path: FilePath,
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

    The layout is worked out from the file. `?` and empty cells are missing. `NA` and `None` are missing among
    numbers, and states among words. In a column of categories, `Yes`, `yes` and `YES` become the commonest
    of them, while codes such as `AA` and `Aa`, or `007` and `7`, stay apart.

    Parameters
    ----------
    path : str or path-like
        The file.
    model : Network, Acquirer or AcquisitionClassifier, optional
        Read the model's columns as it does: `NA`, `None` or `?` is a state just where it has that state.
    format : {"text", "excel", "parquet", "arff", "svmlight"}, optional
        Needed only if neither the content nor the name shows it.
    separator : str, optional
        One character. A space stands for any run of whitespace.
    decimal : {".", ","}, optional
        The decimal mark. Giving it also makes 1.5 and 1.50 one number, and not two codes.
    header : bool or int, optional
        Whether there is one, or its line, counting from 1. Without one the columns are x0, x1 and so on.
    sheet : str, optional
        A workbook's sheet. By default, the first that holds a table.
    encoding : str, optional
        Needed only for other encodings than UTF-8, UTF-16 and Windows-1252.
    missing : list of str
        More cells that mean missing, such as "-999".
    text : list of str
        Columns to keep as they are written, such as an ID.

    Returns
    -------
    pandas.DataFrame
        The table, with its rows numbered from 0.

    Raises
    ------
    FormatError
        If the file is damaged, ragged or ambiguous. The message names the line, and the option to set.
    TooLargeError
        If the file is past one of the limits on size.
    InputError
        If an option is not valid.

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


def read_numbered(path: FilePath, options: Options) -> pd.DataFrame:
    """The whole table, indexed by line, so that a message about a row points into the file."""
    (frame,) = _read(path, options, whole=True)
    return frame


def stream_numbered(path: FilePath, options: Options) -> Iterator[pd.DataFrame]:
    """`read_numbered` in blocks of bounded size, for text and Parquet. Only the model's columns are typed."""
    return _read(path, options, whole=False)


def _read(path: FilePath, options: Options, whole: bool) -> Iterator[pd.DataFrame]:
    try:
        with ExitStack() as stack:
            yield from _frames(Path(path).expanduser(), options, whole, stack)
    except InputError as error:
        raise error.within(path) from None
    except MemoryError:  # Arrow's is also an ArrowException, but says nothing of damage
        raise TooLargeError(f"{path}: It does not fit in memory.") from None
    except UnicodeError as error:
        hint = Hint("Set {encoding}.")
        raise FormatError(f"{path}: It is not all in one encoding ({error}).", hint) from None
    except (*_DAMAGE, *_BAD_PACKING) as error:
        if getattr(error, "errno", None):  # from the system, such as a file that is not there
            raise
        raise FormatError(f"{path}: It is damaged, or not in the format expected ({error}).") from None


def _frames(path: Path, options: Options, whole: bool, stack: ExitStack) -> Iterator[pd.DataFrame]:
    stream, signature = _open(path, UNPACKED_BYTES if whole else 2**24, stack)
    if not signature:
        raise FormatError("It is empty.")
    if signature == b"\xd0\xcf\x11\xe0":
        raise FormatError("This is an old .xls workbook, or one with a password. Save it as .xlsx or CSV.")
    suffix = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    format = options.format or _SIGNATURES.get(signature) or _SUFFIXES.get(suffix, "text")
    match format := Names(FORMATS, "table format").name(format):
        case "parquet":
            return formats.read_parquet(stream, options, None if whole else _CELLS_AT_ONCE)
        case "excel":
            rows = formats.read_sheet(stream, options.sheet, options.decimal)
            separator, layout = None, find_layout(rows, options.header)
            blocks = iter([layout.block(row for row in rows if row[0] >= layout.start)])
        case _:
            stack.enter_context((lines := Lines(stream, options.encoding)).text)
            if format == "svmlight":
                return iter([formats.read_svmlight(lines, getattr(options.network, "variables", ()))])
            if format == "arff":
                return iter([formats.read_arff(lines)])
            separator, layout, blocks = read_delimited(lines, options, _CELLS_AT_ONCE * (16 if whole else 6))
    reader = ColumnReader(layout.names, options, separator, only_model=not whole)
    if not whole:
        return (reader.frame([block]) for block in without_total(blocks, layout))
    kept, cells = [], 0
    for block in without_total(blocks, layout):
        check_cells(cells := cells + len(block.lines) * len(block.columns))
        kept.append(block)
    return iter([without_sums(reader.frame(kept))])


def _open(path: Path, most_kept: int, stack: ExitStack) -> tuple[Any, bytes]:
    """The unpacked content as a stream that can be rewound, and its first bytes."""
    stream: Any = stack.enter_context(path.open("rb"))
    stream = stream if stream.seekable() else io.BytesIO(stream.read())
    if stream.read(2) == b"\x1f\x8b":
        packed, kept = stream.seek(0, io.SEEK_END), io.BytesIO()
        stream.seek(0)
        stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        while part := stream.read(2**20):
            check_unpacked(stream.tell(), packed)
            kept.write(part if stream.tell() <= most_kept else b"")
        stream = kept if kept.tell() == stream.tell() else stream  # large content is unpacked afresh
    stream.seek(0)
    signature = stream.read(4)
    stream.seek(0)
    return stream, signature
