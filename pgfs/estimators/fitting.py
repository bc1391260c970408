"""From a user's table and settings to a model, and from one price list to another."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from pgfs._utils.arrays import Columns, Floats
from pgfs._utils.names import Names, as_list, listing
from pgfs._utils.options import as_generator, as_weights, one_of
from pgfs.acquisition.objective import default_error_cost, loss_matrix
from pgfs.acquisition.published.method import Method
from pgfs.costs.costs import Costs, as_amount
from pgfs.costs.shortlist import first_prices, table_costs
from pgfs.errors import Hint, InputError
from pgfs.estimators.choosing import cheap_openings
from pgfs.estimators.deferral import classifiers_in
from pgfs.estimators.model import Learned, NetworkModel, Trajectories, moments
from pgfs.estimators.networks import learn_method, learn_several, with_classifiers
from pgfs.estimators.predictors.additive import Additive
from pgfs.estimators.predictors.external import External
from pgfs.estimators.predictors.gaussians import Gaussians
from pgfs.estimators.predictors.perceptron import Perceptron
from pgfs.estimators.predictors.ridge import Ridge
from pgfs.estimators.predictors.scales import Scales
from pgfs.estimators.predictors.trees import Trees
from pgfs.estimators.preparation import (
    TrainingTable,
    repeat_rows,
    warn_of_informative_gaps,
    with_empty_states,
)
from pgfs.estimators.training import Config, Training, column_groups
from pgfs.estimators.trajectories import Simulator, Strategy, sample_table
from pgfs.inference.query import posterior
from pgfs.learning.coded_frame import code_frame
from pgfs.learning.relevance import Relevance
from pgfs.learning.screening import coarse_cuts
from pgfs.tables.coders import is_identifier
from pgfs.tables.coding import CodedTable, code_table
from pgfs.tables.frames import as_frame
from pgfs.tables.identifiers import warn_of_identifiers
from pgfs.tables.schema import find_identifiers
from pgfs.tables.targets import label_frame

_REPRICED_CELLS = 2e6


def learn(
    X: Any, y: Any, groups: Any, sample_weight: Any, settings: Mapping[str, Any], task: str
) -> Learned | NetworkModel:
    """`settings` are an estimator's parameters."""
    config = Config.of(settings)
    frame = as_frame(X)
    rng = as_generator(settings["random_state"])
    columns, names = Names(frame.columns, "column"), frame.columns
    if settings["features"] is not None:
        names = names[sorted({*map(columns.index, as_list(settings["features"]))})]
    labels = label_frame(frame[names], y, columns, task)
    is_single = task == "classification" and labels.shape[1] == 1
    n_given = len(frame)
    _check_settings(settings, labels.shape[1], task, isinstance(config.policy, Method))
    _check_deciders(config, task)
    origins, weights = np.arange(n_given), as_weights(sample_weight, n_given)
    if weights is not None:
        classes = pd.factorize(labels.iloc[:, 0])[0] if is_single else np.zeros(n_given, np.intp)
        totals = (
            pd.Series(weights).groupby(labels.iloc[:, 0].to_numpy()).sum().to_dict() if is_single else None
        )
        origins = repeat_rows(weights, classes.astype(np.int32), np.random.default_rng(0))
        # Repeating its rows would disguise an identifier.
        warn_of_identifiers(identifiers := find_identifiers(frame[names]))
        frame, names = frame.iloc[origins], names.drop(identifiers)
        labels = label_frame(frame[names], labels.iloc[origins].squeeze(axis=1), columns, task)
    usable = frame[names]

    def prior_of(table: CodedTable) -> Floats:
        shares = np.bincount(table.classes, minlength=table.n_classes).clip(0.5)
        if weights is not None and totals is not None:
            shares = np.array([totals[label] for label in table.target.labels])
        prior = _prevalence(settings.get("prevalence"), table, shares / shares.sum())
        if is_single and settings["error_cost"] is not None:  # so that a mistake shows before the fit
            loss_matrix(
                settings["error_cost"],
                Names(table.target.states, f"state of {labels.columns[0]!r}"),
                prior,
                lambda: 1.0,
            )
        return prior

    def prepare(table: CodedTable) -> TrainingTable:
        return TrainingTable.of(table, frame, origins, n_given, groups, settings["cv"], rng)

    def train(table: CodedTable) -> Learned:
        table = with_empty_states(table, settings["informative_missing"], columns)
        warn_of_informative_gaps(table)
        return Training(prepare(table), costs, prior_of(table), config, frame.dtypes).run(rng)

    method = with_classifiers(config.policy, config.experts) if isinstance(config.policy, Method) else None
    learned: Learned | NetworkModel
    if labels.shape[1] == 1 and not method:
        table = code_table(usable, labels.iloc[:, 0], target=labels.columns[0], bins=coarse_cuts, task=task)
        warn_of_identifiers(
            [name for name, coder in zip(table.names, table.coders, strict=True) if is_identifier(coder)]
        )
        costs = table_costs(Costs.of(settings["costs"]), columns, table.names)
        learned = train(table)
    else:
        coded = code_frame(usable, labels, method.cutter if method else coarse_cuts)
        warn_of_identifiers(coded.identifiers)
        costs = table_costs(Costs.of(settings["costs"]), columns, coded.features)
        if method:
            is_reweighed = is_single and (settings["prevalence"] is not None or weights is not None)
            learned = learn_method(
                method, coded, costs, columns.names, prior_of(coded.of(0)) if is_reweighed else None
            )
        else:
            splits = prepare(coded.of(0)).given_splits
            learned = learn_several(frame, labels, coded, costs, config.max_features, train, splits, rng)
    return _with_default(learned, costs)


