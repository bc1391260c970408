"""Stand-in names for the formats that allow only identifiers."""

import re
from collections.abc import Collection


def identifiers(names: Collection[str], *, ascii_only: bool) -> dict[str, str]:
    """A distinct identifier for each name: the name itself, where it is one.

    >>> identifiers(["age", "<5", ">5"], ascii_only=True)
    {'age': 'age', '<5': 'x_5', '>5': 'x_5_2'}
    """
    chosen, taken = {}, set(names)
    copies: dict[str, int] = {}
    for name in names:
        stem = re.sub(r"\W", "_", name, flags=re.ASCII if ascii_only else re.UNICODE)
        identifier = stem = stem if stem[:1].isalpha() else f"x{stem}"
        while identifier != name and identifier in taken:
            copies[stem] = copies.get(stem, 1) + 1
            identifier = f"{stem}_{copies[stem]}"
        chosen[name] = identifier
        taken.add(identifier)
    return chosen
