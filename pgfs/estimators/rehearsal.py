"""Trying a fit's models on its own rows, with nothing to stop them, to settle how they buy and decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pgfs._utils.arrays import Codes, Floats, Points, Rows
from pgfs.acquisition.acquirer import Acquirer
from pgfs.acquisition.base import with_objective
from pgfs.acquisition.batches import run_batch
from pgfs.acquisition.loop import POSTERIOR
from pgfs.acquisition.objective import ErrorCost
from pgfs.estimators.belief import LearnedModel
from pgfs.estimators.crew import Crew
from pgfs.estimators.model import NEGLIGIBLE, NO_VIEWS, Model
from pgfs.estimators.predictors.jury import Jury, pool_walks
from pgfs.estimators.predictors.says import fit_leanings, fit_says
from pgfs.estimators.purchases import Purchases, masked
from pgfs.estimators.source import Source
from pgfs.estimators.trials import Paths, Trials

_MOST_ROWS_FOR_HIRED = 5000
_MOST_ROWS_REPLAYED = 1600
_SEARCHABLE = 0.5
"""Lookahead is tried if it has the time for histories this unlikely."""
_DOUBT_IN_LEANING, _DOUBT_IN_SEARCH = 1, 2
"""The standard errors by which each must lead, since it makes deciding slower."""


class Fold(NamedTuple):
    model: Model
    training: Rows
    held_out: Rows


class Trial(NamedTuple):
    """One way of buying, and how it did."""

    policy: Any
    leanings: Floats | None
    says: Floats
    paths: Paths
    verdicts: Codes


class _Walk(NamedTuple):
    """By row and number of features bought."""

    order: Codes
    prices: Floats
    promises: Floats
    posteriors: Floats
    network: Floats
    n_seen: Codes
    opinions: Points
    verdicts: Codes


@dataclass
class Rehearsal:
    source: Source
    final: Model
    folds: list[Fold]
    error_cost: ErrorCost | None
    crew: Crew

    def __post_init__(self) -> None:
        models = [self.final, *(fold.model for fold in self.folds)]
        self._steps = 1 + max(len(model.costs.features) for model in models)

    @property
    def views(self) -> Floats:
        weights = self._acquirer(self.final, "greedy").objective.weights
        return weights[:, None, None] * np.ones(len(self.final.prior)) if len(weights) else NO_VIEWS

    def hire(self, model: Model, training: Rows, rng: Generator) -> None:
        """Train a model's classifiers on what it would buy for its training rows."""
        rows = rng.permutation(training)[:_MOST_ROWS_FOR_HIRED]
        order = self._walk([model._replace(takers={})], [rows], "greedy").order
        points = self.source.read(model, rows)[1]
        for name, taker in model.hired.items():
            model.takers[name] = taker.fit(points, order, self.source.table.classes[rows], rng)

    def best_trial(self, policy: Any) -> Trial:
        """For "auto": greedy, unless it does better with the deciders' help or by looking ahead."""
        if policy != "auto":
            return self._try(policy)
        best = self._try("greedy")
        if (leanings := fit_leanings(self.final.committee, best.says)) is not None:
            rival = self._try("greedy", leanings)
            best = rival if rival.paths.leads(best.paths, _DOUBT_IN_LEANING) else best
        if self._acquirer(self.final, "auto").planner.planned_chance <= _SEARCHABLE:
            rival = self._try("auto")
            best = rival if rival.paths.leads(best.paths, _DOUBT_IN_SEARCH) else best
        return best

    def records(self, trial: Trial, rng: Generator) -> Trials:
        """The trial, with some of each fold's training rows replayed under its model and the final one."""

        def replay(models: list[Model], subsets: list[Rows]) -> Paths:
            unstaffed = [model._replace(takers={}) for model in models]
            return self._paths(
                self._walk(unstaffed, subsets, trial.policy, trial.leanings, trial.says), subsets
            )

        each = min(_MOST_ROWS_REPLAYED, 3 * len(self.source.frame)) // len(self.folds)
        samples = [rng.permutation(fold.training)[:each] for fold in self.folds]
        in_folds = replay([fold.model for fold in self.folds], samples)
        return Trials(trial.paths, trial.verdicts, in_folds, replay([self.final], [np.concatenate(samples)]))

    def _try(self, policy: Any, leanings: Floats | None = None) -> Trial:
        subsets, prior = [fold.held_out for fold in self.folds], self.final.prior
        walk = self._walk([fold.model for fold in self.folds], subsets, policy, leanings)
        says = fit_says(walk.opinions, walk.n_seen, self.source.table.classes[np.concatenate(subsets)], prior)
        pool_walks(walk.opinions, says[walk.n_seen], prior.copy(), walk.network, walk.posteriors)
        return Trial(policy, leanings, says, self._paths(walk, subsets), walk.verdicts)

    def _walk(
        self,
        models: Sequence[Model],
        subsets: Sequence[Rows],
        policy: Any,
        leanings: Floats | None = None,
        says: Floats | None = None,
    ) -> _Walk:
        """Each model's rows, one after another. Without `says`, every member gives its opinion."""
        jobs = []
        for model, rows in zip(models, subsets, strict=True):
            weights = np.ones((self._steps, 1 + len(model.committee.deciders))) if says is None else says
            jury = Jury.of(model.committee, model.prior, weights, leanings)
            acquirer = self._acquirer(model, policy)
            codes, points = self.source.read(model, rows)
            jobs += [
                (_buy_all, model, acquirer, jury, codes[part], points[part])
                for part in self.crew.parts(len(rows))
            ]
        by_field = zip(*self.crew.do(jobs), strict=True)
        return _Walk(
            *(np.concatenate([_lengthened(part, self._steps) for part in parts]) for parts in by_field)
        )

    def _paths(self, walk: _Walk, subsets: Sequence[Rows]) -> Paths:
        classes = self.source.table.classes[np.concatenate(subsets)]
        return Paths(
            classes, walk.prices, walk.promises.astype(np.float32), walk.posteriors.astype(np.float32)
        )

    def _acquirer(self, model: Model, policy: Any) -> Acquirer:
        settings = {"error_cost": self.error_cost, "policy": policy, "negligible": NEGLIGIBLE}
        acquirer = Acquirer(model.network, model.target, model.costs, **settings)
        return with_objective(acquirer, acquirer.objective._replace(fitted_stopping=True))


