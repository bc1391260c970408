"""A fitted model as JSON and arrays. Only the types named here can be saved, or built on loading."""

import datetime
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from pgfs.acquisition.published.catalogue import METHODS
from pgfs.acquisition.published.sfcs import Trained, Tree
from pgfs.costs.costs import Costs
from pgfs.errors import FormatError
from pgfs.estimators.deferral import Person
from pgfs.estimators.ensemble import Stacking
from pgfs.estimators.migrations import BUILDERS_OF_FORMAT_2
from pgfs.estimators.model import (
    Learned,
    Model,
    NetworkModel,
    Paths,
    Scoring,
    Spare,
    Spread,
    TargetScale,
    Trajectories,
)
from pgfs.estimators.predictors.additive import Additive
from pgfs.estimators.predictors.gaussians import Gaussians
from pgfs.estimators.predictors.perceptron import Perceptron
from pgfs.estimators.predictors.ridge import Ridge
from pgfs.estimators.predictors.scales import Scales
from pgfs.estimators.predictors.trees import Trees
from pgfs.estimators.validation import check_learned
from pgfs.graphs import Network
from pgfs.io.container import write_container
from pgfs.io.files import FilePath
from pgfs.learning.relevance import Relevance
from pgfs.tables.coders import (
    Bins,
    BinsWithEmpty,
    Categories,
    CategoriesWithEmpty,
    Combinations,
    Hidden,
    Ignored,
)

Arrays = dict[str, np.ndarray]

_RECORDS: list[Any] = [
    *(Learned, Model, Stacking, Scoring, Spread, Spare, TargetScale, Trajectories, Paths, Relevance),
    *(Scales, Gaussians, Trees, Additive, Perceptron, Ridge),
    *(NetworkModel, Trained, Tree),
]


def _by_name(kind: type, fields: Callable[[Any], Any]) -> tuple[Callable[[Any], Any], Callable[..., Any]]:
    """Fields are saved under their names, so that a later release can add to them."""
    return lambda record: [fields(record)], lambda saved: kind(**saved)


# For each type: how to take it apart, and how to build it from those parts.
_TYPES: dict[type, tuple[Callable[[Any], Any], Callable[..., Any]]] = {
    **{record: _by_name(record, record._asdict) for record in _RECORDS},
    **{kind: _by_name(kind, vars) for kind in map(type, METHODS.values())},
    Combinations: (lambda coder: [coder.variable, coder.members, coder.table], Combinations),
    tuple: (list, lambda *items: items),
    dict: (lambda mapping: [*map(list, mapping.items())], lambda *pairs: dict(pairs)),
    # Cells come one by one, so that pandas never spreads a few bytes over a huge frame.
    pd.Series: (
        lambda series: [series.tolist(), series.index.tolist()],
        lambda cells, index: pd.Series([*cells], [*index]),
    ),
    pd.DataFrame: (
        lambda frame: [frame.to_numpy(object).tolist(), frame.index.tolist(), frame.columns.tolist()],
        lambda rows, index, columns: pd.DataFrame(
            np.array(rows, object).reshape(len(index), len(columns)), [*index], [*columns]
        ).infer_objects(),
    ),
    # Labels.
    pd.Interval: (lambda span: [span.left, span.right, span.closed], pd.Interval),
    pd.Timestamp: (
        lambda moment: [moment.isoformat(), moment.unit],
        lambda text, unit: pd.Timestamp(str(text)).as_unit(unit),
    ),
    pd.Timedelta: (lambda span: [span.isoformat()], lambda text: pd.Timedelta(str(text))),
    pd.Period: (lambda period: [str(period), period.freqstr], pd.Period),
    Decimal: (lambda number: [str(number)], lambda text: Decimal(str(text))),
    **{
        kind: (lambda moment: [moment.isoformat()], kind.fromisoformat)
        for kind in (datetime.date, datetime.datetime, datetime.time)
    },
    Costs: (lambda costs: costs.to_dict().values(), Costs),
    Person: (lambda person: [person.price, person.error_rate], Person),
    Network: (
        lambda network: [network.to_tables(), {name: network.coder(name) for name in network.variables}],
        Network,
    ),
    Bins: (lambda bins: [bins.variable, bins.cuts], Bins),
    BinsWithEmpty: (lambda bins: [bins.variable, bins.cuts], BinsWithEmpty),
    CategoriesWithEmpty: (lambda coder: [coder.variable, list(coder.labels)], CategoriesWithEmpty),
    Ignored: (lambda coder: [coder.variable, coder.reason], Ignored),
    Hidden: (lambda coder: [coder.variable, list(coder.labels)], Hidden),
    Categories: (
        lambda coder: [coder.variable, list(coder.labels), coder.learned],
        lambda variable, labels, learned: Categories(variable, labels, learned=learned),
    ),
}
_BUILDERS = {kind.__name__: build for kind, (_, build) in _TYPES.items()}


def save_model(
    path: FilePath, kind: str, settings: dict[str, Any], learned: Learned | NetworkModel, named: bool
) -> None:
    arrays: Arrays = {}
    if not isinstance(settings["random_state"], int | np.integer):
        settings = settings | {"random_state": None}
    settings = settings | {"cv": settings["cv"] if isinstance(settings["cv"], int | np.integer) else None}
    contents = _flatten({"settings": settings, "learned": learned, "named": named}, arrays)
    check_learned(learned)  # a model that could not be loaded must not replace one that can
    write_container(path, {"kind": kind, "contents": contents}, arrays)


def read_model(
    header: Mapping[str, Any], arrays: Arrays
) -> tuple[dict[str, Any], Learned | NetworkModel, bool]:
    """What `save_model` was given."""
    builders = _BUILDERS | (BUILDERS_OF_FORMAT_2 if header["version"] == 2 else {})
    contents = _build(header["contents"], dict(arrays), builders)
    settings, learned = contents["settings"], contents["learned"]
    check_learned(learned)
    if settings.get("n_jobs") is not None:  # a file may not start more workers than there are cores
        settings["n_jobs"] = min(operator.index(settings["n_jobs"]), cpu_count()) or None
    return settings, learned, contents["named"]


def _flatten(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Index([value])[0]
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if type(value) in _TYPES:
        return {type(value).__name__: [_flatten(part, arrays) for part in _TYPES[type(value)][0](value)]}
    if isinstance(value, Mapping):
        return _flatten(dict(value), arrays)
    if isinstance(value, list | range | set | frozenset | np.ndarray | pd.Index):
        return [_flatten(item, arrays) for item in value]
    raise FormatError(
        f"This model holds a {type(value).__name__}, which arrays and JSON cannot describe. Use pickle for a "
        "model with your own deciders, classifiers or policy, or with labels of your own type."
    )


def _build(saved: Any, arrays: Arrays, builders: Mapping[str, Callable[..., Any]]) -> Any:
    if isinstance(saved, list):
        return [_build(item, arrays, builders) for item in saved]
    if not isinstance(saved, dict):
        return saved
    ((kind, parts),) = saved.items()
    # An array serves once, or a small file could have it copied without end.
    return arrays.pop(parts).copy() if kind == "array" else builders[kind](*_build(parts, arrays, builders))
