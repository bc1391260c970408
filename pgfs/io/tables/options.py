"""What a caller may say about a table's file."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pgfs._utils.names import Names
from pgfs.errors import InputError
from pgfs.tables.coders import Bins, Coder


@dataclass(frozen=True)
class Options:
    """The arguments of `read_table`."""

    model: Any = None
    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | int | None = None
    sheet: str | None = None
    encoding: str | None = None
    missing: Collection[str] = ()
    text: Collection[str] = ()
    numbers: Collection[str] = ()
    """Columns to read as numbers, although the model does not know them."""
    are_prices: bool = False
    """In a price list, 1.5 and 1.50 are never two codes, and a broken formula is no gap."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f"separator must be one character, such as ';', not {self.separator!r}.")
        is_line = isinstance(self.header, int) and self.header >= 1
        if not (is_line or self.header is None or self.header is False):
            raise InputError(f"header must be True, False or a line number from 1, not {self.header!r}.")
        for name in ("missing", "text", "numbers"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(map(str, given)))

    @cached_property
    def network(self) -> Any:
        """The model's, if there is one."""
        network = getattr(self.model, "network_", None) or getattr(self.model, "network", self.model)
        if network is not None and not hasattr(network, "coder"):
            raise InputError("model must be a Network, an Acquirer or a fitted AcquisitionClassifier.")
        return network

    def coder(self, column: str) -> Coder | None:
        """How the model, if it knows the column, reads its values."""
        if self.numbers and Names(self.numbers).matches(column):
            return Bins(column, [])
        is_known = self.network is not None and self.network.names.find(column) is not None
        return self.network.coder(column) if is_known else None
