"""Matching what a person typed to the names and states that a model knows."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any

from pgfs.errors import InputError

_LISTED = 20

OneOrMore = str | int | Iterable[Any] | None


def as_list(names: OneOrMore) -> list[Any]:
    """One name, several or none, as a list."""
    if isinstance(names, set | frozenset):
        return sorted(names, key=str)
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [] if names is None else [names]
    return list(names)


def listing(names: Iterable[object]) -> str:
    """Names for an error message, cut short where there are many."""
    shown = [repr(name) for name in names]
    rest = f" and {len(shown) - _LISTED} more" if len(shown) > _LISTED else ""
    return ", ".join(shown[:_LISTED]) + rest


def composed(text: str) -> str:
    """Text in Unicode's composed form. Some systems write an accent as a character of its own."""
    return unicodedata.normalize("NFC", text)


def _folded(name: object) -> str:
    return composed(composed(str(name)).casefold())


def spelling(name: object) -> Hashable:
    """What the spellings of one name share: `True` and `" true"`, or `1`, `1.0` and `"1"`."""
    text = _folded(name).strip()
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    # Decimal reads "1_2" as twelve, but as a state it is a range.
    return number if number.is_finite() and "_" not in text else text


def case_twins(names: Sequence[str]) -> list[str]:
    """Those of some distinct names that differ from another only in case."""
    counts = Counter(name.casefold() for name in names)
    return sorted((name for name in names if counts[name.casefold()] > 1), key=str.casefold)


class Names:
    """An ordered set of names that forgives case, outer spaces, Unicode form and the type of a number.

    >>> Names(["Age", "True", "1"]).find(" age"), Names(["True", "False"]).find(True)
    (0, 0)
    """

    def __init__(self, names: Iterable[str], kind: str = "variable") -> None:
        self.names = tuple(names)
        self.kind = kind
        self.exact = {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _loose(self) -> dict[Hashable, list[int]]:
        loose: dict[Hashable, list[int]] = {}
        for index, name in enumerate(self.names):
            loose.setdefault(spelling(name), []).append(index)
        return loose

    def matches(self, name: object) -> Sequence[int]:
        """The positions of the names that `name` could mean."""
        if (exact := self.exact.get(str(name))) is not None:
            return (exact,)
        if len(found := self._loose.get(spelling(name), ())) < 2:
            return found
        return [at for at in found if composed(self.names[at]) == composed(str(name))] or found

    def find(self, name: object) -> int | None:
        """The position of the one name that matches, or None. Several matches are an error."""
        found = self.matches(name)
        if len(found) > 1:
            choices = listing(self.names[index] for index in found)
            raise InputError(f"{name!r} could mean more than one {self.kind}: {choices}. Spell it exactly.")
        return found[0] if found else None

    def index(self, name: object) -> int:
        """As `find`, but no match is an error too."""
        found = self.find(name)
        if found is None:
            close = closest(name, self.names)
            hint = f" Did you mean {close!r}?" if close else ""
            raise InputError(f"{name!r} is not a {self.kind}.{hint} Choose from {listing(self.names)}.")
        return found

    def name(self, name: object) -> str:
        """The one name that matches, as it is spelt here."""
        return self.names[self.index(name)]


def closest(name: object, names: Iterable[str]) -> str | None:
    """The name that `name` looks like a misspelling of, if any."""
    folded = {_folded(known): known for known in names}
    close = difflib.get_close_matches(_folded(name).strip(), folded, n=1, cutoff=0.75)
    return folded[close[0]] if close else None