def _buy_all(model: Model, acquirer: Acquirer, jury: Jury, codes: Codes, points: Points) -> _Walk:
    steps = codes.shape[1] + 1
    beliefs = LearnedModel(acquirer.problem, model.committee.scales, jury).on(
        points, steps=steps, opinions=True
    )
    cases = run_batch(acquirer, codes, traced_steps=steps, model=beliefs).cases
    purchases, notes = Purchases.of(cases), beliefs.records
    verdicts = np.empty((len(codes), steps, len(model.hired)), np.int32)
    for position, taker in enumerate(model.hired.values()):
        for end in range(steps):
            verdicts[:, end, position] = taker.decide(masked(points, purchases.order, end))
    noted: list[np.ndarray] = [
        cases.trace[..., POSTERIOR:],
        notes.network,
        notes.n_seen,
        notes.opinions,
    ]
    is_free = (purchases.order >= 0) & (purchases.prices == 0)
    promises = np.where(is_free, np.inf, purchases.before_each(notes.promises))
    return _Walk._make(
        [purchases.order, purchases.prices, promises, *map(purchases.before_each, noted), verdicts]
    )


def _lengthened(by_step: np.ndarray, steps: int) -> np.ndarray:
    """A model with fewer columns than others stands still at its last step."""
    return by_step if by_step.shape[1] == steps else by_step.take(range(steps), axis=1, mode="clip")