def _with_default(learned: Any, costs: Costs) -> Any:
    """With the default error cost for the prices of all the usable columns, kept or not."""
    model = learned.model if isinstance(learned, Learned) else learned
    targets = (
        [*getattr(model.network.coder(model.target), "members", [model.target])]
        if isinstance(model.target, str)
        else model.target
    )
    usual = default_error_cost(costs, np.concatenate([posterior(model.network, name) for name in targets]))
    if isinstance(learned, Learned) and len(learned.scale.centres):
        # A few wild values can be nearly all of the rows' variance, and then no test would seem worth buying.
        spread = learned.scale.spread * np.sqrt(min(moments(learned.scale, 0.0, 1.0)[1], 1.0))
        usual = float(f"{usual / spread / spread:.3g}")
    return learned._replace(usual_error_cost=usual)


def _check_settings(settings: Mapping[str, Any], n_targets: int, task: str, is_published: bool) -> None:
    for name in ("budget", "mean_budget", "confidence", "precision"):
        if settings.get(name) is not None and settings[name] != np.inf:
            as_amount(settings[name], name)
    if task == "regression":
        if n_targets > 1:
            raise InputError(f"A regressor estimates one number, but y has {n_targets} columns.")
        if settings["error_cost"] is not None:
            as_amount(settings["error_cost"], "error_cost")
        if is_published:
            raise InputError(
                "The published methods decide among classes.", Hint("Use {policy}.", policy="auto")
            )
        return
    one_of(settings["objective"], ("errors", "log_loss"), "objective")
    one_of(settings["aim"], ("all", "most"), "aim")
    if n_targets > 1 and (settings["prevalence"] is not None or settings["classifiers"]):
        raise InputError("prevalence and classifiers need a single target, but y has several columns.")
    if (n_targets > 1 or is_published) and any(as_list(settings["informative_missing"])):
        raise InputError(
            "informative_missing needs a single target, and a policy that is not a published method."
        )
    if settings["objective"] == "log_loss" and settings["classifiers"]:
        raise InputError(
            "classifiers are handed decisions, so they cannot lower the log loss. Leave out one of the two."
        )


def _check_deciders(config: Config, task: str) -> None:
    if task != "regression" and "ridge" in config.deciders:
        raise InputError("The decider 'ridge' estimates numbers. For classes, use 'linear' or 'additive'.")
    due, is_wrong = ("regressor", is_classifier) if task == "regression" else ("classifier", is_regressor)
    for name, estimator in config.estimators.items():
        if hasattr(estimator, "__sklearn_tags__") and is_wrong(estimator):
            raise InputError(f"The decider {name!r} must be a {due}, as the model is.")


