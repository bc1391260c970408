"""Lines of text become columns of cells. Arrow splits regular lines, and the csv module the others."""

import codecs
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pgfs.errors import FormatError, Hint, InputError, TooLargeError
from pgfs.io.files import encoding_of
from pgfs.io.limits import LINE_BYTES
from pgfs.io.tables.cells import NULL, TEXT, Block, bytes_of, is_number, is_word, trimmed
from pgfs.io.tables.layout import (
    COMMENT_MARKS,
    MOST_OPENING_LINES,
    Layout,
    Row,
    columns_of,
    find_layout,
    heads_numbers,
)
from pgfs.io.tables.options import Options

_SEPARATORS = "\t;|,"
"""The rarer a character is inside cells, the earlier it stands."""
_WHITESPACE = " "
_SAMPLE_BYTES = 2**20
_FEW_ROWS = 1000
"""With fewer, Arrow's CSV reader spends more on setting up a column than on reading it."""
_NOT_TEXT = Hint("Set {encoding} or {format}.", command="Set --encoding or --table-format.")


class Lines:
    """A text file as whole lines. The caller closes `text`."""

    def __init__(self, stream: BinaryIO, encoding: str | None) -> None:
        try:
            # UTF-8 goes to Arrow as it is. Latin-1, with a character for each byte, only carries it there.
            self._is_utf8 = codecs.lookup(encoding := encoding or _encoding(stream)).name == "utf-8"
            self.text = io.TextIOWrapper(stream, "latin-1" if self._is_utf8 else encoding)
        except LookupError:
            raise InputError(f"{encoding!r} is not an encoding.") from None
        self.number = 1
        """Of the next line."""

    def __iter__(self) -> Iterator[str]:
        while line := self._read(0):
            self.number += 1
            yield line.decode()

    def take(self, characters: int) -> bytes:
        """As UTF-8, the next lines that hold this many characters."""
        if not (data := self._read(characters)).isascii():
            data.decode()  # raises unless it is all UTF-8
        self.number += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        return data

    def go_to(self, number: int) -> None:
        self.text.seek(0)
        self.number = 1
        for _ in islice(self, number - 1):
            pass

    def _read(self, characters: int) -> bytes:
        text = self.text.read(characters) + (rest := self.text.readline(LINE_BYTES))
        if len(rest) == LINE_BYTES:
            number = self.number + text.count("\n", 0, -1)
            raise TooLargeError(f"Line {number} has more than {LINE_BYTES:,} bytes, the limit.")
        if "\0" in text:
            number = self.number + text.count("\n", 0, text.index("\0"))
            raise FormatError(f"Line {number} is not text.", _NOT_TEXT)
        data = text.encode("latin-1" if self._is_utf8 else "utf-8").removeprefix(codecs.BOM_UTF8)
        return data + b"\n" if data and not data.endswith(b"\n") else data


def _encoding(stream: BinaryIO) -> str:
    # Blocks of plain ASCII say nothing, and the first accent may come a million rows down.
    sample = next(
        (part for part in iter(partial(stream.read, _SAMPLE_BYTES), b"") if not part.isascii()), b""
    )
    while sample[-1:] >= b"\x80" and len(sample) < 2 * _SAMPLE_BYTES and (rest := stream.read(2)):
        sample += rest  # so that it does not end inside a character
    stream.seek(0)
    if (found := encoding_of(sample)) not in ("utf-8", "utf-16le", "utf-16be", "windows-1252"):
        raise FormatError("This is not UTF-8, UTF-16 or Windows-1252 text.", _NOT_TEXT)
    return found


