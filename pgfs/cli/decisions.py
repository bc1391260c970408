"""A table of cases becomes a table of decisions, a block at a time."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.names import Names, as_list
from pgfs._utils.progress import progress_bar
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.results import Batch
from pgfs.cli.inputs import dense, exact_names
from pgfs.cli.models import known_value
from pgfs.cli.ranges import far_numbers, usual_ranges, warn_of_far_numbers
from pgfs.explain.study import acquirer_of, beliefs_in, class_names
from pgfs.io.files import naming
from pgfs.io.tables.files import stream_numbered
from pgfs.io.tables.options import Options
from pgfs.tables.coders import UNSEEN

_ID = re.compile(r"(?i:(^|[\W_])id($|[\W_]))|[a-z]I[Dd]$")


def decide_rows(
    model: Any,
    table: Path,
    reading: dict[str, Any],
    known: Sequence[str],
    ids: Sequence[str],
    posteriors: bool,
    n_jobs: int | None,
) -> Iterator[pd.DataFrame]:
    acquirer = acquirer_of(model)
    unseen: dict[str, str] = {}
    ranges, far = usual_ranges(model), dict[str, str]()
    decide: Callable[..., Any] = (
        partial(acquirer.acquire_many, n_jobs=n_jobs)
        if model is acquirer
        else model.set_params(n_jobs=n_jobs).acquire_many
    )
    with progress_bar(None, "Deciding", unit=" rows", unit_scale=True) as bar:
        for block in map(dense, stream_numbered(table, Options(model, **reading))):
            with naming(table):
                evidence = _evidence(acquirer, block, known)
                kept = block[exact_names(block, ids) or _likely_ids(acquirer, block, evidence)]
                decided = _decided(batch := decide(block, evidence), posteriors)
            unseen = _unseen_values(acquirer, batch, block) | unseen
            for given in [block] if evidence is None else [evidence, block]:
                far = far_numbers(ranges, given) | far
            if getattr(model, "classifiers", None):
                decided = decided.assign(decided_by=batch.decided_by, deferred=batch.deferred)
            kept = kept.rename(columns={name: f"input_{name}" for name in decided})
            yield pd.concat([kept, decided], axis=1).rename_axis(None if kept.shape[1] else "row")
            bar.update(len(block))
    warn_of_far_numbers(far)
    if unseen:
        warnings.warn(
            "Values that the model never saw were paid for, but told it nothing. The first in each column: "
            f"{'; '.join(unseen.values())}.",
            stacklevel=1,
        )


def _unseen_values(acquirer: Acquirer, batch: Batch, block: pd.DataFrame) -> dict[str, str]:
    """For each feature, where the first such value was bought. It is often a typing error."""
    columns, found = Names(block.columns), {}
    for name in acquirer.features:
        coder, column = acquirer.network.coder(name), columns.find(name)
        if getattr(coder, "learned", False) and column is not None:
            bought = block.iloc[batch.acquired[name].to_numpy(), column]
            if len(unseen := bought[coder.code_column(bought) == UNSEEN]):
                found[name] = f"{str(unseen.iloc[0])!r} under {name!r} in row {unseen.index[0]}"
    return found


def _evidence(acquirer: Acquirer, block: pd.DataFrame, known: Sequence[str]) -> pd.DataFrame | None:
    variables, columns = acquirer.network.names, {}
    for given in known:
        if "=" in given and not variables.matches(given):
            name, columns[name] = known_value(given, acquirer.network)
        else:
            columns[given] = block[exact_names(block, [given])[0]]  # type: ignore[assignment]
    return pd.DataFrame(columns, block.index) if columns else None


def _likely_ids(acquirer: Acquirer, block: pd.DataFrame, evidence: pd.DataFrame | None) -> list[str]:
    """Columns named like an ID, and the first column if it has no part in the decision."""
    used = Names([*acquirer.features, *as_list(acquirer.target), *(() if evidence is None else evidence)])
    return [
        name for at, name in enumerate(block.columns) if _ID.search(name) or not (at or used.matches(name))
    ]


def _decided(batch: Batch, posteriors: bool) -> pd.DataFrame:
    decisions = batch.decisions
    beliefs = beliefs_in(batch).round(6)
    columns: dict[str, Any] = {}
    if isinstance(decisions, pd.Series):
        columns |= {"decision": decisions, "belief": beliefs[:, 0]}
    else:
        for name, belief in zip(decisions, beliefs.T, strict=True):
            columns |= {f"decision_{name}": decisions[name], f"belief_{name}": belief}
    columns |= {
        "cost": batch.costs.round(10),
        "features": _purchases(batch),
        "stop_reason": batch.stop_reasons,
    }
    if posteriors:
        chances = batch.posteriors.round(6)
        names = class_names(chances.columns)
        columns |= {f"P({name})": own for name, own in zip(names, chances.to_numpy().T, strict=True)}
    return pd.DataFrame(columns, batch.index)


def _purchases(batch: Batch) -> Any:
    """Each case's features in the order of purchase, spelt out once for each distinct path."""
    used = batch.acquired.to_numpy().any(axis=0)
    names, bought = batch.acquired.columns[used].tolist(), batch.acquired.to_numpy()[:, used]
    turns = np.where(bought, batch.order.to_numpy()[:, used], np.iinfo(np.int32).max)
    order = np.argsort(turns, axis=1)
    order[~np.take_along_axis(bought, order, axis=1)] = -1
    paths = np.zeros(len(order), np.intp)
    for step in order.T[(order >= 0).any(axis=0)]:
        paths = pd.factorize(paths * (len(names) + 1) + step)[0]
    examples = np.zeros(paths.max(initial=-1) + 1, np.intp)
    examples[paths] = np.arange(len(paths))
    texts = [", ".join(names[at] for at in path if at >= 0) for path in order[examples].tolist()]
    return pd.Index(texts, dtype=str).take(paths).array
