"""The memory that exact inference may take."""

from pgfs.errors import Hint, TooLargeError
from pgfs.inference.cliques import HOPELESS

MEMORY_LIMIT = 4e9
"""Bytes, unless the caller sets another limit."""

BYTES_PER_CELL = 64
"""At the peak of compiling: a cell's value, its position and its links, in both trees."""

_ADDRESSABLE = 2**32


def fits(cells: int, memory_limit: float) -> bool:
    return cells < _ADDRESSABLE and cells * BYTES_PER_CELL <= memory_limit


def check_size(cells: int, memory_limit: float, remedy: str) -> None:
    if not fits(cells, memory_limit):
        shown = min(cells, HOPELESS)
        raise TooLargeError(
            f"Exact inference would need {'about' if cells < HOPELESS else 'more than'} "
            f"{shown * BYTES_PER_CELL / 1e9:.3g} GB ({shown:.3g} table cells), and memory_limit is "
            f"{memory_limit / 1e9:.3g} GB.",
            Hint(f"{remedy}, give variables fewer states or parents, or raise memory_limit."),
        )
