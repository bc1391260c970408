"""Tables for the commands: indexed by line, so that "Row 7" in a message is row 7 in a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pgfs._utils.arrays import Floats, Integers
from pgfs._utils.names import Names, as_list, case_twins, listing
from pgfs.cli.models import one_or_list
from pgfs.costs.costs import Costs
from pgfs.errors import InputError
from pgfs.io.limits import check_cells
from pgfs.io.tables.files import read_numbered
from pgfs.io.tables.options import Options
from pgfs.tables.coders import as_numbers
from pgfs.tables.groups import shared_ids
from pgfs.tables.identifiers import warn_of_identifiers
from pgfs.tables.schema import find_identifiers

_NO_LABEL = {"NA", "N/A", "n/a", "N/a", "<NA>", "NULL"}
"""Unlike None and -, which may well be classes."""


def open_table(
    path: Path,
    reading: dict[str, Any],
    model: Any = None,
    drop: Sequence[str] = (),
    ids: Sequence[str] = (),
    numbers: Sequence[str] = (),
) -> pd.DataFrame:
    frame = read_numbered(path, Options(model, text=[*drop, *ids], numbers=numbers, **reading))
    if not len(frame):
        raise InputError(f"{path}: It has no rows.")
    return frame.drop(columns=exact_names(frame, drop))


def dense(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame without the sparse columns that svmlight gives."""
    sparse = {name: kind.subtype for name, kind in frame.dtypes.items() if isinstance(kind, pd.SparseDtype)}
    if not sparse:
        return frame
    check_cells(len(sparse) * len(frame))
    return pd.DataFrame(
        {name: frame[name].to_numpy() if name in sparse else frame[name] for name in frame}, frame.index
    )


def exact_names(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    return [*map(Names(frame.columns, "column").name, names)] if names else []


def take_groups_and_weights(
    frame: pd.DataFrame, ids: Sequence[str], weight: str | None
) -> tuple[pd.DataFrame, Integers | None, Floats | None]:
    """The frame without the columns of --id and --weight, and the rows' groups and weights."""
    ids, weights = exact_names(frame, ids), exact_names(frame, as_list(weight))
    numbers = as_numbers(weights[0], frame[weights[0]]) if weights else None
    return frame.drop(columns=[*ids, *weights]), shared_ids(frame[ids]), numbers


def split_target(frame: pd.DataFrame, target: Sequence[str]) -> tuple[pd.DataFrame, Any]:
    """Features and labels. The target is by default the last column."""
    names = exact_names(frame, target) or [frame.columns[-1]]
    frame = with_checked_labels(frame, names)
    if (unlabelled := frame[names].isna().any(axis=1)).any():
        raise InputError(f"Row {unlabelled.idxmax()} has no label. Label or remove such rows.")
    return frame.drop(columns=names), frame[one_or_list(names)]


def with_checked_labels(frame: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """The frame with a label such as N/A missing. Labels that differ only in case are an error."""
    for name in targets:
        labels = {label for label in frame[name].unique() if isinstance(label, str)}
        are_codes = all(len(label) == 2 and label.isupper() for label in labels)  # as with EU and NA
        if (gaps := labels & _NO_LABEL) and not are_codes:
            frame = frame.assign(**{name: frame[name].mask(frame[name].isin(gaps))})
        if twins := case_twins(sorted(labels - gaps)):
            raise InputError(
                f"The target {name!r} has labels that differ only in case: {listing(twins)}. "
                "Spell each class one way, and rename any that do differ."
            )
    return frame


def without_unpriced_ids(X: pd.DataFrame, costs: Costs | None) -> pd.DataFrame:
    """An identifier would be ignored, so it needs no price."""
    if costs is None:
        return X
    priced = Names(costs.features)
    ids = find_identifiers(dense(X[[name for name in X.columns if not priced.matches(name)]]))
    warn_of_identifiers(ids)
    return X.drop(columns=ids)


def open_pairs(path: Path, first: str, second: str) -> list[tuple[str, str]]:
    """The arcs of a graph, from a table with these two columns."""
    frame = read_numbered(path, Options(header=True, text=[first, second]))
    return list(
        frame[exact_names(frame, [first, second])].dropna().astype(str).itertuples(index=False, name=None)
    )
