"""Finding the table among rows of text: past titles and comments, with a header or without."""

import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pgfs._utils.names import composed, listing
from pgfs.errors import FormatError, Hint, InputWarning
from pgfs.io import limits
from pgfs.io.tables.cells import GAPS, TEXT, Block, is_number, is_word

Row = tuple[int, list[str]]
"""A line's number, from 1, and its cells without their outer spaces."""

COMMENT_MARKS = ("#", "%", "//")
MOST_OPENING_LINES = 100_000
_MOST_TITLE_ROWS = 20
_TOTALS = ("Total", "Totals", "TOTAL", "Grand Total", "Grand total")
_MEASUREMENT = re.compile(r"[<>≤≥~]|[0-9.,]+ *[-+a-zA-Z]")  # <5 and 12 kg are no units
_SPACED_HASH = re.compile(r"#+(\s+|$)(?!of\b)")  # unlike "#id" and "# of visits"


class Layout(NamedTuple):
    """Where the table is."""

    names: list[str]
    first_line: int
    """Of the header, or else of the first row."""
    start: int
    """The line from which on there are only rows."""
    length: int
    """How many cells a line is expected to have, with any empty ones beyond the last column."""
    sample: list[Row]
    """A few rows without a comment mark. If there are none, such a mark starts data."""

    def block(self, rows: Iterable[Row]) -> Block:
        """A row that is short, or has something beyond the last column, is a comment or an error."""
        width, lines, kept = len(self.names), [], []
        for line, cells in rows:
            is_ragged = len(cells) < width or any(cells[width:])
            if (
                self.sample
                and _may_be_comment(cells)
                and (is_ragged or heads_numbers([(line, cells), *self.sample]))
            ):
                if not is_ragged:
                    _note_left_out((line, cells), "a comment")
            elif is_ragged:
                raise FormatError(
                    f"Line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but line {self.first_line} "
                    f"has {width}.",
                    Hint("Mend the line, or set {separator} or {header} if the table was misread."),
                )
            else:
                lines.append(line)
                kept += cells[:width]
        return Block(np.array(lines, np.int64), columns_of(pa.array(kept, TEXT), width))


def columns_of(cells: Any, width: int) -> list[Any]:
    """The columns of some rows that lie end to end."""
    height = len(cells) // width
    cells = cells.take((np.arange(width)[:, None] + np.arange(0, len(cells), width)).ravel())
    return [cells.slice(at * height, height) for at in range(width)]