def _prevalence(prevalence: Any, table: CodedTable, shares: Floats) -> Floats:
    if prevalence is None:
        return shares
    if not isinstance(prevalence, Mapping | pd.Series):
        raise InputError(f"prevalence must map classes to their shares, not {prevalence!r}.")
    classes = Names(table.target.states, "class")
    shares = np.full(table.n_classes, np.nan)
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


def reprice(
    learned: Learned | NetworkModel, given: Any, policy: Any, error_cost: Any
) -> Learned | NetworkModel:
    """The model at other prices. Its trajectories are run again, on rows drawn from its network."""
    old = learned.costs if isinstance(learned, NetworkModel) else learned.model.costs
    costs = table_costs(Costs.of(given), Names(learned.columns, "column"), old.features)
    if isinstance(learned, NetworkModel):
        return _with_default(learned._replace(costs=costs), costs)
    if classifiers_in(learned.model.experts):
        raise InputError(
            "Its classifiers were judged on the training rows at the old prices. Fit again with the new ones."
        )
    learned = _reordered(learned, pd.Index(old.features).get_indexer(pd.Index(costs.features)))
    model, groups = learned.model._replace(costs=costs), column_groups(costs)
    # Free columns form one group, which was given no value.
    splits_groups = len(pd.unique(groups * len(groups) + model.groups)) > len(pd.unique(model.groups))
    was_free = (first_prices(old, old.features) == 0) & (first_prices(costs, old.features) > 0)
    if splits_groups or was_free.any():
        learned = learned._replace(scoring=learned.scoring._replace(value_weight=0.0))
        model = model._replace(groups=groups)
    simulator = Simulator(model, learned.scale, None if len(learned.scale.centres) else error_cost)
    steps = len(pd.unique(groups))
    usual = Strategy(
        learned.scoring, ("auto" if learned.searches else "greedy") if policy == "auto" else policy
    )
    table = sample_table(model, int(np.clip(_REPRICED_CELLS / (steps + 1) / len(model.prior), 300, 3000)))

    def run(own: Strategy) -> Trajectories:
        purchases = simulator.purchases(table, np.arange(len(table.classes)), own, steps)
        paths = simulator.paths(table, purchases, learned.stacking, learned.spread)
        return Trajectories(paths, np.empty((*paths.prices.shape, 0), np.int32), None, None, *own[2:])

    first = run(usual)
    trajectories = first, *map(run, cheap_openings(usual, first.held_out, model))
    changes: dict[str, Any] = {
        "trajectories": trajectories,
        "is_repriced": True,
        "steps_by_feature": False,
        "identity": None,
    }
    return _with_default(learned._replace(model=model, **changes), costs)


def _reordered(learned: Learned, order: Columns) -> Learned:
    """With its columns in another order, since a model's arrays follow its price list."""
    model = learned.model
    scoring = learned.scoring
    spread = learned.spread
    places = np.argsort(order)
    knots = np.argsort(places[model.scales.owners], kind="stable")
    bounds, values, scores = model.scales

    def moved(own: Any) -> Any:
        match own:
            case Gaussians() | Ridge():
                return own._replace(columns=places[own.columns])
            case Trees():
                columns = np.where(own.columns < 0, -1, places[own.columns]).astype(np.int32)
                return own._replace(columns=columns, gains=own.gains[order])
            case Additive():
                return own._replace(
                    units=own.units[order], fill=own.fill[order], summaries=own.summaries[knots]
                )
            case Perceptron():
                return own._replace(embeddings=own.embeddings[knots]) if len(own.weights) else own
            case External():
                coders = [*own.layout.coders.items()]
                return own._replace(layout=own.layout._replace(coders=dict(coders[at] for at in order)))
            case Relevance():
                return Relevance(*(part.take(order, axis=1) for part in own))
        assert own is None
        return None

    model = model._replace(
        scales=Scales(np.append(0, np.diff(bounds)[order].cumsum()), values[knots], scores[knots]),
        predictors={name: moved(own) for name, own in model.predictors.items()},
        importance=model.importance[order],
        groups=model.groups[order],
        in_network=model.in_network[order],
    )
    synergy = scoring.synergy[order] if len(scoring.synergy) else scoring.synergy
    return learned._replace(
        model=model,
        scoring=scoring._replace(values=moved(scoring.values), synergy=synergy),
        spread=spread._replace(log_variance=moved(spread.log_variance)),
        relevance=moved(learned.relevance),
    )
