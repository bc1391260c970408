"""Models of a table that are a network and nothing more: a published method's, or one of several targets.

Where few combinations of several labels occur, each can be a class of the usual model. A multi-dimensional
network, with a graph among the labels, serves any number of labels and generalises to combinations that were
never seen. Held-out rows choose among them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pgfs._utils.arrays import Floats
from pgfs._utils.folds import Folds
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.base import with_objective
from pgfs.acquisition.batches import code_features, run_batch
from pgfs.acquisition.loop import POSTERIOR
from pgfs.acquisition.published.method import Method
from pgfs.acquisition.published.sfcs import Sfcs
from pgfs.costs.costs import Costs
from pgfs.costs.shortlist import first_prices, shortlist
from pgfs.errors import Hint, InputError
from pgfs.estimators.deferral import ExpertClassifier, Experts
from pgfs.estimators.model import Learned, NetworkModel
from pgfs.graphs import Network
from pgfs.learning.coded_frame import CodedFrame, code_frame
from pgfs.learning.parameters import accepting, with_members
from pgfs.learning.screening import screen
from pgfs.tables.coders import MISSING, Combinations, indicators
from pgfs.tables.coding import CodedTable

_POPULATION_COLUMNS = 60
MOST_COMBINATIONS = 64
"""If more occur, they are not tried as classes."""
_STRUCTURES = ("naive", "tree-augmented")
_JUDGED_STEPS = [1, 2, 3, 4, 6, 8, 12, 16]
_ROWS_AT_ONCE = 128


def with_classifiers(method: Method, experts: Experts) -> Method:
    """A published method with the model's `classifiers`, which only SFCS can use."""
    if not experts:
        return method
    free = {
        name: expert.estimator
        for name, expert in experts.items()
        if isinstance(expert, ExpertClassifier) and not expert.price
    }
    if not isinstance(method, Sfcs) or len(free) < len(experts):
        raise InputError(
            f"policy={method.name!r} cannot use these classifiers: of such methods only 'sfcs' hands "
            "cases over, and to no person or priced classifier.",
            Hint("Use {policy}.", policy="auto"),
        )
    return replace(method, classifiers={**(method.classifiers or {}), **free})


def learn_method(
    method: Method, table: CodedFrame, costs: Costs, columns: Sequence[str], prior: Floats | None
) -> NetworkModel:
    """A published method's own model. `prior` replaces the shares of a single target's classes."""
    network, trained = method.learn(table, costs)
    strongest = np.argsort(-table.strengths().max(axis=0), kind="stable")[:_POPULATION_COLUMNS]
    population = table.keep(strongest).network("tree-augmented")
    first = table.targets[0]
    if prior is not None:
        root = {first: (network.states(first), (), prior)}
        network, population = network.with_tables(root), population.with_tables(root)
    target = table.targets if table.n_targets > 1 else first
    return NetworkModel(accepting(network, columns), target, costs, tuple(columns), trained, population)


def learn_several(
    frame: pd.DataFrame,
    labels: pd.DataFrame,
    coarse: CodedFrame,
    costs: Costs,
    max_features: int,
    train: Callable[[CodedTable], Learned],
    splits: Folds,
    rng: np.random.Generator,
) -> Learned | NetworkModel:
    """`coarse` has the usable columns in bins fit for screening, and `train` fits the usual model."""
    prices, columns = first_prices(costs, coarse.features), tuple(frame.columns)
    screened = [
        screen(coarse.of(target), prices, rng).strongest(max_features) for target in range(coarse.n_targets)
    ]
    costs = shortlist(costs, (coarse.features[column] for own in screened for column in own))
    table = code_frame(features := frame[list(costs.features)], labels)
    errors = _held_out_errors(features, labels, table, costs, splits)
    if (classes := coarse.combined(columns)).n_classes <= MOST_COMBINATIONS:
        learned, coder = train(classes), classes.target
        assert isinstance(coder, Combinations)
        flags = indicators(coder.table.T, [len(member.states) for member in coder.members.values()])
        paths = learned.trajectories[0].held_out
        if _errors(paths.posteriors @ flags, flags[paths.classes]).mean() <= errors.min():
            model = learned.model._replace(network=with_members(learned.model.network, coder))
            return learned._replace(model=model)
    network = accepting(table.network(_STRUCTURES[errors.argmin()]), columns)
    return NetworkModel(network, table.targets, costs, columns)


def _held_out_errors(
    features: pd.DataFrame, labels: pd.DataFrame, table: CodedFrame, costs: Costs, splits: Folds
) -> Floats:
    """Each structure's error on held-out rows. Cut points look at the labels, so each fold has its own."""
    targets, errors = {name: table.coders[name] for name in table.targets}, []
    truths = indicators(table.labels.T, [len(coder.states) for coder in targets.values()])
    for training, held_out in splits:
        own = code_frame(features.iloc[training], labels.iloc[training])
        own.labels[:] = table.labels[training]  # a fold may lack a class
        own = replace(own, coders=own.coders | targets)
        rows = features.iloc[held_out], truths[held_out]
        errors.append([_try(own.network(kind), own.targets, costs, *rows) for kind in _STRUCTURES])
    return np.hstack(errors).mean(axis=1)


def _try(network: Network, targets: list[str], costs: Costs, rows: pd.DataFrame, truths: Floats) -> Floats:
    acquirer = Acquirer(network, targets, costs, policy="greedy")
    acquirer = with_objective(
        acquirer,
        acquirer.objective._replace(weighs_errors=False, confidence=1, most_features=_JUDGED_STEPS[-1]),
    )
    codes, errors = code_features(acquirer.problem, rows, {}), []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        batch = run_batch(acquirer, codes[part], traced_steps=codes.shape[1] + 1, decide=False)
        cases, unasked = batch.cases, codes.shape[1] + 1
        # The trace after each purchase. Features that were unavailable leave no mark.
        turns = np.sort(np.where((cases.turns > 0) & (cases.codes != MISSING), cases.turns, unasked), axis=1)
        steps = np.minimum(np.pad(turns, [(0, 0), (1, 0)]), cases.turns.max(axis=1, keepdims=True))
        trace = np.take_along_axis(cases.trace, steps[:, : _JUDGED_STEPS[-1] + 1, None], axis=1)
        errors.append(_errors(acquirer.problem.target.marginals(trace[..., POSTERIOR:]), truths[part]))
    return np.concatenate(errors)


def _errors(posteriors: Floats, truths: Floats) -> Floats:
    """Each row's Brier score over all the targets, averaged over a range of numbers of features bought."""
    judged = posteriors.take(_JUDGED_STEPS, axis=1, mode="clip")
    return ((judged - truths[:, None]) ** 2).sum(axis=2).mean(axis=1)
