"""From a table to all that a learned acquirer needs, whatever its budget."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from pgfs._utils.arrays import Floats, Points, Rows
from pgfs._utils.names import Names, as_list
from pgfs._utils.options import whole_number, workers
from pgfs._utils.progress import progress_bar
from pgfs.acquisition.objective import ErrorCost
from pgfs.acquisition.policies.registry import AnyPolicy, resolve_policy
from pgfs.costs.costs import Costs
from pgfs.costs.shortlist import first_prices, shortlist
from pgfs.estimators.crew import Crew
from pgfs.estimators.handover import Takers, as_takers
from pgfs.estimators.model import Learned, Model
from pgfs.estimators.predictors.committee import DECIDERS, Committee
from pgfs.estimators.predictors.scales import Scales
from pgfs.estimators.rehearsal import Fold, Rehearsal
from pgfs.estimators.source import Source
from pgfs.graphs import Network
from pgfs.learning.latent import Capacity, choose_capacity, fit_latent_classes
from pgfs.learning.relevance import Relevance
from pgfs.learning.sampling import fill_gaps, folds
from pgfs.learning.screening import screen
from pgfs.tables.coding import CodedTable


class Recipe(NamedTuple):
    """The settings that bear on training, checked."""

    deciders: list[str]
    takers: Takers
    max_features: int
    policy: AnyPolicy
    error_cost: ErrorCost | None
    crew: Crew
    progress: bool

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        return cls(
            [*dict.fromkeys(map(Names(DECIDERS, "decider").name, as_list(settings["deciders"])))],
            as_takers(settings["classifiers"]),
            whole_number(settings["max_features"], "max_features"),
            resolve_policy(settings["policy"]),
            settings["error_cost"],
            Crew(workers(settings["n_jobs"])),
            settings["progress"],
        )


class _Sample(NamedTuple):
    """Some rows, in the columns, bins and scales that they themselves choose."""

    rows: Rows
    costs: Costs
    coarse: CodedTable
    table: CodedTable
    scales: Scales
    points: Points


@dataclass
class Training:
    """The one recipe, applied to all the rows and, to see how it does on new ones, to each fold.

    Screening and cut points look at the labels too, so each fold repeats them.
    """

    source: Source
    costs: Costs
    prior: Floats
    recipe: Recipe

    def run(self, rng: Generator) -> Learned:
        splits = list(folds(self.source.table.classes, rng))
        subsets = [np.arange(len(self.source.frame)), *(training for training, _ in splits)]
        prices = first_prices(self.costs, self.source.table.names)
        with progress_bar(None, "Fitting", self.recipe.progress, total=4) as bar:
            samples = self.recipe.crew.do((self._sample, rows, prices, *rng.spawn(1)) for rows in subsets)
            bar.update()
            relevance, (final, *others) = self._fit(samples, rng)
            bar.update()
            fitted = [Fold(model, *rows) for model, rows in zip(others, splits, strict=True)]
            rehearsal = Rehearsal(self.source, final, fitted, self.recipe.error_cost, self.recipe.crew)
            for model, rows in zip([final, *others], subsets, strict=True) if final.hired else ():
                rehearsal.hire(model, rows, rng)
            trial = rehearsal.best_trial(self.recipe.policy)
            bar.update()
            trials = rehearsal.records(trial, rng)
        columns, searches = tuple(self.source.frame.columns), trial.policy == "auto"
        return Learned(
            final, trial.says, trials, columns, searches, relevance, trial.leanings, views=rehearsal.views
        )

    def _sample(self, rows: Rows, prices: Floats, rng: Generator) -> _Sample:
        screened = screen(self.source.table.rows(rows), prices, self.recipe.max_features, rng)
        costs = shortlist(self.costs, (self.source.table.names[column] for column in screened))
        coarse, values = self.source.cut(costs.features, rows)
        table, scales = coarse.recut(), Scales.fit(coarse, values)
        points = fill_gaps(scales.apply(values), table.classes, rng)
        return _Sample(rows, costs, coarse, table, scales, points)

    def _fit(self, samples: list[_Sample], rng: Generator) -> tuple[Relevance, list[Model]]:
        """All the parts of all the models are separate jobs, which keeps every worker busy."""
        whole, kinds, crew = samples[0], self.recipe.deciders, self.recipe.crew
        capacity = choose_capacity(whole.table, rng, crew.n_jobs)
        jobs: dict[Any, tuple[Any, ...]] = {}
        for at, sample in enumerate(samples):
            rows = sample.points, sample.table.classes, sample.table.n_classes
            jobs |= {(at, kind): (DECIDERS[kind], *rows, *rng.spawn(1)) for kind in kinds}
        for at, sample in enumerate(samples):
            jobs[at, "network"] = self._network, sample, capacity, *rng.spawn(1)
        jobs["relevance"] = Relevance.fit, whole.coarse, whole.table
        done = dict(zip(jobs, crew.do(jobs.values()), strict=True))
        target, models = whole.table.target.variable, []
        for at, sample in enumerate(samples):
            committee = Committee(sample.scales, {kind: done[at, kind] for kind in kinds})
            models.append(
                Model(done[at, "network"], target, sample.costs, committee, dict(self.recipe.takers))
            )
        return done["relevance"], models

    def _network(self, sample: _Sample, capacity: Capacity, rng: Generator) -> Network:
        # The final network accepts every column, so that a case can be given whole.
        frame = self.source.frame
        unused = frame.columns.drop(list(sample.table.names)) if len(sample.rows) == len(frame) else ()
        return fit_latent_classes(sample.table, rng, capacity=capacity, prior=self.prior, unused=unused)
