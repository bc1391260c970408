"""From a user's table and settings to the kind of model that they call for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.names import Names, as_list, listing
from pgfs._utils.options import as_generator
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.objective import default_error_cost
from pgfs.acquisition.published.method import Method
from pgfs.costs.costs import Costs, as_amount
from pgfs.costs.shortlist import table_costs
from pgfs.errors import InputError
from pgfs.estimators.model import Learned, Plain
from pgfs.estimators.plain import learn_method, with_classifiers
from pgfs.estimators.several import learn_several
from pgfs.estimators.source import Source
from pgfs.estimators.training import Recipe, Training
from pgfs.graphs import Network
from pgfs.learning.coded_frame import CodedFrame, code_frame
from pgfs.learning.sampling import class_shares
from pgfs.learning.screening import coarse_cuts
from pgfs.tables.coding import CodedTable
from pgfs.tables.frames import as_frame
from pgfs.tables.identifiers import warn_of_identifiers
from pgfs.tables.targets import label_frame

OPERATING_POINT = "error_cost", "budget", "mean_budget", "confidence", "policy", "aim"
"""The settings that a model's acquirer takes."""


def learn(X: Any, y: Any, settings: Mapping[str, Any]) -> Learned | Plain:
    """`settings` are the parameters of an `AcquisitionClassifier`."""
    recipe, frame, prevalence = Recipe.of(settings), as_frame(X), settings["prevalence"]
    columns, usable = Names(frame.columns, "column"), frame
    if settings["features"] is not None:
        usable = frame.iloc[:, sorted({*map(columns.index, as_list(settings["features"]))})]
    labels = label_frame(usable, y, columns)
    method = with_classifiers(recipe.policy, recipe.takers) if isinstance(recipe.policy, Method) else None
    coded = code_frame(usable, labels, method.cutter if method else coarse_cuts)
    warn_of_identifiers(coded.identifiers)
    costs = table_costs(Costs.of(settings["costs"]), columns, coded.features)
    _check_settings(settings, coded, method)
    rng = as_generator(settings["random_state"])

    def train(table: CodedTable) -> Learned:
        return Training(Source(frame, table), costs, _prior(table, prevalence), recipe).run(rng)

    learned: Learned | Plain
    if method:
        prior = None if prevalence is None else _prior(coded.of(0), prevalence)
        learned = learn_method(method, coded, costs, columns.names, prior)
    elif coded.n_targets == 1:
        learned = train(coded.of(0))
    else:
        learned = learn_several(frame, labels, coded, costs, recipe.max_features, train, rng)
    shares = [_prior(coded.keep([]).of(index), prevalence) for index in range(coded.n_targets)]
    return learned._replace(usual_error_cost=default_error_cost(costs, np.concatenate(shares)))


def _check_settings(settings: Mapping[str, Any], coded: CodedFrame, method: Method | None) -> None:
    """Try them on a network of just the targets, so that a mistake shows at once and not after the fit."""
    prevalence = settings["prevalence"]
    if coded.n_targets > 1 and (prevalence is not None or settings["classifiers"]):
        raise InputError("prevalence and classifiers need a single target, but y has several columns.")
    tables: dict[str, Any] = {
        name: (coded.coders[name].states, [], _prior(coded.keep([]).of(index), prevalence))
        for index, name in enumerate(coded.targets)
    }
    network = Network.from_tables({**tables, coded.features[0]: (["any"], [], [1.0])})
    point = {name: settings[name] for name in OPERATING_POINT}
    if method:
        point["policy"] = "greedy"
    as_amount(point.pop("mean_budget") or 0, "mean_budget")
    acquirer = Acquirer(network, coded.targets if coded.n_targets > 1 else coded.targets[0], **point)
    if method:
        method.check(acquirer)


def _prior(table: CodedTable, prevalence: Mapping[Any, float] | pd.Series | None) -> Floats:
    if prevalence is None:
        return class_shares(table.classes, table.n_classes)
    if not isinstance(prevalence, Mapping | pd.Series):
        raise InputError(f"prevalence must map classes to their shares, not {prevalence!r}.")
    classes, shares = Names(table.target.states, "class"), np.full(table.n_classes, np.nan)
    for label, share in prevalence.items():
        shares[classes.index(label)] = as_amount(share, f"The prevalence of {label!r}")
    if np.isnan(shares).sum() == 1:
        shares = np.nan_to_num(shares, nan=1 - np.nansum(shares))
    if not (shares > 0).all() or abs(shares.sum() - 1) > 0.01:
        raise InputError(
            f"prevalence must give the classes {listing(classes.names)} shares above 0 that sum to 1, "
            f"not {dict(prevalence)}."
        )
    return shares / shares.sum()
