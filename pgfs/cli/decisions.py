"""A table of cases becomes a table of decisions, a block at a time."""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgfs._utils.names import Names, as_list
from pgfs._utils.progress import progress_bar
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.results import Batch
from pgfs.cli.inputs import dense, exact_names
from pgfs.cli.models import known_value, number_or_name
from pgfs.explain.questions import Faults, acquirer_of, fault_states
from pgfs.explain.study import as_texts, beliefs_in, class_names, purchase_paths, utilities_of
from pgfs.io.files import naming
from pgfs.io.tables.files import stream_numbered
from pgfs.io.tables.options import Options
from pgfs.render.trail import percent

_SHOWN_FAULTS = 3
_ID = re.compile(r"(?i:(^|[\W_])id($|[\W_]))|[a-z]I[Dd]$")


class Columns(NamedTuple):
    """What to write for each case."""

    ids: Sequence[str]
    posteriors: bool
    is_brief: bool
    """Whether many targets get only their short list of faults, and no columns of their own."""


def decide_rows(
    model: Any,
    table: Path,
    reading: dict[str, Any],
    known: Sequence[str],
    stake: str | None,
    columns: Columns,
    n_jobs: int | None,
) -> Iterator[pd.DataFrame]:
    acquirer, faults = acquirer_of(model), fault_states(model)
    unseen, notes = dict[str, str](), dict[str, None]()
    options: dict[str, Any] = {"stake": number_or_name(stake or "1")}
    numbers = [options["stake"]] * isinstance(options["stake"], str)
    if model is acquirer:
        options["n_jobs"] = n_jobs
    else:
        model.set_params(n_jobs=n_jobs)
    with progress_bar(None, "Deciding", unit=" rows", unit_scale=True) as bar:
        for block in map(dense, stream_numbered(table, Options(model, numbers=numbers, **reading))):
            with naming(table):
                evidence = _evidence(model, block, known)
                kept = block[exact_names(block, columns.ids) or _likely_ids(acquirer, block, evidence)]
                batch = model.acquire_many(block, evidence, **options)
            decided = _decided(batch, faults, columns)
            unseen = _unseen_values(batch, block) | unseen
            notes |= dict.fromkeys(batch.notes.dropna().unique())
            if getattr(model, "classifiers", None):
                decided = decided.assign(decided_by=batch.decided_by, deferred=batch.deferred)
            kept = kept.rename(columns={name: f"input_{name}" for name in decided})
            yield pd.concat([kept, decided], axis=1).rename_axis(None if kept.shape[1] else "row")
            bar.update(len(block))
    for note in notes:
        warnings.warn(f"The beliefs of some rows have a note: {note}.", stacklevel=1)
    if unseen:
        warnings.warn(
            "Values that the model never saw were paid for, but told it nothing. The first in each column: "
            f"{'; '.join(unseen.values())}.",
            stacklevel=1,
        )


def _unseen_values(batch: Batch, block: pd.DataFrame) -> dict[str, str]:
    """For each feature, where the first such value was bought. It is often a typing error."""
    columns, unseen, found = Names(block.columns), batch.unseen, {}
    for name in unseen.columns[unseen.any().to_numpy()]:
        row, column = int(unseen[name].argmax()), columns.find(name)  # None if matched by position
        value = "a value" if column is None else repr(str(block.iloc[row, column]))
        found[name] = f"{value} under {name!r} in row {block.index[row]}"
    return found


def _evidence(model: Any, block: pd.DataFrame, known: Sequence[str]) -> pd.DataFrame | None:
    variables, columns = acquirer_of(model).network.names, {}
    for given in known:
        if "=" in given and not variables.matches(given):
            name, columns[name] = known_value(given, model)
        else:
            columns[given] = block[exact_names(block, [given])[0]]
    return pd.DataFrame(columns, block.index) if columns else None


def _likely_ids(acquirer: Acquirer, block: pd.DataFrame, evidence: pd.DataFrame | None) -> list[str]:
    """Columns named like an ID, and the first column if it has no part in the decision."""
    used = Names([*acquirer.features, *as_list(acquirer.target), *(() if evidence is None else evidence)])
    return [
        name for at, name in enumerate(block.columns) if _ID.search(name) or not (at or used.matches(name))
    ]


def _decided(batch: Batch, faults: Faults, wanted: Columns) -> pd.DataFrame:
    paths, taken = purchase_paths(batch)
    columns = _decisions(batch, faults, wanted.is_brief) | {
        "cost": batch.costs.round(10),
        "features": pd.Index([*map(", ".join, paths)], dtype=str).take(taken).array,
        "stop_reason": batch.stop_reasons,
    }
    if wanted.posteriors:
        chances = batch.posteriors.round(6)
        names = class_names(chances.columns)
        columns |= {f"P({name})": own for name, own in zip(names, chances.to_numpy().T, strict=True)}
    return pd.DataFrame(columns, batch.index)


def _decisions(batch: Any, faults: Faults, is_brief: bool) -> dict[str, Any]:
    decisions = batch.decisions
    if hasattr(batch, "spreads"):
        return {"decision": decisions, "spread": batch.spreads, **dict(batch.intervals(0.9).items())}
    if batch.utilities is not None:
        return {"decision": decisions, "expected_utility": utilities_of(batch).round(6)}
    if isinstance(decisions, pd.Series):
        return {"decision": decisions, "belief": beliefs_in(batch, decisions)[:, 0].round(6)}
    columns: dict[str, Any] = {}
    if faults is not None:
        columns = {"decision": as_texts(decisions, faults), "likeliest": _likeliest_faults(batch, faults)}
    if faults is None or not is_brief:
        for name, belief in zip(decisions, beliefs_in(batch, decisions).T.round(6), strict=True):
            columns |= {f"decision_{name}": decisions[name], f"belief_{name}": belief}
    return columns


def _likeliest_faults(batch: Batch, faults: Collection[tuple[str, Any]]) -> list[str]:
    chances = batch.posteriors.loc[:, [pair in faults for pair in batch.posteriors.columns]]
    names = class_names(chances.columns)
    ranks = np.argsort(-chances.to_numpy(), kind="stable")[:, :_SHOWN_FAULTS]
    rows = zip(ranks.tolist(), np.take_along_axis(chances.to_numpy(), ranks, 1).tolist(), strict=True)
    return [", ".join(f"{names[at]} {percent(own)}" for at, own in zip(*row, strict=True)) for row in rows]