def find_layout(
    rows: Iterable[Row], header: bool | int | None, separator: str | None = None, is_from_r: bool = False
) -> Layout:
    """What the first of the rows show: a hundred, or as few as ten long ones."""
    opening, weight, is_line_given = [], 0, not isinstance(header, bool | None)
    for row in islice((row for row in rows if row[0] >= (header or 0)), MOST_OPENING_LINES):
        opening.append(row)
        if not _may_be_comment(row[1]) and (weight := weight + min(1 + len(row[1]) // 50, 10)) >= 100:
            break
    if not opening:
        raise FormatError(f"There is no table from line {header} on." if is_line_given else "It is empty.")
    head = [opening[0], *_uncommented(opening[1:])] if is_line_given else _past_comments(opening, header)
    if header is not False and not is_line_given:
        head = head[_count_titles(head) :]
    (first_line, first), body = head[0], head[1:]
    if header is not False and not is_line_given and _names_groups(first, body, separator):
        first_line = body[0][0]
        first = _under_groups(first, body[0][1])
        header = True
        body = body[1:]
    elif header is not False and _has_row_names(first, body, separator, is_from_r):
        header, first = True, ["", *first]
    elif header is None and (header := _is_header(head)) is None:
        hint = Hint("Set {header} to true or false.")
        raise FormatError(f"Line {first_line} could be a header or a row of data.", hint)
    width, start = len(first), first_line
    if header:
        width = min(width, max(map(_extent, [first, *(cells for _, cells in body)])))
        last = first_line
        if body and all(re.fullmatch("[-=:+]{2,}", cell) for cell in body[0][1] if cell):  # a ruled line
            last = body.pop(0)[0]
        elif _starts_with_units(body) and _extent(body[0][1]) <= width:
            _note_left_out(body[0], "units")
            last = body.pop(0)[0]
        start = next((line for line, _ in opening if line > last), sys.maxsize)
    names = column_names(first[:width] if header else [""] * width, f"Line {first_line}")
    return Layout(names, first_line, start, max(width, len(head[-1][1])), body[:10])


def column_names(cells: list[str], place: str) -> list[str]:
    """Distinct names, with x0, x1 and so on for those that are empty."""
    limits.check(len(cells), limits.COLUMNS, "columns")
    names = [composed(cell) or f"x{position}" for position, cell in enumerate(cells)]
    if len(set(names)) < len(names):
        name, count = Counter(names).most_common(1)[0]
        hint = Hint("Rename them, or set {header} if it is not the header.")
        raise FormatError(f"{place} calls {count} columns {name!r}.", hint)
    return names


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
            last = Block(last.lines[:-1], [column[:-1] for column in last.columns])
    yield last


def without_sums(frame: pd.DataFrame) -> pd.DataFrame:
    """Without a last row Total that has no empty cell to give it away, but holds the sum of a column."""
    if len(frame) > 2 and isinstance(label := frame.iat[-1, 0], str) and label in _TOTALS:
        numbers = frame.select_dtypes("number")
        if ((sums := numbers.iloc[:-1].sum()).ne(0) & np.isclose(sums, numbers.iloc[-1], rtol=1e-3)).any():
            _note_left_out((frame.index[-1], [*map(str, frame.iloc[-1])]), "a total")
            return frame.iloc[:-1].copy()
    return frame


def heads_numbers(head: list[Row]) -> bool:
    """Whether the first row has a word above a column of numbers."""
    return any(is_word(cell) and _are_numbers(below) for cell, below in _columns(head))


def _may_be_comment(cells: list[str]) -> bool:
    return cells[0].startswith(COMMENT_MARKS) and cells[0] not in GAPS


def _uncommented(rows: list[Row]) -> list[Row]:
    return [row for row in rows if not _may_be_comment(row[1])]


def _past_comments(opening: list[Row], header: int | None) -> list[Row]:
    """The rows without comments. Above the others, one with a mark may yet be data or the header."""
    plain = _uncommented(opening)
    if not plain or plain[0] is opening[0] or heads_numbers(plain):
        return plain or opening
    width, above = len(plain[-1][1]), opening[: opening.index(plain[0])]
    line, (first, *rest) = above[-1]
    # NumPy writes a header as "# a b", and VCF as "#CHROM POS".
    names = [_SPACED_HASH.sub("", first, count=1), *rest]
    names = [first, *rest] if len(names) == width and not names[0] else names[not names[0] :]
    is_headed = _is_header(plain) if header is None else False
    if (
        header is not False
        and len(names) == width
        and not is_headed
        and heads_numbers([(line, names), *plain])
    ):
        return [(line, names), *plain]
    return [row for row in above if len(row[1]) == width and not _SPACED_HASH.match(row[1][0])] + plain


def _names_groups(upper: list[str], body: list[Row], separator: str | None) -> bool:
    """Whether a row names groups of columns, in gaps or merged cells, and the next names the columns."""
    if not body or len(lower := body[0][1]) != len(upper):
        return False
    is_merged = upper == lower or any(left == right != "" for left, right in pairwise(upper))
    has_gaps = any(name and not group for group, name in zip(upper[1:], lower[1:], strict=True))
    if not (is_merged or has_gaps) or any(map(is_number, chain(upper, lower))):
        return False
    return (is_merged and separator is None) or heads_numbers(body)


def _under_groups(upper: list[str], lower: list[str]) -> list[str]:
    """The columns' own names, after their groups' if they repeat."""
    groups: Iterable[str] = accumulate(upper, lambda last, group: str(group or last))
    pairs = zip(groups, lower, strict=True)
    repeat = max(Counter(filter(None, lower)).values(), default=0) > 1
    return [f"{group} {name}".strip() if repeat and group != name else name or group for group, name in pairs]


def _has_row_names(top: list[str], body: list[Row], separator: str | None, is_from_r: bool) -> bool:
    """Whether each row starts with a name of its own that the header has no cell for, as R writes them."""
    firsts = [cells[0] for _, cells in body]
    if {len(cells) for _, cells in body} != {len(top) + 1} or len(set(firsts) - {""}) < len(body):
        return False
    if not any(cells[-1] for _, cells in body) or not all(map(is_word, top)):
        return False
    are_counted = firsts == [str(n + 1) for n in range(len(body))]
    are_words = all(map(is_word, firsts))
    if len(top) == 1:  # it may be a title, or head numbers such as 1,5
        return separator != "," and (are_counted or (are_words and _are_numbers([row[1][1] for row in body])))
    return is_from_r or are_counted or are_words or (separator != "," and all(map(str.isdigit, firsts)))


def _note_left_out(row: Row, meaning: str) -> None:
    shown = listing(cell for cell in row[1] if cell)
    warnings.warn(f"Line {row[0]} was taken for {meaning}, and left out: {shown}.", InputWarning, 2)


def _starts_with_units(body: list[Row]) -> bool:
    """Whether the first row has nothing but words, such as kg, and only above columns of numbers."""
    return bool(body) and all(
        (cell == "-" or is_word(cell)) and not _MEASUREMENT.match(cell) and _are_numbers(below)
        for cell, below in _columns(body)
        if cell
    )


def _extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


def _count_titles(head: list[Row]) -> int:
    """The rows above the header. They are titles only if a header does follow them."""
    width = Counter(_extent(cells) for _, cells in reversed(head)).most_common(1)[0][0]
    length = Counter(len(cells) for _, cells in reversed(head)).most_common(1)[0][0]
    for position, (line, cells) in enumerate(head[:_MOST_TITLE_ROWS]):
        below = head[position + 1 :]
        is_short = _extent(cells) <= width / 2 or (width > 2 and sum(map(bool, cells)) == 1)
        stands_apart = bool(below) and (below[0][0] > line + 1 or len(cells) < length)
        if not is_short and not (stands_apart and heads_numbers(below)):
            return position if position and _is_header(head[position:]) else 0
    return 0


def _is_header(head: list[Row]) -> bool | None:
    """Whether the first row names the columns, or None if that cannot be told."""
    top = head[0][1]
    if heads_numbers(head) or (len(top) > 2 and top == [str(position) for position in range(len(top))]):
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


def _are_numbers(cells: list[str]) -> bool:
    return not any(map(is_word, cells)) and any(map(is_number, cells))


def _columns(head: list[Row]) -> Iterator[tuple[str, list[str]]]:
    for position, cell in enumerate(head[0][1]):
        yield cell, [cells[position] for _, cells in head[1:] if position < len(cells)]
