"""Moves in batches whose outputs stay in the processor's cache."""

from collections.abc import Iterator

from pgfs._utils.arrays import Columns

_CELLS_AT_ONCE = 2**16


def batches(moves: Columns, cells_each: int) -> Iterator[Columns]:
    step = max(_CELLS_AT_ONCE // cells_each, 1)
    return (moves[start : start + step] for start in range(0, len(moves), step))
