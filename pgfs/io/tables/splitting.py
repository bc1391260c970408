"""Cutting many regular lines into columns at once. Lines of any other kind are left to the csv module."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from pgfs._utils.arrays import Flags, Integers
from pgfs.io.tables.blocks import TEXT, Block, bytes_of, end_to_end
from pgfs.io.tables.layout import Layout

WHITESPACE = " "
"""The separator that stands for any run of spaces and tabs."""
_FEW_ROWS = 1000
"""With fewer, Arrow's CSV reader spends more on setting up a column than on reading it."""


def split_regular(data: bytes, lines: Integers, separator: str, layout: Layout) -> Block | None:
    """The rows of these lines, or None if any is cut off, oddly quoted or not of the usual length."""
    is_for_csv_reader = separator != WHITESPACE and separator.isascii()
    block = None
    if len(lines) < _FEW_ROWS or not is_for_csv_reader:
        block = _split_at_separators(data, lines, separator, layout.length)
    if block is None and is_for_csv_reader:
        block = _read_csv(data, lines, separator, layout.length)
    if block is None:
        return None
    width = len(layout.names)
    if not _blank(block.columns[width:], len(block.lines)).all():
        return None
    block = Block(block.lines, block.columns[:width])
    return block.only(~blank) if (blank := _blank(block.columns, len(block.lines))).any() else block


def _split_at_separators(data: bytes, lines: Integers, separator: str, length: int) -> Block | None:
    if b'"' in data:  # those that only wrap a plain cell can go
        edge = r" \t\n" if separator == WHITESPACE else rf"{re.escape(separator)}\n"
        data = re.sub(f'"(?<![^{edge}]")([^"{edge}]+)"(?![^{edge}])', r"\1", data.decode()).encode()
        if b'"' in data:
            return None
    texts = pa.array(data.split(b"\n")[:-1], TEXT)
    if separator == WHITESPACE:
        texts = pc.utf8_trim_whitespace(texts)
    filled = ~_blank([texts], len(lines))
    texts = texts.filter(filled)
    rows = pc.ascii_split_whitespace(texts) if separator == WHITESPACE else pc.split_pattern(texts, separator)
    if (np.diff(rows.offsets.to_numpy()) != length).any():
        return None
    return Block.of(lines[filled], _trimmed(rows.flatten()), length)


def _read_csv(data: bytes, lines: Integers, separator: str, length: int) -> Block | None:
    has_quotes = b'"' in data
    # To Arrow, a quote after a space is part of the cell.
    if has_quotes and b' "' in data and re.search(rf'(?m)(^|{re.escape(separator)}) +"'.encode(), data):
        return None
    if has_quotes:
        data += b"\n"  # an empty row, which a quote that is left open would swallow
    names = list(map(str, range(length)))
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns = [end_to_end([cells]) for cells in table.columns]
    heights = np.ones(len(table), np.int64)
    if len(table) != len(lines) + has_quotes:  # quoted cells hold line breaks
        heights += sum(pc.count_substring(cells, "\n").to_numpy() for cells in columns)
        if heights.sum() != len(lines) + has_quotes:
            return None
    lines = lines[0] + (heights.cumsum() - heights)[: len(table) - has_quotes]
    columns = [cells[: len(lines)] for cells in columns]
    has_only_line_ends = _count_spaces(np.frombuffer(data, np.uint8)) == len(table)
    return Block(lines, columns if has_only_line_ends else [*map(_trimmed, columns)])


def _trimmed(cells: Any) -> Any:
    return pc.utf8_trim_whitespace(cells) if _count_spaces(bytes_of(cells)[0]) else cells


def _count_spaces(text: NDArray[np.uint8]) -> int:
    """The bytes that might be a space of any kind: control characters, and all that are not ASCII."""
    return int(np.count_nonzero(text.view(np.int8) <= ord(" ")))


def _blank(columns: list[Any], count: int) -> Flags:
    """The rows that are empty in all these columns."""
    blank = np.ones(count, bool)
    for cells in columns:
        if not blank.any():
            break
        blank &= np.diff(bytes_of(cells)[1]) == 0
    return blank
