"""How much a table's file may ask of us. A few bytes can stand for a huge table."""

from pgfs.errors import TooLargeError

MOST_CELLS = 10**9
"""In a table that is read whole."""
MOST_COLUMNS = 2_000_000
LINE_CHARACTERS = 2**26
FREELY_UNPACKED_BYTES = 2**28
PACKING_RATIO = 200
"""A file may unpack to `FREELY_UNPACKED_BYTES`, or to this many times its size if that is more."""


def check_cells(count: int) -> None:
    if count > MOST_CELLS:
        raise TooLargeError(f"It has more than {MOST_CELLS:,} cells, the limit for reading a table whole.")


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise TooLargeError(f"It has more than {MOST_COLUMNS:,} columns, which is the limit.")


def check_unpacked(size: int, packed: int) -> None:
    if size > (limit := max(FREELY_UNPACKED_BYTES, PACKING_RATIO * packed)):
        raise TooLargeError(f"It unpacks to more than {limit:,} bytes, the limit for a file of its size.")
