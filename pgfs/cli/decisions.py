"""A table of cases becomes a table of decisions, a block at a time."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.names import Names
from pgfs._utils.progress import progress_bar
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.results import Batch
from pgfs.cli.inputs import dense, exact_names
from pgfs.cli.models import known_value
from pgfs.cli.ranges import far_numbers, usual_ranges, warn_of_far_numbers
from pgfs.estimators.purchases import purchase_order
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
                verdicts = _verdicts(acquirer, batch := decide(block, evidence), posteriors)
            unseen = _unseen_values(batch, block) | unseen
            for given in [block] if evidence is None else [evidence, block]:
                far = far_numbers(ranges, given) | far
            if getattr(model, "classifiers", None):
                verdicts = verdicts.assign(decided_by=batch.decided_by, deferred=batch.deferred)
            kept = kept.rename(columns={name: f"input_{name}" for name in verdicts})
            yield pd.concat([kept, verdicts], axis=1).rename_axis(None if kept.shape[1] else "row")
            bar.update(len(block))
    warn_of_far_numbers(far)
    if unseen:
        warnings.warn(
            "Values that the model never saw were paid for, but told it nothing. The first in each column: "
            f"{'; '.join(unseen.values())}.",
            stacklevel=1,
        )


def _unseen_values(batch: Batch, block: pd.DataFrame) -> dict[str, str]:
    """For each feature, where the first such value was bought. It is often a typing error."""
    bought, columns = (batch.cases.codes == UNSEEN) & (batch.cases.turns > 0), Names(block.columns)
    found = {}
    for position in np.flatnonzero(bought.any(axis=0)):
        name, row = batch.terms.features[position], int(bought[:, position].argmax())
        column = columns.find(name)  # None where columns are matched by position
        value = "a value" if column is None else repr(str(block.iloc[row, column]))
        found[name] = f"{value} under {name!r} in row {block.index[row]}"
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
    used = Names(
        [*acquirer.features, *acquirer.problem.target.names, *(() if evidence is None else evidence)]
    )
    return [
        name for at, name in enumerate(block.columns) if _ID.search(name) or not (at or used.matches(name))
    ]


def _verdicts(acquirer: Acquirer, batch: Batch, posteriors: bool) -> pd.DataFrame:
    decisions, chances = batch.decisions, batch.posteriors.to_numpy()
    target, decided = acquirer.problem.target, pd.DataFrame(decisions)
    beliefs = beliefs_in(target, decisions, chances).round(6)
    columns: dict[str, Any] = {}
    if isinstance(decisions, pd.Series):
        columns |= {"decision": decisions, "belief": beliefs[:, 0]}
    else:
        for name, belief in zip(target.names, beliefs.T, strict=True):
            columns |= {f"decision_{name}": decided[name], f"belief_{name}": belief}
    columns |= {
        "cost": batch.costs.round(10),
        "features": _purchases(batch),
        "stop_reason": batch.stop_reasons,
    }
    if posteriors:
        columns |= {
            f"P({name})": own for name, own in zip(class_names(acquirer), chances.T.round(6), strict=True)
        }
    return pd.DataFrame(columns, batch.index)


def _purchases(batch: Batch) -> Any:
    """Each case's features in the order of purchase, spelt out once for each distinct path."""
    order, names = purchase_order(batch.cases), batch.terms.features
    paths = np.zeros(len(order), np.intp)
    for step in order.T[(order >= 0).any(axis=0)]:
        paths = pd.factorize(paths * (len(names) + 1) + step)[0]
    examples = np.zeros(paths.max(initial=-1) + 1, np.intp)
    examples[paths] = np.arange(len(paths))
    texts = [", ".join(names[at] for at in path if at >= 0) for path in order[examples].tolist()]
    return pd.Index(texts, dtype=str).take(paths).array