def read_delimited(lines: Lines, options: Options, characters: int) -> tuple[str, Layout, Iterator[Block]]:
    """The separator, given or found, the layout, and the rows in blocks of up to so many characters."""
    head, weight, separator = [], 0, options.separator
    for line in islice(lines, MOST_OPENING_LINES):
        head.append(line)
        if not line.startswith(COMMENT_MARKS) and (weight := weight + min(1 + len(line) // 250, 10)) >= 100:
            break
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel's own hint
        separator, head[0] = separator or declared[1], "\n"
    filled = [line for line in head if line.strip()]
    filled = [line for line in filled if not line.startswith(COMMENT_MARKS)] or filled or ["\n"]
    separator = separator or _find_separator(filled, head)
    # R quotes its header and all text, so there a bare NA is missing even among words.
    is_from_r = bool(re.fullmatch(rf'"[^"]*"({re.escape(separator)}"[^"]*")*\s*', filled[0]))
    is_from_r &= any('"' in line for line in filled[1:])
    layout = find_layout(_rows(chain(head, lines), separator), options.header, separator, is_from_r)
    lines.go_to(layout.start)
    characters = min(characters, max(2**21, 2**13 * layout.length))  # small blocks stay in the cache
    return separator, layout, _blocks(lines, separator, layout, characters, is_from_r)


def _blocks(
    lines: Lines, separator: str, layout: Layout, characters: int, is_from_r: bool
) -> Iterator[Block]:
    quoted_or_na = re.compile(f'("[^"]*"?)|(?<![^{re.escape(separator)}])NA(?![^{re.escape(separator)}\n])')
    first = lines.number
    while data := lines.take(characters):
        block = _split_regular(data, np.arange(first, lines.number), separator, layout, is_from_r)
        if block is None:  # a quoted cell may run past the lines that were taken
            texts: Iterable[str] = chain(io.StringIO(data.decode()), lines)
            if is_from_r:
                texts = (quoted_or_na.sub(lambda found: found[1] or NULL, text) for text in texts)
            block = layout.block(_rows(texts, separator, first, lines.number))
        yield block
        first = lines.number


def _split_regular(data: bytes, lines: Any, separator: str, layout: Layout, is_from_r: bool) -> Block | None:
    """The rows of these lines, or None if any is cut off, oddly quoted, a comment or of an unusual length."""
    is_spaced = False  # by more than single spaces
    if separator == _WHITESPACE:
        blanks = np.frombuffer(data, np.uint8) <= ord(" ")
        is_spaced = b"\t" in data or blanks[0] or bool((blanks[1:] & blanks[:-1]).any())
    if b'"' not in data and not is_from_r and (is_spaced or len(lines) < _FEW_ROWS):
        block = _split_unquoted(data, lines, separator, layout.length)
    else:
        block = None if is_spaced else _parse_csv(data, lines, separator, layout.length, is_from_r)
    if block is None or not _blank(block.columns[len(layout.names) :], len(block.lines)).all():
        return None
    lines, columns = block.lines, block.columns[: len(layout.names)]
    marks = [mark for mark in COMMENT_MARKS if layout.sample and mark[0].encode() in data]
    if any(pc.starts_with(columns[0], mark).true_count for mark in marks):
        return None
    if (blank := _blank(columns, len(lines))).any():
        lines, columns = lines[~blank], [cells.filter(~blank) for cells in columns]
    return Block(lines, columns)


def _split_unquoted(data: bytes, lines: Any, separator: str, length: int) -> Block | None:
    texts = pa.array(data.split(b"\n")[:-1], TEXT)
    texts = pc.utf8_trim_whitespace(texts) if separator == _WHITESPACE else texts
    texts = texts.filter(filled := ~_blank([texts], len(lines)))
    rows = (
        pc.ascii_split_whitespace(texts) if separator == _WHITESPACE else pc.split_pattern(texts, separator)
    )
    if (np.diff(rows.offsets.to_numpy()) != length).any():
        return None
    return Block(lines[filled], columns_of(trimmed(rows.flatten()), length))


def _parse_csv(data: bytes, lines: Any, separator: str, length: int, is_from_r: bool) -> Block | None:
    has_quotes = b'"' in data
    # To Arrow, a quote after a space is part of the cell, and a backslash escapes nothing.
    odd_quote = rb'\\"' if separator == _WHITESPACE else rf'(?m)(^|{re.escape(separator)}) +"'.encode()
    is_odd = (
        has_quotes and (b"\\" if separator == _WHITESPACE else b' "') in data and re.search(odd_quote, data)
    )
    if is_odd or not separator.isascii():
        return None
    data += b"\n" * has_quotes  # an empty row, which a quote that is left open would swallow
    types = dict.fromkeys(map(str, range(length)), TEXT)
    nulls = {"null_values": ["NA"], "strings_can_be_null": is_from_r, "quoted_strings_can_be_null": False}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False, **nulls),
        )
    except pa.ArrowInvalid:
        return None
    columns = [
        cells.fill_null(NULL) if cells.null_count else cells for cells in table.to_batches()[0].columns
    ]
    if len(table) != len(lines) + has_quotes:  # quoted cells hold line breaks
        heights = 1 + np.sum([pc.count_substring(cells, "\n") for cells in columns], axis=0)
        if heights.sum() != len(lines) + has_quotes:
            return None
        lines = lines[0] + (heights.cumsum() - heights)[: len(table) - has_quotes]
    return Block(lines, [trimmed(cells[: len(lines)]) for cells in columns])


