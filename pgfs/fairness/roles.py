"""What an audit is asked: the part that each column plays, and the options."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import pandas as pd

from pgfs._utils.names import Names, OneOrMore, as_list, listing
from pgfs._utils.options import one_of, workers
from pgfs.errors import InputError

PHASE_ONE = "phase 1"
SUBSET, PHASE_TWO = "subset", "phase 2"
"""The weaker passes of the published algorithms, which an audit lists but selects only on request."""


@dataclass(frozen=True)
class Roles:
    """The sensitive attribute may act on a decision through the admissible features, and no other way."""

    target: str | None
    sensitive: tuple[str, ...]
    admissible: tuple[str, ...]
    candidates: tuple[str, ...]

    @classmethod
    def among(
        cls,
        available: Sequence[str],
        kind: str,
        target: str | None,
        sensitive: OneOrMore,
        admissible: OneOrMore,
        candidates: OneOrMore = None,
    ) -> Self:
        """Match the names given to those `available`. With no `candidates`, every other one is."""
        if len(as_list(target)) > 1:
            raise InputError(f"target is the name of one {kind}, but {len(as_list(target))} were given.")
        names = Names(available, kind)
        given = {"the target": target, "sensitive": sensitive, "admissible": admissible}
        role_of: dict[str, str] = {}
        for role, members in {**given, "a candidate": candidates}.items():
            for member in as_list(members):
                name = names.name(member)
                if role_of.setdefault(name, role) != role:
                    raise InputError(f"{name!r} is both {role_of[name]} and {role}. A {kind} has one role.")
        targets, protected, allowed = (
            tuple(name for name in role_of if role_of[name] == role) for role in given
        )
        if not protected:
            raise InputError(f"Name at least one sensitive {kind}, as in sensitive=['sex'].")
        wanted = None if candidates is None else "a candidate"
        others = tuple(name for name in available if role_of.get(name) == wanted)
        return cls(targets[0] if targets else None, protected, allowed, others)

    @classmethod
    def in_table(cls, frame: pd.DataFrame, *named: Any) -> Self:
        """`among` a table's columns."""
        if not len(frame):
            raise InputError("The table has no rows.")
        by_name: list[Any] = [None if each is None else column_names(frame, each) for each in named]
        return cls.among(list(frame.columns), "column", *by_name)


def column_names(frame: pd.DataFrame, members: OneOrMore) -> list[Any]:
    """A whole number is a position, unless a column has it for a name."""
    listed = as_list(members)
    is_mask = any(pd.api.types.is_bool(each) and str(each) not in frame for each in listed)
    is_values = len(listed) == len(frame) > frame.shape[1]
    # Taken as positions, a mask or a column of zeros and ones would quietly name the first two columns.
    if is_mask or is_values:
        raise InputError(
            f"Give columns by name or position, not by a mask or their values: {listing(listed)}."
        )
    places = {place: name for place, name in enumerate(frame.columns) if str(place) not in frame}
    return [places.get(int(each), each) if isinstance(each, Integral) else each for each in listed]


@dataclass(frozen=True)
class AuditOptions:
    """See `pgfs.audit`."""

    tolerance: float
    confidence: float
    min_group_share: float
    admit: tuple[str, ...]
    details: bool
    repair: bool
    seed: int
    n_jobs: int | None
    progress: bool

    def __post_init__(self) -> None:
        ranges = {"tolerance": (1e-9, 0.5), "confidence": (0.8, 0.9999), "min_group_share": (0, 0.5)}
        for name, (least, most) in ranges.items():
            value = getattr(self, name)
            if not (isinstance(value, Real) and least <= float(value) <= most):
                raise InputError(f"{name} must be a number from {least} to {most}, not {value!r}.")
        for name in self.admit:
            one_of(name, (SUBSET, PHASE_TWO), "admit")
        workers(self.n_jobs)
        if self.admit and not self.details:
            raise InputError("admit needs details=True, which is what looks for the weaker passes.")
