"""The rows that an audit takes as evidence, read into columns and a model of the sensitive attribute."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable, is_list_like

from pgfs._utils.arrays import Rows
from pgfs._utils.folds import code_groups
from pgfs._utils.names import Names, as_list
from pgfs._utils.threads import in_parallel
from pgfs.errors import Hint, InputError
from pgfs.fairness.attribute import Attribute, Membership
from pgfs.fairness.candidates import Candidate
from pgfs.fairness.columns import Column, read_categories, read_sensitive
from pgfs.fairness.conditioning import Conditioning
from pgfs.fairness.roles import AuditOptions, Roles, column_names
from pgfs.fairness.verdicts import CLEAR, CandidateTest
from pgfs.measures.independence import combine
from pgfs.tables.coders import is_mixed
from pgfs.tables.groups import infer_groups
from pgfs.tables.schema import find_identifiers

HELD_OUT = 0.3
_BULK = 5
"""A unit of this many times the mean size stands out."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Some `rows` of a table, which are taken to be independent. A column is read when first asked for."""

    frame: pd.DataFrame
    rows: Rows
    roles: Roles
    options: AuditOptions
    sensitive: list[Column]
    barred: Mapping[str, str]
    """The candidates that no evidence in these rows can clear, with the reasons."""
    _columns: dict[str, Column] = field(default_factory=dict)
    _fitted: Sequence[Membership] = ()

    @classmethod
    def of(cls, frame: pd.DataFrame, rows: Rows, roles: Roles, options: AuditOptions) -> Self:
        """With the groups that these rows have, and no candidate barred."""
        return cls(frame, rows, roles, options, read_sensitive(frame[list(roles.sensitive)].iloc[rows]), {})

    @cached_property
    def attribute(self) -> Attribute:
        """The sensitive groups, modelled on the admissible columns."""
        given = Conditioning(self.read(self.roles.admissible), len(self.rows))
        options = self.options
        return Attribute(
            self.sensitive,
            given,
            options.tolerance,
            min_group_share=options.min_group_share,
            seed=options.seed,
            fitted=self._fitted,
        )

    @cached_property
    def split(self) -> tuple[Rows, Rows]:
        """The training rows and the held-out ones, each in a random order.

        Whatever is chosen for its predictive value is chosen on the training rows.
        """
        order = np.random.default_rng(self.options.seed).permutation(len(self.rows))
        n_held = max(int(HELD_OUT * len(order)), 1)
        return order[n_held:], order[:n_held]

    def cells(self, name: str) -> pd.Series:
        """A column as the user gave it."""
        cells = self.frame[name]
        return cells if len(self.rows) == len(cells) else cells.iloc[self.rows]

    def read(self, names: Iterable[str]) -> list[Column]:
        """Some columns, as an audit sees them."""
        names = list(names)
        unread = [(name, self.cells(name)) for name in names if name not in self._columns]
        for column in in_parallel(lambda named: Column.read(*named), unread, self.options.n_jobs):
            self._columns[column.name] = column
        return [self._columns[name] for name in names]

    def take(self, rows: Rows, at_random: bool = False) -> Self:
        """A part of the sample, given by ascending positions in it. The groups keep their definitions."""
        if len(rows) == len(self.rows):
            return self
        sensitive = [column.take(rows) for column in self.sensitive]
        # Leaving out a group that a question was asked of changes that question's chances.
        fitted = [
            each.take(rows)
            for each in self.attribute.memberships
            if at_random or np.isnan(np.delete(each.answers, rows)).all()
        ]
        return replace(self, rows=self.rows[rows], sensitive=sensitive, _columns={}, _fitted=fitted)


def read_groups(frame: pd.DataFrame, groups: Any, roles: Roles) -> tuple[Rows, list[str]]:
    """Each row's person or other unit, and the columns that say so. `groups` has names or values."""
    names: list[str] = []
    if not is_list_like(groups) or (
        isinstance(groups, list | tuple) and len(groups) <= frame.shape[1] < len(frame)
    ):
        names = list(map(Names(frame.columns, "column").name, column_names(frame, groups)))
        if set(names) <= {roles.target, *roles.sensitive}:
            raise InputError(
                f"{groups!r} cannot say which rows belong to one person.",
                Hint("Give {groups} a column of IDs. The groups that are compared come from {sensitive}."),
            )
    labels = [frame[name] for name in names] or [groups]
    codes = np.column_stack([cast(Rows, code_groups(each, len(frame))) for each in labels])
    if n_unknown := np.any([pd.isna(np.asarray(each, object)) for each in labels], axis=0).sum():
        raise InputError(
            f"{n_unknown:,} rows do not say whose they are.",
            Hint("Give every row an ID in {groups}, or drop those rows."),
        )
    return combine(codes), names


def draw_sample(frame: pd.DataFrame, roles: Roles, units: Rows | None, options: AuditOptions) -> Sample:
    """A random row of each unit. With no `units`, rows that are copies of each other are one.

    Such rows are independent however those of a unit depend on each other, so every bound holds as it is.
    """
    found = _infer_units(frame, as_list(roles.target)) if units is None else units
    order = np.random.default_rng([options.seed, 1]).permutation(len(frame))
    rows = np.sort(order[np.unique(found[order], return_index=True)[1]])
    barred = {}
    if units is None and (is_bulk := np.bincount(found)[found] > _BULK * len(frame) / len(rows)).any():
        # Very many equal rows may be different people with one placeholder, and that can mark a group.
        with_bulk = Sample.of(frame, np.union1d(rows, np.flatnonzero(is_bulk)), roles, options)
        barred = dict.fromkeys(
            _revealing(with_bulk), "it may reveal the groups if the equal rows are different people"
        )
    identifiers = find_identifiers(frame[list(roles.candidates)].iloc[rows], sparse=True)
    barred |= dict.fromkeys(identifiers, "it looks like an identifier, which can encode a group in any digit")
    return replace(Sample.of(frame, rows, roles, options), barred=barred)


def _infer_units(frame: pd.DataFrame, left_out: list[str]) -> Rows:
    # A column that is not audited may hold lists.
    nested = [name for name, cells in frame.items() if is_mixed(cells) and not all(map(is_hashable, cells))]
    units = infer_groups(frame.drop(columns=[*left_out, *nested]))
    return np.arange(len(frame)) if units is None else units


def _revealing(sample: Sample) -> list[str]:
    """The candidates in which a leak is seen, alone."""
    test = CandidateTest(sample.attribute, sample.options.confidence)
    names = sample.roles.candidates
    findings = (test.examine(Candidate(column, sample.attribute.given)) for column in sample.read(names))
    return [
        name for name, found in zip(names, findings, strict=True) if found.verdict != CLEAR and found.lower
    ]


def fingerprint(frame: pd.DataFrame, names: Iterable[str]) -> str:
    """A digest of some columns' names and cells, by which a reader can tell two tables apart."""
    digest = hashlib.sha256()
    for name in sorted(names):
        cells = frame[name]
        digest.update(ascii(name).encode())
        if cells.dtype.kind in "biuf":
            digest.update(np.ascontiguousarray(cells.to_numpy(float, na_value=np.nan)).data)
        else:
            codes, labels = read_categories(name, cells)
            digest.update(codes.astype(np.int64).tobytes() + ascii(labels).encode())
    return digest.hexdigest()[:16]
