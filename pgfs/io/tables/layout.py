"""Finding the table among rows of text: past titles and blank rows, with a header or without."""

import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from pgfs._utils.names import listing
from pgfs.errors import FormatError
from pgfs.io.tables.blocks import TEXT, Block, Row
from pgfs.io.tables.limits import check_columns
from pgfs.io.tables.numbers import is_number, is_word

Item = TypeVar("Item")

_MOST_TITLE_ROWS = 20
_TOTALS = ("Total", "Totals", "TOTAL", "Grand Total", "Grand total")
_MEASUREMENT = re.compile(r"[<>≤≥~]|[0-9.,]+ *[-+a-zA-Z]")
"""The start of a value such as <5 or 12 kg, which is no unit."""


class Layout(NamedTuple):
    """Where the table is."""

    names: list[str]
    first_line: int
    """Of the header, or else of the first row."""
    start: int
    """The line from which on there are only rows."""
    length: int
    """How many cells a line is expected to have, with any empty ones beyond the last column."""

    def block(self, rows: Iterable[Row]) -> Block:
        """A row that is short, or has something beyond the last column, is an error."""
        width, lines, kept = len(self.names), [], []
        for line, cells in rows:
            if len(cells) != width and (len(cells) < width or any(cells[width:])):
                raise FormatError(
                    f"Line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but line {self.first_line} "
                    f"has {width}. Mend the line, or set separator or header if the table was misread."
                )
            lines.append(line)
            kept += cells[:width]
        return Block.of(np.array(lines, np.int64), pa.array(kept, TEXT), width)


def find_layout(rows: Iterable[Row], header: bool | int | None) -> Layout:
    """What the first of the rows show."""
    line_given = header is not None and not isinstance(header, bool)
    head = opening((row for row in rows if row[0] >= (header or 0)), lambda row: len(row[1]))
    if not head:
        raise FormatError(f"There is no table from line {header} on." if line_given else "It is empty.")
    if header is not False and not line_given:
        head = head[_count_titles(head) :]
    has_header = _starts_with_header(head) if header is None else bool(header)
    first_line, first = head[0]
    width = min(len(first), max(_extent(cells) for _, cells in head)) if has_header else len(first)
    names = _names(first_line, first[:width] if has_header else [""] * width)

    start = first_line
    if has_header:
        has_units = _starts_with_units(head[1:]) and _extent(head[1][1]) <= width
        if has_units:
            _note_left_out(head[1], "units")
        start = head[1 + has_units][0] if len(head) > 1 + has_units else sys.maxsize
    return Layout(names, first_line, start, max(width, len(head[-1][1])))


def opening(rows: Iterable[Item], n_cells: Callable[[Item], int]) -> list[Item]:
    """Enough rows or lines to settle the layout: a hundred, or as few as ten long ones."""
    head, weight = [], 0
    for row in rows:
        head.append(row)
        if (weight := weight + min(1 + n_cells(row) // 50, 10)) >= 100:
            break
    return head


def without_total(blocks: Iterable[Block], layout: Layout) -> Iterator[Block]:
    """At least one block, without a last row that holds only the word Total, numbers and empty cells."""
    filled = (block for block in blocks if len(block.lines))
    last = next(filled, None) or layout.block([])
    for block in filled:
        yield last
        last = block
    if len(last.lines) and last.columns[0][-1].as_py() in _TOTALS:
        _, *rest = cells = [column[-1].as_py() for column in last.columns]
        if "" in rest and not any(map(is_word, rest)):
            _note_left_out((last.lines[-1], cells), "a total")
            last = last.only(last.lines < last.lines[-1])
    yield last


def _note_left_out(row: Row, meaning: str) -> None:
    shown = listing(cell for cell in row[1] if cell)
    warnings.warn(f"Line {row[0]} was taken for {meaning}, and left out: {shown}.", stacklevel=2)


def _starts_with_units(body: list[Row]) -> bool:
    """Whether the first row has nothing but words, such as kg, and only above columns of numbers."""
    return bool(body) and all(
        (cell == "-" or is_word(cell)) and not _MEASUREMENT.match(cell) and _are_numbers(below)
        for cell, below in _columns(body)
        if cell
    )


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    extent = len(cells)
    while extent and not cells[extent - 1]:
        extent -= 1
    return extent


def _count_titles(head: list[Row]) -> int:
    """The rows above the header. They are titles only if a header does follow them."""
    width = Counter(_extent(cells) for _, cells in reversed(head)).most_common(1)[0][0]
    length = Counter(len(cells) for _, cells in reversed(head)).most_common(1)[0][0]
    for position, (line, cells) in enumerate(head[:_MOST_TITLE_ROWS]):
        below = head[position + 1 :]
        is_short = _extent(cells) <= width / 2 or (width > 2 and sum(map(bool, cells)) == 1)
        stands_apart = bool(below) and (below[0][0] > line + 1 or len(cells) < length)
        if not is_short and not (stands_apart and _heads_numbers(below)):
            return position if position and _header_verdict(head[position:]) else 0
    return 0


def _starts_with_header(head: list[Row]) -> bool:
    if (verdict := _header_verdict(head)) is None:
        raise FormatError(
            f"Line {head[0][0]} could be a header or a row of data. Set header to true or false."
        )
    return verdict


def _header_verdict(head: list[Row]) -> bool | None:
    """Whether the first row names the columns, or None if that cannot be told."""
    top = head[0][1]
    if _heads_numbers(head) or (len(top) > 2 and top == [str(position) for position in range(len(top))]):
        return True
    words = [(cell, below) for cell, below in _columns(head) if is_word(cell)]
    if 2 * sum(cell in below for cell, below in words) > len(words) or not words:
        return False
    if not any(map(is_number, top)):
        return True
    # With both words and numbers, only a word unlike the few that fill its column suggests a header.
    is_odd = any(cell not in below and len(set(below)) <= len(below) / 2 for cell, below in words)
    are_years = all(len(cell) == 4 and cell[:2] in ("19", "20") for cell in top if is_number(cell))
    return None if is_odd or are_years else False


def _heads_numbers(head: list[Row]) -> bool:
    """Whether the first row has a word above a column of numbers."""
    return any(is_word(cell) and _are_numbers(below) for cell, below in _columns(head))


def _are_numbers(cells: list[str]) -> bool:
    return not any(map(is_word, cells)) and any(map(is_number, cells))


def _columns(head: list[Row]) -> Iterator[tuple[str, list[str]]]:
    for position, cell in enumerate(head[0][1]):
        yield cell, [cells[position] for _, cells in head[1:] if position < len(cells)]


def _names(line: int, cells: list[str]) -> list[str]:
    check_columns(len(cells))
    names = [cell or f"x{position}" for position, cell in enumerate(cells)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise FormatError(
            f"Line {line} calls {count} columns {name!r}. Rename them, or set header if it is not the header."
        )
    return names
