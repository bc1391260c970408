"""How much a file may ask of us. Each limit is far above real use."""

from pgfs.errors import TooLargeError

NETWORK_BYTES = 2**28
"""The size of a network file, packed or unpacked."""
MODEL_BYTES = 2**31
"""The size of a saved model."""
HEADER_BYTES = 2**27
"""The size of a saved model's JSON."""
VARIABLES = 100_000
STATES = 100_000
"""The states of one variable."""
ALL_STATES = 2_000_000
"""The states of many variables, where a file lists them by number alone."""
PARENTS = 30
"""The parents of a variable that has a full table."""
CELLS = 2**25
"""The probabilities in all the tables of one network."""
TEXT_ITEMS = 5_000_000
"""The keywords, headings, rows and attributes of a BIF, DSC, NET or Netica file."""
NESTING = 100
"""The depth of XML elements, or of a Netica file's blocks."""
FORMULA = 10_000
"""The characters in the formula of a utility."""
XML_ELEMENTS = 1_000_000
TABLE_CELLS = 10**9
"""The cells of a table that is read whole."""
COLUMNS = 2_000_000
LINE_BYTES = 2**26
UNPACKED_BYTES, PACKING_RATIO = 2**28, 200
"""A table file may unpack to this many bytes, or to this many times its size if that is more."""


def check(count: int, limit: int, what: str, line: int | None = None) -> None:
    """Refuse a count that is past its limit."""
    if count > limit:
        where = "" if line is None else f"line {line}: "
        raise TooLargeError(f"{where}There are more than {limit:,} {what}, which is the limit.")


def check_cells(count: int) -> None:
    """Refuse a table that is too large to be read whole."""
    check(count, TABLE_CELLS, "cells in a table that is read whole")


def check_unpacked(size: int, packed: int) -> None:
    """Refuse a table file of `packed` bytes that unpacks to too many."""
    if size > (limit := max(UNPACKED_BYTES, PACKING_RATIO * packed)):
        raise TooLargeError(f"It unpacks to more than {limit:,} bytes, the limit for a file of its size.")
