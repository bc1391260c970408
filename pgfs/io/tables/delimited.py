"""Lines of text become rows of cells."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from pgfs.errors import FormatError
from pgfs.io.tables.blocks import Block, Row
from pgfs.io.tables.layout import Layout, find_layout, opening
from pgfs.io.tables.numbers import is_word
from pgfs.io.tables.options import Options
from pgfs.io.tables.splitting import WHITESPACE, split_regular
from pgfs.io.tables.streams import Lines

_SEPARATORS = "\t;|,"
"""The rarer a character is inside cells, the earlier it stands."""


def read_delimited(lines: Lines, options: Options, characters: int) -> tuple[str, Layout, Iterator[Block]]:
    """The separator, given or found, the layout, and the rows in blocks of about this many characters."""
    head, separator = opening(lines, lambda line: len(line) // 5), options.separator
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel's own hint
        separator, head[0] = separator or declared[1], "\n"
    separator = separator or _find_separator(head)
    layout = find_layout(_rows(chain(head, lines), separator), options.header)
    lines.go_to(layout.start)
    return separator, layout, _blocks(lines, separator, layout, characters)


def _blocks(lines: Lines, separator: str, layout: Layout, characters: int) -> Iterator[Block]:
    first = lines.number
    while data := lines.take(characters):
        block = split_regular(data, np.arange(first, lines.number), separator, layout)
        if block is None:  # a quoted cell may run past the lines that were taken
            own = io.StringIO(data.decode())
            block = layout.block(_rows(chain(own, lines), separator, first, lines.number))
        yield block
        first = lines.number


def _rows(lines: Iterable[str], separator: str, first: int = 1, stop: float = math.inf) -> Iterator[Row]:
    """The rows that are not blank and start before line `stop`. They may have quoted cells."""
    ended = False

    def watched() -> Iterator[str]:
        nonlocal ended
        for line in lines:
            yield line.replace("\t", " ").strip() + "\n" if separator == WHITESPACE else line
        ended = True

    reader, number = csv.reader(watched(), delimiter=separator, skipinitialspace=True), first
    unclosed = "Line {} opens a quote that is never closed, or has a cell too long to read."
    try:
        while number < stop and (cells := next(reader, None)) is not None:
            if ended:  # only an open quote makes the reader look past the last line
                raise FormatError(unclosed.format(number))
            if any(cells := [*map(str.strip, cells)]):
                yield number, cells
            number = first + reader.line_num
    except csv.Error:
        raise FormatError(unclosed.format(number)) from None


def _find_separator(head: list[str]) -> str:
    last = next((line for line in reversed(head) if line.strip()), "")
    words = last.split()
    if len(words) > 1 and not any(map(is_word, words)) and "\t" not in last:
        return WHITESPACE
    fits = {separator: _fit(head, separator) for separator in _SEPARATORS}
    if (best := max(fits.values())) == 0:
        return WHITESPACE if _fit(head, WHITESPACE) > 0.9 else ","
    first, *rivals = (separator for separator, fit in fits.items() if fit == best)
    has_only_decimal_commas = rivals == [","] and not re.search(r"(?<!\d),|,(?!\d)", last)
    if rivals and first != "\t" and not has_only_decimal_commas:
        raise FormatError(
            f"Line {head.index(last) + 1}, like the others, splits as well at {first!r} as at {rivals[0]!r}. "
            "Set separator to the right one."
        )
    return first


def _fit(head: list[str], separator: str) -> float:
    """The share of rows with the usual number of cells, or 0 if that number is one."""
    if separator != WHITESPACE and not any(separator in line for line in head):
        return 0
    widths: Counter[int] = Counter()
    with suppress(FormatError):  # the head may end inside a quoted cell
        widths.update(len(cells) for _, cells in _rows(head, separator))
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    return count / widths.total() if width > 1 else 0
