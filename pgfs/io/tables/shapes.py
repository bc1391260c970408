"""Asking what the cells of many columns look like, all at once."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from pgfs._utils.arrays import Flags
from pgfs.io.tables.blocks import translated

_BLUR = bytes.maketrans(b"23456789", b"11111111")


class Shapes:
    """Columns of text, end to end in one Arrow array, with every digit but 0 read as 1.

    A million numbers then have few shapes, so a pattern that tells no other digits apart is tried few times.
    Each answer has an entry for each column, and passes over missing cells.

    >>> import pyarrow as pa
    >>> shapes = Shapes(pa.array(["12", None, "3.5", "7"], "large_string"), 2)
    >>> shapes.all("^[0-9]+$").tolist(), shapes.have_gaps().tolist()
    ([True, False], [True, False])
    """

    def __init__(self, cells: Any, n_columns: int) -> None:
        coded = translated(cells, _BLUR).dictionary_encode()
        self._shapes = coded.dictionary
        self._codes = coded.indices.fill_null(len(self._shapes)).to_numpy().reshape(n_columns, -1)

    def any(self, pattern: str) -> Flags:
        return self._have(np.append(self._matches(pattern), False))

    def all(self, pattern: str) -> Flags:
        return ~self._have(np.append(~self._matches(pattern), False))

    def have_gaps(self) -> Flags:
        return (self._codes == len(self._shapes)).any(axis=1)

    def _matches(self, pattern: str) -> Flags:
        return pc.match_substring_regex(self._shapes, pattern).to_numpy(zero_copy_only=False)

    def _have(self, wanted: Flags) -> Flags:
        return wanted.take(self._codes).any(axis=1) if wanted.any() else np.zeros(len(self._codes), bool)