def _blank(columns: list[Any], count: int) -> Any:
    """The rows that are empty in all these columns."""
    blank = np.ones(count, bool)
    for cells in columns:
        if not (blank := blank & (np.diff(bytes_of(cells)[1]) == 0)).any():
            break
    return blank


def _rows(lines: Iterable[str], separator: str, number: int = 1, stop: float = math.inf) -> Iterator[Row]:
    """The rows that are not blank and start before line `stop`. They may have quoted cells."""
    if separator == _WHITESPACE:
        lines = (line.replace("\t", " ").replace('\\"', '""').strip() + "\n" for line in lines)
    lines = iter(lines)
    while number < stop and (line := next(lines, None)) is not None:
        # A quote cannot run past a comment's end. The None at the file's end makes an open one an error.
        following: Any = () if line.startswith(COMMENT_MARKS) else chain(lines, [None])
        reader = csv.reader(chain([line], following), delimiter=separator, skipinitialspace=True)
        try:
            cells = [*map(str.strip, next(reader))]
        except csv.Error:
            problem = "opens a quote that is never closed, or has a cell too long to read"
            raise FormatError(f"Line {number} {problem}.") from None
        if any(cells):
            yield number, cells
        number += reader.line_num


def _find_separator(lines: list[str], head: list[str]) -> str:
    last, words = lines[-1], lines[-1].split()
    is_from_r = re.fullmatch(r'"[^"]*"( "[^"]*")*\s*', lines[0]) and re.match(
        r'("[^"]*"|[^\s",;|]+) \S', last
    )
    if is_from_r or (len(words) > 1 and not any(map(is_word, words)) and "\t" not in last):
        return _WHITESPACE
    fits = {each: _fit(_split(lines, each)) for each in _SEPARATORS if each in "".join(lines)}
    if (best := max(fits.values(), default=0)) == 0:
        rows = _split(lines, _WHITESPACE)
        widths = [len(cells) for _, cells in rows] or [0]
        if widths[0] == 1 and widths[-1] == 2 and not heads_numbers(rows[1:]):
            return ","  # one column, of names with spaces
        has_row_names = set(widths[1:]) == {widths[0] + 1} and any(map(is_number, words))
        return _WHITESPACE if has_row_names or _fit(rows) > 0.9 else ","
    first, *rivals = (separator for separator, fit in fits.items() if fit == best)
    has_only_decimal_commas = rivals == [","] and not re.search(r"(?<!\d),|,(?!\d)", last)
    if rivals and first != "\t" and not has_only_decimal_commas:
        raise FormatError(
            f"Line {head.index(last) + 1}, like the others, splits as well at {first!r} as at {rivals[0]!r}.",
            Hint("Set {separator} to the right one."),
        )
    return first


def _split(lines: list[str], separator: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(FormatError):  # the lines may end inside a quoted cell
        rows.extend(_rows(lines, separator))
    return rows


def _fit(rows: list[Row]) -> float:
    """The share of rows with the usual number of cells, or 0 if that number is one."""
    widths = Counter(len(cells) for _, cells in rows)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    return count / len(rows) if width > 1 else 0
