"""A table's cells as text, held in Arrow so that no step needs a Python loop over them."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pgfs._utils.arrays import Flags, Integers
from pgfs.io.tables.limits import check_cells

TEXT = pa.large_string()
Row = tuple[int, list[str]]
"""A line's number, from 1, and its cells without their outer spaces."""


class Block(NamedTuple):
    """Some rows that are not blank."""

    lines: Integers
    columns: list[Any]
    """Arrow arrays of text without outer spaces."""

    @classmethod
    def of(cls, lines: Integers, cells: Any, width: int) -> Self:
        """From the rows' cells, end to end."""
        by_column = np.arange(width)[:, None] + np.arange(0, len(cells), width)
        return cls(lines, cut(cells.take(by_column.ravel()), width))

    def only(self, kept: Flags) -> Self:
        mask = pa.array(kept)
        return type(self)(self.lines[kept], [cells.filter(mask) for cells in self.columns])


def joined(blocks: Iterator[Block]) -> Block:
    """One or more blocks as one, without a copy."""
    kept, cells = [], 0
    for block in blocks:
        check_cells(cells := cells + len(block.lines) * len(block.columns))
        kept.append(block)
    if len(kept) == 1:
        return kept[0]
    columns = zip(*(block.columns for block in kept), strict=True)
    return Block(
        np.concatenate([block.lines for block in kept]), [pa.chunked_array(own, TEXT) for own in columns]
    )


def end_to_end(columns: Iterable[Any]) -> Any:
    """One array, from arrays that may be in chunks."""
    first, *rest = (chunk for cells in columns for chunk in getattr(cells, "chunks", [cells]))
    return pa.concat_arrays([first, *rest]) if rest else first


def cut(cells: Any, n_columns: int) -> list[Any]:
    """The columns that lie end to end in one array."""
    count = len(cells) // n_columns
    return [cells.slice(position * count, count) for position in range(n_columns)]


def bytes_of(cells: Any) -> tuple[NDArray[np.uint8], Integers]:
    """The bytes of an array of text, and where in them each cell starts and the last one ends.

    >>> text, bounds = bytes_of(pa.array(["a", "bc", "d"], TEXT)[1:])
    >>> text.tobytes(), bounds.tolist()
    (b'bcd', [0, 2, 3])
    """
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset)
    start = bounds[0]
    return np.frombuffer(data, np.uint8)[start : bounds[-1]], bounds - start if start else bounds


def without(cells: Any, words: tuple[str, ...]) -> Any:
    """Text in which these words, and empty cells, are missing."""
    text, bounds = bytes_of(cells)
    lengths = np.diff(bounds)
    absent = lengths == 0
    if len(text):  # only cells that start as one of the words does, and are no longer, are looked up
        starts = text.take(bounds[:-1], mode="clip")
        suspects = np.flatnonzero(lengths <= _longest_by_first_byte(words).take(starts))
        found = pc.is_in(cells.take(suspects), pa.array(words, TEXT))
        absent[suspects[found.to_numpy(zero_copy_only=False)]] = True
    if not absent.any():
        return cells
    return cells.filter(pa.array(~absent, mask=absent), null_selection_behavior="emit_null")


@lru_cache(64)
def _longest_by_first_byte(words: tuple[str, ...]) -> Integers:
    longest = np.zeros(256, np.int64)
    for word in sorted(map(str.encode, filter(None, words)), key=len):
        longest[word[0]] = len(word)
    return longest


def translated(cells: Any, table: bytes) -> Any:
    """The cells with their bytes replaced, as by `bytes.translate`."""
    text, bounds = bytes_of(cells)
    validity = (
        pa.array(cells.is_valid().to_numpy(zero_copy_only=False)).buffers()[1] if cells.null_count else None
    )
    buffers = [validity, pa.py_buffer(bounds), pa.py_buffer(text.tobytes().translate(table))]
    return pa.Array.from_buffers(TEXT, len(cells), buffers)
